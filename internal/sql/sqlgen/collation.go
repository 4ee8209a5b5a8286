package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// groupKeys returns what the engine must group by for values to be equal as their types say.
func (g *generator) groupKeys(values []function.Operand) []string {
	sql := make([]string, len(values))
	for i, v := range values {
		sql[i] = function.GroupKey(v, &g.callbacks)
		if codes, ok := g.codes[sql[i]]; ok {
			sql[i] = codes
		}
	}
	return sql
}

// compared returns operands of which only the keys will be read, without the work that changes no key.
func (g *generator) compared(exprs []plan.Expr) []function.Operand {
	values := make([]function.Operand, len(exprs))
	for i, e := range exprs {
		if !e.Type().IsCollated() || plan.Contains(e, plan.IsSubquery) {
			values[i] = g.expr(e)
			continue
		}
		bare := unpadded(e)
		if call, ok := bare.(*plan.Call); ok && e.Type().Collation == types.CaseBlind && changesCase(call) && g.expr(call.Args[0]).Spelling.ASCII() {
			bare = call.Args[0]
		}
		values[i] = g.expr(bare)
		values[i].Type = e.Type()
	}
	return values
}

func changesCase(call *plan.Call) bool { return call.Func.Name == "upper" || call.Func.Name == "lower" }

// unpadded returns a string that differs from e at most in trailing blanks, and has no char padded on the way.
func unpadded(e plan.Expr) plan.Expr {
	call, ok := e.(*plan.Call)
	if !ok || len(call.Args) == 0 || !call.Result.Collatable() || !call.Args[0].Type().Collatable() || call.CanFail() {
		return e
	}
	switch name := call.Func.Name; {
	case name == function.Padded:
		return call.Args[0]
	case name == function.CastName, changesCase(call), (name == "substring" || name == "substr") && call.Args[1].Type().IsInteger():
		return &plan.Call{Call: call.Call, Args: append([]plan.Expr{unpadded(call.Args[0])}, call.Args[1:]...)}
	}
	return e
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
