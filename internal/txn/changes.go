package txn

import "github.com/tarn-db/tarn/internal/storage/bfs"

// changes holds the timestamps of the latest commits, visible or under way, to what others cache.
type changes struct {
	catalog bfs.Latest
	spread  [4096]bfs.Latest // By family. Those that share a place seem to change with each other.
}

func (c *changes) start(ts Timestamp) {
	c.catalog.Raise(ts)
	for i := range c.spread {
		c.spread[i].Raise(ts)
	}
}

// of returns where a family's changes are noted, or nil if they are not.
func (c *changes) of(space bfs.Space, id uint64) *bfs.Latest {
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
	if last := c.of(space, id); last != nil {
		last.Raise(ts)
	}
}

// Version returns a timestamp that is the same only for those who see the same rows of a family in [bfs.SpreadSpace].
// It reports false if the transaction has written to the family, or if its snapshot may lack the latest commit.
//
// A commit is noted before any snapshot can show it. So if the latest that is noted lies within the snapshot, it is the last that does.
func (t *Txn) Version(stem bfs.Key) (_ Timestamp, known bool) {
	changed := t.manager.changes.of(bfs.SpreadSpace, stem.ID()).Load()
	return changed, changed <= t.at && t.cutOff == nil && !t.Wrote(stem)
}

// CatalogChanged returns the timestamp of the latest commit, visible or under way, that wrote to the catalog.
func (m *Manager) CatalogChanged() Timestamp { return m.changes.catalog.Load() }
