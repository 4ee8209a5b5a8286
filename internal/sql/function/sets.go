package function

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// maxSeriesLength bounds a series that the engine builds as a list.
const maxSeriesLength = 1 << 27

// This file has the functions that turn a value into rows, and the aggregates that collect rows into a value.
func init() {
	define("unnest(anyarray) anyelement").kind(SetReturning).sql("$1").safe().lists(elementRows)
	defineSubscripts()
	defineRowCount("LIMIT", sqlerr.InvalidRowCountInLimit)
	defineRowCount("OFFSET", sqlerr.InvalidRowCountInOffset)
	defineSeries()
	defineCollectors()
}

func defineSubscripts() {
	const last = "len($1) - 1 + FIRST"
	for params, series := range map[string]string{
		"anyarray, int4": "generate_series(FIRST, CASE WHEN $2 = 1 THEN " + last + " END)",
		"anyarray, int4, bool": "(CASE WHEN $2 = 1 AND $3 THEN generate_series(" + last + ", FIRST, -1) " +
			"WHEN $2 = 1 AND NOT $3 THEN generate_series(FIRST, " + last + ") END)",
	} {
		define("generate_subscripts(%s) int4", params).kind(SetReturning).safe().subscripted().
			emits(func(site *Site) string { return site.expandFromFirst(series + "::INTEGER[]") }).list = subscriptRows
	}
	define("information_schema._pg_expandarray(anyarray) anyelement").kind(SetReturning).safe().
		columns(Column{Name: "x"}, Column{"n", types.Of(types.Int4)}).
		sql("list_transform($1, lambda item, place: struct_pack(c0 := item, c1 := place::INTEGER))").list = numberedRows
}

func subscriptRows(call *Call) Lister {
	first, row := call.Args[0].FirstIndex(), make([]types.Value, 1)
	return func(_ *types.Env, args []types.Value, visit func([]types.Value) error) (err error) {
		if slices.ContainsFunc(args, types.Value.IsNull) || args[1].Int() != 1 {
			return nil
		}
		length, reversed := len(args[0].Elements()), intOr(args, 2, 0) == 1
		for i := 0; i < length && err == nil; i++ {
			if row[0] = types.NewInt(int64(first + i)); reversed {
				row[0] = types.NewInt(int64(first + length - 1 - i))
			}
			err = visit(row)
		}
		return err
	}
}

func numberedRows(*Call) Lister {
	row := make([]types.Value, 2)
	return func(_ *types.Env, args []types.Value, visit func([]types.Value) error) error {
		row[1] = types.NewInt(0)
		return elementRows(args, func(v types.Value) error {
			row[0], row[1] = v, types.NewInt(row[1].Int()+1)
			return visit(row)
		})
	}
}

// RowCount names the entry that passes the value of a LIMIT or an OFFSET unless it is negative.
func RowCount(clause string) string { return clause + " count" }

func defineRowCount(clause string, code sqlerr.Code) {
	negative := sqlerr.New(code, "%s cannot be negative", clause)
	define("%s(int8) int8", RowCount(clause)).hidden().sql("CASE WHEN $1 < 0 THEN " + Raise(code, negative.Message) + " ELSE $1 END").
		does(try1(func(count int64) (int64, error) {
			if count < 0 {
				return 0, negative
			}
			return count, nil
		}))
}

// returnsRows makes a set-returning entry of one whose Go body returns all the rows: as an
// array or, if a row is itself an array or has several columns, as [packedRows].
func (e entry) returnsRows() entry {
	e.list = listReturned
	return e.kind(SetReturning).emits(func(site *Site) string { return site.rowsCallback(sqlOf(site.Args)) })
}

// allRows returns the call of the Go body that returns all of c's rows, and whether it packs them.
func (c *Call) allRows() (_ *Call, packed bool) {
	call := *c
	if packed = c.Result.Array || len(c.Func.Columns) > 1; packed {
		call.Result = types.Of(types.Text)
	} else {
		call.Result.Array = true
	}
	return &call, packed
}

func listReturned(call *Call) Lister {
	whole, packed := call.allRows()
	body := whole.Body()
	return func(env *types.Env, args []types.Value, visit func([]types.Value) error) error {
		all, err := body(env, args)
		switch {
		case err != nil || all.IsNull():
			return err
		case packed:
			return unpackRows(all.Str(), call.Result.Array, visit)
		}
		for rows := all.Elements(); len(rows) > 0 && err == nil; rows = rows[1:] {
			err = visit(rows[:1])
		}
		return err
	}
}

