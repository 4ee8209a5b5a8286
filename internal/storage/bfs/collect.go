package bfs

import (
	"bytes"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarn-db/tarn/internal/workload/governor"
)

// collectBatchSize is how many bytes of deletions gather before they are applied.
const collectBatchSize = 64 << 10

// remover deletes stored keys in order, a batch at a time, so that commits get their turns.
type remover struct {
	ctx     context.Context
	store   *Store
	batch   *pebble.Batch
	removed int
	pace    governor.Pace
}

func (r *remover) remove(stored []byte) error {
	_ = r.batch.Delete(stored, nil)
	if r.removed++; r.removed%1024 == 0 {
		_ = r.pace.Step(governor.Upkeep) // That context does not end.
	}
	return r.flushIfFull()
}

func (r *remover) flushIfFull() error {
	if r.batch.Len() < collectBatchSize {
		return nil
	}
	return r.flush()
}

func (r *remover) flush() error {
	if err := r.ctx.Err(); err != nil || r.batch.Empty() {
		return err
	}
	defer r.batch.Reset()
	return r.store.applyLazily(func(b *pebble.Batch) { _ = b.Apply(r.batch, nil) })
}

// Collect removes the versions under prefix that no read at or after horizon needs. It is for the spaces
// that keep history. An earlier read then fails with 72000, unless the row was deleted by the horizon:
// such a row leaves no trace. A crash may undo the work, but never for part of a row.
func (s *Store) Collect(prefix Key, horizon Timestamp) error {
	s.collecting.Lock()
	defer s.collecting.Unlock()
	r := remover{ctx: s.ctx, store: s, batch: s.db.NewBatch()}
	defer r.batch.Close()
	defer s.familyOf(prefix).closeIdle()
	var key Key
	err := s.iterate(prefixBounds(rowClass, prefix), func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); {
			current, ts := splitRowKey(it.Key())
			if key = append(key[:0], current...); ts > horizon {
				it.SeekGE(appendRowKey(nil, key, horizon))
			} else if err := s.collectRow(r.batch, it, key); err != nil {
				return err
			} else if err := r.flushIfFull(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.flush()
}

// collectRow starts on the version that the horizon sees, and ends on the next row.
func (s *Store) collectRow(b *pebble.Batch, it *pebble.Iterator, key Key) error {
	kept, _, err := tagged(it)
	if err != nil {
		return err
	}
	if kept == deletedTag {
		s.cacheSlot(key).forget()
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
	return s.iterate(bounds, func(it *pebble.Iterator) error {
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

// Drop removes every version of a family's rows.
func (s *Store) Drop(stem Key) error {
	bounds := prefixBounds(rowClass, stem)
	if err := s.CheckRoom(int64(len(bounds.LowerBound)+len(bounds.UpperBound)), true); err != nil {
		return err
	}
	b := s.db.NewBatch()
	_ = b.DeleteRange(bounds.LowerBound, bounds.UpperBound, nil)
	if err := s.applyDurably(b); err != nil {
		return err
	}
	s.dropped(stem)
	return nil
}

func (s *Store) dropped(stem Key) {
	const worthAFlush = 1 << 20 // Pebble deletes the family's files once it has flushed the deletion.
	s.familyOf(stem).dropped(stem)
	if size, err := s.Size(Under(stem)); err == nil && size >= worthAFlush {
		_ = s.startFlush() // Otherwise it comes within a minute.
	}
}
