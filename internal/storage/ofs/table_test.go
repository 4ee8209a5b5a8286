package ofs

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/txn"
)

// everyType returns a table with a column of each type, and rows for it.
func everyType(name string, n int) (*schema.Relation, [][]types.Value) {
	t := &schema.Relation{Name: name, Retention: schema.DefaultRetention}
	for i, typ := range batchtest.Types() {
		t.AddColumn(schema.Column{Name: fmt.Sprintf("%s %d", typ, i), Type: typ})
	}
	draw := rapid.Custom(func(r *rapid.T) [][]types.Value { return batchtest.DrawRows(r, t.Types(), n) })
	var rows [][]types.Value
	for seed := 0; len(rows) < n; seed++ {
		rows = append(rows, draw.Example(seed)...)
	}
	return t, rows[:n]
}

func (f *fixture) latestRows(t *schema.Relation, where ...schema.Predicate) (rows [][]types.Value, pruning Pruning) {
	f.Helper()
	f.commit(func(tx *txn.Txn) { rows, pruning = f.rows(tx, t, where...) })
	for i, row := range rows {
		rows[i] = row[:len(row)-1]
	}
	return rows, pruning
}

func TestEveryTypeSurvives(t *testing.T) {
	f := newFixture(t)
	table, rows := everyType("t", 30)
	f.create(table)
	f.insertRows(table, rows[:bulkRows]...)
	f.insertRows(table, rows[bulkRows:]...)
	for range 2 {
		got, _ := f.latestRows(table)
		require.ElementsMatch(t, rows, got)
		f.vacuum(table)
		f.restart()
	}
}

// partitionings returns each way to partition a table by one scalar column, several at a time.
func partitionings(t *schema.Relation) (all [][]schema.PartitionKey) {
	for _, key := range []schema.PartitionKey{
		{Transform: "identity"}, {Transform: "bucket", Width: 3}, {Transform: "truncate", Width: 2},
		{Transform: "year"}, {Transform: "month"}, {Transform: "day"}, {Transform: "hour"},
	} {
		var valid []schema.PartitionKey
		for _, c := range slices.Backward(t.Columns) {
			key.Column = c.ID
			if _, err := meta.NewLayout(&schema.Relation{Columns: t.Columns, PartitionBy: append(valid, key)}); err == nil {
				valid = append(valid, key)
			}
		}
		all = append(all, valid)
	}
	return all
}

func TestEveryPartitioningFindsItsRows(t *testing.T) {
	f := newFixture(t)
	table, rows := everyType("t", bulkRows+1)
	for i, c := range table.Columns {
		switch {
		case c.Type.IsFloat():
			rows[0][i] = types.NewFloat(float64(float32(math.NaN())))
		case c.Type.Is(types.Date):
			rows[0][i] = types.NewInt(types.InfiniteDate)
		case c.Type.Is(types.Timestamp):
			rows[0][i] = types.NewInt(-types.InfiniteTimestamp)
		case c.Type.Is(types.Time):
			rows[0][i] = types.NewInt(24 * time.Hour.Microseconds())
		case c.Type.IsString(), c.Type.Is(types.Bytea):
			rows[0][i], rows[1][i] = types.NewString(strings.Repeat("é", 40)), types.NewString("")
		case c.Type.Is(types.Numeric) && c.Type.Precision < 19:
			rows[0][i] = types.NewInt(1 - int64(math.Pow10(int(c.Type.Precision))))
		}
	}
	f.create(table)
	f.insertRows(table, rows...)
	for _, keys := range partitionings(table) {
		table = f.alter(table, func(t *schema.Relation) { t.PartitionBy = keys })
		f.restart()
		table = f.alter(table, func(t *schema.Relation) { t.AddColumn(schema.Column{Name: keys[0].Transform, Type: bigint}) })
		for _, row := range rows[:2] {
			var where []schema.Predicate
			for _, key := range keys {
				p := schema.Predicate{Column: key.Column, Comparison: schema.IsNull}
				if v := row[table.IndexOfField(key.Column)]; !v.IsNull() {
					p.Comparison, p.Values = schema.In, []types.Value{v}
				}
				where = append(where, p)
			}
			got, pruning := f.latestRows(table, where...)
			require.Equal(t, 1, pruning.ObjectsRead, keys[0].Transform)
			require.True(t, slices.ContainsFunc(got, func(r []types.Value) bool { return assert.ObjectsAreEqual(row, r[:len(row)]) }))
		}
	}
}

