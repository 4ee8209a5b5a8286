package ofs

import (
	"context"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/batch/batchtest"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/txn"
)

func TestMain(m *testing.M) { nodetest.Main(m) }

// bulkRows is the most rows that a test's statement puts in the delta.
const bulkRows = 8

// watchedObjects is a real store whose writes a test can count, delay or fail.
type watchedObjects struct {
	*objstore.Store
	reads atomic.Int64
	// afterWrite, if set, is called once a file is stored, and its error is the write's.
	afterWrite atomic.Pointer[func(key string) error]
}

func (o *watchedObjects) Read(ctx context.Context, key string) ([]byte, error) {
	o.reads.Add(1)
	return o.Store.Read(ctx, key)
}

func (o *watchedObjects) Write(ctx context.Context, key string, data []byte) error {
	return o.wrote(key, o.Store.Write(ctx, key, data))
}

func (o *watchedObjects) Upload(ctx context.Context, key, path string) error {
	return o.wrote(key, o.Store.Upload(ctx, key, path))
}

func (o *watchedObjects) wrote(key string, err error) error {
	if hook := o.afterWrite.Load(); hook != nil && err == nil {
		return (*hook)(key)
	}
	return err
}

// atNextWrite runs something in the middle of the next operation that writes a file.
func (o *watchedObjects) atNextWrite(interloper func()) {
	hook := func(string) error {
		if o.afterWrite.Swap(nil) != nil {
			interloper()
		}
		return nil
	}
	o.afterWrite.Store(&hook)
}

type fixture struct {
	*testing.T
	*Store
	config Config
	files  *watchedObjects
	public schema.ID
}

// newFixture returns a store with low thresholds, whose maintenance the test runs.
func newFixture(t *testing.T) *fixture {
	return newFixtureWith(t, Policy{BulkRows: bulkRows, ChunkBytes: 1 << 10, Manual: true})
}

func newFixtureWith(t *testing.T, policy Policy) *fixture {
	url, err := objstore.FolderURL(t.TempDir())
	require.NoError(t, err)
	objects, err := objstore.Open(t.Context(), url)
	require.NoError(t, err)
	return openFixture(t, objects, policy)
}

func openFixture(t *testing.T, objects *objstore.Store, policy Policy) *fixture {
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	rows, err := bfs.Open("bfs", bfs.Options{FS: vfs.NewMem(), Memory: 8 << 20, Log: log})
	require.NoError(t, err)
	txns := txn.NewManager(rows)
	spools, err := spool.NewStore(t.TempDir(), 64<<20, 1<<30)
	require.NoError(t, err)
	f := &fixture{T: t, files: &watchedObjects{Store: objects}}
	f.config = Config{
		Txns: txns, Catalog: catalog.New(txns), Objects: f.files, Node: nodetest.Open(t, objects), Spools: spools, Log: log, Policy: policy,
	}
	require.NoError(t, f.config.Catalog.Bootstrap(t.Context()))
	f.Store, err = Open(f.config)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, f.Close())
		require.NoError(t, txns.Close())
		require.NoError(t, rows.Close())
	})
	f.commit(func(tx *txn.Txn) {
		database := must(f.catalog.Database(tx, catalog.DefaultDatabase))
		f.public = must(f.catalog.Schema(tx, database.ID, catalog.DefaultSchema)).ID
	})
	return f
}

// restart forgets all that the store keeps in memory, as a crash would.
func (f *fixture) restart() {
	require.NoError(f, f.Close())
	f.Store = must(Open(f.config))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) begin(isolation txn.Isolation) *txn.Txn {
	tx := f.txns.Begin(isolation)
	tx.StartStatement()
	f.Cleanup(tx.Rollback)
	return tx
}

func (f *fixture) commit(body func(tx *txn.Txn)) {
	f.Helper()
	tx := f.txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.StartStatement()
	body(tx)
	require.NoError(f, tx.Commit(f.Context()))
}

