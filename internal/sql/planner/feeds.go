package planner

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Narrow gives an access to each scan that a worker had better be fed through an index or from
// some partitions. Scans with paths need statistics.
func Narrow(q *plan.Query) {
	choices := false
	plan.EachScan(q.Input, func(scan *plan.Scan) { choices = choices || scan.Paths != nil || scan.Table.System })
	if !choices {
		return
	}
	Prune(q)
	pushConditions(q)
	plan.EachScan(q.Input, func(scan *plan.Scan) { scan.Access, _ = feedOf(scan) })
}

// feedOf returns the cheapest way to give a worker a scan's rows, nil for the whole table, and its cost.
func feedOf(scan *plan.Scan) (best *plan.Access, cost float64) {
	if scan.Table.System {
		best, rows, _ := systemAccess(scan, scan.Conditions)
		return best, rows * systemFeedCost
	}
	cost = float64(storedRows(scan)) * feedRowCost
	if !scan.Table.InBFS() {
		cost = float64(storedRows(scan)) * lakeRowCost
	}
	if scan.Paths == nil {
		return nil, cost
	}
	least := plannedRows(scan)
	for _, c := range newChooser(scan, scan.Conditions, wary).candidates() {
		// The lake is quick enough that only a key which is sure to be selective beats it.
		suits := c.narrowed() && (scan.Table.InBFS() || c.access.Unique())
		if suits && (c.cost() < least || best == nil && c.access.Index.Index == scan.Table.Primary) {
			best, least, cost = c.access, c.cost(), c.cost()*feedRowCost
		}
	}
	return best, cost
}

// costOnWorker estimates q as a worker's step. It leaves q's scans with conditions.
func costOnWorker(q *plan.Query) float64 {
	pushConditions(q)
	total := float64(workerCost)
	plan.Walk(q.Input, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			_, cost := feedOf(n)
			total += cost
		case *plan.Values:
			// A worker has no advantage over rows that the statement lists, nor over a seek for each.
			total += float64(len(n.Rows)) * (1 + 2*seekCost)
		case *plan.Unnest:
			if call := n.Series[0].Call; call.Func.Name == "unnest" && plan.IsOneRow(n.Input) { // They may be listed as arrays too.
				total += lengthOf(call.Args[0]) * (float64(len(n.Series)) + 2*seekCost)
			}
		}
	})
	if ReadsOnlySystem(q.Input) {
		total *= catalogPatience
	}
	return total
}

// mayRunByRow reports whether every table under root has an index, without which [ForRows] cannot read it.
func mayRunByRow(root plan.Node) (may bool) {
	may = true
	plan.EachScan(root, func(scan *plan.Scan) { may = may && hasIndex(scan) })
	return may
}

func hasIndex(scan *plan.Scan) bool {
	return scan.Table.System || scan.Paths != nil && len(scan.Paths.Indexes) > 0
}
