package function

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/decimal"
)

// countDigits bounds the digits of a count of rows.
const countDigits = 19

func init() {
	defineSimpleAggregates()
	defineSums()
	defineSpread("var_samp, variance", "var_samp")
	defineSpread("var_pop", "var_pop")
	defineSpread("stddev_samp, stddev", "stddev_samp")
	defineSpread("stddev_pop", "stddev_pop")
	defineRegression()
	definePercentiles()
	defineWindowFunctions()
	defineHypothetical() // After the window functions, whose kind Lookup reports.
}

func defineAggregate(format string, args ...any) entry {
	return define(format, args...).kind(Aggregate).seesNulls()
}

// engine emits the engine's aggregate or window function of that name, on the site's arguments.
func engine(name string) func(*Site) string {
	return func(site *Site) string { return site.aggregate(name, sqlOf(site.Args)...) }
}

// picking is engine for a function that returns one of its first argument's values.
func picking(name string) func(*Site) string {
	return func(site *Site) string {
		site.boundLike(site.Args[0])
		return engine(name)(site)
	}
}

// converted is engine for a function whose engine type is not the result's.
func converted(name string) func(*Site) string {
	return func(site *Site) string { return castSQL(engine(name)(site), site.Call.Result.Engine()) }
}

// only returns a site that aggregates just the rows which also pass a test.
func (s Site) only(test string) *Site {
	s.Filter = when(s.Filter != "", "("+s.Filter+") AND ") + "(" + test + ")"
	return &s
}

// derived is an operand computed from the site's arguments.
func (s *Site) derived(sql string, t types.Type) Operand {
	o := Operand{SQL: sql, Type: t}
	for _, arg := range s.Args {
		o.Volatile = o.Volatile || arg.Volatile
	}
	return o
}

// ofSortedValues emits build on a list of the group's values that are not NULL, in the
// site's direction. The list is NULL if there are none.
func (s *Site) ofSortedValues(value Operand, others []Operand, build func(sql []string) string) string {
	list := fmt.Sprintf("list_sort(list_filter(%s, lambda e: e IS NOT NULL), '%s')", s.aggregate("list", value.SQL), s.direction())
	if key := SortKey(value, s.Callbacks); key != value.SQL {
		sorted := s.only(value.SQL + " IS NOT NULL")
		sorted.OrderBy = key + " " + s.direction()
		list = sorted.aggregate("list", value.SQL)
	}
	// Marked as volatile, the list is bound: a lambda in build could not hold the aggregate.
	return Once(append([]Operand{{SQL: "nullif(" + list + ", [])", Volatile: true}}, others...), build)
}

func (s *Site) direction() string {
	if s.Descending {
		return "DESC"
	}
	return "ASC"
}

func defineSimpleAggregates() {
	defineAggregate("count() int8").safe().folds(counting).emits(func(site *Site) string { return site.aggregate("count", "*") })
	defineAggregate("count(any) int8").safe().folds(counting).emits(func(site *Site) string {
		if site.Distinct {
			return site.aggregate("count", GroupKey(site.Args[0], site.Callbacks))
		}
		return engine("count")(site)
	})
	for name, direction := range map[string]int{"min": -1, "max": 1} {
		defineAggregate("%s(anyelement) anyelement", name).safe().folds(extreme(direction)).emits(extremeSQL(name)).derives(func(call *Call, args []Arg) (types.Type, error) {
			switch t := call.Args[0]; {
			case t.Kind == types.JSON || t.Kind == types.JSONB:
				return t, undefined(name, args)
			case t.Is(types.Varchar):
				return types.Of(types.Text), nil
			case t.Is(types.Char): // The length says how to pad it.
				return t, nil
			default:
				return unmodified(t), nil
			}
		})
	}
	defineAggregate("any_value(anyelement) anyelement").safe().folds(extreme(0)).emits(picking("any_value"))
	defineAggregate("bool_and, every(bool) bool").safe().folds(extreme(-1)).emits(engine("bool_and"))
	defineAggregate("bool_or(bool) bool").safe().folds(extreme(1)).emits(engine("bool_or"))
	for _, t := range integerTypes {
		for _, name := range []string{"bit_and", "bit_or", "bit_xor"} {
			defineAggregate("%s(%s) %[2]s", name, t.Kind.InternalName()).safe().emits(engine(name))
		}
	}
}

