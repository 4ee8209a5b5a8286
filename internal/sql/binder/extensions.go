package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file binds the functions that other databases have and PostgreSQL lacks. They work in every dialect.

var (
	dateType      = types.Of(types.Date)
	timestampType = types.Of(types.Timestamp)
	floatType     = types.Of(types.Float8)
)

// taking limits a rule to calls with so many arguments.
func taking(least, most int, rule callRule) callRule {
	return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if len(args) < least || len(args) > most {
			return nil
		}
		return rule(b, args, at)
	}
}

func isExact(t types.Type) bool  { return t.IsInteger() || t.Is(types.Numeric) }
func isNumber(t types.Type) bool { return isExact(t) || t.IsFloat() }
func isDated(t types.Type) bool {
	return t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.Timestamptz)
}

func init() {
	everywhere.onCall("nvl", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.firstNotNull("NVL", at, args...)
	}))
	everywhere.onCall("nvl2", taking(3, 3, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		b.unify(args[1:], "NVL2", at)
		return choose([]plan.Expr{logic(plan.IsNull, b.typed(args[0], textType))}, args[2:], args[1])
	}))
	everywhere.onCall("zeroifnull", taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		value := b.asNumber(args[0], at)
		return b.firstNotNull("ZEROIFNULL", at, value, zeroOf(value.Type()))
	}))
	everywhere.onCall("nullifzero", taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		value := b.asNumber(args[0], at)
		return b.apply("nullif", at, value, zeroOf(value.Type()))
	}))
	everywhere.onCall("decode", (*Binder).decode)
	defineDateExtensions()
	defineTextExtensions()
}

// zeroOf returns the zero of a number, a time or an interval.
func zeroOf(t types.Type) plan.Expr { return &plan.Const{Of: t, Value: types.NewInt(0)} }

// asNumber converts what is no number, nor an interval, as far as the dialect will unasked.
func (b *Binder) asNumber(e plan.Expr, at ast.Node) plan.Expr {
	switch t := e.Type(); {
	case isNumber(t), t.Is(types.Interval):
		return e
	case isUntyped(e), t.Is(types.Date):
		return b.convert(e, intType, at)
	}
	return b.convert(e, floatType, at)
}

func (b *Binder) firstNotNull(what string, at ast.Node, args ...plan.Expr) plan.Expr {
	t := b.unify(args, what, at)
	return &plan.Form{Op: plan.Coalesce, Args: args, Of: t}
}

// decode is a CASE in which NULL matches NULL. With two arguments it is PostgreSQL's function.
func (b *Binder) decode(args []plan.Expr, at ast.Node) plan.Expr {
	if len(args) < 3 {
		return nil
	}
	return b.let(b.typed(args[0], textType), func(value plan.Expr) plan.Expr {
		var conditions, results []plan.Expr
		rest := args[1:]
		for ; len(rest) >= 2; rest = rest[2:] {
			conditions, results = append(conditions, b.matches(value, rest[0], at)), append(results, rest[1])
		}
		results = append(results, append(slices.Clone(rest), &plan.Const{})[0])
		b.unify(results, "DECODE", at)
		return choose(conditions, results, results[len(conditions)])
	})
}

func (b *Binder) matches(value, search plan.Expr, at ast.Node) plan.Expr {
	constant, isConstant := search.(*plan.Const)
	switch {
	case isConstant && constant.Value.IsNull():
		return logic(plan.IsNull, value)
	case isConstant:
		return b.written("=", at, value, search)
	}
	return logic(plan.Not, b.apply("is distinct from", at, value, search))
}

// asDated converts a value to a date or a timestamp without a zone.
func (b *Binder) asDated(e plan.Expr, at ast.Node) plan.Expr {
	written, _ := b.writtenString(e)
	switch t := e.Type(); {
	case t.Is(types.Date), t.Is(types.Timestamp):
		return e
	case t.Is(types.Timestamptz):
		return b.convert(e, timestampType, at)
	case isUntyped(e):
		if b.pin(e); slices.Contains([]byte(written), ':') {
			return b.convert(e, timestampType, at)
		}
	}
	return b.convert(e, dateType, at)
}

