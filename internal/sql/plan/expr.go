// Package plan is a statement after binding: typed expressions under relational
// operators, with no names left to resolve.
//
// A [Column] is defined by exactly one node and referred to by identity. An
// expression may use the columns of its node's input and of enclosing queries.
package plan

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Expr is a typed scalar expression. Expressions are immutable and may be shared.
type Expr interface{ Type() types.Type }

// Column is a value that a node produces for each row.
type Column struct {
	ID   int    // Unique in a statement.
	Name string // For people only.
	Of   types.Type

	Origin  Origin   // Only the binder reads it.
	Format  string   // Likewise: the FORMAT phrase by which it converts to a string.
	Title   *string  // Likewise: its heading in a report, if one is stated.
	Choices []string // Likewise: the values that its type lists, in order.
}

// Const is a constant.
type Const struct {
	Of       types.Type
	Value    types.Value
	Position int // Of an untyped literal, to blame if it does not parse; or of a number that is known to be a literal.
}

// Param is a value that is given when the plan runs: Args[Number-1] of the run. The
// planner may treat it as a constant that it cannot read. Only the row executor runs one.
type Param struct {
	Number int
	Of     types.Type
}

// Call applies a scalar function, or lists the rows of a set-returning one.
type Call struct {
	*function.Call
	Args []Expr
}

// Op is a construct that is not a function, mostly because it may skip its arguments.
type Op uint8

// The constructs, and their arguments.
const (
	And        Op = iota // Any number of conditions.
	Or                   // Any number of conditions.
	Not                  // One condition.
	IsNull               // One value.
	Case                 // Pairs of condition and result, and then the result for none.
	Coalesce             // Values of one type.
	In                   // A value, and then the values of its type to find it among.
	Array                // The elements.
	Let                  // A value, and an expression that reads it as Var.
	AnyElement           // An array, and a condition that reads each element as Var.
)

// Form applies an [Op].
type Form struct {
	Op   Op
	Args []Expr
	Var  *Column
	Of   types.Type
}

// SubqueryKind says how a subquery's rows become a value.
type SubqueryKind uint8

// The kinds of subquery.
const (
	Scalar  SubqueryKind = iota // The only row's value, or NULL.
	Exists                      // Whether there is a row.
	Any                         // Whether Args stand in Comparison to some row.
	Collect                     // An array of the values.
)

// Subquery is a query used as a value.
type Subquery struct {
	Kind       SubqueryKind
	Input      Node
	Columns    []*Column
	Args       []Expr
	Comparison string
	Of         types.Type
}

// Type implements [Expr].
func (e *Column) Type() types.Type { return e.Of }

// Type implements [Expr].
func (e *Const) Type() types.Type { return e.Of }

// Type implements [Expr].
func (e *Param) Type() types.Type { return e.Of }

// Type implements [Expr].
func (e *Call) Type() types.Type { return e.Result }

// Type implements [Expr].
func (e *Form) Type() types.Type { return e.Of }

// Type implements [Expr].
func (e *Subquery) Type() types.Type { return e.Of }

// Args returns e's operands.
func Args(e Expr) []Expr {
	switch e := e.(type) {
	case *Call:
		return e.Args
	case *Form:
		return e.Args
	case *Subquery:
		return e.Args
	}
	return nil
}

// Contains reports whether match holds for any part of e, the expressions inside its subqueries included.
func Contains(e Expr, match func(Expr) bool) bool {
	if match(e) {
		return true
	}
	if s, ok := e.(*Subquery); ok && Uses(s.Input, match) {
		return true
	}
	return slices.ContainsFunc(Args(e), func(arg Expr) bool { return Contains(arg, match) })
}

// Reads reports whether e uses any of the columns.
func Reads(e Expr, columns []*Column) bool {
	return Contains(e, func(part Expr) bool {
		column, ok := part.(*Column)
		return ok && slices.Contains(columns, column)
	})
}

// Constants returns the values of exprs, if all are constant.
func Constants(exprs []Expr) (values []types.Value, ok bool) {
	for _, e := range exprs {
		constant, ok := e.(*Const)
		if !ok {
			return nil, false
		}
		values = append(values, constant.Value)
	}
	return values, true
}

var mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// Mirrored returns the comparison that says of b and a what op does of a and b. It is empty for any other operator.
func Mirrored(op string) string { return mirrored[op] }

// IsVolatile matches calls that may give another value each time.
func IsVolatile(e Expr) bool {
	call, ok := e.(*Call)
	return ok && call.Func.Volatility == function.Volatile
}

// IsSubquery matches subqueries.
func IsSubquery(e Expr) bool {
	_, ok := e.(*Subquery)
	return ok
}

// CanFail matches expressions that some row could make raise an error.
func CanFail(e Expr) bool {
	switch e := e.(type) {
	case *Call:
		return e.CanFail()
	case *Subquery:
		return e.Kind == Scalar
	}
	return false
}

// Replace returns e with each outermost part for which with returns an expression replaced by it.
// It leaves the insides of subqueries alone.
func Replace(e Expr, with func(Expr) Expr) Expr {
	if replacement := with(e); replacement != nil {
		return replacement
	}
	args := slices.Clone(Args(e))
	for i, arg := range args {
		args[i] = Replace(arg, with)
	}
	if slices.Equal(args, Args(e)) {
		return e
	}
	return withArgs(e, args)
}

func withArgs(e Expr, args []Expr) Expr {
	switch e := e.(type) {
	case *Call:
		return &Call{Call: e.Call, Args: args}
	case *Form:
		return &Form{Op: e.Op, Args: args, Var: e.Var, Of: e.Of}
	default:
		changed := *e.(*Subquery)
		changed.Args = args
		return &changed
	}
}

// Equal reports whether a and b are the same computation. Either may be nil.
func Equal(a, b Expr) bool {
	if a == b {
		return true
	}
	if a == nil || b == nil || a.Type() != b.Type() {
		return false
	}
	switch a := a.(type) {
	case *Const:
		b, ok := b.(*Const)
		return ok && sameValue(a.Of, a.Value, b.Value)
	case *Param:
		b, ok := b.(*Param)
		return ok && a.Number == b.Number
	case *Call:
		b, ok := b.(*Call)
		return ok && sameFunc(a.Func, b.Func) && slices.EqualFunc(a.Args, b.Args, Equal)
	case *Form:
		other, ok := b.(*Form)
		if !ok || a.Op != other.Op {
			return false
		}
		if a.Var != nil {
			b = Replace(b, func(e Expr) Expr {
				if e == Expr(other.Var) {
					return a.Var
				}
				return nil
			})
		}
		return slices.EqualFunc(a.Args, Args(b), Equal)
	}
	return false
}

// Among reports whether e is the same computation as one of exprs.
func Among(exprs []Expr, e Expr) bool {
	return slices.ContainsFunc(exprs, func(other Expr) bool { return Equal(other, e) })
}

// sameFunc compares by name, as the argument and result types decide the rest.
func sameFunc(a, b *function.Func) bool { return a.Name == b.Name && a.Closure == b.Closure }

func sameValue(t types.Type, a, b types.Value) bool {
	if !t.Array || a.IsNull() || b.IsNull() {
		return a == b
	}
	return slices.Equal(a.Elements(), b.Elements())
}

// Conjuncts returns the conditions that must all hold for e to. A nil e has none.
func Conjuncts(e Expr) []Expr {
	if e == nil {
		return nil
	}
	and, ok := e.(*Form)
	if !ok || and.Op != And {
		return []Expr{e}
	}
	var all []Expr
	for _, arg := range and.Args {
		all = append(all, Conjuncts(arg)...)
	}
	return all
}
