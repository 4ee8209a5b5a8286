package txn

import (
	"sync"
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
	wall func() time.Time

	mu         sync.Mutex
	last       Timestamp // Every later commit gets a greater timestamp.
	head, tail *ticket   // The commits that are not yet visible, oldest first.
	halted     error     // Why no commit may start, once that is so.
	failed     bool      // A commit's outcome is unknown, so nothing after it can become visible.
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
	older, newer *registration
}

func (c *clock) snapshot() Timestamp {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.snapshotLocked()
}

func (c *clock) snapshotLocked() Timestamp {
	if c.head != nil {
		return c.head.ts - 1
	}
	c.last = max(c.last, bfs.FirstTimestamp(c.wall()))
	return c.last
}

// stabilize returns ts, or the present if that is earlier, once the set of commits up to it is final.
func (c *clock) stabilize(ts Timestamp) Timestamp {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last, min(ts, TimestampAt(c.wall())))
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
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.halted != nil {
		return c.halted
	}
	c.last = max(c.last+1, bfs.FirstTimestamp(c.wall()))
	t.ts = c.last
	if c.head == nil {
		c.head = t
	} else {
		c.tail.next = t
	}
	c.tail = t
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
		c.failed, c.halted = true, reason
	}
	for t := c.head; t != nil; t = t.next {
		t.settle()
	}
}

// halt refuses new commits.
func (c *clock) halt(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.halted == nil {
		c.halted = reason
	}
}

func (c *clock) err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.halted
}

// awaitWall waits until the wall clock reaches ts, so that time travel to the present finds it.
func (c *clock) awaitWall(ts Timestamp) {
	if ahead := ts.Time().Sub(c.wall()); ahead > 0 && ahead <= maxClockWait {
		time.Sleep(ahead)
	}
}

func (c *clock) register(r *registration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.began, r.older = c.snapshotLocked(), c.newest
	if c.newest == nil {
		c.oldest = r
	} else {
		c.newest.newer = r
	}
	c.newest = r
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
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.oldest != nil {
		return c.oldest.began
	}
	return c.snapshotLocked()
}
