package plan

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Simplify drops the parts of e that its constants make needless. PostgreSQL does so too, and so
// never meets their errors: a / b = NULL is NULL whatever b is. Subqueries and volatile calls stay.
func Simplify(e Expr) Expr { return simplify(e, types.Null) }

// SimplifyCondition is [Simplify] where only truth matters, so that NULL is as good as false.
func SimplifyCondition(e Expr) Expr { return simplify(e, types.NewBool(false)) }

// simplify is told the value that e's reader cannot tell from NULL.
func simplify(e Expr, likeNull types.Value) Expr {
	inner := types.Null
	switch form, ok := e.(*Form); {
	case !ok || likeNull.IsNull():
	case form.Op == And || form.Op == Or:
		inner = likeNull
	case form.Op == Not:
		inner = types.NewBool(!likeNull.Bool())
	}
	args, copied := Args(e), false
	for i, arg := range args {
		if simpler := simplify(arg, inner); simpler != arg {
			if !copied {
				args, copied = slices.Clone(args), true
			}
			args[i] = simpler
		}
	}
	if copied {
		e = withArgs(e, args)
	}
	value, known := decided(e, likeNull)
	if !known || Contains(e, func(part Expr) bool { return IsSubquery(part) || IsVolatile(part) }) {
		return e
	}
	return &Const{Of: e.Type(), Value: value}
}

// decided returns the value of e, if its constant arguments settle that.
func decided(e Expr, likeNull types.Value) (_ types.Value, known bool) {
	if call, ok := e.(*Call); ok {
		return types.Null, call.Func.Kind == function.Scalar && !call.Func.SeesNulls && slices.ContainsFunc(call.Args, isNull)
	}
	form, ok := e.(*Form)
	if !ok {
		return types.Null, false
	}
	switch args := form.Args; form.Op {
	case And, Or:
		return connected(form.Op == Or, args, likeNull)
	case In:
		return types.Null, isNull(args[0])
	case IsNull:
		v, known := valueOf(args[0])
		return types.NewBool(v.IsNull()), known
	case Not:
		v, known := valueOf(args[0])
		if !v.IsNull() {
			v = types.NewBool(!v.Bool())
		}
		return v, known
	case Coalesce:
		return valueOf(args[max(slices.IndexFunc(args, func(arg Expr) bool { return !isNull(arg) }), 0)])
	case Case:
		return chosen(args)
	}
	return types.Null, false
}

// connected settles AND or OR, of which one term with the deciding value is enough.
func connected(deciding bool, terms []Expr, likeNull types.Value) (result types.Value, known bool) {
	result, known = types.NewBool(!deciding), true
	for _, term := range terms {
		v, constant := valueOf(term)
		if v.IsNull() {
			v = likeNull
		}
		switch {
		case !constant:
			known = false
		case v.IsNull():
			result = types.Null
		case v.Bool() == deciding:
			return v, true
		}
	}
	return result, known
}

// chosen settles a CASE.
func chosen(args []Expr) (_ types.Value, known bool) {
	for ; len(args) > 1; args = args[2:] {
		test, constant := valueOf(args[0])
		if !constant {
			return types.Null, false
		}
		if !test.IsNull() && test.Bool() {
			return valueOf(args[1])
		}
	}
	return valueOf(args[0])
}

func valueOf(e Expr) (_ types.Value, constant bool) {
	if c, ok := e.(*Const); ok {
		return c.Value, true
	}
	return types.Null, false
}

func isNull(e Expr) bool {
	v, constant := valueOf(e)
	return constant && v.IsNull()
}
