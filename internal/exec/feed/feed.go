// Package feed gives the entries of a tree in BFS to a worker, as a spool of columns.
//
// Key ranges are decoded in parallel, and their rows come out in key order. Only a batch for each
// goroutine is in memory; the rest is in spool files, so past the disk quota a scan fails with 53100.
//
// The decoded columns of a large table are kept (cache.go) in chunks, each of a range of keys (chunk.go), and
// workers read them in place. A chunk serves every snapshot that no commit to its range parts from the one that
// it was read at. So a scan decodes only the ranges that have changed, or that its own transaction wrote to, and
// only the columns that are new (refresh.go). Chunks are copies, so dropping them is always safe.
package feed

import (
	"runtime"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/batch"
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
		cache: newCache(min(spools.DiskQuota()/4, maxCacheBytes)), threads: make(chan struct{}, threads),
	}
}

// Close drops the cached columns.
func (f *Feeder) Close() { f.cache.clear() }

// Rows are what a scan found.
type Rows struct {
	Spool *spool.Spool // Finished.
	// Statistics are those of the spool. All but the distinct counts are exact.
	Statistics *schema.Statistics
	Cached     bool // No row was decoded for this scan.

	bounds []bounds
	chunks []*chunk // Those that the spool lies in.
}

// Close frees the rows.
func (r *Rows) Close() {
	r.Spool.Close()
	release(r.chunks)
	r.chunks = nil
}

// column is a field as some type. A column that is widened is another.
type column struct {
	field schema.FieldID
	t     types.Type
}

func each[T any](columns []column, of func(column) T) []T {
	all := make([]T, len(columns))
	for i, c := range columns {
		all[i] = of(c)
	}
	return all
}

func fieldsOf(columns []column) []schema.FieldID {
	return each(columns, func(c column) schema.FieldID { return c.field })
}

func typesOf(columns []column) []types.Type {
	return each(columns, func(c column) types.Type { return c.t })
}

func vectorsOf(columns []column) []batch.Vector {
	return each(columns, func(c column) batch.Vector { return batch.NewVector(c.t) })
}

func boundsOf(columns []column) []bounds {
	return each(columns, func(c column) bounds { return newBounds(c.t) })
}

// Scan returns the scan's columns of at least the rows that meet its conditions, as they were before the statement.
func (f *Feeder) Scan(run *rowexec.Run, scan *plan.Scan) (*Rows, error) {
	if scan.Table.System {
		return f.systemScan(run, scan)
	}
	wanted := make([]column, len(scan.Fields))
	for i, field := range scan.Fields {
		wanted[i] = column{field, scan.Columns[i].Type()}
	}
	estimates := &schema.Statistics{}
	if scan.Table.InBFS() {
		estimates = f.trees.Statistics(scan.Table)
	}
	r := &reading{Feeder: f, run: run, from: run.Txn.BeforeStatement(), scan: scan, columns: wanted, tableRows: estimates.Rows}
	if err := r.findRanges(); err != nil {
		return nil, err
	}
	rows, err := r.cachedOrDecoded()
	if sqlerr.Is(err, sqlerr.DiskFull) { // Cached columns may be in the way, or be too many to write.
		f.cache.clear()
		rows, err = r.decode()
	}
	if err != nil {
		return nil, err
	}
	rows.Statistics = &schema.Statistics{Rows: rows.Spool.Rows(), Columns: map[schema.FieldID]schema.ColumnStatistics{}}
	for i, c := range wanted {
		statistics := rows.bounds[i].statistics()
		statistics.Distinct = min(estimates.Columns[c.field].Distinct, rows.Statistics.Rows)
		rows.Statistics.Columns[c.field] = statistics
	}
	return rows, nil
}

// systemScan has the row executor read a system table, and test the conditions that it can.
func (f *Feeder) systemScan(run *rowexec.Run, scan *plan.Scan) (*Rows, error) {
	q := &plan.Query{Branch: plan.Branch{Input: scan, Columns: scan.Columns}}
	for _, condition := range scan.Conditions {
		if filter := (&plan.Filter{Input: q.Input, Condition: condition}); rowexec.Supports(filter) {
			q.Input = filter
		}
	}
	program := rowexec.Compile(q, nil)
	if program == nil { // Its key needs a function that only a worker has.
		whole := *scan
		whole.Access = nil
		return f.systemScan(run, &whole)
	}
	out := f.spools.New(q.Types())
	if err := program.Batches(run, out.Append); err != nil {
		out.Close()
		return nil, err
	}
	out.Finish(nil)
	return &Rows{Spool: out, Statistics: &schema.Statistics{Rows: out.Rows()}}, nil
}

// cachedOrDecoded tries the cache if the scan wants much of a large table.
func (r *reading) cachedOrDecoded() (*Rows, error) {
	access := r.scan.Access
	if r.tableRows >= largeTable && len(r.ranges) > 0 &&
		(access == nil || access.Rows*cachedRowsPerEntry > r.tableRows && access.Index.Tree == r.scan.Table.Primary.Tree && !access.Reverse) {
		if rows, err := r.cache.get(r); rows != nil || err != nil {
			return rows, err
		}
	}
	return r.decode()
}

// isCurrent reports whether the table still has a column.
func (r *reading) isCurrent(c column) bool {
	i := r.scan.Table.IndexOfField(c.field)
	return c.field == schema.RowIDField || i >= 0 && r.scan.Table.Columns[i].Type == c.t || slices.Contains(r.columns, c)
}
