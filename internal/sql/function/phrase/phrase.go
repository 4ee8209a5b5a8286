// Package phrase implements FORMAT phrases, such as 'DD/MM/YYYY' and '$$$,$$9.99', which
// lay a value out as text and say how text is read.
//
// A phrase is compiled for one type, and can then be used from any goroutine. Names, separators and the
// currency are those of the United States. The patterns of to_char are another language, in package pgformat.
package phrase

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// The limits of a phrase, in characters.
const (
	maxLength   = 100   // As it is written.
	maxExpanded = 64000 // With its repetitions written out.
)

// Phrase is a compiled FORMAT phrase.
type Phrase interface {
	// Append lays out a value that is not NULL. The zone serves a timestamp that has one.
	Append(dst []byte, v types.Value, zone *time.Location) ([]byte, error)
}

// Compile checks a phrase against the type that it is to serve. An empty one is the type's default.
// The result is a [*Number] for a number, and a [*Time] for a date, a time or a timestamp.
func Compile(text string, t types.Type) (Phrase, error) {
	if text == "" {
		text = Default(t)
	}
	var compiled Phrase
	var problem string
	switch {
	case len(text) > maxLength:
		problem = fmt.Sprintf("It has more than %d characters.", maxLength)
	case IsNumber(t):
		compiled, problem = compileNumber(text, t)
	case IsTime(t):
		compiled, problem = compileTime(text, t)
	case t.IsPeriod():
		var bounds period
		bounds.Time, problem = compileTime(text, t.Bound())
		compiled = bounds
	case t.IsString(), t.Is(types.Bytea):
		compiled, problem = compileText(text, t)
	case t.Is(types.Interval) && t.Fields != 0 && text == Default(t):
		compiled = interval(t)
	default:
		return nil, sqlerr.Unsupported("a FORMAT phrase for type %s", t.Name())
	}
	if problem != "" {
		return nil, sqlerr.New(sqlerr.SyntaxError, "%s is not a FORMAT for type %s", chrono.Quote(text), t.Name()).WithDetail("%s", problem)
	}
	return compiled, nil
}

// IsNumber reports whether t takes a phrase of digits.
func IsNumber(t types.Type) bool { return t.IsInteger() || t.IsFloat() || t.Is(types.Numeric) }

// IsTime reports whether t is a date, a time or a timestamp.
func IsTime(t types.Type) bool {
	return t.Is(types.Date) || t.Is(types.Time) || t.Is(types.Timestamp) || t.Is(types.Timestamptz)
}

// Default returns the phrase of a value that states none, or "" if its type has none.
func Default(t types.Type) string {
	const date, clock = "YYYY-MM-DD", "HH:MI:SS.S(F)"
	switch {
	case t.IsInteger():
		return fmt.Sprintf("-(%d)9", wholeDigits(t))
	case t.IsFloat():
		return "-9.99999999999999E-999"
	case t.Is(types.Numeric) && t.Form == types.Trimmed:
		return shortest
	case t.Is(types.Numeric):
		return "--(I).9(F)"
	case t.Is(types.Date):
		return date
	case t.Is(types.Time):
		return clock
	case t.Is(types.Timestamp):
		return date + "B" + clock
	case t.Is(types.Timestamptz):
		return date + "B" + clock + "Z"
	case t.IsPeriod():
		return Default(t.Bound())
	case t.IsString() && t.Length > 0:
		return fmt.Sprintf("X(%d)", t.Length)
	case t.Is(types.Interval) && t.Fields != 0:
		return interval(t).phrase()
	}
	return ""
}

// wholeDigits is the I of a phrase.
func wholeDigits(t types.Type) int {
	switch {
	case t.OneByte:
		return 3
	case t.IsInteger():
		return map[types.Kind]int{types.Int2: 5, types.Int4: 10, types.Int8: 19}[t.Kind]
	case t.IsFloat():
		return 1
	}
	return int(t.Precision - t.Scale)
}

