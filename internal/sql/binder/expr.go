package binder

import (
	"math"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (b *Binder) expr(e ast.Expr, s *scope) plan.Expr {
	switch e := e.(type) {
	case *ast.Literal:
		if e.Kind == ast.NumberLiteral && b.Dialect.Teradata() {
			return b.teradataNumber(e)
		} else if e.Kind == ast.NumberLiteral && b.Dialect == dialect.MySQL && isScientific(e.Text) {
			return b.convert(literal(e), floatType, e)
		}
		return b.liftedLiteral(e)
	case *ast.Enclosed:
		return b.enclosed(e, s)
	case *ast.Param:
		return b.param(e)
	case *ast.ColumnRef:
		return b.columnOrVariable(e, s)
	case *ast.RangeN, *ast.CaseN, *selection:
		return b.partitionCall(e, s)
	case *ast.Operator:
		return b.operator(e, s)
	case *ast.Is:
		return negateIf(e.Not, b.is(e, s))
	case *ast.Between:
		return negateIf(e.Not, b.between(e, s))
	case *ast.In:
		if e.Query != nil {
			return b.once(e, s, func() plan.Expr { return negateIf(e.Not, b.anyRow(e.Operand, "=", false, e.Query, s, e)) })
		}
		return negateIf(e.Not, b.inList(e, s))
	case *ast.Quantified:
		return b.quantified(e, s)
	case *ast.Case:
		return b.caseExpr(e, s)
	case *ast.Cast:
		return b.castExpr(e, s)
	case *ast.Collate:
		return b.collate(e, s)
	case *ast.Call:
		return b.call(e, s)
	case *ast.Subquery:
		return b.once(e, s, func() plan.Expr { return b.valueSubquery(plan.Scalar, e.Query, s) })
	case *ast.Exists:
		return b.once(e, s, func() plan.Expr { return b.exists(e.Query, s) })
	case *ast.Array:
		return b.array(e, s, nil)
	case *ast.Subscript:
		return b.subscript(e, s)
	case *ast.Field:
		if e.Name == "" {
			panic(rowAsValue(e))
		}
		return b.selectedFields(e, s)[0].expr
	case *ast.Variadic:
		panic(unsupported(e, "VARIADIC in this call"))
	case *ast.Default:
		panic(errorAt(e, sqlerr.SyntaxError, "DEFAULT can stand only for a whole value in INSERT or UPDATE"))
	default:
		panic(rowAsValue(e))
	}
}

func (b *Binder) exprs(list []ast.Expr, s *scope) []plan.Expr {
	bound := make([]plan.Expr, len(list))
	for i, e := range list {
		bound[i] = b.expr(e, s)
	}
	return bound
}

func literal(e *ast.Literal) *plan.Const {
	switch e.Kind {
	case ast.NullLiteral:
		return &plan.Const{}
	case ast.BoolLiteral:
		return &plan.Const{Of: boolType, Value: types.NewBool(e.Text == "true")}
	case ast.StringLiteral:
		return &plan.Const{Value: types.NewString(e.Text), Position: e.Position()}
	}
	value, t, err := numberLiteral(e.Text)
	check(err, e)
	return &plan.Const{Of: t, Value: value}
}

func numberLiteral(text string) (types.Value, types.Type, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.NewInt(n), integerType(n), nil
	}
	value, t, err := types.ParseNumber(text)
	if err != nil && isScientific(text) {
		// Numeric cannot hold 1e300, but whoever writes it means a float.
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return types.NewFloat(f), types.Of(types.Float8), nil
		}
	}
	return value, t, err
}

func isScientific(number string) bool {
	return slices.ContainsFunc([]byte(number), func(c byte) bool { return c == 'e' || c == 'E' })
}

func boolean(v bool) plan.Expr { return &plan.Const{Of: boolType, Value: types.NewBool(v)} }

func text(v string) plan.Expr { return &plan.Const{Of: textType, Value: types.NewString(v)} }

func integer(n int64) plan.Expr { return &plan.Const{Of: integerType(n), Value: types.NewInt(n)} }

func integerType(n int64) types.Type {
	if n < math.MinInt32 || n > math.MaxInt32 {
		return bigintType
	}
	return intType
}

