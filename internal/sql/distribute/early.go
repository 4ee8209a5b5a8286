package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
)

// early returns an aggregate over a join with its first half under that join, on the side that has all
// that it measures, so that fewer rows travel. It returns nil if there is no such side, or little to gain.
//
//	before: Aggregate(by a, sum(x), Join(Scan(a, k), Scan(j, x), on k = j))
//	after:  Aggregate(by a, merge(s), Join(Scan(a, k), Aggregate(by j, s: sum(x), Scan(j, x)), on k = j))
func (p *global) early(n *plan.Aggregate) *plan.Aggregate {
	input, keys := n.Input, &plan.Project{Columns: slices.Clone(n.Keys), Exprs: plan.AsExprs(n.Keys)}
	if project, ok := input.(*plan.Project); ok {
		for i, key := range n.Keys {
			if at := slices.Index(project.Columns, key); at >= 0 {
				keys.Exprs[i] = project.Exprs[at]
			}
		}
		input = project.Input
	}
	var conditions []plan.Expr
	if filter, ok := input.(*plan.Filter); ok {
		input, conditions = filter.Input, plan.Conjuncts(filter.Condition)
	}
	join, ok := input.(*plan.Join)
	if !ok || join.Lateral || p.Nodes == 1 || len(n.Measures) == 0 {
		return nil
	}
	later := slices.Concat(keys.Exprs, conditions, plan.Conjuncts(join.On))
	if slices.ContainsFunc(later, varies) {
		return nil
	}
	for side, measured := range plan.Inputs(join) {
		padded := join.Kind == ast.FullJoin || join.Kind == [...]ast.JoinKind{ast.RightJoin, ast.LeftJoin}[side]
		if !measuresOnly(n, measured.Output(), padded) {
			continue
		}
		h, by := p.split(n), keysFor(later, measured.Output())
		if in := p.relation(measured); h == nil || by == nil || len(in.spreadWays().ways) == 0 || p.partialGroups(in.rows, p.groups(by, in)) > in.rows/2 {
			continue
		}
		h.partial.Input, h.partial.Keys = measured, by
		p.partial[h.partial] = true
		sides := plan.Inputs(join)
		sides[side] = h.partial
		keys.Input = planner.Where(plan.Rebuild(join, sides, unchanged), conditions...)
		for _, m := range h.partial.Measures {
			keys.Columns, keys.Exprs = append(keys.Columns, m.Column), append(keys.Exprs, m.Column)
		}
		h.merge.Input = keys
		p.survey(plan.Branch{Input: h.merge}, p.depths[n])
		return h.merge
	}
	return nil
}

// measuresOnly reports whether an aggregate's measures can be computed from some columns alone, and for rows that will
// match none. If a join pads those columns with NULLs, such a row must count for nothing.
func measuresOnly(n *plan.Aggregate, columns []*plan.Column, padded bool) bool {
	for _, m := range n.Measures {
		fits := !m.Distinct && (!padded || len(m.Args) == 1 && slices.Contains(plan.AsExprs(columns), m.Args[0]))
		m.EachExpr(func(e *plan.Expr) { fits = fits && isKey(*e, columns) && !plan.Contains(*e, plan.CanFail) })
		if !fits {
			return false
		}
	}
	return true
}

// keysFor returns those of some columns that exprs read. It returns nil if equal values of one can be told apart, as 0 and -0 can.
func keysFor(exprs []plan.Expr, columns []*plan.Column) (keys []*plan.Column) {
	for _, at := range plan.PlacesRead(columns, exprs...) {
		if t := columns[at].Of; !hasBounds(t) && !t.IsString() || t.IsCollated() {
			return nil
		}
		if !slices.Contains(keys, columns[at]) {
			keys = append(keys, columns[at])
		}
	}
	return keys
}

// firstHalf plans the aggregate that [global.early] put under a join. Each node runs it on its own share.
func (p *global) firstHalf(n *plan.Aggregate) *relation {
	in := p.relation(n.Input)
	groups := p.partialGroups(in.rows, p.groups(n.Keys, in))
	return p.thinned(in, in.spreadWays().ways, n.Output(), groups, workOf(n, in.rows, groups), over(n))
}
