package deparse

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// level is how tightly an expression holds together.
type level uint8

const (
	orLevel level = iota
	andLevel
	notLevel
	isLevel
	comparisonLevel
	otherLevel
	additiveLevel
	multiplicativeLevel
	powerLevel
	signLevel
	castLevel
	atomLevel
)

var operatorLevels = map[string]level{
	"or": orLevel, "and": andLevel, "is distinct from": isLevel,
	"=": comparisonLevel, "<>": comparisonLevel, "<": comparisonLevel, "<=": comparisonLevel, ">": comparisonLevel, ">=": comparisonLevel,
	"+": additiveLevel, "-": additiveLevel, "*": multiplicativeLevel, "/": multiplicativeLevel, "%": multiplicativeLevel, "^": powerLevel,
}

var patternWords = map[string]string{"~~": "LIKE", "~~*": "ILIKE", "!~~": "NOT LIKE", "!~~*": "NOT ILIKE"}

// term is a printed expression.
type term struct {
	text    string
	level   level
	of      types.Type   // Unknown if it cannot be told.
	literal *ast.Literal // Set if that is all it is.
	isCall  bool
	column  *field // Set if that is all it is.
}

var boolType, textType = types.Of(types.Bool), types.Of(types.Text)

func atom(text string, of types.Type) term { return term{text: text, level: atomLevel, of: of} }

// within returns t's text for a place that needs at least a level.
func (t term) within(needed level) string {
	if t.level < needed {
		return "(" + t.text + ")"
	}
	return t.text
}

func (w *writer) operation(text string, at level, of types.Type) term {
	if w.Style == Full {
		return atom("("+text+")", of)
	}
	return term{text: text, level: at, of: of}
}

func (w *writer) text(e ast.Expr) string { return w.expr(e).text }

func (w *writer) exprs(all ...ast.Expr) []term {
	terms := make([]term, len(all))
	for i, e := range all {
		terms[i] = w.expr(e)
	}
	return terms
}

func texts(terms []term) string { return list(terms, func(t term) string { return t.text }) }

func (w *writer) expr(e ast.Expr) term {
	switch e := e.(type) {
	case *ast.Literal:
		return w.literal(e)
	case *ast.Enclosed:
		return atom(parser.Enclose(e.Dialect, e.Text), types.Type{})
	case *ast.Param:
		return atom("$"+strconv.Itoa(e.Number), types.Type{})
	case *ast.ColumnRef:
		return w.column(e)
	case *ast.Star:
		w.noteQualifier(e.Qualifier)
		return atom(w.scope.printedName(e.Qualifier)+"*", types.Type{})
	case *ast.Operator:
		return w.operator(e)
	case *ast.Is:
		return w.operation(w.expr(e.Operand).within(otherLevel)+" IS "+when(e.Not, "NOT ")+strings.ToUpper(e.Test), isLevel, boolType)
	case *ast.Between:
		return w.between(e)
	case *ast.In:
		return w.in(e)
	case *ast.Quantified:
		return w.quantified(e)
	case *ast.Case:
		return w.caseExpr(e)
	case *ast.Cast:
		return w.cast(e)
	case *ast.Collate:
		operand := w.expr(e.Operand)
		return atom("("+operand.within(castLevel)+" COLLATE "+Ident(e.Collation)+")", operand.of)
	case *ast.Call:
		return w.call(e)
	case *ast.Subquery:
		return w.subquery(e.Query)
	case *ast.Exists:
		return atom("(EXISTS "+w.subquery(e.Query).text+")", boolType)
	case *ast.Array:
		if e.Query != nil {
			return atom("ARRAY"+w.subquery(e.Query).text, types.Type{})
		}
		return w.array(w.exprs(e.Elements...))
	case *ast.Subscript:
		return w.subscript(e)
	case *ast.Field:
		return w.selected(e)
	case *ast.Variadic:
		return atom("VARIADIC "+w.text(e.Array), types.Type{})
	case *ast.Row:
		return atom("ROW("+texts(w.exprs(e.Fields...))+")", types.Type{})
	}
	w.unprintable = true
	return term{}
}

