package planner

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// restriction is what a condition says of one value of a row: that it is one of
// values, or an element of array, or between low and high.
type restriction struct {
	subject   plan.Expr
	values    []plan.Expr
	null      bool // NULL among values matches NULL.
	array     plan.Expr
	low, high *plan.Bound
	whole     plan.Expr // The condition, if it says no more than values or array do.
}

func (r restriction) matches() bool { return r.values != nil || r.array != nil }

// restrictor reads conditions for what they say of the values of a row.
type restrictor struct{ row []*plan.Column }

func (x restrictor) known(e plan.Expr) bool { return !plan.Reads(e, x.row) && !varies(e) }

func (x restrictor) all(conditions []plan.Expr) (found []restriction) {
	for _, condition := range conditions {
		for _, r := range x.of(condition) {
			if r.subject = withoutHarmlessCasts(r.subject); plan.Reads(r.subject, x.row) {
				found = append(found, r)
				if loose, ok := r.loosened(); ok {
					found = append(found, loose)
				}
			}
		}
	}
	return found
}

func (x restrictor) of(condition plan.Expr) []restriction {
	is := func(subject, value plan.Expr, null bool) []restriction {
		return []restriction{{subject: subject, values: []plan.Expr{value}, null: null, whole: condition}}
	}
	args := plan.Args(condition)
	switch e := condition.(type) {
	case *plan.Column:
		return is(e, plan.Boolean(true), false)
	case *plan.Call:
		return x.call(e)
	case *plan.Form:
		switch e.Op {
		case plan.IsNull:
			return is(args[0], &plan.Const{Of: args[0].Type()}, true)
		case plan.Not:
			if subject, value, op := x.sides(args[0]); op == "is distinct from" {
				return is(subject, value, true)
			}
			return is(args[0], plan.Boolean(false), false)
		case plan.In:
			if !slices.ContainsFunc(args[1:], func(e plan.Expr) bool { return !x.known(e) }) {
				return []restriction{{subject: args[0], values: args[1:], whole: e}}
			}
		case plan.AnyElement:
			subject, element, op := x.sides(args[1])
			if op == "=" && withoutHarmlessCasts(element) == plan.Expr(e.Var) && x.known(args[0]) {
				return []restriction{{subject: subject, array: args[0], whole: e}}
			}
		case plan.Or:
			return x.either(e)
		}
	}
	return nil
}

// turned is [plan.Mirrored] for the comparisons that can restrict a key.
func turned(op string) string {
	switch op {
	case "<>":
		return ""
	case "is distinct from":
		return op
	}
	return plan.Mirrored(op)
}

// sides reads a comparison with a known value as subject op value. The op is empty for anything else.
func (x restrictor) sides(e plan.Expr) (subject, value plan.Expr, op string) {
	call, ok := e.(*plan.Call)
	switch {
	case !ok || turned(call.Func.Name) == "":
	case x.known(call.Args[1]):
		return call.Args[0], call.Args[1], call.Func.Name
	case x.known(call.Args[0]):
		return call.Args[1], call.Args[0], turned(call.Func.Name)
	}
	return nil, nil, ""
}

func (x restrictor) call(e *plan.Call) []restriction {
	if r, ok := prefixRange(e); ok {
		return []restriction{r}
	}
	subject, value, op := x.sides(e)
	r := restriction{subject: subject}
	switch op {
	case "=":
		r.values, r.whole = []plan.Expr{value}, e
	case ">", ">=":
		r.low = &plan.Bound{Value: value, Inclusive: op == ">="}
	case "<", "<=":
		r.high = &plan.Bound{Value: value, Inclusive: op == "<="}
	default:
		return nil
	}
	if local := plan.CastFrom(subject); local != nil && subject.Type().Is(types.Timestamptz) && isLocalTime(local.Type()) {
		around := restriction{subject: local}
		if r.high == nil {
			around.low = localBound("least", value)
		}
		if r.low == nil {
			around.high = localBound("greatest", value)
		}
		return []restriction{around}
	}
	return []restriction{r}
}

// localBound is the least or the greatest local time that can stand for an instant. Near a change of
// the clocks there is more than one, so it tries the offsets of the day before and the day after too.
func localBound(extreme string, instant plan.Expr) *plan.Bound {
	local := types.Of(types.Timestamp)
	day := &plan.Const{Of: types.Of(types.Interval), Value: types.NewInterval(types.Span{Micros: (25 * time.Hour).Microseconds()})}
	before := plan.Apply("+", plan.Convert(plan.Apply("-", instant, day), local), day)
	after := plan.Apply("-", plan.Convert(plan.Apply("+", instant, day), local), day)
	return &plan.Bound{Value: plan.Apply(extreme, before, plan.Convert(instant, local), after), Inclusive: true}
}

func isPrefixTest(e *plan.Call) bool {
	return e.Func.Name == "~~" || e.Func.Name == "starts_with" || e.Func.Name == "^@"
}

// prefixRange returns the strings that can match a constant pattern of LIKE or starts_with.
func prefixRange(e *plan.Call) (r restriction, ok bool) {
	if !isPrefixTest(e) {
		return r, false
	}
	pattern, constant := e.Args[1].(*plan.Const)
	if !constant || !pattern.Of.IsString() {
		return r, false
	}
	prefix := pattern.Value.Str()
	if e.Func.Name == "~~" {
		prefix, _ = plan.LiteralStart("~~", prefix)
	}
	if r.subject = withoutHarmlessCasts(e.Args[0]); r.subject.Type().Is(types.Char) {
		prefix = strings.TrimRight(prefix, " ") // The pattern sees padding that the key lacks.
	}
	collation := r.subject.Type().Collation
	prefix = collation.Key(prefix)
	bound := func(s string, inclusive bool) *plan.Bound {
		return &plan.Bound{Value: &plan.Const{Of: types.Of(types.Text).Collated(collation), Value: types.NewString(s)}, Inclusive: inclusive}
	}
	r.low = bound(prefix, true)
	for head := prefix; head != "" && r.high == nil; {
		last, size := utf8.DecodeLastRuneInString(head)
		if head = head[:len(head)-size]; utf8.ValidRune(last+1) && collation.Key(string(last+1)) == string(last+1) {
			r.high = bound(head+string(last+1), false)
		}
	}
	return r, prefix != ""
}

