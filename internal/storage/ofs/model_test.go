package ofs

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

var (
	modelSeed  = flag.Uint64("model.seed", 1, "the seed of TestModel")
	modelSteps = flag.Int("model.steps", 120, "the steps that TestModel takes on each table")
)

// model interleaves one long transaction with short ones and with maintenance,
// and holds what each of them should see.
type model struct {
	*fixture
	random  *rand.Rand
	t       *schema.Relation
	nextKey int64

	versions []balances      // Every version so far; the last is what is committed.
	ids      map[int64]int64 // The row id that each committed account was first seen with.
	open     *openTxn
}

type openTxn struct {
	*txn.Txn
	snapshot  balances // Under REPEATABLE READ.
	own       ownWrites
	saved     []savedWrites
	locked    balances // Locks outlive a rollback to a savepoint.
	exclusive bool
	// What others have updated or deleted since the snapshot.
	overtaken     balances
	overtakenBulk bool
}

type ownWrites struct {
	writes   balances
	replaced bool // The writes are all that there is.
	changed  bool
}

type savedWrites struct {
	txn.Savepoint
	own ownWrites
}

func TestModel(t *testing.T) {
	layouts := map[string]func(*schema.Relation){
		"plain":        func(*schema.Relation) {},
		"no retention": func(r *schema.Relation) { r.Retention = 0 },
		"partitioned": func(r *schema.Relation) {
			r.PartitionBy = []schema.PartitionKey{{Column: 2, Transform: "bucket", Width: 2}}
			r.OrderBy = []schema.SortKey{{Column: 1, Descending: true}}
		},
	}
	for i, name := range slices.Sorted(maps.Keys(layouts)) {
		t.Run(fmt.Sprintf("%s, seed %d", name, *modelSeed), func(t *testing.T) {
			table := accounts("t")
			layouts[name](table)
			m := &model{
				fixture: newFixture(t), random: rand.New(rand.NewPCG(*modelSeed, uint64(i))),
				versions: []balances{{}}, ids: map[int64]int64{},
			}
			m.t = m.create(table)
			for range *modelSteps {
				m.step()
			}
			m.end(false)
			m.restart()
			m.check()
			m.expectNoOrphans(m.t)
		})
	}
}

func (m *model) committed() balances { return m.versions[len(m.versions)-1] }

// visible returns what the open transaction should see.
func (m *model) visible() balances {
	switch o := m.open; {
	case o.own.replaced:
		return o.own.writes.with()
	case o.Isolation() == txn.RepeatableRead:
		return o.snapshot.with(o.own.writes)
	}
	return m.committed().with(m.open.own.writes)
}

func (m *model) step() {
	if m.open == nil {
		isolation := []txn.Isolation{txn.ReadCommitted, txn.RepeatableRead}[m.random.IntN(2)]
		m.open = &openTxn{Txn: m.begin(isolation), snapshot: m.committed(), locked: balances{}, overtaken: balances{}}
	}
	switch n := m.random.IntN(100); {
	case n < 30:
		if m.writeOwn(); m.random.IntN(3) == 0 {
			m.condense()
		}
	case n < 50:
		m.writeOther()
	case n < 68:
		m.maintainOnce()
	case n < 74:
		m.open.saved = append(m.open.saved, savedWrites{m.open.Savepoint(), m.open.own})
	case n < 78 && len(m.open.saved) > 0:
		i := m.random.IntN(len(m.open.saved))
		m.open.RollbackTo(m.open.saved[i].Savepoint)
		m.open.own, m.open.saved = m.open.saved[i].own, m.open.saved[:i+1]
	case n < 81:
		require.NoError(m, m.Reorganize(m.Context(), m.open.Txn, m.t))
		m.open.exclusive = true
	case n < 84:
		m.replaceAll()
	case n < 88:
		m.travelBack()
	default:
		m.end(n < 97)
	}
	if m.open != nil {
		m.open.StartStatement()
		m.expect(m.open.Txn, m.t, m.visible())
	}
}

// draw returns a statement's writes, and those of them that change existing accounts.
func (m *model) draw(existing balances) (writes, touched balances) {
	size := func() int { return []int{0, 0, 1, 3, bulkRows + 1, 3 * bulkRows}[m.random.IntN(6)] }
	touched = balances{}
	candidates := slices.Sorted(maps.Keys(existing))
	m.random.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	for _, key := range candidates[:min(size(), len(candidates))] {
		touched[key] = max(gone, m.random.Int64N(1500)-500)
	}
	writes = maps.Clone(touched)
	for range size() {
		m.nextKey++
		writes[m.nextKey] = m.random.Int64N(1000)
	}
	return writes, touched
}

