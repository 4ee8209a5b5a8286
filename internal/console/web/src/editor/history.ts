import { mayHoldSecret, recall, remember } from "../remember.ts";
import { Store } from "../store.ts";
import type { Run } from "./run.ts";

export interface Entry {
  sql: string;
  database: string;
  /** The dialect that it ran in. */
  written?: string;
  at: number;
  seconds?: number;
  rows?: number;
  failed: boolean;
}

const mostEntries = 200;
const longestText = 16_000;

/** What the user has run in this browser, newest first. */
export const history = new Store<Entry[]>([]);
let key = "";

export function loadHistory(user: string): void {
  key = `history.${user}`;
  history.set(recall(key, []));
}

export function setHistory(entries: Entry[]): void {
  remember(key, entries);
  history.set(entries);
}

export function record({ sql, began, ready, results, error }: Run, database: string): void {
  if (mayHoldSecret(sql) || sql.length > longestText || !sql.trim()) return;
  const entry = { sql, database, written: ready?.dialect, at: began, seconds: ready?.seconds, rows: results.at(-1)?.total, failed: error !== undefined };
  // Another window may have added some.
  const others = recall(key, history.value).filter((old) => old.sql !== sql || old.database !== database);
  setHistory([entry, ...others].slice(0, mostEntries));
}
