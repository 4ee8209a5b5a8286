package decimal

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func generate(r *rand.Rand) Decimal {
	// Runs of 0, 9 and 5 reach the carries and ties that uniform digits miss.
	alphabet := []string{"0123456789", "09", "9", "05", "0001"}[r.IntN(5)]
	digits := make([]byte, 1+r.IntN(MaxDigits))
	for i := range digits {
		digits[i] = alphabet[r.IntN(len(alphabet))]
	}
	n, _ := new(big.Int).SetString([]string{"", "-"}[r.IntN(2)]+string(digits), 10)
	scale := r.IntN(MaxDigits + 1)
	d, _ := FromBig(n, scale, scale)
	return d
}

func rational(d Decimal) *big.Rat { return new(big.Rat).SetFrac(d.Big(), BigPower(d.Scale)) }

func integerPart(x *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Quo(x.Num(), x.Denom()))
}

func TestArithmeticEqualsRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		d, e, scale := generate(r), generate(r), r.IntN(MaxDigits+1)
		x, y := rational(d), rational(e)
		check := func(name string, op func(Decimal, int) (Decimal, bool), exact *big.Rat) {
			want, _ := new(big.Rat).SetString(exact.FloatString(scale)) // Rounds half away from zero.
			fits := new(big.Rat).Abs(want).Cmp(new(big.Rat).SetInt(BigPower(MaxDigits-scale))) < 0
			if got, ok := op(e, scale); ok != fits || ok && rational(got).Cmp(want) != 0 {
				t.Fatalf("%v %s %v at scale %d = %v, %t; want %s", d, name, e, scale, got, ok, want.FloatString(scale))
			}
		}
		check("+", d.Add, new(big.Rat).Add(x, y))
		check("-", d.Sub, new(big.Rat).Sub(x, y))
		check("*", d.Mul, new(big.Rat).Mul(x, y))
		if e.Sign() != 0 {
			quotient := new(big.Rat).Quo(x, y)
			check("/", d.Quo, quotient)
			check("div", d.QuoInteger, integerPart(quotient))
			check("%", d.Rem, new(big.Rat).Sub(x, new(big.Rat).Mul(y, integerPart(quotient))))
		}
		require.Equal(t, x.Cmp(y), d.Cmp(e))
		nearest, _ := x.Float64()
		require.Equal(t, nearest, d.Float(64))
	}
}

func TestRound(t *testing.T) {
	for _, c := range []struct {
		digits int64
		places int
		mode   Rounding
		want   string
	}{
		{1250, 0, HalfAway, "13.00"}, {-1250, 0, HalfAway, "-13.00"}, {1249, 0, HalfAway, "12.00"},
		{1299, 1, TowardZero, "12.90"}, {1201, 0, Ceiling, "13.00"}, {-1299, 0, Ceiling, "-12.00"},
		{-1201, 0, Floor, "-13.00"}, {1500, -1, HalfAway, "20.00"}, {1500, -1000, HalfAway, "0.00"},
	} {
		got, ok := New(c.digits, 2).Round(c.places, c.mode, 2)
		require.True(t, ok)
		require.Equal(t, c.want, got.String())
	}
}

func TestLogarithmsAndPowers(t *testing.T) {
	of := func(digits int64, scale int) *big.Float { return New(digits, scale).Real() }
	for want, x := range map[string]*big.Float{
		"2.7182818284590452353602874713526624978":  Exp(of(1, 0)),
		"0.69314718055994530941723212145817656808": Ln(of(2, 0)),
		"1.4142135623730950488016887242096980786":  Pow(of(2, 0), of(5, 1)),
		"0.00013": Pow(of(5, 2), of(3, 0)),
		"-0.13":   Pow(of(-2, 0), of(-3, 0)),
		"0.0":     Exp(of(-1e18, 0)),
	} {
		got, ok := FromReal(x, len(want)-strings.Index(want, ".")-1)
		require.True(t, ok)
		require.Equal(t, want, got.String())
	}
	_, ok := FromReal(Exp(of(1e18, 0)), 0)
	require.False(t, ok)
}

func TestArithmeticDoesNotAllocate(t *testing.T) {
	d, _ := New(123456789, 2).Rescale(16)
	require.Zero(t, testing.AllocsPerRun(10, func() {
		square, _ := d.Mul(d, 16)
		square.Quo(d, 16)
	}))
}

func TestRootsAndPowersAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 5_000 {
		d := generate(r)
		n := new(big.Int).Mul(d.Big(), d.Big())
		n.Abs(n.Add(n, big.NewInt(r.Int64N(3)-1))) // A square, or next to one.
		require.Equal(t, new(big.Int).Sqrt(n).String(), wideOf(n).root().big().String())

		if cube, ok := d.Power(3, 2); ok {
			x := rational(d)
			want, _ := new(big.Rat).SetString(new(big.Rat).Mul(x, new(big.Rat).Mul(x, x)).FloatString(2))
			require.Zero(t, rational(cube).Cmp(want))
		}
	}
}
