package rowexec

import (
	"slices"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// retained is how many items of room an operator may keep between runs.
const retained = 2048

// doubledValues is the size up to which a buffer doubles. Append's smaller steps would copy each row five times.
const doubledValues = 1 << 19

const (
	// maxHeldByAll bounds what all runs that a worker could take over hold together, since nothing admits them by memory.
	maxHeldByAll = 2 * maxHeld
	// unclaimedBytes is how much a run may hold beyond its claim on that, so a small one never touches the counter.
	unclaimedBytes = 1 << 20
)

var heldByAll atomic.Int64

// claim reports whether there is room for what the run holds. The claim stands until the run ends.
func (f *Frame) claim() bool {
	if f.held <= f.claimed+unclaimedBytes || f.budget == unbudgeted {
		return true
	}
	more := f.held - f.claimed
	f.claimed = f.held
	return heldByAll.Add(int64(more)) <= maxHeldByAll
}

// account is one operator's share of a run's memory.
type account struct {
	frame *Frame
	bytes int
}

func (a *account) charge(bytes int) error {
	a.bytes += bytes
	if a.frame.held += bytes; a.frame.held > maxHeld || !a.frame.claim() {
		return ErrTooLarge
	}
	return nil
}

func (a *account) settle() {
	a.frame.held -= a.bytes
	a.bytes = 0
}

// buffer keeps rows of one width, at most until the run ends.
type buffer struct {
	account
	width, rows int
	values      []types.Value
}

func (f *Frame) newBuffer(width int) *buffer {
	b := &buffer{account: account{frame: f}, width: width}
	f.kept = append(f.kept, b)
	return b
}

func (b *buffer) row(i int) []types.Value { return b.values[i*b.width : (i+1)*b.width] }

func (b *buffer) add(row []types.Value) error {
	if held := len(b.values); held+len(row) > cap(b.values) && held < doubledValues {
		b.values = slices.Grow(b.values, held)
	}
	b.values = append(b.values, row...)
	b.rows++
	return b.charge(types.RowBytes(row))
}

func (b *buffer) replace(i int, row []types.Value) error {
	growth := types.RowBytes(row) - types.RowBytes(b.row(i))
	copy(b.row(i), row)
	return b.charge(growth)
}

func (b *buffer) dropFirst(rows int) {
	_ = b.charge(-types.RowBytes(b.values[:rows*b.width])) // Holding less cannot fail.
	b.values, b.rows = slices.Delete(b.values, 0, rows*b.width), b.rows-rows
}

func (b *buffer) release() {
	b.values, b.rows = emptied(b.values), 0
	b.settle()
}

// emptied returns a list with no items, and with its room unless that is large.
func emptied[T any](list []T) []T {
	if cap(list) > retained {
		return nil
	}
	clear(list)
	return list[:0]
}

// valueSet answers whether a value is among many, in three-valued logic.
type valueSet struct {
	*buffer
	sameType, fromSought func(a, b types.Value) int
	hasNull              bool
}

// newValueSet makes a set of values of type of, to be searched for values of type sought.
func (f *Frame) newValueSet(of, sought types.Type) *valueSet {
	return &valueSet{buffer: f.newBuffer(1), sameType: function.Comparator(of, of), fromSought: function.Comparator(of, sought)}
}

// arrange must follow the last value that is added.
func (s *valueSet) arrange() {
	s.values = slices.DeleteFunc(s.values, types.Value.IsNull)
	s.hasNull = len(s.values) < s.rows
	slices.SortFunc(s.values, s.sameType)
}

func (s *valueSet) contains(sought types.Value) types.Value {
	if s.rows == 0 {
		return types.NewBool(false)
	}
	if sought.IsNull() {
		return types.Null
	}
	if _, found := slices.BinarySearchFunc(s.values, sought, s.fromSought); found || !s.hasNull {
		return types.NewBool(found)
	}
	return types.Null
}
