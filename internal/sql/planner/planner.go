// Package planner fits a bound plan to the executor that will run it.
//
// [Optimize] improves a plan for a worker, in place, by a list of named phases. Every phase is optional, and join
// order and the other choices inside one step are left to the column engine. [ForRows] makes those choices itself,
// for the row executor, by estimated cost. [Cut] divides a plan that neither executor can run whole.
//
// Statistics only ever steer a choice between plans that give the same rows. A condition that can fail goes no
// further down than PostgreSQL would take it, and is tested after those that cannot.
package planner

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Optimize runs every phase on q, whose scans may have statistics.
func Optimize(q *plan.Query) {
	Prune(q)
	pushConditions(q)
	thinScreens(q)
	joinLongLists(q)
	simplifyRankings(q)
}
