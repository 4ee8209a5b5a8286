import type { Row } from "../api/query.ts";
import { count, seconds, text } from "../format.ts";
import { href } from "../route.ts";
import { quoteName } from "../sql.ts";
import { label, state } from "../ui/Badge.tsx";
import { Meter } from "../ui/Figures.tsx";
import { Page } from "../ui/Page.tsx";
import { Panel } from "../ui/Panel.tsx";
import { buttons, field, figure, Table } from "../ui/Table.tsx";
import { ComputeGroup, Switch } from "./ComputeGroup.tsx";

const groupsSQL = `SELECT ComputeGroupName, QueryStrategy, QueuedRequests, g.MonthlyBudget, u.NodeSeconds, c.Clusters, c.Nodes, c.Requests,
  p.Suspended, p.Profiles, CASE WHEN OverBudget = 'Y' THEN 'Over budget' ELSE coalesce(p.State, 'No profile') END AS State
FROM dbc.ComputeGroupsV g
LEFT JOIN (SELECT ComputeGroupName, count(*) AS Profiles, count(*) FILTER (WHERE ComputeProfileState = 'Suspended') AS Suspended,
             (array_agg(ComputeProfileState ORDER BY strpos('Running Initializing Failed Hibernated Suspended', ComputeProfileState)))[1] AS State
           FROM dbc.ComputeProfilesV GROUP BY 1) p USING (ComputeGroupName)
LEFT JOIN (SELECT ComputeGroupName, count(*) AS Clusters, sum(LiveNodeCount) AS Nodes, sum(ActiveRequests) AS Requests
           FROM dbc.ComputeStatusV GROUP BY 1) c USING (ComputeGroupName)
LEFT JOIN (SELECT ComputeGroupName, NodeSeconds FROM dbc.ComputeUsageV
           WHERE UsageMonth = date_trunc('month', now() AT TIME ZONE 'UTC')::date) u USING (ComputeGroupName)
ORDER BY 1`;

function use({ nodeseconds, monthlybudget }: Row) {
  if (monthlybudget == null) return seconds(nodeseconds);
  const share = Number(nodeseconds) / Number(monthlybudget);
  return (
    <Meter share={share} tone={share > 0.9 ? "warn" : ""}>
      {seconds(nodeseconds)} of {seconds(monthlybudget)}
    </Meter>
  );
}

const fields = [
  field("Group", "computegroupname", (name) => <a href={href("compute", name)}>{text(name)}</a>),
  field("State", "state", state),
  field("Strategy", "querystrategy", (strategy) => label(strategy?.toLowerCase())),
  figure("Clusters", "clusters", (n) => count(n ?? 0)),
  figure("Nodes", "nodes", (n) => count(n ?? 0)),
  figure("Running", "requests", (n, row) => count(row.clusters ? n : 0)),
  figure("Queued", "queuedrequests"),
  figure("Node time this month", "nodeseconds", (_, row) => use(row)),
  buttons((row) => row.profiles && <Switch of={`GROUP ${quoteName(row.computegroupname ?? "")}`} suspended={row.suspended === row.profiles} />),
];

const none = (
  <>
    Your role may use no compute group, so its queries run on the primary cluster. <code>CREATE COMPUTE GROUP</code> makes one.
  </>
);

export function Compute({ path: [chosen] }: { path: string[] }) {
  return (
    <Page title="Compute">
      <Panel title="Compute groups" sql={groupsSQL} every={2} empty={none} after={(rows) => <ComputeGroup name={chosen ?? rows[0]?.computegroupname ?? ""} />}>
        {(rows) => <Table rows={rows} fields={fields} identity="computegroupname" />}
      </Panel>
    </Page>
  );
}
