package function

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/decimal"
)

// The limits that shape numeric results.
const (
	narrowDigits   = 18 // The engine holds a decimal of up to this many digits in 64 bits.
	quotientPlaces = types.BareScale
	usualPlaces    = 12
	fewestPlaces   = 6
)

// shape is how many digits a number has before and after its point.
type shape struct{ whole, places int }

// A rule gives the shape that holds every result of an operation on two shapes.
type rule func(a, b shape) shape

var (
	unionRule     rule = func(a, b shape) shape { return shape{max(a.whole, b.whole), max(a.places, b.places)} }
	sumRule       rule = func(a, b shape) shape { return shape{max(a.whole, b.whole) + 1, max(a.places, b.places)} }
	productRule   rule = func(a, b shape) shape { return shape{a.whole + b.whole, a.places + b.places} }
	quotientRule  rule = func(a, b shape) shape { return shape{a.whole + b.places, max(a.places, quotientPlaces)} }
	remainderRule rule = func(a, b shape) shape { return shape{min(a.whole, b.whole), max(a.places, b.places)} }
)

// resultType is the one rule for the type of a computed numeric.
//
// The result has the operation's shape if that has at most 38 digits. Otherwise it
// has 38, and gives up places to make room for whole digits. It keeps at least 12
// places, or 16 if an operand has that many, because the width of a computed or bare
// operand is a worst case that values seldom reach. Only the digits that the user
// stated, in declared types and constants, take it below that, and never below 6.
// A value that does not fit the result is an error.
func (r rule) resultType(a, b Arg) types.Type {
	needed := r(shapeOf(a.Type), shapeOf(b.Type))
	kept := usualPlaces
	if max(a.Type.Scale, b.Type.Scale) >= quotientPlaces {
		kept = quotientPlaces
	}
	stated := r(statedShape(a), statedShape(b))
	kept = min(kept, max(types.MaxPrecision-stated.whole, fewestPlaces))
	needed.places = min(needed.places, max(types.MaxPrecision-needed.whole, kept))
	return needed.numeric(a.Type, b.Type)
}

func (r rule) derive(call *Call, args []Arg) (types.Type, error) {
	return r.resultType(Arg{Type: call.Args[0], Constant: knownNumber(args[0])}, Arg{Type: call.Args[1], Constant: knownNumber(args[1])}), nil
}

// knownNumber returns the value of a constant integer or numeric, or nil.
func knownNumber(arg Arg) *types.Value {
	if !isExactNumber(arg.Type) || arg.Constant == nil || arg.Constant.IsNull() {
		return nil
	}
	return arg.Constant
}

func statedShape(arg Arg) shape {
	if value := knownNumber(arg); value != nil {
		d := decimalOf(arg.Type, *value)
		// Only a constant below one enlarges a quotient, and by no more than its leading zeros.
		return shape{max(d.Digits()-d.Scale, 0), max(d.Scale-d.Digits()+1, 0)}
	}
	if arg.Type.Is(types.Numeric) && arg.Type.Form == types.Declared {
		return shapeOf(arg.Type)
	}
	return shape{}
}

func shapeOf(t types.Type) shape {
	t = asDecimal(t)
	return shape{int(t.Precision) - int(t.Scale), int(t.Scale)}
}

// numeric returns the type of shape s, or as much of it as 38 digits hold. It
// prints without trailing zeros if one of the operands does.
func (s shape) numeric(operands ...types.Type) types.Type {
	form := types.Derived
	for _, t := range operands {
		if t.Form == types.Trimmed {
			form = types.Trimmed
		}
	}
	return types.Decimal(min(max(s.whole+s.places, 1), types.MaxPrecision), s.places, form)
}

func isExactNumber(t types.Type) bool { return t.IsInteger() || t.Is(types.Numeric) }

var integerDigits = [...]int{types.Int2: 5, types.Int4: 10, types.Int8: 19}

// asDecimal returns the numeric type that holds an integer type; any other is unchanged.
func asDecimal(t types.Type) types.Type {
	if t.Element().IsInteger() {
		t.Kind, t.Precision, t.Form = types.Numeric, uint8(integerDigits[t.Kind]), types.Derived
	}
	return t
}

// decimalOf reads an integer or a numeric.
func decimalOf(t types.Type, v types.Value) decimal.Decimal { return decimalAt(int(t.Scale), v) }

func decimalAt(scale int, v types.Value) decimal.Decimal {
	high, low := v.Int128()
	return decimal.Decimal{High: high, Low: low, Scale: scale}
}