var exactNumbers = []string{"int2", "int4", "int8", "numeric"}

func sumType(t types.Type) types.Type { return shape{types.MaxPrecision, int(t.Scale)}.numeric(t) }

// exactSum returns the sum of an integer or a numeric, as a numeric.
func (s *Site) exactSum(o Operand) Operand {
	sum := s.derived(s.aggregate("sum", Narrowed(o).SQL), sumType(o.Type))
	if o.Type.IsInteger() {
		sum.SQL = castSQL(sum.SQL, sum.Type.Engine())
	}
	sum.Digits = min(o.digits()+countDigits, types.MaxPrecision)
	return sum
}

// meanType derives the type of an average, which has no more whole digits than its values.
func meanType(call *Call, _ []Arg) (types.Type, error) {
	return quotientRule.resultType(Arg{Type: call.Args[0]}, Arg{Type: types.Of(types.Int8)}), nil
}

// applyAs emits an arithmetic operator on numerics, with the site's result type in place of its own.
func (s *Site) applyAs(operator string, a, b Operand) string {
	call := &Call{Func: bySignature[operator+"(numeric, numeric)"], Args: []types.Type{a.Type, b.Type}, Result: s.Call.Result}
	return Emit(s.with(call, a, b)).SQL
}

func defineSums() {
	defineAggregate("sum(int2) int8").folds(summing).emits(converted("sum"))
	defineAggregate("sum(int4) int8").folds(summing).emits(converted("sum"))
	defineAggregate("sum(float4) float4").folds(summing).emits(converted("sum"))
	defineAggregate("sum(float8) float8").folds(summing).emits(engine("sum"))
	for _, name := range []string{"int8", "numeric"} {
		defineAggregate("sum(%s) numeric", name).folds(summing).
			derives(func(call *Call, _ []Arg) (types.Type, error) { return sumType(call.Args[0]), nil }).
			emits(func(site *Site) string {
				sum := site.exactSum(site.Args[0])
				site.bound(sum.Digits)
				return sum.SQL
			})
	}
	defineAggregate("avg(float8) float8").folds(averaging).emits(engine("avg"))
	for _, name := range exactNumbers {
		defineAggregate("avg(%s) numeric", name).folds(averaging).derives(meanType).emits(func(site *Site) string {
			o := site.Args[0]
			site.bound(o.shape().whole + 1 + int(site.Call.Result.Scale))
			count := site.derived(site.aggregate("count", Narrowed(o).SQL), types.Of(types.Int8))
			return site.applyAs("/", site.exactSum(o), count)
		})
	}
}

func counting(*Call) *Fold {
	return &Fold{
		Add:    func(total, _ types.Value) (types.Value, error) { return total, nil },
		Finish: func(_ types.Value, count int64) (types.Value, error) { return types.NewInt(count), nil },
	}
}

// extreme keeps the first value unless another lies beyond it in a direction.
func extreme(direction int) func(*Call) *Fold {
	return func(call *Call) *Fold {
		return &Fold{
			Add: func(best, v types.Value) (types.Value, error) {
				if best.IsNull() || types.Compare(call.Args[0], v, best)*direction > 0 {
					return v, nil
				}
				return best, nil
			},
			Finish: func(best types.Value, _ int64) (types.Value, error) { return best, nil },
		}
	}
}

