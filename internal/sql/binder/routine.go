package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file finds the stored function that a call means. A call that a built-in function
// takes is never a stored one's, so nobody can change the meaning of another's query by defining one.

// routineCall is a call of a stored function.
type routineCall struct {
	*schema.Relation
	at    ast.Node
	given []plan.Expr // By parameter; nil where its default applies.
	tied  bool        // It stands in a stored definition.

	statements []ast.Statement // Those of its body.
}

func (c *routineCall) parse() {
	if c.Function.Language != "" {
		return
	}
	var err error
	c.statements, err = parser.ParseFunctionBody(c.Function.Body.SQL)
	check(err, nil)
}

// attempt returns the error, if any, with which bind is abandoned.
func attempt(bind func()) (err error) {
	defer catch(&err)
	bind()
	return nil
}

func placeOfCall(e *ast.Call) *ast.TableRef { return &ast.TableRef{Name: ast.Name{Pos: e.Pos}} }

// recordedFunction returns the function that a call in stored text meant when that was defined, or nil.
func (b *Binder) recordedFunction(e *ast.Call) *schema.Relation {
	if b.view == nil {
		return nil
	}
	place := placeOfCall(e)
	if source := b.recordedSource(place); source != nil && source.Function {
		return b.relation(place, source)
	}
	return nil
}

func (b *Binder) functionsNamed(e *ast.Call) []*schema.Relation {
	if f := b.recordedFunction(e); f != nil {
		return []*schema.Relation{f}
	}
	found, err := b.Catalog.Functions(e.Name.Parts)
	check(err, e)
	return found
}

// builtInOrStored binds a call of a function that gives a value.
func (b *Binder) builtInOrStored(e *ast.Call, name string, args []plan.Expr, s *scope) (value plan.Expr) {
	err := attempt(func() { value = b.fold(b.resolve(name, args, e.ArgNames, e)) })
	if sqlerr.Is(err, sqlerr.UndefinedFunction) {
		if candidates := b.functionsNamed(e); candidates != nil {
			return b.routineValue(b.chooseRoutine(e, candidates, args), s)
		}
	}
	check(err, e)
	return value
}

// chooseRoutine picks among functions of one name, which are in the order of the search path.
func (b *Binder) chooseRoutine(e *ast.Call, candidates []*schema.Relation, args []plan.Expr) *routineCall {
	refuseAggregateSyntax(e)
	var calls []*routineCall
	var overloads []*function.Func
	var signatures []string
	for _, f := range candidates {
		signatures = append(signatures, f.Name)
		given, overload := arrangeFor(asCalled(f.Function, e), args, e.ArgNames)
		hidden := false
		for i := 0; overload != nil && i < len(calls); i++ {
			hidden = hidden || calls[i].Schema != f.Schema && slices.Equal(overloads[i].Params, overload.Params)
		}
		if overload != nil && !hidden {
			calls, overloads = append(calls, &routineCall{Relation: f, at: e, given: given}), append(overloads, overload)
		}
	}
	chosen, err := function.ResolveAmong(strings.Join(e.Name.Parts, "."), overloads, describeArgs(args, e.ArgNames))
	if err != nil {
		check(sqlerr.From(err).WithHint("Write a call that fits just one of: %s.", strings.Join(signatures, ", ")), e)
	}
	c := calls[slices.Index(overloads, chosen.Func)]
	if last := len(c.Function.Params) - 1; asCalled(c.Function, e) != c.Function {
		elements := slices.Clone(c.given[last:])
		for i, element := range elements {
			elements[i] = b.asDeclared(element, c.Function.Params[last].Type.Element(), e)
		}
		c.given = append(c.given[:last], b.arrayOf(elements, e))
	}
	if _, indexed := b.Catalog.(sessionless); indexed {
		panic(unsupported(e, "a stored function in an index, a partition or a generated column").hint("Write its expression out."))
	}
	if c.Function.Procedure != (e == b.procedure) {
		panic(errorAt(e, sqlerr.WrongObjectType, "%s is a %s", c.Name, c.Kind()).hint("Use CALL for a procedure, and SELECT for a function."))
	}
	b.need(c.Relation, schema.Execute, e)
	check(inBodyOf(c, attempt(func() { elsewhere(e, c.parse) })), e)
	if b.view != nil && b.view.defining && b.view.sourceAt(placeOfCall(e)) == nil {
		b.view.sources = append(b.view.sources, schema.ViewSource{Position: e.Position(), Relation: c.ID, Function: true})
	}
	c.tied = b.view != nil && b.view.sourceAt(placeOfCall(e)) != nil
	return c
}

// asCalled returns f or, if the call spells out its VARIADIC array, a copy with a parameter for each element.
func asCalled(f *schema.Function, e *ast.Call) *schema.Function {
	last := len(f.Params) - 1
	if !f.Variadic || len(e.Args) <= last || e.ArgNames != nil || endsInVariadic(e) {
		return f
	}
	spread := *f
	elements := slices.Repeat([]schema.FunctionParam{{Type: f.Params[last].Type.Element()}}, len(e.Args)-last)
	spread.Params = slices.Concat(f.Params[:last], elements)
	return &spread
}

func endsInVariadic(e *ast.Call) bool {
	if len(e.Args) == 0 {
		return false
	}
	_, ok := e.Args[len(e.Args)-1].(*ast.Variadic)
	return ok
}

// routineArgs binds the arguments of a stored function, of which the last may be a VARIADIC array.
func (b *Binder) routineArgs(e *ast.Call, s *scope) []plan.Expr {
	if last := len(e.Args) - 1; endsInVariadic(e) {
		return append(b.exprs(e.Args[:last], s), b.expr(e.Args[last].(*ast.Variadic).Array, s))
	}
	return b.exprs(e.Args, s)
}

