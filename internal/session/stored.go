package session

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/joinindex"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	indexdef "github.com/tarn-db/tarn/internal/sql/joinindex"
	"github.com/tarn-db/tarn/internal/sql/partition"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// These are the methods by which a change of definition tests, indexes, partitions or moves a table's stored rows.

func (d definer) Validate(_ context.Context, t *schema.Relation) error {
	target, rows, err := d.stored(d.binder().Stored(t))
	if err != nil {
		return err
	}
	return d.engine.dml.Validate(d.row(), target, rows)
}

func (d definer) ValidateForeignKey(_ context.Context, t *schema.Relation, name string) error {
	target, rows, err := d.stored(d.binder().Stored(t))
	if err != nil {
		return err
	}
	return d.engine.dml.ValidateForeignKey(d.row(), target, name, rows)
}

func (d definer) BuildIndexes(_ context.Context, t *schema.Relation, trees []schema.ID) error {
	for _, tree := range trees { // One at a time, so that each gets its rows in order.
		target, rows, err := d.stored(d.binder().Indexed(t, tree))
		if err == nil {
			err = d.engine.dml.BuildIndexes(d.row(), target, []schema.ID{tree}, rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d definer) Copy(_ context.Context, from, to *schema.Relation) error {
	target, rows, err := d.stored(d.binder().Moved(from, to))
	if err == nil {
		_, err = d.engine.dml.Refill(d.row(), target, rows)
	}
	return err
}

func (d definer) BindPartitioning(def *ast.Partitioning, t *schema.Relation) (*schema.Partitioning, error) {
	return d.storedBinder().Partitioning(def, t)
}

func (d definer) BindRanges(defs []ast.RangeDef, t types.Type) ([]partition.Clause, error) {
	return d.binder().Clauses(defs, t)
}

func (d definer) FindPartition(t *schema.Relation, ref ast.PartitionRef) (int, error) {
	return d.binder().PartitionNumber(t, ref)
}

func (d definer) HasRows(ctx context.Context, t *schema.Relation, selected partition.Selection) (found bool, err error) {
	q, err := d.binder().FirstSelected(t, selected)
	if err != nil {
		return false, err
	}
	rows, err := d.start(q)
	if err != nil {
		return false, err
	}
	err = rows.Each(ctx, func(batch arrow.RecordBatch) error {
		found = found || batch.NumRows() > 0
		return nil
	})
	return found, err
}

func (d definer) DeleteRows(_ context.Context, t *schema.Relation, rows partition.Selection) error {
	m, err := d.binder().DeleteSelected(t, rows)
	if err == nil {
		_, err = d.write(m)
	}
	return err
}

func (d definer) BindNewJoinIndex(text string) (*indexdef.Definition, []schema.ViewSource, error) {
	return d.storedBinder().NewJoinIndex(text)
}

func (d definer) BindJoinIndex(index *schema.Relation) (*indexdef.Definition, error) {
	return d.storedBinder().JoinIndex(index)
}

func (d definer) FillJoinIndex(ctx context.Context, index *schema.Relation) error {
	definition, err := d.BindJoinIndex(index)
	if err != nil {
		return err
	}
	maintainer := joinindex.Maintainer{Dispatcher: d.engine.dispatcher, Trees: d.engine.trees, Catalog: d.engine.catalog}
	return maintainer.Fill(&rowexec.Run{Ctx: ctx, Txn: d.tx, Env: d.env}, definition.JoinIndex)
}

// stored starts a query that has just been bound.
func (d definer) stored(target plan.Target, q *plan.Query, err error) (plan.Target, *dispatch.Rows, error) {
	if err != nil {
		return target, nil, err
	}
	rows, err := d.start(q)
	return target, rows, err
}

// start starts a query that sees all that the definition has written so far.
func (d definer) start(q *plan.Query) (*dispatch.Rows, error) {
	d.tx.NextStep()
	return d.run.start(q, nil)
}

// write does the same for a change, whose join indexes catch up before any definition changes again.
func (d definer) write(m *plan.Modify) (int64, error) {
	d.tx.NextStep()
	n, err := d.run.write(m)
	if err != nil {
		return 0, err
	}
	return n, joinindex.Settle(d.ctx, d.tx)
}
