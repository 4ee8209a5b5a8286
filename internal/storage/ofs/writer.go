package ofs

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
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
	nodes Cluster // May be nil.

	// Each of these goes to the delta or to objects, by its own size.
	inserts, updates stream
	touched          *roaring64.Bitmap // The ids that are updated or deleted.
	deleted          *roaring64.Bitmap
	deletes          int64

	// These outlast a statement.
	state         *table
	log, counter  bfs.Key
	types         []types.Type // The table's, and then the row id's.
	encoder       *delta.Encoder
	nextID, endID int64 // The ids that are reserved and not yet given.

	task    *task // Nil until there are files to write.
	ended   bool
	folding bool // Its changes go to objects, however few they are.
}

// looseRows is how many rows that come one by one are gathered into a batch.
const looseRows = 4096

// stream is new versions of rows: kept as they came while they are few, and then passed to a loader.
type stream struct {
	withIDs bool
	size    load
	loose   []types.Value // Rows, each with its id, that are not yet in batches or size.
	weight  int           // The bytes of their strings.
	batches []arrow.RecordBatch
	loader  *loader
}

// NewWriter starts a statement's changes. Its batches have t's columns, and ctx must last until it ends.
func (s *Store) NewWriter(ctx context.Context, tx *txn.Txn, t *schema.Relation) (*Writer, error) {
	w := &Writer{
		store: s, table: t, state: s.table(t.ID), log: logPart.of(t.ID), counter: counterPart.of(t.ID),
		types: append(t.Types(), bigint), encoder: delta.NewEncoder(delta.Rows, t.Columns),
	}
	w.Restart(ctx, tx)
	return w, nil
}

// Restart gives a writer that has ended to another statement, which has the same definition of the table.
func (w *Writer) Restart(ctx context.Context, tx *txn.Txn) {
	w.ctx, w.tx, w.nodes, w.ended = ctx, tx, nil, false
	w.touched, w.deleted, w.deletes, w.nextID, w.endID = nil, nil, 0, 0, 0
	w.updates.withIDs = true
}

// Use has a cluster's nodes make the statement's files, if it comes to need any.
func (w *Writer) Use(nodes Cluster) { w.nodes = nodes }

// NewID returns the id of a row that is about to be inserted.
func (w *Writer) NewID() (_ int64, err error) {
	if w.nextID == w.endID {
		n := max(1, w.inserts.size.rows+int64(len(w.inserts.loose)/len(w.types)))
		first, err := w.store.txns.ReserveAny(w.counter, n)
		if err != nil {
			return 0, err
		}
		w.nextID, w.endID = first, first+n
	}
	w.nextID++
	return w.nextID - 1, nil
}

// InsertRow adds a row under an id from NewID. A statement uses either it or Insert.
func (w *Writer) InsertRow(id int64, row []types.Value) error {
	w.inserts.withIDs = true
	return w.addRow(&w.inserts, id, row)
}

// UpdateRow replaces a row.
func (w *Writer) UpdateRow(id int64, row []types.Value) error {
	w.touched = with(w.touched, id)
	return w.addRow(&w.updates, id, row)
}

// DeleteRow removes a row.
func (w *Writer) DeleteRow(id int64) {
	w.touched, w.deleted = with(w.touched, id), with(w.deleted, id)
	w.deletes++
}

func (w *Writer) addRow(s *stream, id int64, row []types.Value) error {
	s.loose = append(append(s.loose, row...), types.NewInt(id))
	for _, v := range row {
		s.weight += len(v.Str())
	}
	if len(s.loose) < looseRows*len(w.types) && int64(s.weight) < w.store.policy.BulkBytes {
		return nil
	}
	return w.gather(s)
}

// gather makes a batch of a stream's loose rows.
func (w *Writer) gather(s *stream) error {
	if len(s.loose) == 0 {
		return nil
	}
	rows := batch.NewBuilder(w.types)
	for row := range slices.Chunk(s.loose, len(w.types)) {
		rows.AppendRow(row)
	}
	clear(s.loose)
	s.loose, s.weight = s.loose[:0], 0
	return w.add(s, rows.Finish())
}

// settle counts a stream's loose rows, which stay loose if the delta is sure to take them.
func (w *Writer) settle(s *stream) error {
	loose := load{int64(len(s.loose) / len(w.types)), int64(s.weight)}
	if s.size.rows > 0 || w.tx.Crowded() || w.store.policy.isBulk(loose.plus(load{rows: w.deletes})) {
		return w.gather(s)
	}
	s.size = loose
	return nil
}

// each visits the rows that a stream has not passed to a loader.
func (s *stream) each(ts []types.Type, visit func(row []types.Value)) {
	for _, rows := range s.batches {
		for row := range batch.Rows(ts, rows) {
			visit(row)
		}
	}
	for row := range slices.Chunk(s.loose, max(len(ts), 1)) {
		visit(row)
	}
}

// Insert adds rows.
func (w *Writer) Insert(_ context.Context, rows arrow.RecordBatch) error {
	return w.add(&w.inserts, rows)
}

// Update replaces the rows with those ids.
func (w *Writer) Update(_ context.Context, ids *array.Int64, rows arrow.RecordBatch) error {
	w.touched = with(w.touched, ids.Int64Values()...)
	column := array.NewRecordBatch(batch.Schema([]types.Type{bigint}), []arrow.Array{ids}, int64(ids.Len()))
	return w.add(&w.updates, batch.Join(rows, column))
}

