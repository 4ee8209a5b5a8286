package pgformat

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// field is what a pattern stands for. Those before firstWord are numbers.
type field uint8

const (
	year field = iota
	commaYear
	isoYear
	century
	quarter
	month
	weekOfYear
	weekOfMonth
	isoWeek
	dayOfMonth
	dayOfYear
	isoDayOfYear
	dayOfWeek
	isoDayOfWeek
	julianDay
	hour24
	hour12
	minute
	second
	secondOfDay
	fraction
	monthName
	romanMonth
	dayName
	meridiem
	era
	zoneName
	zoneOffset
	zoneHour
	zoneMinute
	fixedWidth
	fieldCount

	firstWord = monthName
)

// calendar is the way of naming days that a pattern belongs to. Input may use only one.
type calendar uint8

const (
	gregorian calendar = 1 << iota
	isoWeeks
)

type timePattern struct {
	name     string
	field    field
	digits   int // Of a number.
	calendar calendar
	strftime string   // The same in C's notation, if it has it.
	words    []string // What a word can be.
}

var romanMonths = []string{"I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"}

func abbreviated(names []string) []string {
	short := make([]string, len(names))
	for i, name := range names {
		short[i] = name[:3]
	}
	return short
}

// timePatterns has each name before any that is a prefix of it.
var timePatterns = []timePattern{
	{"Y,YYY", commaYear, 0, gregorian, "", nil},
	{"YYYY", year, 4, gregorian, "%Y", nil},
	{"YYY", year, 3, gregorian, "", nil},
	{"YY", year, 2, gregorian, "%y", nil},
	{"Y", year, 1, gregorian, "", nil},
	{"IYYY", isoYear, 4, isoWeeks, "%G", nil},
	{"IYY", isoYear, 3, isoWeeks, "", nil},
	{"IY", isoYear, 2, isoWeeks, "", nil},
	{"IW", isoWeek, 2, isoWeeks, "%V", nil},
	{"IDDD", isoDayOfYear, 3, isoWeeks, "", nil},
	{"ID", isoDayOfWeek, 1, isoWeeks, "%u", nil},
	{"I", isoYear, 1, isoWeeks, "", nil},
	{"CC", century, 2, 0, "", nil},
	{"Q", quarter, 1, 0, "", nil},
	{"MONTH", monthName, 0, gregorian, "", chrono.MonthNames},
	{"Month", monthName, 0, gregorian, "%B", chrono.MonthNames},
	{"MON", monthName, 0, gregorian, "", abbreviated(chrono.MonthNames)},
	{"Mon", monthName, 0, gregorian, "%b", abbreviated(chrono.MonthNames)},
	{"MM", month, 2, gregorian, "%m", nil},
	{"RM", romanMonth, 0, gregorian, "", romanMonths},
	{"WW", weekOfYear, 2, gregorian, "", nil},
	{"W", weekOfMonth, 1, gregorian, "", nil},
	{"DAY", dayName, 0, 0, "", chrono.DayNames},
	{"Day", dayName, 0, 0, "%A", chrono.DayNames},
	{"DY", dayName, 0, 0, "", abbreviated(chrono.DayNames)},
	{"Dy", dayName, 0, 0, "%a", abbreviated(chrono.DayNames)},
	{"DDD", dayOfYear, 3, gregorian, "%j", nil},
	{"DD", dayOfMonth, 2, gregorian, "%d", nil},
	{"D", dayOfWeek, 1, gregorian, "", nil},
	{"J", julianDay, 1, 0, "", nil},
	{"HH24", hour24, 2, 0, "%H", nil},
	{"HH12", hour12, 2, 0, "%I", nil},
	{"HH", hour12, 2, 0, "%I", nil},
	{"MI", minute, 2, 0, "%M", nil},
	{"SSSSS", secondOfDay, 5, 0, "", nil},
	{"SSSS", secondOfDay, 4, 0, "", nil},
	{"SS", second, 2, 0, "%S", nil},
	{"MS", fraction, 3, 0, "%g", nil},
	{"US", fraction, 6, 0, "%f", nil},
	{"FF1", fraction, 1, 0, "", nil},
	{"FF2", fraction, 2, 0, "", nil},
	{"FF3", fraction, 3, 0, "%g", nil},
	{"FF4", fraction, 4, 0, "", nil},
	{"FF5", fraction, 5, 0, "", nil},
	{"FF6", fraction, 6, 0, "%f", nil},
	{"AM", meridiem, 0, 0, "%p", []string{"AM", "PM"}},
	{"PM", meridiem, 0, 0, "%p", []string{"AM", "PM"}},
	{"A.M.", meridiem, 0, 0, "", []string{"A.M.", "P.M."}},
	{"P.M.", meridiem, 0, 0, "", []string{"A.M.", "P.M."}},
	{"AD", era, 0, 0, "", []string{"AD", "BC"}},
	{"BC", era, 0, 0, "", []string{"AD", "BC"}},
	{"A.D.", era, 0, 0, "", []string{"A.D.", "B.C."}},
	{"B.C.", era, 0, 0, "", []string{"A.D.", "B.C."}},
	{"TZH", zoneHour, 2, 0, "", nil},
	{"TZM", zoneMinute, 2, 0, "", nil},
	{"TZ", zoneName, 0, 0, "", nil},
	{"OF", zoneOffset, 2, 0, "", nil},
	{"FX", fixedWidth, 0, 0, "", nil},
}

