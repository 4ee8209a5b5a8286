package ofs

import (
	"context"
	"errors"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

var errWriterEnded = errors.New("the writer has finished or failed")

// Writer makes one statement's changes to one table. Nothing is visible, even to
// its transaction, until Finish. The statement names a row id at most once, and
// only one that its snapshot shows. A Writer is not safe for concurrent use.
//
// Its methods may wait for a step of its own, so a running step must not call them.
type Writer struct {
	store *Store
	ctx   context.Context // Bounds the writing of objects, which goes on between calls.
	tx    *txn.Txn
	table *schema.Relation

	// Each of these goes to the delta or to objects, by its own size.
	inserts, updates stream
	touched          *roaring64.Bitmap // The ids that are updated or deleted.
	deletes          int64

	task  *task // Nil until there are files to write.
	ended bool
}

// stream is new versions of rows: kept as they came while they are few, and then passed to a loader.
type stream struct {
	withIDs bool
	size    load
	batches []arrow.RecordBatch
	loader  *loader
}

// NewWriter starts a statement's changes. Its batches have t's columns, and ctx must last until it ends.
func (s *Store) NewWriter(ctx context.Context, tx *txn.Txn, t *schema.Relation) (*Writer, error) {
	return &Writer{store: s, ctx: ctx, tx: tx, table: t, updates: stream{withIDs: true}}, nil
}

// Insert adds rows.
func (w *Writer) Insert(_ context.Context, rows arrow.RecordBatch) error {
	return w.add(&w.inserts, rows)
}

// Update replaces the rows with those ids.
func (w *Writer) Update(_ context.Context, ids *array.Int64, rows arrow.RecordBatch) error {
	w.touch(ids)
	column := array.NewRecordBatch(batch.Schema([]types.Type{bigint}), []arrow.Array{ids}, int64(ids.Len()))
	return w.add(&w.updates, batch.Join(rows, column))
}

// Delete removes the rows with those ids.
func (w *Writer) Delete(_ context.Context, ids *array.Int64) error {
	if w.ended {
		return errWriterEnded
	}
	w.touch(ids)
	w.deletes += int64(ids.Len())
	return nil
}

func (w *Writer) touch(ids *array.Int64) {
	if w.touched == nil && ids.Len() > 0 {
		w.touched = roaring64.New()
	}
	for _, id := range ids.Int64Values() {
		w.touched.Add(uint64(id))
	}
}

func (w *Writer) add(s *stream, rows arrow.RecordBatch) error {
	if w.ended {
		return errWriterEnded
	}
	if rows.NumRows() == 0 {
		return nil
	}
	s.size = s.size.plus(load{rows.NumRows(), batch.Size(rows)})
	s.batches = append(s.batches, rows)
	// A transaction that is running out of room for entries can still load any amount, in smaller objects.
	crowdedOut := s == &w.inserts && w.tx.Crowded() && s.size.bytes > w.store.policy.BulkBytes/crowdedShare
	if s.loader == nil && !crowdedOut && !w.store.policy.isBulk(s.size) {
		return nil
	}
	err := w.spill(s)
	if err != nil {
		w.Abort()
	}
	return err
}

// spill passes the stream's batches to its loader.
func (w *Writer) spill(s *stream) error {
	if w.task == nil {
		layout, err := meta.NewLayout(cloneRelation(w.table))
		if err != nil {
			return err
		}
		w.task = w.store.newTask(layout)
	}
	if s.loader == nil {
		s.loader = w.task.newLoader(w.ctx, s.withIDs)
	}
	for _, rows := range s.batches {
		if err := s.loader.add(rows); err != nil {
			return err
		}
	}
	s.batches = nil
	return nil
}

// Abort discards the changes. It does nothing after Finish.
func (w *Writer) Abort() {
	w.ended = true
	for _, s := range []*stream{&w.inserts, &w.updates} {
		if s.loader != nil {
			s.loader.abort()
		}
		*s = stream{}
	}
	if w.task != nil {
		w.task.upload.settle(nil)
		w.task = nil
	}
}

// Finish takes the locks that the changes need, and makes them part of the
// transaction. It returns [txn.ErrConflict] if another transaction has changed
// one of the rows since the snapshot. After any error nothing has changed.
func (w *Writer) Finish(ctx context.Context) error {
	if w.ended {
		return errWriterEnded
	}
	defer w.Abort()
	touched := w.updates.size.plus(load{rows: w.deletes})
	if w.inserts.size.rows+touched.rows == 0 {
		return nil
	}
	if w.touched != nil && int64(w.touched.GetCardinality()) != touched.rows {
		return errors.New("a statement changed a row twice")
	}
	bulk := w.store.policy.isBulk(touched)
	if bulk {
		if err := w.spill(&w.updates); err != nil {
			return err
		}
	}
	var logged load
	if w.inserts.loader == nil {
		logged = w.inserts.size
	}
	if !bulk {
		logged = logged.plus(touched)
	}
	state := w.store.table(w.table.ID)
	if logged.rows > 0 {
		if err := w.store.awaitMerge(ctx, state); err != nil {
			return err
		}
	}
	if touched.rows > 0 {
		if err := w.lockRows(ctx, bulk); err != nil {
			return err
		}
	}

	var entries [][]byte
	if logged.rows > 0 {
		entry, err := w.encodeRows(!bulk)
		if err != nil {
			return err
		}
		entries, logged.bytes = append(entries, entry), int64(len(entry))
	}
	changed := w.inserts.size.rows + touched.rows
	if w.task != nil {
		c, marker, err := w.changeObjects(ctx, bulk)
		if err != nil {
			return err
		}
		w.store.addChange(w.tx, c)
		entries, w.task = append(entries, marker), nil
	}
	for _, entry := range entries {
		w.tx.Append(logPart.of(w.table.ID), entry)
	}
	w.store.noteWrite(w.tx, state, logged, changed)
	return w.tx.Err()
}

// lockRows locks the touched rows, one by one or all together, and checks that they are as the snapshot shows them.
func (w *Writer) lockRows(ctx context.Context, bulk bool) error {
	all, mode := rowsLock.of(w.table.ID), txn.Shared
	if bulk {
		mode = txn.Exclusive
	}
	if err := w.tx.Lock(ctx, all, mode); err != nil {
		return err
	}
	for it := w.touched.Iterator(); !bulk && it.HasNext(); { // In order, so that two statements cannot deadlock.
		if err := w.tx.Lock(ctx, all.Uint64(it.Next()), txn.Exclusive); err != nil {
			return err
		}
	}
	committed := w.tx.At(w.tx.Latest().Timestamp())
	return committed.ReadLog(logPart.of(w.table.ID), w.tx.Timestamp(), func(_ txn.Timestamp, data []byte) error {
		entry, err := delta.Parse(data)
		if err != nil {
			return err
		}
		if entry.Kind == delta.Rewritten || entry.Kind == delta.Replaced {
			return txn.ErrConflict
		}
		for r := range entry.Records() {
			if w.touched.Contains(uint64(r.ID)) {
				return txn.ErrConflict
			}
		}
		return nil
	})
}

// encodeRows returns the log entry of the changes that are not made in bulk.
func (w *Writer) encodeRows(withTouched bool) ([]byte, error) {
	e, ts := delta.NewEncoder(delta.Rows, w.table.Columns), w.table.Types()
	if w.inserts.loader == nil && w.inserts.size.rows > 0 {
		id, err := w.store.txns.Reserve(counterPart.of(w.table.ID), w.inserts.size.rows)
		if err != nil {
			return nil, err
		}
		for _, rows := range w.inserts.batches {
			for row := range batch.Rows(ts, rows) {
				e.Add(delta.Insert, id, row)
				id++
			}
		}
	}
	if withTouched && w.touched != nil {
		deleted, last := w.touched.Clone(), len(ts)
		ts = append(ts, bigint)
		for _, rows := range w.updates.batches {
			for row := range batch.Rows(ts, rows) {
				e.Add(delta.Update, row[last].Int(), row[:last])
				deleted.Remove(uint64(row[last].Int()))
			}
		}
		e.AddAll(delta.Delete, deleted)
	}
	return e.Bytes(), nil
}

// changeObjects returns the change that the statement makes in bulk, and its log entry.
func (w *Writer) changeObjects(ctx context.Context, withTouched bool) (*change, []byte, error) {
	var added []*meta.File
	for _, l := range []*loader{w.inserts.loader, w.updates.loader} {
		if l != nil {
			objects, err := l.finish()
			if err != nil {
				return nil, nil, err
			}
			added = append(added, objects...)
		}
	}
	c := &change{layout: w.task.layout, effect: appends, edit: &meta.Edit{Add: added}, uploads: []*upload{w.task.upload}}
	if !withTouched {
		return c, delta.NewEncoder(delta.Appended, nil).Bytes(), nil
	}

	own := w.store.changes(w.tx, w.table.ID)
	latest, err := w.store.view(ctx, w.tx.Latest(), w.table.ID, own)
	if err != nil {
		return nil, nil, err
	}
	seen, err := w.store.view(ctx, w.tx, w.table.ID, own)
	if err != nil {
		return nil, nil, err
	}
	c.effect, c.sequence = overwrites, latest.pointer.Sequence
	if c.edit, err = w.task.hide(ctx, latest.tree, w.touched); err != nil {
		return nil, nil, err
	}
	c.edit.Add = append(c.edit.Add, added...)
	if seen.pointer.Sequence != latest.pointer.Sequence {
		private := w.store.newTask(c.layout)
		if c.staleEdit, err = private.hide(ctx, seen.tree, w.touched); err != nil {
			private.upload.settle(nil)
			return nil, nil, err
		}
		c.staleEdit.Add, c.uploads = append(c.staleEdit.Add, added...), append(c.uploads, private.upload)
	}

	// The delta must neither hold these rows any longer nor hide their new versions.
	released := latest.delta.Held.Clone()
	for _, ids := range []*roaring64.Bitmap{latest.delta.Superseded, seen.delta.Held, seen.delta.Superseded} {
		released.Or(ids)
	}
	released.And(w.touched)
	marker := delta.NewEncoder(delta.Rewritten, nil)
	marker.AddAll(delta.Release, released)
	return c, marker.Bytes(), nil
}
