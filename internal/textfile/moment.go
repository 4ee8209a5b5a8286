package textfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// moment is a date, and perhaps a time of day, as people write them.
type moment struct {
	year, month, day int
	// either says that the year came last, and that day holds the first number and month the second.
	either    bool
	shortYear bool
	clock     string
}

// cutPart takes a number of up to four digits or the name of a month, and what separates it from the next.
func cutPart(text string) (part, separator, rest string) {
	if part, rest = cutDigits(text); part == "" {
		rest = strings.TrimLeftFunc(text, func(r rune) bool { return r|0x20 >= 'a' && r|0x20 <= 'z' })
		part = text[:len(text)-len(rest)]
	}
	next := strings.TrimLeft(rest, " ,./-")
	return part, rest[:len(rest)-len(next)], next
}

func monthNamed(name string) int {
	for i, full := range chrono.MonthNames {
		if len(name) >= 3 && len(name) <= len(full) && strings.EqualFold(name, full[:len(name)]) {
			return i + 1
		}
	}
	return 0
}

// readMoment takes text apart, and does not check that the date exists. A year of two digits comes first only if yearFirst.
func readMoment(text string, yearFirst bool) (m moment, ok bool) {
	first, separator, rest := cutPart(text)
	second, again, rest := cutPart(rest)
	third, rest := cutDigits(rest)
	if m.clock = strings.TrimLeft(rest, ", T"); rest != "" && (m.clock == rest || m.clock == "") {
		return m, false
	}
	year, month, day := third, second, first
	switch named := monthNamed(first) + monthNamed(second); {
	case named == 0 && (separator != again || len(strings.TrimSpace(separator)) != 1 || separator[0] == ','):
		return m, false
	case monthNamed(first) > 0:
		month, day = first, second
	case len(first) == 4 || yearFirst && len(third) <= 2:
		year, day = first, third
	default:
		m.either = named == 0
	}
	var yearErr, dayErr error
	m.year, yearErr = strconv.Atoi(year)
	m.day, dayErr = strconv.Atoi(day)
	if m.month = monthNamed(month); m.month == 0 && len(month) <= 2 {
		m.month, _ = strconv.Atoi(month)
	}
	if m.shortYear = len(year) == 2; m.shortYear {
		m.year = 1970 + (m.year+30)%100 // As in PostgreSQL.
	}
	return m, yearErr == nil && dayErr == nil && (m.shortYear || len(year) == 4) && len(day) <= 2 && m.month > 0 && m.year > 0
}

func (m moment) exists() bool { return chrono.ValidCivil(m.year, m.month, m.day) }

func (m moment) swapped() moment {
	m.day, m.month = m.month, m.day
	return m
}

// String spells the moment as ISO 8601 does.
func (m moment) String() string {
	return strings.TrimSpace(fmt.Sprintf("%04d-%02d-%02d %s", m.year, m.month, m.day, m.clock))
}

const isoDateLength = len("2024-01-31")

// startsISO reports whether text starts as ISO 8601 has it, which SQL reads in one way only.
func startsISO(text string) bool {
	return len(text) >= isoDateLength && text[4] == '-' && text[7] == '-' && isDigit(text[0]) && isDigit(text[1]) && isDigit(text[2]) && isDigit(text[3])
}

// isInfinite reports whether text is one of the two ends of time, or of the floats.
func isInfinite(text string) bool {
	return strings.EqualFold(strings.TrimPrefix(text, "-"), "infinity")
}

var farPattern = regexp.MustCompile(`^(?:[1-9]\d{4,6}-\d\d-\d\d(?:[ T](\S+))?|\d{4}-\d\d-\d\d(?:[ T](\S+))? BC)$`)

// readFarMoment returns the clock of a date or a timestamp that SQL would write so, with a year after 9999 or before 1.
func readFarMoment(text string) (clock string, ok bool) {
	if len(text) <= isoDateLength || !isDigit(text[0]) || !strings.HasSuffix(text, " BC") && strings.IndexByte(text[:isoDateLength], '-') <= 4 {
		return "", false
	}
	parts := farPattern.FindStringSubmatch(text)
	if parts == nil {
		return "", false
	}
	_, err := chrono.ParseTimestamp(text, true, utc) // A date must fit too, since a later value may have a clock.
	return parts[1] + parts[2], err == nil
}

// A clock has no more places than a timestamp holds, and no zone whose name could mean several.
var clockPattern = regexp.MustCompile(`(?i)^\d\d?:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?(?: ?[ap]m)?( ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d|:\d\d:\d\d)?))?$`)

var utc = chrono.Setting{Zone: time.UTC}

// readClock reports whether text is a time of day that loses nothing as a value, and whether it has a zone.
func readClock(text string) (zoned, ok bool) {
	const seconds, micros = len("13:45:00"), len("13:45:00.000000")
	plain := strings.TrimSuffix(text, "Z")
	if len(plain) < seconds || len(plain) > micros || plain[2] != ':' || plain[5] != ':' || strings.Trim(plain[seconds:], ".0123456789") != "" {
		parts := clockPattern.FindStringSubmatch(text)
		if parts == nil {
			return false, false
		}
		plain = strings.TrimSuffix(text, parts[1])
	}
	_, err := chrono.ParseTime(text, utc)
	return plain != text, err == nil
}
