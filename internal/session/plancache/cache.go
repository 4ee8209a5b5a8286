// Package plancache lets a keyed request skip parsing, binding and planning.
//
// Requests are found by their shape: their text with the literals lifted out, under a scope that
// holds every setting on which binding depends. Each statement of a shape keeps a few plans, which
// differ in the types of their literals and in the values of those that binding or planning had to
// see. A plan is used only if the names in it still mean the same definitions at the statement's
// snapshot. Only plans for the row executor are kept; for any other, planning is a small part of the cost.
//
// The cache reports no errors of its own. Where it has no plan that fits, the caller binds the
// statement as written, and that finds whatever is wrong. A [Cache] is safe for concurrent use.
package plancache

import (
	"sync"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/dml"
	"github.com/tarn-db/tarn/internal/sql/ast"
)

// These estimate memory: of a shape beyond its text, and of a plan for each byte of text.
const (
	shapeOverhead    = 256
	planBytesPerByte = 128
)

// Cache holds the shapes of recent requests.
type Cache struct {
	dispatcher *dispatch.Dispatcher
	writer     *dml.Executor
	limit      int64

	mu     sync.RWMutex
	shapes map[string]*shape
	size   int64
}

// New returns a cache of about that many bytes.
func New(dispatcher *dispatch.Dispatcher, writer *dml.Executor, limit int64) *Cache {
	return &Cache{dispatcher: dispatcher, writer: writer, limit: limit, shapes: map[string]*shape{}}
}

type shape struct {
	key        string
	statements []entry
	size       int64 // Guarded by the cache's mutex.
	evicted    atomic.Bool
}

// entry is one statement of a shape.
type entry struct {
	control     ast.Statement // Set if it only begins or ends a transaction.
	plannable   bool
	first, past int // Its literals, among the request's.

	plans atomic.Pointer[[]*Plan] // Newest first. The list is replaced, never changed.
	// wait counts down the misses before the next try at a plan, and patience is its next start.
	wait, patience atomic.Int64
}

func (c *Cache) find(key []byte) *shape {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.shapes[string(key)]
}

// add returns s, or the shape that has its key already.
func (c *Cache) add(s *shape) *shape {
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.shapes[s.key]; other != nil {
		return other
	}
	c.shapes[s.key] = s
	c.growLocked(s, int64(len(s.key)+shapeOverhead*len(s.statements)))
	return s
}

// growLocked makes room by dropping shapes at random, which costs a hit nothing. A busy one is soon back.
func (c *Cache) growLocked(s *shape, bytes int64) {
	if s.evicted.Load() {
		return
	}
	s.size += bytes
	c.size += bytes
	for key, victim := range c.shapes {
		if c.size <= c.limit {
			break
		}
		victim.evicted.Store(true)
		c.size -= victim.size
		delete(c.shapes, key)
	}
}

// replacePlans changes the plans of one of a shape's statements.
func (c *Cache) replacePlans(s *shape, e *entry, change func(old []*Plan) []*Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := e.known()
	plans := change(old)
	e.plans.Store(&plans)
	c.growLocked(s, int64((len(plans)-len(old))*len(s.key)*planBytesPerByte/len(s.statements)))
}

func (e *entry) known() []*Plan {
	if plans := e.plans.Load(); plans != nil {
		return *plans
	}
	return nil
}

// maxPatience bounds the misses between tries at a statement whose plans have been of no use.
const maxPatience = 1024

// backOff doubles the wait before the next try.
func (e *entry) backOff() {
	patience := min(2*e.patience.Load()+1, maxPatience)
	e.patience.Store(patience)
	e.wait.Store(patience)
}
