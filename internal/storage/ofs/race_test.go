package ofs

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/node/nodetest"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

func TestMergeBetweenAStatementsSnapshotAndItsLock(t *testing.T) {
	f := newFixture(t)
	for _, isolation := range []txn.Isolation{txn.ReadCommitted, txn.RepeatableRead} {
		for _, rows := range []int64{6, 24} {
			table := f.create(accounts(fmt.Sprint(isolation, " ", rows)))
			// Rows in an object, superseded in it, and in the delta alone.
			setup := []balances{keys(4, 40, 1), keys(4, 6, 2), keys(0, 4, 3)}
			f.put(table, setup...)
			tx := f.begin(isolation)
			_, ids := f.load(tx, table)
			later := balances{39: gone, 50: 5}
			f.put(table, later)
			require.NoError(t, f.Vacuum(t.Context(), table, true))

			require.NoError(t, f.writeIDs(tx, table, keys(0, rows, 9), ids))
			f.expect(tx, table, balances{}.with(setup...).with(keys(0, rows, 9)))
			require.NoError(t, f.write(tx, table, keys(2, rows+2, gone)))
			require.NoError(t, tx.Commit(t.Context()))
			f.expectLatest(table, balances{}.with(setup...).with(later, keys(0, rows, 9), keys(2, rows+2, gone)))
			f.expectNoOrphans(table)
		}
	}
}

func TestCommitsDuringMaintenance(t *testing.T) {
	f := newFixture(t)
	setup := []balances{keys(0, 20, 1), keys(20, 40, 1), keys(0, 3, 2), keys(40, 43, 3)}
	for name, c := range map[string]struct {
		writes balances
		err    error
	}{
		"small insert": {keys(50, 52, 7), nil},
		"bulk insert":  {keys(50, 70, 7), nil},
		"small update": {balances{0: 7, 1: gone, 10: 7, 40: 7, 41: gone}, nil},
		"bulk update":  {keys(1, 42, 7), errGaveWay},
	} {
		for _, merging := range []bool{true, false} {
			table := f.create(accounts(fmt.Sprint(name, merging)))
			f.put(table, setup...)
			f.files.atNextWrite(func() { f.put(table, c.writes) })
			var err error
			if merging {
				err = f.merge(t.Context(), table.ID, yielding)
			} else {
				_, err = f.compact(t.Context(), table.ID, yielding, complete, anyObject)
			}
			require.Equal(t, c.err, err, name)
			want := balances{}.with(setup...).with(c.writes)
			f.expectLatest(table, want)
			f.vacuum(table)
			f.expectLatest(table, want)
			f.expectNoOrphans(table)
		}
	}
}

func TestAppendsNeverConflict(t *testing.T) {
	f := newFixture(t)
	table := f.create(accounts("t"))
	f.put(table, keys(0, 20, 1))
	statements := []balances{keys(0, 15, 2), keys(20, 40, 3), keys(40, 60, 4), keys(60, 61, 5)}
	var open []*txn.Txn
	for _, writes := range statements {
		open = append(open, f.begin(txn.RepeatableRead))
		require.NoError(t, f.write(open[len(open)-1], table, writes))
	}
	for i := range open {
		require.NoError(t, open[len(open)-1-i].Commit(t.Context()))
	}
	f.expectLatest(table, keys(0, 20, 1).with(statements...))
}

func TestAWriterWaitsForTheRowAndThenConflicts(t *testing.T) {
	f := newFixture(t)
	table := f.create(accounts("t"))
	f.put(table, keys(0, 20, 1))
	for _, second := range []balances{{3: 9}, keys(0, 20, 9)} {
		first, waiter := f.begin(txn.ReadCommitted), f.begin(txn.ReadCommitted)
		_, ids := f.load(waiter, table)
		require.NoError(t, f.write(first, table, balances{3: 5}))
		var group errgroup.Group
		group.Go(func() error { return f.writeIDs(waiter, table, second, ids) })
		require.NoError(t, first.Commit(t.Context()))
		require.ErrorIs(t, group.Wait(), txn.ErrConflict)

		require.NoError(t, f.write(waiter, table, second))
		require.NoError(t, waiter.Commit(t.Context()))
		f.expectLatest(table, keys(0, 20, 1).with(second))
	}
	f.expectNoOrphans(table)
}

// eagerPolicy runs every kind of maintenance as often as it can.
var eagerPolicy = Policy{
	BulkRows: bulkRows, MergeRows: 20, MergeAge: 50 * time.Millisecond, Quiet: 20 * time.Millisecond,
	Tick: 10 * time.Millisecond, ExpiryInterval: 50 * time.Millisecond,
}

