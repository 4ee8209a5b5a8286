import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { count } from "../format.ts";
import { Icon, IconButton } from "../ui/Icon.tsx";
import { ProblemBox } from "../ui/Problem.tsx";
import { matches } from "../ui/Search.tsx";
import { type Catalog, type Relation, systemSchemas } from "./catalog.ts";
import type { Tab } from "./tab.ts";
import { openInEditor } from "./workspace.ts";

const mostRelations = 300;

export function SchemaTree({ tab, catalog, filter }: { tab: Tab; catalog: Catalog; filter: string }) {
  return useMemo(() => {
    if (catalog.problem) return <ProblemBox problem={catalog.problem} />;
    const found = catalog.relations.filter(({ schema, name, columns }) => matches(`${schema}.${name}`, filter) || columns.some((column) => matches(column.name, filter)));
    const isSystem = (schema: string) => Number(systemSchemas.includes(schema));
    const schemas = [...Map.groupBy(found, (relation) => relation.schema)].sort(([a], [b]) => isSystem(a) - isSystem(b));
    if (schemas.length === 0) return <p class="empty">{catalog.loaded ? "Nothing has that name." : "Loading…"}</p>;
    return (
      <>
        {schemas.map(([schema, relations], i) => (
          <Branch key={schema} open={!isSystem(schema) && (i < 3 || filter !== "")} label={<strong class="clipped">{schema}</strong>} tools={<small>{count(relations.length)}</small>}>
            {relations.slice(0, mostRelations).map((relation) => (
              <RelationBranch key={relation.name} tab={tab} catalog={catalog} relation={relation} />
            ))}
            {relations.length > mostRelations && <p class="empty">Filter to see the others.</p>}
          </Branch>
        ))}
      </>
    );
  }, [tab, catalog, filter]);
}

function RelationBranch({ tab, catalog, relation: { schema, name, isView, columns } }: { tab: Tab; catalog: Catalog; relation: Relation }) {
  const spell = (parts: string[], dialect: string) => parts.map((part) => catalog.spell(part, dialect)).join(".");
  const insert = (...parts: string[]) => tab.code?.insert(spell(parts, tab.value.dialect));
  const peek = () => void openInEditor(`SELECT * FROM ${spell([schema, name], "PG")} LIMIT 100`, tab.value.database).run("all");
  const label = (
    <>
      <Icon name={isView ? "view" : "tables"} />
      <span class="clipped" title={name}>
        {name}
      </span>
    </>
  );
  const tools = (
    <span class="tools">
      <IconButton icon="plus" label={`Insert the name ${name}`} onClick={() => insert(schema, name)} />
      <IconButton icon="play" label={`Show rows of ${name}`} onClick={peek} />
    </span>
  );
  return (
    <Branch open={false} label={label} tools={tools}>
      {columns.map((column) => (
        <button class="entry leaf" title={`${column.name} ${column.type}`} onClick={() => insert(column.name)}>
          <span class="clipped">{column.name}</span>
          <small class="clipped">{column.type}</small>
        </button>
      ))}
    </Branch>
  );
}

function Branch(props: { open: boolean; label: ComponentChildren; tools: ComponentChildren; children: ComponentChildren }) {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? props.open;
  return (
    <>
      <div class="branch">
        <button class="entry" aria-expanded={open} onClick={() => setChosen(!open)}>
          <Icon name="next" />
          {props.label}
        </button>
        {props.tools}
      </div>
      {open && <div class="twigs">{props.children}</div>}
    </>
  );
}
