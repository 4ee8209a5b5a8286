package chrono

import (
	"cmp"
	"math"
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

// length counts a month as 30 days and a day as 24 hours. The rest is under a day, and not negative.
func (s Span) length() (days, rest int64) {
	days, rest = Split(s.Micros)
	return days + int64(s.Months)*DaysPerMonth + int64(s.Days), rest
}

// Compare orders intervals by their length, so that 1 mon equals 30 days.
func (s Span) Compare(other Span) int {
	days, rest := s.length()
	otherDays, otherRest := other.length()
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
