package bfs

import (
	"cmp"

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

// wish is what a read of one row wants beside the version's timestamp.
type wish uint8

const (
	withValue wish = 1 << iota
	cacheRow
)

// Get returns a row as it was at a timestamp. It costs at most two seeks, however many versions there are.
func (s *Store) Get(key Key, at Timestamp) (value []byte, found bool, err error) {
	return s.get(key, at, withValue|cacheRow)
}

// Probe is Get for one of very many reads, which would only push others' rows out of the cache.
func (s *Store) Probe(key Key, at Timestamp) (value []byte, found bool, err error) {
	return s.get(key, at, withValue)
}

func (s *Store) get(key Key, at Timestamp, w wish) (value []byte, found bool, err error) {
	v, err := s.versionAt(key, at, w)
	if err == nil && v.tag == collectedTag {
		err = errCollected
	}
	if err != nil || v.tag != liveTag {
		return nil, false, err
	}
	return v.value, true, nil
}

// LastWrite returns when a row's newest version was committed, or 0 if it has none.
func (s *Store) LastWrite(key Key) (Timestamp, error) {
	v, err := s.versionAt(key, MaxTimestamp, cacheRow)
	return s.loads.list().committed(v.ts), err
}

func (s *Store) versionAt(key Key, at Timestamp, w wish) (v version, err error) {
	if v, err = s.newest(key, w); err == nil && s.loads.list().committed(v.ts) > at {
		v, err = s.find(key, at, func(ts Timestamp) bool { return s.loads.list().committed(ts) <= at })
	}
	if err != nil {
		return version{}, err
	}
	return v, s.checkKept(key, at)
}

// newest returns the version of a row that bears the greatest timestamp, committed or not.
func (s *Store) newest(key Key, w wish) (v version, err error) {
	slot := s.cacheSlot(key)
	v, found := slot.get(key, w&withValue != 0)
	if found {
		return v, nil
	}
	token := s.cache.token()
	v, err = s.find(key, MaxTimestamp, func(Timestamp) bool { return true })
	if err == nil && w&cacheRow != 0 {
		slot.fill(key, v, token)
	}
	return v, err
}

func (s *Store) cacheSlot(key Key) cacheSlot { return s.cache.slot(key, s.familyOf(key).epoch.Load()) }

// seek reads from Pebble the first version of a row, from at backwards, whose timestamp is accepted.
func (s *Store) seek(key Key, at Timestamp, accept func(Timestamp) bool) (v version, err error) {
	c, err := s.borrow(s.familyOf(key), nil, at)
	if err != nil {
		return v, err
	}
	if c.bounded {
		c.it.SetBounds(nil, nil)
		c.bounded = false
	}
	c.target = appendRowKey(c.target[:0], key, at)
	for ok := c.it.SeekPrefixGE(c.target); ok; ok = c.it.Next() {
		if _, ts := splitRowKey(c.it.Key()); accept(ts) {
			v.tag, v.value, err = tagged(c.it)
			v.ts, v.value = ts, cloneValue(v.value)
			break
		}
	}
	return v, cmp.Or(err, c.giveBack())
}

// History visits the versions of a row that are still kept, from at backwards. A deletion's value is nil.
// It is not for [SpreadSpace], which keeps no history.
func (s *Store) History(key Key, at Timestamp, visit func(Timestamp, []byte) (more bool, err error)) error {
	var arena Arena
	return s.iterate(nil, func(it *pebble.Iterator) error {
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
	return s.iterate(logBounds(key, after+1, MaxTimestamp), func(it *pebble.Iterator) error {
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
