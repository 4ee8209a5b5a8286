package function

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The table is filled while the package initialises, and is only read afterwards.
var (
	overloads   = map[string][]*Func{} // By name; a function with aliases is under each.
	bySignature = map[string]*Func{}
)

// entry is a function under construction.
type entry struct{ *Func }

// define adds a strict, immutable scalar function to the table:
//
//	define("length, char_length(text) int4").sql("length($1)::INTEGER").does(fn1(characters)).safe()
//	define("make_span(days int4 = 0, secs float8 = 0) interval")
//	define("concat(any, any...) text")
//	define("array_append(anyarray, anyelement) anyarray")
//	define("+(date, int4) date")
//
// Types go by their names in pg_type, with [] for an array. A signature without a
// result needs [entry.derives]. A malformed or repeated signature panics.
func define(format string, args ...any) entry {
	signature := fmt.Sprintf(format, args...)
	head, rest, _ := strings.Cut(signature, "(")
	params, result, _ := strings.Cut(rest, ")")
	names := strings.Split(head, ", ")

	f := &Func{Name: names[0], result: strings.TrimSpace(result)}
	params, f.Variadic = strings.CutSuffix(params, "...")
	if params != "" {
		for text := range strings.SplitSeq(params, ", ") {
			f.Params = append(f.Params, parseParam(text))
		}
	}
	if f.result != "" {
		f.Result = declaredResult(f, parseParam(f.result))
	}
	if bySignature[f.signature()] != nil {
		panic("function: " + signature + " is defined twice")
	}
	bySignature[f.signature()] = f
	for _, name := range names {
		overloads[name] = append(overloads[name], f)
	}
	return entry{f}
}

var patternNames = []string{Any: "any", Element: "anyelement", Array: "anyarray"}

// parseParam reads "[name] type [= default]".
func parseParam(text string) Param {
	var p Param
	text, p.Default, _ = strings.Cut(text, " = ")
	if name, rest, named := strings.Cut(text, " "); named {
		p.Name, text = name, rest
	}
	if pattern := slices.Index(patternNames, text); pattern > 0 {
		p.Pattern = Pattern(pattern)
		return p
	}
	t, err := types.Named(text, nil)
	if err != nil {
		panic("function: no type is named " + text)
	}
	p.Kind, p.Array, p.ArrayForm = t.Kind, t.Array, t.ArrayForm
	return p
}

func declaredResult(f *Func, result Param) func(*Call, []Arg) (types.Type, error) {
	return func(call *Call, _ []Arg) (types.Type, error) {
		for i, t := range call.Args {
			switch p := f.Param(i); {
			case !result.polymorphic() || !p.polymorphic():
			case p.Pattern == result.Pattern:
				return t, nil
			case p.Pattern == Array:
				return t.Element(), nil
			case t.Array:
				return t, sqlerr.Unsupported("an array of arrays")
			default:
				return t.ArrayOf(), nil
			}
		}
		return result.Type(), nil
	}
}

// derives sets how the result type follows from the arguments.
func (e entry) derives(result func(call *Call, args []Arg) (types.Type, error)) entry {
	e.Result = result
	return e
}

// sql sets the engine's form to a template; see [Site.expand]. A template that is
// not a single term needs its own parentheses.
func (e entry) sql(template string) entry {
	return e.emits(func(site *Site) string { return site.expand(template) })
}

// emits sets the engine's form. The function may return [Site.callback].
func (e entry) emits(sql func(site *Site) string) entry {
	e.SQL = sql
	return e
}

// does sets a Go body that has no state and is the same for all argument types.
func (e entry) does(body Body) entry {
	return e.prepares(func(*Call) Body { return body })
}

// prepares sets a Go body that is made for each call. It may rely on nothing but
// the call's types, which are all that a worker is told.
func (e entry) prepares(prepare func(call *Call) Body) entry {
	e.Go = prepare
	return e
}

// collects sets the form in Go of an aggregate that needs all its rows. See [Call.Collector].
func (e entry) collects(collect func(call *Call) Body) entry {
	e.collect = collect
	return e
}

// folds sets an aggregate's form in Go.
func (e entry) folds(fold func(call *Call) *Fold) entry {
	e.fold = fold
	return e
}

// lists sets a set-returning function's form in Go.
func (e entry) lists(rows func(args []types.Value, visit func(types.Value) error) error) entry {
	e.list = func(*Call) Lister {
		row := make([]types.Value, 1)
		return func(_ *types.Env, args []types.Value, visit func([]types.Value) error) error {
			return rows(args, func(v types.Value) error {
				row[0] = v
				return visit(row)
			})
		}
	}
	return e
}

// safeIf sets a test for the calls that cannot fail.
func (e entry) safeIf(test func(*Call) bool) entry {
	e.safeFor = test
	return e
}

