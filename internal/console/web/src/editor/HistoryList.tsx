import { counted, moment, seconds } from "../format.ts";
import { useStore } from "../store.ts";
import { matches } from "../ui/Search.tsx";
import { history, setHistory } from "./history.ts";
import { addTab } from "./workspace.ts";

export function HistoryList({ filter }: { filter: string }) {
  const entries = useStore(history).filter((entry) => matches(entry.sql, filter));
  if (entries.length === 0) return <p class="empty">{filter ? "No request has that text." : "What you run is listed here."}</p>;
  return (
    <>
      {entries.map(({ sql, database, written, at, seconds: took, rows, failed }) => (
        <button class="entry past" title="Open in a new tab" onClick={() => addTab({ text: sql, database, written })}>
          <code>{sql.slice(0, 200)}</code>
          <small>
            {moment(at)} · {failed ? <span class="failed">failed</span> : seconds(took)}
            {!failed && rows !== undefined && ` · ${counted(rows, "row")}`}
          </small>
        </button>
      ))}
      <button class="small more" onClick={() => setHistory([])}>
        Clear the history
      </button>
    </>
  );
}
