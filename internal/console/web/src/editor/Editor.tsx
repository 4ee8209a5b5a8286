import { useLayoutEffect, useState } from "preact/hooks";
import type { Visit } from "../api/call.ts";
import { recall, remember } from "../remember.ts";
import { useStore } from "../store.ts";
import { drag } from "../ui/drag.ts";
import { IconButton } from "../ui/Icon.tsx";
import { useCatalog } from "./catalog.ts";
import { CodeBox } from "./CodeBox.tsx";
import { Outcome } from "./Outcome.tsx";
import { Sidebar } from "./Sidebar.tsx";
import type { Tab } from "./tab.ts";
import { TabStrip } from "./TabStrip.tsx";
import { Toolbar } from "./Toolbar.tsx";
import { openWorkspace, workspace } from "./workspace.ts";

const leastHeight = 64;

export function Editor({ visit, hidden }: { visit: Visit; hidden: boolean }) {
  const { current } = useStore(workspace);
  useLayoutEffect(() => openWorkspace(visit), [visit]);
  return current ? <Desk tab={current} hidden={hidden} /> : null;
}

function Desk({ tab, hidden }: { tab: Tab; hidden: boolean }) {
  const { database, run } = useStore(tab);
  const catalog = useCatalog(database);
  const [side, setSide] = useState(matchMedia("(min-width: 900px)").matches);
  const [height, setHeight] = useState(recall("height", 220));

  function resize(to: number) {
    const bounded = Math.max(Math.min(to, innerHeight - 240), leastHeight);
    setHeight(bounded);
    remember("height", bounded);
  }

  return (
    <div class="editor" hidden={hidden}>
      <header>
        <IconButton icon="side" label="Schema and history" onClick={() => setSide(!side)} />
        <TabStrip />
      </header>
      {side && <Sidebar tab={tab} catalog={catalog} />}
      <div class="desk">
        <Toolbar tab={tab} />
        <CodeBox tab={tab} catalog={catalog} height={height} hidden={hidden} />
        <div
          class="divider"
          role="separator"
          aria-label="Height of the editor"
          aria-valuenow={height}
          tabIndex={0}
          onPointerDown={(event) => drag(event, (_, down) => resize(height + down))}
          onKeyDown={({ key }) => resize(height + (key === "ArrowDown" ? 24 : key === "ArrowUp" ? -24 : 0))}
        />
        <Outcome key={tab.key} tab={tab} run={run} />
      </div>
    </div>
  );
}
