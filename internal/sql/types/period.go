package types

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// A period runs from its beginning up to, but not including, a later end. It is held, and stored, as an
// ISO 8601 interval whose bounds have one width, so that bytes order both periods and their bounds:
//
//	period(date)         2025-03-01/2025-03-10
//	period(time)         08:00:00.000000/17:30:00.000000
//	period(timestamp)    2025-03-01T08:00:00.000000/2025-03-10T17:30:00.000000
//	period(timestamptz)  2025-03-01T08:00:00.000000Z/2025-03-10T17:30:00.000000Z
const (
	dateWidth  = len("2025-03-01")
	clockWidth = len("08:00:00.000000")
)

// EndOfTime is the text of UNTIL_CHANGED and UNTIL_CLOSED. It reads as a date or as either timestamp.
const EndOfTime = "9999-12-31 23:59:59.999999+00"

// The days that a bound can be on.
var firstDay, lastDay = chrono.DateOf(1, 1, 1), chrono.DateOf(9999, 12, 31)

// IsPeriod reports whether t is a period of any kind.
func (t Type) IsPeriod() bool { return !t.Array && t.Kind.isPeriod() }

func (k Kind) isPeriod() bool { return k >= PeriodDate && k <= PeriodTimestamptz }

// Bound returns the type of a period's bounds.
func (t Type) Bound() Type {
	return Type{Kind: t.Kind - PeriodDate + Date, SecondDigits: t.SecondDigits}
}

// PeriodOf returns the type of a period with such bounds, if there is one.
func PeriodOf(bound Type) (Type, bool) {
	t := Type{Kind: bound.Kind - Date + PeriodDate, SecondDigits: bound.SecondDigits}
	return t, !bound.Array && bound.Kind >= Date && bound.Kind <= Timestamptz
}

// BoundWidth is the length of each bound in a period as it is held.
func (t Type) BoundWidth() int {
	return [...]int{dateWidth, clockWidth, dateWidth + 1 + clockWidth, dateWidth + 1 + clockWidth + 1}[t.Kind-PeriodDate]
}

// Granule is the distance between neighbouring bounds of a period, in their own unit.
func (t Type) Granule() int64 {
	if t.Kind == PeriodDate || t.SecondDigits == 0 {
		return 1
	}
	return powersOfTen[7-t.SecondDigits]
}

// Floor returns the latest bound of a period's precision that is not after n.
func (t Type) Floor(n int64) int64 {
	granule := t.Granule()
	return n - (n%granule+granule)%granule
}

// FirstBound is the earliest beginning that a period can have.
func (t Type) FirstBound() int64 {
	switch t.Kind {
	case PeriodDate:
		return firstDay
	case PeriodTime:
		return 0
	}
	return firstDay * chrono.Day
}

// LastBound is the latest end that a period can have.
func (t Type) LastBound() int64 {
	switch t.Kind {
	case PeriodDate:
		return lastDay
	case PeriodTime:
		return chrono.Day
	}
	return t.Floor((lastDay+1)*chrono.Day - 1)
}

// NewPeriod returns a period of type t. It drops the places of a second that t lacks.
func NewPeriod(t Type, begin, end int64) (Value, error) {
	if min(begin, end) < t.FirstBound() || max(begin, end) >= t.LastBound()+t.Granule() {
		if t.Kind == PeriodTime {
			return Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "the bounds of a period of times must be in one day")
		}
		return Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "the bounds of a period must be in the years 1 to 9999")
	}
	if begin, end = t.Floor(begin), t.Floor(end); begin >= end {
		return Null, sqlerr.New(sqlerr.DataException, "a period must begin before it ends").
			WithDetail("Its bounds are %s and %s.", AppendText(nil, t.Bound(), NewInt(begin), nil), AppendText(nil, t.Bound(), NewInt(end), nil))
	}
	var space [64]byte
	return NewString(string(appendBound(append(appendBound(space[:0], t.Kind, begin), '/'), t.Kind, end))), nil
}

func appendBound(dst []byte, k Kind, n int64) []byte {
	switch k {
	case PeriodDate:
		return chrono.AppendDate(dst, n)
	case PeriodTime:
		start := len(dst)
		dst = chrono.AppendTime(dst, n)
		return append(dst, "00:00:00.000000"[len(dst)-start:]...)
	}
	date, clock := chrono.Split(n)
	if dst = appendBound(append(chrono.AppendDate(dst, date), 'T'), PeriodTime, clock); k == PeriodTimestamptz {
		dst = append(dst, 'Z')
	}
	return dst
}

// HeldBounds returns the halves of a period that is not NULL. Those of one kind of period compare as text.
func (v Value) HeldBounds() (begin, end string) {
	half := len(v.text) / 2
	return v.text[:half], v.text[min(half+1, len(v.text)):]
}

// Period reads a period that is not NULL, in the unit of its bounds.
func (v Value) Period() (begin, end int64) {
	first, second := v.HeldBounds()
	return readBound(first), readBound(second)
}

func readBound(held string) int64 {
	number := func(from, to int) (n int) {
		for _, digit := range []byte(held[from:to]) {
			n = n*10 + int(digit-'0')
		}
		return n
	}
	switch {
	case len(held) == dateWidth:
		return chrono.DateOf(number(0, 4), number(5, 7), number(8, 10))
	case len(held) == clockWidth:
		return int64((number(0, 2)*60+number(3, 5))*60+number(6, 8))*chrono.Second + int64(number(9, 15))
	case len(held) > dateWidth+clockWidth:
		return readBound(held[:dateWidth])*chrono.Day + readBound(held[dateWidth+1:][:clockWidth])
	}
	return 0
}

// SplitPeriod returns the texts of the bounds in (a, b), ('a', 'b'), [a,b) or a/b.
func SplitPeriod(text string) (begin, end string, ok bool) {
	text = strings.Trim(text, blanks)
	if last := len(text) - 1; last > 0 && (text[0] == '(' || text[0] == '[') && text[last] == ')' {
		if begin, end, ok = strings.Cut(text[1:last], ","); !ok {
			begin, end, ok = strings.Cut(text[1:last], " - ")
		}
	} else {
		begin, end, ok = strings.Cut(text, "/")
	}
	begin, end = strings.Trim(begin, blanks+`'"`), strings.Trim(end, blanks+`'"`)
	return begin, end, ok
}

// IsEndOfTime reports whether a word is UNTIL_CHANGED or UNTIL_CLOSED.
func IsEndOfTime(word string) bool {
	return strings.EqualFold(word, "until_changed") || strings.EqualFold(word, "until_closed")
}

func parsePeriod(t Type, text string, env *Env) (Value, error) {
	first, second, ok := SplitPeriod(text)
	if !ok || t.Kind == PeriodDate && strings.Contains(text, ":") {
		return Null, invalidText(t.Kind, text).WithHint("Write two values of type %s in parentheses, with a comma between them.", t.Bound().Name())
	}
	bound := Of(t.Bound().Kind)
	begin, err := ParseText(bound, first, env)
	if err != nil {
		return Null, err
	}
	end := NewInt(t.LastBound())
	if t.Kind == PeriodTime || !IsEndOfTime(second) {
		if end, err = ParseText(bound, second, env); err != nil {
			return Null, err
		}
	}
	return NewPeriod(t, begin.Int(), end.Int())
}

func appendPeriod(dst []byte, t Type, v Value, env *Env) []byte {
	begin, end := v.Period()
	dst = AppendText(append(dst, "('"...), t.Bound(), NewInt(begin), env)
	dst = AppendText(append(dst, "', '"...), t.Bound(), NewInt(end), env)
	return append(dst, "')"...)
}
