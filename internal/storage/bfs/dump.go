package bfs

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

// Format is the version of the stored keys and values that [Store.DumpHistory] and [Store.DumpRecords] give.
const Format = formatVersion

// DumpHistory visits, as they are stored, the log entries and row versions outside [SpreadSpace] that were
// committed by a timestamp. It shows the store at one moment. The slices are good only during the visit.
func (s *Store) DumpHistory(at Timestamp, visit func(stored, value []byte) error) error {
	return s.iterate(nil, func(it *pebble.Iterator) error {
		for _, class := range []byte{logClass, rowClass} {
			for ok := it.SeekGE(plainKey(class, nil)); ok && it.Key()[0] == class; {
				key, ts := splitDumped(it.Key())
				if key.Space() == SpreadSpace {
					ok = it.SeekGE(plainKey(rowClass, key.Stem().PrefixEnd()))
					continue
				}
				if ts <= at {
					if err := visitStored(it, visit); err != nil {
						return err
					}
				}
				ok = it.Next()
			}
			if err := it.Error(); err != nil {
				return storageError(err)
			}
		}
		return nil
	})
}

// DumpRecords is DumpHistory for records and counters, which have no versions.
func (s *Store) DumpRecords(visit func(stored, value []byte) error) error {
	return s.iterate(prefixBounds(counterClass, nil), func(it *pebble.Iterator) (err error) {
		for ok := it.First(); ok && err == nil; ok = it.Next() {
			err = visitStored(it, visit)
		}
		return err
	})
}

func visitStored(it *pebble.Iterator, visit func(stored, value []byte) error) error {
	value, err := it.ValueAndErr()
	if err != nil {
		return storageError(err)
	}
	return visit(it.Key(), value)
}

func splitDumped(stored []byte) (Key, Timestamp) {
	switch stored[0] {
	case rowClass:
		return splitRowKey(stored)
	case logClass:
		_, size := binary.Uvarint(stored[1:])
		return stored[1+size : len(stored)-logTailLength], logTimestamp(stored)
	}
	return stored[1 : len(stored)-1], 0
}

// DumpedKey returns the key of the row, log or record that a dump gave.
func DumpedKey(stored []byte) Key {
	key, _ := splitDumped(stored)
	return key
}

// IsRecord reports whether a dump's key is that of a record or a counter.
func IsRecord(stored []byte) bool { return stored[0] == counterClass }

// Undump durably stores what a dump gave. It is for a new store that nobody has read.
// Timestamps do not rise past the entries' until there is a commit after them.
func (s *Store) Undump(entries func(store func(stored, value []byte) error) error) error {
	b := s.db.NewBatch()
	if err := entries(func(stored, value []byte) error { return b.Set(stored, value, nil) }); err != nil {
		return err
	}
	if err := s.CheckRoom(int64(b.Len()), false); err != nil {
		return err
	}
	return s.applyDurably(b)
}
