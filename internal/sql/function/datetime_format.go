package function

import (
	"fmt"
	"time"

	"github.com/tarn-db/tarn/internal/sql/function/pgformat"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

func init() {
	for _, k := range []types.Kind{types.Date, types.Timestamp, types.Timestamptz} {
		define("to_char(%s, text) text", timeType(k)).stable().emits(formatTimeSQL).prepares(formatTime)
	}
	define("to_char(interval, text) text").prepares(formatTime)
	for _, name := range []string{"int4", "int8", "numeric", "float4", "float8"} {
		define("to_char(%s, text) text", name).prepares(formatNumber)
	}
	define("to_date(text, text) date").prepares(parseTime(func(f *pgformat.TimeFormat, text string, _ *time.Location) (int64, error) {
		return f.ParseDate(text)
	}))
	define("to_timestamp(text, text) timestamptz").stable().prepares(parseTime((*pgformat.TimeFormat).ParseTimestamp))
	define("to_number(text, text) numeric").derives(parsedNumberType).prepares(parseNumber)
}

func timeFormats() func(template string) *pgformat.TimeFormat {
	compile := rememberLast(func(template string) (*pgformat.TimeFormat, error) { return pgformat.CompileTime(template), nil })
	return func(template string) *pgformat.TimeFormat {
		f, _ := compile(template)
		return f
	}
}

func formatTimeSQL(site *Site) string {
	template, _ := constantText(site.Args[1].Constant)
	layout, ok := pgformat.CompileTime(template).Strftime()
	k, zone := site.Call.Args[0].Kind, site.Env.Zone
	if !ok || k == types.Date && !chrono.IsFixed(zone) { // Some zones skip midnight.
		return site.callback()
	}
	return Once(site.Args, func(args []string) string { // Not a template: the layout holds the user's text.
		local := args[0]
		if k == types.Timestamptz {
			local = localSQL(local, zone)
		}
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE strftime(%s, %s) END", remote(args[0], k), site.callbackOn(args), local, textSQL(layout))
	})
}

func formatTime(call *Call) Body {
	k, compile := call.Args[0].Kind, timeFormats()
	var text []byte
	return func(env *types.Env, args []types.Value) (_ types.Value, err error) {
		if args[1].Str() == "" {
			return types.Null, nil
		}
		f, timestamp, zone := compile(args[1].Str()), args[0].Int(), zoneOf(k, env)
		if k == types.Date {
			zone = env.Zone
			timestamp, err = chrono.At(timestamp, 0, zone)
		}
		switch {
		case k == types.Interval:
			text, err = f.AppendInterval(text[:0], args[0].Interval())
		case err != nil || chrono.IsInfinite(timestamp):
			return types.Null, err
		default:
			text = f.AppendTimestamp(text[:0], timestamp, zone)
		}
		return types.NewString(string(text)), err
	}
}

func parseTime(parse func(*pgformat.TimeFormat, string, *time.Location) (int64, error)) func(*Call) Body {
	return func(*Call) Body {
		compile := timeFormats()
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			return timeResult(parse(compile(args[1].Str()), args[0].Str(), env.Zone))
		}
	}
}

func formatNumber(call *Call) Body {
	const realDigits, doubleDigits = 6, 15
	t, compile := call.Args[0], rememberLast(pgformat.CompileNumber)
	var digits, text []byte
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		f, err := compile(args[1].Str())
		switch {
		case err != nil:
		case t.Is(types.Float4):
			text, err = f.AppendFloat(text[:0], args[0].Float(), realDigits)
		case t.Is(types.Float8):
			text, err = f.AppendFloat(text[:0], args[0].Float(), doubleDigits)
		default:
			digits = types.AppendText(digits[:0], t, args[0], nil)
			text, err = f.AppendExact(text[:0], digits)
		}
		return types.NewString(string(text)), err
	}
}

// parsedNumberType has the digits of a known format.
func parsedNumberType(_ *Call, args []Arg) (types.Type, error) {
	template, known := constantText(args[1].Constant)
	f, err := pgformat.CompileNumber(template)
	if !known || err != nil {
		return types.Of(types.Numeric), err
	}
	whole, places := f.Digits()
	places = min(places, max(types.MaxPrecision-whole, types.BareScale))
	return types.Decimal(min(max(whole+places, 1), types.MaxPrecision), places, types.Derived), nil
}

func parseNumber(call *Call) Body {
	compile := rememberLast(pgformat.CompileNumber)
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		f, err := compile(args[1].Str())
		if err != nil || args[1].Str() == "" {
			return types.Null, err
		}
		number, err := f.Parse(args[0].Str())
		if err != nil {
			return types.Null, err
		}
		return types.ParseText(call.Result, number, nil)
	}
}