func (b *Binder) param(e *ast.Param) plan.Expr {
	if arg := b.argument(e); arg != nil {
		return arg
	}
	switch {
	case e.Number < 1 || e.Number > math.MaxUint16 || b.view != nil:
	case b.Describing:
		for len(b.Params) < e.Number {
			b.Params = append(b.Params, types.Type{})
		}
		return &plan.Param{Number: e.Number, Of: b.Params[e.Number-1]}
	case e.Number <= len(b.Args):
		return b.lookedUp(b.liftedArg(e.Number-1), e)
	}
	panic(errorAt(e, sqlerr.UndefinedParameter, "there is no parameter $%d", e.Number))
}

func logic(op plan.Op, args ...plan.Expr) plan.Expr {
	if len(args) == 1 && (op == plan.And || op == plan.Or) {
		return args[0]
	}
	return &plan.Form{Op: op, Args: args, Of: boolType}
}

func negateIf(negate bool, e plan.Expr) plan.Expr {
	if negate {
		return logic(plan.Not, e)
	}
	return e
}

func (b *Binder) operator(e *ast.Operator, s *scope) plan.Expr {
	switch {
	case e.Op == "not":
		return logic(plan.Not, b.condition(e.Right, s, "NOT"))
	case e.Op == "and":
		return logic(plan.And, b.chain(e, s, "AND")...)
	case e.Op == "or":
		return logic(plan.Or, b.chain(e, s, "OR")...)
	case e.Left == nil:
		return b.written(e.Op, e, b.expr(e.Right, s))
	}
	return b.compare(e.Op, b.row(e.Left, s), b.comparedRow(e.Right, e.Left, s), e)
}

// chain binds a AND b AND c as one list, so that a long one does not nest.
func (b *Binder) chain(e *ast.Operator, s *scope, what string) []plan.Expr {
	var terms []plan.Expr
	if left, ok := e.Left.(*ast.Operator); ok && left.Op == e.Op {
		terms = b.chain(left, s, what)
	} else {
		terms = append(terms, b.condition(e.Left, s, what))
	}
	return append(terms, b.condition(e.Right, s, what))
}

// compare applies an operator to two values, or a comparison to two rows.
func (b *Binder) compare(op string, left, right []plan.Expr, at ast.Node) plan.Expr {
	if len(left) != len(right) {
		panic(errorAt(at, sqlerr.SyntaxError, "a row of %d values cannot be compared with a row of %d", len(left), len(right)))
	}
	if len(left) == 1 {
		return b.written(op, at, left[0], right[0])
	}
	switch op {
	case "=":
		return logic(plan.And, b.pairwise(op, left, right, at)...)
	case "<>", "is distinct from":
		return logic(plan.Or, b.pairwise(op, left, right, at)...)
	case "<", "<=", ">", ">=":
		tied := logic(plan.And, b.apply("=", at, left[0], right[0]), b.compare(op, left[1:], right[1:], at))
		return logic(plan.Or, b.apply(op[:1], at, left[0], right[0]), tied)
	}
	panic(unsupported(at, "operator %s on rows", op))
}

func (b *Binder) pairwise(op string, left, right []plan.Expr, at ast.Node) []plan.Expr {
	results := make([]plan.Expr, len(left))
	for i := range left {
		results[i] = b.apply(op, at, left[i], right[i])
	}
	return results
}

func (b *Binder) is(e *ast.Is, s *scope) plan.Expr {
	if e.Test == "null" {
		// A row IS NULL if all its fields are, and IS NOT NULL if none is.
		fields := b.row(e.Operand, s)
		for i, f := range fields {
			fields[i] = logic(plan.IsNull, b.untypedAsText(f))
		}
		if e.Not {
			return logic(plan.Or, fields...)
		}
		return logic(plan.And, fields...)
	}
	operand := b.condition(e.Operand, s, "IS")
	if e.Test == "unknown" {
		return logic(plan.IsNull, operand)
	}
	return logic(plan.Coalesce, negateIf(e.Test == "false", operand), boolean(false))
}

// untypedAsText types a literal. It leaves a parameter for another mention to type, as in $1 IS NULL OR a = $1.
func (b *Binder) untypedAsText(e plan.Expr) plan.Expr {
	if _, isParam := e.(*plan.Param); isParam {
		return e
	}
	return b.typed(e, textType)
}

