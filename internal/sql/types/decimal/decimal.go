// Package decimal is exact arithmetic on numbers of up to 38 digits.
//
// An operation is computed exactly in 256 bits and rounded once, to the scale
// that the caller asks for. A result of more than 38 digits is reported, never
// wrapped. Arithmetic allocates only where scales lie very far apart;
// conversions, logarithms and powers always may.
package decimal

import (
	"math/big"
	"math/bits"
)

// MaxDigits is the most digits that a Decimal holds, and its greatest scale.
const MaxDigits = 38

// Decimal is the 128-bit two's complement integer High:Low, divided by 10^Scale.
type Decimal struct {
	High  int64
	Low   uint64
	Scale int
}

// Rounding says where a value between two results goes.
type Rounding uint8

// The roundings.
const (
	HalfAway Rounding = iota // To the nearest, and ties away from zero.
	TowardZero
	Ceiling
	Floor
)

// New returns digits / 10^scale.
func New(digits int64, scale int) Decimal {
	return Decimal{High: digits >> 63, Low: uint64(digits), Scale: scale}
}

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int {
	switch {
	case d.High < 0:
		return -1
	case d.High == 0 && d.Low == 0:
		return 0
	}
	return 1
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	low, borrow := bits.Sub64(0, d.Low, 0)
	return Decimal{High: -d.High - int64(borrow), Low: low, Scale: d.Scale}
}

// Abs returns d without its sign.
func (d Decimal) Abs() Decimal {
	if d.High < 0 {
		return d.Neg()
	}
	return d
}

func (d Decimal) magnitude() wide {
	d = d.Abs()
	return wide{d.Low, uint64(d.High)}
}

func signed(m wide, negative bool, scale int) (Decimal, bool) {
	d := Decimal{High: int64(m[1]), Low: m[0], Scale: scale}
	if negative {
		d = d.Neg()
	}
	return d, m.cmp(powers[MaxDigits]) < 0
}

// Digits counts the digits of the unscaled value; zero has none.
func (d Decimal) Digits() int {
	m, n := d.magnitude(), 0
	for m.cmp(powers[n]) >= 0 {
		n++
	}
	return n
}

// Fits reports whether the unscaled value has at most precision digits.
func (d Decimal) Fits(precision int) bool {
	d = d.Abs()
	limit := &powers[precision]
	return uint64(d.High) < limit[1] || uint64(d.High) == limit[1] && d.Low < limit[0] || limit[2]|limit[3] != 0
}

// align returns both magnitudes at the greater scale.
func align(d, e Decimal) (a, b wide, scale int) {
	scale = max(d.Scale, e.Scale)
	a, _ = d.magnitude().shift(scale - d.Scale)
	b, _ = e.magnitude().shift(scale - e.Scale)
	return a, b, scale
}

// Cmp returns -1, 0 or 1 as d is less than, equal to or greater than e.
func (d Decimal) Cmp(e Decimal) int {
	if (d.High < 0) != (e.High < 0) {
		return d.Sign() | 1
	}
	a, b, _ := align(d, e)
	if d.High < 0 {
		return b.cmp(a)
	}
	return a.cmp(b)
}

// rescale moves a magnitude from one scale to another.
func rescale(m wide, negative bool, from, to int, mode Rounding) (wide, bool) {
	if to >= from {
		return m.shift(to - from)
	}
	m, inexact := m.truncate(from - to - 1)
	m, last := m.divWord(10)
	inexact = inexact || last != 0
	if mode == HalfAway && last >= 5 || inexact && (mode == Ceiling && !negative || mode == Floor && negative) {
		m = m.add(wide{1})
	}
	return m, true
}

func result(m wide, negative bool, from, to int, mode Rounding) (Decimal, bool) {
	m, scaled := rescale(m, negative, from, to, mode)
	d, fits := signed(m, negative, to)
	return d, scaled && fits
}

// Rescale returns d at another scale. Like every operation that can overflow,
// it reports false if the result needs more than MaxDigits.
func (d Decimal) Rescale(scale int) (Decimal, bool) {
	if dropped := d.Scale - scale; dropped > 0 && dropped <= wordDigits {
		return d.shorten(dropped, HalfAway), true
	}
	return result(d.magnitude(), d.High < 0, d.Scale, scale, HalfAway)
}

// shorten drops from 1 to wordDigits places, which is the usual rounding and takes two words throughout.
func (d Decimal) shorten(dropped int, mode Rounding) Decimal {
	m, divisor, negative := d.Abs(), powers[dropped][0], d.High < 0
	var added uint64
	switch {
	case mode == HalfAway:
		added = divisor / 2
	case mode == Ceiling && !negative, mode == Floor && negative:
		added = divisor - 1
	}
	low, carry := bits.Add64(m.Low, added, 0)
	high, low := divideWords(uint64(m.High)+carry, low, divisor)
	if m = (Decimal{High: int64(high), Low: low, Scale: d.Scale - dropped}); negative {
		return m.Neg()
	}
	return m
}

// divideWords divides two words by one.
func divideWords(high, low, divisor uint64) (quotientHigh, quotientLow uint64) {
	if high >= divisor {
		quotientHigh, high = high/divisor, high%divisor
	}
	quotientLow, _ = bits.Div64(high, low, divisor)
	return quotientHigh, quotientLow
}

// Round rounds d to places, which may be negative, and returns that at scale.
func (d Decimal) Round(places int, mode Rounding, scale int) (Decimal, bool) {
	if dropped := d.Scale - places; places == scale && dropped > 0 && dropped <= wordDigits {
		return d.shorten(dropped, mode), true
	}
	places = min(max(places, -MaxDigits-1), d.Scale)
	m, _ := rescale(d.magnitude(), d.High < 0, d.Scale, places, mode)
	return result(m, d.High < 0, places, scale, mode)
}

