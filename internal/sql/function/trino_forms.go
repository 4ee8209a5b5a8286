package function

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// Files are initialised in the order of their names, so this follows the definitions to which it adds.
func init() {
	trinoComparisons()
	trinoArithmetic()
	trinoText()
	trinoTimes()
	trinoAggregates()
}

func trinoComparisons() {
	for operator := range comparisons {
		for _, f := range overloads[operator] {
			f.trino = func(site *Site) string { return trinoComparison(site, operator) }
		}
	}
	inTrino(func(site *Site) string {
		equal := trinoComparison(site, "=")
		return when(equal != "", "CASE WHEN "+equal+site.filled(" THEN NULL ELSE CAST($1 AS $T) END"))
	}, "nullif(anyelement, anyelement)")
	for _, name := range []string{"greatest", "least"} { // Trino's give NULL if any argument is.
		inTrino(func(site *Site) string {
			return when(len(site.Args) == 2 && TrinoCompares(site.Call.Result), site.filled("CAST(coalesce("+name+"($1, $2), $1, $2) AS $T)"))
		}, name+"(anyelement, anyelement...)")
	}
}

func trinoComparison(site *Site, operator string) string {
	a, b := site.Args[0], site.Args[1]
	switch {
	case a.Type.IsFloat() && operator == "=" && a.Constant == nil && b.Constant == nil: // Trino could not join on what follows by hashing.
		return ""
	case a.Type.IsFloat(): // NaN equals itself, and is greater than every number. The sums keep -0 from being taken for a bound.
		return site.filled(fmt.Sprintf("IF(is_nan($1) OR is_nan($2), is_nan($1) %s is_nan($2), $1 + 0e0 %[1]s $2 + 0e0)", operator))
	case a.Type.Is(types.Numeric) || b.Type.Is(types.Numeric):
		if common := unionRule(shapeOf(a.Type), shapeOf(b.Type)); common.whole+common.places > types.MaxPrecision {
			a.SQL, b.SQL = decimalSQL(a.SQL, types.MaxPrecision, common.places), decimalSQL(b.SQL, types.MaxPrecision, common.places)
		}
	}
	return "(" + a.SQL + " " + operator + " " + b.SQL + ")"
}

func trinoArithmetic() {
	for _, t := range integerTypes {
		one, two := "("+t.Kind.InternalName()+")", fmt.Sprintf("(%s, %[1]s)", t.Kind.InternalName())
		for _, operator := range []string{"+", "-", "*", "%"} {
			inTrino(trinoForm("($1 "+operator+" $2)"), operator+two)
		}
		// Trino's own division lets the least integer over -1 overflow.
		inTrino(func(site *Site) string {
			if constantAtLeast(site.Args[1], 0) {
				return site.filled("($1 / $2)")
			}
			return site.filled("IF($2 = -1, - $1, $1 / $2)")
		}, "/"+two)
		for operator, name := range map[string]string{"&": "and", "|": "or", "#": "xor"} {
			inTrino(trinoForm("CAST(bitwise_"+name+"($1, $2) AS $T)"), operator+two)
		}
		inTrino(trinoForm("CAST(bitwise_not($1) AS $T)"), "~"+one)
	}
	for _, name := range []string{"int2", "int4", "int8", "numeric", "float4", "float8"} {
		inTrino(trinoForm("(- $1)"), "-("+name+")")
		inTrino(trinoForm("abs($1)"), "abs("+name+")")
	}
	for operator, doubtful := range map[string]string{
		"+": "is_infinite($R)", "-": "is_infinite($R)",
		"*": "is_infinite($R) OR $R = 0 AND $1 <> 0 AND $2 <> 0", "/": "NOT is_finite($R) OR $R = 0 AND $1 <> 0",
	} {
		template := strings.ReplaceAll(failingIf(doubtful, "$R"), "$R", "($1 "+operator+" $2)")
		inTrino(trinoForm(template), operator+"(float4, float4)", operator+"(float4, float8)", operator+"(float8, float4)", operator+"(float8, float8)")
	}

	// Trino keeps every place of these, or fails, and its cast rounds half away from zero.
	for _, operator := range []string{"+", "-", "*"} {
		inTrino(func(site *Site) string {
			fits := operator != "*" || site.Args[0].Type.Scale+site.Args[1].Type.Scale <= types.MaxPrecision
			return when(fits, site.filled("CAST($1 "+operator+" $2 AS $T)"))
		}, operator+"(numeric, numeric)")
	}
	inTrino(func(site *Site) string { return trinoQuotient(site.Args[0], site.Args[1], site.Call.Result) }, "/(numeric, numeric)")
	inTrino(trinoForm("CAST($1 AS $T)"), "round(numeric)")
	inTrino(func(site *Site) string {
		return when(constantAtLeast(site.Args[1], 0) && site.Args[1].Constant.Int() == int64(site.Call.Result.Scale), site.filled("CAST($1 AS $T)"))
	}, "round(numeric, int4)")
	for name, trino := range map[string]string{"trunc": "truncate", "ceil": "ceiling", "floor": "floor", "sign": "sign"} {
		inTrino(trinoForm("CAST("+trino+"($1) AS $T)"), name+"(numeric)")
	}
}

