package auth

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	firstDelay = 100 * time.Millisecond
	maxDelay   = 5 * time.Second
	// maxWait bounds a queue. An attempt that would wait longer is refused without a verdict.
	maxWait = 15 * time.Second
	// memory is how long failures count after the last of them.
	memory = 15 * time.Minute

	// The failures that cost nothing: of one user at one address, and of a user or an address in all.
	freeForPair = 3
	freeForAll  = 10

	maxRemembered = 16_384 // Of each kind.
	// networkBits is the part of an IPv6 address that one client cannot vary at will.
	networkBits = 64
)

// Throttle slows the guessing of passwords. It is safe for concurrent use.
//
// Verdicts are given in turns, and each failure puts the next turn off for longer. A right password waits
// its turn too, so neither attempts in parallel nor hanging up early learns anything sooner. There is a
// queue for each user, each address and each pair of them, and an attempt waits in:
//
//   - its pair's, always;
//   - its address's, unless the user has logged in from there before;
//   - its user's, if besides that its address has failed repeatedly. So a stranger delays nobody elsewhere.
type Throttle struct {
	mu                      sync.Mutex
	seed                    maphash.Seed
	pairs, addresses, users *simplelru.LRU[uint64, *queue]
	proven                  *simplelru.LRU[uint64, struct{}] // The pairs that have logged in.
}

type queue struct {
	failures int
	next     time.Time
}

// NewThrottle returns a throttle that knows of no failure.
func NewThrottle() *Throttle {
	return &Throttle{
		seed: maphash.MakeSeed(), proven: remembered[struct{}](),
		pairs: remembered[*queue](), addresses: remembered[*queue](), users: remembered[*queue](),
	}
}

func remembered[V any]() *simplelru.LRU[uint64, V] {
	cache, _ := simplelru.NewLRU[uint64, V](maxRemembered, nil) // It fails only for a size below 1.
	return cache
}

// Turn counts an attempt that is made now, and returns how long its verdict must be kept
// from the client. If ok is false the client must be refused, and never learn the verdict.
func (t *Throttle) Turn(now time.Time, user string, from netip.Addr, proved bool) (wait time.Duration, ok bool) {
	if from = from.Unmap(); from.Is6() {
		from = netip.PrefixFrom(from, networkBits).Masked().Addr()
	}
	userKey, addressKey := maphash.String(t.seed, user), maphash.Comparable(t.seed, from)
	pairKey := maphash.Comparable(t.seed, [2]uint64{userKey, addressKey})

	t.mu.Lock()
	defer t.mu.Unlock()
	pair, address, all := recall(t.pairs, pairKey, now), recall(t.addresses, addressKey, now), recall(t.users, userKey, now)
	stranger := !t.proven.Contains(pairKey)
	suspect := stranger && address.failures >= freeForPair
	wait = max(pair.next.Sub(now), 0)
	if stranger {
		wait = max(wait, address.next.Sub(now))
	}
	if suspect {
		wait = max(wait, all.next.Sub(now))
	}
	switch {
	case wait > maxWait:
		return 0, false
	case proved:
		t.proven.Add(pairKey, struct{}{})
	default:
		turn := now.Add(wait)
		t.pairs.Add(pairKey, pair.fail(turn, freeForPair))
		t.addresses.Add(addressKey, address.fail(turn, freeForAll))
		t.users.Add(userKey, all.fail(turn, freeForAll))
	}
	return wait, true
}

func recall(queues *simplelru.LRU[uint64, *queue], key uint64, now time.Time) *queue {
	if q, ok := queues.Get(key); ok && now.Sub(q.next) < memory {
		return q
	}
	return &queue{next: now}
}

func (q *queue) fail(turn time.Time, free int) *queue {
	const doublings = 16 // More than reach maxDelay.
	if q.failures++; q.failures > free {
		turn = turn.Add(min(firstDelay<<min(q.failures-free-1, doublings), maxDelay))
	}
	if turn.After(q.next) {
		q.next = turn
	}
	return q
}
