package binder

import (
	"cmp"
	"math"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/function/phrase"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file follows the FORMAT and the TITLE of Teradata's values, and applies them to a result in field mode.

// label is what is known of an expression besides its value. A column carries its own format and title.
type label struct {
	seconds plan.Expr // Of a difference of dates, which counts days.
	format  string
	title   *string
	// value is set if the expression is a cast that does nothing, and only gives the label an address of its own.
	value plan.Expr
	// stated, if set, is the narrower type that Teradata gives the value, and by which it is laid out.
	stated types.Type
}

func (b *Binder) setLabel(e plan.Expr, l label) {
	if b.labels == nil {
		b.labels = map[plan.Expr]label{}
	}
	b.labels[e] = l
}

func (b *Binder) formatOf(e plan.Expr) string {
	if column, ok := e.(*plan.Column); ok {
		return column.Format
	}
	return b.labels[e].format
}

func (b *Binder) titleOf(e plan.Expr) *string {
	if column, ok := e.(*plan.Column); ok {
		return column.Title
	}
	return b.labels[e].title
}

// unlabelled returns the expression that indexes and GROUP BY know.
func (b *Binder) unlabelled(e plan.Expr) plan.Expr {
	if value := b.labels[e].value; value != nil {
		return value
	}
	return e
}

// withAttributes gives the result of a cast a format, and any title that the cast states.
func (b *Binder) withAttributes(value plan.Expr, format string, e *ast.Cast) plan.Expr {
	l := label{format: format, title: cmp.Or(e.Title, b.titleOf(value))}
	isNarrower := b.isIntegerLiteral(value) || b.labels[value].stated != types.Type{}
	retypes := isNarrower && e.Type.Name != "" && e.Pos != e.Type.Pos
	if l.format == b.formatOf(value) && l.title == b.titleOf(value) && !retypes {
		return value
	}
	if isNarrower && !retypes {
		l.stated = b.statedType(value)
	}
	if value = b.typed(b.unlabelled(value), textType); format != "" {
		_, err := phrase.Compile(format, value.Type())
		check(err, e)
	}
	if constant, ok := value.(*plan.Const); ok {
		value = &plan.Const{Of: constant.Of, Value: constant.Value}
	} else {
		relabel, err := function.Cast(value.Type(), value.Type(), function.Assignment)
		check(err, e)
		l.value, value = value, &plan.Call{Call: relabel, Args: []plan.Expr{value}}
	}
	b.setLabel(value, l)
	return value
}

// dropLabels leaves in fields only their values.
func (b *Binder) dropLabels(fields []field) {
	for i := 0; i < len(fields) && b.labels != nil; i++ {
		fields[i].expr = b.unlabelled(fields[i].expr)
	}
}

// passLabels gives the output of a select list the format and the title of its item. An alias replaces a column's title.
func (b *Binder) passLabels(output plan.Expr, item field) {
	column, ok := output.(*plan.Column)
	if !ok {
		return
	}
	column.Format, column.Title, column.Choices = b.formatOf(item.expr), b.titleOf(item.expr), choicesOf(item.expr)
	if ref, plain := item.written.(*ast.ColumnRef); plain && ref.Last() != item.name {
		column.Title = nil
	}
	if stated := b.labels[item.expr].stated; stated == intType {
		b.setLabel(column, label{stated: stated})
	}
}

// declareLabels leaves those of a view's column alone, unless others are stated.
func declareLabels(e plan.Expr, declared *schema.Column) {
	if column, ok := e.(*plan.Column); ok {
		if column.Format = cmp.Or(declared.Format, column.Format); declared.Title != "" {
			column.Title = &declared.Title
		}
	}
}

// teradataNumber binds a numeric literal. One with an exponent is a float.
func (b *Binder) teradataNumber(e *ast.Literal) plan.Expr {
	if f, err := strconv.ParseFloat(e.Text, 64); err == nil && isScientific(e.Text) {
		return &plan.Const{Of: floatType, Value: types.NewFloat(f)}
	}
	bound := b.liftedLiteral(e)
	b.example(bound).Position = e.Position()
	return b.onlyPlain(bound)
}

func (b *Binder) isIntegerLiteral(e plan.Expr) bool {
	constant := b.example(e)
	return constant != nil && constant.Position > 0 && constant.Of == intType && constant.Of == e.Type() && b.Dialect.Teradata()
}

// statedType is e's type as Teradata has it: a literal is the smallest integer that holds it.
func (b *Binder) statedType(e plan.Expr) types.Type {
	if stated := b.labels[e].stated; stated != (types.Type{}) {
		b.pin(e)
		return stated
	}
	if !b.isIntegerLiteral(e) {
		return e.Type()
	}
	b.pin(e)
	switch n := b.example(e).Value.Int(); {
	case n >= math.MinInt8 && n <= math.MaxInt8:
		return types.ByteInt
	case n >= math.MinInt16 && n <= math.MaxInt16:
		return types.Of(types.Int2)
	}
	return intType
}

// readByColumn converts a string by the format of the column that is to hold it. Every column rounds a number.
func (b *Binder) readByColumn(e plan.Expr, c schema.Column, at ast.Node) plan.Expr {
	switch {
	case !b.Dialect.Teradata():
	case (c.Format != "" || c.Type.RefusesRounding()) && hasLayout(c.Type) && (isUntyped(e) || isCharacters(e.Type())):
		return b.textAs(e, c.Type, c.Format, at)
	case c.Type.RefusesRounding() && isNumber(e.Type()):
		return b.convert(e, c.Type, at)
	}
	return e
}

// inFieldMode lays a statement's result out for a report, if the caller asks for that.
func (b *Binder) inFieldMode(q *plan.Query) (err error) {
	if !b.Dialect.Teradata() {
		return nil
	}
	defer catch(&err)
	var outputs []plan.Expr
	for i, c := range q.Columns {
		if c.Format == "" && c.Title == nil && !hasFields(c.Of) {
			continue
		}
		if !b.caller(nil).FieldMode {
			return nil
		}
		if c.Title != nil {
			q.Names[i] = cmp.Or(*c.Title, "?column?")
		}
		if c.Format != "" || hasFields(c.Of) {
			if outputs == nil {
				outputs = asExprs(q.Columns)
			}
			outputs[i], q.Origins[i] = b.laidOutBy(c, c.Format, false, nil), plan.Origin{}
		}
	}
	if outputs != nil {
		q.Branch = b.project(q.Input, outputs)
	}
	return nil
}