// numericValue turns the outcome of a decimal operation at t's scale into a value of t.
func numericValue(t types.Type, d decimal.Decimal, ok bool) (types.Value, error) {
	if !ok || !d.Fits(int(t.Precision)) {
		return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "the value does not fit numeric(%d,%d)", t.Precision, t.Scale).
			WithDetail("That type holds %d digits before the point.", t.Precision-t.Scale)
	}
	return types.NewInt128(d.High, d.Low), nil
}

// digits bounds the digits of an integer's or a numeric's unscaled value, by all that is known of it.
func (o Operand) digits() int {
	digits := int(asDecimal(o.Type).Precision)
	if o.Constant != nil {
		return max(decimalOf(o.Type, *o.Constant).Digits(), 1)
	}
	if o.Digits > 0 {
		return min(digits, o.Digits)
	}
	return digits
}

// shape bounds the operand's value. Whole digits are negative if it has zeros after the point.
func (o Operand) shape() shape { return shape{o.digits() - int(o.Type.Scale), int(o.Type.Scale)} }

func decimalSQL(sql string, precision, scale int) string {
	return castSQL(sql, fmt.Sprintf("DECIMAL(%d,%d)", precision, scale))
}

// narrowAt returns the operand as a 64-bit engine decimal of a scale at which it is known to fit one.
func (o Operand) narrowAt(scale int) string {
	if o.Narrow && int(o.Type.Scale) == scale {
		return o.SQL
	}
	if o.Constant != nil { // The fewer its digits, the fewer overflow checks the engine makes.
		return decimalSQL(o.SQL, min(max(o.shape().whole, 1)+scale, narrowDigits), scale)
	}
	return decimalSQL(o.SQL, narrowDigits, scale)
}

// addend is narrowAt in a type with a digit to spare, because the engine gives a sum one
// more than its operands. The cast is free for a column that has the type already.
func (o Operand) addend(scale int) string {
	precision := min(shapeOf(o.Type).whole+scale, narrowDigits-1)
	if needed := max(o.shape().whole, 0) + scale; o.Constant != nil || needed > precision {
		precision = needed
	}
	return decimalSQL(o.SQL, max(precision, 1), scale)
}

// wide returns the operand as a 128-bit engine decimal, at its own scale.
func (o Operand) wide() string { return decimalSQL(o.SQL, types.MaxPrecision, int(o.Type.Scale)) }

// Narrowed returns o in 64 bits if it is a numeric that is known to fit. A CASE or
// COALESCE whose branches are all narrow is narrow too.
func Narrowed(o Operand) Operand {
	if o.Type.Is(types.Numeric) && isNarrow(o.digits(), int(o.Type.Scale)) {
		o.SQL, o.Digits, o.Narrow = o.narrowAt(int(o.Type.Scale)), o.digits(), true
	}
	return o
}

func isNarrow(digits, scale int) bool { return digits <= narrowDigits && scale < narrowDigits }

// bound records that the site's result has at most that many digits.
func (s *Site) bound(digits int) {
	s.Digits = min(max(digits, 1), int(asDecimal(s.Call.Result).Precision))
}

// boundLike records that the site's result is one of the operands' values, or its negation.
func (s *Site) boundLike(operands ...Operand) {
	if !isExactNumber(s.Call.Result) {
		return
	}
	digits, narrow := 0, s.Call.Result.Is(types.Numeric)
	for _, o := range operands {
		digits, narrow = max(digits, o.digits()), narrow && o.Narrow
	}
	s.bound(digits)
	s.Narrow = narrow
}

// powerOfTen returns 10^n as an exact engine literal.
func powerOfTen(n int) string {
	if n < 0 {
		return decimalSQL("'0."+strings.Repeat("0", -n-1)+"1'", -n, -n)
	}
	return "1" + strings.Repeat("0", n)
}

// reaches returns SQL that tests whether an operand has more than that many digits.
func reaches(o Operand, digits int) string {
	scale := int(o.Type.Scale)
	return fmt.Sprintf("abs(%s) >= %s", o.wide(), decimalSQL(powerOfTen(digits-scale), types.MaxPrecision, scale))
}

// onceOperands is [Once] for a build that needs what is known of the operands.
func onceOperands(operands []Operand, build func(operands []Operand) string) string {
	return Once(operands, func(sql []string) string {
		bound := make([]Operand, len(operands))
		for i, o := range operands {
			bound[i] = o
			bound[i].SQL = sql[i]
		}
		return build(bound)
	})
}

