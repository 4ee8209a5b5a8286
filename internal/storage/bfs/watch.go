package bfs

import (
	"slices"
	"sort"
)

// Watch tells when each of some ranges of a family was last written to, so that a copy of a range
// can be kept for as long as it is true. The ranges are adjacent, and together hold the whole family.
type Watch struct {
	store  *Store
	family *family // Its lock guards the rest.

	starts  []Key // The first is the stem.
	changed []Timestamp
	dropped func()
}

// Watch starts to watch a family as one range, and calls dropped if the family is. The watch must be closed.
func (s *Store) Watch(stem Key, dropped func()) *Watch {
	f := s.familyOf(stem)
	f.mu.Lock()
	defer f.mu.Unlock()
	w := &Watch{s, f, []Key{stem}, []Timestamp{f.written}, dropped}
	f.watches = append(f.watches, w)
	return w
}

// Close ends the watch.
func (w *Watch) Close() {
	w.family.mu.Lock()
	defer w.family.mu.Unlock()
	w.family.watches = slices.DeleteFunc(w.family.watches, func(other *Watch) bool { return other == w })
}

// Changes returns for each range a timestamp no earlier than the last commit to it that any read so far could see.
func (w *Watch) Changes() []Timestamp {
	w.family.mu.Lock()
	defer w.family.mu.Unlock()
	return slices.Clone(w.changed)
}

// Divide sets the keys at which the ranges start, and keeps them. They rise from the stem.
// A new range counts as changed whenever an old one that it overlaps was.
func (w *Watch) Divide(starts []Key) {
	w.family.mu.Lock()
	defer w.family.mu.Unlock()
	changed, old := make([]Timestamp, len(starts)), 0
	for i, start := range starts {
		if old+1 < len(w.starts) && w.starts[old+1].Compare(start) == 0 {
			old++
		}
		changed[i] = w.changed[old]
		for old+1 < len(w.starts) && (i+1 == len(starts) || w.starts[old+1].Compare(starts[i+1]) < 0) {
			old++
			changed[i] = max(changed[i], w.changed[old])
		}
	}
	w.starts, w.changed = starts, changed
}

// touch tells the family's watches of a commit to the keys from first to last. The caller holds the lock.
func (f *family) touch(first, last Key, ts Timestamp) {
	f.written = max(f.written, ts)
	for _, w := range f.watches {
		if w.starts[0].Compare(first.Stem()) != 0 {
			continue
		}
		i := sort.Search(len(w.starts), func(i int) bool { return w.starts[i].Compare(first) > 0 }) - 1
		for ; i < len(w.starts) && w.starts[i].Compare(last) <= 0; i++ {
			w.changed[i] = max(w.changed[i], ts)
		}
	}
}

// dropped must follow the removal of all the rows under a stem.
func (f *family) dropped(stem Key) {
	f.reset()
	f.buffered.Store(0)
	f.mu.Lock()
	watches := slices.DeleteFunc(slices.Clone(f.watches), func(w *Watch) bool { return w.starts[0].Compare(stem) != 0 })
	f.mu.Unlock()
	for _, w := range watches {
		w.dropped()
	}
}
