package dispatch

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// task is one query of a job. It has an attempt, stages or a step; and a later of these as well if an earlier gave way.
type task struct {
	query   *plan.Query
	part    *plan.Part // That which its rows make, if it is a stage.
	most    int64      // See [planner.Stage].
	attempt *attempt
	stages  []*task
	step    *workerStep
	spread  *clusterPlan // That which ran in place of step, if a cluster took it.
}

// attempt is a query in the row executor.
type attempt struct {
	query   *plan.Query
	program *rowexec.Program
	only    bool // No worker can take over.
	gaveWay bool
	rules   []string // Those of the planner that left nothing for a worker to do.
	took    time.Duration
}

func (j *Job) plan(ctx context.Context, t *task) error {
	if q := planner.ForRows(t.query, rowexec.Supports); q != nil {
		if program := rowexec.Compile(q, j.dispatcher.Trees); program != nil {
			t.attempt = &attempt{query: q, program: program}
			return nil
		}
	}
	return j.planForWorker(ctx, t)
}

func (j *Job) planForWorker(ctx context.Context, t *task) (err error) {
	if t == j.root && j.reader != nil {
		if err := j.identify(ctx); err != nil {
			return err
		}
	}
	var stages []planner.Stage
	if planner.NeedsCoordinator(t.query.Input) {
		if stages, err = planner.Cut(t.query, rowexec.Supports); err != nil {
			return err
		}
	} else if stages = planner.CutKeyed(t.query, rowexec.Supports); stages == nil {
		if stages = planner.CutLake(t.query, rowexec.Supports); stages == nil {
			t.step, err = j.planStep(ctx, t.query)
			return err
		}
	}
	for _, s := range stages {
		stage := &task{query: s.Query, part: s.Part, most: s.Most}
		t.stages = append(t.stages, stage)
		if s.ByRow {
			stage.attempt = &attempt{query: s.Query, program: rowexec.Compile(s.Query, j.dispatcher.Trees), only: true}
			if stage.attempt.program == nil {
				return sqlerr.New(sqlerr.InternalError, "the row executor refused a stage that it supports")
			}
		} else if err := j.plan(ctx, stage); err != nil {
			return err
		}
	}
	return nil
}

// begin does all of a task that needs the transaction. It returns the spool of its rows, not
// yet finished, and the step that is left to fill it, if there is one.
func (j *Job) begin(ctx context.Context, t *task) (out *spool.Spool, rest *workerStep, err error) {
	fresh := func() *spool.Spool { return j.dispatcher.Spools.New(t.query.Types()) }
	if a := t.attempt; a != nil {
		out = fresh()
		if err = j.runByRow(ctx, a, out); a.only || !errors.Is(err, rowexec.ErrTooLarge) {
			return out, nil, err
		}
		out.Close()
		a.gaveWay = true
		if err := j.askAgain(j.planForWorker(ctx, t)); err != nil {
			return fresh(), nil, err
		}
	}
	if t == j.root {
		if out, err = j.recall(); err != nil {
			return fresh(), nil, err
		} else if out != nil {
			return out, nil, nil
		}
	}
	if t.step != nil {
		return j.place(ctx, t)
	}
	last := len(t.stages) - 1
	for i, stage := range t.stages[:last] {
		rows, rest, err := j.begin(ctx, stage)
		j.Own(rows)
		if err == nil && rest != nil {
			err = j.runStep(ctx, rest, rows)
		}
		if rows.Finish(err); err != nil {
			return fresh(), nil, err
		}
		if stage.most > 0 && rows.Rows() > stage.most {
			t.stages = t.stages[:i+1]
			t.step, err = j.planStep(ctx, t.query)
			if err = j.askAgain(err); err != nil {
				return fresh(), nil, err
			}
			return j.place(ctx, t)
		}
		j.Supply(stage.part, rows)
	}
	return j.begin(ctx, t.stages[last])
}

// place runs a task's step on a compute cluster if one will take it, and otherwise completes it for the primary.
func (j *Job) place(ctx context.Context, t *task) (out *spool.Spool, rest *workerStep, err error) {
	if out, err = j.runOnTrino(ctx, t); out == nil && err == nil {
		out, err = j.runOnCluster(ctx, t)
	}
	if out == nil && err == nil && plan.Operators(t.step.query.Input) != nil {
		out, err = j.runAlone(ctx, t)
	}
	if out != nil {
		return out, nil, nil
	}
	if err == nil {
		if j.stayOnPrimary(t); t.step == nil {
			return j.begin(ctx, t)
		}
		err = j.complete(ctx, t.step)
	}
	return j.dispatcher.Spools.New(t.query.Types()), t.step, err
}

func (j *Job) runByRow(ctx context.Context, a *attempt, out *spool.Spool) (err error) {
	if j.observer != nil {
		defer func(began time.Time) {
			j.report(StepReport{Kind: "row", Began: began, Rows: out.Rows(), SpoolBytes: out.Size()}, err)
		}(time.Now())
	}
	if j.measured {
		a.program.Measure()
		defer func(began time.Time) { a.took = time.Since(began) }(time.Now())
	}
	if j.parts != nil {
		plan.Walk(a.query.Input, func(n plan.Node) {
			if scan, ok := n.(*plan.PartScan); ok {
				a.program.Supply(scan, func(visit func([]types.Value) error) error { return eachRow(ctx, j.parts[scan.Part], visit) })
			}
		})
	}
	return a.program.Batches(j.rowRun(ctx), out.Append)
}

func eachRow(ctx context.Context, rows *spool.Spool, visit func([]types.Value) error) error {
	for reader := rows.Read(); ; {
		b, err := reader.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for row := range batch.Rows(rows.Types(), b) {
			if err := visit(row); err != nil {
				return err
			}
		}
	}
}