// adding sums as the engine does, in a double or in 128 bits. It finishes only a group that has values.
func adding(of types.Type, finish func(sum types.Value, count int64) (types.Value, error)) *Fold {
	add := func(total, v types.Value) (types.Value, error) { return types.NewFloat(total.Float() + v.Float()), nil }
	if t := sumType(of); !of.IsFloat() {
		add = func(total, v types.Value) (types.Value, error) {
			sum, ok := decimalAt(0, total).Add(decimalAt(0, v), 0)
			return numericValue(t, sum, ok)
		}
	}
	return &Fold{Add: add, Finish: func(sum types.Value, count int64) (types.Value, error) {
		if count == 0 {
			return types.Null, nil
		}
		return finish(sum, count)
	}}
}

func summing(call *Call) *Fold {
	total := sumType(call.Args[0])
	if call.Args[0].IsFloat() {
		total = types.Of(types.Float8)
	}
	return adding(call.Args[0], func(sum types.Value, _ int64) (types.Value, error) { return convertNumber(total, call.Result, sum) })
}

func averaging(call *Call) *Fold {
	return adding(call.Args[0], func(sum types.Value, count int64) (types.Value, error) {
		if call.Result.IsFloat() {
			return types.NewFloat(sum.Float() / float64(count)), nil
		}
		mean, ok := decimalOf(call.Args[0], sum).Quo(decimal.New(count, 0), int(call.Result.Scale))
		return numericValue(call.Result, mean, ok)
	})
}

// squarableDigits is the most digits of a value whose square the engine sums; a hundred million of the greatest fit.
const squarableDigits = 15

// defineSpread defines a variance or a standard deviation. For exact numbers the
// engine supplies count, sum and sum of squares, and a list of the values too great
// to square; a hidden function finishes the calculation in integers.
func defineSpread(names, engineName string) {
	root, sample := strings.HasPrefix(engineName, "stddev"), strings.HasSuffix(engineName, "samp")
	defineAggregate("%s(float8) float8", names).emits(engine(engineName))

	finish := &Func{Name: engineName, id: "finish " + engineName, SeesNulls: true, Go: func(call *Call) Body { return spreadBody(call, root, sample) }}
	bySignature[finish.signature()] = finish
	spread := rule(func(a, _ shape) shape { return shape{(2-oneIf(root))*a.whole + 1, max(a.places, quotientPlaces)} })
	derive := func(call *Call, _ []Arg) (types.Type, error) {
		return spread.resultType(Arg{Type: call.Args[0]}, Arg{}), nil
	}
	for _, name := range exactNumbers {
		defineAggregate("%s(%s) numeric", names, name).derives(derive).emits(func(site *Site) string {
			o := site.Args[0]
			o.Type = asDecimal(o.Type)
			count, sum, squares, rest := "0", "NULL", "NULL", "NULL"
			squareScale := min(2*int(o.Type.Scale), types.MaxPrecision)
			if small := site; site.Distinct || o.Volatile || o.Type.Scale > squarableDigits {
				rest = site.aggregate("list", o.SQL)
			} else {
				if great := reaches(o, squarableDigits); o.digits() > squarableDigits {
					rest, small = site.only(great).aggregate("list", o.SQL), site.only("NOT "+great)
					o.SQL = "CASE WHEN NOT " + great + " THEN " + o.SQL + " END"
				}
				o.Digits, o.Constant = min(o.digits(), squarableDigits), nil
				o.SQL, o.Narrow = o.narrowAt(int(o.Type.Scale)), true
				count, sum = small.aggregate("count", o.SQL), small.aggregate("sum", o.SQL)
				squares = small.aggregate("sum", exactProduct(o, o).SQL)
			}
			call := &Call{Func: finish, Result: site.Call.Result, Args: []types.Type{
				types.Of(types.Int8), sumType(o.Type), shape{types.MaxPrecision, squareScale}.numeric(), o.Type.ArrayOf(),
			}}
			return site.with(call).callbackOn([]string{count, sum, squares, rest})
		})
	}
}

