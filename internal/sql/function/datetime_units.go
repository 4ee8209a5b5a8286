package function

import (
	"fmt"
	"math"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
	"github.com/tarn-db/tarn/internal/sql/types/decimal"
)

// This file has the functions that take a unit of time: to extract it, or to round down to it.
func init() {
	defineExtracts()
	defineTruncations()
}

func defineExtracts() {
	for _, k := range []types.Kind{types.Date, types.Time, types.Timestamp, types.Timestamptz, types.Interval} {
		t := timeType(k)
		define("extract(text, %s) numeric", t).over(t).derives(extractedType).emits(extractSQL).prepares(extractBody)
		define("date_part(text, %s) float8", t).over(t).emits(extractSQL).prepares(extractBody)
	}
}

var errInfiniteField = sqlerr.Unsupported("extracting an infinite numeric").WithHint("Use date_part, which returns Infinity.")

// unitOf returns the unit that name stands for, if values of kind k have it.
func unitOf(name string, k types.Kind, has func(types.Kind, chrono.Unit) bool) (chrono.Unit, error) {
	unit := chrono.UnitNamed(name)
	if unit == 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s is not a unit of time", chrono.Quote(name)).
			WithHint("Common units are year, quarter, month, week, day, hour, minute and second.")
	}
	if !has(k, unit) {
		return 0, sqlerr.Unsupported("unit %q for type %s", name, types.Of(k))
	}
	return unit, nil
}

func hasField(k types.Kind, unit chrono.Unit) bool {
	switch k {
	case types.Date:
		return unit >= chrono.Days && unit <= chrono.Julian
	case types.Time:
		return unit < chrono.Days || unit == chrono.Epoch
	case types.Interval:
		return unit <= chrono.Epoch
	}
	return unit <= chrono.Julian || k == types.Timestamptz
}

// fieldUnit returns the unit of a call of extract or date_part, which takes a date for its midnight.
func fieldUnit(call *Call, name string) (chrono.Unit, error) {
	k := call.Args[1].Kind
	if k == types.Date && call.Result.IsFloat() {
		k = types.Timestamp
	}
	return unitOf(name, k, hasField)
}

// fieldForms has each field's widest shape in a date or timestamp, and the engine's function for it.
// The function of a field with places returns its unscaled value.
var fieldForms = map[chrono.Unit]struct {
	whole, places int
	engine        string
}{
	chrono.Microseconds: {8, 0, "microsecond"},
	chrono.Milliseconds: {5, 3, "microsecond"},
	chrono.Seconds:      {2, 6, "microsecond"},
	chrono.Minutes:      {2, 0, "minute"},
	chrono.Hours:        {2, 0, "hour"},
	chrono.Days:         {2, 0, "day"},
	chrono.Weeks:        {2, 0, "week"},
	chrono.Months:       {2, 0, "month"},
	chrono.Quarters:     {1, 0, "quarter"},
	chrono.Years:        {7, 0, "year"},
	chrono.Decades:      {6, 0, "decade"},
	chrono.Centuries:    {5, 0, "century"},
	chrono.Millennia:    {4, 0, "millennium"},
	chrono.Epoch:        {16, 6, "epoch_us"},
	chrono.DayOfWeek:    {1, 0, "dayofweek"},
	chrono.ISODayOfWeek: {1, 0, "isodow"},
	chrono.DayOfYear:    {3, 0, "dayofyear"},
	chrono.ISOYear:      {7, 0, "isoyear"},
	chrono.Julian:       {10, types.BareScale, ""},
	chrono.Zone:         {5, 0, ""},
	chrono.ZoneHour:     {2, 0, ""},
	chrono.ZoneMinute:   {2, 0, ""},
}

// extractedType is as narrow as a known field allows, which makes it cheap to group by.
func extractedType(call *Call, args []Arg) (types.Type, error) {
	name, _ := constantText(args[0].Constant)
	unit := chrono.UnitNamed(name)
	if unit == 0 {
		return types.Of(types.Numeric), nil
	}
	whole, places := fieldForms[unit].whole, fieldForms[unit].places
	switch k := call.Args[1].Kind; {
	case k == types.Date:
		places = 0
	case k == types.Interval && unit >= chrono.Hours:
		whole = max(whole, 10)
	}
	return types.Decimal(whole+places, places, types.Derived), nil
}

