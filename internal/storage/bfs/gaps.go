package bfs

import (
	"bytes"
	"slices"
)

const (
	// longSkip is how many dead entries at the start of a read make it worth remembering where they end.
	longSkip = 48
	maxGaps  = 32
	// gapsPerStart keeps a few earlier gaps for the readers whose snapshots are too old for the latest.
	gapsPerStart = 4
)

// gap is a range in which a read at or after a timestamp finds no rows. Deleted rows take
// time to step over until Pebble has compacted them away, and a queue's reader would meet
// them all at each read. The keys of a gap are replaced and never changed.
type gap struct {
	Range
	from Timestamp
}

// start returns the end at which reads enter the gap.
func (g *gap) start() Key {
	if g.Reverse {
		return g.High
	}
	return g.Low
}

// exclude cuts the gap short of a row.
func (g *gap) exclude(key Key) {
	switch {
	case key.Compare(g.High) >= 0 || key.Compare(g.Low) < 0:
	case g.Reverse:
		g.Low = key.successor()
	default:
		g.High = bytes.Clone(key)
	}
}

// narrow moves the start of a read past the gaps that it lies in.
func (f *family) narrow(r *Range, at Timestamp) {
	for _, g := range f.gaps {
		switch {
		case g.from > at:
		case r.Reverse && g.Low.Compare(r.High) < 0 && r.High.Compare(g.High) <= 0:
			r.High = g.Low
		case !r.Reverse && g.Low.Compare(r.Low) <= 0 && r.Low.Compare(g.High) < 0:
			r.Low = g.High
		}
	}
}

func (f *family) addGap(g *gap) {
	alike := func(other *gap) bool { return other.Reverse == g.Reverse && bytes.Equal(other.start(), g.start()) }
	count := 0
	for _, other := range f.gaps {
		if alike(other) {
			count++
		}
	}
	if count >= gapsPerStart {
		oldest := slices.IndexFunc(f.gaps, alike)
		f.gaps = slices.Delete(f.gaps, oldest, oldest+1)
	} else if len(f.gaps) >= maxGaps {
		f.gaps = slices.Delete(f.gaps, 0, 1)
	}
	f.gaps = append(f.gaps, g)
}

// survey finds the gap at the start of r. The gap is listed, though of no use to
// any read, before the search begins, so that the writes that the search misses cut it.
func (s *Store) survey(r Range, at Timestamp) {
	f := s.familyOf(r.Low)
	g := &gap{Range{bytes.Clone(r.Low), bytes.Clone(r.High), r.Reverse}, MaxTimestamp + 1}
	f.mu.Lock()
	f.addGap(g)
	f.mu.Unlock()

	c, err := s.cursor(r, at)
	if err != nil {
		return
	}
	loads := c.loads
	c.at, c.loads = MaxTimestamp, nil // A version that this reader does not see ends the gap too.
	var end Key
	for end == nil && c.step() {
		if c.tag != deletedTag || loads.committed(c.ts) > at {
			end = bytes.Clone(c.key)
		}
	}
	if c.Close() != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if end != nil {
		g.exclude(end)
	}
	g.from = at
}
