package function

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Lookup reports whether a function has that name, and its kind. The rank family is
// Window here; with arguments it resolves to an OrderedSet overload.
func Lookup(name string) (Kind, bool) {
	funcs := overloads[name]
	if len(funcs) == 0 {
		return Scalar, false
	}
	return funcs[0].Kind, true
}

// RowColumns returns the columns of a set-returning function that has several, and nil for any other name.
func RowColumns(name string) []Column {
	if funcs := overloads[name]; len(funcs) > 0 && len(funcs[0].Columns) > 1 {
		return funcs[0].Columns
	}
	return nil
}

// IsVariadic reports whether some overload of a name repeats its last parameter.
func IsVariadic(name string) bool {
	return slices.ContainsFunc(overloads[name], func(f *Func) bool { return f.Variadic })
}

// Resolve chooses the overload for positional arguments, by PostgreSQL's rules.
func Resolve(name string, args []Arg) (*Call, error) {
	return ResolveAmong(name, overloads[name], args)
}

// ResolveAmong is [Resolve] for overloads that need not be in the table.
func ResolveAmong(name string, funcs []*Func, args []Arg) (*Call, error) {
	given := make([]types.Type, len(args))
	for i, arg := range args {
		given[i] = arg.Type
	}
	var candidates []*Func
	for _, f := range funcs {
		if f.accepts(given) {
			candidates = append(candidates, f)
		}
	}
	if len(candidates) == 0 {
		return nil, undefined(name, args)
	}
	if candidates = prefer(candidates, given); len(candidates) > 1 {
		return nil, sqlerr.New(sqlerr.AmbiguousFunction, "%s could mean more than one thing", describeCall(name, args)).
			WithHint("Cast the arguments to choose one of %s.", listOverloads(name, candidates))
	}
	return candidates[0].bind(args)
}

func isOperator(name string) bool {
	return name == distinctFrom || strings.ContainsAny(name, "+-*/<>=~!@#%^&|?")
}

func (f *Func) takes(count int) bool {
	return count == len(f.Params) || f.Variadic && count >= len(f.Params)-1
}

// accepts reports whether implicit casts lead from the given types to the parameters.
func (f *Func) accepts(given []types.Type) bool {
	if !f.takes(len(given)) {
		return false
	}
	for i, t := range given {
		switch p := f.Param(i); {
		case t.Kind == types.Unknown:
		case p.Pattern == Exact && !castable(t, p.Type(), Implicit):
			return false
		case p.Pattern == Any && t.Array && isOperator(f.Name): // So that text || array is the array's operator.
			return false
		}
	}
	_, ok := f.commonElement(given)
	return ok
}

// commonElement unifies the arguments of the polymorphic parameters.
func (f *Func) commonElement(given []types.Type) (types.Type, bool) {
	var elements []types.Type
	hasArray := false
	for i, t := range given {
		switch f.Param(i).Pattern {
		case Element:
			elements = append(elements, t)
		case Array:
			if !t.Array && t.Kind != types.Unknown {
				return t, false
			}
			elements, hasArray = append(elements, t.Element()), true
		}
	}
	common, err := CommonType(elements)
	return common, err == nil && (!hasArray || !common.Array)
}

