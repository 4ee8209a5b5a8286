package session

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/sequence"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews"
	"github.com/tarn-db/tarn/internal/txn"
)

// Client is the other end of a session.
type Client interface {
	Notice(severity string, e *sqlerr.Error)
	ParameterStatus(name, value string)
	// CopyIn asks for COPY data. The reader ends with io.EOF, the client's refusal or the cause of ctx.
	CopyIn(ctx context.Context, binary bool, columns int) (io.Reader, error)
	CopyOut(binary bool, columns int) (CopyWriter, error)
}

// CopyWriter sends COPY data.
type CopyWriter interface {
	WriteRow([]byte) error
	Close() error
}

// Session is one connection's state.
type Session struct {
	engine    *Engine
	client    Client
	processID uint32
	user      *catalog.Role // Who logged in, as of then.
	scope     catalog.Scope // Without the transaction and the search path, which change.
	settings  *settings.Settings
	prepared  map[string]*Prepared
	sequences *sequence.Session
	macro     *macroFrame // Set while a macro's statements run.
	noWait    bool        // Set while a request with LOCKING ... NOWAIT runs.

	// These are kept from one statement to the next, so that a keyed request allocates little.
	knownScope knownScope
	roles      roles
	known      known
	request    Request
	call       plancache.Call
	env        types.Env
	storage    transaction
	collector

	current   *transaction // Nil between transactions.
	ended     uint64       // The number of transactions that have.
	onCommit  []commitAction
	ranDDL    bool // It may have temporary objects.
	inRequest bool // A request of several statements is under way.
}

// Connect opens a session for a user who has been authenticated.
func (e *Engine) Connect(user, database string, startup map[string]string, processID uint32, client Client) (*Session, error) {
	asked, err := settings.Asked(startup)
	if err != nil {
		return nil, err
	}
	s := &Session{engine: e, client: client, processID: processID, prepared: map[string]*Prepared{}}
	s.scope = catalog.Scope{Catalog: e.catalog, System: sysviews.Relation, TempSchema: fmt.Sprintf("pg_temp_%d", e.lastSession.Add(1))}
	s.spools, s.collect, s.sequences = e.spools, s.add, e.sequences.Connect(sequenceHost{s})
	ctx := context.Background()
	err = e.txns.Update(ctx, func(tx *txn.Txn) (err error) {
		if s.user, err = e.catalog.Role(tx, user); err != nil {
			return err
		}
		if s.user == nil {
			return sqlerr.New(sqlerr.InvalidAuthorization, "there is no role named %q", user)
		}
		if s.scope.Database, err = e.catalog.Database(tx, database); err != nil {
			return err
		}
		if s.scope.Database == nil {
			return sqlerr.New(sqlerr.InvalidCatalogName, "there is no database named %q", database)
		}
		// Once the lock is had, a DROP DATABASE has either committed or will see this connection.
		e.addConnections(s.scope.Database.ID, 1)
		if err = e.catalog.LockDatabase(ctx, tx, s.scope.Database.ID, txn.Shared); err != nil {
			e.addConnections(s.scope.Database.ID, -1)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.settings = settings.New(identityOf(s.user), s.become)
	for name, text := range asked {
		if err := s.settings.Start("client", name, text); err != nil {
			s.Close()
			return nil, err
		}
	}
	s.settings.Report(client.ParameterStatus)
	return s, nil
}

// Close rolls back any transaction and drops the session's temporary objects.
func (s *Session) Close() {
	s.rollback()
	if s.ranDDL {
		ctx := context.Background()
		err := s.engine.txns.Update(ctx, func(tx *txn.Txn) error { return s.engine.ddl.DropTemporary(ctx, s.scopeIn(tx)) })
		if err != nil {
			s.engine.log.Warn("temporary tables stay until the next start", "error", err)
		}
	}
	s.engine.addConnections(s.scope.Database.ID, -1)
}

// Env returns what values need in order to be read and printed. It is good until the next call.
func (s *Session) Env() *types.Env {
	s.env = types.Env{Zone: s.settings.Zone(), Now: s.now()}
	return &s.env
}

func (s *Session) notify(severity string, e *sqlerr.Error) {
	if strings.HasPrefix(string(e.Code), "01") { // The class of warnings.
		severity = "WARNING"
	}
	if s.settings.Shows(severity) {
		s.client.Notice(severity, e)
	}
}

// sequenceHost is the [sequence.Host] of a session.
type sequenceHost struct{ *Session }

func (h sequenceHost) Txn() *txn.Txn { return h.current.Txn }

func (h sequenceHost) Scope() *catalog.Scope { return h.scopeIn(h.Txn()) }

func (h sequenceHost) Writable() error { return h.needWritable() }
