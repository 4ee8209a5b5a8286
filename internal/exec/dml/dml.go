// Package dml changes tables. Every row that is stored passes through it, and it alone enforces
// constraints and keeps indexes in step, in the same way for both stores.
//
// A statement goes through four stages. It learns whether it is bulk, and if so locks whole tables. It
// changes rows one at a time, each with its entries. It places the rows whose unique keys were taken
// when their turn came. Then it runs the actions of foreign keys, and tests the keys left in doubt.
//
// Rows come from the statement's snapshot, and one that has changed since gives [txn.ErrConflict].
// Constraints read the latest commits, under locks that keep what they read true. So under READ
// COMMITTED a plain insert waits for others but never conflicts with them.
//
// A bulk change of a plain table in OFS skips the second stage: its rows go to the writer in columns, or stay on the
// compute nodes that made them.
//
// The caller holds the target's schema lock, and after an error undoes what the statement wrote.
package dml

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
)

// Executor changes tables. It is safe for concurrent use.
type Executor struct {
	Tables     *ofs.Store
	Trees      *tree.Store
	Dispatcher *dispatch.Dispatcher
	Catalog    *catalog.Catalog
}

// Source starts a change's query, with the keeper of its result.
type Source func(dispatch.Keeper) (*dispatch.Rows, error)

// Modify applies the rows of m.Source, and counts them. It hands the columns of RETURNING to returned, which
// must hold them back until it succeeds. The target's objects are made on nodes, if that is not nil.
func (e *Executor) Modify(run *rowexec.Run, m *plan.Modify, source Source, nodes ofs.Cluster, returned func(arrow.RecordBatch) error) (int64, error) {
	c, err := e.Compile(m)
	if err != nil {
		return 0, err
	}
	return c.takeBatches(run, nodes, returned, func(in *intake) error {
		rows, err := source(in.keeper())
		if err != nil {
			return err
		}
		return rows.Each(run.Ctx, func(b arrow.RecordBatch) error { return in.add(b, nil) })
	})
}
