package txn

import (
	"bytes"
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// LockMode says whether others may hold a lock too.
type LockMode uint8

// The lock modes. A transaction that holds several keeps out all that any of them does.
const (
	Shared    LockMode = iota // Goes with Shared and Pinned.
	Exclusive                 // Goes with nothing.
	Frozen                    // Goes with Frozen and Pinned, so it keeps Shared holders out.
	Pinned                    // Goes with all but Exclusive.
	Updating                  // Goes with Pinned alone.
	modeCount
)

// modeSet has a bit for each mode.
type modeSet uint8

const allModes modeSet = 1<<modeCount - 1

func (m LockMode) set() modeSet { return 1 << m }

var conflicts = [modeCount]modeSet{
	Shared:    allModes &^ (Shared.set() | Pinned.set()),
	Exclusive: allModes,
	Frozen:    allModes &^ (Frozen.set() | Pinned.set()),
	Pinned:    Exclusive.set(),
	Updating:  allModes &^ Pinned.set(),
}

// covers reports whether the modes keep out all that another would.
func (s modeSet) covers(mode LockMode) bool {
	left := conflicts[mode]
	for held := range modeCount {
		if s&held.set() != 0 {
			left &^= conflicts[held]
		}
	}
	return left == 0
}

const (
	// releaseBatch is how many locks are released before others get a turn at the table.
	releaseBatch = 1024
	minBuckets   = 1024
	maxSpares    = 1024
)

// lockTable holds every lock. A request waits for the holders and the earlier requests that it
// conflicts with, except that a holder's goes first and that one may pass others to undo a deadlock.
// It is a hash table of its own so that taking and releasing a lock allocate nothing.
type lockTable struct {
	mu      sync.Mutex
	buckets []*lock
	count   int
	spares  []*lock
	// remembered is the locks that stay in the table for their sharerCommit.
	remembered []*lock
	pruneAt    int // The length at which it is next cleared of what no snapshot precedes.
}

type lock struct {
	key     []byte
	hash    uint64
	next    *lock // In its bucket.
	holders []holder
	counts  [modeCount]int32 // Of the holders of each mode.
	queue   []*waiter
	// sharerCommit is the last commit of a transaction that held it Shared.
	sharerCommit Timestamp
}

type holder struct {
	*locker
	modes modeSet
}

// locker is a transaction or a party, as the lock table knows it. The table's mutex guards it.
type locker struct {
	id        uint64 // 0 for a party's own.
	held      []*lock
	upgrades  []upgrade
	byKey     bool    // It releases its locks by their keys, and so keeps no list of them.
	forfeited bool    // Its locks are only in the mirror.
	party     *Party  // May be nil.
	waiting   *waiter // Set on the actor.
}

// actor returns who waits when the locker does, and releases nothing meanwhile.
func (l *locker) actor() *locker {
	if l.party != nil {
		return &l.party.locker
	}
	return l
}

// upgrade is a mode that was granted to one who held the lock already.
type upgrade struct {
	lock *lock
	mode LockMode
}

// lockMark is a moment in the order of a locker's grants.
type lockMark struct{ held, upgrades int }

func (l *locker) mark() lockMark {
	if l == nil {
		return lockMark{}
	}
	return lockMark{len(l.held), len(l.upgrades)}
}

type waiter struct {
	owner   *locker
	lock    *lock
	mode    LockMode
	has     modeSet // What the owner holds of the lock already.
	passes  bool    // It waits for holders only.
	since   time.Time
	granted chan struct{}
	notify  func(error) // In place of granted, where no goroutine waits.
}

func (w *waiter) stop() {
	if actor := w.owner.actor(); actor.waiting == w {
		actor.waiting = nil
	}
}

var lockSeed = maphash.MakeSeed()

func (t *lockTable) bucket(hash uint64) **lock { return &t.buckets[hash&uint64(len(t.buckets)-1)] }

func (t *lockTable) find(key bfs.Key, hash uint64) *lock {
	if t.count == 0 {
		return nil
	}
	l := *t.bucket(hash)
	for l != nil && (l.hash != hash || !bytes.Equal(l.key, key)) {
		l = l.next
	}
	return l
}

func (t *lockTable) findOrAdd(key bfs.Key) *lock {
	hash := maphash.Bytes(lockSeed, key)
	l := t.find(key, hash)
	if l != nil {
		return l
	}
	if t.count++; t.count > len(t.buckets) {
		t.resize(max(4*len(t.buckets), minBuckets))
	}
	if n := len(t.spares); n > 0 {
		l, t.spares = t.spares[n-1], t.spares[:n-1]
	} else {
		l = &lock{}
	}
	bucket := t.bucket(hash)
	l.key, l.hash, l.next, *bucket = append(l.key[:0], key...), hash, *bucket, l
	return l
}

func (t *lockTable) resize(size int) {
	old := t.buckets
	t.buckets = make([]*lock, size)
	for _, l := range old {
		for l != nil {
			bucket, next := t.bucket(l.hash), l.next
			l.next, *bucket, l = *bucket, l, next
		}
	}
}

func (t *lockTable) removeIfUnused(l *lock) {
	if len(l.holders) > 0 || l.sharerCommit != 0 {
		return
	}
	link := t.bucket(l.hash)
	for *link != l {
		link = &(*link).next
	}
	*link, l.next = l.next, nil
	if len(t.spares) < maxSpares {
		t.spares = append(t.spares, l)
	}
	if t.count--; len(t.buckets) > minBuckets && t.count < len(t.buckets)/16 {
		t.resize(len(t.buckets) / 4)
	}
}

func (l *lock) indexOf(owner *locker) int {
	for i := range l.holders {
		if l.holders[i].locker == owner {
			return i
		}
	}
	return -1
}

func (l *lock) modesOf(owner *locker) modeSet {
	if i := l.indexOf(owner); i >= 0 {
		return l.holders[i].modes
	}
	return 0
}

// admits reports whether the holders leave room for a transaction that has some modes itself.
func (l *lock) admits(mode LockMode, has modeSet) bool {
	for held, count := range l.counts {
		if count > int32(has>>held&1) && conflicts[mode]>>held&1 != 0 {
			return false
		}
	}
	return true
}

func (l *lock) grant(owner *locker, mode LockMode, has modeSet) {
	if l.counts[mode]++; has != 0 {
		l.holders[l.indexOf(owner)].modes |= mode.set()
	} else {
		l.holders = append(l.holders, holder{owner, mode.set()})
	}
	switch {
	case owner.byKey:
	case has != 0:
		owner.upgrades = append(owner.upgrades, upgrade{l, mode})
	default:
		owner.held = append(owner.held, l)
	}
}

func (l *lock) try(owner *locker, mode LockMode) bool {
	has := l.modesOf(owner)
	if has != 0 && has.covers(mode) {
		return true
	}
	if !l.admits(mode, has) || has == 0 && slices.ContainsFunc(l.queue, func(w *waiter) bool { return conflicts[mode]&w.mode.set() != 0 }) {
		return false
	}
	l.grant(owner, mode, has)
	return true
}

// advance grants the requests that nothing holds back any more.
func (l *lock) advance() {
	var ahead modeSet
	l.queue = slices.DeleteFunc(l.queue, func(w *waiter) bool {
		if !w.passes && conflicts[w.mode]&ahead != 0 || !l.admits(w.mode, w.has) {
			ahead |= w.mode.set()
			return false
		}
		l.grant(w.owner, w.mode, w.has)
		if w.stop(); w.notify != nil {
			w.notify(nil)
		} else {
			close(w.granted)
		}
		return true
	})
}

func (w *waiter) giveUp() {
	w.lock.queue = slices.DeleteFunc(w.lock.queue, func(other *waiter) bool { return other == w })
	w.stop()
	w.lock.advance()
}

func (t *lockTable) try(owner *locker, key bfs.Key, mode LockMode) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.findOrAdd(key).try(owner, mode)
}

