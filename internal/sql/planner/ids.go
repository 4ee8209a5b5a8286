package planner

import "github.com/tarn-db/tarn/internal/sql/plan"

// LastID returns the greatest id of a column or a common table at or under root.
func LastID(root plan.Node) (last int) {
	plan.Walk(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Filter, *plan.Join, *plan.Sort: // They have only their inputs' columns.
			return
		case *plan.With:
			for _, t := range n.Tables {
				last = max(last, t.ID)
			}
		}
		for _, c := range n.Output() {
			last = max(last, c.ID)
		}
	})
	plan.Uses(root, func(e plan.Expr) bool {
		if form, ok := e.(*plan.Form); ok && form.Var != nil {
			last = max(last, form.Var.ID)
		}
		return false
	})
	return last
}
