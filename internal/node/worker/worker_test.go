package worker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/pool/pooltest"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func TestMain(m *testing.M) { pooltest.Main(m) }

const memory = 1 << 30

var (
	bigint = types.Of(types.Int8)
	text   = types.Of(types.Text)
)

// inputOf returns batches as the input named t.
func inputOf(t testing.TB, store *spool.Store, ts []types.Type, batches ...arrow.RecordBatch) []step.Input {
	s := store.New(ts)
	t.Cleanup(s.Close)
	for _, b := range batches {
		require.NoError(t, s.Append(b))
	}
	s.Finish(nil)
	return []step.Input{{Name: "t", Spool: s}}
}

func newStore(t testing.TB) *spool.Store {
	store, err := spool.NewStore(t.TempDir(), 64<<20, 1<<30)
	require.NoError(t, err)
	return store
}

// numbered returns batches of n and a text that is short, long or NULL in turn.
func numbered(batches, rows int) (ts []types.Type, all []arrow.RecordBatch) {
	ts = []types.Type{bigint, text}
	builder := batch.NewBuilder(ts)
	for n := range batches * rows {
		label := [...]types.Value{types.NewString(fmt.Sprint(n)), types.NewString(fmt.Sprint("a long label for ", n)), types.Null}[n%3]
		if builder.AppendRow([]types.Value{types.NewInt(int64(n)), label}); builder.Len() == rows {
			all = append(all, builder.Finish())
		}
	}
	return ts, all
}

func TestValuesCrossUnchanged(t *testing.T) {
	p, store := pooltest.New(t, memory), newStore(t)
	rapid.Check(t, func(r *rapid.T) {
		ts := rapid.SliceOfN(rapid.SampledFrom(batchtest.Types()), 1, 8).Draw(r, "types")
		first, second := batchtest.DrawRows(r, ts, 20), batchtest.DrawRows(r, ts, 20)
		inputs := inputOf(t, store, ts, batchtest.Build(ts, first...), batchtest.Build(ts, second...))
		rows, err := p.Rows(&pool.Task{SQL: "FROM t", Inputs: inputs, Result: ts, Ordered: true})
		require.NoError(r, err)
		require.Equal(r, append(first, second...), rows)
	})
}

// A round trip alone would pass if both directions made the same mistake.
func TestEngineReadsValuesAsWeMeanThem(t *testing.T) {
	p, store := pooltest.New(t, memory), newStore(t)
	for _, c := range []struct {
		typ  types.Type
		text string
	}{
		{types.Of(types.UUID), "f0e1d2c3-0000-4000-8000-0123456789ab"},
		{types.Decimal(4, 2, types.Declared), "-12.34"},
		{types.Decimal(9, 2, types.Declared), "-1234567.89"},
		{types.Decimal(30, 2, types.Declared), "-1234567890123456789012345678.90"},
		{types.Of(types.Date), "-infinity"},
		{types.Of(types.Timestamp), "2024-02-29 01:02:03.000004"},
		{types.Of(types.Interval), "2 years 3 days 00:00:00.000004"},
		{text, "twelve bytes"},
		{text, "thirteen byte"},
	} {
		value, err := types.ParseText(c.typ, c.text, &types.Env{Zone: time.UTC})
		require.NoError(t, err)
		ts := []types.Type{c.typ}
		sql := fmt.Sprintf("SELECT c0::VARCHAR FROM t WHERE c0 = '%s'", c.text)
		require.Equal(t, c.text, p.Value(types.Text, pool.Task{SQL: sql, Inputs: inputOf(t, store, ts, batchtest.Build(ts, []types.Value{value}))}).Str())
	}
}

func TestLargeInputIsReadFromDiskRepeatedlyAndInOrder(t *testing.T) {
	p := pooltest.New(t, memory)
	ts, batches := numbered(20, 5001)
	inputs := inputOf(t, newStore(t), ts, batches...)
	require.EqualValues(t, 100_020*2/3, p.Value(types.Int8, pool.Task{SQL: "SELECT count(*) FROM t a JOIN t b USING (c1)", Inputs: inputs}).Int())
	require.EqualValues(t, 100_020, p.Value(types.Int8, pool.Task{SQL: "SELECT count(*) FROM t", Inputs: inputs}).Int())
	rows, err := p.Rows(&pool.Task{SQL: "FROM t", Inputs: inputs, Result: ts, Ordered: true})
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(batchtest.Rows(ts, batches...), rows, slices.Equal))
}

func TestRowsWithoutColumns(t *testing.T) {
	inputs := inputOf(t, newStore(t), nil, batchtest.Build(nil, nil, nil, nil))
	rows, err := pooltest.New(t, memory).Rows(&pool.Task{SQL: "SELECT 1 FROM t", Inputs: inputs})
	require.NoError(t, err)
	require.Len(t, rows, 3)
}

