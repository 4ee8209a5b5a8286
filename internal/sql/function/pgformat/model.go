package pgformat

import (
	"slices"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// A format model is the template as Oracle and Teradata have it. Any case spells a pattern, FM lasts until
// the next, letters must be patterns or in quotes, and text that is read must be used up.

// modelPatterns are those that PostgreSQL lacks.
var modelPatterns = []timePattern{
	{"SYYYY", year, 4, gregorian, "", nil},
	{"RRRR", year, 4, gregorian, "%Y", nil},
	{"RR", year, 2, gregorian, "%y", nil},
	{"TZR", zoneName, 0, 0, "", nil},
	{"TZD", zoneName, 0, 0, "", nil},
}

// shorthands are replaced before patterns are sought.
var shorthands = [][2]string{
	{"DS", "FMMM/DD/FMYYYY"}, {"DL", "FMDay, Month DD, FMYYYY"}, {"TS", "FMHHFM:MI:SS AM"}, {"X", "."},
	{"FF7", `FF6"0"`}, {"FF8", `FF6"00"`}, {"FF9", `FF6"000"`},
}

// CompileModel compiles a format model. Places are the digits that a bare FF prints.
func CompileModel(model string, places int) (*TimeFormat, error) {
	f, fill := &TimeFormat{}, false
	for rest := model; rest != ""; {
		if at := slices.IndexFunc(shorthands, func(s [2]string) bool { return hasPrefixFold(rest, s[0]) }); at >= 0 {
			rest = shorthands[at][1] + rest[len(shorthands[at][0]):]
		}
		if hasPrefixFold(rest, "FM") {
			fill, rest = !fill, rest[2:]
			continue
		}
		item := timeItem{fill: fill}
		var length int
		if item.timePattern, length = modelPatternAt(rest, places); item.timePattern == nil {
			if c := rest[0]; isLower(c) || isUpper(c) || isDigit(c) {
				return nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "the date format is not recognized at %s", chrono.Quote(rest)).
					WithHint("Put other text in double quotes.")
			}
			item.literal, item.quoted, rest = cutLiteral(rest)
			f.items = append(f.items, item)
			continue
		}
		item.letters, rest = caseOf(rest), rest[length:]
		for _, word := range item.words {
			if !fill {
				item.width = max(item.width, len(word))
			}
		}
		if item.field == secondOfDay && !fill { // A template does not pad it.
			item.width = item.digits
		}
		if item.ordinal = hasPrefixFold(rest, "TH"); item.ordinal {
			item.ordinalCase, rest = item.letters, rest[2:]
		}
		if hasPrefixFold(rest, "SP") {
			return nil, sqlerr.Unsupported("numbers spelled out by SP in a date format")
		}
		f.items = append(f.items, item)
	}
	return f, nil
}

func modelPatternAt(model string, places int) (_ *timePattern, length int) {
	if hasPrefixFold(model, "FF") && !isDigit(first(model[2:])) {
		return &timePattern{name: "FF", field: fraction, digits: max(places, 1)}, len("FF")
	}
	if p := timePatternAt(model); p != nil && len(p.name) > 1 && p.name != strings.ToUpper(p.name) && !strings.HasPrefix(model, strings.ToLower(p.name)) {
		return p, len(p.name) // The capitalised spellings have a form in strftime.
	}
	for _, list := range [...][]timePattern{modelPatterns, timePatterns} {
		for i, p := range list {
			if hasPrefixFold(model, p.name) && !slices.Contains([]string{"MS", "US", "OF", "ID", "IDDD", "TZ"}, p.name) {
				return &list[i], len(p.name)
			}
		}
	}
	return nil, 0
}

