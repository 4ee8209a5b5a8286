// Package feed gives the rows of a BFS table to a worker, as a spool.
package feed

import (
	"context"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// Feeder makes spools of BFS rows. It is safe for concurrent use.
type Feeder struct {
	txns   *txn.Manager
	trees  *tree.Store
	spools *spool.Store
	memory int64
}

// New returns a feeder that keeps up to memory bytes of decoded columns.
func New(txns *txn.Manager, trees *tree.Store, spools *spool.Store, memory int64) *Feeder {
	return &Feeder{txns: txns, trees: trees, spools: spools, memory: memory}
}

// Rows are what a scan found.
type Rows struct {
	Spool      *spool.Spool // Finished.
	Statistics *schema.Statistics
}

// Close frees the rows.
func (r *Rows) Close() { r.Spool.Close() }

// Scan returns the scan's columns of at least the rows that meet its conditions.
func (f *Feeder) Scan(ctx context.Context, reader txn.Reader, env *types.Env, scan *plan.Scan) (*Rows, error) {
	ts := make([]types.Type, len(scan.Columns))
	for i, c := range scan.Columns {
		ts[i] = c.Type()
	}
	rows, builder := &Rows{Spool: f.spools.New(ts)}, batch.NewBuilder(ts)
	entries := f.trees.Tree(scan.Table, scan.Table.Primary).Reader(scan.Fields)
	whole, _ := entries.Range(tree.Span{})
	err := entries.Scan(reader, whole, func(row []types.Value) (bool, error) {
		if builder.AppendRow(row); builder.Len() < 16384 && builder.Size() < 4<<20 {
			return true, nil
		}
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		return true, rows.Spool.Append(builder.Finish())
	})
	if err == nil {
		err = rows.Spool.Append(builder.Finish())
	}
	if err != nil {
		rows.Close()
		return nil, err
	}
	rows.Spool.Finish(nil)
	rows.Statistics = &schema.Statistics{Rows: rows.Spool.Rows()}
	return rows, nil
}