func TestPruning(t *testing.T) {
	f := newFixture(t)
	table := accounts("t")
	table.PartitionBy = []schema.PartitionKey{{Column: 1, Transform: "truncate", Width: 20}}
	table.Distribution = schema.Distribution{Kind: "hash", Columns: []schema.FieldID{1}}
	f.put(f.create(table), keys(0, 160, 1), balances{1000: 1})
	f.restart()
	on := func(test schema.Comparison, key int64) Pruning {
		_, pruning := f.latestRows(table, schema.Predicate{Column: 1, Comparison: test, Values: []types.Value{types.NewInt(key)}})
		require.Greater(t, pruning.Objects, 64)
		require.Greater(t, pruning.Manifests, 1)
		return pruning
	}
	one := on(schema.In, 3)
	require.Equal(t, []int{1, 1, 0}, []int{one.ManifestsRead, one.ObjectsRead, int(one.DeltaRows)})
	none := on(schema.Greater, 159)
	require.Equal(t, []int{0, 0, 1}, []int{none.ManifestsRead, none.ObjectsRead, int(none.DeltaRows)})

	reads := f.files.reads.Load()
	on(schema.Less, 50)
	require.Equal(t, reads, f.files.reads.Load(), "an unchanged table is planned from the cache")
}

func TestOrderBySortsTheWholeLoad(t *testing.T) {
	f := newFixture(t)
	table := accounts("t")
	table.OrderBy = []schema.SortKey{{Column: 1, Descending: true}}
	f.put(f.create(table), keys(0, 500, 1))
	rows, _ := f.latestRows(table)
	for i, row := range rows {
		require.EqualValues(t, 499-i, row[0].Int())
	}

	unordered := f.create(accounts("unordered"))
	f.put(unordered, keys(0, 500, 1))
	require.Greater(t, f.describe(unordered).Objects, 1, "a load is written in chunks")
}

func TestRowsSurviveAlter(t *testing.T) {
	f := newFixture(t)
	original := f.create(accounts("t"))
	f.put(original, keys(0, 20, 1), balances{0: 2, 20: 3})
	want := keys(0, 20, 1).with(balances{0: 2, 20: 3})
	table := f.alter(original, func(t *schema.Relation) { t.Columns[1].Type, t.Columns[1].Name = bigint, "wide" })
	f.put(table, balances{1: math.MaxInt64})
	f.expectLatest(table, want.with(balances{1: math.MaxInt64}))

	table = f.alter(table, func(t *schema.Relation) {
		t.Columns = t.Columns[:1]
		t.AddColumn(schema.Column{Name: "wide", Type: bigint})
		t.Distribution = schema.Distribution{Kind: "hash", Columns: []schema.FieldID{1}}
	})
	f.expectLatest(table, keys(0, 21, 0))
	f.vacuum(table)
	f.expectLatest(table, keys(0, 21, 0))

	original.LastFieldID, original.Distribution = table.LastFieldID, table.Distribution
	f.commit(func(tx *txn.Txn) {
		require.NoError(t, f.catalog.UpdateRelation(t.Context(), tx, original))
		require.NoError(t, f.Restore(t.Context(), tx, original, must(f.VersionTime(f.Context(), tx, table, 2))))
	})
	f.restart()
	f.expectLatest(original, want)
}

func TestSmallWritesTouchNoObject(t *testing.T) {
	f := newFixture(t)
	table := f.create(accounts("t"))
	f.put(table, keys(0, bulkRows, 1), balances{0: 2, 1: gone})
	f.commit(func(tx *txn.Txn) { require.NoError(t, f.Truncate(t.Context(), tx, table)) })
	require.Empty(t, f.stored(table))
	require.Zero(t, f.files.reads.Load())

	f.commit(func(tx *txn.Txn) {
		require.Contains(t, must(f.MetadataLocation(t.Context(), tx, table)), ".metadata.json")
	})
	require.Equal(t, Description{Version: 3}, f.describe(table))
}

