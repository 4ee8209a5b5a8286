package chrono

import (
	"cmp"
	"math"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Span is an interval. Its parts do not convert into each other.
type Span struct {
	Months, Days int32
	Micros       int64
}

// spanSum builds a span and remembers whether any step overflowed.
type spanSum struct {
	months, days, micros int64
	overflow             bool
}

// add adds n times scale to one of the sum's parts.
func (s *spanSum) add(part *int64, n, scale int64) {
	product := n * scale
	sum := *part + product
	if scale != 0 && (product/scale != n || n == math.MinInt64 && scale == -1) || (sum > *part) != (product > 0) {
		s.overflow = true
	}
	*part = sum
}

func (s *spanSum) span() (Span, error) {
	if s.overflow || !fitsInt32(s.months) || !fitsInt32(s.days) {
		return Span{}, ErrIntervalRange
	}
	return Span{Months: int32(s.months), Days: int32(s.days), Micros: s.micros}, nil
}

func fitsInt32(n int64) bool { return n == int64(int32(n)) }

// Length counts a month as 30 days and a day as 24 hours. The rest is under a day, and not negative.
func (s Span) Length() (days, rest int64) {
	days, rest = Split(s.Micros)
	return days + int64(s.Months)*DaysPerMonth + int64(s.Days), rest
}

// Compare orders intervals by their length, so that 1 mon equals 30 days.
func (s Span) Compare(other Span) int {
	days, rest := s.Length()
	otherDays, otherRest := other.Length()
	return cmp.Or(cmp.Compare(days, otherDays), cmp.Compare(rest, otherRest))
}

// Truncate drops what is finer than unit, which is a length of time other than weeks.
func (s Span) Truncate(unit Unit) Span {
	switch {
	case unit >= Months:
		return Span{Months: s.Months - s.Months%int32(monthsIn[unit])}
	case unit == Days:
		s.Micros = 0
	default:
		s.Micros -= s.Micros % microsIn[unit]
	}
	return s
}

// Add returns s + other.
func (s Span) Add(other Span) (Span, error) { return s.addTimes(other, 1) }

// Sub returns s - other.
func (s Span) Sub(other Span) (Span, error) { return s.addTimes(other, -1) }

// Neg returns -s.
func (s Span) Neg() (Span, error) { return Span{}.Sub(s) }

func (s Span) addTimes(other Span, sign int64) (Span, error) {
	sum := spanSum{
		months: int64(s.Months) + sign*int64(other.Months),
		days:   int64(s.Days) + sign*int64(other.Days),
		micros: s.Micros,
	}
	sum.add(&sum.micros, other.Micros, sign)
	return sum.span()
}

// Mul returns s times factor. Fractions of months become days, and fractions of days, time.
func (s Span) Mul(factor float64) (Span, error) {
	if math.IsInf(factor, 0) && s.Compare(Span{}) != 0 {
		return Span{}, ErrInfiniteInterval
	}
	return spanOfFloats(float64(s.Months)*factor, float64(s.Days)*factor, float64(s.Micros)*factor)
}

// Div returns s divided by divisor, with fractions as for [Span.Mul].
func (s Span) Div(divisor float64) (Span, error) {
	if divisor == 0 {
		return Span{}, sqlerr.New(sqlerr.DivisionByZero, "division by zero")
	}
	return spanOfFloats(float64(s.Months)/divisor, float64(s.Days)/divisor, float64(s.Micros)/divisor)
}

// spanOfFloats rounds each carry to six places, as PostgreSQL does, so that a third of a month is 10 days.
func spanOfFloats(months, days, micros float64) (Span, error) {
	const secondsPerDay = float64(SecondsPerDay)
	round := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	if !(months >= math.MinInt32 && months < 1<<31 && days >= math.MinInt32 && days < 1<<31) {
		return Span{}, ErrIntervalRange
	}
	months, monthFraction := math.Modf(months)
	days, dayFraction := math.Modf(days)
	carriedDays := round(monthFraction * DaysPerMonth)
	seconds := round((dayFraction + carriedDays - math.Trunc(carriedDays)) * secondsPerDay)
	spareDays := math.Trunc(seconds / secondsPerDay)
	seconds -= spareDays * secondsPerDay
	days += spareDays + math.Trunc(carriedDays)
	micros = math.RoundToEven(micros + float64(seconds*1e6))
	if !(micros >= -1<<63 && micros < 1<<63) {
		return Span{}, ErrIntervalRange
	}
	sum := spanSum{months: int64(months), days: int64(days), micros: int64(micros)}
	return sum.span()
}

// carry moves whole units from small into large, and then gives the two one sign.
func carry(large, small, unit int64) (int64, int64) {
	large, small = large+small/unit, small%unit
	switch {
	case large > 0 && small < 0:
		return large - 1, small + unit
	case large < 0 && small > 0:
		return large + 1, small - unit
	}
	return large, small
}

// JustifyHours turns each 24 hours into a day.
func (s Span) JustifyHours() (Span, error) {
	sum := spanSum{months: int64(s.Months)}
	sum.days, sum.micros = carry(int64(s.Days), s.Micros, Day)
	return sum.span()
}

// JustifyDays turns each 30 days into a month.
func (s Span) JustifyDays() (Span, error) {
	sum := spanSum{micros: s.Micros}
	sum.months, sum.days = carry(int64(s.Months), int64(s.Days), DaysPerMonth)
	return sum.span()
}

// Justify turns hours into days and days into months, and gives all parts one sign.
func (s Span) Justify() (Span, error) {
	days, micros := carry(int64(s.Months)*DaysPerMonth+int64(s.Days), s.Micros, Day)
	sum := spanSum{months: days / DaysPerMonth, days: days % DaysPerMonth, micros: micros}
	return sum.span()
}

// MakeSpan builds an interval from its fields.
func MakeSpan(years, months, weeks, days, hours, minutes int64, seconds float64) (Span, error) {
	micros := math.RoundToEven(seconds * 1e6)
	sum := spanSum{
		months:   years*12 + months,
		days:     weeks*7 + days,
		micros:   hours*Hour + minutes*Minute,
		overflow: !(math.Abs(micros) < 1<<63),
	}
	sum.add(&sum.micros, int64(micros), 1)
	return sum.span()
}
