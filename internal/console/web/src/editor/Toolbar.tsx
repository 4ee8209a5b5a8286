import { DatabaseSelect } from "../databases.tsx";
import { useStore } from "../store.ts";
import { Icon } from "../ui/Icon.tsx";
import { modifier } from "../ui/keys.ts";
import type { Tab } from "./tab.ts";

const dialects: Partial<Record<string, string>> = { PG: "PostgreSQL", TD: "Teradata", TD_ANSI: "Teradata (ANSI)", ORA: "Oracle", MYSQL: "MySQL" };

export function Toolbar({ tab }: { tab: Tab }) {
  const { database, dialect, status, run } = useStore(tab);
  const { running } = tab;

  function move(to: string) {
    tab.endSession();
    tab.patch({ database: to, written: undefined, run: undefined });
  }

  return (
    <div class="toolbar">
      {running ? (
        <button class="danger run" title={`Cancel (${modifier} .)`} onClick={() => tab.cancel()}>
          <Icon name="stop" /> Cancel
        </button>
      ) : (
        <button class="primary run" title={`Run the selection, or the statement at the cursor (${modifier} Enter)`} onClick={() => void tab.run("statement")}>
          <Icon name="play" /> Run
        </button>
      )}
      <button disabled={running} title={`Run the whole text as one request (${modifier} Shift Enter)`} onClick={() => void tab.run("all")}>
        Run all
      </button>
      <button disabled={running} title={`Show the plan of the statement at the cursor (${modifier} E)`} onClick={() => void tab.run("explain")}>
        Explain
      </button>
      {status !== "I" && (
        <span class="transaction">
          <span class={`badge state ${status === "T" ? "warn" : "bad"}`}>{status === "T" ? "In a transaction" : "Transaction failed"}</span>
          <button class="small" disabled={running || status === "E"} onClick={() => void tab.endTransaction("COMMIT")}>
            Commit
          </button>
          <button class="small" disabled={running} onClick={() => void tab.endTransaction("ROLLBACK")}>
            Roll back
          </button>
        </span>
      )}
      <span class="quiet spread">{run?.ready && (dialects[dialect] ?? dialect)}</span>
      <DatabaseSelect value={database} disabled={tab.engaged} onChange={move} />
    </div>
  );
}
