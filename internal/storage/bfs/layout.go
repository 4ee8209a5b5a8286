package bfs

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// formatVersion covers everything drawn here:
//
//	row version   'r' key 00 ^timestamp(8) 09                   -> tag value
//	log entry     'l' len(key) key timestamp(8) ordinal(4) 00   -> tag entry
//	record        'c' key 00                                    -> bytes, or a counter's limit(8)
//	load          'p' provisional timestamp(8) 00               -> { len(low) low len(high) high }
//	its adoption  'a' provisional timestamp(8) 00               -> timestamp(8)
//	store's own   'm' name 00                                   -> number(8), or a member's bytes
//	cluster's log 'g' index(8) 00                               -> see package consensus
//	its state     's' name 00                                   -> see package replica
//
// The last byte of a Pebble key is the length of its version suffix. Bloom
// filters see a row's key without the suffix, and its versions sort newest first.
// Each block of a table file records the range of its timestamps in SpreadSpace.
//
// Earlier formats only lack some of that, so such a store is of this one as it stands.
const formatVersion = 3

const (
	rowClass      = 'r'
	logClass      = 'l'
	counterClass  = 'c'
	loadClass     = 'p'
	adoptionClass = 'a'
	metaClass     = 'm'
	journalClass  = 'g'
	stateClass    = 's'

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
	end := Key(append([]byte{class}, prefix...)).PrefixEnd()
	return &pebble.IterOptions{LowerBound: plainKey(class, prefix), UpperBound: append(end, 0)}
}

func rowBounds(r Range) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: plainKey(rowClass, r.Low), UpperBound: plainKey(rowClass, r.High)}
}

func numberedKey(class byte, id uint64) []byte { return plainKey(class, encodeNumber(id)) }

func encodeNumber(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func appendField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// decoder reads uvarints and what appendField wrote. After an error it reads zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) number(limit uint64) uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 || n > limit {
		d.rest, d.err = nil, errMalformed
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) field() (field []byte) {
	if n := d.number(uint64(len(d.rest))); n <= uint64(len(d.rest)) {
		field, d.rest = d.rest[:n], d.rest[n:]
	} else {
		d.rest, d.err = nil, errMalformed
	}
	return field
}

const timestampsProperty = "tarn.timestamps"

// timestampMapper gives Pebble the timestamps for timestampsProperty.
type timestampMapper struct{}

func (timestampMapper) MapPointKey(k sstable.InternalKey, _ []byte) (none sstable.BlockInterval, _ error) {
	if len(k.UserKey) < 2+StemLength+suffixLength || k.UserKey[0] != rowClass || k.Kind() == pebble.InternalKeyKindDelete {
		return none, nil
	}
	key, ts := splitRowKey(k.UserKey)
	if key.Space() != SpreadSpace {
		return none, nil
	}
	return sstable.BlockInterval{Lower: uint64(ts), Upper: uint64(ts) + 1}, nil
}

func (timestampMapper) MapRangeKeys(sstable.Span) (none sstable.BlockInterval, _ error) {
	return none, nil
}

// fileEnd returns the key before which a table file that starts at first must end: the next class, or for
// rows the next sixty-fourth of the buckets. A flush of a few scattered keys would otherwise make one
// file that spans every tree, and compacting it would rewrite trees that nobody has written to.
func fileEnd(first []byte) []byte {
	const slice = 256 / 64
	if first[0] != rowClass || len(first) < 2 || first[1] >= 256-slice {
		return plainKey(first[0]+1, nil)
	}
	return plainKey(rowClass, []byte{(first[1]/slice + 1) * slice})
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
		if i == j {
			return bytes.Compare(a, b)
		}
		return bytes.Compare(a[:i], b[:j]) // They differ, as their lengths do.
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