// maxRepeatedSize is the largest expression that is repeated rather than named.
// Repeating hides less from the engine, but would grow exponentially if nested.
const maxRepeatedSize = 200

// let returns build(value), in which value may be mentioned often but has one value.
func (b *Binder) let(value plan.Expr, build func(value plan.Expr) plan.Expr) plan.Expr {
	size := 0
	if !plan.Contains(value, func(e plan.Expr) bool { size++; return size > maxRepeatedSize || plan.IsVolatile(e) }) {
		return build(value)
	}
	name := b.newColumn("value", value.Type())
	body := build(name)
	return &plan.Form{Op: plan.Let, Var: name, Args: []plan.Expr{value, body}, Of: body.Type()}
}

func (b *Binder) between(e *ast.Between, s *scope) plan.Expr {
	operand, low, high := b.row(e.Operand, s), b.row(e.Low, s), b.row(e.High, s)
	return b.let(operand[0], func(first plan.Expr) plan.Expr {
		operand[0] = first
		within := func(low, high []plan.Expr) plan.Expr {
			above := b.compare(">=", operand, low, e)
			if param, ok := operand[0].(*plan.Param); ok && b.Describing { // That comparison may have given it a type.
				operand[0] = &plan.Param{Number: param.Number, Of: b.Params[param.Number-1]}
			}
			return logic(plan.And, above, b.compare("<=", operand, high, e))
		}
		if e.Symmetric {
			return logic(plan.Or, within(low, high), within(high, low))
		}
		return within(low, high)
	})
}

func (b *Binder) inList(e *ast.In, s *scope) plan.Expr {
	operand := b.row(e.Operand, s)
	if len(operand) == 1 {
		return b.among(operand[0], b.exprs(e.List, s), s.readsOwnColumn, e)
	}
	matches := make([]plan.Expr, len(e.List))
	for i, item := range e.List {
		matches[i] = b.compare("=", operand, b.row(item, s), e)
	}
	return logic(plan.Or, matches...)
}

// among is value IN (list). varies tells the items that read a column of their own query.
func (b *Binder) among(value plan.Expr, list []plan.Expr, varies func(plan.Expr) bool, at ast.Node) plan.Expr {
	equals := func(value, item plan.Expr) plan.Expr { return b.apply("=", at, value, item) }
	all := append([]plan.Expr{value}, list...)
	b.ruledCommon(all, "IN", at)
	value, list = all[0], slices.Clone(all[1:])
	if in := b.amongStrings(all, at); in != nil {
		return in
	}
	// In PostgreSQL only the items that read no column share a type. Each other is compared by itself.
	if slices.ContainsFunc(list, varies) && slices.ContainsFunc(all, func(e plan.Expr) bool { return !comparesAlike(e.Type(), value.Type()) }) {
		fixed := slices.DeleteFunc(slices.Clone(list), varies)
		varying := slices.DeleteFunc(slices.Clone(list), func(e plan.Expr) bool { return !varies(e) })
		if len(fixed) < 2 {
			return b.anyOf(value, list, equals)
		}
		return b.let(value, func(value plan.Expr) plan.Expr {
			return logic(plan.Or, b.among(value, fixed, varies, at), b.anyOf(value, varying, equals))
		})
	}
	if t, err := function.CommonType(plan.TypesOf(all)); err == nil && len(list) > 1 && function.Comparable(t) && holdsAll(t, all) {
		// The items take the common type, but the value keeps its own for the comparison.
		switch {
		case t.Is(types.Float4) && !isUntyped(value) && !value.Type().Is(types.Float4):
			return b.anyOf(value, list, func(value, item plan.Expr) plan.Expr { return equals(value, b.convert(item, t, at)) })
		case value.Type().Is(types.Char) && t.IsString():
			for i, item := range all {
				all[i] = b.convert(item, types.Of(types.Char), at)
			}
		default:
			b.unify(all, "IN", at)
		}
		return logic(plan.In, all...)
	}
	return b.anyOf(value, list, equals)
}

func readsColumn(e plan.Expr) bool { return new(scope).readsOwnColumn(e) }