// Delete removes the rows with those ids.
func (w *Writer) Delete(_ context.Context, ids *array.Int64) error {
	if w.ended {
		return errWriterEnded
	}
	w.touched, w.deleted = with(w.touched, ids.Int64Values()...), with(w.deleted, ids.Int64Values()...)
	w.deletes += int64(ids.Len())
	return nil
}

// with adds ids to a set, which is nil while it is empty.
func with(set *roaring64.Bitmap, ids ...int64) *roaring64.Bitmap {
	if set == nil && len(ids) > 0 {
		set = roaring64.New()
	}
	for _, id := range ids {
		set.Add(uint64(id))
	}
	return set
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
	if s.loader == nil && !w.folding && !crowdedOut && !w.store.policy.isBulk(s.size) {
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
		if w.task, err = w.store.newTask(w.ctx, w.tx, layout); err != nil {
			return err
		}
		if err := w.task.use(w.nodes); err != nil {
			return err
		}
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
		clear(s.loose)
		*s = stream{loose: s.loose[:0]}
		if cap(s.loose) > looseRows { // A writer that is kept for its next statement stays small.
			s.loose = nil
		}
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
	for _, s := range [...]*stream{&w.inserts, &w.updates} {
		if err := w.settle(s); err != nil {
			return err
		}
	}
	touched := w.updates.size.plus(load{rows: w.deletes})
	if w.inserts.size.rows+touched.rows == 0 {
		return nil
	}
	if w.touched != nil && int64(w.touched.GetCardinality()) != touched.rows {
		return errors.New("a statement changed a row twice")
	}
	bulk := w.store.policy.isBulk(touched) || w.folding && touched.rows > 0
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
	if logged.rows > 0 {
		if err := w.store.awaitMerge(ctx, w.state); err != nil {
			return err
		}
	}
	if touched.rows > 0 {
		if err := w.lockRows(ctx, bulk); err != nil {
			return err
		}
	}

	entries := make([][]byte, 0, 2)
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
		w.tx.Append(w.log, entry)
	}
	w.state.noteWrite(w.tx, logged, changed)
	return w.tx.Err()
}

// RowsLock returns the key of the lock on all a table's rows. Extended by a row's id, it is that of the lock on the row.
func RowsLock(table schema.ID) bfs.Key { return rowsLock.of(table) }

// lockRows locks the touched rows, one by one or all together, and checks that they are as the snapshot shows them.
func (w *Writer) lockRows(ctx context.Context, bulk bool) error {
	all, mode := RowsLock(w.table.ID), txn.Shared
	if bulk = bulk || w.tx.Holds(all, txn.Exclusive); bulk {
		mode = txn.Exclusive
	}
	if err := w.tx.Lock(ctx, all, mode); err != nil {
		return err
	}
	for it := w.touched.Iterator(); !bulk && it.HasNext(); { // In order, so that two statements cannot deadlock.
		id, mode := it.Next(), txn.Updating
		if w.deleted != nil && w.deleted.Contains(id) {
			mode = txn.Exclusive
		}
		if err := w.tx.Lock(ctx, all.Uint64(id), mode); err != nil {
			return err
		}
	}
	return CheckUnchanged(w.tx, w.table.ID, w.touched.Contains)
}

// CheckUnchanged returns [txn.ErrConflict] if a row whose id matches may have changed since the snapshot.
func CheckUnchanged(tx *txn.Txn, table schema.ID, matches func(id uint64) bool) error {
	committed := tx.At(tx.Latest().Timestamp())
	return committed.ReadLog(logPart.of(table), tx.Timestamp(), func(_ txn.Timestamp, data []byte) error {
		entry, err := delta.Parse(data)
		if err != nil {
			return err
		}
		if entry.Kind == delta.Rewritten || entry.Kind == delta.Replaced {
			return txn.ErrConflict
		}
		for r := range entry.Records() {
			if matches(uint64(r.ID)) {
				return txn.ErrConflict
			}
		}
		return nil
	})
}

// encodeRows returns the log entry of the changes that are not made in bulk.
func (w *Writer) encodeRows(withTouched bool) ([]byte, error) {
	e, last := w.encoder, len(w.types)-1
	e.Reset()
	switch {
	case w.inserts.loader != nil || w.inserts.size.rows == 0:
	case w.inserts.withIDs:
		w.inserts.each(w.types, func(row []types.Value) { e.Add(delta.Insert, row[last].Int(), row[:last]) })
	default:
		id, err := w.store.txns.ReserveAny(w.counter, w.inserts.size.rows)
		if err != nil {
			return nil, err
		}
		w.inserts.each(w.types[:last], func(row []types.Value) {
			e.Add(delta.Insert, id, row)
			id++
		})
	}
	if withTouched {
		w.updates.each(w.types, func(row []types.Value) { e.Add(delta.Update, row[last].Int(), row[:last]) })
		if w.deleted != nil {
			e.AddAll(delta.Delete, w.deleted)
		}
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
		private, err := w.store.newTask(ctx, w.tx, c.layout)
		if err != nil {
			return nil, nil, err
		}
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
