package function

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// periodTests are the predicates on two periods, over the bounds as they are held.
var periodTests = map[string]struct {
	sql   string
	holds func(b1, e1, b2, e2 string) bool
}{
	"overlaps":             {"(B1 < E2 AND B2 < E1)", func(b1, e1, b2, e2 string) bool { return b1 < e2 && b2 < e1 }},
	"contains":             {"(B1 <= B2 AND E2 <= E1)", func(b1, e1, b2, e2 string) bool { return b1 <= b2 && e2 <= e1 }},
	"meets":                {"(E1 = B2 OR E2 = B1)", func(b1, e1, b2, e2 string) bool { return e1 == b2 || e2 == b1 }},
	"precedes":             {"(E1 <= B2)", func(_, e1, b2, _ string) bool { return e1 <= b2 }},
	"succeeds":             {"(E2 <= B1)", func(b1, _, _, e2 string) bool { return e2 <= b1 }},
	"immediately_precedes": {"(E1 = B2)", func(_, e1, b2, _ string) bool { return e1 == b2 }},
	"immediately_succeeds": {"(E2 = B1)", func(b1, _, _, e2 string) bool { return e2 == b1 }},
}

// periodCuts make a period of the bounds of two others, or NULL.
var periodCuts = map[string]struct {
	when, begin, end string
	cut              func(b1, e1, b2, e2 string) (begin, end string, ok bool)
}{
	"p_intersect": {"B1 < E2 AND B2 < E1", "greatest(B1, B2)", "least(E1, E2)",
		func(b1, e1, b2, e2 string) (string, string, bool) {
			return max(b1, b2), min(e1, e2), b1 < e2 && b2 < e1
		}},
	"p_normalize": {"B1 <= E2 AND B2 <= E1", "least(B1, B2)", "greatest(E1, E2)",
		func(b1, e1, b2, e2 string) (string, string, bool) {
			return min(b1, b2), max(e1, e2), b1 <= e2 && b2 <= e1
		}},
	"ldiff": {"B1 < B2 AND B2 < E1", "B1", "B2", func(b1, e1, b2, _ string) (string, string, bool) { return b1, b2, b1 < b2 && b2 < e1 }},
	"rdiff": {"B1 < E2 AND E2 < E1", "E2", "E1", func(b1, e1, _, e2 string) (string, string, bool) { return e2, e1, b1 < e2 && e2 < e1 }},
}

// instantTests are the predicates on a period and an instant, and the names of those that take the instant first.
var instantTests = map[string]struct {
	mirror, sql string
	holds       func(begin, end, at, granule int64) bool
}{
	"contains": {"", "(BEGIN <= AT AND AT < END)", func(begin, end, at, _ int64) bool { return begin <= at && at < end }},
	"overlaps": {"overlaps", "(BEGIN <= AT AND AT < END)", func(begin, end, at, _ int64) bool { return begin <= at && at < end }},
	"precedes": {"succeeds", "(END <= AT)", func(_, end, at, _ int64) bool { return end <= at }},
	"succeeds": {"precedes", "(AT < BEGIN)", func(begin, _, at, _ int64) bool { return at < begin }},
	"meets":    {"meets", "", func(begin, end, at, granule int64) bool { return end == at || at == begin-granule }},
}

func init() {
	for kind := types.PeriodDate; kind <= types.PeriodTimestamptz; kind++ {
		t := types.Of(kind)
		definePeriodMakers(t)
		definePeriodBounds(t)
		definePeriodPairs(t)
		defineInstantTests(t)
	}
}

// heldSQL spells out B1, E1, B2 and E2, the bounds of two arguments as they are held.
func heldSQL(t types.Type, template string) string {
	width := t.BoundWidth()
	return strings.NewReplacer("B1", fmt.Sprintf("left($1, %d)", width), "E1", fmt.Sprintf("right($1, %d)", width),
		"B2", fmt.Sprintf("left($2, %d)", width), "E2", fmt.Sprintf("right($2, %d)", width)).Replace(template)
}

// boundSQL reads a bound as it is held.
func boundSQL(t types.Type, held string) string {
	if t.Is(types.PeriodTimestamptz) { // The engine's own cast to this type goes through a calendar.
		return "make_timestamptz(epoch_us(CAST(" + heldSQL(t, held) + " AS TIMESTAMP)))"
	}
	return castSQL(heldSQL(t, held), t.Bound().Engine())
}

// finest returns the first argument's type with the greatest precision that any of its kind has.
func finest(call *Call, _ []Arg) (types.Type, error) {
	t := call.Args[0]
	for _, other := range call.Args {
		if other.Kind == t.Kind && t.SecondDigits > 0 && (other.SecondDigits == 0 || other.SecondDigits > t.SecondDigits) {
			t.SecondDigits = other.SecondDigits
		}
	}
	if period, ok := types.PeriodOf(t); ok {
		return period, nil
	}
	return t, nil
}

