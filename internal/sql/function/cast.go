package function

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
	"github.com/tarn-db/tarn/internal/sql/types/decimal"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// CastName is the Name of the function in a call that [Cast] returns.
const CastName = "cast"

// cutting names the cast that cuts a string which is too long, where the other refuses it.
const cutting = "explicit cast"

// Cast returns the call that converts from one type to another.
func Cast(from, to types.Type, context Context) (*Call, error) {
	if !castable(from, to, context) {
		err := sqlerr.New(sqlerr.CannotCoerce, "%s cannot be cast to %s", from.Name(), to.Name())
		if castable(from, to, Explicit) {
			return nil, err.WithHint("Write the cast out, as in CAST(value AS %s).", to)
		}
		return nil, err
	}
	bare := to.Element() == types.Of(types.Numeric)
	if bare && context != Assignment && from.Array == to.Array && isExactNumber(from.Element()) {
		to = unmodified(asDecimal(from))
	}
	if context == Explicit && from.Array && to.Array && to.ArrayForm == types.FromOne && from.FirstIndex() == 0 {
		to.ArrayForm = types.FromZero
	}
	f := castFunc(context == Explicit && to.Length > 0)
	f.NeverFails = castNeverFails(from, to)
	if castReadsEnv(from, to) {
		f.Volatility = Stable
	}
	return &Call{Func: f, Args: []types.Type{from}, Result: to}, nil
}

func castFunc(cuts bool) *Func {
	f := &Func{Name: CastName, Params: []Param{{Pattern: Any}}, SQL: emitCast, trino: trinoCast}
	if cuts {
		f.id = cutting
	}
	f.Go = func(call *Call) Body {
		convert := converter(call.Args[0], call.Result, cuts)
		return func(env *types.Env, args []types.Value) (types.Value, error) { return convert(env, args[0]) }
	}
	return f
}

func init() {
	for _, f := range []*Func{castFunc(false), castFunc(true)} {
		bySignature[f.signature()] = f
	}
}

// castable reports whether PostgreSQL has the cast in that context.
func castable(from, to types.Type, context Context) bool {
	if to.ArrayForm == types.Vector && from.Array {
		return from == to
	}
	if from.Array && to.Array {
		from, to = from.Element(), to.Element()
	}
	if least, ok := systemCastContext(from, to); ok {
		return context >= least
	}
	pair := func(a, b types.Kind) bool { return from.Is(a) && to.Is(b) }
	isDated := func(t types.Type) bool { return categoryOf(t) == timeCategory && !t.Is(types.Time) }
	switch {
	case from.Kind == to.Kind && from.Array == to.Array, from.IsString() && to.IsString(), pair(types.Time, types.Interval):
		return true
	case categoryOf(from) == numberCategory && categoryOf(to) == numberCategory, isDated(from) && isDated(to):
		return from.Kind < to.Kind || context >= Assignment // Kinds are numbered from narrow to wide.
	case to.IsString(), pair(types.JSON, types.JSONB), pair(types.JSONB, types.JSON),
		pair(types.Timestamp, types.Time), pair(types.Timestamptz, types.Time), pair(types.Interval, types.Time):
		return context >= Assignment
	case from.IsString(), pair(types.Bool, types.Int4), pair(types.Int4, types.Bool), integerAndBytes(from, to), integerAndBytes(to, from),
		from.Is(types.JSONB) && (to.Is(types.Bool) || categoryOf(to) == numberCategory):
		return context == Explicit
	}
	return false
}

func integerAndBytes(a, b types.Type) bool { return a.IsInteger() && b.Is(types.Bytea) }

