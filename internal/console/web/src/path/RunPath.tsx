import { useState } from "preact/hooks";
import { useQuery } from "../api/query.ts";
import type { Ready } from "../api/stream.ts";
import { quoteText } from "../sql.ts";
import { ProblemBox } from "../ui/Problem.tsx";
import { Select } from "../ui/Select.tsx";
import { Path } from "./Path.tsx";

/** Finds an editor's request in the query log, and draws the path of its slowest statement or of another. */
export function RunPath({ ready }: { ready: Ready }) {
  const sql = `FLUSH QUERY LOGGING WITH ALL;
SELECT QueryID, LogClass, QueryText, extract(epoch FROM ElapsedTime) AS Elapsed FROM dbc.QryLogV
WHERE SessionID = ${ready.session} AND StartTime BETWEEN ${quoteText(ready.began)} AND ${quoteText(ready.ended)} ORDER BY StartTime LIMIT 1000`;
  const { rows, problem } = useQuery({ sql });
  const [id, setID] = useState("");
  const chosen = rows?.find((row) => row.queryid === id) ?? rows?.toSorted((a, b) => Number(b.elapsed) - Number(a.elapsed))[0];
  return (
    <div class="run-path">
      {problem && <ProblemBox problem={problem} />}
      {!problem && !chosen && <p class="empty">{rows ? "The query log does not have this request." : "Loading…"}</p>}
      {rows && rows.length > 1 && (
        <Select label="Statement" value={chosen?.queryid ?? ""} options={rows.map((row, i) => [row.queryid ?? "", `${i + 1}. ${row.querytext?.slice(0, 60) ?? ""}`])} onChange={setID} />
      )}
      {chosen && <Path logClass={chosen.logclass ?? ""} id={chosen.queryid ?? ""} stepsFirst />}
    </div>
  );
}
