package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/procedure"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/binder"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// maxRoutineDepth bounds the calls of interpreted routines within each other.
const maxRoutineDepth = 200

// routines is what a session keeps of the interpreted routines that it has called.
type routines struct {
	routine     *routineFrame // The innermost that is running, or nil.
	programs    map[*schema.Relation]*procedure.Program
	conversions map[conversion]*plancache.Expression
	spareRows   []*heldRows
	pace        governor.Pace
}

// routineFrame is one call of an interpreted routine, and its [procedure.Host].
type routineFrame struct {
	*Session
	ctx   context.Context
	outer *routineFrame
	depth int
	spl   bool

	role      schema.ID // Whose rights it has, or 0 for the caller's.
	lent      bool      // Those are more than the caller could have.
	showsRole bool      // current_user is that role.
	path      []string  // Nil for the session's search path.

	amid     bool // A statement is under way around it, whose snapshot must stay.
	readOnly bool
	control

	known struct{ outer, scope string }
	// idle is the run in which expressions are computed, and idleIn the transaction and the settings that it was made for.
	idle       *run
	idleIn     [2]uint64
	expression plancache.Call
	keyed      plancache.Call
	// admitted are the keyed plans that the rules of workloads have passed lately, and need not see at each turn of a loop.
	admitted [8]*plancache.Plan
	// These spare each conversion and each keyed read an allocation.
	converted   [1]plan.Const
	spareResult Result
}

// callKind says what is going on around a call.
type callKind uint8

const (
	byItself     callKind = iota // It is CALL or DO.
	betweenSteps                 // It is a function's, at a moment when no statement is running.
	amidStatement
)

// enterRoutine makes a routine's names and rights the session's, until leave is called. A DO block has no Routine.
func (s *Session) enterRoutine(ctx context.Context, call binder.Invocation, kind callKind) (f *routineFrame, leave func(), err error) {
	f = &routineFrame{Session: s, ctx: ctx, outer: s.routine, amid: kind == amidStatement}
	if outer := f.outer; outer != nil {
		f.depth, f.role, f.showsRole, f.path = outer.depth+1, outer.role, outer.showsRole, outer.path
		f.amid, f.readOnly = f.amid || outer.amid, outer.readOnly
	}
	if f.depth >= maxRoutineDepth {
		return nil, nil, sqlerr.New(sqlerr.StatementTooComplex, "routines are nested more than %d deep", maxRoutineDepth)
	}
	if s.macro != nil {
		f.role = s.macro.Owner
	}
	if role := cmp.Or(call.Role, s.standIn); role != 0 {
		f.role, f.showsRole = role, true
	}
	mayEnd := true
	if stored := call.Routine; stored != nil {
		fn := stored.Function
		if f.spl = fn.Language == ast.SPL; !fn.Body.Invoker {
			f.role, f.showsRole = stored.Owner, !f.spl // Teradata's USER is always who logged on.
		}
		if fn.SearchPath != nil {
			f.path = fn.SearchPath
		} else if f.spl || call.Steady || f.role != 0 {
			f.path = fn.MakersPath
		}
		f.readOnly = f.readOnly || fn.Volatility != "volatile"
		mayEnd = f.spl || fn.Body.Invoker && fn.SearchPath == nil
	}
	f.readOnly = f.readOnly || f.amid
	f.lent = f.role != 0 && !s.callerIn(s.current.Txn).Owns(schema.Guard{Owner: f.role})
	f.takeControl(kind == byItself && s.macro == nil, mayEnd)
	macro, standIn, spoken, noWait := s.macro, s.standIn, s.dialect, s.noWait
	s.routine, s.macro, s.standIn = f, nil, 0
	return f, func() {
		if s.routine, s.macro, s.standIn, s.dialect, s.noWait = f.outer, macro, standIn, spoken, noWait; f.outer == nil {
			s.pace.Rest()
		}
	}, nil
}

// planScope adds what the routine changes to the session's.
func (f *routineFrame) planScope(outer string) string {
	if f.known.outer != outer {
		if f.known.outer, f.known.scope = outer, outer+" in a routine"; f.role != 0 || f.path != nil || f.spl {
			f.known.scope += fmt.Sprintf(" %d %t %t %t %t %q", f.role, f.spl, f.lent, f.showsRole, f.path == nil, f.path)
		}
	}
	return f.known.scope
}

