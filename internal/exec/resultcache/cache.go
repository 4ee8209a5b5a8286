// Package resultcache keeps the rows of queries, for later runs that would give the same.
//
// A result is found by the digest of its bound plan, to which privileges, policies, settings and the clock have
// been applied already, and serves only a run that sees the same version of every table. So nothing is ever
// invalidated: a result that no run can ask for again is replaced or pushed out. Only a result that was read
// to its end without an error is kept. Each member of a cluster has its own cache, which is safe for concurrent use.
package resultcache

import (
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/lru"
	"github.com/tarn-db/tarn/internal/sql/distribute"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	maxResultBytes = 16 << 20
	// overhead is about what it takes to list a result, a version or a frame.
	resultOverhead, itemOverhead = 320, 24
)

// StepKind names, in the query log, the step that takes its rows from the cache.
const StepKind = "cache"

// Key says what a result is of.
type Key struct {
	Plan Digest
	// A role is served only its own results, or a hit would tell it what others have asked.
	Role schema.ID
	// Group and Split say where it ran, so that a session which moves its work sees it run there.
	Group schema.ID
	Split distribute.Mode
}

// Version is a state of a table's rows. Only versions of one table can be compared.
type Version = uint64

type result struct {
	versions []Version // One for each scan.
	frames   [][]byte
}

// Cache holds the results that were used last.
type Cache struct {
	results             *lru.Cache[Key, result]
	limit, resultLimit  int64
	draftLimit          int64
	drafts              atomic.Int64 // The bytes of the results that are still being read.
	hits, misses, large atomic.Int64
}

// New returns a cache that takes at most memory bytes, a quarter of them for results that are still being read.
func New(memory int64) *Cache {
	c := &Cache{limit: memory - memory/4, draftLimit: memory / 4, resultLimit: min(memory/8, maxResultBytes)}
	c.results = lru.New[Key, result](c.limit)
	return c
}

// Status is what a cache holds, and what it has done since the server started.
type Status struct {
	Results, Bytes, Limit, ResultLimit int64
	Hits, Misses                       int64
	TooLarge                           int64 // The misses for whose rows there was no room.
}

// Status returns the cache's.
func (c *Cache) Status() Status {
	results, bytes := c.results.Usage()
	return Status{int64(results), bytes, c.limit, c.resultLimit, c.hits.Load(), c.misses.Load(), c.large.Load()}
}

// Replay hands a result's batches to emit if there is one for those versions. Otherwise it returns a draft of one.
func (c *Cache) Replay(key Key, versions []Version, ts []types.Type, emit func(arrow.RecordBatch) error) (*Draft, error) {
	kept, found := c.results.Get(key)
	if !found || !slices.Equal(kept.versions, versions) {
		c.misses.Add(1)
		return &Draft{cache: c, key: key, types: ts, result: result{versions: versions}}, nil
	}
	c.hits.Add(1)
	decoder := batch.NewDecoder(ts)
	for _, frame := range kept.frames {
		b, err := decoder.Batch(frame)
		if err == nil {
			err = emit(b)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// Draft gathers a result as it is read, and must be kept or dropped. Its methods do nothing after that, or on nil.
type Draft struct {
	cache *Cache // Nil once it has ended.
	key   Key
	types []types.Type
	result
	bytes int64
}

func (d *Draft) ended() bool { return d == nil || d.cache == nil }

// Add copies the next batch, or drops the draft if there is no room for that.
func (d *Draft) Add(b arrow.RecordBatch) {
	if d.ended() {
		return
	}
	frame := slices.Clone(batch.AppendFrame(nil, d.types, b)) // It has no spare room.
	size := int64(cap(frame)) + itemOverhead
	d.frames, d.bytes = append(d.frames, frame), d.bytes+size
	if d.cache.drafts.Add(size) > d.cache.draftLimit || d.bytes > d.cache.resultLimit {
		d.cache.large.Add(1)
		d.Drop()
	}
}

// Keep follows the last batch.
func (d *Draft) Keep() {
	if !d.ended() {
		d.cache.results.Put(d.key, d.result, d.bytes+resultOverhead+itemOverhead*int64(len(d.versions)))
		d.Drop()
	}
}

// Drop forgets the rows.
func (d *Draft) Drop() {
	if !d.ended() {
		d.cache.drafts.Add(-d.bytes)
		*d = Draft{}
	}
}
