package dml

import (
	"slices"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// conflict carries out ON CONFLICT. Under READ COMMITTED it works on the latest version of a row, as PostgreSQL does.
type conflict struct {
	*Change
	arbiters []*index
	updates  bool
	strength ast.LockStrength

	proposed, existing, stored inputs
	where                      rowexec.Eval
	set, returning             []rowexec.Eval
	row, values, result, none  []types.Value

	rows *tree.Reader // Of a BFS table.
	// For an OFS table, rows of the source wait until one scan has fetched all that they conflict with.
	waiting []types.Value
	bytes   int
	fetched map[int64][]types.Value
}

func newConflict(c *Change) (*conflict, error) {
	p, t := c.plan.Conflict, c.table
	k := &conflict{Change: c, arbiters: pick(nil, t.indexes, p.Arbiters), updates: p.Set != nil || p.Replaces, strength: ast.ForNoKeyUpdate}
	if !k.updates {
		return k, nil
	}
	if t.isKey(c.plan.Assigned) || p.Replaces {
		k.strength = ast.ForUpdate
	}
	if t.primary != nil {
		k.rows = t.primary.tree.Reader(allFields(t.def))
	} else if p.Revisits || p.Replaces {
		t.revisions = &revisions{}
	}
	exprs := append(slices.Concat(p.Set, p.Returning), p.Where)
	evals, proposed, err := c.compileOver(slices.Concat(p.Proposed, p.Given), exprs...)
	if err != nil {
		return nil, err
	}
	k.set, k.returning, k.where = evals[:len(p.Set)], evals[len(p.Set):len(evals)-1], evals[len(evals)-1]
	k.proposed, k.existing, k.stored = proposed, c.inputsOf(p.Existing, exprs...), c.inputsOf(p.Stored, exprs...)
	k.values, k.result, k.none = make([]types.Value, len(p.Set)), make([]types.Value, len(p.Returning)), make([]types.Value, len(p.Existing))
	return k, nil
}

func (k *conflict) reset() { k.waiting, k.bytes, k.fetched = nil, 0, nil }

// take applies a row of the source, now or later.
func (k *conflict) take(source []types.Value) error {
	if err := k.table.rules.test(source[:k.idAt]); err != nil {
		return err
	}
	if !k.updates || k.rows != nil {
		return k.resolve(source)
	}
	k.waiting = append(k.waiting, source...)
	if k.bytes += types.RowBytes(source); k.bytes < scanBytes {
		return nil
	}
	return k.flush()
}

func (k *conflict) flush() error {
	if len(k.waiting) == 0 {
		return nil
	}
	defer k.reset()
	var ids []types.Value
	var keys []ofs.Wanted
	for _, key := range k.arbiters[0].Keys {
		if key.Expression == nil && len(k.arbiters) == 1 && !k.arbiters[0].NullsNotDistinct {
			keys = append(keys, ofs.Wanted{Field: key.Column})
		}
	}
	for source := range slices.Chunk(k.waiting, len(k.types)) {
		id, err := k.find(source)
		if err != nil {
			return err
		}
		if id.IsNull() {
			continue
		}
		ids = append(ids, id)
		for i, key := range keys {
			keys[i].Values = append(keys[i].Values, source[k.table.def.IndexOfField(key.Field)])
		}
	}
	if err := k.fetchObjects(ids, keys); err != nil {
		return err
	}
	for source := range slices.Chunk(k.waiting, len(k.types)) {
		if err := k.resolve(source); err != nil {
			return err
		}
	}
	if k.plan.Conflict.Replaces && k.table.writing { // So that all of the next batch can be held.
		return k.table.revisions.release(k.table.writer)
	}
	return nil
}

func (k *conflict) fetchObjects(ids []types.Value, keys []ofs.Wanted) error {
	if len(ids) == 0 {
		return nil
	}
	if k.plan.Conflict.Replaces && slices.ContainsFunc(ids, func(id types.Value) bool { return k.changed.has(id.Int()) }) {
		if err := k.table.finishObjects(); err != nil { // No scan sees the statement's own rows until then.
			return err
		}
	}
	if k.fetched == nil {
		k.fetched = make(map[int64][]types.Value, len(ids))
	}
	def := k.table.def
	return k.Tables.Find(k.run.Ctx, k.run.Txn, def, allFields(def), append([]ofs.Wanted{ofs.WantedIDs(ids)}, keys...), func(row []types.Value) error {
		k.fetched[row[k.idAt].Int()] = slices.Clone(row)
		return nil
	})
}

// fetch returns the latest version of a locked row.
func (k *conflict) fetch(id types.Value) (row []types.Value, err error) {
	if k.rows != nil {
		row, _, err = k.rows.Fetch(k.run.Txn.Latest(), id)
	} else if row = k.table.revisions.row(id.Int()); row != nil {
		return row, nil
	} else if row = k.fetched[id.Int()]; row == nil { // An earlier update has changed which row is in the way.
		err = k.fetchObjects([]types.Value{id}, nil)
		row = k.fetched[id.Int()]
	}
	switch {
	case err != nil:
		return nil, err
	case row == nil:
		return nil, sqlerr.New(sqlerr.DataCorrupted, "an index of table %q names a row that the table lacks", k.table.def.Name)
	}
	return row[:k.idAt], nil
}

// replace deletes each row that is in a proposed row's way, and then inserts it.
func (k *conflict) replace(source []types.Value) error {
	for {
		id, err := k.find(source)
		if err != nil {
			return err
		}
		if id.IsNull() {
			break
		}
		old, err := k.fetch(id)
		if err == nil {
			err = k.table.lockAndRemove(id, old)
		}
		if err != nil || k.table.stale { // The statement is then to run again.
			return err
		}
	}
	id, err := k.table.insert(source[:k.idAt])
	if err != nil {
		return err
	}
	k.noteChanged(id)
	return k.report(source[k.returnedAt:])
}

func (k *conflict) resolve(source []types.Value) error {
	if k.plan.Conflict.Replaces {
		return k.replace(source)
	}
	id, err := k.find(source)
	switch row := source[:k.idAt]; {
	case err != nil || !id.IsNull() && !k.updates:
		return err
	case !id.IsNull():
		return k.update(id, source)
	default:
		if id, err = k.table.insert(row); err != nil {
			return err
		}
		if !k.updates {
			return k.report(source[k.returnedAt:])
		}
		k.proposed.load(source)
		k.existing.load(k.none)
		return k.wrote(id, row)
	}
}

func (k *conflict) update(id types.Value, source []types.Value) error {
	switch again, err := k.hasChanged(id); {
	case err != nil:
		return err
	case again && k.plan.Conflict.Revisits && k.rows == nil && k.table.revisions.row(id.Int()) == nil:
		return sqlerr.Unsupported("changing a row of a column table twice, in a statement that writes so much,").WithHint("Insert fewer rows at a time.")
	case again && !k.plan.Conflict.Revisits:
		return sqlerr.New(sqlerr.CardinalityViolation, "ON CONFLICT DO UPDATE would change a row twice").
			WithHint("Make sure that no two of the proposed rows have the same key.")
	}
	old, err := k.fetch(id)
	if err != nil {
		return err
	}
	k.proposed.load(source)
	k.existing.load(old)
	if k.where != nil {
		if holds, err := k.where(); err != nil || !holds.Bool() {
			return err
		}
	}
	if err := evalAll(k.set, k.values); err != nil {
		return err
	}
	k.row = append(k.row[:0], old...)
	for i, place := range k.plan.Assigned {
		k.row[place] = k.values[i]
	}
	if id, err = k.table.update(id, old, k.row); err != nil {
		return err
	}
	return k.wrote(id, k.row)
}

func (k *conflict) wrote(id types.Value, row []types.Value) error {
	k.noteChanged(id)
	k.stored.load(row)
	if err := evalAll(k.returning, k.result); err != nil {
		return err
	}
	return k.report(k.result)
}

// find returns the id of the row that is in a proposed row's way, or NULL. Locks keep
// either answer true, unless it means that nothing is to be done.
func (k *conflict) find(row []types.Value) (types.Value, error) {
	start := k.run.Txn.Savepoint()
	for _, x := range k.arbiters {
		if err := x.planInsert(row); err != nil {
			return types.Null, err
		}
		if !x.wanted || !x.exclusive(x.keys) {
			continue
		}
		if id, err := k.findIn(x); err != nil || !id.IsNull() {
			if !k.updates && !k.table.alone {
				k.table.locks.Release(start)
			}
			return id, err
		}
	}
	return types.Null, nil
}

func (k *conflict) findIn(x *index) (types.Value, error) {
	t, key := k.table, x.tree.Key(x.keys, types.Null)
	start := k.run.Txn.Savepoint()
	id, err := x.holder()
	for settled := t.alone && !k.updates; err == nil && !settled; {
		switch {
		case id.IsNull():
			err = t.locks.Key(key, ast.ForNoKeyUpdate)
		case k.updates:
			err = t.locks.Row(id, k.strength)
		case x.primary: // This and the next wait for one who is removing the key, and for nobody else.
			err = t.locks.Key(key, ast.ForKeyShare)
		default:
			err = t.locks.Key(key, ast.ForShare)
		}
		if settled = t.alone; err == nil && !settled {
			locked := id
			id, err = x.holder()
			if settled = id == locked; !settled { // Others lock a row before its key, and this might do the reverse.
				t.locks.Release(start)
			}
		}
	}
	switch {
	case err != nil || id.IsNull() || k.run.Txn.Isolation() == txn.ReadCommitted:
		return id, err
	case t.primary != nil:
		return id, t.locks.Unchanged(id)
	}
	return id, k.run.Txn.CheckUnchanged(key) // The writer tests the row itself.
}