func TestCreateRefusesBadPartitions(t *testing.T) {
	f := newFixture(t)
	for _, keys := range [][]schema.PartitionKey{
		{{Column: 1, Transform: "month"}},
		{{Column: 1, Transform: "bucket"}},
		{{Column: 1, Transform: "void"}},
		{{Column: 9, Transform: "identity"}},
		{{Column: 3, Transform: "hour"}},
		{{Column: 3, Transform: "day"}, {Column: 3, Transform: "year"}},
		{{Column: 4, Transform: "truncate", Width: 1000}},
	} {
		table := accounts("t")
		table.AddColumn(schema.Column{Name: "opened", Type: types.Of(types.Date)})
		table.AddColumn(schema.Column{Name: "rate", Type: types.Decimal(2, 1, types.Declared)})
		table.PartitionBy = keys
		requireCode(t, sqlerr.InvalidTableDefinition, f.Create(t.Context(), f.begin(txn.ReadCommitted), table))
	}
}

func TestALargeLoadIsAnalysed(t *testing.T) {
	f := newFixtureWith(t, eagerPolicy)
	table := f.create(accounts("t"))
	f.put(table, keys(0, 2000, 1))
	var stats *schema.Statistics
	require.Eventually(t, func() bool {
		f.commit(func(tx *txn.Txn) { stats = must(f.Snapshot(t.Context(), tx, table)).Statistics() })
		return stats.Columns[1].Distinct > 0
	}, nodetest.Patience, 10*time.Millisecond)
	require.InEpsilon(t, 2000, stats.Columns[1].Distinct, 0.3)
	require.Equal(t, schema.ColumnStatistics{Min: types.NewInt(1), Max: types.NewInt(1), NoNulls: true, Distinct: 1}, stats.Columns[2])
}

func TestNextChore(t *testing.T) {
	policy, now := Policy{}.withDefaults(), time.Unix(1e9, 0)
	lately, longAgo := now.Add(-time.Second), now.Add(-time.Hour)
	for name, c := range map[string]struct {
		condition
		want chore
	}{
		"untouched":          {condition{rows: 10}, rest},
		"a fresh row":        {condition{delta: load{1, 9}, oldestEntry: lately, lastWrite: lately}, wait},
		"an old row":         {condition{delta: load{1, 9}, oldestEntry: longAgo, lastWrite: lately}, mergeDelta},
		"an old row, unseen": {condition{delta: load{1, 9}, oldestEntry: longAgo, temporary: true}, rest},
		"a large delta":      {condition{delta: load{1, 1 << 30}, oldestEntry: lately, lastWrite: lately, compactable: 1}, mergeDelta},
		"small objects":      {condition{compactable: 1, rows: 1e6}, compactObjects},
		"still loading":      {condition{rows: 1e6, lastWrite: lately}, wait},
		"loaded":             {condition{rows: 1e6, lastWrite: longAgo}, analyzeRows},
		"a little changed":   {condition{rows: 1e6, analyzedRows: 1e6, changed: 1e4}, rest},
	} {
		require.Equal(t, c.want, policy.nextChore(now, c.condition), name)
	}
}

func TestRoutineCompactionIsCheapAndEnough(t *testing.T) {
	const merges = 5000
	policy := Policy{}.withDefaults()
	var objects []candidate
	var rewritten int64
	for range merges {
		objects = append(objects, candidate{rows: 10, bytes: 100})
		for i := range objects {
			objects[i].place = i
		}
		if places := policy.pick(objects, routine); len(places) > 0 {
			var joined candidate
			for _, place := range slices.Backward(places) {
				joined.rows, joined.bytes = joined.rows+objects[place].rows, joined.bytes+objects[place].bytes
				objects = slices.Delete(objects, place, place+1)
			}
			objects, rewritten = append(objects, joined), rewritten+joined.rows
		}
		require.Less(t, len(objects), 16)
	}
	require.Less(t, rewritten, int64(20*10*merges))
}
