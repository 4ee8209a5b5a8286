package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var boolType = types.Of(types.Bool)

func boolean(v bool) *plan.Const { return &plan.Const{Of: boolType, Value: types.NewBool(v)} }

func bigint(n int64) *plan.Const {
	return &plan.Const{Of: types.Of(types.Int8), Value: types.NewInt(n)}
}

func logic(op plan.Op, args ...plan.Expr) plan.Expr {
	if len(args) == 1 && (op == plan.And || op == plan.Or) {
		return args[0]
	}
	return &plan.Form{Op: op, Args: args, Of: boolType}
}

// argsOf returns the arguments of e if it applies op.
func argsOf(e plan.Expr, op plan.Op) ([]plan.Expr, bool) {
	if form, ok := e.(*plan.Form); ok && form.Op == op {
		return form.Args, true
	}
	return nil, false
}

// disjuncts returns the conditions of which one must hold for e to.
func disjuncts(e plan.Expr) (all []plan.Expr) {
	args, ok := argsOf(e, plan.Or)
	if !ok {
		return []plan.Expr{e}
	}
	for _, arg := range args {
		all = append(all, disjuncts(arg)...)
	}
	return all
}

// apply calls a function, at once if it can. It returns nil if none takes exactly these arguments, or one of them is nil.
func apply(name string, args ...plan.Expr) plan.Expr {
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
	converted := make([]plan.Expr, len(args))
	for i, arg := range args {
		if converted[i] = convert(arg, call.Args[i]); converted[i] == nil {
			return nil
		}
	}
	return folded(&plan.Call{Call: call, Args: converted})
}

// convert returns nil if there is no such cast.
func convert(e plan.Expr, to types.Type) plan.Expr {
	if e.Type() == to {
		return e
	}
	call, err := function.Cast(e.Type(), to, function.Assignment)
	if err != nil {
		return nil
	}
	return folded(&plan.Call{Call: call, Args: []plan.Expr{e}})
}

func folded(call *plan.Call) plan.Expr {
	values, constant := plan.Constants(call.Args)
	if !constant || call.Func.Volatility != function.Immutable {
		return call
	}
	if body := call.Body(); body != nil {
		if value, err := body(&types.Env{}, values); err == nil {
			return &plan.Const{Of: call.Result, Value: value}
		}
	}
	return call
}

func isParam(e plan.Expr) bool {
	_, ok := e.(*plan.Param)
	return ok
}

func canFail(e plan.Expr) bool { return plan.Contains(e, plan.CanFail) }

// substitute returns e with expressions in place of some columns; e itself if it reads none of them.
func substitute(e plan.Expr, columns map[*plan.Column]plan.Expr) plan.Expr {
	if len(columns) == 0 || !plan.Contains(e, isAmong(columns)) {
		return e
	}
	return plan.Rewriter{Columns: columns}.Expr(e)
}

func isAmong(columns map[*plan.Column]plan.Expr) func(plan.Expr) bool {
	return func(e plan.Expr) bool {
		column, ok := e.(*plan.Column)
		return ok && columns[column] != nil
	}
}

// hasEffects reports whether it matters how often n runs: it locks rows or calls a volatile function.
func hasEffects(n plan.Node) bool { return locks(n) || plan.Uses(n, plan.IsVolatile) }

func locks(root plan.Node) (found bool) {
	plan.Walk(root, func(n plan.Node) {
		_, isLock := n.(*plan.Lock)
		found = found || isLock
	})
	return found
}

// varies reports whether it matters for which rows e is evaluated. An uncorrelated subquery runs once in any case.
func varies(e plan.Expr) bool {
	if s, ok := e.(*plan.Subquery); ok && hasEffects(s.Input) && plan.Correlated(s.Input) {
		return true
	}
	return plan.IsVolatile(e) || slices.ContainsFunc(plan.Args(e), varies)
}

// split returns the items for which test holds, and the others.
func split[T any](items []T, test func(T) bool) (yes, no []T) {
	for _, item := range items {
		if test(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}

func asExprs(columns []*plan.Column) []plan.Expr {
	exprs := make([]plan.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = c
	}
	return exprs
}
