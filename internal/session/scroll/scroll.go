// Package scroll reads a stream of rows in any order, for a cursor.
//
// It keeps what it has read in a spool, so rows past the spools' share of memory are on
// disk, and whatever makes the stream never waits for the reader. It reads no further than
// it must. An error of the stream fails the move that meets it, and leaves the position as it was.
package scroll

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Stream gives batches that have rows, and then io.EOF.
type Stream interface {
	Next(ctx context.Context) (arrow.RecordBatch, error)
	Close()
}

// Cursor is a position among rows that are numbered from 1. It starts at 0, and may be one past the last.
type Cursor struct {
	source   Stream // Nil once it has been read to its end.
	failure  error  // Set if a batch was read and could not be kept.
	kept     *spool.Spool
	reader   *spool.Reader
	ends     []int64 // The number of each kept batch's last row.
	position int64

	last       arrow.RecordBatch // The batch last read, which small fetches read again and again.
	lastNumber int
}

// New returns a cursor over source, which keeps its rows in an empty spool. It closes both.
func New(source Stream, kept *spool.Spool) *Cursor {
	return &Cursor{source: source, kept: kept, reader: kept.Read()}
}

// Close frees the rows.
func (c *Cursor) Close() {
	if c.source != nil {
		c.source.Close()
	}
	c.kept.Close()
	c.last = nil
}

// Position returns the number of the current row.
func (c *Cursor) Position() int64 { return c.position }

// OnRow is false before the first row and after the last.
func (c *Cursor) OnRow() bool { return c.position > 0 && c.position <= c.known() }

func (c *Cursor) known() int64 {
	if len(c.ends) == 0 {
		return 0
	}
	return c.ends[len(c.ends)-1]
}

func (c *Cursor) keep(b arrow.RecordBatch) error {
	if c.failure = c.kept.Append(b); c.failure == nil {
		c.last, c.lastNumber = b, len(c.ends)
		c.ends = append(c.ends, c.known()+b.NumRows())
	}
	return c.failure
}

// reach reads the source until it has given a row, or has ended.
func (c *Cursor) reach(ctx context.Context, row int64) error {
	for c.failure == nil && c.source != nil && c.known() < row {
		b, err := c.source.Next(ctx)
		if errors.Is(err, io.EOF) {
			c.source.Close()
			c.source = nil
			break
		}
		if err == nil {
			err = c.keep(b)
		}
		if err != nil {
			return err
		}
	}
	return c.failure
}

// Detach reads the rest of the source, after which the cursor depends on nothing else.
func (c *Cursor) Detach(ctx context.Context) error { return c.reach(ctx, math.MaxInt64) }

func (c *Cursor) offset(by int64) int64 { return c.position + min(by, math.MaxInt64-c.position) }

// Step moves over count rows, backward if that is negative, and returns them. With 0 it returns the current row.
func (c *Cursor) Step(ctx context.Context, count int64) (*Rows, error) {
	if count == 0 {
		return c.Skip(ctx, 0)
	}
	from, to := c.position, c.offset(count)
	if err := c.moveTo(ctx, to); err != nil {
		return nil, err
	}
	if count > 0 {
		return &Rows{cursor: c, low: from + 1, high: min(to, c.known())}, nil
	}
	return &Rows{cursor: c, low: max(to, 1), high: from - 1, backward: true}, nil
}

// Skip moves by count rows, and returns the row that it comes to, if there is one.
func (c *Cursor) Skip(ctx context.Context, count int64) (*Rows, error) {
	return c.land(ctx, c.offset(count))
}

// Jump is Skip from the start or, if row is negative, from the end.
func (c *Cursor) Jump(ctx context.Context, row int64) (*Rows, error) {
	if row < 0 {
		if err := c.Detach(ctx); err != nil {
			return nil, err
		}
		row += c.known() + 1
	}
	return c.land(ctx, row)
}

func (c *Cursor) land(ctx context.Context, row int64) (*Rows, error) {
	err := c.moveTo(ctx, row)
	return &Rows{cursor: c, low: max(c.position, 1), high: min(c.position, c.known())}, err
}

func (c *Cursor) moveTo(ctx context.Context, row int64) error {
	err := c.reach(ctx, row)
	if err == nil {
		c.position = max(min(row, c.known()+1), 0)
	}
	return err
}

// batchOf returns the kept batch that has a row, and the number of its first.
func (c *Cursor) batchOf(ctx context.Context, row int64) (_ arrow.RecordBatch, first int64, err error) {
	number, _ := slices.BinarySearch(c.ends, row)
	if c.last == nil || c.lastNumber != number {
		c.reader.MoveTo(number)
		if c.last, err = c.reader.Next(ctx); errors.Is(err, spool.ErrClosed) {
			return nil, 0, sqlerr.New(sqlerr.InvalidCursorName, "the cursor has been closed")
		} else if err != nil {
			return nil, 0, err
		}
		c.lastNumber = number
	}
	return c.last, c.ends[number] - c.last.NumRows() + 1, nil
}

// Rows is a [Stream] of the rows that one move passed. Later moves do not disturb it.
type Rows struct {
	cursor    *Cursor
	low, high int64
	backward  bool
}

// Len returns how many rows are left.
func (r *Rows) Len() int64 { return max(r.high-r.low+1, 0) }

// Next returns the next batch, or io.EOF.
func (r *Rows) Next(ctx context.Context) (arrow.RecordBatch, error) {
	if r.Len() == 0 {
		return nil, io.EOF
	}
	row := r.low
	if r.backward {
		row = r.high
	}
	b, first, err := r.cursor.batchOf(ctx, row)
	if err != nil {
		return nil, err
	}
	b = b.NewSlice(max(r.low-first, 0), min(r.high-first+1, b.NumRows()))
	if r.backward {
		r.high -= b.NumRows()
		return reversed(r.cursor.kept.Types(), b), nil
	}
	r.low += b.NumRows()
	return b, nil
}

// Close does nothing, since the rows are the cursor's.
func (*Rows) Close() {}

func reversed(ts []types.Type, b arrow.RecordBatch) arrow.RecordBatch {
	var rows [][]types.Value
	for row := range batch.Rows(ts, b) {
		rows = append(rows, slices.Clone(row))
	}
	builder := batch.NewBuilder(ts)
	for _, row := range slices.Backward(rows) {
		builder.AppendRow(row)
	}
	return builder.Finish()
}
