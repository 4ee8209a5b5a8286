package session

import (
	"context"
	"io"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/external/link"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/stream"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/demand"
)

func (e *Engine) links() link.Opener {
	return link.Opener{Gate: e.gate, Authorizations: e.authorizations}
}

// openStreams comes last, since streams use all the rest at once.
func (e *Engine) openStreams() {
	e.streams = stream.Open(stream.Config{Txns: e.txns, Catalog: e.catalog, Links: e.links(), Log: e.log, Connect: e.connectStream})
	e.closers = append(e.closers, e.streams.Close)
}

// ConfigureServer implements ddl.ServerSession.
func (d definer) ConfigureServer(server *schema.Relation, options []ast.UsingOption) error {
	return d.engine.links().Define(d.Scope(), server, options)
}

// DefineStream implements ddl.ServerSession.
func (d definer) DefineStream(ctx context.Context, relation *schema.Relation, s *ast.DefineStream, store func() error) error {
	return d.engine.streams.Define(ctx, outside{d}, relation, s, store)
}

// StreamStatus implements dbc.StreamHost.
func (s *Session) StreamStatus(id schema.ID) stream.Status { return s.engine.streams.Status(id) }

func (e *Engine) connectStream(ctx context.Context, database, role schema.ID, text string, stop func(error)) (stream.Session, error) {
	tx := e.latest()
	defer tx.Rollback()
	d, err := e.catalog.DatabaseByID(tx, database)
	if err != nil {
		return nil, err
	}
	owner, err := e.catalog.RoleByID(tx, role)
	if err != nil {
		return nil, err
	}
	if d == nil || owner == nil {
		return nil, sqlerr.New(sqlerr.UndefinedObject, "the stream's database or owner has been dropped")
	}
	l := &Login{engine: e, user: owner.Name, database: d.Name, role: owner, proved: true, own: true}
	s, err := l.Connect(ctx, map[string]string{
		"application_name": "tarn stream", "default_transaction_isolation": "read committed", "transaction_timeout": "0", "compute_group": "none",
	}, noClient(stop))
	if err != nil {
		return nil, err
	}
	s.text.sql = text
	return streamSession{s}, nil
}

// streamSession is a [stream.Session].
type streamSession struct{ *Session }

func (s streamSession) Begin() *txn.Txn {
	s.publish()
	return s.current.Txn
}

func (s streamSession) Run(ctx context.Context, body func(stream.Statement) error) error {
	s.statementStart = time.Now()
	ctx, err := s.openAccount(ctx, nil)
	if err != nil {
		return err
	}
	_, err = s.closeAccount(s.attempt(ctx, nil, func(r *run) (*Result, error) {
		if err := r.admit(demand.Bulk); err != nil {
			return nil, err
		}
		return done(""), body(streamStatement{outside{definer{r}}})
	}))
	return err
}

func (s streamSession) Commit(ctx context.Context) error {
	defer s.backend.Rest(activity.Idle)
	return s.commit(ctx)
}

// streamStatement is a [stream.Statement].
type streamStatement struct{ outside }

func (s streamStatement) Exec(sql string, args []plan.Const) error {
	trees, err := parser.Parse(sql)
	if err == nil {
		s.args = args
		_, err = s.statement(trees[0])
	}
	return err
}

// noClient is the [Client] of a session that the server has opened. It takes the cause of a cancel or an end.
type noClient func(cause error)

func (c noClient) Interrupt(cause error)        { c(cause) }
func (c noClient) End(cause error)              { c(cause) }
func (noClient) Portals() []activity.Cursor     { return nil }
func (noClient) ClosePortal(string)             {}
func (noClient) Notice(string, *sqlerr.Error)   {}
func (noClient) ParameterStatus(string, string) {}

func (noClient) CopyIn(context.Context, bool, int) (io.Reader, error) { return nil, errNoClient }
func (noClient) CopyOut(bool, int) (CopyWriter, error)                { return nil, errNoClient }

var errNoClient = sqlerr.Unsupported("COPY without a client")
