package function

import (
	"bytes"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

func init() {
	for _, kind := range []string{"json", "jsonb"} {
		defineJSONBuilders(kind)
		defineJSONAggregates(kind)
	}
	arrayToJSON := writesJSON(func(w *jsonWriter, call *Call, args []types.Value) {
		w.array(call.Args[0], args[0], ","+when(intOr(args, 1, 0) != 0, "\n "))
	})
	define("array_to_json(anyarray) json").stable().prepares(arrayToJSON)
	define("array_to_json(anyarray, bool) json").stable().prepares(arrayToJSON)
}

func defineJSONBuilders(kind string) {
	define("to_%[1]s(anyelement) %[1]s", kind).stable().prepares(writesJSON(func(w *jsonWriter, call *Call, args []types.Value) {
		w.value(call.Args[0], args[0])
	}))
	define("%[1]s_build_array(any...) %[1]s", kind).stable().seesNulls().prepares(writesJSON(func(w *jsonWriter, call *Call, args []types.Value) {
		w.list("[", ", ", "]", len(args), func(i int) { w.value(call.Args[i], args[i]) })
	}))
	define("%[1]s_build_object(any...) %[1]s", kind).stable().seesNulls().prepares(writesJSON(func(w *jsonWriter, call *Call, args []types.Value) {
		if kind == "jsonb" {
			w.nullKey = sqlerr.InvalidParameterValue
		}
		w.object(args, func(i int) types.Type { return call.Args[i] })
	}))

	text := func(int) types.Type { return types.Of(types.Text) }
	fromArrays := writesJSON(func(w *jsonWriter, _ *Call, args []types.Value) {
		pairs := args[0].Elements()
		if len(args) == 2 && len(pairs) == len(args[1].Elements()) {
			pairs = nil
			for i, key := range args[0].Elements() {
				pairs = append(pairs, key, args[1].Elements()[i])
			}
		} else if len(args) == 2 || len(pairs)%2 != 0 {
			w.err = sqlerr.New(sqlerr.ArraySubscriptError, "there must be as many values as keys")
		}
		w.object(pairs, text)
	})
	define("%[1]s_object(text[]) %[1]s", kind).prepares(fromArrays)
	define("%[1]s_object(text[], text[]) %[1]s", kind).prepares(fromArrays)
}

// defineJSONAggregates has the engine collect and join the text that Go makes of each row.
func defineJSONAggregates(kind string) {
	define("%[1]s_agg(anyelement) %[1]s", kind).kind(Aggregate).stable().seesNulls().emits(func(site *Site) string {
		return site.jsonArray(kind, kind == "json" && site.Call.Args[0].Array)
	}).collects(func(call *Call) Body { return jsonOfRows(call, call.Args[0].Array) })
	objectOfRows := writesJSON(func(w *jsonWriter, call *Call, pairs []types.Value) {
		if kind == "jsonb" {
			w.nullKey = sqlerr.InvalidParameterValue
		}
		w.members("{ ", " }", pairs, func(i int) types.Type { return call.Args[i%2] })
	})
	define("%[1]s_object_agg(any, any) %[1]s", kind).kind(Aggregate).stable().seesNulls().collects(objectOfRows).emits(func(site *Site) string {
		object := "('{ ' || " + site.joinRows(", ", func(args []string) string {
			return site.callbackTo(kind+"_build_object(any...)", args) + "[2:-2]"
		}) + " || ' }')"
		if kind == "json" {
			return object
		}
		return site.apply("to_jsonb", Operand{SQL: object, Type: types.Of(types.JSON)}).SQL
	})
}

// jsonArray aggregates the rows into an array, with a line for each if asked.
func (s *Site) jsonArray(kind string, lines bool) string {
	return "('[' || " + s.joinRows(", "+when(lines, "\n "), func(args []string) string {
		if s.Call.Args[0].IsInteger() {
			return "coalesce(" + castSQL(args[0], "VARCHAR") + ", 'null')"
		}
		return "coalesce(" + s.callbackTo("to_"+kind+"(anyelement)", args) + ", 'null')"
	}) + " || ']')"
}

// jsonOfRows is [Site.jsonArray] in Go.
func jsonOfRows(call *Call, lines bool) Body {
	return writesJSON(func(w *jsonWriter, call *Call, values []types.Value) {
		w.list("[", ", "+when(lines, "\n "), "]", len(values), func(i int) { w.value(call.Args[0], values[i]) })
	})(call)
}

// callbackTo runs another entry's Go body, with this site's types.
func (s *Site) callbackTo(signature string, args []string) string {
	return s.with(&Call{Func: bySignature[signature], Args: s.Call.Args, Result: s.Call.Result}).callbackOn(args)
}

// normalizedIf makes jsonb, if asked, of the JSON text that body returns.
func normalizedIf(jsonb bool, body Body) Body {
	if !jsonb {
		return body
	}
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		v, err := body(env, args)
		if err != nil {
			return types.Null, err
		}
		doc, err := jsontext.Normalize(v.Str())
		return types.NewString(doc), err
	}
}

