// All that knows uPlot. It is loaded when the first chart is drawn, and imports nothing of the rest.
import uPlot from "uplot";

export type Kind = "bar" | "line" | "area" | "scatter" | "steps";

export interface Plot {
  kind: Kind;
  xName: string;
  /** Ascending. For time they are seconds, and for labels their places. */
  x: number[];
  time?: boolean;
  labels?: string[];
  series: { name: string; values: (number | null)[] }[];
  format?: (value: number) => string;
  /** Its values are counts. */
  whole?: boolean;
  /** Its values are all positive, and differ by orders of magnitude. */
  logarithmic?: boolean;
}

const colours = ["#1899a3", "#e08a1e", "#7a6ff0", "#dd5478", "#56a43e", "#3b86e8", "#b565c9", "#8b8f98"];
const font = "11px Inter, system-ui, sans-serif";
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 6 });
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 10 });
const day = 86_400;
const fullTime = uPlot.fmtDate("{YYYY}-{MM}-{DD} {HH}:{mm}:{ss}");
// For each least step between ticks: their format, and what the first of a year, a month or a day adds below.
const timeTicks = [
  [365 * day, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * day, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [day, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [0.001, "{ss}.{fff}", "\n{HH}:{mm}", null, null, null, "\n{HH}:{mm}", null, 1],
];
// eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- The enum is only in the types of uPlot, not in its code.
const scaleUnit: uPlot.Series.BarsPathBuilderFacetUnit = 1;
// eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- Likewise.
const logarithmicScale: uPlot.Scale = { distr: 3, range: (_, min, max) => [10 ** Math.floor(Math.log10(min)), 10 ** Math.floor(Math.log10(max) + 1)] };
const barsWidth = 0.76;
const labelCharacter = 6.5;

function paths(plot: Plot, index: number): uPlot.Series.PathBuilder | undefined {
  if (plot.kind === "scatter") return () => null;
  if (plot.kind === "steps") return uPlot.paths.stepped?.({ align: 1 });
  if (plot.kind !== "bar") return undefined;
  const width = barsWidth / plot.series.length;
  return uPlot.paths.bars?.({
    radius: 0.06,
    disp: {
      x0: { unit: scaleUnit, values: () => plot.x.map((x) => x - barsWidth / 2 + index * width) },
      size: { unit: scaleUnit, values: () => [width * 0.94] },
    },
  });
}

function series(plot: Plot, name: string, index: number): uPlot.Series {
  const colour = colours[index % colours.length] ?? "";
  const fills: Partial<Record<Kind, string>> = { bar: colour, area: `${colour}30`, steps: `${colour}30` };
  return {
    label: name,
    stroke: colour,
    fill: fills[plot.kind],
    width: plot.kind === "bar" ? 0 : 1.75,
    paths: paths(plot, index),
    spanGaps: true,
    points: { show: plot.kind === "scatter" || (plot.kind in fills ? false : plot.x.length <= 90), size: plot.kind === "scatter" && plot.x.length <= 300 ? 7 : 5, fill: colour },
    value: (_, value: number | null) => (value === null ? "–" : (plot.format?.(value) ?? exact.format(value))),
  };
}

function powersOfTen(min: number, max: number): number[] {
  const [first, last] = [Math.round(Math.log10(min)), Math.round(Math.log10(max))];
  return Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
}

/** Left to itself, uPlot gives a single moment an axis of years. */
function xRange({ x: [only = 0, second], time }: Plot, min: number, max: number): [number, number] {
  const room = time ? 600 : 1;
  return second === undefined ? [only - room, only + room] : [min, max];
}

function nameOf(plot: Plot, x: number): string {
  return plot.labels?.[x] ?? (plot.time ? fullTime(new Date(x * 1000)).replace(" 00:00:00", "") : exact.format(x));
}

/** An axis with as many of the labels as fit, each cut to its room. */
function labelled(labels: string[]): uPlot.Axis {
  const room = Math.min(labels.reduce((most, label) => Math.max(most, label.length), 1), 11) * labelCharacter + 8;
  return {
    grid: { show: false },
    splits: (u, _, min, max) => {
      const stride = Math.ceil(((max - min) * room * uPlot.pxRatio) / u.bbox.width);
      return labels.map((_, i) => i).filter((i) => i >= min && i <= max && i % stride === 0);
    },
    values: (u, splits) => {
      const fits = Math.max(Math.floor(u.bbox.width / uPlot.pxRatio / splits.length / labelCharacter), 4);
      return splits.map((i) => labels[i] ?? "").map((label) => (label.length > fits ? `${label.slice(0, fits - 1)}…` : label));
    },
  };
}

/** Fills the element, whose colour and border colour are those of the axes. It returns what removes the chart. */
export function draw(into: HTMLElement, plot: Plot): () => void {
  const { color, borderTopColor } = getComputedStyle(into);
  const axis: uPlot.Axis = { font, stroke: color, grid: { stroke: borderTopColor, width: 1 }, ticks: { show: false } };
  const { labels } = plot;
  const fromZero = plot.kind !== "scatter" && plot.kind !== "line";
  const chart = new uPlot(
    {
      width: into.clientWidth,
      height: into.clientHeight,
      padding: [12, 20, 0, 0],
      cursor: { y: false, ...(plot.kind === "bar" && { points: { show: false } }), drag: { x: !labels } },
      scales: {
        x: labels ? { time: false, range: [-0.5, labels.length - 0.5] } : { time: plot.time ?? false, range: (_, min, max) => xRange(plot, min, max) },
        y: fromZero ? { range: (_, min, max) => [Math.min(min, 0) * 1.08, Math.max(max, 0) * 1.08 || Number(min >= 0)] } : plot.logarithmic ? logarithmicScale : {},
      },
      axes: [
        { ...axis, size: plot.time ? 40 : 28, space: 70, ...(plot.time && { values: timeTicks }), ...(labels && labelled(labels)) },
        {
          ...axis,
          size: 62,
          space: 36,
          ...(plot.whole && { incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000] }),
          ...(plot.logarithmic && { splits: (_, __, min, max) => powersOfTen(min, max), filter: (_, splits) => splits }),
          values: (_, splits) => splits.map((value) => plot.format?.(value) ?? compact.format(value)),
        },
      ],
      series: [
        { label: plot.xName, value: (_, x: number | null) => (x === null ? "–" : nameOf(plot, x)) },
        ...plot.series.map(({ name }, i) => series(plot, name, i)),
      ],
    },
    [plot.x, ...plot.series.map(({ values }) => values)],
    into,
  );
  // The legend grows when its values make it wrap.
  const legend = into.querySelector(".u-legend");
  const fit = new ResizeObserver(() => chart.setSize({ width: into.clientWidth, height: into.clientHeight - (legend?.clientHeight ?? 0) }));
  fit.observe(into);
  if (legend) fit.observe(legend);
  return () => {
    fit.disconnect();
    chart.destroy();
  };
}
