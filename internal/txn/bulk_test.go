package txn

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/storage/bfs"
)

const loadRows = 60

// stageLoad spills a value into every row of two trees, and puts it in a row and a log that do not spill.
func stageLoad(m *Manager, value string) *Txn {
	m.spillAt = 1000
	tx := m.Begin(ReadCommitted)
	for row := range loadRows {
		tx.Put(rowKey(1, row), []byte(value))
		tx.Put(rowKey(2, loadRows-row), []byte(value))
	}
	tx.Put(x, []byte(value))
	tx.Append(y, []byte(value))
	return tx
}

// loaded returns the value of the last load that r sees, which must be there whole.
func loaded(t testing.TB, r Reader) string {
	want := valueOf(t, r, x)
	for tree := 1; tree <= 2; tree++ {
		var got []string
		require.NoError(t, r.Scan(treeStem(tree), func(_ bfs.Key, value []byte) error { got = append(got, string(value)); return nil }))
		require.Equal(t, slices.Repeat([]string{want}, loadRows), got)
	}
	require.Equal(t, want, valueOf(t, r, rowKey(1, 7)))
	var last string
	require.NoError(t, r.ReadLog(y, 0, func(_ Timestamp, entry []byte) error { last = string(entry); return nil }))
	require.Equal(t, want, last)
	return want
}

func loadedNow(t testing.TB, m *Manager) string {
	tx := m.Begin(RepeatableRead)
	defer tx.Rollback()
	return loaded(t, tx)
}

func requireNoLeftovers(t *testing.T, m *Manager, files vfs.FS) {
	require.NoError(t, sweep(t.Context(), m))
	for row := range loadRows {
		require.Equal(t, 1, versionsOf(t, m, rowKey(1, row)))
	}
	scratch, _ := files.List("store/scratch")
	require.Empty(t, scratch)
}

// The power fails before each sync of the commit in turn, with none, half or all of what was not synced kept.
func TestALoadIsWholeOrAbsentWheneverThePowerFails(t *testing.T) {
	var disk hookedFS
	files := vfs.NewCrashableMem()
	m := start(t, disk.wrap(files))
	require.NoError(t, stageLoad(m, "old").Commit(t.Context()))
	m.spillAt = maxSpillAt
	require.NoError(t, set(m, "old", rowKey(1, 7))) // The load overlaps the memtable.
	tx := stageLoad(m, "new")
	var mu sync.Mutex
	var crashes []*vfs.MemFS
	disk.set(func(op errorfs.Op) error {
		if isSync(op) {
			mu.Lock()
			defer mu.Unlock()
			crashes = append(crashes, crash(files, len(crashes)%3*50, 1))
		}
		return nil
	})
	require.NoError(t, tx.Commit(t.Context()))
	disk.Store(nil)
	mu.Lock()
	all := append(slices.Clone(crashes), crash(files, 0, 1))
	mu.Unlock()

	outcome, hidden := "", false
	for i, crashed := range all {
		t.Run(fmt.Sprintf("crash=%d", i), func(t *testing.T) {
			m := start(t, crashed)
			outcome = loadedNow(t, m)
			hidden = hidden || outcome == "old" && versionsOf(t, m, rowKey(1, 0)) > 1
			requireNoLeftovers(t, m, crashed)
			require.Equal(t, outcome, loadedNow(t, m))
			require.Equal(t, outcome, loadedNow(t, start(t, crash(crashed, 50, uint64(i)))))
		})
	}
	require.Equal(t, "new", outcome, "the commit had returned")
	require.True(t, hidden, "no crash came between the ingestion and the commit")
}

func TestNobodyWaitsForALoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var disk hookedFS
		m := start(t, disk.wrap(vfs.NewMem()))
		require.NoError(t, stageLoad(m, "old").Commit(t.Context()))
		tx, gate, result := stageLoad(m, "new"), make(chan struct{}), make(chan error)
		disk.set(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpLink {
				<-gate
			}
			return nil
		})
		go func() { result <- tx.Commit(t.Context()) }()
		synctest.Wait()
		require.NoError(t, set(m, "meanwhile", x.Uint64(1), y))
		during := m.Begin(RepeatableRead)
		require.Equal(t, "old", loaded(t, during))

		close(gate)
		require.NoError(t, <-result)
		require.NoError(t, sweep(t.Context(), m))
		require.Equal(t, "old", loaded(t, during))
		require.ErrorIs(t, during.CheckUnchanged(rowKey(1, 0)), ErrConflict)
		require.Equal(t, "new", loaded(t, during.Latest()))
	})
}

func TestALoadThatFailsLeavesNothing(t *testing.T) {
	var disk hookedFS
	files := vfs.NewMem()
	m := start(t, disk.wrap(files))
	require.NoError(t, stageLoad(m, "old").Commit(t.Context()))
	lost := stageLoad(m, "lost")
	disk.set(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpOpen && strings.HasPrefix(op.Path, "store/scratch") {
			return errorfs.ErrInjected
		}
		return nil
	})
	require.ErrorContains(t, lost.Commit(t.Context()), "injected")
	require.Equal(t, "old", loadedNow(t, m))
	require.NoError(t, set(m, "old", rowKey(1, 0)))
	requireNoLeftovers(t, m, files)

	disk.Store(nil)
	require.NoError(t, stageLoad(m, "new").Commit(t.Context()))
	require.Equal(t, "new", loadedNow(t, m))
}

func TestALoadCanBeCanceled(t *testing.T) {
	m := start(t, vfs.NewMem())
	m.spillAt = 100_000
	tx := m.Begin(ReadCommitted)
	for row := range 10_000 {
		tx.Put(rowKey(1, row), nil)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, tx.Commit(ctx), context.Canceled)
	require.Zero(t, versionsOf(t, m, rowKey(1, 0)))
}

func TestARangeDoesNotMeetTheWritesOfItsVisits(t *testing.T) {
	m := start(t, vfs.NewMem())
	tx, visits := stageLoad(m, "v"), 0
	require.NoError(t, tx.Range(bfs.Under(treeStem(1)), func(_ bfs.Key, value []byte) (bool, error) {
		for row := range loadRows { // Enough to spill, and to merge runs if that were allowed.
			tx.Put(rowKey(1, visits+row), []byte("again"))
		}
		visits++
		require.Equal(t, "v", string(value))
		return true, nil
	}))
	require.Equal(t, loadRows, visits)
}
