package ofs

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

// Tally returns the "count", "min" or "max" of a field in the rows that meet every predicate, if the metadata has it
// exactly. Field 0 counts the rows. Bounds are exact only for types that are held as integers; the caller sees to that.
//
// Each object and each part of the delta must meet the predicates with all its rows or with none. Metadata says how
// many rows an object has lost but not their values, and does not say which objects have rows that the delta hides.
func (s *Snapshot) Tally(where []schema.Predicate, measure string, field schema.FieldID) (_ types.Value, ok bool) {
	objects, _ := s.selectObjects(where)
	if len(objects) > 0 && !s.view.delta.Superseded.IsEmpty() {
		return types.Null, false
	}
	var rows int64
	var sets []bounds.Set
	for _, object := range objects {
		if deletes := s.view.tree.DeletesOf(object); deletes != nil {
			if rows -= deletes.Rows; field != 0 {
				return types.Null, false
			}
		}
		rows, sets = rows+object.Rows, append(sets, object.Bounds)
	}
	for _, part := range s.parts {
		if part.Bounds.Admits(where) {
			rows, sets = rows+part.Rows.NumRows(), append(sets, part.Bounds)
		}
	}
	if slices.ContainsFunc(sets, func(set bounds.Set) bool { return !set.Assures(where) }) {
		return types.Null, false
	}
	if field == 0 {
		return types.NewInt(rows), true
	}
	r, known := bounds.UnionOf(sets, field)
	switch measure {
	case "count":
		return types.NewInt(r.Rows - r.Nulls), known
	case "min":
		return r.Min, known && (r.Nulls == r.Rows || !r.Min.IsNull())
	}
	return r.Max, known && (r.Nulls == r.Rows || !r.Max.IsNull())
}