func (m *model) writeOwn() {
	o := m.open
	writes, touched := m.draw(m.visible())
	conflict := o.Isolation() == txn.RepeatableRead && len(touched) > 0 && o.overtakenBulk
	for key := range touched {
		_, overtaken := o.overtaken[key]
		conflict = conflict || overtaken && o.Isolation() == txn.RepeatableRead
	}
	err := m.write(o.Txn, m.t, writes)
	maps.Copy(o.locked, touched)
	o.exclusive = o.exclusive || len(touched) > bulkRows
	if conflict {
		require.ErrorIs(m, err, txn.ErrConflict)
		return
	}
	require.NoError(m, err)
	all := balances{}
	maps.Copy(all, o.own.writes)
	maps.Copy(all, writes)
	o.own.writes, o.own.changed = all, o.own.changed || len(writes) > 0
	// The statement's own snapshot must show its writes too.
	m.expect(o.Txn, m.t, m.visible())
}

// condense folds the open transaction's small changes, however few they are.
func (m *model) condense() {
	o, since := m.open, &txn.Savepoint{}
	if n := len(o.saved); n > 0 {
		since = &o.saved[n-1].Savepoint
	}
	require.NoError(m, o.Condense(since, func(_ bfs.Key, entries [][]byte) error {
		run, err := summarize(entries)
		require.NoError(m, err)
		o.exclusive = o.exclusive || !run.older.IsEmpty()
		return m.foldRun(m.Context(), o.Txn, since, m.t.ID, run)
	}))
}

// writeOther commits a statement that need not wait for the open transaction.
func (m *model) writeOther() {
	o := m.open
	if o.own.replaced || slices.ContainsFunc(o.saved, func(s savedWrites) bool { return s.own.replaced }) {
		return // It would hold the schema lock.
	}
	writes, touched := m.draw(m.committed())
	blocked := o.exclusive || len(touched) > bulkRows && len(o.locked) > 0
	for key := range touched {
		if _, locked := o.locked[key]; locked {
			blocked = true
		}
	}
	if blocked {
		maps.DeleteFunc(writes, func(key, _ int64) bool { _, found := touched[key]; return found })
		touched = nil
	}
	m.put(m.t, writes)
	maps.Copy(o.overtaken, touched)
	o.overtakenBulk = o.overtakenBulk || len(touched) > bulkRows
	if len(writes) > 0 {
		m.versions = append(m.versions, m.committed().with(writes))
	}
}

func (m *model) maintainOnce() {
	var err error
	switch m.random.IntN(5) {
	case 0, 1, 2:
		err = m.merge(m.Context(), m.t.ID, yielding)
	case 3:
		_, err = m.compact(m.Context(), m.t.ID, yielding, thoroughness(m.random.IntN(3)), anyObject)
	case 4:
		err = errors.Join(m.expire(m.Context(), m.t.ID), m.sweep(m.Context(), m.t.ID))
	}
	if !m.open.exclusive || !errors.Is(err, errGaveWay) {
		require.NoError(m, err)
	}
}

// pastVersion picks a version that the open transaction knows of, and reports whether it is retained.
func (m *model) pastVersion() (balances, txn.Timestamp, bool) {
	version := m.random.Int64N(must(m.Describe(m.Context(), m.open.Txn, m.t)).Version + 1)
	at, err := m.VersionTime(m.Context(), m.open.Txn, m.t, version)
	if m.t.Retention == 0 && sqlerr.Is(err, sqlerr.SnapshotTooOld) {
		return nil, 0, false
	}
	require.NoError(m, err)
	return m.versions[version], at, true
}

func (m *model) travelBack() {
	if want, at, retained := m.pastVersion(); retained {
		m.expect(m.open.At(at), m.t, want)
	}
}

func (m *model) replaceAll() {
	want, at, retained := m.pastVersion()
	if retained && m.random.IntN(4) > 0 {
		require.NoError(m, m.Restore(m.Context(), m.open.Txn, m.t, at))
	} else {
		want = nil
		require.NoError(m, m.Truncate(m.Context(), m.open.Txn, m.t))
	}
	m.open.own, m.open.exclusive = ownWrites{writes: want, replaced: true, changed: true}, true
}

func (m *model) end(commit bool) {
	o := m.open
	if m.open = nil; o == nil {
		return
	}
	if !commit {
		o.Rollback()
	} else if require.NoError(m, o.Commit(m.Context())); o.own.replaced {
		m.versions = append(m.versions, o.own.writes.with())
	} else if o.own.changed {
		m.versions = append(m.versions, m.committed().with(o.own.writes))
	}
	if m.random.IntN(4) == 0 {
		require.NoError(m, m.Vacuum(m.Context(), m.t, m.random.IntN(2) == 0))
	}
	m.check()
}

func (m *model) check() {
	m.commit(func(tx *txn.Txn) {
		got, ids := m.load(tx, m.t)
		require.Equal(m, m.committed(), got)
		for key, id := range ids {
			if first, seen := m.ids[key]; seen {
				require.Equal(m, first, id, "the row id of account %d changed", key)
			}
			m.ids[key] = id
		}
		require.EqualValues(m, len(got), must(m.Snapshot(m.Context(), tx, m.t)).Statistics().Rows)
		require.EqualValues(m, len(m.versions)-1, must(m.Describe(m.Context(), tx, m.t)).Version)
	})
}
