package function

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

func init() {
	defineDateOperators()
	defineTimestampOperators()
	defineIntervalOperators()
	defineOverlaps()
}

// commutes defines the same operator with its operands swapped.
func (e entry) commutes() entry {
	swap := func(call *Call) *Call {
		return &Call{Func: e.Func, Args: []types.Type{call.Args[1], call.Args[0]}, Result: call.Result}
	}
	mirror := define("%s(%s, %s) %s", e.Name, e.Params[1].typeName(), e.Params[0].typeName(), e.result)
	mirror.Volatility, mirror.NeverFails = e.Volatility, e.NeverFails
	mirror.emits(func(site *Site) string {
		swapped := *site
		swapped.Call, swapped.Args = swap(site.Call), []Operand{site.Args[1], site.Args[0]}
		return Emit(&swapped).SQL
	}).prepares(func(call *Call) Body {
		body, swapped := e.Go(swap(call)), make([]types.Value, 2)
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			swapped[0], swapped[1] = args[1], args[0]
			return body(env, swapped)
		}
	})
	return e
}

// The engine moves dates and timestamps by up to a thousand years in each part of an interval.
// It does not check our ranges, so only a value that near their ends can leave them unnoticed.
const (
	modestYears = 1000
	modestDays  = 365 * modestYears
)

// immodest tests an interval, or a count of days, for a size that the Go body must handle.
// It is empty if the operand is a modest constant.
func immodest(o Operand, sql string) string {
	if o.Type.IsInteger() {
		return when(o.Constant == nil || max(o.Constant.Int(), -o.Constant.Int()) > modestDays,
			fmt.Sprintf("%s NOT BETWEEN -%[2]d AND %[2]d", sql, modestDays))
	}
	if o.Constant != nil && modestTimes(o.Constant.Interval()) >= 1 {
		return ""
	}
	return fmt.Sprintf("greatest(abs(year(%s)) * 365, abs(day(%[1]s)), abs(hour(%[1]s)) // 24) > %d", sql, modestDays)
}

// modestTimes returns how many times s fits into a modest interval.
func modestTimes(s types.Span) float64 {
	return modestDays / max(math.Abs(float64(s.Months))*31, math.Abs(float64(s.Days)), math.Abs(float64(s.Micros))/float64(chrono.Day))
}

// shiftSQL adds the second operand to the first, or subtracts it. The plain form lets the engine prune by it.
func shiftSQL(operator string) func(*Site) string {
	return func(site *Site) string {
		return site.expand(unless(immodest(site.Args[1], "$2"), "($1 "+operator+" $2)"))
	}
}

func defineDateOperators() {
	define("+(date, int4) date").emits(shiftSQL("+")).does(try2(chrono.AddDays)).commutes()
	define("-(date, int4) date").emits(shiftSQL("-")).
		does(try2(func(date, days int64) (int64, error) { return chrono.AddDays(date, -days) }))
	define("-(date, date) int4").does(try2(chrono.DaysBetween)).
		sql(unless("isinf($1) OR isinf($2)", "CAST($1 - $2 AS INTEGER)"))
	define("+(date, time) timestamp").sql(unless(remote("$1", types.Date), "$1 + $2")).
		does(try2(func(date, clock int64) (int64, error) { return chrono.At(date, clock, nil) })).commutes()

	define("+(time, interval) time").safe().
		does(fn2(func(clock int64, s types.Span) int64 { return chrono.AddToClock(clock, s.Micros) })).commutes()
	define("-(time, interval) time").safe().
		does(fn2(func(clock int64, s types.Span) int64 { return chrono.AddToClock(clock, -(s.Micros % chrono.Day)) }))
	define("-(time, time) interval").sql("to_microseconds(epoch_us($1) - epoch_us($2))").safe().
		does(fn2(func(a, b int64) types.Span { return types.Span{Micros: a - b} }))
}

