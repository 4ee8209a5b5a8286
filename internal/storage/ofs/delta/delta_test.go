package delta

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

func tableOf(ts ...types.Type) *schema.Relation {
	t := &schema.Relation{}
	for _, typ := range ts {
		t.AddColumn(schema.Column{Type: typ})
	}
	return t
}

func applied(t require.TestingT, s *State, e *Encoder) *State {
	entry, err := Parse(e.Bytes())
	require.NoError(t, err)
	return s.apply([]logged{{entry, s.Last + 1}})
}

// heldRows returns a state's rows by id.
func heldRows(t require.TestingT, s *State, table *schema.Relation) map[int64][]types.Value {
	parts, err := s.Parts(table.Columns)
	require.NoError(t, err)
	rows, last := map[int64][]types.Value{}, len(table.Columns)
	for _, part := range parts {
		for _, row := range batchtest.Rows(append(table.Types(), types.Of(types.Int8)), part.Rows) {
			rows[row[last].Int()] = row[:last]
		}
	}
	require.EqualValues(t, len(rows), s.Held.GetCardinality())
	return rows
}

func TestValuesSurvive(t *testing.T) {
	table := tableOf(batchtest.Types()...)
	rapid.Check(t, func(r *rapid.T) {
		want, e := map[int64][]types.Value{}, NewEncoder(Rows, table.Columns)
		for i, row := range batchtest.DrawRows(r, table.Types(), 3) {
			want[int64(i)] = row
			e.Add(Insert, int64(i), row)
		}
		require.Equal(r, want, heldRows(r, applied(r, empty, e), table))
	})
}

func TestAStateDoesNotChangeWhenOthersGrowFromIt(t *testing.T) {
	const size = 2*chunkRows + 5
	table := tableOf(types.Of(types.Int4))
	value := func(n int64) []types.Value { return []types.Value{types.NewInt(n)} }
	want, e := map[int64][]types.Value{}, NewEncoder(Rows, table.Columns)
	for id := range int64(size) {
		want[id] = value(id)
		e.Add(Insert, id, want[id])
	}
	base := applied(t, empty, e)
	var branches []*State
	for branch := range int64(2) {
		e := NewEncoder(Rows, table.Columns)
		e.Add(Update, chunkRows+branch, value(-1))
		e.Add(Delete, branch, nil)
		e.Add(Update, size+branch, value(-2)) // A row of an object.
		branches = append(branches, applied(t, base, e))
	}
	require.Equal(t, want, heldRows(t, base, table))
	for i, s := range branches {
		branch, changed := int64(i), maps.Clone(want)
		changed[chunkRows+branch], changed[size+branch] = value(-1), value(-2)
		delete(changed, branch)
		require.Equal(t, changed, heldRows(t, s, table))
		require.Equal(t, []uint64{uint64(size + branch)}, s.Superseded.ToArray())
	}
}

func TestRefusesWhatItCannotRead(t *testing.T) {
	e := NewEncoder(Rows, tableOf(types.Of(types.Int4)).Columns)
	e.Add(Insert, 1, []types.Value{types.NewInt(1)})
	_, err := applied(t, empty, e).Parts(tableOf(types.Of(types.Date)).Columns)
	require.True(t, sqlerr.Is(err, sqlerr.DataCorrupted))
	_, err = Parse(e.Bytes()[:len(e.Bytes())-1])
	require.True(t, sqlerr.Is(err, sqlerr.DataCorrupted))
	_, err = Parse(slices.Concat([]byte{format + 1}, e.Bytes()[1:]))
	require.True(t, sqlerr.Is(err, sqlerr.FeatureNotSupported))
}

func FuzzParse(f *testing.F) {
	table := tableOf(types.Of(types.Text).ArrayOf(), types.Of(types.Interval), types.Of(types.Float8))
	e := NewEncoder(Rows, table.Columns)
	e.Add(Update, 7, []types.Value{types.NewArray([]types.Value{types.NewString("a")}), types.NewInterval(types.Span{Days: 1}), types.Null})
	f.Add(e.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		entry, err := Parse(data)
		if err == nil {
			_, err = empty.apply([]logged{{entry, txn.Uncommitted}}).Parts(table.Columns)
		}
		require.True(t, err == nil || sqlerr.Is(err, sqlerr.DataCorrupted) || sqlerr.Is(err, sqlerr.FeatureNotSupported), err)
	})
}
