package dml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// deferredKey finds, in a transaction's memo, its doubts about one side of one foreign key.
type deferredKey struct {
	child schema.ID
	name  string
	side  side
}

// deferred is the keys that a transaction must test when it commits. Those of
// statements that were undone stay among them, since a needless test passes.
type deferred struct {
	*Executor
	reference *plan.Reference
	side      side
	env       types.Env
	keys      queue
	passed    bool  // SET CONSTRAINTS has had them tested.
	lost      error // Some were lost in copying, so the transaction cannot commit.
}

func (l *link) leaveForCommit() error {
	if err := l.openParent(); err != nil {
		return err
	}
	if err := l.openChild(); err != nil {
		return err
	}
	tx, key := l.run.Txn, deferredKey{l.ChildTable.ID, l.Name, l.side}
	stored, _ := tx.Memo().Load(key)
	d, _ := stored.(*deferred)
	if d == nil || d.passed || !slices.Equal(d.keys.types, l.types) || !sameKey(d.reference.ForeignKey, l.ForeignKey) {
		d = &deferred{Executor: l.Executor, reference: l.Reference, side: l.side, env: *l.run.Env, keys: l.newQueue(l.types)}
		tx.Memo().Store(key, d)
		name := fmt.Sprintf("foreign key %d %q %d %d", key.child, key.name, key.side, tx.Statement())
		tx.BeforeCommit(name, func(ctx context.Context) error { return d.verify(ctx, tx) })
		s := scheduleOf(tx)
		earlier := len(s.waiting)
		s.waiting = append(s.waiting, d)
		tx.AfterEnd(func(bool) {
			s.waiting = s.waiting[:min(earlier, len(s.waiting))]
			tx.Memo().CompareAndDelete(key, d)
			d.keys.discard()
		})
	}
	return l.doubtful.drain(l.run.Ctx, func(key []types.Value) error { return d.keys.add(key) })
}

func sameKey(a, b *schema.ForeignKey) bool {
	return a.Parent == b.Parent && slices.Equal(a.Columns, b.Columns) && slices.Equal(a.ParentColumns, b.ParentColumns)
}

// verify goes by the tables' present definitions, which the transaction itself may have changed.
func (d *deferred) verify(ctx context.Context, tx *txn.Txn) (err error) {
	if d.passed || d.lost != nil {
		return d.lost
	}
	r := *d.reference
	if r.ChildTable, err = d.Catalog.RelationByID(tx, r.ChildTable.ID); err != nil || r.ChildTable == nil {
		return err
	}
	if !slices.ContainsFunc(r.ChildTable.ForeignKeys, func(k schema.ForeignKey) bool { return sameKey(&k, r.ForeignKey) && !k.NotEnforced }) {
		return nil
	}
	if r.ParentTable, err = d.Catalog.RelationByID(tx, r.Parent); err != nil {
		return err
	}
	if !alike(r.ChildTable, d.reference.ChildTable, r.Columns) || !alike(r.ParentTable, d.reference.ParentTable, r.ParentColumns) ||
		!samePartitions(r.ParentTable, d.reference.ParentTable) {
		return sqlerr.New(sqlerr.ObjectInUse, "the tables of foreign key %q were altered while its tests were deferred", r.Name).
			WithHint("Change the rows and the definitions in separate transactions.")
	}
	s := d.newStatement()
	l, err := s.newLink(&r, d.side)
	if err != nil {
		return err
	}
	s.begin(&rowexec.Run{Ctx: ctx, Txn: tx, Env: &d.env})
	s.acted, s.bulk = true, d.keys.rows > bulkRows
	if d.side == childSide || tx.Isolation() != txn.ReadCommitted {
		return l.verify(&d.keys)
	}
	return d.verifyUntilSettled(l)
}

// verifyUntilSettled tests the keys again after waiting for a child's writer, since nobody runs a commit again.
func (d *deferred) verifyUntilSettled(l *link) error {
	spare := l.newQueue(l.types)
	defer spare.discard()
	defer l.end()
	for {
		err := d.keys.drain(l.run.Ctx, func(key []types.Value) error { return cmp.Or(l.doubtful.add(key), spare.add(key)) })
		if err != nil {
			return err
		}
		held := l.run.Txn.LocksHeld()
		if err := l.verify(&l.doubtful); !errors.Is(err, txn.ErrConflict) || l.run.Txn.LocksHeld() == held {
			return err
		}
		d.keys, spare = spare, d.keys
	}
}

// alike reports whether some columns have the same types in two definitions of a table.
func alike(a, b *schema.Relation, columns []schema.FieldID) bool {
	return slices.Equal(pick(nil, a.Types(), a.PlacesOf(columns)), pick(nil, b.Types(), b.PlacesOf(columns)))
}

func samePartitions(a, b *schema.Relation) bool {
	return reflect.DeepEqual(a.Partitioning, b.Partitioning)
}
