package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// maxArms is the most reads that an OR is split into.
const maxArms = 16

// scan tests the conditions that read none of n's columns first, since they may be what keeps a key from failing.
func (p *router) scan(n *plan.Scan, req request) *route {
	var gates []plan.Expr
	req.conditions, gates = split(req.conditions, func(e plan.Expr) bool { return plan.Reads(e, n.Columns) })
	best := p.read(n, req)
	if best == nil || best.loose || best.cost > leastRows || len(req.order) > 0 {
		best = p.bestOfArms(n, req, best)
	}
	if gates == nil || best == nil {
		return best
	}
	return nested(ast.InnerJoin, p.filter(p.over(plan.OneRow()), gates), best)
}

// read chooses one access. It reads a whole table only if no index narrows it, or for the sake of an order.
func (p *router) read(n *plan.Scan, req request) (best *route) {
	if n.Table.System {
		return p.systemScan(n, req)
	}
	ch := newChooser(n, req.conditions, hopeful)
	ch.needs = p.uses.beyond
	candidates := ch.candidates()
	narrowed := slices.ContainsFunc(candidates, (*candidate).narrowed)
	if !narrowed && hidesKey(n, req.conditions) {
		return nil
	}
	// Every access gives the same rows in the end, so the best informed says how many.
	rows := plannedRows(n)
	for _, c := range candidates {
		if c.narrowed() || !narrowed {
			rows = min(rows, c.rows*p.sizes.Share(plan.Logic(plan.And, unforeseen(n, c.access, c.residual)...)).Rows)
		}
	}
	for _, c := range candidates {
		switch {
		case len(req.order) > 0 && !ch.arrange(c, req.order):
			continue
		case c.narrowed(), len(req.order) > 0 && (req.limit > 0 || n.Table.InBFS() && !narrowed):
		case narrowed || c.access.Index.Index != n.Table.Primary:
			continue
		}
		scan := *n
		scan.Access, scan.Conditions, scan.Predicates = c.access, nil, nil
		r := p.over(&scan)
		if r == nil {
			continue
		}
		r.rows, r.cost, r.setup, r.loose = c.rows, r.cost+c.cost(), r.setup+seekCost, c.loose
		if r = p.filter(r, c.residual); r != nil {
			r.rows = rows
		}
		best = cheaper(best, r, req.limit)
	}
	return best
}

// unforeseen returns the conditions that the estimate of an access does not already allow for.
func unforeseen(scan *plan.Scan, a *plan.Access, conditions []plan.Expr) []plan.Expr {
	keys := a.Index.Exprs[:len(a.Matches)]
	if a.Low != nil || a.High != nil {
		keys = a.Index.Exprs[:len(a.Matches)+1]
	}
	eliminates := len(a.Matches) > 0 && a.Index.Keys[0].Partition && a.Matches[0].Value != nil
	foreseen := func(r restriction) bool {
		// One value of a column is fewer rows than its partition.
		if _, plain := r.subject.(*plan.Column); eliminates && (!plain || !r.matches()) {
			if _, others := split(scan.Columns, func(c *plan.Column) bool { return plan.Reads(keys[0], []*plan.Column{c}) }); !plan.Reads(r.subject, others) {
				return true
			}
		}
		return slices.ContainsFunc(keys, func(key plan.Expr) bool { return plan.Equal(withoutHarmlessCasts(key), r.subject) })
	}
	_, others := split(conditions, func(condition plan.Expr) bool {
		return slices.ContainsFunc(restrictor{scan.Columns}.all([]plan.Expr{condition}), foreseen)
	})
	return others
}

// hidesKey reports whether an index might serve if the values of the parameters were known.
// There is then no plan, so that the statement is planned with its values.
func hidesKey(n *plan.Scan, conditions []plan.Expr) bool {
	special := slices.ContainsFunc(n.Paths.Indexes, func(index *plan.Index) bool {
		return index.Condition != nil || slices.ContainsFunc(index.Exprs, func(e plan.Expr) bool { return plan.Args(e) != nil })
	})
	return slices.ContainsFunc(conditions, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		return (special || ok && isPrefixTest(call)) && plan.Contains(e, isParam)
	})
}

// bestOfArms tries reading the arms of an OR one after another, and returns that or best.
func (p *router) bestOfArms(n *plan.Scan, req request, best *route) *route {
	for i, condition := range req.conditions {
		terms := plan.Disjuncts(condition)
		if len(terms) < 2 || len(terms) > maxArms || plan.Contains(condition, plan.IsSubquery) {
			continue
		}
		others := slices.Delete(slices.Clone(req.conditions), i, i+1)
		if arms := keysetArms(condition, newChooser(n, others, hopeful).varying(req.order), n.Columns); len(arms) > 1 {
			// One range must pass over the rows that tie with the last page, however many they are.
			if all := p.arms(n, req, others, arms); all != nil {
				return all
			}
		}
		if len(req.order) == 0 {
			if all := p.arms(n, req, others, disjointArms(terms)); all != nil && (best == nil || best.loose && !all.loose || all.cost < best.cost) {
				best = all
			}
		}
	}
	return best
}

