package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file binds the variables and the expressions of an interpreted routine.

// columnOrVariable binds a name, which may have been marked as a variable's.
func (b *Binder) columnOrVariable(ref *ast.ColumnRef, s *scope) plan.Expr {
	v := ref.Variable
	if v == nil {
		return b.column(ref, s)
	}
	switch name := strings.Join(ref.Parts, "."); {
	case v.Wins != ast.VariableWins && s.hasColumn(ref):
		if v.Wins == ast.NeitherWins && v.Number != 0 {
			panic(errorAt(ref, sqlerr.AmbiguousColumn, "column reference %q is ambiguous", name).hint("A variable has that name too. Qualify or rename one of them."))
		}
		return b.column(ref, s)
	case v.Number == 0:
		panic(errorAt(ref, sqlerr.UndefinedColumn, "record %q has no field %q, or is not assigned yet", ref.Parts[len(ref.Parts)-2], ref.Last()))
	case b.Describing:
		return &plan.Param{Number: v.Number, Of: b.Params[v.Number-1]}
	}
	return b.liftedArg(v.Number - 1)
}

func (s *scope) hasColumn(ref *ast.ColumnRef) (found bool) {
	last := len(ref.Parts) - 1
	if last == 0 {
		_, _, found = s.lookup(ref.Last(), ref)
	} else if s.hasTable(ref.Parts[last-1]) {
		_, t := s.table(ref.Parts[:last], ref)
		found = slices.Contains(fieldNames(t.fields), ref.Last())
	}
	return found
}

// Value binds an expression that reads no table, for a variable of a type or, if that is unknown, of any.
func (b *Binder) Value(e ast.Expr, to types.Type) (_ plan.Expr, err error) {
	defer catch(&err)
	s := &scope{clause: "an expression"}
	var value plan.Expr
	if array, ok := e.(*ast.Array); ok && to.Array && len(array.Elements) == 0 {
		value = b.array(array, s, &to)
	} else if s.isRow(e) && (to.IsString() || to.Is(types.Unknown)) {
		value = b.rowAsText(e, s)
	} else {
		value = b.expr(e, s)
	}
	if to.Is(types.Unknown) {
		return b.typed(value, textType), nil
	}
	err = attempt(func() {
		if to == bareType || to == types.Of(types.Char) {
			value = b.asDeclared(value, to, e)
		} else {
			value = b.assignable(value, to, "the variable", e)
		}
	})
	if sqlerr.Is(err, sqlerr.CannotCoerce) || sqlerr.Is(err, sqlerr.DatatypeMismatch) { // Any type can be read from another's text.
		return b.cast(b.cast(value, textType, function.Explicit, e), to, function.Explicit, e), nil
	}
	return value, err
}
