package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// ForRows returns a copy of q for the row executor: with an access for each scan, joins in the order
// that they run, conditions beside their scans, and no sort that an index makes needless. It returns nil if a
// worker would do better, or some operator is not one that supports accepts. Scans with paths need statistics.
func ForRows(q *plan.Query, supports func(plan.Node) bool) *plan.Query {
	q, _, _ = forRows(q, supports)
	return q
}

// forRows also returns the costs that it compared, which are 0 if it made no choice or no plan.
func forRows(q *plan.Query, supports func(plan.Node) bool) (_ *plan.Query, byRow, onWorker float64) {
	if !mayRunByRow(q.Input) {
		return nil, 0, 0
	}
	q = workingCopy(q)
	Prune(q)
	if !isPlain(q.Input) {
		onWorker = costOnWorker(q)
		best := chooseRoute(q, onWorker)
		if best == nil {
			return nil, 0, 0
		}
		byRow = best.cost
	}
	runs := true
	plan.Walk(q.Input, func(n plan.Node) { runs = runs && supports(n) })
	if !runs {
		return nil, 0, 0
	}
	return q, byRow, onWorker
}

// isPlain reports whether n only computes rows from constants, which leaves nothing to choose.
func isPlain(n plan.Node) bool {
	switch n.(type) {
	case *plan.Values, *plan.Project, *plan.Filter:
		inputs := plan.Inputs(n)
		return plan.Subqueries(n) == nil && (inputs == nil || isPlain(inputs[0]))
	}
	return false
}

// chooseRoute replaces q's operators by the cheapest that do the same. It returns nil if none is within the budget.
func chooseRoute(q *plan.Query, budget float64) *route {
	p := &router{sizes: NewEstimator(q.Input), uses: countUses(q), subqueries: map[*plan.Subquery]*routedSubquery{}, commons: map[int]route{}}
	best := p.route(q.Input, request{})
	if best == nil || best.cost > budget {
		return nil
	}
	// An attempt that gave way would have used up values of a sequence, so such a one has no budget.
	// Where a wrong guess could then be quadratic, the calls are left to be cut out.
	switch q.Input = best.node; {
	case !plan.Uses(q.Input, callsCoordinator):
		q.Budget = int64(budget)
	case best.loose && hasLoop(q.Input):
		return nil
	}
	Prune(q)
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if a := scan.Access; a != nil && !scan.Table.System {
			a.Fetch = lacksColumn(scan, a.Index, func(*plan.Column) bool { return true })
			if a.Fetch && !scan.Table.InBFS() {
				best = nil
			}
		}
	})
	return best
}

// hasLoop reports whether anything under root is run for each row of something else.
func hasLoop(root plan.Node) (found bool) {
	plan.Walk(root, func(n plan.Node) {
		join, ok := n.(*plan.Join)
		union, _ := n.(*plan.SetOp)
		found = found || union != nil && union.Recurs != 0 || ok && !plan.AtMostOneRow(join.Left) ||
			slices.ContainsFunc(plan.Subqueries(n), func(s *plan.Subquery) bool { return plan.Correlated(s.Input) })
	})
	return found
}

// workingCopy returns a copy of q with the body of a common table in the place of its only
// reader, and calls of the coordinator postponed.
func workingCopy(q *plan.Query) *plan.Query {
	inlined := map[int]*plan.CommonTable{}
	r := plan.Rewriter{After: postponeCalls}
	r.Before = func(n plan.Node) plan.Node {
		switch n := n.(type) {
		case *plan.With:
			var kept []*plan.CommonTable
			for _, t := range n.Tables {
				if t.Readers == 1 && !t.Recursive && !hasEffects(t.Body.Input) {
					inlined[t.ID] = t
				} else if t.Readers > 0 {
					kept = append(kept, t)
				}
			}
			if kept == nil {
				return r.Node(n.Input)
			}
			if len(kept) < len(n.Tables) {
				return r.Node(&plan.With{Tables: kept, Input: n.Input})
			}
		case *plan.CommonScan:
			if t := inlined[n.Table.ID]; t != nil {
				body := r.Node(t.Body.Input)
				if t.Materialized != nil && *t.Materialized {
					body = &plan.Sort{Input: body, Offset: plan.Bigint(0)} // No condition passes it.
				}
				return &plan.Project{Input: body, Columns: slices.Clone(n.Columns), Exprs: plan.AsExprs(n.Sources)}
			}
		}
		return nil
	}
	return r.Query(q)
}

// request is what an operator's reader wants of it.
type request struct {
	conditions []plan.Expr // None varies. They may read columns of enclosing queries, and of a join's other side.
	order      []plan.SortKey
	limit      float64 // How many rows will be read; 0 for all.
}

// route is one way to meet a request.
type route struct {
	node  plan.Node
	rows  float64
	cost  float64
	setup float64 // The part of cost that comes before the first row.
	loose bool    // What it reads grows with some table.
}

// costOf returns the cost of the first rows, or of all if limit is 0.
func (r *route) costOf(limit float64) float64 {
	if limit == 0 {
		return r.cost
	}
	if r.loose {
		const badLuck = 4 // The wanted rows may all lie at the far end.
		limit *= badLuck
	}
	return r.setup + (r.cost-r.setup)*min(limit/max(r.rows, 1), 1)
}

