package function

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

const distinctFrom = "is distinct from"

// comparisons says for each operator whether it holds when the left operand is less, equal and greater.
var comparisons = map[string][3]bool{
	"=": {false, true, false}, "<>": {true, false, true}, distinctFrom: {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
}

func init() {
	pairs := []string{"anyarray, anyarray", "float4, float8", "float8, float4", "date, timestamp", "timestamp, date",
		"oid, oid", "xid, xid", "xid, int4", "name, name", "name, text", "text, name", "char, char", "aclitem, aclitem", "inet, inet",
		"int2vector, int2vector", "oidvector, oidvector",
		"period_date, period_date", "period_time, period_time", "period_timestamp, period_timestamp", "period_timestamptz, period_timestamptz"}
	for k := types.Bool; k <= types.JSONB; k++ {
		if k != types.JSON && k != types.Varchar {
			pairs = append(pairs, k.InternalName()+", "+k.InternalName())
		}
	}
	for operator := range comparisons {
		for _, pair := range pairs {
			e := define("%s(%s) bool", operator, pair).derives(comparedTypes).ordering().safe()
			e.SeesNulls = operator == distinctFrom
			e.emits(func(site *Site) string { return comparisonSQL(site, operator) }).prepares(func(call *Call) Body {
				holds := Comparison(operator, call.Args[0], call.Args[1])
				return func(_ *types.Env, args []types.Value) (types.Value, error) {
					a, b := args[0], args[1]
					if a.IsNull() || b.IsNull() {
						return types.NewBool(a.IsNull() != b.IsNull()), nil
					}
					return types.NewBool(holds(a, b)), nil
				}
			})
		}
	}

	define("nullif(anyelement, anyelement) anyelement").seesNulls().safe().derives(nullifTypes).emits(nullifSQL).
		prepares(func(call *Call) Body {
			order := Comparator(call.Args[0], call.Args[1])
			return fn2(func(a, b types.Value) types.Value {
				if a.IsNull() || !b.IsNull() && order(a, b) == 0 {
					return types.Null
				}
				return a
			})
		})
	defineExtreme("greatest", 1)
	defineExtreme("least", -1)
	defineNullCount("num_nulls", "IS NULL", true)
	defineNullCount("num_nonnulls", "IS NOT NULL", false)
}

// Comparable reports whether values of t can be compared, sorted and grouped.
func Comparable(t types.Type) bool { return t.Kind != types.JSON && t.Kind != types.Void }

// SortKey returns an engine expression with the order and the equality that o has in
// PostgreSQL. That is o itself, except for jsonb and collated strings, whose text has neither.
func SortKey(o Operand, callbacks *Callbacks) string {
	if o.Type.IsCollated() {
		return collationKey(o, callbacks)
	}
	if o.Type.Kind != types.JSONB {
		return o.SQL
	}
	site := &Site{Callbacks: callbacks}
	if !o.Type.Array {
		return site.apply("jsonb_sort_key", o).SQL
	}
	key := site.apply("jsonb_sort_key", Operand{SQL: "element", Type: o.Type.Element()})
	return "list_transform(" + o.SQL + ", lambda element: " + key.SQL + ")"
}

// Equivalent returns the value of type to that equals v, if there is one and the two
// types compare without a cast. It lets a constant stand beside a column's bounds.
func Equivalent(v types.Value, from, to types.Type) (types.Value, bool) {
	if !v.IsNull() && (isExactNumber(from) && isExactNumber(to) || isLocal(from) && isLocal(to)) {
		converted, err := converter(from, to, false)(nil, v)
		return converted, err == nil && Comparator(from, to)(v, converted) == 0
	}
	return v, v.IsNull() || unmodified(from) == unmodified(to) || unchanged(from, unmodified(to))
}

func isLocal(t types.Type) bool { return t.Is(types.Date) || t.Is(types.Timestamp) }

// Nearest returns a key such that no other lies between it and v, and the side of v that
// it is on: -1, 0 or 1. If v is beyond all keys, it returns NULL and the side of them all.
type Nearest func(v types.Value) (key types.Value, side int)

// NearestIn places values of type from among keys of another. It is nil unless the two compare without a cast.
func NearestIn(key, from types.Type) Nearest {
	switch {
	case key.Is(types.Float4) && from.Is(types.Float8):
		return func(v types.Value) (types.Value, int) {
			near := types.NewFloat(float64(float32(v.Float())))
			return near, types.Compare(from, near, v)
		}
	case key.Array != from.Array:
		return nil
	case from.Kind == types.Unknown, key.Element().IsString() && from.Element().IsString(), key.IsFloat() && from.IsFloat(),
		key.Kind == from.Kind && key.Scale == from.Scale, key.IsInteger() && from.IsInteger() && key.Size() > from.Size():
		return func(v types.Value) (types.Value, int) { return v, 0 }
	case key.IsInteger() && from.IsInteger():
		spare := 64 - 8*key.Size()
		return func(v types.Value) (types.Value, int) {
			if n := v.Int(); n != n<<spare>>spare {
				return types.Null, cmp.Compare(0, n)
			}
			return v, 0
		}
	case (!isExactNumber(key) || !isExactNumber(from)) && (!isLocal(key) || !isLocal(from)):
		return nil
	}
	key.SecondDigits = 0
	convert, order := converter(from, key, false), Comparator(key, from)
	return func(v types.Value) (types.Value, int) {
		near, err := convert(nil, v)
		if err != nil {
			return types.Null, order(types.NewInt(0), v)
		}
		return near, order(near, v)
	}
}

// Comparison tests whether an operator such as <= holds between two values that are not NULL.
func Comparison(operator string, a, b types.Type) func(x, y types.Value) bool {
	holds, order := comparisons[operator], Comparator(a, b)
	return func(x, y types.Value) bool { return holds[cmp.Compare(order(x, y), 0)+1] }
}

func errNoOrder(t types.Type) error {
	return sqlerr.New(sqlerr.UndefinedFunction, "values of type %s cannot be compared", t.Name()).WithHint("Cast them to jsonb or text.")
}

// comparedTypes leaves an operand as it is where the comparison needs no cast, so
// that a column stays visible to pruning and to join planning.
func comparedTypes(call *Call, args []Arg) (types.Type, error) {
	widenFloats(call)
	for i, arg := range args {
		switch t := call.Args[i]; {
		case t.Is(types.Numeric) && arg.Type.IsInteger():
			call.Args[i] = arg.Type
		case (t.Is(types.Text) || t.Is(types.Name) || strictest(args) != types.Bytewise) && arg.Type.IsString():
			call.Args[i] = arg.Type
		}
	}
	return types.Of(types.Bool), nil
}

// Comparator orders values of two types that compare without a cast.
func Comparator(a, b types.Type) func(x, y types.Value) int {
	switch {
	case a.IsInteger() && b.IsInteger():
		return func(x, y types.Value) int { return cmp.Compare(x.Int(), y.Int()) }
	case isExactNumber(a) && (a.Is(types.Numeric) || b.Is(types.Numeric)):
		return func(x, y types.Value) int { return decimalOf(a, x).Cmp(decimalOf(b, y)) }
	case a.Is(types.Date) && b.Is(types.Timestamp):
		return orderDateAndTimestamp
	case a.Is(types.Timestamp) && b.Is(types.Date):
		return func(x, y types.Value) int { return -orderDateAndTimestamp(y, x) }
	}
	return func(x, y types.Value) int { return types.Compare(a, x, y) }
}

func orderDateAndTimestamp(date, timestamp types.Value) int {
	day, clock := chrono.Split(timestamp.Int())
	if chrono.IsInfinite(timestamp.Int()) {
		day, clock = (day>>63|1)*types.InfiniteDate, 0
	}
	return cmp.Or(cmp.Compare(date.Int(), day), cmp.Compare(0, clock))
}

func comparisonSQL(site *Site, operator string) string {
	args := slices.Clone(site.Args)
	if holds := comparisons[operator]; args[0].Type.IsCollated() && holds[0] == holds[2] {
		keys := EqualityKeys(args, site.Callbacks)
		return "(" + keys[0] + " " + operator + " " + keys[1] + ")"
	}
	for i, o := range args {
		other := args[1-i]
		if o.Constant == nil || o.Type.Kind == types.JSONB || o.Type.IsCollated() || other.Constant != nil {
			continue
		}
		// A constant in its partner's engine type spares the partner a cast.
		to := other.Type
		if to.Is(types.Numeric) && other.Narrow {
			to.Precision = max(min(to.Precision, narrowDigits), to.Scale)
		}
		if v, ok := Equivalent(*o.Constant, o.Type, to); ok && !to.Array {
			args[i] = Operand{SQL: types.Literal(to, v), Type: to, Constant: &v}
		}
	}
	for i, o := range args {
		if o.Type.Is(types.Date) && args[1-i].Type.Is(types.Timestamp) {
			args[i].SQL = comparableMidnight(o)
		}
	}
	a, b := args[0], args[1]
	if s := unionRule(a.shape(), b.shape()); isExactNumber(a.Type) && s.whole+s.places > types.MaxPrecision {
		return onceOperands(args, func(args []Operand) string { return distantScalesSQL(args, operator) })
	}
	return "(" + SortKey(a, site.Callbacks) + " " + operator + " " + SortKey(b, site.Callbacks) + ")"
}

// comparableMidnight is a date as a timestamp. One that is too late for that becomes the last finite instant of the engine.
func comparableMidnight(date Operand) string {
	return Once([]Operand{date}, func(sql []string) string {
		return fmt.Sprintf("coalesce(TRY_CAST(%s AS TIMESTAMP), CASE WHEN %[1]s IS NOT NULL THEN make_timestamp(%d) END)", sql[0], int64(types.InfiniteTimestamp-1))
	})
}

// distantScalesSQL compares numbers that no one engine type holds. The operand with
// fewer places may be too great for the other's scale; the other's places cannot matter then.
func distantScalesSQL(args []Operand, operator string) string {
	fine := oneIf(args[1].Type.Scale > args[0].Type.Scale)
	coarse := args[1-fine]
	cut, exact := sqlOf(args), sqlOf(args)
	cut[fine] = decimalSQL(fmt.Sprintf("trunc(%s, %d)", args[fine].SQL, coarse.Type.Scale), types.MaxPrecision, int(coarse.Type.Scale))
	exact[1-fine] = "TRY_" + decimalSQL(coarse.SQL, types.MaxPrecision, int(args[fine].Type.Scale))
	if operator == "=" { // Two equalities still make a hash join.
		return "(" + cut[0] + " = " + cut[1] + " AND " + exact[0] + " = " + exact[1] + ")"
	}
	limit := types.MaxPrecision - int(args[fine].Type.Scale) + int(coarse.Type.Scale)
	return fmt.Sprintf("CASE WHEN %s THEN %s %[3]s %s ELSE %s %[3]s %[6]s END", reaches(coarse, limit), cut[0], operator, cut[1], exact[0], exact[1])
}

// nullifTypes takes the types of the equality that NULLIF stands for.
func nullifTypes(call *Call, args []Arg) (types.Type, error) {
	equality, err := Resolve("=", args)
	if err != nil {
		return types.Type{}, err
	}
	call.Args = equality.Args
	switch given, other := args[0].Type, call.Args[1]; {
	case given.IsInteger() && other.Is(types.Numeric):
		call.Args[0] = asDecimal(given)
	case given.IsInteger() && other.IsInteger(), given.IsFloat():
		call.Args[0] = given
	case given.Kind.Truncates():
	case given.IsString() && !other.Is(types.Char) || given.Is(types.Varchar) && call.Args[0] == given:
		call.Args[0] = types.Of(types.Text)
	}
	return call.Args[0], nil
}

func nullifSQL(site *Site) string {
	site.boundLike(site.Args[0])
	return onceOperands(site.Args, func(args []Operand) string {
		return "CASE WHEN " + comparisonSQL(site.with(nil, args...), "=") + " THEN NULL ELSE " + args[0].SQL + " END"
	})
}

// ordering marks a function that compares values of its first argument's type.
func (e entry) ordering() entry {
	result := e.Result
	return e.derives(func(call *Call, args []Arg) (types.Type, error) {
		if !Comparable(call.Args[0]) {
			return types.Type{}, errNoOrder(call.Args[0])
		}
		return result(call, args)
	})
}

func defineExtreme(name string, direction int) {
	define("%s(anyelement, anyelement...) anyelement", name).seesNulls().safe().ordering().
		emits(func(site *Site) string {
			// Here alone, the engine compares intervals part by part.
			if k := site.Call.Result.Kind; k == types.JSONB || k == types.Interval || site.Call.Result.IsCollated() {
				return site.callback()
			}
			site.boundLike(site.Args...)
			return site.expand(name + "($*)")
		}).
		prepares(func(call *Call) Body {
			return func(_ *types.Env, args []types.Value) (best types.Value, _ error) {
				for _, v := range args {
					if best.IsNull() || !v.IsNull() && types.Compare(call.Result, v, best)*direction > 0 {
						best = v
					}
				}
				return best, nil
			}
		})
}

func defineNullCount(name, test string, null bool) {
	define("%s(any, any...) int4", name).seesNulls().safe().
		emits(func(site *Site) string {
			sum := "(0"
			for _, o := range site.Args {
				sum += " + " + castSQL(o.SQL+" "+test, "INTEGER")
			}
			return sum + ")"
		}).
		does(func(_ *types.Env, args []types.Value) (types.Value, error) {
			count := 0
			for _, v := range args {
				count += oneIf(v.IsNull() == null)
			}
			return types.NewInt(int64(count)), nil
		})
}
