package function

import "github.com/tarn-db/tarn/internal/sql/types"

// ValidInput names the entry behind pg_input_is_valid. It takes the text, and a NULL of the type to read it as.
const ValidInput = "input is valid"

func init() {
	define(ValidInput + "(text, any) bool").hidden().stable().seesNulls().safe().prepares(func(call *Call) Body {
		return func(env *types.Env, args []types.Value) (types.Value, error) {
			if args[0].IsNull() {
				return types.Null, nil
			}
			_, err := types.ParseText(call.Args[1], args[0].Str(), env)
			return types.NewBool(err == nil), nil
		}
	})
	refuse("current_time", Scalar, "%s, which has type time with time zone,")
	refuse("set_config normalize unistr casefold jsonb_set_lax array_sample array_shuffle setseed", Scalar, "function %s")

	define("format_type(int8, int4) text").seesNulls().safe().does(func(_ *types.Env, args []types.Value) (types.Value, error) {
		if args[0].IsNull() {
			return types.Null, nil
		}
		if args[0].Int() == 0 {
			return types.NewString("-"), nil
		}
		t, ok := types.FromOID(uint32(args[0].Int()))
		if !ok {
			return types.NewString("???"), nil
		}
		return types.NewString(t.WithModifier(int32(args[1].Int())).String()), nil
	})
}
