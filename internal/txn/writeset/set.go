// Package writeset holds a transaction's writes until it ends, in the order made.
//
// A position in that order is a moment of the transaction: savepoints and statement boundaries are
// positions. Every write is kept, so a read may ask for any moment, and a rollback may return to any.
//
// New writes go to a buffer, which is indexed only when a read needs it. A set that is given scratch
// files moves a full buffer to a sorted run on disk, and merges runs so that they stay few. Its memory
// is then the buffer, one key for each block of a run, and Bloom filters within a budget.
//
// Reads may run concurrently with each other, but not with a change. A write may be made while
// a cursor is open on the same goroutine, and the cursor does not meet it.
// If a write fails, the set is as it was.
package writeset

import (
	"bytes"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// mergeWidth is how many runs of one size are merged into one of the next.
const mergeWidth = 16

// Write is a mutation and its position.
type Write struct {
	bfs.Mutation
	Position int
}

// Set is a sequence of writes. The zero value is empty, and stays in memory.
type Set struct {
	store   *bfs.Store // For scratch files.
	spillAt int64

	runs     []*run // By position.
	buffer   *buffer
	families []family // In the order of their first writes.
	recent   int      // The family that was written last.
	puts     bool
	cursors  atomic.Int32
}

// family is what is known of the writes under one stem.
type family struct {
	space bfs.Space
	id    uint64
	first int     // The position of its first write.
	high  bfs.Key // No key is greater. So where keys come in order, a read of the next one costs nothing.
}

// SpillTo makes a set without appends move to a store's scratch files whenever it holds that many bytes.
func (s *Set) SpillTo(store *bfs.Store, bytes int64) { s.store, s.spillAt = store, bytes }

// Len returns the position of the next write.
func (s *Set) Len() int {
	if s.buffer == nil {
		return 0
	}
	return s.buffer.start + len(s.buffer.entries)
}

// Size returns about how much memory the buffered writes take.
func (s *Set) Size() int64 {
	if s.buffer == nil {
		return 0
	}
	return int64(len(s.buffer.data) + len(s.buffer.entries)*Overhead)
}

// Spilled reports whether some writes are on disk.
func (s *Set) Spilled() bool { return len(s.runs) > 0 }

// Puts reports whether a Put was ever added.
func (s *Set) Puts() bool { return s.puts }

// Add copies a write into the set.
func (s *Set) Add(m bfs.Mutation) error {
	if s.buffer == nil {
		s.buffer = &buffer{}
	}
	if s.store != nil && s.Size() >= s.spillAt {
		if err := s.spill(); err != nil {
			return err
		}
	}
	if s.recent = s.familyIndex(m.Key); s.recent < 0 {
		s.recent = len(s.families)
		s.families = slices.Grow(s.families, 1)[:s.recent+1]
		f := &s.families[s.recent]
		*f = family{m.Key.Space(), m.Key.ID(), s.Len(), f.high[:0]}
	}
	if f := &s.families[s.recent]; m.Key.Compare(f.high) > 0 {
		f.high = append(f.high[:0], m.Key...)
	}
	s.puts = s.puts || m.Operation == bfs.Put
	s.buffer.add(m)
	return nil
}

func (s *Set) familyIndex(key bfs.Key) int {
	space, id := key.Space(), key.ID()
	if s.recent >= 0 && s.recent < len(s.families) && s.families[s.recent].id == id && s.families[s.recent].space == space {
		return s.recent
	}
	for i := range s.families {
		if f := &s.families[i]; f.id == id && f.space == space {
			return i
		}
	}
	return -1
}

// Reaches reports whether a write before end may have a key of low's family that is low or greater.
// It is exact for a stem.
func (s *Set) Reaches(low bfs.Key, end int) bool {
	i := s.familyIndex(low)
	return i >= 0 && s.families[i].first < end && low.Compare(s.families[i].high) <= 0
}

// Families yields the space and id of each family that was written.
func (s *Set) Families(yield func(bfs.Space, uint64) bool) {
	for i := range s.families {
		if !yield(s.families[i].space, s.families[i].id) {
			return
		}
	}
}

func (s *Set) spill() error {
	b := s.buffer
	r, err := s.writeRun([]Cursor{b.cursor(b.sorted(0, len(b.entries)), false)}, b.start, s.Len())
	if err != nil {
		return err
	}
	s.runs = append(s.runs, r)
	if s.cursors.Load() > 0 { // They still read the buffer and the runs.
		s.buffer = &buffer{start: r.end}
		return nil
	}
	b.reset(r.end)
	for n := len(s.runs) - mergeWidth; n >= 0 && s.runs[n].level <= s.runs[len(s.runs)-1].level; n = len(s.runs) - mergeWidth {
		if err := s.mergeRuns(n); err != nil {
			return err
		}
	}
	return nil
}

// mergeRuns replaces the runs from one on with a single run.
func (s *Set) mergeRuns(from int) error {
	old := s.runs[from:]
	cursors := make([]Cursor, len(old))
	for i, r := range old {
		cursors[i] = r.cursor(bfs.Range{})
	}
	merged, err := s.writeRun(cursors, old[0].start, old[len(old)-1].end)
	if err != nil {
		return err
	}
	merged.level = old[0].level + 1
	s.dropRuns(from)
	s.runs = append(s.runs, merged)
	return nil
}

func (s *Set) dropRuns(from int) {
	for _, r := range s.runs[from:] {
		r.file.Remove()
	}
	s.runs = slices.Delete(s.runs, from, len(s.runs))
}

// Truncate undoes the writes from a position on.
func (s *Set) Truncate(end int) {
	if end >= s.Len() {
		return
	}
	for n := len(s.families); n > 0 && s.families[n-1].first >= end; n-- {
		s.families = s.families[:n-1]
	}
	if end >= s.buffer.start {
		s.buffer.truncate(end - s.buffer.start)
		return
	}
	s.buffer.reset(end)
	n := len(s.runs)
	for n > 0 && s.runs[n-1].start >= end {
		n--
	}
	if s.dropRuns(n); n > 0 {
		s.runs[n-1].end = end
	}
}

// Reset empties the set for another transaction, and keeps its memory if that is little.
func (s *Set) Reset() {
	const little = 64 << 10
	s.Truncate(0)
	if s.puts = false; s.buffer != nil && cap(s.buffer.data) > little {
		s.buffer, s.families = nil, nil
	}
}

// Get returns the last Put or Delete of a row before end. The value is a copy.
func (s *Set) Get(key bfs.Key, end int) (w Write, found bool, err error) {
	if !s.Reaches(key, end) {
		return w, false, nil
	}
	hash := hashOf(key)
	if i := s.buffer.latest(key, hash, end-s.buffer.start); i >= 0 {
		w = s.buffer.write(i)
		w.Key, w.Value = key, bytes.Clone(w.Value)
		return w, true, nil
	}
	for _, r := range slices.Backward(s.runs) {
		if r.start < end {
			if w, found, err = r.get(key, hash, end, s.filterBits()); found || err != nil {
				break
			}
		}
	}
	return w, found, err
}

// filterBits returns how many bits a new Bloom filter may have for each key.
func (s *Set) filterBits() int {
	const budget = 4 // Buffers.
	return int(min(max(8*budget*s.spillAt/int64(s.Len()), 2), 16))
}

// Appends returns copies of what was appended to a log from start and before end, oldest first, and the position after the last.
func (s *Set) Appends(key bfs.Key, start, end int) (entries [][]byte, next int) {
	if !s.Reaches(key, end) {
		return nil, start
	}
	var arena bfs.Arena
	b := s.buffer
	for i := b.newest(hashOf(key)); i >= start; i = b.older(i) {
		if w := b.write(i); i < end && w.Operation == bfs.Append && bytes.Equal(w.Key, key) {
			entries, next = append(entries, arena.Copy(w.Value)), max(next, i+1)
		}
	}
	slices.Reverse(entries)
	return entries, max(start, next)
}

// From yields the writes of a set that does not spill, from a position on. They are good until the set changes.
func (s *Set) From(start int) iter.Seq[bfs.Mutation] {
	return func(yield func(bfs.Mutation) bool) {
		for i := start; i < s.Len() && yield(s.buffer.write(i).Mutation); i++ {
			continue
		}
	}
}

// AppendMutations appends the buffered writes in the order made. They are good until the set changes.
func (s *Set) AppendMutations(dst []bfs.Mutation) []bfs.Mutation {
	if s.buffer != nil {
		for i := range s.buffer.entries {
			dst = append(dst, s.buffer.write(i).Mutation)
		}
	}
	return dst
}

// Visit visits the last Put or Delete before end of each row in r, merged with the cursors of older
// rows, which it closes. A range without keys stands for all. The write is good only during the visit.
func (s *Set) Visit(r bfs.Range, end int, older []Cursor, visit func(*Write) (more bool, err error)) error {
	cursors := older
	if s != nil && s.buffer != nil {
		s.cursors.Add(1)
		defer s.cursors.Add(-1)
		end = min(end, s.Len())
		for _, run := range s.runs {
			if run.start < end && run.overlaps(r) {
				cursors = append(cursors, run.cursor(r))
			}
		}
		cursors = s.buffer.appendCursors(cursors, r)
	}
	return visitLatest(cursors, r.Reverse, end, visit)
}
