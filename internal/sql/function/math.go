package function

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/decimal"
)

var (
	errNegativeRoot  = sqlerr.New(sqlerr.InvalidArgumentForPower, "a negative number has no square root")
	errComplexPower  = sqlerr.New(sqlerr.InvalidArgumentForPower, "a negative number can be raised only to a whole power")
	errPowerOfZero   = sqlerr.New(sqlerr.InvalidArgumentForPower, "zero cannot be raised to a negative power")
	errLogarithm     = sqlerr.New(sqlerr.InvalidArgumentForLogarithm, "only a positive number has a logarithm")
	errBucketCount   = sqlerr.New(sqlerr.InvalidArgumentForWidthBucket, "width_bucket needs at least one bucket")
	errBucketBounds  = sqlerr.New(sqlerr.InvalidArgumentForWidthBucket, "the bounds of width_bucket must be finite and must differ")
	errReversedRange = sqlerr.New(sqlerr.InvalidParameterValue, "the lower bound of random is above its upper bound")
)

func init() {
	defineRounding("round", "round", decimal.HalfAway, true)
	defineRounding("trunc", "trunc", decimal.TowardZero, true)
	defineRounding("ceil, ceiling", "ceil", decimal.Ceiling, false)
	defineRounding("floor", "floor", decimal.Floor, false)
	defineNumericFacts()
	defineNumericAnalysis()
	defineFloatFunctions()
	defineTrigonometry()
	defineBuckets()
	defineRandom()
}

// defineRounding defines a rounding of numerics. The result has the places asked for
// if they are a constant. Otherwise it has the argument's, and prints only those in use.
func defineRounding(names, engine string, mode decimal.Rounding, takesPlaces bool) {
	derive := func(call *Call, args []Arg) (types.Type, error) {
		s := shapeOf(call.Args[0])
		result := shape{whole: s.whole + oneIf(mode != decimal.TowardZero)}
		if len(args) == 1 {
			return result.numeric(), nil
		}
		places := knownNumber(args[1])
		if places == nil {
			result.places = s.places
			return result.numeric(types.Of(types.Numeric)), nil
		}
		// A sum's width is a worst case, which gives way to the places as in [rule.resultType].
		stated := statedShape(Arg{Type: call.Args[0], Constant: knownNumber(args[0])})
		room := max(types.MaxPrecision-s.whole, min(usualPlaces, types.MaxPrecision-stated.whole))
		result.places = min(max(int(places.Int()), 0), room)
		return result.numeric(), nil
	}
	emit := func(site *Site) string {
		o, scale := site.Args[0], int(site.Call.Result.Scale)
		digits := max(o.shape().whole, 0) + 1 + scale
		site.bound(digits)
		if len(site.Args) > 1 && (site.Args[1].Constant == nil || site.Args[1].Constant.IsNull() || site.Args[1].Constant.Int() < 0) {
			return site.callback()
		}
		if scale < int(o.Type.Scale) {
			if o = Narrowed(o); !o.Narrow {
				return site.shortenedInGo(digits)
			}
		}
		rounded := o.SQL
		switch {
		case scale >= int(o.Type.Scale):
		case mode == decimal.TowardZero:
			rounded = fmt.Sprintf("trunc(%s, %d)", o.SQL, scale)
		case mode != decimal.HalfAway: // The cast alone rounds half away from zero.
			rounded = engine + "(" + o.SQL + ")"
		}
		if site.Narrow = isNarrow(digits, scale); site.Narrow {
			return decimalSQL(rounded, narrowDigits, scale)
		}
		return decimalSQL(rounded, types.MaxPrecision, scale)
	}
	body := func(call *Call) Body {
		return func(_ *types.Env, args []types.Value) (types.Value, error) {
			places := 0
			if len(args) > 1 {
				places = int(args[1].Int())
			}
			d, ok := decimalOf(call.Args[0], args[0]).Round(places, mode, int(call.Result.Scale))
			return numericValue(call.Result, d, ok)
		}
	}
	define("%s(numeric) numeric", names).derives(derive).emits(emit).prepares(body).safeIf(unsaturated)
	if takesPlaces {
		define("%s(numeric, int4) numeric", names).derives(derive).emits(emit).prepares(body).safeIf(unsaturated)
	}
}

