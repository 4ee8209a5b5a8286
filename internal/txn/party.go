package txn

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Party is one who runs transactions in turn, and may hold locks of its own across them. To the
// deadlock detector a party and its transaction are one. Its methods are safe for concurrent use.
type Party struct {
	locker locker
	table  *lockTable
	id     uint32
}

// NewParty returns a party that [Manager.Locks] reports under an id other than 0.
func (m *Manager) NewParty(id uint32) *Party {
	p := &Party{table: &m.locks, id: id}
	p.locker.party = p
	return p
}

// BelongTo must precede the transaction's first lock.
func (t *Txn) BelongTo(p *Party) { t.party = p }

// Lock is [Txn.Lock] for a lock that lasts until [Party.Keep] gives it up. No transaction may lock the same key.
func (p *Party) Lock(ctx context.Context, key bfs.Key, mode LockMode, timeout time.Duration) error {
	w, err := p.table.request(&p.locker, key, mode)
	if w == nil {
		return err
	}
	return p.table.await(ctx, w, timeout)
}

// TryLock takes a lock if that needs no waiting.
func (p *Party) TryLock(key bfs.Key, mode LockMode) bool { return p.table.try(&p.locker, key, mode) }

// Keep lowers a lock to the modes given, which those that it is held in must cover. With none it is released.
func (p *Party) Keep(key bfs.Key, modes ...LockMode) {
	t := p.table
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.find(key, maphash.Bytes(lockSeed, key))
	if l == nil || l.indexOf(&p.locker) < 0 {
		return
	}
	l.removeHolder(&p.locker)
	for _, mode := range modes {
		l.grant(&p.locker, mode, l.modesOf(&p.locker))
	}
	l.advance()
	t.removeIfUnused(l)
}

// Blockers returns the ids of the parties that p waits for: those who hold the lock, or are ahead in its queue.
func (p *Party) Blockers() (ids []uint32) {
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	w := p.locker.waiting
	if w == nil {
		return nil
	}
	add := func(other *locker, modes modeSet) {
		if modes&conflicts[w.mode] != 0 && other.party != nil && other.party != p {
			ids = append(ids, other.party.id)
		}
	}
	for _, h := range w.lock.holders {
		add(h.locker, h.modes)
	}
	if !w.passes {
		for _, earlier := range w.lock.queue[:slices.Index(w.lock.queue, w)] {
			add(earlier.owner, earlier.mode.set())
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Awaited returns the key of the lock that p is waiting for, or nil.
func (p *Party) Awaited() bfs.Key {
	p.table.mu.Lock()
	defer p.table.mu.Unlock()
	if w := p.locker.waiting; w != nil {
		return slices.Clone(w.lock.key)
	}
	return nil
}

// Claim is one mode of a lock, as someone holds it or waits for it.
type Claim struct {
	Key     bfs.Key
	Mode    LockMode
	Party   uint32    // 0 for the server's own work.
	Txn     uint64    // 0 for a party's own lock.
	Waiting time.Time // Since when; zero if it is held.
}

// Locks returns the claims on the locks that someone waits for, and on those whose keys pass a quick test.
func (m *Manager) Locks(listed func(bfs.Key) bool) (claims []Claim) {
	m.locks.mu.Lock()
	defer m.locks.mu.Unlock()
	for _, l := range m.locks.buckets {
		for ; l != nil; l = l.next {
			if len(l.queue) > 0 || listed(l.key) {
				claims = l.appendClaims(claims)
			}
		}
	}
	return claims
}

func (l *lock) appendClaims(claims []Claim) []Claim {
	key := slices.Clone(l.key)
	add := func(owner *locker, mode LockMode, waiting time.Time) {
		c := Claim{Key: key, Mode: mode, Txn: owner.id, Waiting: waiting}
		if owner.party != nil {
			c.Party = owner.party.id
		}
		claims = append(claims, c)
	}
	for _, h := range l.holders {
		for mode := range modeCount {
			if h.modes&mode.set() != 0 {
				add(h.locker, mode, time.Time{})
			}
		}
	}
	for _, w := range l.queue {
		add(w.owner, w.mode, w.since)
	}
	return claims
}
