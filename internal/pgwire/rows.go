package pgwire

import (
	"context"
	"encoding/binary"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/session"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// A result of more than freeRows is bulk work.
const freeRows, stepRows = 1024, 64

// formats says which values are binary: none, all, or each by its own code.
type formats []int16

func formatsOf(binary bool) formats {
	if binary {
		return formats{pgproto3.BinaryFormat}
	}
	return nil
}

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
	start := o.begin('T')
	dst := binary.BigEndian.AppendUint16(o.buffer, uint16(len(columns)))
	for i := range columns {
		c := &columns[i]
		dst = append(append(dst, c.Name...), 0)
		dst = binary.BigEndian.AppendUint32(dst, uint32(c.Origin.Relation))
		dst = binary.BigEndian.AppendUint16(dst, uint16(c.Origin.Number))
		dst = binary.BigEndian.AppendUint32(dst, c.Type.OID())
		dst = binary.BigEndian.AppendUint16(dst, uint16(c.Type.Size()))
		dst = binary.BigEndian.AppendUint32(dst, uint32(c.Type.Modifier()))
		dst = binary.BigEndian.AppendUint16(dst, uint16(f.of(i)))
	}
	o.buffer = dst
	o.end(start)
}

func (o *output) complete(result *session.Result, rowsSent int64) {
	start := o.begin('C')
	o.buffer = append(result.AppendTag(o.buffer, rowsSent), 0)
	o.end(start)
}

// cursor sends a result's rows, all at once or some at a time.
type cursor struct {
	result     *session.Result
	formats    formats
	sentValues int                         // Of those that the result holds.
	readers    []func(row int) types.Value // Of the current batch.
	row, rows  int
}

// send sends up to limit rows, or all if limit is 0, and reports whether the result has ended.
func (c *cursor) send(ctx context.Context, o *output, env *types.Env, limit int64) (sent int64, ended bool, err error) {
	sent, ended, err = c.encode(ctx, o, env, limit)
	c.result.Sent(sent, ended, err)
	return sent, ended, err
}

func (c *cursor) encode(ctx context.Context, o *output, env *types.Env, limit int64) (sent int64, ended bool, err error) {
	if limit == 0 {
		limit = math.MaxInt64
	}
	values, columns := c.result.Values(), c.result.Columns
	var pace governor.Pace
	defer pace.Rest()
	for ; sent < limit; sent++ {
		if sent >= freeRows && sent%stepRows == 0 {
			if err := pace.Step(ctx); err != nil {
				return sent, false, err
			}
		}
		held := c.sentValues < len(values)
		if !held && c.row == c.rows {
			b, err := c.result.Next(ctx)
			if err == io.EOF { //nolint:errorlint // It is never wrapped.
				return sent, true, nil
			}
			if err != nil {
				return sent, false, err
			}
			c.load(b)
		}
		start := o.begin('D')
		dst := binary.BigEndian.AppendUint16(o.buffer, uint16(len(columns)))
		for i := range columns {
			var v types.Value
			if held {
				v = values[c.sentValues+i]
			} else {
				v = c.readers[i](c.row)
			}
			dst = appendField(dst, columns[i].Type, v, c.formats.of(i), env)
		}
		o.buffer = dst
		if o.end(start); held {
			c.sentValues += len(columns)
		} else {
			c.row++
		}
		if err := o.flushIfFull(); err != nil {
			return sent, false, err
		}
	}
	return sent, false, nil
}

func (c *cursor) load(b arrow.RecordBatch) {
	c.readers, c.row, c.rows = c.readers[:0], 0, int(b.NumRows())
	for i, column := range c.result.Columns {
		c.readers = append(c.readers, batch.Reader(column.Type, b.Column(i)))
	}
}

func appendField(dst []byte, t types.Type, v types.Value, format int16, env *types.Env) []byte {
	dst = append(dst, 0xff, 0xff, 0xff, 0xff)
	if v.IsNull() {
		return dst
	}
	at := len(dst)
	if format == pgproto3.BinaryFormat {
		dst = types.AppendBinary(dst, t, v)
	} else {
		dst = types.AppendText(dst, t, v, env)
	}
	binary.BigEndian.PutUint32(dst[at-4:], uint32(len(dst)-at))
	return dst
}
