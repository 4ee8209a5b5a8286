package node_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func columnsOf(ts ...types.Type) (columns []step.Column) {
	var table schema.Relation
	for i, t := range ts {
		table.AddColumn(schema.Column{Type: t})
		columns = append(columns, step.Column{Field: table.Columns[i].ID, Type: t})
	}
	return columns
}

// roundTrip writes rows, checks the file's metrics, and reads them back from Parquet and from a segment.
func (f *fixture) roundTrip(ts []types.Type, rows [][]types.Value) step.File {
	t, columns := f.t, columnsOf(ts...)
	file := f.write(&step.Step{SQL: "SELECT * FROM input", Inputs: []step.Input{{Name: "input", Spool: f.spool(ts, rows...)}}}, columns...)
	require.EqualValues(t, len(rows), file.Rows)
	for i, c := range columns {
		m, ok := file.Columns[c.Field]
		require.Equal(t, !c.Type.Array && c.Type.Kind != types.Interval, ok, c.Type)
		var nulls int64
		hasNaN := false
		for _, row := range rows {
			switch v := row[i]; {
			case v.IsNull():
				nulls++
			case c.Type.IsFloat() && math.IsNaN(v.Float()):
				hasNaN = true
			case !m.Min.IsNull():
				require.True(t, types.Compare(c.Type, m.Min, v) <= 0 && types.Compare(c.Type, v, m.Max) <= 0, "%v: %v is outside %v", c.Type, v, m)
			}
		}
		if ok {
			require.Equal(t, nulls, m.Nulls, c.Type)
			require.Equal(t, hasNaN, m.HasNaN, c.Type)
		}
	}

	scan := tableOf(columns, f.upload(file))
	f.warm(scan)
	require.Equal(t, node.ScanSource{Segments: 1}, f.source(scan))
	for _, scan := range []step.Scan{cold(scan), scan} {
		got, err := f.try(scan, "SELECT * FROM t", ts...)
		require.NoError(t, err)
		require.Len(t, got, len(rows))
		for i, row := range rows {
			for j := range row {
				require.Equal(t, row[j], got[i][j], "%v in table %d", ts[j], scan.Table)
			}
		}
	}
	return file
}

func TestEveryTypeSurvivesStorage(t *testing.T) {
	f, ts := start(t, ""), batchtest.Types()
	draw := rapid.Custom(func(r *rapid.T) [][]types.Value { return batchtest.DrawRows(r, ts, 20) })
	rows := [][]types.Value{make([]types.Value, len(ts))}
	f.roundTrip(ts, rows)
	for seed := range 30 {
		rows = append(rows, draw.Example(seed)...)
	}
	f.roundTrip(ts, rows)
}

func TestBoundsOfExtremeValues(t *testing.T) {
	f := start(t, "")
	long := strings.Repeat("z", 300)
	cases := []struct {
		kind      types.Kind
		low, high types.Value
		exact     bool
	}{
		{types.Text, types.NewString(""), types.NewString("é"), true},
		{types.Text, types.NewString(long + "a"), types.NewString(long + "b"), false},
		{types.Text, types.NewString("a"), types.NewString(strings.Repeat("\U0010FFFF", 100)), false},
		{types.Text, types.NewString("a"), types.NewString(strings.Repeat("\x7f", 300)), false},
		{types.Bytea, types.NewString("\x00"), types.NewString(strings.Repeat("\xff", 300)), false},
		{types.Numeric, types.NewInt128(-1<<61, 1), types.NewInt128(1<<61, math.MaxUint64), true},
		{types.Float8, types.NewFloat(math.Inf(-1)), types.NewFloat(math.Inf(1)), true},
		{types.Float8, types.NewFloat(1), types.NewFloat(math.NaN()), false},
		{types.Float8, types.NewFloat(0), types.NewFloat(math.Copysign(0, -1)), false},
		{types.Date, types.NewInt(-types.InfiniteDate), types.NewInt(types.InfiniteDate), true},
		{types.Timestamptz, types.NewInt(-types.InfiniteTimestamp), types.NewInt(types.InfiniteTimestamp), true},
		{types.UUID, types.NewInt128(1, 0), types.NewInt128(-1, 0), true},
		{types.Interval, types.NewInterval(types.Span{Months: math.MinInt32, Days: math.MinInt32, Micros: math.MinInt64}),
			types.NewInterval(types.Span{Months: math.MaxInt32, Days: -1, Micros: math.MaxInt64}), false},
	}
	var ts []types.Type
	var low, high []types.Value
	for _, c := range cases {
		ts, low, high = append(ts, types.Of(c.kind)), append(low, c.low), append(high, c.high)
	}
	var rows [][]types.Value
	for range 100 { // Enough for dictionaries and runs.
		rows = append(rows, low, high, high)
	}
	file := f.roundTrip(ts, rows)
	for i, c := range columnsOf(ts...) {
		if cases[i].exact {
			require.Equal(t, step.ColumnMetrics{Min: low[i], Max: high[i]}, file.Columns[c.Field], c.Type)
		}
	}
}

