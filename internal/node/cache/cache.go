// Package cache keeps a node's local copies of stored data: objects as fetched,
// and segments, which hold the rows of several objects in the engine's own format.
//
// Every entry is an immutable file under a name that is never reused, with a
// checksummed record beside it. Nothing is synced, and anything may be deleted or
// damaged at any time: an entry that fails its checks is dropped, as if evicted.
// The least recently used entries go when the size limit is passed. One that is in
// use stays until it is released, so running steps can hold the cache above its limit.
//
// [Cover] and [Decide] are the policy, and do no I/O. A Cache is safe for concurrent use.
package cache

import (
	"container/list"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Cache is a folder of entries.
type Cache struct {
	dir    string
	limit  int64
	closed func(segmentID string)

	mu       sync.Mutex
	bytes    int64
	recency  list.List // Of *entry, least recently used first.
	objects  map[string]*entry
	segments map[schema.ID]map[*Segment]*entry
	fetching map[string]chan struct{}
}

type entry struct {
	record
	place  *list.Element // Nil once the entry is dropped.
	users  int
	usedAt time.Time

	checking sync.Mutex
	trusted  stamp // The file matched its checksum when it had this stamp.
}

// Open adopts the sound entries in dir and removes everything else there. The
// cache calls closed once it has deleted a segment, whose disk space returns
// when its readers close it.
func Open(dir string, limit int64, closed func(segmentID string)) (*Cache, error) {
	c := &Cache{
		dir: dir, limit: limit, closed: closed,
		objects:  map[string]*entry{},
		segments: map[schema.ID]map[*Segment]*entry{},
		fetching: map[string]chan struct{}{},
	}
	records, err := recoverRecords(dir)
	if err != nil {
		return nil, err
	}
	c.change(func(gone *[]*entry) {
		for _, r := range records {
			e := &entry{record: r}
			if r.Segment != nil {
				// The engine checks each block that it reads, which spares a restart from reading whole segments.
				e.trusted = r.Stamp
			}
			c.insert(e, gone)
		}
	})
	return c, nil
}

// Close deletes the entries that are transient. After a crash, [Open] does.
func (c *Cache) Close() {
	c.change(func(gone *[]*entry) {
		for place := c.recency.Front(); place != nil; {
			e := place.Value.(*entry)
			if place = place.Next(); e.transient {
				c.drop(e, gone)
			}
		}
	})
}

// change runs f under the lock, evicts down to the limit, and then deletes the files of the entries that are gone.
func (c *Cache) change(f func(gone *[]*entry)) {
	var gone []*entry
	c.mu.Lock()
	f(&gone)
	c.shrink(c.limit, &gone)
	c.mu.Unlock()
	for _, e := range gone {
		os.Remove(c.path(e.ID) + recordSuffix)
		os.Remove(c.path(e.ID))
		if e.Segment != nil {
			c.closed(e.ID)
		}
	}
}

func (c *Cache) path(id string) string { return filepath.Join(c.dir, id) }

func (c *Cache) insert(e *entry, gone *[]*entry) {
	e.place = c.recency.PushBack(e)
	c.bytes += e.Stamp.Size
	if e.Segment == nil {
		if old := c.objects[e.Key]; old != nil {
			c.drop(old, gone)
		}
		c.objects[e.Key] = e
		return
	}
	e.Segment.ID = e.ID
	if c.segments[e.Segment.Table] == nil {
		c.segments[e.Segment.Table] = map[*Segment]*entry{}
	}
	c.segments[e.Segment.Table][e.Segment] = e
}

// drop hides an entry from new users. Its file goes with its last user.
func (c *Cache) drop(e *entry, gone *[]*entry) {
	if e.place == nil {
		return
	}
	c.recency.Remove(e.place)
	e.place = nil
	if e.Segment == nil {
		delete(c.objects, e.Key)
	} else if delete(c.segments[e.Segment.Table], e.Segment); len(c.segments[e.Segment.Table]) == 0 {
		delete(c.segments, e.Segment.Table)
	}
	c.collect(e, gone)
}

func (c *Cache) collect(e *entry, gone *[]*entry) {
	if e.place == nil && e.users == 0 {
		c.bytes -= e.Stamp.Size
		*gone = append(*gone, e)
	}
}

func (c *Cache) shrink(target int64, gone *[]*entry) {
	for place := c.recency.Front(); place != nil && c.bytes > target; {
		e := place.Value.(*entry)
		place = place.Next()
		if e.users == 0 {
			c.drop(e, gone)
		}
	}
}

// File is an entry in use.
type File struct {
	Path  string
	cache *Cache
	entry *entry
}

// acquire returns the entry that find gives under the lock, or nil if there is none or it is damaged.
func (c *Cache) acquire(find func() *entry) *File {
	c.mu.Lock()
	e := find()
	if e == nil {
		c.mu.Unlock()
		return nil
	}
	e.users++
	e.usedAt = time.Now()
	c.recency.MoveToBack(e.place)
	c.mu.Unlock()
	f := &File{Path: c.path(e.ID), cache: c, entry: e}
	if f.Check() != nil {
		f.Discard()
		f.Release()
		return nil
	}
	return f
}

// Check returns an error if the file is missing or differs from what was published.
// It reads the content only if the file system shows a change since the last check.
func (f *File) Check() error {
	e := f.entry
	e.checking.Lock()
	defer e.checking.Unlock()
	now, err := stampOf(f.Path)
	if err != nil || now == e.trusted {
		return err
	}
	sum, err := checksumOf(f.Path)
	if err != nil {
		return err
	}
	if e.transient || sum != e.Checksum || now.Size != e.Stamp.Size {
		return errors.New("a cached file does not match its checksum")
	}
	e.trusted = now
	return nil
}

// Discard drops the entry. The caller must still release it.
func (f *File) Discard() { f.cache.change(func(gone *[]*entry) { f.cache.drop(f.entry, gone) }) }

// Release ends the use of the file. Call it once.
func (f *File) Release() {
	f.cache.change(func(gone *[]*entry) {
		f.entry.users--
		f.cache.collect(f.entry, gone)
	})
}

// add has write make a file of about size bytes at a path, and publishes it as r.
func (c *Cache) add(r record, size int64, write func(path string) error) (*File, error) {
	c.change(func(gone *[]*entry) { c.shrink(c.limit-size, gone) })
	r.ID = "c" + strings.ToLower(rand.Text())
	staging := c.path(r.ID + ".new") // A folder, for whatever the writer leaves beside the file.
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return nil, err
	}
	defer os.RemoveAll(staging)
	staged := filepath.Join(staging, "content")
	if err := write(staged); err != nil {
		return nil, err
	}
	if err := publish(&r, staged, c.path(r.ID)); err != nil {
		os.Remove(c.path(r.ID))
		return nil, err
	}
	e := &entry{record: r, users: 1, usedAt: time.Now(), trusted: r.Stamp}
	c.change(func(gone *[]*entry) { c.insert(e, gone) })
	return &File{Path: c.path(r.ID), cache: c, entry: e}, nil
}

