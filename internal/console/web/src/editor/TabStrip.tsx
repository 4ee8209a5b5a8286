import { useState } from "preact/hooks";
import { useStore } from "../store.ts";
import { Action } from "../ui/Action.tsx";
import { focus } from "../ui/focus.ts";
import { IconButton } from "../ui/Icon.tsx";
import type { Tab } from "./tab.ts";
import { addTab, closeTab, workspace } from "./workspace.ts";

export function TabStrip() {
  const { tabs, current } = useStore(workspace);
  return (
    <div class="tabs">
      {tabs.map((tab) => (
        <Handle key={tab.key} tab={tab} current={tab === current} />
      ))}
      <IconButton icon="plus" label="New tab" onClick={() => addTab()} />
    </div>
  );
}

function Handle({ tab, current }: { tab: Tab; current: boolean }) {
  const { title } = useStore(tab);
  const [renaming, setRenaming] = useState(false);

  function rename({ currentTarget }: { currentTarget: HTMLInputElement }) {
    tab.patch({ title: currentTarget.value.trim() || title });
    setRenaming(false);
  }

  return (
    <div class="tab" aria-current={current}>
      {tab.engaged && <span class={tab.running ? "spinner" : "dot"} title={tab.running ? "Running" : "In a transaction"} />}
      {renaming ? (
        <input aria-label="Name of the tab" defaultValue={title} ref={focus} onBlur={rename} onChange={rename} />
      ) : (
        <button class="clipped" title="Double-click to rename" onClick={() => workspace.patch({ current: tab })} onDblClick={() => setRenaming(true)}>
          {title}
        </button>
      )}
      <Action
        icon="close"
        iconOnly
        label={`Close ${title}`}
        confirm={tab.engaged ? "That stops what it is running, and rolls back its transaction." : undefined}
        run={() => Promise.resolve(tab).then(closeTab)}
      />
    </div>
  );
}
