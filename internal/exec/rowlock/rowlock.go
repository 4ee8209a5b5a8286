// Package rowlock locks the rows and unique keys of tables in either store, with PostgreSQL's four strengths.
//
// The lock on one row is taken under a shared lock on all the table's rows. Whoever holds that
// alone needs no others: a bulk change in OFS starts so, and a transaction with too many locks ends so.
// A table that foreign keys refer to has a second such lock, on all its keys, so that a share in a
// key and a change to the other columns never meet, however many rows either covers.
//
//	                  one row                           every row
//	                  rows    keys    the row           rows       keys
//	KEY SHARE         -       Pinned  Pinned            -          Frozen
//	SHARE             Shared  -       Shared            Exclusive  -
//	NO KEY UPDATE     Shared  -       Updating          Exclusive  -
//	UPDATE            Shared  Shared  Exclusive         Exclusive  Exclusive
//
// Locks last until the transaction ends, or returns to a savepoint before them. A wait fails as [txn.Txn.Lock] does.
package rowlock

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/txn"
)

// From manyLocks on, a transaction locks a whole table if nobody else is using it, and from
// tooManyLocks on it waits to. It tries at intervals, which picks the tables that take the locks.
const (
	manyLocks          = 1 << 16
	manyLocksInCluster = 1 << 12 // Each may cost a round trip.
	tooManyLocks       = 1 << 19
	escalationInterval = 1 << 10
)

var rowModes = [...]txn.LockMode{
	ast.ForKeyShare: txn.Pinned, ast.ForShare: txn.Shared, ast.ForNoKeyUpdate: txn.Updating, ast.ForUpdate: txn.Exclusive,
}

var errTaken = errors.New("the lock is taken")

// Lock locks a row that the snapshot shows, and returns [txn.ErrConflict] if it has changed since.
// If another transaction has the row, SKIP LOCKED gives false and NOWAIT fails with 55P03.
func Lock(ctx context.Context, tx *txn.Txn, table *schema.Relation, id types.Value, strength ast.LockStrength, wait ast.LockWait) (bool, error) {
	t := For(table)
	t.Begin(ctx, tx)
	switch err := t.lock(t.rowKey(id), strength, wait == ast.Wait); {
	case errors.Is(err, errTaken) && wait == ast.SkipLocked:
		return false, nil
	case errors.Is(err, errTaken):
		return false, sqlerr.New(sqlerr.LockNotAvailable, "a row of table %q is locked by another transaction", table.Name)
	case err != nil:
		return false, err
	}
	err := t.Unchanged(id)
	if errors.Is(err, txn.ErrConflict) && strength == ast.ForKeyShare && idHoldsEveryKey(table) {
		if _, found, err := tx.Latest().Get(t.rowKey(id)); found || err != nil {
			return found, err
		}
	}
	return err == nil, err
}

func idHoldsEveryKey(t *schema.Relation) bool {
	return t.InBFS() && !slices.ContainsFunc(t.Indexes, func(i schema.Index) bool { return i.Unique })
}

// Table takes the locks of one table, for one statement at a time.
type Table struct {
	table      *schema.Relation
	rows, keys bfs.Key // keys is nil unless foreign keys refer to the table.
	scratch    bfs.Key // Starts with what the keys of all its rows' locks do.

	ctx    context.Context
	tx     *txn.Txn
	covers [len(rowModes)]cover // By strength.
}

// cover is what a statement is known to hold on its table.
type cover uint8

const (
	nothing cover = iota
	someRows
	everyRow
)

// For returns the locks of a table. The caller holds its schema lock whenever it takes any.
func For(table *schema.Relation) *Table {
	t := &Table{table: table, rows: ofs.RowsLock(table.ID)}
	if t.scratch = slices.Clone(t.rows); table.InBFS() {
		t.scratch = bfs.NewKey(bfs.SpreadSpace, uint64(table.Primary.Tree))
	}
	if len(table.ReferencedBy) > 0 {
		t.keys = t.rows.Text("keys")
	}
	return t
}

// Begin starts a statement.
func (t *Table) Begin(ctx context.Context, tx *txn.Txn) {
	t.ctx, t.tx, t.covers = ctx, tx, [len(rowModes)]cover{}
}

// All locks every row and key, present and to come.
func (t *Table) All(strength ast.LockStrength) error { return t.lockAll(strength, true) }

