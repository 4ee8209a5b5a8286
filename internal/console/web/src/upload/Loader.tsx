import { useState } from "preact/hooks";
import { refreshAll } from "../api/query.ts";
import { database, DatabaseSelect } from "../databases.tsx";
import { counted } from "../format.ts";
import { href } from "../route.ts";
import { Grid } from "../ui/Grid.tsx";
import { ProblemBox } from "../ui/Problem.tsx";
import { type Job, perform, type Received, type Report, tableNameFor } from "./job.ts";
import { Options } from "./Options.tsx";
import { type Task, useTask } from "./useTask.ts";

const numberType = /^(smallint|integer|bigint|numeric|real|double)[^[]*$/;

/** Shows what a file would become, and loads it. */
export function Loader({ name, file }: { name: string; file: Received }) {
  const [job, setJob] = useState<Job>({ database: database.value, table: tableNameFor(name), options: {} });
  const [ordered, setOrdered] = useState<Job>();
  const foreseen = useTask(job, (asked, signal) => perform("preview", file, asked, signal));
  const loaded = useTask(ordered, (asked, signal) => perform("load", file, asked, signal).finally(refreshAll));
  const preview = foreseen.value?.preview;
  const ready = !foreseen.busy && !foreseen.value?.failure && preview?.columns.length;

  function change(part: Partial<Job>) {
    setJob({ ...job, ...part });
    setOrdered(undefined);
  }

  return (
    <>
      <section class="card panel">
        <fieldset disabled={loaded.busy}>
          <div class="toolbar">
            <DatabaseSelect value={job.database} onChange={(to) => change({ database: to })} />
            <label class="select" title={'As SQL writes it: sale, shop.sale or "Daily sales"'}>
              <span>Table</span>
              <input aria-label="Table" defaultValue={job.table} spellcheck={false} onChange={(event) => change({ table: event.currentTarget.value })} />
            </label>
            <span class="spread" />
            <button class="primary" disabled={!ready || (ordered && !loaded.problem && !loaded.value?.failure)} onClick={() => setOrdered({ ...job })}>
              {preview?.create === "" ? "Add to the table" : "Create and load"}
            </button>
          </div>
          <Options file={file} job={job} change={change} />
        </fieldset>
      </section>
      {loaded.busy && (
        <div class="problem info" role="status">
          <p>
            <span class="spinner" /> Loading. It commits all the rows or none, and stops if you leave this page.{" "}
            <button class="link" onClick={() => change({})}>
              Cancel
            </button>
          </p>
        </div>
      )}
      {!loaded.busy && <Said task={ordered ? loaded : foreseen} loaded={ordered !== undefined} />}
      {!preview?.columns.length ? (
        foreseen.busy && <p class="empty">Reading the file…</p>
      ) : (
        <section class="card panel preview" aria-busy={foreseen.busy}>
          <header>
            <h2>Preview</h2>
            <span class="quiet">
              {preview.format} · {counted(preview.columns.length, "column")} · first {counted(preview.rows.length, "row")}
            </span>
          </header>
          <Grid key={JSON.stringify(preview.columns)} columns={preview.columns.map((column) => ({ ...column, numeric: numberType.test(column.type) }))} rows={preview.rows} />
          {preview.create && <pre class="sql">{preview.create}</pre>}
        </section>
      )}
    </>
  );
}

function Said({ task: { value, problem }, loaded }: { task: Task<Report>; loaded: boolean }) {
  const [message = "", ...advice] = value?.failure?.split("\n") ?? [];
  return (
    <>
      {problem && <ProblemBox problem={problem} />}
      {message && <ProblemBox problem={{ code: "", message, detail: advice.join("\n") }} />}
      {loaded && value?.outcome && (
        <div class="problem good" role="status">
          <p>
            <strong>{value.outcome}</strong> <a href={href("tables")}>See the tables</a>
          </p>
        </div>
      )}
      {!loaded && value?.notes && (
        <div class="problem info" role="status">
          <p>{value.notes}</p>
        </div>
      )}
    </>
  );
}
