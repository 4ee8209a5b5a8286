// Package offload cuts from a query the largest parts that a Trino cluster can run.
//
// A part is sent only if every table, operator and expression in it is known to mean the same there. What is left reads
// the parts' rows, and is planned like any query. The query itself is not changed, so it can still run whole on our own nodes.
package offload

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlgen"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Cluster is what a plan depends on.
type Cluster struct {
	// Locate returns the name by which Trino reads a scan of a column table, or else why it cannot.
	Locate func(*plan.Scan) (name, obstacle string)
	// FieldName returns the name of a column of such a table.
	FieldName func(schema.FieldID) string
	// Always sends even a table of which Trino would only copy every row back.
	Always bool
}

// Plan divides a query between Trino and our own nodes.
type Plan struct {
	Parts []*Part     // None reads another.
	Rest  *plan.Query // Nil if there are no parts, or if the only one is the whole query.
	Kept  []string    // Why each thing that reads a column table was not sent.
}

// Part is a query for Trino.
type Part struct {
	*plan.Part
	SQL string
}

type cutter struct {
	Cluster
	Plan
	env       *types.Env
	obstacles map[plan.Node]string // Of each node and all under it.
	tables    map[int]*plan.CommonTable
	lastID    int
}

// Cut divides a query that has not been optimized.
func Cut(q *plan.Query, env *types.Env, cluster Cluster) *Plan {
	q = planner.Plain(q)
	c := &cutter{Cluster: cluster, env: env, obstacles: map[plan.Node]string{}, tables: map[int]*plan.CommonTable{}}
	plan.Walk(q.Input, c.survey)
	if len(q.Columns) > 0 && c.standsAlone(q.Input) {
		c.Parts = []*Part{{Part: &plan.Part{Query: q}}}
	} else {
		c.Rest = plan.Rewriter{Before: c.cut}.Query(q)
		c.trim()
	}
	for _, p := range c.Parts {
		name := func(scan *plan.Scan) string { name, _ := c.Locate(scan); return name }
		if p.SQL = sqlgen.ForTrino(p.Query, env, c.FieldName, name); p.SQL == "" || len(p.SQL) > longestQuery {
			return &Plan{Kept: []string{"the query is too long"}}
		}
	}
	if c.Parts == nil {
		c.Rest = nil
	}
	return &c.Plan
}

// longestQuery is Trino's default limit.
const longestQuery = 1_000_000

func (c *cutter) survey(n plan.Node) {
	switch n := n.(type) {
	case *plan.With:
		for _, t := range n.Tables {
			c.tables[t.ID] = t
		}
	case *plan.PartScan:
		c.lastID = max(c.lastID, n.Part.ID)
	}
	for _, column := range n.Output() {
		c.lastID = max(c.lastID, column.ID)
	}
}

// cut returns what stands for n in the rest of the query, or nil if n stays and its inputs are yet to be cut.
func (c *cutter) cut(n plan.Node) plan.Node {
	switch {
	case !readsLake(n):
		return nil
	case c.standsAlone(n):
		return c.send(n)
	}
	if block := blockOf(n); block != nil {
		return c.cutBlock(block)
	}
	if with, ok := n.(*plan.With); ok && len(plan.Inputs(with.Input)) == 1 && plan.Subqueries(with.Input) == nil {
		if _, isWith := with.Input.(*plan.With); !isWith && blockOf(with.Input) == nil { // Its tables may yet go with what is under it.
			lower := &plan.With{Tables: with.Tables, Input: plan.Inputs(with.Input)[0]}
			return c.rest(plan.Rebuild(with.Input, []plan.Node{lower}, func(e plan.Expr) plan.Expr { return e }))
		}
	}
	c.keep(c.ownObstacle(n))
	return nil
}

func (c *cutter) rest(n plan.Node) plan.Node { return plan.Rewriter{Before: c.cut}.Node(n) }

func (c *cutter) keep(why string) {
	if why != "" && !slices.Contains(c.Kept, why) {
		c.Kept = append(c.Kept, why)
	}
}

func readsLake(n plan.Node) (reads bool) {
	plan.EachScan(n, func(scan *plan.Scan) { reads = reads || !scan.ReadsTree() })
	return reads
}