// cheaper prefers a if they cost the same. Either may be nil.
func cheaper(a, b *route, limit float64) *route {
	if a == nil || b != nil && b.costOf(limit) < a.costOf(limit) {
		return b
	}
	return a
}

// maxEffort bounds the requests that are weighed for one query, which nesting could make exponential.
const maxEffort = 5000

// router searches for routes. Its methods leave what they are given alone, and return nil where there is none.
type router struct {
	sizes      *Estimator
	uses       uses
	subqueries map[*plan.Subquery]*routedSubquery
	commons    map[int]route // What it takes to read each common table once.
	effort     int
}

func (p *router) route(n plan.Node, req request) *route {
	if p.effort++; p.effort > maxEffort {
		return nil
	}
	switch n := n.(type) {
	case *plan.Scan:
		return p.scan(n, req)
	case *plan.Filter, *plan.Join:
		return p.block(n, req)
	case *plan.Project:
		if isTransparent(n) {
			return p.block(n, req)
		}
		return p.opaqueProject(n, req)
	case *plan.Lock:
		return p.over(n, p.route(n.Input, req))
	case *plan.With:
		return p.with(n, req)
	case *plan.Sort:
		if plan.IsScreen(n) {
			return p.screen(n, req)
		}
	case *plan.Values:
		if len(req.order) > 0 && len(n.Rows) > 1 {
			return nil
		}
		return p.filter(p.over(n), req.conditions)
	}
	if len(req.order) > 0 {
		return nil
	}
	switch n := n.(type) {
	case *plan.PartScan:
		return p.filter(p.over(n), req.conditions)
	case *plan.CommonScan:
		return p.commonScan(n, req)
	case *plan.Window:
		return p.window(n, req)
	case *plan.Sort:
		return p.sort(n, req)
	case *plan.Aggregate:
		return p.aggregate(n, req)
	case *plan.SetOp:
		return p.union(n, req)
	case *plan.Unnest:
		made := n.Output()[len(n.Input.Output()):]
		above, below := split(req.conditions, func(e plan.Expr) bool { return plan.Reads(e, made) })
		return p.filter(p.over(n, p.route(n.Input, request{conditions: below})), above)
	}
	return nil
}

// over returns the route of n, with a route for each of its subqueries, over the routes of its inputs.
func (p *router) over(n plan.Node, inputs ...*route) *route {
	if slices.Contains(inputs, nil) {
		return nil
	}
	r := &route{}
	nodes, sizes := make([]plan.Node, len(inputs)), make([]Estimate, len(inputs))
	evaluations := 1.0
	for i, input := range inputs {
		nodes[i], sizes[i].Rows = input.node, input.rows
		r.cost, r.setup, r.loose = r.cost+input.cost, r.setup+input.setup, r.loose || input.loose
		evaluations = max(evaluations, input.rows)
	}
	r.rows = p.sizes.Over(n, sizes...).Rows
	switch n.(type) {
	case *plan.Values, *plan.PartScan, *plan.Unnest:
		r.cost += r.rows
	}
	for _, s := range plan.Subqueries(n) {
		switch routed := p.subquery(s); {
		case routed == nil:
			return nil
		case routed.correlated:
			r.cost, r.loose = r.cost+evaluations*routed.cost, r.loose || routed.loose
		default:
			r.cost, r.setup = r.cost+routed.cost, r.setup+routed.cost
		}
	}
	r.node = plan.Rebuild(n, nodes, p.routedExpr)
	return r
}

// filter tests first what is cheap and cannot fail, and the rest in the order given.
func (p *router) filter(input *route, conditions []plan.Expr) *route {
	late, early := split(conditions, func(e plan.Expr) bool { return canFail(e) || plan.Contains(e, plan.IsSubquery) })
	if slices.ContainsFunc(late, func(e plan.Expr) bool { return plan.Contains(e, plan.IsSubquery) }) && early != nil {
		input, early = p.filter(input, early), nil // So that the subqueries are costed for the rows that reach them.
	}
	if early == nil && late == nil {
		return input
	}
	return p.over(&plan.Filter{Condition: plan.Logic(plan.And, append(early, late...)...)}, input)
}

type routedSubquery struct {
	expr              *plan.Subquery
	cost              float64
	correlated, loose bool
}

func (p *router) subquery(s *plan.Subquery) *routedSubquery {
	routed, known := p.subqueries[s]
	if known {
		return routed
	}
	var req request
	if s.Kind == plan.Exists {
		req.limit = 1
	}
	if r := p.route(s.Input, req); r != nil {
		routed = &routedSubquery{expr: new(*s), cost: r.costOf(req.limit), correlated: plan.Correlated(s.Input), loose: r.loose}
		routed.expr.Input = r.node
	}
	p.subqueries[s] = routed
	return routed
}

// routedExpr puts in e's subqueries the routes that were found for them.
func (p *router) routedExpr(e plan.Expr) plan.Expr {
	if !plan.Contains(e, plan.IsSubquery) {
		return e
	}
	return plan.Replace(e, func(part plan.Expr) plan.Expr {
		s, ok := part.(*plan.Subquery)
		if !ok {
			return nil
		}
		routed := new(*p.subqueries[s].expr)
		routed.Args = make([]plan.Expr, len(s.Args))
		for i, arg := range s.Args {
			routed.Args[i] = p.routedExpr(arg)
		}
		return routed
	})
}
