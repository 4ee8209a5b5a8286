// Package rowexec evaluates plans a row at a time, in the coordinator, through the Go
// bodies of the function table. It takes work that is too small to be worth a worker, and
// work that needs the connection. It makes no cgo call, and its answers are a worker's.
//
// A plan is compiled once into closures, each of which knows its consumer. Rows are not
// passed: an operator puts its columns' values in the [Frame] and calls that consumer. So
// a run allocates only for what it must keep. An operator resets its state as it starts,
// which leaves a program sound after any error.
package rowexec

import (
	"context"
	"math"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// maxHeld bounds the bytes of the rows that one run keeps, to sort, group or search them.
const maxHeld = 64 << 20

const pulseRows = 16

// unbudgeted is the budget of rows of a run that no worker would take over.
const unbudgeted = math.MaxInt64

// ErrTooLarge says that a run passed its budget of rows or of memory. The caller discards
// what was emitted and uses a worker. A user sees it only if no worker can run the plan.
var ErrTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded, "the statement has too many rows for the row executor, which can hold %d MiB", maxHeld>>20).
	WithHint("Sort, group or join the rows in a subquery, and lock or number them outside it.")

// Frame holds the current value of each column. It and its evaluators belong to one goroutine.
type Frame struct {
	run   *Run
	runs  uint64 // Numbers the runs, so that a value computed in an earlier one is known to be stale.
	slots map[*plan.Column]*types.Value
	slabs [][]types.Value // All slots and scratch space, so that they can be cleared quickly.
	kept  []releaser

	pulses           uint
	examined, budget int64
	held, claimed    int

	// The rest serves compiling.
	trees      *tree.Store
	fixed      map[*plan.Column]bool // The variables whose value is the same throughout a run.
	supplies   map[plan.Node]*supply
	subqueries map[shared]Eval
	commons    map[int]*common
	actuals    map[plan.Node]*Actual
	exact      bool // A worker can take over, so approximate functions are left to it.
	shallow    bool // Only one node is being tried, without its inputs.
}

// releaser keeps rows until a run ends.
type releaser interface{ release() }

// NewFrame returns a frame in which every column is NULL.
func NewFrame(env *types.Env) *Frame {
	f := &Frame{slots: map[*plan.Column]*types.Value{}, budget: unbudgeted}
	f.Start(&Run{Ctx: context.Background(), Env: env})
	return f
}

// Start begins another run of the frame's evaluators.
func (f *Frame) Start(run *Run) {
	f.run, f.examined = run, 0
	f.runs++
}

// finish lets go of everything that the run has touched.
func (f *Frame) finish() {
	for _, slab := range f.slabs {
		clear(slab)
	}
	for _, k := range f.kept {
		k.release()
	}
	if f.claimed != 0 {
		heldByAll.Add(-int64(f.claimed))
		f.claimed = 0
	}
	f.run = nil
}

// Slot returns the place of a column's value.
func (f *Frame) Slot(c *plan.Column) *types.Value {
	slot := f.slots[c]
	if slot == nil {
		slot = &f.scratch(1)[0]
		f.slots[c] = slot
	}
	return slot
}

// Reads reports whether any expression compiled so far reads c.
func (f *Frame) Reads(c *plan.Column) bool { return f.slots[c] != nil }

// scratch returns room for values that lasts as long as the frame.
func (f *Frame) scratch(n int) []types.Value {
	const slabValues = 16
	last := len(f.slabs) - 1
	if last < 0 || cap(f.slabs[last])-len(f.slabs[last]) < n {
		f.slabs, last = append(f.slabs, make([]types.Value, 0, max(n, slabValues))), last+1
	}
	start := len(f.slabs[last])
	f.slabs[last] = f.slabs[last][:start+n]
	return f.slabs[last][start : start+n : start+n]
}

// slots are the places of a list of columns.
type slots []*types.Value

func (f *Frame) slotsOf(columns []*plan.Column) slots {
	s := make(slots, len(columns))
	for i, c := range columns {
		s[i] = f.Slot(c)
	}
	return s
}

// wanted returns the places of those columns that a consumer reads. Consumers are compiled before their inputs.
func (f *Frame) wanted(columns []*plan.Column) (s slots) {
	for _, c := range columns {
		if f.Reads(c) {
			s = append(s, f.Slot(c))
		}
	}
	return s
}

func (s slots) set(row []types.Value) {
	for i, slot := range s {
		*slot = row[i]
	}
}

func (s slots) setNull() {
	for _, slot := range s {
		*slot = types.Null
	}
}

func (s slots) get(row []types.Value) {
	for i, slot := range s {
		row[i] = *slot
	}
}

// pulse is called for each row that a source makes, and now and then heeds cancellation and other requests.
func (f *Frame) pulse() error {
	if f.pulses++; f.pulses%pulseRows != 0 {
		return nil
	}
	if f.run.Ctx.Err() != nil {
		return context.Cause(f.run.Ctx)
	}
	return f.run.Worked(pulseRows, 0)
}

// examine is pulse for a row that counts against the budget.
func (f *Frame) examine() error {
	if f.examined++; f.examined > f.budget {
		return ErrTooLarge
	}
	return f.pulse()
}

// pass hands on the row that a source has put in the frame.
func (f *Frame) pass(next step) error {
	if err := f.pulse(); err != nil {
		return err
	}
	return next()
}
