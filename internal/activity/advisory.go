package activity

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxAdvisory bounds the keys that one session has locked.
const maxAdvisory = 50_000

// No object has the id 1, so no other key of the space has this stem.
var advisoryStem = bfs.NewKey(bfs.SystemSpace, 1)

// AdvisoryKey is a number that applications agree to lock. Two 32-bit halves are another key than the whole.
type AdvisoryKey struct {
	Number uint64
	Halves bool
}

func (k AdvisoryKey) in(database schema.ID) bfs.Key {
	scope := uint64(database) << 1
	if k.Halves {
		scope++
	}
	return advisoryStem.Uint64(scope).Uint64(k.Number)
}

// ParseAdvisory reads a key of the lock table, if it is an advisory lock's.
func ParseAdvisory(key bfs.Key) (_ AdvisoryKey, database schema.ID, ok bool) {
	if key.Stem().Compare(advisoryStem) != 0 {
		return AdvisoryKey{}, 0, false
	}
	scope := key[:len(key)-8].LastUint64()
	return AdvisoryKey{key.LastUint64(), scope&1 != 0}, schema.ID(scope >> 1), true
}

// Advisory is one taking of an advisory lock. Each needs its own release.
type Advisory struct {
	AdvisoryKey
	Mode           txn.LockMode // Shared or Exclusive.
	ForTransaction bool         // It ends with the transaction, and in no other way.
}

// advisories is a session's advisory locks, which only its own goroutine takes and releases.
// The party holds them all, so that those of the session and those of its transaction never conflict.
type advisories struct {
	counts  map[Advisory]int
	journal []Advisory // Those of the transaction, in the order taken.
	// life is that of the member when the oldest was asked for, or nil if none is held. Anyone may read it.
	life atomic.Pointer[uint64]
}

// Lock takes an advisory lock. Unless it may wait, it reports false if another session is in the way.
func (b *Backend) Lock(ctx context.Context, a Advisory, wait bool) (bool, error) {
	if err := b.CheckLocks(); err != nil {
		return false, err
	}
	held, key, life := &b.advisories, a.in(b.Database), b.registry.life()
	switch {
	case len(held.counts) >= maxAdvisory && held.counts[a] == 0:
		return false, sqlerr.New(sqlerr.OutOfMemory, "a session cannot hold more than %d advisory locks", maxAdvisory)
	case !wait && !b.Party.TryLock(key, a.Mode):
		return false, nil
	case wait:
		if err := b.Party.Lock(ctx, key, a.Mode, b.Chosen().LockTimeout); err != nil {
			b.lower(a.AdvisoryKey) // It may have been granted just as the wait ended.
			return false, err
		}
	}
	if held.counts == nil {
		held.counts = map[Advisory]int{}
	}
	held.life.CompareAndSwap(nil, &life)
	if held.counts[a]++; a.ForTransaction {
		held.journal = append(held.journal, a)
	}
	return true, nil
}

// Unlock undoes one taking of a session's lock, and reports whether there was one.
func (b *Backend) Unlock(a Advisory) bool {
	had := b.advisories.counts[a] > 0
	if had {
		b.release(a, 1)
	}
	return had
}

// UnlockAll releases the session's locks, but not its transaction's.
func (b *Backend) UnlockAll() {
	for a, count := range b.advisories.counts {
		if !a.ForTransaction {
			b.release(a, count)
		}
	}
}

// LockMark returns a moment in the order of the transaction's advisory locks. Its start is 0.
func (b *Backend) LockMark() int { return len(b.advisories.journal) }

// UnlockSince releases those that the transaction took after a mark.
func (b *Backend) UnlockSince(mark int) {
	if b.LockMark() <= mark {
		return
	}
	held := &b.advisories
	for _, a := range held.journal[mark:] {
		b.release(a, 1)
	}
	held.journal = slices.Clone(held.journal[:mark])
}

func (b *Backend) release(a Advisory, times int) {
	counts := b.advisories.counts
	if counts[a] -= times; counts[a] == 0 {
		if delete(counts, a); len(counts) == 0 {
			_ = b.CheckLocks() // To give up a lock that was lost must not hide the loss.
			b.advisories.life.Store(nil)
		}
		b.lower(a.AdvisoryKey)
	}
}

// lower leaves the party with just the modes of a lock that are still counted.
func (b *Backend) lower(key AdvisoryKey) {
	modes := slices.DeleteFunc([]txn.LockMode{txn.Shared, txn.Exclusive}, func(mode txn.LockMode) bool {
		return b.advisories.counts[Advisory{key, mode, false}]+b.advisories.counts[Advisory{key, mode, true}] == 0
	})
	b.Party.Keep(key.in(b.Database), modes...)
}

// HasSessionLocks reports whether the session holds an advisory lock that outlives its transaction.
func (b *Backend) HasSessionLocks() bool {
	for a := range b.advisories.counts {
		if !a.ForTransaction {
			return true
		}
	}
	return false
}
