package feed_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/feed"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree/treetest"
	"github.com/tarn-db/tarn/internal/txn"
)

const tableRows = 20_000

// The fields of the table.
const (
	number schema.FieldID = iota + 1
	digit
	name
	rare
)

var bigint = types.Of(types.Int8)

func numbered(n int64) []types.Value {
	row := []types.Value{types.NewInt(n), types.NewInt(n % 10), types.NewString(fmt.Sprint("row ", n)), types.NewBool(n%100 == 0)}
	if n%7 == 3 {
		row[name-1] = types.Null
	}
	return row
}

type fixture struct {
	*treetest.System
	t      *testing.T
	table  *schema.Relation
	spools *spool.Store
	feeder *feed.Feeder
}

// newFixture returns a filled table, and a feeder that must leave nothing behind.
func newFixture(t *testing.T, quota int64) *fixture {
	f := &fixture{System: treetest.Open(t, vfs.NewMem()), t: t, table: treetest.Table(1, bigint, bigint, types.Of(types.Text), types.Of(types.Bool))}
	f.table.Indexes = []schema.Index{{Tree: 2, Keys: []schema.IndexKey{{Column: digit, Type: bigint}}}}
	f.Fill(t, f.table, 0, tableRows, numbered)
	var err error
	f.spools, err = spool.NewStore(t.TempDir(), 64<<10, quota)
	require.NoError(t, err)
	f.feeder = feed.New(f.Txns, f.Trees, f.spools, 64<<20)
	t.Cleanup(func() {
		f.feeder.Close()
		memory, disk := f.spools.Usage()
		require.Zero(t, memory+disk)
	})
	return f
}

func (f *fixture) scanOf(fields ...schema.FieldID) *plan.Scan {
	scan := &plan.Scan{Table: f.table, Fields: fields}
	for _, field := range fields {
		scan.Columns = append(scan.Columns, &plan.Column{Of: f.table.Columns[field-1].Type})
	}
	return scan
}

func (f *fixture) scan(ctx context.Context, tx *txn.Txn, scan *plan.Scan) (*feed.Rows, error) {
	return f.feeder.Scan(&rowexec.Run{Ctx: ctx, Txn: tx, Env: &types.Env{}}, scan)
}

// expect scans, and checks that the rows are those of the numbers from first up to end by step.
func (f *fixture) expect(tx *txn.Txn, scan *plan.Scan, first, end, step int64) *feed.Rows {
	f.t.Helper()
	rows, err := f.scan(f.t.Context(), tx, scan)
	require.NoError(f.t, err)
	defer rows.Close()
	require.NoError(f.t, check(rows, scan, first, end, step))
	return rows
}

func check(rows *feed.Rows, scan *plan.Scan, n, end, step int64) error {
	for reader := rows.Spool.Read(); ; {
		b, err := reader.Next(context.Background())
		if errors.Is(err, io.EOF) && n == end {
			return nil
		} else if err != nil {
			return fmt.Errorf("at %d: %w", n, err)
		}
		for row := range batch.Rows(rows.Spool.Types(), b) {
			for i, field := range scan.Fields {
				if row[i] != numbered(n)[field-1] {
					return fmt.Errorf("field %d of row %d is %v", field, n, row[i])
				}
			}
			n += step
		}
	}
}

