package function

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function/pgformat"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// The entries that convert by a format model, which is their second argument. See [pgformat.CompileModel].
const (
	ModelText        = "model_text"
	ModelTimestamp   = "model_timestamp"
	ModelTimestamptz = "model_timestamptz"
	// ModelNumber gives NULL for text that is no such number, if its third argument is true.
	ModelNumber = "model_number"
)

// ShortestModel prints only the digits that count, and reads any number.
const ShortestModel = "TM"

func init() {
	extend(ModelText + "(timestamp, text) text").emits(modelTextSQL).prepares(timeByModel)
	extend(ModelText + "(date, text) text").emits(modelTextSQL).prepares(timeByModel)
	extend(ModelText + "(timestamptz, text) text").stable().prepares(timeByModel)
	extend(ModelText + "(numeric, text) text").prepares(numberByModel)
	extend(ModelText + "(float8, text) text").prepares(numberByModel)
	extend(ModelTimestamp + "(text, text) timestamp").stable().emits(modelTimestampSQL).prepares(timeFromModel)
	extend(ModelTimestamptz + "(text, text) timestamptz").stable().prepares(timeFromModel)
	extend(ModelNumber + "(text, text, bool) numeric").prepares(numberFromModel)
}

func timeModels(t types.Type) func(string) (*pgformat.TimeFormat, error) {
	return rememberLast(func(model string) (*pgformat.TimeFormat, error) {
		return pgformat.CompileModel(model, t.SecondPlaces())
	})
}

func modelTextSQL(site *Site) string {
	model, _ := constantText(site.Args[1].Constant)
	f, err := timeModels(site.Call.Args[0])(model)
	if err != nil {
		return site.callback()
	}
	layout, ok := f.Strftime()
	if !ok {
		return site.callback()
	}
	return Once(site.Args, func(args []string) string { // Not a template: the layout holds the user's text.
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE strftime(%s, %s) END", remote(args[0], site.Call.Args[0].Kind), site.callbackOn(args), args[0], textSQL(layout))
	})
}

func timeByModel(call *Call) Body {
	k, compile := call.Args[0].Kind, timeModels(call.Args[0])
	var text []byte
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		f, err := compile(args[1].Str())
		timestamp := args[0].Int()
		if err == nil && k == types.Date {
			timestamp, err = chrono.At(timestamp, 0, nil)
		}
		if err != nil || chrono.IsInfinite(timestamp) || args[1].Str() == "" {
			return types.Null, err
		}
		text = f.AppendTimestamp(text[:0], timestamp, zoneOf(k, env))
		return types.NewString(string(text)), nil
	}
}

// modelTimestampSQL serves the models that are also FORMAT phrases, and that name a whole date.
func modelTimestampSQL(site *Site) string {
	model, _ := constantText(site.Args[1].Constant)
	model = strings.ToUpper(model)
	asPhrase := strings.NewReplacer("HH24", "HH", "HH", "?", "MON", "MMM", "MMM", "?", "B", "?", "Y4", "?", "M3", "?", "SSS", "?", "DDD", "?", "DD", "DD", "D", "?").Replace(model)
	compiled, _ := phrase.Compile(asPhrase, site.Call.Result)
	if p, ok := compiled.(*phrase.Time); ok && p.Pattern() != "" && strings.Contains(asPhrase, "MM") {
		return site.expand(strptimeTemplate(p))
	}
	return site.callback()
}

func timeFromModel(call *Call) Body {
	compile := timeModels(call.Result)
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		f, err := compile(args[1].Str())
		if err != nil || args[0].Str() == "" || args[1].Str() == "" {
			return types.Null, err
		}
		return timeResult(f.ParseModel(args[0].Str(), today(env), zoneOf(call.Result.Kind, env)))
	}
}

func isShortestModel(model string) bool {
	return strings.EqualFold(strings.TrimSuffix(model, "9"), ShortestModel)
}

func numberByModel(call *Call) Body {
	t, compile := call.Args[0], rememberLast(pgformat.CompileNumberModel)
	shortest, _ := phrase.Compile(phrase.Default(types.Of(types.Numeric)), t)
	var digits, text []byte
	return func(_ *types.Env, args []types.Value) (_ types.Value, err error) {
		switch f := args[0].Float(); {
		case args[1].Str() == "":
			return types.Null, nil
		case isShortestModel(args[1].Str()):
			text, err = shortest.Append(text[:0], args[0], nil)
			return types.NewString(string(text)), err
		case !t.IsFloat():
			digits = types.AppendText(digits[:0], t, args[0], nil)
		case math.IsNaN(f) || math.IsInf(f, 0):
			return types.NewString(strings.Repeat("#", len(args[1].Str())+1)), nil
		default:
			digits = strconv.AppendFloat(digits[:0], f, 'f', -1, 64)
		}
		m, err := compile(args[1].Str())
		if err != nil {
			return types.Null, err
		}
		text, err = m.Append(text[:0], digits)
		return types.NewString(string(text)), err
	}
}

func numberFromModel(call *Call) Body {
	compile := rememberLast(pgformat.CompileNumberModel)
	return try3(func(text, model string, orNull bool) (types.Value, error) {
		plain := text
		if !isShortestModel(model) {
			m, err := compile(model)
			if err != nil {
				return types.Null, err
			}
			plain = m.Parse(text)
		}
		v, t, err := types.ParseNumber(plain)
		switch {
		case err == nil && !strings.ContainsAny(plain, "_xXoObB"): // Those are in PostgreSQL's notation only.
			return convertNumber(t, call.Result, v)
		case orNull || text == "":
			return types.Null, nil
		}
		return types.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "%s is not a valid number", chrono.Quote(text))
	})
}