// AddSegment has write make the file of s, and publishes it. It sets s.ID.
func (c *Cache) AddSegment(s *Segment, write func(path string) error) error {
	f, err := c.add(record{Segment: s, transient: s.Transient}, segmentSize(s.Objects), write)
	if err != nil {
		return err
	}
	defer f.Release()
	if f.entry.Stamp.Size > c.limit {
		f.Discard()
		return errors.New("the segment is larger than the cache")
	}
	return nil
}

// Segments lists a table's segments.
func (c *Cache) Segments(table schema.ID) []*Segment {
	c.mu.Lock()
	defer c.mu.Unlock()
	segments := make([]*Segment, 0, len(c.segments[table]))
	for s := range c.segments[table] {
		segments = append(segments, s)
	}
	slices.SortFunc(segments, func(a, b *Segment) int { return strings.Compare(a.ID, b.ID) })
	return segments
}

// Segment returns the file of s, or nil if s is no longer among [Cache.Segments].
func (c *Cache) Segment(s *Segment) *File {
	return c.acquire(func() *entry { return c.segments[s.Table][s] })
}

// Drop removes segments.
func (c *Cache) Drop(segments []*Segment) {
	c.change(func(gone *[]*entry) {
		for _, s := range segments {
			if e := c.segments[s.Table][s]; e != nil {
				c.drop(e, gone)
			}
		}
	})
}

// Room is the size of the largest new segment that displaces no segment used after
// a time, and leaves at least half of the disk's free space.
func (c *Cache) Room(usedAfter time.Time) int64 {
	var disk unix.Statfs_t
	known := unix.Statfs(c.dir, &disk) == nil
	c.mu.Lock()
	defer c.mu.Unlock()
	room := c.limit
	for _, table := range c.segments {
		for _, e := range table {
			if e.usedAt.After(usedAfter) {
				room -= e.Stamp.Size
			}
		}
	}
	if known {
		room = min(room, int64(disk.Bavail*uint64(disk.Bsize)/2))
	}
	return room
}

// Usage returns the number of segments, and the bytes of all entries.
func (c *Cache) Usage() (segments int, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, table := range c.segments {
		segments += len(table)
	}
	return segments, c.bytes
}