func TestTransfersKeepTheirTotal(t *testing.T) {
	const size, opening = 24, 1000
	f := newFixtureWith(t, eagerPolicy)
	table := accounts("t")
	table.Retention = 0
	f.put(f.create(table), keys(0, size, opening))
	var commits atomic.Int64
	var workers sync.WaitGroup
	for worker := range int64(4) {
		workers.Go(func() {
			for round := range int64(20) {
				tx := f.begin(txn.Isolation(round % 2))
				before, ids := f.load(tx, table)
				var total int64
				for _, balance := range before {
					total += balance
				}
				require.EqualValues(t, size*opening, total)
				writes, pairs := balances{}, int64(1)
				if worker == 0 && round%4 == 0 {
					pairs = bulkRows
				}
				for pair := range pairs {
					from, to := (worker*7+round+2*pair)%size, (worker*7+round+2*pair+1)%size
					writes[from], writes[to] = before[from]-3, before[to]+3
				}
				if err := f.writeIDs(tx, table, writes, ids); errors.Is(err, txn.ErrConflict) {
					tx.Rollback()
				} else {
					require.NoError(t, errors.Join(err, tx.Commit(t.Context())))
					commits.Add(1)
				}
			}
		})
	}
	workers.Wait()
	require.Equal(t, commits.Load()+1, f.describe(table).Version)
}

func TestTrickleLoadsLeaveFewFiles(t *testing.T) {
	const writers, each = 16, 60
	f := newFixtureWith(t, eagerPolicy)
	table := accounts("t")
	table.Retention = 0
	f.create(table)
	var group errgroup.Group
	for writer := range int64(writers) {
		group.Go(func() error {
			for key := writer * each; key < (writer+1)*each; key++ {
				err := f.txns.Update(t.Context(), func(tx *txn.Txn) error { return f.writeIDs(tx, table, balances{key: 1}, nil) })
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	require.Eventually(t, func() bool { return f.describe(table).DeltaRows == 0 && len(f.stored(table)) < 25 }, nodetest.Patience, 10*time.Millisecond)
	f.expectLatest(table, keys(0, writers*each, 1))
	require.EqualValues(t, writers*each, f.describe(table).Version)
}

func TestWritersAreSlowedButNotStoppedWhileAMergeCannotRun(t *testing.T) {
	f := newFixtureWith(t, Policy{MergeRows: 1, Tick: eagerPolicy.Tick})
	table := f.create(accounts("t"))
	blocker := f.begin(txn.ReadCommitted)
	require.NoError(t, f.Reorganize(t.Context(), blocker, table))
	f.put(table, keys(0, 2*backlogFactor, 1))
	require.Eventually(t, func() bool {
		start := time.Now()
		require.NoError(t, f.writeIDs(blocker, table, balances{-1: 1}, nil))
		return time.Since(start) >= maxDelay
	}, nodetest.Patience, time.Millisecond)
	blocker.Rollback()
	require.Eventually(t, func() bool { return f.describe(table).DeltaRows == 0 }, nodetest.Patience, 10*time.Millisecond)
}

func TestEachWriteFailsInTurn(t *testing.T) {
	f := newFixture(t)
	setup := []balances{keys(0, 20, 1), keys(20, 40, 2), keys(0, 10, 3), {15: gone, 16: 4, 50: 5}}
	before := balances{}.with(setup...)
	inTxn := func(body func(*txn.Txn) error) error { return f.txns.Update(t.Context(), body) }
	failure := sqlerr.New(sqlerr.IOError, "the store is down")
	bulk := keys(5, 25, 8).with(keys(60, 80, 9))
	for name, c := range map[string]struct {
		run   func(table *schema.Relation) error
		after balances
	}{
		"bulk statement": {func(table *schema.Relation) error {
			return inTxn(func(tx *txn.Txn) error { return f.write(tx, table, bulk) })
		}, before.with(bulk)},
		"vacuum": {func(table *schema.Relation) error { return f.Vacuum(t.Context(), table, true) }, before},
		"reorganize": {func(table *schema.Relation) error {
			return inTxn(func(tx *txn.Txn) error { return f.Reorganize(t.Context(), tx, table) })
		}, before},
		"restore": {func(table *schema.Relation) error {
			return inTxn(func(tx *txn.Txn) error {
				return f.Restore(t.Context(), tx, table, must(f.VersionTime(f.Context(), tx, table, 4)))
			})
		}, before},
		"truncate": {func(table *schema.Relation) error {
			return inTxn(func(tx *txn.Txn) error { return f.Truncate(t.Context(), tx, table) })
		}, balances{}},
	} {
		table := f.create(accounts(name))
		f.put(table, setup...)
		for failing := int64(1); ; failing++ {
			var writes atomic.Int64
			hook := func(string) error {
				if writes.Add(1) == failing {
					return failure
				}
				return nil
			}
			f.files.afterWrite.Store(&hook)
			err := c.run(table)
			f.files.afterWrite.Store(nil)
			f.expectNoOrphans(table)
			if err == nil {
				require.Less(t, writes.Load(), failing, "%s ignored a failure", name)
				break
			}
			require.ErrorIs(t, err, failure, name)
			f.expectLatest(table, before)
		}
		f.expectLatest(table, c.after)
	}
}
