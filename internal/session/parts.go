package session

import (
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/dml"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/explain"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// work is a query and the parts that run before it. All are prepared before
// any writes, so that none sees what another changes.
type work struct {
	run   *run
	parts []*plan.Part
	jobs  []*dispatch.Job // One for each part that has yet to run, and then the query's.

	admitted bool
	outcomes map[*plan.Modify]*explain.Outcome // Nil unless the work is measured.
}

// prepareWork plans q, whose reader may be nil. The caller either starts the work or closes it.
func (r *run) prepareWork(q *plan.Query, reader dispatch.Reader) (*work, error) {
	w := &work{run: r}
	if len(q.Parts) > 0 {
		reader = nil
	}
	var queries []*plan.Query
	for _, p := range q.Parts {
		if p.Read || p.Change != nil {
			w.parts, queries = append(w.parts, p), append(queries, p.Query)
		}
	}
	for _, q := range append(queries, q) {
		job, err := r.engine.dispatcher.PrepareFor(r.ctx, r.tx, q, r.env, reader, r.trino, r.settings.DisabledRules()...)
		if err != nil {
			w.close()
			return nil, err
		}
		job.Observe(r.stepObserver())
		job.Place(r.placement)
		w.jobs = append(w.jobs, job)
	}
	for _, job := range w.jobs[1:] {
		if err := job.Pin(r.ctx); err != nil {
			w.close()
			return nil, err
		}
	}
	return w, nil
}

var splitModes = map[string]distribute.Mode{"always": distribute.Always, "never": distribute.Never}

func (r *run) placement() (schema.ID, distribute.Mode, error) {
	group, err := r.computeGroup()
	return group, splitModes[r.settings.ComputeSplit()], err
}

func (w *work) close() {
	for _, job := range w.jobs {
		job.Close()
	}
}

// start runs each part to its end, and starts the query with a keeper, which may be nil.
func (w *work) start(keeper dispatch.Keeper) (*dispatch.Rows, error) {
	if err := w.admit(nil); err != nil {
		w.close()
		return nil, err
	}
	last := w.jobs[len(w.jobs)-1]
	for _, p := range w.parts {
		out := w.run.engine.spools.New(p.Types())
		last.Own(out)
		if err := w.runPart(p, w.jobs[0], out); err != nil {
			w.close()
			return nil, err
		}
		w.jobs = w.jobs[1:]
		for _, job := range w.jobs {
			job.Supply(p, out)
		}
	}
	last.Hold(keeper)
	rows := last.Start(w.run.ctx)
	// The statement may be run again, which it cannot be once it has a result.
	if err := rows.Failure(); errors.Is(err, txn.ErrConflict) || sqlerr.Is(err, sqlerr.DeadlockDetected) {
		rows.Close()
		return nil, err
	}
	return rows, nil
}

func (w *work) runPart(p *plan.Part, job *dispatch.Job, out *spool.Spool) (err error) {
	keep := out.Append
	if !p.Read {
		keep = discardRows
	}
	if p.Change == nil {
		err = job.Start(w.run.ctx).Each(w.run.ctx, keep)
	} else {
		_, err = w.apply(p.Change, func(keeper dispatch.Keeper) (*dispatch.Rows, error) {
			job.Hold(keeper)
			return job.Start(w.run.ctx), nil
		}, keep)
	}
	if out.Finish(err); err == nil && p.Out != nil {
		return w.run.storeOut(p, out)
	}
	return err
}

// measure makes the work keep what EXPLAIN ANALYZE reports.
func (w *work) measure() {
	w.outcomes = map[*plan.Modify]*explain.Outcome{}
	for _, job := range w.jobs {
		job.Measure()
	}
}

func (w *work) apply(m *plan.Modify, source dml.Source, returned func(arrow.RecordBatch) error) (n int64, err error) {
	if err := w.admit(m); err != nil {
		return 0, err
	}
	began := time.Now()
	if m.Target.Table.Foreign != nil {
		n, err = w.run.foreign().Modify(m, source, returned)
	} else {
		crew := w.run.crew(m.Target.Table)
		n, err = w.run.engine.dml.Modify(w.run.row(), m, source, crew, returned)
		crew.Close(err)
	}
	if w.outcomes != nil {
		w.outcomes[m] = &explain.Outcome{Rows: n, Took: time.Since(began)}
	}
	return n, err
}
