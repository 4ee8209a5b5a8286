package session

import (
	"context"
	"errors"
	"runtime/debug"

	"github.com/tarn-db/tarn/internal/exec/dml"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxStalls bounds the runs of a statement at one snapshot. There is no bound while others commit, as there is none on a wait.
const maxStalls = 100

var errTimeout = sqlerr.New(sqlerr.QueryCanceled, "the statement was canceled by statement_timeout")

// Request is the statements of one text.
type Request = plancache.Request

// statement is one of a request's statements, and the values of its parameters.
type statement struct {
	request     *Request
	index       int
	args        []Argument
	description *plancache.Description // Set if it was prepared.
}

// Open reads the text of a request. The caller releases it before opening the next.
func (s *Session) Open(sql string) (*Request, error) {
	s.text = requestText{sql: sql, dialect: s.dialectOf(sql)}
	err := s.engine.plans.Open(&s.request, s.planScope(), plancache.Text{SQL: sql, Dialect: s.text.dialect, Parse: parser.ParseIn})
	if err != nil {
		s.publish()
		s.LogRefusal(sql, err)
	}
	return &s.request, err
}

// Execute runs one of a request's statements. The context must live until the result is closed.
func (s *Session) Execute(ctx context.Context, request *Request, index int) (*Result, error) {
	s.text.index = index
	return s.execute(ctx, statement{request: request, index: index})
}

func (s *Session) execute(ctx context.Context, st statement) (result *Result, err error) {
	s.publish()
	if s.logging.running = s.beginRecord(s.statementText(st.request), s.statementStart); s.logging.running != nil {
		s.logging.running.Prepared = st.description != nil
	}
	var stopTimer func()
	if timeout := s.settings.Timeouts().Statement; timeout > 0 {
		ctx, stopTimer = context.WithTimeoutCause(ctx, timeout, errTimeout)
	}
	defer func() {
		result, err = s.closeAccount(result, err)
		s.track(result, stopTimer)
		s.recordOutcome(result, err)
	}()
	defer s.survive(&err)
	if err := s.usable(st.request.Control(st.index)); err != nil {
		return nil, err
	}
	if ctx, err = s.openAccount(ctx, st.request.Control(st.index)); err != nil {
		return nil, err
	}
	if err = s.beforeStatement(ctx, st); err == nil {
		result, err = s.route(ctx, st)
	}
	if err == nil {
		return result, nil
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = errors.Join(context.Cause(ctx), err)
	}
	return nil, err
}

// track makes a result that is still being produced end with its transaction, and calls stop, which may be nil, when it has.
func (s *Session) track(result *Result, stop func()) {
	if !result.streams() {
		if stop != nil {
			stop()
		}
		return
	}
	t := s.current
	if t.results == nil {
		t.results = map[*Result]struct{}{}
	}
	t.results[result] = struct{}{}
	result.release = func() {
		if stop != nil {
			stop()
		}
		delete(t.results, result)
	}
}

// survive turns a bug into the failure of one statement.
func (s *Session) survive(err *error) {
	if r := recover(); r != nil {
		s.engine.log.Error("a statement panicked", "panic", r, "stack", string(debug.Stack()))
		*err = sqlerr.New(sqlerr.InternalError, "internal error: %v", r)
	}
}

// routeOnce runs a statement by its cached plan if it has one, and otherwise by its tree.
func (s *Session) routeOnce(ctx context.Context, st statement) (*Result, error) {
	defer func(outer dialect.Dialect) { s.dialect = outer }(s.dialect)
	s.dialect = st.request.Dialect()
	s.transaction()
	if st.request.Plannable(st.index, s.planScope()) {
		if result, err := s.attempt(ctx, st.args, func(r *run) (*Result, error) { return r.cached(st) }); result != nil || err != nil {
			return result, err
		}
	}
	tree, err := st.request.Tree(st.index)
	if err != nil {
		return nil, err
	}
	return s.routeTree(ctx, tree, st.args)
}

// routeTree runs the statements that concern only the session, and hands on the rest.
func (s *Session) routeTree(ctx context.Context, tree ast.Statement, args []Argument) (*Result, error) {
	switch st := tree.(type) {
	case *ast.Begin:
		return s.begin(st)
	case *ast.Commit:
		if st.Nests {
			return s.endNested(ctx)
		}
		return s.end(ctx, true, st.Chain)
	case *ast.Rollback:
		if st.Savepoint != "" {
			return s.rollbackTo(st.Savepoint)
		}
		return s.end(ctx, false, st.Chain)
	case *ast.Savepoint:
		return s.savepoint(st.Name)
	case *ast.Release:
		return s.release(st.Name)
	case *ast.SetTransaction:
		if st.Session {
			return done("SET"), s.setModes(st.Modes, "default_")
		}
		s.warnOutsideBlock("SET TRANSACTION")
		return done("SET"), s.setModes(st.Modes, "")
	case *ast.Set:
		if st.Database {
			return s.attempt(ctx, args, func(r *run) (*Result, error) { return r.enterSchema(st) })
		}
		return s.setStatement(st)
	case *ast.SetQueryBand:
		return s.setQueryBand(st)
	case *ast.FlushQueryLogging:
		return s.flushQueryLog(ctx)
	case *ast.Show:
		return s.show(st)
	case *ast.Declare:
		return s.declare(ctx, st, args)
	case *ast.Fetch:
		return s.fetch(ctx, st)
	case *ast.Close:
		return s.closeStatement(st)
	case *ast.Echo:
		s.notify("NOTICE", sqlerr.New(sqlerr.SuccessfulCompletion, "%s", st.Text))
		return done("ECHO"), nil
	case *ast.Unlisten:
		return done("UNLISTEN"), nil
	case *ast.Deallocate:
		return s.deallocateStatement(st)
	case *ast.Execute:
		return s.executeStatement(ctx, st, args)
	case *ast.Exec:
		return s.execMacro(ctx, st, args)
	case *ast.CallProcedure:
		return s.callForClient(ctx, st, args)
	case *ast.Do:
		return s.do(ctx, st, args)
	case *ast.Locking:
		return s.locking(ctx, st, args)
	}
	return s.attempt(ctx, args, func(r *run) (*Result, error) { return r.statement(tree) })
}

// attempt runs body at a new snapshot. Under READ COMMITTED, a run that meets a later write is undone and
// repeated, and so is one whose own locks close a deadlock; nothing has been sent to the client by then.
func (s *Session) attempt(ctx context.Context, args []Argument, body func(*run) (*Result, error)) (*Result, error) {
	t := s.transaction()
	start := t.Savepoint()
	for stalls := 0; ; stalls++ {
		last := t.Timestamp()
		if s.startStatement(); t.Timestamp() != last {
			stalls = 0
		}
		r := s.newRun(ctx, args)
		result, err := body(r)
		if err != nil && t.Isolation() == txn.ReadCommitted && stalls < maxStalls && !r.once {
			if errors.Is(err, txn.ErrConflict) {
				overtaken := errors.Is(err, dml.ErrOvertaken)
				t.RollbackTo(start)
				if err = context.Cause(ctx); err == nil && overtaken {
					err = t.catchUp()
				}
			} else {
				err = t.GiveWay(ctx, start, err)
			}
			if err == nil {
				continue
			}
		}
		for _, notice := range r.notices {
			s.notify("NOTICE", notice)
		}
		if err == nil {
			if err = t.Err(); err != nil {
				result.Close()
			}
		}
		if err == nil && result.keyedRead() && r.dictionary == nil { // Any other may have left the run to a job, or to a hook of the commit.
			*r, s.spareRun = run{}, r
		}
		return result, err
	}
}
