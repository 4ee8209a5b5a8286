package txn

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// A member's lock table is a mirror: it holds what the leader has granted to the member, and nobody waits in it.
// It answers what a transaction asks about its own locks, and tells a new leader who holds what.

func (l *locker) owner() Owner {
	if l.party == nil {
		return Owner{Txn: l.id}
	}
	return Owner{l.id, l.party.id}
}

func (t *Txn) owner() Owner {
	if t.locker == nil {
		return Owner{}
	}
	return t.locker.owner()
}

// lockThroughLeader has all of a request in the mirror if it is granted, and otherwise none of it.
func (m *Manager) lockThroughLeader(ctx context.Context, life uint64, owner *locker, r LockRequest, timeout time.Duration) (Grant, error) {
	t := &m.locks
	if life != AnyLife && life != m.cluster.Life() {
		return Grant{}, ErrGivenUp
	}
	if has, _ := t.inspect(owner, r.Key); has != 0 && has.covers(r.mode()) {
		if r.Modes = 0; len(r.Shared) == 0 {
			return Grant{Granted: true}, nil
		}
	}
	if timeout > 0 { // The round trip does not count as waiting.
		try := r
		try.Wait = false
		if grant, err := m.lockThroughLeader(ctx, life, owner, try, 0); err != nil || grant.Granted {
			return grant, err
		}
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errLockTimeout)
		defer cancel()
	}
	r.Owner = owner.owner()
	grant, err := m.cluster.Lock(ctx, life, r, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, key := range r.Shared {
			t.findOrAdd(key).force(owner, Shared)
		}
		if r.Modes != 0 {
			t.findOrAdd(r.Key).force(owner, r.mode())
		}
	})
	if err != nil || !grant.Granted { // The leader may have granted part of it, or may yet grant the rest.
		m.cluster.Lower(func() Lowering { return Lowering{Owner: r.Owner, Kept: t.holdingsOf(owner, append(r.Shared, r.Key))} })
		return Grant{}, err
	}
	return grant, nil
}

func (l *lock) force(owner *locker, mode LockMode) {
	if has := l.modesOf(owner); has == 0 || !has.covers(mode) {
		l.grant(owner, mode, has)
	}
}

func (t *lockTable) holdingsOf(owner *locker, keys []bfs.Key) (holdings []Holding) {
	for _, key := range keys {
		modes, _ := t.inspect(owner, key)
		holdings = append(holdings, Holding{Key: key, Modes: uint8(modes)})
	}
	return holdings
}

// rewindThroughLeader is the table's rewind, for a member.
func (m *Manager) rewindThroughLeader(owner *locker, to lockMark) {
	m.cluster.Lower(func() Lowering {
		var keys []bfs.Key
		for _, u := range owner.upgrades[to.upgrades:] {
			keys = append(keys, slices.Clone(u.lock.key))
		}
		for _, l := range owner.held[to.held:] {
			keys = append(keys, slices.Clone(l.key))
		}
		m.locks.rewind(owner, to)
		return Lowering{Owner: owner.owner(), Kept: m.locks.holdingsOf(owner, keys)}
	})
}

func (t *lockTable) each(visit func(*lock)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.buckets {
		for ; l != nil; l = l.next {
			visit(l)
		}
	}
}

// Holdings returns the member's locks.
func (f Follower) Holdings() (holdings []Holding) {
	f.m.locks.each(func(l *lock) {
		for _, h := range l.holders {
			if !h.forfeited {
				holdings = append(holdings, Holding{h.owner(), slices.Clone(l.key), uint8(h.modes)})
			}
		}
	})
	return holdings
}

// Forfeit gives up the member's locks, when its life has ended. Its transactions keep theirs in the mirror until they end.
func (f Follower) Forfeit() {
	t := &f.m.locks
	var parties []Holding
	var lockers []*locker
	t.each(func(l *lock) {
		for _, h := range l.holders {
			if h.byKey {
				parties, lockers = append(parties, Holding{Key: slices.Clone(l.key)}), append(lockers, h.locker)
			} else {
				h.forfeited = true
			}
		}
	})
	for i, h := range parties {
		t.keep(lockers[i], h.Key, 0)
	}
}

// keep lowers a lock that its owner releases by key.
func (t *lockTable) keep(owner *locker, key bfs.Key, modes modeSet) (held bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.find(key, maphash.Bytes(lockSeed, key))
	if held = l != nil && l.indexOf(owner) >= 0; held {
		t.set(l, owner, modes)
	}
	return held
}

// set gives an owner that releases by key just those modes, whoever else holds the lock.
func (t *lockTable) set(l *lock, owner *locker, modes modeSet) {
	if l.indexOf(owner) >= 0 {
		l.removeHolder(owner)
	}
	for mode := range modeCount {
		if modes&mode.set() != 0 {
			l.grant(owner, mode, l.modesOf(owner))
		}
	}
	l.advance()
	t.removeIfUnused(l)
}
