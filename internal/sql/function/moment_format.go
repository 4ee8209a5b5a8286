package function

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// This file writes timestamps by formats whose fields start with a percent sign, as MySQL's do, and numbers weeks as it does.

var weekdayNames = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")

// engineFields has the engine's spelling of the fields that it writes alike.
var engineFields = map[byte]string{
	'Y': "%Y", 'y': "%y", 'm': "%m", 'c': "%-m", 'd': "%d", 'e': "%-d", 'H': "%H", 'k': "%-H", 'h': "%I", 'I': "%I", 'l': "%-I", 'i': "%M",
	's': "%S", 'S': "%S", 'f': "%f", 'p': "%p", 'M': "%B", 'b': "%b", 'W': "%A", 'a': "%a", 'j': "%j", 'w': "%w", 'T': "%H:%M:%S", '%': "%%",
}

func init() {
	extend("format_moment(timestamp, text) text").emits(formatMomentSQL).does(try2(func(moment types.Value, format string) (string, error) {
		date, clock, err := timeType(types.Timestamp).split(moment)
		return string(appendMoment(nil, date, clock, format)), err
	}))
	numbering := func(number func(date int64, mode int) int) Body {
		return try2(func(day types.Value, mode int) (int, error) {
			date, _, err := timeType(types.Date).split(day)
			return number(date, mode), err
		})
	}
	extend("week_in_mode(date, int4) int4").does(numbering(func(date int64, mode int) int {
		_, week := weekOf(date, mode)
		return week
	}))
	extend("year_and_week(date, int4) int4").does(numbering(func(date int64, mode int) int {
		year, week := weekOf(date, mode|weeksOfOtherYears)
		return year*100 + week
	}))
}

func formatMomentSQL(site *Site) string {
	format, constant := constantText(site.Args[1].Constant)
	var spelled strings.Builder
	for i := 0; i < len(format); i++ {
		if format[i] != '%' {
			spelled.WriteByte(format[i])
		} else if i++; i < len(format) && engineFields[format[i]] != "" {
			spelled.WriteString(engineFields[format[i]])
		} else {
			constant = false
		}
	}
	if !constant || format == "" {
		return site.callback()
	}
	return Once(site.Args, func(args []string) string {
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE strftime(%s, %s) END",
			remote(args[0], types.Timestamp), site.callbackOn(args), args[0], textLiteral(spelled.String()))
	})
}

// The bits of a mode of numbering weeks.
const (
	weeksFromMonday   = 1
	weeksOfOtherYears = 2 // A week keeps one number across the new year. Otherwise the days before week 1 are in week 0.
	otherFirstWeek    = 4
)

// weekOf numbers a date's week. Week 1 is the first with four days in the year if weeks start on Monday,
// and the first whole one if on Sunday; otherFirstWeek exchanges those.
func weekOf(date int64, mode int) (year, week int) {
	firstDay := mode & weeksFromMonday
	start := func(year int) int64 {
		inFirstWeek := chrono.DateOf(year, 1, 7)
		if (firstDay == 1) != (mode&otherFirstWeek != 0) {
			inFirstWeek = chrono.DateOf(year, 1, 4)
		}
		return inFirstWeek - int64((chrono.Weekday(inFirstWeek)-firstDay+7)%7)
	}
	switch year, _, _ = chrono.Civil(date); {
	case mode&weeksOfOtherYears == 0:
	case date < start(year):
		year--
	case date >= start(year+1):
		year++
	}
	return year, int(date-start(year)+7) / 7
}

func appendMoment(dst []byte, date, clock int64, format string) []byte {
	year, month, day := chrono.Civil(date)
	seconds := int(clock / 1e6)
	hour := seconds / 3600
	number := func(n, width int) { dst = fmt.Appendf(dst, "%0*d", width, n) }
	for i := 0; i < len(format); i++ {
		if format[i] != '%' || i+1 == len(format) {
			dst = append(dst, format[i])
			continue
		}
		i++
		switch field := format[i]; field {
		case 'Y':
			number(year, 4)
		case 'y':
			number(year%100, 2)
		case 'm', 'c':
			number(month, 2*oneIf(field == 'm'))
		case 'd', 'e':
			number(day, 2*oneIf(field == 'd'))
		case 'D':
			dst = append(strconv.AppendInt(dst, int64(day), 10), ordinalSuffix(day)...)
		case 'H', 'k':
			number(hour, 2*oneIf(field == 'H'))
		case 'h', 'I', 'l':
			number((hour+11)%12+1, 2*oneIf(field != 'l'))
		case 'i':
			number(seconds/60%60, 2)
		case 's', 'S':
			number(seconds%60, 2)
		case 'f':
			number(int(clock%1e6), 6)
		case 'j':
			number(chrono.YearDay(date), 3)
		case 'w':
			number(chrono.Weekday(date), 1)
		case 'U', 'u', 'V', 'v':
			_, week := weekOf(date, strings.IndexByte("UuVv", field))
			number(week, 2)
		case 'X', 'x':
			ofWeek, _ := weekOf(date, weeksOfOtherYears+oneIf(field == 'x'))
			number(ofWeek, 4)
		case 'p':
			dst = append(dst, halvesOfDay[hour/12]...)
		case 'M':
			dst = append(dst, chrono.MonthNames[month-1]...)
		case 'b':
			dst = append(dst, chrono.MonthNames[month-1][:3]...)
		case 'W':
			dst = append(dst, weekdayNames[chrono.Weekday(date)]...)
		case 'a':
			dst = append(dst, weekdayNames[chrono.Weekday(date)][:3]...)
		case 'T':
			dst = appendMoment(dst, date, clock, "%H:%i:%s")
		case 'r':
			dst = appendMoment(dst, date, clock, "%h:%i:%s %p")
		default:
			dst = append(dst, field)
		}
	}
	return dst
}

var halvesOfDay = []string{"AM", "PM"}

func ordinalSuffix(day int) string {
	if last := day % 10; day/10 != 1 && last >= 1 && last <= 3 {
		return [...]string{"st", "nd", "rd"}[last-1]
	}
	return "th"
}
