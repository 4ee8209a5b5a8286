package txn

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// versionsOf counts what a store holds of a row, whether any reader can see it or not.
func versionsOf(t testing.TB, m *Manager, key bfs.Key) (n int) {
	require.NoError(t, m.store.History(key, Uncommitted, func(Timestamp, []byte) (bool, error) { n++; return true, nil }))
	return n
}

func TestOldVersionsGoOnceNoTransactionCanReadThem(t *testing.T) {
	for _, isolation := range []Isolation{ReadCommitted, RepeatableRead} {
		synctest.Test(t, func(t *testing.T) {
			m, key := start(t, vfs.NewMem()), rowKey(1, 1)
			require.NoError(t, set(m, "first", key))
			reader := m.Begin(isolation)
			reader.StartStatement()
			require.NoError(t, set(m, "second", key))
			time.Sleep(time.Minute)
			require.Equal(t, "first", valueOf(t, reader, key))

			reader.Idle()
			time.Sleep(time.Minute)
			if isolation == ReadCommitted {
				require.Equal(t, 1, versionsOf(t, m, key))
				_, _, err := reader.Get(key)
				require.True(t, sqlerr.Is(err, sqlerr.SnapshotTooOld), err)
			}
			reader.StartStatement()
			require.NoError(t, set(m, "third", key))
			time.Sleep(time.Minute)
			require.Equal(t, map[Isolation]string{ReadCommitted: "second", RepeatableRead: "first"}[isolation], valueOf(t, reader, key))

			reader.Rollback()
			time.Sleep(time.Minute)
			require.Equal(t, 1, versionsOf(t, m, key))
		})
	}
}

func TestALockTimeoutEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, vfs.NewMem())
		holder, waiter := m.Begin(ReadCommitted), m.Begin(ReadCommitted)
		require.True(t, holder.TryLock(x, Updating))
		waiter.SetLockTimeout(time.Second)
		began := time.Now()
		require.True(t, sqlerr.Is(waiter.Lock(t.Context(), x, Shared), sqlerr.LockNotAvailable))
		require.Equal(t, time.Second, time.Since(began))
		require.Zero(t, waiter.LocksHeld())
		require.False(t, waiter.Holds(x, Pinned))
		require.True(t, holder.Holds(x, Frozen))
		require.False(t, holder.Holds(x, Exclusive))
	})
}

func TestChangesAreNotedByFamily(t *testing.T) {
	m, row := start(t, vfs.NewMem()), bfs.NewKey(bfs.CatalogSpace, 1).Uint64(1)
	started := m.CatalogChanged()
	tx := m.Begin(ReadCommitted)
	tx.Put(rowKey(1, 1), nil)
	savepoint := tx.Savepoint()
	tx.Put(rowKey(2, 1), nil)
	tx.Put(row, nil)
	require.True(t, tx.Wrote(treeStem(2)) && tx.WroteSpace(bfs.CatalogSpace))
	tx.RollbackTo(savepoint)
	require.False(t, tx.Wrote(treeStem(2)) || tx.WroteSpace(bfs.CatalogSpace))
	require.NoError(t, tx.Commit(t.Context()))
	require.Equal(t, lastWrite(t, m, rowKey(1, 1)), m.changes.of(bfs.SpreadSpace, treeStem(1).ID()).Load())
	require.Equal(t, started, m.changes.of(bfs.SpreadSpace, treeStem(2).ID()).Load())
	require.Equal(t, started, m.CatalogChanged())

	require.NoError(t, set(m, "v", row))
	require.Equal(t, lastWrite(t, m, row), m.CatalogChanged())
}

func TestAtLatestReturnsToTheSnapshot(t *testing.T) {
	m := start(t, vfs.NewMem())
	tx := m.Begin(RepeatableRead)
	tx.StartStatement()
	tx.Put(y, []byte("own"))
	require.NoError(t, set(m, "later", x))
	seen := func() string { return valueOf(t, tx.BeforeStatement(), x) + valueOf(t, tx.BeforeStatement(), y) }
	require.NoError(t, tx.AtLatest(func() error { require.Equal(t, "laterown", seen()); return nil }))
	require.Empty(t, seen())
	tx.NextStep()
	require.Equal(t, "own", seen())
}

func TestRecordsSurviveACrash(t *testing.T) {
	files := vfs.NewCrashableMem()
	m := start(t, files)
	require.NoError(t, m.SetRecord(x, []byte("kept")))
	require.NoError(t, m.SetRecord(y, []byte("removed")))
	require.NoError(t, m.SetRecord(y, nil))
	m = start(t, crash(files, 0, 1))
	for key, want := range map[string][]byte{string(x): []byte("kept"), string(y): nil} {
		got, err := m.Record(bfs.Key(key))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestAReadingTransactionAllocatesOnce(t *testing.T) {
	m := start(t, vfs.NewMem())
	require.LessOrEqual(t, testing.AllocsPerRun(10_000, func() {
		tx := m.Begin(ReadCommitted)
		tx.StartStatement()
		tx.BeforeStatement()
		_ = tx.Commit(t.Context())
	}), 1.0)
}
