package decimal

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
)

// wide is an unsigned 256-bit integer, least significant word first. It holds the
// product of two decimals, and any decimal at any scale.
type wide [4]uint64

// wordDigits is the exponent of the greatest power of ten in one word.
const wordDigits = 19

// powers are the powers of ten that a wide holds.
var powers = func() (p [78]wide) {
	p[0] = wide{1}
	for i := 1; i < len(p); i++ {
		p[i], _ = p[i-1].mulWord(10)
	}
	return p
}()

func (a wide) cmp(b wide) int {
	for i := len(a) - 1; i > 0; i-- {
		if a[i] != b[i] {
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(a[0], b[0])
}

func (a wide) add(b wide) wide {
	var carry uint64
	for i := range a {
		a[i], carry = bits.Add64(a[i], b[i], carry)
	}
	return a
}

func (a wide) sub(b wide) wide {
	var borrow uint64
	for i := range a {
		a[i], borrow = bits.Sub64(a[i], b[i], borrow)
	}
	return a
}

func (a wide) mulWord(w uint64) (product wide, overflow uint64) {
	for i := range a {
		high, low := bits.Mul64(a[i], w)
		var carry uint64
		product[i], carry = bits.Add64(low, overflow, 0)
		overflow = high + carry
	}
	return product, overflow
}

func (a wide) divWord(w uint64) (quotient wide, remainder uint64) {
	for i := len(a) - 1; i >= 0; i-- {
		if remainder != 0 || a[i] != 0 {
			quotient[i], remainder = bits.Div64(remainder, a[i], w)
		}
	}
	return quotient, remainder
}

// shift multiplies by 10^n, and reports false on overflow.
func (a wide) shift(n int) (wide, bool) {
	for ; n > 0; n -= wordDigits {
		var overflow uint64
		if a, overflow = a.mulWord(powers[min(n, wordDigits)][0]); overflow != 0 {
			return a, false
		}
	}
	return a, true
}

// truncate divides by 10^n, and reports whether anything was cut off.
func (a wide) truncate(n int) (_ wide, inexact bool) {
	for ; n > 0; n -= wordDigits {
		var remainder uint64
		a, remainder = a.divWord(powers[min(n, wordDigits)][0])
		inexact = inexact || remainder != 0
	}
	return a, inexact
}

// div divides by b, which is not zero.
func (a wide) div(b wide) (quotient, remainder wide) {
	switch {
	case a.cmp(b) < 0:
		return wide{}, a
	case b[2]|b[3] != 0:
		q, r := new(big.Int).QuoRem(a.big(), b.big(), new(big.Int))
		return wideOf(q), wideOf(r)
	case b[1] == 0:
		q, r := a.divWord(b[0])
		return q, wide{r}
	}
	// Long division by two words. With the divisor's top bit set, a quotient word
	// estimated from the leading words is at most two too great.
	left := uint(bits.LeadingZeros64(b[1]))
	top := b[1]<<left | b[0]>>(64-left)
	for i := len(a) - 1; i >= 0; i-- {
		r := wide{a[i], remainder[0], remainder[1]}
		estimate := uint64(math.MaxUint64)
		if high := r[2]<<left | r[1]>>(64-left); high < top {
			estimate, _ = bits.Div64(high, r[1]<<left|r[0]>>(64-left), top)
		}
		product, _ := b.mulWord(estimate)
		for product.cmp(r) > 0 {
			estimate, product = estimate-1, product.sub(b)
		}
		quotient[i], remainder = estimate, r.sub(product)
	}
	return quotient, remainder
}

func (a wide) big() *big.Int {
	var buffer [32]byte
	for i, word := range a {
		binary.BigEndian.PutUint64(buffer[24-8*i:], word)
	}
	return new(big.Int).SetBytes(buffer[:])
}

// wideOf returns the magnitude of n, which has at most 256 bits.
func wideOf(n *big.Int) (a wide) {
	var buffer [32]byte
	n.FillBytes(buffer[:])
	for i := range a {
		a[i] = binary.BigEndian.Uint64(buffer[24-8*i:])
	}
	return a
}

// maxRootBits keeps a root, and every estimate of it, within two words.
const maxRootBits = 254

// root returns the integer part of a's square root. Newton's method descends to it
// from an estimate that is a little too great, and right in some 48 bits.
func (a wide) root() wide {
	if a == (wide{}) {
		return a
	}
	var rough float64
	for i := len(a) - 1; i >= 0; i-- {
		rough = rough*0x1p64 + float64(a[i])
	}
	rough = math.Sqrt(rough)*(1+0x1p-48) + 1
	high := math.Floor(rough * 0x1p-64)
	for x := (wide{uint64(rough - high*0x1p64), uint64(high)}); ; {
		quotient, _ := a.div(x)
		next, _ := x.add(quotient).divWord(2)
		if next.cmp(x) >= 0 {
			return x
		}
		x = next
	}
}
