package bfs

import (
	"bytes"
	"math/big"

	"github.com/cockroachdb/pebble/v2"
)

const (
	minPartSize = 256 << 10 // On disk. A smaller part is not worth a reader of its own.
	cutDigits   = 48        // Bytes of a key that Split looks at.
)

// Size estimates the bytes that a range takes on disk. It leaves out the latest writes, which are in memory.
func (s *Store) Size(r Range) (int64, error) {
	size, err := s.storedSize(r)
	return s.scaled(r.Low, size), err
}

func (s *Store) storedSize(r Range) (int64, error) {
	if r.Low.Compare(r.High) >= 0 {
		return 0, nil
	}
	bounds := rowBounds(r)
	n, err := s.db.EstimateDiskUsage(bounds.LowerBound, bounds.UpperBound)
	return int64(n), storageError(err)
}

// Buffered estimates the bytes of a family that Size leaves out.
func (s *Store) Buffered(stem Key) int64 { return s.familyOf(stem).buffered.Load() }

func (s *Store) flushed(pebble.FlushInfo) {
	for i := range s.families {
		s.families[i].buffered.Store(0)
	}
}

// Split divides r into at most n ranges of about one size, in key order.
func (s *Store) Split(r Range, n int) (parts []Range) {
	total, _ := s.Size(r) // The read itself reports what is wrong.
	for left := min(int64(n), total/minPartSize); left > 1; left-- {
		cut, size := s.cut(r, total/left)
		if cut.Compare(r.Low) <= 0 || cut.Compare(r.High) >= 0 || size >= total {
			break
		}
		parts = append(parts, Range{r.Low, cut, r.Reverse})
		r.Low, total = cut, total-size
	}
	return append(parts, r)
}

// cut bisects r, taking keys for numbers, for a key that has about so many bytes before it.
func (s *Store) cut(r Range, want int64) (key Key, size int64) {
	number := func(k Key) *big.Int {
		digits := make([]byte, cutDigits)
		copy(digits, k)
		return new(big.Int).SetBytes(digits)
	}
	low, high, middle := number(r.Low), number(r.High), new(big.Int)
	for range 8 * cutDigits {
		key = middle.Rsh(middle.Add(low, high), 1).FillBytes(make([]byte, cutDigits))
		size, _ = s.Size(Range{Low: r.Low, High: key})
		if max(size-want, want-size) <= want/16 {
			break
		}
		if size < want {
			low.Set(middle)
		} else {
			high.Set(middle)
		}
	}
	return key[:max(StemLength, len(bytes.TrimRight(key, "\x00")))], size
}
