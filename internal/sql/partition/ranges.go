package partition

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// maxNameBytes is the length to which the parser cuts a name.
const maxNameBytes = 63

// Clause is one range of RANGE_N, or one PARTITION clause, with its bounds computed.
type Clause struct {
	Position  int
	Name      string
	Low, High *types.Value // Nil if left out, and NULL if unbounded.
	// Step returns Low plus n times EACH, or false if that is past the type's end. It is nil without EACH.
	Step func(n int64) (types.Value, bool)
}

func invalid(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidObjectDefinition, format, args...)
}

func errTooManyRanges() *sqlerr.Error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "a level of partitions can have at most %d ranges", MaxRanges)
}

// Expand returns the ranges of RANGE_N's clauses, which have no ids yet.
func Expand(t types.Type, clauses []Clause) ([]schema.Range, error) {
	var ranges []schema.Range
	for i, c := range clauses {
		r := schema.Range{Low: *c.Low}
		switch {
		case c.High != nil:
			r.High, r.Closed = *c.High, !c.High.IsNull()
		case i+1 < len(clauses):
			r.High = *clauses[i+1].Low
		default:
			return nil, invalid("the last range needs an end").WithHint("Add AND and a value, or AND *.").At(c.Position)
		}
		// With one spelling for an end, it is plain where a range meets the next.
		if r.Closed && isDiscrete(t) && hasSuccessor(t, r.High.Int()) {
			r.High, r.Closed = types.NewInt(r.High.Int()+1), false
		}
		var err *sqlerr.Error
		if ranges, err = appendSteps(ranges, t, r, c.Step); err != nil {
			return nil, err.At(c.Position)
		}
	}
	return ranges, nil
}

// hasSuccessor reports whether the value after v is sure to be one of its type.
func hasSuccessor(t types.Type, v int64) bool {
	const days = 3_000_000 // Past the year 9999, and far from infinity.
	switch {
	case t.IsInteger():
		return v < math.MaxInt64
	case t.Is(types.Date):
		return -days < v && v < days
	}
	return -days < v/chrono.Day && v/chrono.Day < days
}

// appendSteps appends r, cut at each step, to ranges that must end before it.
func appendSteps(ranges []schema.Range, t types.Type, r schema.Range, step func(int64) (types.Value, bool)) ([]schema.Range, *sqlerr.Error) {
	switch {
	case len(ranges) > 0 && !endsBefore(t, &ranges[len(ranges)-1], r.Low):
		return nil, invalid("the ranges must ascend and must not overlap")
	case endsBefore(t, &r, r.Low):
		return nil, invalid("the range holds no value, as it does not end after its start")
	case step != nil && (r.Low.IsNull() || r.High.IsNull()):
		return nil, invalid("a range that is cut into steps needs both of its bounds")
	}
	for n := int64(1); len(ranges) < MaxRanges; n++ {
		if step == nil {
			return append(ranges, r), nil
		}
		next, ok := step(n)
		if !ok || endsBefore(t, &r, next) {
			return append(ranges, r), nil
		}
		if types.Compare(t, next, r.Low) <= 0 {
			return nil, invalid("each step of a range must reach a greater value of type %s", t.Name())
		}
		ranges, r.Low = append(ranges, schema.Range{Low: r.Low, High: next}), next
	}
	return nil, errTooManyRanges()
}

// AddNamed returns l with the ranges of PARTITION clauses after its own.
func AddNamed(l *schema.PartitionLevel, clauses []Clause) (*schema.PartitionLevel, error) {
	ranges := slices.Clone(l.Ranges)
	names := make(map[string]bool, len(ranges))
	for _, r := range ranges {
		names[r.Name] = true
	}
	for i, c := range clauses {
		if c.High == nil {
			c.High = new(types.Null)
			if i+1 < len(clauses) {
				c.High = cmp.Or(clauses[i+1].Low, c.High)
			}
		}
		first := len(ranges)
		var err *sqlerr.Error
		if ranges, err = appendNamed(ranges, l.Type, c); err != nil {
			return nil, err.At(c.Position)
		}
		for _, r := range ranges[first:] {
			if names[r.Name] {
				return nil, errNameTaken(r.Name).At(c.Position)
			}
			if names[r.Name] = true; len(r.Name) > maxNameBytes {
				return nil, invalid("partition name %q is longer than %d bytes", r.Name, maxNameBytes).At(c.Position)
			}
		}
	}
	return withRanges(l, ranges), nil
}

