package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// teradataCast binds CAST and its postfix form, with their attributes.
func (b *Binder) teradataCast(e *ast.Cast, s *scope) plan.Expr {
	if e.Format != nil || e.Style == ast.TryCast || e.Style == ast.Difference {
		panic(unsupported(e, "this cast"))
	}
	if e.Type.Name == "" {
		return b.expr(e.Operand, s)
	}
	return b.standardCastExpr(e, s)
}

func formatOf(e plan.Expr) string {
	if column, ok := e.(*plan.Column); ok {
		return column.Format
	}
	return ""
}

// setFormat leaves the format of a view's column alone, unless another is stated.
func setFormat(e plan.Expr, format string) {
	if column, ok := e.(*plan.Column); ok && format != "" {
		column.Format = format
	}
}
