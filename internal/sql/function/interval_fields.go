package function

import (
	"fmt"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// The entries for intervals whose types have fields. Where one returns an interval, its caller sets the result's fields.
const (
	// IntervalTotal gives an interval in its least unit: months, or else microseconds.
	IntervalTotal = "interval_total"
	// IntervalOfTotal is its inverse.
	IntervalOfTotal = "interval_of_total"
	// FieldDifference subtracts two times, after dropping from each what is finer than the result's last field.
	FieldDifference = "field_difference"
)

var errMixedInterval = sqlerr.New(sqlerr.IntervalFieldOverflow, "an interval of both months and days has no total")

func init() {
	elapsed := fixedResult(types.Of(types.Interval).WithFields(types.Day, types.Second, types.MaxLeadingDigits))
	extend(IntervalTotal + "(interval) int8").emits(intervalTotalSQL).does(try1(func(s types.Span) (types.Value, error) {
		if s.Months != 0 && (s.Days != 0 || s.Micros != 0) {
			return types.Null, errMixedInterval
		}
		days, fits := multiplyIntegers(int64(s.Days), chrono.Day)
		total, sumFits := addIntegers(days, s.Micros)
		return integerValue(types.Of(types.Int8), total+int64(s.Months), fits && sumFits)
	}))
	extend(IntervalOfTotal + "(int8) interval").derives(elapsed).prepares(func(call *Call) Body {
		return try1(func(total int64) (types.Value, error) { return intervalOfTotal(call.Result, total) })
	})
	for _, k := range []types.Kind{types.Time, types.Timestamp, types.Timestamptz} {
		extend(FieldDifference+"(%s, %[1]s) interval", timeType(k)).derives(elapsed).prepares(fieldDifference)
	}
}

func intervalTotalSQL(site *Site) string {
	switch first := site.Call.Args[0].Fields.First(); {
	case first == 0:
		return site.callback()
	case first <= types.Month:
		return site.expand("(year($1) * 12 + month($1))")
	}
	return site.expand(fmt.Sprintf("(day($1) * %d + %s)", chrono.Day, fmt.Sprintf(spanMicrosSQL, "$1")))
}

func intervalOfTotal(t types.Type, total int64) (types.Value, error) {
	span := types.Span{Micros: total}
	if t.Fields.First() <= types.Month {
		if span = (types.Span{Months: int32(total)}); int64(span.Months) != total {
			return types.Null, sqlerr.New(sqlerr.IntervalFieldOverflow, "the value does not fit INTERVAL %s", t.Qualifier())
		}
	}
	return types.RoundSeconds(t, types.NewInterval(span))
}

func fieldDifference(call *Call) Body {
	last := call.Result.Fields.Last()
	total := func(n int64) int64 {
		switch date, clock := chrono.Split(n); {
		case last <= types.Month:
			months := int64(yearOf(date)*12 + monthOf(date) - 1)
			return months - months%last.Size()
		case last == types.Second:
			return n
		default:
			return n - clock%last.Size()
		}
	}
	return try2(func(a, b int64) (types.Value, error) {
		if chrono.IsInfinite(a) || chrono.IsInfinite(b) {
			return types.Null, errInfiniteDate
		}
		difference, fits := subtractIntegers(total(a), total(b))
		if !fits {
			return types.Null, errOutOfRange(call.Result)
		}
		return intervalOfTotal(call.Result, difference)
	})
}
