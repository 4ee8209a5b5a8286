package dml

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
)

// Load adds the rows of COPY input to a table, and counts them.
func (e Executor) Load(ctx context.Context, load *plan.Load, input io.Reader, options *copyio.Options) (count int64, err error) {
	fill, err := newFiller(load, e.Env)
	if err != nil {
		return 0, err
	}
	table := load.Target.Table.Name
	err = e.write(ctx, load.Target, func(writer *ofs.Writer, rules *constraints) error {
		return copyio.Decode(ctx, input, options, table, load.Columns(), e.Env, func(supplied arrow.RecordBatch, line func(int) int64) error {
			rows, err := fill.complete(supplied)
			if err != nil {
				return err
			}
			if row, err := rules.test(rows); err != nil {
				placed := *sqlerr.From(err)
				placed.Message = fmt.Sprintf("line %d: %s", line(row), placed.Message)
				placed.Where = fmt.Sprintf("COPY %s, line %d", table, line(row))
				return &placed
			}
			count += rows.NumRows()
			return writer.Insert(ctx, rows)
		})
	})
	return count, err
}

// filler turns the columns that a client supplies into whole rows.
type filler struct {
	defaults []rowexec.Eval
	omitted  *batch.Builder
	order    []int // For each column of the table, its place among the supplied and then the omitted ones.
}

func newFiller(load *plan.Load, env *types.Env) (*filler, error) {
	f := &filler{order: make([]int, len(load.Defaults))}
	for from, at := range load.Supplied {
		f.order[at] = from
	}
	frame := rowexec.NewFrame(env)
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
