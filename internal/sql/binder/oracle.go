package binder

import (
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser/pseudo"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has Oracle's values: its conversions, its arithmetic and its empty string.

// The letters are for a string, a number, a count and a date.
var oracleConversions = conversions{
	's': (*Binder).oracleText, 'n': (*Binder).oracleNumber, 'd': (*Binder).oracleDate, comparedDate: (*Binder).oracleDate,
	'i': func(b *Binder, e plan.Expr, at ast.Node) plan.Expr {
		return b.wholeNumber(b.oracleNumber(e, at), at)
	},
}

func init() {
	oracle.onCall("(+)", func(_ *Binder, _ []plan.Expr, at ast.Node) plan.Expr {
		panic(errorAt(at, sqlerr.SyntaxError, "(+) can stand only in the WHERE of a query"))
	})
	oracle.onCommon(func(b *Binder, exprs []plan.Expr, what string, at ast.Node) {
		if (what == "GREATEST" || what == "LEAST") && b.isText(exprs[0]) && hasType(exprs, isNumber) { // The first value decides the type.
			oracleConversions.apply(b, "s", exprs, at)
		}
	})
	oracleConversions.compareLoosely(oracle)
	oracle.onOperands("sum avg", func(b *Binder, args []plan.Expr, at ast.Node) {
		oracleConversions.apply(b, "n", args, at)
	})
	oracle.onCall("+", oracleSum("+"))
	oracle.onCall("-", oracleSum("-"))
	oracle.onCall("*", func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if product := b.multipleOfDays(args, at); product != nil {
			return product
		}
		if hasType(args, func(t types.Type) bool { return t.Is(types.Int8) }) && !hasType(args, isInterval) {
			args[0] = b.asExact(args[0], types.Trimmed, at)
		}
		return b.apply("*", at, b.oracleOperands(args, at)...)
	})
	oracle.onCall("/", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		args = b.oracleOperands(args, at)
		return b.apply("/", at, b.asExact(args[0], types.Trimmed, at), args[1])
	}))
	oracle.onCall("|| concat", taking(1, math.MaxInt, (*Binder).oracleConcatenation))
	oracle.onCast(func(b *Binder, e plan.Expr, to types.Type, context function.Context, at ast.Node) plan.Expr {
		if t := e.Type(); to.IsString() && isNumber(t) && (t.Scale > 0 || to.Length > 0 && context == function.Explicit) { // No digit may be cut.
			return b.standardCast(b.oracleText(e, at), to, min(context, function.Assignment), at)
		}
		return nil
	})
	oracle.onCommon(func(b *Binder, exprs []plan.Expr, what string, at ast.Node) {
		if what != "NVL" && what != "NVL2" && what != "DECODE" {
			return
		}
		first := slices.IndexFunc(exprs, func(e plan.Expr) bool { return b.isText(e) || !isUntyped(e) })
		if first >= 0 && b.isText(exprs[first]) { // The first value decides the type.
			oracleConversions.apply(b, "s", exprs, at)
		} else {
			oracleConversions.meet(b, exprs, at)
		}
	})
}

var shortestDigits = formula(`regexp_replace(trim_scale(a)::text, '^(-?)0\.', '\1.')`)

// oracleText spells a number without zeros at either end, and a char(n) with its blanks.
func (b *Binder) oracleText(e plan.Expr, at ast.Node) plan.Expr {
	switch t := e.Type(); {
	case t.Is(types.Char) && t.Length > 0:
		return b.standardCast(b.padded(e), textType, function.Assignment, at)
	case t.Is(types.Numeric) && t.Scale > 0:
		return shortestDigits(b, []plan.Expr{e}, at)
	case isNumber(t), isDated(t), t.Is(types.Interval):
		return b.standardCast(e, textType, function.Explicit, at)
	}
	return b.typed(e, textType)
}

func (b *Binder) oracleNumber(e plan.Expr, at ast.Node) plan.Expr {
	if e.Type().IsString() {
		return b.standardCast(e, bareType, function.Explicit, at)
	}
	return b.typed(e, bareType)
}

func (b *Binder) oracleDate(e plan.Expr, at ast.Node) plan.Expr {
	if isUntyped(e) || e.Type().IsString() || e.Type().Is(types.Date) {
		return b.standardCast(e, timestampType, function.Explicit, at)
	}
	return e
}

// isOracleDate tells a DATE from a TIMESTAMP, which always states its places.
func isOracleDate(t types.Type) bool {
	return t.Is(types.Date) || t.Is(types.Timestamp) && t.SecondDigits <= 1
}

func (b *Binder) oracleOperands(args []plan.Expr, at ast.Node) []plan.Expr {
	if hasType(args, func(t types.Type) bool { return !isNumber(t) && !t.IsString() && !t.Is(types.Unknown) }) {
		return args
	}
	for i, arg := range args {
		args[i] = b.widened(b.oracleNumber(arg, at), at)
	}
	return args
}

var (
	secondsBetween = formula("extract(epoch FROM a - b)::int8")
	secondsOfDays  = formula("round(a::float8 * 86400)::int8")
	daysOfSeconds  = formula("trim_scale(a::numeric / 86400)")
	daysLater      = formula("(date_trunc('second', a::timestamp) + round(b::float8 * 86400) * interval '1 second')::timestamp(0)")
)

