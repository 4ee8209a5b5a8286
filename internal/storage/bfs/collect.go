package bfs

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"
)

// collectBatchSize is how many bytes of deletions gather before they are applied.
const collectBatchSize = 256 << 10

// Collect removes the versions under prefix that no read at or after horizon needs.
// An earlier read then fails with 72000, unless the row was deleted by the horizon:
// such a row leaves no trace. A crash may undo the work, but never for part of a row.
func (s *Store) Collect(prefix Key, horizon Timestamp) error {
	s.collecting.Lock()
	defer s.collecting.Unlock()
	b := s.db.NewBatch()
	defer b.Close()
	flush := func() error {
		defer b.Reset()
		return s.applyLazily(func(lazy *pebble.Batch) { _ = lazy.Apply(b, nil) })
	}
	var key Key
	err := s.eachRow(prefix, horizon, func(it *pebble.Iterator) (bool, error) {
		current, _ := splitRowKey(it.Key())
		key = append(key[:0], current...)
		if err := collectRow(b, it, key); err != nil || b.Len() < collectBatchSize {
			return true, err
		}
		return true, flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// collectRow starts on the version that the horizon sees, and ends on the next row.
func collectRow(b *pebble.Batch, it *pebble.Iterator, key Key) error {
	kept, _, err := tagged(it)
	if err != nil {
		return err
	}
	if kept == deletedTag {
		_ = b.Delete(it.Key(), nil)
	}
	var oldest Timestamp
	for it.Next() {
		other, ts := splitRowKey(it.Key())
		if !bytes.Equal(other, key) {
			break
		}
		tag, _, err := tagged(it)
		if err != nil {
			return err
		}
		if tag == collectedTag && kept == liveTag {
			oldest = 0 // The mark of an earlier collection serves for this one too.
			continue
		}
		oldest = ts
		_ = b.Delete(it.Key(), nil)
	}
	if oldest != 0 && kept == liveTag {
		addTagged(b, appendRowKey(nil, key, oldest), collectedTag, nil)
	}
	// Removing a deletion without all that lies under it would bring the row back.
	return storageError(it.Error())
}

// TrimLog removes the entries of a log that were committed at or before upTo. A crash may undo it.
func (s *Store) TrimLog(key Key, upTo Timestamp) error {
	s.collecting.Lock()
	defer s.collecting.Unlock()
	bounds := logBounds(key, 0, upTo)
	return s.iterateAt(key, upTo, bounds, func(it *pebble.Iterator) error {
		if !it.Last() {
			return nil
		}
		if tag, _, err := tagged(it); err != nil || tag == collectedTag {
			return err
		}
		return s.applyLazily(func(b *pebble.Batch) {
			_ = b.DeleteRange(bounds.LowerBound, it.Key(), nil)
			addTagged(b, it.Key(), collectedTag, nil)
		})
	})
}

// Drop removes every version of a family.
func (s *Store) Drop(stem Key) error {
	b, bounds := s.db.NewBatch(), prefixBounds(rowClass, stem)
	_ = b.DeleteRange(bounds.LowerBound, bounds.UpperBound, nil)
	return s.applyDurably(b)
}

// Size estimates the bytes that a range takes on disk.
func (s *Store) Size(r Range) (int64, error) {
	n, err := s.db.EstimateDiskUsage(plainKey(rowClass, r.Low), plainKey(rowClass, r.High))
	return int64(n), storageError(err)
}
