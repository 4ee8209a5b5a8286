package session

import (
	"context"
	"iter"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/metrics"
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/session/doorman"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// endingTime is how long the sessions of a database have to end when it is dropped by force.
const endingTime = 10 * time.Second

// clients is what an engine knows of those who connect to it, or try to.
type clients struct {
	*activity.Registry
	audit   *audit.Log
	queries *querylog.Log
	doorman *doorman.Doorman
}

func (e *Engine) openClients(cfg Config) (err error) {
	c := &clients{audit: audit.Open(e.txns, cfg.Log)}
	e.clients = c
	e.onClose(c.audit.Close)
	c.queries, err = querylog.Open(querylog.Config{Dir: filepath.Join(cfg.DataDir, "querylog"), Limits: querylog.DefaultLimits, Txns: e.txns, Log: cfg.Log})
	if err != nil {
		return err
	}
	e.onClose(c.queries.Close)
	if c.Registry, err = activity.Open(e.txns, e.hasDatabase); err != nil {
		return err
	}
	e.onClose(c.Close)
	c.doorman, err = doorman.Open(e.txns)
	return err
}

func (e *Engine) onClose(closePart func()) {
	e.closers = append(e.closers, func() error {
		closePart()
		return nil
	})
}

func (e *Engine) hasDatabase(id schema.ID) (bool, error) {
	tx := e.latest()
	defer tx.Rollback()
	found, err := e.catalog.DatabaseByID(tx, id)
	return found != nil, err
}

// Sessions returns all that are open.
func (e *Engine) Sessions() *activity.Registry { return e.clients.Registry }

// Sessions is [Engine.Sessions].
func (s *Session) Sessions() *activity.Registry { return s.engine.Sessions() }

// Backend returns the session as others see it.
func (s *Session) Backend() *activity.Backend { return s.backend }

// AuditLog returns the server's.
func (s *Session) AuditLog() *audit.Log { return s.engine.clients.audit }

// Warn sends the client a warning.
func (s *Session) Warn(e *sqlerr.Error) { s.notify("WARNING", e) }

// Settings yields the session's built-in settings.
func (s *Session) Settings() iter.Seq[activity.Setting] { return s.settings.All() }

// requestText is the text of the request under way.
type requestText struct {
	sql        string
	dialect    dialect.Dialect
	index      int      // Of the statement that is running.
	statements []string // Nil until one is asked for.
}

// statement returns the text of the one that is running.
func (t *requestText) statement() string {
	if t.statements == nil {
		var last string
		t.statements, last = parser.SplitIn(t.dialect, t.sql)
		t.statements = append(t.statements, last)
	}
	return t.statements[min(t.index, len(t.statements)-1)]
}

// publish tells other sessions that a statement has begun.
func (s *Session) publish() {
	if s.current == nil {
		s.transaction()
	} else {
		s.statementStart = time.Now()
	}
	s.publishSettings()
	s.backend.Begin(s.text.sql, s.current.started, s.statementStart)
}

func (s *Session) publishSettings() {
	if s.published == s.settings.Version() {
		return
	}
	s.published, s.logging.stale, s.ruling.stale = s.settings.Version(), true, true
	chosen := activity.Chosen{Role: s.settings.Role(), SearchPath: s.settings.SearchPath(), LockTimeout: s.settings.LockTimeout(), Bands: s.bands}
	_, chosen.Application, _ = s.settings.Get("application_name")
	chosen.ComputeGroup = s.settings.ComputeGroup()
	s.backend.Choose(chosen)
}

func (s *Session) reportSettings() {
	if warning := s.backend.TakeWarning(); warning != nil {
		s.Warn(warning)
	}
	s.publishSettings()
	s.settings.Report(s.client.ParameterStatus)
}

// placed returns an event with who and where the session is, and the start of its statement.
func (s *Session) placed(e audit.Event) audit.Event {
	e.Time, e.User, e.UserID, e.Role = time.Now(), s.user.Name, s.user.ID, s.settings.Role()
	e.Database, e.Client, e.Statement = s.scope.Database.Name, s.backend.ClientText(), activity.Shown(s.text.statement())
	return e
}

// auditChange records a definition as part of tx. One that changes access is kept whole, so that padding can hide none of it.
func (s *Session) auditChange(tx *txn.Txn, e audit.Event, ofAccess bool) error {
	if e = s.placed(e); !ofAccess {
		audit.Record(tx, e)
		return nil
	}
	text := s.text.statement()
	if len(text) > audit.MaxAccessStatement {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a statement that changes access can have at most %d KiB", audit.MaxAccessStatement>>10)
	}
	e.Statement = parser.Redact(text)
	audit.RecordAccess(tx, e)
	return nil
}

// EndSessions implements ddl.Session.
func (d definer) EndSessions(ctx context.Context, database schema.ID) error {
	scope := d.Scope()
	others, _ := d.Sessions().Everywhere(ctx) // The statement goes on to wait for a member that is silent.
	others = slices.DeleteFunc(others, func(b activity.Seen) bool { return b.Database != database || b.PID == d.backend.PID })
	for _, b := range others {
		if err := b.CheckSignal(scope); err != nil {
			return err
		}
	}
	for _, b := range others {
		if err := d.Sessions().Terminate(ctx, b.PID); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, endingTime, sqlerr.New(sqlerr.ObjectInUse, "the database's sessions did not end in time"))
	defer cancel()
	for _, b := range others {
		if err := d.Sessions().AwaitEnd(ctx, b.PID); err != nil {
			return err
		}
	}
	return nil
}

var (
	errIdle              = sqlerr.New(sqlerr.IdleSessionTimeout, "the connection was ended by idle_session_timeout")
	errIdleInTransaction = sqlerr.New(sqlerr.IdleInTransactionTimeout, "the connection was ended by idle_in_transaction_session_timeout")
	errLongTransaction   = sqlerr.New(sqlerr.TransactionTimeout, "the connection was ended by transaction_timeout")
)

// endAfter ends the connection after a limit, unless the timer is stopped. If the limit is 0, the timer is nil.
func (s *Session) endAfter(limit time.Duration, cause error) *time.Timer {
	if limit == 0 {
		return nil
	}
	return time.AfterFunc(limit, func() { s.client.End(cause) })
}

// Rest says that the client is told to send its next request. The caller stops the timer, if there is one, when that comes.
func (s *Session) Rest() *time.Timer {
	s.text = requestText{}
	switch s.Status() {
	case 'I':
		s.backend.Rest(activity.Idle)
		return s.endAfter(s.settings.Timeouts().Idle, errIdle)
	case 'E':
		s.backend.Rest(activity.InFailedTransaction)
	default:
		s.backend.Rest(activity.InTransaction)
	}
	return s.endAfter(s.settings.Timeouts().IdleInTransaction, errIdleInTransaction)
}

// Metrics serves the engine's figures to whoever the caller has admitted.
func (e *Engine) Metrics() http.Handler {
	return metrics.Handler(metrics.Sources{Workloads: e.workloads, Sessions: e.clients.Registry, QueryLog: e.clients.queries, Node: e.node, Results: e.results, Members: e.txns.Members()})
}

// Ready reports whether a user could now log in: the catalog can be read, and there is room for a session.
func (e *Engine) Ready() bool {
	if !e.takesSessions() {
		return false
	}
	first, _ := e.FirstUser() // A failure gives none.
	return first != nil && len(e.clients.All()) < settings.MaxConnections-settings.ReservedConnections
}

// AdmitMonitor is [Login.AdmitSuperuser] for what members of pg_read_all_stats may see too.
func (l *Login) AdmitMonitor() error {
	if l.proved {
		tx := l.engine.latest()
		defer tx.Rollback()
		if rights, err := l.engine.catalog.Rights(tx, l.role.ID); err == nil && rights.Inherits(catalog.ReadAllStats) {
			l.note(audit.Login, "")
			return nil
		}
	}
	return l.AdmitSuperuser()
}
