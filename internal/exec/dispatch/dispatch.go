// Package dispatch runs a bound query: in the row executor if it is keyed or small, and otherwise as a
// step on a node, over the transaction's snapshot of each OFS table and the rows of each BFS table.
// Work that only the coordinator can do is cut out, to run between steps. If the request has a compute
// group, a step that reads the lake is planned again, as steps for the nodes of one of its clusters.
//
// Rows always pass through a spool, so a step never waits for its reader, and an attempt by the
// row executor that proves too large is discarded before anyone has seen its rows.
package dispatch

import (
	"context"

	"github.com/tarn-db/tarn/internal/compute"
	"github.com/tarn-db/tarn/internal/exec/feed"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// Dispatcher is safe for concurrent use.
type Dispatcher struct {
	Tables *ofs.Store
	Trees  *tree.Store
	Feeder *feed.Feeder
	Node   *node.Node
	Spools *spool.Store
	// Compute has the clusters of compute groups.
	Compute *compute.Manager
	// SystemStatistics estimates a system table.
	SystemStatistics func(*schema.Relation) *schema.Statistics
}

// Keyed returns a copy of q for the row executor, or nil if q is work for a worker or has parts.
// It may hold a [plan.Param], and serves for as long as the definitions of its tables last.
func (d *Dispatcher) Keyed(_ context.Context, tx *txn.Txn, q *plan.Query) (*plan.Query, error) {
	if len(q.Parts) > 0 {
		return nil, nil
	}
	q = d.withJoinIndexes(tx, q)
	d.estimate(q)
	return planner.ForRows(q, rowexec.Supports), nil
}

// entryBytes is about the size of an entry of a secondary index, as it is stored.
const entryBytes = 24

// estimate gives statistics to each scan that has paths, without reading any table.
func (d *Dispatcher) estimate(q *plan.Query) {
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		switch t := scan.Table; {
		case t.System:
			scan.Statistics = d.SystemStatistics(t)
		case t.InBFS():
			scan.Statistics = d.Trees.Statistics(t)
		case scan.Paths != nil && len(t.Indexes) > 0:
			scan.Statistics = &schema.Statistics{Rows: d.Trees.Bytes(t) / int64(entryBytes*len(t.Indexes))}
		}
	})
}

// Job is a query that is ready to run. It uses its transaction until it has been started,
// and that must stay open until the job ends, to keep the objects that it reads.
type Job struct {
	dispatcher *Dispatcher
	tx         *txn.Txn
	env        *types.Env
	disabled   []string // See [planner.Options].
	root       *task
	measured   bool
	keeper     Keeper
	observer   func(StepReport)
	placement  Placement
	findTrino  TrinoFinder
	replanned  func() error
	parts      map[*plan.Part]*spool.Spool
	snapshots  map[tableAt]*ofs.Snapshot
	closers    []func()
	reader     Reader // May be nil.
	reuse      reuse
}

type tableAt struct {
	table schema.ID
	at    uint64
}

// Prepare plans q, and may change it. The caller either starts the job or closes it.
func (d *Dispatcher) Prepare(ctx context.Context, tx *txn.Txn, q *plan.Query, env *types.Env) (*Job, error) {
	return d.PrepareFor(ctx, tx, q, env, nil, nil)
}

// PrepareFor is [Dispatcher.Prepare] for a query that may have a reader, and so be answered by the result cache; or a Trino cluster.
func (d *Dispatcher) PrepareFor(ctx context.Context, tx *txn.Txn, q *plan.Query, env *types.Env, reader Reader, find TrinoFinder, disabledRules ...string) (*Job, error) {
	governor.KeepListening()
	q = d.withJoinIndexes(tx, q)
	j := &Job{dispatcher: d, tx: tx, env: env, root: &task{query: q}, reader: reader, findTrino: find, disabled: disabledRules}
	d.estimate(q)
	if err := j.plan(ctx, j.root); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Pin fixes what a job sees of OFS, for one that will start after its statement has written.
// Otherwise it takes no snapshot of a table that it expects to read through an index.
func (j *Job) Pin(ctx context.Context) (err error) {
	plan.EachScan(j.root.query.Input, func(scan *plan.Scan) {
		if err == nil && !scan.Table.IsFed() && scan.Table.Foreign == nil {
			_, err = j.snapshot(ctx, scan)
		}
	})
	return err
}

func (j *Job) snapshot(ctx context.Context, scan *plan.Scan) (*ofs.Snapshot, error) {
	key := tableAt{scan.Table.ID, scan.AsOf}
	if snapshot := j.snapshots[key]; snapshot != nil {
		return snapshot, nil
	}
	reader := txn.Reader(j.tx)
	if scan.AsOf != 0 {
		reader = j.tx.At(txn.Timestamp(scan.AsOf))
	}
	snapshot, err := j.dispatcher.Tables.Snapshot(ctx, reader, scan.Table)
	if err != nil {
		return nil, err
	}
	if j.snapshots == nil {
		j.snapshots = map[tableAt]*ofs.Snapshot{}
	}
	j.snapshots[key], j.closers = snapshot, append(j.closers, snapshot.Close)
	return snapshot, nil
}

// Supply gives a job the finished rows of a part. They must stay open until it ends.
func (j *Job) Supply(p *plan.Part, rows *spool.Spool) {
	if j.parts == nil {
		j.parts = map[*plan.Part]*spool.Spool{}
	}
	j.parts[p] = rows
}

// Own makes the job close a spool when it ends.
func (j *Job) Own(s *spool.Spool) { j.closers = append(j.closers, s.Close) }

// Measure makes the job count what its operators do, for [Job.Explain] to report once it has ended.
func (j *Job) Measure() { j.measured = true }

// Close frees what a job holds. A job that was started closes itself.
func (j *Job) Close() {
	for _, release := range j.closers {
		release()
	}
	j.closers = nil
}

func (j *Job) rowRun(ctx context.Context) *rowexec.Run {
	return &rowexec.Run{Ctx: ctx, Txn: j.tx, Env: j.env}
}
