package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// MayFailEarly reports whether an expression that can fail is one that the engine
// might move into a scan: a cast, a condition, or a column that a condition could read.
func MayFailEarly(root plan.Node) bool {
	failing := map[*plan.Column]bool{}
	var conditions []plan.Expr
	var nodes []plan.Node
	plan.Walk(root, func(n plan.Node) { nodes = append(nodes, n) })
	fails := func(e plan.Expr) bool {
		return plan.Contains(e, func(part plan.Expr) bool {
			column, _ := part.(*plan.Column)
			return failing[column] || plan.CanFail(part)
		})
	}
	for _, n := range slices.Backward(nodes) {
		switch n := n.(type) {
		case *plan.Filter, *plan.Join:
			conditions = append(conditions, plan.Exprs(n)...)
		case *plan.Project:
			for i, e := range n.Exprs {
				failing[n.Columns[i]] = fails(e)
			}
		case *plan.SetOp, *plan.With:
			// Columns change identity here; assume that a condition reads any of them.
			for _, input := range plan.Inputs(n) {
				for _, c := range input.Output() {
					conditions = append(conditions, c)
				}
			}
		}
	}
	return slices.ContainsFunc(conditions, fails) || plan.Uses(root, isFailingCastOfColumn)
}

func isFailingCastOfColumn(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	if !ok || call.Func.Name != function.CastName || !call.CanFail() {
		return false
	}
	_, ofColumn := call.Args[0].(*plan.Column)
	return ofColumn
}