func (f *fixture) create(t *schema.Relation) *schema.Relation {
	f.commit(func(tx *txn.Txn) { f.createIn(tx, t) })
	return t
}

func (f *fixture) createIn(tx *txn.Txn, t *schema.Relation) {
	t.Schema = f.public
	require.NoError(f, f.catalog.CreateRelation(f.Context(), tx, t))
	require.NoError(f, f.Create(f.Context(), tx, t))
}

// alter commits a changed copy of a definition.
func (f *fixture) alter(t *schema.Relation, change func(*schema.Relation)) *schema.Relation {
	t = cloneRelation(t)
	change(t)
	f.commit(func(tx *txn.Txn) {
		require.NoError(f, f.catalog.UpdateRelation(f.Context(), tx, t))
		require.NoError(f, f.Alter(f.Context(), tx, t))
	})
	return t
}

// accounts returns a table of a key and a balance.
func accounts(name string) *schema.Relation {
	t := &schema.Relation{Name: name, Retention: schema.DefaultRetention}
	t.AddColumn(schema.Column{Name: "key", Type: bigint, NotNull: true})
	t.AddColumn(schema.Column{Name: "balance", Type: types.Of(types.Int4)})
	return t
}

// balances is the content of a table of accounts.
type balances map[int64]int64

// gone, as a balance that is written, deletes the account.
const gone = -1

// keys returns the accounts from first up to end, all with one balance.
func keys(first, end, balance int64) balances {
	b := balances{}
	for key := first; key < end; key++ {
		b[key] = balance
	}
	return b
}

// with returns the accounts after some writes.
func (b balances) with(writes ...balances) balances {
	next := balances{}
	maps.Copy(next, b)
	for _, w := range writes {
		maps.Copy(next, w)
	}
	maps.DeleteFunc(next, func(_, balance int64) bool { return balance == gone })
	return next
}

// rows returns what a scan gives: the table's columns, then the row id.
func (f *fixture) rows(r txn.Reader, t *schema.Relation, where ...schema.Predicate) ([][]types.Value, Pruning) {
	f.Helper()
	snap, err := f.Snapshot(f.Context(), r, t)
	require.NoError(f, err)
	defer snap.Close()
	columns := append(storedColumns(t), rowIDColumn)
	scan, pruning, err := snap.Scan(f.Context(), columns, where)
	require.NoError(f, err)
	rows := f.scanned(scan)
	f.checkStatistics(snap.Statistics(), t, rows)
	return rows, pruning
}

func (f *fixture) scanned(scan step.Scan) [][]types.Value {
	var names []string
	for _, c := range scan.Columns {
		names = append(names, step.ColumnName(c.Field))
	}
	s := newStep(typesOf(scan.Columns), false)
	s.SQL, s.Scans, s.Ordered = "SELECT "+strings.Join(names, ", ")+" FROM "+scan.Name, []step.Scan{scan}, true
	var batches []arrow.RecordBatch
	require.NoError(f, f.node.Run(f.Context(), s, func(b arrow.RecordBatch) error {
		batches = append(batches, b)
		return nil
	}))
	return batchtest.Rows(s.Result, batches...)
}

func (f *fixture) checkStatistics(stats *schema.Statistics, t *schema.Relation, rows [][]types.Value) {
	for i, c := range t.Columns {
		s := stats.Columns[c.ID]
		for _, row := range rows {
			if v := row[i]; !v.IsNull() && !s.Min.IsNull() && (!c.Type.IsFloat() || !math.IsNaN(v.Float())) {
				require.True(f, types.Compare(c.Type, s.Min, v) <= 0 && types.Compare(c.Type, v, s.Max) <= 0, "bounds of %s", c.Name)
			}
		}
	}
}

// load returns a table's accounts, and the row id of each.
func (f *fixture) load(r txn.Reader, t *schema.Relation) (b balances, ids map[int64]int64) {
	f.Helper()
	rows, _ := f.rows(r, t)
	b, ids = balances{}, map[int64]int64{}
	distinct := map[int64]bool{}
	for _, row := range rows {
		id := row[len(row)-1].Int()
		b[row[0].Int()], ids[row[0].Int()], distinct[id] = row[1].Int(), id, true
	}
	require.Len(f, b, len(rows), "an account is there twice")
	require.Len(f, distinct, len(rows), "a row id is there twice")
	return b, ids
}