func (e entry) kind(k Kind) entry          { e.Kind = k; return e }
func (e entry) columns(cs ...Column) entry { e.Columns = cs; return e }
func (e entry) stable() entry              { e.Volatility = Stable; return e }
func (e entry) volatile() entry            { e.Volatility = Volatile; return e }
func (e entry) seesNulls() entry           { e.SeesNulls = true; return e }
func (e entry) approximate() entry         { e.Approximate = true; return e }
func (e entry) hidden() entry              { e.unlisted = true; return e }
func (e entry) safe() entry                { e.NeverFails = true; return e }

// Type is the type that an Exact parameter names, without modifiers.
func (p Param) Type() types.Type {
	t := types.Of(p.Kind)
	t.Array, t.ArrayForm = p.Array, p.ArrayForm
	return t
}

func (p Param) polymorphic() bool { return p.Pattern == Element || p.Pattern == Array }

func (p Param) typeName() string {
	if p.Pattern != Exact {
		return patternNames[p.Pattern]
	}
	if p.Array && p.ArrayForm != types.Vector {
		return p.Kind.InternalName() + "[]"
	}
	return p.Type().InternalName()
}

// Param returns the parameter that takes the i-th argument.
func (f *Func) Param(i int) Param { return f.Params[min(i, len(f.Params)-1)] }

// signature identifies the overload.
func (f *Func) signature() string { return cmp.Or(f.id, f.Name) + f.paramList() }

func (f *Func) paramList() string {
	names := make([]string, len(f.Params))
	for i, p := range f.Params {
		names[i] = p.typeName()
	}
	if f.Variadic {
		names[len(names)-1] += "..."
	}
	return "(" + strings.Join(names, ", ") + ")"
}

// Overload is one line of the table's listing.
type Overload struct {
	Name      string // The function's name, or an alias.
	Signature string // Such as "char_length(text) int4". A derived result may be left out.
	Func      *Func
}

// List returns every overload under each of its names, sorted by signature.
func List() []Overload {
	var list []Overload
	for name, funcs := range overloads {
		for _, f := range funcs {
			if !f.unlisted {
				list = append(list, Overload{name, strings.TrimSpace(name + f.paramList() + " " + f.result), f})
			}
		}
	}
	slices.SortFunc(list, func(a, b Overload) int { return strings.Compare(a.Signature, b.Signature) })
	return list
}

// native is a Go type that a typed body takes or returns. Each stands for the
// SQL types that [types.Value] reads that way; a Value itself can also be NULL.
type native interface {
	bool | int | int64 | float64 | string | types.Span | []types.Value | types.Value
}

// conversions returns how to read a T from a value, and how to make a value of a T.
func conversions[T native]() (func(types.Value) T, func(T) types.Value) {
	var read, write any
	switch any(*new(T)).(type) {
	case bool:
		read, write = types.Value.Bool, types.NewBool
	case int:
		read = func(v types.Value) int { return int(v.Int()) }
		write = func(n int) types.Value { return types.NewInt(int64(n)) }
	case int64:
		read, write = types.Value.Int, types.NewInt
	case float64:
		read, write = types.Value.Float, types.NewFloat
	case string:
		read, write = types.Value.Str, types.NewString
	case types.Span:
		read, write = types.Value.Interval, types.NewInterval
	case []types.Value:
		read, write = types.Value.Elements, types.NewArray
	case types.Value:
		read = func(v types.Value) types.Value { return v }
		write = read
	}
	return read.(func(types.Value) T), write.(func(T) types.Value)
}

// fn1, fn2 and fn3 make a body of a Go function that cannot fail.
func fn1[A, R native](f func(A) R) Body {
	return try1(func(a A) (R, error) { return f(a), nil })
}

func fn2[A, B, R native](f func(A, B) R) Body {
	return try2(func(a A, b B) (R, error) { return f(a, b), nil })
}

func fn3[A, B, C, R native](f func(A, B, C) R) Body {
	return try3(func(a A, b B, c C) (R, error) { return f(a, b, c), nil })
}

// try1, try2 and try3 make a body of a Go function that can fail.
func try1[A, R native](f func(A) (R, error)) Body {
	a, _ := conversions[A]()
	_, result := conversions[R]()
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		r, err := f(a(args[0]))
		return result(r), err
	}
}

func try2[A, B, R native](f func(A, B) (R, error)) Body {
	a, _ := conversions[A]()
	b, _ := conversions[B]()
	_, result := conversions[R]()
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		r, err := f(a(args[0]), b(args[1]))
		return result(r), err
	}
}

func try3[A, B, C, R native](f func(A, B, C) (R, error)) Body {
	a, _ := conversions[A]()
	b, _ := conversions[B]()
	c, _ := conversions[C]()
	_, result := conversions[R]()
	return func(_ *types.Env, args []types.Value) (types.Value, error) {
		r, err := f(a(args[0]), b(args[1]), c(args[2]))
		return result(r), err
	}
}
