package txn

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Timestamp orders commits. They strictly increase, across restarts too.
type Timestamp = bfs.Timestamp

// Uncommitted stands for the timestamp of a transaction's own writes, and is later than any other.
const Uncommitted = bfs.MaxTimestamp

// TimestampAt returns the last timestamp of t's microsecond.
func TimestampAt(t time.Time) Timestamp { return bfs.LastTimestamp(t) }

// maxClockWait bounds how long a commit waits for a wall clock that was set back.
const maxClockWait = time.Second

// clock hands out commit timestamps, and snapshots that lie before every unfinished commit.
type clock struct {
	wall    func() time.Time      // Nil on a member, whose timestamps come from the log.
	visible atomic.Uint64         // The present snapshot. It is set under mu.
	halted  atomic.Pointer[error] // Why no commit may start, once that is so. It is set under mu.

	mu         sync.Mutex
	last       Timestamp // Every later commit gets a greater timestamp.
	head, tail *ticket   // The commits that are not yet visible, oldest first.
	lastID     uint64
	failed     bool // A commit's outcome is unknown, so nothing after it can become visible.
	// The open transactions. They join as snapshots rise, so the oldest began earliest.
	oldest, newest *registration
}

// ticket is a commit's place in the order.
type ticket struct {
	ts      Timestamp
	next    *ticket
	durable bool
	visible bool
	settled chan struct{} // Made by the first to wait; closed once visible, or never to be.
}

// registration holds the garbage horizon back for an open transaction.
type registration struct {
	began        Timestamp
	reads        atomic.Uint64 // It reads SpreadSpace at no earlier Timestamp.
	older, newer *registration
}

func (c *clock) snapshot() Timestamp { return Timestamp(c.visible.Load()) }

// show must follow each change to head or last.
func (c *clock) show() {
	if c.head != nil {
		c.visible.Store(uint64(c.head.ts - 1))
	} else {
		c.visible.Store(uint64(c.last))
	}
}

// catchUp brings snapshots as near to the wall clock as the commits under way allow. Snapshots do not
// ask for the time themselves, so without commits they lag by up to the interval between two sweeps.
func (c *clock) catchUp() Timestamp {
	if c.wall == nil {
		return c.snapshot()
	}
	now := bfs.FirstTimestamp(c.wall())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last, now)
	c.show()
	return c.snapshot()
}

// follow is all that moves a member's clock.
func (c *clock) follow(ts Timestamp) { c.visible.Store(uint64(ts)) }

// provisional returns a timestamp that is later than every commit so far, and that no commit will have.
func (c *clock) provisional() Timestamp {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	c.show()
	return c.last
}

// stabilize returns ts, or the present if that is earlier, once the set of commits up to it is final.
func (c *clock) stabilize(ts Timestamp) Timestamp {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last, min(ts, TimestampAt(c.wall())))
	c.show()
	ts = min(ts, c.last)
	for c.head != nil && c.head.ts <= ts {
		if c.failed {
			return c.head.ts - 1
		}
		c.awaitLocked(c.head)
	}
	return ts
}

func (c *clock) awaitLocked(t *ticket) {
	if t.settled == nil {
		t.settled = make(chan struct{})
	}
	settled := t.settled
	c.mu.Unlock()
	<-settled
	c.mu.Lock()
}

func (t *ticket) settle() {
	if t.settled != nil {
		close(t.settled)
		t.settled = nil
	}
}

// start gives t the next timestamp. The caller must go on to publish or fail.
func (c *clock) start(t *ticket) error {
	now := bfs.FirstTimestamp(c.wall())
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.err(); err != nil {
		return err
	}
	c.last = max(c.last+1, now)
	t.ts = c.last
	if c.head == nil {
		c.head = t
	} else {
		c.tail.next = t
	}
	c.tail = t
	c.show()
	return nil
}

// publish notes that t is durable and waits until every earlier commit is too,
// which is when snapshots see it. It returns false if one of those failed.
func (c *clock) publish(t *ticket) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	t.durable = true
	for c.head != nil && c.head.durable {
		first := c.head
		c.head, first.next, first.visible = first.next, nil, true
		c.show()
		first.settle()
	}
	if !t.visible && !c.failed {
		c.awaitLocked(t)
	}
	return t.visible
}

// fail stops all commits for good, because one of them may or may not be on disk.
// Its ticket stays in the order, so that snapshots stay before it.
func (c *clock) fail(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.failed {
		c.failed = true
		c.halted.Store(&reason)
	}
	for t := c.head; t != nil; t = t.next {
		t.settle()
	}
}

// halt refuses new commits.
func (c *clock) halt(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.halted.CompareAndSwap(nil, &reason)
}

func (c *clock) err() error {
	if reason := c.halted.Load(); reason != nil {
		return *reason
	}
	return nil
}

// awaitWall waits until the wall clock reaches ts, so that time travel to the present finds it.
func (c *clock) awaitWall(ts Timestamp) {
	if ahead := ts.Time().Sub(c.wall()); ahead > 0 && ahead <= maxClockWait {
		time.Sleep(ahead)
	}
}

// register returns a number that no other transaction has.
func (c *clock) register(r *registration) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.began, r.older = c.snapshot(), c.newest
	r.reads.Store(uint64(r.began))
	if c.newest == nil {
		c.oldest = r
	} else {
		c.newest.newer = r
	}
	c.newest = r
	c.lastID++
	return c.lastID
}

func (c *clock) unregister(r *registration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.older == nil {
		c.oldest = r.newer
	} else {
		r.older.newer = r.newer
	}
	if r.newer == nil {
		c.newest = r.older
	} else {
		r.newer.older = r.older
	}
	r.older, r.newer = nil, nil
}

func (c *clock) oldestActive() Timestamp {
	now := c.catchUp()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.oldest != nil {
		return min(now, c.oldest.began)
	}
	return now
}

// resume makes an idle transaction hold the horizon again, at ts or, if that is earlier, the present.
func (c *clock) resume(r *registration, ts Timestamp) {
	if r.reads.Load() == uint64(Uncommitted) {
		c.mu.Lock()
		defer c.mu.Unlock()
		r.reads.Store(uint64(min(ts, c.snapshot())))
	}
}

// sweepHorizon returns a timestamp before which no open transaction reads SpreadSpace.
func (c *clock) sweepHorizon() Timestamp {
	horizon := c.catchUp()
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := c.oldest; r != nil; r = r.newer {
		horizon = min(horizon, Timestamp(r.reads.Load()))
	}
	return horizon
}
