package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

func isParam(e plan.Expr) bool {
	_, ok := e.(*plan.Param)
	return ok
}

func canFail(e plan.Expr) bool { return plan.Contains(e, plan.CanFail) }

// substitute returns e with expressions in place of some columns; e itself if it reads none of them.
func substitute(e plan.Expr, columns map[*plan.Column]plan.Expr) plan.Expr {
	if len(columns) == 0 || !plan.Contains(e, isAmong(columns)) {
		return e
	}
	return plan.Rewriter{Columns: columns}.Expr(e)
}

func isAmong(columns map[*plan.Column]plan.Expr) func(plan.Expr) bool {
	return func(e plan.Expr) bool {
		column, ok := e.(*plan.Column)
		return ok && columns[column] != nil
	}
}

// hasEffects reports whether it matters how often n runs: it locks rows or calls a volatile function.
func hasEffects(n plan.Node) bool { return locks(n) || plan.Uses(n, plan.IsVolatile) }

func locks(root plan.Node) (found bool) {
	plan.Walk(root, func(n plan.Node) {
		_, isLock := n.(*plan.Lock)
		found = found || isLock
	})
	return found
}

// varies reports whether it matters for which rows e is evaluated. An uncorrelated subquery runs once in any case.
func varies(e plan.Expr) bool {
	if s, ok := e.(*plan.Subquery); ok && hasEffects(s.Input) && plan.Correlated(s.Input) {
		return true
	}
	return plan.IsVolatile(e) || slices.ContainsFunc(plan.Args(e), varies)
}

// split returns the items for which test holds, and the others.
func split[T any](items []T, test func(T) bool) (yes, no []T) {
	for _, item := range items {
		if test(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}