// alignedSQL emits +, - or %, which the engine does at the greater of the two scales.
func alignedSQL(operator string, r rule) func(*Site) string {
	return func(site *Site) string {
		a, b, scale := site.Args[0], site.Args[1], int(site.Call.Result.Scale)
		result, operands := r(a.shape(), b.shape()), unionRule(a.shape(), b.shape())
		site.bound(max(result.whole+oneIf(scale < result.places), 0) + scale)
		switch {
		case scale < result.places:
			return site.callback()
		case isNarrow(max(result.whole, operands.whole)+scale, scale):
			site.Narrow = true
			return "(" + a.addend(scale) + " " + operator + " " + b.addend(scale) + ")"
		}
		return onceOperands(site.Args, func(args []Operand) string {
			sql := "(" + decimalSQL(args[0].SQL, types.MaxPrecision, scale) + " " + operator + " " + decimalSQL(args[1].SQL, types.MaxPrecision, scale) + ")"
			// The operand with fewer places may not fit at that scale, even where the result does.
			for _, o := range args {
				if limit := types.MaxPrecision - scale + int(o.Type.Scale); o.digits() > limit {
					return "CASE WHEN " + reaches(o, limit) + " THEN " + site.callbackOn(sqlOf(args)) + " ELSE " + sql + " END"
				}
			}
			return sql
		})
	}
}

func productSQL(site *Site) string {
	a, b, scale := site.Args[0], site.Args[1], int(site.Call.Result.Scale)
	dropped := int(a.Type.Scale) + int(b.Type.Scale) - scale
	site.bound(a.digits() + b.digits() - dropped + oneIf(dropped > 0))
	if dropped > 0 { // Dropping places is a division; see quotientSQL.
		return site.callback()
	}
	product := exactProduct(a, b)
	site.Narrow = product.Narrow
	return product.SQL
}

// exactProduct multiplies numerics whose scales come to at most 38, and keeps all places.
func exactProduct(a, b Operand) Operand {
	s := productRule(a.shape(), b.shape())
	product := Operand{Type: s.numeric(), Digits: a.digits() + b.digits()}
	if product.Narrow = isNarrow(product.Digits, s.places); product.Narrow {
		product.SQL = "(" + Narrowed(a).SQL + " * " + Narrowed(b).SQL + ")"
	} else {
		product.SQL = "(" + a.wide() + " * " + b.wide() + ")"
	}
	return product
}

// quotientSQL leaves to the engine only what needs no division of 128-bit integers.
// It does those bit by bit, which takes 1.5 to 8 times as long as a callback.
func quotientSQL(site *Site) string {
	a, b, scale := site.Args[0], site.Args[1], int(site.Call.Result.Scale)
	scaleA, scaleB := int(a.Type.Scale), int(b.Type.Scale)
	shift := scale - scaleA + scaleB
	site.bound(a.digits() + max(shift, 0))
	if factor, ok := reciprocal(b); ok && scaleA+int(factor.Type.Scale) <= scale {
		return castSQL(exactProduct(a, factor).SQL, site.Call.Result.Engine())
	}
	if shift < 0 || !isNarrow(max(a.digits()+max(shift, scaleA), b.digits()+scaleB), max(scale, scaleA, scaleB)) {
		return site.callback()
	}
	site.Narrow = true
	return onceOperands(site.Args, func(args []Operand) string {
		// With half of the divisor added, the engine's truncation rounds half away from zero.
		quotient := fmt.Sprintf("(%s * %s + sign(%[1]s) * (abs(%[3]s) >> 1)) // %[3]s", unscaledSQL(args[0]), powerOfTen(shift), unscaledSQL(args[1]))
		return "(" + decimalSQL(quotient, narrowDigits, 0) + " * " + powerOfTen(-scale) + ")"
	})
}

// shortenedInGo emits a call that drops places from a 128-bit numeric, which is a division; see quotientSQL.
func (s *Site) shortenedInGo(digits int) string {
	scale := int(s.Call.Result.Scale)
	if s.Narrow = s.Call.Result.Is(types.Numeric) && isNarrow(digits, scale); s.Narrow {
		return decimalSQL(s.callback(), narrowDigits, scale)
	}
	return s.callback()
}