func fixedResult(t types.Type) func(*Call, []Arg) (types.Type, error) {
	return func(*Call, []Arg) (types.Type, error) { return t, nil }
}

// onDecimal makes a body of an integer fact about a numeric.
func onDecimal(fact func(t types.Type, d decimal.Decimal) int) func(*Call) Body {
	return func(call *Call) Body {
		return fn1(func(v types.Value) int { return fact(call.Args[0], decimalOf(call.Args[0], v)) })
	}
}

func defineNumericFacts() {
	define("sign(numeric) numeric").derives(fixedResult(shape{whole: 1}.numeric())).sql("CAST(sign($1) AS $T)").safe().
		prepares(onDecimal(func(_ types.Type, d decimal.Decimal) int { return d.Sign() }))
	define("min_scale(numeric) int4").safe().prepares(onDecimal(func(_ types.Type, d decimal.Decimal) int { return d.MinScale() }))
	define("scale(numeric) int4").safe().prepares(onDecimal(func(t types.Type, d decimal.Decimal) int {
		if t.Form == types.Trimmed {
			return d.MinScale()
		}
		return d.Scale
	}))
	define("trim_scale(numeric) numeric").emits(keepsDigits("$1")).does(fn1(func(v types.Value) types.Value { return v })).safe().
		derives(func(call *Call, _ []Arg) (types.Type, error) {
			return shapeOf(call.Args[0]).numeric(types.Of(types.Numeric)), nil
		})

	define("gcd(numeric, numeric) numeric").derives(unionRule.derive).prepares(decimalOp(decimalDivisor).body)
	multipleRule := rule(func(a, b shape) shape {
		return shape{a.whole + b.whole + max(a.places, b.places), max(a.places, b.places)}
	})
	define("lcm(numeric, numeric) numeric").derives(multipleRule.derive).prepares(decimalOp(decimalMultiple).body)
	factorial := shape{whole: types.MaxPrecision}.numeric()
	define("factorial(int8) numeric").derives(fixedResult(factorial)).does(try1(func(n int64) (types.Value, error) {
		if n < 0 {
			return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "a negative number has no factorial")
		}
		d, ok := decimal.FromBig(new(big.Int).MulRange(1, min(n, types.MaxPrecision)), 0, 0) // 38! is too great already.
		return numericValue(factorial, d, ok)
	}))
}

// alignedDigits returns the numbers as integers at their greatest scale.
func alignedDigits(ds ...decimal.Decimal) (digits []*big.Int, scale int) {
	for _, d := range ds {
		scale = max(scale, d.Scale)
	}
	for _, d := range ds {
		digits = append(digits, new(big.Int).Mul(d.Big(), decimal.BigPower(scale-d.Scale)))
	}
	return digits, scale
}

func decimalDivisor(a, b decimal.Decimal, scale int) (decimal.Decimal, bool) {
	n, from := alignedDigits(a, b)
	return decimal.FromBig(new(big.Int).GCD(nil, nil, n[0], n[1]), from, scale)
}

func decimalMultiple(a, b decimal.Decimal, scale int) (decimal.Decimal, bool) {
	n, from := alignedDigits(a.Abs(), b.Abs())
	multiple := new(big.Int).Mul(n[0], n[1])
	if multiple.Sign() != 0 {
		multiple.Quo(multiple, new(big.Int).GCD(nil, nil, n[0], n[1]))
	}
	return decimal.FromBig(multiple, from, scale)
}

// approximation computes a function of finite arguments to more digits than a numeric or a double has.
type approximation func(x []*big.Float) (*big.Float, error)

func exponential(x []*big.Float) (*big.Float, error) { return decimal.Exp(x[0]), nil }

