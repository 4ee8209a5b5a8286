// Package partition places a table's rows in partitions, and finds the partitions that a query
// can skip. It does no I/O, and the levels that it is given are never changed.
//
// A partition has a number, which users see and which shifts as ranges come and go, and an id,
// which starts the keys of its rows and never shifts. Elimination is conservative: it may keep a
// partition that holds no match, and never drops one that could. A bad definition fails with
// 42P17, one past a limit with 54000, and a row that no partition takes with 23514.
package partition

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The limits of a definition.
const (
	MaxLevels     = 4
	MaxRanges     = 16_000 // Of one level. Twice as many ids fit in idBits, so a change can replace them all.
	MaxCases      = 1000
	MaxPartitions = 250_000 // Of all levels together.
)

// A row's partition id is a bigint that holds idBits for each level, the first level highest.
// Within a level, a case's id follows from its place and a range keeps its own.
const (
	idBits    = 15
	otherID   = 1
	unknownID = 2
	firstID   = 3
)

// IDType is the type of a partition's id.
var IDType = types.Of(types.Int8)

// Count returns how many partitions a level has.
func Count(l *schema.PartitionLevel) int {
	return max(listed(l), otherNumber(l), unknownNumber(l))
}

func listed(l *schema.PartitionLevel) int { return len(l.Ranges) + len(l.Cases) }

// otherNumber and unknownNumber return 0 if no partition takes such rows.
func otherNumber(l *schema.PartitionLevel) int {
	if l.Other {
		return listed(l) + 1
	}
	return 0
}

func unknownNumber(l *schema.PartitionLevel) int {
	switch n := listed(l); {
	case l.Named && l.Ranges[n-1].High.IsNull():
		return n
	case !l.Unknown:
		return 0
	case l.Other && !l.Shared:
		return n + 2
	default:
		return n + 1
	}
}

func idOf(l *schema.PartitionLevel, number int) int {
	switch {
	case number <= len(l.Ranges):
		return l.Ranges[number-1].ID
	case number <= len(l.Cases):
		return firstID + number - 1
	case number == otherNumber(l):
		return otherID
	}
	return unknownID
}

// NumberOf returns the number of the partition for a level's input, or 0 if there is none.
// The input of ranges is the operand, and that of cases is the number itself.
func NumberOf(l *schema.PartitionLevel, input types.Value) int {
	switch {
	case l.Cases != nil && input.IsNull():
		return 0
	case l.Cases != nil:
		return int(input.Int())
	case input.IsNull():
		return unknownNumber(l)
	}
	i := sort.Search(len(l.Ranges), func(i int) bool { return !endsBefore(l.Type, &l.Ranges[i], input) })
	if i == len(l.Ranges) || !l.Ranges[i].Low.IsNull() && types.Compare(l.Type, input, l.Ranges[i].Low) < 0 {
		return otherNumber(l)
	}
	return i + 1
}

// NumberNamed returns the number of the partition with that name, or 0.
func NumberNamed(l *schema.PartitionLevel, name string) int {
	return slices.IndexFunc(l.Ranges, func(r schema.Range) bool { return r.Name == name }) + 1
}

// Describe returns a partition's name, if it has one, and says which rows it takes. Times are in UTC.
func Describe(l *schema.PartitionLevel, operand string, number int) (name, condition string) {
	if number <= len(l.Cases) {
		return "", l.Cases[number-1].SQL
	}
	var terms []string
	if number <= len(l.Ranges) {
		r := l.Ranges[number-1]
		bound := func(operator string, v types.Value) {
			if !v.IsNull() {
				terms = append(terms, operand+operator+l.Text(v))
			}
		}
		if bound(" >= ", r.Low); r.Closed {
			bound(" <= ", r.High)
		} else {
			bound(" < ", r.High)
		}
		return r.Name, cmp.Or(strings.Join(terms, " and "), "any value")
	}
	if number == otherNumber(l) && l.Operand == nil {
		terms = append(terms, "no case")
	} else if number == otherNumber(l) {
		terms = append(terms, "no range")
	}
	if number == unknownNumber(l) {
		terms = append(terms, "unknown")
	}
	return "", strings.Join(terms, " or ")
}

// endsBefore reports whether every value of r is less than v.
func endsBefore(t types.Type, r *schema.Range, v types.Value) bool {
	if r.High.IsNull() || v.IsNull() {
		return false
	}
	order := types.Compare(t, r.High, v)
	return order < 0 || order == 0 && !r.Closed
}

// gapBefore reports whether some value lies between a range and the one before. i may be one past the last.
func gapBefore(l *schema.PartitionLevel, i int) bool {
	switch {
	case len(l.Ranges) == 0:
		return true
	case i == 0:
		return !l.Ranges[0].Low.IsNull()
	case i == len(l.Ranges):
		return !l.Ranges[i-1].High.IsNull()
	}
	return l.Ranges[i-1].Closed || types.Compare(l.Type, l.Ranges[i-1].High, l.Ranges[i].Low) != 0
}

// isDiscrete reports whether a type's values are consecutive integers.
func isDiscrete(t types.Type) bool {
	return t.IsInteger() || t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.Timestamptz)
}

// BoundType returns the type of the bounds for an operand of type t. It is as wide as can be with
// the same representation, as a bound may lie past every value of the operand.
func BoundType(t types.Type) (types.Type, error) {
	switch {
	case t.IsInteger():
		return types.Of(types.Int8), nil
	case t.Is(types.Numeric):
		return types.Decimal(types.MaxPrecision, int(t.Scale), types.Declared), nil
	case t.IsString(), t.IsFloat(), t.Is(types.Date), t.Is(types.Time), t.Is(types.Timestamp), t.Is(types.Timestamptz):
		return types.Of(t.Kind).Collated(t.Collation), nil
	}
	return t, sqlerr.Unsupported("a range of type %s", t.Name()).WithHint("Ranges take numbers, strings, dates and times.")
}

// CheckSize refuses a definition that is past a limit.
func CheckSize(p *schema.Partitioning) error {
	if len(p.Levels) > MaxLevels {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a table can have at most %d levels of partitions", MaxLevels)
	}
	if total(p) > MaxPartitions {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a table can have at most %d partitions, and this one would have %d", MaxPartitions, total(p))
	}
	return nil
}

func total(p *schema.Partitioning) int {
	n := 1
	for _, l := range p.Levels {
		n *= Count(l)
	}
	return n
}