// arms reads the rows that meet shared and each arm in turn. It returns nil unless every read is keyed.
func (p *router) arms(n *plan.Scan, req request, shared []plan.Expr, arms [][]plan.Expr) *route {
	all := &plan.SetOp{Op: "union", All: true, Columns: n.Columns}
	routes := make([]*route, len(arms))
	for i, arm := range arms {
		if p.effort++; slices.ContainsFunc(arm, func(e plan.Expr) bool { return !plan.Reads(e, n.Columns) }) {
			return nil
		}
		req.conditions = slices.Concat(shared, arm)
		if routes[i] = p.read(n, req); routes[i] == nil || !isKeyed(routes[i].node) {
			return nil
		}
		// Only one branch runs at a time, so they can all fill the same columns.
		all.Branches = append(all.Branches, plan.Branch{Columns: n.Columns})
	}
	return p.over(all, routes...)
}

// isKeyed reports whether the scan at or under some filters is.
func isKeyed(n plan.Node) bool {
	if filter, ok := n.(*plan.Filter); ok {
		return isKeyed(filter.Input)
	}
	access := n.(*plan.Scan).Access
	return access != nil && access.Keyed()
}

// disjointArms returns the conditions for each term to be the first that holds.
func disjointArms(terms []plan.Expr) [][]plan.Expr {
	arms := make([][]plan.Expr, len(terms))
	for i, term := range terms {
		arms[i] = plan.Conjuncts(term)
		if i > 0 {
			arms[i] = append(arms[i], plan.Logic(plan.Not, plan.Logic(plan.Coalesce, plan.Logic(plan.Or, terms[:i]...), plan.Boolean(false))))
		}
	}
	return arms
}

// keysetArms splits a comparison of rows into ranges that follow one another in an order.
//
//	(a, b) > (1, 2), by a and b:  [a = 1, b > 2]  [a > 1]
func keysetArms(condition plan.Expr, order []plan.SortKey, row []*plan.Column) (arms [][]plan.Expr) {
	whole := [][]plan.Expr{{condition}}
	terms, ok := plan.ArgsOf(condition, plan.Or)
	if !ok || len(terms) != 2 || len(order) == 0 {
		return whole
	}
	tied, ok := plan.ArgsOf(terms[1], plan.And)
	if !ok || len(tied) != 2 {
		return whole
	}
	onward := ">"
	if order[0].Descending {
		onward = "<"
	}
	subject, value, op := restrictor{row}.sides(terms[0])
	tiedSubject, tiedValue, tiedOp := restrictor{row}.sides(tied[0])
	if op != onward || tiedOp != "=" || !plan.Equal(subject, tiedSubject) || !plan.Equal(value, tiedValue) ||
		!plan.Equal(withoutHarmlessCasts(subject), withoutHarmlessCasts(order[0].Expr)) {
		return whole
	}
	for _, arm := range keysetArms(tied[1], order[1:], row) {
		arms = append(arms, append([]plan.Expr{tied[0]}, arm...))
	}
	return append(arms, terms[:1])
}

// uses counts the mentions of each column in a plan, and knows the conditions that the plan states.
type uses struct {
	mentions map[*plan.Column]int
	stated   map[plan.Expr]bool
}

func countUses(q *plan.Query) uses {
	u := uses{map[*plan.Column]int{}, map[plan.Expr]bool{}}
	var count func(exprs ...plan.Expr)
	count = func(exprs ...plan.Expr) {
		for _, e := range exprs {
			switch e := e.(type) {
			case *plan.Column:
				u.mentions[e]++
			case *plan.Subquery:
				count(plan.AsExprs(e.Columns)...)
			}
			count(plan.Args(e)...)
		}
	}
	count(plan.AsExprs(q.Columns)...)
	plan.Walk(q.Input, func(n plan.Node) {
		count(plan.Exprs(n)...)
		switch n := n.(type) {
		case *plan.Filter, *plan.Join:
			for _, e := range plan.Exprs(n) {
				for _, condition := range plan.Conjuncts(e) {
					u.stated[condition] = true
				}
			}
		case *plan.SetOp:
			for _, b := range n.Branches {
				count(plan.AsExprs(b.Columns)...)
			}
		}
	})
	return u
}

// beyond reports whether the plan may mention a column anywhere but in some conditions.
func (u uses) beyond(c *plan.Column, conditions []plan.Expr) bool {
	left := u.mentions[c]
	for i, condition := range conditions {
		if u.stated[condition] && !slices.Contains(conditions[:i], condition) && plan.Reads(condition, []*plan.Column{c}) {
			left--
		}
	}
	return left > 0
}