// trinoQuotient relies on Trino's rounding once, half away from zero, to the places of the operand that has more.
func trinoQuotient(a, b Operand, result types.Type) string {
	scale := int(result.Scale)
	return when(max(a.Type.Scale, b.Type.Scale) <= result.Scale,
		castSQL(decimalSQL(a.SQL, types.MaxPrecision, scale)+" / "+b.SQL, TrinoType(result)))
}

func trinoCast(site *Site) string {
	from, to := site.Args[0].Type, site.Call.Result
	template := ""
	switch zoned := from.Is(types.Timestamptz) || to.Is(types.Timestamptz); {
	case from.IsString() && to.IsString(), to.IsString() && (from.IsInteger() || from.Is(types.Bool) || from.Is(types.Date)):
		template = trinoStringCast(from, to, site.Call.Func.id == cutting)
	case unchanged(from, to), isExactNumber(from) && isExactNumber(to), from.Is(types.Bool) && to.Is(types.Int4),
		(from.IsInteger() || from.Is(types.Float4)) && to.Is(types.Float8):
		template = "CAST($1 AS $T)"
	case from.Is(types.Numeric) && to.Is(types.Float8):
		template = "CAST(CAST($1 AS VARCHAR) AS $T)" // The direct cast would round twice.
	case to.SecondDigits != 0, zoned && !inUTC(site.Env):
	case (isLocal(from) || from.Is(types.Timestamptz)) && (isLocal(to) || to.Is(types.Timestamptz)):
		template = "CAST($1 AS $T)"
	}
	return site.filled(template)
}

func trinoStringCast(from, to types.Type, cuts bool) string {
	text := "$1"
	switch {
	case unchanged(from, to):
		return text
	case !from.IsString():
		text = "CAST($1 AS VARCHAR)"
	}
	if cuts {
		text = fmt.Sprintf("substring(%s, 1, %d)", text, to.Length)
	} else if to.Length > 0 {
		text = failingIf(fmt.Sprintf("length(%s) > %d", text, to.Length), text)
	}
	if to.Is(types.Char) {
		text = "rtrim(" + text + ", ' ')"
	}
	return text
}

// recentLetters are those whose case depends on the version of Unicode, from 13 on.
const recentLetters = `'[\x{19B}\x{264}\x{1C89}\x{1C8A}\x{2C2F}\x{2C5F}\x{A7C0}-\x{A7DC}\x{10570}-\x{105BC}\x{10D50}-\x{10D85}\x{16EA0}-\x{16ED3}]'`

func trinoCaseChange(name string) string {
	return failingIf("length($1) < length(to_utf8($1)) AND regexp_like($1, "+recentLetters+")", name+"($1)")
}