func TestOneRowGroupWithoutBoundsLeavesTheFileWithout(t *testing.T) {
	f := start(t, "")
	columns := columnsOf(types.Of(types.Float8), integer)
	file := f.write(&step.Step{SQL: "SELECT CASE WHEN i = 1 THEN 'NaN'::DOUBLE ELSE i END, CASE WHEN i >= 200000 THEN i END FROM range(300000) r(i)"}, columns...)
	require.Equal(t, step.ColumnMetrics{HasNaN: true}, file.Columns[1])
	require.Equal(t, step.ColumnMetrics{Min: types.NewInt(200000), Max: types.NewInt(299999), Nulls: 200000}, file.Columns[2])
	require.Equal(t, "1", f.answer(cold(tableOf(columns, f.upload(file))), "SELECT count(*) FROM t WHERE f1 > 1e9"))
}

func TestSplitFilesKeepTheirOrder(t *testing.T) {
	f := start(t, "")
	const rows, target = 1_500_000, 400_000
	for partitions, query := range map[int]string{
		1: "SELECT i FROM range(1500000) r(i) ORDER BY i DESC",
		2: "SELECT i, (i % 2 * 10)::INTEGER FROM range(1500000) r(i) ORDER BY i DESC",
	} {
		files, err := f.Write(t.Context(), &step.Step{SQL: query, Ordered: true},
			&step.Write{Columns: writeColumns([]step.Column{key}), Partitioned: partitions > 1, TargetSize: target})
		require.NoError(t, err)
		require.Greater(t, len(files), 10)
		objects := map[int][]step.Object{}
		for _, file := range files {
			require.Less(t, file.Size, int64(2*target))
			objects[file.Partition] = append(objects[file.Partition], f.upload(file))
		}
		require.Len(t, objects, partitions)
		for partition, objects := range objects {
			scan := cold(tableOf([]step.Column{key, address}, objects...))
			query := fmt.Sprintf("SELECT count(*) FROM t WHERE f1 = %d - %d * (%s - %d)",
				rows-partitions+partition/10, partitions, step.ColumnName(address.Field), objects[0].FirstAddress)
			require.Equal(t, fmt.Sprint(rows/partitions), f.answer(scan, query))
		}
	}
}

func TestWritesWithoutRowsOrWithErrorsLeaveNoFile(t *testing.T) {
	f := start(t, "")
	columns := []step.WriteColumn{{Column: key, Name: "k", Required: true}}
	for query, w := range map[string]step.Write{
		"SELECT 1 WHERE false":    {Columns: columns},
		"SELECT 2 WHERE false":    {Columns: columns, TargetSize: 1 << 20},
		"SELECT 1, 1 WHERE false": {Columns: columns, Partitioned: true},
	} {
		files, err := f.Write(t.Context(), &step.Step{SQL: query}, &w)
		require.NoError(t, err)
		require.Empty(t, files)
	}
	for query, code := range map[string]sqlerr.Code{
		"SELECT NULL": sqlerr.NotNullViolation,
		"SELECT CASE WHEN i = 200000 THEN error('TARN22012: late') ELSE i END FROM range(300000) r(i)": sqlerr.DivisionByZero,
	} {
		_, err := f.Write(t.Context(), &step.Step{SQL: query}, &step.Write{Columns: columns, TargetSize: 1000})
		require.True(t, sqlerr.Is(err, code), "%v", err)
	}
	left, err := os.ReadDir(filepath.Join(f.config.Dir, "work", "written"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestColumnNamesAreOnlyText(t *testing.T) {
	f := start(t, "")
	names := []string{"a", "A", `it's "x"; --`, "tarn_partition", "file_row_number", "f1", "c0", "written"}
	columns := columnsOf(slices.Repeat([]types.Type{integer}, len(names))...)
	w := &step.Write{Columns: writeColumns(columns), Partitioned: true}
	for i, name := range names {
		w.Columns[i].Name = name
	}
	files, err := f.Write(t.Context(), &step.Step{SQL: "SELECT 1, 2, 3, 4, 5, 6, 7, 8, -9"}, w)
	require.NoError(t, err)
	require.Equal(t, -9, files[0].Partition)
	f.expect(cold(tableOf(append(columns, address), f.upload(files[0]))), "1:2:3:4:5:6:7:8:1")
}

func TestABackgroundWriteOutlastsAQueryThatNeedsItsMemory(t *testing.T) {
	f := start(t, "", func(c *node.Config) { c.Memory = pool.MinMemory })
	var files []step.File
	ended := make(chan error)
	go func() {
		var err error
		s := &step.Step{SQL: "SELECT count(*) FROM range(30000000) r(i) WHERE hash(i) <> 1", Background: true}
		files, err = f.Write(t.Context(), s, &step.Write{Columns: writeColumns([]step.Column{key})})
		ended <- err
	}()
	for {
		select {
		case err := <-ended:
			require.NoError(t, err)
			require.Equal(t, types.NewInt(30000000), files[0].Columns[key.Field].Min)
			return
		case <-time.After(10 * time.Millisecond):
			require.Equal(t, "1", f.answer(step.Scan{}, "1"))
		}
	}
}
