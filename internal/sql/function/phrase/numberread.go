package phrase

import (
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// ImpliesPoint reports whether text without a point is read as if it had one.
func (n *Number) ImpliesPoint() bool { return n.implied }

// Read returns a number in plain notation, perhaps with an exponent. Whatever the phrase, the text may have a sign
// at either end, a currency, and separators among its whole digits. Blank text is zero.
func (n *Number) Read(text string) (string, error) {
	rest, negative := cutMarks(text)
	mantissa, exponent := rest, ""
	at := strings.IndexAny(rest, "eE")
	if at >= 0 {
		mantissa, exponent = rest[:at], strings.TrimLeft(rest[at+1:], " ")
	}
	whole, fraction, pointed := strings.Cut(mantissa, ".")
	digits := make([]byte, 0, len(rest)+len("-0e-00"))
	if negative {
		digits = append(digits, '-')
	}
	digits = append(digits, '0')
	valid := strings.Trim(fraction, "0123456789") == ""
	for i, c := range []byte(whole) {
		if isDigit(c) {
			digits = append(digits, c)
		} else {
			valid = valid && i > 0 && i < len(whole)-1 && (c == ',' || !pointed && at < 0 && strings.IndexByte("-/:", c) >= 0)
		}
	}
	power := 0
	if at >= 0 {
		parsed, err := strconv.ParseInt(exponent, 10, 16)
		power, valid = int(parsed), valid && err == nil
	}
	if !valid {
		return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "%s is not a number", chrono.Quote(text))
	}
	if pointed {
		digits = append(append(digits, '.'), fraction...)
	} else if n.implied {
		power -= n.places
	}
	if power != 0 {
		digits = strconv.AppendInt(append(digits, 'e'), int64(power), 10)
	}
	return string(digits), nil
}

var marks = append(strings.Split(currencies, ""), spelledOut['C'], spelledOut['N'], "%")

// cutMarks takes one sign and one currency off the ends of a number.
func cutMarks(text string) (rest string, negative bool) {
	cut := func(mark string) (found bool) {
		if text, found = strings.CutPrefix(text, mark); !found {
			text, found = strings.CutSuffix(text, mark)
		}
		text = strings.Trim(text, " ")
		return found
	}
	if text = strings.Trim(text, " "); text == "" || isDigit(text[0]) && isDigit(text[len(text)-1]) {
		return text, false
	}
	negative = cut("-")
	signed := negative || cut("+")
	for _, mark := range marks {
		if cut(mark) {
			break
		}
	}
	if !signed {
		if negative = cut("-"); !negative {
			cut("+")
		}
	}
	return text, negative
}
