package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// with admits only tables that may be computed any number of times, and whose rows, if kept, last for the whole run.
func (p *router) with(n *plan.With, req request) *route {
	var inputs []*route
	for _, t := range n.Tables {
		if hasEffects(t.Body.Input) || plan.Correlated(t.Body.Input) && (!t.Streams() || !readsDirectly(n.Input, t)) {
			return nil
		}
		body := p.body(t)
		if body == nil {
			return nil
		}
		if t.Streams() { // Its reader pays.
			p.commons[t.ID], body = *body, &route{node: body.node}
		} else {
			p.commons[t.ID], body.setup = route{rows: body.rows, cost: body.rows, loose: body.loose}, body.cost
		}
		inputs = append(inputs, body)
	}
	return p.over(n, append(inputs, p.route(n.Input, req))...)
}

func (p *router) body(t *plan.CommonTable) *route {
	if !t.Recursive {
		return p.route(t.Body.Input, request{})
	}
	union, ok := t.Body.Input.(*plan.SetOp)
	if !ok || !slices.Equal(union.Columns, t.Body.Columns) || !readsDirectly(union.Branches[1].Input, t) {
		return nil
	}
	first := p.route(union.Branches[0].Input, request{})
	if first == nil {
		return nil
	}
	p.commons[t.ID] = route{rows: first.rows, cost: first.rows}
	rounds := p.route(union.Branches[1].Input, request{})
	if rounds == nil {
		return nil
	}
	rounds.rows, rounds.cost, rounds.loose = rounds.rows*fewRows, rounds.cost*fewRows, true
	marked := *union
	marked.Recurs = t.ID
	return p.over(&marked, first, rounds)
}

// readsDirectly reports whether n reads t outside of any subquery or WITH, whose rows might be kept from one round to the next.
func readsDirectly(n plan.Node, t *plan.CommonTable) bool {
	switch n := n.(type) {
	case *plan.CommonScan:
		return n.Table.ID == t.ID
	case *plan.With:
		return false
	}
	return slices.ContainsFunc(plan.Inputs(n), func(input plan.Node) bool { return readsDirectly(input, t) })
}

func (p *router) commonScan(n *plan.CommonScan, req request) *route {
	r, defined := p.commons[n.Table.ID]
	if !defined {
		return nil
	}
	r.node = plan.Rebuild(n, nil, nil)
	return p.filter(&r, req.conditions)
}
