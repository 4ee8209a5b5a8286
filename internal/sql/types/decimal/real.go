package decimal

import (
	"math"
	"math/big"
)

// Logarithms and powers are not exact in any base. They are computed on binary
// reals, to some 48 digits, which is ten more than a Decimal can show.
const realBits = 256

func newReal() *big.Float { return new(big.Float).SetPrec(realBits) }

// Real returns d for [Exp], [Ln] and [Pow].
func (d Decimal) Real() *big.Float {
	x := newReal().SetInt(d.Big())
	return x.Quo(x, newReal().SetInt(BigPower(d.Scale)))
}

// FromReal returns x at scale.
func FromReal(x *big.Float, scale int) (Decimal, bool) {
	const errorBits = 150
	switch exponent := x.MantExp(nil); {
	case x.IsInf() || exponent > realBits:
		return Decimal{}, false
	case exponent < -realBits:
		return New(0, scale), true
	}
	// A result that is truly a tie, as 0.05^3 is at five places, must not fall short of it.
	scaled := newReal().Mul(x, newReal().SetInt(BigPower(scale+1)))
	digits, _ := scaled.Add(scaled, newReal().SetMantExp(scaled, -errorBits)).Int(nil)
	return FromBig(digits, scale+1, scale)
}

// taylor holds 1/n!: enough terms of the exponential series for an argument below 2^-reducedBits.
var taylor = func() (terms [13]*big.Float) {
	for n := range terms {
		terms[n] = newReal().Quo(big.NewFloat(1), newReal().SetInt(new(big.Int).MulRange(1, int64(n))))
	}
	return terms
}()

const reducedBits = 12

// Exp returns e^x, which may be zero or infinite. It halves x until the series is short, and squares the sum as often.
func Exp(x *big.Float) *big.Float {
	halvings := max(x.MantExp(nil)+reducedBits, 0)
	small, sum, product := newReal().SetMantExp(x, -halvings), newReal(), newReal()
	for n := len(taylor) - 1; n >= 0; n-- {
		sum.Add(product.Mul(sum, small), taylor[n])
	}
	for range halvings {
		sum, product = product.Mul(sum, sum), sum
	}
	return sum
}

// Ln returns the natural logarithm of a positive x in the range of float64. One step
// of Halley's method triples the digits of the estimate.
func Ln(x *big.Float) *big.Float {
	rough, _ := x.Float64()
	estimate := big.NewFloat(math.Log(rough))
	power := Exp(estimate)
	step := newReal().Quo(newReal().Sub(x, power), newReal().Add(x, power))
	return newReal().Add(estimate, step.SetMantExp(step, 1))
}

// Pow returns x^y. If x is negative y is whole, and if x is zero y is not negative.
func Pow(x, y *big.Float) *big.Float {
	const mostFactors = 1 << 16
	if n, _ := y.Int64(); y.IsInt() && n >= 0 && n <= mostFactors {
		power := newReal().SetInt64(1)
		for square := newReal().Set(x); n > 0; n >>= 1 {
			if n&1 == 1 {
				power.Mul(power, square)
			}
			square.Mul(square, square)
		}
		return power
	}
	if x.Sign() == 0 {
		return x
	}
	power := Exp(newReal().Mul(y, Ln(newReal().Abs(x))))
	if x.Sign() < 0 && !newReal().SetMantExp(y, -1).IsInt() {
		power.Neg(power)
	}
	return power
}
