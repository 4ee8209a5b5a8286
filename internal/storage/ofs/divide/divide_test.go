package divide

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/exec/route"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// divided returns the rows of each slot, and the divider that has seen them.
func divided(r *rapid.T, p *Plan, rows [][]types.Value) ([][][]types.Value, *Divider) {
	d, err := New(p)
	require.NoError(r, err)
	shares := make([][][]types.Value, p.Slots)
	emit := func(slot int, b arrow.RecordBatch) error {
		shares[slot] = append(shares[slot], batchtest.Rows(p.Result(), b)...)
		return nil
	}
	for some := range slices.Chunk(rows, 7) {
		require.NoError(r, d.Add(batchtest.Build(p.Types, some...), emit))
	}
	require.NoError(r, d.Flush(emit))
	require.Len(r, slices.Concat(shares...), len(rows))
	return shares, d
}

func TestDividersAgreeOnPartitions(t *testing.T) {
	table := &schema.Relation{}
	for _, typ := range []types.Type{types.Of(types.Int4), types.Of(types.Text), types.Of(types.Date), types.Decimal(9, 2, types.Declared)} {
		table.AddColumn(schema.Column{Name: typ.String(), Type: typ})
	}
	key := func(place int, transform string, width int) schema.PartitionKey {
		return schema.PartitionKey{Column: table.Columns[place].ID, Transform: transform, Width: width}
	}
	keys := []schema.PartitionKey{key(0, "bucket", 4), key(1, "truncate", 1), key(1, "bucket", 2), key(2, "year", 0), key(3, "identity", 0)}
	rapid.Check(t, func(r *rapid.T) {
		table.PartitionBy = rapid.Permutation(keys).Draw(r, "keys")[:rapid.IntRange(1, 3).Draw(r, "levels")]
		layout, err := meta.NewLayout(table)
		require.NoError(r, err)
		p := ByPartition(layout, table.Types(), rapid.IntRange(1, 5).Draw(r, "slots"))
		p.Shared = true
		_, primary := divided(r, p, nil)
		slots := map[string]int{}
		for range 2 {
			shares, node := divided(r, p, batchtest.DrawRows(r, p.Types, 30))
			require.NoError(r, primary.Meet(node.List()))
			for slot, rows := range shares {
				for _, row := range rows {
					var want []types.Value
					for i := range layout.Keys {
						want = append(want, layout.Transform(i, row[layout.Source(i)]))
					}
					label := row[len(row)-1].Int()
					require.Zero(r, layout.ComparePartitions(want, primary.Partition(label)))
					if earlier, met := slots[fmt.Sprint(want)]; met {
						require.Equal(r, earlier, slot)
					}
					if slots[fmt.Sprint(want)] = slot; p.Placing >= 0 && !want[p.Placing].IsNull() {
						require.Equal(r, route.Owners(p.Keys[p.Placing].Width, p.Slots)[want[p.Placing].Int()], slot)
					}
				}
			}
		}
	})
}

func TestRangesFollowOneAnother(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		ts := []types.Type{rapid.SampledFrom([]types.Type{bigint, types.Of(types.Text), types.Of(types.Float8)}).Draw(r, "type")}
		rows := batchtest.DrawRows(r, ts, 40)
		sample := slices.Concat(rows[:len(rows)/2]...)
		p := ByRange(ts, rapid.IntRange(1, 5).Draw(r, "slots"), 0, rapid.Bool().Draw(r, "descending"), sample)
		shares, _ := divided(r, p, rows)
		var earlier []types.Value
		for _, share := range shares {
			values := slices.Concat(share...)
			if len(earlier) > 0 && len(values) > 0 {
				require.Negative(r, p.compare(slices.MaxFunc(earlier, p.compare), slices.MinFunc(values, p.compare)))
			}
			earlier = append(earlier, values...)
		}
	})
}

func TestBadPlansAreRefused(t *testing.T) {
	ts := []types.Type{bigint}
	for _, p := range []*Plan{
		{Types: ts},
		{Types: ts, Slots: 2, Column: 1},
		{Types: ts, Slots: 2, Cuts: []byte{1}},
		{Types: ts, Slots: 2, Keys: []schema.PartitionKey{{Column: 3, Transform: "identity"}}, Placing: -1},
		{Types: ts, Slots: 2, Keys: []schema.PartitionKey{{Transform: "identity"}}},
	} {
		_, err := New(p)
		require.Error(t, err, "%+v", p)
	}
}
