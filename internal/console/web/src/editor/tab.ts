import { call, type Problem, problemOf, Refusal, send, tell } from "../api/call.ts";
import { refreshAll } from "../api/query.ts";
import { readEvents, type Ready } from "../api/stream.ts";
import type { Choice } from "../chart/shape.ts";
import { Store } from "../store.ts";
import type { Code } from "./codemirror.ts";
import { record } from "./history.ts";
import { Run } from "./run.ts";

/** What is kept of a tab between visits. */
export interface Draft {
  title: string;
  text: string;
  database: string;
  /** The dialect that its session starts in, if not the database's. */
  written?: string;
}

export interface TabState extends Draft {
  dialect: string;
  status: Ready["status"];
  run?: Run;
  /** How results with these columns are drawn. */
  chart?: { signature: string; choice: Choice };
}

/** Which text to run: the selection or else the statement at the cursor; all of it; or the plan of that statement. */
export type Scope = "statement" | "all" | "explain";

const sessionLost = "08006";
// A browser opens six connections to a server, and a cancel and the panels need some.
const mostRunning = 4;
const crowded = { code: "53300", message: `${mostRunning} other tabs are running`, hint: "Wait for one, or cancel it." };

const busy = new Set<Tab>();
let lastKey = 0;

/** A text, and the session that runs it. The session opens at the first run. */
export class Tab extends Store<TabState> {
  readonly key = ++lastKey;
  code?: Code;
  #path?: string;
  #abandon?: AbortController;

  constructor(draft: Draft) {
    super({ ...draft, dialect: draft.written ?? "PG", status: "I" });
  }

  get running(): boolean {
    return this.#abandon !== undefined;
  }

  /** Whether ending its session would lose work. */
  get engaged(): boolean {
    return this.running || this.value.status !== "I";
  }

  async run(scope: Scope): Promise<void> {
    const [{ text }, selection] = [this.value, this.code?.selection];
    if (!text.trim()) return;
    await this.#perform(async (path, signal) => {
      const { from, sql } = await this.#choose(scope, text, selection, signal);
      const prefix = scope === "explain" ? "EXPLAIN " : "";
      const run = await this.#send(prefix + sql, path, signal);
      if (run.error?.position && text === this.value.text) {
        // The server counts characters, and the editor units of UTF-16.
        run.errorAt = from + Math.max(Array.from(run.sql).slice(0, run.error.position - 1).join("").length - prefix.length, 0);
        this.code?.mark({ at: run.errorAt, message: run.error.message });
      }
    });
  }

  async endTransaction(sql: "COMMIT" | "ROLLBACK"): Promise<void> {
    await this.#perform((path, signal) => this.#send(sql, path, signal));
  }

  cancel(): void {
    if (this.#path && this.value.run?.sql) tell("POST", `${this.#path}/cancel`);
    else this.#abandon?.abort();
  }

  endSession(): void {
    if (this.#path) tell("DELETE", this.#path);
    this.#path = undefined;
    for (const result of this.value.run?.results ?? []) result.exportURL = undefined;
    this.patch({ status: "I" });
  }

  async #perform(work: (path: string, signal: AbortSignal) => Promise<unknown>): Promise<void> {
    if (this.running) return;
    const { signal } = (this.#abandon = new AbortController());
    this.code?.mark();
    this.patch({ run: new Run("") }); // It stands in until the text is known.
    let failure: Problem | undefined;
    try {
      if (busy.add(this).size > mostRunning) throw new Refusal(crowded);
      await work((this.#path ??= await this.#open(signal)), signal);
    } catch (error) {
      failure = signal.aborted ? { code: "57014", message: "the request was canceled" } : problemOf(error);
      if (failure.code === sessionLost) this.endSession();
    }
    this.value.run?.end(failure);
    this.#abandon = undefined;
    busy.delete(this);
    this.patch({});
  }

  async #open(signal: AbortSignal): Promise<string> {
    const asked = { database: this.value.database, dialect: this.value.written };
    const { id, dialect } = await call<{ id: string; dialect: string }>("POST", "editors", asked, { signal });
    this.patch({ dialect });
    return `editors/${id}`;
  }

  async #choose(scope: Scope, text: string, { from, to } = { from: 0, to: 0 }, signal: AbortSignal): Promise<{ from: number; sql: string }> {
    if (scope === "all") return { from: 0, sql: text };
    if (scope === "statement" && from < to) return { from, sql: text.slice(from, to) };
    // Only the server's parser knows which semicolons are within a procedure.
    return call("POST", "statement", { dialect: this.value.dialect, before: text.slice(0, from), after: text.slice(from) }, { signal });
  }

  async #send(sql: string, path: string, signal: AbortSignal): Promise<Run> {
    const run = new Run(sql);
    let frame = 0;
    this.patch({ run });
    run.ready = await readEvents(await send("POST", `${path}/run`, { sql }, { signal }), (event) => {
      run.take(event, path);
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        this.patch({});
      });
    });
    this.patch({ status: run.ready.status, dialect: run.ready.dialect });
    if (run.ready.lost) this.endSession();
    if (run.mayHaveDefined) refreshAll();
    record(run, this.value.database);
    return run;
  }
}