// program returns a stored routine, compiled.
func (f *routineFrame) program(stored *schema.Relation) (*procedure.Program, error) {
	if p := f.programs[stored]; p != nil {
		if f.dialect = p.Dialect; p.Holds(f) {
			return p, nil
		}
	}
	p, err := f.compile(stored.Function.Language, stored.Function.Body.SQL, stored)
	if err != nil {
		return nil, err
	}
	if f.programs == nil || len(f.programs) >= maxKnown {
		f.programs = map[*schema.Relation]*procedure.Program{}
	}
	f.programs[stored] = p
	return p, nil
}

func (f *routineFrame) compile(language, text string, stored *schema.Relation) (*procedure.Program, error) {
	tree, err := parser.ParseRoutine(language, text)
	if err != nil {
		return nil, procedure.Unparsed(err, text, stored)
	}
	f.dialect = tree.Dialect
	return procedure.Compile(tree, stored, f)
}

// Type implements [procedure.Catalog].
func (f *routineFrame) Type(name ast.TypeName) (types.Type, error) {
	return f.idleRun().binder().Type(name)
}

// Table implements [procedure.Catalog].
func (f *routineFrame) Table(name []string) (*schema.Relation, error) {
	r := f.idleRun()
	found, err := names{r}.Relation(name)
	switch rights := r.rightsIn(r.tx); {
	case err != nil:
		return nil, err
	case found == nil || !rights.Sees(found) || !found.IsTable() && found.View == nil && found.Foreign == nil && !found.System:
		return nil, sqlerr.New(sqlerr.UndefinedTable, "there is no table or view named %q", strings.Join(name, "."))
	case slices.ContainsFunc(found.Columns, func(c schema.Column) bool { return !rights.SeesColumn(found, c.ID) }):
		return nil, found.Denied(schema.Select)
	}
	return found, nil
}

// invoke runs a stored routine.
func (s *Session) invoke(ctx context.Context, call binder.Invocation, kind callKind) (procedure.Result, error) {
	isNull := func(arg plan.Const) bool { return arg.Value.IsNull() }
	if call.Routine.Function.Strict && slices.ContainsFunc(call.Args, isNull) {
		return procedure.Result{}, nil
	}
	f, leave, err := s.enterRoutine(ctx, call, kind)
	if err != nil {
		return procedure.Result{}, err
	}
	defer leave()
	p, err := f.program(call.Routine)
	if err != nil {
		return procedure.Result{}, err
	}
	return f.interpret(p, procedure.Call{Args: call.Args, Result: call.Result, Exact: call.Amid})
}

// Interpret implements [binder.Interpreter].
func (r *run) Interpret(call binder.Invocation) ([]types.Value, []types.Type, error) {
	kind := betweenSteps
	if call.Amid && (r.routine == nil || r.routine.idle != r) {
		kind = amidStatement
	}
	result, err := r.invoke(r.ctx, call, kind)
	for _, set := range result.Sets {
		set.Close()
	}
	return result.Values, result.Types, err
}

// do runs a DO block.
func (s *Session) do(ctx context.Context, st *ast.Do, args []Argument) (*Result, error) {
	if _, err := s.attempt(ctx, args, func(r *run) (*Result, error) { return nil, r.admitCall() }); err != nil {
		return nil, err
	}
	spoken := s.dialect
	f, leave, err := s.enterRoutine(ctx, binder.Invocation{}, byItself)
	if err != nil {
		return nil, err
	}
	defer leave()
	p, err := f.compile(ast.PLpgSQL, parser.Keep(spoken, st.Body), nil)
	if err != nil {
		return nil, err
	}
	result, err := f.interpret(p, procedure.Call{})
	for _, set := range result.Sets {
		set.Close()
	}
	return done("DO"), err
}

// callProcedure runs CALL. An interpreted procedure runs outside any attempt, since it may end transactions.
func (s *Session) callProcedure(ctx context.Context, st *ast.CallProcedure, args []Argument) (out procedure.Outcome, err error) {
	var call *binder.Invocation
	_, err = s.attempt(ctx, args, func(r *run) (_ *Result, err error) {
		if err := r.admitCall(); err != nil {
			return nil, err
		}
		b := r.binder()
		b.Configure, b.Runner = r.Configure, runner{r}
		call, err = b.Call(st)
		return nil, err
	})
	if call == nil || err != nil {
		return out, err
	}
	if s.routine != nil && call.Routine.Function.Language != ast.SPL { // It is one statement, which may take long.
		if err := s.routine.settle(); err != nil {
			return out, err
		}
	}
	result, err := s.invoke(ctx, *call, byItself)
	if out.Sets, out.Outputs = result.Sets, call.Outputs; len(result.Values) > 0 {
		columns := outputColumns(call)
		for i, t := range result.Types {
			columns[i].Type = t
		}
		rows := s.newRows(ctx, columns)
		rows.values, rows.count, out.Rows = append(rows.values, result.Values...), 1, rows
	}
	return out, err
}

