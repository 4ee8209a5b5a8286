package decimal

import (
	"math"
	"math/bits"
	"strconv"
)

// A double holds every integer of exactDigits, and every power of ten up to exactScale.
const exactDigits, exactScale = 15, 22

// Float returns the nearest float of bitSize bits.
func (d Decimal) Float(bitSize int) float64 {
	switch {
	case bitSize != 64:
	case d.Fits(exactDigits) && d.Scale <= exactScale: // Both terms are exact, so their quotient is rounded once.
		return float64(int64(d.Low)) / math.Pow10(d.Scale)
	case d.Scale <= wordDigits:
		return float64(d.Sign()) * d.Abs().longFloat()
	}
	f, _ := strconv.ParseFloat(d.Big().String()+"e-"+strconv.Itoa(d.Scale), bitSize)
	return f
}

// longFloat divides a positive value to 62 bits or more. The last says whether any were lost, so the conversion rounds only once.
func (d Decimal) longFloat() float64 {
	high, low, divisor := uint64(d.High), d.Low, powers[d.Scale][0]
	length := bits.Len64(low)
	if high != 0 {
		length = 64 + bits.Len64(high)
	}
	var lost uint64
	shift := bits.Len64(divisor) + 62 - length
	switch {
	case shift >= 64:
		high, low = low<<(shift-64), 0
	case shift >= 0:
		high, low = high<<shift|low>>(64-shift), low<<shift
	default:
		high, low, lost = high>>-shift, low>>-shift|high<<(64+shift), low<<(64+shift)
	}
	quotient, remainder := bits.Div64(high, low, divisor)
	return math.Ldexp(float64(int64(quotient|min(lost|remainder, 1))), -shift)
}

// FromFloat returns a finite f, first rounded to at most 18 significant digits, at scale.
func FromFloat(f float64, significant, scale int) (Decimal, bool) {
	digits, places, ok := multiplyOut(math.Abs(f), significant)
	if !ok {
		digits, places = printOut(math.Abs(f), significant)
	}
	if f < 0 {
		digits = -digits
	}
	return New(digits, places).Rescale(scale)
}

// multiplyOut finds the leading digits of a value of usual size by one multiplication. It gives up on what may be a tie.
func multiplyOut(f float64, significant int) (digits int64, places int, ok bool) {
	if f == 0 {
		return 0, 0, true
	}
	_, exponent := math.Frexp(f)
	places = significant - 1 - int(math.Floor(float64(exponent-1)*(math.Ln2/math.Ln10))) // It is right, or one too many.
	if significant > exactDigits || places < 1 || places > exactScale {
		return 0, 0, false
	}
	product := float64(f * math.Pow10(places))
	if product >= math.Pow10(significant) {
		places--
		product = float64(f * math.Pow10(places))
	}
	// Every half is a double here, so the product's own rounding can reach one but not cross it.
	return int64(product + 0.5), places, product-math.Floor(product) != 0.5
}

func printOut(f float64, significant int) (digits int64, places int) {
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], f, 'e', significant-1, 64) // d.ddde±xx
	for _, c := range text[:significant+1] {
		if c != '.' {
			digits = digits*10 + int64(c-'0')
		}
	}
	exponent, _ := strconv.Atoi(string(text[significant+2:]))
	return digits, significant - 1 - exponent
}
