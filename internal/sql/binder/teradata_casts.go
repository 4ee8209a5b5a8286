package binder

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has Teradata's conversions from one type to another.

func init() { teradata.onCast((*Binder).teradataConversion) }

func isCharacters(t types.Type) bool {
	return t.Is(types.Char) || t.Is(types.Varchar) || t.Is(types.Text)
}

// hasFields reports whether t is one of Teradata's interval types.
func hasFields(t types.Type) bool { return t.Is(types.Interval) && t.Fields != 0 }

// hasLayout reports whether t converts to and from strings by a FORMAT phrase.
func hasLayout(t types.Type) bool { return isNumber(t) || phrase.IsTime(t) || hasFields(t) }

// teradataCast binds CAST and its postfix form, with their attributes.
func (b *Binder) teradataCast(e *ast.Cast, s *scope) plan.Expr {
	format := ""
	if e.Format != nil {
		format = *e.Format
	}
	var value plan.Expr
	switch {
	case e.Style == ast.Difference:
		value = b.qualifiedDifference(e, s)
	case e.Type.Name == "":
		operand := b.expr(e.Operand, s)
		if value = b.withCaseAttributes(operand, e.Type, e); e.Format == nil {
			format = b.formatOf(operand)
		}
	case e.Type.Array || s.isRow(e.Operand):
		value = b.standardCastExpr(e, s)
	default:
		value, format = b.castByFormat(e, format, s)
	}
	return b.withAttributes(value, format, e)
}

// castByFormat also returns the format that the result has.
func (b *Binder) castByFormat(e *ast.Cast, format string, s *scope) (plan.Expr, string) {
	to := resolveType(e.Type)
	if written, ok := e.Operand.(*ast.Literal); ok && written.Kind == ast.StringLiteral && hasFields(to) && e.Style != ast.TryCast {
		return intervalLiteral(written, to), format
	}
	operand := b.expr(e.Operand, s)
	if isLiteral := e.Pos == e.Type.Pos; isLiteral && to.SecondDigits == 0 && phrase.IsTime(to) && !to.Is(types.Date) {
		return b.timeLiteral(operand, to, e), format
	}
	switch from := operand.Type(); {
	case isCharacters(to) && (hasLayout(from) || from.IsPeriod()):
		layout := b.formatOf(operand)
		if format != "" && !strings.HasPrefix(strings.ToUpper(format), "X") {
			layout, format = format, ""
		}
		if !from.IsPeriod() {
			operand = b.laidOutBy(operand, layout, e.Style != ast.PostfixCast && isNumber(from), e)
		} else if layout != "" {
			operand = b.laidOutPeriod(operand, layout, e)
		}
	case e.Type.Bytes != 0:
		size := integer(int64(max(e.Type.Bytes, -e.Type.Bytes)))
		return b.apply(function.FitBytes, e, b.cast(operand, to, function.Explicit, e), size, boolean(e.Type.Bytes < 0)), format
	case e.Style == ast.TryCast && !isCharacters(to):
		return b.readAs(b.convert(operand, textType, e), to, format, function.OrNull, e), format
	case format != "" && hasLayout(to) && (isUntyped(operand) || isCharacters(from)):
		return b.readAs(operand, to, format, function.Strictly, e), format
	}
	return b.cast(b.unlabelled(operand), to, function.Explicit, e), format
}

// timeLiteral has the places that it is written with, and a zone if it states one.
func (b *Binder) timeLiteral(literal plan.Expr, t types.Type, at ast.Node) plan.Expr {
	written, _ := b.writtenString(literal)
	if t.Is(types.Timestamp) && function.StatesOffset(written) {
		b.pin(literal)
		t.Kind = types.Timestamptz
	}
	value := b.convert(literal, t, at)
	_, fraction, _ := strings.Cut(written, ".")
	t.SecondDigits = uint8(min(leadingDigits(fraction), t.SecondPlaces())) + 1
	b.setLabel(value, label{stated: t})
	return value
}

func leadingDigits(text string) int { return len(text) - len(strings.TrimLeft(text, "0123456789")) }

// intervalLiteral gives the first field as many digits as it is written with.
func intervalLiteral(written *ast.Literal, t types.Type) plan.Expr {
	t.Precision = max(t.Precision, uint8(min(leadingDigits(strings.TrimLeft(written.Text, " +-")), types.MaxLeadingDigits)))
	value, err := types.ParseText(t, written.Text, nil)
	check(err, written)
	return &plan.Const{Of: t, Value: value}
}

