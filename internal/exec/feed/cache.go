package feed

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	maxCacheBytes = 16 << 30
	// cacheLifetime is how long columns are kept after their last use.
	cacheLifetime = 30 * time.Minute
	// leastValueBytes is a low guess at the size of a decoded value.
	leastValueBytes = 4
)

// cache keeps, for each of some tables, every row of the columns that were scanned since it last changed.
type cache struct {
	txns  *txn.Manager
	limit int64

	mu      sync.Mutex
	tables  map[schema.ID]*cachedTable
	sweeper *time.Timer
}

// cachedTable is one version of a primary tree.
type cachedTable struct {
	version  txn.Timestamp // Its last change.
	used     time.Time
	decoded  *decoded      // Nil if it has only been scanned in part.
	filling  chan struct{} // Closed when the decoding under way ends.
	tooLarge bool
}

// request asks for every row of some columns.
type request struct {
	tree     schema.ID
	snapshot txn.Timestamp
	columns  []column
	rows     int64 // An estimate.
	partial  bool  // The scan could be served for less without the cache.
	current  func(column) bool
	decode   func([]column) (*decoded, error)
}

func newCache(txns *txn.Manager, limit int64) *cache {
	return &cache{txns: txns, limit: limit, tables: map[schema.ID]*cachedTable{}}
}

// get returns columns for the caller to release, or nil if the cache should not serve the request.
func (c *cache) get(ctx context.Context, r request) (d *decoded, cached bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		c.sweep()
		// Every commit that the snapshot shows is counted by now, so if none is later the rows are the version's.
		version := c.txns.LastChange(tree.Stem(r.tree))
		if version > r.snapshot || r.rows*int64(len(r.columns))*leastValueBytes > c.limit {
			return nil, false, nil
		}
		t := c.tables[r.tree]
		if t == nil || t.version != version {
			c.drop(r.tree)
			t = &cachedTable{version: version, used: time.Now()}
			if c.tables[r.tree] = t; r.partial { // A table that changes between scans never repays the extra work.
				return nil, false, nil
			}
		}
		t.used = time.Now()
		switch {
		case t.decoded != nil && t.decoded.covers(r.columns):
			return t.decoded.retain(), true, nil
		case t.tooLarge:
			return nil, false, nil
		case t.filling == nil:
			d, err = c.fill(t, r)
			return d, false, err
		}
		if err := c.await(ctx, t.filling); err != nil {
			return nil, false, err
		}
	}
}

func (c *cache) await(ctx context.Context, filled chan struct{}) error {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-filled:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// fill decodes the wanted columns together with those already kept, whose batches they must match.
func (c *cache) fill(t *cachedTable, r request) (d *decoded, err error) {
	columns := slices.Clone(r.columns)
	if t.decoded != nil {
		for _, kept := range t.decoded.columns {
			if r.current(kept) && !slices.Contains(columns, kept) {
				columns = append(columns, kept)
			}
		}
	}
	t.filling = make(chan struct{})
	defer func() {
		close(t.filling)
		t.filling = nil
	}()
	func() {
		c.mu.Unlock()
		defer c.mu.Lock()
		d, err = r.decode(columns)
	}()
	if err != nil || c.tables[r.tree] != t {
		return d, err
	}
	if t.tooLarge = d.rows.Size() > c.limit; !t.tooLarge {
		t.decoded.release()
		t.decoded, t.used = d.retain(), time.Now()
		c.evict()
	}
	return d, nil
}

// evict drops the tables that were used longest ago, until the rest fit.
func (c *cache) evict() {
	for {
		var size int64
		var oldest schema.ID
		for id, t := range c.tables {
			if t.decoded != nil {
				if size == 0 || t.used.Before(c.tables[oldest].used) {
					oldest = id
				}
				size += t.decoded.rows.Size()
			}
		}
		if size <= c.limit {
			return
		}
		c.drop(oldest)
	}
}

// sweep drops what is out of date or out of use, and comes back while the cache is in use.
func (c *cache) sweep() {
	for id, t := range c.tables {
		if t.version != c.txns.LastChange(tree.Stem(id)) || time.Since(t.used) > cacheLifetime {
			c.drop(id)
		}
	}
	if c.sweeper != nil {
		return
	}
	c.sweeper = time.AfterFunc(time.Minute, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.sweeper = nil; len(c.tables) > 0 {
			c.sweep()
		}
	})
}

func (c *cache) drop(id schema.ID) {
	if t := c.tables[id]; t != nil {
		t.decoded.release()
		delete(c.tables, id)
	}
}

func (c *cache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.tables {
		c.drop(id)
	}
}
