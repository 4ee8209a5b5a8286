import { useMemo } from "preact/hooks";
import { Chart } from "../chart/Chart.tsx";
import { type Choice, firstChoice, shape } from "../chart/shape.ts";
import { count } from "../format.ts";
import { Select } from "../ui/Select.tsx";
import type { Result } from "./run.ts";
import type { Tab } from "./tab.ts";

const kinds = [
  ["bar", "Bars"],
  ["line", "Lines"],
  ["area", "Areas"],
  ["scatter", "Points"],
] as const;

export function ResultChart({ tab, result }: { tab: Tab; result: Result }) {
  const { columns, rows, total } = result;
  // What was chosen holds for any later result with the same columns.
  const signature = JSON.stringify(columns);
  const { chart } = tab.value;
  const choice = useMemo(() => (chart?.signature === signature ? chart.choice : firstChoice(columns)), [chart, signature]);
  const { plot, notes } = useMemo(() => shape(columns, rows, choice), [result, choice]);
  const change = (part: Partial<Choice>) => tab.patch({ chart: { signature, choice: { ...choice, ...part } } });
  const toggle = (i: number) => change({ y: choice.y.includes(i) ? choice.y.filter((other) => other !== i) : [...choice.y, i] });
  const named = columns.map(({ name }, i) => [String(i), name] as const);

  if (!columns.some((column) => column.numeric)) return <p class="empty">A chart needs a column of numbers.</p>;
  return (
    <div class="result-chart">
      <div class="toolbar">
        <Select label="Draw" value={choice.kind} options={kinds} onChange={(kind) => change({ kind })} />
        <Select label="X" value={String(choice.x)} options={named} onChange={(x) => change({ x: Number(x) })} />
        <Select label="Split by" value={String(choice.split)} options={[["-1", "Nothing"], ...named]} onChange={(split) => change({ split: Number(split) })} />
        {columns.map(
          ({ name, numeric }, i) =>
            numeric && (
              <button class="small chip" aria-pressed={choice.y.includes(i)} onClick={() => toggle(i)}>
                {name}
              </button>
            ),
        )}
        <span class="quiet spread">{[rows.length < total ? `Only the first ${count(rows.length)} rows are drawn.` : "", ...notes].join(" ")}</span>
      </div>
      {plot.series.length > 0 ? <Chart plot={plot} /> : <p class="empty">{rows.length > 0 ? "Choose a column to draw." : "There are no rows to draw."}</p>}
    </div>
  );
}
