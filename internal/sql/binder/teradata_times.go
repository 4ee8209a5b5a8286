package binder

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has Teradata's arithmetic on dates, times and intervals.

func hasOneField(t types.Type) bool { return hasFields(t) && t.Fields.First() == t.Fields.Last() }

func countsMonths(t types.Type) bool { return hasFields(t) && t.Fields.First() <= types.Month }

// roomiest returns the type of a result that is computed from an interval.
func roomiest(t types.Type) types.Type {
	const teradataDigits = 4
	t.Precision = max(t.Precision, teradataDigits)
	return t
}

// timeArithmetic returns nil for operands that it leaves to the rules for numbers, or to PostgreSQL's.
func (b *Binder) timeArithmetic(op string, args []plan.Expr, at ast.Node) plan.Expr {
	left, right := args[0], args[len(args)-1]
	if op == "+" && !phrase.IsTime(left.Type()) && phrase.IsTime(right.Type()) || op == "*" && hasFields(right.Type()) {
		left, right = right, left
	}
	written, _ := b.writtenString(right)
	switch x, y := left.Type(), right.Type(); {
	case len(args) == 1 && hasFields(x) && op == "-":
		return b.yielding(x, op, at, left)
	case len(args) == 1, op == "%":
		return nil
	case hasFields(x) && (op == "*" || op == "/"):
		return b.scaledInterval(op, left, b.asOperand(b.typed(right, intType), at), at)
	case op != "+" && op != "-":
		return nil
	case hasFields(x) && hasFields(y):
		if countsMonths(x) != countsMonths(y) {
			panic(errorAt(at, sqlerr.DatatypeMismatch, "INTERVAL %s and INTERVAL %s cannot be combined", x.Qualifier(), y.Qualifier()))
		}
		x.SecondDigits = uint8(max(x.SecondPlaces(), y.SecondPlaces())) + 1
		x = x.WithFields(min(x.Fields.First(), y.Fields.First()), max(x.Fields.Last(), y.Fields.Last()), int(max(x.Precision, y.Precision)))
		return b.convert(b.apply(op, at, left, right), roomiest(x), at)
	case phrase.IsTime(x) && y.Is(types.Interval):
		return b.shifted(op, left, right, at)
	case op == "-" && (x.Is(types.Date) && (isDated(y) || isPlainTime(written, x)) || isDated(x) && y.Is(types.Date)):
		return b.apply(op, at, b.convert(left, dateType, at), b.convert(right, dateType, at))
	case op == "-" && y.Is(types.Date) && isUntyped(left):
		return b.apply(op, at, b.convert(left, dateType, at), right)
	case x.Is(types.Date) && (isNumber(y) || isCharacters(y) || isUntyped(right)):
		return b.apply(op, at, left, b.convert(right, intType, at))
	case op == "-" && phrase.IsTime(x) && phrase.IsTime(y):
		panic(errorAt(at, sqlerr.DatatypeMismatch, "the difference of two times needs an interval qualifier").hint("Write it as (a - b) DAY(4) TO SECOND."))
	}
	return nil
}

// shifted keeps the type of a date or a time. Adding months fails where the day does not exist.
func (b *Binder) shifted(op string, moment, span plan.Expr, at ast.Node) plan.Expr {
	t, by := moment.Type(), span.Type()
	switch {
	case countsMonths(by) && t.Is(types.Time):
		panic(errorAt(at, sqlerr.DatatypeMismatch, "a time cannot be moved by INTERVAL %s", by.Qualifier()))
	case countsMonths(by):
		months := b.convert(b.apply(op, at, b.apply(function.IntervalTotal, at, span)), intType, at)
		return b.likeTime(b.apply(function.ShiftMonths, at, b.asDated(moment, at), months), t, at)
	case t.Is(types.Date) && hasFields(by):
		return b.apply(op, at, moment, b.convert(b.totalIn(types.Day, span, at), intType, at))
	case t.Is(types.Date):
		return b.convert(b.apply(op, at, moment, span), t, at)
	case t.SecondDigits > 0 && (!hasFields(by) || by.Fields.Last() == types.Second) && !b.isWholeSeconds(span):
		t.SecondDigits = uint8(max(t.SecondPlaces(), by.SecondPlaces())) + 1
	}
	return b.yielding(t, op, at, moment, span)
}