func castNeverFails(from, to types.Type) bool {
	if from.Array && to.Array {
		from, to = from.Element(), to.Element()
	}
	switch {
	case unchanged(from, to), to.IsString() && to.Length == 0 && !to.Is(types.InternalChar), to.Is(types.OID) && !from.Is(types.Int8) && !from.IsString():
		return true
	case isExactNumber(from) && to.Is(types.Numeric):
		return shapeOf(from).whole+oneIf(from.Scale > to.Scale) <= shapeOf(to).whole
	case categoryOf(from) == numberCategory && categoryOf(to) == numberCategory:
		return from.Kind < to.Kind
	}
	return from.Is(types.Timestamp) && to.Is(types.Date)
}

// castReadsEnv reports whether the time zone, or the time of the word "now", can matter.
func castReadsEnv(from, to types.Type) bool {
	if from.IsPeriod() {
		from = from.Bound()
	}
	if to.IsPeriod() {
		to = to.Bound()
	}
	return (from.Kind == types.Timestamptz) != (to.Kind == types.Timestamptz) ||
		from.Element().IsString() && categoryOf(to.Element()) == timeCategory
}

// unchanged reports whether every value of one type is, as it is held, a value of the other.
func unchanged(from, to types.Type) bool {
	if from.Array != to.Array {
		return false
	}
	from, to = from.Element(), to.Element()
	switch {
	case to.Uppercase && !from.Uppercase:
		return false
	case from.IsString() && to.IsString():
		return (from.Kind == to.Kind || !to.Kind.Truncates()) && (from.Is(types.Char) || !to.Is(types.Char)) && (to.Length == 0 || from.Length > 0 && from.Length <= to.Length)
	case from.Is(types.Numeric) && to.Is(types.Numeric):
		return from.Scale == to.Scale && from.Precision <= to.Precision
	case to.OneByte, to.Fields != 0:
		return from == to
	case from.Kind == to.Kind && from.IsPeriod(): // Each precision has its own end of time.
		return from.Granule() == to.Granule()
	case from.Kind == to.Kind:
		return to.SecondDigits == 0 || from.SecondDigits > 0 && from.SecondDigits <= to.SecondDigits
	}
	return from.Is(types.JSONB) && to.Is(types.JSON) || from.Is(types.OID) && to.Is(types.Int8) || from.Is(types.NodeTree) && to.Is(types.Text)
}

// conversion casts a value that is not NULL.
type conversion func(env *types.Env, v types.Value) (types.Value, error)

func converter(from, to types.Type, cuts bool) conversion {
	if convert := systemConverter(from, to, cuts); convert != nil {
		return convert
	}
	switch {
	case unchanged(from, to):
		return func(_ *types.Env, v types.Value) (types.Value, error) { return v, nil }
	case from.Array && to.Array:
		return eachElement(converter(from.Element(), to.Element(), cuts))
	case (from.Is(types.Text) || from.Is(types.Varchar)) && !cuts:
		return func(env *types.Env, v types.Value) (types.Value, error) { return types.ParseText(to, v.Str(), env) }
	case from.IsString() && to.Array && cuts:
		return converter(from, unmodified(to), false).then(converter(unmodified(to), to, true))
	case from.IsString() || to.IsString() || to.Is(types.JSONB):
		return throughText(from, to, cuts)
	case from.Is(types.JSONB):
		return fromJSONB(to)
	case integerAndBytes(from, to):
		return func(_ *types.Env, v types.Value) (types.Value, error) {
			return types.NewString(string(binary.BigEndian.AppendUint64(nil, uint64(v.Int()))[8-from.Size():])), nil
		}
	case integerAndBytes(to, from):
		return func(_ *types.Env, v types.Value) (types.Value, error) {
			var n int64
			for _, c := range []byte(v.Str()) {
				n = n<<8 | int64(c)
			}
			return integerValue(to, wrap(to, n), len(v.Str()) <= int(to.Size()))
		}
	case to.Is(types.Bool):
		return func(_ *types.Env, v types.Value) (types.Value, error) { return types.NewBool(v.Int() != 0), nil }
	case categoryOf(to) == numberCategory:
		return func(_ *types.Env, v types.Value) (types.Value, error) { return convertNumber(from, to, v) }
	}
	return func(env *types.Env, v types.Value) (types.Value, error) {
		v, err := convertTime(from, to, v, env)
		if err != nil || v.IsNull() {
			return v, err
		}
		return types.RoundSeconds(to, v)
	}
}