// writtenString returns the text of an untyped literal, even if it was lifted.
func (b *Binder) writtenString(e plan.Expr) (_ string, ok bool) {
	if constant := b.example(e); constant != nil && isUntyped(e) && !constant.Value.IsNull() {
		return constant.Value.Str(), true
	}
	return "", false
}

// example returns a constant, or the value that a lifted one has for now; otherwise nil.
func (b *Binder) example(e plan.Expr) *plan.Const {
	if param, ok := e.(*plan.Param); ok && b.Reuse != nil {
		return b.examples[param.Number-1]
	}
	constant, _ := e.(*plan.Const)
	return constant
}

// wholeNumber converts a count, and drops any fraction.
func (b *Binder) wholeNumber(e plan.Expr, at ast.Node) plan.Expr {
	if t := e.Type(); t.IsFloat() || t.Is(types.Numeric) && t.Scale > 0 {
		e = b.apply("trunc", at, e)
	}
	return b.convert(e, intType, at)
}

func defineDateExtensions() {
	for _, name := range []string{"add_months", "oadd_months"} {
		everywhere.onCall(name, taking(2, 2, monthAdder(name)))
	}
	for _, name := range []string{"last_day", "next_day"} {
		everywhere.onCall(name, taking(1, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			args[0] = b.asDated(args[0], at)
			return b.apply(name, at, args...)
		}))
	}
	everywhere.onCall("months_between", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.apply("months_between", at, b.asDated(args[0], at), b.asDated(args[1], at))
	}))
	everywhere.onCall("trunc", taking(1, 2, timeRounder(function.TruncTime)))
	everywhere.onCall("round", taking(1, 2, timeRounder(function.RoundTime)))
}

// monthAdder gives a result of its argument's type, with its zone and its places.
func monthAdder(entry string) callRule {
	return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.likeTime(b.apply(entry, at, b.asDated(args[0], at), b.wholeNumber(args[1], at)), args[0].Type(), at)
	}
}

// likeTime gives a timestamp that was computed from one of type t that type again.
func (b *Binder) likeTime(e plan.Expr, t types.Type, at ast.Node) plan.Expr {
	call, computed := e.(*plan.Call)
	switch {
	case !t.Is(types.Timestamp) && !t.Is(types.Timestamptz) && !t.Is(types.Time):
		return e
	case computed && e.Type().Is(t.Kind): // It has no more places, so nothing need be rounded.
		retyped := *call.Call
		retyped.Result = t
		return &plan.Call{Call: &retyped, Args: call.Args}
	}
	return b.standardCast(e, t, function.Assignment, at)
}

func timeRounder(entry string) callRule {
	return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if !isDated(args[0].Type()) {
			return nil
		}
		return b.likeTime(b.apply(entry, at, b.asDated(args[0], at), append(args, text("DD"))[1]), args[0].Type(), at)
	}
}

func defineTextExtensions() {
	// A search or a replacement that is NULL or left out is empty.
	emptying := func(entry string) callRule {
		return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			args = append(args, text(""))[:3]
			for i, arg := range args[1:] {
				if constant := b.example(arg); constant == nil || constant.Value.IsNull() || !isUntyped(arg) {
					args[i+1] = b.orEmpty(arg, at)
				}
			}
			return b.apply(entry, at, args...)
		}
	}
	everywhere.onCall("oreplace", taking(2, 3, emptying("replace")))
	everywhere.onCall("otranslate", taking(3, 3, emptying("translate")))
	everywhere.onCall("strtok", taking(1, 1, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		return b.apply("strtok", at, args[0], text(" "))
	}))
}

func (b *Binder) orEmpty(e plan.Expr, at ast.Node) plan.Expr {
	e = b.convert(e, textType, at)
	if constant, ok := e.(*plan.Const); ok && !constant.Value.IsNull() {
		return e
	}
	return &plan.Form{Op: plan.Coalesce, Args: []plan.Expr{e, &plan.Const{Of: e.Type(), Value: types.NewString("")}}, Of: e.Type()}
}
