package operator

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// MaxOutRows bounds an OUT TABLE, whose rows pass through a statement's text.
const MaxOutRows = 100_000

// OutTable writes the query that an OUT TABLE is made from.
type OutTable struct {
	Names []string
	Types []types.Type
	Env   *types.Env

	tuples []string
}

// Add takes the next row.
func (t *OutTable) Add(row []types.Value) {
	texts := make([]string, len(row))
	for i, value := range row {
		if texts[i] = "NULL"; !value.IsNull() {
			texts[i] = Literal(string(types.AppendText(nil, t.Types[i], value, t.Env)))
		}
	}
	t.tuples = append(t.tuples, "("+strings.Join(texts, ", ")+")")
}

// Query returns it in PostgreSQL's dialect. If no row was added it has one of NULLs, which only gives the types.
func (t *OutTable) Query() string {
	if t.tuples == nil {
		t.Add(make([]types.Value, len(t.Types)))
	}
	var items []string
	for i, of := range t.Types {
		items = append(items, Cast(fmt.Sprintf("column%d", i+1), of)+" AS "+Name(t.Names[i]))
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM (VALUES " + strings.Join(t.tuples, ", ") + ") AS given"
}
