package feed_test

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/feed"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// view is a transaction, and what it must see: for each key, the number that the rest of its row is made of.
type view struct {
	tx   *txn.Txn
	rows map[int64]int64
}

// write sets the rows from first up to end, or deletes them if from is negative.
func (f *fixture) write(v view, first, end, from int64) {
	primary := f.Trees.Tree(f.table, f.table.Primary)
	for key := first; key < end; key++ {
		row := numbered(from + key)
		row[0] = types.NewInt(key)
		before := len(v.rows)
		if from < 0 {
			primary.Delete(v.tx, row[:1], types.Null)
			delete(v.rows, key)
		} else {
			require.NoError(f.t, primary.Put(v.tx, row[:1], row, types.Null))
			v.rows[key] = from + key
		}
		f.Trees.Count(v.tx, f.table.Primary.Tree, int64(len(v.rows)-before))
	}
	v.tx.StartStatement()
}

// matches checks that rows are those of a view, in order. Keys below low may be left out.
func (f *fixture) matches(rows *feed.Rows, scan *plan.Scan, want map[int64]int64, low int64) {
	keys := slices.Sorted(maps.Keys(want))
	needless, _ := slices.BinarySearch(keys, low)
	left := len(keys) - int(rows.Statistics.Rows)
	require.True(f.t, 0 <= left && left <= needless, "%d rows of %d", rows.Statistics.Rows, len(keys))
	keys = keys[left:]
	for reader := rows.Spool.Read(); ; {
		b, err := reader.Next(f.t.Context())
		if errors.Is(err, io.EOF) {
			require.Empty(f.t, keys)
			return
		}
		require.NoError(f.t, err)
		for row := range batch.Rows(rows.Spool.Types(), b) {
			expected := numbered(want[keys[0]])
			expected[0], keys = types.NewInt(keys[0]), keys[1:]
			for i, field := range scan.Fields {
				if row[i] != expected[field-1] {
					f.t.Fatalf("field %d of row %d is %v", field, expected[0].Int(), row[i])
				}
			}
		}
	}
}

func TestScansAgreeWithAModelOfWrites(t *testing.T) {
	const keyRange = 45_000
	for seed := range uint64(2) {
		f, random := newFixture(t, 1<<30), rand.New(rand.NewPCG(seed, 0))
		f.Txns.LimitWrites(2 << 20) // So that the larger commits are loads.
		committed := map[int64]int64{}
		for n := range int64(tableRows) {
			committed[n] = n
		}
		begin := func() view { return view{f.Begin(t), maps.Clone(committed)} }
		change := func(v view) {
			first, count, from := random.Int64N(keyRange), []int64{1, 1, 1, 50, 9000}[random.IntN(5)], random.Int64N(1000)
			if random.IntN(4) == 0 {
				from = -1
			}
			f.write(v, first, first+count, from)
		}
		views, cached := []view{begin(), begin(), begin()}, 0
		checkLast := func() {}
		for range 90 {
			v := &views[random.IntN(len(views))]
			switch random.IntN(10) {
			case 0, 1:
				writer := begin()
				change(writer)
				require.NoError(t, writer.tx.Commit(t.Context()))
				committed = writer.rows
			case 2:
				change(*v)
			case 3, 4, 5:
				v.tx.Rollback()
				*v = begin()
				fallthrough
			default:
				fields := []schema.FieldID{number, digit, name, rare}
				random.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
				scan, low := f.scanOf(fields[:random.IntN(4)]...), int64(0)
				if random.IntN(4) == 0 {
					low = random.Int64N(keyRange)
					bound := &plan.Bound{Value: &plan.Const{Of: bigint, Value: types.NewInt(low)}, Inclusive: true}
					scan.Access = &plan.Access{Index: &plan.Index{Index: f.table.Primary}, Low: bound, Rows: tableRows}
				}
				rows, err := f.scan(t.Context(), v.tx, scan)
				require.NoError(t, err)
				if rows.Cached {
					cached++
				}
				checkLast() // Only now, as a later scan must not spoil the rows of an earlier one.
				want := maps.Clone(v.rows)
				checkLast = func() {
					defer rows.Close()
					f.matches(rows, scan, want, low)
				}
			}
		}
		checkLast()
		require.Greater(t, cached, 2)
	}
}

func TestAWriteSpoilsOnlyItsOwnChunk(t *testing.T) {
	f := newFixture(t, 1<<30)
	whole := f.scanOf(number, name)
	late := f.scanOf(number, name)
	late.Access = &plan.Access{Index: &plan.Index{Index: f.table.Primary}, Low: &plan.Bound{Value: &plan.Const{Of: bigint, Value: types.NewInt(tableRows - 1)}, Inclusive: true}, Rows: tableRows}
	cached := func(tx *txn.Txn, scan *plan.Scan) bool {
		rows, err := f.scan(t.Context(), tx, scan)
		require.NoError(t, err)
		defer rows.Close()
		return rows.Cached
	}
	require.False(t, cached(f.Begin(t), whole))
	_, filled := f.spools.Usage()
	for range 10 {
		writer := view{f.Begin(t), map[int64]int64{0: 0}}
		f.write(writer, 0, 1, 0)
		require.True(t, cached(writer.tx, late))
		require.NoError(t, writer.tx.Commit(t.Context()))
		require.True(t, cached(f.Begin(t), late))
		require.False(t, cached(f.Begin(t), whole))
		require.True(t, cached(f.Begin(t), whole))
	}
	_, disk := f.spools.Usage()
	require.Less(t, disk, 2*filled, "the room of old chunks is used again")
	require.NoError(t, f.Txns.DropStem(tree.Stem(f.table.Primary.Tree)))
	_, disk = f.spools.Usage()
	require.Zero(t, disk, "the chunks go with the table")
}
