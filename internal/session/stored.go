package session

import (
	"context"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/joinindex"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// These are the methods by which a change of definition tests, indexes or moves a table's stored rows.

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
	return d.run.start(q)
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