func trinoText() {
	for signature, template := range map[string]string{
		"length(text)": "CAST(length($1) AS $T)", "octet_length(text)": "CAST(length(to_utf8($1)) AS $T)", "octet_length(bytea)": "CAST(length($1) AS $T)",
		"||(text, text)": "($1 || $2)", "||(bytea, bytea)": "($1 || $2)", "reverse(text)": "reverse($1)",
		"strpos(text, text)": "CAST(strpos($1, $2) AS $T)", "starts_with(text, text)": "starts_with($1, $2)",
		"btrim(text)": "trim($1, ' ')", "ltrim(text)": "ltrim($1, ' ')", "rtrim(text)": "rtrim($1, ' ')",
		"upper(text)": trinoCaseChange("upper"), "lower(text)": trinoCaseChange("lower"), "md5(text)": "lower(to_hex(md5(to_utf8($1))))",
	} {
		inTrino(trinoForm(template), signature)
	}
	// Trino counts a negative place from the end, and finds an empty string between all characters.
	inTrino(func(site *Site) string {
		return when(constantAtLeast(site.Args[1], 1) && constantAtLeast(site.Args[2], 0), site.filled("substring($1, $2, $3)"))
	}, "substring(text, int4, int4)")
	inTrino(trinoForm("substring($1, greatest($2, 1))"), "substring(text, int4)")
	inTrino(func(site *Site) string {
		return when(constantAtLeast(site.Args[1], 0), site.filled("substring($1, 1, $2)"))
	}, "left(text, int4)")
	inTrino(func(site *Site) string {
		sought, _ := constantText(site.Args[1].Constant)
		return when(sought != "", site.filled("replace($1, $2, $3)"))
	}, "replace(text, text, text)")
	inTrino(func(site *Site) string { return trinoPadded(site.Args[0]) }, Padded+"(bpchar)")
	for _, not := range []string{"", "!"} {
		inTrino(func(site *Site) string { return trinoLike(site, not != "") }, not+"~~(text, text)", not+"~~(bpchar, text)")
	}
}

func trinoPadded(o Operand) string {
	if !o.Type.Is(types.Char) || o.Type.Length == 0 {
		return o.SQL
	}
	return paddedSQL(o.SQL, o.Type)
}

