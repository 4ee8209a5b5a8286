package sqlgen

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// unnest computes each series as a list in one SELECT, and unnests them together in the next.
func (g *generator) unnest(n *plan.Unnest) source {
	if streams(n) {
		return g.integerSeries(n.Series[0])
	}
	src := g.open(n.Input)
	passed := n.Input.Output()
	// Until it is unnested, a series' first column holds its list.
	columns, values := slices.Clone(passed), g.columns(passed)
	for _, s := range n.Series {
		columns, values = append(columns, s.Columns[0]), append(values, g.expr(s.Call))
	}
	src = g.derive(src, columns, values)

	values = g.columns(passed)
	var lengths []string
	for _, s := range n.Series {
		rows := g.expr(s.Columns[0]).SQL
		lengths = append(lengths, "len("+rows+")")
		for i, c := range s.Columns {
			element := "unnest(" + rows + ")"
			if len(s.Columns) > 1 {
				element = fmt.Sprintf("struct_extract(%s, 'c%d')", element, i)
			}
			values = append(values, function.Operand{SQL: cast(element, c.Of)})
		}
	}
	if n.Ordinality != nil {
		values = append(values, function.Operand{SQL: "unnest(generate_series(1, greatest(" + list(lengths) + ")))"})
	}
	return g.derive(src, n.Output(), values)
}

// withoutLateralJoin returns a join to a function's rows as the unnesting of its
// left side, which is faster and keeps the rows in order. It returns nil for any other join.
func withoutLateralJoin(n *plan.Join) plan.Node {
	rows, ok := n.Right.(*plan.Unnest)
	if !ok || !n.Lateral || n.Kind != ast.InnerJoin || !plan.IsOneRow(rows.Input) || streams(rows) {
		return nil
	}
	unnested := &plan.Unnest{Input: n.Left, Series: rows.Series, Ordinality: rows.Ordinality}
	if n.On == nil {
		return unnested
	}
	return &plan.Filter{Input: unnested, Condition: n.On}
}

// streams reports whether n is a lone series of integers, which the engine can produce without a list.
func streams(n *plan.Unnest) bool {
	call := n.Series[0].Call
	if !plan.IsOneRow(n.Input) || len(n.Series) > 1 || n.Ordinality != nil ||
		call.Func.Name != "generate_series" || !call.Result.IsInteger() {
		return false
	}
	if len(call.Args) == 2 {
		return true
	}
	step, ok := call.Args[2].(*plan.Const)
	return ok && step.Value.Int() != 0
}

func (g *generator) integerSeries(s plan.Series) source {
	args, alias := g.exprs(s.Call.Args), g.alias()
	g.define(s.Columns[0], cast(alias+".n", s.Columns[0].Of), oneOf(args[:2]))
	return source{from: fmt.Sprintf("generate_series(%s) AS %s(n)", list(sqlOf(args)), alias)}
}
