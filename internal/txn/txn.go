package txn

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Isolation says when a transaction takes a new snapshot.
type Isolation uint8

// The isolation levels.
const (
	ReadCommitted  Isolation = iota // At each statement.
	RepeatableRead                  // At the first statement.
)

// ErrConflict says that something to be written has changed since the snapshot. Under READ
// COMMITTED the caller undoes the statement, keeps its locks and runs it again.
var ErrConflict = sqlerr.New(sqlerr.SerializationFailure, "a concurrent transaction changed the same data").
	WithHint("Run the transaction again.")

var errEnded = sqlerr.New(sqlerr.NoActiveTransaction, "the transaction has ended")

// Txn is a transaction, and a [Reader] of its statement's snapshot and its own writes.
// Reads may run concurrently with each other, but not with any other method.
type Txn struct {
	view
	manager      *Manager
	isolation    Isolation
	registration registration
	locker       locker
	ticket       ticket
	ended        bool
	lockTimeout  time.Duration

	statement      int
	statementStart int // The position in writes at which the statement began.
	writes         writeSet
	overflow       error // Set while a write that passed the limit is not undone.
	memo           sync.Map
	beforeCommit   []namedHook
	afterEnd       []func(committed bool)
}

// ID identifies the transaction among those of its manager.
func (t *Txn) ID() uint64 { return t.locker.id }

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
		t.at = t.manager.clock.snapshot()
	}
	t.statement++
	t.statementStart = len(t.writes.mutations)
}

// StandAside runs work without holding back the garbage horizon, and then takes a new snapshot.
// It is for a transaction that has neither locked nor written, and work must not use it.
func (t *Txn) StandAside(work func() error) error {
	if t.ended || len(t.locker.held) > 0 || len(t.writes.mutations) > 0 {
		return sqlerr.New(sqlerr.ActiveTransaction, "the statement cannot share a transaction with earlier changes")
	}
	t.manager.clock.unregister(&t.registration)
	defer func() {
		t.manager.clock.register(&t.registration)
		t.at = t.registration.began
	}()
	return work()
}

// Put writes a row. Where others may write it too, call Lock and CheckUnchanged first.
func (t *Txn) Put(key bfs.Key, value []byte) { t.write(bfs.Put, key, value) }

// Delete removes a row, with the same duties as Put.
func (t *Txn) Delete(key bfs.Key) { t.write(bfs.Delete, key, nil) }

// Append adds to a log that is ordered by commit timestamp. It needs no lock and never conflicts.
func (t *Txn) Append(key bfs.Key, entry []byte) { t.write(bfs.Append, key, entry) }

func (t *Txn) write(op bfs.Operation, key bfs.Key, value []byte) {
	switch limit := t.manager.writeLimit; {
	case t.overflow != nil:
	case t.writes.size+writeSize(key, value) > limit:
		t.overflow = sqlerr.New(sqlerr.ProgramLimitExceeded, "the transaction has more than %d MiB of buffered writes", limit>>20).
			WithHint("Commit more often, or load the rows with COPY.")
	default:
		t.writes.add(op, key, value)
	}
}

// Crowded reports whether the writes have taken half of the room that they may.
func (t *Txn) Crowded() bool { return t.writes.size > t.manager.writeLimit/2 }

// Err returns 54000 once the writes have passed their limit. Reads and
// Commit fail likewise, until RollbackTo undoes the write that passed it.
func (t *Txn) Err() error { return t.overflow }

// Lock takes a lock until the transaction ends, waiting if need be. It fails with
// 40P01 if waiting would deadlock, and with the cause of ctx if that ends first.
func (t *Txn) Lock(ctx context.Context, key bfs.Key, mode LockMode) error {
	if t.ended {
		return errEnded
	}
	if t.TryLock(key, mode) {
		return nil
	}
	if t.lockTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, t.lockTimeout, errLockTimeout)
		defer cancel()
	}
	return t.manager.locks.acquire(ctx, &t.locker, key, mode)
}

var errLockTimeout = sqlerr.New(sqlerr.LockNotAvailable, "the wait for a lock passed lock_timeout")