func (f *fixture) expect(r txn.Reader, t *schema.Relation, want balances) {
	f.Helper()
	got, _ := f.load(r, t)
	require.Equal(f, want, got)
}

func (f *fixture) expectLatest(t *schema.Relation, want balances) {
	f.Helper()
	f.commit(func(tx *txn.Txn) { f.expect(tx, t, want) })
}

// write runs a statement that inserts, updates or deletes each account, as tx sees it.
func (f *fixture) write(tx *txn.Txn, t *schema.Relation, writes balances) error {
	f.Helper()
	tx.StartStatement()
	_, ids := f.load(tx, t)
	return f.writeIDs(tx, t, writes, ids)
}

func (f *fixture) writeIDs(tx *txn.Txn, t *schema.Relation, writes balances, ids map[int64]int64) error {
	ctx := f.Context()
	w := must(f.NewWriter(ctx, tx, t))
	defer w.Abort()
	for _, key := range slices.Sorted(maps.Keys(writes)) {
		values := make([]types.Value, len(t.Columns))
		values[0], values[1] = types.NewInt(key), types.NewInt(writes[key])
		row := batchtest.Build(t.Types(), values)
		var err error
		switch id, exists := ids[key]; {
		case exists && writes[key] == gone:
			err = w.Delete(ctx, idArray(id))
		case exists:
			err = w.Update(ctx, idArray(id), row)
		case writes[key] != gone:
			err = w.Insert(ctx, row)
		}
		if err != nil {
			return err
		}
	}
	return w.Finish(ctx)
}

func idArray(ids ...int64) *array.Int64 {
	var rows [][]types.Value
	for _, id := range ids {
		rows = append(rows, []types.Value{types.NewInt(id)})
	}
	return batchtest.Build([]types.Type{bigint}, rows...).Column(0).(*array.Int64)
}

// put commits one statement for each set of writes.
func (f *fixture) put(t *schema.Relation, statements ...balances) {
	f.Helper()
	for _, writes := range statements {
		f.commit(func(tx *txn.Txn) { require.NoError(f, f.write(tx, t, writes)) })
	}
}

func (f *fixture) insertRows(t *schema.Relation, rows ...[]types.Value) {
	f.commit(func(tx *txn.Txn) {
		w := must(f.NewWriter(f.Context(), tx, t))
		require.NoError(f, w.Insert(f.Context(), batchtest.Build(t.Types(), rows...)))
		require.NoError(f, w.Finish(f.Context()))
	})
}

func (f *fixture) vacuum(t *schema.Relation) {
	f.Helper()
	require.NoError(f, f.Vacuum(f.Context(), t, false))
}

func (f *fixture) describe(t *schema.Relation) (d Description) {
	f.commit(func(tx *txn.Txn) { d = must(f.Describe(f.Context(), tx, t)) })
	return d
}

// stored lists the files in a table's folder.
func (f *fixture) stored(t *schema.Relation) []string {
	var keys []string
	for entry, err := range f.files.List(f.Context(), f.folder(t)) {
		require.NoError(f, err)
		keys = append(keys, entry.Key)
	}
	return keys
}

// expectNoOrphans checks that a table's folder holds what its retained pointers need, and nothing else.
func (f *fixture) expectNoOrphans(t *schema.Relation) {
	f.Helper()
	needed := map[string]bool{}
	f.commit(func(tx *txn.Txn) {
		require.NoError(f, pointerHistory(tx, t.ID, func(_ txn.Timestamp, p pointer) bool {
			must(f.trees.Read(f.Context(), p.Metadata)).AddKeys(needed)
			return true
		}))
	})
	require.ElementsMatch(f, slices.Collect(maps.Keys(needed)), f.stored(t))
}