func extractSQL(site *Site) string {
	name, _ := constantText(site.Args[0].Constant)
	unit, err := fieldUnit(site.Call, name)
	k, form := site.Call.Args[1].Kind, fieldForms[unit]
	if err != nil || form.engine == "" || k == types.Interval && unit >= chrono.Weeks && unit != chrono.Epoch {
		return site.callback()
	}
	source := "$2"
	if k == types.Timestamptz && unit != chrono.Epoch {
		source = localSQL("$2", site.Env.Zone)
	}
	field := form.engine + "(" + source + ")"
	switch {
	case site.Call.Result.IsFloat() && unit == chrono.Epoch && k == types.Interval:
		return site.expand(fmt.Sprintf("(CAST(%s AS DOUBLE) / 1e6 + year($2) * %d + month($2) * %d + day($2) * %d)",
			fmt.Sprintf(spanMicrosSQL, "$2"), chrono.SecondsPerYear, chrono.SecondsPerMonth, chrono.SecondsPerDay))
	case site.Call.Result.IsFloat() && form.places > 0 && unit != chrono.Epoch:
		return site.callback() // The last bit depends on the order of PostgreSQL's additions.
	case site.Call.Result.IsFloat() && form.places > 0:
		field = castSQL(field, "DOUBLE") + " / 1e6"
	case k == types.Date && form.places > 0:
		field += " // 1000000"
	case form.places > 0:
		field = fmt.Sprintf("%s * 0.%0*d", decimalSQL(field, min(form.whole+form.places, narrowDigits), 0), form.places, 1)
	}
	field = castSQL(field, "$T")
	site.Narrow = site.Call.Result.Is(types.Numeric) && site.Call.Result.Precision <= narrowDigits
	return site.expand(guardField(field, k, unit, site))
}

// guardField wraps the engine's field with what handles the values on which the engine differs.
func guardField(field string, k types.Kind, unit chrono.Unit, site *Site) string {
	switch {
	case k == types.Interval && unit == chrono.Epoch: // The engine's year has 360 days.
		return unless("year($2) <> 0 OR "+immodest(Operand{}, "$2"), field)
	case k == types.Interval || k == types.Time:
		return field
	case k == types.Timestamptz || unit.Grows() && (unit != chrono.Years || site.Call.Result.IsFloat()):
		return unless(remote("$2", k), field)
	case unit == chrono.Years:
		// The commonest of all needs no callback, and the engine's statistics usually settle the test. It has a year 0.
		return fmt.Sprintf("CASE WHEN %s THEN CASE WHEN isinf($2) THEN %s ELSE CAST(year($2) - CAST(year($2) <= 0 AS INTEGER) AS $T) END ELSE %s END",
			remote("$2", k), Raise(errInfiniteField.Code, errInfiniteField.Message), field)
	}
	return field
}

func extractBody(call *Call) Body {
	k := call.Args[1].Kind
	unitNamed := rememberLast(func(name string) (chrono.Unit, error) { return fieldUnit(call, name) })
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		unit, err := unitNamed(args[0].Str())
		if err != nil {
			return types.Null, err
		}
		var field chrono.Field
		switch n := args[1].Int(); {
		case k == types.Interval && unit == chrono.Epoch && call.Result.IsFloat():
			return types.NewFloat(args[1].Interval().Seconds()), nil
		case k == types.Interval:
			field = args[1].Interval().Field(unit)
		case k == types.Time:
			field = chrono.ClockField(n, unit)
		case k == types.Date && chrono.IsInfiniteDate(n), chrono.IsInfinite(n):
			return infiniteField(call.Result, unit, n)
		case k != types.Date:
			field = chrono.TimestampField(n, unit, zoneOf(k, env))
		case unit >= chrono.Days:
			field = chrono.DateField(n, unit)
		}
		if call.Result.IsFloat() {
			return types.NewFloat(field.Float()), nil
		}
		scale := int(call.Result.Scale)
		parts, _ := decimal.New(field.Parts, 0).Quo(decimal.New(max(field.Per, 1), 0), scale)
		sum, ok := decimal.New(field.Whole, 0).Add(parts, scale)
		return numericValue(call.Result, sum, ok)
	}
}

func infiniteField(result types.Type, unit chrono.Unit, sign int64) (types.Value, error) {
	switch {
	case !unit.Grows():
		return types.Null, nil
	case result.IsFloat():
		return types.NewFloat(math.Inf(int(sign))), nil
	}
	return types.Null, errInfiniteField
}

func defineTruncations() {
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
