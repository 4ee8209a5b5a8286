package function

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// This file reads timestamps and intervals as MySQL does: what is not one is NULL.

const (
	// SpanOfFields names the entry that reads the numbers in a string as the last fields of a unit such as day_second.
	SpanOfFields = "span_of_fields"
	// NeedMoment names the entry that reads a timestamp, and fails on what is not one.
	NeedMoment = "need_moment"
	// WholeDays names the entry that returns its interval. It marks one that has no time of day.
	WholeDays = "whole_days"
)

var (
	digitRuns     = regexp.MustCompile(`[0-9]+`)
	delimitedTime = regexp.MustCompile(`^(\d{4}|\d\d)[[:punct:]](\d\d?)[[:punct:]](\d\d?)(?:[ T]+(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d+))?)?)?)?Z?$`)
	packedTime    = regexp.MustCompile(`^(\d{4}|\d\d)(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(?:\.(\d+))?)?$`)
)

func init() {
	extend(WholeDays + "(interval) interval").safe().sql("$1").does(fn1(func(s types.Span) types.Span { return s }))
	extend(SpanOfFields + "(text, text) interval").does(try2(spanOfFields))
	extend("parse_moment(text, text) timestamp").does(try2(parseMoment))
	extend("read_moment(text) timestamp").safe().does(fn1(readMoment))
	extend(NeedMoment + "(text) timestamp").does(try1(ReadMoment))
}

// ReadMoment reads a date, with or without a time, whose year comes first.
func ReadMoment(text string) (types.Value, error) {
	moment := readMoment(text)
	if moment.IsNull() {
		return moment, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%.40q is not a valid date", text).WithHint("Write the year first, and no time zone.")
	}
	return moment, nil
}

func readMoment(text string) types.Value {
	parts := delimitedTime.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		parts = packedTime.FindStringSubmatch(strings.TrimSpace(text))
	}
	if parts == nil {
		return types.Null
	}
	m := momentFields{year: wholeYear(parts[1]), micros: microsOf(parts[7])}
	for i, field := range []*int{&m.month, &m.day, &m.hour, &m.minute, &m.second} {
		*field = smallNumber(parts[i+2])
	}
	return m.value()
}

type momentFields struct{ year, month, day, hour, minute, second, micros int }

func (m momentFields) value() types.Value {
	if m.year < 1 || m.month < 1 || m.month > 12 || m.day < 1 || m.day > chrono.DaysIn(m.year, m.month) || m.hour > 23 || m.minute > 59 || m.second > 59 {
		return types.Null
	}
	return types.NewInt(chrono.DateOf(m.year, m.month, m.day)*chrono.Day + int64((m.hour*60+m.minute)*60+m.second)*1e6 + int64(m.micros))
}

// smallNumber reads a few digits, or none.
func smallNumber(digits string) (n int) {
	for _, digit := range digits {
		n = n*10 + int(digit-'0')
	}
	return n
}

func microsOf(fraction string) int { return smallNumber((fraction + "000000")[:6]) }

// wholeYear puts a year of two digits between 1970 and 2069.
func wholeYear(digits string) int {
	if len(digits) > 2 {
		return smallNumber(digits)
	}
	return 1970 + (smallNumber(digits)+30)%100
}

// MomentParts reports whether a format of parse_moment has fields of a date, and of a time.
func MomentParts(format string) (hasDate, hasTime bool) {
	for i := 0; i+1 < len(format); i++ {
		if format[i] == '%' {
			i++
			hasDate, hasTime = hasDate || strings.IndexByte("YymcMbdeDj", format[i]) >= 0, hasTime || strings.IndexByte("HkhIlisSfTr", format[i]) >= 0
		}
	}
	return hasDate, hasTime
}

// momentReader consumes a text.
type momentReader struct {
	rest   string
	failed bool
}

func (r *momentReader) run(most int, holds func(byte) bool) string {
	n := 0
	for n < min(most, len(r.rest)) && holds(r.rest[n]) {
		n++
	}
	taken := r.rest[:n]
	r.rest, r.failed = r.rest[n:], r.failed || n == 0
	return taken
}

