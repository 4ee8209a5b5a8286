package ast

import "reflect"

// Inspect visits the nodes in tree, which is any part of a syntax tree or a slice of parts, each before
// those inside it. It passes over the inside of a node for which visit returns false.
func Inspect(tree any, visit func(Node) bool) {
	walk(reflect.ValueOf(tree), func(v reflect.Value) bool {
		if v.Kind() != reflect.Pointer {
			return true
		}
		n, isNode := v.Interface().(Node)
		return !isNode || visit(n)
	})
}

// Replace changes, in place, the expressions under some pointers or slices. Where with returns nil it goes on
// to the expression's operands. It leaves subqueries alone.
func Replace(with func(Expr) Expr, roots ...any) {
	walk(reflect.ValueOf(roots), func(v reflect.Value) bool {
		if v.Type() != reflect.TypeFor[Expr]() {
			return v.Type() != reflect.TypeFor[*Query]()
		}
		other := with(v.Interface().(Expr))
		if other != nil {
			v.Set(reflect.ValueOf(other))
		}
		return other == nil
	})
}

// walk offers enter each pointer and interface that is not nil, and goes into those that it accepts.
func walk(v reflect.Value, enter func(reflect.Value) bool) {
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		if !v.IsNil() && v.CanInterface() && enter(v) {
			walk(v.Elem(), enter)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			walk(v.Field(i), enter)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			walk(v.Index(i), enter)
		}
	}
}
