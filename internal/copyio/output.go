package copyio

import (
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	maxBatchRows = 1 << 16
	// maxHeldRejects bounds the memory of a block that has nothing but bad rows.
	maxHeldRejects = 1024
)

// Output collects the rows of one block as batches.
type Output struct {
	to   *Target
	turn func() error
	emit Emit
	pace func() // Nil if the caller paces itself.

	builder  *batch.Builder
	lines    []int64 // Of the rows in builder.
	finished []finishedBatch
	rejects  []Reject
}

type finishedBatch struct {
	rows  arrow.RecordBatch
	lines []int64
}

// NewOutput returns an output for rows that come one by one. [Output.Flush] emits them.
func NewOutput(to *Target, emit Emit) *Output {
	out := &Output{to: to, emit: emit, turn: func() error { return nil }}
	out.start()
	return out
}

func (out *Output) start() {
	ts := make([]types.Type, len(out.to.Columns))
	for i, c := range out.to.Columns {
		ts[i] = c.Type
	}
	out.builder = batch.NewBuilder(ts)
}

// Vector returns a column of the target, for appending to.
func (out *Output) Vector(column int) *batch.Vector { return out.builder.Column(column) }

// fill parses a block. After an error the output holds only whole batches.
func (out *Output) fill(f Format, b Block) error {
	if out.builder == nil {
		out.start()
	}
	out.reserve(b, len(out.to.Columns))
	err := f.Parse(b, out)
	if err == nil || errors.Is(err, errEndMarker) {
		out.finishBatch()
	} else {
		out.builder = nil // It may hold part of a row.
	}
	return err
}

// reserve makes room for a batch, so that appending seldom copies.
func (out *Output) reserve(b Block, columns int) {
	rows := min(b.Lines+1, maxBatchRows, len(b.Data)/max(columns, 1)+1) // A field takes at least a byte.
	out.lines = make([]int64, 0, rows)
	for i := range columns {
		v := out.builder.Column(i)
		if v.Offsets != nil {
			v.Offsets = slices.Grow(v.Offsets, rows)
			if v.Data == nil { // Later batches take their size from the one before.
				v.Data = make([]byte, 0, len(b.Data)/columns)
			}
		} else if size := rows * v.Layout.Width(); size > cap(v.Data) {
			v.Data = make([]byte, 0, size)
		}
	}
}

// EndRow follows a value for each column.
func (out *Output) EndRow(line int64) {
	if len(out.to.Columns) == 0 {
		out.builder.AppendRow(nil)
	}
	if out.lines = append(out.lines, line); len(out.lines) == maxBatchRows {
		out.finishBatch()
	}
	if len(out.lines)%PacedRows == 0 && out.pace != nil {
		out.pace()
	}
}

// Reject takes the place of [Output.EndRow] for a bad row. It returns cause, unless the target tolerates that.
func (out *Output) Reject(line int64, raw string, cause *sqlerr.Error) error {
	if !out.to.Tolerates(cause) {
		return cause
	}
	for i := range out.to.Columns {
		truncate(out.Vector(i), len(out.lines))
	}
	out.rejects = append(out.rejects, Reject{line, strings.Clone(strings.TrimRight(raw, "\r\n")), cause})
	if len(out.rejects) < maxHeldRejects {
		return nil
	}
	return out.flush()
}

// Tolerates reports whether a row with this fault is set aside. A value that an option must explain never is:
// its row is sound.
func (t *Target) Tolerates(cause *sqlerr.Error) bool {
	return t.Reject != nil && strings.HasPrefix(string(cause.Code), "22") && cause.Code != sqlerr.InvalidParameterValue
}

// truncate removes the values after the first rows.
func truncate(v *batch.Vector, rows int) {
	for row := rows; row < min(v.Rows, 8*len(v.Valid)); row++ {
		bitutil.SetBit(v.Valid, row)
	}
	switch v.Rows = rows; v.Layout {
	case batch.List:
		v.Offsets = v.Offsets[:rows+1]
		truncate(v.Elements, int(v.Offsets[rows]))
	case batch.Bytes:
		v.Offsets, v.Data = v.Offsets[:rows+1], v.Data[:v.Offsets[rows]]
	default:
		v.Data = v.Data[:rows*v.Layout.Width()]
	}
}

func (out *Output) finishBatch() {
	if len(out.lines) > 0 {
		out.finished = append(out.finished, finishedBatch{out.builder.Finish(), out.lines})
		out.lines = nil
	}
}

// Flush hands on all the rows and rejects so far.
func (out *Output) Flush() error {
	out.finishBatch()
	return out.flush()
}

// flush waits for the block's turn, and hands on the rejects and the finished batches.
func (out *Output) flush() error {
	finished, rejects := out.finished, out.rejects
	out.finished, out.rejects = nil, nil
	if err := out.turn(); err != nil {
		return err
	}
	for _, r := range rejects {
		if err := out.to.Reject(r); err != nil {
			return err
		}
	}
	for _, b := range finished {
		if err := out.emit(b.rows, func(row int) int64 { return b.lines[row] }); err != nil {
			return err
		}
	}
	return nil
}
