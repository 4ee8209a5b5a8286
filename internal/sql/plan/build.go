package plan

import (
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Boolean returns a constant.
func Boolean(v bool) *Const { return &Const{Of: types.Of(types.Bool), Value: types.NewBool(v)} }

// Bigint returns a constant.
func Bigint(n int64) *Const {
	return &Const{Of: types.Of(types.Int8), Value: types.NewInt(n)}
}

// Logic applies a construct whose value is boolean.
func Logic(op Op, args ...Expr) Expr {
	if len(args) == 1 && (op == And || op == Or) {
		return args[0]
	}
	return &Form{Op: op, Args: args, Of: types.Of(types.Bool)}
}

// ArgsOf returns the arguments of e if it applies op.
func ArgsOf(e Expr, op Op) ([]Expr, bool) {
	if form, ok := e.(*Form); ok && form.Op == op {
		return form.Args, true
	}
	return nil, false
}

// Disjuncts returns the conditions of which one must hold for e to.
func Disjuncts(e Expr) (all []Expr) {
	args, ok := ArgsOf(e, Or)
	if !ok {
		return []Expr{e}
	}
	for _, arg := range args {
		all = append(all, Disjuncts(arg)...)
	}
	return all
}

// Apply calls a function, at once if it can. It returns nil if none takes exactly these arguments, or one of them is nil.
func Apply(name string, args ...Expr) Expr {
	described := make([]function.Arg, len(args))
	for i, arg := range args {
		if arg == nil {
			return nil
		}
		described[i].Type = arg.Type()
	}
	call, err := function.Resolve(name, described)
	if err != nil {
		return nil
	}
	converted := make([]Expr, len(args))
	for i, arg := range args {
		if converted[i] = Convert(arg, call.Args[i]); converted[i] == nil {
			return nil
		}
	}
	return folded(&Call{Call: call, Args: converted})
}

// Convert returns nil if there is no such cast.
func Convert(e Expr, to types.Type) Expr {
	if e.Type() == to {
		return e
	}
	call, err := function.Cast(e.Type(), to, function.Assignment)
	if err != nil {
		return nil
	}
	return folded(&Call{Call: call, Args: []Expr{e}})
}

func folded(call *Call) Expr {
	values, constant := Constants(call.Args)
	if !constant || call.Func.Volatility != function.Immutable {
		return call
	}
	if body := call.Body(); body != nil {
		if value, err := body(&types.Env{}, values); err == nil {
			return &Const{Of: call.Result, Value: value}
		}
	}
	return call
}

// AsExprs returns the columns as expressions.
func AsExprs(columns []*Column) []Expr {
	exprs := make([]Expr, len(columns))
	for i, c := range columns {
		exprs[i] = c
	}
	return exprs
}

// CastFrom returns what e casts, or nil.
func CastFrom(e Expr) Expr {
	if call, ok := e.(*Call); ok && call.Func.Name == function.CastName {
		return call.Args[0]
	}
	return nil
}
