package bfs

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

var errCollected = sqlerr.New(sqlerr.SnapshotTooOld, "the data of that time is no longer kept")

// iterate runs read on one consistent view of the store. An I/O error ends an
// iterator as if it were exhausted, so read's results count only if iterate succeeds.
func (s *Store) iterate(bounds *pebble.IterOptions, read func(*pebble.Iterator) error) (err error) {
	it, err := s.db.NewIter(bounds)
	if err != nil {
		return storageError(err)
	}
	defer func() {
		if closeErr := it.Close(); err == nil {
			err = storageError(closeErr)
		}
	}()
	return read(it)
}

// iterateAt is iterate for a read of what lies under prefix at a timestamp.
func (s *Store) iterateAt(prefix Key, at Timestamp, bounds *pebble.IterOptions, read func(*pebble.Iterator) error) error {
	if err := s.prepared.await(prefix, at); err != nil {
		return err
	}
	return s.iterate(bounds, read)
}

func tagged(it *pebble.Iterator) (tag byte, value []byte, err error) {
	value, err = it.ValueAndErr()
	if err != nil {
		return 0, nil, storageError(err)
	}
	if len(value) == 0 || value[0] > collectedTag {
		return 0, nil, errMalformed
	}
	return value[0], value[1:], nil
}

// rowValue reads the version under the iterator as the answer to a read.
func rowValue(it *pebble.Iterator) (value []byte, live bool, err error) {
	tag, value, err := tagged(it)
	if tag == collectedTag {
		err = errCollected
	}
	return value, tag == liveTag, err
}

// Get returns a row as it was at a timestamp. It costs one seek, however many versions there are.
func (s *Store) Get(key Key, at Timestamp) (value []byte, found bool, err error) {
	err = s.iterateAt(key, at, nil, func(it *pebble.Iterator) (err error) {
		if it.SeekPrefixGE(appendRowKey(nil, key, at)) {
			var stored []byte
			if stored, found, err = rowValue(it); found {
				value = bytes.Clone(stored)
			}
		}
		return err
	})
	return value, found, err
}

// LastWrite returns the timestamp of a row's newest version, or 0 if it has none.
func (s *Store) LastWrite(key Key) (ts Timestamp, err error) {
	err = s.iterateAt(key, MaxTimestamp, nil, func(it *pebble.Iterator) error {
		if it.SeekPrefixGE(appendRowKey(nil, key, MaxTimestamp)) {
			_, ts = splitRowKey(it.Key())
		}
		return nil
	})
	return ts, err
}

// eachRow calls visit with the iterator on the version that a read at a timestamp
// sees, for each row under prefix. Visit says whether it left the iterator on a later row.
func (s *Store) eachRow(prefix Key, at Timestamp, visit func(*pebble.Iterator) (moved bool, err error)) error {
	return s.iterateAt(prefix, at, prefixBounds(rowClass, prefix), func(it *pebble.Iterator) error {
		var target []byte
		for it.First(); it.Valid(); {
			if key, ts := splitRowKey(it.Key()); ts > at {
				target = appendRowKey(target[:0], key, at)
				it.SeekGE(target)
			} else if moved, err := visit(it); err != nil {
				return err
			} else if !moved {
				it.NextPrefix()
			}
		}
		return nil
	})
}

// Scan visits, in key order, the rows under prefix as they were at a timestamp.
func (s *Store) Scan(prefix Key, at Timestamp, visit func(key Key, value []byte) error) error {
	var arena Arena
	return s.eachRow(prefix, at, func(it *pebble.Iterator) (bool, error) {
		value, live, err := rowValue(it)
		if !live {
			return false, err
		}
		key, _ := splitRowKey(it.Key())
		return false, visit(arena.Copy(key), arena.Copy(value))
	})
}

// History visits the versions of a row that are still kept, from at backwards. A deletion's value is nil.
func (s *Store) History(key Key, at Timestamp, visit func(Timestamp, []byte) (more bool, err error)) error {
	var arena Arena
	return s.iterateAt(key, at, nil, func(it *pebble.Iterator) error {
		for ok := it.SeekPrefixGE(appendRowKey(nil, key, at)); ok; ok = it.Next() {
			tag, stored, err := tagged(it)
			if err != nil || tag == collectedTag {
				return err
			}
			var value []byte
			if tag == liveTag {
				value = arena.Copy(stored)
			}
			_, ts := splitRowKey(it.Key())
			if more, err := visit(ts, value); !more || err != nil {
				return err
			}
		}
		return nil
	})
}

// ReadLog visits the entries committed later than after and no later than at,
// oldest first. It fails with 72000 if some of them were trimmed, except that an
// after of 0 asks for whatever is still kept.
func (s *Store) ReadLog(key Key, after, at Timestamp, visit func(Timestamp, []byte) error) error {
	if after >= at {
		return nil
	}
	var arena Arena
	// There is no upper bound at at, because the mark that trimming leaves may lie past it.
	return s.iterateAt(key, at, logBounds(key, after+1, MaxTimestamp), func(it *pebble.Iterator) error {
		for ok := it.First(); ok; ok = it.Next() {
			tag, entry, err := tagged(it)
			switch ts := logTimestamp(it.Key()); {
			case err != nil:
				return err
			case tag == collectedTag && (after > 0 || ts > at):
				return errCollected
			case ts > at:
				return nil
			case tag == liveTag:
				if err := visit(ts, arena.Copy(entry)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func logBounds(key Key, first, last Timestamp) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: appendLogKey(nil, key, first, 0), UpperBound: appendLogKey(nil, key, last+1, 0)}
}
