package session

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	executeDirect = member.Call[directRequest, directAnswer]("execute direct")
	// maxDirectBytes bounds one member's rows, which travel as one message.
	maxDirectBytes = 16 << 20
)

type directRequest struct {
	User, Database schema.ID
	Settings       settings.Carried
	Dialect        dialect.Dialect
	Query          string
	AMPs           int64 // A bit for each. The caller decides, so that its members' shares are disjoint.
}

type directAnswer struct {
	Types  []types.Type
	Frames [][]byte
}

// directQuery returns the one query in the text of EXECUTE DIRECT.
func directQuery(spoken dialect.Dialect, text string) (ast.Statement, error) {
	trees, err := parser.ParseIn(spoken, text)
	if err != nil {
		return nil, err
	}
	if len(trees) == 1 {
		if _, isQuery := trees[0].(*ast.Query); isQuery {
			return trees[0], nil
		}
	}
	return nil, sqlerr.Unsupported("EXECUTE DIRECT of anything but one SELECT")
}

// inDirectQuery moves an error from its place in the query to the query's in the statement.
func inDirectQuery(err error, st *ast.ExecuteDirect, where string) error {
	moved := *sqlerr.From(err)
	moved.Position, moved.Where = st.QueryAt.Position(), where
	return &moved
}

func (r *run) describeDirect(st *ast.ExecuteDirect) (columns []Column, _ error) {
	if !r.rightsIn(r.tx).Superuser {
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: only a superuser may use EXECUTE DIRECT")
	}
	tree, err := directQuery(r.dialect, st.Query)
	if err == nil {
		b := r.binder()
		b.Describing = true
		columns, err = r.describe(tree, b)
	}
	if err != nil {
		return nil, inDirectQuery(err, st, "the query of EXECUTE DIRECT")
	}
	return columns, nil
}

// executeDirect runs a query on some members at once, each in a session and a transaction of its own, and gives their rows in turn.
func (r *run) executeDirect(st *ast.ExecuteDirect) (*Result, error) {
	columns, err := r.describeDirect(st)
	switch {
	case err != nil:
		return nil, err
	case r.onlyAMPs != nil || r.macro != nil || r.routine != nil:
		return nil, sqlerr.Unsupported("EXECUTE DIRECT inside a macro, a routine or another EXECUTE DIRECT")
	case r.tx.LocksHeld() > 0 || r.settings.RepeatableRead():
		return nil, sqlerr.New(sqlerr.ActiveTransaction, "EXECUTE DIRECT cannot run in a transaction that has written, or under REPEATABLE READ").
			WithDetail("Each member reads what has been committed when it starts.")
	}
	cluster := r.engine.Members()
	status := cluster.Status()
	var replies []member.Reply[directAnswer]
	for _, name := range st.Members {
		m, err := status.Find(name.Name)
		if err != nil {
			return nil, sqlerr.Placed(err, name.Position())
		}
		if slices.ContainsFunc(replies, func(earlier member.Reply[directAnswer]) bool { return earlier.From.ID == m.ID }) {
			return nil, sqlerr.New(sqlerr.DuplicateObject, "%s is named twice", m.ID).At(name.Position())
		}
		replies = append(replies, member.Reply[directAnswer]{From: m})
	}
	var asking sync.WaitGroup
	for i := range replies {
		reply := &replies[i]
		request := directRequest{User: r.user.ID, Database: r.scope.Database.ID, Settings: r.settings.Carry(r.settings.Save()), Dialect: r.dialect, Query: st.Query}
		for n, amp := range status.AMPs {
			if amp.Active() == reply.From.ID {
				request.AMPs |= 1 << n
			}
		}
		asking.Go(func() { reply.Answer, reply.Err = executeDirect.Ask(r.ctx, cluster, reply.From.ID, request) })
	}
	asking.Wait()
	rows := r.engine.spools.New(typesOf(columns))
	for _, reply := range replies {
		if err = reply.Err; err == nil {
			err = reply.Answer.each(rows.Types(), rows.Append)
		}
		if err != nil {
			rows.Close()
			if r.ctx.Err() != nil {
				return nil, context.Cause(r.ctx)
			}
			return nil, inDirectQuery(err, st, "the query of EXECUTE DIRECT, on "+reply.From.ID.String())
		}
	}
	rows.Finish(nil)
	return &Result{Columns: columns, rows: dispatch.RowsOf(rows)}, nil
}

func (a directAnswer) each(wanted []types.Type, visit func(arrow.RecordBatch) error) error {
	if !slices.Equal(a.Types, wanted) {
		return sqlerr.New(sqlerr.SerializationFailure, "the query has other columns there, since a definition has changed")
	}
	decoder := batch.NewDecoder(a.Types)
	for _, frame := range a.Frames {
		b, err := decoder.Batch(frame)
		if err == nil {
			err = visit(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) serveDirect(ctx context.Context, _ member.ID, request directRequest) (answer directAnswer, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	l, err := e.loginAs(request.User, request.Database)
	if err != nil {
		return answer, err
	}
	l.own = true
	s, err := l.Connect(ctx, nil, noClient(stop))
	if err != nil {
		return answer, err
	}
	defer s.Close()
	defer s.survive(&err)
	s.onlyAMPs, s.ranDDL = &request.AMPs, true // The latter keeps its plans its own.
	s.text, s.dialect = requestText{sql: request.Query, dialect: request.Dialect}, request.Dialect
	if err := s.settings.Adopt(request.Settings); err != nil {
		return answer, err
	}
	s.publish()
	tree, err := directQuery(request.Dialect, request.Query)
	if err = errors.Join(err, s.set("transaction_read_only", []string{"on"}, true), s.set("compute_group", []string{"none"}, true)); err != nil {
		return answer, err
	}
	if ctx, err = s.openAccount(ctx, nil); err != nil {
		return answer, err
	}
	result, err := s.closeAccount(s.routeTree(ctx, tree, nil))
	if err != nil {
		return answer, err
	}
	defer result.Close()
	answer.Types = typesOf(result.Columns)
	for size := 0; size <= maxDirectBytes; {
		b, err := result.Next(ctx)
		if errors.Is(err, io.EOF) {
			return answer, nil
		} else if err != nil {
			return answer, err
		}
		frame := batch.AppendFrame(nil, answer.Types, b)
		answer.Frames, size = append(answer.Frames, frame), size+len(frame)
	}
	return answer, sqlerr.New(sqlerr.ProgramLimitExceeded, "a member cannot return more than %d MiB to EXECUTE DIRECT", maxDirectBytes>>20)
}

// loginAs starts the login of a user who has been proved by other means.
func (e *Engine) loginAs(user, database schema.ID) (*Login, error) {
	tx := e.latest()
	defer tx.Rollback()
	role, err := e.catalog.RoleByID(tx, user)
	if err != nil {
		return nil, err
	}
	d, err := e.catalog.DatabaseByID(tx, database)
	if err != nil {
		return nil, err
	}
	if role == nil || d == nil {
		return nil, sqlerr.New(sqlerr.InvalidAuthorization, "the session's user or database has been dropped")
	}
	return &Login{engine: e, user: role.Name, database: d.Name, role: role, proved: true}, nil
}
