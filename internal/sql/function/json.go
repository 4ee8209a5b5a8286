package function

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function/jsonpath"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// The engine's JSON functions rewrite numbers and white space and take the first of equal
// keys, so everything here runs in Go, on the text and without building a tree.
func init() {
	for _, kind := range []string{"json", "jsonb"} {
		defineJSONReaders(kind, false)
		defineJSONReaders(kind, true)
		define("%[1]s_typeof(%[1]s) text", kind).safe().does(fn1(func(doc string) string { return jsontext.KindOf(doc).String() }))
		define("%[1]s_array_length(%[1]s) int4", kind).does(try1(func(doc string) (int, error) {
			return jsontext.Len(doc), expectJSON(doc, jsontext.Array)
		}))
		define("%[1]s_object_keys(%[1]s) text", kind).does(try1(jsonKeys)).returnsRows()
		define("%[1]s_strip_nulls(target %[1]s, strip_in_arrays bool = false) %[1]s", kind).
			does(normalizedIf(kind == "jsonb", try2(jsontext.StripNulls)))
	}
	define("array_subscript(jsonb, text) jsonb").does(try2(func(doc, step string) (types.Value, error) {
		return jsonResult(jsontext.Step(doc, step), false)
	})).safe()
	define("array_subscript(jsonb, int4) jsonb").does(try2(func(doc string, index int) (types.Value, error) {
		return jsonResult(jsontext.Step(doc, strconv.Itoa(index)), false)
	})).safe()
	define("jsonb_pretty(jsonb) text").does(try1(jsontext.Pretty))
	define("jsonb_sort_key(jsonb) bytea").safe().does(fn1(func(doc string) string { return string(jsontext.AppendSortKey(nil, doc)) }))
	defineJSONBTests()
	defineJSONBEdits()
	defineJSONPaths()

	refuse("row_to_json", Scalar, "%s of anything but a table's row or ROW(...)")
	refuse("json_to_record jsonb_to_record", Scalar, "%s outside FROM or without a list of column definitions")
	refuse("json_to_recordset jsonb_to_recordset", SetReturning, "%s outside FROM or without a list of column definitions")
	refuse("json_populate_record jsonb_populate_record", Scalar, "%s, which needs row types,")
	refuse("json_populate_recordset jsonb_populate_recordset", SetReturning, "%s, which needs row types,")
}

// refuse makes calls of PostgreSQL's functions that Tarn lacks fail by name.
func refuse(names string, kind Kind, feature string) {
	for name := range strings.FieldsSeq(names) {
		define("%s(any...)", name).kind(kind).derives(func(*Call, []Arg) (types.Type, error) {
			return types.Type{}, sqlerr.Unsupported(feature, name)
		}).hidden()
	}
}

// defineJSONReaders defines the functions that return a part of a document, as JSON or as text.
func defineJSONReaders(kind string, asText bool) {
	result, arrow, suffix := kind, ">", ""
	if asText {
		result, arrow, suffix = "text", ">>", "_text"
	}
	find := jsontext.Field
	if kind == "jsonb" {
		find = jsontext.UniqueField
	}
	field := define("-%s(%s, text) %s", arrow, kind, result).does(func(_ *types.Env, args []types.Value) (types.Value, error) {
		return jsonResult(find(args[0].Str(), args[1].Str()), asText)
	})
	index := define("-%s(%s, int4) %s", arrow, kind, result).does(try2(func(doc string, index int) (types.Value, error) {
		if kind == "jsonb" && jsontext.KindOf(doc) < jsontext.Array && (index == 0 || index == -1) {
			return jsonResult(doc, asText) // PostgreSQL holds a lone scalar in an array of one.
		}
		return jsonResult(jsontext.Index(doc, index), asText)
	}))
	follow := func(doc string, path []types.Value) (types.Value, error) {
		doc = jsontext.Trim(doc)
		for _, step := range path {
			if step.IsNull() {
				return types.Null, nil
			}
			doc = jsontext.Step(doc, step.Str())
		}
		return jsonResult(doc, asText)
	}
	path := define("#%s(%s, text[]) %s", arrow, kind, result).does(try2(follow))
	steps := define("%[1]s_extract_path%[2]s(%[1]s, text, text...) %[3]s", kind, suffix, result).
		does(func(_ *types.Env, args []types.Value) (types.Value, error) { return follow(args[0].Str(), args[1:]) })
	for _, e := range []entry{field, index, path, steps} {
		e.NeverFails = kind == "jsonb" || !asText // Json can hold escapes that text cannot.
	}

	value := Column{"value", parseParam(result).Type()}
	define("%[1]s_array_elements%[2]s(%[1]s) %[3]s", kind, suffix, result).columns(value).returnsRows().
		does(try1(func(doc string) (types.Value, error) {
			if err := expectJSON(doc, jsontext.Array); err != nil {
				return types.Null, err
			}
			return collectArray(jsontext.Elements(doc), func(element string) (types.Value, error) { return jsonResult(element, asText) })
		}))
	define("%[1]s_each%[2]s(%[1]s) %[3]s", kind, suffix, result).columns(Column{"key", types.Of(types.Text)}, value).returnsRows().
		does(try1(func(doc string) (types.Value, error) { return jsonMembers(doc, asText) }))
}

