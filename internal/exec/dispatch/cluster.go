package dispatch

import (
	"context"
	"errors"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/explain"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// maxLosses is how many times a query starts again on a cluster that has lost a node, before the primary takes it.
const maxLosses = 5

// Placement returns a request's compute group, or 0. It is asked only for a query that could use one.
type Placement func() (group schema.ID, mode distribute.Mode, err error)

// Place lets the job run on a compute cluster.
func (j *Job) Place(p Placement) { j.placement = p }

func (j *Job) groupFor(q *plan.Query) (schema.ID, distribute.Mode, error) {
	if j.placement == nil || !distribute.Wanted(q) {
		return 0, 0, nil
	}
	return j.placement()
}

// clusterPlan is the steps that take the place of one on the primary.
type clusterPlan struct {
	group string
	nodes int
	steps []*clusterStep
}

type clusterStep struct {
	*workerStep
	plan    *distribute.Step
	divided int // See [explain.Cluster].
}

func (j *Job) planCluster(q *plan.Query, group string, nodes int, mode distribute.Mode) *clusterPlan {
	c := &clusterPlan{group: group, nodes: nodes}
	for _, s := range distribute.Plan(q, distribute.Cluster{Nodes: nodes, Mode: mode, Bucketing: j.bucketing, PartRows: j.partRows}) {
		c.steps = append(c.steps, &clusterStep{workerStep: &workerStep{query: s.Query, slots: nodes, shares: s.Shares}, plan: s})
	}
	return c
}

func (j *Job) bucketing(scan *plan.Scan) []schema.PartitionKey {
	if scan.Table.Foreign != nil {
		return nil
	}
	return j.snapshots[tableAt{scan.Table.ID, scan.AsOf}].Bucketing()
}

// partRows returns 0 for a part that has not run, as in EXPLAIN.
func (j *Job) partRows(p *plan.Part) int64 {
	if rows := j.parts[p]; rows != nil {
		return rows.Rows()
	}
	return 0
}

func (c *clusterPlan) readersOf(s *clusterStep) (readers []explain.Reader) {
	for _, later := range c.steps {
		for _, read := range later.plan.Reads {
			if read.From == s.plan {
				readers = append(readers, explain.Reader{Read: read, Site: later.plan.Site})
			}
		}
	}
	return readers
}

// runOnCluster runs a task's step to its end on a cluster of the request's group. It returns
// neither rows nor an error if there is none to take it.
//
// A lost node takes its part of every spool with it, and a step that ran again might route other rows.
// So the whole plan starts again, and nobody sees a row until one run of it has succeeded.
func (j *Job) runOnCluster(ctx context.Context, t *task) (*spool.Spool, error) {
	q := t.step.query
	group, mode, err := j.groupFor(q)
	if group == 0 {
		return nil, err
	}
	var tables []schema.ID
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if !scan.ReadsTree() && !slices.Contains(tables, scan.Table.ID) {
			tables = append(tables, scan.Table.ID)
		}
	})
	if err := j.readAhead(ctx, q); err != nil {
		return nil, err
	}
	lease, err := j.dispatcher.Compute.Acquire(ctx, group, tables)
	if lease == nil {
		return nil, err
	}
	defer lease.Release()

	c := j.planCluster(q, lease.Group, lease.Size, mode)
	for _, s := range c.steps {
		if err := j.feed(ctx, s.workerStep); err != nil {
			return nil, err
		}
	}
	delay := lease.Delay
	for range maxLosses + 1 {
		nodes := lease.Nodes(ctx)
		if nodes == nil {
			break
		}
		run := &clusterRun{Job: j, clusterPlan: c, cluster: lease.Cluster, nodes: nodes, delay: delay, keep: j.keeperOf(t)}
		rows, err := run.all(ctx)
		lost, isLoss := errors.AsType[*fabric.LostError](err)
		if !isLoss || ctx.Err() != nil {
			t.spread = c
			return rows, err
		}
		lease.Lost(lost.Node)
		delay = 0
	}
	return nil, context.Cause(ctx)
}
