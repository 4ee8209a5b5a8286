package function

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxArrayLength bounds the elements of an array, or the rows of a set, that a Go body builds.
const maxArrayLength = 1 << 22

// Every array has one dimension, and starts at 1 unless it is or was a vector.
func init() {
	defineArrayShapes()
	defineArrayBuilders()
	defineArraySearches()
	const split = "CASE WHEN $1 = '' THEN [] WHEN $2 = '' AND $1 IS NOT NULL THEN [$1] ELSE string_split($1, coalesce($2, '')) END"
	define("string_to_array(text, text) text[]").seesNulls().sql(split).does(splitString)
	define("string_to_array(text, text, text) text[]").seesNulls().does(splitString)
	define("string_to_table(text, text) text").seesNulls().does(splitString).returnsRows().sql(split)
	define("string_to_table(text, text, text) text").seesNulls().does(splitString).returnsRows()
}

// subscripted marks an entry that needs to know where the subscripts of its first argument start.
func (e entry) subscripted() entry {
	result := e.Result
	return e.derives(func(call *Call, args []Arg) (types.Type, error) {
		t, err := result(call, args)
		if args[0].Type.FirstIndex() == 0 {
			call.Args[0].ArrayForm = types.FromZero
		}
		return t, err
	})
}

// fromFirst sets the forms of a [entry.subscripted] entry. In the template, FIRST is the first subscript.
func (e entry) fromFirst(template string, body func(first int) Body) entry {
	return e.subscripted().safe().prepares(func(call *Call) Body { return body(call.Args[0].FirstIndex()) }).
		emits(func(site *Site) string { return site.expandFromFirst(template) })
}

func (s *Site) expandFromFirst(template string) string {
	return s.expand(strings.ReplaceAll(template, "FIRST", strconv.Itoa(s.Call.Args[0].FirstIndex())))
}

func defineArrayShapes() {
	place := func(subscript string) string { return "CAST(" + subscript + " AS BIGINT) + (1 - FIRST)" }
	define("array_subscript(anyarray, int4) anyelement").fromFirst("list_extract($1, greatest("+place("$2")+", 0))", func(first int) Body {
		return fn2(func(array []types.Value, at int) types.Value {
			if at -= first; at < 0 || at >= len(array) {
				return types.Null
			}
			return array[at]
		})
	})
	slice := "list_slice($1, CASE WHEN $2 < FIRST THEN 1 ELSE " + place("$2") + " END, CASE WHEN $3 < FIRST THEN 0 ELSE " + place("$3") + " END)"
	define("array_slice(anyarray, int4, int4) anyarray").fromFirst(slice, func(first int) Body {
		return fn3(func(array []types.Value, low, high int) []types.Value {
			if low, high = max(low-first, 0), min(high-first+1, len(array)); low < high {
				return array[low:high]
			}
			return nil
		})
	})
	define("cardinality(anyarray) int4").sql("len($1)::INTEGER").does(fn1(func(array []types.Value) int { return len(array) })).safe()

	// An empty array has no dimensions, but an empty vector has one.
	ofDimension := func(signature, template string, result func(first, last int) types.Value) {
		template = "(CASE WHEN len($1) >= FIRST" + when(strings.Contains(signature, ", "), " AND $2 = 1") + " THEN " + template + " END)"
		define("%s", signature).fromFirst(template, func(first int) Body {
			return func(_ *types.Env, args []types.Value) (types.Value, error) {
				if length := len(args[0].Elements()); length >= first && intOr(args, 1, 1) == 1 {
					return result(first, first+length-1), nil
				}
				return types.Null, nil
			}
		})
	}
	integer := func(n int) types.Value { return types.NewInt(int64(n)) }
	ofDimension("array_length(anyarray, int4) int4", "len($1)::INTEGER", func(first, last int) types.Value { return integer(last - first + 1) })
	ofDimension("array_lower(anyarray, int4) int4", "FIRST", func(first, _ int) types.Value { return integer(first) })
	ofDimension("array_upper(anyarray, int4) int4", "len($1)::INTEGER - 1 + FIRST", func(_, last int) types.Value { return integer(last) })
	ofDimension("array_ndims(anyarray) int4", "1", func(_, _ int) types.Value { return integer(1) })
	ofDimension("array_dims(anyarray) text", "'[FIRST:' || (len($1) - 1 + FIRST) || ']'", func(first, last int) types.Value {
		return types.NewString(fmt.Sprintf("[%d:%d]", first, last))
	})
}

