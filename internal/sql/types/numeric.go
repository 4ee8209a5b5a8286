package types

import (
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

var powersOfTen = func() (powers [maxInt64Digits + 1]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

func parseNumeric(t Type, text string) (Value, error) {
	n, err := readNumber(text)
	if err != nil {
		return Null, err
	}
	if (t.Form == Trimmed || t.RefusesRounding()) && n.neededPlaces() > int(t.Scale) {
		return Null, outOfRange(t, text).
			WithDetail("Without a declared scale, this numeric holds %d digits after the point.", t.Scale).
			WithHint("Declare a scale, as in numeric(38,20): input is rounded to it.")
	}
	v, ok := n.value(int(t.Precision), int(t.Scale))
	if !ok {
		return Null, outOfRange(t, text).WithDetail("The type holds %d digits before the point.", t.Precision-t.Scale)
	}
	return v, nil
}

// parsePlainNumeric reads up to 18 digits with an optional point, if they fit without rounding.
func parsePlainNumeric(text string, precision, scale int) (high, low uint64, ok bool) {
	negative, rest := cutSign(text)
	n, whole := leadingDigits(0, rest)
	if whole > precision-scale && n != 0 {
		return 0, 0, false
	}
	places := 0
	if rest = rest[whole:]; rest != "" {
		if n, places = leadingDigits(n, rest[1:]); rest[0] != '.' || places != len(rest)-1 {
			return 0, 0, false
		}
	}
	shift := scale - places
	if whole+places == 0 || whole+places > maxInt64Digits || shift < 0 || shift > maxInt64Digits {
		return 0, 0, false
	}
	high, low = bits.Mul64(uint64(n), uint64(powersOfTen[shift]))
	high, low = negateIf(negative, high, low)
	return high, low, true
}

func negateIf(negative bool, high, low uint64) (uint64, uint64) {
	if !negative {
		return high, low
	}
	low, borrow := bits.Sub64(0, low, 0)
	return -high - borrow, low
}

// ParseNumber reads a numeric and gives it the precision and scale that its text needs.
func ParseNumber(text string) (Value, Type, error) {
	n, err := readNumber(text)
	if err != nil {
		return Null, Type{}, err
	}
	whole := n.wholeDigits()
	if whole+n.neededPlaces() > MaxPrecision {
		return Null, Type{}, outOfRange(Of(Numeric), text).WithDetail("A numeric holds %d digits.", MaxPrecision).
			WithHint("Quote the number and cast it to double precision, as in '1e100'::float8.")
	}
	scale := min(max(-n.exponent, 0), MaxPrecision-whole)
	t := Decimal(max(whole+scale, 1), scale, Derived)
	v, _ := n.value(int(t.Precision), scale)
	return v, t, nil
}

// number is digits times ten to the exponent. The digits have no leading zeros.
type number struct {
	negative bool
	digits   string
	exponent int
}

func readNumber(text string) (number, error) {
	const maxExponent, maxBasedLength = 1 << 17, 300
	negative, rest := cutSign(strings.Trim(text, blanks))
	if hasBasePrefix(rest) && len(rest) <= maxBasedLength {
		if n, ok := new(big.Int).SetString(rest, 0); ok {
			rest = n.String()
		}
	}
	rest, exponent := cutUnderscores(rest), 0
	if at := strings.IndexAny(rest, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.Atoi(rest[at+1:]); err != nil && exponent == 0 { // One too long to hold is clamped.
			return number{}, invalidNumber(Numeric, text)
		}
		rest = rest[:at]
	}
	whole, fraction, _ := strings.Cut(rest, ".")
	digits := whole + fraction
	if _, count := leadingDigits(0, digits); count > 0 && count == len(digits) {
		if exponent > maxExponent || exponent < -maxExponent {
			return number{}, outOfRange(Of(Numeric), text)
		}
		return number{negative, strings.TrimLeft(digits, "0"), exponent - len(fraction)}, nil
	}
	switch strings.ToLower(rest) {
	case "nan", "inf", "infinity":
		return number{}, notFinite(text)
	}
	return number{}, invalidNumber(Numeric, text)
}

func notFinite(text string) error {
	return sqlerr.Unsupported("the numeric value %s", chrono.Quote(text)).WithHint("Type double precision holds NaN and Infinity.")
}

func (n number) wholeDigits() int {
	if n.digits == "" {
		return 0
	}
	return max(len(n.digits)+n.exponent, 0)
}

// neededPlaces counts the digits after the point, up to the last that is not zero.
func (n number) neededPlaces() int {
	if n.digits == "" {
		return 0
	}
	zeros := len(n.digits) - len(strings.TrimRight(n.digits, "0"))
	return max(-n.exponent-zeros, 0)
}

// value rounds to scale, halves away from zero, and reports whether the result fits precision.
func (n number) value(precision, scale int) (Value, bool) {
	kept := len(n.digits) + n.exponent + scale
	if n.digits == "" || kept < 0 {
		return NewInt(0), true
	}
	roundsUp := kept < len(n.digits) && n.digits[kept] >= '5'
	if kept > precision || roundsUp && kept == precision && strings.Trim(n.digits[:kept], "9") == "" {
		return Null, false
	}
	var high, low uint64
	multiplyAdd := func(factor, addend uint64) {
		over, product := bits.Mul64(low, factor)
		sum, carry := bits.Add64(product, addend, 0)
		high, low = high*factor+over+carry, sum
	}
	for i := range kept {
		if i < len(n.digits) {
			multiplyAdd(10, uint64(n.digits[i]-'0'))
		} else {
			multiplyAdd(10, 0)
		}
	}
	if roundsUp {
		multiplyAdd(1, 1)
	}
	high, low = negateIf(n.negative, high, low)
	return NewInt128(int64(high), low), true
}

// digitBuffer holds any 128-bit number, with a zero before the point at any scale.
type digitBuffer [40]byte

// split prints a numeric's magnitude as the digits before and after its point.
func (b *digitBuffer) split(signedHigh int64, low uint64, scale int, form NumericForm) (whole, fraction []byte) {
	high, low := negateIf(signedHigh < 0, uint64(signedHigh), low)
	start := len(b)
	for high != 0 {
		const chunk, chunkDigits = 1e18, 18
		var rest uint64
		low, rest = bits.Div64(high%chunk, low, chunk)
		high /= chunk
		start = b.put(start, rest, chunkDigits)
	}
	point := len(b) - scale
	start = b.put(start, low, start-point+1)
	whole, fraction = b[start:point], b[point:]
	for form == Trimmed && len(fraction) > 0 && fraction[len(fraction)-1] == '0' {
		fraction = fraction[:len(fraction)-1]
	}
	return whole, fraction
}

// put writes n with at least width digits so that it ends at end, and returns where it starts.
func (b *digitBuffer) put(end int, n uint64, width int) int {
	at := end
	for ; n >= 10; n /= 100 {
		pair := uint8(n % 100)
		at -= 2
		b[at], b[at+1] = '0'+pair/10, '0'+pair%10
	}
	for ; n > 0 || end-at < width; n = 0 {
		at--
		b[at] = '0' + byte(n)
	}
	return at
}

func appendNumeric(dst []byte, high int64, low uint64, scale int, form NumericForm) []byte {
	var buffer digitBuffer
	whole, fraction := buffer.split(high, low, scale, form)
	if high < 0 {
		dst = append(dst, '-')
	}
	if dst = append(dst, whole...); len(fraction) == 0 {
		return dst
	}
	return append(append(dst, '.'), fraction...)
}
