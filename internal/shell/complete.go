package shell

import (
	"context"
	"strings"
	"time"
	"unicode"

	"github.com/tarn-db/tarn/internal/sql/parser"
)

const completionTimeout = 2 * time.Second

// keywords are those worth completing: common, and long enough to save typing.
var keywords = strings.Fields(`alter analyze begin between check collect column comment commit copy create cross current_date
	current_timestamp database default delete distinct distribute drop except exists explain filter following from
	function grant group grouping having help inner insert intersect interval into join lateral left limit macro matched materialized merge null offset order
	outer over partition preceding qualify recursive rename reorganize restore returning revoke right rollback rollup schema
	select sequence show statistics table temporary timestamp truncate unbounded undrop union update using vacuum values view when where
	window with`)

// The queries for names give a schema, which may be empty, a name, and whether the name will do alone.
const (
	relationNames = `SELECT n.nspname, c.relname, n.nspname = ANY (current_schemas(true))` + relations + ` WHERE c.relkind IN ('r', 'v', 'm') ORDER BY 1, 2`
	macroNames    = `SELECT databasename, tablename, databasename = ANY (current_schemas(true)) FROM dbc.TablesV WHERE tablekind = 'M' ORDER BY 1, 2`
	schemaNames   = `SELECT '', nspname, true FROM pg_catalog.pg_namespace ORDER BY 2`
	roleNames     = `SELECT '', rolname, true FROM pg_catalog.pg_roles ORDER BY 2`
	databaseNames = `SELECT '', datname, true FROM pg_catalog.pg_database ORDER BY 2`
)

// namesAfter returns the query for the names that can follow a word, or "".
func namesAfter(word string) string {
	switch word {
	case "from", "join", "into", "update", "table", "view", "copy", "truncate", "using", `\copy`, `\d`, `\dp`, `\dt`, `\dv`:
		return relationNames
	case "exec", "macro":
		return macroNames
	case "schema", `\dn`:
		return schemaNames
	case "role", "user", `\du`:
		return roleNames
	case "database", `\c`, `\l`:
		return databaseNames
	}
	return ""
}

// complete offers endings for the word before character at: a command, a keyword or a name.
func complete(line string, at int, names func(query string) []string) (head string, choices []string, tail string) {
	text, start := []rune(line), at
	for start > 0 && !unicode.IsSpace(text[start-1]) && !strings.ContainsRune("(),;", text[start-1]) {
		start--
	}
	head, word, tail := string(text[:start]), string(text[start:at]), string(text[at:])
	var known []string
	switch previous := strings.Fields(". " + strings.ToLower(head)); {
	case word == "":
	case word[0] == '\\':
		for _, c := range commands() {
			known = append(known, c.name)
		}
	case namesAfter(previous[len(previous)-1]) != "":
		known = names(namesAfter(previous[len(previous)-1]))
	case word == strings.ToUpper(word):
		known = strings.Fields(strings.ToUpper(strings.Join(keywords, " ")))
	default:
		known = keywords
	}
	for _, name := range known {
		if strings.HasPrefix(strings.ToLower(name), strings.ToLower(word)) {
			choices = append(choices, name+" ")
		}
	}
	if choices == nil {
		choices = []string{word + " "} // A tab in pasted text must still part its words.
	}
	return head, choices, tail
}

// names asks nothing inside a transaction, which a query would give a snapshot or could abort.
func (s *Shell) names(ctx context.Context, query string) (names []string) {
	if s.conn.TxStatus() != 'I' {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	rows, err := s.Query(ctx, query)
	if err != nil {
		return nil
	}
	for _, row := range rows {
		name := visible(parser.QuoteIdent(row[1]))
		if row[0] != "" {
			names = append(names, visible(parser.QuoteIdent(row[0]))+"."+name)
		}
		if row[2] == "t" {
			names = append(names, name)
		}
	}
	return names
}
