package joinindex

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/rowexec"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/sql/joinindex"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Fill stores the rows of an empty index. The transaction holds the index's definition alone.
func (m Maintainer) Fill(run *rowexec.Run, index *plan.JoinIndex) error {
	e := m.editor(run, index)
	run.Txn.NextStep()
	if err := m.query(run, joinindex.Contents(index), nil, e.rows.add); err != nil {
		return err
	}
	return e.rows.finish()
}

// editor changes one index in one transaction.
type editor struct {
	Maintainer
	run   *rowexec.Run
	index *plan.JoinIndex
	rows  rowStore
}

// rowStore is how one kind of index keeps rows that have its values and measures.
type rowStore interface {
	// identity is the same for the rows that are stored together.
	identity(row []types.Value) string
	add(row []types.Value) error
	// remove follows every add.
	remove(row []types.Value) error
	finish() error
}

func (m Maintainer) editor(run *rowexec.Run, index *plan.JoinIndex) *editor {
	e := &editor{Maintainer: m, run: run, index: index}
	if index.IsAggregate() {
		e.rows = newGroups(e)
	} else {
		e.rows = newBag(e)
	}
	return e
}

func (m Maintainer) query(run *rowexec.Run, q *plan.Query, parts map[*plan.Part]*spool.Spool, visit func([]types.Value) error) error {
	ts := q.Types()
	job, err := m.Dispatcher.Prepare(run.Ctx, run.Txn, q, run.Env)
	if err != nil {
		return err
	}
	for part, rows := range parts {
		job.Supply(part, rows)
	}
	return job.Start(run.Ctx).Each(run.Ctx, func(rows arrow.RecordBatch) error { return eachRow(ts, rows, visit) })
}

func (b *backlog) settle(ctx context.Context, tx *txn.Txn) error {
	var changed []int
	for i, log := range b.logs {
		if !log.empty() {
			changed = append(changed, i)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	e := b.editor(&rowexec.Run{Ctx: ctx, Txn: tx, Env: b.env}, b.index)
	if err := e.lockTables(changed); err != nil {
		return err
	}
	shape := append(plan.TypesOf(b.index.Values), measureTypes(b.index)...)
	added, removed := newRowLog(b.Dispatcher.Spools, shape), newRowLog(b.Dispatcher.Spools, shape)
	defer added.close()
	defer removed.close()
	err := tx.AtLatest(func() error {
		return e.eachChange(b.logs, changed, func(row []types.Value) error {
			if joinindex.Adds(row[len(shape):]) {
				return added.add(row[:len(shape)])
			}
			return removed.add(row[:len(shape)])
		})
	})
	if err != nil {
		return err
	}
	return e.apply(added, removed)
}

func measureTypes(index *plan.JoinIndex) (ts []types.Type) {
	for _, m := range index.Measures {
		ts = append(ts, m.Column.Of)
	}
	return ts
}

func (e *editor) lockKey() bfs.Key { return bfs.NewKey(bfs.SystemSpace, uint64(e.index.Relation.ID)) }

// lockTables keeps those who changed other tables from committing.
func (e *editor) lockTables(changed []int) error {
	if len(e.index.Tables) == 1 {
		return nil
	}
	for i := range e.index.Tables {
		mode := txn.Exclusive // It is changed, and joined to another's changes.
		if !slices.Contains(changed, i) {
			mode = txn.Frozen
		} else if len(changed) == 1 {
			mode = txn.Shared
		}
		if err := e.run.Txn.Lock(e.run.Ctx, e.lockKey().Text("table").Uint64(uint64(i)), mode); err != nil {
			return err
		}
	}
	return nil
}

// eachChange visits the rows of the [joinindex.Term] for each set of the changed tables.
func (e *editor) eachChange(logs []*rowLog, changed []int, visit func([]types.Value) error) error {
	for set := 1; set < 1<<len(changed); set++ {
		deltas := make([]*rowLog, len(logs))
		for bit, i := range changed {
			if set>>bit&1 == 1 {
				deltas[i] = logs[i]
			}
		}
		if err := e.term(deltas, visit); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) apply(added, removed *rowLog) error {
	contended := []*rowLog{removed}
	if e.index.IsAggregate() { // Otherwise each added row gets an entry of its own.
		contended = append(contended, added)
	}
	if err := e.lockRows(contended); err != nil {
		return err
	}
	if err := added.each(e.run.Ctx, e.rows.add); err != nil {
		return err
	}
	if err := removed.each(e.run.Ctx, e.rows.remove); err != nil {
		return err
	}
	return e.rows.finish()
}

func (e *editor) lockRows(logs []*rowLog) error {
	ctx, tx, whole := e.run.Ctx, e.run.Txn, e.lockKey().Text("rows")
	identities := map[string]bool{}
	for _, log := range logs {
		if !log.small() {
			return tx.Lock(ctx, whole, txn.Exclusive)
		}
		for _, row := range log.tail {
			identities[e.rows.identity(row)] = true
		}
	}
	if len(identities) == 0 {
		return nil
	}
	if err := tx.Lock(ctx, whole, txn.Shared); err != nil {
		return err
	}
	for _, identity := range slices.Sorted(maps.Keys(identities)) {
		if err := tx.Lock(ctx, whole.Text(identity), txn.Exclusive); err != nil {
			return err
		}
	}
	return nil
}
