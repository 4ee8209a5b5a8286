package writeset

import (
	"math/bits"
	"sync/atomic"
)

// filter is a Bloom filter that keeps each key's bits in one word, so that a test reads memory once.
type filter struct {
	ready atomic.Bool
	words []uint64
}

func (f *filter) locate(hash uint64) (word *uint64, mask uint64) {
	i, _ := bits.Mul64(hash, uint64(len(f.words)))
	return &f.words[i], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

func (f *filter) add(hash uint64) {
	word, mask := f.locate(hash)
	*word |= mask
}

func (f *filter) mayHold(hash uint64) bool {
	word, mask := f.locate(hash)
	return *word&mask == mask
}
