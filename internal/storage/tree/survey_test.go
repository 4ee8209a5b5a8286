package tree_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree/treetest"
)

func TestAGlanceAtALargeTableIsNotMisledByItsOrder(t *testing.T) {
	const rows = 300_000
	s, bigint, random := treetest.Open(t, vfs.NewMem()), types.Of(types.Int8), rand.New(rand.NewPCG(1, 1))
	table := treetest.Table(1, bigint, bigint, bigint, bigint, bigint, bigint)
	s.Fill(t, table, 0, rows, func(n int64) (row []types.Value) {
		for _, v := range []int64{n, n / 4, n / 30_000, random.Int64N(50), random.Int64N(20_000), random.Int64()} {
			row = append(row, types.NewInt(v))
		}
		return row
	})
	require.Eventually(t, func() bool { return s.Trees.Statistics(table).Columns[2].Distinct > 0 }, 3*time.Minute, 5*time.Millisecond)
	found := s.Trees.Statistics(table)
	require.EqualValues(t, rows, found.Rows)
	for i, want := range []int{rows, rows / 4, 10, 50, 20_000, rows} {
		require.InEpsilon(t, want, found.Columns[table.Columns[i].ID].Distinct, 0.25, "column %d", i)
	}
}
