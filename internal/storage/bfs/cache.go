package bfs

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	cacheShards   = 128
	maxCachedSize = 4 << 10 // Of an entry. A larger row would push out many.
)

// version is one version of a row. A row that has none is deleted at timestamp 0.
type version struct {
	ts    Timestamp
	tag   byte
	value []byte
}

// rowCache holds the newest version of the rows that were read lately. Reads fill it, and each
// write corrects it before its commit is visible. The rows lie outside Go's heap, in pages that
// the system provides when they are first used.
type rowCache struct {
	seed   maphash.Seed
	memory []byte
	writes atomic.Uint64 // Numbers the writes.
	shards [cacheShards]cacheShard
}

// cacheShard keeps its entries in a ring, where each new one overwrites the oldest.
type cacheShard struct {
	mu      sync.Mutex
	written uint64            // The number of its last write.
	offsets map[uint32]uint32 // By hash. Of two keys with one hash, one is cached.
	ring    []byte
	// The entries of this lap lie before head, and those left of the last lap from tail to end.
	head, tail, end int
}

// cacheEntry is laid out as:
//
//	hash(4) epoch(4) timestamp(8) size(2) len(key)(2) len(value)(2) tag(1) updates(1) key value
type cacheEntry []byte

const cacheHeader = 24

func (e cacheEntry) hash() uint32         { return binary.LittleEndian.Uint32(e) }
func (e cacheEntry) epoch() uint32        { return binary.LittleEndian.Uint32(e[4:]) }
func (e cacheEntry) timestamp() Timestamp { return Timestamp(binary.LittleEndian.Uint64(e[8:])) }
func (e cacheEntry) size() int            { return int(binary.LittleEndian.Uint16(e[16:])) }
func (e cacheEntry) key() []byte          { return e[cacheHeader:][:binary.LittleEndian.Uint16(e[18:])] }
func (e cacheEntry) tag() byte            { return e[22] }
func (e cacheEntry) updates() uint8       { return e[23] }

func (e cacheEntry) value() []byte {
	return e[cacheHeader+len(e.key()):][:binary.LittleEndian.Uint16(e[20:])]
}

func (e cacheEntry) set(v version, updates uint8) {
	binary.LittleEndian.PutUint64(e[8:], uint64(v.ts))
	binary.LittleEndian.PutUint16(e[20:], uint16(len(v.value)))
	e[22], e[23] = v.tag, updates
	copy(e.value(), v.value)
}

func (c *rowCache) open(size int64) (err error) {
	each := int(min(size/cacheShards, math.MaxInt32))
	c.seed = maphash.MakeSeed()
	if c.memory, err = unix.Mmap(-1, 0, each*cacheShards, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE); err != nil {
		return err
	}
	for i := range c.shards {
		c.shards[i].ring, c.shards[i].offsets = c.memory[i*each:][:each:each], map[uint32]uint32{}
	}
	return nil
}

func (c *rowCache) close() error {
	for i := range c.shards { // A stray call must not touch memory that is gone.
		s := &c.shards[i]
		s.mu.Lock()
		s.ring, s.offsets = nil, nil
		s.mu.Unlock()
	}
	return unix.Munmap(c.memory)
}

// cacheSlot is where a row is cached, if it is.
type cacheSlot struct {
	*cacheShard
	writes *atomic.Uint64
	hash   uint32
	epoch  uint32 // Of the row's family. An entry of another epoch does not count.
}

func (c *rowCache) slot(key Key, epoch uint32) cacheSlot {
	hash := maphash.Bytes(c.seed, key)
	return cacheSlot{&c.shards[hash%cacheShards], &c.writes, uint32(hash >> 32), epoch}
}

func (s cacheSlot) find(key Key) cacheEntry {
	if offset, found := s.offsets[s.hash]; found {
		if e := cacheEntry(s.ring[offset:]); e.epoch() == s.epoch && bytes.Equal(e.key(), key) {
			return e
		}
	}
	return nil
}

// get returns a row's newest version.
func (s cacheSlot) get(key Key, withValue bool) (v version, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.find(key)
	if e == nil {
		return v, false
	}
	if v.ts, v.tag = e.timestamp(), e.tag(); withValue && v.tag == liveTag {
		v.value = cloneValue(e.value())
	}
	return v, true
}

func cloneValue(value []byte) []byte {
	clone := make([]byte, len(value))
	copy(clone, value)
	return clone
}

// token must be taken before the iterator whose rows are given to fill. It tells which of them may have been replaced since.
func (c *rowCache) token() uint64 { return c.writes.Load() }

// fill caches a row that a read found, unless it may have been replaced since.
func (s cacheSlot) fill(key Key, v version, token uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written <= token && s.find(key) == nil {
		s.add(key, v, 0)
	}
}

// replace tells the cache of a version that Pebble holds now. If the one
// before it was cached, it returns its timestamp, and how often the row was replaced.
func (s cacheSlot) replace(key Key, v version) (previous Timestamp, updates uint8, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written = s.writes.Add(1)
	e := s.find(key)
	if e == nil || e.timestamp() > v.ts {
		return 0, 0, false
	}
	previous, updates = e.timestamp(), min(e.updates(), math.MaxUint8-1)+1
	if cacheHeader+len(key)+len(v.value) <= e.size() {
		e.set(v, updates)
	} else {
		delete(s.offsets, s.hash)
		s.add(key, v, updates)
	}
	return previous, updates, previous < v.ts
}

func (s cacheSlot) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.offsets, s.hash)
}

func (s cacheSlot) add(key Key, v version, updates uint8) {
	size := (cacheHeader + len(key) + len(v.value) + 7) &^ 7
	if size > min(maxCachedSize, len(s.ring)) {
		return
	}
	if s.head+size > len(s.ring) {
		s.evictBefore(s.end)
		s.head, s.tail, s.end = 0, 0, s.head
	}
	s.evictBefore(s.head + size)
	e := cacheEntry(s.ring[s.head:][:size])
	binary.LittleEndian.PutUint32(e, s.hash)
	binary.LittleEndian.PutUint32(e[4:], s.epoch)
	binary.LittleEndian.PutUint16(e[16:], uint16(size))
	binary.LittleEndian.PutUint16(e[18:], uint16(len(key)))
	copy(e.key(), key)
	e.set(v, updates)
	s.offsets[s.hash] = uint32(s.head)
	s.head += size
}

func (s *cacheShard) evictBefore(offset int) {
	for s.tail < min(offset, s.end) {
		e := cacheEntry(s.ring[s.tail:])
		if s.offsets[e.hash()] == uint32(s.tail) {
			delete(s.offsets, e.hash())
		}
		s.tail += e.size()
	}
}
