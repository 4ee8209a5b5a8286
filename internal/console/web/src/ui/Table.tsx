import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Row } from "../api/query.ts";
import { type Cell, compare, count, text } from "../format.ts";

type Show = (cell: Cell, row: Row) => ComponentChildren;

export interface Field {
  title: string;
  /** The column of the query. A field without one cannot be sorted by. */
  key?: string;
  show: Show;
  kind?: "number" | "fill" | "buttons";
}

export const field = (title: string, key: string, show: Show = text): Field => ({ title, key, show });
export const figure = (title: string, key: string, show: Show = count): Field => ({ title, key, show, kind: "number" });
export const buttons = (show: (row: Row) => ComponentChildren): Field => ({ title: "", show: (_, row) => show(row), kind: "buttons" });

/** A field that takes the width that the others leave, and is cut to fit it. */
export const filler = (title: string, key: string, show: Show = text): Field => ({ title, key, show, kind: "fill" });

export const code: Show = (cell) => <code title={cell ?? ""}>{text(cell)}</code>;

const pageRows = 200;

/** Rows that can be acted on need an identity, so that an open dialog stays with its row as others come and go. */
export function Table({ rows, fields, identity }: { rows: Row[]; fields: Field[]; identity?: string }) {
  const [order, setOrder] = useState<{ key: string; numeric: boolean; sign: number }>();
  const [shown, setShown] = useState(pageRows);
  const sorted = order ? rows.toSorted((a, b) => order.sign * compare(a[order.key], b[order.key], order.numeric)) : rows;

  function heading({ title, key, kind }: Field) {
    const sign = order && order.key === key ? order.sign : 0;
    const numeric = kind === "number";
    return (
      <th class={kind} aria-sort={sign ? (sign > 0 ? "ascending" : "descending") : undefined}>
        {key ? <button onClick={() => setOrder({ key, numeric, sign: -sign || (numeric ? -1 : 1) })}>{title}</button> : title}
      </th>
    );
  }

  return (
    <div class="table">
      <table>
        <thead>
          <tr>{fields.map(heading)}</tr>
        </thead>
        <tbody>
          {sorted.slice(0, shown).map((row, i) => (
            <tr key={identity ? row[identity] : i}>
              {fields.map(({ key, kind, show }) => (
                <td class={kind}>{show(key && row[key], row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button class="small more" onClick={() => setShown(shown + 5 * pageRows)}>
          Show more of the other {count(rows.length - shown)}
        </button>
      )}
    </div>
  );
}