// prefer narrows the candidates, in PostgreSQL's steps.
func prefer(candidates []*Func, given []types.Type) []*Func {
	keepBest := func(score func(f *Func) int) {
		best := -1
		var kept []*Func
		for _, f := range candidates {
			if s := score(f); s > best {
				best, kept = s, append(kept[:0], f)
			} else if s == best {
				kept = append(kept, f)
			}
		}
		candidates = kept
	}
	keepMost := func(ts []types.Type, holds func(p Param, t types.Type) bool) {
		keepBest(func(f *Func) (n int) {
			for i, t := range ts {
				n += oneIf(holds(f.Param(i), t))
			}
			return n
		})
	}

	assumed, uniform := assumeKnownType(given)
	if uniform && len(given) == 2 && isOperator(candidates[0].Name) {
		keepBest(func(f *Func) int { return oneIf(f.Param(0).names(assumed[0]) && f.Param(1).names(assumed[1])) })
	}
	keepMost(given, Param.names)
	keepMost(given, func(p Param, t types.Type) bool {
		return p.names(t) || p.category() == categoryOf(t) && isPreferred(p.Type())
	})
	if guessed, ok := guessCategories(candidates, given); ok {
		keepBest(func(f *Func) int { return oneIf(guessed(f)) })
	}
	if uniform {
		keepBest(func(f *Func) int { return oneIf(f.accepts(assumed)) })
	}
	// What remains is not PostgreSQL's: the table has patterns where it has an overload for each type.
	keepMost(given, func(p Param, _ types.Type) bool { return p.Pattern != Any })
	keepBest(func(f *Func) int { return oneIf(!f.Variadic) })
	// A prepared call is resolved again once its parameters have their types, which may be wider than
	// the one type that first settled it: overlaps($1, '...', date, date) makes $1 a timestamptz.
	if len(candidates) > 1 && !uniform {
		if widened, ok := assumeCommonType(given); ok {
			keepBest(func(f *Func) int { return oneIf(f.accepts(widened)) })
		}
	}
	return candidates
}

