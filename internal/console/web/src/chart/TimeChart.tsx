import { useMemo } from "preact/hooks";
import type { Row } from "../api/query.ts";
import { Chart } from "./Chart.tsx";
import type { Plot } from "./plot.ts";
import { shape } from "./shape.ts";

interface Props extends Pick<Plot, "kind" | "format" | "whole" | "logarithmic"> {
  /** Each has a time, a series and a value, under those names. */
  rows: Row[];
}

export function TimeChart({ rows, kind, ...look }: Props) {
  const plot = useMemo(() => {
    const columns = [
      { name: "Time", type: "timestamp", numeric: false },
      { name: "Series", type: "text", numeric: false },
      { name: "Value", type: "numeric", numeric: true },
    ];
    const values = rows.map((row) => [row.time ?? null, row.series ?? null, row.value ?? null]);
    return { ...shape(columns, values, { kind, x: 0, y: [2], split: 1 }).plot, ...look };
  }, [JSON.stringify(rows)]); // A refresh that brings the same rows must not undo the user's zoom.
  return <Chart plot={plot} />;
}
