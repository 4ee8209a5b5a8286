package function

import (
	"math"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	degree        = math.Pi / 180
	outsideDomain = "the argument is outside the function's domain"
)

// domain is the arguments that a function refuses, as a test for the engine and one for Go.
type domain struct {
	sql      string
	excludes func(float64) bool
}

var (
	anyFloat  = domain{}
	finite    = domain{"isinf($1)", func(x float64) bool { return math.IsInf(x, 0) }}
	withinOne = domain{"abs($1) > 1 AND NOT isnan($1)", func(x float64) bool { return math.Abs(x) > 1 }}
	fromOne   = domain{"$1 < 1", func(x float64) bool { return x < 1 }}
)

// define adds a function of one float8 on the domain.
func (d domain) define(names, sql string, f func(float64) float64) {
	e := define("%s(float8) float8", names).approximate()
	if d.excludes == nil {
		e.sql(sql).does(fn1(f)).safe()
		return
	}
	e.sql("CASE WHEN " + d.sql + " THEN " + Raise(sqlerr.NumericValueOutOfRange, outsideDomain) + " ELSE " + sql + " END").
		does(try1(func(x float64) (float64, error) {
			if d.excludes(x) {
				return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, outsideDomain)
			}
			return f(x), nil
		}))
}

func defineTrigonometry() {
	anyFloat.define("cbrt, ||/", "cbrt($1)", math.Cbrt)
	finite.define("sin", "sin($1)", math.Sin)
	finite.define("cos", "cos($1)", math.Cos)
	finite.define("tan", "tan($1)", math.Tan)
	finite.define("cot", "cot($1)", func(x float64) float64 { return 1 / math.Tan(x) })
	withinOne.define("asin", "asin($1)", arcsine)
	withinOne.define("acos", "acos($1)", arccosine)
	anyFloat.define("atan", "atan($1)", math.Atan)
	anyFloat.define("sinh", "sinh($1)", math.Sinh)
	anyFloat.define("cosh", "cosh($1)", math.Cosh)
	anyFloat.define("tanh", "tanh($1)", math.Tanh)
	anyFloat.define("asinh", "asinh($1)", math.Asinh)
	fromOne.define("acosh", "acosh($1)", math.Acosh)
	withinOne.define("atanh", "atanh($1)", math.Atanh)
	define("atan2(float8, float8) float8").sql("atan2($1, $2)").does(fn2(arctangent2)).approximate().safe()

	defineAngleConversion("radians", "*", func(x float64) float64 { return x * degree })
	defineAngleConversion("degrees", "/", func(x float64) float64 { return x / degree })
	defineInDegrees()
}

// Go's own inverses lose digits near 1, which these forms keep.
func arcsine(x float64) float64   { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }
func arccosine(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) }

// arctangent2 has the sign of y, which Go's loses where y / x underflows.
func arctangent2(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

func defineAngleConversion(name, operator string, convert func(float64) float64) {
	t, factor := types.Of(types.Float8), types.NewFloat(degree)
	define("%s(float8) float8", name).
		emits(func(site *Site) string {
			return site.apply(operator, site.Args[0], Operand{SQL: types.Literal(t, factor), Type: t, Constant: &factor}).SQL
		}).
		does(try1(func(x float64) (types.Value, error) { return floatValue(t, convert(x), math.IsInf(x, 0), x == 0) }))
}

// In degrees the angles that have a simple sine give it exactly, as scaling by the value at 30 or 60 ensures.
func defineInDegrees() {
	const firstQuadrant = "invoke(lambda q: CASE WHEN q <= 30 THEN sin(radians(q)) / sin(radians(30)) / 2 " +
		"ELSE 1 - (1 - cos(radians(90 - q))) / (1 - cos(radians(60))) / 2 END, ANGLE)"
	const reduced = "least(abs($1) % 360, 360 - abs($1) % 360)"
	sine := "(" + strings.Replace(firstQuadrant, "ANGLE", "least("+reduced+", 180 - "+reduced+")", 1) + " * sign($1) * sign(180 - abs($1) % 360) + 0)"
	cosine := "(" + strings.Replace(firstQuadrant, "ANGLE", "abs(90 - "+reduced+")", 1) + " * sign(90 - " + reduced + ") + 0)"
	finite.define("sind", sine, sineOfDegrees)
	finite.define("cosd", cosine, cosineOfDegrees)
	finite.define("tand", sine+" / "+cosine, func(x float64) float64 { return sineOfDegrees(x) / cosineOfDegrees(x) })
	finite.define("cotd", cosine+" / "+sine, func(x float64) float64 { return cosineOfDegrees(x) / sineOfDegrees(x) })

	const inverse = "sign($1) * CASE WHEN abs($1) <= 0.5 THEN asin(abs($1)) / asin(0.5) * 30 ELSE 90 - acos(abs($1)) / acos(0.5) * 60 END"
	withinOne.define("asind", inverse, arcsineInDegrees)
	withinOne.define("acosd", "CASE WHEN $1 > 0.5 THEN acos($1) / acos(0.5) * 60 ELSE 90 - "+inverse+" END", func(x float64) float64 {
		if x > 0.5 {
			return arccosine(x) / arccosine(0.5) * 60
		}
		return 90 - arcsineInDegrees(x)
	})
	anyFloat.define("atand", "(atan($1) / atan(1) * 45)", func(x float64) float64 { return math.Atan(x) / math.Atan(1) * 45 })
	define("atan2d(float8, float8) float8").sql("(atan2($1, $2) / atan(1) * 45)").approximate().safe().
		does(fn2(func(y, x float64) float64 { return arctangent2(y, x) / math.Atan(1) * 45 }))
}

func firstQuadrantSine(angle float64) float64 {
	if angle <= 30 {
		return math.Sin(angle*degree) / math.Sin(30*float64(degree)) / 2
	}
	return 1 - (1-math.Cos((90-angle)*degree))/(1-math.Cos(60*float64(degree)))/2
}

func cosineOfDegrees(x float64) float64 {
	angle := math.Abs(math.Remainder(x, 360))
	return math.Copysign(firstQuadrantSine(math.Abs(90-angle)), 90-angle)
}

func sineOfDegrees(x float64) float64 {
	angle := math.Remainder(x, 360)
	size := firstQuadrantSine(min(math.Abs(angle), 180-math.Abs(angle)))
	if size == 0 {
		return 0
	}
	return math.Copysign(size, angle)
}

func arcsineInDegrees(x float64) float64 {
	if math.Abs(x) <= 0.5 {
		return arcsine(x) / arcsine(0.5) * 30
	}
	return math.Copysign(90-arccosine(math.Abs(x))/arccosine(0.5)*60, x)
}
