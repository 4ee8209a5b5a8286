package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// A subquery is planned as a join to what it reads. Each part of it that does not depend on the enclosing row is a
// need, and an equality between the two is a key by which they can meet. The subquery itself stays as it was written,
// over the rows that were brought, so NULLs, empty groups and second rows mean what they did; the engine turns it
// into a local join.

// needsOf returns what the subqueries of an operator read. The driver has the given columns.
func (p *global) needsOf(n plan.Node, driver []*plan.Column) (needs []need) {
	var tests []plan.Expr
	if filter, ok := n.(*plan.Filter); ok {
		tests = plan.Conjuncts(filter.Condition)
	}
	for _, s := range plan.Subqueries(n) {
		found := p.needsIn(s.Input, nil, driver)
		// Where only truth matters, a NULL in another slot makes no difference.
		if len(found) == 1 && found[0].node == s.Input && s.Kind == plan.Any && s.Comparison == "=" && slices.Contains(tests, plan.Expr(s)) {
			for i, arg := range s.Args {
				if key, ok := pairOf(arg, s.Columns[i]); ok && isKey(arg, driver) && !plan.Contains(arg, plan.CanFail) {
					found[0].pairs = append(found[0].pairs, key)
				}
			}
		}
		needs = append(needs, found...)
	}
	return needs
}

// needsIn returns the largest parts of n that can be computed on their own. The conditions are tested just above n.
func (p *global) needsIn(n plan.Node, conditions []plan.Expr, driver []*plan.Column) (needs []need) {
	if !plan.Correlated(n) && p.knowsCommonsOf(n) {
		if isConstant(n) {
			return nil
		}
		// A key is computed for every row, whether or not the subquery would have been.
		harmless := slices.DeleteFunc(conditions, func(e plan.Expr) bool { return plan.Contains(e, plan.CanFail) })
		return []need{{relation: p.relation(n), node: n, pairs: pairsIn(harmless, driver, n.Output())}}
	}
	return p.needsUnder(n, driver)
}

func (p *global) needsUnder(n plan.Node, driver []*plan.Column) (needs []need) {
	for _, s := range plan.Subqueries(n) {
		needs = append(needs, p.needsIn(s.Input, nil, driver)...)
	}
	for _, input := range plan.Inputs(n) {
		var conditions []plan.Expr
		if filter, ok := n.(*plan.Filter); ok {
			conditions = plan.Conjuncts(filter.Condition)
		}
		needs = append(needs, p.needsIn(input, conditions, driver)...)
	}
	switch n.(type) {
	case *plan.Aggregate, *plan.Window, *plan.Sort:
		for i := range needs {
			needs[i].grouped = true
		}
	}
	return needs
}

// knowsCommonsOf reports whether each common table that root reads is defined in it, or already planned.
func (p *global) knowsCommonsOf(root plan.Node) bool {
	return !slices.ContainsFunc(plan.OuterCommons(root), func(id int) bool { return p.commons[id] == nil })
}

// isConstant reports whether root gives the same rows wherever it runs, from nothing.
func isConstant(root plan.Node) bool {
	constant := !plan.Uses(root, plan.IsVolatile)
	plan.Walk(root, func(n plan.Node) {
		switch n.(type) {
		case *plan.Values, *plan.Project, *plan.Filter, *plan.Unnest:
		default:
			constant = false
		}
	})
	return constant
}

// pairsIn returns the conditions that equate something of one side with something of the other.
func pairsIn(conditions []plan.Expr, near, far []*plan.Column) (pairs []pair) {
	for _, e := range conditions {
		a, b := equated(e)
		if a != nil && !isKey(a, near) {
			a, b = b, a
		}
		if a != nil && isKey(a, near) && isKey(b, far) {
			if key, ok := pairOf(a, b); ok {
				pairs = append(pairs, key)
			}
		}
	}
	return pairs
}

func equated(e plan.Expr) (a, b plan.Expr) {
	if call, ok := e.(*plan.Call); ok && call.Func.Name == "=" {
		return call.Args[0], call.Args[1]
	}
	return nil, nil
}

// isKey reports whether e depends on some of these columns, and on nothing else.
func isKey(e plan.Expr, columns []*plan.Column) bool {
	if column, ok := bare(e).(*plan.Column); ok {
		return slices.Contains(columns, column)
	}
	return !plan.Contains(e, plan.IsSubquery) && !plan.Contains(e, plan.IsVolatile) && plan.Reads(e, columns) && !readsBeyond(e, columns)
}

// supplying returns what copies a plan with the nodes that were built in place of its needs.
func supplying(needs []need, built []plan.Node) plan.Rewriter {
	return plan.Rewriter{Before: func(n plan.Node) plan.Node {
		if at := slices.IndexFunc(needs, func(other need) bool { return other.node == n }); at >= 0 {
			return built[at]
		}
		return nil
	}}
}

// shareOf estimates the fraction of the driver's rows that meet a condition which has these needs.
func (p *global) shareOf(condition plan.Expr, driver *relation, needs []need) float64 {
	const least, unknown = 0.1, 1.0 / 3
	if negated, ok := plan.ArgsOf(condition, plan.Not); ok {
		return max(1-p.shareOf(negated[0], driver, needs), least)
	}
	s, ok := condition.(*plan.Subquery)
	if !ok || len(needs) != 1 {
		return unknown
	}
	keys := needs[0].pairs
	if len(keys) == 0 && s.Kind == plan.Any {
		keys = []pair{{s.Args[0], s.Columns[0]}}
	}
	if len(keys) == 0 {
		return unknown
	}
	return min(p.valuesIn(needs[0].relation, keys[0].far)/p.distinct(keys[0].near, driver.rows), 1)
}
