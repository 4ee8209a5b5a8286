package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file binds TO_CHAR and its inverses for Teradata and Oracle, which share their format models.

func init() {
	for _, r := range []*rules{teradata, oracle} {
		r.onCall("to_char", taking(1, 2, (*Binder).textByModel))
		r.onCall("to_number", taking(1, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			if isNumber(args[0].Type()) && len(args) == 1 {
				return b.convert(args[0], bareType, at)
			}
			model := append(args, text(function.ShortestModel))[1]
			return b.apply(function.ModelNumber, at, b.convert(args[0], textType, at), model, boolean(b.Dialect.Teradata()))
		}))
		r.onCall("to_date", taking(1, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			if b.Dialect == dialect.Oracle {
				return b.timeByModel(function.ModelTimestamp, types.Type{Kind: types.Timestamp, SecondDigits: 1}, args, at)
			}
			return b.timeByModel(function.ModelTimestamp, dateType, args, at)
		}))
		r.onCall("to_timestamp", taking(1, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			t := types.Type{Kind: types.Timestamp, SecondDigits: 7}
			if len(args) == 1 && isNumber(args[0].Type()) { // Seconds since 1970.
				return b.convert(b.apply("timezone", at, text("UTC"), b.apply("to_timestamp", at, args[0])), t, at)
			}
			return b.timeByModel(function.ModelTimestamp, t, args, at)
		}))
		r.onCall("to_timestamp_tz", taking(1, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
			return b.timeByModel(function.ModelTimestamptz, types.Of(types.Timestamptz), args, at)
		}))
	}
}

func (b *Binder) textByModel(args []plan.Expr, at ast.Node) plan.Expr {
	value := args[0]
	switch t := value.Type(); {
	case len(args) == 1 && isNumber(t):
		args = append(args, text(function.ShortestModel))
	case len(args) == 1 && t.Is(types.Date) && b.Dialect.Teradata():
		args = append(args, text("YYYY/MM/DD"))
	case len(args) == 1:
		return b.convert(value, textType, at)
	case t.Is(types.Interval):
		return b.apply("to_char", at, args...)
	case t.Is(types.Time):
		epoch := &plan.Const{Of: dateType, Value: types.NewInt(0)}
		value = b.yielding(types.Type{Kind: types.Timestamp, SecondDigits: t.SecondDigits}, "+", at, epoch, value)
	case !isDated(t) && !isNumber(t):
		value = b.convert(value, bareType, at)
	}
	if value.Type().IsInteger() {
		value = b.standardCast(value, bareType, function.Implicit, at)
	}
	return b.apply(function.ModelText, at, value, args[1])
}

func (b *Binder) timeByModel(entry string, to types.Type, args []plan.Expr, at ast.Node) plan.Expr {
	if len(args) == 1 {
		return b.cast(args[0], to, function.Explicit, at)
	}
	value := b.convert(args[0], textType, at)
	if to.SecondDigits > 0 {
		return b.yielding(to, entry, at, value, args[1])
	}
	return b.convert(b.apply(entry, at, value, args[1]), to, at)
}
