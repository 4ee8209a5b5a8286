package partition

import (
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// Constant spells a bound of a level as users write it, or returns unbounded for NULL.
func Constant(l *schema.PartitionLevel, v types.Value, unbounded string) string {
	switch {
	case v.IsNull():
		return unbounded
	case l.Type.IsInteger(), l.Type.Is(types.Numeric):
		return l.Text(v)
	case l.Type.Is(types.Date):
		return "DATE '" + l.Text(v) + "'"
	}
	return "'" + strings.ReplaceAll(l.Text(v), "'", "''") + "'"
}

// Spell returns clauses of RANGE_N that [Expand] to a level's ranges, and to the surplus ones. RANGE_N
// can end a range just before a value only by starting another there, which must then be dropped.
func Spell(l *schema.PartitionLevel) (clauses, surplus []string) {
	for i := 0; i < len(l.Ranges); i++ {
		clause := Constant(l, l.Ranges[i].Low, "*")
		n, each := steps(l, i)
		i += n - 1
		switch r := l.Ranges[i]; {
		case r.Closed || r.High.IsNull():
			clauses = append(clauses, clause+" AND "+Constant(l, r.High, "*")+each)
		case isDiscrete(l.Type) && hasSuccessor(l.Type, r.High.Int()-1):
			clauses = append(clauses, clause+" AND "+Constant(l, types.NewInt(r.High.Int()-1), "")+each)
		case gapBefore(l, i+1):
			filler := Constant(l, r.High, "") + " AND " + Constant(l, r.High, "")
			clauses, surplus = append(clauses, clause, filler), append(surplus, filler)
		default:
			clauses = append(clauses, clause)
		}
	}
	return clauses, surplus
}

// steps returns how many ranges from i on one clause can make, and the EACH that it needs for that.
func steps(l *schema.PartitionLevel, i int) (n int, each string) {
	const fewest = 3
	run := func(measure func(types.Type, schema.Range) int64) (n int, size int64) {
		n, size = 1, measure(l.Type, l.Ranges[i])
		for size > 0 && i+n < len(l.Ranges) && !gapBefore(l, i+n) && measure(l.Type, l.Ranges[i+n]) == size {
			n++
		}
		return n, size
	}
	if n, size := run(months); n >= fewest {
		return n, " EACH INTERVAL '" + strconv.FormatInt(size, 10) + "' MONTH"
	}
	switch n, size := run(width); {
	case n < fewest:
	case l.Type.IsInteger():
		return n, " EACH " + strconv.FormatInt(size, 10)
	case l.Type.Is(types.Date):
		return n, " EACH INTERVAL '" + strconv.FormatInt(size, 10) + "' DAY"
	case size%time.Hour.Microseconds() == 0: // Days would follow the session's time zone.
		return n, " EACH INTERVAL '" + strconv.FormatInt(size/time.Hour.Microseconds(), 10) + "' HOUR"
	}
	return 1, ""
}

// months returns how many whole months a range holds, or 0 if it is not one of whole months in every time zone.
func months(t types.Type, r schema.Range) int64 {
	const shortestMonth = 28
	if !t.Is(types.Date) && !t.Is(types.Timestamp) || width(t, r) == 0 {
		return 0
	}
	unit := int64(1)
	if t.Is(types.Date) {
		unit = chrono.Day
	}
	low, high := time.UnixMicro(r.Low.Int()*unit).UTC(), time.UnixMicro(r.High.Int()*unit).UTC()
	n := (high.Year()-low.Year())*12 + int(high.Month()-low.Month())
	if low.Day() > shortestMonth || !low.AddDate(0, n, 0).Equal(high) {
		return 0
	}
	return int64(n)
}
