package session

import (
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/audit"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// transaction is a [txn.Txn] and the session state that ends with it.
type transaction struct {
	*txn.Txn
	started    time.Time
	explicit   bool // Opened by BEGIN, and so not committed by Sync.
	failed     bool
	lost       bool           // Another member had it, and the client has not been told.
	settings   settings.State // As they were at the start.
	start      txn.Savepoint
	limit      time.Duration
	timer      *time.Timer // Ends the connection at that limit.
	savepoints []savepoint
	results    map[*Result]struct{} // Those still open, which read the transaction's snapshots.
	modeState
	temporalTrees []schema.ID // Of the temporal tables that it may have changed.
}

type savepoint struct {
	name     string
	mark     txn.Savepoint
	settings settings.State
	span     *Span
	advisory int
}

// Span is the part of a transaction that follows a savepoint. It is nil outside any.
type Span struct {
	outer  *Span
	undone bool
}

// Undone reports whether a rollback to a savepoint has undone what began in the span.
func (p *Span) Undone() bool {
	for p != nil && !p.undone {
		p = p.outer
	}
	return p != nil
}

// Span returns the span that a statement would now begin in.
func (s *Session) Span() *Span {
	if s.current == nil || len(s.current.savepoints) == 0 {
		return nil
	}
	return s.current.savepoints[len(s.current.savepoints)-1].span
}

// transaction returns the current transaction, starting an implicit one if there is none.
func (s *Session) transaction() *transaction {
	if s.current == nil {
		s.storage = transaction{Txn: s.engine.txns.Begin(s.isolation()), started: time.Now(), settings: s.settings.Save()}
		s.current, s.statementStart = &s.storage, s.storage.started
		s.current.BelongTo(s.backend.Party)
		s.limitTransaction(s.settings.Timeouts().Transaction)
	}
	return s.current
}

// limitTransaction gives the transaction that long from now, or for ever at 0, unless it already has that limit.
func (s *Session) limitTransaction(limit time.Duration) {
	if t := s.current; limit != t.limit {
		if t.timer != nil {
			t.timer.Stop()
		}
		t.limit, t.timer = limit, s.endAfter(limit, errLongTransaction)
	}
}

func (s *Session) isolation() txn.Isolation {
	if s.settings.RepeatableRead() {
		return txn.RepeatableRead
	}
	return txn.ReadCommitted
}

func (s *Session) now() time.Time {
	if s.current == nil {
		return time.Now()
	}
	return s.current.started
}

// Status is the protocol's letter for the state of the transaction.
func (s *Session) Status() byte {
	switch {
	case s.current == nil || !s.current.explicit:
		return 'I'
	case s.current.failed:
		return 'E'
	}
	return 'T'
}

// Transaction returns a number that changes whenever a transaction ends.
func (s *Session) Transaction() uint64 { return s.ended }

// BeginImplicitBlock says that the request under way has several statements.
func (s *Session) BeginImplicitBlock() { s.inRequest = true }

func (s *Session) inBlock() bool { return s.inRequest || s.routine != nil || s.Status() != 'I' }

// Fail abandons the current transaction, or marks it failed if the client must end it.
func (s *Session) Fail(cause *sqlerr.Error) {
	if cause.Code == sqlerr.InsufficientPrivilege {
		s.AuditLog().Note(s.placed(audit.Event{Kind: audit.Refused, SQLState: cause.Code}))
	}
	s.inRequest = false
	if s.Status() == 'I' {
		s.rollback()
		return
	}
	if s.failByMode(cause) {
		return
	}
	s.current.failed = true
	// Others need not wait for the locks of what cannot be saved.
	if n := len(s.current.savepoints); n == 0 {
		s.current.closeResults()
		s.current.Rollback()
		s.backend.UnlockSince(0)
	} else {
		s.undo(&s.current.savepoints[n-1])
	}
}

// lastMark returns the latest moment that the client can return to.
func (t *transaction) lastMark() *txn.Savepoint {
	if n := len(t.savepoints); n > 0 {
		return &t.savepoints[n-1].mark
	}
	return &t.start
}

func (s *Session) undo(to *savepoint) {
	s.current.RollbackTo(to.mark)
	s.current.Unlock(to.mark)
	s.backend.UnlockSince(to.advisory)
}

// beforeStatement precedes each statement that a client sends.
func (s *Session) beforeStatement(ctx context.Context, st statement) error {
	if err := s.condense(ctx, st); err != nil {
		return err
	}
	return s.enterStatement(st.request.Control(st.index), st.request.Dialect())
}

// condense frees the memory that a long run of earlier ones has taken.
func (s *Session) condense(ctx context.Context, st statement) error {
	t := s.current
	if t == nil || t.failed || !t.Cluttered(t.lastMark()) {
		return nil
	}
	switch st.request.Control(st.index).(type) {
	case *ast.Commit, *ast.Rollback:
		return nil
	}
	t.SetLockTimeout(s.lockTimeout())
	return s.engine.tables.Condense(ctx, t.Txn, t.lastMark())
}

// Sync ends a request, and commits its transaction unless the client opened it.
func (s *Session) Sync(ctx context.Context) (err error) {
	s.inRequest = false
	if s.leaveRequest(); s.Status() == 'I' {
		err = s.commit(ctx)
	} else if len(s.current.results) == 0 {
		s.current.Idle()
	}
	s.recordCommit(err)
	s.reportSettings()
	return err
}

func (t *transaction) closeResults() {
	if len(t.results) == 0 {
		return
	}
	for result := range t.results {
		result.Close()
	}
}

func (s *Session) commit(ctx context.Context) error {
	if s.current == nil {
		return nil
	}
	err := s.detachCursors(ctx)
	if s.current.closeResults(); err == nil {
		err = s.runCommitActions(ctx)
	}
	if err == nil {
		err = s.backend.CheckLocks()
	}
	if err == nil {
		err = s.current.Commit(ctx)
	}
	if err != nil {
		s.rollback()
		return err
	}
	s.closeCursors(func(c *cursor) bool {
		c.committed, c.span = true, nil
		return !c.Hold
	})
	s.endTransaction()
	return nil
}

func (s *Session) rollback() {
	if s.current == nil {
		return
	}
	s.current.closeResults()
	s.current.Rollback()
	s.settings.Restore(s.current.settings)
	s.closeCursors(func(c *cursor) bool { return !c.committed })
	s.endTransaction()
}

func (s *Session) endTransaction() {
	s.settings.EndTransaction()
	s.setBand(&s.bands.Transaction, nil)
	s.backend.EndTransaction()
	s.sequences.Rest()
	s.limitTransaction(0)
	s.current, s.storage = nil, transaction{}
	s.ended++
}

// usable refuses a statement that a failed transaction cannot run. Any but COMMIT and ROLLBACK may be given as nil.
func (s *Session) usable(tree ast.Statement) error {
	if s.current != nil && s.current.lost {
		return s.reportLoss(tree)
	}
	switch tree.(type) {
	case *ast.Commit, *ast.Rollback:
	default:
		if s.Status() == 'E' {
			return sqlerr.New(sqlerr.InFailedTransaction, "the transaction has failed, and ignores statements until it ends").
				WithHint("Send ROLLBACK.")
		}
	}
	return nil
}

func (s *Session) begin(st *ast.Begin) (*Result, error) {
	if st.Nests {
		return s.beginNested(), nil
	}
	if s.transaction().explicit && !s.inANSIMode() {
		s.notify("WARNING", sqlerr.New(sqlerr.ActiveTransaction, "a transaction is already open"))
	}
	if err := s.setModes(st.Modes, ""); err != nil {
		return nil, err
	}
	s.current.explicit, s.current.endsOnFail = true, false
	return done("BEGIN"), nil
}

// setModes sets the modes of this transaction or, with the prefix "default_", of later ones.
func (s *Session) setModes(modes ast.TransactionModes, prefix string) error {
	if modes.Isolation != "" {
		if err := s.set(prefix+"transaction_isolation", []string{modes.Isolation}, false); err != nil {
			return err
		}
	}
	if modes.ReadOnly != nil {
		return s.set(prefix+"transaction_read_only", []string{settings.OnOff(*modes.ReadOnly)}, false)
	}
	return nil
}

func (s *Session) end(ctx context.Context, commit, chain bool) (result *Result, err error) {
	var next ast.Begin
	if chain {
		if err := s.needBlock("AND CHAIN"); err != nil {
			return nil, err
		}
		_, next.Modes.Isolation, _ = s.settings.Get("transaction_isolation")
		next.Modes.ReadOnly = new(s.settings.ReadOnly())
	} else if s.Status() == 'I' && !s.dialect.Teradata() {
		s.notify("WARNING", sqlerr.New(sqlerr.NoActiveTransaction, "no transaction is open"))
	}
	if commit && s.Status() != 'E' {
		result, err = done("COMMIT"), s.commit(ctx)
	} else {
		s.rollback()
		result = done("ROLLBACK")
	}
	if chain && err == nil {
		_, err = s.begin(&next)
	}
	return result, err
}

func (s *Session) needBlock(what string) error {
	if s.Status() == 'I' {
		return sqlerr.New(sqlerr.NoActiveTransaction, "%s needs a transaction that BEGIN opened", what)
	}
	return nil
}

func (s *Session) savepoint(name string) (*Result, error) {
	if s.Status() == 'I' && s.inANSIMode() {
		s.openImplicitly()
	}
	if err := s.needBlock("SAVEPOINT"); err != nil {
		return nil, err
	}
	s.addSavepoint(name)
	return done("SAVEPOINT"), nil
}

func (s *Session) addSavepoint(name string) (at int) {
	point := savepoint{name, s.current.Savepoint(), s.settings.Save(), &Span{outer: s.Span()}, s.backend.LockMark()}
	s.current.savepoints = append(s.current.savepoints, point)
	return len(s.current.savepoints) - 1
}

func (s *Session) findSavepoint(name, what string) (int, error) {
	if err := s.needBlock(what); err != nil {
		return 0, err
	}
	for i, point := range slices.Backward(s.current.savepoints) {
		if point.name == name {
			return i, nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidSavepoint, "there is no savepoint named %q", name)
}

func (s *Session) release(name string) (*Result, error) {
	at, err := s.findSavepoint(name, "RELEASE")
	if err != nil {
		return nil, err
	}
	s.current.savepoints = s.current.savepoints[:at]
	return done("RELEASE"), nil
}

func (s *Session) rollbackTo(name string) (*Result, error) {
	at, err := s.findSavepoint(name, "ROLLBACK TO")
	if err != nil {
		return nil, err
	}
	s.returnTo(at)
	return done("ROLLBACK"), nil
}

func (s *Session) returnTo(at int) {
	t := s.current
	span := t.savepoints[at].span
	span.undone, t.savepoints[at].span = true, &Span{outer: span.outer}
	s.closeCursors(func(c *cursor) bool { return c.span.Undone() })
	s.undo(&t.savepoints[at])
	s.settings.Restore(t.savepoints[at].settings)
	s.limitTransaction(s.settings.Timeouts().Transaction)
	t.savepoints, t.failed = t.savepoints[:at+1], false
}
