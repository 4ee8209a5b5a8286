// Package joinindex keeps multi-table and aggregate join indexes equal to their definitions.
//
// A statement only logs the rows that it adds and removes. As its transaction commits, the
// logs are settled: joined with the latest rows of the other tables, and applied to the index.
// Until then the index is behind, and that transaction's queries do not read it.
//
// Settling is exact because of the locks that it takes, in one order, and holds until the commit is visible:
//
//	each table of the index  Shared if the transaction changed it; Frozen if it changed another.
//	                         So writers of one table commit together, and of different tables in turn.
//	the whole index          Shared, or Exclusive for a change too large to lock row by row.
//	each group or row        Exclusive, in key order.
//
// What it reads after locking is the latest committed, whatever the isolation level, so it
// never conflicts. An index's rows change in the same commit as its tables', so every
// snapshot sees them agree. An error in settling, such as an overflow, fails the commit.
package joinindex

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/txn"
)

// hookName sorts after the hooks that wait for row locks, and before those that publish OFS tables.
const hookName = "join indexes"

// Maintainer builds and keeps join indexes. It is safe for concurrent use.
type Maintainer struct {
	Dispatcher *dispatch.Dispatcher
	Trees      *tree.Store
	Catalog    *catalog.Catalog
}

// pending is what a transaction has yet to settle. It lives in the transaction's memo.
type pending struct{ indexes map[schema.ID]*backlog }

type pendingKey struct{}

// backlog is the changes that one index has yet to see.
type backlog struct {
	Maintainer
	index *plan.JoinIndex
	env   *types.Env
	logs  []*rowLog // One for each table: the columns that the index uses, and whether the row was removed.
}

// Keeper hears of the rows that one statement changes in one table.
// What it has heard is undone by [txn.Txn.RollbackTo], as writes are.
type Keeper struct {
	tx       *txn.Txn
	watchers []watcher
}

type watcher struct {
	*plan.Upkeep
	log   *rowLog
	entry []types.Value
	heard bool
}

// Start returns a keeper for a statement, or nil if there is no upkeep. It locks
// the definitions of the indexes and of their tables, so it may return [txn.ErrConflict].
func (m Maintainer) Start(run *rowexec.Run, upkeep []*plan.Upkeep) (*Keeper, error) {
	if len(upkeep) == 0 {
		return nil, nil
	}
	k := &Keeper{tx: run.Txn}
	for _, u := range upkeep {
		b, err := m.backlogOf(run, u.Index)
		if err != nil {
			return nil, err
		}
		k.watchers = append(k.watchers, watcher{Upkeep: u, log: b.logs[u.Table], entry: make([]types.Value, len(u.Places)+1)})
	}
	return k, nil
}

func (m Maintainer) backlogOf(run *rowexec.Run, index *plan.JoinIndex) (*backlog, error) {
	tx, id := run.Txn, index.Relation.ID
	memo, _ := tx.Memo().LoadOrStore(pendingKey{}, &pending{indexes: map[schema.ID]*backlog{}})
	p := memo.(*pending)
	if b := p.indexes[id]; b != nil {
		return b, nil
	}
	b := &backlog{Maintainer: m, index: index, env: run.Env}
	for _, scan := range index.Tables {
		if err := m.Catalog.LockRelation(run.Ctx, tx, scan.Table.ID, txn.Shared); err != nil {
			return nil, err
		}
		b.logs = append(b.logs, newRowLog(m.Dispatcher.Spools, append(plan.TypesOf(scan.Columns), types.Of(types.Bool))))
	}
	if err := m.Catalog.LockRelation(run.Ctx, tx, id, txn.Shared); err != nil {
		return nil, err
	}
	p.indexes[id] = b
	tx.BeforeCommit(hookName, func(ctx context.Context) error { return Settle(ctx, tx) })
	tx.AfterEnd(func(bool) {
		delete(p.indexes, id)
		for _, log := range b.logs {
			log.close()
		}
	})
	return b, nil
}

// Change notes that a row was replaced. The first is nil for an insert, and the second for a delete.
func (k *Keeper) Change(before, after []types.Value) error {
	for i := range k.watchers {
		w := &k.watchers[i]
		if before != nil && after != nil && w.ignores(before, after) {
			continue
		}
		k.hear(w)
		if err := w.note(before, true); err != nil {
			return err
		}
		if err := w.note(after, false); err != nil {
			return err
		}
	}
	return nil
}

// Insert notes new rows.
func (k *Keeper) Insert(rows arrow.RecordBatch) error {
	kept := batch.NewBuilder([]types.Type{types.Of(types.Bool)})
	for range rows.NumRows() {
		kept.Column(0).Append(types.NewBool(false))
	}
	flags := kept.Finish()
	for i := range k.watchers {
		w := &k.watchers[i]
		k.hear(w)
		if err := w.log.addBatch(batch.Join(batch.Select(rows, w.Places), flags)); err != nil {
			return err
		}
	}
	return nil
}

// hear precedes a statement's first entry in a log.
func (k *Keeper) hear(w *watcher) {
	if w.heard {
		return
	}
	w.heard = true
	dispatch.MarkBehind(k.tx, w.Index.Relation.ID)
	log, start := w.log, w.log.written
	k.tx.AfterEnd(func(committed bool) {
		if !committed {
			log.undo(start)
		}
	})
}

// ignores reports whether the index cannot tell two rows apart.
func (w *watcher) ignores(before, after []types.Value) bool {
	columns := w.Index.Tables[w.Table].Columns
	for i, at := range w.Places {
		if !plan.Equal(&plan.Const{Of: columns[i].Of, Value: before[at]}, &plan.Const{Of: columns[i].Of, Value: after[at]}) {
			return false
		}
	}
	return true
}

func (w *watcher) note(row []types.Value, removed bool) error {
	if row == nil {
		return nil
	}
	for i, at := range w.Places {
		w.entry[i] = row[at]
	}
	w.entry[len(w.Places)] = types.NewBool(removed)
	return w.log.add(w.entry)
}

// Settle applies a transaction's changes to its join indexes. Commit does so by itself. It must
// also precede any change of a definition, which the logged rows and their plans might not survive.
func Settle(ctx context.Context, tx *txn.Txn) error {
	memo, ok := tx.Memo().Load(pendingKey{})
	if !ok {
		return nil
	}
	p := memo.(*pending)
	settled := p.indexes
	for _, id := range slices.Sorted(maps.Keys(settled)) {
		if err := settled[id].settle(ctx, tx); err != nil {
			return err
		}
	}
	p.indexes = map[schema.ID]*backlog{}
	tx.AfterEnd(func(committed bool) {
		if !committed {
			p.indexes = settled
		}
	})
	return nil
}