func (b *Binder) daysBetween(later, earlier plan.Expr, at ast.Node) plan.Expr {
	days := daysOfSeconds(b, []plan.Expr{secondsBetween(b, []plan.Expr{later, earlier}, at)}, at)
	b.setLabel(days, label{seconds: secondsOfDays(b, []plan.Expr{days}, at)}) // They are made of the days, which may be a key of GROUP BY.
	return days
}

// multipleOfDays multiplies before it divides, so that (a - b) * 24 is a whole number of hours. It returns nil for other products.
func (b *Binder) multipleOfDays(args []plan.Expr, at ast.Node) plan.Expr {
	for i, arg := range args {
		if seconds := b.labels[arg].seconds; seconds != nil && args[1-i].Type().Is(types.Int4) {
			seconds = b.apply("*", at, seconds, args[1-i])
			product := daysOfSeconds(b, []plan.Expr{seconds}, at)
			b.setLabel(product, label{seconds: seconds})
			return product
		}
	}
	return nil
}

// outerLevel binds LEVEL in a subquery of a hierarchical query, or returns nil.
func (b *Binder) outerLevel(ref *ast.ColumnRef, s *scope) plan.Expr {
	if b.Dialect != dialect.Oracle || pseudo.Bare(ref) != "level" || !s.hasTable(pseudo.LevelTable) {
		return nil
	}
	return s.column(&ast.ColumnRef{Name: ast.Name{Pos: ref.Pos, Parts: []string{pseudo.LevelTable, "level"}}})
}

// oracleSum counts in days where a date meets a number or another date.
func oracleSum(op string) callRule {
	return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if len(args) == 1 || !hasType(args, isDated) {
			return b.apply(op, at, b.oracleOperands(args, at)...)
		}
		date, other := args[0], args[1]
		if op == "+" && !isDated(date.Type()) {
			date, other = other, date
		}
		if isUntyped(other) || other.Type().IsString() {
			other = b.oracleNumber(other, at)
		}
		switch t := other.Type(); {
		case !isDated(date.Type()):
			return nil
		case isNumber(t) && op == "-":
			return daysLater(b, []plan.Expr{date, b.apply("-", at, other)}, at)
		case isNumber(t):
			return daysLater(b, []plan.Expr{date, other}, at)
		case op == "-" && isOracleDate(date.Type()) && isOracleDate(t):
			return b.daysBetween(b.oracleDate(date, at), b.oracleDate(other, at), at)
		case t.Is(types.Interval) && !isOracleDate(date.Type()):
			return b.likeTime(b.apply(op, at, date, other), date.Type(), at)
		}
		return nil
	}
}

// emptyAsNull makes NULL of a string that has no characters.
func (b *Binder) emptyAsNull(e plan.Expr, at ast.Node) plan.Expr {
	if !e.Type().IsString() {
		return e
	}
	return emptyAsNull(b, []plan.Expr{e}, at)
}

// Under some collations a blank would equal the empty string.
var emptyAsNull = formula(`nullif(a::text COLLATE "C", '')`)

// oracleConcatenation takes NULL for the empty string.
func (b *Binder) oracleConcatenation(args []plan.Expr, at ast.Node) plan.Expr {
	if hasType(args, func(t types.Type) bool { return t.Array || t.Is(types.JSONB) || t.Is(types.Bytea) }) {
		return nil
	}
	if len(args) == 1 {
		return b.convert(b.oracleText(args[0], at), textType, at)
	}
	joined := b.orEmpty(b.oracleText(args[0], at), at)
	for _, arg := range args[1:] {
		joined = b.apply("||", at, joined, b.orEmpty(b.oracleText(arg, at), at))
	}
	return b.apply("nullif", at, joined, text(""))
}

// loadEmptyAsNull has a load store NULL for each empty string, before any generated column reads it.
func (b *Binder) loadEmptyAsNull(load *plan.Load) {
	if b.Dialect != dialect.Oracle {
		return
	}
	row, stored := load.Target.Row, map[plan.Expr]plan.Expr{}
	for _, place := range load.Supplied {
		if c := row[place]; c.Of.Collatable() && !c.Of.Array {
			stored[c] = b.convert(b.emptyAsNull(c, nil), c.Of, nil)
		}
	}
	if len(stored) > 0 && load.Generated == nil {
		load.Generated = make([]plan.Expr, len(row))
	}
	for place, value := range load.Generated {
		if load.Generated[place] = stored[row[place]]; value != nil {
			load.Generated[place] = plan.Replace(value, func(e plan.Expr) plan.Expr { return stored[e] })
		}
	}
}

// daysAsInterval takes a number for days, where it is Oracle's offset of a window that is ordered by a date.
func (b *Binder) daysAsInterval(offset plan.Expr, over *plan.Over, at ast.Node) plan.Expr {
	if b.Dialect != dialect.Oracle || len(over.OrderBy) != 1 || !isDated(over.OrderBy[0].Expr.Type()) || !isNumber(offset.Type()) {
		return offset
	}
	return b.apply("numtodsinterval", at, offset, text("day"))
}
