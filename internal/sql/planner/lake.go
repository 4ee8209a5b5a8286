package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// mostProbed bounds the rows of the lake that are fetched in the hope that they are few.
const mostProbed = 10_000

// CutLake makes a stage of each read of the lake, if the rest of q is then keyed and a worker would otherwise be fed
// a large table. Nothing tells beforehand how many rows a read has, so each stops once it has more than [Stage.Most].
// It returns nil if there is nothing to gain.
//
//	before: Join(Scan(lake) where day = 1, Scan(b))
//	after:  Scan(lake) where day = 1, and then Join(its rows, Scan(b) by its key)
func CutLake(q *plan.Query, supports func(plan.Node) bool) []Stage {
	if !feedsMany(q) || mayRunByRow(q.Input) || hasEffects(q.Input) {
		return nil
	}
	q = workingCopy(q)
	Prune(q)
	pushConditions(q)
	var feeding float64
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if _, cost := feedOf(scan); scan.Table.InBFS() {
			feeding += cost
		}
	})
	if feeding < workerCost/fewRows {
		return nil
	}
	most := min(int64(feeding/(2*seekCost)), mostProbed)
	c := &cutter{supports: supports, readers: map[plan.Node]plan.Node{}}
	c.survey(q.Input)
	q = plan.Rewriter{Before: func(n plan.Node) plan.Node {
		if n = probeOf(n); n == nil {
			return nil
		}
		rows := c.stage(&plan.Sort{Input: n, Limit: plan.Bigint(most + 1)}, false)
		c.stages[len(c.stages)-1].Most = most
		return rows
	}}.Query(q)
	if !gainsByKey(q.Input, supports) {
		return nil
	}
	return c.finish(q, false)
}

// probeOf returns what gives n's rows from the lake alone, if little is lost when they prove too many; or nil.
func probeOf(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Scan:
		if hasIndex(n) {
			return nil
		}
		if n.Conditions == nil {
			return n
		}
		return &plan.Filter{Input: n, Condition: plan.Logic(plan.And, slices.Clone(n.Conditions)...)}
	case *plan.Sort:
		if n.Limit != nil && onlyLake(n) {
			return n
		}
	case *plan.Aggregate:
		if plan.AtMostOneRow(n) && onlyLake(n) {
			return n
		}
	}
	return nil
}

func onlyLake(n plan.Node) bool {
	only := !mayRunByRow(n) && !plan.Correlated(n) && !readsCommonTable(n)
	plan.EachScan(n, func(scan *plan.Scan) { only = only && !scan.ReadsTree() })
	return only
}
