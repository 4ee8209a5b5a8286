import { useEffect, useState } from "preact/hooks";
import { count, counted, seconds } from "../format.ts";
import { RunPath } from "../path/RunPath.tsx";
import { Grid } from "../ui/Grid.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Select } from "../ui/Select.tsx";
import { Messages, Shortcuts } from "./Messages.tsx";
import { ResultChart } from "./ResultChart.tsx";
import type { Result, Run } from "./run.ts";
import type { Tab } from "./tab.ts";

const views = ["Rows", "Chart", "Path", "Messages"] as const;
type View = (typeof views)[number];

/** What has come of a tab's last run. */
export function Outcome({ tab, run }: { tab: Tab; run?: Run }) {
  const [chosen, setChosen] = useState<{ view: View; run?: Run }>({ view: "Rows" });
  const [picked, setPicked] = useState<{ run: Run; index: number }>();
  if (!run) return <Shortcuts />;

  const index = picked?.run === run ? picked.index : run.results.length - 1;
  const result = run.results[index];
  const offered = { Rows: !!result, Chart: !!result && !run.running, Path: !!run.ready, Messages: true };
  // A chart or a path stays in front from one run to the next, but nothing hides an error.
  const wanted = chosen.run === run ? chosen.view : run.error ? "Messages" : chosen.view === "Messages" ? "Rows" : chosen.view;
  const view = offered[wanted] ? wanted : result ? "Rows" : "Messages";
  const notices = run.messages.filter((message) => typeof message !== "string").length;

  return (
    <section class="outcome" aria-label="Outcome">
      <div class="switch">
        {views.map((name) => (
          <button aria-pressed={name === view} disabled={!offered[name]} onClick={() => setChosen({ view: name, run })}>
            {name}
            {name === "Messages" && notices > 0 && <span class="badge warn">{notices}</span>}
          </button>
        ))}
        {run.results.length > 1 && (
          <Select
            label="Result"
            value={String(index)}
            options={run.results.map((_, i) => [String(i), `${i + 1} of ${run.results.length}`])}
            onChange={(i) => setPicked({ run, index: Number(i) })}
          />
        )}
        <div class="extent">
          <span class="quiet">
            {result && `${extent(result, run.running)} · `}
            {run.running ? <Elapsed since={run.began} /> : run.ready && seconds(run.ready.seconds)}
          </span>
          {result?.complete && <Export result={result} name={tab.value.title} />}
        </div>
      </div>
      {view === "Rows" && result && <Rows key={`${run.began} ${index}`} result={result} isPlan={/^\s*explain\b/i.test(run.sql)} />}
      {view === "Chart" && result && <ResultChart tab={tab} result={result} />}
      {view === "Path" && run.ready && <RunPath ready={run.ready} />}
      {view === "Messages" && <Messages tab={tab} run={run} />}
    </section>
  );
}

function extent({ rows, total, complete }: Result, running: boolean): string {
  const all = counted(total, "row") + (complete ? "" : running ? " so far" : " before the error");
  return rows.length < total ? `First ${count(rows.length)} of ${all}` : all;
}

function Rows({ result: { columns, rows, total, complete }, isPlan }: { result: Result; isPlan: boolean }) {
  if (isPlan && columns.length === 1) return <pre class="plan">{rows.map(([line]) => line).join("\n")}</pre>;
  return <Grid columns={columns} rows={rows} sortable={complete && rows.length === total} />;
}

function Export({ result, name }: { result: Result; name: string }) {
  if (!result.exportURL) {
    return (
      <span class="quiet" title="The server keeps up to 20 results of a request, of up to 2 GiB each, while their session lasts.">
        Not kept for export
      </span>
    );
  }
  return (
    <a class="button small" href={result.exportURL} download={`${name}.csv`} title={`Download all ${counted(result.total, "row")}`}>
      <Icon name="download" /> CSV
    </a>
  );
}

function Elapsed({ since }: { since: number }) {
  const [now, setNow] = useState(since);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 100);
    return () => clearInterval(timer);
  }, []);
  return <>{(Math.max(now - since, 0) / 1000).toFixed(1)} s</>;
}
