package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// pushConditions tells each scan the conditions that its rows must meet to matter.
//
//	before: Filter(a > 1 and b = c, Join(Scan(a, b), Scan(c)))
//	after:  Filter(a > 1 and b = c, Join(Scan(a, b) where a > 1, Scan(c)))
//
// The filters stay where they are, so a scan may apply its conditions or not.
// Only conditions that cannot fail move, as they will meet rows that they did not before.
func pushConditions(q *plan.Query) {
	pusher{map[int][]plan.Expr{}}.push(q.Input, nil)
}

type pusher struct {
	commons map[int][]plan.Expr // By the id of a common table.
}

func (p pusher) push(n plan.Node, conditions []plan.Expr) {
	for _, s := range plan.Subqueries(n) {
		p.push(s.Input, nil)
	}
	switch n := n.(type) {
	case *plan.Scan:
		n.Conditions = rename(conditions, n.Columns, n.Columns)
		n.Predicates = predicates(n)
	case *plan.Filter:
		p.push(n.Input, slices.Concat(conditions, movable(n.Condition)))
	case *plan.Project:
		p.push(n.Input, rename(conditions, n.Columns, n.Exprs))
	case *plan.Join:
		p.join(n, conditions)
	case *plan.Aggregate:
		p.push(n.Input, onlyIf(n.Sets == nil && len(n.Keys) > 0, ofWholeGroups(rename(conditions, n.Keys, n.Keys))))
	case *plan.Sort:
		p.push(n.Input, onlyIf(n.Limit == nil && n.Offset == nil || plan.IsScreen(n), conditions))
	case *plan.Window, *plan.Operate:
		for _, input := range plan.Inputs(n) {
			p.push(input, nil)
		}
	case *plan.Unnest, *plan.Lock:
		p.push(plan.Inputs(n)[0], conditions)
	case *plan.SetOp:
		for _, b := range n.Branches {
			p.push(b.Input, rename(conditions, n.Columns, b.Columns))
		}
	case *plan.CommonScan:
		p.commons[n.Table.ID] = rename(conditions, n.Columns, n.Sources)
	case *plan.With:
		p.push(n.Input, conditions)
		for _, t := range slices.Backward(n.Tables) {
			p.push(t.Body.Input, onlyIf(t.Readers == 1 && !t.Recursive, p.commons[t.ID]))
		}
	}
}

// join passes the conditions from above to a side that is never padded with
// NULLs, and its own to a side whose unmatched rows are dropped.
func (p pusher) join(n *plan.Join, above []plan.Expr) {
	own := movable(n.On)
	var left, right []plan.Expr
	switch n.Kind {
	case ast.InnerJoin:
		left = slices.Concat(above, own)
		right = left
	case ast.LeftJoin:
		left, right = above, own
	case ast.RightJoin:
		left, right = own, above
	}
	p.push(n.Left, left)
	p.push(n.Right, right)
}

// rejectsAll reports whether one of some conditions is the constant false or NULL.
func rejectsAll(conditions []plan.Expr) bool {
	return slices.ContainsFunc(conditions, func(e plan.Expr) bool {
		c, ok := e.(*plan.Const)
		return ok && (c.Value.IsNull() || !c.Value.Bool())
	})
}

func onlyIf(sound bool, conditions []plan.Expr) []plan.Expr {
	if sound {
		return conditions
	}
	return nil
}

func movable(condition plan.Expr) []plan.Expr {
	return slices.DeleteFunc(plan.Conjuncts(condition), func(e plan.Expr) bool {
		return plan.Contains(e, func(part plan.Expr) bool {
			return plan.CanFail(part) || plan.IsVolatile(part) || plan.IsSubquery(part)
		})
	})
}

// rename rewrites conditions on the columns from as conditions on the columns
// to. It drops those that use anything else, or a column that is computed.
func rename[E plan.Expr](conditions []plan.Expr, from []*plan.Column, to []E) []plan.Expr {
	var renamed []plan.Expr
	for _, condition := range conditions {
		whole := true
		condition = plan.Replace(condition, func(e plan.Expr) plan.Expr {
			column, ok := e.(*plan.Column)
			if !ok {
				return nil
			}
			if at := slices.Index(from, column); at >= 0 {
				if target, ok := plan.Expr(to[at]).(*plan.Column); ok {
					return target
				}
			}
			whole = false
			return e
		})
		if whole {
			renamed = append(renamed, condition)
		}
	}
	return renamed
}
