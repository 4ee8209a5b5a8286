package function

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

func init() {
	defineClocks()
	defineConstructors()

	define("isfinite(date) bool").sql("isfinite($1)").does(fn1(func(date int64) bool { return !chrono.IsInfiniteDate(date) })).safe()
	define("isfinite(interval) bool").does(fn1(func(types.Span) bool { return true })).safe()
	for _, t := range timestampTypes {
		define("isfinite(%s) bool", t).sql("isfinite($1)").does(fn1(func(n int64) bool { return !chrono.IsInfinite(n) })).safe()
	}

	define("gen_random_uuid, uuidv4() uuid").does(newUUID(uuid.NewRandom)).volatile().safe()
	define("uuidv7() uuid").does(newUUID(uuid.NewV7)).volatile().safe()
	// Only the engine sleeps, because a step there can be canceled and a Go body cannot.
	define("pg_sleep(float8) void").volatile().
		sql("CASE WHEN $1 IS NOT NULL THEN coalesce(CAST(sleep_ms(CAST(least(greatest($1, 0), 1e9) * 1000 AS BIGINT)) AS VARCHAR), '') END")
}

func newUUID(generate func() (uuid.UUID, error)) Body {
	return func(*types.Env, []types.Value) (types.Value, error) {
		id, err := generate()
		if err != nil {
			return types.Null, err
		}
		return types.ParseBinary(types.Of(types.UUID), id[:])
	}
}

func today(env *types.Env) int64 {
	date, _ := chrono.SplitIn(env.Now.UnixMicro(), env.Zone)
	return date
}

func defineClocks() {
	for signature, read := range map[string]func(env *types.Env, now int64) int64{
		"now, current_timestamp, transaction_timestamp() timestamptz": func(_ *types.Env, now int64) int64 { return now },

		"statement_timestamp() timestamptz": func(env *types.Env, now int64) int64 { return max(now, env.StatementStart.UnixMicro()) },
		"current_date() date":               func(env *types.Env, _ int64) int64 { return today(env) },
		"localtimestamp() timestamp":        func(env *types.Env, now int64) int64 { return now + chrono.Offset(now, env.Zone) },
		"localtime() time":                  func(env *types.Env, now int64) int64 { return chrono.AddToClock(now, chrono.Offset(now, env.Zone)) },
	} {
		value := func(env *types.Env) types.Value { return types.NewInt(read(env, env.Now.UnixMicro())) }
		define("%s", signature).stable().safe().
			emits(func(site *Site) string { return types.Literal(site.Call.Result, value(site.Env)) }).
			does(func(env *types.Env, _ []types.Value) (types.Value, error) { return value(env), nil })
	}
	define("clock_timestamp() timestamptz").volatile().safe().does(func(*types.Env, []types.Value) (types.Value, error) {
		return types.NewInt(time.Now().UnixMicro()), nil
	})
	define("timeofday() text").volatile().safe().does(func(env *types.Env, _ []types.Value) (types.Value, error) {
		return types.NewString(time.Now().In(env.Zone).Format("Mon Jan 02 15:04:05.000000 2006 MST")), nil
	})
}

func defineConstructors() {
	const dateFields, timeFields = "year int4, month int4, mday int4", "hour int4, min int4, sec float8"
	define("make_date(year int4, month int4, day int4) date").does(try3(chrono.MakeDate)).
		sql("CASE WHEN $1 BETWEEN 1 AND 9999 AND $2 BETWEEN 1 AND 12 AND $3 BETWEEN 1 AND 28 THEN make_date($*) ELSE $GO END")
	define("make_time(%s) time", timeFields).does(try3(chrono.MakeTime))
	define("make_timestamp(%s, %s) timestamp", dateFields, timeFields).prepares(inZone(types.Timestamp, makeTimestamp))
	define("make_timestamptz(%s, %s) timestamptz", dateFields, timeFields).prepares(inZone(types.Timestamptz, makeTimestamp)).stable()
	define("make_timestamptz(%s, %s, timezone text) timestamptz", dateFields, timeFields).
		prepares(inNamedZone(6, chrono.FindZoneOrOffset, makeTimestamp))
	define("make_interval(years int4 = 0, months int4 = 0, weeks int4 = 0, days int4 = 0, " +
		"hours int4 = 0, mins int4 = 0, secs float8 = 0) interval").
		does(func(_ *types.Env, a []types.Value) (types.Value, error) {
			return spanResult(chrono.MakeSpan(a[0].Int(), a[1].Int(), a[2].Int(), a[3].Int(), a[4].Int(), a[5].Int(), a[6].Float()))
		})
	define("to_timestamp(float8) timestamptz").does(try1(chrono.FromUnix)).
		sql("CASE WHEN $1 = trunc($1) AND abs($1) < 1e10 THEN make_timestamptz(CAST($1 AS BIGINT) * 1000000) ELSE $GO END")
}