func TestColumnsAreKeptUntilTheirRowsChange(t *testing.T) {
	f := newFixture(t, 1<<30)
	old := f.Begin(t)
	whole := func(tx *txn.Txn, end int64, fields ...schema.FieldID) *feed.Rows {
		return f.expect(tx, f.scanOf(fields...), 0, end, 1)
	}
	require.False(t, whole(old, tableRows, name, number).Cached)
	require.True(t, whole(old, tableRows, number).Cached)
	require.True(t, whole(old, tableRows).Cached)
	require.False(t, whole(old, tableRows, digit).Cached)
	rows := whole(f.Begin(t), tableRows, number, digit, name)
	require.True(t, rows.Cached)
	require.EqualValues(t, tableRows, rows.Statistics.Rows)
	require.Equal(t, schema.ColumnStatistics{Min: types.NewInt(0), Max: types.NewInt(tableRows - 1), NoNulls: true, Distinct: tableRows}, rows.Statistics.Columns[number])
	require.False(t, rows.Statistics.Columns[name].NoNulls)

	open, err := f.scan(t.Context(), old, f.scanOf(name))
	require.NoError(t, err)
	defer open.Close()
	writer := f.Begin(t)
	_, err = f.Insert(writer, f.table, numbered(tableRows))
	require.NoError(t, err)
	writer.StartStatement()
	require.False(t, whole(writer, tableRows+1, number).Cached)
	require.True(t, whole(f.Begin(t), tableRows, number).Cached)
	require.NoError(t, writer.Commit(t.Context()))

	require.False(t, whole(old, tableRows, number).Cached)
	require.False(t, whole(f.Begin(t), tableRows+1, number).Cached)
	require.True(t, whole(f.Begin(t), tableRows+1, number).Cached)
	require.False(t, whole(old, tableRows, number).Cached)
	require.NoError(t, check(open, f.scanOf(name), 0, tableRows, 1), "rows outlast the cache")
}

func TestConditionsFilterUntilTheTableProvesToBeStill(t *testing.T) {
	f := newFixture(t, 1<<30)
	scan := f.scanOf(name, rare)
	scan.Conditions = []plan.Expr{scan.Columns[1]}
	f.expect(f.Begin(t), scan, 0, tableRows, 100)
	require.False(t, f.expect(f.Begin(t), scan, 0, tableRows, 1).Cached)
	require.True(t, f.expect(f.Begin(t), scan, 0, tableRows, 1).Cached)
}

func TestAccessesReadOnlyTheirEntries(t *testing.T) {
	f := newFixture(t, 1<<30)
	constant := func(n int64) plan.Expr { return &plan.Const{Of: bigint, Value: types.NewInt(n)} }
	scan := f.scanOf(name, number)
	scan.Access = &plan.Access{Index: &plan.Index{Index: &f.table.Indexes[0]}, Matches: []plan.Match{{Value: constant(3)}}, Fetch: true, Rows: tableRows}
	f.expect(f.Begin(t), scan, 3, tableRows+3, 10)
	scan.Access = &plan.Access{Index: &plan.Index{Index: f.table.Primary}, Low: &plan.Bound{Value: constant(5)}, High: &plan.Bound{Value: constant(9), Inclusive: true}, Reverse: true}
	f.expect(f.Begin(t), scan, 9, 5, -1)
	scan.Access.Low.Value = constant(9)
	f.expect(f.Begin(t), scan, 0, 0, 1)
}

func TestScansRacingWithWritesSeeTheirSnapshots(t *testing.T) {
	f := newFixture(t, 1<<30)
	var group errgroup.Group
	for field := range rare {
		group.Go(func() (err error) {
			for i := 0; i < 15 && err == nil; i++ {
				err = f.Txns.Update(t.Context(), func(tx *txn.Txn) error {
					reader := f.Trees.Tree(f.table, f.table.Primary).Reader(nil)
					last, _, err := reader.NextPrefix(tx, nil, nil, true)
					if err != nil {
						return err
					}
					scan, end := f.scanOf(field+1), last.Int()+1
					rows, err := f.scan(t.Context(), tx, scan)
					if err != nil {
						return err
					}
					defer rows.Close()
					if err = check(rows, scan, 0, end, 1); err == nil && field == 0 && i%3 == 2 {
						_, err = f.Insert(tx, f.table, numbered(end))
					}
					return err
				})
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
}

func TestFailuresLeaveNothingBehind(t *testing.T) {
	f := newFixture(t, 100<<10)
	_, err := f.scan(t.Context(), f.Begin(t), f.scanOf(number, digit, name))
	require.True(t, sqlerr.Is(err, sqlerr.DiskFull), err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = f.scan(ctx, f.Begin(t), f.scanOf(rare))
	require.ErrorIs(t, err, context.Canceled)
}
