package partition

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// searchSQL is the binary search of [NumberOf], unrolled for the engine. It returns what value
// makes of the number, or NULL for 0, given the sort key of the operand. The engine is slow to plan a long search, so a run of ranges
// of one width is one piece, and is told apart by division.
func searchSQL(l *schema.PartitionLevel, operand string, value func(number int) int) string {
	constant := func(number int) string { return types.Literal(numberType, nullIfZero(value(number))) }
	// The values fall into pieces, and each test tells those up to one piece from the rest.
	var tests, results []string
	piece := func(result, operator string, end types.Value) {
		if results = append(results, result); !end.IsNull() {
			if l.Type.IsCollated() {
				end = types.NewString(l.Type.Collation.Key(end.Str()))
			}
			tests = append(tests, operand+operator+types.Literal(l.Type, end))
		}
	}
	for i := 0; i < len(l.Ranges); i++ {
		first, result := l.Ranges[i], constant(i+1)
		if gapBefore(l, i) {
			piece(constant(otherNumber(l)), " < ", first.Low)
		}
		if n := evenRun(l, i, value); n > 1 {
			result = fmt.Sprintf("CAST((%s - (%d)) // %d + %d AS INTEGER)", ordinalSQL(l.Type, operand), first.Low.Int(), width(l.Type, first), value(i+1))
			i += n - 1
		}
		if last := l.Ranges[i]; last.Closed {
			piece(result, " <= ", last.High)
		} else {
			piece(result, " < ", last.High)
		}
	}
	if gapBefore(l, len(l.Ranges)) {
		piece(constant(otherNumber(l)), "", types.Null)
	}
	var sql strings.Builder
	sql.WriteString("CASE WHEN " + operand + " IS NULL THEN " + constant(unknownNumber(l)) + " ELSE ")
	writeSearch(&sql, tests, results)
	return sql.String() + " END"
}

func writeSearch(sql *strings.Builder, tests, results []string) {
	if len(results) == 1 {
		sql.WriteString(results[0])
		return
	}
	half := len(results) / 2
	sql.WriteString("CASE WHEN " + tests[half-1] + " THEN ")
	writeSearch(sql, tests[:half-1], results[:half])
	sql.WriteString(" ELSE ")
	writeSearch(sql, tests[half:], results[half:])
	sql.WriteString(" END")
}

// evenRun counts the ranges from i on that meet, have one width, and have consecutive values.
func evenRun(l *schema.PartitionLevel, i int, value func(number int) int) int {
	n, w := 1, width(l.Type, l.Ranges[i])
	for w > 0 && i+n < len(l.Ranges) && width(l.Type, l.Ranges[i+n]) == w && !gapBefore(l, i+n) && value(i+n+1) == value(i+1)+n {
		n++
	}
	return n
}

// width returns how many values a range holds, or 0 if they are not counted or lie where arithmetic could overflow.
func width(t types.Type, r schema.Range) int64 {
	isModest := func(v types.Value) bool {
		return !v.IsNull() && hasSuccessor(t, v.Int()) && -1<<61 < v.Int() && v.Int() < 1<<61
	}
	if !isDiscrete(t) || r.Closed || !isModest(r.Low) || !isModest(r.High) {
		return 0
	}
	return r.High.Int() - r.Low.Int()
}

// ordinalSQL returns the bigint that represents a value of a discrete type.
func ordinalSQL(t types.Type, operand string) string {
	switch {
	case t.IsInteger():
		return "CAST(" + operand + " AS BIGINT)"
	case t.Is(types.Date):
		return "(" + operand + " - DATE '1970-01-01')"
	}
	return "epoch_us(" + operand + ")"
}
