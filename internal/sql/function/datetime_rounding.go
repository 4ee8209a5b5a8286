package function

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// The entries that round a date or a timestamp to a unit which is spelled as in to_char, such as MM or IW.
const (
	TruncTime = "trunc_time"
	RoundTime = "round_time"
)

// calendarUnit divides time into periods.
type calendarUnit struct {
	start  func(date int64) int64                // The first day of the date's period. It is nil for a part of a day.
	middle func(start int64) (date, clock int64) // The first moment that rounds up.
	longer int64                                 // A count of days that leads from a start into the next period.
	micros int64                                 // The length of a part of a day.
	sql    string                                // The start of the period of $1, if the engine can tell it.
}

func truncating(unit chrono.Unit) func(int64) int64 {
	return func(date int64) int64 { return chrono.TruncateDate(date, unit) }
}

// monthsIn returns a middle that is on a day of a later month.
func monthsIn(months int64, day int) func(int64) (int64, int64) {
	return func(start int64) (int64, int64) {
		year, month, _ := monthsLater(start, months)
		return chrono.DateOf(year, month, day), 0
	}
}

// weekFrom returns the unit of weeks that start on the weekday of a given date.
func weekFrom(anchor func(date int64) int64, sql string) calendarUnit {
	return calendarUnit{
		start:  func(date int64) int64 { return date - ((date-anchor(date))%7+7)%7 },
		middle: func(start int64) (int64, int64) { return start + 3, 12 * chrono.Hour },
		sql:    sql,
	}
}

const aSunday = 3 // 1970-01-04.

var calendarUnits = func() map[string]calendarUnit {
	isoYear := func(date int64) int64 { year, _ := chrono.ISOWeek(date); return chrono.ISOYearStart(year) }
	all := map[string]calendarUnit{}
	for names, unit := range map[string]calendarUnit{
		"CC SCC":                              {start: truncating(chrono.Centuries), middle: monthsIn(600, 1), longer: 36600},
		"SYYYY YYYY YEAR SYEAR YYY YY Y RRRR": {start: truncating(chrono.Years), middle: monthsIn(6, 1), longer: 366, sql: "date_trunc('year', $1)"},
		"IYYY IYY IY I":                       {start: isoYear, middle: func(start int64) (int64, int64) { return monthsIn(6, 1)(start + 7) }, longer: 371},
		"Q":                                   {start: truncating(chrono.Quarters), middle: monthsIn(1, 16), longer: 92, sql: "date_trunc('quarter', $1)"},
		"MONTH MON MM RM":                     {start: truncating(chrono.Months), middle: monthsIn(0, 16), longer: 31, sql: "date_trunc('month', $1)"},
		"WW":                                  weekFrom(truncating(chrono.Years), ""),
		"W":                                   weekFrom(truncating(chrono.Months), ""),
		"IW":                                  weekFrom(func(int64) int64 { return aSunday + 1 }, "date_trunc('week', $1)"),
		"DAY DY D":                            weekFrom(func(int64) int64 { return aSunday }, "CAST($1 AS DATE) - CAST(dayofweek($1) AS INTEGER)"),
		"DDD DD J":                            {micros: chrono.Day, sql: "CAST($1 AS DATE)"},
		"HH HH12 HH24":                        {micros: chrono.Hour, sql: "date_trunc('hour', $1)"},
		"MI":                                  {micros: chrono.Minute, sql: "date_trunc('minute', $1)"},
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = unit
		}
	}
	return all
}()

func calendarUnitNamed(name string) (calendarUnit, error) {
	unit, ok := calendarUnits[strings.ToUpper(strings.TrimSpace(name))]
	if !ok {
		return unit, sqlerr.New(sqlerr.InvalidParameterValue, "%s is not a unit to which a date can be rounded", chrono.Quote(name)).
			WithHint("Common units are YYYY, Q, MM, IW, D, DD, HH and MI.")
	}
	return unit, nil
}

// KeepsTimeOfDay reports whether a unit of [TruncTime] is shorter than a day.
func KeepsTimeOfDay(name string) bool {
	unit, _ := calendarUnitNamed(name)
	return unit.micros > 0 && unit.micros < chrono.Day
}

func (u calendarUnit) round(date, clock int64, nearest bool) (int64, int64) {
	if u.start == nil {
		if nearest {
			clock += u.micros / 2
		}
		clock -= clock % u.micros
		return date + clock/chrono.Day, clock % chrono.Day
	}
	start := u.start(date)
	switch middleDate, middleClock := u.middle(start); {
	case !nearest || date < middleDate || date == middleDate && clock < middleClock:
		return start, 0
	case u.longer == 0:
		return start + 7, 0
	}
	return u.start(start + u.longer), 0
}

func init() {
	for _, t := range datedTypes {
		body := func(nearest bool) func(*Call) Body {
			return func(*Call) Body {
				find := rememberLast(calendarUnitNamed)
				return func(_ *types.Env, args []types.Value) (types.Value, error) {
					unit, err := find(args[1].Str())
					if err != nil {
						return types.Null, err
					}
					date, clock, err := t.split(args[0])
					if err != nil {
						return types.Null, err
					}
					return t.join(unit.round(date, clock, nearest))
				}
			}
		}
		extend(RoundTime+"(%s, text) %[1]s", t).prepares(body(true))
		extend(TruncTime+"(%s, text) %[1]s", t).prepares(body(false)).emits(func(site *Site) string {
			name, _ := constantText(site.Args[1].Constant)
			if unit, _ := calendarUnitNamed(name); unit.sql != "" {
				return site.expand(unless(remote("$1", types.Kind(t)), castSQL(unit.sql, "$T")))
			}
			return site.callback()
		})
	}
}
