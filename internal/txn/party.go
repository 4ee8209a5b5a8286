package txn

import (
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Party is one who runs transactions in turn, and may hold locks of its own across them. To the
// deadlock detector a party and its transaction are one. Its methods are safe for concurrent use.
type Party struct {
	locker  locker
	manager *Manager
	id      uint32
}

// NewParty returns a party that [Manager.Locks] reports under an id other than 0.
func (m *Manager) NewParty(id uint32) *Party {
	p := &Party{manager: m, id: id}
	p.locker.party, p.locker.byKey = p, true
	return p
}

// BelongTo must precede the transaction's first lock.
func (t *Txn) BelongTo(p *Party) { t.party = p }

// Lock is [Txn.Lock] for a lock that lasts until [Party.Keep] gives it up. No transaction may lock the same key.
func (p *Party) Lock(ctx context.Context, key bfs.Key, mode LockMode, timeout time.Duration) error {
	m := p.manager
	if m.cluster != nil {
		_, err := m.lockThroughLeader(ctx, AnyLife, &p.locker, request(key, mode, true), timeout)
		return err
	}
	w, err := m.locks.request(&p.locker, key, mode)
	if w == nil {
		return err
	}
	return m.locks.await(ctx, w, timeout)
}

// TryLock takes a lock if that needs no waiting. Without a quorum none can be had.
func (p *Party) TryLock(key bfs.Key, mode LockMode) bool {
	if p.manager.cluster == nil {
		return p.manager.locks.try(&p.locker, key, mode)
	}
	grant, _ := p.manager.lockThroughLeader(context.Background(), AnyLife, &p.locker, request(key, mode, false), 0)
	return grant.Granted
}

// Keep lowers a lock to the modes given, which those that it is held in must cover. With none it is released.
func (p *Party) Keep(key bfs.Key, modes ...LockMode) {
	var kept modeSet
	for _, mode := range modes {
		kept |= mode.set()
	}
	m := p.manager
	if m.cluster == nil {
		m.locks.keep(&p.locker, key, kept)
		return
	}
	m.cluster.Lower(func() Lowering {
		m.locks.keep(&p.locker, key, kept)
		return Lowering{Owner: p.locker.owner(), Kept: m.locks.holdingsOf(&p.locker, []bfs.Key{key})}
	})
}

// partyWait is what a party is waiting for.
type partyWait struct {
	Key      bfs.Key
	Blockers []uint32
}

var waitCall = member.Call[uint32, partyWait]("txn.wait")

func (p *Party) wait() partyWait {
	if m := p.manager; m.cluster != nil {
		w, _ := waitCall.AskLeader(context.Background(), m.cluster, p.id) // Without a leader nobody is known to wait.
		return w
	}
	return p.manager.locks.waitOf(p)
}

// Blockers returns the ids of the parties that p waits for: those who hold the lock, or are ahead in its queue.
func (p *Party) Blockers() []uint32 { return p.wait().Blockers }

// Awaited returns the key of the lock that p is waiting for, or nil.
func (p *Party) Awaited() bfs.Key { return p.wait().Key }

func (t *lockTable) waitOf(p *Party) partyWait {
	t.mu.Lock()
	defer t.mu.Unlock()
	var ids []uint32
	w := p.locker.waiting
	if w == nil {
		return partyWait{}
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
	return partyWait{slices.Clone(w.lock.key), slices.Compact(ids)}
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
// In a cluster, keys in [bfs.SpreadSpace] do not pass.
func (m *Manager) Locks(listed func(bfs.Key) bool) []Claim {
	if m.cluster == nil {
		return m.locks.claims(listed)
	}
	claims, _ := claimsCall.AskLeader(context.Background(), m.cluster, struct{}{}) // Without a leader none are known.
	awaited := map[string]bool{}
	for _, c := range claims {
		if !c.Waiting.IsZero() {
			awaited[string(c.Key)] = true
		}
	}
	return slices.DeleteFunc(claims, func(c Claim) bool { return !awaited[string(c.Key)] && !listed(c.Key) })
}

var claimsCall = member.Call[struct{}, []Claim]("txn.claims")

func (t *lockTable) claims(listed func(bfs.Key) bool) (claims []Claim) {
	t.each(func(l *lock) {
		if len(l.queue) > 0 || listed(l.key) {
			claims = l.appendClaims(claims)
		}
	})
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