// timeItem is a pattern with its modifiers, or else literal text.
type timeItem struct {
	*timePattern
	letters     letterCase
	fill        bool // FM: no padding.
	width       int  // To which a word is padded.
	ordinal     bool // TH.
	ordinalCase letterCase

	literal string
	quoted  bool
}

// TimeFormat is a compiled template for dates, times and intervals.
type TimeFormat struct{ items []timeItem }

// CompileTime compiles a template. Every text is one.
func CompileTime(template string) *TimeFormat {
	f := &TimeFormat{}
	for rest := template; rest != ""; {
		var item timeItem
		item.fill = startsWithPattern(rest, "FM")
		unpadded := item.fill
		if item.fill || startsWithPattern(rest, "TM") {
			rest = rest[2:]
			unpadded = !hasPrefixFold(rest, "RM") || item.fill
		}
		if item.timePattern = timePatternAt(rest); item.timePattern == nil {
			if rest != "" {
				item.literal, item.quoted, rest = cutLiteral(rest)
				f.items = append(f.items, item)
			}
			continue
		}
		item.letters, rest = caseOf(rest), rest[len(item.name):]
		for _, word := range item.words {
			if !unpadded {
				item.width = max(item.width, len(word))
			}
		}
		if item.ordinal = startsWithPattern(rest, "TH"); item.ordinal || strings.HasPrefix(rest, "SP") {
			item.ordinalCase, rest = caseOf(rest), rest[2:]
		}
		f.items = append(f.items, item)
	}
	return f
}

func timePatternAt(template string) *timePattern {
	for i := range timePatterns {
		if startsWithPattern(template, timePatterns[i].name) {
			return &timePatterns[i]
		}
	}
	return nil
}

// Strftime returns the template in the notation of the engine's strftime, if that can say it.
// The two agree in the years 1000 to 9999.
func (f *TimeFormat) Strftime() (string, bool) {
	var out strings.Builder
	for _, item := range f.items {
		switch {
		case item.timePattern == nil:
			out.WriteString(strings.ReplaceAll(item.literal, "%", "%%"))
		case item.strftime == "" || item.ordinal || item.width > len("Jan") || item.words != nil && item.letters == lower:
			return "", false
		case item.fill && strings.ContainsAny(item.strftime, "ymdjHIMS"):
			out.WriteString("%-" + item.strftime[1:])
		case item.fill && item.field == isoWeek:
			return "", false
		default:
			out.WriteString(item.strftime)
		}
	}
	return out.String(), out.Len() > 0
}