func (first conversion) then(second conversion) conversion {
	return func(env *types.Env, v types.Value) (types.Value, error) {
		v, err := first(env, v)
		if err != nil {
			return v, err
		}
		return second(env, v)
	}
}

func eachElement(convert conversion) conversion {
	return func(env *types.Env, v types.Value) (_ types.Value, err error) {
		elements := make([]types.Value, len(v.Elements()))
		for i, element := range v.Elements() {
			if element.IsNull() {
				continue
			}
			if elements[i], err = convert(env, element); err != nil {
				return types.Null, err
			}
		}
		return types.NewArray(elements), nil
	}
}

func throughText(from, to types.Type, cuts bool) conversion {
	var buffer []byte
	return func(env *types.Env, v types.Value) (types.Value, error) {
		text := v.Str()
		switch {
		case from.Is(types.Bool) && !to.Is(types.Name):
			text = [...]string{"false", "true"}[v.Int()]
		case !from.IsString() && !from.Is(types.JSON), from.Is(types.Char) && (!to.IsString() || to.Is(types.InternalChar)):
			buffer = types.AppendText(buffer[:0], from, v, env)
			text = string(buffer)
		}
		if cuts {
			text = firstCharacters(text, int(to.Length))
		}
		return types.ParseText(to, text, env)
	}
}

func firstCharacters(text string, count int) string {
	for offset := range text {
		if count--; count < 0 {
			return text[:offset]
		}
	}
	return text
}

func fromJSONB(to types.Type) conversion {
	return func(env *types.Env, v types.Value) (types.Value, error) {
		switch kind := jsontext.KindOf(v.Str()); {
		case kind == jsontext.Null:
			return types.Null, nil
		case kind == jsontext.Boolean && to.Is(types.Bool), kind == jsontext.Number && (to.IsFloat() || to.Is(types.Numeric)):
			return types.ParseText(to, v.Str(), env)
		case kind == jsontext.Number && to.IsInteger():
			whole := types.Decimal(types.MaxPrecision, 0, types.Declared)
			n, err := types.ParseText(whole, v.Str(), env)
			if err != nil {
				return n, err
			}
			return convertNumber(whole, to, n)
		default:
			return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "a jsonb %s cannot be cast to %s", kind, to.Name())
		}
	}
}

// floatDigits are the significant digits that a float surely holds, and that its cast to numeric keeps.
var floatDigits = [...]int{types.Float4: 6, types.Float8: 15}

func convertNumber(from, to types.Type, v types.Value) (types.Value, error) {
	if !from.IsFloat() {
		d := decimalOf(from, v)
		if to.IsFloat() {
			return types.NewFloat(d.Float(8 * int(to.Size()))), nil
		}
		d, ok := d.Rescale(int(to.Scale))
		if to.Is(types.Numeric) {
			return numericValue(to, d, ok)
		}
		return integerValue(to, int64(d.Low), ok && d.High == int64(d.Low)>>63)
	}
	switch f := v.Float(); {
	case to.IsFloat():
		return floatValue(to, f, math.IsInf(f, 0), f == 0)
	case to.IsInteger():
		f = math.RoundToEven(f)
		return integerValue(to, int64(f), f >= math.MinInt64 && f < -math.MinInt64)
	case math.IsNaN(f) || math.IsInf(f, 0):
		return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric holds finite values only, and this one is %s", types.AppendText(nil, from, v, nil))
	default:
		d, ok := decimal.FromFloat(f, floatDigits[from.Kind], int(to.Scale))
		return numericValue(to, d, ok)
	}
}

