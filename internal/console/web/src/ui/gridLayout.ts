import type { Column, Values } from "../api/stream.ts";

export const rowHeight = 26;
export const headHeight = 42;

const characterWidth = 7.3;
const padding = 24;
const widest = 420;
const sampleRows = 200;
const spareRows = 8;

export interface Place {
  row: number;
  column: number;
}

interface View {
  left: number;
  top: number;
  width: number;
  height: number;
}

const range = (from: number, to: number) => Array.from({ length: Math.max(to - from, 0) }, (_, i) => from + i);
const clamp = (n: number, least: number, most: number) => Math.max(least, Math.min(n, most));

/** Where a grid's columns and rows are. A column fits its first and last values, unless it has been given a width. */
export class Layout {
  readonly #edges: number[];
  readonly #rows: number;

  constructor(columns: Column[], rows: Values[], given: Record<number, number>) {
    const sample = [...rows.slice(0, sampleRows), ...rows.slice(-1)];
    this.#rows = rows.length;
    this.#edges = [Math.ceil(Math.max(String(rows.length).length, 2) * characterWidth + padding)];
    for (const [i, { name, type }] of columns.entries()) {
      const characters = Math.max(name.length + 2, type.length * 0.8, ...sample.map((row) => row[i]?.length ?? 4));
      this.#edges.push(this.left(i) + (given[i] ?? clamp(Math.ceil(characters * characterWidth + padding), 84, widest)));
    }
  }

  left(column: number): number {
    return this.#edges[column] ?? 0;
  }

  width(column: number): number {
    return this.left(column + 1) - this.left(column);
  }

  within(view: View): { rows: number[]; columns: number[] } {
    const first = Math.floor(view.top / rowHeight);
    return {
      rows: range(Math.max(first - spareRows, 0), Math.min(first + Math.ceil(view.height / rowHeight) + spareRows, this.#rows)),
      columns: range(0, this.#edges.length - 1).filter((i) => this.left(i + 1) > view.left - widest && this.left(i) < view.left + view.width + widest),
    };
  }

  /** The least scrolling that shows a cell. */
  reveal({ row, column }: Place, view: View): ScrollToOptions {
    return {
      top: Math.min(Math.max(view.top, headHeight + (row + 1) * rowHeight - view.height), row * rowHeight),
      left: Math.min(Math.max(view.left, this.left(column + 1) - view.width), this.left(column) - this.left(0)),
    };
  }
}

/** The cell that a key moves to, if it is a key that moves. */
export function step(event: KeyboardEvent, from: Place | undefined, rows: number, columns: number, page: number): Place | undefined {
  const far = event.ctrlKey || event.metaKey;
  const moves: Partial<Record<string, [number, number]>> = {
    ArrowDown: [far ? rows : 1, 0],
    ArrowUp: [far ? -rows : -1, 0],
    ArrowRight: [0, far ? columns : 1],
    ArrowLeft: [0, far ? -columns : -1],
    PageDown: [page, 0],
    PageUp: [-page, 0],
    End: [far ? rows : 0, columns],
    Home: [far ? -rows : 0, -columns],
  };
  const move = moves[event.key];
  if (!move || rows === 0) return undefined;
  if (!from) return { row: 0, column: 0 };
  return { row: clamp(from.row + move[0], 0, rows - 1), column: clamp(from.column + move[1], 0, columns - 1) };
}
