package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// groupKeys returns what the engine must group by for values to be equal as their types say.
func (g *generator) groupKeys(values []function.Operand) []string {
	sql := make([]string, len(values))
	for i, v := range values {
		sql[i] = function.GroupKey(v, &g.callbacks)
	}
	return sql
}

// recursiveUnion writes the body of a recursive table. The engine's UNION compares bytes,
// so with a collation each round drops the rows whose keys an earlier one has given.
func (g *generator) recursiveUnion(t *plan.CommonTable) string {
	union := t.Body.Input.(*plan.SetOp)
	if union.All || !slices.ContainsFunc(union.Columns, func(c *plan.Column) bool { return c.Of.IsCollated() }) {
		query, _ := g.setOp(union, g.exactly)
		return query
	}
	keysIn := func(alias string) []string {
		values := make([]function.Operand, len(union.Columns))
		for i, c := range union.Columns {
			values[i] = function.Operand{SQL: alias + "." + columnName(c), Type: c.Of}
		}
		return g.keys(values)
	}
	fresh, earlier := g.alias(), g.alias()
	distinct := func(branch plan.Branch) string {
		query, _ := g.setOp(&plan.SetOp{Branches: []plan.Branch{branch}, Columns: union.Columns}, g.exactly)
		return fmt.Sprintf("SELECT DISTINCT ON (%s) * FROM %s AS %s", list(keysIn(fresh)), query, fresh)
	}
	same := keysIn(fresh)
	for i, key := range keysIn(earlier) {
		same[i] = "(" + same[i] + ") IS NOT DISTINCT FROM (" + key + ")"
	}
	return fmt.Sprintf("(%s) UNION ALL (%s ANTI JOIN recurring.%s AS %s ON %s)",
		distinct(union.Branches[0]), distinct(union.Branches[1]), commonName(t), earlier, strings.Join(same, " AND "))
}