// SetLockTimeout makes Lock fail with 55P03 after waiting that long. At 0 it waits for ever.
func (t *Txn) SetLockTimeout(d time.Duration) { t.lockTimeout = d }

// LocksHeld returns how many keys the transaction has locked.
func (t *Txn) LocksHeld() int { return len(t.locker.held) }

// Holds reports whether the transaction has locked key in that mode, or exclusively.
func (t *Txn) Holds(key bfs.Key, mode LockMode) bool {
	table := &t.manager.locks
	table.mu.Lock()
	defer table.mu.Unlock()
	l := table.locks[string(key)]
	return l != nil && (l.mode == mode || l.mode == Exclusive) && slices.Contains(l.holders, &t.locker)
}

// Wrote reports whether the transaction has written to a row or log of a family, and not undone it.
func (t *Txn) Wrote(stem bfs.Key) bool {
	return slices.ContainsFunc(t.writes.mutations, func(m bfs.Mutation) bool { return m.Key.Stem().Compare(stem) == 0 })
}

// WroteSpace is Wrote for all the families of a space.
func (t *Txn) WroteSpace(space bfs.Space) bool {
	return slices.ContainsFunc(t.writes.mutations, func(m bfs.Mutation) bool { return m.Key.Space() == space })
}

// TryLock takes a lock if that needs no waiting.
func (t *Txn) TryLock(key bfs.Key, mode LockMode) bool {
	return !t.ended && t.manager.locks.try(&t.locker, key, mode)
}

// CheckUnchanged returns [ErrConflict] if a version of the row was committed
// after the snapshot. The answer lasts only if the caller holds the row's lock.
func (t *Txn) CheckUnchanged(key bfs.Key) error {
	last, err := t.manager.storeOf(key).LastWrite(key)
	if err != nil || last <= t.at {
		return err
	}
	if err := t.manager.clock.err(); err != nil {
		return err // The version may never become visible, so a retry could go on for ever.
	}
	return ErrConflict
}

// CheckSharers returns [ErrConflict] if a transaction that shared the lock on key committed writes after
// the snapshot. It tells the lock's exclusive holder that its snapshot shows all that was done under the lock.
func (t *Txn) CheckSharers(key bfs.Key) error {
	if t.manager.locks.lastSharerCommit(key) > t.at {
		return ErrConflict
	}
	return nil
}

// Savepoint is a moment of a transaction.
type Savepoint struct {
	writes, beforeCommit, afterEnd int
	overflow                       error
}

// Savepoint returns the present moment. It is good until a rollback to an earlier one.
func (t *Txn) Savepoint() Savepoint {
	return Savepoint{len(t.writes.mutations), len(t.beforeCommit), len(t.afterEnd), t.overflow}
}

// RollbackTo undoes the writes and hooks since s, and keeps the locks.
func (t *Txn) RollbackTo(s Savepoint) {
	t.writes.truncate(s.writes)
	t.statementStart = min(t.statementStart, s.writes)
	t.overflow = s.overflow
	t.beforeCommit = t.beforeCommit[:min(s.beforeCommit, len(t.beforeCommit))]
	t.runAfterEnd(s.afterEnd, false)
}

// AfterEnd asks for a call once the transaction has ended and released its locks, or
// when RollbackTo passes this moment. There is no call if the outcome is unknown.
// Hooks run in the order given after a commit, and in reverse otherwise.
func (t *Txn) AfterEnd(hook func(committed bool)) { t.afterEnd = append(t.afterEnd, hook) }

func (t *Txn) runAfterEnd(from int, committed bool) {
	if from >= len(t.afterEnd) {
		return
	}
	hooks := t.afterEnd[from:]
	t.afterEnd = t.afterEnd[:from:from]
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
	var ts Timestamp
	if committed {
		ts = t.ticket.ts
	}
	t.manager.locks.releaseAll(&t.locker, ts, t.manager.OldestActive)
	t.manager.clock.unregister(&t.registration)
	t.writes.release()
	t.beforeCommit = nil
	t.runAfterEnd(0, committed)
}
