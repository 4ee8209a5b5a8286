package feed

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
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

// cache keeps, for each of some tables, chunks of the columns that were scanned.
type cache struct {
	limit int64

	mu      sync.Mutex
	tables  map[schema.ID]*cachedTable
	sweeper *time.Timer
}

// cachedTable is a primary tree.
type cachedTable struct {
	chunks   []*chunk   // Their ranges are in order, and hold every key.
	watch    *bfs.Watch // Of those ranges.
	shelf    *spool.Shelf
	scanned  txn.Timestamp // The latest snapshot of a scan.
	used     time.Time
	filling  chan struct{} // Closed when the decoding under way ends.
	tooLarge bool
}

func newCache(limit int64) *cache {
	return &cache{limit: limit, tables: map[schema.ID]*cachedTable{}}
}

// get returns the rows of the chunks that a reading overlaps, or nil if the cache should not serve it.
func (c *cache) get(r *reading) (*Rows, error) {
	if r.tableRows*int64(len(r.columns))*leastValueBytes > c.limit {
		return nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		c.sweep()
		t := c.table(r)
		if t.tooLarge {
			return nil, nil
		}
		t.used = time.Now()
		actions, err := r.actions(t)
		if actions == nil {
			return nil, err
		}
		if decodes := slices.ContainsFunc(actions, action.decodes); !decodes || t.filling == nil {
			return c.serve(r, t, r.tasks(t.chunks, actions), decodes)
		}
		if err := c.await(r.run.Ctx, t.filling); err != nil {
			return nil, err
		}
	}
}

func (c *cache) table(r *reading) *cachedTable {
	id := r.scan.Table.Primary.Tree
	if c.tables[id] == nil {
		unread := &chunk{Range: bfs.Under(tree.Stem(id))}
		watch := r.txns.Watch(unread.Low, func() { c.forget(id) })
		c.tables[id] = &cachedTable{chunks: []*chunk{unread.retain()}, watch: watch, shelf: r.spools.NewShelf(), used: time.Now()}
	}
	return c.tables[id]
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

// serve performs a reading's tasks, and keeps what they make.
func (c *cache) serve(r *reading, t *cachedTable, tasks []*task, decodes bool) (rows *Rows, err error) {
	defer func() {
		for _, task := range tasks {
			release(task.old)
			release(task.made)
		}
	}()
	if decodes {
		t.filling = make(chan struct{})
		defer func() {
			close(t.filling)
			t.filling = nil
		}()
	}
	func() {
		c.mu.Unlock()
		defer c.mu.Lock()
		tasks = r.splitGrowth(tasks)
		if err = r.perform(t.shelf, tasks); err == nil {
			rows = assemble(t.shelf, collect(tasks, (*task).scanned), r.columns)
			rows.Cached = !decodes
		}
	}()
	if id := r.scan.Table.Primary.Tree; decodes && c.tables[id] == t {
		if err == nil {
			t.keep(collect(tasks, (*task).kept))
		}
		if err == nil && rows.Spool.Size() > c.limit {
			c.drop(id)
			c.table(r).tooLarge = true
		}
		c.evict()
	}
	return rows, err
}

func (t *cachedTable) keep(chunks []*chunk) {
	starts := make([]bfs.Key, len(chunks))
	for i, c := range chunks {
		starts[i] = c.Low
	}
	t.watch.Divide(starts)
	release(t.chunks)
	t.chunks, t.used = chunks, time.Now()
}

// evict drops the tables that were used longest ago, until the rest fit.
func (c *cache) evict() {
	for {
		var size int64
		var oldest schema.ID
		for id, t := range c.tables {
			if own := t.shelf.Size(); own > 0 {
				if size == 0 || t.used.Before(c.tables[oldest].used) {
					oldest = id
				}
				size += own
			}
		}
		if size <= c.limit {
			return
		}
		c.drop(oldest)
	}
}

// sweep drops what is out of use, and comes back while the cache is in use.
func (c *cache) sweep() {
	for id, t := range c.tables {
		if time.Since(t.used) > cacheLifetime {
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
		release(t.chunks)
		t.watch.Close()
		delete(c.tables, id)
	}
}

func (c *cache) forget(id schema.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(id)
}

func (c *cache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range c.tables {
		c.drop(id)
	}
}
