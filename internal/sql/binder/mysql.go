package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has MySQL's values: its conversions, its arithmetic and its truth.

// The letters are for a string, a number, a count, 64 bits, a date with or without a time, and a time.
var mysqlConversions = conversions{
	's': (*Binder).mysqlText, 'n': (*Binder).mysqlNumber, 'd': (*Binder).mysqlDate, 't': (*Binder).mysqlTime,
	'i': func(b *Binder, e plan.Expr, at ast.Node) plan.Expr {
		if !isUntyped(e) || b.isText(e) {
			e = b.mysqlNumber(e, at)
		}
		return b.convert(e, intType, at)
	},
	'b': (*Binder).mysqlBits, comparedDate: (*Binder).mysqlComparedDate,
}

// quotientPlaces is how many places a division adds to those of its dividend.
const quotientPlaces = 4

func init() {
	mysqlConversions.compareLoosely(mysql)
	mysql.onOperands("sum avg stddev_pop stddev_samp var_pop var_samp", func(b *Binder, args []plan.Expr, at ast.Node) {
		mysqlConversions.apply(b, "n", args, at)
	})
	for _, op := range []string{"+", "-", "*", "/"} {
		mysql.onCall(op, mysqlArithmetic(op))
	}
	mysql.onCall("div", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if mysqlConversions.apply(b, "n", args, at); args[0].Type().IsInteger() && args[1].Type().IsInteger() {
			return b.apply("/", at, b.widened(args[0], at), b.unlessZero(args[1], at))
		}
		return wholeQuotient(b, args, at)
	}))
	mysql.onCall("% mod", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		mysqlConversions.apply(b, "n", args, at)
		return b.apply("%", at, b.unlessFloat(args[0], at), b.unlessZero(b.unlessFloat(args[1], at), at))
	}))
	mysql.onSyntax("avg", func(b *Binder, e *ast.Call, s *scope) plan.Expr {
		mean := b.standardCall(e, s)
		for level := s; level != nil && mean.Type().Is(types.Numeric); level = level.parent {
			if level.block == nil {
				continue
			}
			for _, m := range slices.Concat(level.block.aggregates, level.block.windows) {
				if mean == plan.Expr(m.Column) {
					return b.shownWith(mean, int(m.Args[0].Type().Scale)+quotientPlaces, e)
				}
			}
		}
		return mean
	})
	mysql.onCast(mysqlCast)
	mysql.onCommon(func(b *Binder, exprs []plan.Expr, what string, at ast.Node) {
		switch {
		case !slices.Contains([]string{"CASE", "COALESCE", "IF", "IFNULL", "NVL", "UNION", "INTERSECT", "EXCEPT"}, what):
		case slices.ContainsFunc(exprs, b.isText):
			mysqlConversions.apply(b, "s", exprs, at)
		case hasType(exprs, isDated) && hasType(exprs, isNumber):
			mysqlConversions.apply(b, "s", exprs, at)
		case hasType(exprs, isBool) && hasType(exprs, isNumber):
			mysqlConversions.apply(b, "n", exprs, at)
		}
	})
}

var (
	wholeQuotient = formula("div(a::numeric, nullif(b::numeric, 0))::int8")
	// leadingNumber is the number with which a string starts, as a string.
	leadingNumber = formula(`coalesce(substring(a::text, '^\s*([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)'), left('0' || a, 1))`)
	dateDigits    = formula("to_char(a::timestamp, 'YYYYMMDD')::int8")
	momentDigits  = formula("to_char(a, 'YYYYMMDDHH24MISS')::int8")
	timeDigits    = formula("to_char(a::interval, 'HH24MISS')::int8")
	signedBits    = formula("(CASE WHEN a > 9223372036854775807 THEN a - 18446744073709551616 ELSE a END)::int8")
)

func (b *Binder) mysqlText(e plan.Expr, at ast.Node) plan.Expr {
	switch t := e.Type(); {
	case isBool(t):
		return b.mysqlText(b.mysqlNumber(e, at), at)
	case t.Is(types.Char):
		t.Kind = types.Varchar
		return b.convert(e, t, at)
	case isNumber(t), isDated(t), t.Is(types.Time), t.Is(types.Interval), t.Is(types.JSONB), t.Is(types.UUID):
		return b.standardCast(e, textType, function.Explicit, at)
	}
	return b.typed(e, textType)
}

// mysqlNumber takes a string for the number that it starts with, a condition for 1 or 0, and a date for its digits.
func (b *Binder) mysqlNumber(e plan.Expr, at ast.Node) plan.Expr {
	switch t := e.Type(); {
	case isBool(t):
		return b.standardCast(e, intType, function.Explicit, at)
	case choicesOf(e) != nil:
		return b.placeOfChoice(e)
	case t.Is(types.Time):
		return timeDigits(b, []plan.Expr{e}, at)
	case b.isWrittenInteger(e, 64):
		return b.typed(e, bigintType)
	case b.isText(e), t.Is(types.JSONB):
		return b.standardCast(b.numberText(e, at), floatType, function.Explicit, at)
	case t.Is(types.Date):
		return dateDigits(b, []plan.Expr{e}, at)
	case isDated(t):
		return momentDigits(b, []plan.Expr{e}, at)
	}
	return b.typed(e, bareType)
}

