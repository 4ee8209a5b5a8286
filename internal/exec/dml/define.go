package dml

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// These serve statements that change a table's definition, and so hold its schema lock alone.
// Each closes its rows, which start with the table's columns.

// Validate tests stored rows against the target's NOT NULL and CHECK constraints and its partitions.
func (e *Executor) Validate(run *rowexec.Run, target plan.Target, rows *dispatch.Rows) error {
	return e.alone(run, withIndexes(target, nil), rows, func(t *table) error {
		return rows.Each(run.Ctx, func(b arrow.RecordBatch) error {
			_, err := t.rules.testBatch(b)
			return err
		})
	})
}

// BuildIndexes fills some empty trees of the target. Each row ends with its id. It is fastest if they come in key order.
func (e *Executor) BuildIndexes(run *rowexec.Run, target plan.Target, trees []schema.ID, rows *dispatch.Rows) error {
	return e.alone(run, withIndexes(target, trees), rows, func(t *table) error {
		return eachRow(run.Ctx, rows, append(t.def.Types(), t.def.RowIDType()), t.addAllEntries)
	})
}

// ValidateForeignKey tests stored rows against the target's enforced foreign key of that name.
func (e *Executor) ValidateForeignKey(run *rowexec.Run, target plan.Target, name string, rows *dispatch.Rows) error {
	one := withIndexes(target, nil)
	one.Parents = slices.DeleteFunc(slices.Clone(target.Parents), func(r *plan.Reference) bool { return r.Name != name })
	return e.alone(run, one, rows, func(t *table) error {
		err := eachRow(run.Ctx, rows, t.def.Types(), func(row []types.Value) error { return t.announce(nil, row) })
		for i := 0; err == nil && i < len(t.parents); i++ {
			err = t.parents[i].verify(&t.parents[i].doubtful)
		}
		return err
	})
}

// Refill stores rows in an empty table and its indexes, and counts them. It leaves foreign keys and other tables alone.
func (e *Executor) Refill(run *rowexec.Run, target plan.Target, rows *dispatch.Rows) (int64, error) {
	defer rows.Close()
	c, err := e.compile(&plan.Modify{Action: plan.Insert, Target: unlinked(target)}, target.Table.Types())
	if err != nil {
		return 0, err
	}
	return c.takeBatches(run, nil, nil, func(in *intake) error {
		c.table.alone = true
		return rows.Each(run.Ctx, func(b arrow.RecordBatch) error { return in.add(b, nil) })
	})
}

func (e *Executor) alone(run *rowexec.Run, target plan.Target, rows *dispatch.Rows, work func(*table) error) error {
	defer rows.Close()
	s := e.newStatement()
	t, err := s.tableOf(&target)
	if err != nil {
		return err
	}
	s.begin(run)
	defer s.end()
	s.bulk, t.alone = true, true
	if err := work(t); err != nil {
		return err
	}
	if err := t.testTemporalKeys(); err != nil {
		return err
	}
	return run.Txn.Err()
}

// unlinked returns a target without its ties to other tables.
func unlinked(t plan.Target) plan.Target {
	return plan.Target{Table: t.Table, Row: t.Row, Checks: t.Checks, Paths: t.Paths}
}

// withIndexes returns an unlinked target that has only some of its indexes.
func withIndexes(t plan.Target, trees []schema.ID) plan.Target {
	if t = unlinked(t); t.Paths != nil {
		paths := *t.Paths
		paths.Indexes = slices.DeleteFunc(slices.Clone(paths.Indexes), func(x *plan.Index) bool { return !slices.Contains(trees, x.Tree) })
		t.Paths = &paths
	}
	return t
}
