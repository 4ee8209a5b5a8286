package dml

import (
	"context"
	"errors"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// bulkRows is the most rows that a statement changes in an OFS table, or finds parents for, under a lock on each.
const bulkRows = 10_000

// Change is a compiled [plan.Modify]. It runs any number of times, in one goroutine at a time.
type Change struct {
	statement
	plan  *plan.Modify
	types []types.Type // Of the source.
	table *table
	// These are places in a row of the source.
	idAt, oldAt, returnedAt int

	conflict *conflict
	upsert   *upsert
	history  *history

	pending       queue
	gather, apply func(row []types.Value) error // Made once, so that a run allocates no closure.
	old           []types.Value

	returned func(row []types.Value) error
	count    int64
	met      int64  // The rows of the source so far, some of which may change nothing.
	changed  rowSet // Of an OFS table, if the statement can meet a row twice.
}

// Compile prepares m to run.
func (e *Executor) Compile(m *plan.Modify) (*Change, error) { return e.compile(m, m.Source.Types()) }

func (e *Executor) compile(m *plan.Modify, source []types.Type) (_ *Change, err error) {
	c := &Change{statement: e.newStatement(), plan: m, types: source, returnedAt: len(source) - m.Returning}
	if c.table, err = c.tableOf(&m.Target); err != nil {
		return nil, err
	}
	if m.Action != plan.Delete {
		c.idAt = len(m.Target.Row)
	}
	if c.oldAt = c.idAt + 1; m.Action == plan.Merge {
		c.oldAt++
	}
	c.old, c.pending = make([]types.Value, len(m.Target.Row)), c.newQueue(source)
	c.gather, c.apply = func(row []types.Value) error { return c.pending.add(row) }, c.applyRow
	if c.table.patient = m.Action != plan.Insert; m.DropsDuplicates && m.Target.Table.RowDigests != nil {
		c.table.dropsBy = c.table.indexes[len(c.table.indexes)-1]
	} else if m.DropsDuplicates && m.Target.Table.NoDuplicates && c.table.primary != nil {
		c.table.dropsEqualTo = c.table.primary.tree.Reader(allFields(m.Target.Table))
	}
	switch c.history = newHistory(c); {
	case m.Conflict != nil && len(m.Conflict.Arbiters) > 0:
		c.conflict, err = newConflict(c)
	case m.Upsert != nil:
		c.upsert, err = newUpsert(c.table, m.Upsert)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Run reads all the rows of source, applies them and counts them. It hands the values of
// RETURNING, in a slice that it reuses, to returned, which must hold them back until it succeeds.
func (c *Change) Run(run *rowexec.Run, source *rowexec.Program, returned func(row []types.Value) error) (int64, error) {
	c.open(run, returned)
	defer c.close()
	run.Enter()
	defer run.Leave()
	err := source.Run(run, c.gather)
	if err == nil && c.pending.rows > bulkRows {
		err = c.lockInBulk()
	}
	if err == nil {
		err = c.pending.drain(run.Ctx, c.apply)
	}
	if err == nil {
		err = c.finish()
	}
	return c.count, err
}

func (c *Change) open(run *rowexec.Run, returned func(row []types.Value) error) {
	c.begin(run)
	c.returned, c.count, c.met = returned, 0, 0
}

func (c *Change) close() {
	c.pending.discard()
	c.returned, c.changed = nil, nil
	if c.history != nil {
		c.history.unchanged = nil
	}
	if c.conflict != nil {
		c.conflict.reset()
		if c.table.revisions != nil {
			*c.table.revisions = revisions{}
		}
	}
	if !c.postponed {
		c.end()
	}
}

// lockInBulk takes the locks of a large statement. Those on parents come first, as they do for one who deletes parents.
func (c *Change) lockInBulk() error {
	c.bulk = true
	t := c.table
	for _, l := range t.parents {
		if err := l.openParent(); err != nil {
			return err
		}
	}
	switch {
	case t.def.InBFS():
		return nil // Its locks grow to cover the table only when they are too many.
	case c.plan.Action == plan.Delete || c.plan.Action == plan.Merge || t.isKey(c.plan.Assigned):
		return t.lockAll(ast.ForUpdate)
	case c.plan.Action == plan.Update || c.conflict != nil && c.conflict.updates:
		return t.lockAll(ast.ForNoKeyUpdate)
	}
	return nil // New rows need only their keys.
}

func (c *Change) applyRow(row []types.Value) (err error) {
	const rowsBetweenChecks, sampledRows = 1024, 16
	if c.met++; c.met%rowsBetweenChecks == 0 {
		if err := context.Cause(c.run.Ctx); err != nil {
			return err
		}
	}
	if c.met%sampledRows == 0 {
		if err := c.run.Worked(sampledRows, sampledRows*types.RowBytes(row)); err != nil {
			return err
		}
	}
	c.table.alone = c.table.alone || c.table.locks.Alone()
	action := c.plan.Action
	if action == plan.Merge {
		action = plan.Action(row[c.idAt+1].Int())
	}
	switch {
	case c.conflict != nil:
		return c.conflict.take(row)
	case action == plan.Insert:
		if err = c.insert(row[:c.idAt]); errors.Is(err, errDropped) {
			return nil
		}
	case c.history != nil:
		if first, err := c.history.take(action, row); !first || err != nil {
			return err
		}
	default:
		var again bool
		if again, err = c.repeats(row[c.idAt]); again || err != nil {
			return err
		}
		err = c.change(action, row)
	}
	if err != nil {
		return err
	}
	return c.report(row[c.returnedAt:])
}

func (c *Change) report(returned []types.Value) error {
	if c.count++; len(returned) == 0 {
		return nil
	}
	return c.returned(returned)
}

func (c *Change) insert(row []types.Value) error {
	err := c.table.rules.test(row)
	if err == nil && c.upsert != nil {
		if err = c.upsert.admit(row); c.plan.FromNow && errors.Is(err, txn.ErrConflict) {
			return ErrOvertaken
		}
	}
	if err == nil {
		_, err = c.table.insert(row)
	}
	return err
}

func (c *Change) change(action plan.Action, row []types.Value) error {
	id, stored := row[c.idAt], row[:c.idAt]
	copy(c.old, stored)
	for i, place := range c.plan.Old {
		c.old[place] = row[c.oldAt+i]
	}
	if action == plan.Delete {
		return c.table.lockAndRemove(id, c.old)
	}
	return c.table.lockAndUpdate(id, c.old, stored)
}

// repeats reports whether a join has found a row before. UPDATE and DELETE take the first match; MERGE refuses.
func (c *Change) repeats(id types.Value) (again bool, err error) {
	if !c.plan.Repeats {
		return false, nil
	}
	if again, err = c.hasChanged(id); again && (c.plan.Action == plan.Merge || c.plan.MatchesOnce) {
		return true, c.errChangedTwice()
	}
	c.noteChanged(id)
	return again, err
}

func (c *Change) errChangedTwice() error {
	if c.plan.Action == plan.Merge {
		return sqlerr.New(sqlerr.CardinalityViolation, "MERGE would change a row twice").Because(sqlerr.ManySourceRows).
			WithHint("Make sure that at most one source row matches each row of the target.")
	}
	return sqlerr.New(sqlerr.CardinalityViolation, "UPDATE would change a row twice").
		WithHint("Make sure that at most one row of the other tables matches each row of the target.")
}

// hasChanged reports whether the statement has written a row. For OFS it knows those given to noteChanged.
func (c *Change) hasChanged(id types.Value) (bool, error) {
	if p := c.table.primary; p != nil {
		return c.run.Txn.WroteInStatement(p.tree.Key(nil, id))
	}
	return c.changed.has(id.Int()), nil
}

func (c *Change) noteChanged(id types.Value) {
	if c.table.primary == nil {
		c.changed.add(id.Int())
	}
}

func (c *Change) finish() error {
	if c.conflict != nil {
		if err := c.conflict.flush(); err != nil {
			return err
		}
	}
	if err := c.table.flush(); err != nil {
		return err
	}
	if c.plan.Followed {
		c.postpone()
		return nil
	}
	if c.plan.Follows {
		if err := c.resumePostponed(); err != nil {
			return err
		}
	}
	return c.settleKeys()
}

// rowSet is a set of OFS row ids, as words of 64 bits, since ids are dense.
type rowSet map[int64]uint64

func (s rowSet) has(id int64) bool { return s[id/64]&(1<<(id%64)) != 0 }

func (s *rowSet) add(id int64) {
	if *s == nil {
		*s = rowSet{}
	}
	(*s)[id/64] |= 1 << (id % 64)
}
