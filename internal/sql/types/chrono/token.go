package chrono

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The ways in which reading fails. [explain] turns them into errors for users.
var (
	errSyntax     = errors.New("syntax")
	errField      = errors.New("field out of range")
	errFieldOrder = errors.New("month out of range")
	errOffset     = errors.New("offset out of range")
)

func explain(err error, kind, text, example string) error {
	switch {
	case errors.Is(err, errSyntax):
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, "%s is not a valid %s", Quote(text), kind).
			WithHint("Write it like %s.", example)
	case errors.Is(err, errField):
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "a field of the %s %s is out of range", kind, Quote(text))
	case errors.Is(err, errFieldOrder):
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "the month or day of the %s %s is out of range", kind, Quote(text)).
			WithHint("The month comes before the day. Write 2024-01-31, or name the order: to_date('31/01/2024', 'DD/MM/YYYY').")
	case errors.Is(err, errOffset):
		return sqlerr.New(sqlerr.InvalidTimeZoneDisplacement, "the zone offset of %s is out of range", Quote(text))
	}
	return err
}

type tokenKind uint8

const (
	numberToken   tokenKind = iota // 20240131, 1.5
	compoundToken                  // 2024-01-31, 31-jan-2024, europe/paris
	clockToken                     // 12:30:00.5
	signedToken                    // +05:30, -3
	wordToken                      // jan, -infinity
)

type token struct {
	kind tokenKind
	text string
}

const (
	maxTokens     = 25
	maxTextLength = 400
)

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c-'a' < 26 }
func isBlank(c byte) bool  { return c == ' ' || c-'\t' < 5 }

// scanner walks over text in lower case.
type scanner struct {
	text string
	at   int
}

func (s *scanner) peek() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return 0
}

func (s *scanner) peekIn(set string) bool { return strings.IndexByte(set, s.peek()) >= 0 }

// skip passes characters that are in the class or among also.
func (s *scanner) skip(class func(byte) bool, also string) {
	for class(s.peek()) || s.peekIn(also) {
		s.at++
	}
}

func isAlphanumeric(c byte) bool { return isDigit(c) || isLetter(c) }

// tokenize appends the tokens of a date, time or interval to dst. Other punctuation only separates.
func tokenize(dst []token, text string) ([]token, error) {
	if len(text) > maxTextLength {
		return nil, errSyntax
	}
	s := scanner{text: strings.ToLower(text)}
	for s.at < len(s.text) {
		start, c := s.at, s.peek()
		var kind tokenKind
		sign := ""
		switch {
		case isDigit(c):
			kind = s.scanNumeric()
		case c == '.':
			s.at++
			s.skip(isDigit, "")
		case isLetter(c):
			kind = s.scanWord()
		case c == '+' || c == '-':
			s.at++
			if s.skip(isBlank, ""); s.at > start+1 {
				sign, start = s.text[start:start+1], s.at
			}
			switch {
			case isDigit(s.peek()):
				kind = signedToken
				s.skip(isDigit, ":.-")
			case isLetter(s.peek()):
				kind = wordToken
				s.skip(isLetter, "")
			default:
				return nil, errSyntax
			}
		case isBlank(c) || c > ' ' && c < 0x7f:
			s.at++
			continue
		default:
			return nil, errSyntax
		}
		if len(dst) == maxTokens {
			return nil, errSyntax
		}
		dst = append(dst, token{kind, sign + s.text[start:s.at]})
	}
	return dst, nil
}

func (s *scanner) scanNumeric() tokenKind {
	s.skip(isDigit, "")
	if s.peek() == ':' {
		s.skip(isDigit, ":.")
		return clockToken
	}
	if !s.peekIn("-/.") {
		return numberToken
	}
	separator := s.text[s.at : s.at+1]
	s.at++
	if !isDigit(s.peek()) {
		s.skip(isAlphanumeric, separator)
		return compoundToken
	}
	if s.skip(isDigit, ""); separator == "." && s.peek() != '.' {
		return numberToken
	}
	s.skip(isDigit, separator)
	return compoundToken
}

func (s *scanner) scanWord() tokenKind {
	start := s.at
	s.skip(isLetter, "")
	_, known := keywords[s.text[start:s.at]]
	if s.peekIn("-/.") || !known && (s.peek() == '+' || isDigit(s.peek())) {
		s.skip(isAlphanumeric, "+-/_.:")
		return compoundToken
	}
	return wordToken
}

// leadingNumber reads the digits that text starts with; none read as zero.
func leadingNumber(text string, limit int64) (n int64, rest string, err error) {
	i := 0
	for ; i < len(text) && isDigit(text[i]); i++ {
		digit := int64(text[i] - '0')
		if n > (limit-digit)/10 {
			return 0, "", errField
		}
		n = n*10 + digit
	}
	return n, text[i:], nil
}

// fractionOf reads a point and digits, or nothing.
func fractionOf(text string) (float64, error) {
	if text == "" || text == "." {
		return 0, nil
	}
	if text[0] != '.' || strings.Trim(text[1:], "0123456789") != "" {
		return 0, errSyntax
	}
	return strconv.ParseFloat(text, 64)
}

func microsOf(fraction string) (int64, error) {
	f, err := fractionOf(fraction)
	return int64(math.RoundToEven(f * 1e6)), err
}

// readClock reads h:m, h:m:s[.f] or m:s.f, as whole hours and the rest. With minutesFirst, a:b is m:s.
func readClock(text string, minutesFirst bool) (hours, micros int64, err error) {
	var parts [3]int64
	count := 0
	for more := true; more && count < len(parts); count++ {
		if parts[count], text, err = leadingNumber(text, math.MaxInt64); err != nil {
			return 0, 0, err
		}
		if count < 2 {
			text, more = strings.CutPrefix(text, ":")
		}
	}
	if micros, err = microsOf(text); err != nil || count < 2 {
		return 0, 0, errSyntax
	}
	if count == 2 && (minutesFirst || text != "") {
		parts = [3]int64{0, parts[0], parts[1]}
	}
	if parts[1] > 59 || parts[2] > 60 {
		return 0, 0, errField
	}
	return parts[0], parts[1]*Minute + parts[2]*Second + micros, nil
}

// readOffset reads +h, +hmm, +hhmm, +h:m or +h:m:s.
func readOffset(text string) (int64, error) {
	var parts [3]int64
	rest, count := text[1:], 0
	for more := true; more && count < len(parts); count++ {
		var err error
		if parts[count], rest, err = leadingNumber(rest, math.MaxInt32); err != nil {
			return 0, errOffset
		}
		rest, more = strings.CutPrefix(rest, ":")
	}
	if count == 1 && rest == "" && len(text) > 3 {
		parts[0], parts[1] = parts[0]/100, parts[0]%100
	}
	if parts[0] > 15 || parts[1] > 59 || parts[2] > 59 {
		return 0, errOffset
	}
	if rest != "" {
		return 0, errSyntax
	}
	offset := parts[0]*Hour + parts[1]*Minute + parts[2]*Second
	if text[0] == '-' {
		return -offset, nil
	}
	return offset, nil
}
