package batch_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var pair = []types.Type{types.Of(types.Int8), types.Of(types.Text)}

func row(n int64, s string) []types.Value { return []types.Value{types.NewInt(n), types.NewString(s)} }

func TestRowsSurviveBuildingSlicingFramingAndFiltering(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		ts := rapid.SliceOfN(rapid.SampledFrom(batchtest.Types()), 0, 6).Draw(r, "types")
		rows := batchtest.DrawRows(r, ts, 40)
		b := batchtest.Build(ts, rows...)
		require.Equal(r, rows, batchtest.Rows(ts, b))

		from := rapid.IntRange(0, len(rows)).Draw(r, "from")
		to := rapid.IntRange(from, len(rows)).Draw(r, "to")
		framed, err := batch.NewDecoder(ts).Batch(batch.AppendFrame(nil, ts, b.NewSlice(int64(from), int64(to))))
		require.NoError(r, err)
		require.Equal(r, rows[from:to], batchtest.Rows(ts, framed))

		packed, err := batch.NewDecoder(ts).Batch(batch.AppendPacked(nil, to-from, batch.Vectors(ts, b.NewSlice(int64(from), int64(to)))))
		require.NoError(r, err)
		require.Equal(r, rows[from:to], batchtest.Rows(ts, packed))

		filtered := batch.Filter(ts, b, func(row int) bool { return from <= row && row < to })
		require.Equal(r, rows[from:to], batchtest.Rows(ts, filtered))
	})
}

func TestFinishedBatchIsUntouchedByTheNext(t *testing.T) {
	builder := batch.NewBuilder(pair)
	builder.AppendRow(row(1, "one"))
	first := builder.Finish()
	builder.Column(0).Append(types.Null)
	builder.Column(1).Append(types.NewString("two"))
	require.Equal(t, 1, builder.Len())
	require.Equal(t, [][]types.Value{row(1, "one"), {types.Null, types.NewString("two")}},
		batchtest.Rows(pair, first, builder.Finish()))
}

func TestSelectAndJoin(t *testing.T) {
	b := batchtest.Build(pair, row(1, "one"), row(2, "two"))
	none := batch.Select(b, nil)
	require.EqualValues(t, 2, none.NumRows())
	joined := batch.Join(none, batch.Select(b, []int{0}), batch.Select(b, []int{1}))
	require.Equal(t, batchtest.Rows(pair, b), batchtest.Rows(pair, joined))
}

func TestReadingScalarsDoesNotAllocate(t *testing.T) {
	read := batch.Reader(pair[1], batchtest.Build(pair, row(1, "one")).Column(1))
	require.Zero(t, testing.AllocsPerRun(10, func() { read(0) }))
}

func FuzzDecoder(f *testing.F) {
	ts := []types.Type{types.Of(types.Int2), types.Of(types.Text).ArrayOf()}
	frame := batch.AppendFrame(nil, ts, batchtest.Build(ts, []types.Value{types.Null, types.NewArray(row(1, "one")[1:])}))
	for size := range len(frame) + 1 {
		f.Add(frame[:size])
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		b, err := batch.NewDecoder(ts).Batch(frame)
		if err != nil {
			require.ErrorIs(t, err, batch.ErrBadFrame)
			return
		}
		require.Len(t, batchtest.Rows(ts, b), int(b.NumRows()))
	})
}

func TestPackingTakesTheLeastWidthThatHoldsEachValue(t *testing.T) {
	const rows, overhead = 24, 32
	for _, typ := range []types.Type{types.Of(types.Int8), types.Decimal(38, 0, types.Declared)} {
		ts := []types.Type{typ}
		var scratch []byte
		for value, width := range map[int64]int{
			0: 1, 127: 1, -128: 1, 128: 2, -129: 2, 32767: 2, 32768: 4, -32769: 4, 1<<31 - 1: 4, -1 << 31: 4, 1 << 31: 8, -1 << 63: 8,
		} {
			for place := range rows {
				v := batch.NewVector(typ)
				for row := range rows {
					v.Append(types.NewInt(map[bool]int64{true: value, false: -1}[row == place]))
				}
				frame := batch.AppendPacked(nil, rows, []batch.Vector{v})
				require.Len(t, frame, overhead+rows*width, value)
				_, unpacked, err := batch.NewDecoder(ts).Borrow(frame, &scratch)
				require.NoError(t, err)
				require.Equal(t, v.Data, unpacked[0].Data, value)
			}
		}
	}
}
