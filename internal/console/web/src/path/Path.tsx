import type { Row } from "../api/query.ts";
import { bytes, count, moment, percent, seconds, text } from "../format.ts";
import { state } from "../ui/Badge.tsx";
import { Figures, Meter } from "../ui/Figures.tsx";
import { Panel } from "../ui/Panel.tsx";
import { ProblemBox } from "../ui/Problem.tsx";
import { field, figure, filler, Table } from "../ui/Table.tsx";
import { Flow } from "./Flow.tsx";
import { kindOf, outcomeSQL, skewTone } from "./steps.ts";

const requestSQL = `SELECT ${outcomeSQL} AS Outcome,
  QueryText, UserName, StartTime, extract(epoch FROM ElapsedTime) AS Elapsed, DelayTime, AMPCPUTime,
  NumResultRows, SpoolUsage, MovedBytes, WDName, FinalWDName, SQLState, ErrorText
FROM dbc.QryLogV WHERE LogClass = $1 AND QueryID = $2`;

const stepsSQL = `SELECT StepLev1Num AS Step, StepName, FailedFlag, ComputeGroupName,
  coalesce(ComputeClusterName, 'Primary') AS Cluster, NumOfNodes, RowCount, EstRowCount,
  extract(epoch FROM StepStartTime - min(StepStartTime) OVER ()) AS Began,
  extract(epoch FROM ElapsedTime) AS Elapsed, DelayTime, CPUTime, SpoolUsage, MovedBytes, ObjectBytes,
  CASE WHEN NumOfNodes > 1 AND MaxAMPCPUTime > 0 THEN 100 - 100 * CPUTime / NumOfNodes / MaxAMPCPUTime END AS Skew
FROM dbc.QryLogStepsV WHERE LogClass = $1 AND QueryID = $2 ORDER BY 1`;

/** A statement of the query log, and its steps. The class spares a reading of the rest of the log. */
export function Path({ logClass, id, stepsFirst }: { logClass: string; id: string; stepsFirst?: boolean }) {
  const panels = [
    <Panel key="request" title="Statement" sql={requestSQL} args={[logClass, id]} empty="The log does not have this statement, or not for your role.">
      {([request = {}]) => <Request request={request} />}
    </Panel>,
    <Panel key="steps" title="Steps, in the order in which they ended" sql={stepsSQL} args={[logClass, id]} empty="It has no steps: it ran from a cached plan, or needed none.">
      {(steps) => (
        <>
          <Flow steps={steps} />
          <Timeline steps={steps} />
        </>
      )}
    </Panel>,
  ];
  return <>{stepsFirst ? panels.toReversed() : panels}</>;
}

function Request({ request }: { request: Row }) {
  const { wdname, finalwdname, sqlstate } = request;
  return (
    <>
      <Figures
        of={{
          Outcome: state(request.outcome),
          Elapsed: seconds(request.elapsed),
          Waited: seconds(request.delaytime),
          CPU: seconds(request.ampcputime),
          Rows: count(request.numresultrows),
          Spool: bytes(request.spoolusage),
          Moved: bytes(request.movedbytes),
        }}
      />
      <pre class="sql">{text(request.querytext)}</pre>
      {sqlstate && <ProblemBox problem={{ code: sqlstate, message: request.errortext ?? "" }} />}
      <p class="note">
        Run by {request.username} at {moment(request.starttime)}
        {wdname && `, in workload ${wdname}`}
        {finalwdname !== wdname && `, and moved to ${text(finalwdname)}`}.
      </p>
    </>
  );
}

function Timeline({ steps }: { steps: Row[] }) {
  const whole = Math.max(...steps.map((step) => Number(step.began) + Number(step.elapsed))) || 1;
  const share = (part: unknown, of = whole) => `${(100 * Number(part)) / of}%`;
  const span = (_: unknown, step: Row) => (
    <span class="span" title={`From ${seconds(step.began)}, of which ${seconds(step.delaytime)} waiting`}>
      <span class={step.failedflag === "T" ? "bad" : ""} style={{ left: share(step.began), width: share(step.elapsed) }}>
        <span style={{ width: share(step.delaytime, Number(step.elapsed) || 1) }} />
      </span>
    </span>
  );
  const fields = [
    figure("#", "step"),
    field("Step", "stepname", kindOf),
    field("Cluster", "cluster"),
    figure("Nodes", "numofnodes"),
    filler("Waiting and working", "began", span),
    figure("Time", "elapsed", seconds),
    figure("CPU", "cputime", seconds),
    figure("Rows", "rowcount"),
    figure("Estimate", "estrowcount"),
    figure("Objects", "objectbytes", bytes),
    figure("Moved in", "movedbytes", bytes),
    figure("Spool", "spoolusage", bytes),
    figure("Skew", "skew", (skew) =>
      skew == null ? text(skew) : (
        <Meter share={Number(skew) / 100} tone={skewTone(skew)}>
          {percent(skew)}
        </Meter>
      ),
    ),
  ];
  return <Table rows={steps} fields={fields} />;
}
