package binder

import (
	"maps"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file runs the functions that cannot be inlined, since they change data, have several statements or return
// nothing. Such a call is run as it is bound and its result takes its place, so it must be sure to be made just once.

// maxReturnedRows bounds the result of a function that is run, which is held in memory.
const maxReturnedRows = 100_000

// Runner runs a function's statements, in the transaction of the statement that calls it.
type Runner interface {
	// Statement calls body for one statement, which sees the changes so far. What it asks of
	// the session as it runs, such as the catalogs, is answered as to a role, or to [Acting].
	Statement(role schema.ID, body func(Runner, *types.Env))
	Reader
	Change(*plan.Modify) error
	Define(ast.Definition) error
}

// Reader runs a query while a statement is bound.
type Reader interface {
	// Query calls visit for each row, in a slice that it reuses.
	Query(q *plan.Query, visit func([]types.Value) error) error
}

// singleCalls returns the places at which a query is sure to make a call once: the items of a bare
// select list, or a function that is all of FROM.
func singleCalls(q *ast.Query) (places []ast.Node) {
	s, ok := q.Body.(*ast.Select)
	if !ok || q.With != nil || q.Limit != nil || q.Offset != nil {
		return nil
	}
	if len(s.From) == 1 {
		if f, isCall := s.From[0].(*ast.TableFunction); isCall {
			places = append(places, f.Call)
		}
	} else if s.From == nil && s.Where == nil && s.Having == nil && s.Qualify == nil && s.Sample == nil {
		for _, item := range s.Items {
			places = append(places, item.Expr)
		}
	}
	return places
}

// Call binds CALL. Unless Describing it runs a procedure in SQL, and it returns the call of any other.
func (b *Binder) Call(st *ast.CallProcedure) (_ *Invocation, err error) {
	defer catch(&err)
	s := &scope{clause: "CALL"}
	candidates := b.functionsNamed(st.Call)
	if candidates == nil {
		panic(errorAt(st.Call, sqlerr.UndefinedFunction, "there is no procedure named %q", st.Call.Name.Last()).hint("Run a macro with EXEC."))
	}
	b.single, b.procedure = []ast.Node{st.Call}, st.Call
	c := b.chooseRoutine(st.Call, candidates, b.procedureArgs(st.Call, candidates, s))
	if c.Function.Language != "" {
		return b.procedureCall(c, st.Call, s), nil
	}
	b.perform(c, s)
	return nil, nil
}

// isRun reports whether the function is run, and not inlined.
func (c *routineCall) isRun() bool {
	return len(c.statements) != 1 || c.Function.Result.Is(types.Void) || ast.Changes(c.statements[0])
}

// perform runs a call and returns its rows, of which there are none if the statement is only described.
func (b *Binder) perform(c *routineCall, s *scope) *plan.Values {
	if c.Function.Language != "" {
		return b.interpretedRows(c, s)
	}
	at := slices.Index(b.single, c.at)
	if at < 0 || b.Runner == nil && !b.Describing {
		panic(unsupported(c.at, "calling %s here", c.Name).
			hint("It changes data, has several statements or returns void. Call it in a statement of its own: SELECT f(...) or SELECT * FROM f(...)."))
	}
	b.single = slices.Delete(b.single, at, at+1)
	defer func(outer Catalog) { b.Catalog = outer }(b.Catalog)
	f, rows := b.enter(c, s), &plan.Values{Columns: b.rowOf(b.resultShape(c))}
	if b.Describing {
		return rows
	}
	b.computeArguments(f)
	if f.anyNull() != nil {
		return rows
	}
	check(inBodyOf(c, attempt(func() {
		b.asStored(c.Relation, c.Function.Body, c.at, func() { b.runStatements(f, rows) })
	})), c.at)
	return rows
}

// performValue is [Binder.perform] for a function that returns one value.
func (b *Binder) performValue(c *routineCall, s *scope) plan.Expr {
	if rows := b.perform(c, s).Rows; rows != nil {
		return rows[0][0]
	}
	return &plan.Const{Of: c.Function.Result}
}

// computeArguments makes constants of a frame's arguments, so that every statement has the same.
func (b *Binder) computeArguments(f *frame) {
	if _, constant := plan.Constants(f.args); constant {
		return
	}
	input := plan.Node(plan.OneRow())
	if f.vars != nil {
		input = f.varsRow()
	}
	q := b.finish(relation{node: input, names: make([]string, len(f.args)), outputs: f.args})
	check(b.Runner.Query(q, func(row []types.Value) error {
		f.args, f.vars = constantsOf(q, row), nil
		return nil
	}), f.call.at)
}

func constantsOf(q *plan.Query, row []types.Value) []plan.Expr {
	constants := make([]plan.Expr, len(row))
	for i, value := range row {
		constants[i] = &plan.Const{Of: q.Columns[i].Of, Value: value}
	}
	return constants
}

// runStatements binds each statement of a function and, unless Describing, runs it. The rows of the last are the result.
func (b *Binder) runStatements(f *frame, result *plan.Values) {
	if f.call.statements == nil && !f.call.Function.Result.Is(types.Void) {
		panic(errorAt(nil, sqlerr.InvalidFunctionDefinition, "function %s has no statement to give its result", f.call.Name))
	}
	for i, statement := range f.call.statements {
		if *f.inlined++; *f.inlined > maxInlined {
			panic(errorAt(nil, sqlerr.StatementTooComplex, "one call of a function runs more than %d statements", maxInlined))
		}
		body := func(runner Runner, env *types.Env) {
			own := &Binder{
				Catalog: f, Env: env, Dialect: b.Dialect, Describing: b.Describing, Params: b.Params, Configure: b.Configure, Runner: runner,
				authority: b.authority, view: b.view,
			}
			if i < len(f.call.statements)-1 || f.call.Function.Result.Is(types.Void) {
				own.runForEffect(f, statement)
			} else {
				own.runForResult(f, statement, result)
			}
			b.Veiled = b.Veiled || own.Veiled
		}
		switch {
		case b.Describing:
			body(nil, b.Env)
		case b.definer != nil:
			b.Runner.Statement(b.definer.Role, body)
		default:
			b.Runner.Statement(Acting, body)
		}
	}
}

// startBodyQuery is [Binder.startQuery] in a function. One that lends its owner's rights has none over its caller's settings.
func (b *Binder) startBodyQuery(q *ast.Query) {
	if b.startQuery(q); b.definer == nil {
		return
	}
	maps.DeleteFunc(b.plainItems, func(_ ast.Node, once bool) bool { return !once })
	configure := b.Configure
	b.Configure = func(name, value types.Value, local bool) (string, error) {
		if !strings.Contains(name.Str(), ".") {
			return "", sqlerr.New(sqlerr.InsufficientPrivilege, "a SECURITY DEFINER function can change only a setting whose name has a dot")
		}
		return configure(name, value, local)
	}
}

func (b *Binder) runForEffect(f *frame, statement ast.Statement) {
	switch st := statement.(type) {
	case *ast.Query:
		b.startBodyQuery(st)
		q := b.finish(b.query(st, f.parameters()))
		if b.complete(q); !b.Describing {
			check(b.Runner.Query(q, func([]types.Value) error { return nil }), nil)
		}
	case ast.Definition:
		// A definition finds its names, and its rights, in the session.
		if f.path != nil || b.definer != nil {
			panic(unsupported(st, "TRUNCATE or REFRESH under SECURITY DEFINER or SET search_path").hint("Use a macro."))
		}
		if !b.Describing {
			check(b.Runner.Define(st), nil)
		}
	default:
		b.outermost, _ = ast.ClausesOf(st)
		m := b.change(st, f.parameters())
		if b.complete(m.Source); !b.Describing {
			check(b.Runner.Change(m), nil)
		}
	}
}

func (b *Binder) runForResult(f *frame, statement ast.Statement, result *plan.Values) {
	written, isQuery := statement.(*ast.Query)
	if !isQuery {
		if _, returning := ast.ClausesOf(statement); returning == nil {
			panic(errorAt(statement, sqlerr.InvalidFunctionDefinition, "function %s must end with a query or a change that has RETURNING", f.call.Name).
				hint("A function without a result RETURNS void."))
		}
		written = returnedBy(statement)
	}
	b.startBodyQuery(written)
	q := b.finish(b.functionQuery(f, written))
	if b.complete(q); b.Describing {
		return
	}
	for i, column := range q.Columns {
		result.Columns[i].Of = column.Of // A number keeps its digits.
	}
	check(b.Runner.Query(q, func(row []types.Value) error {
		if result.Rows = append(result.Rows, constantsOf(q, row)); len(result.Rows) > maxReturnedRows {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a function that changes data or has several statements can return at most %d rows", maxReturnedRows)
		}
		return nil
	}), nil)
}

// returnedBy spells the rows of a change's RETURNING as a query.
func returnedBy(change ast.Statement) *ast.Query {
	const name = "the function's result"
	pos := ast.Pos(change.Position())
	from := &ast.TableRef{Name: ast.Name{Pos: pos, Parts: []string{name}}}
	return &ast.Query{
		Pos:  pos,
		With: &ast.With{Tables: []ast.CommonTable{{Name: ast.Ident{Pos: pos, Name: name}, Change: change}}},
		Body: &ast.Select{Pos: pos, Items: []ast.SelectItem{{Expr: &ast.Star{Pos: pos}}}, From: []ast.TableExpr{from}},
	}
}
