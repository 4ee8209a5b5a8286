import { useState } from "preact/hooks";
import type { Row } from "../api/query.ts";
import { database, DatabaseSelect } from "../databases.tsx";
import { bytes, count, moment, text } from "../format.ts";
import { href } from "../route.ts";
import { useStore } from "../store.ts";
import { label } from "../ui/Badge.tsx";
import { Figures, Meter, most, sum } from "../ui/Figures.tsx";
import { Page } from "../ui/Page.tsx";
import { Panel } from "../ui/Panel.tsx";
import { matches, Search } from "../ui/Search.tsx";
import { field, figure, Table } from "../ui/Table.tsx";
import { TableDetail, tablesSQL } from "./TableDetail.tsx";

function fieldsOf(rows: Row[], inDatabase: string) {
  const largest = most(rows, "bytes");
  return [
    field("Schema", "databasename"),
    field("Table", "tablename", (name, row) => <a href={href("tables", inDatabase, row.databasename, name)}>{text(name)}</a>),
    field("Storage", "storage", label),
    figure("Rows, about", "rowcount"),
    figure("Size", "bytes", (size) => (size == null ? text(size) : <Meter share={Number(size) / largest}>{bytes(size)}</Meter>)),
    figure("Objects", "objects"),
    figure("Delta rows", "deltarows"),
    figure("Version", "version"),
    field("Owner", "creatorname"),
    field("Created", "createtimestamp", moment),
  ];
}

export function Tables({ path: [inDatabase, schema, name] }: { path: string[] }) {
  const [filter, setFilter] = useState("");
  const chosen = useStore(database);
  if (inDatabase && schema && name) return <TableDetail database={inDatabase} schema={schema} name={name} />;

  const tools = (
    <>
      <Search label="Filter" value={filter} onChange={setFilter} />
      <DatabaseSelect value={chosen} />
    </>
  );
  return (
    <Page title="Tables" tools={tools}>
      <Panel title="Tables and views" sql={`${tablesSQL}\nORDER BY Bytes DESC NULLS LAST, 1, 2`} database={chosen} empty={<>Your role sees no table here. <a href={href("upload")}>Upload a file</a> to make one.</>}>
        {(all) => {
          const rows = all.filter((row) => matches(`${row.databasename ?? ""}.${row.tablename ?? ""}`, filter));
          const stored = (storage: string) => bytes(sum(rows.filter((row) => row.storage === storage), "bytes"));
          return (
            <>
              <Figures of={{ "Tables and views": count(rows.length), "Rows, about": count(sum(rows, "rowcount")), "Column store (OFS)": stored("OFS"), "Row store (BFS)": stored("BFS") }} />
              <Table rows={rows} fields={fieldsOf(rows, chosen)} />
            </>
          );
        }}
      </Panel>
    </Page>
  );
}
