package sqlgen

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

func (g *generator) subquery(e *plan.Subquery) function.Operand {
	compared, conditional := list(g.keys(g.exprs(e.Args))), g.conditional
	branch, guarded := g.branch, g.guardOuterCalls(e.Input)
	g.conditional, g.branch = false, nil
	src := g.node(e.Input)
	g.conditional, g.branch = conditional, branch
	for _, call := range guarded {
		delete(g.guards, call)
	}

	values := g.columns(e.Columns)
	query := func(items []string) string { return "(" + src.query(items) + ")" }
	var o function.Operand
	switch {
	case e.Kind == plan.Scalar:
		o = oneOf(values)
		if o.SQL = query(sqlOf(values)); conditional && !plan.AtMostOneRow(e.Input) {
			o.SQL = onlyRowIfAsked(o.SQL)
		}
	case e.Kind == plan.Exists:
		o.SQL = "(EXISTS " + query(nil) + ")"
	case e.Kind == plan.Collect:
		o.SQL = cast("ARRAY"+query(sqlOf(values)), e.Of)
	case e.Comparison == "=":
		o.SQL = "((" + compared + ") IN " + query(g.keys(values)) + ")"
	default:
		o.SQL = "(" + compared + " " + e.Comparison + " ANY " + query(g.keys(values)) + ")"
	}
	o.Type, o.Volatile = e.Of, plan.Contains(e, plan.IsVolatile)
	return o
}

// guardOuterCalls finds the calls in a subquery that can fail on the enclosing row alone, and
// confines them to the rows that take the current branch. The engine runs the subquery for all rows.
func (g *generator) guardOuterCalls(input plan.Node) (guarded []*plan.Call) {
	if len(g.branch) == 0 {
		return nil
	}
	isColumn := func(e plan.Expr) bool { _, ok := e.(*plan.Column); return ok }
	isInner := func(e plan.Expr) bool {
		column, ok := e.(*plan.Column)
		return ok && g.operands[column].SQL == "" || plan.IsSubquery(e)
	}
	plan.Uses(input, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		if ok && call.Func.Kind == function.Scalar && call.CanFail() && plan.Contains(e, isColumn) && !plan.Contains(e, isInner) {
			g.guards[call], guarded = strings.Join(g.branch, " AND "), append(guarded, call)
		}
		return false
	})
	return guarded
}

// onlyRowIfAsked objects to a second row only where the value is used. The engine
// runs a subquery whether or not any row takes the branch that it stands in.
func onlyRowIfAsked(query string) string {
	return fmt.Sprintf("invoke(lambda r: CASE WHEN r.n > 1 THEN %s ELSE r.v END, (SELECT struct_pack(n := count(*), v := first(q.v)) FROM %s AS q(v)))",
		function.Raise(sqlerr.CardinalityViolation, "a subquery used as a value returned more than one row"), query)
}
