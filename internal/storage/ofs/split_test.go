package ofs

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

func bucketKey(t *schema.Relation, place, width int) schema.PartitionKey {
	return schema.PartitionKey{Column: t.Columns[place].ID, Transform: "bucket", Width: width}
}

func distribute(t *schema.Relation, place int) {
	t.Distribution = schema.Distribution{Kind: "hash", Columns: []schema.FieldID{t.Columns[place].ID}}
}

func (f *fixture) withSnapshot(t *schema.Relation, use func(*Snapshot)) {
	f.commit(func(tx *txn.Txn) {
		snap := must(f.Snapshot(f.Context(), tx, t))
		defer snap.Close()
		use(snap)
	})
}

// expectSplit checks that the slots hold each row once, and with a key, where a router would send it.
func (f *fixture) expectSplit(snap *Snapshot, slots int, by *schema.PartitionKey) {
	t := snap.layout.Table
	columns := append(storedColumns(t), rowIDColumn)
	whole, pruning, err := snap.Scan(f.Context(), columns, nil)
	require.NoError(f, err)
	scans, splitPruning, err := snap.Split(f.Context(), columns, nil, slots, by)
	require.NoError(f, err)
	require.Equal(f, pruning, splitPruning)
	var all [][]types.Value
	for slot, scan := range scans {
		rows := f.scanned(scan)
		if all = append(all, rows...); by == nil || len(rows) == 0 {
			continue
		}
		place := t.IndexOfField(by.Column)
		ts := []types.Type{bigint, t.Columns[place].Type}
		router := route.NewRouter(route.Route{Slots: slots, Buckets: by.Width}, ts)
		arrive := func(routed int, _ arrow.RecordBatch) error {
			require.Equal(f, slot, routed)
			return nil
		}
		for _, row := range rows {
			require.NoError(f, router.Add(batchtest.Build(ts, []types.Value{types.Null, row[place]}), arrive))
		}
		require.NoError(f, router.Flush(arrive))
	}
	require.ElementsMatch(f, f.scanned(whole), all)
}

func TestSplitThroughChanges(t *testing.T) {
	f := newFixtureWith(t, Policy{BulkRows: bulkRows, Manual: true})
	random := rand.New(rand.NewPCG(1, 2))
	table := accounts("split")
	table.Columns[0].Type = types.Of(types.Int4)
	distribute(table, 0)
	f.create(table)
	write := func(rows int) {
		writes := balances{}
		for range rows {
			writes[random.Int64N(60)] = random.Int64N(4) + gone
		}
		f.put(table, writes)
	}
	changes := []func(){
		func() { write(50) },
		func() { write(5) },
		func() { write(40) },
		func() { require.NoError(t, f.merge(t.Context(), table.ID, waiting)) },
		func() { write(6) },
		func() { table = f.alter(table, func(t *schema.Relation) { t.Columns[0].Type = bigint }) },
		func() { require.NoError(t, f.Vacuum(t.Context(), table, true)) },
		func() { write(7) },
	}
	for i, change := range changes {
		change()
		f.withSnapshot(table, func(snap *Snapshot) {
			key := bucketKey(table, 0, 16)
			require.Equal(t, []schema.PartitionKey{key}, snap.Bucketing(), "after change %d", i)
			f.expectSplit(snap, 1+random.IntN(5), &key)
			f.expectSplit(snap, 1+random.IntN(20), nil)
		})
	}
}

func TestSplitByEachType(t *testing.T) {
	f := newFixtureWith(t, Policy{BulkRows: bulkRows, Manual: true})
	for typ, value := range map[types.Type]func(int64) types.Value{
		types.Of(types.Int2):                types.NewInt,
		types.Of(types.Date):                types.NewInt,
		types.Of(types.Timestamptz):         types.NewInt,
		types.Of(types.Text):                func(n int64) types.Value { return types.NewString(fmt.Sprint(n)) },
		types.Of(types.UUID):                func(n int64) types.Value { return types.NewInt128(n, uint64(n*n)) },
		types.Decimal(9, 2, types.Declared): func(n int64) types.Value { return types.NewInt128(n>>63, uint64(n)) },
	} {
		table := &schema.Relation{Name: typ.String()}
		table.AddColumn(schema.Column{Name: "key", Type: typ})
		table.PartitionBy = []schema.PartitionKey{bucketKey(table, 0, 5)}
		f.create(table)
		rows := [][]types.Value{{types.Null}}
		for n := range int64(12) {
			rows = append(rows, []types.Value{value(n*77 - 300)})
		}
		f.insertRows(table, rows...)
		f.insertRows(table, rows[:bulkRows]...)
		f.withSnapshot(table, func(snap *Snapshot) { f.expectSplit(snap, 3, &table.PartitionBy[0]) })
	}
}

