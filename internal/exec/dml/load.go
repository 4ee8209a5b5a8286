package dml

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
)

// Load adds the rows that supply emits to a table, and counts them. Its objects are made on nodes, if that is not nil.
func (e *Executor) Load(run *rowexec.Run, load *plan.Load, nodes ofs.Cluster, supply func(copyio.Emit) error) (int64, error) {
	table := load.Target.Table
	c, err := e.compile(&plan.Modify{Action: plan.Insert, Target: load.Target}, table.Types())
	if err != nil {
		return 0, err
	}
	fill, err := newFiller(load, c.frame)
	if err != nil {
		return 0, err
	}
	computed, inputs, err := c.compileOver(load.Target.Row, load.Generated...)
	if err != nil {
		return 0, err
	}
	return c.takeBatches(run, nodes, nil, func(in *intake) error {
		if err := c.admitHistory(load); err != nil {
			return err
		}
		return supply(func(supplied arrow.RecordBatch, line func(int) int64) error {
			rows, err := fill.complete(supplied)
			if err == nil && load.Generated != nil {
				rows, err = generate(rows, table.Types(), computed, inputs)
			}
			if err != nil {
				return err
			}
			return in.add(rows, line)
		})
	})
}

// generate returns whole rows with the columns that have an evaluator computed from the others.
func generate(rows arrow.RecordBatch, ts []types.Type, evals []rowexec.Eval, in inputs) (_ arrow.RecordBatch, err error) {
	complete := batch.NewBuilder(ts)
	for row := range batch.Rows(ts, rows) {
		in.load(row)
		for i, eval := range evals {
			if eval == nil {
				continue
			}
			if row[i], err = eval(); err != nil {
				return nil, err
			}
		}
		complete.AppendRow(row)
	}
	return complete.Finish(), nil
}

// filler turns the columns that a client supplies into whole rows.
type filler struct {
	defaults []rowexec.Eval
	omitted  *batch.Builder
	order    []int // For each column of the table, its place among the supplied and then the omitted ones.
}

func newFiller(load *plan.Load, frame *rowexec.Frame) (*filler, error) {
	f := &filler{order: make([]int, len(load.Defaults))}
	for from, at := range load.Supplied {
		f.order[at] = from
	}
	var omitted []types.Type
	for at, e := range load.Defaults {
		if e == nil {
			continue
		}
		eval, err := frame.Compile(e)
		if err != nil {
			return nil, err
		}
		f.order[at] = len(load.Supplied) + len(omitted)
		f.defaults, omitted = append(f.defaults, eval), append(omitted, e.Type())
	}
	f.omitted = batch.NewBuilder(omitted)
	return f, nil
}

func (f *filler) complete(supplied arrow.RecordBatch) (arrow.RecordBatch, error) {
	if len(f.defaults) == 0 {
		return batch.Select(supplied, f.order), nil
	}
	for i, eval := range f.defaults {
		column := f.omitted.Column(i)
		for range supplied.NumRows() {
			v, err := eval()
			if err != nil {
				return nil, err
			}
			column.Append(v)
		}
	}
	return batch.Select(batch.Join(supplied, f.omitted.Finish()), f.order), nil
}
