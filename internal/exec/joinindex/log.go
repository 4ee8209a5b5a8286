package joinindex

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// A log's latest rows stay as values until there are this many, or they take this many bytes.
const (
	tailRows  = 1000
	tailBytes = 4 << 20
)

// rowLog is a sequence of rows of any length, whose end can be undone.
type rowLog struct {
	spools  *spool.Store
	types   []types.Type
	written int64 // The rows in head and tail, undone ones included.

	head     *spool.Spool // Nil while the log is small. It is never finished.
	undone   []rowRange   // The rows of head that no longer count, in order.
	tail     [][]types.Value
	tailSize int
}

type rowRange struct{ from, to int64 }

func newRowLog(spools *spool.Store, ts []types.Type) *rowLog {
	return &rowLog{spools: spools, types: ts}
}

// small reports whether all the rows are in tail.
func (l *rowLog) small() bool { return l.head == nil }

func (l *rowLog) empty() bool {
	return l.written == 0 || len(l.undone) == 1 && l.undone[0] == rowRange{0, l.written}
}

func (l *rowLog) add(row []types.Value) error {
	l.tail = append(l.tail, slices.Clone(row))
	l.written++
	for i, v := range row {
		l.tailSize += sizeOf(l.types[i], v)
	}
	if len(l.tail) < tailRows && l.tailSize < tailBytes {
		return nil
	}
	return l.spill()
}

// sizeOf estimates the memory that a value refers to.
func sizeOf(t types.Type, v types.Value) (size int) {
	switch layout := batch.LayoutOf(t); {
	case v.IsNull():
	case layout == batch.Bytes:
		size = len(v.Str())
	case layout == batch.List:
		for _, element := range v.Elements() {
			size += batch.Int128.Width() + sizeOf(t.Element(), element)
		}
	}
	return size
}

func (l *rowLog) addBatch(rows arrow.RecordBatch) error {
	if rows.NumRows() < tailRows {
		for row := range batch.Rows(l.types, rows) {
			if err := l.add(row); err != nil {
				return err
			}
		}
		return nil
	}
	err := l.spill()
	if err == nil {
		err = l.head.Append(rows)
		l.written = l.head.Rows()
	}
	return err
}

// spill moves tail to head.
func (l *rowLog) spill() error {
	if l.head == nil {
		l.head = l.spools.New(l.types)
	}
	if err := l.head.Append(l.tailBatch()); err != nil {
		return err
	}
	l.tail, l.tailSize = nil, 0
	return nil
}

func (l *rowLog) tailBatch() arrow.RecordBatch {
	rows := batch.NewBuilder(l.types)
	for _, row := range l.tail {
		rows.AppendRow(row)
	}
	return rows.Finish()
}

// undo drops the rows that were added since written was from.
func (l *rowLog) undo(from int64) {
	spilled := l.written - int64(len(l.tail))
	l.written = min(l.written, max(from, spilled))
	l.tail = l.tail[:l.written-spilled]
	if from >= spilled {
		return
	}
	for n := len(l.undone); n > 0 && l.undone[n-1].to >= from; n-- {
		from, l.undone = min(from, l.undone[n-1].from), l.undone[:n-1]
	}
	l.undone = append(l.undone, rowRange{from, spilled})
}

// batches visits the rows that count.
func (l *rowLog) batches(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	if l.head != nil {
		reader, undone := l.head.Read(), l.undone
		for at := int64(0); at < l.head.Rows(); {
			rows, err := reader.Next(ctx)
			if err != nil {
				return err
			}
			start := at
			if at += rows.NumRows(); len(undone) > 0 && undone[0].from < at {
				rows = batch.Filter(l.types, rows, func(row int) bool {
					for len(undone) > 0 && undone[0].to <= start+int64(row) {
						undone = undone[1:]
					}
					return len(undone) == 0 || start+int64(row) < undone[0].from
				})
			}
			if err := visit(rows); err != nil {
				return err
			}
		}
	}
	return visit(l.tailBatch())
}

// each visits the rows that count, in a slice that it may reuse.
func (l *rowLog) each(ctx context.Context, visit func([]types.Value) error) error {
	if !l.small() {
		return l.batches(ctx, func(rows arrow.RecordBatch) error { return eachRow(l.types, rows, visit) })
	}
	for _, row := range l.tail {
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

func eachRow(ts []types.Type, rows arrow.RecordBatch, visit func([]types.Value) error) error {
	for row := range batch.Rows(ts, rows) {
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

// finished returns a new spool of the rows that count.
func (l *rowLog) finished(ctx context.Context) (*spool.Spool, error) {
	rows := l.spools.New(l.types)
	if err := l.batches(ctx, rows.Append); err != nil {
		rows.Close()
		return nil, err
	}
	rows.Finish(nil)
	return rows, nil
}

func (l *rowLog) close() {
	if l.head != nil {
		l.head.Close()
	}
}
