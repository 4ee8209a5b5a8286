import type { Row } from "../api/query.ts";
import { bytes, count, moment, seconds, text } from "../format.ts";
import { Action } from "../ui/Action.tsx";
import { label, state } from "../ui/Badge.tsx";
import { Figures, most, sum } from "../ui/Figures.tsx";
import { Page } from "../ui/Page.tsx";
import { Panel } from "../ui/Panel.tsx";
import { buttons, code, field, figure, filler, Table } from "../ui/Table.tsx";

const requestsSQL = `SELECT SessionID, UserName, RequestState, DelayedBy, WDName, CurrentWDName,
  RunTime, DelayTime, AMPCPUTime, SpoolUsage, QueryText
FROM dbc.WorkloadRequestsV
WHERE SessionID NOT IN (SELECT pid FROM pg_stat_activity WHERE application_name = 'tarn console panel')
ORDER BY StartTime`;

const sessionsSQL = `SELECT pid, usename, datname, application_name, host(client_addr) AS client, state, wait_event_type,
  array_to_string(pg_blocking_pids(pid), ', ') AS blocked_by, backend_start,
  extract(epoch FROM now() - xact_start) AS in_transaction, query
FROM pg_stat_activity
WHERE application_name IS DISTINCT FROM 'tarn console panel'
ORDER BY state = 'idle', backend_start`;

const requestFields = [
  figure("Session", "sessionid", text),
  field("State", "requeststate", (cell, row) => (
    <>
      {state(cell)} <span class="quiet">{row.delayedby?.toLowerCase()}</span>
    </>
  )),
  field("User", "username"),
  field("Workload", "currentwdname", (cell, row) => (cell === row.wdname ? label(cell) : <>{label(row.wdname)} → {label(cell)}</>)),
  filler("Statement", "querytext", code),
  figure("Waited", "delaytime", seconds),
  figure("Ran", "runtime", seconds),
  figure("CPU", "ampcputime", seconds),
  figure("Spool", "spoolusage", bytes),
  buttons((row) => <Action label="Cancel" run={{ sql: "SELECT pg_cancel_backend($1)", args: [row.sessionid ?? ""] }} />),
];

const sessionFields = [
  figure("Session", "pid", text),
  field("State", "state", (cell, row) => (
    <>
      {state(cell)} {row.blocked_by && <span class="badge bad">blocked by {row.blocked_by}</span>}
    </>
  )),
  field("User", "usename"),
  field("Database", "datname"),
  field("Program", "application_name"),
  field("Client", "client"),
  filler("Last statement", "query", code),
  figure("In transaction", "in_transaction", (cell) => seconds(cell && Math.max(Number(cell), 0))),
  field("Since", "backend_start", moment),
  buttons((row) => (
    <Action label="End" confirm="That closes the session and rolls back its transaction." run={{ sql: "SELECT pg_terminate_backend($1::int)", args: [row.pid ?? ""] }} />
  )),
];

function Requests({ rows }: { rows: Row[] }) {
  const queued = rows.filter((row) => row.requeststate === "DELAYED");
  const figures = {
    Running: count(rows.length - queued.length),
    Queued: count(queued.length),
    "Longest run": seconds(most(rows, "runtime")),
    "Longest wait": seconds(most(queued, "delaytime")),
    Spool: bytes(sum(rows, "spoolusage")),
  };
  return (
    <>
      <Figures of={figures} />
      <Table rows={rows} fields={requestFields} identity="sessionid" />
    </>
  );
}

export function Activity() {
  return (
    <Page title="Activity">
      <Panel title="Running and queued requests" sql={requestsSQL} every={2} empty="Nothing is running or queued.">
        {(rows) => <Requests rows={rows} />}
      </Panel>
      <Panel title="Sessions" sql={sessionsSQL} every={3} empty="No other session is open.">
        {(rows) => <Table rows={rows} fields={sessionFields} identity="pid" />}
      </Panel>
    </Page>
  );
}
