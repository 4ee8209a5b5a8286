import { useQuery } from "./api/query.ts";
import { Store } from "./store.ts";
import { Select } from "./ui/Select.tsx";

/** The database that was last chosen, on any page. */
export const database = new Store("");

const sql = "SELECT datname FROM pg_catalog.pg_database WHERE has_database_privilege(datname, 'CONNECT') ORDER BY 1";

export function DatabaseSelect(props: { value: string; disabled?: boolean; onChange?: (name: string) => void }) {
  const { rows = [] } = useQuery({ sql });
  const names = new Set([...rows.map((row) => row.datname ?? ""), props.value]);
  const choose = (name: string) => {
    database.set(name);
    props.onChange?.(name);
  };
  return <Select label="Database" {...props} options={[...names].map((name) => [name, name])} onChange={choose} />;
}
