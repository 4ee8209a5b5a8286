import { useState } from "preact/hooks";
import type { Row } from "../api/query.ts";
import { type Cell, moment, seconds } from "../format.ts";
import { Path } from "../path/Path.tsx";
import { outcomeSQL } from "../path/steps.ts";
import { href } from "../route.ts";
import { useStore } from "../store.ts";
import { label, state } from "../ui/Badge.tsx";
import { Meter, most } from "../ui/Figures.tsx";
import { Page } from "../ui/Page.tsx";
import { Panel } from "../ui/Panel.tsx";
import { Search } from "../ui/Search.tsx";
import { Select } from "../ui/Select.tsx";
import { code, field, figure, filler, Table } from "../ui/Table.tsx";
import { period, PeriodSelect, recentSQL } from "./period.tsx";

const kinds = {
  Heavy: "LogClass = 'heavy'",
  Failed: "LogClass IN ('heavy', 'other') AND ErrorCode <> 0",
  "All but keyed": "LogClass IN ('heavy', 'other')",
  Keyed: "LogClass = 'keyed'",
};
const orders = { Newest: "StartTime DESC", Slowest: "ElapsedTime DESC", "Most CPU": "AMPCPUTime DESC NULLS LAST" };
const optionsOf = <Name extends string>(choices: Record<Name, string>) => (Object.keys(choices) as Name[]).map((name) => [name, name] as const);

/** A statement's text, as a link to its path. */
export const pathLink = (cell: Cell, row: Row) => <a href={href("queries", row.logclass, row.queryid)}>{code(cell ?? "(no text)", row)}</a>;

function fieldsOf(rows: Row[]) {
  const slowest = most(rows, "elapsed");
  return [
    field("Started", "starttime", moment),
    field("Outcome", "outcome", state),
    filler("Statement", "querytext", pathLink),
    field("User", "username"),
    field("Workload", "finalwdname", label),
    field("Ran on", "computegroupname", (group) => group ?? "Primary"),
    figure("Rows", "numresultrows"),
    figure("CPU", "ampcputime", seconds),
    figure("Elapsed", "elapsed", (elapsed) => <Meter share={Number(elapsed) / slowest}>{seconds(elapsed)}</Meter>),
  ];
}

export function QueryLog({ path: [logClass, id] }: { path: string[] }) {
  const [kind, setKind] = useState<keyof typeof kinds>("All but keyed");
  const [order, setOrder] = useState<keyof typeof orders>("Newest");
  const [search, setSearch] = useState("");
  const within = useStore(period);

  if (logClass && id) {
    return (
      <Page title={<><a href={href("queries")}>Query log</a> / {id}</>}>
        <Path logClass={logClass} id={id} />
      </Page>
    );
  }
  const sql = `SELECT QueryID, LogClass, StartTime, UserName, QueryText, FinalWDName, ComputeGroupName,
  NumResultRows, AMPCPUTime, extract(epoch FROM ElapsedTime) AS Elapsed,
  ${outcomeSQL} AS Outcome
FROM dbc.QryLogV
WHERE ${kinds[kind]} AND ${recentSQL}
  AND strpos(lower(concat_ws(' ', UserName, QueryText, QueryBand)), lower($2)) > 0
ORDER BY ${orders[order]} LIMIT 200`;
  const tools = (
    <>
      <Search label="Text, user or band" value={search} onChange={setSearch} lazy />
      <Select label="Show" value={kind} options={optionsOf(kinds)} onChange={setKind} />
      <Select label="First" value={order} options={optionsOf(orders)} onChange={setOrder} />
      <PeriodSelect />
    </>
  );
  return (
    <Page title="Query log" tools={tools}>
      <Panel title="Statements, up to 200" sql={sql} args={[within, search]} empty="The log has no such statement in this period.">
        {(rows) => <Table rows={rows} fields={fieldsOf(rows)} />}
      </Panel>
    </Page>
  );
}
