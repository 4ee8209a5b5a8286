package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/exec/feed"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlgen"
	"github.com/tarn-db/tarn/internal/storage/ofs"
)

// workerStep is a query for a worker.
type workerStep struct {
	query  *plan.Query
	feeds  map[*plan.Scan]*fed // Nil until the step is complete.
	step   *step.Step
	scans  []lakeScan // Parallel to step.Scans.
	parts  []sqlgen.Part
	digits []int // See [plan.Part.Digits].

	offloading *offloading // Nil unless the request has a Trino cluster.

	rules []string           // Those of the planner that changed query.
	alone *planner.Optimized // What takes its place if no cluster takes the step; may be nil.

	// These are set for a step of a cluster.
	slots  int
	shares map[*plan.Scan]*schema.PartitionKey // See [distribute.Step].
	bounds map[*plan.Scan][]schema.Predicate   // What earlier steps have shown of the rows that matter.

	// The rest is for EXPLAIN.
	sources []node.ScanSource // Parallel to step.Scans.
	rows    int64
	took    time.Duration
}

// fed is the rows that a scan found in BFS.
type fed struct {
	*feed.Rows
	estimated *schema.Statistics // Those by which the scan was planned.
	took      time.Duration
}

type lakeScan struct {
	node    *plan.Scan
	shares  []step.Scan // One for each slot, or one that all read.
	pruning ofs.Pruning
}

// planStep takes a snapshot of each OFS table that q reads in the lake.
func (j *Job) planStep(ctx context.Context, q *plan.Query) (_ *workerStep, err error) {
	planner.Narrow(q)
	plan.EachScan(q.Input, func(scan *plan.Scan) {
		if err != nil || scan.ReadsTree() || scan.Table.Foreign != nil {
			return
		}
		var snapshot *ofs.Snapshot
		if snapshot, err = j.snapshot(ctx, scan); err == nil {
			scan.Statistics = snapshot.Statistics()
		}
	})
	if err != nil {
		return nil, err
	}
	offloading, err := j.cutForTrino(q)
	if err != nil {
		return nil, err
	}
	s := j.optimize(q)
	s.offloading = offloading
	if uses := usesOf(q); uses != nil {
		j.dispatcher.Tables.Observe(uses)
	}
	return s, j.findForeign(ctx, q)
}

// complete reads all that a step needs from BFS, and then writes the step with the exact statistics of those rows.
func (j *Job) complete(ctx context.Context, s *workerStep) (err error) {
	if err := j.feed(ctx, s); err != nil {
		return err
	}
	if err = j.write(ctx, s); err == nil && j.measured {
		s.sources, err = j.dispatcher.Node.Explain(ctx, s.step)
	}
	return err
}

func (j *Job) feed(ctx context.Context, s *workerStep) (err error) {
	s.feeds = map[*plan.Scan]*fed{}
	plan.EachScan(s.query.Input, func(scan *plan.Scan) {
		if err != nil || !scan.ReadsTree() || s.feeds[scan] != nil {
			return
		}
		f, report := &fed{estimated: scan.Statistics}, StepReport{Kind: "feed", Began: time.Now()}
		if f.Rows, err = j.rowsOf(ctx, scan); err == nil {
			f.took, scan.Statistics = time.Since(report.Began), f.Statistics
			s.feeds[scan], j.closers = f, append(j.closers, f.Close)
			report.Rows, report.SpoolBytes = f.Spool.Rows(), f.Spool.Size()
		}
		j.report(report, err)
	})
	return err
}

