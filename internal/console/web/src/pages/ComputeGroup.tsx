import type { Row } from "../api/query.ts";
import { TimeChart } from "../chart/TimeChart.tsx";
import { bytes, type Cell, count, moment, seconds, text } from "../format.ts";
import { quoteName } from "../sql.ts";
import { Action } from "../ui/Action.tsx";
import { state } from "../ui/Badge.tsx";
import { Meter, most } from "../ui/Figures.tsx";
import { Panel } from "../ui/Panel.tsx";
import { buttons, field, figure, filler, Table } from "../ui/Table.tsx";

const profilesSQL = `SELECT ComputeGroupName, ComputeProfileName, ComputeProfileState, StateReason, NodeCount,
  ActiveComputeCount, MinComputeCount, MaxComputeCount, StartTime, EndTime
FROM dbc.ComputeProfilesV WHERE ComputeGroupName = $1 ORDER BY 2`;

const nodesSQL = `SELECT InstanceName, CurrentState, Slot, Address, Cores, MemoryBytes, CPUSeconds,
  RunningTasks, WaitingTasks, CacheBytes, SpoolBytes
FROM dbc.ComputeStatusV LEFT JOIN dbc.ComputeNodesV USING (ComputeGroupName, InstanceName)
WHERE ComputeGroupName = $1 ORDER BY InstanceName, Slot`;

const scalingSQL = `SELECT EventTime, ComputeProfileName, StartingCount, ActiveCount, DrainingCount, NodeCount, Reason, now()
FROM dbc.ComputeScalingV WHERE ComputeGroupName = $1 ORDER BY EventTime DESC`;

const usageSQL = `SELECT to_char(UsageMonth, 'YYYY-MM') AS Month, NodeSeconds
FROM dbc.ComputeUsageV WHERE ComputeGroupName = $1 ORDER BY UsageMonth DESC`;

const changesListed = 6;

const reason = (cell: Cell) => <span title={cell ?? ""}>{text(cell)}</span>;

/** Suspends or resumes a group or a profile, whose name is already quoted. */
export function Switch({ of, suspended }: { of: string; suspended: boolean }) {
  return suspended ? (
    <Action key="resume" icon="play" label="Resume" run={{ sql: `RESUME COMPUTE FOR COMPUTE ${of}` }} />
  ) : (
    <Action
      key="suspend"
      icon="pause"
      label="Suspend"
      confirm="Its clusters stop once their requests have ended. Until it is resumed, it takes no new ones."
      run={{ sql: `SUSPEND COMPUTE FOR COMPUTE ${of}` }}
    />
  );
}

const profileFields = [
  field("Profile", "computeprofilename"),
  field("State", "computeprofilestate", state),
  field("Why", "statereason", reason),
  figure("Nodes in a cluster", "nodecount"),
  figure("Clusters", "activecomputecount"),
  figure("Range", "maxcomputecount", (max, row) => `${count(row.mincomputecount)} to ${count(max)}`),
  field("Window", "starttime", (start, row) => (start ? <code>{start} → {row.endtime}</code> : "Always")),
  buttons((row) => (
    <Switch of={`PROFILE ${quoteName(row.computeprofilename ?? "")} IN ${quoteName(row.computegroupname ?? "")}`} suspended={row.computeprofilestate === "Suspended"} />
  )),
];

const nodeFields = [
  field("Cluster", "instancename"),
  field("State", "currentstate", state),
  figure("Slot", "slot"),
  field("Address", "address"),
  figure("Cores", "cores"),
  figure("Memory", "memorybytes", bytes),
  figure("CPU used", "cpuseconds", seconds),
  figure("Running", "runningtasks"),
  figure("Waiting", "waitingtasks"),
  figure("Cache", "cachebytes", bytes),
  figure("Spool", "spoolbytes", bytes),
];

function clusters(row: Row): string {
  const parts = ["active", "starting", "draining"].filter((kind) => row[`${kind}count`] !== "0");
  return parts.map((kind) => `${count(row[`${kind}count`])} ${kind}`).join(", ") || "None";
}

const scalingFields = [
  field("Time", "eventtime", moment),
  field("Clusters", "activecount", (_, row) => clusters(row)),
  figure("Nodes", "nodecount"),
  filler("Why", "reason", reason),
];

function Scaling({ rows }: { rows: Row[] }) {
  const changes = rows.map((row) => ({ time: row.eventtime, series: "Nodes", value: row.nodecount }));
  const present = { ...changes[0], time: rows[0]?.now };
  return (
    <>
      <TimeChart rows={[present, ...changes]} kind="steps" whole />
      <Table rows={rows.slice(0, changesListed)} fields={scalingFields} />
    </>
  );
}

function usageFields(rows: Row[]) {
  const busiest = most(rows, "nodeseconds");
  return [field("Month", "month"), figure("Node time", "nodeseconds", (used) => <Meter share={Number(used) / busiest}>{seconds(used)}</Meter>)];
}

export function ComputeGroup({ name }: { name: string }) {
  const args = [name];
  return (
    <>
      <h2 class="subject">{name}</h2>
      <Panel title="Profiles" sql={profilesSQL} args={args} every={2} empty="It has no profile, and so no clusters.">
        {(rows) => <Table rows={rows} fields={profileFields} identity="computeprofilename" />}
      </Panel>
      <Panel title="Clusters and nodes" sql={nodesSQL} args={args} every={2} empty="No cluster is running.">
        {(rows) => <Table rows={rows} fields={nodeFields} />}
      </Panel>
      <div class="pair">
        <Panel title="Scaling history" sql={scalingSQL} args={args} every={15} empty="It has not scaled since the server started, or your role does not own it.">
          {(rows) => <Scaling rows={rows} />}
        </Panel>
        <Panel title="Usage" sql={usageSQL} args={args} every={15} empty="Only the group's owner sees its usage.">
          {(rows) => <Table rows={rows} fields={usageFields(rows)} />}
        </Panel>
      </div>
    </>
  );
}
