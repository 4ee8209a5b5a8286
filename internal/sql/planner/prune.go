package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Prune removes the columns that nothing reads, and returns those that are read.
//
//	before: Project(a, Scan(a, b, c))
//	after:  Project(a, Scan(a))
//
// It visits each reader before what it reads, so one growing set is enough.
func Prune(q *plan.Query) map[*plan.Column]bool {
	need := needed{}
	need.branch(q.Branch)
	return need
}

type needed map[*plan.Column]bool

func (need needed) branch(b plan.Branch) {
	for _, c := range b.Columns {
		need[c] = true
	}
	need.node(b.Input)
}

func (need needed) expr(e plan.Expr) {
	switch e := e.(type) {
	case *plan.Column:
		need[e] = true
	case *plan.Subquery:
		need.branch(plan.Branch{Input: e.Input, Columns: e.Columns})
	}
	for _, arg := range plan.Args(e) {
		need.expr(arg)
	}
}

func (need needed) node(n plan.Node) {
	unread := func(m *plan.Measure) bool { return !need[m.Column] }
	switch n := n.(type) {
	case *plan.Scan:
		n.Fields, n.Columns = kept(need, n.Columns, n.Fields), kept(need, n.Columns, n.Columns)
	case *plan.Project:
		for i, c := range n.Columns {
			// A sequence advances whether or not its value is read.
			need[c] = need[c] || plan.Contains(n.Exprs[i], callsCoordinator)
		}
		n.Exprs, n.Columns = kept(need, n.Columns, n.Exprs), kept(need, n.Columns, n.Columns)
	case *plan.Aggregate:
		n.Measures = slices.DeleteFunc(n.Measures, unread)
	case *plan.Window:
		n.Measures = slices.DeleteFunc(n.Measures, unread)
	case *plan.Operate:
		carried := n.Columns[:n.Carried]
		n.Input.Columns = append(kept(need, carried, n.Input.Columns), n.Input.Columns[n.Carried:]...)
		n.Columns, n.Carried = append(kept(need, carried, carried), n.Columns[n.Carried:]...), len(kept(need, carried, carried))
	case *plan.CommonScan:
		n.Sources, n.Columns = kept(need, n.Columns, n.Sources), kept(need, n.Columns, n.Columns)
		for _, source := range n.Sources {
			need[source] = true
		}
	case *plan.SetOp:
		need.setOp(n)
		return
	case *plan.With:
		need.with(n)
		return
	}
	for _, e := range plan.Exprs(n) {
		need.expr(e)
	}
	// A lateral input reads the one before it.
	for _, input := range slices.Backward(plan.Inputs(n)) {
		need.node(input)
	}
}

func (need needed) setOp(n *plan.SetOp) {
	if n.Op == "union" && n.All {
		for i, b := range n.Branches {
			n.Branches[i].Columns = kept(need, n.Columns, b.Columns)
		}
		n.Columns = kept(need, n.Columns, n.Columns)
	}
	for _, b := range n.Branches {
		need.branch(b)
	}
}

func (need needed) with(n *plan.With) {
	need.node(n.Input)
	n.Tables = slices.DeleteFunc(n.Tables, func(t *plan.CommonTable) bool { return t.Readers == 0 })
	for _, t := range slices.Backward(n.Tables) {
		if !t.Recursive {
			t.Body.Columns = kept(need, t.Body.Columns, t.Body.Columns)
		}
		need.branch(t.Body)
	}
}

// kept returns the items whose column, at the same place, is needed.
func kept[T any](need needed, columns []*plan.Column, items []T) []T {
	var result []T
	for i, c := range columns {
		if need[c] {
			result = append(result, items[i])
		}
	}
	return result
}