func TestComputedVectorsAreRead(t *testing.T) {
	rows, err := pooltest.New(t, memory).Rows(&pool.Task{
		SQL:    "SELECT 'a constant string', ['x', NULL], CASE WHEN i % 2 = 0 THEN range(i, i + 2) END FROM range(5000) t(i) WHERE i % 7 > 0 ORDER BY i DESC",
		Result: []types.Type{text, text.ArrayOf(), bigint.ArrayOf()}, Ordered: true,
	})
	require.NoError(t, err)
	constant, list := types.NewString("a constant string"), batchtest.Array(types.NewString("x"), types.Null)
	require.Equal(t, [][]types.Value{
		{constant, list, types.NewArray([]types.Value{types.NewInt(2), types.NewInt(3)})},
		{constant, list, types.Null},
	}, rows[len(rows)-2:])
}

func TestOrderSurvivesParallelSortingAndStreaming(t *testing.T) {
	p := pooltest.New(t, memory)
	const count = 300_000
	ts := []types.Type{bigint, bigint}
	for _, sql := range []string{
		"SELECT i AS same, i AS same FROM range(300000) t(i) GROUP BY i ORDER BY -i",
		"WITH t AS (FROM range(150000) UNION FROM range(300000)) SELECT range, 0::BIGINT FROM t ORDER BY 1 DESC",
	} {
		rows, err := p.Rows(&pool.Task{SQL: sql, Result: ts, Ordered: true})
		require.NoError(t, err)
		require.Len(t, rows, count)
		require.True(t, slices.IsSortedFunc(rows, func(a, b []types.Value) int { return int(b[0].Int() - a[0].Int()) }))
	}
}

func TestWideChunksAreSplit(t *testing.T) {
	var rows int64
	task := &pool.Task{SQL: "SELECT repeat('x', 100000 + i) FROM range(400) t(i)", Result: []types.Type{text}}
	require.NoError(t, pooltest.New(t, memory).Run(t.Context(), task, func(b arrow.RecordBatch) error {
		require.Less(t, batch.Size(b), int64(10<<20))
		rows += b.NumRows()
		return nil
	}))
	require.EqualValues(t, 400, rows)
}

func TestFirstRowsDoNotWaitForTheRest(t *testing.T) {
	p := pooltest.New(t, memory)
	enough := errors.New("enough")
	for _, sql := range []string{"FROM range(1000000000000)", "FROM range(1000000000000) t(i) WHERE hash(i) % 100 = 0"} {
		for _, ordered := range []bool{false, true} {
			err := p.Run(t.Context(), &pool.Task{SQL: sql, Result: []types.Type{bigint}, Ordered: ordered}, func(arrow.RecordBatch) error { return enough })
			require.ErrorIs(t, err, enough)
		}
	}
}

func TestTimeZoneIsTheTasks(t *testing.T) {
	p := pooltest.New(t, memory)
	for name, hour := range map[string]int64{"Asia/Tokyo": 21, "UTC": 12, "America/New_York": 7} {
		zone, err := types.LoadZone(name)
		require.NoError(t, err)
		require.Equal(t, hour, p.Value(types.Int8, pool.Task{SQL: "SELECT hour(TIMESTAMPTZ '2024-01-01 12:00:00+00')", Env: types.Env{Zone: zone}}).Int())
	}
}

func TestResultMustHaveThePlannedTypes(t *testing.T) {
	p := pooltest.New(t, memory)
	for sql, detail := range map[string]string{"SELECT 1.5": "is DECIMAL(2,1)", "SELECT [1::BIGINT]": "is BIGINT[]", "SELECT 1, 2": "gives 2 columns"} {
		_, err := p.Rows(&pool.Task{SQL: sql, Result: []types.Type{bigint}})
		require.Equal(t, sqlerr.InternalError, sqlerr.From(err).Code)
		require.Contains(t, sqlerr.From(err).Detail, detail)
	}
}

func TestEngineStaysInItsFolders(t *testing.T) {
	p := pooltest.New(t, memory)
	outside := filepath.Join(t.TempDir(), "outside")
	for _, path := range []string{outside, filepath.Join(p.Dir, "inside")} {
		require.NoError(t, os.WriteFile(path, []byte("words"), 0o600))
	}
	require.Equal(t, "words", p.Value(types.Text, pool.Task{SQL: "SELECT content FROM read_text('inside')"}).Str())
	for _, sql := range []string{"FROM read_text('" + outside + "')", "COPY (SELECT 1) TO '" + outside + "'"} {
		_, err := p.Rows(&pool.Task{SQL: sql})
		require.Equal(t, sqlerr.InsufficientPrivilege, sqlerr.From(err).Code)
	}
	_, err := p.Rows(&pool.Task{SQL: "SET autoload_known_extensions = true"})
	require.Error(t, err)
	require.False(t, p.Value(types.Bool, pool.Task{SQL: "SELECT current_setting('autoload_known_extensions')"}).Bool())
}

