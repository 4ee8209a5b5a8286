package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
)

func (p *global) aggregate(n *plan.Aggregate) *relation {
	if p.partial[n] {
		return p.firstHalf(n)
	}
	r := p.grouping(n)
	if merge := p.early(n); merge != nil {
		for _, w := range p.grouping(merge).ways {
			r.add(w)
		}
	}
	return r
}

func (p *global) grouping(n *plan.Aggregate) *relation {
	in := p.relation(n.Input)
	groups := p.groups(n.Keys, in)
	r := p.newRelation(n, groups*float64(max(len(n.Sets)/2, 1)))
	inputs := []*relation{in}
	if args := distinctArguments(n); args != nil {
		inputs = append(inputs, p.deduplicated(in, slices.Concat(n.Keys, args)))
	}
	for _, in := range inputs {
		gathered := in
		if halves := p.split(n); halves != nil {
			made := p.partialGroups(in.rows, groups)
			partial := p.thinned(in, p.splittable(n, in), halves.partial.Output(), made, workOf(n, in.rows, made), over(halves.partial))
			p.addGrouped(r, partial, partial, halves.merge)
			if len(partial.ways) > 0 { // Halves waste little if the estimate is wrong, and gathering every row may waste much.
				gathered = in.only(func(w *way) bool { return w.place != spreadOut })
			}
		}
		p.addGrouped(r, in, gathered, n)
	}
	return r
}

func (p *global) groups(keys []*plan.Column, in *relation) float64 {
	return max(p.sizes.Groups(keys, planner.Estimate{Rows: in.rows}).Rows, 1)
}

func workOf(n *plan.Aggregate, rows, groups float64) float64 {
	each := probeCost + testCost*float64(len(n.Measures)+len(n.Keys))
	for _, m := range n.Measures {
		if m.Distinct || len(m.OrderBy) > 0 {
			each += buildCost
		}
	}
	return (rows*each + groups*2*buildCost) * float64(max(len(n.Sets), 1))
}

// addGrouped adds the ways in which each group is computed in one place. Only the ways of gathered bring all groups to the same.
func (p *global) addGrouped(r, in, gathered *relation, n *plan.Aggregate) {
	work := workOf(n, in.rows, r.rows)
	p.addUnspread(r, gathered, work, over(n))
	keys := slices.Clone(n.Keys)
	for _, set := range n.Sets { // In the others a key becomes NULL.
		keys = slices.DeleteFunc(keys, func(key *plan.Column) bool { return !slices.Contains(set, key) })
	}
	p.addKeyed(r, in, plan.AsExprs(keys), work, over(n))
}

// distinctArguments returns the columns that the measures read, if none of them minds a repeated row.
func distinctArguments(n *plan.Aggregate) (args []*plan.Column) {
	for _, m := range n.Measures {
		if !m.Distinct || m.Filter != nil || len(m.OrderBy) > 0 || len(m.Args) != 1 {
			return nil
		}
		column, ok := m.Args[0].(*plan.Column)
		if !ok {
			return nil
		}
		args = append(args, column)
	}
	return args
}

// deduplicated returns the ways in which each node drops its own repeats of some columns.
func (p *global) deduplicated(in *relation, columns []*plan.Column) *relation {
	distinct := &plan.Aggregate{}
	for _, c := range columns {
		if !slices.Contains(distinct.Keys, c) {
			distinct.Keys = append(distinct.Keys, c)
		}
	}
	rows := p.partialGroups(in.rows, p.groups(distinct.Keys, in))
	return p.thinned(in, in.spreadWays().ways, distinct.Keys, rows, workOf(distinct, in.rows, rows), over(distinct))
}

// halves is an aggregate that each node runs on its own rows, and one that merges their results.
type halves struct{ partial, merge *plan.Aggregate }

// split returns nil if some measure cannot be computed in halves.
func (p *global) split(n *plan.Aggregate) *halves {
	h := &halves{&plan.Aggregate{Keys: n.Keys}, &plan.Aggregate{Keys: n.Keys, Sets: n.Sets, Groupings: n.Groupings}}
	for _, m := range n.Measures {
		phases, ok := function.Split(m.Call)
		if !ok || len(m.OrderBy) > 0 || len(phases.Partial) > 1 && slices.ContainsFunc(plan.Exprs(n), varies) {
			return nil
		}
		merge := &plan.Measure{Column: m.Column, Call: phases.Merge}
		for _, call := range phases.Partial {
			part := *m
			part.Call, part.Column = call, p.newColumn("partial_"+call.Func.Name, call.Result)
			h.partial.Measures, merge.Args = append(h.partial.Measures, &part), append(merge.Args, part.Column)
		}
		h.merge.Measures = append(h.merge.Measures, merge)
	}
	return h
}

func varies(e plan.Expr) bool { return plan.Contains(e, plan.IsVolatile) }

// splittable returns the ways over which an aggregate can run in halves. With DISTINCT, no two nodes may count one value.
func (p *global) splittable(n *plan.Aggregate, in *relation) []*way {
	in = in.spreadWays()
	first := slices.IndexFunc(n.Measures, func(m *plan.Measure) bool { return m.Distinct })
	if first < 0 || len(in.ways) == 0 {
		return in.ways
	}
	arg := n.Measures[first].Args[0]
	if n.Sets != nil || !isKey(arg, in.columns) || plan.Contains(arg, plan.CanFail) {
		return nil
	}
	return slices.DeleteFunc(append(in.ways, p.bring(in, spreadOut, spreadBy(0, arg))), func(w *way) bool {
		return slices.ContainsFunc(n.Measures, func(m *plan.Measure) bool {
			return m.Distinct && !w.spread.within(append(plan.AsExprs(n.Keys), m.Args[0]))
		})
	})
}