func (w *writer) literal(e *ast.Literal) term {
	t := term{text: e.Text, level: atomLevel, literal: e}
	switch e.Kind {
	case ast.NullLiteral:
		t.text = "NULL"
	case ast.BoolLiteral:
		t.of = boolType
	case ast.StringLiteral:
		if t.text = String(e.Text); len(w.sources) > 0 {
			if _, named := w.recorded(e); named != nil && named.Function == nil {
				return term{text: String(w.Name(named)) + "::regclass", level: castLevel, of: regclassType}
			}
		}
	case ast.NumberLiteral:
		if _, err := strconv.ParseInt(e.Text, 10, 32); err == nil {
			t.of = types.Of(types.Int4)
		} else if _, err := strconv.ParseInt(e.Text, 10, 64); err == nil {
			t.of = types.Of(types.Int8)
		} else {
			t.of = types.Of(types.Numeric)
		}
		if e.Text[0] == '-' {
			t.level = signLevel
		}
		if w.Style != Plain && t.of.IsInteger() && (e.Text[0] == '-' || t.of.Is(types.Int8)) {
			t.text, t.level = String(e.Text)+"::"+t.of.Name(), castLevel
		}
	}
	return t
}

var regclassType = types.Of(types.RegClass)

func (t term) untyped() bool { return t.literal != nil && t.of.Kind == types.Unknown }

// typed gives a string or NULL the type that its place gives it.
func (w *writer) typed(t term, to types.Type) term {
	if w.Style == Plain || !t.untyped() || to.Kind == types.Unknown {
		return t
	}
	return castTo(t, unmodified(to), t.text)
}

func unmodified(t types.Type) types.Type {
	bare := types.Of(t.Kind)
	bare.Array = t.Array
	return bare
}

// castTo prints a cast of t, whose text as an operand is given. A string that spells an integer or a boolean becomes one.
func castTo(t term, to types.Type, operand string) term {
	if t.untyped() && t.literal.Kind == ast.StringLiteral && (to.Is(types.Int4) || to.Is(types.Bool)) {
		if v, err := types.ParseText(to, t.literal.Text, nil); err == nil && to.Is(types.Bool) {
			return atom(strconv.FormatBool(v.Bool()), to)
		} else if err == nil && v.Int() >= 0 {
			return atom(strconv.FormatInt(v.Int(), 10), to)
		}
	}
	return term{text: operand + "::" + Type(to), level: castLevel, of: to}
}

func (w *writer) converted(t term, to types.Type) term {
	if w.Style == Full && !t.untyped() {
		return castTo(t, to, "("+t.text+")")
	}
	return castTo(t, to, t.within(castLevel))
}

func (w *writer) cast(e *ast.Cast) term {
	operand := w.expr(e.Operand)
	to, err := types.Named(e.Type.Name, e.Type.Modifiers)
	to.Array = to.Array || e.Type.Array
	switch {
	case e.Type.FromField != "" && operand.literal != nil:
		fields := e.Type.FromField + when(e.Type.ToField != e.Type.FromField, " to "+e.Type.ToField)
		w.unprintable = w.unprintable || e.Type.Modifiers != nil
		return atom("INTERVAL "+operand.text+" "+strings.ToUpper(fields), to)
	case err != nil:
		return term{text: operand.within(castLevel) + "::" + Ident(e.Type.Name) + when(e.Type.Array, "[]"), level: castLevel}
	case operand.of == to && to == regclassType:
		return operand
	}
	return w.converted(operand, to)
}