func (b *Binder) isWholeSeconds(span plan.Expr) bool {
	constant, ok := span.(*plan.Const)
	return ok && constant.Value.Interval().Micros%types.Second.Size() == 0
}

// totalIn counts the whole units in an interval.
func (b *Binder) totalIn(unit types.Field, span plan.Expr, at ast.Node) plan.Expr {
	return b.apply("/", at, b.apply(function.IntervalTotal, at, span), integer(unit.Size()))
}

// leadingField returns the number in an interval's first field.
func (b *Binder) leadingField(span plan.Expr, at ast.Node) plan.Expr {
	t := span.Type()
	if t.Fields.First() != types.Second {
		return b.convert(b.totalIn(t.Fields.First(), span, at), intType, at)
	}
	micro := &plan.Const{Of: types.Decimal(6, 6, types.Derived), Value: types.NewInt(1)}
	seconds := types.Decimal(int(t.Precision)+t.SecondPlaces(), t.SecondPlaces(), types.Derived)
	return b.convert(b.apply("*", at, b.apply(function.IntervalTotal, at, span), micro), seconds, at)
}

func (b *Binder) numberAsInterval(e plan.Expr, to types.Type, at ast.Node) plan.Expr {
	unit := &plan.Const{Of: bigintType, Value: types.NewInt(to.Fields.First().Size())}
	return b.yielding(to, function.IntervalOfTotal, at, b.convert(b.apply("*", at, e, unit), bigintType, at))
}

// scaledInterval drops what is finer than the interval's last field.
func (b *Binder) scaledInterval(op string, span, factor plan.Expr, at ast.Node) plan.Expr {
	t := span.Type()
	if op == "*" {
		t.Precision = types.MaxLeadingDigits
	}
	if op == "*" && factor.Type().IsInteger() && hasOneField(t) {
		return b.yielding(t, op, at, span, factor)
	}
	return b.yielding(t, function.IntervalOfTotal, at, b.convert(b.apply(op, at, b.apply(function.IntervalTotal, at, span), factor), bigintType, at))
}

// qualifiedDifference binds (a - b) DAY TO SECOND and its like.
func (b *Binder) qualifiedDifference(e *ast.Cast, s *scope) plan.Expr {
	minus, to := e.Operand.(*ast.Operator), resolveType(e.Type)
	ends := []plan.Expr{b.expr(minus.Left, s), b.expr(minus.Right, s)}
	t := b.unify(ends, "a difference", e)
	switch {
	case hasFields(ends[0].Type()) || t.Is(types.Interval):
		return b.convert(b.apply("-", e, ends...), to, e)
	case !phrase.IsTime(t) || t.Is(types.Time) && countsMonths(to):
		panic(errorAt(e, sqlerr.DatatypeMismatch, "values of type %s have no difference in %s", t.Name(), to.Qualifier()))
	case t.Is(types.Date) || t.Is(types.Timestamptz) && to.Fields.Last() <= types.Day:
		ends[0], ends[1] = b.convert(ends[0], timestampType, e), b.convert(ends[1], timestampType, e)
	}
	return b.yielding(to, function.FieldDifference, e, ends...)
}

var dateFieldEntries = map[string]string{"year": "td_year_of_calendar", "month": "td_month_of_year", "day": "td_day_of_month"}

// extracted gives a field as an integer, or the seconds as a decimal.
func (b *Binder) extracted(name string, from plan.Expr, at ast.Node) plan.Expr {
	name = strings.ToLower(name)
	if t := from.Type(); isUntyped(from) || isCharacters(t) || isNumber(t) {
		if from = b.asDated(from, at); dateFieldEntries[name] == "" {
			from = b.convert(from, timestampType, at)
		}
	}
	unit := types.FieldNamed(name)
	switch t := from.Type(); {
	case hasFields(t) && t.Fields.First() == unit:
		return b.leadingField(from, at)
	case t.Is(types.Date) && dateFieldEntries[name] != "":
		return b.apply(dateFieldEntries[name], at, from)
	}
	value := b.apply("extract", at, text(name), from)
	switch {
	case unit == types.Second:
		return b.convert(value, types.Decimal(8, 6, types.Derived), at)
	case unit != 0 || strings.HasPrefix(name, "timezone"):
		return b.convert(value, intType, at)
	}
	return value
}
