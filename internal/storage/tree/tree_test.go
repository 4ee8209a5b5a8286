package tree_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/storage/tree/treetest"
	"github.com/tarn-db/tarn/internal/txn"
)

var bigint, text = types.Of(types.Int8), types.Of(types.Text)

func numbered(n int64) []types.Value {
	return []types.Value{types.NewInt(n), types.NewInt(n % 10), types.NewString(fmt.Sprint("row ", n/4))}
}

// spell tells apart values that are equal but not the same, such as 0 and -0.
func spell(t types.Type, v types.Value) string {
	if v.IsNull() {
		return "NULL"
	}
	return fmt.Sprintf("%x", types.AppendBinary(nil, t, v))
}

func readAll(t require.TestingT, r *tree.Reader, from txn.Reader, s tree.Span) (rows [][]types.Value) {
	require.NoError(t, r.Read(from, s, func(row []types.Value) (bool, error) {
		rows = append(rows, slices.Clone(row))
		return true, nil
	}))
	return rows
}

// model is a random index, and the rows that it should hold: each with its id after its columns.
type model struct {
	table *schema.Relation
	index *schema.Index
	tree  *tree.Tree
	rows  [][]types.Value
}

func drawIndex(r *rapid.T, t *schema.Relation, id schema.ID) *schema.Index {
	index := &schema.Index{Tree: id, Unique: rapid.Bool().Draw(r, "unique"), NullsNotDistinct: rapid.Bool().Draw(r, "not distinct")}
	columns, count := rapid.Permutation(t.Columns).Draw(r, "columns"), rapid.IntRange(1, 3).Draw(r, "keys")
	for i, c := range columns[:count] {
		index.Keys = append(index.Keys, schema.IndexKey{Column: c.ID, Type: c.Type, Descending: rapid.Bool().Draw(r, "descending"), NullsFirst: rapid.Bool().Draw(r, "first")})
		if rapid.Bool().Draw(r, "hashed") {
			index.Hashed = append(index.Hashed, i)
		}
	}
	for _, c := range columns[count:] {
		index.Include = append(index.Include, c.ID)
	}
	return index
}

func drawModel(r *rapid.T, s *treetest.System, tx *txn.Txn) *model {
	t := treetest.Table(1, treetest.DrawType(r), treetest.DrawType(r), treetest.DrawType(r), treetest.DrawType(r))
	m := &model{table: t, index: drawIndex(r, t, 2)}
	switch rapid.SampledFrom([]string{"primary", "secondary", "on OFS"}).Draw(r, "kind") {
	case "primary":
		t.Primary = m.index
	case "secondary":
		t.Primary.Unique = false
	default:
		t.Primary = nil
	}
	m.tree = s.Trees.Tree(t, m.index)
	for n := range rapid.Int64Range(1, 30).Draw(r, "rows") {
		var row []types.Value
		for i, c := range t.Columns {
			if row = append(row, treetest.DrawValue(r, c.Type)); len(m.rows) > 0 && rapid.Bool().Draw(r, "repeat") {
				row[i] = rapid.SampledFrom(m.rows).Draw(r, "like")[i]
			}
		}
		values := m.keys(row)
		if m.index.Unique && (m.index.NullsNotDistinct || !slices.ContainsFunc(values, types.Value.IsNull)) && len(m.within(tree.Span{Prefix: values})) > 0 {
			continue
		}
		id := types.NewInt(n * 100)
		if t.InBFS() {
			var err error
			id, err = s.Trees.Tree(t, t.Primary).NewID(treetest.Keys(t, t.Primary, row))
			require.NoError(r, err)
		}
		require.NoError(r, m.tree.Put(tx, values, row, id))
		if n%5 == 4 {
			m.tree.Delete(tx, values, id)
		} else {
			m.rows = append(m.rows, append(row, id))
		}
	}
	return m
}

func (m *model) keys(row []types.Value) []types.Value { return treetest.Keys(m.table, m.index, row) }