// standsAlone reports whether Trino can run n as a query, and give its rows in whatever order they have here.
func (c *cutter) standsAlone(n plan.Node) bool {
	return c.obstacle(n) == "" && (finalOrder(n) != nil || !c.isSorted(n)) && readsLake(n) && !plan.Correlated(n) && plan.OuterCommons(n) == nil
}

// finalOrder returns the keys of the ORDER BY in which n ends as a query, or nil.
func finalOrder(n plan.Node) []plan.SortKey {
	if with, ok := n.(*plan.With); ok {
		n = with.Input
	}
	if !isOrdering(n) {
		return nil
	}
	return slices.Clone(n.(*plan.Sort).Keys)
}

// send makes a part of n, and returns what reads its rows. It returns n itself if nothing would be gained.
func (c *cutter) send(n plan.Node) plan.Node {
	part := c.withImpliedConditions(n)
	if scan := onlyCopied(part); scan != nil && !c.Always {
		c.keep(fmt.Sprintf("Trino would only copy every row of table %s back", scan.Table.Name))
		return n
	}
	c.lastID++
	p := &plan.Part{ID: c.lastID, Read: true, Query: &plan.Query{Branch: plan.Branch{Input: part, Columns: slices.Clone(n.Output())}}}
	c.Parts = append(c.Parts, &Part{Part: p})
	rows := &plan.PartScan{Part: p, Columns: slices.Clone(n.Output())}
	if keys := finalOrder(n); keys != nil { // A cluster of our own may deal a spool's rows out among its nodes.
		return &plan.Sort{Input: rows, Keys: keys}
	}
	return rows
}

// withImpliedConditions filters each scan under n by those of its conditions that come from above n.
func (c *cutter) withImpliedConditions(n plan.Node) plan.Node {
	var stated []plan.Expr
	plan.Walk(n, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Filter:
			stated = append(stated, plan.Conjuncts(n.Condition)...)
		case *plan.Join:
			stated = append(stated, plan.Conjuncts(n.On)...)
		}
	})
	return plan.Rewriter{After: func(n plan.Node) plan.Node {
		scan, ok := n.(*plan.Scan)
		if !ok {
			return n
		}
		scan.Conditions = slices.DeleteFunc(slices.Clone(scan.Conditions), func(e plan.Expr) bool { return c.conditionObstacle(e) != "" })
		return filtered(scan, slices.DeleteFunc(slices.Clone(scan.Conditions), func(e plan.Expr) bool { return plan.Among(stated, e) }))
	}}.Node(n)
}

// onlyCopied returns the scan for each of whose rows n has one, or nil.
func onlyCopied(n plan.Node) *plan.Scan {
	if project, ok := n.(*plan.Project); ok {
		return onlyCopied(project.Input)
	}
	scan, _ := n.(*plan.Scan)
	return scan
}

// trim leaves each part only the columns that the rest reads.
func (c *cutter) trim() {
	read, used := planner.Prune(c.Rest), map[*plan.Part]bool{}
	plan.Walk(c.Rest.Input, func(n plan.Node) {
		scan, ok := n.(*plan.PartScan)
		if !ok || !slices.ContainsFunc(c.Parts, func(p *Part) bool { return p.Part == scan.Part }) {
			return
		}
		q := scan.Part.Query
		if scan.Columns = slices.DeleteFunc(scan.Columns, func(column *plan.Column) bool { return !read[column] }); len(scan.Columns) == 0 {
			c.lastID++
			scan.Columns = []*plan.Column{{ID: c.lastID, Name: "present", Of: types.Of(types.Bool)}}
			q.Input = &plan.Project{Input: q.Input, Columns: slices.Clone(scan.Columns), Exprs: []plan.Expr{plan.Boolean(true)}}
		}
		q.Columns, used[scan.Part] = slices.Clone(scan.Columns), true
		planner.Prune(q)
	})
	if c.Parts = slices.DeleteFunc(c.Parts, func(p *Part) bool { return !used[p.Part] }); len(c.Parts) == 0 {
		c.Parts = nil
	}
}