// arrangeFor puts arguments in the places of f's parameters, and describes f as an overload
// that takes them in the order written. Both are nil if their number or names do not fit.
func arrangeFor(f *schema.Function, args []plan.Expr, names []string) ([]plan.Expr, *function.Func) {
	given := make([]plan.Expr, len(f.Params))
	overload := &function.Func{Name: "stored", Result: func(*function.Call, []function.Arg) (types.Type, error) { return f.Result, nil }}
	for at, arg := range args {
		if names != nil && names[at] != "" {
			name := names[at]
			at = slices.IndexFunc(f.Params, func(p schema.FunctionParam) bool { return p.Name == name })
		}
		if at < 0 || at >= len(given) || given[at] != nil {
			return nil, nil
		}
		given[at] = arg
		overload.Params = append(overload.Params, function.Param{Kind: f.Params[at].Type.Kind, Array: f.Params[at].Type.Array})
	}
	for i, p := range f.Params {
		if given[i] == nil && p.Default == "" {
			return nil, nil
		}
	}
	return given, overload
}

// routineValue binds a call outside FROM.
func (b *Binder) routineValue(c *routineCall, s *scope) plan.Expr {
	f := c.Function
	switch {
	case f.Result.Kind == types.Unknown:
		panic(unsupported(c.at, "a row as a value").hint("Call %s in FROM.", f.Name))
	case !f.ReturnsSet && f.Language != "" && !b.isSingle(c):
		return b.interpretedValue(c, s)
	case !f.ReturnsSet && c.isRun():
		return b.performValue(c, s)
	case !f.ReturnsSet:
		return b.inlineValue(c, s)
	case s.allows&series == 0:
		panic(unsupported(c.at, "a set-returning function in this part of %s", s.clause).hint("Move it into FROM."))
	case f.Result.Array:
		panic(unsupported(c.at, "a set of arrays outside FROM"))
	}
	rows := b.inlineRows(c, s)
	all := &plan.Subquery{Kind: plan.Collect, Input: rows.Input, Columns: rows.Columns, Of: rows.Columns[0].Of.ArrayOf()}
	refuseSharedRun(c, all, b.hasRows(s))
	added := b.newSeries(b.resolve("unnest", []plan.Expr{all}, nil, c.at), f.Name)
	s.block.series = append(s.block.series, added)
	return added.Columns[0]
}

// routineRows binds a stored function in FROM. It returns nil for a function that is built in.
func (b *Binder) routineRows(f *ast.TableFunction, s *scope) (plan.Node, []field) {
	if _, builtIn := function.Lookup(functionName(f.Call)); f.Beside != nil || builtIn && b.recordedFunction(f.Call) == nil {
		return nil, nil
	}
	candidates := b.functionsNamed(f.Call)
	if candidates == nil {
		return nil, nil
	}
	args := b.routineArgs(f.Call, s)
	if b.specialCall(functionName(f.Call), args, f) != nil {
		return nil, nil
	}
	c := b.chooseRoutine(f.Call, candidates, args)
	if f.Types != nil {
		panic(errorAt(f, sqlerr.SyntaxError, "function %s defines its own columns, so a call cannot give their types", c.Name))
	}
	shape, rows := b.resultShape(c), plan.Branch{}
	switch {
	case c.Function.ReturnsSet:
		rows = b.inlineRows(c, s)
	case c.Function.Result.Kind != types.Unknown:
		rows = b.project(plan.OneRow(), []plan.Expr{b.routineValue(c, s)})
	default: // Without a row, it gives one of NULLs.
		rows = b.inlineRows(c, s)
		rows.Input = &plan.Join{Kind: ast.LeftJoin, Left: plan.OneRow(), Right: rows.Input, On: boolean(true)}
	}
	fields := b.asViewSaw(f.Call, shape, tableFields(shape, rows.Columns))
	for _, f := range fields {
		setOrigin(f.expr, plan.Origin{}) // What a function reads is its own affair.
	}
	if fields[0].name == "" {
		if fields[0].name = f.Alias.Name; f.Alias.Name == "" {
			fields[0].name = f.Call.Name.Last()
		}
	}
	if !f.Ordinality {
		return rows.Input, fields
	}
	numbered, number := b.numberRows(rows.Input, "row_number", &plan.Over{})
	return numbered, append(fields, field{name: "ordinality", expr: number})
}

// asViewSaw keeps a view's columns fixed though the table whose rows a function returns gains, loses or renames some.
func (b *Binder) asViewSaw(e *ast.Call, shape *schema.Relation, fields []field) []field {
	if b.view == nil || b.view.sourceAt(placeOfCall(e)) == nil {
		return fields
	}
	source := b.view.sourceAt(placeOfCall(e))
	if b.view.defining {
		for _, c := range shape.Columns[len(source.Columns):] {
			source.Columns = append(source.Columns, schema.SourceColumn{ID: c.ID, Name: c.Name})
		}
		b.view.record(placeOfCall(e), shape, fields)
		return fields
	}
	for _, c := range source.Columns {
		if c.Used && shape.IndexOfField(c.ID) < 0 {
			panic(errorAt(e, sqlerr.UndefinedColumn, "function %s no longer returns column %q", e.Name.Last(), c.Name))
		}
	}
	return asRecorded(fields, shape, source)
}

// resultShape returns a relation with the columns that a function returns. A lone one may have no name.
func (b *Binder) resultShape(c *routineCall) *schema.Relation {
	switch f := c.Function; {
	case f.RowOf != 0:
		return b.relation(placeOfCall(&ast.Call{}), &schema.ViewSource{Relation: f.RowOf})
	case c.Columns != nil:
		return c.Relation
	default:
		return &schema.Relation{Columns: []schema.Column{{Type: f.Result}}}
	}
}