func (b *Binder) numberText(e plan.Expr, at ast.Node) plan.Expr {
	if e.Type().Is(types.JSONB) {
		e = jsonText(b, []plan.Expr{e}, at)
	}
	return b.constantOf(leadingNumber(b, []plan.Expr{e}, at))
}

func (b *Binder) mysqlBits(e plan.Expr, at ast.Node) plan.Expr {
	if e = b.mysqlNumber(e, at); e.Type().Is(types.Numeric) {
		return signedBits(b, []plan.Expr{e}, at)
	}
	return b.convert(e, bigintType, at)
}

func (b *Binder) unlessZero(e plan.Expr, at ast.Node) plan.Expr {
	if !isNumber(e.Type()) {
		return e
	}
	return b.apply("nullif", at, e, b.convert(integer(0), e.Type(), at))
}

func (b *Binder) unlessFloat(e plan.Expr, at ast.Node) plan.Expr {
	if e.Type().IsFloat() {
		return b.convert(e, bareType, at)
	}
	return e
}

// shownWith rounds a quotient, or what is made of one, to the places that it is seen with. Further arithmetic goes on from all its digits.
func (b *Binder) shownWith(e plan.Expr, places int, at ast.Node) plan.Expr {
	t := e.Type()
	if !t.Is(types.Numeric) || int(t.Scale) <= places {
		return e
	}
	rounding, err := function.Cast(t, types.Decimal(int(t.Precision-t.Scale)+1+places, places, types.Derived), function.Explicit)
	check(err, at)
	return &plan.Call{Call: rounding, Args: []plan.Expr{e}}
}

// unrounded is the inverse of [Binder.shownWith].
func unrounded(e plan.Expr) plan.Expr {
	if inner, t := plan.CastFrom(e), e.Type(); inner != nil && t.Is(types.Numeric) && t.Form == types.Derived && inner.Type().Scale > t.Scale {
		return inner
	}
	return e
}

func mysqlArithmetic(op string) callRule {
	return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if hasType(args, func(t types.Type) bool { return t.Is(types.Interval) || t.Array }) {
			return b.mysqlDateSum(op, args, at)
		}
		places := 0
		for i, arg := range args {
			arg = b.widened(b.mysqlNumber(arg, at), at)
			switch own := int(arg.Type().Scale); {
			case op == "/" && i == 0:
				places = own + quotientPlaces
			case op == "*":
				places += own
			case op != "/":
				places = max(places, own)
			}
			args[i] = unrounded(arg)
		}
		if op == "/" {
			args[0], args[1] = b.asExact(args[0], types.Derived, at), b.unlessZero(args[1], at)
		}
		return b.shownWith(b.apply(op, at, args...), places, at)
	}
}

func mysqlCast(b *Binder, e plan.Expr, to types.Type, context function.Context, at ast.Node) plan.Expr {
	switch t := e.Type(); {
	case isBool(t) && (isNumber(to) || to.IsString()):
		return b.standardCast(b.mysqlNumber(e, at), to, context, at)
	case isNumber(t) && isBool(to):
		return b.truth(e, at)
	case to.Is(types.Numeric) && (to.Form == types.Declared || to.Scale > t.Scale), to.IsFloat():
		if all := unrounded(e); all != e {
			return b.standardCast(all, to, context, at)
		}
	case to.Is(types.Bytea) && b.isText(e):
		return b.apply("convert_to", at, e, text("UTF8"))
	case t.Is(types.Bytea) && to.IsString():
		return b.standardCast(b.apply("convert_from", at, e, text("UTF8")), to, context, at)
	case t.Is(types.Interval) && to == t:
		span, _ := plainSpan(e)
		return span
	case t.IsInteger() && isDated(to):
		return b.standardCast(b.mysqlDate(e, at), to, context, at)
	}
	return nil
}

// truth makes a condition of a number or a string, where the dialect does.
func (b *Binder) truth(e plan.Expr, at ast.Node) plan.Expr {
	if b.Dialect != dialect.MySQL || !isNumber(e.Type()) && !isDated(e.Type()) && !b.isText(e) {
		return e
	}
	return b.apply("<>", at, b.mysqlNumber(e, at), integer(0))
}

// asShown gives a query's conditions as 1 and 0, and its char(n) without their blanks, where the dialect does.
func (b *Binder) asShown(r relation) relation {
	if b.Dialect != dialect.MySQL {
		return r
	}
	r.outputs = slices.Clone(r.outputs)
	for i, e := range r.outputs {
		if t := e.Type(); isBool(t) {
			r.outputs[i] = b.mysqlNumber(e, nil)
		} else if t.Is(types.Char) {
			r.outputs[i] = b.mysqlText(e, nil)
		}
	}
	return r
}
