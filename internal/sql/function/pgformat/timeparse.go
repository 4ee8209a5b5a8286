package pgformat

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// ParseDate reads a date. Fields that the template lacks are those of January 1, 1 BC.
func (f *TimeFormat) ParseDate(text string) (int64, error) {
	r := timeReader{text: text}
	date, _, err := r.read(f.items)
	if err != nil {
		return 0, err
	}
	return chrono.CheckDate(date)
}

// ParseTimestamp reads an instant, in zone unless the text states an offset.
func (f *TimeFormat) ParseTimestamp(text string, zone *time.Location) (int64, error) {
	r := timeReader{text: text}
	date, clock, err := r.read(f.items)
	if err != nil {
		return 0, err
	}
	if r.offsetSign != 0 {
		clock -= r.offsetSign * (int64(r.values[zoneHour])*chrono.Hour + int64(r.values[zoneMinute])*chrono.Minute)
		zone = nil
	}
	instant, err := chrono.JoinIn(date, clock, zone)
	if err != nil || r.places == 0 {
		return instant, err
	}
	return chrono.RoundTimestamp(instant, r.places)
}

// timeReader gathers fields from text. A field that is zero counts as absent.
type timeReader struct {
	text string
	at   int

	exact bool // FX: every literal of the template stands for one character.
	spare int  // Blanks that were skipped unasked, and can still answer for literals.

	values     [fieldCount]int
	calendars  calendar
	yearDigits int
	twelveHour bool
	places     int   // From an FF pattern.
	offsetSign int64 // 0 if no zone is stated.
}

func (r *timeReader) rest() string { return r.text[r.at:] }

func (r *timeReader) skipBlanks() int {
	start := r.at
	for isBlank(first(r.rest())) {
		r.at++
	}
	return r.at - start
}

func (r *timeReader) skipCharacter() { r.at = len(r.text) - len(skipCharacter(r.rest())) }

func (r *timeReader) invalid(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidDatetimeFormat, "%s does not match the format", chrono.Quote(r.text)).WithDetail(format, args...)
}

func (r *timeReader) outOfRange() error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, "a field of %s is out of range", chrono.Quote(r.text))
}

func (r *timeReader) read(items []timeItem) (date, clock int64, err error) {
	for i := 0; i < len(items) && r.at < len(r.text); i++ {
		item := &items[i]
		if item.timePattern != nil && item.field == fixedWidth {
			r.exact = true
			continue
		}
		if !r.exact && (item.timePattern != nil || i == 0) {
			r.spare += r.skipBlanks()
		}
		if item.timePattern == nil {
			r.skipLiteral(item)
			continue
		}
		if r.calendars |= item.calendar; r.calendars == gregorian|isoWeeks {
			return 0, 0, r.invalid("The format mixes ISO week patterns with those of the ordinary calendar.")
		}
		if err := r.readField(item, item.fill || item.ordinal || !startsWithNumber(items[i+1:])); err != nil {
			return 0, 0, err
		}
		if item.ordinal && item.field < firstWord {
			r.skipCharacter()
			r.skipCharacter()
		}
		if !r.exact {
			r.spare = r.skipBlanks()
		}
	}
	if clock, err = r.clock(); err != nil {
		return 0, 0, err
	}
	date, err = r.date()
	return date, clock, err
}

func startsWithNumber(items []timeItem) bool {
	if len(items) == 0 {
		return false
	}
	if items[0].timePattern == nil {
		return isDigit(first(items[0].literal))
	}
	return items[0].field < firstWord || items[0].field == zoneMinute
}

func isSeparator(c byte) bool {
	return isBlank(c) || c > ' ' && c < 0x7f && !isDigit(c) && !isLower(c) && !isUpper(c)
}

// skipLiteral lets any separator stand for another or be missing, and any character stand for other text.
func (r *timeReader) skipLiteral(item *timeItem) {
	if !r.exact && !item.quoted && isSeparator(item.literal[0]) {
		if isSeparator(first(r.rest())) {
			r.at++
		} else {
			r.spare--
		}
		return
	}
	for range item.literal {
		if !r.exact && r.spare > 0 {
			r.spare--
		} else {
			r.skipCharacter()
		}
	}
}

func (r *timeReader) set(item *timeItem, f field, n int) error {
	if r.values[f] != 0 && r.values[f] != n {
		return r.invalid("The value for %s contradicts an earlier one.", item.name)
	}
	r.values[f] = n
	return nil
}

