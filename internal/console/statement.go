package console

import (
	"net/http"
	"strings"
	"unicode/utf16"

	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// findStatement answers with the statement at an editor's cursor, and its offset in the editor's units, those of UTF-16.
func findStatement(w http.ResponseWriter, r *http.Request, _ *visit) error {
	asked, err := decode[struct{ Dialect, Before, After string }](w, r, maxRequest)
	if err != nil {
		return err
	}
	spoken, _ := dialect.Named(asked.Dialect) // An unknown one is PostgreSQL's.
	text := asked.Before + asked.After
	from, statement := statementAt(spoken, text, len(asked.Before))
	return answer(w, map[string]any{"from": len(utf16.Encode([]rune(text[:from]))), "sql": statement})
}

// statementAt takes a cursor between two statements for the first one's, unless only blanks part it from the second.
func statementAt(spoken dialect.Dialect, text string, cursor int) (from int, statement string) {
	ahead := strings.TrimLeft(text[cursor:], " \t")
	if len(ahead) > 0 && !strings.ContainsAny(ahead[:1], "-/#") { // Half of a comment's mark would pass for a statement.
		cursor = len(text) - len(ahead) + 1
	}
	ended, begun := parser.SplitIn(spoken, text[:cursor])
	if begun == "" && len(ended) > 0 {
		last := ended[len(ended)-1]
		return strings.LastIndex(text[:cursor], last), last
	}
	if begun != "" {
		from = cursor - len(begun)
	}
	following, unfinished := parser.SplitIn(spoken, text[from:])
	statement = append(following, unfinished)[0]
	return from + strings.Index(text[from:], statement), statement
}
