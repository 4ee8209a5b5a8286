package bfs

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// formatVersion covers everything drawn here:
//
//	row version   'r' key 00 ^timestamp(8) 09                   -> tag value
//	log entry     'l' len(key) key timestamp(8) ordinal(4) 00   -> tag entry
//	counter       'c' key 00                                    -> limit(8)
//	intents       'i' transaction(8) 00                         -> see encodeIntents
//	decision      'd' transaction(8) 00                         -> timestamp(8), 0 for abort
//	store's own   'm' name 00
//
// The last byte of a Pebble key is the length of its version suffix. Bloom
// filters see a row's key without the suffix, and its versions sort newest first.
const formatVersion = 1

const (
	rowClass      = 'r'
	logClass      = 'l'
	counterClass  = 'c'
	intentClass   = 'i'
	decisionClass = 'd'
	metaClass     = 'm'

	suffixLength  = 9
	logTailLength = 13
)

// The first byte of a row version or log entry.
const (
	deletedTag = iota
	liveTag
	collectedTag // Stands where garbage was removed, so that a read that needed it fails.
)

func appendPlainKey(dst []byte, class byte, body []byte) []byte {
	return append(append(append(dst, class), body...), 0)
}

func plainKey(class byte, body []byte) []byte {
	return appendPlainKey(make([]byte, 0, len(body)+2), class, body)
}

func appendRowKey(dst []byte, key Key, ts Timestamp) []byte {
	dst = appendPlainKey(slices.Grow(dst, len(key)+2+suffixLength), rowClass, key)
	return append(binary.BigEndian.AppendUint64(dst, ^uint64(ts)), suffixLength)
}

func splitRowKey(stored []byte) (Key, Timestamp) {
	suffix := len(stored) - suffixLength
	return stored[1 : suffix-1], Timestamp(^binary.BigEndian.Uint64(stored[suffix:]))
}

func appendLogKey(dst []byte, key Key, ts Timestamp, ordinal int) []byte {
	dst = append(slices.Grow(dst, len(key)+3+logTailLength), logClass)
	dst = append(binary.AppendUvarint(dst, uint64(len(key))), key...)
	dst = binary.BigEndian.AppendUint64(dst, uint64(ts))
	return append(binary.BigEndian.AppendUint32(dst, uint32(ordinal)), 0)
}

func logTimestamp(stored []byte) Timestamp {
	return Timestamp(binary.BigEndian.Uint64(stored[len(stored)-logTailLength:]))
}

// prefixBounds confines an iterator to the keys of a class that start with prefix.
func prefixBounds(class byte, prefix []byte) *pebble.IterOptions {
	end := bytes.Clone(plainKey(class, prefix)[:len(prefix)+1])
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return &pebble.IterOptions{LowerBound: plainKey(class, prefix), UpperBound: append(end, 0)}
}

func splitVersion(stored []byte) int {
	if n := len(stored); n > suffixLength && stored[n-1] == suffixLength {
		return n - suffixLength
	}
	return len(stored)
}

var comparer = &pebble.Comparer{
	Name:  "tarn.versioned",
	Split: splitVersion,
	Compare: func(a, b []byte) int {
		i, j := splitVersion(a), splitVersion(b)
		if order := bytes.Compare(a[:i], b[:j]); order != 0 {
			return order
		}
		return bytes.Compare(a[i:], b[j:])
	},
	Equal:                bytes.Equal,
	ComparePointSuffixes: bytes.Compare,
	CompareRangeSuffixes: bytes.Compare,
	AbbreviatedKey: func(key []byte) uint64 {
		return pebble.DefaultComparer.AbbreviatedKey(key[:splitVersion(key)])
	},
	// Index blocks keep whole keys, because a shortened one could end in a false suffix length.
	Separator:          func(dst, a, _ []byte) []byte { return append(dst, a...) },
	Successor:          func(dst, a []byte) []byte { return append(dst, a...) },
	ImmediateSuccessor: func(dst, a []byte) []byte { return append(append(dst, a...), 0) },
}
