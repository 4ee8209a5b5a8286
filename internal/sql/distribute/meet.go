package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// need is a relation that each row of another, the driver, must be able to see: the other side of a join, or
// what a subquery reads. Either all of it is where that row is, or at least the rows that match it by the pairs.
type need struct {
	*relation
	pairs []pair // The near side is the driver's.
	// preserved says that its rows matter even if they match none, so that each must be in exactly one slot.
	preserved bool
	grouped   bool      // The engine aggregates or sorts all the rows that it is given, before it matches any.
	node      plan.Node // In a subquery, that which it stands for.
}

// meeting is a way to bring a driver and its needs together.
type meeting struct {
	place   place
	spread  spread   // The driver's.
	spreads []spread // The needs'.
	cost    float64
	build   func() (driver plan.Node, needs []plan.Node)
}

// meetings returns the ways that are worth considering.
func (p *global) meetings(driver *relation, needs []need) (all []meeting) {
	for _, at := range []place{onPrimary, onOne, onEach} {
		if !p.suits(at, driver, needs) {
			continue
		}
		var served []*way
		for _, n := range needs {
			served = append(served, p.bring(n.relation, at, spread{}))
		}
		all = append(all, p.meeting(at, driver, p.bring(driver, at, spread{}), needs, served))
	}
	if p.Nodes == 1 {
		return all
	}
	starts := driver.spreadWays().ways
	for _, s := range p.promising(driver, needs) {
		if w := p.bring(driver, spreadOut, s); !slices.Contains(starts, w) {
			starts = append(starts, w)
		}
		if source := driver.cheapestOnNodes(); source != nil && !source.is(spreadOut, s) {
			all = p.addFiltered(all, driver, needs, source, s.exactly())
		}
	}
	for _, start := range starts {
		var served []*way
		for _, n := range needs {
			served = append(served, p.serve(driver, start.spread, n))
		}
		if !slices.Contains(served, nil) {
			all = append(all, p.meeting(spreadOut, driver, start, needs, served))
		}
	}
	for _, w := range driver.spreadWays().ways {
		all = p.addFiltered(all, driver, needs, w, spread{})
	}
	return all
}

// suits leaves out the primary unless some of the rows are there already.
func (p *global) suits(at place, driver *relation, needs []need) bool {
	has := func(r *relation) bool {
		return slices.ContainsFunc(r.ways, func(w *way) bool { return w.place == onPrimary })
	}
	return at != onPrimary || has(driver) || slices.ContainsFunc(needs, func(n need) bool { return has(n.relation) })
}

// promising returns the spreads to which the driver might be sent: those that its needs have, and a hash of their keys.
func (p *global) promising(driver *relation, needs []need) (spreads []spread) {
	add := func(s spread) {
		if !slices.ContainsFunc(spreads, s.serves) {
			spreads = append(spreads, s)
		}
	}
	for _, n := range needs {
		for _, w := range n.ways {
			if s, ok := w.spread.across(turned(n.pairs)); ok {
				add(s)
			}
		}
		var keys []plan.Expr
		for _, pair := range n.pairs {
			if !plan.Among(keys, pair.near) {
				keys = append(keys, pair.near)
			}
		}
		if keys != nil {
			add(spreadBy(0, p.spreading(keys, driver.rows)...))
		}
	}
	return spreads
}

// spreading returns one of some keys if it alone spreads rows well, since more operators can then use the result.
func (p *global) spreading(keys []plan.Expr, rows float64) []plan.Expr {
	const plenty = 1000 // Values for each node.
	best := slices.MaxFunc(keys, func(a, b plan.Expr) int { return int(p.sizes.Distinct(a) - p.sizes.Distinct(b)) })
	if p.sizes.Distinct(best) >= min(rows, plenty*float64(p.Nodes)) {
		return []plan.Expr{best}
	}
	return keys
}

// serve returns the cheapest way to give each slot what its rows of the driver need, or nil.
func (p *global) serve(driver *relation, s spread, n need) (best *way) {
	own := input{p.costAt(spreadOut, driver.rows), driver.width}
	if far, ok := s.across(n.pairs); ok {
		best = p.bring(n.relation, spreadOut, far)
	}
	if n.preserved {
		return best
	}
	copied := p.bring(n.relation, onEach, spread{})
	// Rows that have been computed can prune the driver's objects, which rows that are yet to be read cannot.
	if i := slices.IndexFunc(n.pairs, p.prunes); i >= 0 && n.rows < p.distinct(n.pairs[i].far, 0)/2 {
		for _, w := range n.ways {
			copied = cheaper(copied, p.move(n.relation, w, onEach, spread{}).costing(-own.rows*scanCost))
		}
	}
	if best == nil || p.costOfServing(own, n, copied) < p.costOfServing(own, n, best) {
		return copied
	}
	return best
}

