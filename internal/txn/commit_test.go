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

func openStores(t testing.TB, files vfs.FS, count int) (stores []*bfs.Store) {
	for i := range count {
		s, err := bfs.Open(fmt.Sprint("store", i), bfs.Options{FS: files, Memory: 1, Log: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		t.Cleanup(func() { _ = s.Close() }) // It fails if the test made the disk fail.
		stores = append(stores, s)
	}
	return stores
}

func start(t testing.TB, files vfs.FS, stores int) *Manager {
	m, err := newManager(time.Now, openStores(t, files, stores)...)
	require.NoError(t, err)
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
	ts, err := m.storeOf(key).LastWrite(key)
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
		m := start(t, disk.wrap(vfs.NewMem()), 1)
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

func TestACommitWaitsForThoseWithEarlierTimestamps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var disk hookedFS
		m := start(t, disk.wrap(vfs.NewMem()), 3)
		require.NotSame(t, m.storeOf(x), m.storeOf(y))
		gate, results := make(chan struct{}), make(chan error, 2)
		disk.onLogSync(func(path string) error {
			if strings.HasPrefix(path, fmt.Sprint("store", x.AMP(3))) {
				<-gate
			}
			return nil
		})
		for _, key := range []bfs.Key{x, y} {
			go func() { results <- set(m, "v", key) }()
			synctest.Wait()
		}
		require.Empty(t, results, "no snapshot could see the second without the first")
		close(gate)
		require.NoError(t, <-results)
		require.Equal(t, "v", valueOf(t, m.Begin(ReadCommitted), y))
		require.NoError(t, <-results)
	})
}

// Each sync of a commit fails in turn, with the data lost or kept. The answer must tell the truth about recovery.
func TestACommitIsWholeOrAbsentWhicheverSyncFails(t *testing.T) {
	for stores, syncs := range map[int]int32{1: 1, 3: 5} {
		for failing := range syncs {
			var disk hookedFS
			files := vfs.NewCrashableMem()
			m := start(t, disk.wrap(files), stores)
			require.NoError(t, set(m, "old", x, y))
			var seen atomic.Int32
			disk.onLogSync(func(string) error {
				if seen.Add(1) == failing+1 {
					return errorfs.ErrInjected
				}
				return nil
			})
			tx, told := m.Begin(ReadCommitted), false
			tx.Put(x, []byte("new"))
			tx.Put(y, []byte("new"))
			tx.AfterEnd(func(bool) { told = true })
			err := tx.Commit(t.Context())
			unknown := sqlerr.Is(err, sqlerr.TransactionResolutionUnknown)
			require.Equal(t, !unknown, told)
			require.Equal(t, failing == syncs/2, unknown, "only the deciding write leaves doubt")
			require.True(t, sqlerr.Is(set(m, "later", x), sqlerr.IOError))

			want := map[bool]string{true: "new", false: "old"}[err == nil]
			for _, key := range []bfs.Key{x, y} {
				if value, _, err := m.Begin(ReadCommitted).Get(key); !sqlerr.Is(err, sqlerr.IOError) {
					require.Equal(t, want, string(value))
				}
			}
			for _, kept := range []int{0, 100} {
				after := start(t, crash(files, kept, 1), stores).Begin(ReadCommitted)
				require.Equal(t, valueOf(t, after, x), valueOf(t, after, y))
				if !unknown {
					require.Equal(t, want, valueOf(t, after, x))
				}
			}
		}
	}
}

func TestTimestampsFollowTheWallClock(t *testing.T) {
	m := start(t, vfs.NewMem(), 1)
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
	m := start(t, files, 1)
	require.NoError(t, set(m, "before", x))
	for _, want := range []int64{1, 10_001} {
		first, err := m.Reserve(x, 10_000)
		require.NoError(t, err)
		require.Equal(t, want, first)
	}
	restarted, err := newManager(func() time.Time { return time.Now().Add(-time.Hour) }, openStores(t, crash(files, 0, 1), 1)...)
	require.NoError(t, err)
	require.Equal(t, "before", valueOf(t, restarted.Begin(ReadCommitted), x))
	require.NoError(t, set(restarted, "after", x))
	require.Greater(t, lastWrite(t, restarted, x), lastWrite(t, m, x))
	first, err := restarted.Reserve(x, 1)
	require.NoError(t, err)
	require.Greater(t, first, int64(20_000))
}

func TestStoresCannotChangePlaces(t *testing.T) {
	stores := openStores(t, vfs.NewMem(), 2)
	_, err := NewManager(stores[0], stores[1])
	require.NoError(t, err)
	_, err = NewManager(stores[1], stores[0])
	require.ErrorContains(t, err, "store 1 of 2 was made as store 2 of 2")
	_, err = NewManager(stores[0])
	require.ErrorContains(t, err, "store 1 of 1 was made as store 1 of 2")
}

func TestCollectionSparesOpenTransactions(t *testing.T) {
	m := start(t, vfs.NewMem(), 1)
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
	m := start(t, vfs.NewMem(), 1)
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
	m := start(t, vfs.NewMem(), 1)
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
	m := start(t, vfs.NewMem(), 1)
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
