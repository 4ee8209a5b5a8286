package dml

import (
	"slices"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// actions is what a foreign key does to the children of keys that are removed.
type actions struct {
	child    *table // Nil if no action changes it.
	defaults []rowexec.Eval
	assign   conversion

	// Each row of these is an old key. In updated, the parent's new key follows, in the parent's types.
	deleted, updated queue
}

func newActions(l *link) (a *actions, err error) {
	a = &actions{deleted: l.newQueue(l.types), updated: l.newQueue(l.types, pick(nil, l.ParentTable.Types(), l.parentPlaces))}
	if l.Child == nil {
		return a, nil
	}
	if a.defaults, _, err = l.compileOver(nil, l.Defaults...); err != nil {
		return nil, err
	}
	if a.assign, err = l.newConversion(l.Assign); err != nil {
		return nil, err
	}
	a.child, err = l.tableOf(l.Child)
	return a, err
}

func (a *actions) discard() {
	a.deleted.discard()
	a.updated.discard()
}

func (l *link) parentChanged(old, row []types.Value) error {
	if old == nil || row != nil && !l.keyChanged(old, row) {
		return nil
	}
	l.converted = pick(l.converted[:0], old, l.parentPlaces)
	var exact bool
	switch l.key, exact = l.toChild.equivalent(l.key[:0], l.converted); {
	case !exact:
		return nil
	case row == nil && l.OnDelete != "":
		return l.actions.deleted.add(l.key)
	case row != nil && l.OnUpdate != "":
		l.converted = pick(l.converted[:0], row, l.parentPlaces)
		return l.actions.updated.add(l.key, l.converted)
	}
	return l.doubt(l.key)
}

func (l *link) keyChanged(old, row []types.Value) bool {
	return slices.ContainsFunc(l.parentPlaces, func(place int) bool {
		a, b, t := old[place], row[place], l.ParentTable.Columns[place].Type
		return a != b && (!t.Array || a.IsNull() || b.IsNull() || types.Compare(t, a, b) != 0)
	})
}

// act deals with the keys that have been removed so far, and reports whether there were any.
func (l *link) act() (bool, error) {
	switch a := l.actions; {
	case a.deleted.rows > 0:
		return true, l.actOn(&a.deleted, l.OnDelete)
	case a.updated.rows > 0:
		return true, l.actOn(&a.updated, l.OnUpdate)
	}
	return false, nil
}

// actOn finds all the children before it changes any, since a new key may be another parent's old one.
func (l *link) actOn(removed *queue, action string) error {
	if action == "restrict" {
		return l.confirm(l.forbidChildren(func(key []types.Value) error { return l.stillReferenced(sqlerr.RestrictViolation, key) }).over(removed))
	}
	child := l.actions.child
	found := l.newQueue(removed.types, child.def.Types(), []types.Type{child.def.RowIDType()})
	defer found.discard()
	if err := l.newSearch(true, func(cause, row []types.Value) error { return found.add(cause, row) }).over(removed); err != nil {
		return err
	}
	if found.rows == 0 {
		return nil
	}
	l.acted, child.patient = true, true
	if found.rows > bulkRows && child.def.InOFS() {
		if err := child.lockAll(ast.ForUpdate); err != nil {
			return err
		}
	}
	var changed []types.Value
	err := found.drain(l.run.Ctx, func(row []types.Value) (err error) {
		last := len(row) - 1
		cause, old, id := row[:len(removed.types)], row[len(removed.types):last], row[last]
		if action == "cascade" && removed == &l.actions.deleted {
			return child.lockAndRemove(id, old)
		}
		if changed, err = l.withNewKey(append(changed[:0], old...), cause, action); err != nil {
			return err
		}
		return child.lockAndUpdate(id, old, changed)
	})
	if err != nil {
		return err
	}
	return child.flush()
}

// withNewKey changes a child's row as an action says.
func (l *link) withNewKey(row, cause []types.Value, action string) (_ []types.Value, err error) {
	n := len(l.types)
	key := make([]types.Value, n)
	switch action {
	case "cascade":
		key, err = l.actions.assign.apply(key[:0], cause[n:])
	case "set default":
		if err = evalAll(l.actions.defaults, key); err == nil {
			err = l.doubt(cause[:n]) // The default may be the very key that is gone.
		}
	}
	for i, v := range key {
		row[l.childPlaces[i]] = v
	}
	return row, err
}