func outputColumns(call *binder.Invocation) (columns []Column) {
	for _, c := range call.Routine.Columns {
		columns = append(columns, Column{Name: cmp.Or(c.Name, "column1"), Type: c.Type})
	}
	return columns
}

// callForClient gives the OUT parameters as one row, and then each result set.
func (s *Session) callForClient(ctx context.Context, st *ast.CallProcedure, args []Argument) (first *Result, err error) {
	out, err := s.callProcedure(ctx, st, args)
	if out.Rows != nil {
		out.Sets = slices.Insert(out.Sets, 0, procedure.ResultSet{Rows: out.Rows})
	}
	next := &first
	for _, set := range out.Sets {
		if err == nil {
			if *next, err = s.resultOf(set); err == nil {
				next = &(*next).Following
			}
		}
		set.Close()
	}
	switch {
	case err != nil:
		first.Close()
		return nil, err
	case first == nil:
		return done("CALL"), nil
	case out.Rows != nil:
		first.tag = "CALL"
	}
	return first, nil
}

func (r *run) describeCall(st *ast.CallProcedure, b *binder.Binder) ([]Column, error) {
	r.tx.StartStatement()
	call, err := b.Call(st)
	if call == nil || err != nil {
		return nil, err
	}
	if sets := call.Routine.Function.ResultSets; sets > 1 || sets == 1 && len(call.Routine.Columns) > 0 {
		return nil, sqlerr.Unsupported("preparing a call of a procedure that can return more than one result").WithHint("Send CALL through the simple query protocol.")
	}
	r.returnsSet = call.Routine.Function.ResultSets == 1
	return outputColumns(call), nil
}

// CheckRoutine compiles a routine that has just been stored.
func (d definer) CheckRoutine(stored *schema.Relation) error {
	f, leave, err := d.enterRoutine(d.ctx, binder.Invocation{Routine: stored}, betweenSteps)
	if err != nil {
		return err
	}
	defer leave()
	_, err = f.compile(stored.Function.Language, stored.Function.Body.SQL, stored)
	return err
}

// KeepDialect returns a routine's body as it is to be stored.
func (d definer) KeepDialect(body string) string { return parser.Keep(d.dialect, body) }

// Header returns what the text of a procedure in SPL says before its body.
func (d definer) Header(text string) (params []schema.FunctionParam, resultSets int, err error) {
	tree, err := parser.ParseRoutine(ast.SPL, text)
	if err != nil {
		return nil, 0, procedure.Unparsed(err, text, nil)
	}
	defer func(outer dialect.Dialect) { d.dialect = outer }(d.dialect)
	d.dialect = tree.Dialect
	for _, p := range tree.Params {
		t, err := d.Type(p.Type)
		if err != nil {
			return nil, 0, procedure.Unparsed(err, text, nil)
		}
		params = append(params, schema.FunctionParam{Name: p.Name, Type: t, InOut: p.In && p.Out, Out: !p.In})
	}
	return params, tree.ResultSets, nil
}

// mayChange refuses a setting that a routine may not change for its caller, or that would not reach its own statements.
func (f *routineFrame) mayChange(name string) error {
	switch name = strings.ToLower(name); {
	case f == nil || strings.Contains(name, "."):
	case f.lent:
		return sqlerr.New(sqlerr.InsufficientPrivilege, "a routine with its owner's rights can change only a setting whose name has a dot")
	case name == "search_path" && f.path != nil, name == parser.TemporalSetting && f.ignoresQualifier(),
		f.role != 0 && (name == "role" || name == "session_authorization"):
		return sqlerr.Unsupported("setting %s in a routine that has its own", name)
	}
	return nil
}

// needWriter refuses a change in a routine that may only read. The frame may be nil.
func (f *routineFrame) needWriter() error {
	switch {
	case f == nil || !f.readOnly:
		return nil
	case f.amid:
		return sqlerr.Unsupported("a change by a function that is called in the midst of a statement").
			WithHint("Call it in a statement of its own: SELECT f(...), SELECT * FROM f(...), PERFORM or an assignment.")
	}
	return sqlerr.Unsupported("a change by a function that is not VOLATILE")
}
