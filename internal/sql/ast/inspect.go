package ast

import "reflect"

// Inspect visits the nodes in tree, which is any part of a syntax tree or a slice of parts, each before
// those inside it. It passes over the inside of a node for which visit returns false.
func Inspect(tree any, visit func(Node) bool) { inspect(reflect.ValueOf(tree), visit) }

func inspect(v reflect.Value, visit func(Node) bool) {
	switch v.Kind() {
	case reflect.Interface:
		inspect(v.Elem(), visit)
	case reflect.Pointer:
		if v.IsNil() || !v.CanInterface() {
			return
		}
		if n, isNode := v.Interface().(Node); !isNode || visit(n) {
			inspect(v.Elem(), visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			inspect(v.Field(i), visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			inspect(v.Index(i), visit)
		}
	}
}