// jsonResult makes a value of a part of a document, which is "" if there is no such part.
func jsonResult(part string, asText bool) (types.Value, error) {
	switch {
	case part == "" || asText && part == "null":
		return types.Null, nil
	case asText && part[0] == '"':
		s, err := jsontext.Unquote(part)
		return types.NewString(s), err
	}
	return types.NewString(part), nil
}

func expectJSON(doc string, kind jsontext.Kind) error {
	if found := jsontext.KindOf(doc); found != kind {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the function needs a JSON %s, not a JSON %s", kind, found)
	}
	return nil
}

func jsonKeys(doc string) (types.Value, error) {
	if err := expectJSON(doc, jsontext.Object); err != nil {
		return types.Null, err
	}
	var keys iter.Seq[string] = func(yield func(string) bool) {
		jsontext.Members(doc)(func(key, _ string) bool { return yield(key) })
	}
	return collectArray(keys, func(key string) (types.Value, error) { return jsonResult(key, true) })
}

func jsonMembers(doc string, asText bool) (types.Value, error) {
	if err := expectJSON(doc, jsontext.Object); err != nil {
		return types.Null, err
	}
	var rows packedRows
	for quoted, part := range jsontext.Members(doc) {
		key, err := jsonResult(quoted, true)
		if err != nil {
			return types.Null, err
		}
		value, err := jsonResult(part, asText)
		if err == nil {
			err = rows.add(key, value)
		}
		if err != nil {
			return types.Null, err
		}
	}
	return rows.value(), nil
}

func defineJSONBTests() {
	define("@>, jsonb_contains(jsonb, jsonb) bool").does(fn2(jsontext.Contains)).safe()
	define("<@, jsonb_contained(jsonb, jsonb) bool").safe().does(fn2(func(part, whole string) bool { return jsontext.Contains(whole, part) }))
	// The names serve drivers that read a question mark as a parameter.
	define("?, jsonb_exists(jsonb, text) bool").does(fn2(jsontext.Has)).safe()
	someKey := func(doc string, keys []types.Value, present bool) bool {
		return slices.ContainsFunc(keys, func(key types.Value) bool { return !key.IsNull() && jsontext.Has(doc, key.Str()) == present })
	}
	define("?|, jsonb_exists_any(jsonb, text[]) bool").safe().does(fn2(func(doc string, keys []types.Value) bool { return someKey(doc, keys, true) }))
	define("?&, jsonb_exists_all(jsonb, text[]) bool").safe().does(fn2(func(doc string, keys []types.Value) bool { return !someKey(doc, keys, false) }))
}

func defineJSONBEdits() {
	define("||, jsonb_concat(jsonb, jsonb) jsonb").does(try2(jsontext.Concat))
	define("-(jsonb, text) jsonb").does(try2(func(doc, key string) (string, error) {
		return jsontext.Remove(doc, func(s string) bool { return s == key }), expectContainer(doc)
	}))
	define("-(jsonb, text[]) jsonb").does(try2(func(doc string, keys []types.Value) (string, error) {
		return jsontext.Remove(doc, func(s string) bool { return slices.Contains(keys, types.NewString(s)) }), expectContainer(doc)
	}))
	define("-(jsonb, int4) jsonb").does(try2(func(doc string, index int) (string, error) {
		if err := expectJSON(doc, jsontext.Array); err != nil {
			return "", err
		}
		return jsontext.Edit(doc, []string{strconv.Itoa(index)}, jsontext.Delete, "")
	}))
	define("#-, jsonb_delete_path(jsonb, text[]) jsonb").does(editJSONB(jsontext.Delete, jsontext.Delete))
	define("jsonb_set(jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool = true) jsonb").
		does(editJSONB(jsontext.Replace, jsontext.ReplaceOrAdd))
	define("jsonb_insert(jsonb_in jsonb, path text[], replacement jsonb, insert_after bool = false) jsonb").
		does(editJSONB(jsontext.InsertBefore, jsontext.InsertAfter))
}

