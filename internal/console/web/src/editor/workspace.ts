import type { Visit } from "../api/call.ts";
import { database } from "../databases.tsx";
import { mayHoldSecret, recall, remember } from "../remember.ts";
import { go } from "../route.ts";
import { Store } from "../store.ts";
import { loadHistory } from "./history.ts";
import { type Draft, Tab } from "./tab.ts";

export const workspace = new Store<{ tabs: Tab[]; current?: Tab }>({ tabs: [] });

const saveAfter = 400;
let key = "";
let saving: number | undefined;

function save(): void {
  const drafts = workspace.value.tabs.map(({ value: { title, text, database, written } }): Draft => ({ title, database, written, text: mayHoldSecret(text) ? "" : text }));
  remember(key, drafts);
}

function makeTab(draft: Draft): Tab {
  const tab = new Tab(draft);
  tab.watch(() => {
    clearTimeout(saving);
    saving = window.setTimeout(save, saveAfter);
  });
  return tab;
}

export function addTab(draft: Partial<Draft> = {}): Tab {
  const { tabs } = workspace.value;
  const number = Math.max(0, ...tabs.map((tab) => Number(/^Query (\d+)$/.exec(tab.value.title)?.[1] ?? 0))) + 1;
  const tab = makeTab({ title: `Query ${number}`, text: "", database: database.value, ...draft });
  workspace.set({ tabs: [...tabs, tab], current: tab });
  save();
  return tab;
}

export function closeTab(tab: Tab): void {
  const { tabs, current } = workspace.value;
  const others = tabs.filter((other) => other !== tab);
  tab.endSession();
  tab.code?.destroy();
  workspace.set({ tabs: others, current: current === tab ? others[Math.max(tabs.indexOf(tab) - 1, 0)] : current });
  if (others.length === 0) addTab();
  save();
}

/** Puts SQL that the console has written, and so is in PostgreSQL's dialect, in a new tab. */
export function openInEditor(text: string, inDatabase = database.value): Tab {
  go("editor");
  return addTab({ text, database: inDatabase, written: "PG" });
}

/** Brings back a user's tabs. It returns what ends their sessions. */
export function openWorkspace(visit: Visit): () => void {
  key = `tabs.${visit.user}`;
  database.set(visit.database);
  loadHistory(visit.user);
  const tabs = recall<Draft[]>(key, []).map(makeTab);
  workspace.set({ tabs, current: tabs.at(-1) });
  if (tabs.length === 0) addTab();

  const listening = new AbortController();
  const leave = () => {
    save();
    for (const tab of workspace.value.tabs) tab.endSession();
  };
  const warn = (event: Event) => {
    if (workspace.value.tabs.some((tab) => tab.engaged)) event.preventDefault();
  };
  addEventListener("pagehide", leave, { signal: listening.signal });
  addEventListener("beforeunload", warn, { signal: listening.signal });
  return () => {
    listening.abort();
    leave();
    clearTimeout(saving);
    workspace.set({ tabs: [] });
  };
}