// readInteger reads all the digits there are if greedy, and otherwise exactly width characters.
func (r *timeReader) readInteger(item *timeItem, width int, greedy bool) (int, error) {
	r.skipBlanks()
	rest, end := r.rest(), 0
	if c := first(rest); c == '+' || c == '-' {
		end++
	}
	for end < len(rest) && isDigit(rest[end]) && (greedy || end < width) {
		end++
	}
	n, err := strconv.ParseInt(rest[:end], 10, 32)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, r.outOfRange()
	case err != nil:
		return 0, r.invalid("%s needs a number, but the text goes on with %s.", item.name, chrono.Quote(rest))
	case !greedy && end < width:
		return 0, r.invalid("%s needs %d digits, but the text goes on with %s.", item.name, width, chrono.Quote(rest)).
			WithHint("If the number's width varies, write FM%s.", item.name)
	}
	r.at += end
	return int(n), nil
}

// storedAs maps the fields that say the same thing to one of them.
var storedAs = map[field]field{
	commaYear: year, isoYear: year, isoWeek: weekOfYear, isoDayOfYear: dayOfYear, isoDayOfWeek: dayOfWeek,
	hour12: hour24, monthName: month, romanMonth: month, dayName: dayOfWeek,
}

func (r *timeReader) readField(item *timeItem, greedy bool) (err error) {
	r.twelveHour = r.twelveHour || item.field == hour12 || item.field == meridiem
	var n int
	switch {
	case item.words != nil:
		if n = longestPrefix(r.rest(), item.words); n < 0 {
			return r.invalid("%s needs a word such as %s, but the text goes on with %s.", item.name, item.words[0], chrono.Quote(r.rest()))
		}
		r.at += len(item.words[n])
		n++
	case item.field >= zoneName && item.field != zoneMinute:
		return r.readZone(item, greedy)
	default:
		if n, err = r.readNumber(item, greedy); err != nil || item.field == quarter {
			return err
		}
	}
	if f, ok := storedAs[item.field]; ok {
		return r.set(item, f, n)
	}
	return r.set(item, item.field, n)
}

func (r *timeReader) readNumber(item *timeItem, greedy bool) (int, error) {
	start := r.at
	n, err := r.readInteger(item, item.digits, greedy || item.field == commaYear)
	if err != nil {
		return 0, err
	}
	length := r.at - start
	switch item.field {
	case commaYear:
		if first(r.rest()) != ',' {
			return 0, r.invalid("Y,YYY needs a comma.")
		}
		r.at++
		r.yearDigits = 4
		units, err := r.readInteger(item, 3, false)
		return n*1000 + units, err
	case year, isoYear:
		if r.yearDigits = item.digits; item.digits < 4 && length < 4 {
			n = nearestYear(n)
		}
	case isoDayOfWeek:
		if n++; n > 7 {
			n = 1
		}
	case fraction:
		if item.name == "MS" {
			n *= 1000 * int(powersOfTen[max(3-length, 0)])
		} else {
			n *= int(powersOfTen[max(6-length, 0)])
		}
		if strings.HasPrefix(item.name, "FF") {
			r.places = item.digits
		}
	case zoneMinute:
		r.offsetSign |= 1
	}
	return n, nil
}

// nearestYear completes a year of up to three digits to the one nearest 2020.
func nearestYear(n int) int {
	switch {
	case n < 70 || n >= 100 && n < 520:
		return n + 2000
	case n < 100:
		return n + 1900
	}
	return n + 1000
}

func (r *timeReader) readZone(item *timeItem, greedy bool) error {
	if c := first(r.rest()); item.field == zoneName && (isLower(c) || isUpper(c)) {
		return r.readAbbreviation()
	}
	r.offsetSign = 1
	switch c := first(r.rest()); {
	case c == '-':
		r.offsetSign = -1
		r.at++
	case c == '+' || c == ' ':
		r.at++
	case r.spare > 0 && r.text[r.at-1] == '-': // The sign was taken for a separator.
		r.offsetSign = -1
	}
	n, err := r.readInteger(item, 2, greedy)
	if r.values[zoneHour] = n; err == nil && item.field != zoneHour && first(r.rest()) == ':' {
		r.at++
		r.values[zoneMinute], err = r.readInteger(item, 2, greedy)
	}
	return err
}

