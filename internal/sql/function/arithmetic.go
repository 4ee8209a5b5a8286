package function

import (
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var (
	integerTypes = []types.Type{types.Of(types.Int2), types.Of(types.Int4), types.Of(types.Int8)}
	floatTypes   = []types.Type{types.Of(types.Float4), types.Of(types.Float8)}
)

func errOutOfRange(t types.Type) error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "the value is out of range for %s", t.Name())
}

// wrap keeps the bits of n that an integer of type t has.
func wrap(t types.Type, n int64) int64 {
	spare := 64 - 8*t.Size()
	return n << spare >> spare
}

// integerValue returns n as a value of t, unless it overflowed already or does not fit.
func integerValue(t types.Type, n int64, ok bool) (types.Value, error) {
	if !ok || wrap(t, n) != n {
		return types.Null, errOutOfRange(t)
	}
	return types.NewInt(n), t.CheckByte(n)
}

// floatValue returns f as a value of t. An infinity or a zero that the operands
// do not explain is an overflow or an underflow.
func floatValue(t types.Type, f float64, mayBeInfinite, mayBeZero bool) (types.Value, error) {
	if t.Is(types.Float4) {
		f = float64(float32(f))
	}
	if math.IsInf(f, 0) && !mayBeInfinite || f == 0 && !mayBeZero {
		return types.Null, errOutOfRange(t)
	}
	return types.NewFloat(f), nil
}

func addIntegers(a, b int64) (int64, bool)      { return a + b, (a+b > a) == (b > 0) }
func subtractIntegers(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }
func divideIntegers(a, b int64) (int64, bool)   { return a / b, a != math.MinInt64 || b != -1 }

func multiplyIntegers(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-(a>>63&b)-(b>>63&a) == int64(low)>>63
}

func greatestCommonDivisor(a, b int64) (int64, bool) {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a), a != math.MinInt64
}

func leastCommonMultiple(a, b int64) (int64, bool) {
	if a == 0 || b == 0 {
		return 0, true
	}
	divisor, _ := greatestCommonDivisor(a, b)
	multiple, ok := multiplyIntegers(a/divisor, b)
	return max(multiple, -multiple), ok && multiple != math.MinInt64
}

func init() {
	for _, t := range integerTypes {
		defineIntegerArithmetic(t)
		defineBitOperators(t)
	}
	for _, t := range floatTypes {
		name := t.Kind.InternalName()
		define("-(%s) %[1]s", name).sql("(- $1)").does(fn1(func(f float64) float64 { return -f })).safe()
		define("abs, @(%s) %[1]s", name).sql("abs($1)").does(fn1(math.Abs)).safe()
		for _, other := range floatTypes {
			defineFloatArithmetic(fmt.Sprintf("(%s, %s) %s", name, other.Kind.InternalName(), max(t.Kind, other.Kind).InternalName()))
		}
	}
	for _, name := range []string{"int2", "int4", "int8", "numeric", "float4", "float8"} {
		define("+(%s) %[1]s", name).derives(likeFirst).emits(keepsDigits("$1")).does(fn1(func(v types.Value) types.Value { return v })).safe()
	}
}

func defineIntegerArithmetic(t types.Type) {
	name := t.Kind.InternalName()
	checked := func(op func(a, b int64) (int64, bool), divides bool) Body {
		return func(_ *types.Env, args []types.Value) (types.Value, error) {
			if divides && args[1].Int() == 0 {
				return types.Null, errDivisionByZero
			}
			n, ok := op(args[0].Int(), args[1].Int())
			return integerValue(t, n, ok)
		}
	}
	binary := func(names, template string, r rule) entry {
		return define("%s(%s, %[2]s) %[2]s", names, name).emits(func(site *Site) string {
			site.bound(r(site.Args[0].shape(), site.Args[1].shape()).whole)
			return site.expand(template)
		})
	}
	binary("+", "($1 + $2)", sumRule).does(checked(addIntegers, false))
	binary("-", "($1 - $2)", sumRule).does(checked(subtractIntegers, false))
	binary("*", "($1 * $2)", productRule).does(checked(multiplyIntegers, false))
	binary("/", "($1 // $2)", quotientRule).does(checked(divideIntegers, true))
	// The engine takes the least integer modulo -1 for an overflow. The CASE folds away for a constant.
	binary("%, mod", "($1 % CASE WHEN $2 = -1 THEN CAST(1 AS $T) ELSE $2 END)", remainderRule).
		does(checked(func(a, b int64) (int64, bool) { return a % b, true }, true))
	if !t.Is(types.Int2) {
		define("gcd(%s, %[1]s) %[1]s", name).does(checked(greatestCommonDivisor, false))
		define("lcm(%s, %[1]s) %[1]s", name).does(checked(leastCommonMultiple, false))
	}
	define("-(%s) %[1]s", name).emits(keepsDigits("(- $1)")).
		does(try1(func(n int64) (types.Value, error) { return integerValue(t, -n, n != math.MinInt64) }))
	define("abs, @(%s) %[1]s", name).emits(keepsDigits("abs($1)")).
		does(try1(func(n int64) (types.Value, error) { return integerValue(t, max(n, -n), n != math.MinInt64) }))
}