// assumeCommonType gives the untyped arguments the type to which all the others can be cast, if there is one.
func assumeCommonType(given []types.Type) ([]types.Type, bool) {
	isUntyped := func(t types.Type) bool { return t.Kind == types.Unknown }
	common, err := CommonType(given)
	assumed := slices.Clone(given)
	for i, t := range given {
		if isUntyped(t) {
			assumed[i] = common
		}
	}
	return assumed, err == nil && slices.ContainsFunc(given, func(t types.Type) bool { return !isUntyped(t) })
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (p Param) names(t types.Type) bool {
	return p.Pattern == Exact && p.Kind == t.Kind && p.Array == t.Array
}

// assumeKnownType gives the untyped arguments the type of the others, if those agree on one.
func assumeKnownType(given []types.Type) ([]types.Type, bool) {
	var known types.Type
	for _, t := range given {
		if t.Kind == types.Unknown {
			continue
		}
		if known.Kind != types.Unknown && (known.Kind != t.Kind || known.Array != t.Array) {
			return nil, false
		}
		known = t
	}
	return slices.Repeat([]types.Type{known}, len(given)), known.Kind != types.Unknown
}

// guessCategories reads each untyped argument as a string if a candidate takes one, or
// else as the one category that all take; and as the category's preferred type if a
// candidate takes that. It returns a test for agreeing with these guesses.
func guessCategories(candidates []*Func, given []types.Type) (func(*Func) bool, bool) {
	var rejected []*Func
	for i, t := range given {
		if t.Kind != types.Unknown {
			continue
		}
		some := func(holds func(Param) bool) bool {
			return slices.ContainsFunc(candidates, func(f *Func) bool { return holds(f.Param(i)) })
		}
		guess := candidates[0].Param(i).category()
		if some(func(p Param) bool { return p.category() == stringCategory }) {
			guess = stringCategory
		} else if some(func(p Param) bool { return p.category() != guess }) {
			return nil, false
		}
		preferred := some(func(p Param) bool { return p.category() == guess && isPreferred(p.Type()) })
		for _, f := range candidates {
			if p := f.Param(i); p.category() != guess || preferred && !isPreferred(p.Type()) {
				rejected = append(rejected, f)
			}
		}
	}
	return func(f *Func) bool { return !slices.Contains(rejected, f) }, true
}

// bind fixes the argument and result types of a call that f accepts.
func (f *Func) bind(args []Arg) (*Call, error) {
	call := &Call{Func: f, Args: make([]types.Type, len(args))}
	for i, arg := range args {
		call.Args[i] = arg.Type
	}
	element, _ := f.commonElement(call.Args)
	for i, arg := range args {
		untyped := arg.Type.Kind == types.Unknown && (arg.Constant == nil || !arg.Constant.IsNull())
		if untyped && f.Param(i).polymorphic() && element.Kind == types.Numeric {
			// Text that is still to be parsed must not be rounded to the other arguments' scale.
			element = Param{Kind: types.Numeric, Array: element.Array}.Type()
		}
	}
	for i, t := range call.Args {
		switch p := f.Param(i); {
		case p.Pattern == Element:
			t = element
		case p.Pattern == Array:
			t = element.ArrayOf()
		case p.Pattern == Any && t.Kind == types.Unknown:
			t = types.Of(types.Text)
		case p.Pattern == Any || p.names(t):
		case p.Kind == types.Numeric && t.Element().IsInteger():
			t = asDecimal(t)
		default:
			t = p.Type()
		}
		call.Args[i] = t
	}
	var err error
	if call.Result, err = f.Result(call, args); err != nil {
		return nil, err
	}
	call.Collate(strictest(args))
	return call, nil
}

// Arrange puts named arguments in their places and supplies defaults. Positional
// argument i is args[order[i]], or the next of defaults if order[i] is negative.
func Arrange(name string, args []Arg) (order []int, defaults []Arg, err error) {
	for _, f := range overloads[name] {
		if order, defaults, ok := f.arrange(args); ok {
			return order, defaults, nil
		}
	}
	return nil, nil, undefined(name, args)
}

func (f *Func) arrange(args []Arg) (order []int, defaults []Arg, ok bool) {
	order = slices.Repeat([]int{-1}, len(f.Params))
	if f.Variadic && len(args) >= len(order)-1 {
		order = slices.Repeat([]int{-1}, len(args))
	}
	for i, arg := range args {
		place := i
		if arg.Name != "" {
			place = slices.IndexFunc(f.Params, func(p Param) bool { return p.Name == arg.Name })
		}
		if place < 0 || place >= len(order) || order[place] >= 0 {
			return nil, nil, false
		}
		order[place] = i
	}
	given := make([]types.Type, len(order))
	for i, from := range order {
		if from >= 0 {
			given[i] = args[from].Type
			continue
		}
		p := f.Param(i)
		if p.Default == "" {
			return nil, nil, false
		}
		value, err := types.ParseText(p.Type(), p.Default, &types.Env{})
		if err != nil {
			panic("function: bad default in " + f.signature())
		}
		given[i], defaults = p.Type(), append(defaults, Arg{Type: p.Type(), Constant: &value})
	}
	return order, defaults, f.accepts(given)
}

func undefined(name string, args []Arg) error {
	err := sqlerr.New(sqlerr.UndefinedFunction, "%s does not exist", describeCall(name, args))
	switch funcs := overloads[name]; {
	case len(funcs) == 0:
		return err.Because(sqlerr.NoFunctionOfName).WithHint("Check the spelling: nothing has this name, whatever its arguments.")
	case isOperator(name):
		return err.WithHint("Cast an operand to a type that the operator takes.")
	default:
		return err.WithHint("Cast the arguments to fit %s.", listOverloads(name, funcs))
	}
}

func describeCall(name string, args []Arg) string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = when(arg.Name != "", arg.Name+" => ") + arg.Type.Name()
	}
	if isOperator(name) && len(names) > 0 {
		return "operator " + strings.Join(slices.Insert(names, len(names)-1, name), " ")
	}
	return "function " + name + "(" + strings.Join(names, ", ") + ")"
}

func listOverloads(name string, funcs []*Func) string {
	const most = 8
	var list []string
	for _, f := range funcs[:min(len(funcs), most)] {
		list = append(list, name+f.paramList())
	}
	return strings.Join(list, " or ") + when(len(funcs) > most, ", among others")
}

