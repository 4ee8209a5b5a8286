package decimal

import (
	"math/big"
	"math/bits"
)

// QuoEven is [Decimal.Quo] with halves rounded to the even digit.
func (d Decimal) QuoEven(e Decimal, scale int) (Decimal, bool) {
	q, ok := d.Quo(e, scale)
	if !ok || q.Low%2 == 0 || !d.halves(e, scale-d.Scale+e.Scale) {
		return q, ok
	}
	return q.Sub(New(int64(q.Sign()), scale), scale)
}

// halves reports whether the digits of d, times 10^shift, divided by those of e, leave exactly a half.
func (d Decimal) halves(e Decimal, shift int) bool {
	x, y := d.Abs(), e.Abs()
	if x.High|y.High == 0 && shift >= 0 && shift <= wordDigits {
		high, low := bits.Mul64(x.Low, powers[shift][0])
		return y.Low%2 == 0 && bits.Rem64(high, low, y.Low) == y.Low/2
	}
	dividend := new(big.Int).Mul(x.Big(), BigPower(max(shift, 0)))
	divisor := new(big.Int).Mul(y.Big(), BigPower(max(-shift, 0)))
	return dividend.Lsh(dividend.Rem(dividend, divisor), 1).Cmp(divisor) == 0
}