// compare orders two lists of keys by as many as b has.
func (m *model) compare(a, b []types.Value) int {
	for i, key := range m.index.Keys[:len(b)] {
		if c := treetest.Compare(key.Type, a[i], b[i], key.Descending, key.NullsFirst); c != 0 {
			return c
		}
	}
	return 0
}

func (m *model) within(s tree.Span) [][]types.Value {
	return slices.DeleteFunc(slices.Clone(m.rows), func(row []types.Value) bool {
		beyond := func(limit *tree.Limit, side int) bool {
			if limit == nil {
				return false
			}
			v := m.keys(row)[len(s.Prefix)]
			if v.IsNull() || limit.Value.IsNull() {
				return true
			}
			c := types.Compare(m.index.Keys[len(s.Prefix)].Type, v, limit.Value)
			return c == side || c == 0 && !limit.Inclusive
		}
		return m.compare(m.keys(row), s.Prefix) != 0 || beyond(s.Low, -1) || beyond(s.High, 1)
	})
}

func (m *model) spell(rows ...[]types.Value) (spelled []string) {
	for _, row := range rows {
		var line strings.Builder
		for i, t := range append(m.table.Types(), m.table.RowIDType()) {
			line.WriteString(spell(t, row[i]) + " ")
		}
		spelled = append(spelled, line.String())
	}
	return spelled
}

func (m *model) reader() *tree.Reader {
	return m.tree.Reader(append(treetest.Fields(m.table), schema.RowIDField))
}

func TestSpansGiveTheRowsOfAModel(t *testing.T) {
	s := treetest.Open(t, vfs.NewMem())
	rapid.Check(t, func(r *rapid.T) {
		tx := s.Txns.Begin(txn.ReadCommitted)
		defer tx.Rollback()
		tx.StartStatement()
		m := drawModel(r, s, tx)
		reader, someKeys := m.reader(), func() []types.Value { return m.keys(rapid.SampledFrom(m.rows).Draw(r, "row")) }
		for range 20 {
			span := tree.Span{Prefix: someKeys()[:rapid.IntRange(0, len(m.index.Keys)).Draw(r, "prefix")], Reverse: rapid.Bool().Draw(r, "reverse")}
			if len(span.Prefix) < len(m.index.Keys) {
				m.checkSkipping(r, tx, span)
				for _, limit := range []**tree.Limit{&span.Low, &span.High} {
					if rapid.Bool().Draw(r, "limited") {
						*limit = &tree.Limit{Value: someKeys()[len(span.Prefix)], Inclusive: rapid.Bool().Draw(r, "inclusive")}
					}
				}
			}
			got := readAll(r, reader, tx, span)
			require.ElementsMatch(r, m.spell(m.within(span)...), m.spell(got...))
			if span.Reverse {
				slices.Reverse(got)
			}
			require.True(r, slices.IsSortedFunc(got, func(a, b []types.Value) int { return m.compare(m.keys(a), m.keys(b)) }))
		}
		for _, row := range m.rows {
			if id := row[len(row)-1]; m.index == m.table.Primary {
				got, found, err := reader.Fetch(tx, id)
				require.True(r, found, err)
				require.Equal(r, m.spell(row), m.spell(got))
				require.Equal(r, tree.RowKey(m.table, id), m.tree.Key(m.keys(row), id))
			}
		}
		columns, err := m.readColumns(tx)
		require.NoError(r, err)
		require.ElementsMatch(r, m.spell(m.rows...), m.spell(columns...))
	})
}

// readColumns reads every row by way of vectors.
func (m *model) readColumns(from txn.Reader) (rows [][]types.Value, err error) {
	var vectors []batch.Vector
	for _, t := range append(m.table.Types(), m.table.RowIDType()) {
		vectors = append(vectors, batch.NewVector(t))
	}
	reader := m.reader()
	whole, _ := reader.Range(tree.Span{})
	err = from.Range(whole, func(key bfs.Key, value []byte) (bool, error) { return true, reader.AppendTo(vectors, key, value) })
	for i := 0; err == nil && i < vectors[0].Rows; i++ {
		rows = append(rows, nil)
		for _, v := range vectors {
			rows[i] = append(rows[i], v.Reader()(i))
		}
	}
	return rows, err
}

