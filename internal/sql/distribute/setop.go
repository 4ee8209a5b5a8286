package distribute

import "github.com/tarn-db/tarn/internal/sql/plan"

// setOp leaves the branches of UNION ALL where they are. For the others, equal rows must meet.
func (p *global) setOp(n *plan.SetOp) *relation {
	var branches []*relation
	var rows float64
	for _, b := range n.Branches {
		in := p.relation(b.Input)
		branches, rows = append(branches, in), rows+in.rows
	}
	r, work := p.newRelation(n, rows), 0.0
	plain := n.Op == "union" && n.All
	if !plain {
		work = rows * buildCost
	}
	for _, at := range []place{onPrimary, onOne, spreadOut} {
		w, served := &way{place: at, cost: p.costAt(at, work)}, make([]*way, len(branches))
		if at == spreadOut && (p.Nodes == 1 || !plain && len(n.Columns) == 0) {
			continue
		}
		for i, in := range branches {
			var s spread
			if at == spreadOut && !plain {
				s, w.spread = p.spreadAs(n.Columns, n.Branches[i].Columns), spreadBy(0, plan.AsExprs(n.Columns)...)
			}
			if served[i] = p.bring(in, at, s); !n.All && len(n.Columns) > 0 {
				served[i] = cheaper(served[i], p.bring(p.deduplicated(in, n.Branches[i].Columns), at, s))
			}
			w.cost += served[i].cost
		}
		w.build = func() plan.Node { return plan.Rebuild(n, buildAll(served), unchanged) }
		r.add(w)
	}
	return r
}

// spreadAs returns a spread by the columns of a branch, hashed as those of the result are.
func (p *global) spreadAs(result, branch []*plan.Column) spread {
	keys := plan.AsExprs(branch)
	for i, c := range result {
		if _, alike := pairOf(c, branch[i]); !alike {
			keys[i] = plan.Convert(branch[i], c.Of)
		}
	}
	return spreadBy(0, keys...)
}
