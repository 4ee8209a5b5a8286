// Package distribute is the Global Planner: it cuts a query into steps for the primary and the nodes of a compute cluster.
//
// For each operator it keeps the cheapest way to have its rows in each kind of place: on the primary, whole on a node,
// or spread over the nodes, perhaps by a key. An operator that needs its input elsewhere pays for an exchange, which
// ends a step. Any node can read any table of the lake, so every query has a plan that runs whole on one node, and
// splitting is only ever chosen by cost.
//
// A step is an ordinary query over scans and spools. It is right whatever the estimates were, and in whatever order the
// engine does its joins. What may give other rows each time that it runs, it runs once.
package distribute

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Cluster is what a plan is made for.
type Cluster struct {
	Nodes int
	Mode  Mode
	// Bucketing returns the bucket keys by which all the rows of a scan of the lake can be dealt out.
	Bucketing func(*plan.Scan) []schema.PartitionKey
	PartRows  func(*plan.Part) int64
}

// Mode says when a query is split.
type Mode uint8

// The modes.
const (
	ByCost Mode = iota
	Always      // However small its tables are.
	Never
	Alone // There is no cluster, and the primary runs every step.
)

// Site is where a step runs.
type Site uint8

// The sites.
const (
	Primary Site = iota
	OneNode
	AllNodes // Once for each slot of the cluster.
)

// Step is one query of a plan. It starts when the steps that it reads have ended.
type Step struct {
	Query *plan.Query
	Site  Site
	// Route, if set, sends each row to one slot. The query's last column says which, and goes no further.
	Route *Route
	Reads []*Read
	// Shares are the scans of which each slot reads only its share, and the key that decides it, if any must.
	Shares  map[*plan.Scan]*schema.PartitionKey
	Filters []Filter
	Rows    float64 // An estimate, for all slots together.
}

// Route is a rule that gives a row its slot.
type Route struct {
	Keys []plan.Expr
	// Buckets, if not 0, says that the one key goes where a table of that many buckets keeps it. Otherwise the keys are hashed.
	Buckets int
}

// Read is a step's use of an earlier one's rows, as a part.
type Read struct {
	Part *plan.Part
	From *Step
	Of   Portion
	// Divisible says that a slot's portion may be cut up among several runs of the step, whose rows together are
	// those of one run. That is how a key that most rows have is kept from loading one node.
	Divisible bool

	scan *plan.PartScan
	used map[*plan.Column]bool // The columns that its step reads.
}

// Portion is the rows of a step that one slot reads.
type Portion uint8

// The portions.
const (
	Everything Portion = iota // A gather if one node reads, and a broadcast if all do.
	Routed                    // Those sent to it.
	Own                       // Those that it made itself. The rows of a step on one node count as the first slot's.
)

// Filter says that a scan's rows matter only where a field equals some value in a column of a read.
type Filter struct {
	Scan   *plan.Scan
	Field  schema.FieldID
	Read   *Read
	Column int
}

// Wanted reports whether a query reads anything that a compute cluster could, and calls nothing that only the primary can.
func Wanted(q *plan.Query) (wanted bool) {
	system := false
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		wanted, system = wanted || inSharedLake(scan), system || scan.Table.System
	})
	return (wanted || needsAnalyticGroup(q.Input)) && !system && !plan.Uses(q.Input, func(e plan.Expr) bool {
		call, ok := e.(*plan.Call)
		return ok && call.Func.ReadsCatalog
	})
}

func inSharedLake(scan *plan.Scan) bool { return !scan.ReadsTree() && !scan.Table.IsPrivate() }

// Plan returns the steps of a query that is [Wanted], optimized and has statistics, each after those that it reads.
// The last gives the result. A step that the primary reads has no other reader. The query is left as it is.
func Plan(q *plan.Query, c Cluster) []*Step {
	p := newPlanner(c)
	if p.isPlain(q) {
		whole := plan.Rewriter{}.Query(q)
		return []*Step{{Query: whole, Site: OneNode, Rows: p.estimate(whole.Input)}}
	}
	q = p.prepare(q)
	result := p.relation(q.Input)
	var best *way
	for _, w := range result.ways {
		if w.place != onPrimary {
			w = w.costing(p.costOfMove(result, w, onPrimary))
		}
		best = cheaper(best, w)
	}
	last := p.finishStep(best.build(), best.place, result)
	last.Query.Columns = q.Columns
	p.trim()
	for _, s := range p.steps {
		if c.Mode == Alone {
			s.Site = Primary
		}
		p.annotate(s)
	}
	return p.steps
}