func definePeriodMakers(t types.Type) {
	period, bound := t.InternalName(), t.Bound().InternalName()
	between := func(call *Call) Body {
		return try2(func(begin, end int64) (types.Value, error) { return types.NewPeriod(call.Result, begin, end) })
	}
	e := define("period(%s, %[1]s) %s", bound, period).derives(finest).prepares(between)
	if t.Is(types.PeriodDate) {
		e.sql(unless("$1 >= $2 OR $1 < DATE '0001-01-01' OR $2 > DATE '9999-12-31'", "CAST($1 AS VARCHAR) || '/' || CAST($2 AS VARCHAR)"))
	}
	define("period(%s) %s", bound, period).derives(finest).prepares(func(call *Call) Body {
		return try1(func(at int64) (types.Value, error) { return types.NewPeriod(call.Result, at, at+call.Result.Granule()) })
	})
	if !t.Is(types.PeriodTime) {
		define("period_until_changed(%s) %s", bound, period).derives(finest).prepares(func(call *Call) Body {
			return try1(func(at int64) (types.Value, error) { return types.NewPeriod(call.Result, at, call.Result.LastBound()) })
		})
		seconds := t // So that the end of time is known at every precision.
		seconds.SecondDigits = 1
		last := seconds.LastBound()
		define("is_until_changed, is_until_closed(%s) bool", bound).safe().
			sql("($1 >= " + types.Literal(t.Bound(), types.NewInt(last)) + ")").does(fn1(func(end int64) bool { return end >= last }))
	}
	for _, shift := range []struct {
		signature string
		period    int
		back      bool
	}{{"+(%s, interval) %[1]s", 0, false}, {"+(interval, %s) %[1]s", 1, false}, {"-(%s, interval) %[1]s", 0, true}} {
		e := define(shift.signature, period).derives(func(call *Call, _ []Arg) (types.Type, error) { return call.Args[shift.period], nil })
		e.prepares(func(call *Call) Body {
			return func(env *types.Env, args []types.Value) (_ types.Value, err error) {
				span := args[1-shift.period].Interval()
				if shift.back {
					if span, err = span.Neg(); err != nil {
						return types.Null, err
					}
				}
				return shiftPeriod(call.Result, args[shift.period], span, env)
			}
		})
		if t.Is(types.PeriodTimestamptz) {
			e.stable()
		}
	}
}

// shiftPeriod moves both bounds, but leaves an end that is the end of time.
func shiftPeriod(t types.Type, v types.Value, span types.Span, env *types.Env) (_ types.Value, err error) {
	begin, end := v.Period()
	if begin, err = shiftBound(t, begin, span, env); err == nil && (end != t.LastBound() || t.Is(types.PeriodTime)) {
		end, err = shiftBound(t, end, span, env)
	}
	if err != nil {
		return types.Null, err
	}
	return types.NewPeriod(t, begin, end)
}

func shiftBound(t types.Type, at int64, span types.Span, env *types.Env) (int64, error) {
	switch t.Kind {
	case types.PeriodDate:
		if span.Micros%chrono.Day != 0 {
			return 0, sqlerr.New(sqlerr.InvalidParameterValue, "a period of dates takes only an interval of whole days, months or years")
		}
		moved, err := chrono.Add(at*chrono.Day, span, nil)
		return moved / chrono.Day, err
	case types.PeriodTime:
		return chrono.AddToClock(at, span.Micros), nil
	case types.PeriodTimestamp:
		return chrono.Add(at, span, nil)
	}
	return chrono.Add(at, span, env.Zone)
}

func definePeriodBounds(t types.Type) {
	period, bound := t.InternalName(), t.Bound().InternalName()
	ofBound := func(call *Call, _ []Arg) (types.Type, error) { return call.Args[0].Bound(), nil }
	define("period_begin(%s) %s", period, bound).derives(ofBound).safe().sql(boundSQL(t, "B1")).does(fn1(func(v types.Value) int64 {
		begin, _ := v.Period()
		return begin
	}))
	define("period_end(%s) %s", period, bound).derives(ofBound).safe().sql(boundSQL(t, "E1")).does(fn1(func(v types.Value) int64 {
		_, end := v.Period()
		return end
	}))
	last := define("last(%s) %s", period, bound).derives(ofBound).safe().prepares(func(call *Call) Body {
		return fn1(func(v types.Value) int64 {
			_, end := v.Period()
			return end - call.Args[0].Granule()
		})
	})
	if t.Is(types.PeriodDate) {
		last.sql("(" + boundSQL(t, "E1") + " - 1)")
	}
	for name, direction := range map[string]int64{"prior": -1, "next": 1} {
		same := func(call *Call, _ []Arg) (types.Type, error) { return call.Args[0], nil }
		define("%s(%s) %[2]s", name, bound).derives(same).prepares(func(call *Call) Body {
			of, _ := types.PeriodOf(call.Result)
			return try1(func(at int64) (int64, error) {
				next := at + direction*of.Granule()
				_, err := types.NewPeriod(of, min(at, next), max(at, next))
				return next, err
			})
		})
	}
	length := define("period_length(%s, text) interval", period).does(func(env *types.Env, args []types.Value) (types.Value, error) {
		return periodLength(t, args[0], args[1].Str(), env)
	})
	if t.Is(types.PeriodTimestamptz) {
		length.stable()
	}
}

