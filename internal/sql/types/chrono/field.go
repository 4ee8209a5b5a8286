package chrono

import "time"

// Field is an exact number: Whole + Parts/Per. Per is 0 if there are no parts.
type Field struct{ Whole, Parts, Per int64 }

// Float returns the field as a float.
func (f Field) Float() float64 {
	if f.Per == 0 {
		return float64(f.Whole)
	}
	return float64(f.Whole) + float64(f.Parts)/float64(f.Per)
}

// Grows reports whether the field only rises with time, and so is infinite in an infinite timestamp.
func (u Unit) Grows() bool { return u >= Years && u <= Epoch || u == ISOYear || u == Julian }

// DateField returns a field of a finite date: one from [Days] to [Julian].
func DateField(date int64, unit Unit) Field {
	year, month, day := Civil(date)
	var n int
	switch unit {
	case Days:
		n = day
	case Weeks:
		_, n = ISOWeek(date)
	case Months:
		n = month
	case Quarters:
		n = (month + 2) / 3
	case Years:
		n = Ordinal(year, 1)
	case Decades:
		n = int(floorDiv(int64(year), 10))
	case Centuries:
		n = Ordinal(year, 100)
	case Millennia:
		n = Ordinal(year, 1000)
	case DayOfWeek:
		n = Weekday(date)
	case ISODayOfWeek:
		n = ISOWeekday(date)
	case DayOfYear:
		n = YearDay(date)
	case ISOYear:
		year, _ = ISOWeek(date)
		n = Ordinal(year, 1)
	case Epoch:
		n = int(date * SecondsPerDay)
	case Julian:
		n = int(date - JulianEpoch)
	}
	return Field{Whole: int64(n)}
}

// Ordinal numbers the period of so many years that holds year. The one before 1 is -1.
func Ordinal(year, years int) int {
	if year > 0 {
		return (year-1)/years + 1
	}
	return year/years - 1
}

// ClockField returns a field of a time of day or an interval's time: [Epoch], or one up to [Hours].
func ClockField(micros int64, unit Unit) Field {
	switch unit {
	case Epoch:
		return Field{Parts: micros, Per: Second}
	case Hours:
		return Field{Whole: micros / Hour}
	case Minutes:
		return Field{Whole: micros % Hour / Minute}
	case Microseconds:
		return Field{Whole: micros % Minute}
	}
	per := microsIn[unit]
	return Field{Whole: micros % Minute / Second * (Second / per), Parts: micros % Second, Per: per}
}

// TimestampField returns any field of a finite timestamp in zone.
func TimestampField(timestamp int64, unit Unit, zone *time.Location) Field {
	if unit == Epoch {
		return ClockField(timestamp, Epoch)
	}
	offset := Offset(timestamp, zone)
	date, clock := Split(timestamp + offset)
	switch {
	case unit < Days:
		return ClockField(clock, unit)
	case unit == Julian:
		return Field{Whole: date - JulianEpoch, Parts: clock, Per: Day}
	case unit == Zone:
		return Field{Whole: offset / Second}
	case unit == ZoneHour:
		return ClockField(offset, Hours)
	case unit == ZoneMinute:
		return ClockField(offset, Minutes)
	}
	return DateField(date, unit)
}

// What the parts of an interval count for in its epoch. A year is 365.25 days.
const (
	SecondsPerDay   = Day / Second
	SecondsPerMonth = DaysPerMonth * SecondsPerDay
	SecondsPerYear  = 1461 * SecondsPerDay / 4
)

// Seconds returns the epoch of an interval. It adds in PostgreSQL's order, which decides the last bit.
func (s Span) Seconds() float64 {
	return float64(s.Micros)/1e6 + float64(int64(s.Months/12)*SecondsPerYear) +
		float64(int64(s.Months%12)*SecondsPerMonth) + float64(int64(s.Days)*SecondsPerDay)
}

// Field returns a field of an interval: one up to [Epoch].
func (s Span) Field(unit Unit) Field {
	months, days := int64(s.Months), int64(s.Days)
	switch {
	case unit < Days:
		return ClockField(s.Micros, unit)
	case unit <= Weeks:
		return Field{Whole: days / daysIn[unit]}
	case unit == Months:
		return Field{Whole: months % 12}
	case unit == Quarters:
		return Field{Whole: months%12/3 + (months>>63 | 1)}
	case unit == Epoch:
		whole := months/12*SecondsPerYear + months%12*SecondsPerMonth + days*SecondsPerDay
		return Field{Whole: whole, Parts: s.Micros, Per: Second}
	}
	return Field{Whole: months / monthsIn[unit]}
}
