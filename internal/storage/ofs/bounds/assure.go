package bounds

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Assures reports whether every summarised row is sure to meet every predicate.
func (s Set) Assures(where []schema.Predicate) bool {
	return !slices.ContainsFunc(where, func(p schema.Predicate) bool {
		r, known := s[p.Column]
		return !known || !r.assures(p.Comparison, p.Values)
	})
}

func (r *Range) assures(test schema.Comparison, values []types.Value) bool {
	switch {
	case test == schema.IsNull:
		return r.onlyNulls()
	case test == schema.IsNotNull:
		return r.Nulls == 0
	case r.Nulls > 0 || r.HasNaN || r.Min.IsNull() || r.Max.IsNull():
		return false
	}
	switch test {
	case schema.Less:
		return r.compare(r.Max, values[0]) < 0
	case schema.LessOrEqual:
		return r.compare(r.Max, values[0]) <= 0
	case schema.Greater:
		return r.compare(r.Min, values[0]) > 0
	case schema.GreaterOrEqual:
		return r.compare(r.Min, values[0]) >= 0
	}
	return r.compare(r.Min, r.Max) == 0 && slices.ContainsFunc(values, r.mayHold)
}

// UnionOf is [Union] for one field. It reports false if a set lacks that.
func UnionOf(sets []Set, field schema.FieldID) (all Range, known bool) {
	for _, s := range sets {
		r, known := s[field]
		if !known {
			return all, false
		}
		all = r.union(all)
	}
	return all, true
}
