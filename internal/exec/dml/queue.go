package dml

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	// A queue moves its values to a spool once they take this many bytes.
	queueBytes = 4 << 20
	// keptValues is the most room that an empty queue keeps.
	keptValues = 256
)

// queue holds any number of rows in bounded memory, and a few with no allocation.
type queue struct {
	spools *spool.Store
	types  []types.Type

	rows    int64
	loose   []types.Value
	bytes   int
	earlier *spool.Spool
}

func (e *Executor) newQueue(ts ...[]types.Type) queue {
	return queue{spools: e.Dispatcher.Spools, types: slices.Concat(ts...)}
}

// add appends the row that the parts make together.
func (q *queue) add(parts ...[]types.Value) error {
	for _, part := range parts {
		q.loose, q.bytes = append(q.loose, part...), q.bytes+types.RowBytes(part)
	}
	if q.rows++; q.bytes < queueBytes {
		return nil
	}
	b := batch.NewBuilder(q.types)
	for row := range slices.Chunk(q.loose, len(q.types)) {
		b.AppendRow(row)
	}
	if q.loose, q.bytes = q.loose[:0], 0; q.earlier == nil {
		q.earlier = q.spools.New(q.types)
	}
	return q.earlier.Append(b.Finish())
}

// drain visits the rows in order and removes them. visit must not add any.
func (q *queue) drain(ctx context.Context, visit func(row []types.Value) error) error {
	if q.rows == 0 {
		return nil
	}
	defer q.discard()
	width := len(q.types)
	if q.earlier != nil {
		q.earlier.Finish(nil)
		if err := eachRow(ctx, dispatch.RowsOf(q.earlier), q.types, visit); err != nil {
			return err
		}
	}
	for at := 0; at < len(q.loose); at += width {
		if err := visit(q.loose[at : at+width]); err != nil {
			return err
		}
	}
	for i := int64(0); width == 0 && i < q.rows; i++ { // Those of a table without columns.
		if err := visit(nil); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) discard() {
	if q.earlier != nil {
		q.earlier.Close()
	}
	clear(q.loose)
	if q.rows, q.loose, q.bytes, q.earlier = 0, q.loose[:0], 0, nil; cap(q.loose) > keptValues {
		q.loose = nil
	}
}

// eachRow visits the leading columns of rows, which it closes.
func eachRow(ctx context.Context, rows *dispatch.Rows, ts []types.Type, visit func(row []types.Value) error) error {
	return rows.Each(ctx, func(b arrow.RecordBatch) error {
		for row := range batch.Rows(ts, b) {
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	})
}
