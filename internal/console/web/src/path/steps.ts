import { type Cell, text } from "../format.ts";

/** How a row of the query log ended. */
export const outcomeSQL = "CASE WHEN AbortFlag = 'T' THEN 'Canceled' WHEN ErrorCode <> 0 THEN 'Failed' ELSE 'Done' END";

const kinds: Partial<Record<string, string>> = { row: "Row executor", feed: "Row table feed", worker: "Worker", write: "Write" };

export const kindOf = (name: Cell) => kinds[name ?? ""] ?? text(name);

/** Beyond this, the busiest node worked half as long again as the average one. */
const notableSkew = 33;

export const skewTone = (skew: Cell) => (Number(skew) > notableSkew ? "warn" : "");
