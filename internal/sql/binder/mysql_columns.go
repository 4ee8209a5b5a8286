package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has MySQL's ENUM, and what its columns make of the values that they are given.

var (
	placeAmong    = formula("array_position(b, a)")
	choiceAt      = formula("coalesce(b[a], a::text)")
	choiceSpelled = formula("coalesce(b[array_position(b, a)], a)")
	timeOfDay     = formula("a::text::time") // A cast would drop the days.
)

func choicesOf(e plan.Expr) []string {
	if column, ok := e.(*plan.Column); ok {
		return column.Choices
	}
	return nil
}

func choiceArray(choices []string, t types.Type) plan.Expr {
	values := make([]types.Value, len(choices))
	for i, choice := range choices {
		values[i] = types.NewString(choice)
	}
	return &plan.Const{Of: t.ArrayOf(), Value: types.NewArray(values)}
}

// placeOfChoice returns the number that an ENUM's value has, and any other expression as it is.
func (b *Binder) placeOfChoice(e plan.Expr) plan.Expr {
	if choicesOf(e) == nil || b.Dialect != dialect.MySQL {
		return e
	}
	return placeAmong(b, []plan.Expr{e, choiceArray(choicesOf(e), e.Type())}, nil)
}

// byChoices makes, in place, each ENUM sort by its list.
func (b *Binder) byChoices(keys []plan.SortKey) []plan.SortKey {
	for i, key := range keys {
		keys[i].Expr = b.placeOfChoice(key.Expr)
	}
	return keys
}

// mysqlStored prepares a value for a column. What is no date is an error there, and not NULL.
func (b *Binder) mysqlStored(e plan.Expr, c schema.Column, at ast.Node) plan.Expr {
	switch t := e.Type(); {
	case b.Dialect != dialect.MySQL:
	case c.Choices != nil && t.IsInteger():
		return choiceAt(b, []plan.Expr{b.convert(e, intType, at), choiceArray(c.Choices, c.Type)}, at)
	case c.Choices != nil:
		return choiceSpelled(b, []plan.Expr{b.convert(e, c.Type, at), choiceArray(c.Choices, c.Type)}, at)
	case (c.Type.Is(types.Date) || c.Type.Is(types.Timestamp)) && (b.isText(e) || t.IsInteger()):
		return b.apply(function.NeedMoment, at, b.mysqlText(e, at))
	case c.Type.Is(types.Time) && t.Is(types.Interval):
		return timeOfDay(b, []plan.Expr{e}, at)
	case isNumber(c.Type):
		return b.placeOfChoice(e)
	}
	return e
}
