package txn

import (
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// changes holds the timestamps of the latest commits, visible or under way, to what others cache.
type changes struct {
	catalog atomic.Uint64
	spread  [4096]atomic.Uint64 // By family. Those that share a place seem to change with each other.
}

func (c *changes) start(ts Timestamp) {
	c.catalog.Store(uint64(ts))
	for i := range c.spread {
		c.spread[i].Store(uint64(ts))
	}
}

// of returns where a family's changes are noted, or nil if they are not.
func (c *changes) of(space bfs.Space, id uint64) *atomic.Uint64 {
	switch space {
	case bfs.CatalogSpace:
		return &c.catalog
	case bfs.SpreadSpace:
		return &c.spread[id%uint64(len(c.spread))]
	default:
		return nil
	}
}

func (c *changes) note(space bfs.Space, id uint64, ts Timestamp) {
	for last := c.of(space, id); last != nil; {
		if old := last.Load(); old >= uint64(ts) || last.CompareAndSwap(old, uint64(ts)) {
			return
		}
	}
}

// CatalogChanged returns the timestamp of the latest commit, visible or under way, that wrote to the catalog.
func (m *Manager) CatalogChanged() Timestamp { return Timestamp(m.changes.catalog.Load()) }