// editJSONB is the body for a document, a path and perhaps a new value and a flag that picks the action.
func editJSONB(ifFalse, ifTrue jsontext.Action) Body {
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		if err := expectContainer(args[0].Str()); err != nil {
			return types.Null, err
		}
		path := make([]string, len(args[1].Elements()))
		action, reached := ifFalse, args[0].Str()
		if intOr(args, 3, 0) != 0 {
			action = ifTrue
		}
		if (reached == "[]" || reached == "{}") && action <= jsontext.Replace {
			return args[0], nil // PostgreSQL does not look at the path.
		}
		for i, step := range args[1].Elements() {
			if step.IsNull() && reached != "" {
				return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "step %d of the path is NULL", i+1)
			}
			path[i], reached = step.Str(), jsontext.Step(reached, step.Str())
		}
		doc, err := jsontext.Edit(args[0].Str(), path, action, stringOr(args, 2, ""))
		return types.NewString(doc), err
	}
}

func expectContainer(doc string) error {
	if kind := jsontext.KindOf(doc); kind < jsontext.Array {
		return sqlerr.New(sqlerr.InvalidParameterValue, "a JSON %s has no parts to change", kind)
	}
	return nil
}

// pathCall is the arguments of a JSON path function.
type pathCall struct {
	path      *jsonpath.Path
	doc, vars string
	silent    bool
}

func defineJSONPaths() {
	const params = "target jsonb, path text, vars jsonb = {}, silent bool = false"
	define("jsonb_path_exists(%s) bool", params).prepares(pathBody(pathCall.exists))
	define("@?(jsonb, text) bool").prepares(pathBody(pathCall.exists))
	define("jsonb_path_match(%s) bool", params).prepares(pathBody(pathCall.match))
	define("@@(jsonb, text) bool").prepares(pathBody(pathCall.match))
	define("jsonb_path_query(%s) jsonb", params).returnsRows().prepares(pathBody(func(c pathCall) (types.Value, error) {
		items, err := c.items()
		if err != nil {
			return types.Null, err
		}
		return collectStrings(slices.Values(items))
	}))
	define("jsonb_path_query_array(%s) jsonb", params).prepares(pathBody(func(c pathCall) (types.Value, error) {
		items, err := c.items()
		return types.NewString("[" + strings.Join(items, ", ") + "]"), err
	}))
	define("jsonb_path_query_first(%s) jsonb", params).prepares(pathBody(func(c pathCall) (types.Value, error) {
		items, err := c.items()
		if len(items) == 0 {
			return types.Null, err
		}
		return types.NewString(items[0]), err
	}))
}

// pathBody makes a body that keeps its last compiled path. An operator has no variables, and is silent.
func pathBody(body func(pathCall) (types.Value, error)) func(*Call) Body {
	return func(*Call) Body {
		var text string
		var path *jsonpath.Path
		return func(_ *types.Env, args []types.Value) (_ types.Value, err error) {
			if path == nil || args[1].Str() != text {
				text = strings.Clone(args[1].Str())
				if path, err = jsonpath.Compile(text); err != nil {
					return types.Null, err
				}
			}
			c := pathCall{path, args[0].Str(), stringOr(args, 2, "{}"), len(args) == 2 || args[3].Bool()}
			if err := expectJSON(c.vars, jsontext.Object); err != nil {
				return types.Null, err
			}
			return body(c)
		}
	}
}

func (c pathCall) unlessSilenced(err error) error {
	if c.silent && jsonpath.IsMismatch(err) {
		return nil
	}
	return err
}

func (c pathCall) items() ([]string, error) {
	items, err := c.path.Query(c.doc, c.vars)
	size := 0
	for _, item := range items {
		size += len(item) + len(", ")
	}
	if err := checkStringSize(size); err != nil {
		return nil, err
	}
	return items, c.unlessSilenced(err)
}

func (c pathCall) exists() (types.Value, error) {
	found, err := c.path.Exists(c.doc, c.vars)
	if err != nil {
		return types.Null, c.unlessSilenced(err)
	}
	return types.NewBool(found), nil
}

func (c pathCall) match() (types.Value, error) {
	items, err := c.items()
	switch {
	case err != nil || len(items) == 1 && items[0] == "null":
		return types.Null, err
	case len(items) == 1 && jsontext.KindOf(items[0]) == jsontext.Boolean:
		return types.NewBool(items[0] == "true"), nil
	}
	return types.Null, c.unlessSilenced(sqlerr.New(sqlerr.SingletonJSONItemRequired, "the JSON path must give one boolean"))
}