func spreadBody(call *Call, root, sample bool) Body {
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		count, sum, squares := args[0].Int(), decimalOf(call.Args[1], args[1]).Big(), decimalOf(call.Args[2], args[2]).Big()
		if !args[3].IsNull() {
			for _, v := range args[3].Elements() {
				x := decimalOf(call.Args[3], v).Big()
				count += int64(oneIf(!v.IsNull()))
				sum.Add(sum, x)
				squares.Add(squares, x.Mul(x, x))
			}
		}
		freedom := count - int64(oneIf(sample))
		if freedom <= 0 {
			return types.Null, nil
		}
		n, scale := big.NewInt(count), int(call.Result.Scale)
		numerator := squares.Sub(squares.Mul(squares, n), sum.Mul(sum, sum))
		denominator := n.Mul(n.Mul(n, big.NewInt(freedom)), decimal.BigPower(2*int(call.Args[1].Scale)))
		if root {
			d, ok := decimal.Root(numerator, denominator, scale)
			return numericValue(call.Result, d, ok)
		}
		numerator.Mul(numerator, decimal.BigPower(scale+1))
		d, ok := decimal.FromBig(numerator.Quo(numerator, denominator), scale+1, scale)
		return numericValue(call.Result, d, ok)
	}
}

func defineRegression() {
	defineAggregate("regr_count(float8, float8) int8").emits(converted("regr_count"))
	for _, name := range []string{"covar_pop", "covar_samp", "regr_avgx", "regr_avgy", "regr_sxx", "regr_syy", "regr_sxy", "regr_r2", "regr_intercept"} {
		defineAggregate("%s(float8, float8) float8", name).emits(engine(name))
	}
	// Where an input does not vary, the engine gives NaN and PostgreSQL NULL.
	for name, spreads := range map[string][]string{"regr_slope": {"regr_sxx"}, "corr": {"regr_sxx", "regr_syy"}} {
		defineAggregate("%s(float8, float8) float8", name).emits(func(site *Site) string {
			sql := "CASE"
			for _, spread := range spreads {
				sql += " WHEN " + engine(spread)(site) + " = 0 THEN NULL"
			}
			return sql + " ELSE " + engine(name)(site) + " END"
		})
	}
}

// direct returns an ordered-set aggregate's first argument, which is the same throughout a group.
func (s *Site) direct() Operand {
	o := s.Args[0]
	if o.Constant == nil {
		o.SQL = "any_value(" + o.SQL + ")"
	}
	return o
}

// percentile emits a percentile, or an array of them. The engine's function takes only
// a constant fraction; pick does the rest, from a sorted list and a valid fraction.
func percentile(engineName string, pick func(site *Site, list, fraction string) string) func(*Site) string {
	return func(site *Site) string {
		fraction, value := site.direct(), site.Args[1]
		if c := fraction.Constant; c != nil && !c.IsNull() && !fraction.Type.Array && c.Float() >= 0 && c.Float() <= 1 &&
			!site.Descending && !value.Type.Is(types.Interval) && value.Type.Kind != types.JSONB && !value.Type.IsCollated() {
			return site.aggregate(engineName, value.SQL, fraction.SQL)
		}
		return site.ofSortedValues(value, []Operand{fraction}, func(sql []string) string {
			checked := func(fraction string) string {
				return "CASE WHEN " + fraction + " NOT BETWEEN 0 AND 1 THEN " + Raise(sqlerr.NumericValueOutOfRange, "a percentile must be between 0 and 1") +
					" WHEN " + sql[0] + " IS NOT NULL AND " + fraction + " IS NOT NULL THEN " + pick(site, sql[0], fraction) + " END"
			}
			if !fraction.Type.Array {
				return checked(sql[1])
			}
			return "CASE WHEN " + sql[0] + " IS NOT NULL THEN list_transform(" + sql[1] + ", lambda fraction: " + checked("fraction") + ") END"
		})
	}
}

func pickValue(_ *Site, list, fraction string) string {
	return fmt.Sprintf("%s[greatest(CAST(ceil(%s * len(%[1]s)) AS BIGINT), 1)]", list, fraction)
}

