package planner

import "github.com/tarn-db/tarn/internal/sql/plan"

// Plain returns a copy of q that is fitted to no engine. It has no column that nothing reads and no screen
// that nothing needs, each scan knows its conditions, and a common table stands in the place of its only reader.
func Plain(q *plan.Query) *plan.Query {
	q = workingCopy(q)
	Prune(q)
	pushConditions(q)
	thinScreens(q)
	return q
}
