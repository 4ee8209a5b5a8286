package binder

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file puts a stored function's body in the place of its call, so no executor knows of functions.

// maxInlined bounds the calls that one call leads to, which functions that each call the one before twice would make exponential.
const maxInlined = 10_000

// frame is the [Catalog] while a function's body is bound.
type frame struct {
	Catalog
	names   Names // Those of the role that it runs as.
	call    *routineCall
	outer   *frame
	inlined *int     // Shared by the frames of one outermost call.
	path    []string // Where bare names are sought; nil for the session's search path.
	perRow  bool     // The call may be made for more than one row.

	args   []plan.Expr
	vars   []*plan.Column // Those of args that stand for values, which are computed once.
	values []plan.Expr
}

func (f *frame) Relation(name []string) (*schema.Relation, error) {
	if f.path == nil || len(name) > 1 {
		return f.names.Relation(name)
	}
	for _, home := range f.path {
		if found, err := f.names.Relation([]string{home, name[0]}); found != nil || unlessDenied(err) != nil {
			return found, err
		}
	}
	return nil, nil
}

func (f *frame) Functions(name []string) (all []*schema.Relation, err error) {
	if f.path == nil || len(name) > 1 {
		return f.names.Functions(name)
	}
	for i := 0; err == nil && i < len(f.path); i++ {
		var found []*schema.Relation
		found, err = f.names.Functions([]string{f.path[i], name[0]})
		err = unlessDenied(err)
		for _, candidate := range found {
			if !candidate.Temporary && !slices.ContainsFunc(all, func(other *schema.Relation) bool { return other.ID == candidate.ID }) {
				all = append(all, candidate)
			}
		}
	}
	return all, err
}

// unlessDenied lets a search pass over a schema that the role may not use.
func unlessDenied(err error) error {
	if sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		return nil
	}
	return err
}

// argument returns what $n means in a function's body, or nil.
func (b *Binder) argument(e *ast.Param) plan.Expr {
	if f, ok := b.Catalog.(*frame); ok && e.Number >= 1 && e.Number <= len(f.args) {
		return f.args[e.Number-1]
	}
	return nil
}

// hasRows reports whether an expression in s may be evaluated for more than one row.
func (b *Binder) hasRows(s *scope) bool {
	f, inFunction := b.Catalog.(*frame)
	for ; s != nil && s.clause != amongParameters; s = s.parent {
		if len(s.tables) > 0 || s.clause == "DEFAULT" || s.block != nil && len(s.block.series) > 0 {
			return true
		}
	}
	return inFunction && f.perRow
}

// amongParameters is the clause of the scope that holds a function's parameters.
const amongParameters = "a function"

// enter makes a call's frame the catalog, and gives it its arguments. The caller restores the catalog.
func (b *Binder) enter(c *routineCall, s *scope) *frame {
	f := &frame{Catalog: b.Catalog, call: c, inlined: new(int), perRow: b.hasRows(s)}
	steady := c.tied || s.noSubqueries || b.definer != nil || !c.Function.Body.Invoker
	if f.outer, _ = b.Catalog.(*frame); f.outer != nil {
		f.Catalog, f.inlined, steady = f.outer.Catalog, f.outer.inlined, steady || f.outer.path != nil
	}
	for outer := f.outer; outer != nil; outer = outer.outer {
		if outer.call.ID == c.ID {
			panic(unsupported(c.at, "a recursive function").hint("%s calls itself. Use WITH RECURSIVE.", c.Name))
		}
	}
	if *f.inlined++; *f.inlined > maxInlined {
		panic(errorAt(c.at, sqlerr.StatementTooComplex, "one call of a function leads to more than %d others", maxInlined))
	}
	if path := c.Function.SearchPath; path != nil {
		f.path = append([]string{"pg_catalog"}, path...)
	} else if steady {
		f.path = append([]string{"pg_catalog"}, c.Function.MakersPath...)
	}
	role := Acting
	if !c.Function.Body.Invoker {
		role = c.Owner
	} else if b.definer != nil {
		role = b.definer.Role
	}
	f.path = b.schemasOn(f.path, role)
	f.names, b.Catalog = f.NamesFor(role), f
	args := make([]plan.Expr, len(c.given))
	for i, p := range c.Function.Params {
		if args[i] = b.argumentOf(c, i); !repeatable(args[i]) {
			name := b.newColumn(p.Name, args[i].Type())
			f.vars, f.values, args[i] = append(f.vars, name), append(f.values, args[i]), name
		}
	}
	f.args = args
	return f
}

// schemasOn edits a function's search path to name only schemas. An empty entry would make a name bare again, and so the caller's to choose.
func (b *Binder) schemasOn(path []string, role schema.ID) []string {
	for i, entry := range path {
		if entry == "$user" {
			path[i] = b.rightsOf(role).Name
		}
	}
	return slices.DeleteFunc(path, func(entry string) bool { return entry == "" })
}

func repeatable(e plan.Expr) bool {
	size := 0
	return !plan.Contains(e, func(part plan.Expr) bool {
		size++
		return size > maxRepeatedSize || plan.IsVolatile(part) || plan.IsSubquery(part)
	})
}

