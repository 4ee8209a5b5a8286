package function

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
)

// ValidInput names the entry behind pg_input_is_valid. It takes the text, and a NULL of the type to read it as.
const ValidInput = "input is valid"

// AssignElement names the entry behind SET a[i] = v. It takes an array or a jsonb, the new element, and the subscripts.
const AssignElement = "assign element"

// WithinPlaces names the entry that passes a numeric, or an array of them, if rounding to
// some places would not change it. It takes the value, the places and the name of a column.
const WithinPlaces = "within places"

func init() {
	define(WithinPlaces + "(anyelement, int4, text) anyelement").hidden().prepares(withinPlaces)
	define(AssignElement + "(anyarray, anyelement, int4) anyarray").hidden().seesNulls().does(assignToArray)
	define(AssignElement + "(jsonb, jsonb, any...) jsonb").hidden().seesNulls().prepares(assignToJSONB)
	define(ValidInput + "(text, any) bool").hidden().stable().seesNulls().safe().prepares(func(call *Call) Body {
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			if args[0].IsNull() {
				return types.Null, nil
			}
			_, err := types.ParseText(call.Args[1], args[0].Str(), env)
			return types.NewBool(err == nil), nil
		}
	})
	define("hashrow(any, any...) bytea").seesNulls().safe().prepares(hashRow)
	define("hashbucket(bytea) int4").does(hashBucket)
	define("hashrow() bytea").safe().does(func(*types.Env, []types.Value) (types.Value, error) { return types.NewString("\xff\xff\xff\xff"), nil })
	define("hashbucket() int4").safe().does(func(*types.Env, []types.Value) (types.Value, error) { return types.NewInt(1<<keys.BucketBits - 1), nil })
	define("hashamp(int8) int4").does(hashAMP)
	define("hashamp() int4").safe().does(func(*types.Env, []types.Value) (types.Value, error) { return types.NewInt(keys.AMPs - 1), nil })
	refuse("current_time", Scalar, "%s, which has type time with time zone,")
	refuse("normalize unistr casefold jsonb_set_lax array_sample array_shuffle setseed", Scalar, "function %s")
}

const rowHashSize = 4

func hashRow(call *Call) Body {
	var hashed []byte
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		hashed = hashed[:0]
		for i, v := range args {
			hashed = keys.AppendHashed(hashed, call.Args[i], v)
		}
		var hash [rowHashSize]byte
		binary.BigEndian.PutUint32(hash[:], uint32(keys.HashOf(hashed)))
		return types.NewString(string(hash[:])), nil
	}
}

func hashBucket(_ *types.Env, args []types.Value) (types.Value, error) {
	hash := args[0].Str()
	if len(hash) != rowHashSize {
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "a row hash has %d bytes, and hashbucket was given %d", rowHashSize, len(hash))
	}
	return types.NewInt(int64(keys.Hash(binary.BigEndian.Uint32([]byte(hash))).Bucket())), nil
}

func hashAMP(_ *types.Env, args []types.Value) (types.Value, error) {
	const last = 1<<keys.BucketBits - 1
	bucket := args[0].Int()
	if bucket < 0 || bucket > last {
		return types.Null, sqlerr.New(sqlerr.InvalidParameterValue, "hash buckets run from 0 to %d, and hashamp was given %d", last, bucket)
	}
	return types.NewInt(int64(keys.AMPOf(int(bucket)))), nil
}

var errNullSubscript = sqlerr.New(sqlerr.NullValueNotAllowed, "a subscript that is assigned to cannot be NULL")

func assignToArray(_ *types.Env, args []types.Value) (types.Value, error) {
	const mostPadding = 1 << 16
	var elements []types.Value
	if !args[0].IsNull() {
		elements = slices.Clone(args[0].Elements())
	}
	index := int(args[2].Int())
	switch {
	case args[2].IsNull():
		return types.Null, errNullSubscript
	case index < 1 || index > 1 && len(elements) == 0:
		return types.Null, sqlerr.Unsupported("an array whose first index is %d", index)
	case index-len(elements) > mostPadding:
		return types.Null, sqlerr.New(sqlerr.ProgramLimitExceeded, "index %d is more than %d past the end of the array", index, mostPadding)
	}
	for len(elements) < index {
		elements = append(elements, types.Null)
	}
	elements[index-1] = args[1]
	return types.NewArray(elements), nil
}

func assignToJSONB(call *Call) Body {
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		path := make([]string, len(args)-2)
		for i, step := range args[2:] {
			switch {
			case step.IsNull():
				return types.Null, errNullSubscript
			case call.Args[i+2].IsInteger():
				path[i] = strconv.FormatInt(step.Int(), 10)
			default:
				path[i] = step.Str()
			}
		}
		doc, value := "{}", "null"
		if !args[0].IsNull() {
			doc = args[0].Str()
		} else if call.Args[2].IsInteger() {
			doc = "[]"
		}
		if !args[1].IsNull() {
			value = args[1].Str()
		}
		doc, err := jsontext.Assign(doc, path, value)
		return types.NewString(doc), err
	}
}

func withinPlaces(call *Call) Body {
	t := call.Args[0]
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		values, places := args[:1], int(args[1].Int())
		if t.Array {
			values = args[0].Elements()
		}
		for _, v := range values {
			if d := decimalOf(t, v); !v.IsNull() && d.MinScale() > places {
				return types.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "column %q holds %d places, and %s has more", args[2].Str(), places, d).
					WithHint("Round the value, or give the column a type with ALTER TABLE.")
			}
		}
		return args[0], nil
	}
}
