package writeset

import (
	"encoding/binary"
	"slices"
)

// radixFrom is the fewest entries that a radix sort is quicker for.
const radixFrom = 96

// sorter is scratch space. Comparing keys where they lie would miss the processor's cache at every
// step, so entries are sorted by eight bytes of their keys at a time, copied next to them.
type sorter struct{ items, spare []item }

type item struct {
	digits uint64
	entry  int32
}

// sorted returns the entries from one and before another in the order of compare.
func (b *buffer) sorted(from, to int) []int32 {
	entries := make([]int32, to-from)
	for i := range entries {
		entries[i] = int32(from + i)
	}
	b.sortFrom(entries, 0)
	return entries
}

// sortFrom sorts entries whose keys agree before depth.
func (b *buffer) sortFrom(entries []int32, depth int) {
	if len(entries) < radixFrom {
		slices.SortFunc(entries, b.compare)
		return
	}
	if b.inOrder(entries) {
		return
	}
	items, longest := slices.Grow(b.sorter.items[:0], len(entries)), 0
	for _, e := range entries {
		key := b.key(e)
		items, longest = append(items, item{digitsAt(key, depth), e}), max(longest, len(key))
	}
	if b.sorter.items = items; longest <= depth {
		slices.SortFunc(entries, b.compare)
		return
	}
	items = b.sorter.sort()
	// The scratch space serves the next depth too, so the groups that tie are noted first.
	var ties [][]int32
	for start, end := 0, 0; start < len(items); start = end {
		for ; end < len(items) && items[end].digits == items[start].digits; end++ {
			entries[end] = items[end].entry
		}
		if end-start >= radixFrom {
			ties = append(ties, entries[start:end])
		} else if end-start > 1 {
			slices.SortFunc(entries[start:end], b.compare)
		}
	}
	for _, group := range ties {
		b.sortFrom(group, depth+8)
	}
}

func (b *buffer) inOrder(entries []int32) bool {
	for i := 1; i < len(entries); i++ {
		if b.compare(entries[i-1], entries[i]) > 0 {
			return false
		}
	}
	return true
}

func digitsAt(key []byte, depth int) uint64 {
	if len(key) >= depth+8 {
		return binary.BigEndian.Uint64(key[depth:])
	}
	var padded [8]byte
	copy(padded[:], key[min(depth, len(key)):])
	return binary.BigEndian.Uint64(padded[:])
}

// sort orders the items by their digits, keeping the order of those that tie.
func (s *sorter) sort() []item {
	s.spare = slices.Grow(s.spare[:0], len(s.items))[:len(s.items)]
	var varying uint64
	for _, it := range s.items {
		varying |= it.digits ^ s.items[0].digits
	}
	for shift := 0; shift < 64; shift += 8 {
		if byte(varying>>shift) == 0 {
			continue
		}
		var places [256]int
		for _, it := range s.items {
			places[byte(it.digits>>shift)]++
		}
		for digit, place := 0, 0; digit < len(places); digit++ {
			places[digit], place = place, place+places[digit]
		}
		for _, it := range s.items {
			place := &places[byte(it.digits>>shift)]
			s.spare[*place] = it
			*place++
		}
		s.items, s.spare = s.spare, s.items
	}
	return s.items
}
