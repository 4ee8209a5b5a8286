// Package dispatch runs a bound query: in the row executor if it can, and
// otherwise as a step on a node, over the transaction's snapshot of each table.
//
// Rows always pass through a spool, so a step never waits for its reader.
package dispatch

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlgen"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Dispatcher is safe for concurrent use.
type Dispatcher struct {
	Tables *ofs.Store
	Node   *node.Node
	Spools *spool.Store
}

// Job is a query that is ready to run. It no longer uses its transaction,
// but that must stay open until the job ends, to keep the objects that it reads.
type Job struct {
	dispatcher *Dispatcher
	query      *plan.Query
	env        *types.Env
	program    *rowexec.Program // Set if there is no step.
	step       *step.Step
	scans      []preparedScan // Parallel to step.Scans.
	snapshots  map[tableAt]*ofs.Snapshot
	owned      []*spool.Spool
}

type tableAt struct {
	table schema.ID
	at    uint64
}

type preparedScan struct {
	node    *plan.Scan
	pruning ofs.Pruning
}

// Prepare plans q. The caller either starts the job or closes it.
func (d *Dispatcher) Prepare(ctx context.Context, tx *txn.Txn, q *plan.Query, env *types.Env) (*Job, error) {
	job := &Job{dispatcher: d, query: q, env: env}
	err := job.takeSnapshots(ctx, tx)
	if err == nil {
		planner.Optimize(q)
		if job.program = rowexec.Compile(q, nil); job.program == nil {
			err = job.buildStep(ctx)
		}
	}
	if err != nil {
		job.Close()
		return nil, err
	}
	return job, nil
}

func (j *Job) takeSnapshots(ctx context.Context, tx *txn.Txn) (err error) {
	j.snapshots = map[tableAt]*ofs.Snapshot{}
	plan.Walk(j.query.Input, func(n plan.Node) {
		scan, ok := n.(*plan.Scan)
		if !ok || err != nil {
			return
		}
		key := tableAt{scan.Table.ID, scan.AsOf}
		snapshot := j.snapshots[key]
		if snapshot == nil {
			reader := txn.Reader(tx)
			if scan.AsOf != 0 {
				reader = tx.At(txn.Timestamp(scan.AsOf))
			}
			if snapshot, err = j.dispatcher.Tables.Snapshot(ctx, reader, scan.Table); err != nil {
				return
			}
			j.snapshots[key] = snapshot
		}
		scan.Statistics = snapshot.Statistics()
	})
	return err
}

func (j *Job) buildStep(ctx context.Context) error {
	sql := sqlgen.Generate(j.query, j.env, step.ColumnName)
	j.step = &step.Step{
		SQL: sql.Text, Result: j.query.Types(), Env: *j.env, Callbacks: sql.Callbacks, Ordered: keepsOrder(j.query.Input),
	}
	for _, list := range sql.Lists {
		if err := j.supplyList(ctx, list); err != nil {
			return err
		}
	}
	barrier := planner.MayFailEarly(j.query.Input)
	for _, generated := range sql.Scans {
		columns := make([]step.Column, len(generated.Columns))
		for i, c := range generated.Columns {
			columns[i] = step.Column{Field: generated.Fields[i], Type: c.Of}
		}
		scan, pruning, err := j.snapshots[tableAt{generated.Table.ID, generated.AsOf}].Scan(ctx, columns, generated.Predicates)
		if err != nil {
			return err
		}
		scan.Name, scan.Barrier = generated.Name, barrier
		// A barrier keeps the engine from pushing filters down, so the safe ones go in by hand.
		if barrier && (len(scan.Deletes) > 0 || scan.Superseded != nil || pruning.ObjectsRead < pruning.Objects) {
			scan.Filter = generated.Filter
		}
		j.step.Scans, j.scans = append(j.step.Scans, scan), append(j.scans, preparedScan{generated.Scan, pruning})
	}
	return nil
}

func (j *Job) supplyList(ctx context.Context, list sqlgen.List) error {
	q := &plan.Query{Branch: plan.Branch{Input: list.Values, Columns: list.Columns}}
	rows := j.dispatcher.Spools.New(q.Types())
	j.Own(rows)
	j.step.Inputs = append(j.step.Inputs, step.Input{Name: list.Name, Spool: rows})
	defer rows.Finish(nil)
	return rowexec.Compile(q, nil).Batches(&rowexec.Run{Ctx: ctx, Env: j.env}, rows.Append)
}

// largeInput is the number of rows from which keeping their order is worth giving up.
const largeInput = 1 << 20

// keepsOrder reports whether rows should come in the order that they were stored
// or listed, as users expect of a plain scan and of anything small.
func keepsOrder(root plan.Node) bool {
	var rows int64
	shuffled := false
	plan.Walk(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			rows += n.Statistics.Rows
		case *plan.Join, *plan.Aggregate:
			shuffled = true
		}
	})
	return !shuffled || rows < largeInput
}

// Supply gives a job the finished rows of a part, if it reads them. They must stay open until it ends.
func (j *Job) Supply(p *plan.Part, rows *spool.Spool) {
	reads := false
	plan.Walk(j.query.Input, func(n plan.Node) {
		scan, ok := n.(*plan.PartScan)
		reads = reads || ok && scan.Part == p
	})
	if reads && j.step != nil {
		j.step.Inputs = append(j.step.Inputs, step.Input{Name: sqlgen.PartName(p), Spool: rows})
	}
}

// Own makes the job close a spool when it ends.
func (j *Job) Own(s *spool.Spool) { j.owned = append(j.owned, s) }

// Close frees what a job holds. A job that was started closes itself.
func (j *Job) Close() {
	for _, snapshot := range j.snapshots {
		snapshot.Close()
	}
	for _, s := range j.owned {
		s.Close()
	}
}

func (j *Job) run(ctx context.Context, emit func(arrow.RecordBatch) error) error {
	defer j.Close()
	if j.program != nil {
		return j.program.Batches(&rowexec.Run{Ctx: ctx, Env: j.env}, emit)
	}
	return j.dispatcher.Node.Run(ctx, j.step, emit)
}
