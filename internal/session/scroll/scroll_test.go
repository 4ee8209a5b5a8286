package scroll

import (
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var columns = []types.Type{types.Of(types.Int8), types.Of(types.Bool)}

// spoolStream reads a spool.
type spoolStream struct {
	*spool.Reader
	*spool.Spool
}

// numbered returns rows that hold their own numbers, and a NULL where that is odd, in batches of random sizes.
func numbered(t *testing.T, store *spool.Store, random *rand.Rand, count int64) Stream {
	source, builder := store.New(columns), batch.NewBuilder(columns)
	for n := int64(1); n <= count; n++ {
		builder.AppendRow([]types.Value{types.NewInt(n), []types.Value{types.NewBool(true), types.Null}[n%2]})
		if n == count || random.IntN(12) == 0 {
			require.NoError(t, source.Append(builder.Finish()))
			builder = batch.NewBuilder(columns)
		}
	}
	source.Finish(nil)
	return spoolStream{source.Consume(), source}
}

func numbers(t *testing.T, rows *Rows) (all []int64) {
	for count := rows.Len(); ; {
		b, err := rows.Next(t.Context())
		if err == io.EOF { //nolint:errorlint // It is never wrapped.
			require.Len(t, all, int(count))
			return all
		}
		require.NoError(t, err)
		for row := range batch.Rows(columns, b) {
			require.Equal(t, row[0].Int()%2 == 1, row[1].IsNull())
			all = append(all, row[0].Int())
		}
	}
}

func TestMovesMatchWalkingOneRowAtATime(t *testing.T) {
	store, err := spool.NewStore(t.TempDir(), 1024, 1<<30) // Most batches go to disk.
	require.NoError(t, err)
	for seed := range uint64(60) {
		random, count, position := rand.New(rand.NewPCG(seed, 0)), int64(seed), int64(0)
		cursor := New(numbered(t, store, random, count), store.New(columns))
		walk := func(by int64) (passed []int64) {
			for range max(by, -by) {
				if position = min(max(position+by/max(by, -by), 0), count+1); position >= 1 && position <= count {
					passed = append(passed, position)
				}
			}
			return passed
		}
		for range 40 {
			n, kind := random.Int64N(2*count+5)-count-2, random.IntN(3)
			move := cursor.Step
			switch kind {
			case 1:
				move = cursor.Skip
			case 2:
				if move, position = cursor.Jump, 0; n < 0 {
					position = count + 1
				}
			}
			want := walk(n)
			if kind != 0 || n == 0 {
				if want = nil; position >= 1 && position <= count {
					want = []int64{position}
				}
			}
			rows, err := move(t.Context(), n)
			require.NoError(t, err)
			require.Equal(t, want, numbers(t, rows))
			require.Equal(t, position, cursor.Position())
		}
		cursor.Close()
	}
	memory, disk := store.Usage()
	require.Zero(t, memory+disk)
}
