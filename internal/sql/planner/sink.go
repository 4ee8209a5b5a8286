package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Sink returns a copy of root in which each condition that cannot fail is tested as early as it can be.
// Inside one step the engine does this itself; between steps it decides how many rows and columns travel.
//
//	before: Filter(a = c and a > 1, Join(Scan(a), Scan(c)))
//	after:  Filter(a = c, Join(Filter(a > 1, Scan(a)), Scan(c)))
func Sink(root plan.Node) plan.Node {
	return plan.Rewriter{After: func(n plan.Node) plan.Node {
		switch n := n.(type) {
		case *plan.Filter:
			rest := sinkAll(factored(n.Condition), func(e plan.Expr) bool { return sinkInto(&n.Input, e, false) })
			return Where(n.Input, rest...)
		case *plan.Join:
			left, right := n.Kind == ast.InnerJoin || n.Kind == ast.RightJoin, n.Kind == ast.InnerJoin || n.Kind == ast.LeftJoin
			rest := sinkAll(factored(n.On), func(e plan.Expr) bool { return sinkIntoSides(n, e, left, right) })
			if n.On = nil; rest != nil {
				n.On = plan.Logic(plan.And, rest...)
			}
		}
		return n
	}}.Node(root)
}

// Where returns the rows of n that meet some conditions, if there are any.
func Where(n plan.Node, conditions ...plan.Expr) plan.Node {
	if len(conditions) == 0 {
		return n
	}
	return &plan.Filter{Input: n, Condition: plan.Logic(plan.And, conditions...)}
}

// sinkAll returns the conditions that stay.
func sinkAll(conditions []plan.Expr, sink func(plan.Expr) bool) (rest []plan.Expr) {
	for _, e := range conditions {
		if len(movable(e)) == 0 || !sink(e) {
			rest = append(rest, e)
		}
	}
	return rest
}

// sinkInto makes the node in a place apply a condition. Unless it must, it reports false rather than add a filter on top.
func sinkInto(place *plan.Node, e plan.Expr, must bool) (done bool) {
	// Renaming drops a condition that reads any other column, such as one of an enclosing query.
	under := func(input *plan.Node, renamed []plan.Expr) bool {
		return renamed != nil && sinkInto(input, renamed[0], true)
	}
	one := []plan.Expr{e}
	switch n := (*place).(type) {
	case *plan.Filter:
		if done = sinkInto(&n.Input, e, false); !done && must {
			n.Condition, done = plan.Logic(plan.And, append(one, plan.Conjuncts(n.Condition)...)...), true
		}
	case *plan.Project:
		done = under(&n.Input, rename(one, n.Columns, n.Exprs))
	case *plan.Join:
		done = sinkIntoSides(n, e, n.Kind == ast.InnerJoin || n.Kind == ast.LeftJoin, n.Kind == ast.InnerJoin || n.Kind == ast.RightJoin)
	case *plan.Aggregate:
		done = n.Sets == nil && len(n.Keys) > 0 && !plan.SeesSpelling(e) && under(&n.Input, rename(one, n.Keys, n.Keys))
	case *plan.Sort:
		done = plan.IsScreen(n) && under(&n.Input, rename(one, n.Output(), n.Output()))
	case *plan.SetOp:
		if done = rename(one, n.Columns, n.Columns) != nil && n.Op == "union" && n.All; done {
			for i, b := range n.Branches {
				under(&n.Branches[i].Input, rename(one, n.Columns, b.Columns))
			}
		}
	}
	if !done && must {
		*place, done = Where(*place, e), true
	}
	return done
}

// sinkIntoSides gives a condition to the side of a join that has all its columns, if that side may have it.
// One that spans both sides stays, but each is given what it implies for that side alone.
func sinkIntoSides(n *plan.Join, e plan.Expr, left, right bool) bool {
	for _, side := range []struct {
		place *plan.Node
		may   bool
	}{{&n.Left, left}, {&n.Right, right && !n.Lateral}} {
		if !side.may {
			continue
		}
		own := (*side.place).Output()
		if rename([]plan.Expr{e}, own, own) != nil {
			return sinkInto(side.place, e, true)
		}
		if implied := impliedFor(own, e); implied != nil {
			sinkInto(side.place, implied, true)
		}
	}
	return false
}

// impliedFor returns what every arm of an OR says of some columns alone, or nil.
func impliedFor(columns []*plan.Column, or plan.Expr) plan.Expr {
	arms := plan.Disjuncts(or)
	if len(arms) < 2 || len(arms) > plan.LongList {
		return nil
	}
	for i, arm := range arms {
		own := rename(plan.Conjuncts(arm), columns, columns)
		if own == nil {
			return nil
		}
		arms[i] = plan.Logic(plan.And, own...)
	}
	return plan.Logic(plan.Or, arms...)
}

// factored returns the conjuncts of a condition, with what all the arms of an OR share taken out of it.
//
//	before: (a = b and c = 1) or (a = b and c = 2)
//	after:  a = b, c = 1 or c = 2
func factored(condition plan.Expr) (conjuncts []plan.Expr) {
	for _, e := range plan.Conjuncts(condition) {
		arms := plan.Disjuncts(e)
		var shared []plan.Expr
		if len(arms) > 1 {
			shared = movable(arms[0])
		}
		for _, arm := range arms[1:] {
			shared = slices.DeleteFunc(shared, func(term plan.Expr) bool { return !plan.Among(plan.Conjuncts(arm), term) })
		}
		if len(shared) > 0 {
			for i, arm := range arms {
				rest := slices.DeleteFunc(plan.Conjuncts(arm), func(term plan.Expr) bool { return plan.Among(shared, term) })
				if arms[i] = plan.Boolean(true); len(rest) > 0 {
					arms[i] = plan.Logic(plan.And, rest...)
				}
			}
			e = plan.Logic(plan.Or, arms...)
		}
		conjuncts = append(append(conjuncts, shared...), e)
	}
	return conjuncts
}
