package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has Teradata's arithmetic on numbers, and the types of its totals.

func init() {
	for _, op := range []string{"+", "-", "*", "/", "%"} {
		teradata.onCall(op, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr { return b.teradataArithmetic(op, args, at) })
	}
	teradata.onCall("mod", taking(2, 2, func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr { return b.teradataArithmetic("%", args, at) }))
	teradata.onOperands("^ power sqrt exp ln log10", func(b *Binder, args []plan.Expr, at ast.Node) {
		for i, arg := range args {
			if t := arg.Type(); isDecimal(t) || isCharacters(t) {
				args[i] = b.convert(arg, floatType, at)
			}
		}
	})
	teradata.onCall("log", taking(1, 1, calling("log10")))
	for _, name := range []string{"round", "trunc", "ceil", "ceiling", "floor"} {
		teradata.onCall(name, taking(1, 2, keepingType(name)))
	}
	teradata.onOperands("sum avg", func(b *Binder, args []plan.Expr, at ast.Node) {
		if len(args) == 1 {
			args[0] = b.asOperand(args[0], at)
		}
	})
	teradata.onOperands("stddev_pop stddev_samp var_pop var_samp", func(b *Binder, args []plan.Expr, at ast.Node) {
		if len(args) == 1 {
			args[0] = b.convert(args[0], floatType, at)
		}
	})
	teradata.onSyntax("sum", (*Binder).teradataSum)
	teradata.onSyntax("avg", (*Binder).teradataAverage)
	teradata.onSyntax("min max", (*Binder).teradataExtreme)
	teradata.onSyntax("count row_number rank dense_rank", func(b *Binder, e *ast.Call, s *scope) plan.Expr {
		count := b.standardCall(e, s)
		b.setLabel(count, label{stated: intType})
		return count
	})
}

// isDecimal tells DECIMAL from NUMBER, whose point floats.
func isDecimal(t types.Type) bool { return t.Is(types.Numeric) && t.Form != types.Trimmed }

// asOperand converts a value for arithmetic: a string to a float, and a date or a small integer to an integer.
func (b *Binder) asOperand(e plan.Expr, at ast.Node) plan.Expr {
	_, isString := b.writtenString(e)
	switch t := e.Type(); {
	case isString, isCharacters(t):
		return b.convert(e, floatType, at)
	case t.Is(types.Date), t.Is(types.Int2):
		return b.convert(e, intType, at)
	}
	return b.unlabelled(e)
}

func (b *Binder) teradataArithmetic(op string, args []plan.Expr, at ast.Node) plan.Expr {
	if result := b.timeArithmetic(op, args, at); result != nil {
		return result
	}
	if hasType(args, func(t types.Type) bool {
		return !t.Is(types.Unknown) && !isNumber(t) && !isCharacters(t) && !t.Is(types.Date)
	}) {
		return nil
	}
	operands := make([]plan.Expr, len(args))
	for i, arg := range args {
		operands[i] = b.asOperand(arg, at)
	}
	if len(args) == 1 {
		return b.apply(op, at, b.typed(operands[0], intType))
	}
	for i := range operands { // What is left untyped is NULL or a parameter.
		if other := operands[1-i]; !isUntyped(other) || b.example(other) != nil {
			operands[i] = b.typed(operands[i], typeOrInteger(other.Type()))
		}
	}
	x, y := operands[0].Type(), operands[1].Type()
	switch exact := isExact(x) && isExact(y) && x.Form != types.Trimmed && y.Form != types.Trimmed; {
	case op == "%" && (x.IsFloat() || y.IsFloat()):
		return b.convert(b.apply(op, at, b.convert(operands[0], bareType, at), b.convert(operands[1], bareType, at)), floatType, at)
	case !exact || x.IsInteger() && y.IsInteger():
		return b.apply(op, at, operands...)
	case op == "/":
		return b.apply(function.DivideEven, at, operands...)
	}
	call, places := b.resolve(op, operands, nil, at), max(x.Scale, y.Scale)
	if op == "*" {
		places = x.Scale + y.Scale
	}
	if places <= types.MaxPrecision { // Teradata overflows rather than give up places.
		call.Result.Scale = places
	}
	return b.fold(call)
}

func typeOrInteger(t types.Type) types.Type {
	if t.Is(types.Unknown) {
		return intType
	}
	return t
}

// keepingType is the rule for a function that rounds a number, whose result has its argument's type and places.
func keepingType(name string) callRule {
	return func(b *Binder, args []plan.Expr, at ast.Node) plan.Expr {
		if isDated(args[0].Type()) || isUntyped(args[0]) {
			return nil
		}
		args = slices.Clone(args)
		if args[0] = b.asOperand(args[0], at); len(args) == 2 {
			args[1] = b.convert(args[1], intType, at)
		}
		t := args[0].Type()
		switch {
		case t.IsFloat() && (name == "round" || len(args) == 2):
			args[0] = b.convert(args[0], bareType, at)
		case t.IsInteger():
			args[0] = b.standardCast(args[0], bareType, function.Implicit, at)
		case isDecimal(t):
			t = types.Decimal(min(int(t.Precision)+1, types.MaxPrecision), int(t.Scale), types.Derived)
		default:
			return b.apply(name, at, args...)
		}
		return b.standardCast(b.apply(name, at, args...), t, function.Assignment, at)
	}
}

// measured binds an aggregate or a window function, and also returns its first argument, if it has one.
func (b *Binder) measured(e *ast.Call, s *scope) (result, argument plan.Expr) {
	result = b.standardCall(e, s)
	for level := s; level != nil; level = level.parent {
		if level.block == nil {
			continue
		}
		for _, m := range slices.Concat(level.block.aggregates, level.block.windows) {
			if result == plan.Expr(m.Column) && len(m.Args) > 0 {
				return result, m.Args[0]
			}
		}
	}
	return result, &plan.Const{}
}

func (b *Binder) teradataSum(e *ast.Call, s *scope) plan.Expr {
	switch sum, argument := b.measured(e, s); {
	case argument.Type().IsInteger():
		return b.convert(sum, argument.Type(), e)
	case hasFields(argument.Type()):
		return b.convert(sum, roomiest(argument.Type()), e)
	default:
		return sum
	}
}

// teradataAverage divides an exact sum, so that the float does not depend on the order of the rows.
func (b *Binder) teradataAverage(e *ast.Call, s *scope) plan.Expr {
	if len(e.Args) != 1 {
		return nil
	}
	sum, argument := b.measured(renamedCall(e, "sum"), s)
	count := b.standardCall(renamedCall(e, "count"), s)
	switch t := argument.Type(); {
	case t.IsInteger() || isDecimal(t):
		sum = b.convert(sum, floatType, e)
	case hasFields(t):
		sum = b.convert(sum, roomiest(t), e)
	}
	return b.written("/", e, sum, count)
}

// teradataExtreme keeps its argument's type and format.
func (b *Binder) teradataExtreme(e *ast.Call, s *scope) plan.Expr {
	result, argument := b.measured(e, s)
	if t := argument.Type(); hasLayout(t) && t != result.Type() && !t.Is(types.Numeric) {
		result = b.convert(result, t, e)
	}
	return b.withAttributes(result, b.formatOf(argument), &ast.Cast{Pos: e.Pos})
}
