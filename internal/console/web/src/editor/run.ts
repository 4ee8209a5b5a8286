import type { Problem } from "../api/call.ts";
import type { Column, Event, Ready, Values } from "../api/stream.ts";

export interface Result {
  columns: Column[];
  /** Those that the server has sent, of the total that it has counted. */
  rows: Values[];
  total: number;
  complete: boolean;
  /** Where all of it can be had as CSV. */
  exportURL?: string;
}

/** One request of a tab, and what has come of it so far. */
export class Run {
  readonly sql: string;
  readonly began = Date.now();
  readonly results: Result[] = [];
  /** The tags of the statements that have ended, and the notices among them. */
  readonly messages: (string | Problem)[] = [];
  error?: Problem;
  /** The error's offset in the editor's text. */
  errorAt?: number;
  ready?: Ready;
  running = true;

  constructor(sql: string) {
    this.sql = sql;
  }

  take(event: Event, editorPath: string): void {
    if (event.columns) this.results.push({ columns: event.columns, rows: [], total: 0, complete: false });
    if (event.notice) this.messages.push(event.notice);
    if (event.complete) this.messages.push(event.complete.tag);
    this.error ??= event.error;

    const result = this.results.at(-1);
    if (!result || result.complete) return;
    for (const row of event.rows ?? []) result.rows.push(row);
    result.total = event.complete?.rows ?? event.count ?? Math.max(result.total, result.rows.length);
    result.complete = event.complete !== undefined;
    if (event.complete?.export) result.exportURL = `api/${editorPath}/results/${event.complete.export}`;
  }

  end(failure?: Problem): void {
    this.error ??= failure;
    this.running = false;
  }

  /** Whether the schema browser may now be out of date. */
  get mayHaveDefined(): boolean {
    return this.messages.some((tag) => typeof tag === "string" && !/^(SELECT|INSERT|UPDATE|DELETE|MERGE|SET|SHOW|EXPLAIN|BEGIN|ROLLBACK|FETCH)/.test(tag)) || /\bcreate\b/i.test(this.sql);
  }
}