// resolve spells out the casts that a function or operator implies for its arguments, and returns its result type.
// Casts between numbers stay unspoken but for an integer constant in a comparison, as they would change a result's scale.
func (w *writer) resolve(name string, args []term) types.Type {
	given := make([]function.Arg, len(args))
	for i, arg := range args {
		if given[i].Type = arg.of; arg.of.Kind == types.Unknown && arg.literal == nil {
			return types.Type{}
		}
	}
	call, err := function.Resolve(name, given)
	if err != nil {
		return types.Type{}
	}
	compares := operatorLevels[name] == comparisonLevel
	for i, arg := range args {
		switch other := args[len(args)-1-i].of; {
		case w.Style == Plain:
		case arg.untyped() && call.Args[i].Is(types.Varchar):
			args[i] = w.typed(arg, textType)
		case arg.untyped():
			args[i] = w.typed(arg, call.Args[i])
		case arg.of.Is(types.Varchar) && call.Func.Param(i).Pattern != function.Any && (call.Args[i].Is(types.Text) || compares && !other.Is(types.Char)):
			args[i] = w.converted(arg, textType)
		case compares && arg.literal != nil && arg.of.IsInteger() && (other.Is(types.Numeric) || other.Is(types.Float8)):
			args[i] = w.converted(arg, unmodified(other))
		}
	}
	return call.Result
}

// unify types the strings and NULLs among values that must have one type, and returns it.
func (w *writer) unify(values []term) types.Type {
	given := make([]types.Type, len(values))
	for i, v := range values {
		if given[i] = v.of; v.of.Kind == types.Unknown && v.literal == nil {
			return types.Type{}
		}
	}
	common, err := function.CommonType(given)
	if err != nil {
		return types.Type{}
	}
	common.Kind = cmp.Or(common.Kind, types.Text)
	for i, v := range values {
		values[i] = w.typed(v, common)
	}
	return common
}

func (w *writer) operator(e *ast.Operator) term {
	switch {
	case e.Op == "not":
		return w.operation("NOT "+w.expr(e.Right).within(notLevel), notLevel, boolType)
	case e.Left == nil:
		args := w.exprs(e.Right)
		of := w.resolve(e.Op, args)
		if e.Op == "-" || e.Op == "+" {
			return w.operation(e.Op+" "+args[0].within(castLevel), signLevel, of)
		}
		return atom("("+e.Op+" "+args[0].within(castLevel)+")", of)
	case e.Op == "and" || e.Op == "or":
		return w.chain(e.Op, w.links(e)...)
	}
	return w.binary(e.Op, w.expr(e.Left), w.expr(e.Right))
}

func (w *writer) links(e *ast.Operator) []term {
	if left, ok := e.Left.(*ast.Operator); ok && left.Op == e.Op {
		return append(w.links(left), w.expr(e.Right))
	}
	return w.exprs(e.Left, e.Right)
}

func (w *writer) chain(op string, links ...term) term {
	at := operatorLevels[op]
	return w.operation(joined(links, " "+strings.ToUpper(op)+" ", func(t term) string { return t.within(at) }), at, boolType)
}

func (w *writer) binary(op string, left, right term) term {
	args := []term{left, right}
	of := w.resolve(op, args)
	at, ranked := operatorLevels[op]
	first, second := at, at+1
	switch word, isPattern := patternWords[op]; {
	case isPattern && w.Style == Plain:
		op, at, first, second = word, comparisonLevel, otherLevel, otherLevel
	case !ranked:
		at, first, second = otherLevel, signLevel, signLevel
	case at <= comparisonLevel:
		op, first, second = strings.ToUpper(op), additiveLevel, additiveLevel
	}
	return w.operation(args[0].within(first)+" "+op+" "+args[1].within(second), at, of)
}

