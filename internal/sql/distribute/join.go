package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// addJoins adds to r the ways to join two relations. The near side of each pair is the left's.
// Either side may stay where it is, and the other be sent to it or copied, but none that the join preserves is copied.
func (p *global) addJoins(r, left, right *relation, kind ast.JoinKind, pairs []pair, join func(left, right plan.Node) plan.Node) {
	keepsLeft, keepsRight := kind == ast.LeftJoin || kind == ast.FullJoin, kind == ast.RightJoin || kind == ast.FullJoin
	add := func(driver *relation, other need, driverIsLeft bool) {
		for _, m := range p.meetings(driver, []need{other}) {
			w := &way{place: m.place, cost: m.cost + p.costAt(m.place, r.rows*(testCost+byteCost*r.width))}
			switch { // A side that is padded with NULLs says nothing of where its rows are.
			case kind == ast.InnerJoin:
				w.spread = m.spread.knowing(other.pairs)
			case !other.preserved:
				w.spread = m.spread
			case kind != ast.FullJoin:
				w.spread = m.spreads[0]
			}
			w.build = func() plan.Node {
				first, others := m.build()
				if driverIsLeft {
					return join(first, others[0])
				}
				return join(others[0], first)
			}
			r.add(w)
		}
	}
	add(left, need{relation: right, pairs: pairs, preserved: keepsRight}, true)
	add(right, need{relation: left, pairs: turned(pairs), preserved: keepsLeft}, false)
}

// outerJoin also plans an inner join whose condition is volatile.
func (p *global) outerJoin(n *plan.Join) *relation {
	left, right := p.relation(n.Left), p.relation(n.Right)
	pairs := pairsIn(plan.Conjuncts(n.On), left.columns, right.columns)
	rows := left.rows * right.rows * p.shareOfPairs(pairs, left.rows, right.rows)
	if n.Kind == ast.LeftJoin || n.Kind == ast.FullJoin {
		rows = max(rows, left.rows)
	}
	if n.Kind == ast.RightJoin || n.Kind == ast.FullJoin {
		rows = max(rows, right.rows)
	}
	r := p.newRelation(n, rows)
	p.addJoins(r, left, right, n.Kind, pairs, func(left, right plan.Node) plan.Node {
		return plan.Rebuild(n, []plan.Node{left, right}, unchanged)
	})
	if slices.ContainsFunc(plan.Exprs(n), varies) {
		for _, w := range r.ways {
			w.once()
		}
	}
	return r
}

// shareOfPairs estimates the fraction of a product in which some keys agree. Together, the
// keys of two tables are taken to have no more values than the smaller has rows.
func (p *global) shareOfPairs(pairs []pair, nearRows, farRows float64) float64 {
	all, most := 1.0, 1.0
	for _, key := range pairs {
		values := max(p.sizes.Distinct(key.near), p.sizes.Distinct(key.far))
		if values == 0 {
			values = min(nearRows, farRows)
		}
		all, most = all*values, max(most, values)
	}
	return 1 / min(all, max(most, min(nearRows, farRows)))
}

// lateralJoin treats the right side as a subquery of the left.
func (p *global) lateralJoin(n *plan.Join) *relation {
	left := p.relation(n.Left)
	needs := p.needsIn(n.Right, nil, left.columns)
	r := p.newRelation(n, left.rows*min(p.sizes.Of(n.Right).Rows, 10))
	for _, m := range p.meetings(left, needs) {
		r.add((&way{place: m.place, spread: m.spread, cost: m.cost, build: func() plan.Node {
			rows, built := m.build()
			return plan.Rebuild(n, []plan.Node{rows, supplying(needs, built).Node(n.Right)}, unchanged)
		}}).once())
	}
	return r
}