func defineArrayBuilders() {
	define("array_append, ||(anyarray, anyelement) anyarray").sql("CAST(list_concat($1, [$2]) AS $T)").seesNulls().safe().
		does(try2(func(array, last types.Value) (types.Value, error) { return joinArrays(array, arrayOfOne(last)) }))
	define("array_prepend, ||(anyelement, anyarray) anyarray").sql("CAST(list_concat([$1], $2) AS $T)").seesNulls().safe().
		does(try2(func(first, array types.Value) (types.Value, error) { return joinArrays(arrayOfOne(first), array) }))
	define("array_cat, ||(anyarray, anyarray) anyarray").seesNulls().safe().does(try2(joinArrays)).
		sql("(CASE WHEN $1 IS NOT NULL OR $2 IS NOT NULL THEN list_concat($*) END)")
	define("array_reverse(anyarray) anyarray").sql("list_reverse($1)").safe().does(fn1(func(array []types.Value) []types.Value {
		array = slices.Clone(array)
		slices.Reverse(array)
		return array
	}))
	define("trim_array(anyarray, int4) anyarray").does(try2(func(array []types.Value, n int) ([]types.Value, error) {
		if n < 0 || n > len(array) {
			return nil, sqlerr.New(sqlerr.ArraySubscriptError, "%d elements cannot be trimmed from an array of %d", n, len(array))
		}
		return array[:len(array)-n], nil
	}))
	define("array_fill(anyelement, int4[]) anyarray").seesNulls().does(try2(fillArray))
}

func arrayOfOne(v types.Value) types.Value { return types.NewArray([]types.Value{v}) }

// joinArrays passes over an array that is NULL.
func joinArrays(a, b types.Value) (types.Value, error) {
	if a.IsNull() {
		return b, nil
	}
	if b.IsNull() {
		return a, nil
	}
	if err := checkArrayLength(len(a.Elements()) + len(b.Elements())); err != nil {
		return types.Null, err
	}
	return types.NewArray(slices.Concat(a.Elements(), b.Elements())), nil
}

func fillArray(v, dimensions types.Value) ([]types.Value, error) {
	switch {
	case dimensions.IsNull() || slices.ContainsFunc(dimensions.Elements(), types.Value.IsNull):
		return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "an array's length cannot be NULL")
	case len(dimensions.Elements()) > 1:
		return nil, sqlerr.Unsupported("an array of more than one dimension")
	}
	length := intOr(dimensions.Elements(), 0, 0)
	if length < 0 {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "an array's length cannot be negative")
	}
	if err := checkArrayLength(length); err != nil {
		return nil, err
	}
	if err := checkStringSize(length * len(v.Str())); err != nil {
		return nil, err
	}
	return slices.Repeat([]types.Value{v}, length), nil
}

// elementOrder compares two elements, of which NULL is the greatest.
type elementOrder func(a, b types.Value) int

// comparesElements sets the forms of an entry that needs its elements' order. The template may be empty.
func (e entry) comparesElements(template string, body func(elementOrder) Body) entry {
	return e.ordersElements(template, func(order elementOrder, _ int) Body { return body(order) })
}

// findsPositions is [entry.comparesElements] for a result that counts from the array's first subscript.
func (e entry) findsPositions(template string, body func(order elementOrder, first int) Body) entry {
	return e.subscripted().ordersElements(template, body)
}

func (e entry) ordersElements(template string, body func(order elementOrder, first int) Body) entry {
	result := e.Result
	return e.derives(func(call *Call, args []Arg) (types.Type, error) {
		if t := call.Args[0].Element(); !Comparable(t) {
			return types.Type{}, errNoOrder(t)
		}
		return result(call, args)
	}).emits(func(site *Site) string {
		// In a list the engine tells apart equal values that are written differently.
		if kind := site.Call.Args[0].Kind; template == "" || kind == types.JSONB || kind == types.Interval || site.Call.Args[0].IsCollated() {
			return site.callback()
		}
		return site.expandFromFirst(template)
	}).prepares(func(call *Call) Body {
		t := call.Args[0].Element()
		compute := body(func(a, b types.Value) int {
			switch {
			case a.IsNull() && b.IsNull():
				return 0
			case a.IsNull():
				return 1
			case b.IsNull():
				return -1
			}
			return types.Compare(t, a, b)
		}, call.Args[0].FirstIndex())
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			if args[0].IsNull() {
				return types.Null, nil
			}
			return compute(env, args)
		}
	})
}