// Add returns d + e at scale.
func (d Decimal) Add(e Decimal, scale int) (Decimal, bool) {
	a, b, exact := align(d, e)
	switch {
	case (d.High < 0) == (e.High < 0):
		return result(a.add(b), d.High < 0, exact, scale, HalfAway)
	case a.cmp(b) >= 0:
		return result(a.sub(b), d.High < 0, exact, scale, HalfAway)
	}
	return result(b.sub(a), e.High < 0, exact, scale, HalfAway)
}

// Sub returns d - e at scale.
func (d Decimal) Sub(e Decimal, scale int) (Decimal, bool) { return d.Add(e.Neg(), scale) }

// Mul returns d * e at scale.
func (d Decimal) Mul(e Decimal, scale int) (Decimal, bool) {
	a, b := d.magnitude(), e.magnitude()
	low, _ := a.mulWord(b[0])
	high, _ := a.mulWord(b[1])
	product := low.add(wide{0, high[0], high[1], high[2]})
	return result(product, d.High^e.High < 0, d.Scale+e.Scale, scale, HalfAway)
}

// Quo returns d / e at scale. The divisor is not zero.
func (d Decimal) Quo(e Decimal, scale int) (Decimal, bool) {
	x, y, shift := d.Abs(), e.Abs(), scale-d.Scale+e.Scale
	if x.High|y.High != 0 || shift < 0 || shift > wordDigits {
		return d.quoWide(e, scale)
	}
	// The usual case takes two words throughout.
	high, low := bits.Mul64(x.Low, powers[shift][0])
	low, carry := bits.Add64(low, y.Low/2, 0)
	high, low = divideWords(high+carry, low, y.Low)
	q := Decimal{High: int64(high), Low: low, Scale: scale}
	fits := q.High >= 0 && q.Fits(MaxDigits)
	if d.High^e.High < 0 {
		q = q.Neg()
	}
	return q, fits
}

func (d Decimal) quoWide(e Decimal, scale int) (Decimal, bool) {
	a, b := d.magnitude(), e.magnitude()
	// A quotient cut after one further digit rounds as the exact one does.
	shift := max(scale+1-d.Scale+e.Scale, 0)
	dividend, ok := a.shift(shift)
	if !ok {
		return d.quoBig(e, scale, shift)
	}
	quotient, _ := dividend.div(b)
	return result(quotient, d.High^e.High < 0, d.Scale-e.Scale+shift, scale, HalfAway)
}

func (d Decimal) quoBig(e Decimal, scale, shift int) (Decimal, bool) {
	n := d.Big()
	return FromBig(n.Quo(n.Mul(n, BigPower(shift)), e.Big()), scale+1, scale)
}

// Power returns d^n at scale, if every factor of the way is exact.
func (d Decimal) Power(n, scale int) (Decimal, bool) {
	product, ok := New(1, 0), n*d.Scale <= MaxDigits
	for ; ok && n > 0; n-- {
		product, ok = product.Mul(d, product.Scale+d.Scale)
	}
	if !ok {
		return Decimal{}, false
	}
	return product.Rescale(scale)
}

// Root returns the square root of numerator / denominator at scale. It changes numerator.
func Root(numerator, denominator *big.Int, scale int) (Decimal, bool) {
	n := numerator.Quo(numerator.Mul(numerator, BigPower(2*(scale+1))), denominator)
	if n.BitLen() > maxRootBits {
		return FromBig(n.Sqrt(n), scale+1, scale)
	}
	return result(wideOf(n).root(), false, scale+1, scale, HalfAway)
}

// QuoInteger returns the integer part of d / e at scale. The divisor is not zero.
func (d Decimal) QuoInteger(e Decimal, scale int) (Decimal, bool) {
	a, b, _ := align(d, e)
	quotient, _ := a.div(b)
	return result(quotient, d.High^e.High < 0, 0, scale, HalfAway)
}

// Rem returns the remainder of d / e, with the sign of d, at scale. The divisor is not zero.
func (d Decimal) Rem(e Decimal, scale int) (Decimal, bool) {
	a, b, exact := align(d, e)
	_, remainder := a.div(b)
	return result(remainder, d.High < 0, exact, scale, HalfAway)
}

// MinScale returns the least scale that holds d exactly.
func (d Decimal) MinScale() int {
	m, scale := d.magnitude(), d.Scale
	for ; scale > 0; scale-- {
		var last uint64
		if m, last = m.divWord(10); last != 0 {
			break
		}
	}
	return scale
}

// Big returns the unscaled value.
func (d Decimal) Big() *big.Int {
	n := d.magnitude().big()
	if d.High < 0 {
		n.Neg(n)
	}
	return n
}

// BigPower returns 10^n.
func BigPower(n int) *big.Int {
	if n < len(powers) {
		return powers[n].big()
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// FromBig returns digits / 10^from at scale.
func FromBig(digits *big.Int, from, scale int) (Decimal, bool) {
	if excess := from - scale - 1; excess > 0 {
		digits, from = new(big.Int).Quo(digits, BigPower(excess)), scale+1
	}
	if digits.BitLen() > 256 {
		return Decimal{}, false
	}
	return result(wideOf(digits), digits.Sign() < 0, from, scale, HalfAway)
}

// String prints d with all its places.
func (d Decimal) String() string {
	return new(big.Rat).SetFrac(d.Big(), BigPower(d.Scale)).FloatString(d.Scale)
}
