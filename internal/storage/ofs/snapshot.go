package ofs

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

var (
	bigint        = types.Of(types.Int8)
	rowIDColumn   = step.Column{Field: schema.RowIDField, Type: bigint}
	addressColumn = step.Column{Field: step.AddressField, Type: bigint}
)

// view is a table as one reader sees it.
type view struct {
	pointer pointer
	tree    *meta.Tree
	delta   *delta.State
	own     bool // Its transaction has changed the objects.
}

// unfilledSince reports whether the view has no row that is newer than a [pointer.Filled].
func (v view) unfilledSince(filled string) bool {
	return v.pointer.Filled == filled && !v.own && v.delta.Held.IsEmpty()
}

// view reads a table through r, under the changes to its objects that r's transaction has made.
func (s *Store) view(ctx context.Context, r txn.Reader, id schema.ID, own []*change) (v view, err error) {
	if v.pointer, err = s.table(id).pointer(r); err != nil {
		return v, err
	}
	if v.tree, err = s.trees.Read(ctx, v.pointer.Metadata); err != nil {
		return v, err
	}
	for _, c := range own {
		v.tree, v.own = c.apply(v.tree, v.pointer), true
	}
	// A time of 0 would pass over entries that were trimmed, as they may be under a member that has been given up.
	if v.delta, err = s.deltas.Read(r, logPart.of(id), max(v.pointer.MergedTo, 1)); err != nil {
		return v, err
	}
	if v.delta.OwnBulk && len(own) == 0 {
		return v, fmt.Errorf("table %d was read through a reader that hides its transaction's objects", id)
	}
	return v, nil
}

// viewOf reads a table through a transaction, or through its view of another time.
func (s *Store) viewOf(ctx context.Context, r txn.Reader, id schema.ID) (view, error) {
	if tx, ok := r.(*txn.Txn); ok {
		return s.view(ctx, tx, id, s.changes(tx, id))
	}
	return s.view(ctx, r, id, nil)
}

func (v view) rows() int64 {
	return v.tree.LiveRows() + int64(v.delta.Held.GetCardinality()) - int64(v.delta.Superseded.GetCardinality())
}

// Snapshot is the rows of a table at one time. Later writes do not change it,
// not even those of its own transaction. It is not safe for concurrent use.
type Snapshot struct {
	store    *Store
	layout   *meta.Layout
	view     view
	parts    []*delta.Part
	analysis analysis
	tuning   Tuning

	spools     []*spool.Spool
	superseded *spool.Spool // One of spools, or nil.
}

// Pruning says how much of a table a scan reads.
type Pruning struct {
	Manifests, ManifestsRead int
	Objects, ObjectsRead     int
	DeltaRows                int64
}

// Snapshot returns the rows that r sees. It is a transaction, or its view at a
// time that [Store.CheckTime] accepted or [Store.VersionTime] gave; t is the
// definition of that time.
func (s *Store) Snapshot(ctx context.Context, r txn.Reader, t *schema.Relation) (snap *Snapshot, err error) {
	snap = &Snapshot{store: s}
	if snap.layout, err = meta.NewLayout(t); err != nil {
		return nil, err
	}
	if snap.view, err = s.viewOf(ctx, r, t.ID); err != nil {
		return nil, err
	}
	if snap.parts, err = snap.view.delta.Parts(t.Columns); err != nil {
		return nil, err
	}
	if snap.analysis, _, err = s.table(t.ID).analyses.read(r, analysisPart.of(t.ID)); err != nil {
		return nil, err
	}
	if snap.tuning, err = s.tuningOf(r, t, snap.view); err != nil {
		return nil, err
	}
	return snap, nil
}

// Statistics describes the snapshot's rows.
func (s *Snapshot) Statistics() *schema.Statistics {
	var sets []bounds.Set
	if objects := s.view.tree.Summary(); objects.Objects > 0 {
		sets = append(sets, objects.Bounds)
	}
	for _, part := range s.parts {
		sets = append(sets, part.Bounds)
	}
	all, columns := bounds.Union(sets), s.layout.Table.Columns
	stats := &schema.Statistics{Rows: s.view.rows(), Columns: make(map[schema.FieldID]schema.ColumnStatistics, len(columns))}
	for _, c := range columns {
		column := schema.ColumnStatistics{Distinct: min(s.analysis.Distinct[c.ID], stats.Rows), Spelling: all[c.ID.Keys()].Spelling}
		if r := all[c.ID]; !r.Min.IsNull() && !r.Max.IsNull() {
			column.Min, column.Max, column.NoNulls = r.Min, r.Max, r.Nulls == 0
		}
		column.Unique, column.Coded = slices.Contains(s.tuning.Unique, step.Column{Field: c.ID, Type: c.Type}), s.tuning.Codes(c.ID)
		stats.Columns[c.ID] = column
	}
	return stats
}

// Scan returns a scan of at least the rows that meet every predicate. The caller names it.
func (s *Snapshot) Scan(ctx context.Context, columns []step.Column, where []schema.Predicate) (step.Scan, Pruning, error) {
	scans, pruning, err := s.Split(ctx, columns, where, 1, nil)
	if err != nil {
		return step.Scan{}, pruning, err
	}
	return scans[0], pruning, nil
}

