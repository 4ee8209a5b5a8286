package decimal

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestShortcutsAgreeWithTheLongWay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		d := Decimal{High: random.Int64() >> (2 + random.IntN(100)), Low: random.Uint64() >> random.IntN(64) << random.IntN(2) * 5, Scale: random.IntN(22)}
		if random.IntN(2) == 0 {
			d = d.Neg()
		}
		want, err := strconv.ParseFloat(d.String(), 64)
		require.NoError(t, err)
		require.Equal(t, want, d.Float(64), d)

		scale, mode := random.IntN(d.Scale+1), Rounding(random.IntN(4))
		long, _ := result(d.magnitude(), d.High < 0, d.Scale, scale, mode)
		short, _ := d.Round(scale, mode, scale)
		require.Equal(t, long, short, d)

		power := math.Pow10(random.IntN(30) - 12)
		for _, f := range []float64{math.Abs(want), power, math.Nextafter(power, 0), random.Float64() * power, float64(random.Int64N(1e15)) + 0.5} {
			for _, significant := range []int{6, 15} {
				if digits, places, ok := multiplyOut(f, significant); ok && f != 0 {
					printed, at := printOut(f, significant)
					require.Zero(t, New(digits*int64(math.Pow10(max(at-places, 0))), max(at, places)).Cmp(New(printed, at)), f)
				}
			}
		}
	}
}
