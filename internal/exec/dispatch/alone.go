package dispatch

import (
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// optimize returns the step for a query whose scans have their snapshots and statistics.
func (j *Job) optimize(q *plan.Query) *workerStep {
	anywhere, alone := planner.Optimize(q, planner.Options{Disabled: j.disabled, Tally: j.tally})
	return &workerStep{query: q, rules: anywhere.Rules, alone: alone}
}

func (j *Job) tally(scan *plan.Scan, where []schema.Predicate, measure string, field schema.FieldID) (types.Value, bool) {
	return j.snapshots[tableAt{scan.Table.ID, scan.AsOf}].Tally(where, measure, field)
}

// stayOnPrimary gives a task that no cluster took the plan that suits one worker. If that reads no table, it needs none.
func (j *Job) stayOnPrimary(t *task) {
	s := t.step
	if s.alone == nil {
		return
	}
	s.query, s.rules, s.alone = s.alone.Query, s.alone.Rules, nil
	reads := false
	if plan.EachScan(s.query.Input, func(*plan.Scan) { reads = true }); reads {
		return
	}
	if q := planner.ForRows(s.query, rowexec.Supports); q != nil {
		q.Budget = 0
		if program := rowexec.Compile(q, j.dispatcher.Trees); program != nil {
			t.attempt, t.step = &attempt{query: q, program: program, only: true, rules: s.rules}, nil
		}
	}
}
