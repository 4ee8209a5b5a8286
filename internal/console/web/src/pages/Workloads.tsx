import type { Row } from "../api/query.ts";
import { TimeChart } from "../chart/TimeChart.tsx";
import { count, moment, seconds } from "../format.ts";
import { useStore } from "../store.ts";
import { label } from "../ui/Badge.tsx";
import { Meter, most } from "../ui/Figures.tsx";
import { Page } from "../ui/Page.tsx";
import { Panel } from "../ui/Panel.tsx";
import { field, figure, filler, Table } from "../ui/Table.tsx";
import { period, PeriodSelect, recentSQL } from "./period.tsx";
import { pathLink } from "./QueryLog.tsx";

const percentile = (share: number) => `percentile_cont(${share}) WITHIN GROUP (ORDER BY extract(epoch FROM ElapsedTime)::float8)`;

const trendSQL = `SELECT to_timestamp(floor(extract(epoch FROM StartTime) * 60 / $1::int) * $1::int / 60) AS time,
  WDName AS series, greatest(${percentile(0.95)}, 1e-6) AS value
FROM dbc.QryLogV
WHERE WDName IS NOT NULL AND ${recentSQL}
GROUP BY 1, 2 ORDER BY 2, 1`;

const latencySQL = `SELECT WDName, count(*) AS Requests, count(*) FILTER (WHERE ErrorCode <> 0) AS Failed,
  count(*) FILTER (WHERE FinalWDName <> WDName) AS Demoted, avg(DelayTime) AS Waited, sum(AMPCPUTime) AS CPU,
  ${percentile(0.5)} AS P50,
  ${percentile(0.95)} AS P95,
  ${percentile(0.99)} AS P99
FROM dbc.QryLogV
WHERE WDName IS NOT NULL AND ${recentSQL}
GROUP BY 1 ORDER BY 1`;

const demotionsSQL = `SELECT QueryID, LogClass, StartTime, UserName, WDName, FinalWDName, QueryText, AMPCPUTime,
  extract(epoch FROM ElapsedTime) AS Elapsed
FROM dbc.QryLogV
WHERE FinalWDName <> WDName AND ${recentSQL}
ORDER BY StartTime DESC LIMIT 50`;

const definitionsSQL = `SELECT w.WDName, Priority, MaxConcurrency, OnLimit, Running, Delayed, Requests, Rejected, Moved, Aborted
FROM dbc.WorkloadsV w LEFT JOIN dbc.WorkloadStatusV s USING (WDID)
ORDER BY w.WDID`;

function latencyFields(rows: Row[]) {
  const busiest = most(rows, "cpu");
  return [
    field("Workload", "wdname", label),
    figure("Requests", "requests"),
    figure("Median", "p50", seconds),
    figure("95%", "p95", seconds),
    figure("99%", "p99", seconds),
    figure("Mean wait", "waited", seconds),
    figure("Failed", "failed"),
    figure("Demoted", "demoted"),
    figure("CPU", "cpu", (cpu) => <Meter share={Number(cpu) / busiest}>{seconds(cpu)}</Meter>),
  ];
}

const demotionFields = [
  field("Started", "starttime", moment),
  field("Moved", "wdname", (from, row) => <>{label(from)} → {label(row.finalwdname)}</>),
  filler("Statement", "querytext", pathLink),
  field("User", "username"),
  figure("CPU", "ampcputime", seconds),
  figure("Elapsed", "elapsed", seconds),
];

const definitionFields = [
  field("Workload", "wdname", label),
  field("Priority", "priority", (priority) => priority?.toLowerCase()),
  figure("At once", "maxconcurrency", (limit, row) => (limit == null ? "no limit" : `${count(limit)}, then ${row.onlimit?.toLowerCase() ?? ""}`)),
  figure("Running", "running"),
  figure("Queued", "delayed"),
  figure("Requests", "requests"),
  figure("Rejected", "rejected"),
  figure("Moved", "moved"),
  figure("Aborted", "aborted"),
];

export function Workloads() {
  const args = [useStore(period)];
  const idle = "No request has ended in this period.";
  return (
    <Page title="Workloads" tools={<PeriodSelect />}>
      <Panel title="Latency, 95th percentile" sql={trendSQL} args={args} every={60} empty={idle}>
        {(rows) => <TimeChart rows={rows} kind="scatter" logarithmic format={seconds} />}
      </Panel>
      <Panel title="Latency by workload" sql={latencySQL} args={args} every={60} empty={idle}>
        {(rows) => <Table rows={rows} fields={latencyFields(rows)} />}
      </Panel>
      <Panel title="Latest demotions" sql={demotionsSQL} args={args} every={60} empty="No request was moved to another workload in this period.">
        {(rows) => <Table rows={rows} fields={demotionFields} />}
      </Panel>
      <Panel title="Rules, and totals since the server started" sql={definitionsSQL} every={5} empty="There are no workloads.">
        {(rows) => <Table rows={rows} fields={definitionFields} />}
      </Panel>
    </Page>
  );
}
