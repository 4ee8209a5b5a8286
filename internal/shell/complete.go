package shell

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tarn-db/tarn/internal/sql/parser"
)

const completionTimeout = 2 * time.Second

// keywords are those worth completing: common, and long enough to save typing.
var keywords = strings.Fields(`alter analyze begin between check column commit copy create cross current_date
	current_timestamp database default delete distinct distribute drop except exists explain filter following from
	group grouping having inner insert intersect interval into join lateral left limit matched merge null offset order
	outer over partition preceding qualify recursive rename reorganize restore returning right rollback rollup schema
	select show table temporary timestamp truncate unbounded undrop union update using vacuum values view when where
	window with`)

// complete offers endings for the word before character at: a command, a keyword or a table.
func complete(line string, at int, tables func() []string) (head string, choices []string, tail string) {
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
	case slices.Contains([]string{"from", "join", "into", "update", "table", "copy", "truncate", "using", `\d`, `\copy`}, previous[len(previous)-1]):
		known = tables()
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

// tableNames asks nothing inside a transaction, which a query would give a snapshot or could abort.
func (s *Shell) tableNames(ctx context.Context) (names []string) {
	if s.conn.TxStatus() != 'I' {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	rows, err := s.Query(ctx, "SELECT databasename, tablename, databasename = current_schema() FROM "+allTables+" ORDER BY 1, 2")
	if err != nil {
		return nil
	}
	for _, row := range rows {
		name := visible(parser.QuoteIdent(row[1]))
		if names = append(names, visible(parser.QuoteIdent(row[0]))+"."+name); row[2] == "t" {
			names = append(names, name)
		}
	}
	return names
}