func convertTime(from, to types.Type, v types.Value, env *types.Env) (types.Value, error) {
	zoneOf := func(t types.Type) *time.Location {
		if t.Is(types.Timestamptz) {
			return env.Zone
		}
		return nil
	}
	var err error
	n := v.Int()
	switch infinite := chrono.IsInfinite(n) || from.Is(types.Date) && chrono.IsInfiniteDate(n); {
	case from.Kind == to.Kind:
		return v, nil
	case to.Is(types.Interval):
		return types.NewInterval(types.Span{Micros: n}), nil
	case from.Is(types.Interval):
		_, n = chrono.Split(v.Interval().Micros)
	case infinite && to.Is(types.Time):
		return types.Null, nil
	case infinite && to.Is(types.Date):
		n = (n>>63 | 1) * types.InfiniteDate
	case infinite:
		n = (n>>63 | 1) * types.InfiniteTimestamp
	case from.Is(types.Date):
		n, err = chrono.JoinIn(n, 0, zoneOf(to))
	case to.Is(types.Date):
		n, _ = chrono.SplitIn(n, zoneOf(from))
	case to.Is(types.Time):
		_, n = chrono.SplitIn(n, zoneOf(from))
	case to.Is(types.Timestamp):
		n, err = chrono.ToLocal(n, env.Zone)
	default:
		n, err = chrono.FromLocal(n, env.Zone)
	}
	return types.NewInt(n), err
}

// emitCast uses the engine's own conversion for the values on which it agrees with PostgreSQL's.
func emitCast(site *Site) string {
	o, to := site.Args[0], site.Call.Result
	from, template := site.Call.Args[0], "$GO"
	switch {
	case to.OneByte && from.IsInteger():
		template = unless("$1 NOT BETWEEN -128 AND 127", "CAST($1 AS $T)")
	case to.OneByte, to.Fields != 0:
	case isExactNumber(from) && isExactNumber(to):
		return exactCastSQL(site)
	case unchanged(from, to) && from.Engine() == to.Engine():
		return o.SQL
	case from.Array || to.Array, from.Is(types.Bytea), to.Uppercase:
	case from.Kind > types.JSONB && !from.IsString(), to.Kind > types.JSONB:
		template = systemCastTemplate(from, to)
	case to.IsString():
		template = toStringTemplate(from, to, site.Call.Func.id == cutting)
	case from.Is(types.InternalChar): // To integer, it gives its byte.
	case from.IsString(): // To find the texts that the engine reads alike costs more than reading them.
	case from.Is(types.Numeric) && (o.digits() > floatDigits[to.Kind] || int(from.Scale) > floatDigits[to.Kind]):
		if to.Is(types.Float4) { // The engine's direct cast would round twice.
			template = "CAST(CAST($1 AS VARCHAR) AS $T)"
		}
	case from.Is(types.Float8) && to.Is(types.Float4):
		template = "CASE WHEN $1 <> 0 AND abs($1) NOT BETWEEN 1e-37 AND 1e38 THEN $GO ELSE CAST($1 AS $T) END"
	case from.IsFloat() && to.IsInteger():
		template = fmt.Sprintf("CASE WHEN abs($1) >= %s THEN $GO ELSE CAST($1 AS $T) END", powerOfTen(integerDigits[to.Kind]-1))
	case from.Is(types.JSONB), to.Is(types.Numeric):
	case categoryOf(to) == numberCategory, to.Is(types.Bool):
		template = "CAST($1 AS $T)"
	case to.SecondDigits == 0:
		template = timeCastTemplate(from, to, site.Env)
	}
	return site.expand(template)
}

func exactCastSQL(site *Site) string {
	o, to := site.Args[0], site.Call.Result
	scale := int(to.Scale)
	digits := o.shape().whole + scale + oneIf(o.Type.Scale > to.Scale) // Rounding may carry.
	site.bound(digits)
	if o.Type.Scale > to.Scale {
		if o = Narrowed(o); !o.Narrow {
			return site.shortenedInGo(site.Digits)
		}
	}
	switch {
	case to.IsInteger() || digits > int(to.Precision):
		site.Narrow = to.Is(types.Numeric) && to.Precision <= narrowDigits
	case o.Type.Is(types.Numeric) && o.Type.Scale == to.Scale:
		site.Narrow = o.Narrow
		return o.SQL
	case isNarrow(digits, scale):
		site.Narrow = true
		return o.narrowAt(scale)
	}
	return castSQL(o.SQL, to.Engine())
}