// category is a family of types that implicit casts stay within.
type category uint8

const (
	noCategory category = iota
	patternCategory
	arrayCategory
	numberCategory
	stringCategory
	timeCategory
	intervalCategory
	boolCategory
	periodCategory
	oidCategory // Integers also cast to it.
	otherCategory
)

func categoryOf(t types.Type) category {
	if t.Array {
		return arrayCategory
	}
	switch t.Kind {
	case types.Unknown:
		return noCategory
	case types.Int2, types.Int4, types.Int8, types.Numeric, types.Float4, types.Float8:
		return numberCategory
	case types.Char, types.Varchar, types.Text, types.Name, types.InternalChar, types.NodeTree:
		return stringCategory
	case types.Date, types.Time, types.Timestamp, types.Timestamptz:
		return timeCategory
	case types.Interval:
		return intervalCategory
	case types.PeriodDate, types.PeriodTime, types.PeriodTimestamp, types.PeriodTimestamptz:
		return periodCategory
	case types.Bool:
		return boolCategory
	}
	if t.Kind == types.OID || t.Kind.IsReg() {
		return oidCategory
	}
	return otherCategory
}

func (p Param) category() category {
	if p.Pattern != Exact {
		return patternCategory
	}
	return categoryOf(p.Type())
}

func isPreferred(t types.Type) bool {
	return t.Is(types.Float8) || t.Is(types.Text) || t.Is(types.Timestamptz) || t.Is(types.Interval) || t.Is(types.Bool) || t.Is(types.OID) ||
		t.Is(types.PeriodTimestamptz)
}

// CommonType returns the type to which the branches of a UNION, CASE, VALUES or
// COALESCE are cast. It keeps modifiers only if all branches have the same.
func CommonType(ts []types.Type) (types.Type, error) {
	var common types.Type
	untyped := false
	for _, t := range ts {
		switch {
		case t.Kind == types.Unknown:
			untyped = true
		case common.Kind == types.Unknown:
			common = t
		case t != common:
			joined, ok := join(common.Element(), t.Element())
			if !ok || t.Array != common.Array {
				code := sqlerr.DatatypeMismatch
				if categoryOf(t) == categoryOf(common) {
					code = sqlerr.CannotCoerce
				}
				return t, sqlerr.New(code, "%s and %s have no common type", common.Name(), t.Name()).
					WithHint("Cast one to the other's type.")
			}
			joined.Array, joined.Collation = t.Array, min(common.Collation, t.Collation)
			common = joined
		}
	}
	switch {
	case common.Kind == types.Unknown:
		return types.Of(types.Text), nil
	case untyped:
		return unmodified(common), nil
	}
	return common, nil
}

func join(a, b types.Type) (types.Type, bool) {
	forward, back := castable(a, b, Implicit), castable(b, a, Implicit)
	switch {
	case categoryOf(a) != categoryOf(b) && !integerAndOID(a, b) && !integerAndOID(b, a) || !forward && !back:
		return a, false
	case isExactNumber(a) && isExactNumber(b) && (a.Is(types.Numeric) || b.Is(types.Numeric)):
		return unionRule.resultType(Arg{Type: a}, Arg{Type: b}), true
	case !back:
		return unmodified(b), true
	case a.Is(types.Char) && b.IsString() && !b.Is(types.Char):
		// Casting the other to char would lose its trailing blanks.
		return unmodified(b), true
	}
	return unmodified(a), true
}

// unmodified drops what a client would see as t's modifiers. A numeric keeps its digits.
func unmodified(t types.Type) types.Type {
	t.Length, t.SecondDigits, t.OneByte, t.Uppercase = 0, 0, false, false
	if t.Fields != 0 {
		t.Fields, t.Precision = 0, 0
	}
	if t.Kind == types.Numeric && t.Form == types.Declared {
		t.Form = types.Derived
	}
	return t
}