func defineArraySearches() {
	// The engine passes over NULL elements, where PostgreSQL fails to find them.
	const contains = "(list_has_all(%[1]s, %[2]s) > (list_position(%[2]s, NULL) IS NOT NULL))"
	define("@>(anyarray, anyarray) bool").safe().comparesElements(fmt.Sprintf(contains, "$1", "$2"), func(order elementOrder) Body {
		return fn2(func(whole, part []types.Value) bool { return order.found(whole, part) == len(part) })
	})
	define("<@(anyarray, anyarray) bool").safe().comparesElements(fmt.Sprintf(contains, "$2", "$1"), func(order elementOrder) Body {
		return fn2(func(part, whole []types.Value) bool { return order.found(whole, part) == len(part) })
	})
	define("&&(anyarray, anyarray) bool").safe().comparesElements("list_has_any($*)", func(order elementOrder) Body {
		return fn2(func(a, b []types.Value) bool { return order.found(a, b) > 0 })
	})

	define("array_position(anyarray, anyelement) int4").seesNulls().safe().findsPositions("(list_position($*) - 1 + FIRST)", elementOrder.position)
	define("array_position(anyarray, anyelement, int4) int4").seesNulls().findsPositions("", elementOrder.position)
	define("array_positions(anyarray, anyelement) int4[]").seesNulls().safe().findsPositions("", func(order elementOrder, first int) Body {
		return fn2(func(array []types.Value, wanted types.Value) (positions []types.Value) {
			for i, v := range array {
				if order(v, wanted) == 0 {
					positions = append(positions, types.NewInt(int64(first+i)))
				}
			}
			return positions
		})
	})
	define("array_remove(anyarray, anyelement) anyarray").seesNulls().safe().comparesElements("", func(order elementOrder) Body {
		return fn2(func(array []types.Value, unwanted types.Value) []types.Value {
			return slices.DeleteFunc(slices.Clone(array), func(v types.Value) bool { return order(v, unwanted) == 0 })
		})
	})
	define("array_replace(anyarray, anyelement, anyelement) anyarray").seesNulls().safe().comparesElements("", func(order elementOrder) Body {
		return fn3(func(array []types.Value, from, to types.Value) []types.Value {
			array = slices.Clone(array)
			for i, v := range array {
				if order(v, from) == 0 {
					array[i] = to
				}
			}
			return array
		})
	})
	define("array_sort(anyarray) anyarray").safe().comparesElements("list_sort($1, 'ASC', 'NULLS LAST')", elementOrder.sort)
	define("array_sort(array anyarray, descending bool) anyarray").safe().comparesElements("", elementOrder.sort)
	define("array_sort(array anyarray, descending bool, nulls_first bool) anyarray").safe().comparesElements("", elementOrder.sort)
}

// found counts the wanted values, other than NULL, that are in array.
func (order elementOrder) found(array, wanted []types.Value) (count int) {
	array = slices.Clone(array)
	slices.SortFunc(array, order)
	for _, v := range wanted {
		if _, ok := slices.BinarySearchFunc(array, v, order); ok && !v.IsNull() {
			count++
		}
	}
	return count
}

func (order elementOrder) position(first int) Body {
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		array := args[0].Elements()
		if len(args) > 2 && args[2].IsNull() && len(array) > 0 {
			return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "the position to search from cannot be NULL")
		}
		for i := max(intOr(args, 2, first)-first, 0); i < len(array); i++ {
			if order(array[i], args[1]) == 0 {
				return types.NewInt(int64(first + i)), nil
			}
		}
		return types.Null, nil
	}
}

func (order elementOrder) sort() Body {
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		descending := intOr(args, 1, 0)
		nullsFirst := intOr(args, 2, descending)
		array := slices.Clone(args[0].Elements())
		slices.SortStableFunc(array, func(a, b types.Value) int {
			if a.IsNull() || b.IsNull() {
				return order(a, b) * (1 - 2*nullsFirst)
			}
			return order(a, b) * (1 - 2*descending)
		})
		return types.NewArray(array), nil
	}
}

// splitString splits into characters at a NULL separator, and not at all at an empty one.
func splitString(_ *types.Env, args []types.Value) (types.Value, error) {
	s, separator := args[0].Str(), args[1]
	fields := strings.SplitSeq(s, separator.Str())
	switch {
	case args[0].IsNull():
		return types.Null, nil
	case s == "":
		return types.NewArray(nil), nil
	case !separator.IsNull() && separator.Str() == "":
		fields = slices.Values([]string{s})
	}
	return collectArray(fields, func(field string) (types.Value, error) {
		if len(args) > 2 && !args[2].IsNull() && field == args[2].Str() {
			return types.Null, nil
		}
		return types.NewString(field), nil
	})
}

func collectStrings(items iter.Seq[string]) (types.Value, error) {
	return collectArray(items, func(s string) (types.Value, error) { return types.NewString(s), nil })
}

func collectArray(items iter.Seq[string], convert func(string) (types.Value, error)) (types.Value, error) {
	var array []types.Value
	for item := range items {
		v, err := convert(item)
		if err == nil {
			err = checkArrayLength(len(array) + 1)
		}
		if err != nil {
			return types.Null, err
		}
		array = append(array, v)
	}
	return types.NewArray(array), nil
}

func checkArrayLength(length int) error {
	if length > maxArrayLength {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the result would have more than %d elements", maxArrayLength)
	}
	return nil
}
