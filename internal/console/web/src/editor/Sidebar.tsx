import { useState } from "preact/hooks";
import { IconButton } from "../ui/Icon.tsx";
import { Search } from "../ui/Search.tsx";
import type { Catalog } from "./catalog.ts";
import { HistoryList } from "./HistoryList.tsx";
import { SchemaTree } from "./SchemaTree.tsx";
import type { Tab } from "./tab.ts";

export function Sidebar({ tab, catalog }: { tab: Tab; catalog: Catalog }) {
  const [shown, setShown] = useState("Schema");
  const [filter, setFilter] = useState("");
  return (
    <aside class="sidebar">
      <div class="switch">
        {["Schema", "History"].map((name) => (
          <button aria-pressed={name === shown} onClick={() => setShown(name)}>
            {name}
          </button>
        ))}
        <span class="spread" />
        {shown === "Schema" && <IconButton icon="refresh" label="Read the schema again" onClick={catalog.refresh} />}
      </div>
      <Search label="Filter" value={filter} onChange={setFilter} />
      <div class="list">{shown === "Schema" ? <SchemaTree tab={tab} catalog={catalog} filter={filter} /> : <HistoryList filter={filter} />}</div>
    </aside>
  );
}