// expand writes out repetitions such as 9(5), in capitals. I and F count the type's digits before and after its point.
func expand(text string, t types.Type) (expanded []rune, problem string) {
	places := int(t.Scale)
	if t.IsFloat() {
		places = 14
	}
	for rest := strings.ToUpper(text); ; {
		before, after, found := strings.Cut(rest, "(")
		if expanded = append(expanded, []rune(before)...); !found {
			return expanded, ""
		}
		written, after, closed := strings.Cut(after, ")")
		count, err := strconv.Atoi(written)
		switch written {
		case "I":
			count, err = wholeDigits(t), nil
		case "F":
			count, err = places, nil
		}
		if !closed || before == "" || err != nil || count < 0 || count > maxExpanded-len(expanded)+1 {
			return nil, fmt.Sprintf("A repetition is a character and then (n), (I) or (F), for at most %d characters in all.", maxExpanded)
		}
		last := len(expanded) - 1
		expanded, rest = append(expanded[:last], []rune(strings.Repeat(string(expanded[last]), count))...), after
	}
}

// fixedText cuts or pads a string, or the hexadecimal digits of bytes.
type fixedText struct {
	width int
	bytes bool
}

func compileText(text string, t types.Type) (Phrase, string) {
	expanded, problem := expand(text, t)
	if problem == "" && (len(expanded) == 0 || strings.Trim(string(expanded), "X") != "") {
		problem = "A string's format is X(n)."
	}
	return fixedText{len(expanded), t.Is(types.Bytea)}, problem
}

func (f fixedText) Append(dst []byte, v types.Value, _ *time.Location) ([]byte, error) {
	text := v.Str()
	if f.bytes {
		text = fmt.Sprintf("%X", text)
	}
	return fmt.Appendf(dst, "%-*.*s", f.width, f.width, text), nil
}

// period lays out both bounds by one phrase.
type period struct{ *Time }

func (p period) Append(dst []byte, v types.Value, zone *time.Location) ([]byte, error) {
	begin, end := v.Period()
	dst, err := p.Time.Append(append(dst, "('"...), types.NewInt(begin), zone)
	if err == nil {
		dst, err = p.Time.Append(append(dst, "', '"...), types.NewInt(end), zone)
	}
	return append(dst, "')"...), err
}

// interval lays out the fields of its type. It is the only phrase that an interval has.
type interval types.Type

var fieldSeparators = [...]string{types.Month: "-", types.Hour: " ", types.Minute: ":", types.Second: ":"}

func (i interval) phrase() string {
	const letters = " ymdhms"
	first, last := i.Fields.First(), i.Fields.Last()
	text := fmt.Sprintf("-%c(%d)", letters[first], i.Precision)
	for f := first + 1; f <= last; f++ {
		text += fieldSeparators[f] + strings.Repeat(letters[f:f+1], 2)
	}
	if places := types.Type(i).SecondPlaces(); last == types.Second && places > 0 {
		text += fmt.Sprintf(".s(%d)", places)
	}
	return text
}

func (i interval) Append(dst []byte, v types.Value, _ *time.Location) ([]byte, error) {
	span, first, last := v.Interval(), i.Fields.First(), i.Fields.Last()
	total, sign := int64(span.Months), ""
	if first > types.Month {
		total = int64(span.Days)*chrono.Day + span.Micros
	}
	if total < 0 {
		total, sign = -total, "-"
	}
	dst = fmt.Appendf(dst, "%*s", int(i.Precision)+1, sign+strconv.FormatInt(total/first.Size(), 10))
	for f := first + 1; f <= last; f++ {
		dst = appendDigits(append(dst, fieldSeparators[f]...), total%(f-1).Size()/f.Size(), 2)
	}
	if places := types.Type(i).SecondPlaces(); last == types.Second && places > 0 {
		dst = appendFraction(append(dst, '.'), total%chrono.Second, places)
	}
	return dst, nil
}

// appendDigits prints the last digits of n, which is not negative.
func appendDigits(dst []byte, n int64, count int) []byte {
	dst = append(dst, make([]byte, count)...)
	for i := range count {
		dst[len(dst)-1-i], n = '0'+byte(n%10), n/10
	}
	return dst
}

const microDigits = 6

func appendFraction(dst []byte, micros int64, places int) []byte {
	return appendDigits(dst, micros, microDigits)[:len(dst)+places]
}

func isDigit(c byte) bool { return c-'0' <= 9 }
