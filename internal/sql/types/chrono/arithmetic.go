package chrono

import (
	"math"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// AddDays returns the date so many days later.
func AddDays(date, days int64) (int64, error) {
	if IsInfiniteDate(date) {
		return date, nil
	}
	return CheckDate(date + days)
}

// DaysBetween returns date - from.
func DaysBetween(date, from int64) (int64, error) {
	if IsInfiniteDate(date) || IsInfiniteDate(from) {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "an infinite date cannot be part of a subtraction")
	}
	return date - from, nil
}

// At returns the timestamp of a date, which may be infinite, at a time of day in zone.
func At(date, clock int64, zone *time.Location) (int64, error) {
	if IsInfiniteDate(date) {
		return date / InfiniteDate * InfiniteTimestamp, nil
	}
	return JoinIn(date, clock, zone)
}

// Add moves a timestamp by months, then by days, each on the calendar of zone, and then by elapsed time.
// A day that the new month lacks becomes its last.
func Add(timestamp int64, s Span, zone *time.Location) (_ int64, err error) {
	if IsInfinite(timestamp) {
		return timestamp, nil
	}
	if s.Months != 0 {
		date, clock := SplitIn(timestamp, zone)
		year, month, day := Civil(date)
		months := int64(year*12+month-1) + int64(s.Months)
		year, month = int(floorDiv(months, 12)), int(floorMod(months, 12))+1
		if timestamp, err = JoinIn(DateOf(year, month, min(day, DaysIn(year, month))), clock, zone); err != nil {
			return 0, err
		}
	}
	if s.Days != 0 {
		date, clock := SplitIn(timestamp, zone)
		if timestamp, err = JoinIn(date+int64(s.Days), clock, zone); err != nil {
			return 0, err
		}
	}
	return addMicros(timestamp, s.Micros)
}

// Sub moves a timestamp back, as [Add] moves it forward.
func Sub(timestamp int64, s Span, zone *time.Location) (int64, error) {
	s, err := s.Neg()
	if err != nil {
		return 0, err
	}
	return Add(timestamp, s, zone)
}

// AddToClock moves a time of day, wrapping at midnight.
func AddToClock(clock, micros int64) int64 { return floorMod(clock+micros%Day, Day) }

func checkFiniteDifference(a, b int64) error {
	switch {
	case IsInfinite(a) && a == b:
		return ErrIntervalRange
	case IsInfinite(a) || IsInfinite(b):
		return ErrInfiniteInterval
	}
	return nil
}

// Between returns timestamp - from, in days of 24 hours and time.
func Between(timestamp, from int64) (Span, error) {
	if err := checkFiniteDifference(timestamp, from); err != nil {
		return Span{}, err
	}
	span, err := Span{Micros: timestamp}.Sub(Span{Micros: from})
	if err != nil {
		return Span{}, err
	}
	return span.JustifyHours()
}

// Age returns timestamp - from, field by field on the calendar of zone. A month that must be
// broken into days has the length of the earlier timestamp's.
func Age(timestamp, from int64, zone *time.Location) (Span, error) {
	if err := checkFiniteDifference(timestamp, from); err != nil {
		return Span{}, err
	}
	lateDate, lateClock := SplitIn(max(timestamp, from), zone)
	earlyDate, earlyClock := SplitIn(min(timestamp, from), zone)
	lateYear, lateMonth, lateDay := Civil(lateDate)
	year, month, day := Civil(earlyDate)
	borrowed, micros := Split(lateClock - earlyClock)
	span := Span{Months: int32((lateYear-year)*12 + lateMonth - month), Days: int32(lateDay - day + int(borrowed)), Micros: micros}
	if span.Days < 0 {
		span.Months, span.Days = span.Months-1, span.Days+int32(DaysIn(year, month))
	}
	if timestamp < from {
		return span.Neg()
	}
	return span, nil
}

// TruncateDate returns the first day of the unit, a day or longer, that holds a finite date.
func TruncateDate(date int64, unit Unit) int64 {
	switch unit {
	case Days:
		return date
	case Weeks:
		return date - int64(ISOWeekday(date)-1)
	}
	year, month, _ := Civil(date)
	months, first := int64(year*12+month-1), int64(0)
	if unit >= Centuries {
		first = 12 // Centuries start in years such as 2001.
	}
	months -= floorMod(months-first, monthsIn[unit])
	return DateOf(int(floorDiv(months, 12)), int(floorMod(months, 12))+1, 1)
}

// Truncate returns the start of the unit, a length of time, that holds a timestamp in zone.
// Units shorter than a day keep the timestamp's offset, so a repeated hour stays two hours.
func Truncate(timestamp int64, unit Unit, zone *time.Location) (int64, error) {
	if IsInfinite(timestamp) {
		return timestamp, nil
	}
	date, clock := SplitIn(timestamp, zone)
	if unit < Days {
		return CheckTimestamp(timestamp - clock%microsIn[unit])
	}
	return JoinIn(TruncateDate(date, unit), 0, zone)
}

// Stride returns the width of the bins of [Bin], in microseconds.
func Stride(s Span) (int64, error) {
	if s.Months != 0 {
		return 0, sqlerr.Unsupported("a bin of months or years").WithHint("Use date_trunc.")
	}
	sum := spanSum{micros: s.Micros}
	if sum.add(&sum.micros, int64(s.Days), Day); sum.overflow {
		return 0, ErrIntervalRange
	}
	if sum.micros <= 0 {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "a bin must be longer than zero")
	}
	return sum.micros, nil
}

// Bin returns the start of the bin that holds timestamp, where one bin starts at origin.
func Bin(width Span, timestamp, origin int64) (int64, error) {
	if IsInfinite(timestamp) {
		return timestamp, nil
	}
	if IsInfinite(origin) {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "the origin of bins must be finite")
	}
	stride, err := Stride(width)
	if err != nil {
		return 0, err
	}
	distance, err := Span{Micros: timestamp}.Sub(Span{Micros: origin})
	if err != nil {
		return 0, err
	}
	return addMicros(timestamp, -floorMod(distance.Micros, stride))
}

// MakeDate builds a date from its fields. A negative year is BC.
func MakeDate(year, month, day int) (int64, error) {
	astronomical := year
	if year < 0 {
		astronomical++
	}
	if year == 0 || !ValidCivil(astronomical, month, day) {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "there is no date %d-%02d-%02d", year, month, day)
	}
	return CheckDate(DateOf(astronomical, month, day))
}

// MakeTime builds a time of day from its fields.
func MakeTime(hour, minute int64, second float64) (int64, error) {
	micros := math.RoundToEven(second * 1e6)
	clock := hour*Hour + minute*Minute + int64(micros)
	if hour < 0 || minute < 0 || minute > 59 || !(micros >= 0 && micros <= float64(Minute)) || clock > Day {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "there is no time of day %d:%02d:%02g", hour, minute, second)
	}
	return clock, nil
}

// FromUnix returns the instant so many seconds after the start of 1970.
func FromUnix(seconds float64) (int64, error) {
	if math.IsInf(seconds, 0) {
		return int64(math.Copysign(1, seconds)) * InfiniteTimestamp, nil
	}
	// Counting from 2000 rounds the last digit as PostgreSQL does.
	micros := math.RoundToEven((seconds - float64(PostgresEpoch*Day/Second)) * 1e6)
	if !(math.Abs(micros) < 1<<63) {
		return 0, ErrTimestampRange
	}
	return Join(PostgresEpoch, int64(micros))
}
