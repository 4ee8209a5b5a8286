import type { Column, Values } from "../api/stream.ts";
import { instant } from "../format.ts";
import type { Kind, Plot } from "./plot.ts";

const mostLabels = 300;
const mostSeries = 8;

/** What to draw. Columns are given by their places. */
export interface Choice {
  kind: Kind;
  x: number;
  y: number[];
  /** The column whose values each get a series, or -1. */
  split: number;
}

const isTime = (column?: Column) => /^(date|timestamp)[^[]*$/.test(column?.type ?? "");

export function firstChoice(columns: Column[]): Choice {
  const time = columns.findIndex(isTime);
  const x = time >= 0 ? time : Math.max(columns.findIndex((column) => !column.numeric), 0);
  const y = columns.findLastIndex((column, i) => column.numeric && (i !== x || columns.length === 1));
  const split = columns.findIndex((column, i) => !column.numeric && i !== x);
  return { kind: time >= 0 || columns[x]?.numeric ? "line" : "bar", x, y: y < 0 ? [] : [y], split: columns.length === 3 ? split : -1 };
}

/** Turns rows into series. The notes say whatever was added up or left out on the way. */
export function shape(columns: Column[], rows: Values[], { kind, x, y, split }: Choice): { plot: Plot; notes: string[] } {
  const time = kind !== "bar" && isTime(columns[x]);
  const scaled = time || (kind !== "bar" && columns[x]?.numeric);
  const notes = new Set<string>();
  const places = new Map<string, number>();
  const points: { label: string; x: number }[] = [];
  const series = new Map<string, (number | null)[]>();

  for (const row of rows) {
    const label = row[x] ?? "NULL";
    const at = time ? instant(label) / 1000 : scaled ? Number(label) : points.length;
    let place = kind === "scatter" && scaled ? undefined : places.get(label);
    if (!Number.isFinite(at) || (!scaled && place === undefined && at >= mostLabels)) {
      notes.add(scaled ? "Rows with no place on the X axis are left out." : `Only the first ${mostLabels} values of X are drawn.`);
      continue;
    }
    place ??= points.push({ label, x: at }) - 1;
    places.set(label, place);
    for (const column of y) {
      const measure = columns[column]?.name ?? "";
      const name = split < 0 ? measure : `${row[split] ?? "NULL"}${y.length > 1 ? ` ${measure}` : ""}`;
      const key = `${column} ${name}`;
      if (!series.has(key) && series.size < mostSeries) series.set(key, []);
      const [values, value] = [series.get(key), Number(row[column] ?? NaN)];
      if (!values) notes.add(`Only the first ${mostSeries} series are drawn.`);
      if (!values || !Number.isFinite(value)) continue;
      if (values[place] != null) notes.add("Rows with the same X are added up.");
      values[place] = (values[place] ?? 0) + value;
    }
  }

  const ordered = points.map((point, place) => ({ ...point, place })).sort((a, b) => a.x - b.x);
  const plot = {
    kind,
    time,
    xName: columns[x]?.name ?? "",
    x: ordered.map((point) => point.x),
    labels: scaled ? undefined : ordered.map((point) => point.label),
    series: [...series].map(([key, values]) => ({ name: key.slice(key.indexOf(" ") + 1), values: ordered.map(({ place }) => values[place] ?? null) })),
  };
  return { plot, notes: [...notes] };
}
