// Package bounds summarises the values of columns, and says whether a summary
// leaves room for a row that meets a predicate.
//
// A summary may be wider than the truth but never narrower: pruning and the
// planner's choice of arithmetic both rely on it. NaN lies outside the bounds,
// as in Iceberg, and is greater than every number, as in PostgreSQL.
package bounds

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Range summarises the values that one column has in some rows.
type Range struct {
	Type        types.Type
	Min, Max    types.Value // Each is NULL if it is unknown.
	Rows, Nulls int64
	HasNaN      bool
	Spelling    types.Spelling // In the range of a column's keys, that of the column.
}

// Set summarises some rows. Nothing is known of a column that it lacks.
type Set map[schema.FieldID]Range

// Ordered reports whether a type's values sort alike in Tarn, Parquet and Iceberg.
func Ordered(t types.Type) bool {
	return !t.Array && t.Kind != types.Interval && t.Kind != types.JSON && t.Kind != types.JSONB
}

// Add takes in one more value. The range must have been built by Add alone.
func (r *Range) Add(v types.Value) {
	r.Rows++
	switch {
	case v.IsNull():
		r.Nulls++
	case !Ordered(r.Type):
	case r.isNaN(v):
		r.HasNaN = true
	case r.Min.IsNull():
		r.Min, r.Max = v, v
	case r.compare(v, r.Max) > 0:
		r.Max = v
	case r.compare(v, r.Min) < 0:
		r.Min = v
	}
}

func (r *Range) isNaN(v types.Value) bool { return r.Type.IsFloat() && math.IsNaN(v.Float()) }

func (r *Range) onlyNulls() bool { return r.Nulls == r.Rows }

func (r Range) union(o Range) Range {
	switch {
	case r.onlyNulls():
		r.Min, r.Max = o.Min, o.Max
	case !o.onlyNulls():
		r.Min, r.Max = r.outer(r.Min, o.Min, -1), r.outer(r.Max, o.Max, +1)
	}
	r.Spelling &= o.Spelling
	r.Rows += o.Rows
	r.Nulls += o.Nulls
	r.HasNaN = r.HasNaN || o.HasNaN
	return r
}

func (r *Range) outer(a, b types.Value, direction int) types.Value {
	switch {
	case a.IsNull() || b.IsNull():
		return types.Null
	case r.compare(a, b)*direction > 0:
		return a
	}
	return b
}

// Admits reports whether one of the summarised values may pass the test.
func (r *Range) Admits(test schema.Comparison, values []types.Value) bool {
	if test == schema.IsNull {
		return r.Nulls > 0
	}
	if r.onlyNulls() {
		return false
	}
	switch test {
	case schema.In:
		return slices.ContainsFunc(values, r.mayHold)
	case schema.Less:
		return r.Min.IsNull() || r.compare(r.Min, values[0]) < 0
	case schema.LessOrEqual:
		return r.Min.IsNull() || r.compare(r.Min, values[0]) <= 0
	case schema.Greater:
		return r.HasNaN || r.Max.IsNull() || r.compare(r.Max, values[0]) > 0
	case schema.GreaterOrEqual:
		return r.HasNaN || r.Max.IsNull() || r.compare(r.Max, values[0]) >= 0
	}
	return true
}

func (r *Range) mayHold(v types.Value) bool {
	if r.isNaN(v) {
		return r.HasNaN
	}
	return (r.Min.IsNull() || r.compare(r.Min, v) <= 0) &&
		(r.Max.IsNull() || r.compare(r.Max, v) >= 0)
}

// maxText is the bytes of a string that a stored bound keeps.
const maxText = 32

// Shortened widens the bounds of a string or bytea until they are cheap to store.
func (r Range) Shortened() Range {
	if !r.Type.IsString() && !r.Type.Is(types.Bytea) {
		return r
	}
	if s := r.Min.Str(); len(s) > maxText {
		r.Min = types.NewString(strings.Clone(r.prefix(s)))
	}
	if s := r.Max.Str(); len(s) > maxText {
		r.Max = r.successor(r.prefix(s))
	}
	return r
}

func (r *Range) prefix(s string) string {
	n := maxText
	for r.Type.IsString() && n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// successor returns a value above all that start with prefix, or NULL if there is none.
func (r *Range) successor(prefix string) types.Value {
	for prefix != "" {
		if r.Type.IsString() {
			last, size := utf8.DecodeLastRuneInString(prefix)
			prefix = prefix[:len(prefix)-size]
			if last != utf8.RuneError && utf8.ValidRune(last+1) {
				return types.NewString(prefix + string(last+1))
			}
			continue
		}
		last := prefix[len(prefix)-1]
		prefix = prefix[:len(prefix)-1]
		if last < math.MaxUint8 {
			return types.NewString(prefix + string([]byte{last + 1}))
		}
	}
	return types.Null
}

// Union summarises the rows of all the sets.
func Union(sets []Set) Set {
	if len(sets) == 0 {
		return nil
	}
	result := make(Set, len(sets[0]))
fields:
	for field, r := range sets[0] {
		for _, s := range sets[1:] {
			other, known := s[field]
			if !known {
				continue fields
			}
			r = r.union(other)
		}
		result[field] = r
	}
	return result
}

// Admits reports whether one of the summarised rows may meet every predicate.
func (s Set) Admits(where []schema.Predicate) bool {
	for _, p := range where {
		if r, known := s[p.Column]; known && !r.Admits(p.Comparison, p.Values) {
			return false
		}
	}
	return true
}
