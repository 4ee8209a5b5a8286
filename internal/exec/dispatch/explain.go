package dispatch

import (
	"context"

	"github.com/tarn-db/tarn/internal/sql/explain"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// Explain adds the job's steps to w, with what happened in each if the job was measured and has ended.
// It reads no rows.
func (j *Job) Explain(ctx context.Context, w *explain.Writer) error {
	for _, snapshot := range j.snapshots {
		if j.Recalled() { // It has ended, and its steps are written only now.
			defer snapshot.Close()
		}
	}
	return j.explain(ctx, w, j.root)
}

func (j *Job) explain(ctx context.Context, w *explain.Writer, t *task) error {
	if t.attempt != nil {
		t.attempt.explain(w, j.measured)
	}
	for i, stage := range t.stages {
		if err := j.explain(ctx, w, stage); err != nil {
			return err
		}
		if i < len(t.stages)-1 {
			w.Keep(stage.part)
		}
	}
	if t.step == nil {
		return nil
	}
	if t.step.offloading != nil {
		return j.explainOffloaded(ctx, w, t)
	}
	return j.explainOwn(ctx, w, t)
}

// explainOwn tells a task's step, as our own nodes run it.
func (j *Job) explainOwn(ctx context.Context, w *explain.Writer, t *task) error {
	if !j.measured {
		if err := j.foresee(t); err != nil {
			return err
		}
		if t.spread == nil {
			j.stayOnPrimary(t)
		}
	}
	if t.step == nil {
		t.attempt.explain(w, false)
		return nil
	}
	defer w.Rules(t.step.rules)
	if t.spread == nil && plan.Operators(t.step.query.Input) != nil {
		t.spread = j.planAlone(t.step.query)
	}
	if t.spread != nil {
		return j.explainCluster(ctx, w, t.spread)
	}
	p, err := j.explainedStep(ctx, t.step)
	if err == nil {
		w.OnWorker(p)
	}
	return err
}

func (a *attempt) explain(w *explain.Writer, measured bool) {
	p := explain.RowPlan{Query: a.query, Took: a.took, GaveWay: a.gaveWay}
	if measured {
		actuals := a.program.Actuals()
		p.Actual = func(n plan.Node) (rows, loops int64) { return actuals[n].Rows, actuals[n].Loops }
	}
	w.ByRow(p)
	w.Rules(a.rules)
}

func (j *Job) explainedStep(ctx context.Context, s *workerStep) (p explain.WorkerPlan, err error) {
	if j.measured {
		p.Outcome, p.Fed = &explain.Outcome{Rows: s.rows, Took: s.took}, map[*plan.Scan]explain.Outcome{}
		for scan, f := range s.feeds {
			p.Fed[scan] = explain.Outcome{Rows: f.Statistics.Rows, Took: f.took, Cached: f.Cached}
			scan.Statistics = f.estimated
		}
	} else if err = j.write(ctx, s); err == nil && s.slots == 0 {
		s.sources, err = j.dispatcher.Node.Explain(ctx, s.step)
	}
	if err != nil {
		return p, err
	}
	p.Query, p.SQL, p.Lake = s.query, s.step.SQL, map[*plan.Scan]explain.LakeScan{}
	p.Foreign = foreignNotes(s.query)
	for i, scan := range s.scans {
		left := scan.pruning
		lake := explain.LakeScan{
			DeltaRows: left.DeltaRows, Manifests: left.Manifests, ManifestsRead: left.ManifestsRead, Objects: left.Objects, ObjectsRead: left.ObjectsRead,
		}
		if s.sources != nil {
			lake.Segments, lake.Uncached = s.sources[i].Segments, s.sources[i].Objects
		}
		p.Lake[scan.node] = lake
	}
	return p, nil
}

// foresee plans a task for the cluster that it would get now, if any. It wakes none.
func (j *Job) foresee(t *task) error {
	group, mode, err := j.groupFor(t.step.query)
	if group == 0 {
		return err
	}
	if name, nodes := j.dispatcher.Compute.Size(group); nodes > 0 {
		t.spread = j.planCluster(t.step.query, name, nodes, mode)
	}
	return nil
}

func (j *Job) explainCluster(ctx context.Context, w *explain.Writer, c *clusterPlan) error {
	for _, s := range c.steps {
		p, err := j.explainedStep(ctx, s.workerStep)
		if err != nil {
			return err
		}
		p.Cluster = &explain.Cluster{Group: c.group, Nodes: c.nodes, Step: s.plan, Readers: c.readersOf(s), Divided: s.divided}
		w.OnWorker(p)
	}
	return nil
}
