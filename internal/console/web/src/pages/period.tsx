import { Store, useStore } from "../store.ts";
import { Select } from "../ui/Select.tsx";

const periods = [
  ["900", "15 minutes"],
  ["3600", "Hour"],
  ["21600", "6 hours"],
  ["86400", "Day"],
  ["604800", "Week"],
  ["2592000", "30 days"],
] as const;

/** The seconds that the pages of the query log look back. */
export const period = new Store<string>("3600");

/** The rows of the log within the period, which is $1, without those that the console's panels have added. */
export const recentSQL = "StartTime > now() - $1::int * INTERVAL '1 second' AND AppID IS DISTINCT FROM 'tarn console panel'";

export function PeriodSelect() {
  return <Select label="Last" value={useStore(period)} options={periods} onChange={(seconds) => period.set(seconds)} />;
}
