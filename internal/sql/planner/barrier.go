package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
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

// tells reports whether evaluating an expression on a row could tell of that row by other means than its value.
func tells(e plan.Expr) bool { return canFail(e) || plan.Contains(e, plan.IsVolatile) }

// screen passes to a [plan.Screen]'s input the order, and the conditions that tell nothing, so that keys still
// find its rows. An operand that can fail but reads none of them is computed first, whatever rows there are.
//
//	before: Filter(id = $1 + 1 and 1 / a > 0, Screen(input))
//	after:  Filter(1 / a > 0, Join(Project(value: $1 + 1), Screen(input where id = value)))
func (p *router) screen(n *plan.Sort, req request) *route {
	operands, own := &plan.Project{}, n.Output()
	ofRows, gates := split(req.conditions, func(e plan.Expr) bool { return plan.Reads(e, own) })
	ofRows = slices.Clone(ofRows)
	for i, condition := range ofRows {
		ofRows[i] = withOperandsIn(operands, condition, own)
	}
	var above []plan.Expr
	above, req.conditions = split(ofRows, tells)
	rows := p.filter(p.over(n, p.route(n.Input, req)), above)
	if gates == nil && operands.Exprs == nil {
		return rows
	}
	first := p.filter(p.over(plan.OneRow()), gates) // They may be what keeps an operand from failing.
	if operands.Exprs != nil {
		first = p.over(operands, first)
	}
	return nested(ast.InnerJoin, first, rows)
}

// withOperandsIn moves to a projection the operands of a comparison that can
// fail and read none of some columns, if the comparison then tells nothing.
func withOperandsIn(operands *plan.Project, condition plan.Expr, own []*plan.Column) plan.Expr {
	_, isCall := condition.(*plan.Call)
	if form, ok := condition.(*plan.Form); !isCall && (!ok || form.Op != plan.In && form.Op != plan.AnyElement) {
		return condition
	}
	args, moved := plan.Args(condition), *operands
	if form, ok := condition.(*plan.Form); ok && form.Var != nil {
		args = args[:1] // The rest reads each element.
	}
	rest := plan.Replace(condition, func(e plan.Expr) plan.Expr {
		if !slices.Contains(args, e) || !canFail(e) || plan.Reads(e, own) || plan.Contains(e, plan.IsVolatile) {
			return nil
		}
		value := &plan.Column{Name: "value", Of: e.Type()}
		moved.Columns, moved.Exprs = append(moved.Columns, value), append(moved.Exprs, e)
		return value
	})
	if tells(rest) {
		return condition
	}
	*operands = moved
	return rest
}

// thinScreens spares a worker the cost of screens. If nothing in the query can tell of a row before
// every condition has been tested, they go. Otherwise each tests the harmless conditions itself.
//
//	before: Filter(1 / a > 0 and b = 2, Screen(Filter(policy, Scan where b = 2)))
//	after:  Filter(1 / a > 0 and b = 2, Screen(Filter(policy and b = 2, Scan where b = 2)))
func thinScreens(q *plan.Query) (fired bool) {
	var screens []*plan.Sort
	needed := false
	plan.Walk(q.Input, func(n plan.Node) {
		switch n.(type) {
		case *plan.Unnest, *plan.Values: // They may be lateral.
			needed = needed || slices.ContainsFunc(plan.Exprs(n), tells)
		}
		if plan.IsScreen(n) {
			screens = append(screens, n.(*plan.Sort))
		}
	})
	if screens == nil {
		return false
	}
	needed = needed || MayFailEarly(q.Input) || plan.Uses(q.Input, func(e plan.Expr) bool {
		s, isSubquery := e.(*plan.Subquery) // The engine computes one for rows that it has yet to filter.
		return plan.IsVolatile(e) || isSubquery && (plan.CanFail(s) || plan.Uses(s.Input, tells))
	})
	for _, screen := range screens {
		if !needed {
			screen.Offset, fired = nil, true
		} else if filter, ok := screen.Input.(*plan.Filter); ok {
			if scan, ok := filter.Input.(*plan.Scan); ok {
				screen.Input = &plan.Filter{Input: scan, Condition: plan.Logic(plan.And, append(slices.Clone(scan.Conditions), filter.Condition)...)}
				fired = true
			}
		}
	}
	return fired
}
