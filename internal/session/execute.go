package session

import (
	"context"
	"errors"
	"runtime/debug"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxAttempts bounds the runs of a statement that keeps meeting other writers.
// Each run keeps its locks, so few are ever needed.
const maxAttempts = 100

var errTimeout = sqlerr.New(sqlerr.QueryCanceled, "the statement was canceled by statement_timeout")

// Execute runs a statement. The context must live until the result is closed.
func (s *Session) Execute(ctx context.Context, statement ast.Statement) (*Result, error) {
	return s.execute(ctx, statement, nil)
}

func (s *Session) execute(ctx context.Context, statement ast.Statement, args []*plan.Const) (result *Result, err error) {
	if err := s.Usable(statement); err != nil {
		return nil, err
	}
	stopTimer := func() {}
	if timeout := s.settings.StatementTimeout(); timeout > 0 {
		ctx, stopTimer = context.WithTimeoutCause(ctx, timeout, errTimeout)
	}
	defer func() {
		if err != nil || result.rows == nil {
			stopTimer()
			return
		}
		t := s.current
		if t.results == nil {
			t.results = map[*Result]struct{}{}
		}
		t.results[result] = struct{}{}
		result.release = func() {
			stopTimer()
			delete(t.results, result)
		}
	}()
	defer s.survive(&err)
	result, err = s.route(ctx, statement, args)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = errors.Join(context.Cause(ctx), err)
	}
	return result, err
}

// survive turns a bug into the failure of one statement.
func (s *Session) survive(err *error) {
	if r := recover(); r != nil {
		s.engine.log.Error("a statement panicked", "panic", r, "stack", string(debug.Stack()))
		*err = sqlerr.New(sqlerr.InternalError, "internal error: %v", r)
	}
}

// route runs the statements that concern only the session, and hands on the rest.
func (s *Session) route(ctx context.Context, statement ast.Statement, args []*plan.Const) (*Result, error) {
	s.transaction()
	switch st := statement.(type) {
	case *ast.Begin:
		return s.begin(st)
	case *ast.Commit:
		return s.end(ctx, true)
	case *ast.Rollback:
		if st.Savepoint != "" {
			return s.rollbackTo(st.Savepoint)
		}
		return s.end(ctx, false)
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
		return s.setStatement(st)
	case *ast.Show:
		return s.show(st)
	case *ast.Deallocate:
		return s.deallocateStatement(st)
	}
	return s.attempt(ctx, args, func(r *run) (*Result, error) { return r.statement(statement) })
}

// attempt runs body at a new snapshot. Under READ COMMITTED, a run that meets a
// later write is undone and repeated; nothing has been sent to the client by then.
func (s *Session) attempt(ctx context.Context, args []*plan.Const, body func(*run) (*Result, error)) (*Result, error) {
	t := s.transaction()
	t.SetLockTimeout(s.settings.LockTimeout())
	for attempts := 1; ; attempts++ {
		t.StartStatement()
		start := t.Savepoint()
		r := &run{Session: s, ctx: ctx, tx: t.Txn, env: s.Env(), args: args}
		result, err := body(r)
		if errors.Is(err, txn.ErrConflict) && t.Isolation() == txn.ReadCommitted && attempts < maxAttempts {
			t.RollbackTo(start)
			continue
		}
		for _, notice := range r.notices {
			s.notify("NOTICE", notice)
		}
		if err == nil {
			if err = t.Err(); err != nil {
				result.Close()
			}
		}
		return result, err
	}
}
