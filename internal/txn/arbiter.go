package txn

import (
	"hash/maphash"
	"math/bits"
	"sync"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Owner is a transaction of one member, or with no Txn a party itself.
type Owner struct {
	Txn   uint64
	Party uint32
}

// Holding is the modes in which an owner has a lock, with a bit for each.
type Holding struct {
	Owner
	Key   bfs.Key
	Modes uint8
}

// LockRequest asks for one mode of a lock. With none it only asks for a [Grant]'s timestamp.
type LockRequest struct {
	Holding
	Wait bool
	// Shared are locks to take first, in that mode. If one would need waiting for, nothing more is granted.
	Shared []bfs.Key
}

func request(key bfs.Key, mode LockMode, wait bool) LockRequest {
	return LockRequest{Holding: Holding{Key: key, Modes: uint8(mode.set())}, Wait: wait}
}

func (r *LockRequest) mode() LockMode { return LockMode(bits.TrailingZeros8(r.Modes)) }

// Grant answers a request.
type Grant struct {
	Granted      bool
	SharerCommit Timestamp // No transaction that held the lock Shared has committed later.
}

// Lowering is what an owner gives up. It also withdraws the owner's request, if one is waiting.
type Lowering struct {
	Owner
	All       bool
	Committed Timestamp // With All: when it committed writes, if it did.
	Kept      []Holding // Otherwise: the modes that are left of some locks.
}

// Arbiter is the one lock table of a cluster, which its leader keeps. So one detector sees every deadlock.
// A new leader's is filled from the members' mirrors before it takes a request. It is safe for concurrent use.
type Arbiter struct {
	manager *Manager
	began   Timestamp // It does not know who shared a lock before this.

	mu      sync.Mutex // Taken before the table's.
	table   lockTable
	owners  map[remote]*remoteLocker
	parties map[remote]*remoteParty
}

type remote struct {
	member member.ID
	Owner
}

type remoteLocker struct {
	*locker
	holds   map[*lock]struct{}
	request *waiter
}

type remoteParty struct {
	Party
	users int
}

var errWithdrawn = sqlerr.New(sqlerr.ConnectionFailure, "the request for a lock was withdrawn")

// NewArbiter returns an empty one, which the manager reports from until the next is made.
func (f Follower) NewArbiter() *Arbiter {
	a := &Arbiter{manager: f.m, began: f.m.clock.snapshot(), owners: map[remote]*remoteLocker{}, parties: map[remote]*remoteParty{}}
	f.m.arbiter.Store(a)
	return a
}

func (a *Arbiter) locker(who remote) *remoteLocker {
	if l := a.owners[who]; l != nil {
		return l
	}
	l := &remoteLocker{locker: &locker{id: who.Txn}, holds: map[*lock]struct{}{}}
	if who.Party != 0 {
		key := remote{who.member, Owner{Party: who.Party}}
		p := a.parties[key]
		if p == nil {
			p = &remoteParty{Party: Party{id: who.Party}}
			p.locker.party, a.parties[key] = &p.Party, p
		}
		if p.users++; who.Txn == 0 {
			l.locker = &p.locker
		}
		l.party = &p.Party
	}
	l.byKey, a.owners[who] = true, l
	return l
}

// Request calls answer once, at once or when the wait ends. It fails with 40P01 if waiting would deadlock. Answer must not block.
func (a *Arbiter) Request(from member.ID, r LockRequest, answer func(Grant, error)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.Modes == 0 && len(r.Shared) == 0 {
		_, last := a.table.inspect(nil, r.Key)
		answer(Grant{SharerCommit: max(last, a.began)}, nil)
		return
	}
	owner, mode := a.locker(remote{from, r.Owner}), r.mode()
	a.table.mu.Lock()
	defer a.table.mu.Unlock()
	for _, key := range r.Shared {
		l := a.table.findOrAdd(key)
		if !l.try(owner.locker, Shared) {
			answer(Grant{}, nil)
			return
		}
		owner.holds[l] = struct{}{}
	}
	if r.Modes == 0 {
		answer(Grant{Granted: true}, nil)
		return
	}
	l := a.table.findOrAdd(r.Key)
	granted := func() {
		owner.holds[l], owner.request = struct{}{}, nil
		answer(Grant{Granted: true}, nil)
	}
	switch {
	case l.try(owner.locker, mode):
		granted()
	case !r.Wait:
		answer(Grant{}, nil)
	default:
		w := l.newWaiter(owner.locker, mode)
		owner.request = w
		w.notify = func(err error) {
			if owner.request = nil; err != nil {
				answer(Grant{}, err)
			} else {
				granted()
			}
		}
		if err := w.enqueue(); err != nil {
			w.notify(err)
		}
	}
}

// Lower frees locks.
func (a *Arbiter) Lower(from member.ID, lowering Lowering) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lower(remote{from, lowering.Owner}, lowering)
}

