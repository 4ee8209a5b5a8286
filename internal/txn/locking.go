package txn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// ErrConflict says that something to be written has changed since the snapshot. Under READ
// COMMITTED the caller undoes the statement, keeps its locks and runs it again.
var ErrConflict = sqlerr.New(sqlerr.SerializationFailure, "a concurrent transaction changed the same data").
	WithHint("Run the transaction again.")

var errLockTimeout = sqlerr.New(sqlerr.LockNotAvailable, "the wait for a lock passed lock_timeout")

var lockers = sync.Pool{New: func() any { return new(locker) }}

func (t *Txn) asLocker() *locker {
	if t.locker == nil {
		t.locker = lockers.Get().(*locker)
		t.locker.id, t.locker.party, t.locker.forfeited = t.id, t.party, false
	}
	return t.locker
}

// Lock takes a lock until the transaction ends, waiting if need be. It fails with
// 40P01 if waiting would deadlock, and with the cause of ctx if that ends first.
func (t *Txn) Lock(ctx context.Context, key bfs.Key, mode LockMode) error {
	if t.ended {
		return errEnded
	}
	if t.manager.cluster != nil {
		began := time.Now()
		_, err := t.lockThroughLeader(ctx, request(key, mode, true), t.lockTimeout)
		if sqlerr.Is(err, sqlerr.DeadlockDetected) {
			t.refused = &refusal{slices.Clone(key), mode, err}
		}
		t.waited += time.Since(began)
		return err
	}
	w, err := t.manager.locks.request(t.asLocker(), key, mode)
	if w == nil {
		if err != nil {
			t.refused = &refusal{slices.Clone(key), mode, err}
		}
		return err
	}
	defer func(began time.Time) { t.waited += time.Since(began) }(time.Now())
	return t.manager.locks.await(ctx, w, t.lockTimeout)
}

// refusal is a request that would have closed a cycle.
type refusal struct {
	key  bfs.Key
	mode LockMode
	err  error
}

// Unlock gives up the locks taken since s. No write that still stands may depend on them.
func (t *Txn) Unlock(s Savepoint) {
	switch t.makeGood(); {
	case t.locker == nil || t.locker.mark() == s.locks:
	case t.manager.cluster != nil:
		t.manager.rewindThroughLeader(t.locker, s.locks)
	default:
		t.manager.locks.rewind(t.locker, s.locks)
	}
}

// GiveWay tries to end the deadlock that cause reports, by undoing the writes and locks since s and then waiting
// for the lock that was refused. It returns nil if the work since s can be done again, and cause if that is no deadlock.
func (t *Txn) GiveWay(ctx context.Context, s Savepoint, cause error) error {
	r := t.refused
	if t.refused = nil; r == nil || !errors.Is(cause, r.err) || t.locker.mark() == s.locks {
		return cause
	}
	t.RollbackTo(s)
	t.Unlock(s)
	return t.Lock(ctx, r.key, r.mode)
}

// TryLock takes a lock if that needs no waiting.
func (t *Txn) TryLock(key bfs.Key, mode LockMode) bool {
	if t.makeGood(); t.manager.cluster != nil && !t.ended {
		granted, err := t.lockThroughLeader(context.Background(), request(key, mode, false), 0)
		t.cutOff = cmp.Or(t.cutOff, err) // A caller that goes on without the lock must not take it for another's.
		return granted
	}
	return !t.ended && t.manager.locks.try(t.asLocker(), key, mode)
}

// SetLockTimeout makes Lock fail with 55P03 after waiting that long. At 0 it waits for ever.
func (t *Txn) SetLockTimeout(d time.Duration) { t.lockTimeout = d }

// LocksHeld returns how many keys the transaction has locked.
func (t *Txn) LocksHeld() int {
	if t.locker == nil {
		return 0
	}
	return len(t.locker.held)
}

// Holds reports whether the transaction's locks on key keep out all that mode would.
func (t *Txn) Holds(key bfs.Key, mode LockMode) bool {
	modes, _ := t.manager.locks.inspect(t.locker, key)
	return modes.covers(mode)
}

func (t *Txn) releaseLocks(committed Timestamp) {
	if t.locker == nil {
		return
	}
	if m := t.manager; m.cluster == nil {
		m.locks.releaseAll(t.locker, committed, m.OldestActive)
	} else {
		m.cluster.Lower(func() Lowering {
			m.locks.releaseAll(t.locker, 0, nil)
			return Lowering{Owner: t.owner(), All: true, Committed: committed}
		})
	}
	if cap(t.locker.held) <= releaseBatch {
		t.locker.party = nil
		lockers.Put(t.locker)
	}
	t.locker = nil
}

// CheckUnchanged returns [ErrConflict] if a version of the row was committed
// after the snapshot. The answer lasts only if the caller holds the row's lock.
func (t *Txn) CheckUnchanged(key bfs.Key) error {
	m := t.manager
	if p := t.presumed; p.pending() {
		p.checks = append(p.checks, p.arena.Copy(key))
	}
	if changed := m.changes.of(key.Space(), key.ID()); changed != nil && changed.Load() <= t.at {
		return nil
	}
	last, err := m.store.LastWrite(key)
	if err != nil || last <= t.at {
		return t.afterRead(key, err)
	}
	if err := m.clock.err(); err != nil {
		return err // The version may never become visible, so a retry could go on for ever.
	}
	t.conflicted = m.cluster != nil && t.isolation == ReadCommitted
	return ErrConflict
}

// CheckSharers returns [ErrConflict] if a transaction that held the lock on key Shared committed writes after
// the snapshot. It tells a holder that keeps such out that its snapshot shows all that was done under the lock.
func (t *Txn) CheckSharers(key bfs.Key) error {
	t.makeGood()
	_, last := t.manager.locks.inspect(t.locker, key)
	if cluster := t.manager.cluster; cluster != nil {
		grant, err := cluster.Lock(context.Background(), t.life, LockRequest{Holding: Holding{Key: key}}, nil)
		if last = grant.SharerCommit; err != nil {
			return err
		}
	}
	if last > t.at {
		return ErrConflict
	}
	return nil
}
