// The only ways in which a name or a value gets into the text of SQL.

export function quoteName(name: string, dialect = "PG"): string {
  const mark = dialect === "MYSQL" ? "`" : '"';
  return mark + name.replaceAll(mark, mark + mark) + mark;
}

export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** Writes a panel's statement so that it runs without its arguments. */
export function inline(sql: string, args: readonly string[] = []): string {
  return args.length === 0 ? sql : sql.replace(/\$(\d+)/g, (_, place: string) => quoteText(args[Number(place) - 1] ?? ""));
}