// request grants the lock, refuses it, or returns a waiter.
func (t *lockTable) request(owner *locker, key bfs.Key, mode LockMode) (*waiter, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.findOrAdd(key)
	if l.try(owner, mode) {
		return nil, nil
	}
	w := l.newWaiter(owner, mode)
	w.granted = make(chan struct{})
	if err := w.enqueue(); err != nil {
		return nil, err
	}
	return w, nil
}

func (l *lock) newWaiter(owner *locker, mode LockMode) *waiter {
	has := l.modesOf(owner)
	return &waiter{owner: owner, lock: l, mode: mode, has: has, passes: has != 0, since: time.Now()}
}

// enqueue fails if the wait would never end.
func (w *waiter) enqueue() error {
	l, actor := w.lock, w.owner.actor()
	place := len(l.queue)
	if w.has != 0 {
		place = 0 // Those in the queue may well be waiting for this holder.
	}
	l.queue, actor.waiting = slices.Insert(l.queue, place, w), w
	err := breakCycles(actor)
	if err != nil {
		w.giveUp()
	}
	return err
}

func (t *lockTable) await(ctx context.Context, w *waiter, timeout time.Duration) error {
	if timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errLockTimeout)
		defer cancel()
	}
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.Contains(w.lock.queue, w) {
		w.giveUp()
	}
	return context.Cause(ctx)
}