// checkSkipping walks the distinct values of the key after a prefix.
func (m *model) checkSkipping(r *rapid.T, tx *txn.Txn, s tree.Span) {
	place, reader := len(s.Prefix), m.reader()
	var want, got []string
	for _, row := range readAll(r, reader, tx, s) {
		want = append(want, string(keys.Append(nil, m.index.Keys[place].Type, m.keys(row)[place], keys.Order{})))
	}
	for after := (*types.Value)(nil); len(got) <= len(want); {
		v, found, err := reader.NextPrefix(tx, s.Prefix, after, s.Reverse)
		require.NoError(r, err)
		if !found {
			break
		}
		got, after = append(got, string(keys.Append(nil, m.index.Keys[place].Type, v, keys.Order{}))), &v
	}
	require.Equal(r, slices.Compact(want), got)
}

func TestDamagedEntriesAreReportedAsSuch(t *testing.T) {
	s, reported := treetest.Open(t, vfs.NewMem()), 0
	damage := func(r *rapid.T, data []byte) []byte {
		at := rapid.IntRange(0, len(data)).Draw(r, "at")
		end := min(len(data), at+rapid.SampledFrom([]int{0, 1, 1, 2, 1000}).Draw(r, "cut"))
		return slices.Concat(data[:at], rapid.SliceOfN(rapid.Byte(), 0, 2).Draw(r, "noise"), data[end:])
	}
	rapid.Check(t, func(r *rapid.T) {
		tx := s.Txns.Begin(txn.ReadCommitted)
		defer tx.Rollback()
		tx.StartStatement()
		m := drawModel(r, s, tx)
		stem := tree.Stem(m.index.Tree)
		for _, row := range slices.Repeat(m.rows, 4) {
			key, intact := m.tree.Key(m.keys(row), row[len(row)-1]), tx.Savepoint()
			value, _, err := tx.Get(key)
			require.NoError(r, err)
			if rapid.Bool().Draw(r, "in the key") {
				key = slices.Concat(stem, damage(r, key[len(stem):len(key)-2]), key[len(key)-2:])
			} else {
				value = append([]byte{}, damage(r, value)...)
			}
			tx.Put(key, value)
			_, inColumns := m.readColumns(tx)
			err = m.reader().Read(tx, tree.Span{}, func([]types.Value) (bool, error) { return true, nil })
			if require.Equal(r, err, inColumns); err != nil {
				require.True(r, sqlerr.Is(err, sqlerr.DataCorrupted), err)
				reported++
			}
			tx.RollbackTo(intact)
		}
	})
	require.Positive(t, reported)
}

func TestTheStoredFormatIsFrozen(t *testing.T) {
	s, table := treetest.Open(t, vfs.NewMem()), treetest.Table(1, bigint, bigint, text, text, text)
	tx := s.Begin(t)
	id, err := s.Insert(tx, table, []types.Value{types.NewInt(1000), types.NewInt(-129), types.Null, types.NewString("ab"), types.Null})
	require.NoError(t, err)
	require.Equal(t, "8203e86e53", fmt.Sprintf("%x", id.Str()))
	value, _, err := tx.Get(tree.RowKey(table, id))
	require.NoError(t, err)
	require.Equal(t, "0404"+"00020204"+"7fff"+"6162", fmt.Sprintf("%x", value))

	tx.Put(tree.RowKey(table, id), []byte{2 << 2, 0})
	_, _, err = s.Trees.Tree(table, table.Primary).Reader(nil).Fetch(tx, id)
	require.ErrorContains(t, err, "has format 2")
}

