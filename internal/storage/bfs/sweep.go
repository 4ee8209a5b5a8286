package bfs

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const (
	// floorTimestamp is that of a deletion put under the versions of a row that is updated often. A reverse
	// read meets it first, and seeks instead of stepping over the removed versions that Pebble still holds.
	floorTimestamp Timestamp = 0

	floorAfter = 16 // Updates.

	noteOverhead = 56
	// compactAfter is how many versions a load must have replaced for its range to be compacted at once.
	compactAfter = 50_000
)

// note says that a commit may have left garbage in a row.
type note struct {
	key      Key
	ts       Timestamp
	previous Timestamp // The version that it replaced, or never if the row must be looked at.
	floor    bool
}

// garbage tracks what is to be removed from [SpreadSpace], so that the work is in proportion to the
// writes. Commits leave notes in memory. Where notes are missing, after a restart or when they have
// filled their room, the rows are found by the range of timestamps that Pebble keeps for each block.
type garbage struct {
	horizon atomic.Uint64 // The Timestamp up to which sweeping has begun.
	refused Latest        // Reads before this one fail. It is never the earlier.

	mu         sync.Mutex
	notes      []note
	arena      Arena
	size, room int
	unnoted    Timestamp // The last commit whose notes are missing.

	// Guarded by Store.sweeping.
	swept    Timestamp // No version up to this one has garbage under it.
	stored   Timestamp // The same, as the store records it.
	searchAt Timestamp // The horizon at which to search for the garbage without notes, or 0.
}