// periodLength measures a period in the fields of an interval, which are written as in "day to hour".
// Years and months count the calendar's boundaries that it crosses.
func periodLength(t types.Type, v types.Value, fields string, env *types.Env) (types.Value, error) {
	first, last, ranged := strings.Cut(fields, " to ")
	if !ranged {
		last = first
	}
	begin, end := v.Period()
	if t.Is(types.PeriodDate) {
		begin, end = begin*chrono.Day, end*chrono.Day
	}
	calendar := func(at int64) (year, month int) {
		date, _ := chrono.Split(at)
		if t.Is(types.PeriodTimestamptz) {
			date, _ = chrono.SplitIn(at, env.Zone)
		}
		year, month, _ = chrono.Civil(date)
		return year, month
	}
	fromYear, fromMonth := calendar(begin)
	toYear, toMonth := calendar(end)
	var span types.Span
	switch unit := map[string]int64{"day": chrono.Day, "hour": chrono.Hour, "minute": chrono.Minute, "second": 1}[last]; {
	case last == "year":
		span.Months = int32(12 * (toYear - fromYear))
	case last == "month":
		span.Months = int32(12*(toYear-fromYear) + toMonth - fromMonth)
	case unit == 0:
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "%s is not a field of an interval", chrono.Quote(last))
	default:
		if span.Micros = (end - begin) / unit * unit; first == "day" {
			span.Days, span.Micros = int32(span.Micros/chrono.Day), span.Micros%chrono.Day
		}
	}
	return types.NewInterval(span), nil
}

func definePeriodPairs(t types.Type) {
	period := t.InternalName()
	for name, test := range periodTests {
		define("period_%s(%s, %[2]s) bool", name, period).safe().sql(heldSQL(t, test.sql)).does(fn2(func(p, q types.Value) bool {
			b1, e1 := p.HeldBounds()
			b2, e2 := q.HeldBounds()
			return test.holds(b1, e1, b2, e2)
		}))
	}
	for name, c := range periodCuts {
		sql := fmt.Sprintf("CASE WHEN %s THEN %s || '/' || %s END", c.when, c.begin, c.end)
		define("%s(%s, %[2]s) %[2]s", name, period).derives(finest).safe().sql(heldSQL(t, sql)).does(fn2(func(p, q types.Value) types.Value {
			b1, e1 := p.HeldBounds()
			b2, e2 := q.HeldBounds()
			if begin, end, ok := c.cut(b1, e1, b2, e2); ok {
				return types.NewString(begin + "/" + end)
			}
			return types.Null
		}))
	}
}

func defineInstantTests(t types.Type) {
	for name, test := range instantTests {
		for period, name := range []string{name, test.mirror} {
			if name == "" {
				continue
			}
			params := [2]string{t.Bound().InternalName(), t.Bound().InternalName()}
			params[period] = t.InternalName()
			e := define("period_%s(%s, %s) bool", name, params[0], params[1]).safe().prepares(func(call *Call) Body {
				granule := call.Args[period].Granule()
				return func(_ *types.Env, args []types.Value) (types.Value, error) {
					begin, end := args[period].Period()
					return types.NewBool(test.holds(begin, end, args[1-period].Int(), granule)), nil
				}
			})
			if test.sql != "" {
				n := fmt.Sprint(period + 1)
				e.sql(strings.NewReplacer("BEGIN", boundSQL(t, "B"+n), "END", boundSQL(t, "E"+n), "AT", fmt.Sprint("$", 2-period)).Replace(test.sql))
			}
		}
	}
}

// periodCastContext returns the first context that allows a cast from one kind of period to another: that of their bounds.
func periodCastContext(from, to types.Type) Context {
	context := Implicit
	for context < never && !castable(from.Bound(), to.Bound(), context) {
		context++
	}
	return context
}

// periodConverter casts each bound. The end of time stays the end of time.
func periodConverter(from, to types.Type) conversion {
	return func(env *types.Env, v types.Value) (types.Value, error) {
		begin, end := v.Period()
		first, err := convertTime(from.Bound(), to.Bound(), types.NewInt(begin), env)
		second := types.NewInt(to.LastBound())
		if endless := end >= from.LastBound()-chrono.Second*int64(oneIf(!from.Is(types.PeriodDate))); err == nil && (!endless || to.Is(types.PeriodTime)) {
			second, err = convertTime(from.Bound(), to.Bound(), types.NewInt(end), env)
		}
		if err != nil {
			return types.Null, err
		}
		return types.NewPeriod(to, first.Int(), second.Int())
	}
}
