package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// A char(n) is held without its trailing blanks. In Teradata they are part of the value, so they are put back wherever it becomes another string.

func (b *Binder) keepsPadding(from, to types.Type) bool {
	return b.Dialect.Teradata() && from.Is(types.Char) && from.Length > 0 && (to.Is(types.Varchar) || to.Is(types.Text))
}

// padded returns a char(n) as a varchar(n). Its blanks still do not count in a comparison.
func (b *Binder) padded(e plan.Expr) plan.Expr {
	call, err := function.Resolve(function.Padded, []function.Arg{{Type: e.Type()}})
	check(err, nil)
	call.Result.Collation = max(e.Type().Collation, types.PadSpace)
	return b.fold(&plan.Call{Call: call, Args: []plan.Expr{e}})
}

// paddedArguments returns the arguments of a call with the blanks that its function would see.
func (b *Binder) paddedArguments(call *function.Call, args []plan.Expr) []plan.Expr {
	trims := len(args) == 1 && (call.Func.Name == "btrim" || call.Func.Name == "rtrim")
	if !b.Dialect.Teradata() || function.Compares(call.Func.Name) || trims {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if b.keepsPadding(arg.Type(), call.Args[i]) {
			args[i] = b.padded(arg)
		}
	}
	return args
}

// padBranches lets the char(n) among the branches of a CASE, or their like, keep their blanks. It changes them in place.
func (b *Binder) padBranches(exprs []plan.Expr, c types.Collation, at ast.Node) {
	if !b.Dialect.Teradata() || c == types.Bytewise {
		return
	}
	widest, varying := types.Type{Kind: types.Char, Collation: c}, false
	for _, e := range exprs {
		constant, isConstant := e.(*plan.Const)
		if t := e.Type(); t.Is(types.Char) {
			widest.Length = max(widest.Length, t.Length)
		} else if !isConstant || !constant.Value.IsNull() {
			varying = true
		}
	}
	for i, e := range exprs {
		switch {
		case !b.keepsPadding(e.Type(), textType):
		case varying:
			exprs[i] = b.padded(e)
		default:
			exprs[i] = b.convert(e, widest, at)
		}
	}
}

// stringCast adjusts a written cast to a string. The result has its source's collation unless it
// states one. ANSI mode refuses to lose anything but blanks, as an assignment does.
func (b *Binder) stringCast(e plan.Expr, to types.Type) (plan.Expr, types.Type, function.Context) {
	if b.keepsPadding(e.Type(), to) {
		e = b.padded(e)
	}
	if !to.IsCollated() {
		to.Collation = b.sharedCollation([]plan.Expr{e})
	}
	if b.Dialect == dialect.TeradataANSI && !to.Array {
		return e, to, function.Assignment
	}
	return e, to, function.Explicit
}

// fitted prepares a value for assignment to a string, which in Teradata's own mode cuts one that is too long.
func (b *Binder) fitted(e plan.Expr, to types.Type, at ast.Node) plan.Expr {
	switch {
	case b.Dialect == dialect.TeradataBTET && to.Length > 0 && to.IsString():
		return b.cast(e, to, function.Explicit, at)
	case b.keepsPadding(e.Type(), to):
		return b.padded(e)
	}
	return e
}
