package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// semijoins joins relations, and with them the distinct rows of each IN or EXISTS for which that is cheaper than testing it.
//
//	before: Filter(a in (select b ...), Scan(a))
//	after:  Join(Aggregate(by b, ...), Scan(a) by the key a = b)
func (p *router) semijoins(relations []relation, req request) *route {
	best := p.join(relations, req)
	for i := len(req.conditions) - 1; i >= 0; i-- {
		s, ok := req.conditions[i].(*plan.Subquery)
		if !ok {
			continue
		}
		rows, equalities := asRelation(s)
		if rows == nil {
			continue
		}
		more, rest := append(slices.Clone(relations), relation{node: rows}), req
		rest.conditions = slices.Concat(req.conditions[:i], equalities, req.conditions[i+1:])
		if joined := p.join(more, rest); joined != nil && (best == nil || joined.costOf(req.limit) < best.costOf(req.limit)) {
			best, relations, req = joined, more, rest
		}
	}
	return best
}

// asRelation returns distinct rows, of which one meets the equalities just if s is true; nil if there are none such.
func asRelation(s *plan.Subquery) (_ plan.Node, equalities []plan.Expr) {
	input, keys := s.Input, s.Columns
	switch {
	case s.Kind == plan.Exists && !hasEffects(input):
		input, keys, equalities = decorrelated(input)
	case s.Kind == plan.Any && s.Comparison == "=":
		for i, arg := range s.Args {
			equalities = append(equalities, plan.Apply("=", arg, keys[i]))
		}
	}
	if equalities == nil || slices.Contains(equalities, nil) {
		return nil, nil
	}
	distinct := &plan.Aggregate{Input: input}
	for _, key := range keys {
		if !slices.Contains(distinct.Keys, key) {
			distinct.Keys = append(distinct.Keys, key)
		}
	}
	return distinct, equalities
}

// decorrelated takes out of the query of an EXISTS the equalities between its columns and those
// of enclosing queries. It returns none unless that leaves the query uncorrelated.
func decorrelated(n plan.Node) (_ plan.Node, keys []*plan.Column, equalities []plan.Expr) {
	if project, ok := n.(*plan.Project); ok {
		return decorrelated(project.Input)
	}
	filter, ok := n.(*plan.Filter)
	if !ok {
		return nil, nil, nil
	}
	own := filter.Output()
	var others []plan.Expr
	for _, condition := range plan.Conjuncts(filter.Condition) {
		subject, value, op := restrictor{own}.sides(condition)
		_, ofColumn := withoutHarmlessCasts(value).(*plan.Column)
		if key, ok := withoutHarmlessCasts(subject).(*plan.Column); ok && op == "=" && ofColumn && slices.Contains(own, key) {
			keys, equalities = append(keys, key), append(equalities, condition)
		} else {
			others = append(others, condition)
		}
	}
	if n = filter.Input; others != nil {
		n = &plan.Filter{Input: n, Condition: plan.Logic(plan.And, others...)}
	}
	if plan.Correlated(n) {
		return nil, nil, nil
	}
	return n, keys, equalities
}
