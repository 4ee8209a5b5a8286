package analytics

import (
	"context"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Each visits the batches of the input in order.
func (r *Run) Each(visit func(*Batch) error) error {
	for {
		b, err := r.Next()
		if b == nil || err != nil {
			return err
		}
		if err := visit(b); err != nil {
			return err
		}
	}
}

// InParallel visits the batches of the input on all the run's cores, in no order. It calls start once for each core.
func (r *Run) InParallel(ctx context.Context, start func() (visit func(*Batch) error)) error {
	group, ctx := errgroup.WithContext(ctx)
	for range r.Cores {
		visit := start()
		group.Go(func() (err error) {
			defer func() {
				if bug := recover(); bug != nil {
					err = r.Errorf(sqlerr.InternalError, "internal error: %v", bug)
				}
			}()
			return r.Each(func(b *Batch) error {
				if err := ctx.Err(); err != nil {
					return err
				}
				return visit(b)
			})
		})
	}
	return group.Wait()
}

// Floats returns a column of double precision. What a NULL reads as is not defined.
func (b *Batch) Floats(column int) []float64 { return batch.Values[float64](b.Columns[column].Data) }

// Values yields each row, in a slice that it reuses.
func (b *Batch) Values() iter.Seq[[]types.Value] {
	return func(yield func([]types.Value) bool) {
		readers, values := make([]func(int) types.Value, len(b.Columns)), make([]types.Value, len(b.Columns))
		for i := range readers {
			readers[i] = b.Columns[i].Reader()
		}
		for row := range b.Rows {
			for i, read := range readers {
				values[i] = read(row)
			}
			if !yield(values) {
				return
			}
		}
	}
}

// Values yields each row, in a slice that it reuses.
func (d Dimension) Values() iter.Seq[[]types.Value] {
	return func(yield func([]types.Value) bool) {
		for _, b := range d.Batches {
			for row := range b.Values() {
				if !yield(row) {
					return
				}
			}
		}
	}
}

// Writer emits a result row by row. A row may begin with the first columns of a row of the input.
type Writer struct {
	run     *Run
	out     Batch
	carried int
	from    *Batch
	sources []int32 // The rows of from that are yet to be copied.
	bytes   int
}

// A writer emits a batch when it has about this many rows or bytes.
const (
	writerRows  = 32 << 10
	writerBytes = 1 << 20
)

// NewWriter returns a writer whose rows carry that many columns of the input. Its user ends with [Writer.Flush].
func (r *Run) NewWriter(carried int) *Writer {
	w := &Writer{run: r, carried: carried}
	for _, t := range r.Result {
		w.out.Columns = append(w.out.Columns, batch.NewVector(t))
	}
	return w
}

// Add adds a row that carries nothing.
func (w *Writer) Add(values ...types.Value) error {
	for i, value := range values {
		w.out.Columns[w.carried+i].Append(value)
		w.bytes += len(value.Str())
	}
	if w.out.Rows++; w.out.Rows >= writerRows || w.bytes >= writerBytes {
		return w.Flush()
	}
	return nil
}

// Carry adds a row of the input, followed by some values.
func (w *Writer) Carry(from *Batch, row int, values ...types.Value) error {
	if from != w.from {
		w.gather()
		w.from = from
	}
	w.sources = append(w.sources, int32(row))
	for i := range w.carried {
		if offsets := from.Columns[i].Offsets; offsets != nil {
			w.bytes += int(offsets[row+1] - offsets[row])
		}
	}
	return w.Add(values...)
}

func (w *Writer) gather() {
	for i := 0; i < w.carried && len(w.sources) > 0; i++ {
		w.out.Columns[i].Gather(&w.from.Columns[i], w.sources)
	}
	w.sources = w.sources[:0]
}

// Flush emits the rows that are waiting.
func (w *Writer) Flush() error {
	w.gather()
	err := w.run.Emit(&w.out)
	w.out.Rows, w.bytes = 0, 0
	for i := range w.out.Columns {
		w.out.Columns[i].Reset()
	}
	return err
}
