package function

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// CalendarEpoch is the year from which the calendar's days, weeks, months and quarters are counted.
const CalendarEpoch = 1900

// CalendarField numbers a date's place in some period.
type CalendarField struct {
	Name string // With td_ before it, it names a function.
	Of   func(date int64) int
	sql  string
}

var firstCalendarDay = chrono.DateOf(CalendarEpoch, 1, 1)

func yearOf(date int64) int        { year, _, _ := chrono.Civil(date); return year }
func monthOf(date int64) int       { _, month, _ := chrono.Civil(date); return month }
func dayOf(date int64) int         { _, _, day := chrono.Civil(date); return day }
func quarterOf(date int64) int     { return (monthOf(date) + 2) / 3 }
func dayOfCalendar(date int64) int { return int(date-firstCalendarDay) + 1 }
func dayOfQuarter(date int64) int  { return int(date-chrono.TruncateDate(date, chrono.Quarters)) + 1 }

// weekField counts weeks that start on Sunday. The days before a period's first Sunday are its week 0.
func weekField(name, daySQL string, day func(int64) int) CalendarField {
	return CalendarField{name, func(date int64) int { return (day(date) - chrono.Weekday(date) + 6) / 7 }, "(" + daySQL + " - dayofweek($1) + 6) // 7"}
}

const dayOfCalendarSQL = "($1 - DATE '1899-12-31')"

// CalendarFields are the columns of a calendar table, in order.
var CalendarFields = []CalendarField{
	{"day_of_week", func(date int64) int { return chrono.Weekday(date) + 1 }, "dayofweek($1) + 1"},
	{"day_of_month", dayOf, "day($1)"},
	{"day_of_year", chrono.YearDay, "dayofyear($1)"},
	{"day_of_calendar", dayOfCalendar, dayOfCalendarSQL},
	{"weekday_of_month", func(date int64) int { return (dayOf(date) + 6) / 7 }, "(day($1) + 6) // 7"},
	weekField("week_of_month", "day($1)", dayOf),
	weekField("week_of_year", "dayofyear($1)", chrono.YearDay),
	weekField("week_of_calendar", dayOfCalendarSQL, dayOfCalendar),
	{"month_of_quarter", func(date int64) int { return (monthOf(date)-1)%3 + 1 }, "(month($1) - 1) % 3 + 1"},
	{"month_of_year", monthOf, "month($1)"},
	{"month_of_calendar", func(date int64) int { return (yearOf(date)-CalendarEpoch)*12 + monthOf(date) }, "(year($1) - 1900) * 12 + month($1)"},
	{"quarter_of_year", quarterOf, "quarter($1)"},
	{"quarter_of_calendar", func(date int64) int { return (yearOf(date)-CalendarEpoch)*4 + quarterOf(date) }, "(year($1) - 1900) * 4 + quarter($1)"},
	{"year_of_calendar", yearOf, "year($1)"},
}

var otherCalendarFields = []CalendarField{
	weekField("week_of_quarter", "($1 - CAST(date_trunc('quarter', $1) AS DATE) + 1)", dayOfQuarter),
	{"iso_day_of_week", chrono.ISOWeekday, "isodow($1)"},
	{"iso_week_of_year", func(date int64) int { _, week := chrono.ISOWeek(date); return week }, "week($1)"},
	{"iso_year_of_calendar", func(date int64) int { year, _ := chrono.ISOWeek(date); return year }, "isoyear($1)"},
}

func init() {
	far, dates := remote("$1", types.Date), timeType(types.Date)
	for _, f := range append(otherCalendarFields, CalendarFields...) {
		extend("td_%s(date) int4", f.Name).sql(unless(far, castSQL(f.sql, "$T"))).does(try1(func(date int64) (int, error) {
			if chrono.IsInfiniteDate(date) {
				return 0, errInfiniteDate
			}
			return f.Of(date), nil
		}))
	}
	moved := func(name, sql string, move func(date int64) int64) {
		extend("td_%s(date) date", name).sql(unless(far, castSQL(sql, "$T"))).
			does(dates.moving(func(date int64, _ []types.Value) (int64, error) { return move(date), nil }))
	}
	for i, name := range strings.Fields("sunday monday tuesday wednesday thursday friday saturday") {
		moved(name, fmt.Sprintf("$1 - CAST((dayofweek($1) + %d) %% 7 AS INTEGER)", 7-i),
			func(date int64) int64 { return date - int64((chrono.Weekday(date)+7-i)%7) })
	}
	for name, period := range map[string]struct{ unit, length string }{
		"week": {"D", "7 DAY"}, "iso_week": {"IW", "7 DAY"}, "month": {"MM", "1 MONTH"}, "quarter": {"Q", "3 MONTH"}, "year": {"Y", "1 YEAR"},
	} {
		unit := calendarUnits[period.unit]
		moved(name+"_begin", unit.sql, unit.start)
		moved(name+"_end", unit.sql+" + INTERVAL "+period.length+" - INTERVAL 1 DAY",
			func(date int64) int64 { return unit.start(unit.start(date)+max(unit.longer, 7)) - 1 })
	}
}