func (a *Arbiter) lower(who remote, lowering Lowering) {
	owner, t := a.owners[who], &a.table
	if owner == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if w := owner.request; w != nil {
		w.giveUp()
		w.notify(errWithdrawn)
	}
	for _, h := range lowering.Kept {
		if l := t.find(h.Key, maphash.Bytes(lockSeed, h.Key)); l != nil && l.indexOf(owner.locker) >= 0 {
			if h.Modes == 0 {
				delete(owner.holds, l)
			}
			t.set(l, owner.locker, modeSet(h.Modes))
		}
	}
	if lowering.All {
		for l := range owner.holds {
			t.release(l, owner.locker, lowering.Committed)
		}
		if len(t.remembered) > t.pruneAt {
			t.prune(a.manager.OldestActive())
		}
	} else if len(owner.holds) > 0 {
		return
	}
	delete(a.owners, who)
	party := remote{who.member, Owner{Party: who.Party}}
	if p := a.parties[party]; p != nil {
		if p.users--; p.users == 0 {
			delete(a.parties, party)
		}
	}
}

// Replace makes a member's locks those that its mirror has. The manager must show all that it has committed under others.
// They may conflict with those of another member, which are then on their way to being freed.
func (a *Arbiter) Replace(id member.ID, holdings []Holding) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var old []remote
	a.table.mu.Lock()
	for who, owner := range a.owners {
		if who.member == id {
			if old = append(old, who); owner.request != nil {
				w := owner.request
				w.giveUp()
				w.notify(errWithdrawn)
			}
		}
	}
	a.table.mu.Unlock()
	// The new lockers hold their locks before the old let go, so that no other slips in between.
	retired := member.ID(0)
	for _, who := range old {
		a.owners[remote{retired, who.Owner}] = a.owners[who]
		delete(a.owners, who)
		delete(a.parties, remote{id, Owner{Party: who.Party}})
	}
	for _, h := range holdings {
		owner := a.locker(remote{id, h.Owner})
		a.table.mu.Lock()
		l := a.table.findOrAdd(h.Key)
		owner.holds[l] = struct{}{}
		a.table.set(l, owner.locker, modeSet(h.Modes))
		a.table.mu.Unlock()
	}
	for _, who := range old {
		a.lower(remote{retired, who.Owner}, Lowering{All: true, Committed: a.manager.clock.snapshot()})
	}
}

// party returns a party's lockers as the table knows them, or nil if it has no claim.
func (a *Arbiter) party(from member.ID, id uint32) *Party {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p := a.parties[remote{from, Owner{Party: id}}]; p != nil {
		return &p.Party
	}
	return nil
}

// claims returns those on locks that someone waits for, or that have no key in SpreadSpace.
func (a *Arbiter) claims() []Claim {
	return a.table.claims(func(key bfs.Key) bool { return key.Space() != bfs.SpreadSpace })
}
