package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// global is the state of planning one query.
type global struct {
	Cluster
	sizes  *planner.Estimator
	lastID int
	// depths and readAt count operators from the root: to each node, and to the highest that reads each column.
	depths map[plan.Node]int
	readAt map[*plan.Column]int
	// arranged are the columns whose ranges differ from object to object, and the copies of them.
	arranged map[*plan.Column]bool
	// ranks gives the greatest value of a ranking that a filter lets pass.
	ranks   map[*plan.Column]int64
	commons map[int]*common
	planned map[plan.Node]*relation

	steps  []*Step
	reads  map[*plan.Part]*Read
	shares map[*plan.Scan]*schema.PartitionKey
	// partial are the operators that only thin out rows, for one that a later step runs again.
	partial map[plan.Node]bool
}

func newPlanner(c Cluster) *global {
	if c.Mode == Never {
		c.Nodes = 1
	}
	return &global{
		Cluster: c, depths: map[plan.Node]int{}, readAt: map[*plan.Column]int{}, arranged: map[*plan.Column]bool{},
		ranks: map[*plan.Column]int64{}, commons: map[int]*common{}, planned: map[plan.Node]*relation{},
		reads: map[*plan.Part]*Read{}, shares: map[*plan.Scan]*schema.PartitionKey{}, partial: map[plan.Node]bool{},
	}
}

// isPlain reports whether no plan could gain enough on running the query, as it is, on one node.
func (p *global) isPlain(q *plan.Query) bool {
	var lake, fed float64
	private := false
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		switch rows := float64(scan.Statistics.Rows); {
		case inSharedLake(scan):
			lake += rows
		case scan.ReadsTree():
			fed += rows
		default:
			private = true
		}
	})
	plan.Walk(q.Input, func(n plan.Node) {
		if scan, ok := n.(*plan.PartScan); ok {
			fed += float64(p.PartRows(scan.Part))
		}
	})
	return !private && plan.Operators(q.Input) == nil && fed < fewRows && (p.Nodes == 1 || p.Mode == ByCost && lake < fewRows)
}

func (p *global) estimate(root plan.Node) float64 { return planner.NewEstimator(root).Of(root).Rows }

// prepare returns a copy of q in the form that planning expects, and surveys it.
func (p *global) prepare(q *plan.Query) *plan.Query {
	p.lastID = planner.LastID(q.Input)
	input := plan.Rewriter{After: p.expose}.Node(planner.Sink(inlined(q.Input)))
	p.sizes = planner.NewEstimator(input)
	p.survey(plan.Branch{Input: input, Columns: q.Columns}, 1)
	return &plan.Query{Branch: plan.Branch{Input: input, Columns: q.Columns}}
}

// inlined puts each common table that has one reader in that reader's place.
func inlined(root plan.Node) plan.Node {
	readers, tables := map[int]int{}, map[int]*plan.CommonTable{}
	plan.Walk(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.CommonScan:
			readers[n.Table.ID]++
		case *plan.With:
			for _, t := range n.Tables {
				tables[t.ID] = t
			}
		}
	})
	goes := func(t *plan.CommonTable) bool {
		fenced := t.Materialized != nil && *t.Materialized || plan.Uses(t.Body.Input, plan.IsVolatile)
		return readers[t.ID] == 0 || readers[t.ID] == 1 && !t.Recursive && !fenced && !plan.Correlated(t.Body.Input)
	}
	var r plan.Rewriter
	r.Before = func(n plan.Node) plan.Node {
		switch n := n.(type) {
		case *plan.CommonScan:
			if t := tables[n.Table.ID]; goes(t) {
				return &plan.Project{Input: r.Node(t.Body.Input), Columns: slices.Clone(n.Columns), Exprs: plan.AsExprs(n.Sources)}
			}
		case *plan.With:
			if kept := slices.DeleteFunc(slices.Clone(n.Tables), goes); len(kept) == 0 {
				return r.Node(n.Input)
			} else if len(kept) < len(n.Tables) {
				return r.Node(&plan.With{Tables: kept, Input: n.Input})
			}
		}
		return nil
	}
	return r.Node(root)
}

