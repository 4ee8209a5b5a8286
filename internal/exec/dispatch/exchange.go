package dispatch

import (
	"context"
	"hash/crc32"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/fabric"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlgen"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// clusterRun is one attempt at a plan, on the nodes that a cluster then has. Its steps run one
// after another, so that each finds the node's warmest worker free.
type clusterRun struct {
	*Job
	*clusterPlan
	cluster string
	nodes   []*fabric.Node // One for each slot.
	delay   time.Duration  // The wait for the cluster, which the first step on it reports.
	keep    Keeper         // If it is not nil, the last step leaves its rows on the nodes.

	request *fabric.Request
	results map[*distribute.Step]*result
}

// result is where a finished step's rows are.
type result struct {
	types   []types.Type
	local   *spool.Spool     // If they are on the primary.
	outputs []*fabric.Output // Otherwise, those of each task.
	bounded []int            // The columns whose bounds the outputs have.
}

// assignment is a task and the node that is to run it.
type assignment struct {
	fabric.Task
	node *fabric.Node
}

func (r *clusterRun) all(ctx context.Context) (*spool.Spool, error) {
	r.request, r.results = fabric.NewRequest(), map[*distribute.Step]*result{}
	defer r.request.Close()
	var last *result
	for _, s := range r.steps {
		if last != nil && last.local != nil {
			defer last.local.Close()
		}
		var err error
		if last, err = r.run(ctx, s); err != nil {
			return nil, err
		}
		r.results[s.plan] = last
	}
	if last.local == nil {
		return r.offer(last)
	}
	return last.local, nil
}

func (r *clusterRun) run(ctx context.Context, s *clusterStep) (*result, error) {
	s.bounds = r.boundsFor(s.plan)
	if err := r.write(ctx, s.workerStep); err != nil {
		return nil, err
	}
	done, readers := &result{types: s.step.Result}, r.readersOf(s)
	if s.plan.Route != nil {
		done.types = done.types[:len(done.types)-1]
	}
	for _, reader := range readers {
		reader.Part.Digits = s.digits[:len(done.types)]
	}
	if s.plan.Site == distribute.Primary || readers == nil && r.keep == nil || readers != nil && readers[0].Site == distribute.Primary {
		done.local = r.dispatcher.Spools.New(done.types)
	}
	var err error
	if s.plan.Site == distribute.Primary {
		s.step = r.taskFor(s, 0).Step
		err = r.runStep(ctx, s.workerStep, done.local)
	} else {
		err = r.runOnNodes(ctx, s, done)
	}
	switch {
	case done.local == nil:
	case err != nil:
		done.local.Close()
	case readers != nil:
		done.local.Finish(nil)
	}
	return done, err
}

func (r *clusterRun) runOnNodes(ctx context.Context, s *clusterStep, done *result) error {
	report := StepReport{
		Kind: "worker", Group: r.group, Cluster: r.cluster, Began: time.Now(), EstimatedRows: int64(s.plan.Rows), ObjectBytes: s.objectBytes(),
	}
	tasks := r.assign(s)
	done.outputs, done.bounded = make([]*fabric.Output, len(tasks)), r.boundedOf(s.plan)
	group, ctx := errgroup.WithContext(ctx)
	for i, t := range tasks {
		t.Bounded = done.bounded
		if by := s.plan.Route; by != nil {
			t.Route = &route.Route{Slots: len(r.nodes), Buckets: by.Buckets}
		}
		group.Go(func() (err error) {
			if done.local != nil {
				done.outputs[i], err = r.request.Stream(ctx, t.node, &t.Task, done.local.Append)
			} else {
				done.outputs[i], err = r.request.Run(ctx, t.node, &t.Task)
			}
			return err
		})
	}
	err := group.Wait()
	r.measure(&report, tasks, done)
	s.rows, s.took = report.Rows, time.Since(report.Began)
	r.report(report, err)
	return err
}

func (r *clusterRun) measure(report *StepReport, tasks []*assignment, done *result) {
	var nodes []*fabric.Node
	for i, out := range done.outputs {
		if out == nil {
			continue
		}
		at := slices.Index(nodes, tasks[i].node)
		if at < 0 {
			at, nodes, report.CPU = len(nodes), append(nodes, tasks[i].node), append(report.CPU, 0)
		}
		report.CPU[at] += out.Usage.CPU
		report.Delay, report.MovedBytes = max(report.Delay, out.Usage.Delay), report.MovedBytes+out.MovedBytes
		for _, piece := range out.Pieces {
			report.Rows, report.SpoolBytes = report.Rows+piece.Rows, report.SpoolBytes+piece.Bytes
		}
	}
	if done.local != nil {
		report.Rows, report.SpoolBytes = done.local.Rows(), done.local.Size()
	}
	report.Delay, r.delay = report.Delay+r.delay, 0
}

func (r *clusterRun) assign(s *clusterStep) (tasks []*assignment) {
	if s.plan.Site == distribute.OneNode {
		// A query that comes again finds its tables cached, and others go elsewhere.
		t := r.taskFor(s, 0)
		t.node = r.nodes[int(crc32.ChecksumIEEE([]byte(s.step.SQL))>>1)%len(r.nodes)]
		return []*assignment{t}
	}
	// Rows are in no order once they have been spread, but a plain scan keeps each node's.
	s.step.Ordered = s.step.Ordered && s.plan.Reads == nil && s.plan.Route == nil
	for slot := range r.nodes {
		tasks = append(tasks, r.taskFor(s, slot))
	}
	return evenOut(s, tasks)
}

// taskFor gives a step one slot's share of its scans and of earlier steps' rows.
func (r *clusterRun) taskFor(s *clusterStep, slot int) *assignment {
	own := *s.step
	own.Scans, own.Inputs = slices.Clone(own.Scans), slices.Clone(own.Inputs)
	for i, lake := range s.scans {
		own.Scans[i] = lake.shares[slot%len(lake.shares)]
	}
	t := &assignment{Task: fabric.Task{Step: &own}, node: r.nodes[slot]}
	for _, read := range s.plan.Reads {
		from, name := r.results[read.From], s.nameOf(read)
		if from.local != nil {
			own.Inputs = append(own.Inputs, step.Input{Name: name, Spool: from.local})
			continue
		}
		pulled := fabric.Pulled{Name: name, Types: from.types}
		for maker, out := range from.outputs {
			switch {
			case read.Of == distribute.Routed:
				pulled.Pieces = append(pulled.Pieces, out.Pieces[slot])
			case read.Of == distribute.Everything, maker == slot:
				pulled.Pieces = append(pulled.Pieces, out.Pieces...)
			}
		}
		t.Pulled = append(t.Pulled, pulled)
	}
	return t
}

func (s *clusterStep) nameOf(read *distribute.Read) string {
	return s.parts[slices.IndexFunc(s.parts, func(p sqlgen.Part) bool { return p.Part == read.Part })].Name
}

// boundedOf returns the columns of a step by which later ones prune their scans.
func (r *clusterRun) boundedOf(s *distribute.Step) (columns []int) {
	for _, later := range r.steps {
		for _, f := range later.plan.Filters {
			if f.Read.From == s && !slices.Contains(columns, f.Column) {
				columns = append(columns, f.Column)
			}
		}
	}
	return columns
}

// boundsFor turns a step's filters into predicates, now that their rows are known.
func (r *clusterRun) boundsFor(s *distribute.Step) map[*plan.Scan][]schema.Predicate {
	predicates := map[*plan.Scan][]schema.Predicate{}
	for _, f := range s.Filters {
		from := r.results[f.Read.From]
		var ends []types.Value
		for _, out := range from.outputs {
			if b := out.Bounds[slices.Index(from.bounded, f.Column)]; !b.Min.IsNull() {
				ends = append(ends, b.Min, b.Max)
			}
		}
		if ends == nil {
			predicates[f.Scan] = append(predicates[f.Scan], schema.Predicate{Column: f.Field, Comparison: schema.In})
			continue
		}
		given, stored := from.types[f.Column], f.Scan.Columns[slices.Index(f.Scan.Fields, f.Field)].Of
		slices.SortFunc(ends, func(a, b types.Value) int { return types.Compare(given, a, b) })
		for comparison, end := range map[schema.Comparison]types.Value{schema.GreaterOrEqual: ends[0], schema.LessOrEqual: ends[len(ends)-1]} {
			if v, ok := function.Equivalent(end, given, stored); ok {
				predicates[f.Scan] = append(predicates[f.Scan], schema.Predicate{Column: f.Field, Comparison: comparison, Values: []types.Value{v}})
			}
		}
	}
	return predicates
}