// ordinaryYears tests for the dates and timestamps that the engine prints and converts as PostgreSQL does.
const ordinaryYears = "$1 NOT BETWEEN '0001-01-01' AND '9999-12-31'"

func toStringTemplate(from, to types.Type, cuts bool) string {
	text, unusual := "CAST($1 AS VARCHAR)", ""
	switch from.Kind {
	case types.Char, types.Varchar, types.Text, types.Name, types.InternalChar, types.JSON, types.JSONB:
		text = "$1"
	case types.Bool, types.Int2, types.Int4, types.Int8, types.UUID, types.Time:
	case types.Date, types.Timestamp:
		unusual = ordinaryYears
	case types.Numeric:
		if from.Scale == types.MaxPrecision {
			return "$GO"
		}
		// The engine leaves out a leading zero that the type has no room for.
		text = castSQL(decimalSQL("$1", int(max(from.Precision, from.Scale+1)), int(from.Scale)), "VARCHAR")
		if from.Form == types.Trimmed && from.Scale > 0 {
			text = "rtrim(rtrim(" + text + ", '0'), '.')"
		}
	default:
		return "$GO"
	}
	if cuts {
		text = fmt.Sprintf("left(%s, %d)", text, to.Length)
	} else if to.Length > 0 {
		unusual += when(unusual != "", " OR ") + fmt.Sprintf("length(%s) > %d", text, to.Length)
	}
	if to.Is(types.Char) {
		text = "rtrim(" + text + ", ' ')"
	}
	return unless(unusual, text)
}

// unless returns a template that is engine, except that rows which pass the test go to the Go body.
func unless(test, engine string) string {
	if test == "" {
		return engine
	}
	return "CASE WHEN " + test + " THEN $GO ELSE " + engine + " END"
}

func fromStringTemplate(to types.Type) string {
	const day = `[12][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30))`
	number := func(s shape) string {
		return fmt.Sprintf(`-?[0-9]{1,%d}`, s.whole) + when(s.places > 0, fmt.Sprintf(`(\.[0-9]{1,%d})?`, s.places))
	}
	var plain string
	switch {
	case to.IsInteger():
		plain = number(shape{whole: integerDigits[to.Kind] - 1})
	case to.Is(types.Numeric) && shapeOf(to).whole > 0:
		plain = number(shapeOf(to))
	case to.IsFloat():
		plain = number(shape{narrowDigits, narrowDigits})
	case to.Is(types.Date):
		plain = day
	case to.Is(types.Timestamp) && to.SecondDigits == 0:
		plain = day + `( ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,6})?)?`
	default:
		return "$GO"
	}
	return unless("NOT regexp_full_match($1, '"+plain+"')", "CAST($1 AS $T)")
}

func timeCastTemplate(from, to types.Type, env *types.Env) string {
	zoned := from.Is(types.Timestamptz) || to.Is(types.Timestamptz)
	switch {
	case from.Is(types.Timestamp) && to.Is(types.Date):
		return "CAST($1 AS $T)"
	case categoryOf(from) != timeCategory || from.Is(types.Time), zoned && !strings.EqualFold(env.Zone.String(), "UTC"):
		return "$GO"
	case to.Is(types.Timestamptz):
		return unless(ordinaryYears, "make_timestamptz(epoch_us($1))")
	case zoned:
		return unless("isinf($1)", "CAST(make_timestamp(epoch_us($1)) AS $T)")
	}
	return unless(ordinaryYears, "CAST($1 AS $T)")
}