// either returns what every arm of an OR says: a = 1 or a = 2 is a list, and (a, b) > (1, 2) implies a >= 1.
func (x restrictor) either(or plan.Expr) (found []restriction) {
	terms := plan.Disjuncts(or)
	arms := make([][]restriction, len(terms))
	for i, term := range terms {
		if arms[i] = x.all(plan.Conjuncts(term)); arms[i] == nil {
			return nil
		}
	}
	for _, first := range arms[0] {
		if r, ok := listedByAll(first.subject, terms, arms, or); ok {
			found = append(found, r)
			continue
		}
		r := restriction{subject: first.subject}
		if first.low != nil && boundedByAll(first.subject, first.low.Value, arms, func(r restriction) *plan.Bound { return r.low }) {
			r.low = &plan.Bound{Value: first.low.Value, Inclusive: true}
		}
		if first.high != nil && boundedByAll(first.subject, first.high.Value, arms, func(r restriction) *plan.Bound { return r.high }) {
			r.high = &plan.Bound{Value: first.high.Value, Inclusive: true}
		}
		if r.low != nil || r.high != nil {
			found = append(found, r)
		}
	}
	return found
}

func listedByAll(subject plan.Expr, terms []plan.Expr, arms [][]restriction, or plan.Expr) (restriction, bool) {
	list := restriction{subject: subject, whole: or}
	for i, arm := range arms {
		at := slices.IndexFunc(arm, func(r restriction) bool { return r.values != nil && !r.null && plan.Equal(r.subject, subject) })
		if at < 0 {
			return list, false
		}
		if list.values = append(list.values, arm[at].values...); arm[at].whole != terms[i] {
			list.whole = nil
		}
	}
	// The rest of an arm may be what keeps its value from failing.
	return list, list.whole != nil || !slices.ContainsFunc(list.values, canFail)
}

func boundedByAll(subject, value plan.Expr, arms [][]restriction, side func(restriction) *plan.Bound) bool {
	stopsAtValue := func(r restriction) bool {
		bound := side(r)
		return plan.Equal(r.subject, subject) &&
			(bound != nil && plan.Equal(bound.Value, value) || len(r.values) == 1 && !r.null && plan.Equal(r.values[0], value))
	}
	return !slices.ContainsFunc(arms, func(arm []restriction) bool { return !slices.ContainsFunc(arm, stopsAtValue) })
}

// withoutHarmlessCasts looks through the casts that keep values distinct and in order.
func withoutHarmlessCasts(e plan.Expr) plan.Expr {
	inner := plan.CastFrom(e)
	if inner == nil {
		return e
	}
	from, to := inner.Type(), e.Type()
	if from.Collation != to.Collation || to.Uppercase {
		return e
	}
	if widens(from, to) ||
		from.IsString() && to.IsString() && to.Length == 0 && !to.Kind.Truncates() && (from.Is(types.Char) || !to.Is(types.Char)) ||
		from.Is(types.Date) && to.Is(types.Timestamp) || from.Is(types.Float4) && to.Is(types.Float8) {
		return withoutHarmlessCasts(inner)
	}
	return e
}

// widens reports whether a cast between two types changes no number.
func widens(from, to types.Type) bool {
	exact := func(t types.Type) bool { return t.IsInteger() || t.Is(types.Numeric) }
	return exact(from) && exact(to) && from.Scale <= to.Scale
}

func isLocalTime(t types.Type) bool { return t.Is(types.Date) || t.Is(types.Timestamp) }

// seekable reports whether a value of one type can be sought among keys of another.
func seekable(key, value types.Type) bool { return function.NearestIn(key, value) != nil }

// asMatch returns nil if the values do not suit a key of type t.
func (r restriction) asMatch(t types.Type) *plan.Match {
	switch {
	case len(r.values) == 1:
		if seekable(t, r.values[0].Type()) {
			return &plan.Match{Value: r.values[0], Null: r.null}
		}
		return nil
	case r.values != nil:
		r.array = arrayOf(r.values)
	}
	if r.array == nil || !seekable(t, r.array.Type().Element()) {
		return nil
	}
	return &plan.Match{Value: r.array, Any: true}
}

// arrayOf returns nil if no one type holds all the values exactly.
func arrayOf(values []plan.Expr) plan.Expr {
	t, err := function.CommonType(plan.TypesOf(values))
	if err != nil || t.Array {
		return nil
	}
	elements := make([]plan.Expr, len(values))
	for i, v := range values {
		if from := v.Type(); from != t {
			cast, err := function.Cast(from, t, function.Assignment)
			if err != nil || cast.CanFail() || withoutHarmlessCasts(&plan.Call{Call: cast, Args: []plan.Expr{v}}) != withoutHarmlessCasts(v) {
				return nil
			}
		}
		elements[i] = plan.Convert(v, t)
	}
	if known, ok := plan.Constants(elements); ok {
		return &plan.Const{Of: t.ArrayOf(), Value: types.NewArray(known)}
	}
	return &plan.Form{Op: plan.Array, Args: elements, Of: t.ArrayOf()}
}
