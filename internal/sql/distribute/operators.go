package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// relation plans a subtree that depends on no enclosing query.
func (p *global) relation(n plan.Node) *relation {
	if p.planned[n] == nil {
		p.planned[n] = p.operator(n)
	}
	return p.planned[n]
}

func (p *global) operator(n plan.Node) *relation {
	if inBlock(n) {
		return p.block(n)
	}
	switch n := n.(type) {
	case *plan.Scan:
		return p.scan(n)
	case *plan.PartScan:
		return p.shipped(n, float64(p.PartRows(n.Part)))
	case *plan.CommonScan:
		return p.commonScan(n)
	case *plan.Operate:
		return p.operate(n)
	case *plan.Project, *plan.Filter, *plan.Unnest:
		return p.eachRow(n)
	case *plan.With:
		if !slices.ContainsFunc(n.Tables, func(t *plan.CommonTable) bool { return t.Recursive }) {
			return p.with(n)
		}
	}
	if len(plan.Subqueries(n)) > 0 {
		return p.unsplit(n)
	}
	switch n := n.(type) {
	case *plan.Join:
		if !n.Lateral {
			return p.outerJoin(n)
		}
		if n.Kind == ast.InnerJoin || n.Kind == ast.LeftJoin {
			return p.lateralJoin(n)
		}
	case *plan.Aggregate:
		return p.aggregate(n)
	case *plan.Window:
		return p.window(n)
	case *plan.Sort:
		if plan.IsScreen(n) || len(n.Keys) == 0 && n.Limit == nil && n.Offset == nil {
			return p.eachRow(n)
		}
		return p.sort(n)
	case *plan.SetOp:
		return p.setOp(n)
	}
	return p.unsplit(n)
}

// leastRows is the size for which a table is planned when every query is to be split.
const leastRows = 1000

func (p *global) scan(n *plan.Scan) *relation {
	rows := p.sizes.Of(n).Rows
	if n.ReadsTree() {
		return p.shipped(n, rows)
	}
	if p.Mode == Always {
		rows = max(rows, leastRows)
	}
	r := p.newRelation(n, rows)
	work := rows * (scanCost + byteCost*widthOf(n.Columns, nil))
	whole := func() plan.Node { return n }
	if !inSharedLake(n) {
		r.add(&way{place: onPrimary, cost: p.costAt(onPrimary, work), build: whole})
		return r
	}
	if p.Mode != Always || p.Nodes == 1 {
		r.add(&way{place: onEach, cost: work, build: whole})
	}
	if p.Nodes == 1 {
		return r
	}
	share := &way{place: spreadOut, cost: p.costAt(spreadOut, work)}
	keys := p.Bucketing(n)
	at := slices.IndexFunc(keys, func(key schema.PartitionKey) bool {
		return key.Width >= p.Nodes && slices.Contains(n.Fields, key.Column)
	})
	share.build = func() plan.Node {
		if p.shares[n] = nil; at >= 0 {
			p.shares[n] = &keys[at]
		}
		return n
	}
	if at >= 0 {
		share.spread = spreadBy(keys[at].Width, n.Columns[slices.Index(n.Fields, keys[at].Column)])
	}
	r.add(share)
	return r
}

// shipped plans rows that the primary has in a spool, which it can hand to any node as it is.
func (p *global) shipped(n plan.Node, rows float64) *relation {
	r := p.newRelation(n, rows)
	same := func() plan.Node { return n }
	r.add(&way{place: onPrimary, build: same})
	r.add(&way{place: onEach, cost: (primaryTax + 1) * rows * (sendCost + wireCost*widthOf(r.columns, nil)), build: same})
	return r
}

// eachRow plans an operator that takes the rows of its input one at a time.
func (p *global) eachRow(n plan.Node) *relation {
	in := p.relation(plan.Inputs(n)[0])
	r := p.newRelation(n, p.sizes.Over(n, planner.Estimate{Rows: in.rows}).Rows)
	var copies []pair
	if project, ok := n.(*plan.Project); ok {
		for i, e := range project.Exprs {
			copies = append(copies, pair{bare(e), project.Columns[i]})
		}
	}
	p.apply(r, n, in, p.needsOf(n, in.columns), copies)
	return r
}

