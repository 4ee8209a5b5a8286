import { useMemo } from "preact/hooks";
import type { Problem } from "../api/call.ts";
import { useQuery } from "../api/query.ts";
import { quoteName } from "../sql.ts";

export interface Relation {
  schema: string;
  name: string;
  isView: boolean;
  columns: { name: string; type: string }[];
}

/** What the user can see of a database. */
export interface Catalog {
  relations: Relation[];
  problem?: Problem;
  loaded: boolean;
  /** Quotes a name, unless it is plain and no keyword. */
  spell: (name: string, dialect: string) => string;
  refresh: () => void;
}

export const systemSchemas = ["dbc", "information_schema", "pg_catalog"];

// A row for each relation, so that a database with many columns stays within the rows that a page is sent.
const relationsSQL = `SELECT n.nspname, c.relname, c.relkind,
  json_agg(json_build_array(a.attname, format_type(a.atttypid, a.atttypmod)) ORDER BY a.attnum) AS columns
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND a.attnum > 0 AND NOT a.attisdropped AND n.nspname NOT LIKE 'pg\\_temp%'
GROUP BY 1, 2, 3 ORDER BY 1, 2`;

const keywordsSQL = "SELECT word FROM pg_catalog.pg_get_keywords() WHERE catcode <> 'U'";

export function useCatalog(database: string): Catalog {
  const { rows, problem, refresh } = useQuery({ sql: relationsSQL, database });
  const keywords = useQuery({ sql: keywordsSQL }).rows;
  return useMemo(() => {
    const reserved = new Set(keywords?.map((row) => row.word));
    return {
      problem,
      refresh,
      loaded: rows !== undefined,
      spell: (name, dialect) => (keywords && /^[a-z_][a-z0-9_]*$/.test(name) && !reserved.has(name) ? name : quoteName(name, dialect)),
      relations: (rows ?? []).map((row) => ({
        schema: row.nspname ?? "",
        name: row.relname ?? "",
        isView: row.relkind === "v",
        columns: (JSON.parse(row.columns ?? "[]") as [string, string][]).map(([name, type]) => ({ name, type })),
      })),
    };
  }, [rows, problem, keywords]);
}
