package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// simplifyRankings removes from the order of row_number whatever cannot affect it.
//
//	before: row_number() per=(a) by=(a, b desc nulls first), where b is never NULL
//	after:  row_number() per=(a) by=(b desc nulls last)
//
// The engine finds the first rows of each partition without sorting, but only for
// one key with NULLs last. DISTINCT ON and "the latest row of each" both start otherwise.
func simplifyRankings(q *plan.Query) (fired bool) {
	plan.Walk(q.Input, func(n plan.Node) {
		window, ok := n.(*plan.Window)
		if !ok {
			return
		}
		for _, m := range window.Measures {
			if m.Call.Func.Name != "row_number" || m.Over.Frame != nil {
				continue
			}
			before := slices.Clone(m.Over.OrderBy)
			m.Over.OrderBy = slices.DeleteFunc(m.Over.OrderBy, func(key plan.SortKey) bool {
				return slices.Contains(m.Over.PartitionBy, key.Expr)
			})
			for i, key := range m.Over.OrderBy {
				m.Over.OrderBy[i].NullsFirst = key.NullsFirst && !neverNull(window.Input, key.Expr)
			}
			fired = fired || !slices.Equal(before, m.Over.OrderBy)
		}
	})
	return fired
}

// neverNull reports whether e is a stored column without NULLs that reaches n's output unpadded.
func neverNull(n plan.Node, e plan.Expr) bool {
	column, ok := e.(*plan.Column)
	if !ok {
		return false
	}
	switch n := n.(type) {
	case *plan.Scan:
		at := slices.Index(n.Columns, column)
		return at >= 0 && n.Statistics != nil && n.Statistics.Columns[n.Fields[at]].NoNulls
	case *plan.Project:
		at := slices.Index(n.Columns, column)
		return at >= 0 && neverNull(n.Input, n.Exprs[at])
	case *plan.Join:
		return (n.Kind == ast.InnerJoin || n.Kind == ast.LeftJoin) && neverNull(n.Left, e) ||
			(n.Kind == ast.InnerJoin || n.Kind == ast.RightJoin) && neverNull(n.Right, e)
	case *plan.Filter, *plan.Sort, *plan.Window, *plan.Unnest:
		return neverNull(plan.Inputs(n)[0], e)
	}
	return false
}
