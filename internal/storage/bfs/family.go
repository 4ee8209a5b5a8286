package bfs

import (
	"sync"
	"sync/atomic"
)

const (
	familySlots    = 1024
	maxIdleCursors = 32 // For each family.
)

// family is what speeds up the reads of one family of keys. Families that
// share a slot only make each other's caches expire sooner.
type family struct {
	epoch    atomic.Uint32 // Rises when rows change that the row cache is not told of one by one.
	buffered atomic.Int64  // Bytes of rows written since the last flush.

	mu      sync.Mutex
	changes uint64    // An iterator shows every write for as long as this stays the same.
	idle    []*Cursor // Opening an iterator costs more than a seek, so they are used again.
	gaps    []*gap
	watches []*Watch
	written Timestamp // The latest commit.
}

func (s *Store) familyOf(key Key) *family {
	return &s.families[(key.ID()+uint64(key.Space())*(familySlots/4))%familySlots]
}

// wrote must follow each write of a row to Pebble, before the row cache hears of it.
func (f *family) wrote(m Mutation, ts Timestamp) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changes++
	f.touch(m.Key, m.Key, ts)
	if m.Operation == Put {
		f.buffered.Add(int64(len(m.Key) + len(m.Value)))
		for _, g := range f.gaps {
			g.exclude(m.Key)
		}
	}
}

// reset must follow a change to any number of rows.
func (f *family) reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changes++
	f.gaps = nil
	f.epoch.Add(1)
}

// closeIdle ends the reuse of the present iterators, which keep memtables and files alive.
func (f *family) closeIdle() {
	f.mu.Lock()
	idle := f.idle
	f.idle = nil
	f.changes++
	f.mu.Unlock()
	for _, c := range idle {
		_ = c.it.Close() // It had no error when it was put aside.
	}
}

// borrow returns a cursor whose iterator shows every write to the family so far. If a range
// is given, it is narrowed by the gaps that a read at that timestamp may skip.
func (s *Store) borrow(f *family, r *Range, at Timestamp) (c *Cursor, err error) {
	f.mu.Lock()
	changes := f.changes
	if n := len(f.idle); n > 0 {
		c, f.idle = f.idle[n-1], f.idle[:n-1]
	}
	if r != nil {
		f.narrow(r, at)
	}
	f.mu.Unlock()
	switch {
	case c == nil:
		c = &Cursor{store: s, family: f}
	case c.changes == changes:
		return c, nil
	default:
		_ = c.it.Close()
	}
	c.changes, c.bounded = changes, false
	c.it, err = s.db.NewIter(nil)
	return c, storageError(err)
}

// giveBack ends the use of a cursor, and returns the error that its iterator met.
func (c *Cursor) giveBack() error {
	if f := c.family; c.it.Error() == nil {
		f.mu.Lock()
		keep := len(f.idle) < maxIdleCursors
		if keep {
			f.idle = append(f.idle, c)
		}
		f.mu.Unlock()
		if keep {
			return nil
		}
	}
	return storageError(c.it.Close())
}
