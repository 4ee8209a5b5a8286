// Package chrono is PostgreSQL's calendar: it reads, prints and computes with
// dates, times of day, timestamps, intervals and time zones.
//
// A date is a count of days, and a timestamp a count of microseconds, since
// 1970-01-01 in the proleptic Gregorian calendar. Years are astronomical: year 0
// is 1 BC. A function that takes a zone treats nil as "without time zone". Results
// outside the stated ranges are errors with PostgreSQL's SQLSTATEs; nothing wraps.
package chrono

import (
	"math"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Lengths of time in microseconds.
const (
	Second int64 = 1_000_000
	Minute       = 60 * Second
	Hour         = 60 * Minute
	Day          = 24 * Hour
)

// DaysPerMonth is what a month counts for where intervals must convert between the two.
const DaysPerMonth = 30

// Infinite dates and timestamps are these numbers and their negations.
const (
	InfiniteDate      = math.MaxInt32
	InfiniteTimestamp = math.MaxInt64
)

// The finite ranges. Timestamps end thirty years before PostgreSQL's, which count from 2000.
const (
	JulianEpoch  = -2440588   // 4714-11-24 BC: Julian day 0, and the first date.
	MaxDate      = 2145042905 // 5874897-12-31.
	MinTimestamp = JulianEpoch * Day
	MaxTimestamp = timestampEndDate*Day - 1

	timestampEndDate = 106751982 // 294247-01-01.
)

// MonthNames start with January.
var MonthNames = []string{
	"January", "February", "March", "April", "May", "June",
	"July", "August", "September", "October", "November", "December",
}

// DayNames start with Sunday.
var DayNames = []string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}

// The conversions count years from March, so that the leap day comes last, and start a whole
// number of 400-year cycles before any year that 32 bits can name, so that nothing is negative.
const (
	daysPerCycle = 146097
	cyclesBack   = 1 << 24
	epochOffset  = cyclesBack*daysPerCycle + 719468
)

// DateOf returns the date with these parts. The day may lie outside the month.
func DateOf(year, month, day int) int64 {
	y, m := uint64(year+400*cyclesBack), uint64(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	return int64(y*365+y/4-y/100+y/400+(153*m-457)/5) + int64(day) - 1 - epochOffset
}

// Civil returns the parts of a date.
func Civil(date int64) (year, month, day int) {
	quarters := 4*uint64(date+epochOffset) + 3
	century, inCentury := quarters/daysPerCycle, uint32(quarters%daysPerCycle)|3
	inYear := inCentury % 1461 / 4
	fromMarch := (5*inYear + 2) / 153
	year = int(century*100) + int(inCentury/1461) - 400*cyclesBack
	month, day = int(fromMarch)+3, int(inYear-(153*fromMarch+2)/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// DaysIn returns the length of a month.
func DaysIn(year, month int) int {
	if month != 2 {
		return 30 + (month+month/8)&1
	}
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return 28
}

// ValidCivil reports whether the calendar has such a day.
func ValidCivil(year, month, day int) bool {
	return month >= 1 && month <= 12 && day >= 1 && (day <= 28 || day <= DaysIn(year, month))
}

// Weekday counts from Sunday, which is 0.
func Weekday(date int64) int { return int(floorMod(date+4, 7)) }

// ISOWeekday counts from Monday, which is 1.
func ISOWeekday(date int64) int { return int(floorMod(date+3, 7)) + 1 }

// YearDay counts from January 1, which is 1.
func YearDay(date int64) int {
	year, _, _ := Civil(date)
	return int(date - DateOf(year, 1, 0))
}

// ISOWeek returns the ISO 8601 year and week, which are those of the week's Thursday.
func ISOWeek(date int64) (year, week int) {
	thursday := date + int64(4-ISOWeekday(date))
	year, _, _ = Civil(thursday)
	return year, (YearDay(thursday) + 6) / 7
}

// ISOYearStart returns the Monday that starts week 1.
func ISOYearStart(year int) int64 {
	fourth := DateOf(year, 1, 4)
	return fourth - int64(ISOWeekday(fourth)-1)
}

// Split returns a finite timestamp's date and time of day.
func Split(timestamp int64) (date, clock int64) {
	date = floorDiv(timestamp, Day)
	return date, timestamp - date*Day
}

// Join returns the timestamp at a time of day, which may lie days outside the finite date.
func Join(date, clock int64) (int64, error) {
	const slack = 8 // Days by which a local time may leave the range and still fit 64 bits.
	if date < JulianEpoch-slack || date > timestampEndDate+slack {
		return 0, ErrTimestampRange
	}
	return addMicros(date*Day, clock)
}

// IsInfinite reports whether a timestamp is infinity or -infinity.
func IsInfinite(timestamp int64) bool {
	return timestamp == InfiniteTimestamp || timestamp == -InfiniteTimestamp
}

// IsInfiniteDate reports whether a date is infinity or -infinity.
func IsInfiniteDate(date int64) bool { return date == InfiniteDate || date == -InfiniteDate }

// The failures of results that leave their type's range.
var (
	ErrDateRange = sqlerr.New(sqlerr.DatetimeFieldOverflow, "the date is out of range").
			WithDetail("Dates run from 4714-11-24 BC to 5874897-12-31.")
	ErrTimestampRange = sqlerr.New(sqlerr.DatetimeFieldOverflow, "the timestamp is out of range").
				WithDetail("Timestamps run from 4714-11-24 BC to 294246-12-31.")
	ErrIntervalRange = sqlerr.New(sqlerr.DatetimeFieldOverflow, "the interval is out of range").
				WithDetail("An interval holds 32 bits of months, 32 of days and 64 of microseconds.")
	ErrInfiniteInterval = sqlerr.Unsupported("an infinite interval")
)

// CheckDate returns date if it is finite and in range.
func CheckDate(date int64) (int64, error) {
	if date < JulianEpoch || date > MaxDate {
		return 0, ErrDateRange
	}
	return date, nil
}

// CheckTimestamp returns timestamp if it is finite and in range.
func CheckTimestamp(timestamp int64) (int64, error) {
	if timestamp < MinTimestamp || timestamp > MaxTimestamp {
		return 0, ErrTimestampRange
	}
	return timestamp, nil
}

func addMicros(timestamp, micros int64) (int64, error) {
	sum := timestamp + micros
	if (sum > timestamp) != (micros > 0) {
		return 0, ErrTimestampRange
	}
	return CheckTimestamp(sum)
}

// RoundMicros rounds a time of day or an interval's time to places of a second, halves away from zero.
func RoundMicros(micros int64, places int) int64 {
	unit := int64(math.Pow10(6 - min(places, 6)))
	rest := micros % unit
	micros -= rest
	switch {
	case 2*rest >= unit && micros <= math.MaxInt64-unit:
		return micros + unit
	case 2*rest <= -unit && micros >= math.MinInt64+unit:
		return micros - unit
	}
	return micros
}

// PostgresEpoch is 2000-01-01, from which PostgreSQL counts.
const PostgresEpoch = 10957

// RoundTimestamp rounds to places of a second. As in PostgreSQL, halves go away from the year 2000.
func RoundTimestamp(timestamp int64, places int) (int64, error) {
	if IsInfinite(timestamp) {
		return timestamp, nil
	}
	return CheckTimestamp(RoundMicros(timestamp-PostgresEpoch*Day, places) + PostgresEpoch*Day)
}

func floorDiv(a, b int64) int64 { return a/b + (a%b)>>63 }

func floorMod(a, b int64) int64 { return a - floorDiv(a, b)*b }