// unpackRows reads [packedRows], each as several columns or as one array.
func unpackRows(rows string, asArray bool, visit func([]types.Value) error) error {
	for packed := range jsontext.Elements(rows) {
		fields, err := collectArray(jsontext.Elements(packed), func(field string) (types.Value, error) { return jsonResult(field, true) })
		if err != nil {
			return err
		}
		row := fields.Elements()
		if asArray {
			row = []types.Value{fields}
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

func (s *Site) rowsCallback(args []string) string {
	call, packed := s.Call.allRows()
	whole, columns := s.with(call), call.Func.Columns
	if !packed {
		return whole.callbackOn(args)
	}
	rows := castSQL("from_json("+whole.callbackOn(args)+`, '[["VARCHAR"]]')`, "VARCHAR[][]")
	if len(columns) <= 1 {
		return rows
	}
	fields := make([]string, len(columns))
	for i := range columns {
		fields[i] = fmt.Sprintf("c%d := packed[%d]", i, i+1)
	}
	return "list_transform(" + rows + ", lambda packed: struct_pack(" + strings.Join(fields, ", ") + "))"
}

// packedRows holds rows of strings as a JSON array of arrays, since no SQL type is nested.
type packedRows []byte

func (p *packedRows) add(row ...types.Value) error {
	out := append(*p, when(len(*p) > 0, ",")+"["...)
	for i, v := range row {
		if out = append(out, when(i > 0, ",")...); v.IsNull() {
			out = append(out, "null"...)
		} else {
			out = jsontext.AppendQuoted(out, v.Str())
		}
	}
	out = append(out, ']')
	*p = out
	return checkStringSize(len(out))
}

func (p *packedRows) value() types.Value { return types.NewString("[" + string(*p) + "]") }

const zeroStep = "the step of a series cannot be zero"

func defineSeries() {
	for _, kind := range []string{"int4", "int8"} {
		define("generate_series(%[1]s, %[1]s) %[1]s", kind).kind(SetReturning).lists(integerRows).sql(integerSeries("$1", "$2", "1") + "::$T[]")
		define("generate_series(%[1]s, %[1]s, %[1]s) %[1]s", kind).kind(SetReturning).lists(integerRows).sql(integerSeries("$1", "$2", "$3") + "::$T[]")
	}
	for _, params := range []string{"numeric, numeric", "numeric, numeric, numeric"} {
		define("generate_series(%s)", params).derives(numericSeriesType).returnsRows().steps(numericSeries)
	}
	define("generate_series(timestamp, timestamp, interval) timestamp").kind(SetReturning).emits(timeSeriesSQL).steps(timeSeries)
	define("generate_series(timestamptz, timestamptz, interval) timestamptz").kind(SetReturning).emits(timeSeriesSQL).steps(timeSeries).stable()
}

// integerSeries has its checks in an argument, since the engine computes even a branch not taken if it is constant.
func integerSeries(start, stop, step string) string {
	return fmt.Sprintf("generate_series(%[1]s, CASE WHEN %[3]s = 0 AND %[1]s IS NOT NULL AND %[2]s IS NOT NULL THEN %[4]s "+
		"WHEN (CAST(%[2]s AS HUGEINT) - %[1]s) / nullif(%[3]s, 0) >= %[5]d THEN %[6]s ELSE %[2]s END, %[3]s)",
		start, stop, step, Raise(sqlerr.InvalidParameterValue, zeroStep), maxSeriesLength,
		Raise(errLongSeries.Code, errLongSeries.Message))
}

var errLongSeries = sqlerr.New(sqlerr.ProgramLimitExceeded, "the series would have more than %d values", maxSeriesLength)

func integerRows(args []types.Value, visit func(types.Value) error) error {
	if slices.ContainsFunc(args, types.Value.IsNull) {
		return nil
	}
	n, stop, step := args[0].Int(), args[1].Int(), int64(1)
	if len(args) > 2 {
		step = args[2].Int()
	}
	distance, stride := uint64(stop-n), uint64(step)
	if step < 0 {
		distance, stride = -distance, -stride
	}
	switch {
	case step == 0:
		return sqlerr.New(sqlerr.InvalidParameterValue, zeroStep)
	case step > 0 && n > stop || step < 0 && n < stop:
		return nil
	case distance/stride >= maxSeriesLength:
		return errLongSeries
	}
	for range distance/stride + 1 {
		if err := visit(types.NewInt(n)); err != nil {
			return err
		}
		n += step
	}
	return nil
}

func elementRows(args []types.Value, visit func(types.Value) error) error {
	for _, v := range args[0].Elements() {
		if err := visit(v); err != nil {
			return err
		}
	}
	return nil
}

// numericSeriesType gives the values the places of the start and the step, and room for any digits.
func numericSeriesType(call *Call, _ []Arg) (types.Type, error) {
	start, step := call.Args[0], call.Args[2%len(call.Args)]
	return types.Decimal(types.MaxPrecision, int(max(start.Scale, step.Scale)), max(start.Form, step.Form, types.Derived)), nil
}

// steps gives a series its forms in Go: as rows, and as the array that a worker asks for.
func (e entry) steps(series func(*Call) Lister) entry {
	e.list = series
	return e.prepares(func(call *Call) Body {
		list := series(call)
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			var all []types.Value
			err := list(env, args, func(row []types.Value) error {
				all = append(all, row[0])
				return checkArrayLength(len(all))
			})
			return types.NewArray(all), err
		}
	})
}

func numericSeries(call *Call) Lister {
	one := types.Decimal(1, 0, types.Derived)
	step := append(call.Args[:len(call.Args):len(call.Args)], one)[2]
	series := stepThrough(call, step, func(v types.Value) int { return types.Compare(step, v, types.NewInt(0)) })
	return func(env *types.Env, args []types.Value, visit func([]types.Value) error) error {
		if len(args) == 2 {
			args = []types.Value{args[0], args[1], types.NewInt(1)}
		}
		return series(env, args, visit)
	}
}

func timeSeries(call *Call) Lister {
	step := call.Args[2]
	return stepThrough(call, step, func(v types.Value) int { return types.Compare(step, v, types.NewInterval(types.Span{})) })
}

// timeSeriesSQL counts microseconds in the engine where every step is equally long.
func timeSeriesSQL(site *Site) string {
	const microsPerDay, mostDays = 86_400_000_000, 1 << 20
	step, zoned := site.Args[2].Constant, site.Call.Result.Is(types.Timestamptz)
	return Once(site.Args, func(args []string) string {
		inGo := site.rowsCallback(args)
		if step == nil || step.IsNull() {
			return inGo
		}
		span := step.Interval()
		micros := span.Micros
		if days := int64(span.Days); days != 0 && micros == 0 && !zoned && max(days, -days) < mostDays {
			micros = days * microsPerDay
		} else if days != 0 {
			return inGo
		}
		if span.Months != 0 {
			return inGo
		}
		series := integerSeries("epoch_us("+args[0]+")", "epoch_us("+args[1]+")", fmt.Sprintf("(%d)::BIGINT", micros))
		return fmt.Sprintf("(CASE WHEN isfinite(%s) AND isfinite(%s) THEN list_transform(%s, lambda micros: make_timestamp%s(micros)) ELSE %s END)",
			args[0], args[1], series, when(zoned, "tz"), inGo)
	})
}

// stepThrough lists a series with the table's own addition and comparisons.
func stepThrough(call *Call, step types.Type, sign func(step types.Value) int) Lister {
	t, stop := call.Result.Element(), call.Args[1]
	first, add := castBody(call.Args[0], t), operatorBody("+", t, step, t)
	beyond := map[int]Body{1: operatorBody(">", t, stop, types.Of(types.Bool)), -1: operatorBody("<", t, stop, types.Of(types.Bool))}
	pair := make([]types.Value, 2)
	return func(env *types.Env, args []types.Value, visit func([]types.Value) error) error {
		if slices.ContainsFunc(args, types.Value.IsNull) {
			return nil
		}
		isBeyond := beyond[min(max(sign(args[2]), -1), 1)]
		if isBeyond == nil {
			return sqlerr.New(sqlerr.InvalidParameterValue, zeroStep)
		}
		v, err := first(env, args[:1])
		for ; err == nil; v, err = add(env, pair) {
			pair[0], pair[1] = v, args[1]
			if done, err := isBeyond(env, pair); err != nil || done.Bool() {
				return err
			}
			if err := visit(pair[:1]); err != nil {
				return err
			}
			pair[1] = args[2]
		}
		return err
	}
}

func failingBody(err error) Body {
	return func(*types.Env, []types.Value) (types.Value, error) { return types.Null, err }
}

func castBody(from, to types.Type) Body {
	cast, err := Cast(from, to, Assignment)
	if err != nil {
		return failingBody(err)
	}
	return cast.Body()
}

// operatorBody applies a binary operator to values of types a and b, with the casts that it needs.
func operatorBody(symbol string, a, b, result types.Type) Body {
	call, err := Resolve(symbol, []Arg{{Type: a}, {Type: b}})
	if err != nil {
		return failingBody(err)
	}
	casts := [2]Body{castBody(a, call.Args[0]), castBody(b, call.Args[1])}
	apply, finish := call.Body(), castBody(call.Result, result)
	cast := make([]types.Value, 2)
	return func(env *types.Env, args []types.Value) (_ types.Value, err error) {
		for i := range casts {
			if cast[i], err = casts[i](env, args[i:i+1]); err != nil {
				return types.Null, err
			}
		}
		if cast[0], err = apply(env, cast); err != nil {
			return types.Null, err
		}
		return finish(env, cast[:1])
	}
}

func defineCollectors() {
	define("array_agg(anyelement) anyarray").kind(Aggregate).seesNulls().safe().collects(arrayOfRows).emits(func(site *Site) string {
		return castSQL(site.values(), site.Call.Result.Engine())
	})
	define("string_agg(text, text) text").kind(Aggregate).seesNulls().safe().collects(joinedRows).emits(func(site *Site) string {
		if separator := site.Args[1].Constant; separator != nil && (!site.Distinct || !site.Args[0].Type.IsCollated()) {
			return site.collect("string_agg", site.Args[0].SQL, textLiteral(separator.Str()))
		}
		return site.joinSeparated(func(sql string) string { return sql })
	})
	define("string_agg(bytea, bytea) bytea").kind(Aggregate).seesNulls().safe().collects(joinedRows).emits(func(site *Site) string {
		return "unhex(" + site.joinSeparated(func(sql string) string { return "hex(" + sql + ")" }) + ")"
	})
}

func arrayOfRows(*Call) Body {
	return func(_ *types.Env, values []types.Value) (types.Value, error) {
		return types.NewArray(slices.Clone(values)), nil
	}
}

// joinedRows takes pairs of a value and the separator that goes before it.
func joinedRows(*Call) Body {
	return func(_ *types.Env, pairs []types.Value) (types.Value, error) {
		var out strings.Builder
		joined := types.Null
		for pair := range slices.Chunk(pairs, 2) {
			if !pair[0].IsNull() {
				out.WriteString(when(!joined.IsNull(), pair[1].Str()))
				out.WriteString(pair[0].Str())
				joined = types.NewString(out.String())
			}
		}
		return joined, nil
	}
}

// collect is [Site.aggregate], with DISTINCT's values sorted as PostgreSQL's happen to be, which users rely on.
func (s *Site) collect(name string, args ...string) string {
	sorted := *s
	if s.Distinct && s.OrderBy == "" {
		sorted.OrderBy = args[0] + " NULLS LAST"
	}
	return sorted.aggregate(name, args...)
}

// values returns the list of the first argument's values.
func (s *Site) values() string {
	arg := s.Args[0]
	if !s.Distinct || arg.Type.Kind != types.JSONB && !arg.Type.IsCollated() {
		return s.collect("list", arg.SQL)
	}
	// Equal values can differ as text, so all are sorted and each is kept unless it repeats the one before.
	key := func(sql string) string { return SortKey(Operand{SQL: sql, Type: arg.Type}, s.Callbacks) }
	all := *s
	all.Distinct, all.OrderBy = false, cmp.Or(s.OrderBy, key(arg.SQL)+" NULLS LAST")
	return fmt.Sprintf("list_transform([%s], lambda items: list_filter(items, lambda item, place: place = 1 OR %s IS DISTINCT FROM %s))[1]",
		all.aggregate("list", arg.SQL), key("item"), key("items[place - 1]"))
}

// rows returns the list of the aggregated rows, and SQL for the arguments of one called item.
// A lone argument is listed as it is, because with DISTINCT the engine orders only by what it lists.
func (s *Site) rows() (list string, args []string) {
	var fields []string
	args = sqlOf(s.Args)
	for i, arg := range s.Args {
		if i == 0 || arg.Constant == nil {
			fields, args[i] = append(fields, fmt.Sprintf("a%d := %s", i, arg.SQL)), fmt.Sprintf("item.a%d", i)
		}
	}
	if len(fields) == 1 {
		args[0] = "item"
		return s.values(), args
	}
	row := "struct_pack(" + strings.Join(fields, ", ") + ")"
	if s.Distinct && s.OrderBy != "" {
		refused := *s
		refused.OrderBy = ""
		refusal := Raise(sqlerr.FeatureNotSupported, "an aggregate of two columns with both DISTINCT and ORDER BY is not supported")
		return "list_filter(" + refused.aggregate("list", row) + ", lambda item: " + castSQL(refusal, "BOOLEAN") + ")", args
	}
	return s.collect("list", row), args
}

// joinRows joins the text that each row gives; it is NULL if there are no rows.
func (s *Site) joinRows(separator string, text func(args []string) string) string {
	list, args := s.rows()
	return "list_aggregate(list_transform(" + list + ", lambda item: " + text(args) + "), 'string_agg', " + textLiteral(separator) + ")"
}

// joinSeparated is string_agg for a separator that varies: each row but the first brings its own.
func (s *Site) joinSeparated(asText func(sql string) string) string {
	list, args := s.rows()
	return fmt.Sprintf("list_aggregate(list_transform(list_filter(%s, lambda item: %s IS NOT NULL), "+
		"lambda item, place: concat(CASE WHEN place > 1 THEN %s END, %s)), 'string_agg', '')", list, args[0], asText(args[1]), asText(args[0]))
}
