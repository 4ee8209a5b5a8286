package function_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var (
	untyped = types.Of(types.Unknown)
	integer = types.Of(types.Int4)
	bigint  = types.Of(types.Int8)
	double  = types.Of(types.Float8)
	text    = types.Of(types.Text)
	bare    = types.Of(types.Numeric)
	money   = types.Decimal(15, 2, types.Declared)
)

func argsOf(ts ...types.Type) []function.Arg {
	args := make([]function.Arg, len(ts))
	for i, t := range ts {
		args[i].Type = t
	}
	return args
}

// expressions binds and emits calls, as the binder and the SQL generator do.
type expressions struct {
	*testing.T
	callbacks function.Callbacks
}

func (e *expressions) emit(call *function.Call, operands ...function.Operand) function.Operand {
	return function.Emit(&function.Site{Call: call, Args: operands, Env: &types.Env{}, Callbacks: &e.callbacks})
}

func (e *expressions) call(name string, operands ...function.Operand) function.Operand {
	args := make([]function.Arg, len(operands))
	for i, o := range operands {
		args[i] = function.Arg{Type: o.Type, Constant: o.Constant}
	}
	call, err := function.Resolve(name, args)
	require.NoError(e, err)
	for i, o := range operands {
		cast, err := function.Cast(o.Type, call.Args[i], function.Implicit)
		require.NoError(e, err)
		if o.Type != call.Args[i] {
			operands[i] = e.emit(cast, o)
		}
	}
	return e.emit(call, operands...)
}

func (e *expressions) number(text string) function.Operand {
	v, t, err := types.ParseNumber(text)
	require.NoError(e, err)
	return function.Operand{SQL: types.Literal(t, v), Type: t, Constant: &v}
}

func column(t types.Type, digits int) function.Operand {
	return function.Operand{SQL: "c", Type: t, Digits: digits, Narrow: t.Is(types.Numeric) && t.Precision <= 18}
}

func TestResolveRefusals(t *testing.T) {
	for _, c := range []struct {
		name    string
		args    []function.Arg
		code    sqlerr.Code
		message string
	}{
		{"=", argsOf(integer, text), sqlerr.UndefinedFunction, "operator integer = text does not exist"},
		{"round", argsOf(double, integer), sqlerr.UndefinedFunction, "function round(double precision, integer) does not exist"},
		{"rnud", argsOf(), sqlerr.UndefinedFunction, "function rnud() does not exist"},
		{"+", argsOf(untyped, untyped), sqlerr.AmbiguousFunction, "operator unknown + unknown could mean more than one thing"},
		{"greatest", argsOf(types.Of(types.JSON)), sqlerr.UndefinedFunction, "values of type json cannot be compared"},
	} {
		_, err := function.Resolve(c.name, c.args)
		require.EqualError(t, err, c.message)
		require.Equal(t, c.code, sqlerr.From(err).Code)
		require.NotEmpty(t, sqlerr.From(err).Hint)
	}
}

func TestResolveArgumentTypes(t *testing.T) {
	date, timestamp, padded := types.Of(types.Date), types.Of(types.Timestamp), types.Type{Kind: types.Char, Length: 5}
	for _, c := range []struct {
		name         string
		given, wants []types.Type
	}{
		{"+", []types.Type{integer, bigint}, []types.Type{bigint, bigint}},
		{"+", []types.Type{integer, types.Of(types.Float4)}, []types.Type{double, double}},
		{"*", []types.Type{money, integer}, []types.Type{money, types.Decimal(10, 0, types.Derived)}},
		{"sqrt", []types.Type{integer}, []types.Type{double}},
		{"=", []types.Type{untyped, untyped}, []types.Type{text, text}},
		{"=", []types.Type{padded, untyped}, []types.Type{padded, types.Of(types.Char)}},
		{"<", []types.Type{money, bigint}, []types.Type{money, bigint}},
		{"<", []types.Type{date, timestamp}, []types.Type{date, timestamp}},
		{"greatest", []types.Type{money, untyped}, []types.Type{bare, bare}},
	} {
		call, err := function.Resolve(c.name, argsOf(c.given...))
		require.NoError(t, err)
		require.Equal(t, c.wants, call.Args, "%s%v", c.name, c.given)
	}
}

func TestArrange(t *testing.T) {
	order, defaults, err := function.Arrange("random_normal", []function.Arg{{Name: "stddev", Type: integer}})
	require.NoError(t, err)
	require.Equal(t, []int{-1, 0}, order)
	require.Equal(t, []function.Arg{{Type: double, Constant: new(types.NewFloat(0))}}, defaults)

	for _, name := range []string{"mean", "median"} { // Given twice, and unknown.
		_, _, err = function.Arrange("random_normal", []function.Arg{{Type: double}, {Name: name, Type: double}})
		require.True(t, sqlerr.Is(err, sqlerr.UndefinedFunction))
	}
}