func defineBitOperators(t types.Type) {
	name := t.Kind.InternalName()
	define("&(%s, %[1]s) %[1]s", name).sql("($1 & $2)").does(fn2(func(a, b int64) int64 { return a & b })).safe()
	define("|(%s, %[1]s) %[1]s", name).sql("($1 | $2)").does(fn2(func(a, b int64) int64 { return a | b })).safe()
	define("#(%s, %[1]s) %[1]s", name).sql("xor($1, $2)").does(fn2(func(a, b int64) int64 { return a ^ b })).safe()
	define("~(%s) %[1]s", name).sql("(~ $1)").does(fn1(func(n int64) int64 { return ^n })).safe()

	// As in PostgreSQL, the distance wraps around at the width of a machine register, and bits fall off the left.
	mask := int64(max(8*t.Size(), 32) - 1)
	define("<<(%s, int4) %[1]s", name).does(fn2(func(n, by int64) int64 { return wrap(t, n<<(by&mask)) })).safe()
	define(">>(%s, int4) %[1]s", name).sql(fmt.Sprintf("CAST($1 >> ($2 & %d) AS $T)", mask)).
		does(fn2(func(n, by int64) int64 { return n >> (by & mask) })).safe()
}

// widenFloats makes both operands double precision if one is real and the other is not.
func widenFloats(call *Call) {
	if call.Args[0].IsFloat() && call.Args[0] != call.Args[1] {
		call.Args[0], call.Args[1] = types.Of(types.Float8), types.Of(types.Float8)
	}
}

// defineFloatArithmetic leaves it to the Go body to judge an infinite or a zero result.
func defineFloatArithmetic(signature string) {
	binary := func(operator, doubtful string, op func(t types.Type, a, b float64) (types.Value, error)) {
		result := "($1 " + operator + " $2)"
		template := unless(strings.ReplaceAll(doubtful, "result", result), result)
		if operator == "*" || operator == "/" { // One test clears nearly every row.
			template = "CASE WHEN abs(" + result + ") BETWEEN 1e-300 AND 1e308 THEN " + result + strings.TrimPrefix(template, "CASE")
		}
		define("%s%s", operator, signature).sql(template).
			derives(func(call *Call, _ []Arg) (types.Type, error) {
				widenFloats(call)
				return call.Args[0], nil
			}).
			prepares(func(call *Call) Body {
				return try2(func(a, b float64) (types.Value, error) { return op(call.Result, a, b) })
			})
	}
	infinite := func(a, b float64) bool { return math.IsInf(a, 0) || math.IsInf(b, 0) }
	binary("+", "isinf(result)", func(t types.Type, a, b float64) (types.Value, error) {
		return floatValue(t, a+b, infinite(a, b), true)
	})
	binary("-", "isinf(result)", func(t types.Type, a, b float64) (types.Value, error) {
		return floatValue(t, a-b, infinite(a, b), true)
	})
	binary("*", "isinf(result) OR result = 0 AND $1 <> 0 AND $2 <> 0", func(t types.Type, a, b float64) (types.Value, error) {
		return floatValue(t, a*b, infinite(a, b), a == 0 || b == 0)
	})
	binary("/", "NOT isfinite(result) OR result = 0 AND $1 <> 0", func(t types.Type, a, b float64) (types.Value, error) {
		if b == 0 && !math.IsNaN(a) {
			return types.Null, errDivisionByZero
		}
		return floatValue(t, a/b, math.IsInf(a, 0), a == 0 || math.IsInf(b, 0))
	})
}