// releaseAll frees the locks of a transaction that committed writes at a timestamp, or 0 if it did not.
func (t *lockTable) releaseAll(owner *locker, committed Timestamp, oldestActive func() Timestamp) {
	t.releaseFrom(owner, 0, committed, oldestActive)
	clear(owner.upgrades)
	owner.upgrades = owner.upgrades[:0]
}

// rewind takes back what was granted after a mark.
func (t *lockTable) rewind(owner *locker, to lockMark) {
	for _, u := range owner.upgrades[to.upgrades:] {
		t.mu.Lock()
		u.lock.holders[u.lock.indexOf(owner)].modes &^= u.mode.set()
		u.lock.counts[u.mode]--
		u.lock.advance()
		t.mu.Unlock()
	}
	owner.upgrades = slices.Delete(owner.upgrades, to.upgrades, len(owner.upgrades))
	t.releaseFrom(owner, to.held, 0, nil)
}

func (t *lockTable) releaseFrom(owner *locker, first int, committed Timestamp, oldestActive func() Timestamp) {
	for left := owner.held[first:]; len(left) > 0; left = left[min(len(left), releaseBatch):] {
		t.mu.Lock()
		for _, l := range left[:min(len(left), releaseBatch)] {
			t.release(l, owner, committed)
		}
		if committed != 0 && len(t.remembered) > t.pruneAt {
			t.prune(oldestActive())
		}
		t.mu.Unlock()
	}
	owner.held = slices.Delete(owner.held, first, len(owner.held))
}

// removeHolder returns the modes that owner held.
func (l *lock) removeHolder(owner *locker) modeSet {
	i, last := l.indexOf(owner), len(l.holders)-1
	modes := l.holders[i].modes
	l.holders[i], l.holders[last] = l.holders[last], holder{}
	l.holders = l.holders[:last]
	for mode := range l.counts {
		l.counts[mode] -= int32(modes >> mode & 1)
	}
	return modes
}

func (t *lockTable) release(l *lock, owner *locker, committed Timestamp) {
	if modes := l.removeHolder(owner); modes&Shared.set() != 0 && committed > l.sharerCommit {
		if l.sharerCommit == 0 {
			t.remembered = append(t.remembered, l)
		}
		l.sharerCommit = committed
	}
	if len(l.queue) > 0 {
		l.advance()
	}
	t.removeIfUnused(l)
}

func (t *lockTable) prune(oldest Timestamp) {
	t.remembered = slices.DeleteFunc(t.remembered, func(l *lock) bool {
		if l.sharerCommit > oldest {
			return false
		}
		l.sharerCommit = 0
		t.removeIfUnused(l)
		return true
	})
	t.pruneAt = 2*len(t.remembered) + releaseBatch
}

// inspect returns the modes in which owner holds a lock, and the last commit of one who held it Shared.
func (t *lockTable) inspect(owner *locker, key bfs.Key) (modeSet, Timestamp) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.find(key, maphash.Bytes(lockSeed, key)); l != nil {
		return l.modesOf(owner), l.sharerCommit
	}
	return 0, 0
}
