package session

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/procedure"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// heldRows is the [procedure.Rows] of a statement. They are values if they are few, and otherwise batches in a spool.
type heldRows struct {
	session *Session
	ctx     context.Context
	emit    func(row []types.Value) error // The method add, bound once.

	columns []Column
	names   []string
	types   []types.Type
	count   int64

	values []types.Value // The rows from first on, end to end.
	first  int64
	bytes  int
	spool  *spool.Spool
	starts []int64 // The first row of each batch in it.
}

func (s *Session) newRows(ctx context.Context, columns []Column) (h *heldRows) {
	if last := len(s.spareRows) - 1; last >= 0 {
		h, s.spareRows = s.spareRows[last], s.spareRows[:last]
	} else {
		h = &heldRows{session: s}
		h.emit = h.add
	}
	h.ctx, h.columns = ctx, columns
	for i := range columns {
		h.names, h.types = append(h.names, columns[i].Name), append(h.types, columns[i].Type)
	}
	return h
}

func (h *heldRows) add(row []types.Value) error {
	h.values, h.count = append(h.values, row...), h.count+1
	if h.bytes += types.RowBytes(row); h.bytes < heldBytes {
		return nil
	}
	return h.spill()
}

func (h *heldRows) spill() error {
	if h.spool == nil {
		h.types = slices.Clone(h.types) // The spool keeps them.
		h.spool = h.session.engine.spools.New(h.types)
	}
	b := batchOf(h.types, h.values)
	h.values, h.bytes, h.starts, h.first = h.values[:0], 0, append(h.starts, h.first), h.count
	return h.spool.Append(b)
}

// finish follows the last row.
func (h *heldRows) finish() (err error) {
	if h.spool != nil {
		if len(h.values) > 0 {
			err = h.spill()
		}
		h.spool.Finish(err)
	}
	return err
}

// addAll takes all the rows of a result.
func (h *heldRows) addAll(result *Result) error {
	if len(result.values) > 0 {
		h.values, h.count = append(h.values, result.values...), int64(len(result.values)/len(h.types))
	}
	for {
		b, err := result.Next(h.ctx)
		if errors.Is(err, io.EOF) {
			return h.finish()
		} else if err != nil {
			return err
		}
		for row := range batch.Rows(h.types, b) {
			if err := h.add(row); err != nil {
				return err
			}
		}
	}
}

func (h *heldRows) Len() int64 { return h.count }

func (h *heldRows) Names() []string { return h.names }

func (h *heldRows) Types() []types.Type { return h.types }

func (h *heldRows) Row(n int64) ([]types.Value, error) {
	width := int64(len(h.types))
	if h.spool != nil && (n < h.first || (n-h.first)*width >= int64(len(h.values))) {
		at, starts := slices.BinarySearch(h.starts, n)
		if !starts {
			at--
		}
		reader := h.spool.Read()
		reader.MoveTo(at)
		b, err := reader.Next(h.ctx)
		if err != nil {
			return nil, err
		}
		h.values, h.first = h.values[:0], h.starts[at]
		for row := range batch.Rows(h.types, b) {
			h.values = append(h.values, row...)
		}
	}
	return h.values[(n-h.first)*width:][:width], nil
}

// Close may be called on nil, but only once.
func (h *heldRows) Close() {
	const maxSpare, maxSpareValues = 4, 256
	if h == nil {
		return
	}
	if h.spool != nil {
		h.spool.Close()
	} else if s := h.session; len(s.spareRows) < maxSpare && cap(h.values) <= maxSpareValues {
		clear(h.values)
		*h = heldRows{session: s, emit: h.emit, names: h.names[:0], types: h.types[:0], values: h.values[:0]}
		s.spareRows = append(s.spareRows, h)
	}
}

// resultOf copies a procedure's rows for the client.
func (s *Session) resultOf(set procedure.ResultSet) (_ *Result, err error) {
	result := s.newResult(set.Rows.(*heldRows).columns)
	for n := set.From; n < set.Len() && err == nil; n++ {
		var row []types.Value
		if row, err = set.Row(n); err == nil {
			err = s.collect(row)
		}
	}
	if err == nil {
		err = s.finishResult()
	}
	if err != nil {
		s.discardResult()
		return nil, err
	}
	return result, nil
}
