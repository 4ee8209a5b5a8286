package txn

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Isolation says when a transaction takes a new snapshot.
type Isolation uint8

// The isolation levels.
const (
	ReadCommitted  Isolation = iota // At each statement.
	RepeatableRead                  // At the first statement.
)

var errEnded = sqlerr.New(sqlerr.NoActiveTransaction, "the transaction has ended")

// Txn is a transaction, and a [Reader] of its statement's snapshot and its own writes.
// Reads may run concurrently with each other, but not with any other method.
type Txn struct {
	view
	manager      *Manager
	id           uint64
	party        *Party
	registration registration
	lockTimeout  time.Duration
	statement    int
	isolation    Isolation
	ended        bool
	touched      touched
	waited       time.Duration // For locks.

	// These are for a member.
	life       uint64
	presumed   *presumption
	cutOff     error // Why it could not get a snapshot.
	conflicted bool  // The statement has met [ErrConflict].

	// A transaction that only reads needs none of these.
	locker  *locker
	work    *work
	memo    atomic.Pointer[sync.Map]
	refused *refusal

	views viewStock
}

// ID identifies the transaction among those of its manager.
func (t *Txn) ID() uint64 { return t.id }

// Manager returns the manager that began the transaction.
func (t *Txn) Manager() *Manager { return t.manager }

// Isolation returns the transaction's isolation level.
func (t *Txn) Isolation() Isolation { return t.isolation }

// SetIsolation changes the isolation level, which is possible until the first statement.
func (t *Txn) SetIsolation(level Isolation) error {
	if t.statement > 0 && level != t.isolation {
		return sqlerr.New(sqlerr.ActiveTransaction, "the isolation level must be set before the transaction's first query")
	}
	t.isolation = level
	return nil
}

// Statement returns the number of the current statement, from 1.
func (t *Txn) Statement() int { return t.statement }

// StartStatement begins a statement, with a new snapshot if the isolation level calls for one.
func (t *Txn) StartStatement() {
	if t.statement == 0 || t.isolation == ReadCommitted {
		t.refresh()
	}
	t.statement++
	t.NextStep()
}

func (t *Txn) refresh() {
	if t.manager.cluster != nil {
		t.catchUp()
	}
	t.manager.clock.resume(&t.registration, Uncommitted)
	t.at = t.manager.clock.snapshot()
}

// NextStep lets BeforeStatement see the writes so far, at the same snapshot.
func (t *Txn) NextStep() {
	if t.work != nil {
		t.work.statementStart = t.work.now()
	}
}

func (t *Txn) statementStart() moment {
	if t.work == nil {
		return moment{}
	}
	return t.work.statementStart
}

// AtLatest runs work as if it were a new statement under READ COMMITTED, and then returns to the snapshot.
func (t *Txn) AtLatest(work func() error) error {
	at, start := t.at, t.statementStart()
	defer func() {
		t.at = at
		t.statement++
		if t.work != nil {
			t.work.statementStart = start.earlier(t.work.now())
		}
	}()
	t.refresh()
	t.statement++
	t.NextStep()
	return work()
}

// Idle promises that no rows in [bfs.SpreadSpace] are read, through the transaction or a reader that it has
// given, until the next StartStatement or Commit. Under READ COMMITTED their old versions can then
// be removed meanwhile. A read that breaks the promise gives the right answer or fails with 72000.
func (t *Txn) Idle() {
	if t.isolation == ReadCommitted {
		t.registration.reads.Store(uint64(Uncommitted))
	}
	t.conflicted = false
}

// Memo keeps, for the transaction's life, what readers have worked out from its writes.
func (t *Txn) Memo() *sync.Map {
	if t.memo.Load() == nil {
		t.memo.CompareAndSwap(nil, new(sync.Map))
	}
	return t.memo.Load()
}

// StandAside runs work without holding back the garbage horizon, and then takes a new snapshot.
// It is for a transaction that has neither locked nor written, and work must not use it.
func (t *Txn) StandAside(work func() error) error {
	if t.ended || t.LocksHeld() > 0 || t.work.now() != (moment{}) {
		return sqlerr.New(sqlerr.ActiveTransaction, "the statement cannot share a transaction with earlier changes")
	}
	t.manager.clock.unregister(&t.registration)
	defer func() {
		t.manager.clock.register(&t.registration)
		if t.at = t.registration.began; t.manager.cluster != nil {
			t.life = t.manager.cluster.Life()
		}
	}()
	return work()
}

// Savepoint is a moment of a transaction.
type Savepoint struct {
	writes                 moment
	beforeCommit, afterEnd int
	failure                error
	locks                  lockMark
	tallies                int
	// keptSize is the memory of the writes that cannot spill, and left the clutter after it that Condense could not remove.
	keptSize, left int64
}

// Savepoint returns the present moment. It is good until a rollback to an earlier one.
func (t *Txn) Savepoint() Savepoint {
	t.makeGood()
	w := t.work
	if w == nil {
		return Savepoint{locks: t.locker.mark()}
	}
	return Savepoint{
		writes: w.now(), beforeCommit: len(w.beforeCommit), afterEnd: len(w.afterEnd), failure: w.failure,
		locks: t.locker.mark(), tallies: len(w.tallies), keptSize: w.kept.Size(),
	}
}

// RollbackTo undoes the writes and hooks since s, and keeps the locks.
func (t *Txn) RollbackTo(s Savepoint) {
	w := t.work
	if w == nil {
		return
	}
	w.spread.Truncate(s.writes.spread)
	w.kept.Truncate(s.writes.kept)
	w.serials = w.serials[:w.kept.Len()]
	w.statementStart, w.failure = w.statementStart.earlier(s.writes), s.failure
	w.beforeCommit = w.beforeCommit[:min(s.beforeCommit, len(w.beforeCommit))]
	w.settleTallies(s.tallies, false)
	if n := s.afterEnd; n < len(w.afterEnd) {
		hooks := w.afterEnd[n:]
		w.afterEnd = w.afterEnd[:n:n]
		runAfterEnd(hooks, false)
	}
}

// AfterEnd asks for a call once the transaction has ended and released its locks, or
// when RollbackTo passes this moment. There is no call if the outcome is unknown.
// Hooks run in the order given after a commit, and in reverse otherwise.
func (t *Txn) AfterEnd(hook func(committed bool)) {
	w := t.working()
	w.afterEnd = append(w.afterEnd, hook)
}

func runAfterEnd(hooks []func(committed bool), committed bool) {
	if !committed {
		slices.Reverse(hooks)
	}
	for _, hook := range hooks {
		hook(committed)
	}
}

// Rollback ends the transaction without effect. It does nothing to one that has ended.
func (t *Txn) Rollback() { t.end(false) }

func (t *Txn) end(committed bool) {
	if t.ended {
		return
	}
	t.ended = true
	w := t.work
	var ts Timestamp
	if committed && w != nil {
		ts = w.ticket.ts
	}
	t.releaseLocks(ts)
	t.manager.clock.unregister(&t.registration)
	if w != nil {
		hooks := w.afterEnd
		t.work = nil
		w.settleTallies(0, committed)
		w.release()
		runAfterEnd(hooks, committed)
	}
}
