package txn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

var x, y = scriptKey("x"), scriptKey("y")

func openStore(t testing.TB, files vfs.FS) *bfs.Store {
	s, err := bfs.Open("store", bfs.Options{FS: files, Memory: 1, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() }) // It fails if the test made the disk fail.
	return s
}

func start(t testing.TB, files vfs.FS) *Manager {
	m := newManager(time.Now, openStore(t, files))
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

// set commits one value under each of the keys.
func set(m *Manager, value string, keys ...bfs.Key) error {
	return m.Update(context.Background(), func(tx *Txn) error {
		for _, key := range keys {
			tx.Put(key, []byte(value))
		}
		return nil
	})
}

func valueOf(t testing.TB, r Reader, key bfs.Key) string {
	value, _, err := r.Get(key)
	require.NoError(t, err)
	return string(value)
}

func lastWrite(t *testing.T, m *Manager, key bfs.Key) Timestamp {
	ts, err := m.store.LastWrite(key)
	require.NoError(t, err)
	return ts
}

// hookedFS is a disk on which a test can hold up or fail operations.
type hookedFS struct {
	atomic.Pointer[func(errorfs.Op) error]
}

func (h *hookedFS) set(hook func(errorfs.Op) error) { h.Store(&hook) }

func isSync(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
}

func (h *hookedFS) onLogSync(hook func(path string) error) {
	h.set(func(op errorfs.Op) error {
		if isSync(op) && strings.HasSuffix(op.Path, ".log") {
			return hook(op.Path)
		}
		return nil
	})
}

func (h *hookedFS) wrap(files vfs.FS) vfs.FS {
	return errorfs.Wrap(crashableFS{files}, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if hook := h.Load(); hook != nil {
			return (*hook)(op)
		}
		return nil
	}))
}

func TestCommitsShareASyncAndAreInvisibleBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var disk hookedFS
		m := start(t, disk.wrap(vfs.NewMem()))
		gate, syncs := make(chan struct{}), atomic.Int32{}
		disk.onLogSync(func(string) error { syncs.Add(1); <-gate; return nil })
		results := make(chan error, 20)
		for i := range cap(results) {
			go func() { results <- set(m, "v", x.Uint64(uint64(i))) }()
		}
		synctest.Wait()
		early, travelled := m.Begin(RepeatableRead), make(chan Reader, 1)
		go func() { travelled <- early.At(TimestampAt(time.Now())) }()
		synctest.Wait()
		require.Empty(t, results)
		require.Empty(t, travelled, "time travel waits for the commits of its time")
		require.Empty(t, valueOf(t, early.Latest(), x.Uint64(0)))

		close(gate)
		for range cap(results) {
			require.NoError(t, <-results)
		}
		require.LessOrEqual(t, syncs.Load(), int32(2))
		require.Empty(t, valueOf(t, early, x.Uint64(0)))
		require.Equal(t, "v", valueOf(t, <-travelled, x.Uint64(0)))
	})
}

func TestACommitWhoseSyncFailsIsInDoubtAndWholeOrAbsent(t *testing.T) {
	var disk hookedFS
	files := vfs.NewCrashableMem()
	m := start(t, disk.wrap(files))
	require.NoError(t, set(m, "old", x, y))
	disk.onLogSync(func(string) error { return errorfs.ErrInjected })
	tx := m.Begin(ReadCommitted)
	tx.Put(x, []byte("new"))
	tx.Put(y, []byte("new"))
	tx.AfterEnd(func(bool) { t.Error("a hook was told an outcome that nobody knows") })
	require.True(t, sqlerr.Is(tx.Commit(t.Context()), sqlerr.TransactionResolutionUnknown))
	require.True(t, sqlerr.Is(set(m, "later", x), sqlerr.IOError))
	require.Equal(t, "old", valueOf(t, m.Begin(ReadCommitted), x))
	for _, kept := range []int{0, 100} {
		after := start(t, crash(files, kept, 1)).Begin(ReadCommitted)
		require.Equal(t, valueOf(t, after, x), valueOf(t, after, y))
	}
}

