package function

import (
	"fmt"
	"math"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
	"github.com/tarn-db/tarn/internal/sql/types/decimal"
)

// This file moves dates and timestamps by the calendar. Each keeps its type, and its time of day.

var errInfiniteDate = sqlerr.New(sqlerr.DatetimeFieldOverflow, "an infinite date has no place in the calendar")

// datedTypes are those with a date and no zone.
var datedTypes = []timeType{timeType(types.Date), timeType(types.Timestamp)}

// split returns the date and the time of day of a finite value.
func (t timeType) split(v types.Value) (date, clock int64, err error) {
	switch n := v.Int(); {
	case types.Kind(t) == types.Date && !chrono.IsInfiniteDate(n):
		return n, 0, nil
	case types.Kind(t) == types.Date, chrono.IsInfinite(n):
		return 0, 0, errInfiniteDate
	}
	date, clock = chrono.Split(v.Int())
	return date, clock, nil
}

func (t timeType) join(date, clock int64) (types.Value, error) {
	if types.Kind(t) == types.Date {
		return timeResult(chrono.CheckDate(date))
	}
	return timeResult(chrono.Join(date, clock))
}

// moving makes a body that changes the date of its first argument.
func (t timeType) moving(move func(date int64, args []types.Value) (int64, error)) Body {
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		date, clock, err := t.split(args[0])
		if err == nil {
			date, err = move(date, args)
		}
		if err != nil {
			return types.Null, err
		}
		return t.join(date, clock)
	}
}

// monthsLater returns the month that comes so many after a date's, and the date's day.
func monthsLater(date, months int64) (year, month, day int) {
	year, month, day = chrono.Civil(date)
	total := int64(year)*12 + int64(month-1) + months
	within := (total%12 + 12) % 12
	return int((total - within) / 12), int(within) + 1, day
}

func lastOfMonth(date int64) int64 {
	year, month, day := chrono.Civil(date)
	return date + int64(chrono.DaysIn(year, month)-day)
}

func init() {
	for _, t := range datedTypes {
		defineMonthShifts(t)
		far := remote("$1", types.Kind(t))
		extend("last_day(%s) %[1]s", t).
			sql(unless(far, "CAST($1 + to_days(CAST(day(last_day($1)) - day($1) AS INTEGER)) AS $T)")).
			does(t.moving(func(date int64, _ []types.Value) (int64, error) { return lastOfMonth(date), nil }))
		extend("next_day(%s, text) %[1]s", t).does(t.moving(func(date int64, args []types.Value) (int64, error) {
			weekday, err := weekdayNamed(args[1].Str())
			return date + int64((weekday-chrono.Weekday(date)+6)%7+1), err
		}))
	}
	extend("months_between(timestamp, timestamp) numeric").does(monthsBetween)
	extend("numtodsinterval(float8, text) interval").does(try2(spanOfUnits(types.Day, types.Second)))
	extend("numtoyminterval(float8, text) interval").does(try2(spanOfUnits(types.Year, types.Month)))
}

// ShiftMonths names the entry that adds an interval's months, and fails where the day does not exist.
const ShiftMonths = "shift_months"

func defineMonthShifts(t timeType) {
	far := remote("$1", types.Kind(t))
	shiftedSQL := func(unusual string) string {
		return unless(far+" OR $2 NOT BETWEEN -9999 AND 9999"+unusual, "CAST($1 + to_months($2) AS $T)")
	}
	clamped := func(date int64, args []types.Value) (int64, error) {
		year, month, day := monthsLater(date, args[1].Int())
		return chrono.DateOf(year, month, min(day, chrono.DaysIn(year, month))), nil
	}
	extend("add_months(%s, int4) %[1]s", t).sql(shiftedSQL("")).does(t.moving(clamped))
	extend("oadd_months(%s, int4) %[1]s", t).sql(shiftedSQL(" OR day($1) > 27")).
		does(t.moving(func(date int64, args []types.Value) (int64, error) {
			later, err := clamped(date, args)
			if date == lastOfMonth(date) {
				later = lastOfMonth(later)
			}
			return later, err
		}))
	extend(ShiftMonths+"(%s, int4) %[1]s", t).sql(shiftedSQL(" OR day($1) > 28")).
		does(t.moving(func(date int64, args []types.Value) (int64, error) {
			year, month, day := monthsLater(date, args[1].Int())
			if day > chrono.DaysIn(year, month) {
				return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "invalid date: %s %d has no day %d", chrono.MonthNames[month-1], year, day).
					WithHint("ADD_MONTHS gives the month's last day instead.")
			}
			return chrono.DateOf(year, month, day), nil
		}))
}

// weekdayNamed counts from Sunday, which is 0. The first three letters decide.
func weekdayNamed(name string) (int, error) {
	name = strings.TrimSpace(name)
	for i, day := range []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"} {
		if len(name) >= len(day) && strings.EqualFold(name[:len(day)], day) {
			return i, nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s is not a day of the week", chrono.Quote(name))
}

// monthsBetween is whole if the days are the same or both end their months. Otherwise a month has 31 days.
func monthsBetween(_ *types.Env, args []types.Value) (types.Value, error) {
	const month = 31 * chrono.Day
	var months, rest int64
	var days [2]int
	bothLast := true
	for i, sign := range [...]int64{1, -1} {
		date, clock, err := timeType(types.Timestamp).split(args[i])
		if err != nil {
			return types.Null, err
		}
		y, m, d := chrono.Civil(date)
		months, rest = months+sign*int64(y*12+m), rest+sign*(int64(d)*chrono.Day+clock)
		days[i], bothLast = d, bothLast && date == lastOfMonth(date)
	}
	if bothLast || days[0] == days[1] {
		rest = 0
	}
	fraction, _ := decimal.New(rest, 0).Quo(decimal.New(month, 0), types.BareScale)
	sum, ok := fraction.Add(decimal.New(months, 0), types.BareScale)
	return numericValue(types.Of(types.Numeric), sum, ok)
}

// spanOfUnits makes an interval of a count of some field from first to last.
func spanOfUnits(first, last types.Field) func(count float64, unit string) (types.Value, error) {
	whole := types.Of(types.Interval).WithFields(first, last, types.MaxLeadingDigits)
	return func(count float64, unit string) (types.Value, error) {
		field := types.FieldNamed(strings.ToLower(strings.TrimSpace(unit)))
		if field < first || field > last {
			return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "%s is not a unit from %s to %s", chrono.Quote(unit), first, last)
		}
		switch total := math.Round(count * float64(field.Size())); {
		case first == types.Year && math.Abs(total) < math.MaxInt32:
			return types.NewInterval(types.Span{Months: int32(total)}), nil
		case first == types.Day && math.Abs(total) < math.MaxInt64:
			return types.RoundSeconds(whole, types.NewInterval(types.Span{Micros: int64(total)}))
		}
		return types.Null, sqlerr.New(sqlerr.IntervalFieldOverflow, "an interval cannot hold %s", fmt.Sprint(count, " ", field, "s"))
	}
}
