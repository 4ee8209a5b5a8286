package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var (
	boolType   = types.Of(types.Bool)
	intType    = types.Of(types.Int4)
	bigintType = types.Of(types.Int8)
	textType   = types.Of(types.Text)
	bareType   = types.Of(types.Numeric)
)

func isUntyped(e plan.Expr) bool { return e.Type().Is(types.Unknown) }

func unmodified(t types.Type) types.Type {
	plain := types.Of(t.Kind)
	plain.Array, plain.ArrayForm, plain.Collation = t.Array, t.ArrayForm, t.Collation
	return plain
}

// typed gives an untyped literal or parameter the kind of t, without its modifiers.
// A number keeps the digits that it was written with.
func (b *Binder) typed(e plan.Expr, t types.Type) plan.Expr {
	if !isUntyped(e) {
		return e
	}
	if t.Kind == types.Unknown {
		t.Kind = types.Text
	}
	t = b.asLiteral(t)
	param, isParam := e.(*plan.Param)
	switch {
	case t.Kind.IsReg() && (!isParam || b.Reuse != nil):
		return b.regLiteral(e, unmodified(t))
	case isParam && b.Reuse != nil:
		return b.typedSlot(param, t)
	case isParam:
		if b.Params[param.Number-1].Is(types.Unknown) {
			b.Params[param.Number-1] = unmodified(t)
		}
		return &plan.Param{Number: param.Number, Of: b.Params[param.Number-1]}
	}
	literal := e.(*plan.Const)
	result := typedConstant(literal, t, b.Env)
	b.noteMoment(literal, result)
	if !literal.Value.IsNull() && b.readsClock(result, func(env *types.Env) (types.Value, error) {
		v, _, err := stringLiteral(literal.Value.Str(), t, env)
		return v, err
	}) {
		b.Reuse.Fleeting = true // Such as 'today'.
	}
	return result
}

func typedConstant(literal *plan.Const, t types.Type, env *types.Env) *plan.Const {
	switch {
	case literal.Value.IsNull() && t.Is(types.Numeric):
		return &plan.Const{Of: types.Decimal(1, 0, types.Derived)}
	case literal.Value.IsNull():
		return &plan.Const{Of: unmodified(t)}
	}
	value, t, err := stringLiteral(literal.Value.Str(), t, env)
	check(err, ast.Pos(literal.Position))
	return &plan.Const{Of: t, Value: value}
}

func stringLiteral(text string, t types.Type, env *types.Env) (types.Value, types.Type, error) {
	switch {
	case t.Is(types.Numeric) && t.Form != types.Declared:
		return types.ParseNumber(text)
	case t.Kind != types.Numeric:
		t = unmodified(t)
	}
	value, err := types.ParseText(t, text, env)
	return value, t, err
}

func (b *Binder) tryStandardCast(e plan.Expr, to types.Type, context function.Context) (plan.Expr, error) {
	e = b.typed(e, to)
	if context == function.Explicit && to.Collatable() {
		e, to, context = b.stringCast(e, to)
	}
	if e.Type() == to {
		return e, nil
	}
	call, err := function.Cast(e.Type(), to, context)
	if err != nil {
		return nil, err
	}
	if to.Kind.IsReg() && e.Type().Kind != to.Kind {
		return b.makeReg(e, to, nil), nil
	}
	return b.fold(&plan.Call{Call: call, Args: []plan.Expr{e}}), nil
}

func (b *Binder) cast(e plan.Expr, to types.Type, context function.Context, at ast.Node) plan.Expr {
	result, err := b.tryCast(e, to, context, at)
	check(err, at)
	return result
}

// convert casts e to exactly the type that it was found to share with other expressions.
func (b *Binder) convert(e plan.Expr, to types.Type, at ast.Node) plan.Expr {
	return b.cast(e, to, function.Assignment, at)
}

// assignable casts e for storing in what, which has type to.
func (b *Binder) assignable(e plan.Expr, to types.Type, what string, at ast.Node) plan.Expr {
	result, err := b.tryCast(b.fitted(e, to, at), to, function.Assignment, at)
	if sqlerr.Is(err, sqlerr.CannotCoerce) {
		panic(errorAt(at, sqlerr.DatatypeMismatch, "%s needs type %s, but the expression has type %s",
			what, to.Name(), e.Type().Name()).hint("Add a cast."))
	}
	check(err, at)
	return result
}

// condition binds an expression that must be boolean.
func (b *Binder) condition(e ast.Expr, s *scope, what string) plan.Expr {
	bound := b.typed(b.truth(b.expr(e, s), e), boolType)
	if bound.Type() != boolType {
		panic(errorAt(e, sqlerr.DatatypeMismatch, "the argument of %s must be boolean, not %s", what, bound.Type().Name()))
	}
	return bound
}

// commonType returns the type that can hold all of exprs, whose untyped members it types in place.
func (b *Binder) commonType(exprs []plan.Expr, what string, at ast.Node) types.Type {
	b.ruledCommon(exprs, what, at)
	collation := b.sharedCollation(exprs)
	b.padBranches(exprs, collation, at)
	derive := func() types.Type {
		t, err := function.CommonType(plan.TypesOf(exprs))
		if err != nil {
			panic(errorAt(at, sqlerr.From(err).Code, "in %s, %v", what, err).hint("Cast the values to one type."))
		}
		return t.Collated(collation)
	}
	t := derive()
	if t.Is(types.Numeric) {
		t = bareType // A literal must keep its own digits.
	}
	if padded, ok := paddedType(exprs); ok {
		for i, e := range exprs {
			exprs[i] = b.convert(e, padded, at)
		}
		return padded
	}
	for i, e := range exprs {
		exprs[i] = b.typed(e, t)
	}
	return derive()
}

