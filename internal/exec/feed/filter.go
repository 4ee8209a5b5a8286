package feed

import (
	"unsafe"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// A filter tries its conditions on a stretch of rows. Unless that rejects half of them, a worker
// does the job for less, and the filter rests for several stretches.
const (
	stretchRows = 1024
	restingRows = 15 * stretchRows
)

// filter drops some of the rows that do not meet a scan's conditions.
type filter struct {
	conditions []rowexec.Eval
	reader     *tree.Reader // Of the inputs.
	inputs     []filterInput
	strings    bfs.Arena

	tried, rejected, resting int
}

type filterInput struct {
	slot     *types.Value
	isString bool
}

// newFilter returns nil if no condition can be tested here.
func newFilter(run *rowexec.Run, scan *plan.Scan, entries *tree.Tree) *filter {
	f, frame := &filter{}, rowexec.NewFrame(run.Env)
	frame.Start(run)
	for _, condition := range scan.Conditions {
		if !rowexec.Supports(&plan.Filter{Input: scan, Condition: condition}) {
			continue
		}
		if eval, err := frame.Compile(condition); err == nil {
			f.conditions = append(f.conditions, eval)
		}
	}
	if f.conditions == nil {
		return nil
	}
	var fields []schema.FieldID
	for i, c := range scan.Columns {
		if !frame.Reads(c) {
			continue
		}
		if c.Type().Array {
			return nil
		}
		f.inputs = append(f.inputs, filterInput{frame.Slot(c), batch.LayoutOf(c.Type()) == batch.Bytes})
		fields = append(fields, scan.Fields[i])
	}
	f.reader = entries.Reader(fields)
	return f
}

func (f *filter) rejects(key bfs.Key, value []byte) bool {
	if f.resting > 0 {
		f.resting--
		return false
	}
	row, err := f.reader.Decode(key, value)
	rejected := err == nil && !f.holds(row) // A damaged row is reported when it is copied.
	if rejected {
		f.rejected++
	}
	if f.tried++; f.tried == stretchRows {
		if f.rejected < stretchRows/2 {
			f.resting = restingRows
		}
		f.tried, f.rejected = 0, 0
	}
	return rejected
}

func (f *filter) holds(row []types.Value) bool {
	for i, in := range f.inputs {
		v := row[i]
		if in.isString && !v.IsNull() { // The row's strings are borrowed, and a function may remember its last argument.
			kept := f.strings.Copy(unsafe.Slice(unsafe.StringData(v.Str()), len(v.Str())))
			v = types.NewString(unsafe.String(unsafe.SliceData(kept), len(kept)))
		}
		*in.slot = v
	}
	for _, condition := range f.conditions {
		if v, err := condition(); err == nil && !v.Bool() { // An error is the worker's to raise.
			return false
		}
	}
	return true
}
