package txn

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// LockMode says whether others may hold a lock too.
type LockMode uint8

// The lock modes.
const (
	Shared LockMode = iota
	Exclusive
	Frozen // Shares only with itself, so it keeps Shared holders out. Holding both is Exclusive.
)

// releaseBatch is how many locks are released before others get a turn at the table.
const releaseBatch = 1024

// lockTable holds every lock. Waiters are served in order of arrival, except
// that upgrades go first and that a waiter may pass others to undo a deadlock.
type lockTable struct {
	mu    sync.Mutex
	locks map[string]*lock
	// sharerCommits holds, by key, the last commit of a transaction that shared the lock.
	sharerCommits map[string]Timestamp
	pruneAt       int // The size at which sharerCommits is next cleared of what no snapshot precedes.
}

// lock exists while it has a holder.
type lock struct {
	key     string
	mode    LockMode
	shared  bool // It has been held shared, even if it was upgraded since.
	holders []*locker
	queue   []*waiter
	first   [1]*locker // Spares most locks an allocation for holders.
}

// locker is a transaction as the lock table knows it. The table's mutex guards it.
type locker struct {
	id      uint64
	held    []*lock
	waiting *waiter
}

type waiter struct {
	owner   *locker
	lock    *lock
	mode    LockMode
	granted chan struct{}
}

// admits reports whether the present holders leave room for owner.
func (l *lock) admits(owner *locker, mode LockMode) bool {
	return len(l.holders) == 0 || mode != Exclusive && l.mode == mode || len(l.holders) == 1 && l.holders[0] == owner
}

func (l *lock) grant(owner *locker, mode LockMode) {
	l.mode, l.shared = mode, l.shared || mode == Shared
	if !slices.Contains(l.holders, owner) {
		l.holders = append(l.holders, owner)
		owner.held = append(owner.held, l)
	}
}

func (w *waiter) leave() {
	i := slices.Index(w.lock.queue, w)
	w.lock.queue = slices.Delete(w.lock.queue, i, i+1)
	w.owner.waiting = nil
}

func (w *waiter) admitted() bool { return w.lock.admits(w.owner, w.mode) }

func (w *waiter) wake() {
	w.leave()
	w.lock.grant(w.owner, w.mode)
	close(w.granted)
}

func (l *lock) advance() {
	for len(l.queue) > 0 && l.queue[0].admitted() {
		l.queue[0].wake()
	}
}

func (t *lockTable) tryLocked(owner *locker, key bfs.Key, mode LockMode) (l *lock, granted bool) {
	if l = t.locks[string(key)]; l == nil {
		l = &lock{key: string(key)}
		l.holders = l.first[:0]
		t.locks[l.key] = l
	}
	holds := slices.Contains(l.holders, owner)
	if holds && (mode == l.mode || l.mode == Exclusive) {
		return l, true
	}
	if holds {
		mode = Exclusive
	}
	if granted = l.admits(owner, mode) && (holds || len(l.queue) == 0); granted {
		l.grant(owner, mode)
	}
	return l, granted
}

func (t *lockTable) try(owner *locker, key bfs.Key, mode LockMode) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, granted := t.tryLocked(owner, key, mode)
	return granted
}

func (t *lockTable) acquire(ctx context.Context, owner *locker, key bfs.Key, mode LockMode) error {
	w, err := t.request(owner, key, mode)
	if w == nil {
		return err
	}
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if owner.waiting == w {
		w.leave()
		w.lock.advance()
	}
	return context.Cause(ctx)
}

// request grants the lock, refuses it, or returns a waiter.
func (t *lockTable) request(owner *locker, key bfs.Key, mode LockMode) (*waiter, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, granted := t.tryLocked(owner, key, mode)
	if granted {
		return nil, nil
	}
	w := &waiter{owner: owner, lock: l, mode: mode, granted: make(chan struct{})}
	place := len(l.queue)
	if slices.Contains(l.holders, owner) {
		w.mode, place = Exclusive, 0 // Everyone in the queue waits for this holder anyway.
	}
	l.queue, owner.waiting = slices.Insert(l.queue, place, w), w

	// Only a new wait can close a cycle, so every cycle passes through owner.
	for owner.waiting != nil {
		cycle := findCycle(owner, owner, map[*locker]bool{})
		if cycle == nil {
			break
		}
		if i := slices.IndexFunc(cycle, (*waiter).admitted); i >= 0 {
			cycle[i].wake() // Only fairness held it back, which is not worth a failure.
			continue
		}
		w.leave()
		l.advance()
		return nil, sqlerr.New(sqlerr.DeadlockDetected, "deadlock detected").
			WithDetail("Transaction %d would wait for transaction %d, in a cycle of %d transactions.",
				owner.id, cycle[len(cycle)-2].owner.id, len(cycle)).
			WithHint("Run the transaction again.")
	}
	return w, nil
}

// findCycle returns the waits that lead from one transaction to target, last first.
//
// It follows edges to holders only. A waiter that conflicts with the holders waits
// for them all, and any other is queued behind such a waiter, so the edges between
// waiters add nothing and a long queue costs no time.
func findCycle(from, target *locker, seen map[*locker]bool) []*waiter {
	w := from.waiting
	for _, holder := range w.lock.holders {
		switch {
		case holder == from || holder.waiting == nil || seen[holder]:
		case holder == target:
			return []*waiter{w}
		default:
			seen[holder] = true
			if path := findCycle(holder, target, seen); path != nil {
				return append(path, w)
			}
		}
	}
	return nil
}

// releaseAll frees the locks of a transaction that committed writes at a timestamp, or 0 if it did not.
func (t *lockTable) releaseAll(owner *locker, committed Timestamp, oldestActive func() Timestamp) {
	for batch := range slices.Chunk(owner.held, releaseBatch) {
		t.mu.Lock()
		for _, l := range batch {
			if l.shared && committed > 0 {
				t.sharerCommits[l.key] = max(t.sharerCommits[l.key], committed)
			}
			i := slices.Index(l.holders, owner)
			l.holders = slices.Delete(l.holders, i, i+1)
			if l.advance(); len(l.holders) == 0 {
				delete(t.locks, l.key)
			}
		}
		if len(t.sharerCommits) > t.pruneAt {
			oldest := oldestActive()
			maps.DeleteFunc(t.sharerCommits, func(_ string, ts Timestamp) bool { return ts <= oldest })
			t.pruneAt = 2*len(t.sharerCommits) + releaseBatch
		}
		t.mu.Unlock()
	}
	owner.held = nil
}

func (t *lockTable) lastSharerCommit(key bfs.Key) Timestamp {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sharerCommits[string(key)]
}
