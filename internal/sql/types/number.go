package types

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

func parseInteger(k Kind, text string) (int64, error) {
	negative, digits := cutSign(text)
	n, end := leadingDigits(0, digits)
	if end != len(digits) || end == 0 || end > maxInt64Digits {
		return parseUnusualInteger(k, text)
	}
	if negative {
		n = -n
	}
	return fitInteger(k, n, text)
}

// maxInt64Digits is how many digits always fit 64 bits.
const maxInt64Digits = 18

// leadingDigits appends the digits that text starts with to n, which may wrap, and counts them.
func leadingDigits(n int64, text string) (int64, int) {
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return n, i
		}
		n = n*10 + int64(digit)
	}
	return n, len(text)
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func hasBasePrefix(digits string) bool {
	return len(digits) > 2 && digits[0] == '0' && strings.IndexByte("xXoObB", digits[1]) >= 0
}

// cutUnderscores removes underscores that stand between two digits, and leaves any others.
func cutUnderscores(text string) string {
	for i := range len(text) {
		if text[i] == '_' && (i == 0 || i == len(text)-1 || text[i-1]-'0' > 9 || text[i+1]-'0' > 9) {
			return text
		}
	}
	return strings.ReplaceAll(text, "_", "")
}

// parseUnusualInteger allows blanks around the number, underscores within it, and other bases.
func parseUnusualInteger(k Kind, text string) (int64, error) {
	number, base := strings.Trim(text, blanks), 0
	if _, digits := cutSign(number); !hasBasePrefix(digits) {
		number, base = cutUnderscores(number), 10
	}
	n, err := strconv.ParseInt(number, base, 64)
	if errors.Is(err, strconv.ErrRange) {
		return 0, outOfRange(Of(k), text)
	}
	if err != nil {
		return 0, invalidNumber(k, text)
	}
	return fitInteger(k, n, text)
}

func fitInteger(k Kind, n int64, text string) (int64, error) {
	if k == Int4 && n != int64(int32(n)) || k == Int2 && n != int64(int16(n)) {
		return 0, outOfRange(Of(k), text)
	}
	return n, nil
}

func outOfRange(t Type, text string) *sqlerr.Error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s is out of range for type %s", chrono.Quote(text), t)
}

var (
	withCommas   = regexp.MustCompile(`^\s*[+-]?[\d.]+,[\d.,]+\s*$`)
	withFraction = regexp.MustCompile(`^\s*[+-]?\d*\.\d+\s*$`)
)

func invalidNumber(k Kind, text string) error {
	err := invalidText(k, text)
	switch {
	case withCommas.MatchString(text):
		return err.WithHint("Write a point before the fraction and no separators, as in 1234.5, or read the text with to_number.")
	case withFraction.MatchString(text):
		return err.WithHint("An integer has no fraction. Read it as numeric, and cast that to round it.")
	}
	return err
}

func floatBits(k Kind) int {
	if k == Float4 {
		return 32
	}
	return 64
}

func parseFloat(k Kind, text string) (float64, error) {
	number := text
	if number != "" && (isBlank(number[0]) || isBlank(number[len(number)-1])) {
		number = strings.Trim(number, blanks)
	}
	_, unsigned := cutSign(number)
	exponentMarks := "eE"
	if hasBasePrefix(unsigned) {
		if exponentMarks = "pP"; !strings.ContainsAny(number, exponentMarks) {
			number += "p0"
		}
	}
	f, err := strconv.ParseFloat(number, floatBits(k))
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, outOfRange(Of(k), text)
	case err != nil && strings.EqualFold(unsigned, "nan"):
		return math.NaN(), nil
	case err != nil || strings.Contains(number, "_"):
		return 0, invalidNumber(k, text)
	case f == 0:
		if at := strings.IndexAny(unsigned, exponentMarks); at >= 0 {
			unsigned = unsigned[:at]
		}
		if strings.Trim(unsigned, "0.xX") != "" {
			return 0, outOfRange(Of(k), text).WithDetail("It is too close to zero.")
		}
	}
	return f, nil
}

// appendFloat prints the fewest digits that read back as f.
func appendFloat(dst []byte, k Kind, f float64) []byte {
	smallest, limit := 1e-4, 1e15
	if k == Float4 {
		smallest, limit = float64(float32(1e-4)), 1e6
	}
	switch size := math.Abs(f); {
	case size >= smallest && size < limit || size == 0:
		return strconv.AppendFloat(dst, f, 'f', -1, floatBits(k))
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	text := strconv.AppendFloat(dst, f, 'e', -1, floatBits(k))
	for places := 1; math.Abs(f) >= limit && isMidpoint(text[len(dst):], k); places++ {
		// Such digits read back as f only by the rule for ties, on which PostgreSQL does not rely.
		longer := strconv.AppendFloat(dst, f, 'e', places, floatBits(k))
		if back, _ := strconv.ParseFloat(string(longer[len(dst):]), floatBits(k)); back == f {
			text = longer
		} else {
			text = strconv.AppendFloat(dst, f, 'e', -1, floatBits(k))
		}
	}
	return text
}

// isMidpoint reports whether a number such as 1.5e+10 lies exactly between two floats of kind k,
// which is so if it has one more significant bit than they do.
func isMidpoint(text []byte, k Kind) bool {
	mantissa, exponent, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("e+"))
	n, places := leadingDigits(int64(mantissa[0]-'0'), string(mantissa[min(2, len(mantissa)):]))
	power, _ := leadingDigits(0, string(exponent))
	significant := 53
	if k == Float4 {
		significant = 24
	}
	odd := uint64(n) >> bits.TrailingZeros64(uint64(n))
	for i := int64(places); i < power && bits.Len64(odd) <= significant+1; i++ {
		odd *= 5
	}
	return power >= int64(places) && bits.Len64(odd) == significant+1
}