func (r *timeReader) readAbbreviation() error {
	const longest = 6
	for length := min(longest, len(r.rest())); length > 0; length-- {
		if offset, ok := chrono.AbbreviationOffset(r.rest()[:length]); ok {
			r.at += length
			r.offsetSign = offset>>63 | 1
			minutes := int(r.offsetSign * offset / chrono.Minute)
			r.values[zoneHour], r.values[zoneMinute] = minutes/60, minutes%60
			return nil
		}
	}
	return r.invalid("TZ needs a zone's abbreviation or an offset, but the text goes on with %s.", chrono.Quote(r.rest()))
}

// or returns the value of a field, or fallback if it is absent.
func (r *timeReader) or(f field, fallback int) int {
	if r.values[f] != 0 {
		return r.values[f]
	}
	return fallback
}

// secondWord is the value of meridiem for PM, and of era for BC.
const secondWord = 2

func (r *timeReader) clock() (int64, error) {
	total := r.values[secondOfDay]
	h, m, s, micros := r.or(hour24, total/3600), r.or(minute, total/60%60), r.or(second, total%60), r.values[fraction]
	if r.twelveHour {
		if h < 1 || h > 12 {
			return 0, r.invalid("Hour %d is not on a 12-hour clock.", h).WithHint("HH means HH12. For hours from 0 to 23, write HH24.")
		}
		if h %= 12; r.values[meridiem] == secondWord {
			h += 12
		}
	}
	if uint(h) > 23 || uint(m) > 59 || uint(s) > 59 || uint(micros) >= 1e6 {
		return 0, r.outOfRange()
	}
	if uint(r.values[zoneHour]) > 15 || uint(r.values[zoneMinute]) > 59 {
		return 0, sqlerr.New(sqlerr.InvalidTimeZoneDisplacement, "the zone offset of %s is out of range", chrono.Quote(r.text))
	}
	return int64(h*3600+m*60+s)*chrono.Second + int64(micros), nil
}

// year returns the astronomical year.
func (r *timeReader) year() int {
	y, c := r.values[year], r.values[century]
	sign := 1
	if r.values[era] == secondWord {
		sign = -1
	}
	if c != 0 && (y == 0 || r.yearDigits <= 2) {
		inCentury := 1
		if y != 0 {
			inCentury = (y+99)%100 + 1
		} else if c*sign < 0 {
			inCentury = 100
		}
		if y = (max(c, -c)-1)*100 + inCentury; c < 0 {
			y = -y
		}
	}
	if y *= sign; y < 0 {
		return y + 1
	}
	return y
}

func (r *timeReader) date() (int64, error) {
	y, m, d := r.year(), 1, 1
	week, ordinal := r.values[weekOfYear], r.values[dayOfYear]
	if max(y, -y) > 1<<31 {
		return 0, r.outOfRange()
	}
	if j := r.values[julianDay]; j != 0 {
		y, m, d = chrono.Civil(int64(j) + chrono.JulianEpoch)
	}
	switch {
	case week != 0 && r.calendars == isoWeeks:
		y, m, d = chrono.Civil(chrono.ISOYearStart(y) + int64((week-1)*7+(r.or(dayOfWeek, 2)+5)%7))
	case week != 0:
		ordinal = (week-1)*7 + 1
	}
	if w := r.values[weekOfMonth]; w != 0 {
		r.values[dayOfMonth] = (w-1)*7 + 1
	}
	m, d = r.or(month, m), r.or(dayOfMonth, d)
	if ordinal != 0 && (m <= 1 || d <= 1) {
		if y == 0 && r.values[era] != secondWord {
			return 0, r.invalid("A day or week of the year needs a year.")
		}
		if r.calendars == isoWeeks {
			return chrono.ISOYearStart(y) + int64(ordinal-1), nil
		}
		yearOf, monthOf, dayOf := chrono.Civil(chrono.DateOf(y, 1, ordinal))
		if yearOf != y {
			return 0, r.outOfRange()
		}
		if m <= 1 {
			m = monthOf
		}
		if d <= 1 {
			d = dayOf
		}
	}
	if !chrono.ValidCivil(y, m, d) {
		return 0, r.outOfRange()
	}
	return chrono.DateOf(y, m, d), nil
}