// apply adds to r the ways to run such an operator over a relation. It makes the far side of each of some pairs from the near.
func (p *global) apply(r *relation, n plan.Node, in *relation, needs []need, copies []pair) {
	varies := len(needs) > 0 || slices.ContainsFunc(plan.Exprs(n), func(e plan.Expr) bool {
		return plan.Contains(e, plan.IsVolatile) || plan.Contains(e, plan.IsSubquery)
	})
	add := func(w *way) {
		if w.spread = w.spread.knowing(copies); varies {
			w.once()
		}
		r.add(w)
	}
	if len(needs) == 0 {
		work := in.rows * costOfExprs(n)
		for _, w := range in.ways {
			add(w.under(p.costAt(w.place, work), over(n)))
		}
		return
	}
	for _, m := range p.meetings(in, needs) {
		add(&way{place: m.place, spread: m.spread, cost: m.cost, build: func() plan.Node {
			rows, built := m.build()
			return plan.Rebuild(n, []plan.Node{rows}, supplying(needs, built).Expr)
		}})
	}
}

func unchanged(e plan.Expr) plan.Expr { return e }

// over returns what puts a copy of an operator over another input.
func over(n plan.Node) func(plan.Node) plan.Node {
	return func(input plan.Node) plan.Node { return plan.Rebuild(n, []plan.Node{input}, unchanged) }
}

// unsplit plans any operator: all that it reads is brought to one place.
func (p *global) unsplit(n plan.Node) *relation {
	needs := p.needsUnder(n, nil)
	rows := p.sizes.Of(n).Rows
	if len(needs) > 0 && !plan.AtMostOneRow(n) {
		rows = slices.MaxFunc(needs, func(a, b need) int { return int(a.rows - b.rows) }).rows
	}
	r := p.newRelation(n, rows)
	for _, at := range []place{onPrimary, onOne} {
		w, served := &way{place: at}, make([]*way, len(needs))
		for i, input := range needs {
			served[i] = p.bring(input.relation, at, spread{})
			w.cost += served[i].cost + p.costAt(at, input.rows*buildCost)
		}
		if at == onOne && isConstant(n) {
			w.place = onEach
		}
		w.build = func() plan.Node { return supplying(needs, buildAll(served)).Node(n) }
		r.add(w)
	}
	return r
}

func buildAll(ways []*way) []plan.Node {
	built := make([]plan.Node, len(ways))
	for i, w := range ways {
		built[i] = w.build()
	}
	return built
}

// addUnspread adds the ways in which an operator sees all of its input in one place.
func (p *global) addUnspread(r, in *relation, work float64, operator func(plan.Node) plan.Node) {
	for _, at := range []place{onPrimary, onOne} {
		if len(in.ways) > 0 && p.suits(at, in, nil) {
			r.add(p.bring(in, at, spread{}).under(p.costAt(at, work), operator).once())
		}
	}
}

// addKeyed adds the ways in which it sees together only the rows that agree in some keys.
// It spreads nothing that was whole, since such rows may be in an order that matters.
func (p *global) addKeyed(r, in *relation, keys []plan.Expr, work float64, operator func(plan.Node) plan.Node) {
	if in = in.spreadWays(); len(in.ways) == 0 || len(keys) == 0 {
		return
	}
	for _, w := range append(in.ways, p.bring(in, spreadOut, spreadBy(0, p.spreading(keys, in.rows)...))) {
		if w.spread.within(keys) {
			keyed := w.under(p.costAt(spreadOut, work)*p.crowding(w.spread), operator)
			// Under grouping sets, a column that equalled a key may become NULL.
			keyed.spread = w.spread.keeping(func(equal []plan.Expr) []plan.Expr {
				return slices.DeleteFunc(slices.Clone(equal), func(e plan.Expr) bool {
					return !slices.ContainsFunc(keys, func(key plan.Expr) bool { return plan.Equal(bare(key), e) })
				})
			})
			r.add(keyed)
		}
	}
}

// crowding is how many times its share of the rows the busiest node has, when keys have too few values to go round.
func (p *global) crowding(s spread) float64 {
	values := 1.0
	for _, equal := range s.keys {
		values *= p.distinct(equal[0], fewRows)
	}
	return max(float64(p.Nodes)/values, 1)
}

// thinned returns the ways in which each node runs an operator on its own share, to leave fewer rows for a later one.
func (p *global) thinned(in *relation, ways []*way, columns []*plan.Column, rows, work float64, operator func(plan.Node) plan.Node) *relation {
	r := &relation{columns: columns, rows: min(rows, in.rows), width: widthOf(columns, nil)}
	for _, w := range ways {
		r.add(w.under(p.costAt(spreadOut, work), func(input plan.Node) plan.Node {
			n := operator(input)
			p.partial[n] = true
			return n
		}))
	}
	return r
}
