package pgwire

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// formats says which values are binary: none, all, or each by its own code.
type formats []int16

func (f formats) of(i int) int16 {
	if len(f) == 0 {
		return pgproto3.TextFormat
	}
	return f[min(i, len(f)-1)]
}

func (f formats) check(values int) error {
	if len(f) > 1 && len(f) != values {
		return violation("Bind has %d format codes for %d values", len(f), values)
	}
	for _, code := range f {
		if code != pgproto3.TextFormat && code != pgproto3.BinaryFormat {
			return violation("%d is not a format code", code)
		}
	}
	return nil
}

func (o *output) describeRows(columns []session.Column, f formats) {
	if columns == nil {
		o.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, c := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(c.Name), DataTypeOID: c.Type.OID(), DataTypeSize: c.Type.Size(), TypeModifier: c.Type.Modifier(), Format: f.of(i),
		}
	}
	o.send(&pgproto3.RowDescription{Fields: fields})
}

// cursor sends a result's rows, all at once or some at a time.
type cursor struct {
	result    *session.Result
	formats   formats
	cells     []cell // Of the current batch.
	row, rows int
}

type cell struct {
	read   func(row int) types.Value
	t      types.Type
	binary bool
}

// send sends up to limit rows, or all if limit is 0, and reports whether the result has ended.
func (c *cursor) send(ctx context.Context, o *output, env *types.Env, limit int64) (sent int64, ended bool, err error) {
	if limit == 0 {
		limit = math.MaxInt64
	}
	for ; sent < limit; sent++ {
		if c.row == c.rows {
			b, err := c.result.Next(ctx)
			if errors.Is(err, io.EOF) {
				return sent, true, nil
			}
			if err != nil {
				return sent, false, err
			}
			c.load(b)
		}
		o.buffer = c.appendRow(o.buffer, env)
		if err := o.flushIfFull(); err != nil {
			return sent, false, err
		}
	}
	return sent, false, nil
}

func (c *cursor) load(b arrow.RecordBatch) {
	c.cells, c.row, c.rows = c.cells[:0], 0, int(b.NumRows())
	for i, column := range c.result.Columns {
		c.cells = append(c.cells, cell{batch.Reader(column.Type, b.Column(i)), column.Type, c.formats.of(i) == pgproto3.BinaryFormat})
	}
}

// appendRow writes a DataRow in place, rather than through a slice for each value.
func (c *cursor) appendRow(dst []byte, env *types.Env) []byte {
	start := len(dst) + 1
	dst = append(dst, 'D', 0, 0, 0, 0, byte(len(c.cells)>>8), byte(len(c.cells)))
	for i := range c.cells {
		cell := &c.cells[i]
		dst = append(dst, 0xff, 0xff, 0xff, 0xff)
		v := cell.read(c.row)
		if v.IsNull() {
			continue
		}
		at := len(dst)
		if cell.binary {
			dst = types.AppendBinary(dst, cell.t, v)
		} else {
			dst = types.AppendText(dst, cell.t, v, env)
		}
		binary.BigEndian.PutUint32(dst[at-4:], uint32(len(dst)-at))
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	c.row++
	return dst
}
