package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// opaqueProject passes on what is asked of the columns that n only renames.
func (p *router) opaqueProject(n *plan.Project, req request) *route {
	renamed := map[*plan.Column]plan.Expr{}
	var computed []*plan.Column
	for i, c := range n.Columns {
		if source, ok := n.Exprs[i].(*plan.Column); !ok {
			computed = append(computed, c)
		} else if source != c {
			renamed[c] = source
		}
	}
	if slices.ContainsFunc(req.order, func(key plan.SortKey) bool { return plan.Reads(key.Expr, computed) }) {
		return nil
	}
	var above []plan.Expr
	above, req.conditions = split(req.conditions, func(e plan.Expr) bool { return plan.Reads(e, computed) })
	return p.filter(p.over(n, p.route(n.Input, req.through(renamed))), above)
}

// through returns the request with expressions in place of some columns.
func (req request) through(columns map[*plan.Column]plan.Expr) request {
	req.conditions, req.order = slices.Clone(req.conditions), slices.Clone(req.order)
	for i, condition := range req.conditions {
		req.conditions[i] = substitute(condition, columns)
	}
	for i, key := range req.order {
		req.order[i].Expr = substitute(key.Expr, columns)
	}
	return req
}

// sort chooses between sorting the rows and reading them in order.
func (p *router) sort(n *plan.Sort, req request) *route {
	limited := n.Limit != nil || n.Offset != nil
	below, above := request{conditions: req.conditions, limit: req.limit}, []plan.Expr(nil)
	if limited {
		below, above = request{limit: rowsWanted(n)}, req.conditions
	}
	var best *route
	if len(n.Keys) > 0 {
		if input := p.route(n.Input, request{conditions: below.conditions}); input != nil {
			if best = p.over(n, input); best != nil {
				best.cost += input.rows
				best.setup = best.cost
			}
		}
	}
	below.order = n.Keys
	if ordered := p.route(n.Input, below); ordered != nil {
		if limited {
			stopped := *ordered
			stopped.cost = ordered.costOf(below.limit)
			ordered = p.over(&plan.Sort{Limit: n.Limit, Offset: n.Offset}, &stopped)
		}
		best = cheaper(ordered, best, req.limit)
	}
	return p.filter(best, above)
}

// rowsWanted estimates how many rows a sort reads of an ordered input; 0 for all.
func rowsWanted(n *plan.Sort) (rows float64) {
	if n.Limit == nil {
		return 0
	}
	for _, count := range [...]plan.Expr{n.Limit, n.Offset} {
		if constant, ok := count.(*plan.Const); ok {
			rows += float64(constant.Value.Int())
		} else if count != nil {
			rows += fewRows
		}
	}
	return max(rows, 1)
}

func (p *router) aggregate(n *plan.Aggregate, req request) *route {
	if n.Sets != nil {
		return nil
	}
	measures := n.Output()[len(n.Keys):]
	above, below := split(req.conditions, func(e plan.Expr) bool { return len(n.Keys) == 0 || plan.Reads(e, measures) || plan.SeesSpelling(e) })
	var best *route
	if input := p.route(n.Input, request{conditions: below}); input != nil {
		if best = p.over(n, input); best != nil {
			best.setup = best.cost
		}
	}
	return p.filter(cheaper(p.extremes(n), best, 0), above)
}

// window lets a condition go first if it keeps or drops whole partitions.
func (p *router) window(n *plan.Window, req request) *route {
	_, varying := split(n.Output(), func(c *plan.Column) bool {
		return !slices.ContainsFunc(n.Measures, func(m *plan.Measure) bool { return !slices.Contains(m.Over.PartitionBy, plan.Expr(c)) })
	})
	above, below := split(req.conditions, func(e plan.Expr) bool { return plan.Reads(e, varying) || plan.SeesSpelling(e) })
	r := p.over(n, p.route(n.Input, request{conditions: below}))
	if r != nil {
		r.cost += r.rows * float64(len(n.Measures))
		r.setup = r.cost
	}
	return p.filter(r, above)
}

// extremes finds each min and max as the first row of an ordered read, if n computes nothing else.
func (p *router) extremes(n *plan.Aggregate) (all *route) {
	if len(n.Keys) > 0 || slices.ContainsFunc(n.Measures, func(m *plan.Measure) bool {
		return m.Call.Func.Name != "min" && m.Call.Func.Name != "max" || m.Filter != nil
	}) || hasEffects(n) {
		return nil
	}
	for _, m := range n.Measures {
		first := p.route(n.Input, request{
			conditions: []plan.Expr{plan.Logic(plan.Not, plan.Logic(plan.IsNull, m.Args[0]))},
			order:      []plan.SortKey{{Expr: m.Args[0], Descending: m.Call.Func.Name == "max"}},
			limit:      1,
		})
		if first == nil {
			return nil
		}
		stopped := *first
		stopped.cost = first.costOf(1)
		one := p.over(&plan.Aggregate{Measures: []*plan.Measure{m}}, p.over(&plan.Sort{Limit: plan.Bigint(1)}, &stopped))
		if all != nil {
			one = nested(ast.InnerJoin, all, one)
		}
		if all = one; all == nil {
			return nil
		}
	}
	return all
}

func (p *router) union(n *plan.SetOp, req request) *route {
	if n.Op != "union" {
		return nil
	}
	branches := make([]*route, len(n.Branches))
	for i, b := range n.Branches {
		columns := map[*plan.Column]plan.Expr{}
		for at, c := range n.Columns {
			columns[c] = b.Columns[at]
		}
		branches[i] = p.route(b.Input, req.through(columns))
	}
	all := p.over(&plan.SetOp{Op: n.Op, All: true, Branches: n.Branches, Columns: n.Columns}, branches...)
	if n.All {
		return all
	}
	distinct := p.over(&plan.Aggregate{Keys: n.Columns}, all)
	if distinct != nil {
		distinct.setup = distinct.cost
	}
	return distinct
}