func defineTimestampOperators() {
	defineShifts("+", "date_add", chrono.Add)
	defineShifts("-", "date_subtract", chrono.Sub)
	for _, t := range timestampTypes {
		k := types.Kind(t)
		define("-(%s, %[1]s) interval", t).does(try2(chrono.Between)).
			sql(unless(remote("$1", k)+" OR "+remote("$2", k), "make_timestamp(epoch_us($1)) - make_timestamp(epoch_us($2))"))
		define("age(%s, %[1]s) interval", t).over(t).prepares(inZone(k, func(args []types.Value, zone *time.Location) (types.Value, error) {
			return spanResult(chrono.Age(args[0].Int(), args[1].Int(), zone))
		}))
		define("age(%s) interval", t).stable().does(func(env *types.Env, args []types.Value) (types.Value, error) {
			midnight, err := chrono.JoinIn(today(env), 0, zoneOf(k, env))
			if err != nil {
				return types.Null, err
			}
			return spanResult(chrono.Age(midnight, args[0].Int(), zoneOf(k, env)))
		})
	}
}

func defineShifts(operator, name string, shift func(int64, types.Span, *time.Location) (int64, error)) {
	body := func(args []types.Value, zone *time.Location) (types.Value, error) {
		return timeResult(shift(args[0].Int(), args[1].Interval(), zone))
	}
	ofDate := func(date int64, s types.Span) (int64, error) {
		midnight, err := chrono.At(date, 0, nil)
		if err != nil {
			return 0, err
		}
		return shift(midnight, s, nil)
	}
	for _, e := range []entry{
		define("%s(date, interval) timestamp", operator).emits(shiftSQL(operator)).does(try2(ofDate)),
		define("%s(timestamp, interval) timestamp", operator).emits(shiftSQL(operator)).prepares(inZone(types.Timestamp, body)),
		define("%s, %s(timestamptz, interval) timestamptz", operator, name).stable().
			emits(instantShiftSQL(operator)).prepares(inZone(types.Timestamptz, body)),
	} {
		if operator == "+" {
			e.commutes()
		}
	}
	define("%s(timestamptz, interval, text) timestamptz", name).prepares(inNamedZone(2, chrono.FindZone, body))
}

// instantShiftSQL leaves days and months in a zone with changing offsets to the Go body: where
// the result is a repeated local time, the engine takes the first and PostgreSQL the second.
func instantShiftSQL(operator string) func(*Site) string {
	return func(site *Site) string {
		zone, span := site.Env.Zone, site.Args[1].Constant
		if span != nil && span.Interval().Months == 0 && span.Interval().Days == 0 {
			zone = time.UTC
		}
		if !chrono.IsFixed(zone) {
			return site.callback()
		}
		rare := remote("$1", types.Timestamptz)
		if large := immodest(site.Args[1], "$2"); large != "" {
			rare += " OR " + large
		}
		return site.expand(unless(rare, instantSQL(localSQL("$1", zone)+" "+operator+" $2", zone)))
	}
}

func defineIntervalOperators() {
	define("+(interval, interval) interval").does(try2(types.Span.Add))
	define("-(interval, interval) interval").does(try2(types.Span.Sub))
	define("-(interval) interval").does(try1(types.Span.Neg))
	define("*(interval, float8) interval").emits(spanProductSQL).does(try2(types.Span.Mul)).commutes()
	quotient := define("/(interval, float8) interval").does(try2(types.Span.Div))
	define("justify_days(interval) interval").does(try1(types.Span.JustifyDays))
	define("justify_hours(interval) interval").does(try1(types.Span.JustifyHours))
	define("justify_interval(interval) interval").does(try1(types.Span.Justify))

	define("sum(interval) interval").kind(Aggregate).emits(func(site *Site) string {
		return totalOfSpans(site, func(sum, _ string) string { return sum })
	})
	define("avg(interval) interval").kind(Aggregate).emits(func(site *Site) string {
		span := site.Call.Result
		divide := Site{Call: &Call{Func: quotient.Func, Args: []types.Type{span, types.Of(types.Float8)}, Result: span}, Callbacks: site.Callbacks}
		return totalOfSpans(site, func(sum, count string) string { return divide.callbackOn([]string{sum, count}) })
	})
}

