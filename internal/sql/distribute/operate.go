package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// bodyCost is that of a table operator's Go body, of which nothing is known.
const bodyCost = 100

// operate ends a step with a table operator's body, wherever its input may be. Its dimensions are sent to each run.
func (p *global) operate(n *plan.Operate) *relation {
	in := p.relation(n.Input.Input)
	r := p.newRelation(n, in.rows)
	for _, w := range p.placesOf(n, in) {
		after, of := &way{place: w.place, cost: w.cost + p.costAt(w.place, in.rows*bodyCost)}, Everything
		switch w.place {
		case spreadOut:
			of = Own
		case onOne:
			after.place = onEach
		}
		after.build = func() plan.Node {
			inputs := []plan.Node{w.build()}
			for _, dimension := range n.Dimensions {
				inputs = append(inputs, p.broadcast(dimension))
			}
			return p.read(p.finishStep(plan.Rebuild(n, inputs, unchanged), w.place, r), of, n.Columns)
		}
		r.add(after)
	}
	return r
}

// placesOf returns the ways to have a body's input.
func (p *global) placesOf(n *plan.Operate, in *relation) []*way {
	ways := []*way{p.bring(in, onOne, spread{})}
	if !n.Analytic && p.suits(onPrimary, in, nil) {
		ways = append(ways, p.bring(in, onPrimary, spread{}))
	}
	shared, keys := in.spreadWays(), plan.AsExprs(n.PartitionBy)
	if n.Whole || len(shared.ways) == 0 {
		return ways
	}
	if len(keys) == 0 {
		return append(ways, shared.ways...)
	}
	shared.ways = append(shared.ways, p.bring(shared, spreadOut, spreadBy(0, keys...)))
	return append(ways, shared.only(func(w *way) bool { return w.spread.within(keys) }).ways...)
}

// broadcast ends a step with the rows of a branch, and returns a scan of them all.
func (p *global) broadcast(b plan.Branch) *plan.PartScan {
	r := *p.relation(b.Input)
	r.columns = b.Columns
	var best *way
	for _, w := range r.ways {
		best = cheaper(best, w)
	}
	return p.read(p.send(&r, best, spread{}), Everything, b.Columns)
}

func needsAnalyticGroup(root plan.Node) bool {
	return slices.ContainsFunc(plan.Operators(root), func(n *plan.Operate) bool { return n.Analytic })
}