func naturalLog(x []*big.Float) (*big.Float, error) {
	if x[0].Sign() <= 0 {
		return nil, errLogarithm
	}
	return decimal.Ln(x[0]), nil
}

var lnTen = decimal.Ln(big.NewFloat(10))

func commonLog(x []*big.Float) (*big.Float, error) {
	ln, err := naturalLog(x)
	if err != nil {
		return nil, err
	}
	return ln.Quo(ln, lnTen), nil
}

func logToBase(x []*big.Float) (*big.Float, error) {
	if x[0].Sign() <= 0 || x[1].Sign() <= 0 {
		return nil, errLogarithm
	}
	base, ln := decimal.Ln(x[0]), decimal.Ln(x[1])
	if base.Sign() == 0 {
		return nil, errDivisionByZero
	}
	return ln.Quo(ln, base), nil
}

func raiseToPower(x []*big.Float) (*big.Float, error) {
	switch base, exponent := x[0], x[1]; {
	case base.Sign() == 0 && exponent.Sign() < 0:
		return nil, errPowerOfZero
	case base.Sign() < 0 && !exponent.IsInt():
		return nil, errComplexPower
	default:
		return decimal.Pow(base, exponent), nil
	}
}

func (f approximation) onNumerics(call *Call) Body {
	x := make([]*big.Float, len(call.Args))
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		for i, v := range args {
			x[i] = decimalOf(call.Args[i], v).Real()
		}
		result, err := f(x)
		if err != nil {
			return types.Null, err
		}
		d, ok := decimal.FromReal(result, int(call.Result.Scale))
		return numericValue(call.Result, d, ok)
	}
}

// expMagnitude and powerMagnitude estimate the power of ten of a result.
func expMagnitude(x []float64) float64 { return x[0] * math.Log10E }

func powerMagnitude(x []float64) float64 {
	if x[0] == 0 {
		return 0
	}
	return math.Log10(math.Abs(x[0])) * x[1]
}

// growingResult derives the type of a power: 16 places, or fewer if constant arguments need the room.
func growingResult(magnitude func([]float64) float64) func(*Call, []Arg) (types.Type, error) {
	return func(call *Call, args []Arg) (types.Type, error) {
		s := shape{types.MaxPrecision, quotientPlaces}
		var x []float64
		for _, arg := range args {
			if v := knownNumber(arg); v != nil {
				x = append(x, decimalOf(arg.Type, *v).Float(64))
			}
		}
		if len(x) == len(args) {
			s.places = int(max(min(types.MaxPrecision-1-math.Floor(magnitude(x)+1e-9), quotientPlaces), 0))
		}
		return s.numeric(call.Args...), nil
	}
}

func defineNumericAnalysis() {
	withWhole := func(whole func(shape) int) func(*Call, []Arg) (types.Type, error) {
		return func(call *Call, _ []Arg) (types.Type, error) {
			return shape{whole(shapeOf(call.Args[0])), quotientPlaces}.numeric(call.Args...), nil
		}
	}
	define("sqrt(numeric) numeric").derives(withWhole(func(s shape) int { return s.whole/2 + 1 })).
		prepares(func(call *Call) Body {
			return try1(func(v types.Value) (types.Value, error) {
				d := decimalOf(call.Args[0], v)
				if d.Sign() < 0 {
					return types.Null, errNegativeRoot
				}
				root, ok := decimal.Root(d.Big(), decimal.BigPower(d.Scale), quotientPlaces)
				return numericValue(call.Result, root, ok)
			})
		})
	twoDigits := withWhole(func(shape) int { return 2 })
	define("ln(numeric) numeric").derives(twoDigits).prepares(approximation(naturalLog).onNumerics)
	define("log, log10(numeric) numeric").derives(twoDigits).prepares(approximation(commonLog).onNumerics)
	define("log(numeric, numeric) numeric").derives(withWhole(func(s shape) int { return s.places + 3 })).
		prepares(approximation(logToBase).onNumerics)
	define("exp(numeric) numeric").derives(growingResult(expMagnitude)).prepares(approximation(exponential).onNumerics)
	define("power, pow, ^(numeric, numeric) numeric").derives(growingResult(powerMagnitude)).
		prepares(numericPower)
}