func interpolate(site *Site, list, fraction string) string {
	place := fmt.Sprintf("(%s * (len(%s) - 1))", fraction, list)
	neighbour := func(rounding string) Operand {
		return Operand{SQL: fmt.Sprintf("%s[CAST(%s(%s) AS BIGINT) + 1]", list, rounding, place), Type: site.Args[1].Type}
	}
	low, part := neighbour("floor"), Operand{SQL: fmt.Sprintf("(%s - floor(%[1]s))", place), Type: types.Of(types.Float8)}
	between := site.apply("+", low, site.apply("*", site.apply("-", neighbour("ceil"), low), part))
	return "CASE WHEN " + part.SQL + " = 0 THEN " + low.SQL + " ELSE " + between.SQL + " END"
}

// orderedValue derives the type of an ordered-set aggregate that returns its values, or an array of them.
func orderedValue(call *Call, _ []Arg) (types.Type, error) {
	t := call.Args[len(call.Args)-1]
	switch many := len(call.Args) > 1 && call.Args[0].Array; {
	case !Comparable(t):
		return t, errNoOrder(t)
	case many && t.Array:
		return t, sqlerr.Unsupported("an array of arrays")
	case many:
		return t.ArrayOf(), nil
	}
	return t, nil
}

func definePercentiles() {
	for _, brackets := range []string{"", "[]"} {
		defineAggregate("percentile_disc(float8%s, anyelement)", brackets).kind(OrderedSet).derives(orderedValue).emits(percentile("quantile_disc", pickValue))
		for _, name := range []string{"float8", "interval"} {
			defineAggregate("percentile_cont(float8%s, %s) %[2]s%[1]s", brackets, name).kind(OrderedSet).emits(percentile("quantile_cont", interpolate))
		}
	}
	// Of values that are equally frequent, the engine returns the one that it met first.
	defineAggregate("mode(anyelement) anyelement").kind(OrderedSet).derives(orderedValue).emits(func(site *Site) string {
		value, key := site.Args[0], SortKey(site.Args[0], site.Callbacks)
		if site.boundLike(value); value.Constant != nil { // The engine would take it for a fraction.
			return site.aggregate("any_value", value.SQL)
		}
		site.OrderBy = key + " " + site.direction()
		if key == value.SQL {
			return site.aggregate("mode", key)
		}
		return fmt.Sprintf("%s[list_position(%s, %s)]", site.aggregate("list", value.SQL), site.aggregate("list", key), site.aggregate("mode", key))
	})

	defineAggregate("median(float8) float8").emits(engine("median"))
	defineAggregate("median(interval) interval").emits(func(site *Site) string {
		return site.ofSortedValues(site.Args[0], nil, func(sql []string) string {
			return interpolate(site.with(nil, Operand{}, site.Args[0]), sql[0], "0.5e0")
		})
	})
	for _, name := range exactNumbers {
		defineAggregate("median(%s) numeric", name).emits(exactMedianSQL).derives(func(call *Call, _ []Arg) (types.Type, error) {
			s := shapeOf(call.Args[0])
			s.places = min(s.places+1, types.MaxPrecision-s.whole)
			return s.numeric(types.Of(types.Numeric)), nil
		})
	}
}

// exactMedianSQL halves the sum of the two middle values; a negative fraction counts from the top.
func exactMedianSQL(site *Site) string {
	site.OrderBy = "" // The engine would read it as the order of the values.
	t := asDecimal(site.Args[0].Type)
	middle := func(fraction string) Operand {
		return site.derived(castSQL(site.aggregate("quantile_disc", site.Args[0].SQL, fraction), t.Engine()), t)
	}
	half, halfType := types.NewInt(5), types.Decimal(2, 1, types.Derived)
	return site.applyAs("*", site.apply("+", middle("0.5"), middle("-0.5")), Operand{SQL: "0.5", Type: halfType, Constant: &half})
}