// Alone reports whether the statement has come to hold every row, so that nobody else can write to the table.
func (t *Table) Alone() bool {
	return t.covers[ast.ForNoKeyUpdate] == everyRow || t.covers[ast.ForUpdate] == everyRow
}

// Release gives up the locks taken since a moment of the statement, under which nothing was written.
func (t *Table) Release(since txn.Savepoint) {
	t.tx.Unlock(since)
	t.Begin(t.ctx, t.tx)
}

// Row locks a row, whatever has become of it.
func (t *Table) Row(id types.Value, strength ast.LockStrength) error {
	return t.lock(t.rowKey(id), strength, true)
}

// TryRow is Row, unless that would have to wait.
func (t *Table) TryRow(id types.Value, strength ast.LockStrength) bool {
	return t.lock(t.rowKey(id), strength, false) == nil
}

// Key locks the key of an entry, which need not exist. Whoever adds or removes a unique
// entry takes it FOR NO KEY UPDATE. The key of a primary entry stands for its row.
func (t *Table) Key(key bfs.Key, strength ast.LockStrength) error { return t.lock(key, strength, true) }

// Unchanged returns [txn.ErrConflict] if a row, which the caller has locked, has changed since the snapshot.
func (t *Table) Unchanged(id types.Value) error {
	if t.table.InBFS() {
		return t.tx.CheckUnchanged(t.rowKey(id))
	}
	return ofs.CheckUnchanged(t.tx, t.table.ID, func(changed uint64) bool { return changed == uint64(id.Int()) })
}

// rowKey is good until the next call.
func (t *Table) rowKey(id types.Value) bfs.Key {
	if t.table.InBFS() {
		t.scratch = append(t.scratch.Stem(), id.Str()...)
	} else {
		t.scratch = binary.BigEndian.AppendUint64(t.scratch[:len(t.rows)], uint64(id.Int()))
	}
	return t.scratch
}

func (t *Table) many(held int) bool {
	return held >= manyLocks || held >= manyLocksInCluster && t.tx.Manager().Members().Shared()
}

func (t *Table) lock(key bfs.Key, strength ast.LockStrength, wait bool) error {
	if t.covers[strength] == nothing {
		if err := t.lockSome(strength, wait); err != nil {
			return err
		}
	}
	if held := t.tx.LocksHeld(); held%escalationInterval == 0 && t.many(held) && t.covers[strength] != everyRow {
		if err := t.lockAll(strength, wait && held >= tooManyLocks); err != nil && !errors.Is(err, errTaken) {
			return err
		}
	}
	if t.covers[strength] == everyRow {
		return nil
	}
	return t.take(key, rowModes[strength], wait)
}

func (t *Table) lockSome(strength ast.LockStrength, wait bool) (err error) {
	var all bool
	if strength == ast.ForKeyShare && t.keys != nil {
		all, err = t.share(t.keys, txn.Pinned, txn.Frozen, wait)
	} else if all, err = t.share(t.rows, txn.Shared, txn.Exclusive, wait); err == nil && strength == ast.ForUpdate && t.keys != nil {
		var allKeys bool
		allKeys, err = t.share(t.keys, txn.Shared, txn.Exclusive, wait)
		all = all && allKeys
	}
	if err != nil {
		return err
	}
	if t.covers[strength] = someRows; all {
		t.covers[strength] = everyRow
	}
	return nil
}

// share takes a table's lock in the mode for some rows, and reports whether it is held in that for all.
func (t *Table) share(key bfs.Key, some, all txn.LockMode, wait bool) (bool, error) {
	if t.tx.Holds(key, all) {
		return true, nil
	} else if wait {
		return false, t.tx.LockTable(t.ctx, key, some)
	}
	return false, t.take(key, some, wait)
}

func (t *Table) lockAll(strength ast.LockStrength, wait bool) (err error) {
	if strength == ast.ForKeyShare && t.keys != nil {
		err = t.take(t.keys, txn.Frozen, wait)
	} else if err = t.take(t.rows, txn.Exclusive, wait); err == nil && strength == ast.ForUpdate && t.keys != nil {
		err = t.take(t.keys, txn.Exclusive, wait)
	}
	if err == nil {
		t.covers[strength] = everyRow
	}
	return err
}

func (t *Table) take(key bfs.Key, mode txn.LockMode, wait bool) error {
	switch {
	case wait:
		return t.tx.Lock(t.ctx, key, mode)
	case t.tx.TryLock(key, mode):
		return nil
	}
	return errTaken
}