// write makes the step. It has inputs only if it has been fed.
func (j *Job) write(ctx context.Context, s *workerStep) error {
	q := s.query
	if err := refuseBuried(q); err != nil {
		return err
	}
	sql := sqlgen.Generate(q, j.env, step.ColumnName)
	s.step = &step.Step{SQL: sql.Text, Result: q.Types(), Env: *j.env, Callbacks: sql.Callbacks, Ordered: keepsOrder(q.Input)}
	s.step.Urgent = planner.ReadsOnlySystem(q.Input) && sql.Parts == nil && plan.Operators(q.Input) == nil
	s.step.Operator = operatorOf(q, sql.Dimensions)
	s.digits, s.scans = sql.Digits, nil
	barrier := planner.MayFailEarly(q.Input)
	for _, generated := range sql.Scans {
		lake, err := j.resolve(ctx, s, generated, barrier)
		if err != nil {
			return err
		}
		s.step.Scans, s.scans = append(s.step.Scans, lake.shares[0]), append(s.scans, lake)
	}
	if s.feeds == nil {
		return nil
	}
	for _, scan := range sql.Feeds {
		s.step.Inputs = append(s.step.Inputs, step.Input{Name: scan.Name, Spool: s.feeds[scan.Scan].Spool})
	}
	for _, part := range sql.Parts {
		if rows := j.parts[part.Part]; rows != nil {
			s.step.Inputs = append(s.step.Inputs, step.Input{Name: part.Name, Spool: rows})
		}
	}
	s.parts = sql.Parts
	for _, list := range sql.Lists {
		if err := j.supplyList(ctx, s.step, list); err != nil {
			return err
		}
	}
	return nil
}

// resolve finds the objects of a scan.
func (j *Job) resolve(ctx context.Context, s *workerStep, generated sqlgen.Scan, barrier bool) (lake lakeScan, err error) {
	columns := make([]step.Column, len(generated.Columns))
	for i, c := range generated.Columns {
		columns[i] = step.Column{Field: generated.Fields[i], Type: c.Of}
	}
	slots := 1
	key, shared := s.shares[generated.Scan]
	if shared {
		slots = s.slots
	}
	where := slices.Concat(generated.Predicates, s.bounds[generated.Scan])
	if generated.Table.Foreign != nil {
		return splitForeign(generated, where, slots, barrier)
	}
	lake.node = generated.Scan
	lake.shares, lake.pruning, err = j.snapshots[tableAt{generated.Table.ID, generated.AsOf}].Split(ctx, columns, where, slots, key)
	for i := range lake.shares {
		scan := &lake.shares[i]
		scan.Name, scan.Barrier = generated.Name, barrier
		scan.Coded = slices.DeleteFunc(slices.Clone(columns), func(c step.Column) bool { return !slices.Contains(generated.Coded, c.Field) })
		// A barrier keeps the engine from pushing filters down, so the safe ones go in by hand.
		if barrier && (len(scan.Deletes) > 0 || scan.Superseded != nil || len(scan.Objects) < lake.pruning.Objects) {
			scan.Filter = generated.Filter
		}
	}
	return lake, err
}

// objectBytes is the size of the objects that are left after pruning.
func (s *workerStep) objectBytes() (bytes int64) {
	for _, lake := range s.scans {
		for _, share := range lake.shares {
			_, size := share.Volume()
			bytes += size
		}
	}
	return bytes
}

func (j *Job) supplyList(ctx context.Context, s *step.Step, list sqlgen.List) error {
	q := &plan.Query{Branch: plan.Branch{Input: list.Values, Columns: list.Columns}}
	rows := j.dispatcher.Spools.New(q.Types())
	j.Own(rows)
	s.Inputs = append(s.Inputs, step.Input{Name: list.Name, Spool: rows})
	defer rows.Finish(nil)
	return rowexec.Compile(q, nil).Batches(j.rowRun(ctx), rows.Append)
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

// callsBack reports whether the step's worker will ask for what only the statement's own goroutine may read.
func (s *workerStep) callsBack() bool {
	return slices.ContainsFunc(s.step.Callbacks, func(c function.Callback) bool { return c.Remote })
}

func (j *Job) runStep(ctx context.Context, s *workerStep, out *spool.Spool) error {
	began := time.Now()
	s.step.Usage = &step.Usage{}
	err := j.dispatcher.Node.Run(ctx, s.step, out.Append)
	s.rows, s.took = out.Rows(), time.Since(began)
	if j.observer != nil {
		j.report(StepReport{
			Kind: "worker", Began: began, Delay: s.step.Usage.Delay, CPU: []time.Duration{s.step.Usage.CPU},
			EstimatedRows: int64(planner.NewEstimator(s.query.Input).Of(s.query.Input).Rows), Rows: s.rows, SpoolBytes: out.Size(), ObjectBytes: s.objectBytes(),
		}, err)
	}
	return err
}