// defineHypothetical defines the rank that a further row would have, ordered by one column.
func defineHypothetical() {
	// ahead returns a site for the rows that sort before the further one, or not after it.
	ahead := func(site *Site, withPeers bool) *Site {
		keys := []string{SortKey(site.Args[1], site.Callbacks), SortKey(site.Args[0], site.Callbacks)}
		before, nullBefore := " < ", "%[1]s IS NOT NULL AND %[2]s IS NULL"
		if site.Descending {
			before = " > "
		}
		if site.NullsFirst {
			nullBefore = "%[1]s IS NULL AND %[2]s IS NOT NULL"
		}
		return site.only(Once([]Operand{site.derived(keys[0], types.Type{}), site.derived(keys[1], types.Type{})}, func(sql []string) string {
			return sql[0] + before + sql[1] + " OR " + fmt.Sprintf(nullBefore, sql[0], sql[1]) + when(withPeers, " OR "+sql[0]+" IS NOT DISTINCT FROM "+sql[1])
		}))
	}
	hypothetical := func(name, result string, emit func(*Site) string) {
		defineAggregate("%s(anyelement, anyelement) %s", name, result).kind(OrderedSet).ordering().emits(emit)
	}
	hypothetical("rank", "int8", func(site *Site) string { return "(" + ahead(site, false).aggregate("count", "*") + " + 1)" })
	hypothetical("dense_rank", "int8", func(site *Site) string {
		distinct := ahead(site, false)
		distinct.Distinct = true
		return "(" + distinct.aggregate("count", "["+SortKey(site.Args[1], site.Callbacks)+"]") + " + 1)" // In a list, NULL counts too.
	})
	hypothetical("percent_rank", "float8", func(site *Site) string {
		return "(" + ahead(site, false).aggregate("count", "*") + " / greatest(" + site.aggregate("count", "*") + ", 1))"
	})
	hypothetical("cume_dist", "float8", func(site *Site) string {
		return "((" + ahead(site, true).aggregate("count", "*") + " + 1) / (" + site.aggregate("count", "*") + " + 1))"
	})
}

func defineWindowFunctions() {
	window := func(format string, args ...any) entry { return define(format, args...).kind(Window).seesNulls() }
	for name, rank := range map[string]func(Place) int64{
		"row_number": func(p Place) int64 { return p.Row },
		"rank":       func(p Place) int64 { return p.FirstPeer },
		"dense_rank": func(p Place) int64 { return p.Group },
	} {
		window("%s() int8", name).safe().emits(engine(name)).Rank = rank
	}
	for _, name := range []string{"percent_rank", "cume_dist"} {
		window("%s() float8", name).safe().emits(engine(name))
	}
	positive := func(o Operand, code sqlerr.Code, name string) string {
		if o.Constant != nil && o.Constant.Int() > 0 {
			return o.SQL
		}
		return Once([]Operand{o}, func(sql []string) string {
			return "CASE WHEN " + sql[0] + " <= 0 THEN " + Raise(code, name+" needs a number above zero") + " ELSE " + sql[0] + " END"
		})
	}
	window("ntile(int4) int4").emits(func(site *Site) string {
		return castSQL(site.aggregate("ntile", positive(site.Args[0], sqlerr.InvalidArgumentForNtile, "ntile")), "INTEGER")
	})
	window("nth_value(anyelement, int4) anyelement").emits(func(site *Site) string {
		site.boundLike(site.Args[0])
		return site.aggregate("nth_value", site.Args[0].SQL, positive(site.Args[1], sqlerr.InvalidArgumentForNthValue, "nth_value"))
	})
	for _, name := range []string{"first_value", "last_value"} {
		window("%s(anyelement) anyelement", name).safe().emits(picking(name))
	}
	for name, shift := range map[string]int{"lag": -1, "lead": 1} {
		window("%s(anyelement) anyelement", name).safe().emits(picking(name)).Shift = shift
		window("%s(anyelement, int4) anyelement", name).safe().emits(picking(name)).Shift = shift
		window("%s(anyelement, int4, anyelement) anyelement", name).safe().emits(func(site *Site) string {
			// The engine casts the default to the type of the value, which may be narrower than it.
			return site.aggregate(name, castSQL(site.Args[0].SQL, site.Call.Result.Engine()), site.Args[1].SQL, site.Args[2].SQL)
		}).Shift = shift
	}
}
