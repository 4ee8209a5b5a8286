package cache

import (
	"context"
	"errors"
	"os"
	"time"
)

// Copy describes the local copy of an object, or of part of one.
type Copy struct {
	Key       string
	Size      int64
	Transient bool // It does not outlive the process.
}

// Find returns the copy under a key, or nil.
func (c *Cache) Find(key string) *File { return c.acquire(func() *entry { return c.objects[key] }) }

// Has reports whether there is a copy under a key, without using it.
func (c *Cache) Has(key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.objects[key] != nil
}

// Fits reports whether a new entry would displace no other, and leave the disk with more free than the cache takes.
func (c *Cache) Fits(size int64) bool {
	_, used := c.Usage()
	return used+size <= c.Room(time.Now())
}

// Forget drops the copy under a key, if there is one.
func (c *Cache) Forget(key string) {
	c.change(func(gone *[]*entry) {
		if e := c.objects[key]; e != nil {
			c.drop(e, gone)
		}
	})
}

// Object returns a copy, calling fetch to fill a file if there is none. Concurrent callers share one fetch.
func (c *Cache) Object(ctx context.Context, wanted Copy, fetch func(*os.File) error) (*File, error) {
	for key := wanted.Key; ; {
		if f := c.Find(key); f != nil {
			return f, nil
		}
		c.mu.Lock()
		done, busy := c.fetching[key]
		mine := !busy && c.objects[key] == nil
		if mine {
			done = make(chan struct{})
			c.fetching[key] = done
		}
		c.mu.Unlock()
		if mine {
			return c.fetch(wanted, fetch, done)
		}
		if busy {
			select {
			case <-done:
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
	}
}

func (c *Cache) fetch(wanted Copy, fetch func(*os.File) error, done chan struct{}) (*File, error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.fetching, wanted.Key)
		close(done)
	}()
	return c.add(record{Key: wanted.Key, transient: wanted.Transient}, wanted.Size, func(path string) error {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(fetch(file), file.Close())
	})
}
