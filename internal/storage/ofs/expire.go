package ofs

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// committedPointer is one version of a table's pointer.
type committedPointer struct {
	pointer
	at txn.Timestamp
}

// expire drops the pointers that neither retention nor any reader needs, and all that only they need.
// It removes nothing until it has committed the table's new floor, and from then on it may take any time.
func (s *Store) expire(ctx context.Context, id schema.ID) error {
	oldestActive := s.txns.OldestActive()
	tx := s.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	if old, err := s.oldPointers(tx, id, oldestActive); len(old) < 2 || err != nil { // Most calls end here, and take no lock.
		return err
	}
	if err := tx.Lock(ctx, maintenanceLock.of(id), txn.Exclusive); err != nil {
		return err
	}
	tx.StartStatement()
	floor, err := floorOf(tx, id)
	if err != nil {
		return err
	}
	old, err := s.oldPointers(tx, id, oldestActive)
	expired := 0
	for err == nil && expired < len(old)-1 && (old[expired].at < floor || tx.TryLock(pinKey(id, old[expired].pointer), txn.Exclusive)) {
		expired++
	}
	if expired == 0 {
		return err
	}
	oldest := old[expired]
	garbage, err := s.garbageOf(ctx, tx.Latest(), id, old[:expired], oldest)
	if err != nil {
		return err
	}
	tx.Put(floorPart.of(id), encodeRecord(expiry{max(floor, oldest.at)}))
	if err = tx.Commit(ctx); err == nil {
		// The pointers go first, so that no history names parts that are gone.
		err = s.txns.Collect(tablePrefix(id), oldest.at)
	}
	if err == nil {
		s.deltas.Forget(logPart.of(id), oldest.MergedTo)
		err = errors.Join(s.txns.TrimLog(logPart.of(id), oldest.MergedTo), s.catalog.CollectRelation(id, oldest.at), s.remove(ctx, garbage))
	}
	if err != nil {
		s.unswept.Store(id, nil)
	}
	return err
}

// oldPointers returns, oldest first, a table's stored pointers up to the first that retention or an open transaction needs.
func (s *Store) oldPointers(tx *txn.Txn, id schema.ID, oldestActive txn.Timestamp) (old []committedPointer, err error) {
	t, err := s.catalog.RelationByID(tx, id)
	if t == nil && err == nil {
		var d *catalog.DroppedTable
		if d, err = s.catalog.DroppedByID(tx, id); d != nil && d.Relation.InBFS() {
			t = d.Relation
		}
	}
	if t == nil || err != nil {
		return nil, err
	}
	floor, err := floorOf(tx, id)
	if err != nil {
		return nil, err
	}
	horizon := max(floor, min(oldestActive, retainedSince(t, tx.Timestamp().Time())))
	err = pointerHistory(tx.At(horizon), id, func(committed txn.Timestamp, p pointer) bool {
		old = append(old, committedPointer{p, committed})
		return true
	})
	slices.Reverse(old)
	return old, err
}

// garbageOf returns the files that only some expired pointers need. The caller holds their pins, so r shows every restore of one.
func (s *Store) garbageOf(ctx context.Context, r txn.Reader, id schema.ID, expired []committedPointer, oldest committedPointer) ([]string, error) {
	// A file is in every pointer from the one that added it to the one that removed
	// it, unless a restore brought it back. So few of the retained ones need reading.
	retained := []string{oldest.Metadata}
	err := pointerHistory(r, id, func(committed txn.Timestamp, p pointer) bool {
		if committed > oldest.at && p.Restored {
			retained = append(retained, p.Metadata)
		}
		return committed > oldest.at
	})
	needed, garbage := map[string]bool{}, map[string]bool{}
	if err == nil {
		err = s.addFiles(ctx, needed, retained)
	}
	for i := 0; err == nil && i < len(expired); i++ {
		if err = s.addFiles(ctx, garbage, []string{expired[i].Metadata}); errors.Is(err, fs.ErrNotExist) {
			err = nil // A crash can bring back a pointer whose files have gone.
			s.unswept.Store(id, nil)
		}
	}
	maps.DeleteFunc(garbage, func(key string, _ bool) bool { return needed[key] })
	return slices.Collect(maps.Keys(garbage)), err
}
