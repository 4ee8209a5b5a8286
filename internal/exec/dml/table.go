package dml

import (
	"errors"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/joinindex"
	"github.com/tarn-db/tarn/internal/exec/rowlock"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// table changes one table's rows, and all that goes with each. An old row need hold
// only the columns that indexes and keys read.
type table struct {
	*statement
	target *plan.Target
	def    *schema.Relation
	rules  *constraints
	locks  *rowlock.Table

	indexes           []*index     // The primary one is first.
	primary           *index       // Nil in OFS.
	dropsBy           *index       // The digests of rows, if a duplicate is to be left out.
	dropsEqualTo      *tree.Reader // Stands in for that where unique keys do: it reads the row that holds one.
	keyPlaces         []int        // To change one of these columns is to change a key that others may share.
	parents, children []*link

	// patient says that a taken key may yet be given up by another row of the statement.
	// Until the end, the row that wants it waits in displaced, with its id and no entries.
	patient   bool
	displaced queue

	keeper    *joinindex.Keeper
	writer    *ofs.Writer
	revisions *revisions // Set if the statement may change a row of an OFS table twice.
	writing   bool
	alone     bool // Nobody else can be writing to the table.
	grown     int64
}

func (t *table) compile() (err error) {
	t.locks, t.patient = rowlock.For(t.def), true
	t.displaced = t.newQueue(t.def.Types(), []types.Type{t.def.RowIDType()})
	if t.rules, err = newConstraints(t.statement, t.target); err != nil {
		return err
	}
	if t.target.Paths != nil {
		for _, bound := range t.target.Paths.Indexes {
			x, err := newIndex(t, bound)
			if err != nil {
				return err
			}
			if x.primary {
				t.primary = x
			}
			if t.indexes = append(t.indexes, x); x.primary || bound.IsKey() && x.digest == nil {
				t.keyPlaces = append(t.keyPlaces, x.reads...)
			}
		}
	}
	if t.parents, err = t.newLinks(t.target.Parents, childSide); err == nil {
		t.children, err = t.newLinks(t.target.Children, parentSide)
	}
	return err
}

func (t *table) isKey(places []int) bool {
	return slices.ContainsFunc(places, func(place int) bool { return slices.Contains(t.keyPlaces, place) })
}

func (t *table) begin() {
	t.locks.Begin(t.run.Ctx, t.run.Txn)
	t.alone, t.grown, t.keeper = false, 0, nil
}

func (t *table) end() {
	if t.writing {
		t.writer.Abort()
		t.writing = false
	}
	t.displaced.discard()
	t.forgetEnds()
	for _, links := range [...][]*link{t.parents, t.children} {
		for _, l := range links {
			l.end()
		}
	}
}

func (t *table) forgetEnds() {
	for _, x := range t.indexes {
		if x.last = nil; x.temporal != nil {
			x.temporal.forget()
		}
	}
}

// objects returns the writer of an OFS table.
func (t *table) objects() (_ *ofs.Writer, err error) {
	switch {
	case t.writer == nil:
		t.writer, err = t.Tables.NewWriter(t.run.Ctx, t.run.Txn, t.def)
	case !t.writing:
		t.writer.Restart(t.run.Ctx, t.run.Txn)
	}
	if t.writing = err == nil; t.writing {
		t.writer.Use(t.nodes)
	}
	return t.writer, err
}

func (t *table) lockAll(strength ast.LockStrength) error {
	err := t.locks.All(strength)
	t.alone = err == nil
	return err
}

// lock reports whether the row may be changed. The writer of an OFS table tests all its rows at once, later.
func (t *table) lock(id types.Value, strength ast.LockStrength) (bool, error) {
	err := t.locks.Row(id, strength)
	if err == nil && t.primary != nil && !t.stale {
		if err = t.locks.Unchanged(id); errors.Is(err, txn.ErrConflict) && t.run.Txn.Isolation() == txn.ReadCommitted {
			t.stale, err = true, nil
		}
	}
	return err == nil && !t.stale, err
}

func (t *table) strengthOf(old, row []types.Value) ast.LockStrength {
	if differ(old, row, t.keyPlaces) {
		return ast.ForUpdate
	}
	return ast.ForNoKeyUpdate
}

func (t *table) lockAndUpdate(id types.Value, old, row []types.Value) error {
	locked, err := t.lock(id, t.strengthOf(old, row))
	if locked {
		_, err = t.update(id, old, row)
	}
	return err
}

// insert stores a row that meets t.rules, and returns its id.
func (t *table) insert(row []types.Value) (id types.Value, err error) {
	if t.stale {
		return id, nil
	}
	for _, x := range t.indexes {
		if err := x.planInsert(row); err != nil {
			return id, err
		}
	}
	if t.dropsBy != nil {
		if err := t.claimRow(); err != nil {
			return id, err
		}
	}
	if t.primary != nil {
		id, err = t.primary.tree.NewID(t.primary.keys)
	} else {
		id, err = t.insertObject(row)
	}
	if err == nil {
		err = t.addEntries(id, row, t.patient)
	}
	if err != nil {
		return id, err
	}
	t.grown++
	return id, t.announce(nil, row)
}

func (t *table) insertObject(row []types.Value) (types.Value, error) {
	w, err := t.objects()
	if err != nil {
		return types.Null, err
	}
	id, err := w.NewID()
	if err != nil {
		return types.Null, err
	}
	return types.NewInt(id), t.writeObject(w, revision{id, row, true})
}

// update replaces a locked row, and returns its new id.
func (t *table) update(id types.Value, old, row []types.Value) (newID types.Value, err error) {
	if err := t.rules.test(row); err != nil {
		return id, err
	}
	newID, moved := id, false
	for _, x := range t.indexes {
		if err := x.planUpdate(old, row, moved); err != nil {
			return id, err
		}
		if x.step == replace {
			if err := x.remove(id, old); err != nil {
				return id, err
			}
			moved = moved || x.primary
		}
	}
	if moved {
		newID, err = t.primary.tree.NewID(t.primary.keys)
	} else if t.primary == nil {
		var w *ofs.Writer
		if w, err = t.objects(); err == nil {
			err = t.writeObject(w, revision{id.Int(), row, false})
		}
	}
	if err == nil {
		err = t.addEntries(newID, row, t.patient)
	}
	if err != nil {
		return id, err
	}
	return newID, t.announce(old, row)
}

func (t *table) lockAndRemove(id types.Value, old []types.Value) error {
	if locked, err := t.lock(id, ast.ForUpdate); !locked {
		return err
	}
	for _, x := range t.indexes {
		if err := x.remove(id, old); err != nil {
			return err
		}
	}
	if t.primary == nil {
		w, err := t.objects()
		if err != nil {
			return err
		}
		w.DeleteRow(id.Int())
	}
	t.grown--
	return t.announce(old, nil)
}

// addEntries carries out what each index has planned for a row.
func (t *table) addEntries(id types.Value, row []types.Value, patient bool) error {
	for _, x := range t.indexes {
		if x == t.dropsBy { // It has been claimed.
			continue
		}
		switch free, err := x.claim(id); {
		case err != nil:
			return err
		case !free && patient:
			return t.displace(id, row)
		case !free && t.dropsEqualTo != nil:
			return t.dropOrRefuse(x, row)
		case !free:
			return x.duplicate()
		}
	}
	for _, x := range t.indexes {
		if x.step != keep && x.wanted {
			if err := x.tree.Put(t.run.Txn, x.keys, row, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// displace takes away the entries that a row still has, since those of another row may soon hold its id.
func (t *table) displace(id types.Value, row []types.Value) error {
	for _, x := range t.indexes {
		if x.step != replace {
			if err := x.remove(id, row); err != nil {
				return err
			}
		}
	}
	return t.displaced.add(row, []types.Value{id})
}

// addAllEntries indexes a row, followed by its id, that has no entries.
func (t *table) addAllEntries(row []types.Value) error {
	for _, x := range t.indexes {
		if err := x.planInsert(row); err != nil {
			return err
		}
	}
	last := len(row) - 1
	return t.addEntries(row[last], row[:last], false)
}

// joinIndexes returns the keeper of a table that has upkeep.
func (t *table) joinIndexes() (_ *joinindex.Keeper, err error) {
	if t.keeper == nil {
		t.keeper, err = joinindex.Maintainer{Dispatcher: t.Dispatcher, Trees: t.Trees, Catalog: t.Catalog}.Start(t.run, t.target.Upkeep)
	}
	return t.keeper, err
}

// announce tells join indexes and foreign keys of a change. Either row is nil if there is none.
func (t *table) announce(old, row []types.Value) error {
	if len(t.target.Upkeep) > 0 {
		keeper, err := t.joinIndexes()
		if err == nil {
			err = keeper.Change(old, row)
		}
		if err != nil {
			return err
		}
	}
	for _, l := range t.parents {
		if err := l.childChanged(old, row); err != nil {
			return err
		}
	}
	for _, l := range t.children {
		if err := l.parentChanged(old, row); err != nil {
			return err
		}
	}
	return nil
}

// finishObjects makes the rows that were written to a column table part of the transaction.
func (t *table) finishObjects() error {
	if !t.writing {
		return nil
	}
	if t.writing = false; t.revisions != nil {
		if err := t.revisions.release(t.writer); err != nil {
			return err
		}
	}
	return t.writer.Finish(t.run.Ctx)
}

// flush completes the changes so far, after which any row may be changed again.
func (t *table) flush() error {
	if t.stale {
		return txn.ErrConflict
	}
	if err := t.finishObjects(); err != nil {
		return err
	}
	if t.displaced.rows > 0 {
		if err := t.displaced.drain(t.run.Ctx, t.addAllEntries); err != nil {
			return err
		}
	}
	if err := t.testTemporalKeys(); err != nil {
		return err
	}
	if t.primary != nil {
		t.Trees.Count(t.run.Txn, t.primary.Tree, t.grown)
	}
	t.grown = 0
	t.forgetEnds() // Others in the statement may write to the table next.
	return t.run.Txn.Err()
}
