package copyio

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// output collects the rows of one block as batches.
type output struct {
	builder  *batch.Builder
	lines    []int64 // Of the rows in builder.
	finished []finishedBatch
}

type finishedBatch struct {
	rows  arrow.RecordBatch
	lines []int64
}

// fill parses a block. After an error the output holds only whole batches.
func (out *output) fill(f format, b block, to *target) error {
	if out.builder == nil {
		ts := make([]types.Type, len(to.columns))
		for i, c := range to.columns {
			ts[i] = c.Type
		}
		out.builder = batch.NewBuilder(ts)
	}
	out.reserve(b, len(to.columns))
	err := f.parse(b, out)
	if err == nil || errors.Is(err, errEndMarker) {
		out.finishBatch()
	} else {
		out.builder = nil // It may hold part of a row.
	}
	return err
}

// reserve makes room for a batch, so that appending seldom copies.
func (out *output) reserve(b block, columns int) {
	rows := min(b.lines+1, maxBatchRows, len(b.data)/max(columns, 1)+1) // A field takes at least a byte.
	out.lines = make([]int64, 0, rows)
	for i := range columns {
		v := out.builder.Column(i)
		if v.Offsets != nil {
			v.Offsets = slices.Grow(v.Offsets, rows)
			if v.Data == nil { // Later batches take their size from the one before.
				v.Data = make([]byte, 0, len(b.data)/columns)
			}
		} else if size := rows * v.Layout.Width(); size > cap(v.Data) {
			v.Data = make([]byte, 0, size)
		}
	}
}

// endRow follows a value for each column.
func (out *output) endRow(line int64, columns int) {
	if columns == 0 {
		out.builder.AppendRow(nil)
	}
	if out.lines = append(out.lines, line); len(out.lines) == maxBatchRows {
		out.finishBatch()
	}
}

func (out *output) finishBatch() {
	if len(out.lines) > 0 {
		out.finished = append(out.finished, finishedBatch{out.builder.Finish(), out.lines})
		out.lines = nil
	}
}

func (out *output) emit(emit emitter) error {
	finished := out.finished
	out.finished = nil
	for _, b := range finished {
		if err := emit(b.rows, func(row int) int64 { return b.lines[row] }); err != nil {
			return err
		}
	}
	return nil
}
