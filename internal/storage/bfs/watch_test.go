package bfs

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

func TestAWatchNotesCommitsByRange(t *testing.T) {
	s := open(t, vfs.NewMem())
	require.NoError(t, s.Apply(1, put(row(5), "before")))
	w := s.Watch(tree, func() {})
	defer w.Close()
	expect := func(want ...Timestamp) {
		t.Helper()
		require.Equal(t, want, w.Changes())
	}
	w.Divide([]Key{tree, row(10), row(20), row(30)})
	require.NoError(t, s.Apply(2, []Mutation{{Delete, row(10), nil}}))
	require.NoError(t, s.Apply(3, put(NewKey(SpreadSpace, tree.ID()+familySlots).Uint64(10), "another family's")))
	expect(1, 2, 1, 1)
	load(t, s, 4, 5, 10, func(n int) Mutation { return Mutation{Put, row(25 + n), nil} })
	expect(1, 2, 5, 5)
	w.Divide([]Key{tree, row(5), row(10), row(15), row(21)})
	expect(1, 1, 2, 5, 5)
}
