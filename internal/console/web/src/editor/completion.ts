import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { MySQL, PLSQL, PostgreSQL, sql, SQLDialect, type SQLNamespace } from "@codemirror/lang-sql";
import { syntaxTree } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import type { Relation } from "./catalog.ts";

/** What the editor knows of a database. */
export interface Vocabulary {
  dialect: string;
  relations: Relation[];
  /** Writes a name so that it can be nothing else. */
  spell: (name: string) => string;
}

const keywords = `add all alter analyze and as asc begin between by call cascade case cast check collect column comment commit compute constraint copy create
  cross cube current database default delete desc distinct drop else end except exec execute exists explain fetch filter first following for foreign from full
  function grant group grouping having if ilike in index inner insert intersect into is join key lateral left like limit locking macro matched materialized merge
  modify multiset natural not nulls of offset on only or order outer over partition preceding primary procedure qualify range recursive references rename replace
  reset returning revoke right role rollback rollup row rows sample savepoint schema sel select sequence set show table temporary then to top transaction truncate
  unbounded union unique update user using values view volatile when where window with`;

const builtin = `abs array_agg avg ceil coalesce concat count current_date current_timestamp date_trunc dense_rank extract floor generate_series greatest lag lead
  least length lower max min now nullif percentile_cont rank round row_number stddev string_agg substring sum to_char trim upper`;

// PostgreSQL's own list has every word of the standard, which would colour most names of columns.
function dialectOf(name: string): SQLDialect {
  const { spec } = name === "MYSQL" ? MySQL : name === "ORA" ? PLSQL : PostgreSQL;
  const words = (list: string) => list.split(/\s+/).join(" ");
  return SQLDialect.define({ ...spec, keywords: words(keywords), builtin: words(builtin), doubleQuotedStrings: name === "MYSQL" });
}

export function language({ dialect, relations, spell }: Vocabulary): Extension {
  const option = (label: string, detail: string): Completion => ({ label, detail, apply: spell(label), boost: 1 });
  const columnsOf = (relation: Relation) => relation.columns.map((column) => option(column.name, column.type));
  const level = <Item>(items: Item[], describe: (item: Item) => { self: Completion; children: SQLNamespace }): SQLNamespace =>
    Object.fromEntries(items.map(describe).map((entry) => [entry.self.label.replaceAll(".", "\\."), entry]));

  const schema = level([...Map.groupBy(relations, (relation) => relation.schema)], ([name, members]) => ({
    self: option(name, "schema"),
    children: level(members, (relation) => ({ self: option(relation.name, relation.isView ? "view" : "table"), children: columnsOf(relation) })),
  }));

  // The library offers columns only after a dot. This offers those of every table that the statement names.
  function mentionedColumns(context: CompletionContext): CompletionResult | null {
    const word = context.matchBefore(/[\w$.]*/);
    let node = syntaxTree(context.state).resolveInner(context.pos, -1);
    if (!word || word.text.includes(".") || (!word.text && !context.explicit) || /String|Comment|Quoted/.test(node.name)) return null;
    while (node.parent && node.name !== "Statement") node = node.parent;
    const words = new Set(context.state.sliceDoc(node.from, node.to).toLowerCase().match(/(?<=["`])[^"`.]+(?=["`])|[\p{L}\w$]+/gu));
    const options = relations.filter((relation) => words.has(relation.name.toLowerCase())).flatMap(columnsOf);
    return { from: word.from, options: options.map((column) => ({ ...column, boost: 2 })), validFor: /^[\w$]*$/ };
  }

  const support = sql({ dialect: dialectOf(dialect), schema, defaultSchema: "public", upperCaseKeywords: true, keywordCompletion: (label) => ({ label, boost: -1 }) });
  return [support, support.language.data.of({ autocomplete: mentionedColumns })];
}
