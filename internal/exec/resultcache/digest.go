package resultcache

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"reflect"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Digest is the same for two plans only if they compute the same from the same rows.
type Digest [sha256.Size]byte

// DigestOf takes a query that is bound and not yet optimized. It reports false if the
// query has an effect, or if its rows could follow from anything but its tables' rows.
func DigestOf(q *plan.Query) (_ Digest, repeatable bool) {
	w := writer{seen: map[any]int{}, refused: len(q.Parts) > 0}
	w.value(reflect.ValueOf(q.Branch))
	return sha256.Sum256(w.data), !w.refused
}

// writer spells out a plan by reflection, so that a field which is added to an operator cannot be
// forgotten here. What it cannot spell, it refuses.
type writer struct {
	data    []byte
	seen    map[any]int // Columns are told apart by their addresses, and a recursive table makes a cycle.
	refused bool
}

func (w *writer) number(n int64) { w.data = binary.AppendVarint(w.data, n) }

func (w *writer) flag(on bool) bool {
	if w.data = append(w.data, 0); on {
		w.data[len(w.data)-1] = 1
	}
	return on
}

func (w *writer) text(s string) {
	w.number(int64(len(s)))
	w.data = append(w.data, s...)
}

func (w *writer) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case w.refused:
	case kind == reflect.Bool:
		w.flag(v.Bool())
	case v.CanInt():
		w.number(v.Int())
	case v.CanUint():
		w.number(int64(v.Uint()))
	case kind == reflect.String:
		w.text(v.String())
	case kind == reflect.Slice:
		w.flag(v.IsNil())
		w.number(int64(v.Len()))
		for i := range v.Len() {
			w.value(v.Index(i))
		}
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[types.Value]():
		w.fields(v)
	case kind == reflect.Interface:
		if w.flag(!v.IsNil()) {
			w.text(v.Elem().Type().String())
			w.value(v.Elem())
		}
	case kind == reflect.Pointer && v.CanInterface():
		if w.flag(!v.IsNil()) {
			w.pointer(v)
		}
	default:
		w.refused = true
	}
}

func (w *writer) fields(v reflect.Value) {
	for i := range v.NumField() {
		if field := v.Field(i); field.Type() != reflect.TypeFor[*schema.Statistics]() { // Estimates change no row.
			w.value(field)
		}
	}
}

func (w *writer) pointer(v reflect.Value) {
	switch p := v.Interface().(type) {
	case *plan.Paths: // They follow from the table's definition.
	case *plan.Lock, *plan.Operate, *plan.PartScan, *plan.Param:
		w.refused = true
	case *plan.Const:
		w.value(reflect.ValueOf(p.Of))
		w.constant(p.Of, p.Value)
	case *function.Func:
		w.function(p)
	case *schema.Relation:
		definition, err := json.Marshal(p)
		w.refused = err != nil || !p.IsTable() && p.JoinIndex == nil
		w.text(string(definition))
	default:
		if w.number(int64(w.seen[p])); w.seen[p] == 0 {
			w.seen[p] = len(w.seen) + 1
			w.value(v.Elem())
		}
	}
}

func (w *writer) constant(t types.Type, v types.Value) {
	if !w.flag(t.Array && !v.IsNull()) {
		w.fields(reflect.ValueOf(v))
		return
	}
	w.number(int64(len(v.Elements())))
	for _, element := range v.Elements() {
		w.constant(t.Element(), element)
	}
}

// function leaves out the bodies, which follow from the rest unless there is a closure.
func (w *writer) function(f *function.Func) {
	w.refused = f.Volatility != function.Immutable || f.OnCoordinator || f.ReadsCatalog || f.Closure != nil
	v := reflect.ValueOf(f).Elem()
	for i := range v.NumField() {
		if field := v.Field(i); field.Kind() != reflect.Func {
			w.value(field)
		}
	}
}