func TestCommonType(t *testing.T) {
	short := types.Type{Kind: types.Varchar, Length: 3}
	for want, ts := range map[types.Type][]types.Type{
		text:                                {untyped, untyped},
		short:                               {short, short},
		types.Of(types.Varchar):             {short, untyped},
		double:                              {integer, money, double},
		types.Decimal(21, 2, types.Derived): {money, bigint},
		bare:                                {money, bare},
		bigint.ArrayOf():                    {integer.ArrayOf(), bigint.ArrayOf()},
	} {
		got, err := function.CommonType(ts)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, other := range []types.Type{text, integer.ArrayOf(), types.Of(types.Bool)} {
		_, err := function.CommonType([]types.Type{integer, other})
		require.True(t, sqlerr.Is(err, sqlerr.DatatypeMismatch))
	}
}

func TestStringIsCutOnlyByAnExplicitCast(t *testing.T) {
	cast := func(context function.Context, s string) (types.Value, error) {
		call, err := function.Cast(text, types.Type{Kind: types.Varchar, Length: 2}, context)
		require.NoError(t, err)
		return call.Body()(&types.Env{}, []types.Value{types.NewString(s)})
	}
	cut, err := cast(function.Explicit, "żółć")
	require.NoError(t, err)
	require.Equal(t, "żó", cut.Str())
	_, err = cast(function.Assignment, "żółć")
	require.True(t, sqlerr.Is(err, sqlerr.StringDataRightTruncation))
}

func TestNumericResultTypes(t *testing.T) {
	e := &expressions{T: t}
	x, b, whole := column(money, 0), column(bare, 0), column(types.Decimal(38, 0, types.Declared), 0)
	sum := e.call("sum", x)
	for name, c := range map[string]struct {
		result            function.Operand
		precision, places uint8
	}{
		"x / x":                    {e.call("/", x, x), 31, 16},
		"avg(x) * 1.2":             {e.call("*", e.call("avg", x), e.number("1.2")), 31, 17},
		"avg(bigint)":              {e.call("avg", column(bigint, 0)), 35, 16},
		"sum(bigint)":              {e.call("sum", column(bigint, 0)), 38, 0},
		"100.00 * sum(x) / sum(x)": {e.call("/", e.call("*", e.number("100.00"), sum), sum), 38, 12},
		"x * x / x * x":            {e.call("*", e.call("/", e.call("*", x, x), x), x), 38, 12},
		"bare * bare":              {e.call("*", b, b), 38, 16},
		"bare / bare":              {e.call("/", b, b), 38, 16},
		"x / bare":                 {e.call("/", x, b), 38, 16},
		"numeric(38,0) / x":        {e.call("/", whole, x), 38, 6},
		"30 digits / 7":            {e.call("/", e.number(strings.Repeat("9", 30)), e.number("7")), 38, 8},
		"round(x / x, 2)":          {e.call("round", e.call("/", x, x), function.Operand{SQL: "2", Type: integer, Constant: new(types.NewInt(2))}), 18, 2},
	} {
		require.Equal(t, [2]uint8{c.precision, c.places}, [2]uint8{c.result.Type.Precision, c.result.Type.Scale}, name)
	}
}

func TestStatisticsKeepArithmeticNarrow(t *testing.T) {
	e := &expressions{T: t}
	charge := func(priceDigits, rateDigits int) function.Operand {
		one, price, rate := e.number("1"), column(money, priceDigits), column(money, rateDigits)
		return e.call("*", e.call("*", price, e.call("-", one, rate)), e.call("+", one, rate))
	}
	require.True(t, charge(8, 2).Narrow)
	require.NotContains(t, charge(8, 2).SQL, "DECIMAL(38")
	require.False(t, charge(0, 0).Narrow)
	require.Empty(t, e.callbacks.List)
}

func TestExpansionsGrowLinearlyAndEvaluateOnce(t *testing.T) {
	e := &expressions{T: t}
	chain := e.call("random")
	const depth = 100
	for range depth {
		chain = e.call("/", chain, column(double, 0))
	}
	require.Equal(t, 1, strings.Count(chain.SQL, "random()"))

	chain = column(double, 0)
	for range depth {
		chain = e.call("*", chain, column(double, 0))
	}
	require.Less(t, len(chain.SQL), 500*depth)
}

func TestExactAggregates(t *testing.T) {
	engine, great := startEngine(t), "1"+strings.Repeat("0", 20)
	for _, c := range []struct {
		name, values, want string
	}{
		{"avg", "1|2|2", "1.6666666666666667"},
		{"avg", "-1|-2|-2", "-1.6666666666666667"},
		{"avg", great + "|0.01", "50000000000000000000.0050000000000000"},
		{"median", "9007199254740993|9007199254740994|1|" + great, "9007199254740993.5"},
		{"var_pop", great + "|" + great + ".02", "0.000100"},
		{"stddev", "1|2|3|4", "1.2909944487358056"},
	} {
		wide := types.Decimal(23, 2, types.Declared)
		call, err := function.Resolve(c.name, argsOf(wide))
		require.NoError(t, err)
		tr := &trial{call: call, operands: []function.Operand{{SQL: "c0", Type: wide}}, env: newGenerator(0, "").env}
		for _, text := range words(c.values) {
			v, err := types.ParseText(wide, text, nil)
			require.NoError(t, err)
			tr.rows = append(tr.rows, []types.Value{v})
		}
		values, failure := tr.inEngine(t, engine, tr.rows)
		require.Nil(t, failure)
		require.Equal(t, c.want, tr.print(call.Result, values[0]), "%s of %s", c.name, c.values)
	}
}

// TestManualNamesEveryFunction compares the table with the names that the manual's tables have in backticks.
func TestManualNamesEveryFunction(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/functions.md")
	require.NoError(t, err)
	listed, _, _ := strings.Cut(string(manual), "## Forms and session functions")
	var documented, defined []string
	for line := range strings.Lines(listed) {
		if strings.HasPrefix(line, "|") {
			for _, name := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(line, -1) {
				documented = append(documented, strings.ReplaceAll(name[1], `\|`, "|"))
			}
		}
	}
	for _, overload := range function.List() {
		defined = append(defined, overload.Name)
	}
	slices.Sort(documented)
	slices.Sort(defined)
	require.Equal(t, slices.Compact(defined), slices.Compact(documented))
}
