import { useState } from "preact/hooks";
import type { Row } from "../api/query.ts";
import { openInEditor } from "../editor/workspace.ts";
import { bytes, count, moment, percent, text } from "../format.ts";
import { href } from "../route.ts";
import { quoteName } from "../sql.ts";
import { Figures, Meter, most } from "../ui/Figures.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Page } from "../ui/Page.tsx";
import { Panel } from "../ui/Panel.tsx";
import { buttons, code, field, figure, Table } from "../ui/Table.tsx";

export const tablesSQL = `SELECT DatabaseName, TableName, CreatorName, CreateTimestamp,
  CASE TableKind WHEN 'V' THEN 'view' WHEN 'I' THEN 'join index' ELSE Storage END AS Storage,
  coalesce(b.RowCount, s.RowCount) AS RowCount, coalesce(o.Bytes, b.Bytes) AS Bytes,
  o.Version, o.Objects, o.DeltaRows, o.Retention, b.PrimaryIndex
FROM dbc.TablesV t
LEFT JOIN dbc.OFSTablesV o USING (DatabaseName, TableName)
LEFT JOIN dbc.BFSTablesV b USING (DatabaseName, TableName)
LEFT JOIN (SELECT * FROM dbc.StatsV WHERE ColumnName IS NULL) s USING (DatabaseName, TableName)
WHERE TableKind IN ('T', 'O', 'V', 'I')`;

const named = "DatabaseName = $1 AND TableName = $2";
const columnsSQL = `SELECT ColumnName, SQLType, Nullable, DefaultValue, CommentString\nFROM dbc.ColumnsV WHERE ${named} ORDER BY ColumnID`;
const versionsSQL = `SELECT OFSStartVersionNumber AS Version, VersionTimestamp\nFROM dbc.MultiVersionInfoTblV WHERE ${named} ORDER BY 1 DESC LIMIT 100`;
const skewSQL = `SELECT Vproc, MemberName, RowCount, CurrentPerm, RowShare\nFROM dbc.TableSkewV WHERE ${named} ORDER BY 1`;
const definitionSQL = `SELECT RequestText FROM dbc.TablesV WHERE ${named}`;

const columnFields = [
  field("Column", "columnname"),
  field("Type", "sqltype", code),
  field("Nulls", "nullable", (nullable) => (nullable === "Y" ? "Allowed" : "Not null")),
  field("Default", "defaultvalue", code),
  field("Comment", "commentstring"),
];

function skewFields(rows: Row[]) {
  const fullest = most(rows, "rowshare");
  return [
    figure("AMP", "vproc"),
    field("Member", "membername"),
    figure("Rows", "rowcount"),
    figure("Size", "currentperm", bytes),
    figure("Share", "rowshare", (share) => <Meter share={Number(share) / fullest}>{percent(share)}</Meter>),
  ];
}

function figuresOf(table: Row) {
  const common = { Storage: text(table.storage), "Rows, about": count(table.rowcount), Size: bytes(table.bytes) };
  if (table.storage === "BFS") return { ...common, "Primary index": text(table.primaryindex) };
  if (table.storage !== "OFS") return { Kind: text(table.storage), Owner: text(table.creatorname) };
  return { ...common, Version: count(table.version), Objects: count(table.objects), "Delta rows": count(table.deltarows), "History kept": text(table.retention) };
}

export function TableDetail({ database, schema, name }: { database: string; schema: string; name: string }) {
  const [counting, setCounting] = useState(false);
  const about = { database, args: [schema, name] };
  const peek = (when = "") => void openInEditor(`SELECT * FROM ${quoteName(schema)}.${quoteName(name)}${when} LIMIT 100`, database).run("all");
  const versionFields = [
    figure("Version", "version"),
    field("Committed", "versiontimestamp", moment),
    buttons((row) => (
      <button class="small" onClick={() => peek(` AS OF ${Number(row.version)}`)}>
        Rows then
      </button>
    )),
  ];

  const versions = (
    <Panel title="Latest versions" sql={versionsSQL} {...about} empty="Only a role that may read the whole table sees its versions.">
      {(rows) => <Table rows={rows} fields={versionFields} />}
    </Panel>
  );
  const skew = counting ? (
    <Panel title="Rows on each AMP" sql={skewSQL} {...about} empty="Your role may not see how the table is spread.">
      {(rows) => <Table rows={rows} fields={skewFields(rows)} />}
    </Panel>
  ) : (
    <section class="card panel">
      <header>
        <h2>Rows on each AMP</h2>
      </header>
      <p class="empty">
        <button onClick={() => setCounting(true)}>Read the table to count them</button>
      </p>
    </section>
  );
  const details = ([table]: Row[]) => (
    <>
      <div class="pair">
        <Panel title="Columns" sql={columnsSQL} {...about} empty="Your role sees none of its columns.">
          {(rows) => <Table rows={rows} fields={columnFields} />}
        </Panel>
        {table?.storage === "OFS" ? versions : table?.storage === "BFS" && skew}
      </div>
      <Panel title="Definition" sql={definitionSQL} {...about} empty="It is gone.">
        {([row]) => <pre class="sql">{text(row?.requesttext)}</pre>}
      </Panel>
    </>
  );
  const tools = (
    <button onClick={() => peek()}>
      <Icon name="play" /> Show rows
    </button>
  );

  return (
    <Page title={<><a href={href("tables")}>Tables</a> / {schema}.{name}</>} tools={tools}>
      <Panel title="Summary" sql={`${tablesSQL} AND ${named}`} {...about} empty="Your role sees no such table." after={details}>
        {([table = {}]) => <Figures of={figuresOf(table)} />}
      </Panel>
    </Page>
  );
}