func errNameTaken(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateObject, "there is already a partition named %q", name)
}

// appendNamed appends one clause's ranges. As in DWS, a first START adds name_0 for the values below
// it, and a clause that makes several ranges numbers them.
func appendNamed(ranges []schema.Range, t types.Type, c Clause) (_ []schema.Range, err *sqlerr.Error) {
	r, numbered := schema.Range{High: *c.High}, c.Step != nil
	switch {
	case c.Step != nil && c.Low == nil:
		return nil, invalid("EVERY needs START")
	case len(ranges) > 0:
		last := ranges[len(ranges)-1]
		if r.Low = last.High; r.Low.IsNull() {
			return nil, invalid("no partition can follow %q, which reaches MAXVALUE", last.Name)
		}
		if c.Low != nil && (c.Low.IsNull() || types.Compare(t, *c.Low, r.Low) != 0) {
			return nil, invalid("partition %q must start where %q ends", c.Name, last.Name)
		}
	case c.Low != nil && !c.Low.IsNull():
		ranges, r.Low, numbered = append(ranges, schema.Range{Name: c.Name + "_0", High: *c.Low}), *c.Low, true
	}
	first := len(ranges)
	ranges, err = appendSteps(ranges, t, r, c.Step)
	for i := first; i < len(ranges); i++ {
		if ranges[i].Name = c.Name; numbered {
			ranges[i].Name = fmt.Sprintf("%s_%d", c.Name, i-first+1)
		}
	}
	return ranges, err
}

// DropNamed returns l without a partition, whose values pass to the next.
func DropNamed(l *schema.PartitionLevel, number int) (*schema.PartitionLevel, error) {
	if len(l.Ranges) == 1 {
		return nil, invalid("a table's only partition cannot be dropped")
	}
	ranges := slices.Delete(slices.Clone(l.Ranges), number-1, number)
	if number <= len(ranges) {
		ranges[number-1].Low = l.Ranges[number-1].Low
	}
	return withRanges(l, ranges), nil
}

// Recut returns l with the ranges of PARTITION clauses in the place of those numbered from first to last,
// whose values they must cover exactly. The first of them keeps its id, so that rows which stay in it need not move.
func Recut(l *schema.PartitionLevel, first, last int, clauses []Clause) (*schema.PartitionLevel, error) {
	end, final := l.Ranges[last-1].High, &clauses[len(clauses)-1]
	final.High = cmp.Or(final.High, &end)
	before := *l
	before.Ranges = l.Ranges[:first-1]
	cut, err := AddNamed(&before, clauses)
	if err != nil {
		return nil, err
	}
	made, after := cut.Ranges[first-1:], l.Ranges[last:]
	if compareLows(l.Type, made[len(made)-1].High, end) != 0 {
		return nil, invalid("the last new partition must end where %q does", l.Ranges[last-1].Name).At(final.Position)
	} else if len(cut.Ranges)+len(after) > MaxRanges {
		return nil, errTooManyRanges()
	}
	for _, r := range after {
		if slices.ContainsFunc(made, func(other schema.Range) bool { return other.Name == r.Name }) {
			return nil, errNameTaken(r.Name)
		}
	}
	for i := range made {
		made[i].ID = 0
	}
	made[0].ID = l.Ranges[first-1].ID
	return withRanges(l, slices.Concat(cut.Ranges, after)), nil
}

// Rename returns l with another name for a partition.
func Rename(l *schema.PartitionLevel, number int, name string) (*schema.PartitionLevel, error) {
	if NumberNamed(l, name) != 0 {
		return nil, errNameTaken(name)
	}
	ranges := slices.Clone(l.Ranges)
	ranges[number-1].Name = name
	return withRanges(l, ranges), nil
}

// withRanges returns l with other ranges. A new one gets an id that none of l's has, so that no row
// of a range that is gone can pass for one of its own.
func withRanges(l *schema.PartitionLevel, ranges []schema.Range) *schema.PartitionLevel {
	taken := make([]bool, 1<<idBits)
	for _, r := range l.Ranges {
		taken[r.ID] = true
	}
	id := firstID
	for i := range ranges {
		for ; ranges[i].ID == 0; id++ {
			if !taken[id] {
				ranges[i].ID = id
			}
		}
	}
	changed := *l
	changed.Ranges = ranges
	return &changed
}

