package joinindex

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func TestLogKeepsWhatIsNotUndone(t *testing.T) {
	spools, err := spool.NewStore(t.TempDir(), 1<<14, 1<<30)
	require.NoError(t, err)
	ts := []types.Type{types.Of(types.Int8)}
	rapid.Check(t, func(r *rapid.T) {
		log := newRowLog(spools, ts)
		defer log.close()
		type mark struct {
			written int64
			kept    int
		}
		var marks []mark
		var want []int64
		next := int64(0)
		for range rapid.IntRange(1, 12).Draw(r, "steps") {
			if len(marks) > 0 && rapid.Bool().Draw(r, "undo") {
				at := rapid.IntRange(0, len(marks)-1).Draw(r, "mark")
				log.undo(marks[at].written)
				want, marks = want[:marks[at].kept], marks[:at]
				continue
			}
			marks = append(marks, mark{log.written, len(want)})
			rows, asBatch := batch.NewBuilder(ts), rapid.Bool().Draw(r, "batch")
			for range rapid.SampledFrom([]int{1, 7, tailRows - 1, tailRows + 3}).Draw(r, "rows") {
				next++
				want = append(want, next)
				if row := []types.Value{types.NewInt(next)}; asBatch {
					rows.AppendRow(row)
				} else {
					require.NoError(r, log.add(row))
				}
			}
			require.NoError(r, log.addBatch(rows.Finish()))
		}
		got := []int64{}
		require.NoError(r, log.each(t.Context(), func(row []types.Value) error {
			got = append(got, row[0].Int())
			return nil
		}))
		require.Equal(r, want, got)
		require.Equal(r, len(want) == 0, log.empty())
	})
	memory, disk := spools.Usage()
	require.Zero(t, memory+disk)
}
