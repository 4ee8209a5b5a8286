package binder

import (
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has what Oracle and MySQL share: both convert between strings, numbers and dates without being asked.

const comparisonNames = "= <> < <= > >= nullif"

// comparedDate is the letter of the conversion for a value that is compared with a date.
const comparedDate = 'D'

// wholeSecondsType is Oracle's DATE and MySQL's DATETIME.
var wholeSecondsType = types.Type{Kind: types.Timestamp, SecondDigits: 1}

func init() {
	for _, r := range []*rules{oracle, mysql} {
		r.onCast(parseOnAssignment)
		r.onCall("greatest", strictExtreme("greatest"))
		r.onCall("least", strictExtreme("least"))
	}
}

func hasType(exprs []plan.Expr, test func(types.Type) bool) bool {
	return slices.ContainsFunc(exprs, func(e plan.Expr) bool { return test(e.Type()) })
}

func isBool(t types.Type) bool { return t.Is(types.Bool) }

func isInterval(t types.Type) bool { return t.Is(types.Interval) }

// isText reports whether e is a string, or a literal that was written as one.
func (b *Binder) isText(e plan.Expr) bool {
	_, written := b.writtenString(e)
	return written || e.Type().IsString()
}

// isWrittenInteger reports whether e is a string literal for an integer of so many bits. A cached plan refuses any other in its place.
func (b *Binder) isWrittenInteger(e plan.Expr, bits int) bool {
	written, _ := b.writtenString(e)
	_, err := strconv.ParseInt(written, 10, bits)
	return err == nil
}

// parseOnAssignment lets a string be stored as the number, time or document that it spells.
func parseOnAssignment(b *Binder, e plan.Expr, to types.Type, context function.Context, at ast.Node) plan.Expr {
	if context != function.Implicit && to.IsInteger() && b.isText(e) && !b.isWrittenInteger(e, 64) {
		return b.standardCast(b.standardCast(e, bareType, function.Explicit, at), to, context, at)
	}
	if context == function.Assignment && e.Type().IsString() && (isNumber(to) || isDated(to) || to.Is(types.Time) || to.Is(types.JSONB)) {
		return b.standardCast(e, to, function.Explicit, at)
	}
	return nil
}

// meet converts, in place, values that are to be compared, so that strings become what the others are.
func (c conversions) meet(b *Binder, values []plan.Expr, at ast.Node) {
	var convert conversion
	dated := hasType(values, isDated)
	switch {
	case dated:
		convert = c[comparedDate]
	case hasType(values, isNumber):
		convert = c['n']
	default:
		return
	}
	for i, e := range values {
		if isBool(e.Type()) || b.isText(e) || dated && e.Type().IsInteger() {
			values[i] = convert(b, e, at)
		}
	}
}

// compareLoosely registers [conversions.meet] for every comparison.
func (c conversions) compareLoosely(r *rules) {
	r.onOperands(comparisonNames, c.meet)
	r.operands["is distinct from"] = append(r.operands["is distinct from"], c.meet)
	r.onCommon(func(b *Binder, exprs []plan.Expr, what string, at ast.Node) {
		if what == "IN" || what == "GREATEST" || what == "LEAST" {
			c.meet(b, exprs, at)
		}
	})
}

// widened makes an integer a bigint, so that arithmetic on it has room.
func (b *Binder) widened(e plan.Expr, at ast.Node) plan.Expr {
	if e.Type().IsInteger() {
		return b.convert(e, bigintType, at)
	}
	return e
}

// roomForNumbers gives an integer that starts a recursion the type that the dialect's arithmetic will make of it.
func (b *Binder) roomForNumbers(t types.Type) types.Type {
	switch {
	case t.IsInteger() && b.Dialect == dialect.MySQL:
		return bigintType
	case t.IsInteger() && b.Dialect == dialect.Oracle:
		return types.Decimal(types.MaxPrecision, 0, types.Trimmed)
	}
	return t
}

// asExact makes an integer a numeric with no places, which prints in some form.
func (b *Binder) asExact(e plan.Expr, form types.NumericForm, at ast.Node) plan.Expr {
	const bigintDigits = 19
	switch t := e.Type(); {
	case t.IsInteger():
		return b.convert(e, types.Decimal(bigintDigits, 0, form), at)
	case t.Is(types.Numeric) && form == types.Trimmed:
		t.Form = form
		return b.convert(e, t, at)
	}
	return e
}

// statementClock is the time of day, to the second, at which the statement began.
var statementClock = formula("date_trunc('second', statement_timestamp()::timestamp)::timestamp(0)")
