import { useCallback, useEffect, useState } from "preact/hooks";
import { type Problem, problemOf, Refusal, send } from "./call.ts";
import { readEvents } from "./stream.ts";

export type Row = Partial<Record<string, string | null>>;

/** SQL in PostgreSQL's dialect, which runs outside any editor's session. */
export interface Query {
  sql: string;
  args?: string[];
  database?: string;
}

/** Returns the rows of the last result. A poll does not keep the login alive. */
export async function query(asked: Query, poll = false, signal?: AbortSignal): Promise<Row[]> {
  let names: string[] = [];
  let rows: Row[] = [];
  let failure: Problem | undefined;
  await readEvents(await send("POST", poll ? "query?poll" : "query", asked, { signal }), (event) => {
    failure ??= event.error;
    if (event.columns) [names, rows] = [event.columns.map((column) => column.name), []];
    for (const values of event.rows ?? []) rows.push(Object.fromEntries(names.map((name, i) => [name, values[i]])));
  });
  if (failure) throw new Refusal(failure);
  return rows;
}

export interface Answer {
  rows?: Row[];
  problem?: Problem;
}

const refreshed = new EventTarget();

/** Runs the queries of all that is on the screen again, after something has been changed. */
export function refreshAll(): void {
  refreshed.dispatchEvent(new Event("refresh"));
}

/** Runs a query, and again every so many seconds while the page can be seen. */
export function useQuery(asked: Query, every?: number): Answer & { refresh: () => void } {
  const key = JSON.stringify(asked);
  const [answer, setAnswer] = useState<Answer & { key?: string }>({});
  const [round, setRound] = useState(0);
  const refresh = useCallback(() => setRound((last) => last + 1), []);

  useEffect(() => {
    const stop = new AbortController();
    let timer: number | undefined;
    const run = async (poll: boolean) => {
      if (!poll || !document.hidden) {
        const got = await query(asked, poll, stop.signal).then(
          (rows) => ({ rows }),
          (error: unknown) => ({ problem: problemOf(error) }),
        );
        if (stop.signal.aborted) return;
        setAnswer({ ...got, key });
      }
      if (every) timer = window.setTimeout(() => void run(true), every * 1000);
    };
    void run(false);
    refreshed.addEventListener("refresh", refresh, { signal: stop.signal });
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, every, round]);

  return answer.key === key ? { ...answer, refresh } : { refresh };
}
