package types

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// Field is a part of an interval. The numbers are stored in the catalog.
type Field uint8

// The fields, from the largest.
const (
	Year Field = iota + 1
	Month
	Day
	Hour
	Minute
	Second
)

var fieldNames = [...]string{Year: "year", Month: "month", Day: "day", Hour: "hour", Minute: "minute", Second: "second"}

func (f Field) String() string { return fieldNames[f] }

// FieldNamed returns 0 for a name that is not a field's.
func FieldNamed(name string) Field {
	for f := Year; f <= Second; f++ {
		if fieldNames[f] == name {
			return f
		}
	}
	return 0
}

// Size is the field's unit: in months for [Year] and [Month], and otherwise in microseconds.
func (f Field) Size() int64 {
	return [...]int64{Year: 12, Month: 1, Day: 24 * 3600e6, Hour: 3600e6, Minute: 60e6, Second: 1e6}[f]
}

// Fields is the qualifier of an interval type, such as DAY TO SECOND; 0 if it has none.
type Fields uint8

// First returns the leading field.
func (f Fields) First() Field { return Field(f >> 4) }

// Last returns the finest field.
func (f Fields) Last() Field { return Field(f & 15) }

// MaxLeadingDigits is the most digits that an interval type's first field can declare.
const MaxLeadingDigits = 9

// WithFields returns an interval type whose first field has at most that many digits.
func (t Type) WithFields(first, last Field, digits int) Type {
	t.Fields, t.Precision = Fields(first<<4|last), uint8(digits)
	return t
}

// Qualifier spells an interval type's fields, as in DAY(4) TO SECOND(6).
func (t Type) Qualifier() string {
	first, last := t.Fields.First(), t.Fields.Last()
	text := fmt.Sprintf("%s(%d)", first, t.Precision)
	switch {
	case first == Second:
		text = fmt.Sprintf("%s(%d,%d)", first, t.Precision, t.SecondPlaces())
	case last == Second:
		text += fmt.Sprintf(" to %s(%d)", last, t.SecondPlaces())
	case first != last:
		text += " to " + last.String()
	}
	return strings.ToUpper(text)
}

// SecondPlaces is how many digits of a second's fraction a time, timestamp or interval holds.
func (t Type) SecondPlaces() int {
	if t.SecondDigits == 0 {
		return 6
	}
	return int(t.SecondDigits) - 1
}

// fitFields drops what is finer than t's last field, and carries the rest into its first.
func fitFields(t Type, span Span) (Value, error) {
	first, last := t.Fields.First(), t.Fields.Last()
	limit, day := powersOfTen[t.Precision], Day.Size()
	overflow := func() (Value, error) {
		return Null, sqlerr.New(sqlerr.IntervalFieldOverflow, "the value does not fit INTERVAL %s", t.Qualifier())
	}
	if first <= Month && (span.Days != 0 || span.Micros != 0) || first > Month && span.Months != 0 {
		return Null, sqlerr.New(sqlerr.IntervalFieldOverflow, "months and days do not convert, as INTERVAL %s would need", t.Qualifier())
	}
	total := int64(span.Months)
	if first > Month {
		const mostDays = 100_000_000 // So that the sum cannot wrap.
		if days := int64(span.Days) + span.Micros/day; max(days, -days) > mostDays {
			return overflow()
		}
		total = int64(span.Days)*day + span.Micros
	}
	unit := last.Size()
	if last == Second {
		unit = powersOfTen[6-t.SecondPlaces()]
	}
	total -= total % unit
	switch {
	case max(total, -total)/first.Size() >= limit:
		return overflow()
	case first <= Month:
		return NewInterval(Span{Months: int32(total)}), nil
	case first == Day:
		return NewInterval(Span{Days: int32(total / day), Micros: total % day}), nil
	}
	return NewInterval(Span{Micros: total}), nil
}

// parseInterval reads an interval by the fields of its type, if it has any.
func parseInterval(t Type, text string) (Value, error) {
	span, err := chrono.ParseInterval(text, chrono.UnitNamed(t.Fields.First().String()), chrono.UnitNamed(t.Fields.Last().String()))
	if err != nil {
		return Null, err
	}
	return RoundSeconds(t, NewInterval(span))
}

// ByteInt is the integer of one byte. It is held as a smallint, which is what clients see.
var ByteInt = Type{Kind: Int2, OneByte: true}

// CheckByte fails if t is [ByteInt] and does not hold n.
func (t Type) CheckByte(n int64) error {
	if t.OneByte && n != int64(int8(n)) {
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "%d is out of range for byteint", n)
	}
	return nil
}
