import { useEffect, useState } from "preact/hooks";
import { useQuery } from "./api/query.ts";
import { database } from "./databases.tsx";
import { pages } from "./pages.ts";
import { go } from "./route.ts";
import { Store, useStore } from "./store.ts";
import { Dialog } from "./ui/Dialog.tsx";
import { Icon, type IconName } from "./ui/Icon.tsx";

export const paletteOpen = new Store(false);

const close = () => paletteOpen.set(false);
const mostShown = 12;
const tables = "SELECT DatabaseName, TableName FROM dbc.TablesV WHERE TableKind IN ('T', 'O', 'V', 'I') ORDER BY 1, 2";

/** Goes to a page or a table by its name. */
export function Palette() {
  useEffect(() => {
    const listen = (event: KeyboardEvent) => {
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      paletteOpen.set(true);
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  }, []);
  return useStore(paletteOpen) && <Choices />;
}

function Choices() {
  const [typed, setTyped] = useState("");
  const [at, setAt] = useState(0);
  const { rows = [] } = useQuery({ sql: tables, database: database.value });
  const choices: { icon: IconName; title: string; path: string[] }[] = [
    ...pages.map((page) => ({ icon: page.name, title: page.title, path: [page.name] })),
    ...rows.map((row) => {
      const name = [row.databasename ?? "", row.tablename ?? ""];
      return { icon: "tables" as const, title: name.join("."), path: ["tables", database.value, ...name] };
    }),
  ];
  const found = choices.filter((choice) => choice.title.toLowerCase().includes(typed.toLowerCase())).slice(0, mostShown);

  function choose(path?: string[]) {
    if (path) go(...path);
    close();
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter") choose(found[at]?.path);
    else if (event.key === "ArrowDown") setAt((at + 1) % found.length);
    else if (event.key === "ArrowUp") setAt((at + found.length - 1) % found.length);
    else return;
    event.preventDefault();
  }

  return (
    <Dialog label="Go to" class="palette" onClose={close}>
      <input
        placeholder="Go to a page or a table"
        aria-label="Page or table"
        value={typed}
        onKeyDown={onKeyDown}
        onInput={(event) => {
          setTyped(event.currentTarget.value);
          setAt(0);
        }}
      />
      {found.map((choice, i) => (
        <button class="entry" tabIndex={-1} aria-current={i === at} onClick={() => choose(choice.path)}>
          <Icon name={choice.icon} />
          <span class="clipped">{choice.title}</span>
        </button>
      ))}
      {found.length === 0 && <p class="empty">Nothing has that name.</p>}
    </Dialog>
  );
}