func TestRowsSurviveChangesOfColumns(t *testing.T) {
	s, table := treetest.Open(t, vfs.NewMem()), treetest.Table(1, types.Of(types.Int2), types.Of(types.Int2), text, types.Type{Kind: types.Varchar, Length: 3})
	s.Fill(t, table, 7, 8, func(n int64) []types.Value { return append(numbered(n), types.NewString("abc")) })
	table.Columns = slices.Delete(table.Columns, 2, 3)
	table.Columns[0].Type, table.Primary.Keys[0].Type, table.Columns[1].Type, table.Columns[2].Type = bigint, bigint, bigint, text
	table.AddColumn(schema.Column{Type: text})
	seven := types.NewInt(7)
	require.Equal(t, [][]types.Value{{seven, seven, types.NewString("abc"), types.Null}},
		readAll(t, s.Trees.Tree(table, table.Primary).Reader(treetest.Fields(table)), s.Begin(t), tree.Span{Prefix: []types.Value{seven}}))
}

func TestLongValuesAndKeys(t *testing.T) {
	s, table := treetest.Open(t, vfs.NewMem()), treetest.Table(1, text, text, bigint)
	tx, reader := s.Begin(t), s.Trees.Tree(table, table.Primary).Reader(treetest.Fields(table))
	for _, size := range []int{254, 255, 256, 65534, 65535, 65536, 2 << 20} {
		row := []types.Value{types.NewString("key"), types.NewString(strings.Repeat("x", size)), types.NewInt(1)}
		_, err := s.Insert(tx, table, row)
		require.NoError(t, err)
		require.Equal(t, [][]types.Value{row}, readAll(t, reader, tx, tree.Span{}))
	}
	_, err := s.Insert(tx, table, []types.Value{types.NewString(strings.Repeat("x", tree.MaxKeyBytes)), types.Null, types.Null})
	require.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), err)
}

func TestRowsWithoutKeysKeepTheirOrderAndSpreadEvenly(t *testing.T) {
	s, table := treetest.Open(t, vfs.NewMem()), treetest.Table(1, bigint, bigint, text)
	table.Primary = &schema.Index{Tree: 1}
	s.Fill(t, table, 0, 400, numbered)
	require.NoError(t, s.Trees.Close())
	s.OpenTrees(t)
	s.Fill(t, table, 400, 800, numbered)
	rows := readAll(t, s.Trees.Tree(table, table.Primary).Reader([]schema.FieldID{1, schema.RowIDField}), s.Begin(t), tree.Span{})
	var counts [keys.AMPs]int
	for i, row := range rows {
		require.EqualValues(t, i, row[0].Int())
		counts[tree.RowKey(table, row[1]).AMP(keys.AMPs)]++
	}
	for _, count := range counts {
		require.InDelta(t, 800/keys.AMPs, count, 5)
	}
}

// pointReads returns a read of one row through its tree, and the Get beneath it.
func pointReads(t testing.TB) (read, get func()) {
	s, table := treetest.Open(t, vfs.NewMem()), treetest.Table(1, bigint, bigint, text)
	s.Fill(t, table, 0, 1000, numbered)
	entries, tx, span := s.Trees.Tree(table, table.Primary), s.Begin(t), tree.Span{Prefix: []types.Value{types.NewInt(500)}}
	reader, key := entries.Reader(treetest.Fields(table)), entries.Key(span.Prefix, types.Null)
	require.Equal(t, [][]types.Value{numbered(500)}, readAll(t, reader, tx, span))
	return func() { _ = reader.Read(tx, span, func([]types.Value) (bool, error) { return true, nil }) }, func() { _, _, _ = tx.Get(key) }
}

func TestAPointReadAllocatesNoMoreThanItsGet(t *testing.T) {
	read, get := pointReads(t)
	require.LessOrEqual(t, testing.AllocsPerRun(1000, read), testing.AllocsPerRun(1000, get))
}

