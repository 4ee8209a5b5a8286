package binder

import (
	"reflect"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// writtenAgain returns the place of the output that e repeats, or -1. It is for
// expressions with volatile subqueries, of which no two bindings are equal.
func writtenAgain(e ast.Expr, outputs []field) int {
	for i, f := range outputs {
		if f.written != nil && sameSyntax(reflect.ValueOf(e), reflect.ValueOf(f.written)) && plan.Contains(f.expr, plan.IsSubquery) {
			return i
		}
	}
	return -1
}

// writtenSubquery is an expression of a SELECT that holds a query.
type writtenSubquery struct {
	written ast.Expr
	bound   plan.Expr
}

// once binds an expression that holds a query, unless its SELECT has one that is written alike.
// So it can match a key of GROUP BY or an argument of DISTINCT.
func (b *Binder) once(e ast.Expr, s *scope, bind func() plan.Expr) plan.Expr {
	if s.block == nil || s.clause == "WHERE" || s.clause == "QUALIFY" {
		return bind()
	}
	for _, known := range s.block.subqueries {
		if sameSyntax(reflect.ValueOf(e), reflect.ValueOf(known.written)) {
			b.pin(known.bound) // Another run must write the two alike as well.
			return known.bound
		}
	}
	bound := bind()
	if !plan.Contains(bound, plan.IsVolatile) && !plan.Contains(bound, s.block.isMeasure) && !readsSeries(bound, s.block.series...) {
		s.block.subqueries = append(s.block.subqueries, writtenSubquery{e, bound})
	}
	return bound
}

// sameSyntax compares parts of syntax trees, ignoring their positions.
func sameSyntax(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return !a.IsValid() && !b.IsValid()
	}
	var count int
	var part func(reflect.Value, int) reflect.Value
	switch a.Kind() {
	case reflect.Pointer, reflect.Interface:
		return sameSyntax(a.Elem(), b.Elem())
	case reflect.Struct:
		count, part = a.NumField(), reflect.Value.Field
	case reflect.Slice:
		if count, part = a.Len(), reflect.Value.Index; count != b.Len() {
			return false
		}
	default:
		return a.Type() == reflect.TypeFor[ast.Pos]() || a.Equal(b)
	}
	for i := range count {
		if !sameSyntax(part(a, i), part(b, i)) {
			return false
		}
	}
	return true
}
