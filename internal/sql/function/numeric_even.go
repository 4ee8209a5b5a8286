package function

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/decimal"
)

// The entries that round halves to the even digit.
const (
	// DivideEven gives a quotient only as many places as one of its operands has.
	DivideEven = "divide_even"
	// RoundEven converts a numeric or a float to the numeric type that its caller sets as the result.
	RoundEven = "round_even"
)

func init() {
	extend(DivideEven + "(numeric, numeric) numeric").emits(evenQuotientSQL).prepares(decimalOp(decimal.Decimal.QuoEven).dividingBody).
		derives(func(call *Call, _ []Arg) (types.Type, error) {
			a, b := shapeOf(call.Args[0]), shapeOf(call.Args[1])
			return shape{a.whole + b.places, max(a.places, b.places)}.numeric(), nil
		})
	cents := fixedResult(types.Decimal(narrowDigits, 2, types.Declared))
	extend(RoundEven + "(float8) numeric").derives(cents).prepares(floatAsDecimal)
	extend(RoundEven + "(numeric) numeric").derives(cents).emits(roundEvenSQL).prepares(func(call *Call) Body {
		return try1(func(v types.Value) (types.Value, error) {
			d, ok := decimalOf(call.Args[0], v).QuoEven(decimal.New(1, 0), int(call.Result.Scale))
			return numericValue(call.Result, d, ok)
		})
	})
}

// evenQuotientSQL leaves to the engine what it can divide in 64 bits, as quotientSQL does.
func evenQuotientSQL(site *Site) string {
	a, b, scale := site.Args[0], site.Args[1], int(site.Call.Result.Scale)
	scaleA, scaleB := int(a.Type.Scale), int(b.Type.Scale)
	shift := scale - scaleA + scaleB
	site.bound(a.digits() + shift)
	if !isNarrow(max(a.digits()+max(shift, scaleA), b.digits()+scaleB), scale) {
		return site.callback()
	}
	site.Narrow = true
	return onceOperands(site.Args, func(args []Operand) string {
		dividend := "(" + unscaledSQL(args[0]) + " * " + powerOfTen(shift) + ")"
		// An odd quotient tips a remainder of exactly a half.
		quotient := fmt.Sprintf("%s // %s + CAST(2 * abs(%[1]s %% %[2]s) + ((%[1]s // %[2]s) & 1) > abs(%[2]s) AS BIGINT) * sign(%[1]s) * sign(%[2]s)",
			dividend, unscaledSQL(args[1]))
		return "(" + decimalSQL(quotient, narrowDigits, 0) + " * " + powerOfTen(-scale) + ")"
	})
}

// roundEvenSQL cuts off a half that follows an even digit, and leaves the rest to the cast.
func roundEvenSQL(site *Site) string {
	o, scale := Narrowed(site.Args[0]), int(site.Call.Result.Scale)
	if int(o.Type.Scale) <= scale {
		return exactCastSQL(site)
	}
	if !o.Narrow {
		return site.callback()
	}
	site.bound(max(o.shape().whole, 0) + 1 + scale)
	site.Narrow = site.Call.Result.Precision <= narrowDigits
	constant := func(digit string, places int) string {
		return decimalSQL("'"+strings.Replace(strings.Repeat("0", places)+digit, "0", "0.", 1)+"'", narrowDigits, int(o.Type.Scale))
	}
	return Once([]Operand{o}, func(sql []string) string {
		return castSQL(fmt.Sprintf("CASE WHEN abs(%s %% %s) = %s THEN CAST(trunc(%[1]s, %[4]d) AS DECIMAL(%d,%d)) ELSE %[1]s END",
			sql[0], constant("2", scale), constant("5", scale+1), scale, narrowDigits, o.Type.Scale), site.Call.Result.Engine())
	})
}

// floatAsDecimal rounds the exact value of a float.
func floatAsDecimal(call *Call) Body {
	return try1(func(f float64) (types.Value, error) {
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return convertNumber(call.Args[0], call.Result, types.NewFloat(f))
		}
		return types.ParseText(call.Result, strconv.FormatFloat(f, 'f', int(call.Result.Scale), 64), nil)
	})
}
