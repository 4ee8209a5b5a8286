package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has the conversions that Teradata makes unasked.

func init() {
	// The number says to which side of an integer that is no date lies the date with the same answers.
	for op, side := range map[string]int64{"=": 0, "<>": 0, "is distinct from": 0, "<": 1, ">=": 1, "<=": -1, ">": -1} {
		teradata.operands[op] = append(teradata.operands[op], func(b *Binder, args []plan.Expr, at ast.Node) { b.makeComparable(args, side, at) })
	}
	teradata.onCall("nullif", taking(2, 2, (*Binder).nullIfUnlike))
	teradata.onOperands("||", func(b *Binder, args []plan.Expr, at ast.Node) {
		if !hasType(args, func(t types.Type) bool { return t.Array }) {
			for i, arg := range args {
				args[i] = b.laidOut(arg, at)
			}
		}
	})
	teradata.onCommon((*Binder).teradataCommon)
}

func (b *Binder) makeComparable(args []plan.Expr, side int64, at ast.Node) {
	if len(args) != 2 {
		return
	}
	args[1] = b.comparableWith(args[0], args[1], side, at)
	args[0] = b.unlabelled(b.comparableWith(args[1], args[0], -side, at))
	args[1] = b.unlabelled(args[1])
}

// comparableWith converts e if, of the two, it is the one that gives way.
func (b *Binder) comparableWith(other, e plan.Expr, side int64, at ast.Node) plan.Expr {
	switch t, wanted := e.Type(), other.Type(); {
	case !hasLayout(wanted):
	case (isUntyped(e) || isCharacters(t)) && isNumber(wanted):
		if plain := b.plainLiteral(e, wanted, ""); plain != nil {
			return plain
		}
		return b.convert(e, floatType, at)
	case isUntyped(e) || isCharacters(t):
		if hasFields(wanted) {
			wanted.Precision = types.MaxLeadingDigits
		}
		format := b.formatOf(other)
		if plain := b.plainLiteral(e, wanted, format); plain != nil {
			return plain
		}
		if format == "" {
			wanted.SecondDigits = 0
		}
		return b.textAs(e, wanted, format, at)
	case t.IsInteger() && wanted.Is(types.Date) && !plan.Contains(e, variesByRow):
		return b.apply(function.DateNearInteger, at, e, integer(side))
	case t.Is(types.Date) && isNumber(wanted) && (!wanted.IsInteger() || plan.Contains(other, variesByRow)):
		return b.convert(e, intType, at)
	case isDated(t) && wanted.Is(types.Date):
		return b.convert(e, dateType, at)
	case hasOneField(t) && isNumber(wanted):
		return b.leadingField(e, at)
	}
	return e
}

// nullIfUnlike keeps the type of the first argument where the two are compared in another.
func (b *Binder) nullIfUnlike(args []plan.Expr, at ast.Node) plan.Expr {
	value, other := args[0], args[1]
	if isUntyped(value) || !hasLayout(value.Type()) && !hasLayout(other.Type()) || comparesAlike(value.Type(), other.Type()) {
		return nil
	}
	return b.let(value, func(value plan.Expr) plan.Expr {
		return choose([]plan.Expr{b.apply("=", at, value, other)}, []plan.Expr{&plan.Const{Of: value.Type()}}, value)
	})
}

// teradataCommon lets the items of IN meet its value as in a comparison. Elsewhere numbers give way to dates and to strings.
func (b *Binder) teradataCommon(exprs []plan.Expr, what string, at ast.Node) {
	if what == "IN" {
		for _, item := range exprs[1:] {
			if !isUntyped(item) {
				exprs[0] = b.comparableWith(item, exprs[0], 0, at)
			}
		}
		for i, item := range exprs[1:] {
			exprs[i+1] = b.comparableWith(exprs[0], item, 0, at)
		}
		exprs[0] = b.unlabelled(exprs[0])
		return
	}
	if slices.Contains([]string{"UNION", "INTERSECT", "EXCEPT"}, what) {
		return
	}
	hasDate, hasText := hasType(exprs, func(t types.Type) bool { return t.Is(types.Date) }), slices.ContainsFunc(exprs, b.isText)
	for i, e := range exprs {
		switch {
		case !isNumber(e.Type()):
		case hasDate:
			exprs[i] = b.convert(e, dateType, at)
		case hasText:
			exprs[i] = b.laidOut(e, at)
		}
	}
}

// fitArguments converts the arguments of a function that does not take them as they are, for the overload that needs the least of that.
func (b *Binder) fitArguments(name string, args []plan.Expr, at ast.Node) {
	if plan.Mirrored(name) != "" || slices.Contains([]string{"+", "-", "*", "/", "%", "||", "is distinct from"}, name) { // These have rules of their own.
		return
	}
	var best *function.Func
	least := impossible
	for _, f := range function.Overloads(name) {
		if len(args) > len(f.Params) && !f.Variadic || len(args) < len(f.Params) && f.Params[len(args)].Default == "" {
			continue
		}
		cost := 0
		for i, arg := range args {
			cost += conversionCost(arg.Type(), f.Param(i))
		}
		if cost < least {
			best, least = f, cost
		}
	}
	for i := 0; i < len(args) && best != nil; i++ {
		switch p := best.Param(i); {
		case conversionCost(args[i].Type(), p) == 0:
		case isCharacters(p.Type()):
			args[i] = b.laidOut(args[i], at)
		default:
			args[i] = b.convert(args[i], p.Type(), at)
		}
	}
}

const impossible = 1 << 20

func conversionCost(from types.Type, p function.Param) int {
	switch to := p.Type(); {
	case p.Pattern != function.Exact, from.Is(types.Unknown), function.Converts(from, to, function.Implicit):
		return 0
	case isNumber(from) && isNumber(to), isDated(from) && isDated(to):
		return 2
	case hasLayout(from) && to.Is(types.Text), isCharacters(from) && (to.Is(types.Float8) || to.Is(types.Date)):
		return 5
	case isCharacters(from) && (isNumber(to) || phrase.IsTime(to)), isNumber(from) && to.Is(types.Date), from.Is(types.Date) && to.Is(types.Int4):
		return 6
	}
	return impossible
}
