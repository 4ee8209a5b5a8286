package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// bring returns the cheapest way to have r in a place, and spread as asked, with an exchange if need be.
// It is nil only if r has no ways.
func (p *global) bring(r *relation, to place, s spread) (best *way) {
	var source *way
	least := 0.0
	for _, w := range r.ways {
		if w.is(to, s) {
			best = cheaper(best, w)
			continue
		}
		if w.place == onPrimary && to == spreadOut { // The primary routes no rows.
			w = p.move(r, w, onOne, spread{})
		}
		if cost := w.cost + p.costOfMove(r, w, to); source == nil || cost < least {
			source, least = w, cost
		}
	}
	if source == nil || best != nil && best.cost <= least {
		return best
	}
	return p.move(r, source, to, s)
}

// move ends a step with w, and reads its rows in another place.
func (p *global) move(r *relation, w *way, to place, s spread) *way {
	s = s.exactly()
	moved := &way{place: to, spread: s, cost: w.cost + p.costOfMove(r, w, to)}
	if to == onOne {
		moved.place = onEach
	}
	moved.build = func() plan.Node {
		from := p.send(r, w, s)
		if to != spreadOut {
			return p.read(from, Everything, r.columns)
		}
		return p.readShare(from, r.columns)
	}
	return moved
}

// send ends a step with w, and routes its rows if s has keys.
func (p *global) send(r *relation, w *way, s spread) *Step {
	rows := &plan.Project{Input: w.build(), Columns: slices.Clone(r.columns), Exprs: plan.AsExprs(r.columns)}
	var route *Route
	if len(s.keys) > 0 {
		route = &Route{Buckets: s.buckets}
		for _, equal := range s.keys {
			route.Keys = append(route.Keys, equal[0])
		}
		key := route.Keys[0]
		if s.buckets == 0 {
			key = &plan.Call{Call: function.Hash(plan.TypesOf(route.Keys)), Args: route.Keys}
		}
		rows.Columns, rows.Exprs = append(rows.Columns, p.newColumn("route", key.Type())), append(rows.Exprs, key)
	}
	step := p.finishStep(rows, w.place, r)
	step.Route = route
	return step
}

var sites = [...]Site{onPrimary: Primary, onOne: OneNode, onEach: OneNode, spreadOut: AllNodes}

func (p *global) finishStep(root plan.Node, at place, r *relation) *Step {
	step := &Step{Query: &plan.Query{Branch: plan.Branch{Input: root, Columns: slices.Clone(root.Output())}}, Site: sites[at], Rows: r.rows}
	p.steps = append(p.steps, step)
	return step
}

// read returns a scan of a step's rows, under these names for its columns.
func (p *global) read(from *Step, of Portion, columns []*plan.Column) *plan.PartScan {
	p.lastID++
	scan := &plan.PartScan{Part: &plan.Part{ID: p.lastID, Query: from.Query, Read: true}, Columns: slices.Clone(columns)}
	p.reads[scan.Part] = &Read{Part: scan.Part, From: from, Of: of}
	return scan
}

// readShare returns a scan that gives each of a step's rows to one slot.
func (p *global) readShare(from *Step, columns []*plan.Column) *plan.PartScan {
	if from.Route == nil {
		return p.read(from, Own, columns)
	}
	return p.read(from, Routed, columns)
}

// readAgain is read under new names, since the old may be in use. It also returns the new name of each column.
func (p *global) readAgain(from *Step, of Portion, columns []*plan.Column) (*plan.PartScan, map[*plan.Column]plan.Expr) {
	names, fresh := map[*plan.Column]plan.Expr{}, make([]*plan.Column, len(columns))
	for i, c := range columns {
		fresh[i] = p.newColumn(c.Name, c.Of)
		names[c] = fresh[i]
	}
	return p.read(from, of, fresh), names
}
