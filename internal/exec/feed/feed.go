// Package feed gives the entries of a tree in BFS to a worker, as a spool of columns.
//
// Key ranges are decoded in parallel, and their rows come out in key order. Only a batch for each
// goroutine is in memory; the rest is in spool files, so past the disk quota a scan fails with 53100.
//
// The decoded columns of a large table that is scanned again without having changed are kept
// (cache.go), and workers then read them in place. They are a copy of committed rows that any
// snapshot after the table's last change would see, so dropping them is always safe.
package feed

import (
	"runtime"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

const (
	// largeTable is the number of rows from which a table is worth splitting, and its columns keeping.
	largeTable = 8192
	// cachedRowsPerEntry is how many cached rows a worker can filter for the cost of reading one by an index.
	cachedRowsPerEntry = 30
)

// Feeder makes spools of BFS rows. It is safe for concurrent use.
type Feeder struct {
	txns    *txn.Manager
	trees   *tree.Store
	spools  *spool.Store
	cache   *cache
	threads chan struct{} // Holds a token for each part that is being decoded.
}

// New returns a feeder whose unfinished batches take about memory bytes at most.
func New(txns *txn.Manager, trees *tree.Store, spools *spool.Store, memory int64) *Feeder {
	// Twice the cores, so that one large scan leaves room for small ones.
	threads := max(2, min(2*runtime.GOMAXPROCS(0), int(memory/(3*batchBytes))))
	return &Feeder{
		txns: txns, trees: trees, spools: spools,
		cache: newCache(txns, min(spools.DiskQuota()/4, maxCacheBytes)), threads: make(chan struct{}, threads),
	}
}

// Close drops the cached columns.
func (f *Feeder) Close() { f.cache.clear() }

// Rows are what a scan found.
type Rows struct {
	Spool *spool.Spool // Finished.
	// Statistics are those of the spool. All but the distinct counts are exact.
	Statistics *schema.Statistics
	Cached     bool // The rows were not decoded for this scan.
	from       *decoded
}

// Close frees the rows.
func (r *Rows) Close() {
	if r.from != nil {
		r.Spool.Close()
		r.from.release()
		r.from = nil
	}
}

// column is a field as some type. A column that is widened is another.
type column struct {
	field schema.FieldID
	t     types.Type
}

// Scan returns the scan's columns of at least the rows that meet its conditions, as they were before the statement.
func (f *Feeder) Scan(run *rowexec.Run, scan *plan.Scan) (*Rows, error) {
	wanted := make([]column, len(scan.Fields))
	for i, field := range scan.Fields {
		wanted[i] = column{field, scan.Columns[i].Type()}
	}
	estimates := &schema.Statistics{}
	if scan.Table.InBFS() {
		estimates = f.trees.Statistics(scan.Table)
	}
	r := &reading{Feeder: f, run: run, from: run.Txn.BeforeStatement(), scan: scan, columns: wanted, tableRows: estimates.Rows}
	d, cached, err := r.cachedOrDecoded()
	if sqlerr.Is(err, sqlerr.DiskFull) { // Cached columns may be in the way, or be too many to write.
		f.cache.clear()
		d, err = r.decode()
	}
	if err != nil {
		return nil, err
	}
	rows := &Rows{from: d, Cached: cached, Statistics: &schema.Statistics{Rows: d.rows.Rows(), Columns: map[schema.FieldID]schema.ColumnStatistics{}}}
	places := make([]int, len(wanted))
	for i, c := range wanted {
		places[i] = slices.Index(d.columns, c)
		statistics := d.bounds[places[i]].statistics()
		statistics.Distinct = min(estimates.Columns[c.field].Distinct, d.rows.Rows())
		rows.Statistics.Columns[c.field] = statistics
	}
	rows.Spool = d.rows.Select(places)
	return rows, nil
}

// cachedOrDecoded uses the cache if the scan sees just what is committed, and wants much of a large table.
func (r *reading) cachedOrDecoded() (d *decoded, cached bool, err error) {
	table, access := r.scan.Table, r.scan.Access
	if r.tableRows >= largeTable && !r.run.Txn.Wrote(tree.Stem(table.Primary.Tree)) &&
		(access == nil || access.Rows*cachedRowsPerEntry > r.tableRows && access.Index.Tree == table.Primary.Tree && !access.Reverse) {
		whole := &plan.Scan{Table: table}
		d, cached, err = r.cache.get(r.run.Ctx, request{
			tree: table.Primary.Tree, snapshot: r.from.Timestamp(), columns: r.columns, rows: r.tableRows,
			partial: access != nil || len(r.scan.Conditions) > 0,
			current: func(c column) bool {
				i := table.IndexOfField(c.field)
				return c.field == schema.RowIDField || i >= 0 && table.Columns[i].Type == c.t
			},
			decode: func(columns []column) (*decoded, error) {
				filling := *r
				filling.scan, filling.columns, filling.lasting = whole, columns, true
				return filling.decode()
			},
		})
	}
	if d == nil && err == nil {
		d, err = r.decode()
	}
	return d, cached, err
}