// asDeclared casts an argument or a result. A function's types have no modifiers, so a number keeps its digits and char its padding.
func (b *Binder) asDeclared(e plan.Expr, t types.Type, at ast.Node) plan.Expr {
	e = b.typed(e, t)
	switch own := e.Type(); {
	case own.Array != t.Array:
	case own.Kind == t.Kind && (t.Kind == types.Char || t.Kind == types.Numeric):
		return e
	case own.IsInteger() && t.Is(types.Numeric):
		pair := []plan.Expr{e, &plan.Const{Of: types.Decimal(1, 0, types.Derived)}}
		b.unify(pair, "a function", at)
		return pair[0]
	}
	return b.convert(e, t, at)
}

// inlineBody binds a function's query. Its outputs have the declared types, and are yet to be computed.
func (b *Binder) inlineBody(f *frame) (r relation) {
	var borrowed bool
	err := attempt(func() {
		borrowed = b.asStored(f.call.Relation, f.call.Function.Body, f.call.at, func() { r = b.functionQuery(f, f.call.statements[0].(*ast.Query)) })
	})
	if b.rehearsing() && f.call.Function.Quoted && (sqlerr.Is(err, sqlerr.UndefinedTable) || sqlerr.Is(err, sqlerr.UndefinedFunction)) {
		// A dump may define a view before the tables of the functions that it calls. The declared types serve until then.
		r, err = relation{node: plan.OneRow()}, nil
		for _, c := range b.resultShape(f.call).Columns {
			r.outputs = append(r.outputs, &plan.Const{Of: c.Type})
		}
	}
	check(inBodyOf(f.call, err), f.call.at)
	if borrowed && !readsNoTable(r.node) {
		r.node = plan.Screen(r.node)
	}
	return r
}

// inBodyOf says where an error, which may be nil, arose.
func inBodyOf(c *routineCall, err error) error {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok && e.Detail == "" && e.Code != sqlerr.SerializationFailure {
		return e.WithDetail("This is in the body of function %s.", c.Name)
	}
	return err
}

// parameters returns the scope around a function's statements.
func (f *frame) parameters() *scope {
	var params []field
	for i, p := range f.call.Function.Params {
		params = append(params, field{name: p.Name, expr: f.args[i]})
	}
	return &scope{names: single(cmp.Or(f.call.Function.FormerName, f.call.Function.Name), params), clause: amongParameters}
}

// functionQuery binds the query that gives a function's result.
func (b *Binder) functionQuery(f *frame, q *ast.Query) relation {
	r := b.query(q, f.parameters())
	columns := b.resultShape(f.call).Columns
	if len(r.outputs) != len(columns) {
		panic(errorAt(q, sqlerr.InvalidFunctionDefinition, "the query of function %s returns %d columns, but %d are declared", f.call.Name, len(r.outputs), len(columns)))
	}
	for i, c := range columns {
		err := attempt(func() { r.outputs[i] = b.asDeclared(r.outputs[i], c.Type, q) })
		if sqlerr.Is(err, sqlerr.CannotCoerce) {
			panic(errorAt(q, sqlerr.InvalidFunctionDefinition, "the query of function %s returns %s where %s is declared",
				f.call.Name, r.outputs[i].Type().Name(), c.Type.Name()).hint("Add a cast."))
		}
		check(err, q)
	}
	if sort, sorted := r.node.(*plan.Sort); !f.call.Function.ReturnsSet && !plan.AtMostOneRow(r.node) {
		if !sorted || sort.Limit != nil {
			sort = &plan.Sort{Input: r.node}
		}
		sort.Limit, r.node = b.convert(integer(1), bigintType, q), sort
	}
	return r
}

// readsNoTable reports whether a query is nothing but a select list.
func readsNoTable(n plan.Node) bool {
	p, ok := n.(*plan.Project)
	return plan.IsOneRow(n) || ok && plan.IsOneRow(p.Input)
}

// anyNull is the condition under which a STRICT function is not run, or nil.
func (f *frame) anyNull() plan.Expr {
	var tests []plan.Expr
	for _, arg := range f.args {
		if constant, ok := arg.(*plan.Const); f.call.Function.Strict && (!ok || constant.Value.IsNull()) {
			tests = append(tests, logic(plan.IsNull, arg))
		}
	}
	if tests == nil {
		return nil
	}
	return logic(plan.Or, tests...)
}

// varsRow is one row that holds the arguments which are computed once.
func (f *frame) varsRow() plan.Node {
	return &plan.Project{Input: plan.OneRow(), Columns: f.vars, Exprs: f.values}
}

func scalarOf(rows plan.Branch) plan.Expr {
	return &plan.Subquery{Kind: plan.Scalar, Input: rows.Input, Columns: rows.Columns, Of: rows.Columns[0].Of}
}

