import { useMemo, useRef, useState } from "preact/hooks";
import type { Column, Values } from "../api/stream.ts";
import { compare } from "../format.ts";
import { Dialog } from "./Dialog.tsx";
import { drag } from "./drag.ts";
import { headHeight, Layout, type Place, rowHeight, step } from "./gridLayout.ts";
import { useSize } from "./useSize.ts";

interface Props {
  columns: Column[];
  /** More may be added while it is shown. */
  rows: Values[];
  /** Sorting part of a result would mislead. */
  sortable?: boolean;
}

const mostCharacters = 400;
const px = (n: number) => `${n}px`;

/** A table of any size, of which only what can be seen is in the page. */
export function Grid({ columns, rows: given, sortable }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const size = useSize(box);
  const [scroll, setScroll] = useState({ left: 0, top: 0 });
  const [widths, setWidths] = useState<Record<number, number>>({});
  const [order, setOrder] = useState<{ column: number; sign: number }>();
  const [chosen, setChosen] = useState<Place>();
  const [opened, setOpened] = useState(false);

  const rows = useMemo(() => {
    if (!order) return given;
    const numeric = columns[order.column]?.numeric ?? false;
    return given.toSorted((a, b) => order.sign * compare(a[order.column], b[order.column], numeric));
  }, [given, order]);
  const layout = useMemo(() => new Layout(columns, given, widths), [columns, given.length, widths]);
  const seen = layout.within({ ...scroll, ...size });
  const value = chosen && rows[chosen.row]?.[chosen.column];

  function onKeyDown(event: KeyboardEvent) {
    if (event.target !== box.current || !box.current) return;
    const next = step(event, chosen, rows.length, columns.length, Math.floor((size.height - headHeight) / rowHeight));
    if (next) {
      setChosen(next);
      box.current.scrollTo(layout.reveal(next, { ...scroll, ...size }));
    } else if (event.key === "Enter" && chosen) setOpened(true);
    else if (event.key === "c" && (event.ctrlKey || event.metaKey) && chosen) void navigator.clipboard.writeText(value ?? "");
    else return;
    event.preventDefault();
  }

  const placed = (i: number) => ({ left: px(layout.left(i)), width: px(layout.width(i)) });

  function heading(i: number) {
    const sign = order?.column === i ? order.sign : 0;
    const width = layout.width(i);
    return (
      <div key={i} role="columnheader" class={columns[i]?.numeric ? "number" : ""} style={placed(i)} aria-sort={sign ? (sign > 0 ? "ascending" : "descending") : undefined}>
        <button tabIndex={-1} disabled={!sortable} title={columns[i]?.name} onClick={() => setOrder(sign < 0 ? undefined : { column: i, sign: -sign || 1 })}>
          {columns[i]?.name}
        </button>
        <small>{columns[i]?.type}</small>
        <span class="grip" onPointerDown={(event) => drag(event, (right) => setWidths({ ...widths, [i]: Math.max(width + right, 48) }))} />
      </div>
    );
  }

  function cell(row: number, column: number) {
    const content = rows[row]?.[column];
    return (
      <div
        key={column}
        role="gridcell"
        class={`${columns[column]?.numeric ? "number" : ""} ${content == null ? "null" : ""}`}
        style={placed(column)}
        aria-selected={chosen?.row === row && chosen.column === column}
        onClick={() => setChosen({ row, column })}
        onDblClick={() => setOpened(true)}
      >
        {content?.slice(0, mostCharacters).replaceAll("\n", "↵") ?? "NULL"}
      </div>
    );
  }

  return (
    <>
      <div
        ref={box}
        class="grid"
        role="grid"
        tabIndex={0}
        aria-label="Rows"
        aria-rowcount={rows.length + 1}
        aria-colcount={columns.length}
        onKeyDown={onKeyDown}
        onScroll={({ currentTarget }) => setScroll({ left: currentTarget.scrollLeft, top: currentTarget.scrollTop })}
      >
        <div style={{ width: px(layout.left(columns.length)), height: px(headHeight + rows.length * rowHeight) }}>
          <div role="row" class="head" style={{ height: px(headHeight) }}>
            <span class="ordinal" style={{ width: px(layout.left(0)) }} />
            {seen.columns.map(heading)}
          </div>
          {seen.rows.map((row) => (
            <div key={row} role="row" aria-rowindex={row + 2} style={{ top: px(headHeight + row * rowHeight), height: px(rowHeight) }}>
              <span class="ordinal" style={{ width: px(layout.left(0)) }}>
                {row + 1}
              </span>
              {seen.columns.map((column) => cell(row, column))}
            </div>
          ))}
        </div>
      </div>
      {opened && chosen && (
        <Dialog label="Value" onClose={() => setOpened(false)}>
          <h2>{columns[chosen.column]?.name}</h2>
          <pre class="sql" tabIndex={0}>
            {value ?? <em>NULL</em>}
          </pre>
        </Dialog>
      )}
    </>
  );
}
