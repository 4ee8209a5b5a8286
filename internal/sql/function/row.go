package function

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// The entries that the binder applies to a row's fields, since no type holds a row.
const (
	RowText   = "text of row"   // Of the fields.
	RowJSON   = "json of row"   // Of names and fields in turn.
	RowsJSON  = "json of rows"  // Aggregates the results of RowJSON.
	CountRows = "count of rows" // Of a flag that is NULL if there is no row, and the fields.

	// Of a JSON object and a key: the member as text, as an array of text, and as JSON.
	RecordText  = "text of member"
	RecordArray = "array of member"
	RecordJSON  = "json of member"
)

func init() {
	define(RowText + "(any...) text").hidden().stable().seesNulls().prepares(rowText)
	define(RowJSON + "(any...) json").hidden().stable().seesNulls().prepares(writesJSON(func(w *jsonWriter, call *Call, args []types.Value) {
		w.list("{", ",", "}", len(args)/2, func(i int) {
			w.out = append(jsontext.AppendQuoted(w.out, args[2*i].Str()), ':')
			w.value(call.Args[2*i+1], args[2*i+1])
		})
	}))
	define(RowsJSON + "(json) json").hidden().kind(Aggregate).stable().seesNulls().emits(func(site *Site) string {
		return site.jsonArray("json", true)
	}).collects(func(call *Call) Body { return jsonOfRows(call, true) })
	define(CountRows + "(bool, any...) int8").hidden().kind(Aggregate).seesNulls().safe().emits(func(site *Site) string {
		var keys []string
		for _, field := range site.Args[1:] {
			keys = append(keys, SortKey(field, site.Callbacks))
		}
		return site.aggregate("count", "CASE WHEN "+site.Args[0].SQL+" THEN row("+strings.Join(keys, ", ")+") END")
	})
	for _, kind := range []string{"json", "jsonb"} {
		define("%s(%s, text) text", RecordText, kind).hidden().does(member(func(part string) (types.Value, error) { return jsonResult(part, true) }))
		define("%s(%s, text) json", RecordJSON, kind).hidden().does(member(func(part string) (types.Value, error) { return jsonResult(part, false) }))
		define("%s(%s, text) text[]", RecordArray, kind).hidden().does(member(func(part string) (types.Value, error) {
			if err := expectJSON(part, jsontext.Array); err != nil {
				return types.Null, err
			}
			return collectArray(jsontext.Elements(part), func(element string) (types.Value, error) { return jsonResult(element, true) })
		}))
	}
}

// member reads an object's member, which is NULL if it is missing or JSON's null.
func member(read func(part string) (types.Value, error)) Body {
	return try2(func(object, key string) (types.Value, error) {
		part := jsontext.Field(object, key)
		if err := expectJSON(object, jsontext.Object); err != nil || part == "" || part == "null" {
			return types.Null, err
		}
		return read(part)
	})
}

var doubleQuoting = strings.NewReplacer(`"`, `""`, `\`, `\\`)

func rowText(call *Call) Body {
	var out []byte
	return func(env *types.Env, args []types.Value) (types.Value, error) {
		out = append(out[:0], '(')
		for i, v := range args {
			if out = append(out, when(i > 0, ",")...); v.IsNull() {
				continue
			}
			start := len(out)
			out = types.AppendText(out, call.Args[i], v, env)
			if field := string(out[start:]); field == "" || strings.ContainsAny(field, "\"\\(), \t\n\v\f\r") {
				out = append(out[:start], `"`+doubleQuoting.Replace(field)+`"`...)
			}
			if err := checkStringSize(len(out)); err != nil {
				return types.Null, err
			}
		}
		return types.NewString(string(out) + ")"), nil
	}
}