func (r *momentReader) digits(most int) string {
	return r.run(most, func(c byte) bool { return '0' <= c && c <= '9' })
}

// name returns the place of the one that the next word starts.
func (r *momentReader) name(names []string) int {
	word := r.run(math.MaxInt, func(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' })
	place := slices.IndexFunc(names, func(name string) bool {
		return len(word) >= min(len(name), 3) && len(word) <= len(name) && strings.EqualFold(name[:len(word)], word)
	})
	r.failed = r.failed || place < 0
	return place
}

var compoundFields = strings.NewReplacer("%%", "%%", "%T", "%H:%i:%s", "%r", "%h:%i:%s %p")

func parseMoment(text, format string) (types.Value, error) {
	var m momentFields
	if hasDate, _ := MomentParts(format); !hasDate {
		m = momentFields{year: 1970, month: 1, day: 1}
	}
	r, half, twelveHours, dayOfYear := momentReader{rest: text}, 0, false, 0
	format = compoundFields.Replace(format)
	for i := 0; i < len(format) && !r.failed; i++ {
		if r.rest = strings.TrimLeft(r.rest, " \t"); r.rest == "" {
			break
		}
		if format[i] != '%' || i+1 == len(format) {
			if format[i] != ' ' {
				r.run(1, func(c byte) bool { return c == format[i] })
			}
			continue
		}
		i++
		switch field := format[i]; field {
		case 'Y', 'y':
			m.year = wholeYear(r.digits(2 + 2*oneIf(field == 'Y')))
		case 'm', 'c':
			m.month = smallNumber(r.digits(2))
		case 'M', 'b':
			m.month = r.name(chrono.MonthNames) + 1
		case 'd', 'e':
			m.day = smallNumber(r.digits(2))
		case 'D':
			m.day = smallNumber(r.digits(2))
			r.name([]string{"st", "nd", "rd", "th"})
		case 'j':
			dayOfYear = smallNumber(r.digits(3))
		case 'H', 'k', 'h', 'I', 'l':
			m.hour, twelveHours = smallNumber(r.digits(2)), field != 'H' && field != 'k'
		case 'i':
			m.minute = smallNumber(r.digits(2))
		case 's', 'S':
			m.second = smallNumber(r.digits(2))
		case 'f':
			m.micros = microsOf(r.digits(6))
		case 'p':
			half, r.failed = r.name(halvesOfDay), r.failed || !twelveHours
			r.failed = r.failed || half < 0
		case 'W', 'a':
			r.name(weekdayNames)
		case '%':
			r.run(1, func(c byte) bool { return c == '%' })
		default:
			return types.Null, sqlerr.Unsupported("reading a date by %q", format[i-1:i+1])
		}
	}
	if r.failed || twelveHours && (m.hour < 1 || m.hour > 12) {
		return types.Null, nil
	} else if twelveHours {
		m.hour = m.hour%12 + 12*half
	}
	if dayOfYear > 0 && m.year > 0 {
		m.year, m.month, m.day = chrono.Civil(chrono.DateOf(m.year, 1, 1) + int64(dayOfYear) - 1)
	}
	return m.value(), nil
}

func spanOfFields(text, unit string) (types.Value, error) {
	fields := []string{"year", "month", "day", "hour", "minute", "second"}
	from, to, _ := strings.Cut(unit, "_")
	first, last := slices.Index(fields, from), slices.Index(fields, to)
	numbers := digitRuns.FindAllString(text, len(fields)+1)
	if first < 0 || last < first || len(numbers) > last-first+1 {
		return types.Null, nil
	}
	var counts [6]int64
	for i, digits := range numbers {
		n, err := strconv.ParseInt(digits, 10, 32)
		if err != nil {
			return types.Null, sqlerr.New(sqlerr.IntervalFieldOverflow, "an interval cannot hold %s", chrono.Quote(text))
		}
		if strings.HasPrefix(strings.TrimSpace(text), "-") {
			n = -n
		}
		counts[last-len(numbers)+1+i] = n
	}
	span, err := chrono.MakeSpan(counts[0], counts[1], 0, counts[2], counts[3], counts[4], float64(counts[5]))
	return types.NewInterval(span), err
}