func trinoLike(site *Site, negated bool) string {
	subject, constant := site.Args[0].SQL, site.Args[1].Constant
	if !isSoundLike(constant) {
		return ""
	}
	if !ignoresPadding(constant.Str()) {
		subject = trinoPadded(Operand{SQL: subject, Type: site.Call.Args[0]})
	}
	var pattern strings.Builder // Trino lets only these three characters be escaped.
	for rest := constant.Str(); rest != ""; rest = rest[1:] {
		if rest[0] == '\\' {
			rest = rest[1:]
			pattern.WriteString(when(strings.ContainsAny(rest[:1], `%_\`), `\`))
		}
		pattern.WriteByte(rest[0])
	}
	return "(" + subject + when(negated, " NOT") + " LIKE " + trinoString(pattern.String()) + ` ESCAPE '\')`
}

// inUTC reports whether a session's time zone is the only one whose rules Trino is sure to share.
func inUTC(env *types.Env) bool { return strings.EqualFold(env.Zone.String(), "UTC") }

var (
	trinoFields = map[chrono.Unit]string{
		chrono.Minutes: "minute($2)", chrono.Hours: "hour($2)", chrono.Days: "day($2)", chrono.Weeks: "week($2)", chrono.Months: "month($2)",
		chrono.Quarters: "quarter($2)", chrono.Years: "year($2)", chrono.DayOfWeek: "day_of_week($2) % 7", chrono.ISODayOfWeek: "day_of_week($2)",
		chrono.DayOfYear: "day_of_year($2)",
	}
	trinoTruncations = map[chrono.Unit]string{
		chrono.Minutes: "minute", chrono.Hours: "hour", chrono.Days: "day", chrono.Weeks: "week", chrono.Months: "month",
		chrono.Quarters: "quarter", chrono.Years: "year",
	}
)

// inOrdinaryYears gives up on a computed date or timestamp that Trino would not hold; see [TrinoHolds].
func inOrdinaryYears(template string) string {
	return failingIf("year("+template+") NOT BETWEEN 1 AND 9999", template)
}

func trinoTimes() {
	// unitIn returns the unit that a call names, or 0 if it names none that Trino would count alike.
	unitIn := func(site *Site) chrono.Unit {
		name, _ := constantText(site.Args[0].Constant)
		unit, t := chrono.UnitNamed(name), site.Args[1].Type
		if t.Is(types.Timestamptz) && !inUTC(site.Env) || t.Is(types.Date) && unit < chrono.Days {
			return 0
		}
		return unit
	}
	for _, name := range []string{"date", "timestamp", "timestamptz"} {
		inTrino(func(site *Site) string {
			field := trinoFields[unitIn(site)]
			return when(field != "", site.filled("CAST("+field+" AS $T)"))
		}, "extract(text, "+name+")", "date_part(text, "+name+")")
		inTrino(func(site *Site) string {
			unit := trinoTruncations[unitIn(site)]
			sound := unit != "" && (!site.Call.Result.Is(types.Timestamptz) || inUTC(site.Env))
			return when(sound, site.filled("date_trunc('"+unit+"', CAST($2 AS $T))"))
		}, "date_trunc(text, "+name+")")
	}
	inTrino(trinoForm("CAST(date_diff('day', $2, $1) AS $T)"), "-(date, date)")
	for operator, sign := range map[string]int64{"+": 1, "-": -1} {
		inTrino(trinoForm(inOrdinaryYears(fmt.Sprintf("date_add('day', BIGINT '%d' * $2, $1)", sign))), operator+"(date, int4)")
		inTrino(func(site *Site) string { return trinoShift(site, sign) }, operator+"(date, interval)", operator+"(timestamp, interval)")
	}
}

// trinoShift adds a constant interval, of whole milliseconds and of less than some thousands of years.
func trinoShift(site *Site, sign int64) string {
	constant := site.Args[1].Constant
	if constant == nil || constant.IsNull() || constant.Interval().Micros%1000 != 0 {
		return ""
	}
	span, template := constant.Interval(), "CAST($1 AS $T)"
	for _, part := range []struct {
		unit        string
		count, most int64
	}{{"month", int64(span.Months), 1e5}, {"day", int64(span.Days), 1e6}, {"millisecond", span.Micros / 1000, 1e14}} {
		if max(part.count, -part.count) > part.most {
			return ""
		}
		if part.count != 0 {
			template = fmt.Sprintf("date_add('%s', %d, %s)", part.unit, sign*part.count, template)
		}
	}
	return site.filled(inOrdinaryYears(template))
}

func trinoAggregates() {
	inTrino(func(site *Site) string { return site.aggregate("count", "*") }, "count()")
	for _, signature := range []string{
		"count(any)", "bool_and(bool)", "bool_or(bool)", "sum(int2)", "sum(int4)", "sum(float4)", "sum(float8)", "avg(float8)",
		"row_number()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()",
		"first_value(anyelement)", "last_value(anyelement)", "lag(anyelement)", "lead(anyelement)",
	} {
		inTrino(engine(bySignature[signature].Name), signature)
	}
	for _, name := range []string{"lag", "lead"} {
		inTrino(func(site *Site) string {
			return when(constantAtLeast(site.Args[1], 0), engine(name)(site))
		}, name+"(anyelement, int4)", name+"(anyelement, int4, anyelement)")
	}
	inTrino(func(site *Site) string {
		return when(constantAtLeast(site.Args[0], 1), castSQL(engine("ntile")(site), "INTEGER"))
	}, "ntile(int4)")
	inTrino(engine("min"), "min(anyelement)")
	inTrino(func(site *Site) string {
		if t := site.Call.Result; t.IsFloat() { // Trino's passes over NaN.
			return fmt.Sprintf("IF(%s, CAST(nan() AS %s), %s)", site.aggregate("bool_or", "is_nan("+site.Args[0].SQL+")"), TrinoType(t), engine("max")(site))
		}
		return engine("max")(site)
	}, "max(anyelement)")

	sum := func(site *Site) Operand {
		o := site.Args[0]
		if o.Type.IsInteger() {
			o.SQL = castSQL(o.SQL, TrinoType(asDecimal(o.Type)))
		}
		return Operand{SQL: site.aggregate("sum", o.SQL), Type: sumType(o.Type)}
	}
	inTrino(func(site *Site) string { return sum(site).SQL }, "sum(int8)", "sum(numeric)")
	for _, name := range exactNumbers {
		inTrino(func(site *Site) string {
			return trinoQuotient(sum(site), Operand{SQL: engine("count")(site)}, site.Call.Result)
		}, "avg("+name+")")
	}
}
