package ofs

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// prunedValues is the most values that are held against bounds one by one. More are reduced to their range.
const prunedValues = 256

// Wanted says that a field has one of some values. There is at least one, and none is NULL.
type Wanted struct {
	Field  schema.FieldID
	Values []types.Value
}

// WantedIDs wants the rows with these ids.
func WantedIDs(ids []types.Value) Wanted { return Wanted{schema.RowIDField, ids} }

// Find visits some fields of at least the rows that are wanted in every way, among the latest commits and tx's own
// writes. The first wanted field is among fields, and should tell most. visit must not write to any table.
func (s *Store) Find(ctx context.Context, tx *txn.Txn, t *schema.Relation, fields []schema.FieldID, wanted []Wanted, visit func(row []types.Value) error) error {
	snap, err := s.latestSnapshot(ctx, tx, t)
	if err != nil {
		return err
	}
	defer snap.Close()
	f := &finder{Snapshot: snap, first: wanted[0], place: slices.Index(fields, wanted[0].Field), visit: visit}
	for _, field := range fields {
		f.columns = append(f.columns, columnOf(t, field))
	}
	for _, w := range wanted {
		f.where = append(f.where, w.predicates(columnOf(t, w.Field).Type)...)
	}
	if kind := f.columns[f.place].Type; !kind.IsCollated() && (kind.IsInteger() || kind.Is(types.Text) || kind.Is(types.Varchar) || kind.Is(types.UUID)) {
		f.sought = make(map[types.Value]bool, len(f.first.Values))
		for _, v := range f.first.Values {
			f.sought[v] = true
		}
	}
	if err := f.inDelta(); err != nil {
		return err
	}
	return f.inObjects(ctx)
}

func columnOf(t *schema.Relation, field schema.FieldID) step.Column {
	if field == schema.RowIDField {
		return rowIDColumn
	}
	return step.Column{Field: field, Type: t.Columns[t.IndexOfField(field)].Type}
}

func (w Wanted) predicates(t types.Type) []schema.Predicate {
	switch {
	case w.Field == schema.RowIDField || !bounds.Ordered(t):
		return nil
	case t.IsCollated():
		keys := Wanted{Field: w.Field.Keys()}
		for _, v := range w.Values {
			keys.Values = append(keys.Values, types.NewString(t.Collation.Key(v.Str())))
		}
		return keys.predicates(types.Of(types.Text))
	case len(w.Values) <= prunedValues:
		return []schema.Predicate{{Column: w.Field, Comparison: schema.In, Values: w.Values}}
	}
	compare := func(a, b types.Value) int { return types.Compare(t, a, b) }
	return []schema.Predicate{
		{Column: w.Field, Comparison: schema.GreaterOrEqual, Values: []types.Value{slices.MinFunc(w.Values, compare)}},
		{Column: w.Field, Comparison: schema.LessOrEqual, Values: []types.Value{slices.MaxFunc(w.Values, compare)}},
	}
}

// latestSnapshot reads through tx itself if the table has not changed since its snapshot, as that decodes less.
func (s *Store) latestSnapshot(ctx context.Context, tx *txn.Txn, t *schema.Relation) (snap *Snapshot, err error) {
	from := tx.Latest()
	switch err := tx.At(from.Timestamp()).ReadLog(logPart.of(t.ID), tx.Timestamp(), func(txn.Timestamp, []byte) error { return errStop }); {
	case err == nil:
		from = tx
	case !errors.Is(err, errStop):
		return nil, err
	}
	snap = &Snapshot{store: s}
	if snap.layout, err = meta.NewLayout(t); err != nil {
		return nil, err
	}
	if snap.view, err = s.view(ctx, from, t.ID, s.changes(tx, t.ID)); err != nil {
		return nil, err
	}
	snap.parts, err = snap.view.delta.Parts(t.Columns)
	return snap, err
}

// finder is one call of Find.
type finder struct {
	*Snapshot
	columns []step.Column
	where   []schema.Predicate
	visit   func(row []types.Value) error

	first  Wanted
	place  int                  // Of its field, among columns.
	sought map[types.Value]bool // Its values, if they are equal only when identical, in a worker too.
}

func (f *finder) inDelta() error {
	for _, part := range f.parts {
		if !part.Bounds.Admits(f.where) {
			continue
		}
		rows, err := f.project(part.Rows, f.columns)
		if err != nil {
			return err
		}
		if f.sought != nil {
			read := batch.Reader(f.columns[f.place].Type, rows.Column(f.place))
			rows = batch.Filter(typesOf(f.columns), rows, func(row int) bool { return f.sought[read(row)] })
		}
		if err := f.visitAll(rows); err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) inObjects(ctx context.Context) error {
	if f.first.Field == schema.RowIDField && !slices.ContainsFunc(f.first.Values, func(id types.Value) bool { return !f.view.delta.Held.Contains(uint64(id.Int())) }) {
		return nil
	}
	f.parts = nil
	scan, _, err := f.Scan(ctx, f.columns, f.where)
	if err != nil || len(scan.Objects) == 0 {
		return err
	}
	names := make([]string, len(f.columns))
	for i, c := range f.columns {
		names[i] = step.ColumnName(c.Field)
	}
	s := newStep(typesOf(f.columns), false)
	s.SQL, s.Scans = "SELECT "+strings.Join(names, ", ")+" FROM "+source, []step.Scan{scan}
	if f.sought != nil {
		ts := []types.Type{f.columns[f.place].Type}
		values := batch.NewBuilder(ts)
		for _, v := range f.first.Values {
			values.Column(0).Append(v)
		}
		sought, err := f.spool(ts, []arrow.RecordBatch{values.Finish()})
		if err != nil {
			return err
		}
		s.SQL, s.Inputs = s.SQL+" WHERE "+names[f.place]+" IN (SELECT c0 FROM sought)", []step.Input{{Name: "sought", Spool: sought}}
	}
	return f.store.node.Run(ctx, s, f.visitAll)
}

func (f *finder) visitAll(rows arrow.RecordBatch) error {
	for row := range batch.Rows(typesOf(f.columns), rows) {
		if err := f.visit(row); err != nil {
			return err
		}
	}
	return nil
}
