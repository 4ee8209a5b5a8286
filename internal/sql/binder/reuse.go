package binder

import (
	"reflect"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Reuse asks for a plan that can run again, at another time and with other inputs. A statement's
// inputs are its literals and then its arguments. Each that is lifted becomes a [plan.Param], so
// code that needs a constant fails on it, and cannot build one run's value into the plan.
type Reuse struct {
	Literals map[*ast.Literal]int // The input that each is. Any other literal is not lifted.
	FirstArg int                  // The input that $1 is.
	// Pinned marks the inputs that are not lifted. Binding marks more if a type depends
	// on their values; its plan is then void, and the caller binds again.
	Pinned []bool

	Slots    []Slot // One for each parameter of the plan.
	Fleeting bool   // The plan holds something that was true only when it was bound.
}

// Slot says how an input becomes a parameter.
type Slot struct {
	Input  int
	Type   types.Type
	wanted types.Type // What a string literal was asked to be.
	// exact says that the number's precision decides some result's scale. Otherwise any narrower one will do.
	exact bool
	plain bool // It takes no number with an exponent, and no time but what isPlainTime allows.
}

// FromLiteral returns the parameter's value, unless the literal is bad or needs another plan.
func (s *Slot) FromLiteral(text string, number bool, env *types.Env) (v types.Value, ok bool) {
	var t types.Type
	var err error
	switch {
	case s.plain && (number && isScientific(text) || !isPlainTime(text, s.Type)):
		return v, false
	case number:
		v, t, err = numberLiteral(text)
	case s.Type.Is(types.Unknown):
		return types.NewString(text), true
	default:
		v, t, err = stringLiteral(text, s.wanted, env)
	}
	return v, err == nil && s.Takes(t)
}

// Takes reports whether a value of type t can be the parameter's.
func (s *Slot) Takes(t types.Type) bool {
	if !s.exact && t.Kind == types.Numeric {
		t.Precision = max(t.Precision, s.Type.Precision)
	}
	return t == s.Type
}

// Literals returns the literals of a statement.
func Literals(statement ast.Statement) (found []*ast.Literal) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			if v.Type() == reflect.TypeFor[*ast.Literal]() && !v.IsNil() {
				found = append(found, v.Interface().(*ast.Literal))
			}
			walk(v.Elem())
		case reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		}
	}
	walk(reflect.ValueOf(statement))
	return found
}

func (b *Binder) liftedLiteral(e *ast.Literal) plan.Expr {
	value := literal(e)
	if b.Reuse != nil {
		if input, ok := b.Reuse.Literals[e]; ok {
			return b.lift(input, value)
		}
	}
	return value
}

func (b *Binder) liftedArg(i int) plan.Expr {
	if b.Reuse == nil {
		return b.Args[i]
	}
	return b.lift(b.Reuse.FirstArg+i, b.Args[i])
}

func (b *Binder) lift(input int, value *plan.Const) plan.Expr {
	if b.Reuse.Pinned[input] {
		return value
	}
	return b.slot(Slot{Input: input, Type: value.Of}, value)
}

// slot gives equal slots one parameter, so that an argument equals itself wherever it is mentioned.
func (b *Binder) slot(s Slot, example *plan.Const) *plan.Param {
	at := slices.IndexFunc(b.Reuse.Slots, func(other Slot) bool {
		return other.Input == s.Input && other.Type == s.Type && other.wanted == s.wanted
	})
	if at < 0 {
		at, b.Reuse.Slots, b.examples = len(b.Reuse.Slots), append(b.Reuse.Slots, s), append(b.examples, example)
	}
	return &plan.Param{Number: at + 1, Of: s.Type}
}

// typedSlot is [Binder.typed] for a lifted string.
func (b *Binder) typedSlot(p *plan.Param, t types.Type) plan.Expr {
	example := typedConstant(b.examples[p.Number-1], t, b.Env)
	return b.slot(Slot{Input: b.Reuse.Slots[p.Number-1].Input, Type: example.Of, wanted: t}, example)
}

func (b *Binder) eachSlot(e plan.Expr, visit func(*Slot)) {
	plan.Contains(e, func(part plan.Expr) bool {
		if p, ok := part.(*plan.Param); ok {
			visit(&b.Reuse.Slots[p.Number-1])
		}
		return false
	})
}

// guardResult protects a numeric result, whose scale can depend on its arguments' digits and values.
// It pins an argument that would have been a constant, if knowing its value could change the type.
func (b *Binder) guardResult(name string, call *function.Call, args []plan.Expr) {
	if b.Reuse == nil || call.Result.Kind != types.Numeric {
		return
	}
	probed := describeArgs(args, nil)
	var lifted []int
	for i, arg := range args {
		b.eachSlot(arg, func(s *Slot) { s.exact = true })
		if probed[i].Constant == nil && !plan.Contains(arg, variesByRow) {
			lifted = append(lifted, i)
		}
	}
	// No constant has fewer digits than these, and none more than its type allows.
	depends := slices.ContainsFunc([]types.Value{types.NewInt(0), types.NewInt(1)}, func(probe types.Value) bool {
		for _, i := range lifted {
			if t := probed[i].Type; t.IsString() || t.Is(types.Unknown) {
				return true
			} else if t.IsInteger() || t.Is(types.Numeric) {
				probed[i].Constant = &probe
			}
		}
		other, err := function.Resolve(name, probed)
		return err != nil || other.Result != call.Result
	})
	for _, i := range lifted {
		if depends {
			b.pin(args[i])
		}
	}
}

// pin asks that the inputs in e be constants when the statement is bound again.
func (b *Binder) pin(e plan.Expr) {
	if b.Reuse != nil {
		b.eachSlot(e, func(s *Slot) { b.Reuse.Pinned[s.Input] = true })
	}
}

func variesByRow(e plan.Expr) bool {
	_, column := e.(*plan.Column)
	return column || plan.IsSubquery(e) || plan.IsVolatile(e)
}

// readsClock reports whether the plan is to be reused and compute, which gave value, gives another at another time.
func (b *Binder) readsClock(value *plan.Const, compute func(*types.Env) (types.Value, error)) bool {
	if b.Reuse == nil {
		return false
	}
	const shift = 401*24*time.Hour + time.Hour + time.Minute + 1001001*time.Microsecond // It changes every field.
	later := *b.Env
	later.Now, later.StatementStart = later.Now.Add(shift), later.StatementStart.Add(shift)
	other, err := compute(&later)
	return err != nil || !plan.Equal(value, &plan.Const{Of: value.Of, Value: other})
}