// ParseModel reads a timestamp, in zone unless the text states an offset. With a nil zone any offset is ignored.
// The year, the month and the century that the model lacks are those of today.
func (f *TimeFormat) ParseModel(text string, today int64, zone *time.Location) (int64, error) {
	r := timeReader{text: strings.TrimRight(text, " ")}
	thisYear, thisMonth, _ := chrono.Civil(today)
	for i := range f.items {
		switch item := &f.items[i]; {
		case item.timePattern == nil:
			r.skipModelLiteral(item)
		case item.field == fixedWidth:
			r.exact = !r.exact
		case r.rest() == "" && (item.field < hour24 || item.field == monthName):
			return 0, r.invalid("The text ends before %s.", item.name)
		case r.rest() != "":
			if err := r.readModelField(item, !startsWithNumber(f.items[i+1:]), thisYear); err != nil {
				return 0, err
			}
		}
	}
	if r.rest() != "" {
		return 0, r.invalid("The format ends before %s.", chrono.Quote(r.rest()))
	}
	r.values[year] = r.or(year, thisYear)
	if r.values[dayOfYear]+r.values[julianDay]+r.values[weekOfYear] == 0 {
		r.values[month] = r.or(month, thisMonth)
	}
	clock, err := r.clock()
	if err != nil {
		return 0, err
	}
	date, err := r.date()
	if err != nil {
		return 0, err
	}
	if r.offsetSign != 0 && zone != nil {
		clock -= r.offsetSign * (int64(r.values[zoneHour])*chrono.Hour + int64(r.values[zoneMinute])*chrono.Minute)
		zone = nil
	}
	return chrono.JoinIn(date, clock, zone)
}

// skipModelLiteral lets any separator stand for another or be missing, unless the reader is exact.
func (r *timeReader) skipModelLiteral(item *timeItem) {
	switch {
	case hasPrefixFold(r.rest(), item.literal):
		r.at += len(item.literal)
	case !r.exact && !item.quoted && isSeparator(first(r.rest())):
		r.at++
	}
}

func (r *timeReader) readModelField(item *timeItem, lastOfRun bool, thisYear int) error {
	if !r.exact {
		r.skipBlanks()
	}
	r.calendars |= item.calendar
	read := *item
	pattern := *item.timePattern
	read.timePattern = &pattern
	digits := len(r.rest()) - len(strings.TrimLeft(r.rest(), "0123456789"))
	switch {
	case r.exact:
	case item.field == monthName, item.field == month && digits == 0:
		pattern.field, pattern.words = monthName, chrono.MonthNames
		if longestPrefix(r.rest(), pattern.words) < 0 {
			pattern.words = abbreviated(chrono.MonthNames)
		}
	}
	if pattern.words != nil || item.field >= zoneName {
		return r.readField(&read, true)
	}
	width := item.digits
	switch {
	case item.field == julianDay, item.field == commaYear:
		return r.readField(&read, true)
	case item.field == fraction && digits > 0:
		micros := 0
		for _, c := range (r.rest()[:digits] + "00000")[:6] {
			micros = micros*10 + int(c-'0')
		}
		r.values[fraction], r.at = micros, r.at+digits
		return nil
	case item.field == year && lastOfRun && digits == 4 && !r.exact:
		width = digits
	case digits == 0, r.exact && !item.fill && digits < width:
		return r.invalid("%s needs %d digits, but the text goes on with %s.", item.name, width, chrono.Quote(r.rest()))
	}
	width = min(width, digits)
	n, err := r.readInteger(item, width, false)
	stored, renamed := storedAs[item.field]
	if !renamed {
		stored = item.field
	}
	switch {
	case err != nil:
		return err
	case item.field == year && width <= 2 && item.name[0] == 'R':
		n += thisYear/100*100 + 100*(thisYear%100/50-n/50)
	case item.field == year && width <= item.digits && item.digits < 4:
		n += thisYear - thisYear%int(powersOfTen[item.digits])
	case n == 0 && item.field < hour24:
		return r.outOfRange()
	}
	r.twelveHour, r.yearDigits = r.twelveHour || item.field == hour12, 4
	return r.set(item, stored, n)
}