// reciprocal returns one over a constant, such as 100 or 2.5, for which that is exact.
func reciprocal(o Operand) (Operand, bool) {
	if o.Constant == nil || decimalOf(o.Type, *o.Constant).Sign() == 0 {
		return o, false
	}
	one, divisor := decimal.New(1, 0), decimalOf(o.Type, *o.Constant)
	factor, ok := one.Quo(divisor, quotientPlaces)
	if product, _ := factor.Mul(divisor, types.MaxPrecision-1); !ok || divisor.Scale+quotientPlaces >= types.MaxPrecision || product.Cmp(one) != 0 {
		return o, false
	}
	factor, _ = factor.Rescale(factor.MinScale())
	t, v := types.Decimal(max(factor.Digits(), factor.Scale), factor.Scale, types.Derived), types.NewInt128(factor.High, factor.Low)
	return Operand{SQL: types.Literal(t, v), Type: t, Constant: &v}, true
}

// unscaledSQL returns a numeric's digits as a BIGINT. Its digits and its scale must come to at most 18.
func unscaledSQL(o Operand) string {
	scale := int(o.Type.Scale)
	return castSQL(o.narrowAt(scale)+" * "+decimalSQL(powerOfTen(scale), scale+1, 0), "BIGINT")
}

// decimalOp is an operation of package decimal.
type decimalOp func(a, b decimal.Decimal, scale int) (decimal.Decimal, bool)

func (op decimalOp) body(call *Call) Body {
	// Copying the types for each row would cost as much as the arithmetic.
	left, right, scale, precision := int(call.Args[0].Scale), int(call.Args[1].Scale), int(call.Result.Scale), int(call.Result.Precision)
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		d, ok := op(decimalAt(left, args[0]), decimalAt(right, args[1]), scale)
		if ok && d.Fits(precision) {
			return types.NewInt128(d.High, d.Low), nil
		}
		return numericValue(call.Result, d, ok)
	}
}

func (op decimalOp) dividingBody(call *Call) Body {
	body := op.body(call)
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		if decimalAt(0, args[1]).Sign() == 0 {
			return types.Null, errDivisionByZero
		}
		return body(env, args)
	}
}

var errDivisionByZero = sqlerr.New(sqlerr.DivisionByZero, "division by zero")

// likeFirst derives the type of the first argument, without modifiers.
func likeFirst(call *Call, _ []Arg) (types.Type, error) { return unmodified(call.Args[0]), nil }

// keepsDigits emits a template whose result has the digits of its first argument.
func keepsDigits(template string) func(*Site) string {
	return func(site *Site) string {
		site.boundLike(site.Args[0])
		return site.expand(template)
	}
}

func decimalUnary(op func(decimal.Decimal) decimal.Decimal) Body {
	return fn1(func(v types.Value) types.Value {
		d := op(decimalOf(types.Type{}, v))
		return types.NewInt128(d.High, d.Low)
	})
}

func init() {
	const binary = "(numeric, numeric) numeric"
	define("+" + binary).derives(sumRule.derive).emits(alignedSQL("+", sumRule)).prepares(decimalOp(decimal.Decimal.Add).body).safeIf(unsaturated)
	define("-" + binary).derives(sumRule.derive).emits(alignedSQL("-", sumRule)).prepares(decimalOp(decimal.Decimal.Sub).body).safeIf(unsaturated)
	define("*" + binary).derives(productRule.derive).emits(productSQL).prepares(decimalOp(decimal.Decimal.Mul).body).safeIf(unsaturated)
	define("/" + binary).derives(quotientRule.derive).emits(quotientSQL).prepares(decimalOp(decimal.Decimal.Quo).dividingBody)
	define("%s, mod"+binary, "%").derives(remainderRule.derive).emits(alignedSQL("%", remainderRule)).prepares(decimalOp(decimal.Decimal.Rem).dividingBody)
	define("div" + binary).prepares(decimalOp(decimal.Decimal.QuoInteger).dividingBody).
		derives(func(call *Call, _ []Arg) (types.Type, error) {
			return shape{whole: quotientRule(shapeOf(call.Args[0]), shapeOf(call.Args[1])).whole}.numeric(), nil
		})

	define("-(numeric) numeric").derives(likeFirst).emits(keepsDigits("(- $1)")).does(decimalUnary(decimal.Decimal.Neg)).safe()
	define("abs, @(numeric) numeric").derives(likeFirst).emits(keepsDigits("abs($1)")).does(decimalUnary(decimal.Decimal.Abs)).safe()
}

// unsaturated reports whether the result type holds every result of the call.
func unsaturated(call *Call) bool { return call.Result.Precision < types.MaxPrecision }
