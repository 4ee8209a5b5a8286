package ofs

import (
	"bytes"
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/txn"
)

// Condense is [txn.Txn.Condense] for the tables of this store: it replaces a
// transaction's small changes since a savepoint by one change in bulk to each table.
func (s *Store) Condense(ctx context.Context, tx *txn.Txn, since *txn.Savepoint) error {
	return tx.Condense(since, func(log bfs.Key, entries [][]byte) error {
		id := schema.ID(log.ID())
		if !bytes.Equal(log, logPart.of(id)) {
			return nil
		}
		run, err := summarize(entries)
		if err != nil || !s.isWorthFolding(tx, id, run) {
			return err
		}
		return s.foldRun(ctx, tx, since, id, run)
	})
}

func (s *Store) foldRun(ctx context.Context, tx *txn.Txn, since *txn.Savepoint, id schema.ID, run smallChanges) error {
	t, err := s.catalog.RelationByID(tx, id)
	if t == nil || err != nil || !t.InOFS() {
		return err
	}
	v, err := s.viewOf(ctx, tx, id)
	if err != nil {
		return err
	}
	parts, err := v.delta.Parts(t.Columns)
	if err != nil {
		return err
	}
	tx.Retract(since, logPart.of(id), func(entry []byte) bool { return delta.KindOf(entry) == delta.Rows })
	s.table(id).noteWrite(tx, load{-run.size.rows, -run.size.bytes}, -run.size.rows)
	return s.writeInBulk(ctx, tx, t, run, parts)
}

// smallChanges is the rows on which a run of entries has the last word.
type smallChanges struct {
	made, older *roaring64.Bitmap // Those that it inserted, and those that were there before it.
	size        load
}

func summarize(entries [][]byte) (smallChanges, error) {
	run := smallChanges{made: roaring64.New(), older: roaring64.New()}
	for _, data := range entries {
		entry, err := delta.Parse(data)
		switch {
		case err != nil:
			return run, err
		case entry.Kind == delta.Replaced:
			run.made.Clear()
			run.older.Clear()
		case entry.Kind == delta.Rows:
			run.size.bytes += int64(len(data))
		}
		for r := range entry.Records() {
			switch id := uint64(r.ID); {
			case r.Operation == delta.Release:
				run.made.Remove(id)
				run.older.Remove(id)
				continue
			case r.Operation == delta.Insert:
				run.made.Add(id)
			case !run.made.Contains(id):
				run.older.Add(id)
			}
			run.size.rows++
		}
	}
	return run, nil
}

// isWorthFolding spares other writers the lock that a change to older rows needs, for as long as there is room.
func (s *Store) isWorthFolding(tx *txn.Txn, id schema.ID, run smallChanges) bool {
	if tx.Crowded() {
		return run.size.bytes > s.policy.BulkBytes/crowdedShare
	}
	return s.policy.isBulk(run.size) && (run.older.IsEmpty() || tx.Holds(RowsLock(id), txn.Exclusive))
}

// writeInBulk makes the changes of a run again. Its rows that the parts lack are deleted.
func (s *Store) writeInBulk(ctx context.Context, tx *txn.Txn, t *schema.Relation, run smallChanges, parts []*delta.Part) error {
	w, err := s.NewWriter(ctx, tx, t)
	if err != nil {
		return err
	}
	defer w.Abort()
	w.folding, w.inserts.withIDs, w.touched = true, true, run.older
	for _, part := range parts {
		ids := part.Rows.Column(len(t.Columns)).(*array.Int64)
		add := func(to *stream, wanted *roaring64.Bitmap) error {
			return w.add(to, batch.Filter(w.types, part.Rows, func(row int) bool { return wanted.Contains(uint64(ids.Value(row))) }))
		}
		if err := add(&w.inserts, run.made); err != nil {
			return err
		}
		if err := add(&w.updates, run.older); err != nil {
			return err
		}
	}
	w.deletes = int64(run.older.GetCardinality()) - w.updates.size.rows
	return w.Finish(ctx)
}
