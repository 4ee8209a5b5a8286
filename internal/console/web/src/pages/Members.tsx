import type { Row } from "../api/query.ts";
import { count, moment, text } from "../format.ts";
import { state } from "../ui/Badge.tsx";
import { Figures } from "../ui/Figures.tsx";
import { Page } from "../ui/Page.tsx";
import { Panel } from "../ui/Panel.tsx";
import { field, figure, Table } from "../ui/Table.tsx";

const clusterSQL = "SELECT LeaderName, LocalMemberName, Members, MembersUp, Settled FROM dbc.ClusterV";

const membersSQL = `SELECT MemberName, State, StateSince, Roles, Voter, SQLAddress, Version, ActiveAMPs, StandbyAMPs, Sessions
FROM dbc.ClusterMembersV ORDER BY MemberId`;

const ampsSQL = "SELECT Vproc, ActiveMember, StandbyMembers, BuildingMembers FROM dbc.AMPsV ORDER BY 1";

const memberFields = [
  field("Member", "membername"),
  field("State", "state", state),
  field("Since", "statesince", moment),
  field("Roles", "roles"),
  field("Votes", "voter", (voter) => (voter === "t" ? "Yes" : "No")),
  field("SQL address", "sqladdress"),
  field("Version", "version"),
  figure("Active AMPs", "activeamps"),
  figure("Standby AMPs", "standbyamps"),
  figure("Sessions", "sessions"),
];

function health({ members, membersup, settled }: Row) {
  const [tone, word] = members !== membersup ? ["bad", "A member is down"] : settled === "t" ? ["good", "Healthy"] : ["warn", "Moving copies"];
  return <span class={`badge state ${tone}`}>{word}</span>;
}

function Amps({ rows }: { rows: Row[] }) {
  return (
    <div class="tiles">
      {rows.map((amp) => (
        <div>
          <h3>AMP {amp.vproc}</h3>
          <p>{amp.activemember ?? state("Down")}</p>
          <p class="quiet">{amp.standbymembers ? `Standby on ${amp.standbymembers}` : "No standby"}</p>
          {amp.buildingmembers && <p class="warn">Building on {amp.buildingmembers}</p>}
        </div>
      ))}
    </div>
  );
}

export function Members() {
  const hidden = "Only superusers and members of pg_read_all_stats see the cluster.";
  const details = () => (
    <>
      <Panel title="Members" sql={membersSQL} every={3} empty={hidden}>
        {(rows) => <Table rows={rows} fields={memberFields} />}
      </Panel>
      <Panel title="Copies of the row store" sql={ampsSQL} every={3} empty={hidden}>
        {(rows) => <Amps rows={rows} />}
      </Panel>
    </>
  );
  return (
    <Page title="Members">
      <Panel title="Primary cluster" sql={clusterSQL} every={3} empty={hidden} after={details}>
        {([cluster = {}]) => (
          <Figures
            of={{
              Health: health(cluster),
              "Members up": `${count(cluster.membersup)} of ${count(cluster.members)}`,
              Leader: text(cluster.leadername),
              "This console is on": text(cluster.localmembername),
            }}
          />
        )}
      </Panel>
    </Page>
  );
}