func (s *Snapshot) selectObjects(where []schema.Predicate) ([]*meta.File, Pruning) {
	selected := s.view.tree.Select(s.layout, where)
	return selected.Objects, Pruning{
		Manifests: selected.Manifests, ManifestsRead: selected.ManifestsRead,
		Objects: s.view.tree.Summary().Objects, ObjectsRead: len(selected.Objects),
	}
}

// supersededOf returns the ids that a scan of some objects must hide, or nil. A snapshot's scans share them.
func (s *Snapshot) supersededOf(objects []*meta.File) (_ *spool.Spool, err error) {
	if len(objects) == 0 || s.view.delta.Superseded.IsEmpty() {
		return nil, nil
	}
	if s.superseded == nil {
		s.superseded, err = s.spool([]types.Type{bigint}, s.view.delta.SupersededBatches())
	}
	return s.superseded, err
}

// project picks columns from a part of the delta.
func (s *Snapshot) project(rows arrow.RecordBatch, columns []step.Column) (arrow.RecordBatch, error) {
	t := s.layout.Table
	places := make([]int, len(columns))
	for i, c := range columns {
		switch places[i] = t.IndexOfField(c.Field); {
		case c.Field == schema.RowIDField:
			places[i] = len(t.Columns)
		case c.Field == step.AddressField:
			nulls := batch.NewBuilder([]types.Type{bigint})
			for range rows.NumRows() {
				nulls.Column(0).Append(types.Null)
			}
			places[i], rows = int(rows.NumCols()), batch.Join(rows, nulls.Finish())
		case places[i] < 0:
			return nil, fmt.Errorf("table %q has no field %d", t.Name, c.Field)
		}
	}
	return batch.Select(rows, places), nil
}

func (s *Snapshot) spool(ts []types.Type, batches []arrow.RecordBatch) (*spool.Spool, error) {
	filled, err := s.store.fill(ts, slices.Values(batches))
	if err == nil {
		s.spools = append(s.spools, filled)
	}
	return filled, err
}

// Close frees the spools of the snapshot's scans.
func (s *Snapshot) Close() {
	for _, filled := range s.spools {
		filled.Close()
	}
	s.spools, s.superseded = nil, nil
}

// fill returns a finished spool of some batches.
func (s *Store) fill(ts []types.Type, batches iter.Seq[arrow.RecordBatch]) (*spool.Spool, error) {
	filled := s.spools.New(ts)
	for b := range batches {
		if err := filled.Append(b); err != nil {
			filled.Close()
			return nil, err
		}
	}
	filled.Finish(nil)
	return filled, nil
}

// scanOf returns a scan of some of a tree's objects, less the rows that their delete files name.
func scanOf(t *schema.Relation, columns []step.Column, tree *meta.Tree, objects []*meta.File) step.Scan {
	return withObjects(step.Scan{Name: source, Table: t.ID, Columns: columns, Stored: storedColumns(t)}, tree, objects)
}

func withObjects(scan step.Scan, tree *meta.Tree, objects []*meta.File) step.Scan {
	scan.Objects = make([]step.Object, len(objects))
	for i, object := range objects {
		scan.Objects[i] = object.Object
		if deletes := tree.DeletesOf(object); deletes != nil {
			scan.Deletes = append(scan.Deletes, step.DeleteFile{Key: deletes.Key, Size: deletes.Size, Rows: deletes.Rows, Object: object.FirstAddress})
		}
	}
	return scan
}

func storedColumns(t *schema.Relation) []step.Column {
	columns := make([]step.Column, len(t.Columns))
	for i, c := range t.Columns {
		columns[i] = step.Column{Field: c.ID, Type: c.Type}
	}
	return columns
}

func typesOf(columns []step.Column) []types.Type {
	ts := make([]types.Type, len(columns))
	for i, c := range columns {
		ts[i] = c.Type
	}
	return ts
}

// Description says how a table is stored.
type Description struct {
	Version, Rows        int64
	Objects, DeleteFiles int
	Bytes                int64 // Of the objects and delete files.
	DeltaRows            int64 // The rows that the delta adds, changes or deletes.
}

// Describe says how the rows that r sees are stored.
func (s *Store) Describe(ctx context.Context, r txn.Reader, t *schema.Relation) (Description, error) {
	v, err := s.viewOf(ctx, r, t.ID)
	if err != nil {
		return Description{}, err
	}
	d := Description{Version: v.version(), Rows: v.rows(), DeltaRows: int64(v.delta.Held.OrCardinality(v.delta.Superseded))}
	for object := range v.tree.Objects() {
		d.Objects++
		d.Bytes += object.Size
		if deletes := v.tree.DeletesOf(object); deletes != nil {
			d.DeleteFiles++
			d.Bytes += deletes.Size
		}
	}
	return d, nil
}

// Bytes returns the size of a table's objects.
func (s *Store) Bytes(ctx context.Context, tx *txn.Txn, t *schema.Relation) (int64, error) {
	d, err := s.Describe(ctx, tx, t)
	return d.Bytes, err
}
