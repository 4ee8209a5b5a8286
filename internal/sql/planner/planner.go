// Package planner improves a bound plan in place, by a list of named phases.
//
// Every phase is optional: a plan gives the same rows without it. Join order and
// the other choices inside one step are left to the column engine.
package planner

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Optimize runs every phase on q, whose scans may have statistics.
func Optimize(q *plan.Query) {
	pruneColumns(q)
	pushConditions(q)
	joinLongLists(q)
	simplifyRankings(q)
}