func makeTimestamp(args []types.Value, zone *time.Location) (types.Value, error) {
	date, err := chrono.MakeDate(int(args[0].Int()), int(args[1].Int()), int(args[2].Int()))
	if err != nil {
		return types.Null, err
	}
	clock, err := chrono.MakeTime(args[3].Int(), args[4].Int(), args[5].Float())
	if err != nil {
		return types.Null, err
	}
	return timeResult(chrono.JoinIn(date, clock, zone))
}

func timeResult(n int64, err error) (types.Value, error) { return types.NewInt(n), err }

func spanResult(s types.Span, err error) (types.Value, error) { return types.NewInterval(s), err }

// timeType is a kind of date or time, and prints as its name in a signature.
type timeType types.Kind

func (t timeType) String() string { return types.Kind(t).InternalName() }

var timestampTypes = []timeType{timeType(types.Timestamp), timeType(types.Timestamptz)}

// over marks an entry on timestamptz as stable, since it depends on the session's zone.
func (e entry) over(t timeType) entry {
	if types.Kind(t) == types.Timestamptz {
		return e.stable()
	}
	return e
}

// zoneOf returns the zone in which values of a kind are read; nil for all but timestamptz.
func zoneOf(k types.Kind, env *types.Env) *time.Location {
	if k == types.Timestamptz {
		return env.Zone
	}
	return nil
}

// zonedBody computes on the calendar of a zone.
type zonedBody func(args []types.Value, zone *time.Location) (types.Value, error)

// inZone runs body in the zone of kind k.
func inZone(k types.Kind, body zonedBody) func(*Call) Body {
	return func(*Call) Body {
		return func(env *types.Env, args []types.Value) (types.Value, error) { return body(args, zoneOf(k, env)) }
	}
}

// inNamedZone runs body in the zone that an argument names.
func inNamedZone(arg int, find func(string) (*time.Location, error), body zonedBody) func(*Call) Body {
	return func(*Call) Body {
		find := rememberLast(find)
		return func(_ *types.Env, args []types.Value) (types.Value, error) {
			zone, err := find(args[arg].Str())
			if err != nil {
				return types.Null, err
			}
			return body(args, zone)
		}
	}
}

// rememberLast spares compile the text that it was last given, which is usually a constant.
func rememberLast[T any](compile func(string) (T, error)) func(string) (T, error) {
	var last *string
	var result T
	var err error
	return func(text string) (T, error) {
		if last == nil || *last != text {
			last = new(strings.Clone(text)) // The caller's text may not outlive the call.
			result, err = compile(*last)
		}
		return result, err
	}
}

// constantText returns a string operand's value, if it is known and not NULL.
func constantText(constant *types.Value) (string, bool) {
	if constant == nil || constant.IsNull() {
		return "", false
	}
	return constant.Str(), true
}

func textSQL(text string) string { return types.Literal(types.Of(types.Text), types.NewString(text)) }

// remote tests for a date or timestamp outside the years 1000 to 9999, infinity included.
// Within them, the engine's calendar is PostgreSQL's and no arithmetic overflows.
func remote(sql string, k types.Kind) string {
	first, last := chrono.DateOf(1000, 1, 8), chrono.DateOf(9999, 12, 24)
	if k != types.Date {
		first, last = first*chrono.Day, last*chrono.Day
	}
	t := types.Of(k)
	return fmt.Sprintf("%s NOT BETWEEN %s AND %s", sql, types.Literal(t, types.NewInt(first)), types.Literal(t, types.NewInt(last)))
}

// localSQL returns a finite timestamptz as the timestamp that zone shows. The engine's zone
// library costs twenty times as much as adding an offset, so fixed zones avoid it.
func localSQL(instant string, zone *time.Location) string {
	if chrono.IsFixed(zone) {
		return fmt.Sprintf("make_timestamp(epoch_us(%s) + %d)", instant, chrono.Offset(0, zone))
	}
	return fmt.Sprintf("timezone(%s, %s)", textSQL(zone.String()), instant)
}

// instantSQL is the inverse of [localSQL].
func instantSQL(local string, zone *time.Location) string {
	if chrono.IsFixed(zone) {
		return fmt.Sprintf("make_timestamptz(epoch_us(%s) + %d)", local, -chrono.Offset(0, zone))
	}
	return fmt.Sprintf("timezone(%s, %s)", textSQL(zone.String()), local)
}