// readsOwnColumn passes over the columns of enclosing queries.
func (s *scope) readsOwnColumn(e plan.Expr) bool {
	if subquery, ok := e.(*plan.Subquery); ok && plan.Correlated(subquery.Input) {
		return true
	}
	if column, ok := e.(*plan.Column); ok {
		return !s.parent.encloses(column)
	}
	return slices.ContainsFunc(plan.Args(e), s.readsOwnColumn)
}

// encloses reports whether a column is one of s, which may be nil, or of a scope around it.
func (s *scope) encloses(column *plan.Column) bool {
	return s != nil && (s.provides(column) || s.parent.encloses(column))
}

// comparesAlike reports whether values compare the same in any type that holds both.
func comparesAlike(a, b types.Type) bool {
	exact := func(t types.Type) bool { return t.IsInteger() || t.Is(types.Numeric) }
	return a.Kind == b.Kind && a.Kind != types.Unknown || exact(a) && exact(b)
}

// holdsAll reports whether t has room for the whole digits of every numeric.
func holdsAll(t types.Type, exprs []plan.Expr) bool {
	return !t.Is(types.Numeric) || !slices.ContainsFunc(exprs, func(e plan.Expr) bool {
		own := e.Type()
		return own.Is(types.Numeric) && own.Precision-own.Scale > t.Precision-t.Scale
	})
}

func (b *Binder) anyOf(value plan.Expr, list []plan.Expr, test func(value, item plan.Expr) plan.Expr) plan.Expr {
	if len(list) == 0 {
		return boolean(false)
	}
	return b.let(value, func(value plan.Expr) plan.Expr {
		tests := make([]plan.Expr, len(list))
		for i, item := range list {
			tests[i] = test(value, item)
		}
		return logic(plan.Or, tests...)
	})
}

func (b *Binder) caseExpr(e *ast.Case, s *scope) plan.Expr {
	build := func(test func(ast.Expr) plan.Expr) plan.Expr {
		var conditions, results []plan.Expr
		for _, when := range e.Whens {
			conditions = append(conditions, test(when.Condition))
			results = append(results, b.expr(when.Result, s))
		}
		otherwise := plan.Expr(&plan.Const{})
		if e.Else != nil {
			otherwise = b.expr(e.Else, s)
		}
		// As in PostgreSQL, ELSE has the first say in the type.
		results = slices.Insert(results, 0, otherwise)
		b.unify(results, "CASE", e)
		return choose(conditions, results[1:], results[0])
	}
	s = s.in(s.clause, s.allows&^series)
	if e.Operand == nil {
		return build(func(c ast.Expr) plan.Expr { return b.condition(c, s, "WHEN") })
	}
	return b.let(b.typed(b.expr(e.Operand, s), textType), func(operand plan.Expr) plan.Expr {
		return build(func(c ast.Expr) plan.Expr { return b.apply("=", c, operand, b.expr(c, s)) })
	})
}

// choose builds a CASE whose results all have one type.
func choose(conditions, results []plan.Expr, otherwise plan.Expr) plan.Expr {
	if len(conditions) == 0 {
		return otherwise
	}
	args := make([]plan.Expr, 0, 2*len(conditions)+1)
	for i, condition := range conditions {
		args = append(args, condition, results[i])
	}
	return &plan.Form{Op: plan.Case, Args: append(args, otherwise), Of: otherwise.Type()}
}

func (b *Binder) castExpr(e *ast.Cast, s *scope) plan.Expr {
	if b.Dialect.Teradata() {
		return b.teradataCast(e, s)
	}
	return b.standardCastExpr(e, s)
}

func (b *Binder) standardCastExpr(e *ast.Cast, s *scope) plan.Expr {
	to := resolveType(e.Type)
	if e.Type.FromField != "" {
		written, ok := e.Operand.(*ast.Literal)
		if !ok || written.Kind != ast.StringLiteral || to.Array {
			panic(unsupported(e, "a cast to an interval type with fields"))
		}
		value, err := types.ParseIntervalFields(written.Text, e.Type.FromField, e.Type.ToField)
		check(err, written)
		return b.cast(&plan.Const{Of: unmodified(to), Value: value}, to, function.Explicit, e)
	}
	if to.IsString() && s.isRow(e.Operand) {
		return b.cast(b.rowAsText(e.Operand, s), to, function.Explicit, e)
	}
	if array, ok := e.Operand.(*ast.Array); ok && to.Array {
		return b.cast(b.array(array, s, &to), to, function.Explicit, e)
	}
	return b.cast(b.expr(e.Operand, s), to, function.Explicit, e)
}

