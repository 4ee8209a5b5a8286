package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// normalize merges the rows of a select list that are alike but for its first period, where those overlap or meet.
// In order of period, a row starts a new run unless an earlier one reaches it, and each run becomes a row.
func (b *Binder) normalize(n *ast.Normalize, input plan.Node, list *selectList, outputs []plan.Expr) (plan.Node, []plan.Expr) {
	if n == nil {
		return input, outputs
	}
	at := slices.IndexFunc(outputs[:list.visible], func(e plan.Expr) bool { return e.Type().IsPeriod() })
	if at < 0 {
		panic(errorAt(n, sqlerr.DatatypeMismatch, "NORMALIZE needs a period in the select list"))
	}
	defer b.speak(dialect.Postgres)()
	var others []*plan.Column
	for i, e := range outputs[:list.visible] {
		if column, ok := e.(*plan.Column); ok && i != at {
			b.sortable(column, n)
			others = append(others, column)
		}
	}
	bounded := b.extend(input)
	from, to := b.periodBounds(outputs[at])
	begin, end := bounded.add("begin", from), bounded.add("end", to)
	inOrder := func(frame *plan.Frame) *plan.Over {
		return &plan.Over{PartitionBy: asExprs(others), OrderBy: []plan.SortKey{{Expr: begin}}, Frame: frame}
	}
	reached := b.newMeasure("max", inOrder(&plan.Frame{Unit: "rows", Start: ast.UnboundedPreceding, End: ast.Preceding, EndOffset: plan.Bigint(1)}), end)
	joins := "<="
	if n.OverlapsOnly {
		joins = "<"
	}
	// The default frame takes in the rows that begin together, in whichever order the first window had them.
	run := b.newMeasure("count", inOrder(nil), choose([]plan.Expr{b.apply(joins, n, begin, reached.Column)}, []plan.Expr{&plan.Const{Of: intType}}, integer(1)))
	first, last := b.newMeasure("min", nil, begin), b.newMeasure("max", nil, end)
	runs := b.extend(&plan.Aggregate{
		Input: withWindow(withWindow(bounded.node(), reached), run), Keys: append(slices.Clone(others), run.Column), Measures: []*plan.Measure{first, last},
	})
	merged, period := slices.Clone(outputs), b.convert(b.apply("period", n, first.Column, last.Column), outputs[at].Type(), n)
	merged[at] = runs.add(list.fields[at].name, period)
	sorted := b.extend(runs.node())
	for i := list.visible; i < len(merged); i++ {
		merged[i] = sorted.column(overOutputs(list.fields[i].expr, list.fields[:list.visible], merged, n))
	}
	return sorted.node(), merged
}

// overOutputs restates a sort key over the columns that hold a select list.
func overOutputs(key plan.Expr, items []field, outputs []plan.Expr, at ast.Node) plan.Expr {
	return plan.Replace(key, func(part plan.Expr) plan.Expr {
		if i := slices.IndexFunc(items, func(f field) bool { return !isUntyped(f.expr) && plan.Equal(f.expr, part) }); i >= 0 {
			return outputs[i]
		}
		if _, isColumn := part.(*plan.Column); isColumn || plan.IsSubquery(part) {
			panic(errorAt(at, sqlerr.InvalidColumnReference, "with NORMALIZE, ORDER BY can use only the select list"))
		}
		return nil
	})
}