// expose gives an operator of its own to work that could be split, if only it stood alone.
func (p *global) expose(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Filter:
		// What a subquery's filter asks of its own rows alone can be tested before they are sent to the enclosing ones.
		own := n.Input.Output()
		var early, late []plan.Expr
		for _, e := range plan.Conjuncts(n.Condition) {
			if plan.Contains(e, plan.IsVolatile) || readsBeyond(e, own) {
				late = append(late, e)
			} else {
				early = append(early, e)
			}
		}
		return planner.Where(planner.Where(n.Input, early...), late...)
	case *plan.Aggregate:
		values := passing(n.Input)
		for _, m := range n.Measures {
			for i, arg := range m.Args {
				_, isColumn := arg.(*plan.Column)
				if m.Filter == nil && len(m.OrderBy) == 0 && !isColumn && (m.Distinct || plan.Contains(arg, plan.IsSubquery)) {
					column := p.newColumn("value", arg.Type())
					values.Columns, values.Exprs, m.Args[i] = append(values.Columns, column), append(values.Exprs, arg), column
					n.Input = values
				}
			}
		}
	}
	return n
}

// passing returns a projection of all of n's columns.
func passing(n plan.Node) *plan.Project {
	columns := slices.Clone(n.Output())
	return &plan.Project{Input: n, Columns: columns, Exprs: plan.AsExprs(columns)}
}

// readsBeyond reports whether e reads a column that is neither one of these nor defined inside it.
func readsBeyond(e plan.Expr, columns []*plan.Column) bool {
	return plan.Correlated(&plan.Filter{Input: &plan.Values{Columns: columns}, Condition: e})
}

func (p *global) newColumn(name string, t types.Type) *plan.Column {
	p.lastID++
	return &plan.Column{ID: p.lastID, Name: name, Of: t}
}

// survey visits each reader before what it reads.
func (p *global) survey(b plan.Branch, depth int) {
	reads := func(c *plan.Column, depth int) {
		if _, seen := p.readAt[c]; !seen {
			p.readAt[c] = depth
		}
	}
	for _, c := range b.Columns {
		reads(c, depth-1)
	}
	n := b.Input
	p.depths[n] = depth
	for _, e := range plan.Exprs(n) {
		plan.Contains(e, func(part plan.Expr) bool {
			if c, ok := part.(*plan.Column); ok && slices.ContainsFunc(plan.Inputs(n), func(in plan.Node) bool { return slices.Contains(in.Output(), c) }) {
				reads(c, depth)
			}
			return false
		})
	}
	for _, s := range plan.Subqueries(n) {
		p.survey(plan.Branch{Input: s.Input, Columns: s.Columns}, depth+1)
	}
	for _, input := range branchesOf(n) {
		p.survey(input, depth+1)
	}
	switch n := n.(type) {
	case *plan.Filter:
		p.noteRanks(n)
	case *plan.Project:
		for i, e := range n.Exprs {
			if source, ok := e.(*plan.Column); ok && p.arranged[source] {
				p.arranged[n.Columns[i]] = true
			}
		}
	case *plan.Scan:
		for i, field := range n.Fields {
			t := n.Table
			p.arranged[n.Columns[i]] = inSharedLake(n) && (len(t.OrderBy) > 0 && t.OrderBy[0].Column == field ||
				slices.ContainsFunc(t.PartitionBy, func(key schema.PartitionKey) bool { return key.Column == field && key.Transform != "bucket" }))
		}
	}
}

// branchesOf returns n's inputs, with the columns that it reads by position.
func branchesOf(n plan.Node) (branches []plan.Branch) {
	switch n := n.(type) {
	case *plan.SetOp:
		return n.Branches
	case *plan.With:
		branches = append(branches, plan.Branch{Input: n.Input})
		for _, t := range n.Tables {
			branches = append(branches, t.Body)
		}
		return branches
	}
	for _, input := range plan.Inputs(n) {
		branches = append(branches, plan.Branch{Input: input})
	}
	return branches
}