// numericPower multiplies where the exponent is small and whole, as it nearly always is.
func numericPower(call *Call) Body {
	const mostFactors = 16
	general := approximation(raiseToPower).onNumerics(call)
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		exponent := decimalOf(call.Args[1], args[1])
		if n, _ := exponent.Rescale(0); n.High == 0 && n.Low <= mostFactors && n.Cmp(exponent) == 0 {
			if d, ok := decimalOf(call.Args[0], args[0]).Power(int(n.Low), int(call.Result.Scale)); ok {
				return numericValue(call.Result, d, ok)
			}
		}
		return general(env, args)
	}
}

// nearest returns the double that is closest to f(x), given Go's estimate of it. The
// engine's C library nearly always finds that one, while Go's may be a unit away.
func (f approximation) nearest(estimate float64, x ...float64) float64 {
	isFinite := func(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }
	exact := make([]*big.Float, len(x))
	for i := range x {
		if !isFinite(x[i]) || !isFinite(estimate) || estimate == 0 {
			return estimate
		}
		exact[i] = big.NewFloat(x[i])
	}
	result, err := f(exact)
	if err != nil {
		return estimate
	}
	closest, _ := result.Float64()
	return closest
}

func defineFloatFunctions() {
	double := types.Of(types.Float8)
	define("round(float8) float8").sql("round_even($1, 0)").does(fn1(math.RoundToEven)).safe()
	define("trunc(float8) float8").sql("trunc($1)").does(fn1(math.Trunc)).safe()
	define("ceil, ceiling(float8) float8").sql("ceil($1)").does(fn1(math.Ceil)).safe()
	define("floor(float8) float8").sql("floor($1)").does(fn1(math.Floor)).safe()
	define("sign(float8) float8").sql("CAST(sign($1) AS DOUBLE)").safe().
		does(fn1(func(x float64) float64 { return float64(oneIf(x > 0) - oneIf(x < 0)) }))
	define("pi() float8").sql("pi()").safe().
		does(func(*types.Env, []types.Value) (types.Value, error) { return types.NewFloat(math.Pi), nil })
	define("erf(float8) float8").does(fn1(math.Erf)).safe()
	define("erfc(float8) float8").does(fn1(math.Erfc)).safe()

	define("sqrt, |/(float8) float8").sql(unless("$1 < 0", "sqrt($1)")).does(try1(func(x float64) (float64, error) {
		if x < 0 {
			return 0, errNegativeRoot
		}
		return math.Sqrt(x), nil
	}))
	define("exp(float8) float8").sql(unless("abs($1) > 700", "exp($1)")).does(try1(func(x float64) (types.Value, error) {
		return floatValue(double, approximation(exponential).nearest(math.Exp(x), x), math.IsInf(x, 0), math.IsInf(x, 0))
	}))
	logarithm := func(f approximation, estimate func(float64) float64) Body {
		return try1(func(x float64) (float64, error) {
			if x <= 0 {
				return 0, errLogarithm
			}
			return f.nearest(estimate(x), x), nil
		})
	}
	define("ln(float8) float8").sql(unless("$1 <= 0", "ln($1)")).does(logarithm(naturalLog, math.Log))
	define("log, log10(float8) float8").sql(unless("$1 <= 0", "log10($1)")).does(logarithm(commonLog, math.Log10))
	define("power, pow, ^(float8, float8) float8").
		sql(unless("NOT isfinite(pow($1, $2)) OR pow($1, $2) = 0 AND $1 <> 0", "pow($1, $2)")).
		does(try2(func(x, y float64) (types.Value, error) {
			switch {
			case x == 0 && y < 0:
				return types.Null, errPowerOfZero
			case x < 0 && math.Abs(y-math.Trunc(y)) > 0:
				return types.Null, errComplexPower
			}
			infinite := math.IsInf(x, 0) || math.IsInf(y, 0)
			return floatValue(double, approximation(raiseToPower).nearest(math.Pow(x, y), x, y), infinite, infinite || x == 0)
		}))
}