// spanProductSQL is fast for the common n * INTERVAL '1 day'. It stays where a float holds the product exactly.
func spanProductSQL(site *Site) string {
	span := site.Args[0].Constant
	if span == nil {
		return site.callback()
	}
	limit := min(modestTimes(span.Interval())/4, math.MaxInt32)
	return site.expand(unless(fmt.Sprintf("$2 <> trunc($2) OR abs($2) > %d", int64(limit)), "$1 * CAST($2 AS BIGINT)"))
}

// spanMicrosSQL formats the time part of an interval.
const spanMicrosSQL = "hour(%s) * 3600000000 + minute(%[1]s) * 60000000 + microsecond(%[1]s)"

// totalOfSpans adds intervals part by part, since the engine has no sum of them.
func totalOfSpans(site *Site, finish func(sum, count string) string) string {
	arg := site.Args[0]
	total := func(aggregate, part string) string { return site.aggregate(aggregate, fmt.Sprintf(part, arg.SQL)) }
	build := func() string {
		return finish(fmt.Sprintf("(to_months(CAST(%s AS INTEGER)) + to_days(CAST(%s AS INTEGER)) + to_microseconds(CAST(%s AS BIGINT)))",
			total("sum", "year(%s) * 12 + month(%[1]s)"),
			total("sum", "day(%s)"),
			total("sum", spanMicrosSQL),
		), total("count", "%s"))
	}
	if !site.Distinct && !arg.Volatile {
		return build()
	}
	// The parts must come from the same values, so those are gathered once.
	return Once([]Operand{{SQL: site.aggregate("list", arg.SQL), Volatile: true}}, func(list []string) string {
		total = func(aggregate, part string) string {
			return fmt.Sprintf("list_%s(list_transform(%s, lambda span: %s))", aggregate, list[0], fmt.Sprintf(part, "span"))
		}
		return build()
	})
}

func defineOverlaps() {
	const ofEnds = "CASE WHEN $1 IS NULL OR $2 IS NULL OR $3 IS NULL OR $4 IS NULL THEN $GO ELSE least($1, $2) = least($3, $4) OR " +
		"least($1, $2) < greatest($3, $4) AND least($3, $4) < greatest($1, $2) END"
	for _, t := range slices.Concat(timestampTypes, []timeType{timeType(types.Time)}) {
		define("overlaps(%s, %[1]s, %[1]s, %[1]s) bool", t).seesNulls().safe().prepares(overlapsBody).sql(ofEnds)
		for _, params := range []string{"%s, interval, %[1]s, interval", "%s, interval, %[1]s, %[1]s", "%s, %[1]s, %[1]s, interval"} {
			define("overlaps("+params+") bool", t).over(t).seesNulls().prepares(overlapsBody)
		}
	}
}

// period is ordered. If just one of its bounds is NULL, that is its end.
type period struct{ start, end types.Value }

func periodOf(call *Call, env *types.Env, args []types.Value, at int) (p period, err error) {
	p = period{args[at], args[at+1]}
	switch k := call.Args[at].Kind; {
	case !call.Args[at+1].Is(types.Interval):
	case p.start.IsNull() || p.end.IsNull():
		p.end = types.Null
	case k == types.Time:
		p.end = types.NewInt(chrono.AddToClock(p.start.Int(), p.end.Interval().Micros))
	default:
		p.end, err = timeResult(chrono.Add(p.start.Int(), p.end.Interval(), zoneOf(k, env)))
	}
	if p.start.IsNull() || !p.end.IsNull() && p.end.Int() < p.start.Int() {
		p.start, p.end = p.end, p.start
	}
	return p, err
}

func overlapsBody(call *Call) Body {
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		early, err := periodOf(call, env, args, 0)
		if err != nil {
			return types.Null, err
		}
		late, err := periodOf(call, env, args, 2)
		if err != nil || early.start.IsNull() || late.start.IsNull() {
			return types.Null, err
		}
		if late.start.Int() < early.start.Int() {
			early, late = late, early
		}
		together := early.start.Int() == late.start.Int()
		switch {
		case !together && !early.end.IsNull() && late.start.Int() < early.end.Int():
			return types.NewBool(true), nil
		case early.end.IsNull() || late.end.IsNull():
			return types.Null, nil
		}
		return types.NewBool(together), nil
	}
}
