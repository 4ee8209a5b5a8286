package writeset

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"
	"sort"
	"sync"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Overhead is about what a buffered write costs beyond its key and value, with its share of indexes and sorting.
const Overhead = 48

// searchUpTo is how many writes are searched one by one, without a hash table.
const searchUpTo = 16

var seed = maphash.MakeSeed()

func hashOf(key bfs.Key) uint64 { return maphash.Bytes(seed, key) }

// buffer is the writes that are in memory. It holds no pointers for the garbage collector to follow.
type buffer struct {
	start   int // The position of its first write.
	data    []byte
	entries []entry

	// The indexes cover the writes made before the last read that needed them.
	indexing sync.Mutex
	heads    []int32   // By hash, the newest entry, or -1.
	links    []link    // By entry.
	segments [][]int32 // Entries in the order of compare. Each is later, and much shorter, than the one before it.
	ordered  int       // How many entries the segments cover.
	sorter   sorter
}

type entry struct {
	offset, keyLength, valueLength uint32
	operation                      bfs.Operation
}

type link struct {
	hash  uint32
	older int32 // The entry before it in its chain, or -1.
}

func (b *buffer) add(m bfs.Mutation) {
	b.entries = append(b.entries, entry{uint32(len(b.data)), uint32(len(m.Key)), uint32(len(m.Value)), m.Operation})
	if need := len(m.Key) + len(m.Value); need > cap(b.data)-len(b.data) {
		b.data = slices.Grow(b.data, max(need, len(b.data))) // Append would grow a large slice in many small steps.
	}
	b.data = append(append(b.data, m.Key...), m.Value...)
}

func (b *buffer) key(i int32) bfs.Key {
	e := &b.entries[i]
	return b.data[e.offset:][:e.keyLength:e.keyLength]
}

func (b *buffer) write(i int) Write {
	e := &b.entries[i]
	value := b.data[e.offset+e.keyLength:][:e.valueLength:e.valueLength]
	return Write{bfs.Mutation{Operation: e.operation, Key: b.key(int32(i)), Value: value}, b.start + i}
}

func (b *buffer) reset(start int) {
	b.start, b.data, b.entries = start, b.data[:0], b.entries[:0]
	b.heads, b.links, b.segments, b.ordered = b.heads[:0], b.links[:0], nil, 0
}

// truncate keeps the first n writes.
func (b *buffer) truncate(n int) {
	if n == 0 {
		b.reset(b.start)
	}
	if n >= len(b.entries) {
		return
	}
	for i := len(b.links) - 1; i >= n; i-- {
		b.heads[int(b.links[i].hash)&(len(b.heads)-1)] = b.links[i].older
		b.links = b.links[:i]
	}
	for b.ordered > n {
		last := len(b.segments) - 1
		b.ordered -= len(b.segments[last])
		if b.ordered >= n {
			b.segments = b.segments[:last]
		} else {
			b.segments[last] = slices.DeleteFunc(b.segments[last], func(i int32) bool { return int(i) >= n })
			b.ordered = n
		}
	}
	b.data, b.entries = b.data[:b.entries[n].offset], b.entries[:n]
}

// newest starts a walk, from newer to older, over entries that include all with a hash.
func (b *buffer) newest(hash uint64) int {
	if len(b.entries) <= searchUpTo {
		return len(b.entries) - 1
	}
	b.indexing.Lock()
	defer b.indexing.Unlock()
	chained := len(b.links)
	for i := chained; i < len(b.entries); i++ {
		b.links = append(b.links, link{hash: uint32(hashOf(b.key(int32(i))))})
	}
	if len(b.heads) < len(b.links) {
		size := max(2<<bits.Len(uint(len(b.links))), 1<<bits.Len(uint(cap(b.heads)))/2)
		b.heads, chained = slices.Grow(b.heads[:0], size)[:size], 0
		for i := range b.heads {
			b.heads[i] = -1
		}
	}
	for i := chained; i < len(b.links); i++ {
		head := &b.heads[int(b.links[i].hash)&(len(b.heads)-1)]
		b.links[i].older, *head = *head, int32(i)
	}
	return int(b.heads[int(uint32(hash))&(len(b.heads)-1)])
}

func (b *buffer) older(i int) int {
	if len(b.entries) <= searchUpTo {
		return i - 1
	}
	return int(b.links[i].older)
}

// latest returns the last Put or Delete of a row among the first n writes, or -1.
func (b *buffer) latest(key bfs.Key, hash uint64, n int) int {
	if n <= 0 {
		return -1
	}
	for i := b.newest(hash); i >= 0; i = b.older(i) {
		if i < n && (i >= len(b.links) || b.links[i].hash == uint32(hash)) &&
			b.entries[i].operation != bfs.Append && bytes.Equal(b.key(int32(i)), key) {
			return i
		}
	}
	return -1
}

// compare orders entries by key, and those of one key from newer to older.
func (b *buffer) compare(i, j int32) int {
	if order := bytes.Compare(b.key(i), b.key(j)); order != 0 {
		return order
	}
	return int(j - i)
}

// order returns segments that cover every write.
func (b *buffer) order() [][]int32 {
	b.indexing.Lock()
	defer b.indexing.Unlock()
	if b.ordered == len(b.entries) {
		return b.segments
	}
	segment, n := b.sorted(b.ordered, len(b.entries)), len(b.segments)
	for ; n > 0 && len(b.segments[n-1]) <= 2*len(segment); n-- {
		segment = b.merge(b.segments[n-1], segment)
	}
	b.segments, b.ordered = append(b.segments[:n], segment), len(b.entries)
	return b.segments
}

func (b *buffer) merge(x, y []int32) []int32 {
	merged := make([]int32, 0, len(x)+len(y))
	for len(x) > 0 && len(y) > 0 {
		if b.compare(x[0], y[0]) < 0 {
			merged, x = append(merged, x[0]), x[1:]
		} else {
			merged, y = append(merged, y[0]), y[1:]
		}
	}
	return append(append(merged, x...), y...)
}

func (b *buffer) appendCursors(cursors []Cursor, r bfs.Range) []Cursor {
	for _, segment := range b.order() {
		find := func(key bfs.Key) int {
			return sort.Search(len(segment), func(i int) bool { return b.key(segment[i]).Compare(key) >= 0 })
		}
		if r.Low != nil {
			segment = segment[find(r.Low):]
			segment = segment[:find(r.High)]
		}
		if len(segment) > 0 {
			cursors = append(cursors, b.cursor(segment, r.Reverse))
		}
	}
	return cursors
}

type bufferCursor struct {
	buffer  *buffer
	left    []int32
	reverse bool
	write   Write
}

func (b *buffer) cursor(entries []int32, reverse bool) Cursor {
	return &bufferCursor{buffer: b, left: entries, reverse: reverse}
}

func (c *bufferCursor) Next() (*Write, error) {
	for n := len(c.left); n > 0; n-- {
		i := c.left[0]
		if c.reverse {
			i, c.left = c.left[n-1], c.left[:n-1]
		} else {
			c.left = c.left[1:]
		}
		if c.write = c.buffer.write(int(i)); c.write.Operation != bfs.Append {
			return &c.write, nil
		}
	}
	return nil, nil
}

func (c *bufferCursor) Close() error { return nil }
