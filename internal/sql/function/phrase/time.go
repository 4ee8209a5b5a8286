package phrase

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

type field uint8

const (
	separator field = iota
	year
	month
	day
	yearDay
	monthName
	dayName
	hour // This and the later ones belong to a time of day.
	minute
	second
	fraction
	meridiem
	offset
	fieldCount
)

// element is a part of a phrase for dates and times.
type element struct {
	text     string // Its spellings or, of a separator, what it prints.
	field    field
	width    int // The digits, or the letters of a name; 0 for a whole name.
	strftime string
	pattern  string // Matches text that the engine's strptime surely reads as we do.
}

// elements has each spelling before any that is a prefix of it.
var elements = []element{
	{"YYYY Y4", year, 4, "%Y", "[1-9][0-9]{3}"},
	{"YY", year, 2, "%y", ""},
	{"MMMM M4", monthName, 0, "%B", ""},
	{"MMM M3", monthName, 3, "%b", "[A-Za-z]{3}"},
	{"MM", month, 2, "%m", "(0[1-9]|1[0-2])"},
	{"MI", minute, 2, "%M", "[0-5][0-9]"},
	{"DDD D3", yearDay, 3, "%j", ""},
	{"DD", day, 2, "%d", "(0[1-9]|[12][0-9]|3[01])"},
	{"EEEE E4", dayName, 0, "%A", ""},
	{"EEE E3", dayName, 3, "%a", ""},
	{"HH", hour, 2, "%H", "([01][0-9]|2[0-3])"},
	{"SS", second, 2, "%S", "[0-5][0-9]"},
	{"T", meridiem, 2, "%p", ""},
	{"Z", offset, 0, "", ""},
}

// Time is a phrase for dates, times and timestamps.
type Time struct {
	of       types.Type
	elements []element
	has      [fieldCount]bool
}

func compileTime(text string, t types.Type) (*Time, string) {
	f := &Time{of: t}
	for rest := text; rest != ""; {
		e, length := elementAt(rest, t)
		switch {
		case length == 0:
			return nil, fmt.Sprintf("No element starts at %s.", chrono.Quote(rest))
		case e.field >= hour && t.Is(types.Date), e.field != separator && e.field < hour && t.Is(types.Time):
			return nil, fmt.Sprintf("The type has no %s.", rest[:length])
		case e.field != fraction || e.width > 0:
			f.elements, f.has[e.field] = append(f.elements, e), true
		case len(f.elements) > 0 && f.elements[len(f.elements)-1].text == ".": // No places need no point.
			f.elements = f.elements[:len(f.elements)-1]
		}
		rest = rest[length:]
	}
	return f, ""
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func elementAt(text string, t types.Type) (_ element, length int) {
	if hasPrefixFold(text, "S(") && len(text) > 3 && text[3] == ')' {
		places := int(text[2] - '0')
		if text[2] == 'F' || text[2] == 'f' {
			places = t.SecondPlaces()
		}
		if places <= microDigits {
			return element{field: fraction, width: places, strftime: map[int]string{3: "%g", 6: "%f"}[places]}, len("S(n)")
		}
	}
	for _, e := range elements {
		for spelling := range strings.FieldsSeq(e.text) {
			if hasPrefixFold(text, spelling) {
				return e, len(spelling)
			}
		}
	}
	printed := text[:1]
	switch {
	case printed == "B" || printed == "b":
		printed = " "
	case printed == "D" || printed == "d":
		printed = "."
	case !strings.ContainsAny(printed, " /-,.:'_hms"):
		return element{}, 0
	}
	return element{text: printed, strftime: printed, pattern: regexp.QuoteMeta(printed)}, 1
}

// Append implements [Phrase].
func (f *Time) Append(dst []byte, v types.Value, zone *time.Location) ([]byte, error) {
	var date, clock, east int64
	switch n := v.Int(); {
	case f.of.Is(types.Date):
		date = n
	case f.of.Is(types.Time):
		clock = n
	case chrono.IsInfinite(n):
		date = chrono.InfiniteDate
	case f.of.Is(types.Timestamp):
		date, clock = chrono.Split(n)
	default:
		date, clock = chrono.SplitIn(n, zone)
		east = date*chrono.Day + clock - n
	}
	y, m, d := chrono.Civil(date)
	if y < 1 || y > 9999 {
		return dst, sqlerr.New(sqlerr.DatetimeFieldOverflow, "a FORMAT can print only the years 1 to 9999")
	}
	numbers := [fieldCount]int64{
		year: int64(y), month: int64(m), day: int64(d), hour: clock / chrono.Hour, minute: clock / chrono.Minute % 60, second: clock / chrono.Second % 60,
	}
	if f.has[meridiem] {
		numbers[hour] = (numbers[hour]+11)%12 + 1
	}
	for _, e := range f.elements {
		switch e.field {
		case separator:
			dst = append(dst, e.text...)
		case yearDay:
			dst = appendDigits(dst, int64(chrono.YearDay(date)), e.width)
		case monthName:
			dst = append(dst, e.shortened(chrono.MonthNames[m-1])...)
		case dayName:
			dst = append(dst, e.shortened(chrono.DayNames[chrono.Weekday(date)])...)
		case meridiem:
			dst = append(dst, meridiems[clock/chrono.Hour/12%2]...)
		case fraction:
			dst = appendFraction(dst, clock%chrono.Second, e.width)
		case offset:
			dst = appendOffset(dst, east)
		default:
			dst = appendDigits(dst, numbers[e.field], e.width)
		}
	}
	return dst, nil
}

var meridiems = []string{"AM", "PM"}

func (e element) shortened(name string) string {
	if e.width == 0 {
		return name
	}
	return name[:e.width]
}

func appendOffset(dst []byte, east int64) []byte {
	direction := byte('+')
	if east < 0 {
		direction, east = '-', -east
	}
	dst = appendDigits(append(dst, direction), east/chrono.Hour, 2)
	return appendDigits(append(dst, ':'), east/chrono.Minute%60, 2)
}

// Strftime returns the phrase in the notation of the engine's strftime, or "" if that cannot say it.
// The two agree in the years 1000 to 9999.
func (f *Time) Strftime() string {
	var layout strings.Builder
	for _, e := range f.elements {
		switch {
		case e.strftime == "":
			return ""
		case e.field == hour && f.has[meridiem]:
			layout.WriteString("%I")
		default:
			layout.WriteString(e.strftime)
		}
	}
	return layout.String()
}

// Pattern returns a regular expression for texts that the engine's strptime, given [Time.Strftime],
// either refuses or reads as [Time.Read] does. It is empty if there are none.
func (f *Time) Pattern() string {
	var pattern strings.Builder
	for i, e := range f.elements {
		repeats := func(other element) bool { return other.field == e.field }
		if e.pattern == "" || e.field != separator && slices.ContainsFunc(f.elements[:i], repeats) {
			return ""
		}
		pattern.WriteString(e.pattern)
	}
	if !f.has[year] || f.has[month] && f.has[monthName] {
		return ""
	}
	return pattern.String()
}