// array binds ARRAY[...]; a cast around it supplies its type.
func (b *Binder) array(e *ast.Array, s *scope, castTo *types.Type) plan.Expr {
	if e.Query != nil {
		return b.once(e, s, func() plan.Expr { return b.valueSubquery(plan.Collect, e.Query, s) })
	}
	elements := b.exprs(e.Elements, s)
	if slices.ContainsFunc(elements, func(e plan.Expr) bool { return e.Type().Array }) {
		panic(unsupported(e, "an array of more than one dimension"))
	}
	if castTo != nil {
		for i, element := range elements {
			elements[i] = b.cast(element, castTo.Element(), function.Explicit, e)
		}
	}
	if len(elements) == 0 {
		if castTo == nil {
			panic(errorAt(e, sqlerr.IndeterminateDatatype, "an empty array has no type").hint("Cast it, as in ARRAY[]::integer[]."))
		}
		return &plan.Const{Of: *castTo, Value: types.NewArray(nil)}
	}
	return b.arrayOf(elements, e)
}

func (b *Binder) arrayOf(elements []plan.Expr, at ast.Node) plan.Expr {
	t := b.unify(elements, "ARRAY", at).ArrayOf()
	values := make([]types.Value, len(elements))
	for i, element := range elements {
		constant, ok := element.(*plan.Const)
		if !ok {
			return &plan.Form{Op: plan.Array, Args: elements, Of: t}
		}
		values[i] = constant.Value
	}
	return &plan.Const{Of: t, Value: types.NewArray(values)}
}

// spreadVariadic appends the elements of a call's last argument to the others.
func (b *Binder) spreadVariadic(name string, args []plan.Expr, rest *ast.Variadic, s *scope) []plan.Expr {
	if !function.IsVariadic(name) {
		panic(errorAt(rest, sqlerr.UndefinedFunction, "no function named %s takes VARIADIC", name))
	}
	array := b.typed(b.expr(rest.Array, s), textType.ArrayOf())
	if !array.Type().Array {
		panic(errorAt(rest, sqlerr.DatatypeMismatch, "VARIADIC needs an array, not %s", array.Type().Name()))
	}
	if form, ok := array.(*plan.Form); ok && form.Op == plan.Array {
		return append(args, form.Args...)
	}
	constant, ok := array.(*plan.Const)
	if !ok || constant.Value.IsNull() {
		panic(unsupported(rest, "VARIADIC with an array whose length is not known").hint("Write ARRAY[...], or use array_to_string."))
	}
	return append(args, elementsOf(constant)...)
}

func elementsOf(array *plan.Const) []plan.Expr {
	elements := make([]plan.Expr, len(array.Value.Elements()))
	for i, v := range array.Value.Elements() {
		elements[i] = &plan.Const{Of: array.Of.Element(), Value: v}
	}
	return elements
}

func (b *Binder) subscript(e *ast.Subscript, s *scope) plan.Expr {
	operand := b.expr(e.Operand, s)
	if operand.Type().Is(types.JSONB) && !e.Slice {
		return b.apply("array_subscript", e, operand, b.expr(e.Low, s))
	}
	if operand.Type().Is(types.Name) && !e.Slice {
		return b.apply(function.NameSubscript, e, operand, b.assignable(b.expr(e.Low, s), intType, "a subscript", e.Low))
	}
	if !operand.Type().Array {
		panic(errorAt(e, sqlerr.DatatypeMismatch, "a value of type %s has no subscripts", operand.Type().Name()))
	}
	index := func(written ast.Expr, omitted int64) plan.Expr {
		if written == nil {
			return integer(omitted)
		}
		return b.assignable(b.expr(written, s), intType, "a subscript", written)
	}
	if e.Slice {
		return b.apply("array_slice", e, operand, index(e.Low, 0), index(e.High, math.MaxInt32))
	}
	return b.apply("array_subscript", e, operand, index(e.Low, 1))
}