// paddedType returns the char(n) that all of exprs but NULL have. Only a type with a length prints its padding.
func paddedType(exprs []plan.Expr) (t types.Type, ok bool) {
	for _, e := range exprs {
		if constant, isConstant := e.(*plan.Const); isConstant && isUntyped(e) && constant.Value.IsNull() {
			continue
		}
		if !e.Type().Is(types.Char) || ok && e.Type() != t {
			return t, false
		}
		t, ok = e.Type(), true
	}
	return t, ok
}

// unify casts exprs, in place, to their common type.
func (b *Binder) unify(exprs []plan.Expr, what string, at ast.Node) types.Type {
	t := b.commonType(exprs, what, at)
	for i, e := range exprs {
		exprs[i] = b.convert(e, t, at)
	}
	return t
}

// fold computes a call on constants. One that fails is left for the executor,
// because it may stand in a branch that no row reaches.
func (b *Binder) fold(call *plan.Call) plan.Expr {
	if call.Func.Kind != function.Scalar || call.Func.Volatility == function.Volatile || call.Func.Approximate {
		return call
	}
	if call.Func.ReadsCatalog && b.Reuse != nil { // The plan outlasts this catalog.
		return call
	}
	values := make([]types.Value, len(call.Args))
	for i, arg := range call.Args {
		constant, ok := arg.(*plan.Const)
		if !ok {
			return call
		}
		values[i] = constant.Value
	}
	body := call.Body()
	if body == nil {
		return call
	}
	value, err := body(b.Env, values)
	result := &plan.Const{Of: call.Result, Value: value}
	if err != nil || call.Func.Volatility == function.Stable &&
		b.readsClock(result, func(env *types.Env) (types.Value, error) { return body(env, values) }) {
		return call
	}
	return result
}

// resolve picks the overload of name for args, and returns the arguments cast for it.
// Their names, if any, are in argNames.
func (b *Binder) resolve(name string, args []plan.Expr, argNames []string, at ast.Node) *plan.Call {
	args = b.ruledOperands(name, args, at)
	if function.Compares(name) {
		args = b.namesAsText(args, at)
	}
	call, err := function.Resolve(name, describeArgs(args, argNames))
	if err != nil || argNames != nil {
		arranged, arrangeErr := arrange(name, args, argNames)
		if arrangeErr != nil {
			check(err, at)
			check(arrangeErr, at)
		}
		args = arranged
		call, err = function.Resolve(name, describeArgs(args, nil))
		check(err, at)
	}
	args = b.paddedArguments(call, args)
	// The result's type can depend on the digits or the value of a literal.
	typed, hadUntyped := make([]plan.Expr, len(args)), false
	for i, arg := range args {
		want := call.Args[i]
		if want.Is(types.Numeric) {
			want = bareType
		}
		typed[i] = b.typed(arg, want)
		hadUntyped = hadUntyped || isUntyped(arg)
	}
	if hadUntyped {
		call, err = function.Resolve(name, describeArgs(typed, nil))
		check(err, at)
	}
	call.Collate(b.sharedCollation(args))
	b.guardResult(name, call, typed)
	for i, arg := range typed {
		typed[i] = b.convert(arg, call.Args[i], at)
	}
	return &plan.Call{Call: call, Args: typed}
}

// arrange puts named arguments in their places and supplies omitted ones.
func arrange(name string, args []plan.Expr, argNames []string) ([]plan.Expr, error) {
	order, defaults, err := function.Arrange(name, describeArgs(args, argNames))
	if err != nil {
		return nil, err
	}
	arranged := make([]plan.Expr, len(order))
	for i, from := range order {
		if from >= 0 {
			arranged[i] = args[from]
			continue
		}
		arranged[i] = &plan.Const{Of: defaults[0].Type, Value: *defaults[0].Constant}
		defaults = defaults[1:]
	}
	return arranged, nil
}

func describeArgs(args []plan.Expr, argNames []string) []function.Arg {
	described := make([]function.Arg, len(args))
	for i, arg := range args {
		described[i].Type = arg.Type()
		if constant, ok := arg.(*plan.Const); ok {
			described[i].Constant = &constant.Value
		}
		if argNames != nil {
			described[i].Name = argNames[i]
		}
	}
	return described
}

// apply calls a scalar function or operator.
func (b *Binder) apply(name string, at ast.Node, args ...plan.Expr) plan.Expr {
	return b.fold(b.resolve(name, args, nil, at))
}

// sortable returns e, typed, if its values can be compared.
func (b *Binder) sortable(e plan.Expr, at ast.Node) plan.Expr {
	e = b.typed(e, textType)
	if !function.Comparable(e.Type()) {
		panic(errorAt(at, sqlerr.UndefinedFunction, "values of type %s cannot be compared", e.Type().Name()).
			hint("Cast them to jsonb or text."))
	}
	return e
}
