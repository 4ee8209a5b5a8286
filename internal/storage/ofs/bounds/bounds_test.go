package bounds_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/bounds"
)

func samples() map[types.Kind][]types.Value {
	all := map[types.Kind][]types.Value{}
	for _, f := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 1, -1} {
		all[types.Float8] = append(all[types.Float8], types.NewFloat(f))
	}
	for kind, units := range map[types.Kind][]string{
		types.Text: {"a", "\x7f", "é", "\ud7ff", "\ufffd", "\U0010ffff"}, types.Bytea: {"\x00", "\x80", "\xff"},
	} {
		for _, unit := range units {
			for _, n := range []int{0, 1, 32, 40} {
				s := strings.Repeat(unit, n)
				all[kind] = append(all[kind], types.NewString(s), types.NewString("a"+s))
			}
		}
	}
	return all
}

func passes(t types.Type, v types.Value, test schema.Comparison, operand types.Value) bool {
	if v.IsNull() {
		return test == schema.IsNull
	}
	order := types.Compare(t, v, operand)
	return map[schema.Comparison]bool{
		schema.In: order == 0, schema.Less: order < 0, schema.LessOrEqual: order <= 0,
		schema.Greater: order > 0, schema.GreaterOrEqual: order >= 0, schema.IsNotNull: true,
	}[test]
}

func TestNoMatchingRowIsPruned(t *testing.T) {
	all := samples()
	rapid.Check(t, func(r *rapid.T) {
		typ := types.Of(rapid.SampledFrom([]types.Kind{types.Float8, types.Text, types.Bytea}).Draw(r, "kind"))
		values := rapid.SampledFrom(append([]types.Value{types.Null}, all[typ.Kind]...))
		groups := rapid.SliceOfN(rapid.SliceOfN(values, 1, 3), 1, 3).Draw(r, "groups")
		var sets []bounds.Set
		for _, group := range groups {
			summary := bounds.Range{Type: typ}
			for _, v := range group {
				summary.Add(v)
			}
			summary = summary.Shortened()
			require.True(r, typ.Kind != types.Text || utf8.ValidString(summary.Min.Str()) && utf8.ValidString(summary.Max.Str()))
			sets = append(sets, bounds.Set{1: summary})
		}
		union := bounds.Union(sets)
		for test := schema.In; test <= schema.IsNotNull; test++ {
			for _, operand := range all[typ.Kind] {
				if slices.ContainsFunc(slices.Concat(groups...), func(v types.Value) bool { return passes(typ, v, test, operand) }) {
					require.True(r, union.Admits([]schema.Predicate{{Column: 1, Comparison: test, Values: []types.Value{operand}}}))
				}
			}
		}
	})
}

func TestPrunesWhatCannotMatch(t *testing.T) {
	r := bounds.Range{Type: types.Of(types.Int4)}
	r.Add(types.NewInt(3))
	r.Add(types.NewInt(5))
	for test, operand := range map[schema.Comparison]int64{
		schema.In: 6, schema.Less: 3, schema.LessOrEqual: 2, schema.Greater: 5, schema.GreaterOrEqual: 6, schema.IsNull: 0,
	} {
		require.False(t, r.Admits(test, []types.Value{types.NewInt(operand)}), test)
	}
	require.Empty(t, bounds.Union([]bounds.Set{{1: r}, {}}), "a column that one side lacks is unknown")
}
