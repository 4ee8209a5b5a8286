package session

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/session/scroll"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const maxCursors = 10_000

// cursor is what DECLARE opens. Its query starts at once, and so has the snapshot of that moment.
type cursor struct {
	activity.Cursor
	rows      *scroll.Cursor
	columns   []Column
	span      *Span
	committed bool // It is WITH HOLD, and has outlived its transaction.
}

func (s *Session) declare(ctx context.Context, st *ast.Declare, args []Argument) (*Result, error) {
	switch {
	case !st.Hold && !s.inBlock():
		return nil, sqlerr.New(sqlerr.NoActiveTransaction, "a cursor needs a transaction that BEGIN opened, or WITH HOLD")
	case s.cursors[st.Name] != nil || s.hasPortal(st.Name):
		return nil, sqlerr.New(sqlerr.DuplicateCursor, "a cursor named %q already exists", st.Name)
	case len(s.cursors) >= maxCursors:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a session cannot have more than %d cursors", maxCursors)
	}
	// The query outlives this statement, whose timeout and cancellation concern only its start.
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	unlink := context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })
	defer unlink()
	s.ruling.account.OnAbort(end)
	result, err := s.attempt(life, args, func(r *run) (*Result, error) { return r.cursorQuery(st) })
	if err != nil {
		end(nil)
		return nil, err
	}
	s.track(result, func() { end(nil) })
	s.recordUntilClosed(result, "DECLARE CURSOR")
	if s.cursors == nil {
		s.cursors = map[string]*cursor{}
	}
	s.cursors[st.Name] = &cursor{
		Cursor: activity.Cursor{
			Name: st.Name, Statement: activity.Shown(s.text.statement()), Created: s.statementStart,
			Hold: st.Hold, Binary: st.Binary, Scroll: !st.NoScroll,
		},
		rows: scroll.New(result, s.engine.spools.New(typesOf(result.Columns))), columns: result.Columns, span: s.Span(),
	}
	return done("DECLARE CURSOR"), nil
}

func (r *run) cursorQuery(st *ast.Declare) (*Result, error) {
	q, _, err := r.binder().Statement(st.Query)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(q.Parts, func(p *plan.Part) bool { return p.Change != nil }) {
		return nil, sqlerr.Unsupported("a cursor whose query changes rows")
	}
	rows, err := r.start(q, r)
	if err != nil {
		return nil, err
	}
	return &Result{Columns: plancache.ResultColumns(q, nil), rows: rows}, nil
}

func (s *Session) hasPortal(name string) bool {
	return slices.ContainsFunc(s.client.Portals(), func(p activity.Cursor) bool { return p.Name == name })
}

func noCursor(name string) error {
	return sqlerr.New(sqlerr.InvalidCursorName, "there is no cursor named %q", name)
}

func (s *Session) fetch(ctx context.Context, st *ast.Fetch) (_ *Result, err error) {
	c := s.cursors[st.Name]
	switch {
	case c == nil && s.hasPortal(st.Name):
		return nil, sqlerr.Unsupported("FETCH or MOVE on a portal that Bind made").WithHint("Read it with Execute.")
	case c == nil:
		return nil, noCursor(st.Name)
	case !c.Scroll && c.goesBack(st):
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cursor %q can only move forward", st.Name).WithHint("Declare it with SCROLL.")
	}
	var rows *scroll.Rows
	switch st.Jump {
	case "absolute":
		rows, err = c.rows.Jump(ctx, st.Count)
	case "relative":
		rows, err = c.rows.Skip(ctx, st.Count)
	default:
		rows, err = c.rows.Step(ctx, st.Count)
	}
	switch {
	case err != nil:
		return nil, err
	case st.Move:
		return done(counted("MOVE", rows.Len())), nil
	}
	return &Result{Columns: c.columns, Binary: c.Binary, verb: "FETCH", count: rows.Len(), rows: rows}, nil
}

func (c *cursor) goesBack(st *ast.Fetch) bool {
	position := c.rows.Position()
	if st.Jump == "absolute" {
		return st.Count < 0 || position > 0 && st.Count <= position
	}
	return st.Count < 0 || st.Count == 0 && !st.Move && c.rows.OnRow()
}

func (s *Session) closeStatement(st *ast.Close) (*Result, error) {
	if st.Name == "" {
		s.closeCursors(func(*cursor) bool { return true })
		for _, p := range s.client.Portals() {
			s.client.ClosePortal(p.Name)
		}
		return done("CLOSE CURSOR ALL"), nil
	}
	if s.cursors[st.Name] == nil && !s.hasPortal(st.Name) {
		return nil, noCursor(st.Name)
	}
	s.CloseCursor(st.Name)
	s.client.ClosePortal(st.Name)
	return done("CLOSE CURSOR"), nil
}

// CloseCursor ends a cursor, if there is one of that name.
func (s *Session) CloseCursor(name string) {
	if c := s.cursors[name]; c != nil {
		c.rows.Close()
		delete(s.cursors, name)
	}
}

func (s *Session) closeCursors(ends func(*cursor) bool) {
	if len(s.cursors) == 0 {
		return
	}
	for name, c := range s.cursors {
		if ends(c) {
			s.CloseCursor(name)
		}
	}
}

// detachCursors precedes a commit, and finishes the queries of the cursors that will outlive it.
func (s *Session) detachCursors(ctx context.Context) error {
	if len(s.cursors) == 0 {
		return nil
	}
	for _, c := range s.cursors {
		if c.Hold {
			if err := c.rows.Detach(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Cursor returns the columns of a cursor, which the protocol sees as a portal, or nil if there is none of that name.
func (s *Session) Cursor(name string) (_ []Column, binary bool) {
	if c := s.cursors[name]; c != nil {
		return c.columns, c.Binary
	}
	return nil, false
}

// ExecuteCursor reads up to limit rows of a cursor as a portal, or all if limit is 0.
func (s *Session) ExecuteCursor(ctx context.Context, name string, limit int64) (*Result, error) {
	fetch := &ast.Fetch{Name: name, Count: cmp.Or(limit, math.MaxInt64)}
	text := plancache.Text{Variant: "portal", Parse: func(dialect.Dialect, string) ([]ast.Statement, error) { return []ast.Statement{fetch}, nil }}
	if err := s.engine.plans.Open(&s.request, s.planScope(), text); err != nil {
		return nil, err
	}
	defer s.request.Release()
	s.text = requestText{sql: s.cursors[name].Statement}
	result, err := s.Execute(ctx, &s.request, 0)
	if err == nil {
		result.verb = ""
	}
	return result, err
}

// Cursors describes the session's cursors and named portals.
func (s *Session) Cursors() []activity.Cursor {
	all := s.client.Portals()
	for _, c := range s.cursors {
		all = append(all, c.Cursor)
	}
	slices.SortFunc(all, func(a, b activity.Cursor) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
