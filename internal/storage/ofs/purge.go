package ofs

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// purgePatience is how long a purge waits for a transaction that is undropping the table.
const purgePatience = 100 * time.Millisecond

// purgeDropped removes the dropped tables that can be neither undropped nor read.
func (s *Store) purgeDropped(ctx context.Context) error {
	oldestActive := s.txns.OldestActive()
	dropped, listed, err := s.coolDropped()
	now := listed.Time() // By the clock of commits, since members' own may differ.
	isOver := func(d *catalog.DroppedTable) bool {
		// A row table's definition is kept as long as any other, so that UNDROP can say why it fails.
		return d != nil && txn.TimestampAt(d.At) <= oldestActive && (d.Relation.Temporary || now.Sub(d.At) >= d.Relation.Retention)
	}
	failures := []error{err}
	for _, d := range dropped {
		if isOver(&d) {
			failures = append(failures, s.purge(ctx, d.Relation.ID, isOver))
		}
	}
	return errors.Join(append(failures, s.removePurged(ctx))...)
}

// purge makes a dropped table unreachable, and notes that its remains are to be removed.
func (s *Store) purge(ctx context.Context, id schema.ID, isOver func(*catalog.DroppedTable) bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, purgePatience, errGaveWay)
	defer cancel()
	return s.txns.Update(ctx, func(tx *txn.Txn) error {
		// It may have been undropped, and even dropped again.
		if d, err := s.catalog.DroppedByID(tx, id); err != nil || !isOver(d) {
			return err
		}
		tx.Delete(pointerPart.of(id))
		tx.Delete(analysisPart.of(id))
		tx.Delete(tuningPart.of(id))
		tx.Delete(floorPart.of(id))
		tx.Put(purgedPrefix().Uint64(uint64(id)), binary.BigEndian.AppendUint64(nil, uint64(id)))
		return s.catalog.Purge(ctx, tx, id)
	})
}

// removePurged removes the files, logs and old rows of purged tables. A crash leaves the rest for the next call.
func (s *Store) removePurged(ctx context.Context) error {
	var purged []schema.ID
	oldestActive := s.txns.OldestActive()
	err := s.read(func(tx *txn.Txn) error {
		return tx.Scan(purgedPrefix(), func(_ bfs.Key, value []byte) error {
			purged = append(purged, schema.ID(binary.BigEndian.Uint64(value)))
			return nil
		})
	})
	if len(purged) == 0 || err != nil {
		return err
	}
	var finished []bfs.Key
	for _, id := range purged {
		if err := s.sweep(ctx, id); err != nil {
			return err
		}
		s.forget(id)
		if err := errors.Join(s.txns.TrimLog(logPart.of(id), oldestActive), s.txns.Collect(tablePrefix(id), oldestActive)); err != nil {
			return err
		}
		// A transaction that began before the purge keeps the old pointers from being collected.
		note := purgedPrefix().Uint64(uint64(id))
		err := s.read(func(tx *txn.Txn) error {
			return tx.At(oldestActive).History(note, func(txn.Timestamp, []byte) (bool, error) {
				finished = append(finished, note)
				return false, nil
			})
		})
		if err != nil {
			return err
		}
	}
	err = s.txns.Update(ctx, func(tx *txn.Txn) error {
		for _, note := range finished {
			tx.Delete(note)
		}
		return nil
	})
	return errors.Join(err, s.txns.Collect(purgedPrefix(), s.txns.OldestActive()))
}