func BenchmarkPointRead(b *testing.B) {
	read, get := pointReads(b)
	for name, do := range map[string]func(){"read": read, "get": get} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				do()
			}
		})
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, 5*time.Millisecond)
}

func TestStatisticsFollowTransactionsAndRestarts(t *testing.T) {
	s, table := treetest.Open(t, vfs.NewMem()), treetest.Table(1, bigint, bigint, text)
	s.Fill(t, table, 0, 100, numbered)
	tx := s.Begin(t)
	_, err := s.Insert(tx, table, numbered(100))
	require.NoError(t, err)
	require.NoError(t, s.Trees.Analyze(t.Context(), tx, table))
	require.EqualValues(t, 101, s.Trees.Statistics(table).Rows)
	tx.Rollback()
	require.NoError(t, s.Trees.Close())
	s.OpenTrees(t)
	statistics := s.Trees.Statistics(table)
	require.EqualValues(t, 100, statistics.Rows)
	require.EqualValues(t, 10, statistics.Columns[2].Distinct)

	const many = 100_000 // More than a sample.
	s.Fill(t, table, 100, many, numbered)
	require.NoError(t, s.Trees.Analyze(t.Context(), s.Begin(t), table))
	require.EqualValues(t, many, s.Trees.Statistics(table).Rows)
	require.InEpsilon(t, many/4, s.Trees.Statistics(table).Columns[3].Distinct, 0.25)
}

func TestMuchChangeBringsASurvey(t *testing.T) {
	s, table := treetest.Open(t, vfs.NewMem()), treetest.Table(1, bigint, bigint, text)
	s.Fill(t, table, 0, 2000, numbered)
	eventually(t, func() bool { return s.Trees.Statistics(table).Columns[3].Distinct == 500 })
}

func TestACountHealsAfterACrash(t *testing.T) {
	files := vfs.NewCrashableMem()
	s, table := treetest.Open(t, files), treetest.Table(1, bigint, bigint, text)
	s.Fill(t, table, 0, 50, numbered)
	require.NoError(t, s.Txns.Update(t.Context(), func(tx *txn.Txn) error {
		s.Trees.Count(tx, table.Primary.Tree, -20) // Whatever is saved is now wrong.
		return nil
	}))
	s = treetest.Open(t, files.CrashClone(vfs.CrashCloneCfg{}))
	eventually(t, func() bool { return s.Trees.Statistics(table).Rows == 50 })
}

func TestRetiredTreesGoOnceNobodyCanReadThem(t *testing.T) {
	files := vfs.NewCrashableMem()
	s, table, spared := treetest.Open(t, files), treetest.Table(1, bigint, bigint, text), treetest.Table(2, bigint, bigint, text)
	count := func(from txn.Reader, table *schema.Relation) (rows int) {
		stem := tree.Stem(table.Primary.Tree)
		require.NoError(t, from.Range(bfs.Range{Low: stem, High: stem.PrefixEnd()}, func(bfs.Key, []byte) (bool, error) {
			rows++
			return true, nil
		}))
		return rows
	}
	s.Fill(t, table, 0, 10, numbered)
	s.Fill(t, spared, 0, 10, numbered)
	undone := s.Begin(t)
	s.Trees.Retire(undone, spared.Primary.Tree)
	undone.Rollback()
	old := s.Begin(t)
	require.NoError(t, s.Txns.Update(t.Context(), func(tx *txn.Txn) error {
		s.Trees.Retire(tx, table.Primary.Tree)
		return nil
	}))
	time.Sleep(50 * time.Millisecond) // Several rounds of background work.
	require.Equal(t, 10, count(old, table))
	restarted := treetest.Open(t, files.CrashClone(vfs.CrashCloneCfg{}))
	old.Rollback()
	for _, s := range []*treetest.System{s, restarted} {
		eventually(t, func() bool {
			tx := s.Begin(t)
			defer tx.Rollback()
			return count(tx, table) == 0
		})
		require.Equal(t, 10, count(s.Begin(t), spared))
	}
}