// Change adds ranges to RANGE_N, or drops them.
type Change struct {
	Position               int
	Drop                   bool
	Ranges                 []schema.Range // Ascending and disjoint. Those to drop may each cover several.
	Other, Unknown, Shared bool
}

// Modify returns l after the changes.
func Modify(l *schema.PartitionLevel, changes ...Change) (*schema.PartitionLevel, error) {
	draft := *l
	for _, c := range changes {
		apply := add
		if c.Drop {
			apply = drop
		}
		if err := apply(&draft, c); err != nil {
			return nil, err.At(c.Position)
		}
	}
	if len(draft.Ranges) == 0 {
		return nil, invalid("RANGE_N must keep at least one range").At(changes[0].Position)
	}
	draft.Ranges = withRanges(l, draft.Ranges).Ranges
	return &draft, nil
}

func add(l *schema.PartitionLevel, c Change) *sqlerr.Error {
	if c.Other && l.Other || c.Unknown && l.Unknown {
		return invalid("the table already has that partition for NO RANGE or UNKNOWN")
	}
	l.Other, l.Unknown, l.Shared = l.Other || c.Other, l.Unknown || c.Unknown, l.Shared || c.Shared
	if l.Ranges = slices.Concat(l.Ranges, c.Ranges); len(l.Ranges) > MaxRanges {
		return errTooManyRanges()
	}
	slices.SortFunc(l.Ranges, func(a, b schema.Range) int { return compareLows(l.Type, a.Low, b.Low) })
	for i := 1; i < len(l.Ranges); i++ {
		if !endsBefore(l.Type, &l.Ranges[i-1], l.Ranges[i].Low) {
			return invalid("range %s overlaps range %s", describe(l, l.Ranges[i-1]), describe(l, l.Ranges[i]))
		}
	}
	return nil
}

func drop(l *schema.PartitionLevel, c Change) *sqlerr.Error {
	if c.Other && !l.Other || c.Unknown && !l.Unknown || (c.Other || c.Unknown) && c.Shared != l.Shared {
		return invalid("the table has no such partition for NO RANGE or UNKNOWN")
	}
	l.Other, l.Unknown, l.Shared = l.Other && !c.Other, l.Unknown && !c.Unknown, l.Shared && !c.Shared
	var kept []schema.Range
	rest := l.Ranges
	for _, gone := range c.Ranges {
		for ; len(rest) > 0 && endsBefore(l.Type, &rest[0], gone.Low); rest = rest[1:] {
			kept = append(kept, rest[0])
		}
		before := len(rest)
		for ; len(rest) > 0 && !endsBefore(l.Type, &gone, rest[0].Low); rest = rest[1:] {
			if compareLows(l.Type, rest[0].Low, gone.Low) < 0 || endsAfter(l.Type, rest[0], gone) {
				return invalid("range %s covers only part of range %s", describe(l, gone), describe(l, rest[0]))
			}
		}
		if len(rest) == before {
			return invalid("the table has no range within %s", describe(l, gone))
		}
	}
	l.Ranges = slices.Concat(kept, rest)
	return nil
}

func compareLows(t types.Type, a, b types.Value) int {
	switch {
	case a.IsNull() && b.IsNull():
		return 0
	case a.IsNull():
		return -1
	case b.IsNull():
		return 1
	}
	return types.Compare(t, a, b)
}

func endsAfter(t types.Type, a, b schema.Range) bool {
	if a.High.IsNull() || b.High.IsNull() {
		return !b.High.IsNull()
	}
	order := types.Compare(t, a.High, b.High)
	return order > 0 || order == 0 && a.Closed && !b.Closed
}

// describe writes a range as an interval, such as [1, 10).
func describe(l *schema.PartitionLevel, r schema.Range) string {
	low, high := "(*", "*)"
	if !r.Low.IsNull() {
		low = "[" + l.Text(r.Low)
	}
	if r.Closed {
		high = l.Text(r.High) + "]"
	} else if !r.High.IsNull() {
		high = l.Text(r.High) + ")"
	}
	return low + ", " + high
}

// Unsettled returns the numbers of the partitions of before whose rows may belong elsewhere in after,
// a result of [Modify].
func Unsettled(before, after *schema.PartitionLevel) (numbers []int) {
	kept := make([]bool, 1<<idBits)
	for _, r := range after.Ranges {
		kept[r.ID] = true
	}
	for number := 1; number <= Count(before); number++ {
		if !kept[idOf(before, number)] {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