func (g *garbage) note(m Mutation, ts, previous Timestamp, updates uint8, known bool) {
	if m.Operation == Delete || !known {
		previous = never
	} else if previous == floorTimestamp {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.size >= g.room {
		g.unnoted = max(g.unnoted, ts)
		return
	}
	g.size += len(m.Key) + noteOverhead
	g.notes = append(g.notes, note{g.arena.Copy(m.Key), ts, previous, updates == floorAfter})
}

// due returns the notes that a horizon has passed, the time up to which those are all, and unnoted.
func (g *garbage) due(horizon Timestamp) (due []note, complete, unnoted Timestamp) {
	g.mu.Lock()
	notes, unnoted := g.notes, g.unnoted
	g.mu.Unlock()
	n := 0
	for n < len(notes) && notes[n].ts <= horizon {
		n++
	}
	for _, later := range notes[n:] { // Commits leave their notes in nearly the order of their timestamps.
		horizon = min(horizon, later.ts-1)
	}
	return notes[:n], horizon, unnoted
}

func (g *garbage) done(notes []note) {
	size := 0
	for _, n := range notes {
		size += len(n.key) + noteOverhead
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.size -= size; g.size == 0 {
		g.notes = nil
	} else {
		g.notes = g.notes[len(notes):]
	}
}

// checkKept fails if versions that a read needs may be gone. The read must have its iterator already.
func (s *Store) checkKept(key Key, at Timestamp) error {
	if at < s.Refused() && key.Space() == SpreadSpace {
		return errCollected
	}
	return nil
}

// Sweep removes the versions in [SpreadSpace] that no read at or after horizon needs, and the rows of
// aborted loads. Every commit up to horizon must have been applied. A crash may undo the work, which is then done again.
func (s *Store) Sweep(ctx context.Context, horizon Timestamp) error {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	g := &s.garbage
	horizon = max(horizon, Timestamp(g.horizon.Load()))
	s.Refuse(horizon)
	g.horizon.Store(uint64(horizon))
	w := sweeper{remover{ctx: ctx, store: s, batch: s.db.NewBatch()}, horizon, s.loads.list()}
	defer w.pace.Rest()
	defer func() { s.unflushed.Add(int64(w.removed)); _ = w.batch.Close() }()

	notes, swept, unnoted := g.due(horizon)
	for _, l := range w.loads { // First, as a note may remove the version by which a load's garbage is found.
		if settled, err := w.settle(l); err != nil {
			return err
		} else if !settled {
			swept = min(swept, l.ts-1)
		}
	}
	if err := w.followNotes(notes); err != nil {
		return err
	}
	g.done(notes)
	if unnoted > g.swept {
		// A search reads what later commits wrote too, so it waits until it can do much at once.
		if g.searchAt == 0 {
			g.searchAt = unnoted
		}
		if swept < g.searchAt {
			return nil
		}
		if err := w.search(prefixBounds(rowClass, nil), g.swept+1, horizon); err != nil {
			return err
		}
		g.searchAt = 0
	}
	if g.swept = max(g.swept, swept); g.stored < min(g.swept, s.Ceiling()) {
		_ = w.batch.Set(sweptKey, encodeNumber(uint64(g.swept)), nil)
		g.stored = g.swept
	}
	return w.flush()
}

// sweeper is one run of Sweep.
type sweeper struct {
	remover
	horizon Timestamp
	loads   loadList
}

func (w *sweeper) followNotes(notes []note) error {
	var unknown []Key
	var stored []byte
	for _, n := range notes {
		if n.previous == never {
			unknown = append(unknown, n.key)
			continue
		}
		if n.floor {
			w.addFloor(n.key)
		}
		stored = appendRowKey(stored[:0], n.key, n.previous)
		if err := w.remove(stored); err != nil {
			return err
		}
	}
	if err := w.flush(); err != nil || len(unknown) == 0 {
		return err
	}
	slices.SortFunc(unknown, Key.Compare)
	unknown = slices.CompactFunc(unknown, func(a, b Key) bool { return bytes.Equal(a, b) })
	err := w.store.iterate(nil, func(it *pebble.Iterator) error {
		for _, key := range unknown {
			before := w.removed
			stored = appendRowKey(stored[:0], key, w.horizon)
			it.SeekPrefixGE(stored)
			live, err := w.sweepRow(it, key)
			if err == nil && live && w.removed > before+1 && w.store.Share().Served.Covers(key) {
				_, err = w.store.newest(key, cacheRow) // Once it is cached, its updates say what they replace.
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.flush()
}

func (w *sweeper) addFloor(key Key) {
	addTagged(w.batch, appendRowKey(nil, key, floorTimestamp), deletedTag, nil)
}

// sweepRow starts at or above the version of a row that the horizon sees, and ends past the row.
func (w *sweeper) sweepRow(it *pebble.Iterator, key Key) (live bool, err error) {
	var kept Timestamp
	found, before := false, w.removed
	for ; it.Valid() && err == nil; it.Next() {
		other, ts := splitRowKey(it.Key())
		if !bytes.Equal(other, key) {
			break
		}
		switch {
		case found && (!live || ts != floorTimestamp):
			err = w.remove(it.Key())
		case !found && w.loads.committed(ts) <= w.horizon:
			var tag byte
			tag, _, err = tagged(it)
			found, kept, live = true, ts, tag == liveTag
		}
	}
	if err == nil {
		err = storageError(it.Error())
	}
	switch {
	case err != nil || !found:
	case !live: // The deletion goes last: without it, anything left under it would come back.
		err = w.remove(appendRowKey(nil, key, kept))
	case w.removed-before >= floorAfter:
		w.addFloor(key)
	}
	return live, err
}

// eachVersion visits the versions in [SpreadSpace] that bear a timestamp from first to last, and
// perhaps some that were removed already. It reads only the blocks that hold such versions.
func (w *sweeper) eachVersion(bounds *pebble.IterOptions, first, last Timestamp, visit func(stored []byte) error) error {
	filtered := *bounds
	filtered.PointKeyFilters = []pebble.BlockPropertyFilter{sstable.NewBlockIntervalFilter(timestampsProperty, uint64(first), uint64(last)+1, nil)}
	return w.store.iterate(&filtered, func(it *pebble.Iterator) error {
		for ok, n := it.First(), 0; ok; ok, n = it.Next(), n+1 {
			if n%1024 == 0 && w.ctx.Err() != nil {
				return w.ctx.Err()
			}
			if key, ts := splitRowKey(it.Key()); first <= ts && ts <= last && key.Space() == SpreadSpace {
				if err := visit(it.Key()); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// search sweeps the rows that have a version from first to last.
func (w *sweeper) search(bounds *pebble.IterOptions, first, last Timestamp) error {
	err := w.store.iterate(bounds, func(rows *pebble.Iterator) error {
		var done Key
		var target []byte
		return w.eachVersion(bounds, first, last, func(stored []byte) error {
			key, _ := splitRowKey(stored)
			if bytes.Equal(key, done) {
				return nil
			}
			done = append(done[:0], key...)
			if !rows.Valid() || !bytes.Equal(rows.Key(), stored) { // Where most rows were written, it is there already.
				target = appendRowKey(target[:0], key, w.horizon)
				rows.SeekGE(target)
			}
			_, err := w.sweepRow(rows, key)
			return err
		})
	})
	if err != nil {
		return err
	}
	return w.flush()
}

// settle cleans up after a load, and reports whether nothing is left to do for it.
func (w *sweeper) settle(l *Load) (settled bool, err error) {
	switch {
	case l.removed:
		return true, nil
	case l.aborted.Load():
		return true, w.discard(l)
	case Timestamp(l.commit.Load()) > w.horizon:
		return false, nil
	}
	for _, span := range l.spans {
		if span.garbage {
			if err := w.reclaim(span.Range, func(bounds *pebble.IterOptions) error { return w.search(bounds, l.ts, l.ts) }); err != nil {
				return false, err
			}
		}
	}
	_ = w.batch.Delete(numberedKey(loadClass, uint64(l.ts)), nil)
	_ = w.batch.Delete(numberedKey(adoptionClass, uint64(l.ts)), nil)
	if err := w.flush(); err != nil {
		return false, err
	}
	w.store.loads.remove(l)
	return true, nil
}

func (w *sweeper) discard(l *Load) error {
	for _, span := range l.spans {
		if err := w.reclaim(span.Range, func(bounds *pebble.IterOptions) error { return w.eachVersion(bounds, l.ts, l.ts, w.remove) }); err != nil {
			return err
		}
	}
	_ = w.batch.Delete(numberedKey(loadClass, uint64(l.ts)), nil)
	if err := w.flush(); err != nil {
		return err
	}
	l.resetFamilies()
	l.removed = true
	return nil
}

// reclaim runs a removal, and compacts the range if much of it has gone.
func (w *sweeper) reclaim(r Range, remove func(*pebble.IterOptions) error) error {
	const bytesPerVersion = 100 // So that a compaction rewrites a few versions for each that it drops.
	bounds, before := rowBounds(r), w.removed
	if err := remove(bounds); err != nil {
		return err
	}
	removed := int64(w.removed - before)
	if err := w.flush(); err != nil || removed < compactAfter {
		return err
	}
	size, err := w.store.storedSize(r)
	if err != nil || size > removed*bytesPerVersion || w.store.CheckRoom(0, true) != nil {
		return err
	}
	return storageError(w.store.db.Compact(w.ctx, bounds.LowerBound, bounds.UpperBound, true))
}
