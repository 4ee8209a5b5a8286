import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Query, type Row, useQuery } from "../api/query.ts";
import { openInEditor } from "../editor/workspace.ts";
import { inline } from "../sql.ts";
import { IconButton } from "./Icon.tsx";
import { ProblemBox } from "./Problem.tsx";

interface Props extends Query {
  title: ComponentChildren;
  /** Seconds between refreshes. */
  every?: number;
  /** What it means that there are no rows. */
  empty: ComponentChildren;
  tools?: ComponentChildren;
  children: (rows: Row[]) => ComponentChildren;
  /** What stands below the panel, if it has rows. */
  after?: (rows: Row[]) => ComponentChildren;
}

/** The rows of one query, which the user can see and take to the editor. */
export function Panel({ title, sql, args, database, every, empty, tools, children, after }: Props) {
  const { rows, problem, refresh } = useQuery({ sql, args, database }, every);
  const [showsSQL, setShowsSQL] = useState(false);
  const whole = inline(sql, args);
  const panel = (
    <section class="card panel" aria-busy={!rows && !problem}>
      <header>
        <h2>{title}</h2>
        {tools}
        <button class="bare tag" title="Show this panel's SQL" aria-pressed={showsSQL} onClick={() => setShowsSQL(!showsSQL)}>
          SQL
        </button>
        <IconButton icon="refresh" label="Refresh" onClick={refresh} />
      </header>
      {showsSQL && (
        <div class="source">
          <pre class="sql">{whole}</pre>
          <button class="small" onClick={() => openInEditor(whole, database)}>
            Open in the editor
          </button>
        </div>
      )}
      {problem ? <ProblemBox problem={problem} /> : rows?.length ? children(rows) : <p class="empty">{rows ? empty : "Loading…"}</p>}
    </section>
  );
  return (
    <>
      {panel}
      {rows?.length ? after?.(rows) : null}
    </>
  );
}