func TestTimestampsFollowTheWallClock(t *testing.T) {
	m := start(t, vfs.NewMem())
	observer := m.Begin(RepeatableRead)
	for i := range 300 {
		before := time.Now().Truncate(time.Microsecond)
		require.NoError(t, set(m, fmt.Sprint(i), x))
		require.Equal(t, fmt.Sprint(i), valueOf(t, observer.At(TimestampAt(time.Now())), x))
		require.False(t, lastWrite(t, m, x).Time().Before(before))
	}
	future := observer.At(Uncommitted)
	require.NoError(t, set(m, "later", x))
	require.Equal(t, "299", valueOf(t, future, x), "a view never changes")
}

func TestTimestampsAndCountersRiseAcrossACrashThatSetsTheClockBack(t *testing.T) {
	files := vfs.NewCrashableMem()
	m := start(t, files)
	require.NoError(t, set(m, "before", x))
	for _, want := range []int64{1, 10_001} {
		first, err := m.Reserve(x, 10_000)
		require.NoError(t, err)
		require.Equal(t, want, first)
	}
	restarted := newManager(func() time.Time { return time.Now().Add(-time.Hour) }, openStore(t, crash(files, 0, 1)))
	require.Equal(t, "before", valueOf(t, restarted.Begin(ReadCommitted), x))
	require.NoError(t, set(restarted, "after", x))
	require.Greater(t, lastWrite(t, restarted, x), lastWrite(t, m, x))
	first, err := restarted.Reserve(x, 1)
	require.NoError(t, err)
	require.Greater(t, first, int64(20_000))
}

func TestCollectionSparesOpenTransactions(t *testing.T) {
	m := start(t, vfs.NewMem())
	require.NoError(t, set(m, "first", x))
	reader := m.Begin(RepeatableRead)
	require.NoError(t, set(m, "second", x))
	require.NoError(t, m.Collect(x, Uncommitted))
	require.Equal(t, "first", valueOf(t, reader, x))

	reader.Rollback()
	require.NoError(t, m.Collect(x, Uncommitted))
	_, _, err := m.Begin(ReadCommitted).At(reader.Timestamp()).Get(x)
	require.True(t, sqlerr.Is(err, sqlerr.SnapshotTooOld), err)
}

func TestStandingAsideFreesTheHorizon(t *testing.T) {
	m := start(t, vfs.NewMem())
	tx := m.Begin(RepeatableRead)
	require.NoError(t, tx.StandAside(func() error {
		require.NoError(t, set(m, "v", x))
		require.GreaterOrEqual(t, m.OldestActive(), lastWrite(t, m, x))
		return nil
	}))
	require.Equal(t, "v", valueOf(t, tx, x))
	require.Equal(t, tx.Timestamp(), m.OldestActive())

	tx.Put(y, nil)
	require.True(t, sqlerr.Is(tx.StandAside(nil), sqlerr.ActiveTransaction))
}

func TestBufferedWritesAreBounded(t *testing.T) {
	m := start(t, vfs.NewMem())
	m.LimitWrites(1000)
	tx := m.Begin(ReadCommitted)
	tx.Put(x, []byte("small"))
	savepoint := tx.Savepoint()
	tx.Put(y, make([]byte, 1000))
	_, _, err := tx.Get(y)
	require.True(t, sqlerr.Is(err, sqlerr.ProgramLimitExceeded), err)
	tx.RollbackTo(savepoint)
	require.NoError(t, tx.Commit(t.Context()))

	require.True(t, sqlerr.Is(set(m, strings.Repeat("v", 600), x, y), sqlerr.ProgramLimitExceeded))
	require.Equal(t, "small", valueOf(t, m.Begin(ReadCommitted), x))
}

func TestUpdateLosesNoIncrementAndCloseStopsIt(t *testing.T) {
	m := start(t, vfs.NewMem())
	var group sync.WaitGroup
	results := make([]error, 50)
	for i := range results {
		group.Go(func() {
			results[i] = m.Update(t.Context(), func(tx *Txn) error { return addTo(t.Context(), tx, x, 1) })
		})
	}
	group.Wait()
	require.NoError(t, errors.Join(results...))
	require.Equal(t, "50", valueOf(t, m.Begin(ReadCommitted), x))
	require.Zero(t, m.locks.count)

	require.NoError(t, m.Close())
	require.True(t, sqlerr.Is(set(m, "late", x), sqlerr.AdminShutdown))
}