// jsonWriter writes SQL values as JSON, spaced as PostgreSQL spaces them. It stops at its first error.
type jsonWriter struct {
	env       *types.Env
	nullKey   sqlerr.Code
	out, text []byte
	err       error
}

func writesJSON(write func(w *jsonWriter, call *Call, args []types.Value)) func(*Call) Body {
	return func(call *Call) Body {
		w := jsonWriter{nullKey: sqlerr.NullValueNotAllowed}
		return normalizedIf(call.Result.Is(types.JSONB), func(env *types.Env, args []types.Value) (types.Value, error) {
			w.env, w.out, w.err = env, w.out[:0], nil
			write(&w, call, args)
			return types.NewString(string(w.out)), w.err
		})
	}
}

func (w *jsonWriter) list(opening, separator, closing string, count int, item func(i int)) {
	w.out = append(w.out, opening...)
	for i := 0; i < count && w.err == nil; i++ {
		w.out = append(w.out, when(i > 0, separator)...)
		if item(i); w.err == nil {
			w.err = checkStringSize(len(w.out))
		}
	}
	w.out = append(w.out, closing...)
}

func (w *jsonWriter) array(t types.Type, v types.Value, separator string) {
	w.list("[", separator, "]", len(v.Elements()), func(i int) { w.value(t.Element(), v.Elements()[i]) })
}

// object writes alternating keys and values.
func (w *jsonWriter) object(pairs []types.Value, typeOf func(int) types.Type) {
	if len(pairs)%2 != 0 && w.err == nil {
		w.err = sqlerr.New(sqlerr.InvalidParameterValue, "the arguments must be pairs of a key and a value")
	}
	w.members("{", "}", pairs, typeOf)
}

func (w *jsonWriter) members(opening, closing string, pairs []types.Value, typeOf func(int) types.Type) {
	w.list(opening, ", ", closing, len(pairs)/2, func(i int) {
		switch t, key := typeOf(2*i), pairs[2*i]; {
		case key.IsNull():
			w.err = sqlerr.New(w.nullKey, "an object's key cannot be NULL")
		case t.Array || t.Is(types.JSON) || t.Is(types.JSONB):
			w.err = sqlerr.New(sqlerr.InvalidParameterValue, "an object's key cannot be of type %s", t.Name())
		default:
			text := key.Str()
			if !t.Is(types.Text) {
				text = string(w.scalarText(t, key))
			}
			w.out = append(jsontext.AppendQuoted(w.out, text), " : "...)
			w.value(typeOf(2*i+1), pairs[2*i+1])
		}
	})
}

func (w *jsonWriter) value(t types.Type, v types.Value) {
	switch {
	case v.IsNull():
		w.out = append(w.out, "null"...)
	case t.Array:
		w.array(t, v, ",")
	case t.Is(types.Text) || t.Is(types.Varchar):
		w.out = jsontext.AppendQuoted(w.out, v.Str())
	case t.Is(types.JSON) || t.Is(types.JSONB):
		w.out = append(w.out, v.Str()...)
	case t.Is(types.Bool) || t.IsInteger() || t.Is(types.Numeric) || t.IsFloat() && math.Abs(v.Float()) <= math.MaxFloat64:
		w.out = append(w.out, w.scalarText(t, v)...)
	default:
		w.out = jsontext.AppendQuoted(w.out, string(w.scalarText(t, v)))
	}
}

// scalarText returns a value's text, with timestamps in ISO 8601. The next call overwrites it.
func (w *jsonWriter) scalarText(t types.Type, v types.Value) []byte {
	w.text = types.AppendText(w.text[:0], t, v, w.env)
	switch t.Kind {
	case types.Bool:
		w.text = append(w.text[:0], when(v.Bool(), "true")+when(!v.Bool(), "false")...)
	case types.Timestamp, types.Timestamptz:
		if blank := bytes.IndexByte(w.text, ' '); blank > 0 {
			w.text[blank] = 'T'
			end := len(bytes.TrimSuffix(w.text, []byte(" BC")))
			if sign := w.text[end-3]; sign == '+' || sign == '-' { // A zone of whole hours.
				w.text = slices.Insert(w.text, end, ':', '0', '0')
			}
		}
	}
	return w.text
}