func TestFilesAreWrittenAttachedAndDetached(t *testing.T) {
	p := pooltest.New(t, memory)
	build := func(rows int) {
		require.EqualValues(t, rows, p.Value(types.Int8, pool.Task{
			Setup: []string{"ATTACH 'new' AS new"}, SQL: fmt.Sprintf("CREATE TABLE new.t AS FROM range(%d)", rows), Cleanup: []string{"DETACH new"},
		}).Int())
		require.NoError(t, os.Rename(filepath.Join(p.Dir, "new"), filepath.Join(p.Dir, "segment")))
	}
	count := pool.Task{Attach: map[string]string{"s": "segment"}, SQL: "SELECT count(*) FROM s.t"}
	build(3)
	require.EqualValues(t, 3, p.Value(types.Int8, count).Int())
	build(4)
	require.EqualValues(t, 3, p.Value(types.Int8, count).Int(), "the old file stays attached")
	p.Detach("s")
	require.EqualValues(t, 4, p.Value(types.Int8, count).Int())
}

func TestCleanupRunsAfterAFailure(t *testing.T) {
	p := pooltest.New(t, memory)
	for range 2 {
		_, err := p.Rows(&pool.Task{Setup: []string{"CREATE TEMP TABLE x (i INT)"}, SQL: "SELECT 1 // 0", Cleanup: []string{"DROP TABLE x"}})
		require.Equal(t, sqlerr.DivisionByZero, sqlerr.From(err).Code)
	}
}

func TestUnreadableFiles(t *testing.T) {
	p := pooltest.New(t, memory)
	const rows = "SELECT hash(i)::VARCHAR h FROM range(50000) t(i)"
	p.Value(types.Int8, pool.Task{SQL: "COPY (" + rows + ") TO 'good.parquet' (COMPRESSION zstd)"})
	p.Value(types.Int8, pool.Task{Setup: []string{"ATTACH 'good.db' AS new"}, SQL: "CREATE TABLE new.t AS " + rows, Cleanup: []string{"DETACH new"}})
	damages := map[string]func(data []byte) []byte{
		"empty": func([]byte) []byte { return nil },
		"cut":   func(data []byte) []byte { return data[:len(data)/2] },
		"tail":  func(data []byte) []byte { clear(data[len(data)/2 : len(data)-8]); return data },
	}
	for extension, read := range map[string]func(name string) *pool.Task{
		".parquet": func(name string) *pool.Task {
			return &pool.Task{SQL: "SELECT max(h || '') FROM read_parquet('" + name + "')"}
		},
		".db": func(name string) *pool.Task {
			return &pool.Task{Attach: map[string]string{"s": name}, SQL: "SELECT max(h || '') FROM s.t"}
		},
	} {
		_, err := p.Rows(read("missing" + extension))
		require.Equal(t, &sqlerr.Error{Code: sqlerr.IOError, Message: "a data file could not be read or written"}, err)
		for name, damage := range damages {
			data, err := os.ReadFile(filepath.Join(p.Dir, "good"+extension))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(p.Dir, name+extension), damage(data), 0o600))
			_, err = p.Rows(read(name + extension))
			require.Equal(t, &sqlerr.Error{Code: sqlerr.DataCorrupted, Message: "a data file is damaged"}, err, name+extension)
		}
	}
}

func TestDeepExpressions(t *testing.T) {
	p := pooltest.New(t, memory)
	chain := func(term string, n int) string {
		return "SELECT i" + strings.Repeat(term, n) + " FROM range(1, 2) t(i)"
	}
	require.EqualValues(t, 601, p.Value(types.Int8, pool.Task{SQL: chain(" + i", 600)}).Int())
	require.True(t, p.Value(types.Bool, pool.Task{SQL: chain(" > 0 OR i", 10_000)}).Bool())
	for _, sql := range []string{chain(" + i", 10_000), "SELECT " + strings.Repeat("abs(", 10_000) + "1" + strings.Repeat(")", 10_000)} {
		_, err := p.Rows(&pool.Task{SQL: sql})
		require.Equal(t, sqlerr.StatementTooComplex, sqlerr.From(err).Code)
	}
}

func BenchmarkSmallestTask(b *testing.B) {
	p := pooltest.New(b, memory)
	for b.Loop() {
		p.Value(types.Int4, pool.Task{SQL: "SELECT 1"})
	}
}

func BenchmarkInput(b *testing.B) {
	p := pooltest.New(b, memory)
	ts, batches := numbered(100, 20_000)
	task := pool.Task{SQL: "SELECT count(c1) + max(c0) FROM t", Inputs: inputOf(b, newStore(b), ts, batches...)}
	for b.Loop() {
		p.Value(types.Int8, task)
	}
	b.ReportMetric(2e6*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkResult(b *testing.B) {
	p := pooltest.New(b, memory)
	task := &pool.Task{SQL: "SELECT i, i * 2, 'some text' FROM range(2000000) t(i)", Result: []types.Type{bigint, bigint, text}}
	for b.Loop() {
		require.NoError(b, p.Run(b.Context(), task, func(arrow.RecordBatch) error { return nil }))
	}
	b.ReportMetric(2e6*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
}
