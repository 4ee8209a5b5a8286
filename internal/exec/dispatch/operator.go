package dispatch

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// A table operator's body ends a step, so a query that has one takes several steps even on the primary.
// They are planned as for a cluster of one node.

func (j *Job) planAlone(q *plan.Query) *clusterPlan { return j.planCluster(q, "", 1, distribute.Alone) }

// runAlone runs such steps to their end.
func (j *Job) runAlone(ctx context.Context, t *task) (*spool.Spool, error) {
	if err := j.readAhead(ctx, t.step.query); err != nil {
		return nil, err
	}
	t.spread = j.planAlone(t.step.query)
	for _, s := range t.spread.steps {
		if err := j.feed(ctx, s.workerStep); err != nil {
			return nil, err
		}
	}
	return (&clusterRun{Job: j, clusterPlan: t.spread, nodes: make([]*fabric.Node, 1)}).all(ctx)
}

// refuseBuried fails if a step has a table operator that the planner could not give a step of its own.
func refuseBuried(q *plan.Query) error {
	for _, n := range plan.Operators(q.Input) {
		if plan.Node(n) != q.Input {
			return sqlerr.Unsupported("%s over a table of WITH that is recursive, or defined beside one,", n.Function).
				WithHint("Put the WITH clause inside ON.")
		}
	}
	return nil
}

// operatorOf returns the body in which a step ends, or nil.
func operatorOf(q *plan.Query, dimensions []string) *step.Operator {
	n, ok := q.Input.(*plan.Operate)
	if !ok {
		return nil
	}
	streamed := n.Streamed()
	op := &step.Operator{
		Function: n.Function, Body: n.Body, Spec: n.Spec, Input: plan.TypesOf(streamed), Width: len(n.Input.Columns),
		Dimensions: dimensions, Analytic: n.Analytic, Carried: n.Carried,
	}
	for _, key := range n.PartitionBy {
		op.Keys = append(op.Keys, slices.Index(streamed, key))
	}
	return op
}
