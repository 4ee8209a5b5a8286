package function

import (
	"fmt"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

func init() {
	for _, t := range timestampTypes {
		define("date_trunc(text, %s) %[1]s", t).over(t).emits(truncateSQL).prepares(truncatesIn(types.Kind(t)))
		define("date_bin(interval, %s, %[1]s) %[1]s", t).emits(binSQL).does(try3(chrono.Bin))
	}
	// PostgreSQL casts a date to timestamptz first. An overload of its own spares each row two conversions.
	define("date_trunc(text, date) timestamptz").stable().emits(truncateSQL).prepares(truncatesIn(types.Timestamptz))
	define("date_trunc(text, timestamptz, text) timestamptz").emits(truncateSQL).prepares(func(call *Call) Body {
		return inNamedZone(2, chrono.FindZone, truncateBody(call))(call)
	})
	define("date_trunc(text, interval) interval").prepares(truncatesIn(types.Interval))

	defineZoneConversions("timestamptz", "timestamp", chrono.ToLocal, localSQL)
	defineZoneConversions("timestamp", "timestamptz", chrono.FromLocal, instantSQL)
}

func truncationUnit(name string, k types.Kind) (chrono.Unit, error) {
	if unit := chrono.UnitNamed(name); unit >= chrono.Epoch && unit < chrono.Zone {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a length of time", name)
	}
	return unitOf(name, k, func(k types.Kind, unit chrono.Unit) bool {
		return unit < chrono.Epoch && (k != types.Interval || unit != chrono.Weeks)
	})
}

func truncatesIn(result types.Kind) func(*Call) Body {
	return func(call *Call) Body { return inZone(result, truncateBody(call))(call) }
}

func truncateBody(call *Call) zonedBody {
	k := call.Args[1].Kind
	unitNamed := rememberLast(func(name string) (chrono.Unit, error) { return truncationUnit(name, k) })
	return func(args []types.Value, zone *time.Location) (types.Value, error) {
		unit, err := unitNamed(args[0].Str())
		if err != nil {
			return types.Null, err
		}
		timestamp := args[1].Int()
		switch k {
		case types.Interval:
			return types.NewInterval(args[1].Interval().Truncate(unit)), nil
		case types.Date:
			if timestamp, err = chrono.At(timestamp, 0, zone); err != nil {
				return types.Null, err
			}
		}
		return timeResult(chrono.Truncate(timestamp, unit, zone))
	}
}

// constantZone returns the zone that an operand is known to name, or nil.
func constantZone(o Operand) *time.Location {
	name, _ := constantText(o.Constant)
	zone, _ := chrono.FindZone(name) // The Go body reports a bad name.
	return zone
}

// truncateSQL uses the engine up to years; its decades and centuries start in other years. In a zone
// with changing offsets the Go body is the faster, and keeps the two halves of a repeated hour apart.
func truncateSQL(site *Site) string {
	name, _ := constantText(site.Args[0].Constant)
	k, zone := site.Call.Args[1].Kind, site.Env.Zone
	if len(site.Args) == 3 {
		zone = constantZone(site.Args[2])
	}
	unit, err := truncationUnit(name, k)
	if err != nil || unit > chrono.Years || k != types.Timestamp && (zone == nil || !chrono.IsFixed(zone)) {
		return site.callback()
	}
	truncated := func(local string) string { return fmt.Sprintf("date_trunc('%s', %s)", unit, local) }
	switch k {
	case types.Timestamp:
		return site.expand(truncated("$2"))
	case types.Date:
		return site.expand(unless(remote("$2", k), instantSQL(truncated("$2"), zone)))
	}
	return site.expand(unless(remote("$2", k), instantSQL(truncated(localSQL("$2", zone)), zone)))
}

func binSQL(site *Site) string {
	width, origin := site.Args[0].Constant, site.Args[2].Constant
	if width == nil || origin == nil || origin.IsNull() || modestTimes(width.Interval()) < 1 {
		return site.callback()
	}
	// Counting from a bin before the engine's years keeps the remainder positive.
	start, err := chrono.Bin(width.Interval(), chrono.DateOf(1, 1, 1)*chrono.Day, origin.Int())
	if err != nil {
		return site.callback()
	}
	stride, _ := chrono.Stride(width.Interval())
	k := site.Call.Result.Kind
	return site.expand(unless(remote("$2", k),
		fmt.Sprintf("make_%s(epoch_us($2) - (epoch_us($2) + %d) %% %d)", k.InternalName(), -start, stride)))
}

// defineZoneConversions defines AT TIME ZONE and AT LOCAL in one direction.
func defineZoneConversions(from, to string, convert func(int64, *time.Location) (int64, error), sql func(string, *time.Location) string) {
	body := func(args []types.Value, zone *time.Location) (types.Value, error) {
		return timeResult(convert(args[len(args)-1].Int(), zone))
	}
	define("timezone(text, %s) %s", from, to).prepares(inNamedZone(0, chrono.FindZone, body)).emits(func(site *Site) string {
		if zone := constantZone(site.Args[0]); zone != nil {
			return site.expand(unless(remote("$2", site.Call.Args[1].Kind), sql("$2", zone)))
		}
		return site.callback()
	})
	define("timezone(%s) %s", from, to).stable().prepares(inZone(types.Timestamptz, body))
	define("timezone(interval, %s) %s", from, to).prepares(func(*Call) Body {
		last, zone := types.Span{}, time.UTC
		return func(_ *types.Env, args []types.Value) (types.Value, error) {
			if span := args[0].Interval(); span != last && !chrono.IsInfinite(args[1].Int()) {
				if span.Months != 0 || span.Days != 0 {
					return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "an interval that stands for a time zone cannot have months or days")
				}
				last, zone = span, time.FixedZone("", int(span.Micros/chrono.Second))
			}
			return body(args, zone)
		}
	})
}