func TestBucketingIsThatOfEveryObject(t *testing.T) {
	f := newFixture(t)
	table := f.create(accounts("moved"))
	f.put(table, keys(0, 20, 1))
	old := f.begin(txn.RepeatableRead)
	moved := f.alter(table, func(t *schema.Relation) {
		t.PartitionBy, t.LocalDisk = []schema.PartitionKey{bucketKey(t, 1, 3)}, true
		distribute(t, 0)
	})
	f.withSnapshot(moved, func(snap *Snapshot) {
		require.Equal(t, []schema.PartitionKey{bucketKey(moved, 0, 16), bucketKey(moved, 1, 3)}, snap.Bucketing())
		require.True(t, snap.OnPrimaryOnly())
	})

	stale := must(f.Snapshot(t.Context(), old, moved))
	defer stale.Close()
	require.Empty(t, stale.Bucketing())
	require.False(t, stale.OnPrimaryOnly())
	_, _, err := stale.Split(t.Context(), nil, nil, 2, new(bucketKey(moved, 0, 16)))
	require.ErrorContains(t, err, "cannot be split")
}

// imagined returns a snapshot of that many objects, which are not stored.
func imagined(objects int) *Snapshot {
	table := accounts("imagined")
	edit := &meta.Edit{}
	for i := range objects {
		edit.Add = append(edit.Add, &meta.File{Object: step.Object{Key: fmt.Sprint(i), Rows: 1000, FirstAddress: int64(i) * 1000}})
	}
	empty := &delta.State{Superseded: roaring64.New()}
	return &Snapshot{layout: must(meta.NewLayout(table)), view: view{tree: new(meta.Tree).Apply(edit), delta: empty}}
}

func TestSplitIsEvenAndIgnoresPruning(t *testing.T) {
	const slots = 4
	scans, _, err := imagined(400).Split(t.Context(), nil, nil, slots, nil)
	require.NoError(t, err)
	for _, scan := range scans {
		require.InDelta(t, 100, len(scan.Objects), 5)
	}

	f := newFixture(t)
	table := f.create(accounts("even"))
	for first := int64(0); first < 80; first += 10 {
		f.put(table, keys(first, first+10, 1))
	}
	f.put(table, keys(80, 85, 1), keys(85, 88, 1))
	f.withSnapshot(table, func(snap *Snapshot) {
		f.expectSplit(snap, slots, nil)
		all, _, err := snap.Split(t.Context(), nil, nil, slots, nil)
		require.NoError(t, err)
		where := []schema.Predicate{{Column: table.Columns[0].ID, Comparison: schema.In, Values: []types.Value{types.NewInt(15), types.NewInt(55)}}}
		some, pruning, err := snap.Split(t.Context(), nil, where, slots, nil)
		require.NoError(t, err)
		require.Equal(t, 2, pruning.ObjectsRead)
		for slot := range slots {
			require.EqualValues(t, 2, all[slot].Delta.Rows())
			for _, object := range some[slot].Objects {
				require.True(t, slices.Contains(all[slot].Objects, object))
			}
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	for _, objects := range []int{300, 100_000} {
		b.Run(fmt.Sprint(objects, " objects"), func(b *testing.B) {
			snap := imagined(objects)
			for b.Loop() {
				_, _, _ = snap.Split(b.Context(), nil, nil, 8, nil)
			}
		})
		b.Run(fmt.Sprint(objects, " objects of a new tree"), func(b *testing.B) {
			for b.Loop() {
				_, _, _ = imagined(objects).Split(b.Context(), nil, nil, 8, nil)
			}
		})
	}
}