func (b *Binder) teradataConversion(e plan.Expr, to types.Type, context function.Context, at ast.Node) plan.Expr {
	switch from := e.Type(); {
	case from == to, context == function.Implicit:
		return nil
	case (isUntyped(e) || isCharacters(from)) && hasLayout(to):
		return b.textAs(e, to, "", at)
	case hasLayout(from) && isCharacters(to):
		return b.standardCast(b.laidOutBy(e, b.formatOf(e), isNumber(from), at), to, context, at)
	case to.IsInteger() && (from.IsFloat() || from.Is(types.Numeric) && from.Scale > 0):
		return b.standardCast(b.apply("trunc", at, e), to, context, at)
	case to.Is(types.Numeric) && to.Form != types.Trimmed && (from.IsFloat() || from.Is(types.Numeric) && from.Scale > to.Scale):
		return b.yielding(to, function.RoundEven, at, e)
	case from.Is(types.Date) && isNumber(to):
		return b.convert(b.apply(function.DateAsInteger, at, e), to, at)
	case isNumber(from) && to.Is(types.Date):
		return b.apply(function.IntegerAsDate, at, b.convert(e, bigintType, at))
	case from.Is(types.Time) && isDated(to) && !to.Is(types.Date):
		return b.convert(b.apply("+", at, b.apply("current_date", at), e), to, at)
	case hasOneField(from) && isNumber(to):
		return b.convert(b.leadingField(e, at), to, at)
	case isNumber(from) && hasOneField(to):
		return b.numberAsInterval(e, to, at)
	}
	return nil
}

// yielding calls an entry whose caller sets its result.
func (b *Binder) yielding(result types.Type, entry string, at ast.Node, args ...plan.Expr) plan.Expr {
	call := b.resolve(entry, args, nil, at)
	call.Result = result
	return b.fold(call)
}

// textAs converts a string where no cast states a format. It may have the one that is given, or the type's default.
func (b *Binder) textAs(e plan.Expr, to types.Type, format string, at ast.Node) plan.Expr {
	if format == phrase.Default(to) {
		format = ""
	}
	if plain := b.plainLiteral(e, to, format); plain != nil {
		return b.convert(plain, to, at)
	}
	return b.readAs(e, to, format, function.OrDefault, at)
}

// isPlainTime is false for a date or a timestamp that PostgreSQL might read otherwise than Teradata.
func isPlainTime(text string, t types.Type) bool {
	if t.Is(types.Date) {
		return len(text) == len("YYYY-MM-DD") && text[4] == '-' && text[7] == '-'
	}
	return !t.Is(types.Timestamp) || !function.StatesOffset(text)
}

// plainLiteral types a literal or a parameter that PostgreSQL would read alike, so that it stays a key for an index. It returns nil for any other value.
func (b *Binder) plainLiteral(e plan.Expr, to types.Type, format string) plan.Expr {
	written, isString := b.writtenString(e)
	if to.Is(types.Numeric) {
		to = bareType // The literal keeps its digits.
	}
	switch {
	case !isUntyped(e):
		return nil
	case !isString:
		return b.typed(e, to)
	case hasFields(to), !isPlainTime(written, to):
		return nil
	case format != "" && (!isNumber(to) || strings.ContainsAny(format, "Vv")) && !strings.EqualFold(format, phrase.Default(to)):
		return nil
	}
	if _, _, err := stringLiteral(written, to, b.Env); err != nil {
		return nil
	}
	return b.onlyPlain(b.typed(e, to))
}

// onlyPlain keeps a cached plan from reading a later literal in e's place as PostgreSQL would, where Teradata differs.
func (b *Binder) onlyPlain(e plan.Expr) plan.Expr {
	if b.Reuse != nil {
		b.eachSlot(e, func(s *Slot) { s.plain = true })
	}
	return e
}

// readAs converts a string by a format.
func (b *Binder) readAs(e plan.Expr, to types.Type, format string, leniency function.Leniency, at ast.Node) plan.Expr {
	entry := function.ReadFormatted
	if format != "" {
		_, err := phrase.Compile(format, to)
		check(err, at)
	}
	if to.Is(types.Timestamptz) || (format == "" || leniency == function.OrDefault) && !isNumber(to) && !to.Is(types.Date) {
		entry = function.ReadInZone
	}
	read := b.yielding(to, entry, at, b.standardCast(e, textType, function.Assignment, at), text(format), integer(int64(leniency)))
	if call, unfolded := read.(*plan.Call); unfolded && isUntyped(e) { // A bad literal is an error even if no row needs it.
		if values, constant := plan.Constants(call.Args); constant {
			_, err := call.Body()(b.Env, values)
			check(err, at)
		}
	}
	return read
}

// laidOut converts a value to a string as Teradata does unasked: at the full width of its format.
func (b *Binder) laidOut(e plan.Expr, at ast.Node) plan.Expr {
	if !hasLayout(e.Type()) {
		return e
	}
	return b.laidOutBy(e, b.formatOf(e), false, at)
}

func (b *Binder) laidOutBy(e plan.Expr, format string, trims bool, at ast.Node) plan.Expr {
	value := b.unlabelled(e)
	if !trims || format != "" || !isNumber(e.Type()) {
		value = b.standardCast(value, b.statedType(e), function.Assignment, at)
	}
	_, err := phrase.Compile(format, value.Type())
	check(err, at)
	if value.Type().Is(types.Numeric) && b.Reuse != nil {
		b.eachSlot(value, func(s *Slot) { s.exact = true }) // Its digits decide the width.
	}
	return b.apply(function.Formatted, at, value, text(format), boolean(trims))
}
