// Package lru is a cache that is bounded by the bytes of its values rather than
// by their number. It always keeps the newest value, however large, so that a
// big table is not decoded again for every query. It is safe for concurrent use.
package lru

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache drops the least recently used values to stay within its limit.
type Cache[K comparable, V any] struct {
	mu          sync.Mutex
	items       *simplelru.LRU[K, sized[V]]
	size, limit int64
}

type sized[V any] struct {
	value V
	size  int64
}

// New returns an empty cache of at most limit bytes.
func New[K comparable, V any](limit int64) *Cache[K, V] {
	c := &Cache[K, V]{limit: limit}
	// NewLRU fails only for a capacity below one.
	c.items, _ = simplelru.NewLRU(math.MaxInt, func(_ K, item sized[V]) { c.size -= item.size })
	return c
}

// Get returns the value under key, if it is still there.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, ok := c.items.Get(key)
	return item.value, ok
}

// Put replaces the value under key.
func (c *Cache[K, V]) Put(key K, value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items.Remove(key)
	c.items.Add(key, sized[V]{value, size})
	c.size += size
	for c.size > c.limit && c.items.Len() > 1 {
		c.items.RemoveOldest()
	}
}

// Usage returns the number of values, and their bytes.
func (c *Cache[K, V]) Usage() (values int, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.items.Len(), c.size
}

// Remove drops the value under key, if there is one.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items.Remove(key)
}

// RemoveIf drops the values whose keys are chosen. It looks at every key.
func (c *Cache[K, V]) RemoveIf(chosen func(K) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.items.Keys() {
		if chosen(key) {
			c.items.Remove(key)
		}
	}
}