// bucket returns the result of width_bucket, given how the value compares with the
// bounds and how the second compares with the first. Inside counts from 0.
func bucket(toFirst, toSecond, direction int, count int64, inside func() int64) (types.Value, error) {
	switch {
	case count <= 0:
		return types.Null, errBucketCount
	case direction == 0:
		return types.Null, errBucketBounds
	case toFirst == -direction:
		return types.NewInt(0), nil
	case toSecond != -direction:
		return integerValue(types.Of(types.Int4), count+1, true)
	}
	return types.NewInt(min(inside(), count-1) + 1), nil
}

func defineBuckets() {
	define("width_bucket(float8, float8, float8, int4) int4").does(func(_ *types.Env, args []types.Value) (types.Value, error) {
		x, first, second, count := args[0].Float(), args[1].Float(), args[2].Float(), args[3].Int()
		if math.IsNaN(x + 0*first + 0*second) {
			return types.Null, errBucketBounds.WithDetail("No argument may be NaN.")
		}
		order := func(i, j int) int { return types.Compare(types.Of(types.Float8), args[i], args[j]) }
		return bucket(order(0, 1), order(0, 2), order(2, 1), count, func() int64 {
			if math.IsInf(second-first, 0) {
				x, first, second = x/2, first/2, second/2
			}
			return int64(float64(count) * ((x - first) / (second - first)))
		})
	})
	define("width_bucket(numeric, numeric, numeric, int4) int4").prepares(func(call *Call) Body {
		return func(_ *types.Env, args []types.Value) (types.Value, error) {
			x, first, second := decimalOf(call.Args[0], args[0]), decimalOf(call.Args[1], args[1]), decimalOf(call.Args[2], args[2])
			return bucket(x.Cmp(first), x.Cmp(second), second.Cmp(first), args[3].Int(), func() int64 {
				n, _ := alignedDigits(x, first, second)
				n[0].Sub(n[0], n[1]).Mul(n[0], big.NewInt(args[3].Int()))
				return n[0].Quo(n[0], n[2].Sub(n[2], n[1])).Int64()
			})
		}
	})
	define("width_bucket(anyelement, anyarray) int4").ordering().prepares(func(call *Call) Body {
		return try2(func(x types.Value, bounds []types.Value) (passed int, _ error) {
			for _, bound := range bounds {
				if bound.IsNull() {
					return 0, sqlerr.New(sqlerr.NullValueNotAllowed, "the bounds of width_bucket cannot hold NULL")
				}
			}
			for high := len(bounds); passed < high; {
				if middle := (passed + high) / 2; types.Compare(call.Args[0], x, bounds[middle]) < 0 {
					high = middle
				} else {
					passed = middle + 1
				}
			}
			return passed, nil
		})
	})
}

func defineRandom() {
	define("random() float8").sql("random()").volatile().safe().
		does(func(*types.Env, []types.Value) (types.Value, error) { return types.NewFloat(rand.Float64()), nil })
	define("random_normal(mean float8 = 0, stddev float8 = 1) float8").volatile().safe().
		does(fn2(func(mean, deviation float64) float64 { return mean + deviation*rand.NormFloat64() }))
	for _, name := range []string{"int4", "int8"} {
		define("random(min %s, max %[1]s) %[1]s", name).volatile().does(try2(func(low, high int64) (int64, error) {
			if low > high {
				return 0, errReversedRange
			}
			if count := uint64(high-low) + 1; count != 0 {
				return low + int64(rand.Uint64N(count)), nil
			}
			return int64(rand.Uint64()), nil
		}))
	}
}
