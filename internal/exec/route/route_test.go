package route_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

var bigint = types.Of(types.Int8)

// slotFinder says where a key belongs, by the code that places stored rows.
func slotFinder(t *rapid.T, r route.Route, key types.Type) func(types.Value) int {
	if r.Buckets == 0 {
		return func(v types.Value) int { return int(uint64(v.Int()) % uint64(r.Slots)) }
	}
	layout, err := meta.NewLayout(&schema.Relation{
		Columns:     []schema.Column{{ID: 1, Type: key}},
		PartitionBy: []schema.PartitionKey{{Column: 1, Transform: "bucket", Width: r.Buckets}},
	})
	require.NoError(t, err)
	return func(v types.Value) int { return route.Owners(r.Buckets, r.Slots)[layout.Transform(0, v).Int()] }
}

func TestEachRowReachesItsSlotInOrder(t *testing.T) {
	keyable := slices.DeleteFunc(batchtest.Types(), func(t types.Type) bool { return !route.Keyable(t) })
	rapid.Check(t, func(t *rapid.T) {
		r := route.Route{Slots: rapid.IntRange(1, 64).Draw(t, "slots"), Buckets: rapid.SampledFrom([]int{0, 1, 7, 16, 64, 1000}).Draw(t, "buckets")}
		key := bigint
		if r.Buckets > 0 {
			key = rapid.SampledFrom(keyable).Draw(t, "key")
		}
		kept := rapid.SliceOfN(rapid.SampledFrom(batchtest.Types()), 0, 3).Draw(t, "types")
		ts := append(slices.Clip(kept), key)
		require.NoError(t, r.Check(ts))

		router, slotOf := route.NewRouter(r, ts), slotFinder(t, r, key)
		want, got := make([][][]types.Value, r.Slots), make([][]arrow.RecordBatch, r.Slots)
		emit := func(slot int, b arrow.RecordBatch) error {
			got[slot] = append(got[slot], b)
			return nil
		}
		for range rapid.IntRange(0, 3).Draw(t, "batches") {
			rows := slices.Repeat(batchtest.DrawRows(t, ts, 30), rapid.SampledFrom([]int{1, 1, 1, 700}).Draw(t, "copies"))
			skipped := min(rapid.IntRange(0, 3).Draw(t, "skipped"), len(rows))
			require.NoError(t, router.Add(batchtest.Build(ts, rows...).NewSlice(int64(skipped), int64(len(rows))), emit))
			for _, row := range rows[skipped:] {
				slot := slotOf(row[len(kept)])
				want[slot] = append(want[slot], row[:len(kept)])
			}
		}
		require.NoError(t, router.Flush(emit))
		for slot := range want {
			require.True(t, slices.EqualFunc(want[slot], batchtest.Rows(kept, got[slot]...), slices.Equal), "slot %d", slot)
		}
	})
}

func TestBadRoutesAreRefused(t *testing.T) {
	for r, ts := range map[route.Route][]types.Type{
		{Slots: 0}: {bigint}, {Slots: route.MaxSlots + 1}: {bigint}, {Slots: 1, Buckets: route.MaxBuckets + 1}: {bigint}, {Slots: 1}: nil,
		{Slots: 2}: {types.Of(types.Int4)}, {Slots: 2, Buckets: 2}: {types.Of(types.Float8)}, {Slots: 2, Buckets: 3}: {bigint.ArrayOf()},
	} {
		require.Error(t, r.Check(ts), r)
	}
}

func moved(before, after []int) (fraction float64) {
	for i := range before {
		if before[i] != after[i] {
			fraction += 1 / float64(len(before))
		}
	}
	return fraction
}

func TestBucketsAreEvenAndMostlyStay(t *testing.T) {
	for _, buckets := range []int{1, 16, 64, 100} {
		for slots := 1; slots <= 64; slots++ {
			counts := make([]int, slots)
			for _, slot := range route.Owners(buckets, slots) {
				counts[slot]++
			}
			require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1)
		}
	}
	require.Less(t, moved(route.Owners(256, 4), route.Owners(256, 8)), 0.6, "half must move")
}

func TestObjectsAreEvenAndMostlyStay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys, weights := make([]string, 400), make([]int64, 400)
	var total int64
	for i := range keys {
		keys[i], weights[i] = fmt.Sprint("object ", i), 1+random.Int64N(1000)
		total += weights[i]
	}
	assigned, loads := route.Assign(keys, weights, 8), make([]int64, 8)
	for i, slot := range assigned {
		loads[slot] += weights[i]
	}
	for _, load := range loads {
		require.InEpsilon(t, total/8, load, 0.02)
	}
	require.Less(t, moved(route.Assign(keys[:390], weights[:390], 8), assigned), 0.1, "objects came")
	require.Less(t, moved(route.Assign(keys, weights, 9), assigned), 0.25, "a slot came")
	slices.Reverse(keys)
	slices.Reverse(weights)
	slices.Reverse(assigned)
	require.Equal(t, assigned, route.Assign(keys, weights, 8))
}

func BenchmarkTwoIntegers(b *testing.B) {
	const rows = 2048
	ts, random := []types.Type{bigint, bigint, bigint}, rand.New(rand.NewPCG(1, 2))
	v := batch.NewVector(bigint)
	for range rows {
		v.Append(types.NewInt(random.Int64N(1 << 30)))
	}
	for _, r := range []route.Route{{Slots: 8}, {Slots: 8, Buckets: 16}, {Slots: 64}} {
		b.Run(fmt.Sprint(r), func(b *testing.B) {
			router := route.NewRouter(r, ts)
			var frame []byte
			for b.Loop() {
				require.NoError(b, router.AddVectors(rows, []batch.Vector{v, v, v}, func(_, rows int, vectors []batch.Vector) error {
					frame = batch.AppendPacked(frame[:0], rows, vectors)
					return nil
				}))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}
