package bfs

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"
)

// Space keeps the keys of different subsystems apart.
type Space uint8

// The spaces. Their numbers are stored: add at the end.
const (
	CatalogSpace Space = iota + 1
	TableSpace
	SystemSpace
	// SpreadSpace holds the families whose keys are spread over all AMPs: the last two bytes
	// of each key are its hash bucket. They keep no history, and have no logs or counters.
	SpreadSpace
)

// Key names a row, a log or a counter. Keys sort by their parts:
//
//	bucket (2 bytes) | space (1) | id (8) | further parts
//
// Extending a key never changes it, so one key may be the stem of many.
type Key []byte

// NewKey returns the stem of a family of keys, which are adjacent and on one AMP.
func NewKey(space Space, id uint64) Key {
	// Fibonacci hashing spreads consecutive ids evenly. The function is part of the stored format.
	bucket := uint16((id ^ uint64(space)<<32) * 0x9e3779b97f4a7c15 >> 48)
	k := binary.BigEndian.AppendUint16(make(Key, 0, StemLength), bucket)
	return binary.BigEndian.AppendUint64(append(k, byte(space)), id)
}

// Uint64 returns k extended by a number.
func (k Key) Uint64(n uint64) Key {
	return binary.BigEndian.AppendUint64(k.withRoom(8), n)
}

// Text returns k extended by a string, which may hold any bytes.
func (k Key) Text(s string) Key {
	k = k.withRoom(len(s) + 2)
	for i := range len(s) {
		if k = append(k, s[i]); s[i] == 0 {
			k = append(k, 0xff)
		}
	}
	return append(k, 0, 1)
}

func (k Key) withRoom(n int) Key { return append(make(Key, 0, len(k)+n), k...) }

// Compare orders keys.
func (k Key) Compare(other Key) int { return bytes.Compare(k, other) }

// LastUint64 returns the number that ends k.
func (k Key) LastUint64() uint64 { return binary.BigEndian.Uint64(k[len(k)-8:]) }

// AMP returns which of count AMPs k belongs to. Each AMP has one run of hash buckets.
func (k Key) AMP(count int) int {
	if k.Space() == SpreadSpace {
		k = k[len(k)-2:]
	}
	return int(binary.BigEndian.Uint16(k)) * count >> 16
}

// StemLength is the length of what [NewKey] returns.
const StemLength = 11

// Space returns the space that k lies in.
func (k Key) Space() Space { return Space(k[2]) }

// Stem returns the stem of k's family.
func (k Key) Stem() Key { return k[:StemLength:StemLength] }

// ID returns the id of k's family.
func (k Key) ID() uint64 { return binary.BigEndian.Uint64(k[3:]) }

// PrefixEnd returns the first key after all that start with k, which must start with a stem.
func (k Key) PrefixEnd() Key {
	for k[len(k)-1] == 0xff {
		k = k[:len(k)-1]
	}
	end := bytes.Clone(k)
	end[len(end)-1]++
	return end
}

// successor returns the first key after k.
func (k Key) successor() Key { return append(k.withRoom(1), 0) }

// Range is the keys of one family from Low and before High. Low starts with the family's stem.
type Range struct {
	Low, High Key
	Reverse   bool // Read from the last to the first.
}

// Under returns the range of the keys that start with prefix.
func Under(prefix Key) Range { return Range{Low: prefix, High: prefix.PrefixEnd()} }

// Timestamp orders commits. It holds microseconds since 1970 above a counter
// that tells apart the commits of one microsecond.
type Timestamp uint64

const counterBits = 10

// MaxTimestamp is later than every commit.
const MaxTimestamp Timestamp = math.MaxInt64

// Time returns the microsecond that ts belongs to.
func (ts Timestamp) Time() time.Time { return time.UnixMicro(int64(ts >> counterBits)) }

// FirstTimestamp returns the first timestamp of t's microsecond, or the nearest that exists.
func FirstTimestamp(t time.Time) Timestamp {
	switch {
	case t.Unix() < 0:
		return 0
	case t.After(MaxTimestamp.Time()):
		t = MaxTimestamp.Time()
	}
	return Timestamp(t.UnixMicro()) << counterBits
}

// LastTimestamp returns the last timestamp of t's microsecond, or the nearest that exists.
func LastTimestamp(t time.Time) Timestamp { return FirstTimestamp(t) | (1<<counterBits - 1) }