// inlineValue binds a function that returns one value. A body that is only a select list becomes a plain expression.
func (b *Binder) inlineValue(c *routineCall, s *scope) (value plan.Expr) {
	defer func(outer Catalog) { b.Catalog = outer }(b.Catalog)
	f := b.enter(c, s)
	r := b.inlineBody(f)
	if !readsNoTable(r.node) {
		value = scalarOf(b.settle(r))
	} else if value = r.outputs[0]; !plan.IsOneRow(r.node) {
		list := r.node.(*plan.Project)
		value = b.refolded(value, list.Columns, list.Exprs)
	}
	if skipped := f.anyNull(); skipped != nil {
		value = choose([]plan.Expr{skipped}, []plan.Expr{&plan.Const{Of: value.Type()}}, value)
	}
	if f.vars != nil && plan.Contains(value, plan.IsSubquery) {
		value = scalarOf(b.project(f.varsRow(), []plan.Expr{value}))
	} else {
		for i, name := range slices.Backward(f.vars) {
			value = &plan.Form{Op: plan.Let, Var: name, Args: []plan.Expr{f.values[i], value}, Of: value.Type()}
		}
	}
	refuseSharedRun(c, value, f.perRow)
	if s.noSubqueries {
		if plan.Contains(value, plan.IsSubquery) {
			panic(unsupported(c.at, "a function that holds a query in %s", s.clause))
		}
		needGoBodies(value, s.clause, c.at)
	}
	return value
}

// refolded returns casts of a column as casts of the column's expression.
func (b *Binder) refolded(e plan.Expr, columns []*plan.Column, exprs []plan.Expr) plan.Expr {
	switch e := e.(type) {
	case *plan.Column:
		return exprs[slices.Index(columns, e)]
	case *plan.Call:
		return b.fold(&plan.Call{Call: e.Call, Args: []plan.Expr{b.refolded(e.Args[0], columns, exprs)}})
	}
	return e
}

// refuseSharedRun refuses a volatile call inside a subquery, since rows would share one run of it.
func refuseSharedRun(c *routineCall, value plan.Expr, perRow bool) {
	shared := func(part plan.Expr) bool { return plan.IsSubquery(part) && plan.Contains(part, plan.IsVolatile) }
	if perRow && plan.Contains(value, shared) {
		panic(unsupported(c.at, "a call for each row of a function whose query is volatile, or has a volatile argument").
			hint("Compute the volatile value in a subquery in FROM, and pass its column to %s.", c.Function.Name))
	}
}

// inlineRows binds a function that returns rows.
func (b *Binder) inlineRows(c *routineCall, s *scope) plan.Branch {
	if c.isRun() {
		rows := b.perform(c, s)
		return plan.Branch{Input: rows, Columns: rows.Columns}
	}
	defer func(outer Catalog) { b.Catalog = outer }(b.Catalog)
	f := b.enter(c, s)
	r := b.inlineBody(f)
	if skipped := f.anyNull(); skipped != nil {
		r.node = filter(r.node, logic(plan.Not, skipped))
	}
	rows := b.settle(r)
	if f.vars != nil {
		rows.Input = &plan.Join{Left: f.varsRow(), Right: rows.Input, Lateral: true}
	}
	return rows
}

// Function binds the body of a function that has just been stored, and returns what its names mean.
func (b *Binder) Function(stored *schema.Relation) (_ []schema.ViewSource, err error) {
	defer catch(&err)
	c := &routineCall{Relation: stored, at: ast.Pos(0)}
	for i, p := range stored.Function.Params {
		c.given = append(c.given, &plan.Param{Number: i + 1, Of: p.Type})
	}
	c.parse()
	f := b.enter(c, &scope{})
	if !stored.Function.Quoted && stored.Function.SearchPath == nil {
		f.path = nil
	}
	b.Describing, b.view = true, &viewContext{defining: true}
	if c.isRun() {
		b.view = &viewContext{rehearsal: true}
		b.runStatements(f, nil)
		return nil, nil
	}
	b.functionQuery(f, c.statements[0].(*ast.Query))
	return b.view.sources, nil
}

// CheckSources returns the functions that the text of a new CHECK constraint calls.
func (b *Binder) CheckSources(text string, t *schema.Relation) (_ []schema.ViewSource, err error) {
	defer catch(&err)
	b.view = &viewContext{defining: true}
	elsewhere(nil, func() { b.checkCondition(storedExpr(text), t.Name, tableFields(t, b.rowOf(t))) })
	return slices.DeleteFunc(b.view.sources, func(s schema.ViewSource) bool { return !s.Function }), nil
}

// Refresh binds the insertion of a materialized view's rows. All that it calls runs as its owner.
func (b *Binder) Refresh(view *schema.Relation) (m *plan.Modify, err error) {
	defer catch(&err)
	owner := b.rightsOf(view.Owner)
	b.authority = authority{actor: owner, invoker: owner, definer: owner}
	b.withSources(view.Materialized.Query.Sources, nil, func() {
		q := storedQuery(view.Materialized.Query.SQL)
		m = b.modify(b.insert(ownChange(plan.Insert, view), &ast.Insert{Table: refTo(view), Source: q}, nil), nil, nil)
	})
	b.complete(m.Source)
	return m, nil
}
