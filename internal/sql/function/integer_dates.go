package function

import (
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// The entries that treat a date as the integer (year - 1900) * 10000 + month * 100 + day.
const (
	DateAsInteger = "date_as_integer"
	IntegerAsDate = "integer_as_date"
	// DateNearInteger serves comparisons, so it takes an integer that is no date too. It then gives the date before,
	// if its second argument is negative, or the one after, if positive; and for 0, one that equals no finite date.
	DateNearInteger = "date_near_integer"
)

func init() {
	extend(DateAsInteger + "(date) int4").
		sql(unless(remote("$1", types.Date), "CAST((year($1) - 1900) * 10000 + month($1) * 100 + day($1) AS $T)")).
		does(try1(func(date int64) (types.Value, error) {
			year, month, day := chrono.Civil(date)
			return integerValue(types.Of(types.Int4), int64(year-CalendarEpoch)*10000+int64(month*100+day), !chrono.IsInfiniteDate(date))
		}))
	sql := unless("$1 NOT BETWEEN 0 AND 80991231 OR $1 // 100 % 100 NOT BETWEEN 1 AND 12 OR $1 % 100 NOT BETWEEN 1 AND 28",
		"make_date($1 // 10000 + 1900, $1 // 100 % 100, $1 % 100)")
	extend(IntegerAsDate + "(int8) date").sql(sql).does(try1(func(n int64) (int64, error) {
		before, after := datesAround(n)
		if before != after {
			return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "invalid date: %d is not (year - 1900) * 10000 + month * 100 + day", n)
		}
		return before, nil
	}))
	extend(DateNearInteger + "(int8, int4) date").safe().does(fn2(func(n, direction int64) int64 {
		switch before, after := datesAround(n); {
		case before == after, direction < 0:
			return before
		case direction > 0:
			return after
		}
		return -chrono.InfiniteDate
	}))
}

// datesAround returns the last date whose integer is at most n, and the first whose integer is at least n.
func datesAround(n int64) (before, after int64) {
	const first, last = (1-CalendarEpoch)*10000 + 101, (9999-CalendarEpoch)*10000 + 1231
	switch {
	case n < first:
		return -chrono.InfiniteDate, chrono.DateOf(1, 1, 1)
	case n > last:
		return chrono.DateOf(9999, 12, 31), chrono.InfiniteDate
	}
	digits := int(n) + CalendarEpoch*10000
	switch year, month, day := digits/10000, digits/100%100, digits%100; {
	case month < 1:
		after = chrono.DateOf(year, 1, 1)
	case month > 12:
		after = chrono.DateOf(year+1, 1, 1)
	case day < 1:
		after = chrono.DateOf(year, month, 1)
	case day > chrono.DaysIn(year, month):
		after = lastOfMonth(chrono.DateOf(year, month, 1)) + 1
	default:
		date := chrono.DateOf(year, month, day)
		return date, date
	}
	return after - 1, after
}