func (w *writer) between(e *ast.Between) term {
	args := w.exprs(e.Operand, e.Low, e.High)
	// Only a column is sure to have one value, and to stay small, when it is repeated.
	if w.Style == Plain || e.Symmetric || args[0].column == nil {
		return w.operation(args[0].within(otherLevel)+when(e.Not, " NOT")+" BETWEEN "+when(e.Symmetric, "SYMMETRIC ")+
			args[1].within(additiveLevel)+" AND "+args[2].within(additiveLevel), comparisonLevel, boolType)
	}
	if e.Not {
		return w.chain("or", w.binary("<", args[0], args[1]), w.binary(">", args[0], args[2]))
	}
	return w.chain("and", w.binary(">=", args[0], args[1]), w.binary("<=", args[0], args[2]))
}

func (w *writer) in(e *ast.In) term {
	values := w.exprs(append([]ast.Expr{e.Operand}, e.List...)...)
	head := values[0].within(otherLevel) + when(e.Not, " NOT") + " IN "
	if e.Query != nil {
		return w.predicate(head + w.subquery(e.Query).text)
	}
	operand, last := values[0], values[len(values)-1]
	of := w.unify(values)
	if w.Style == Plain || of.Kind == types.Unknown || of.Array {
		return w.predicate(head + "(" + texts(values[1:]) + ")")
	}
	equal, test := "=", " = ANY ("
	if e.Not {
		equal, test = "<>", " <> ALL ("
	}
	if len(values) == 2 {
		return w.binary(equal, operand, last)
	}
	operand, set := values[0], w.array(values[1:])
	if of.Is(types.Varchar) {
		operand, set = w.converted(operand, textType), w.converted(set, textType.ArrayOf())
	}
	return w.predicate(operand.within(additiveLevel) + test + set.text + ")")
}

// predicate is a test against a set, which PostgreSQL puts in parentheses wherever it is an operand.
func (w *writer) predicate(text string) term {
	if w.Style == Plain {
		return term{text: text, level: comparisonLevel, of: boolType}
	}
	return w.operation(text, orLevel, boolType)
}

func (w *writer) quantified(e *ast.Quantified) term {
	left := w.expr(e.Left)
	head := left.within(castLevel) + " " + e.Op + [...]string{ast.Any: " ANY ", ast.All: " ALL "}[e.Quantifier]
	if e.Query != nil {
		return w.predicate(head + w.subquery(e.Query).text)
	} else if e.List != nil {
		return w.predicate(head + "(" + list(e.List, w.text) + ")")
	}
	return w.predicate(head + "(" + w.text(e.Array) + ")")
}

func (w *writer) caseExpr(e *ast.Case) term {
	var text strings.Builder
	if text.WriteString("CASE"); e.Operand != nil {
		text.WriteString(" " + w.text(e.Operand))
	}
	var results []term
	if e.Else != nil {
		results = w.exprs(e.Else)
	}
	first := len(results)
	for _, arm := range e.Whens {
		results = append(results, w.expr(arm.Result))
	}
	of := w.unify(results)
	for i, arm := range e.Whens {
		text.WriteString(" WHEN " + w.text(arm.Condition) + " THEN " + results[first+i].text)
	}
	if e.Else != nil {
		text.WriteString(" ELSE " + results[0].text)
	}
	return atom(text.String()+" END", of)
}

func (w *writer) array(elements []term) term {
	var of types.Type
	if len(elements) > 0 {
		of = w.unify(elements)
		of.Array = of.Kind != types.Unknown
	}
	return atom("ARRAY["+texts(elements)+"]", of)
}

func (w *writer) subscript(e *ast.Subscript) term {
	bound := func(e ast.Expr) string {
		if e == nil {
			return ""
		}
		return w.text(e)
	}
	operand := w.expr(e.Operand)
	if _, nested := e.Operand.(*ast.Subscript); operand.column == nil && !nested {
		operand.text = "(" + operand.text + ")"
	}
	if e.Slice {
		return atom(operand.text+"["+bound(e.Low)+":"+bound(e.High)+"]", operand.of)
	}
	return atom(operand.text+"["+bound(e.Low)+"]", operand.of.Element())
}
