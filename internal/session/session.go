package session

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/sequence"
	"github.com/tarn-db/tarn/internal/querylog/band"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// Client is the other end of a session.
type Client interface {
	activity.Signals
	// Portals lists those with names that Bind has made, and ClosePortal ends one if it exists.
	Portals() []activity.Cursor
	ClosePortal(name string)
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
	engine     *Engine
	client     Client
	processID  uint32
	backend    *activity.Backend
	published  uint64        // The version of the settings that the backend has; 0 if a band has changed since.
	user       *catalog.Role // Who logged in, as of then.
	scope      catalog.Scope // Without the transaction and the search path, which change.
	settings   *settings.Settings
	bands      band.Set
	prepared   map[string]*Prepared
	cursors    map[string]*cursor
	sequences  *sequence.Session
	dialect    dialect.Dialect // That of the statement in hand, which may be older than the setting, or a macro's.
	macro      *macroFrame     // Set while a macro's statements run.
	standIn    schema.ID       // The owner, while a materialized view's query or a SECURITY DEFINER function's statement runs.
	passedOver schema.ID       // The default compute group that the client has been told it may not use.
	noWait     bool            // Set while a request with LOCKING ... NOWAIT runs.
	onlyAMPs   *int64          // Set if it serves EXECUTE DIRECT.

	// These are kept from one statement to the next, so that a keyed request allocates little.
	knownScope knownScope
	roles      roles
	known      known
	request    Request
	call       plancache.Call
	env        types.Env
	storage    transaction
	spareRun   *run
	collector
	routines
	logging logging
	ruling  ruling

	current        *transaction // Nil between transactions.
	ended          uint64       // The number of transactions that have.
	onCommit       []commitAction
	ranDDL         bool // It may have temporary objects.
	text           requestText
	statementStart time.Time
	inRequest      bool // A request of several statements is under way.

	namings        uint64 // How many statements have been prepared with a name.
	lostEndsOnFail bool   // It was resumed in a transaction that BT or ANSI mode had opened.
}

// Close rolls back any transaction and drops the session's temporary objects.
func (s *Session) Close() {
	s.rollback()
	s.closeCursors(func(*cursor) bool { return true })
	if s.ranDDL {
		ctx := context.Background()
		err := s.engine.txns.Update(ctx, func(tx *txn.Txn) error { return s.engine.ddl.DropTemporary(ctx, s.scopeIn(tx)) })
		if err != nil {
			s.engine.log.Warn("temporary tables stay until the next start", "error", err)
		}
	}
	s.releaseHeld()
	s.logging.recorder.Close()
	s.ruling.Close()
	s.leave()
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