func (p *global) costOfServing(driver input, n need, w *way) float64 {
	rows := p.inputOf(n.relation, w)
	cost := w.cost + costOfJoin(driver, rows)
	if n.grouped {
		cost += rows.rows * buildCost
	}
	return cost
}

func (p *global) prunes(pair pair) bool {
	column, _ := pair.near.(*plan.Column)
	return p.arranged[column] && hasBounds(column.Of)
}

func (p *global) meeting(at place, driver *relation, start *way, needs []need, served []*way) meeting {
	m := meeting{place: at, spread: start.spread, cost: start.cost}
	for i, w := range served {
		m.spreads = append(m.spreads, w.spread)
		m.cost += p.costOfServing(p.inputOf(driver, start), needs[i], w)
	}
	m.build = func() (plan.Node, []plan.Node) {
		first, others := start.build(), make([]plan.Node, len(served))
		for i, w := range served {
			others[i] = w.build()
		}
		return first, others
	}
	return m
}

// addFiltered adds a meeting in which the driver is computed first, and its keys go to every node. Only the rows
// of a need that have one of those keys then travel.
//
//	step 1: the driver, routed or left where it is
//	step 2: Filter(key in all of step 1, the need), routed to meet it
//	step 3: the two meet
func (p *global) addFiltered(all []meeting, driver *relation, needs []need, source *way, route spread) []meeting {
	s := route
	if len(route.keys) == 0 {
		s = source.spread
	}
	var sent *Step
	start := &way{place: spreadOut, spread: s, cost: source.cost + p.costOfMove(driver, source, spreadOut), build: func() plan.Node {
		sent = p.send(driver, source, route)
		return p.readShare(sent, driver.columns)
	}}
	needs, gains := slices.Clone(needs), false
	own, served := p.inputOf(driver, start), make([]*way, len(needs))
	for i, n := range needs {
		served[i] = p.serve(driver, s, n)
		if fewer := p.filtered(n, driver, &sent); fewer.relation != nil {
			if w := p.serve(driver, s, fewer); w != nil && (served[i] == nil || p.costOfServing(own, fewer, w) < p.costOfServing(own, n, served[i])) {
				needs[i], served[i], gains = fewer, w, true
			}
		}
		if served[i] == nil {
			return all
		}
	}
	if !gains {
		return all
	}
	return append(all, p.meeting(spreadOut, driver, start, needs, served))
}

// filtered returns the rows of a need whose key some row of the driver has, once that has been sent; or none if most would pass.
func (p *global) filtered(n need, driver *relation, sent **Step) need {
	if n.preserved || len(n.pairs) == 0 {
		return need{}
	}
	kept := func(key pair) float64 {
		return p.valuesIn(driver, key.near) / p.distinct(key.far, n.rows)
	}
	key := n.pairs[0]
	for _, other := range n.pairs {
		if kept(other) < kept(key) {
			key = other
		}
	}
	if kept(key) > 0.5 {
		return need{}
	}
	fewer := &relation{columns: n.columns, rows: n.rows * kept(key), width: n.width}
	for _, w := range n.spreadWays().ways {
		cost := driver.rows*(sendCost+wireCost*driver.width) + costOfJoin(input{driver.rows, 0}, p.inputOf(n.relation, w))
		fewer.add(w.under(cost, func(rows plan.Node) plan.Node {
			all, names := p.readAgain(*sent, Everything, driver.columns)
			keys := &plan.Project{Input: all, Columns: []*plan.Column{p.newColumn("key", key.near.Type())}, Exprs: []plan.Expr{plan.Rewriter{Columns: names}.Expr(key.near)}}
			return &plan.Filter{Input: rows, Condition: &plan.Subquery{
				Kind: plan.Any, Comparison: "=", Args: []plan.Expr{key.far}, Input: keys, Columns: slices.Clone(keys.Columns), Of: types.Of(types.Bool),
			}}
		}))
	}
	if len(fewer.ways) == 0 {
		return need{}
	}
	return need{relation: fewer, pairs: n.pairs, grouped: n.grouped}
}
