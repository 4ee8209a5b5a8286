package distribute

import (
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// sort orders rows in one place. Under a limit, each node sends only as many as could be wanted.
func (p *global) sort(n *plan.Sort) *relation {
	in := p.relation(n.Input)
	wanted, limited := wantedBy(n)
	if !limited {
		r := p.newRelation(n, in.rows)
		p.addUnspread(r, in, in.rows*sortCost, over(n))
		return r
	}
	r := p.newRelation(n, min(in.rows, float64(wanted)))
	p.addUnspread(r, in, in.rows*probeCost, over(n))
	if !slices.ContainsFunc(plan.Exprs(n), varies) {
		top := p.thinned(in, in.spreadWays().ways, in.columns, float64(wanted)*float64(p.Nodes), in.rows*probeCost,
			over(&plan.Sort{Keys: n.Keys, Limit: plan.Bigint(wanted)}))
		p.addUnspread(r, top, top.rows*probeCost, over(n))
	}
	return r
}

// wantedBy returns the rows that a sort skips and keeps together, if those are constants.
func wantedBy(n *plan.Sort) (rows int64, known bool) {
	counts := []plan.Expr{n.Limit}
	if n.Offset != nil {
		counts = append(counts, n.Offset)
	}
	values, constant := plan.Constants(counts)
	for _, v := range values {
		if v.IsNull() || v.Int() < 0 || v.Int() > math.MaxInt32 {
			return 0, false
		}
		rows += v.Int()
	}
	return rows, constant
}

// window brings each partition to one place. If only its first rows are wanted, each node sends only its own first.
func (p *global) window(n *plan.Window) *relation {
	in := p.relation(n.Input)
	r := p.newRelation(n, in.rows)
	if len(n.Measures) == 0 {
		p.apply(r, n, in, nil, nil)
		return r
	}
	keys := slices.DeleteFunc(slices.Clone(n.Measures[0].Over.PartitionBy), func(key plan.Expr) bool {
		return !isKey(key, in.columns) || slices.ContainsFunc(n.Measures, func(m *plan.Measure) bool { return !plan.Among(m.Over.PartitionBy, key) })
	})
	inputs := []*relation{in}
	if most, ranked := p.ranks[n.Measures[0].Column]; ranked && !slices.ContainsFunc(plan.Exprs(n), varies) {
		inputs = append(inputs, p.leading(n.Measures[0], most, in))
	}
	for _, in := range inputs {
		p.addUnspread(r, in, in.rows*sortCost, over(n))
		p.addKeyed(r, in, keys, in.rows*sortCost, over(n))
	}
	return r
}

// leading returns the ways in which each node keeps the rows that rank no lower than most among its own.
func (p *global) leading(ranking *plan.Measure, most int64, in *relation) *relation {
	partitions := 1.0
	for _, key := range ranking.Over.PartitionBy {
		partitions = min(partitions*p.distinct(key, in.rows), in.rows)
	}
	rows := p.partialGroups(in.rows, partitions) * float64(most)
	r := p.thinned(in, in.spreadWays().ways, in.columns, rows, in.rows*buildCost, func(input plan.Node) plan.Node {
		local := *ranking
		local.Column = p.newColumn("partial_"+ranking.Column.Name, ranking.Column.Of)
		ranked := &plan.Window{Input: input, Measures: []*plan.Measure{&local}}
		p.partial[ranked] = true
		return &plan.Filter{Input: ranked, Condition: plan.Apply("<=", local.Column, plan.Bigint(most))}
	})
	r.width = in.width
	return r
}

// noteRanks finds a filter's bound on the one ranking of a window just under it.
func (p *global) noteRanks(n *plan.Filter) {
	for _, e := range plan.Conjuncts(n.Condition) {
		call, ok := e.(*plan.Call)
		if !ok || !slices.Contains([]string{"=", "<", "<="}, call.Func.Name) {
			continue
		}
		bound, constant := call.Args[1].(*plan.Const)
		if !constant || !bound.Of.IsInteger() || bound.Value.IsNull() {
			continue
		}
		// The condition cannot fail, so it has sunk to just above the window.
		if window, ok := n.Input.(*plan.Window); ok && len(window.Measures) == 1 {
			if m := window.Measures[0]; m.Call.Func.Rank != nil && bare(call.Args[0]) == plan.Expr(m.Column) {
				p.ranks[m.Column] = max(bound.Value.Int(), 0)
			}
		}
	}
}
