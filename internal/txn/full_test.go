package txn

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

const plenty = 1 << 30

// smallDisk has a limited space, which each write uses and the removal of a file gives back.
type smallDisk struct {
	vfs.FS
	free atomic.Int64
	// trap makes the disk fill just as a file with such a name is written, and after any look at the space.
	trap atomic.Pointer[string]
}

func (d *smallDisk) fillAt(name string) { d.trap.Store(&name) }

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: uint64(max(d.free.Load(), 0))}, nil
}

func (d *smallDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(name, category)
	return &smallFile{file, d, name}, err
}

func (d *smallDisk) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := d.FS.OpenReadWrite(name, category, options...)
	return &smallFile{file, d, name}, err
}

func (d *smallDisk) Remove(name string) error {
	if info, err := d.Stat(name); err == nil {
		d.free.Add(info.Size())
	}
	return d.FS.Remove(name)
}

type smallFile struct {
	vfs.File
	disk *smallDisk
	name string
}

func (f *smallFile) Write(p []byte) (int, error) {
	if trap := f.disk.trap.Load(); trap != nil && strings.Contains(f.name, *trap) && f.disk.trap.CompareAndSwap(trap, nil) {
		f.disk.free.Store(int64(len(p) / 2))
	}
	fits := p[:min(int64(len(p)), max(f.disk.free.Load(), 0))]
	f.disk.free.Add(-int64(len(fits)))
	n, err := f.File.Write(fits)
	if err == nil && n < len(p) {
		err = syscall.ENOSPC
	}
	return n, err
}

// onSmallDisk runs a test on a store that holds a load, and checks that it recovers when space returns.
func onSmallDisk(t *testing.T, test func(t *testing.T, m *Manager, disk *smallDisk)) {
	synctest.Test(t, func(t *testing.T) {
		files := vfs.NewCrashableMem()
		disk := &smallDisk{FS: files}
		disk.free.Store(plenty)
		m := start(t, disk)
		t.Cleanup(func() { disk.free.Store(plenty) })
		require.NoError(t, stageLoad(m, "before").Commit(t.Context()))
		m.spillAt = maxSpillAt
		time.Sleep(time.Minute) // For the ballast.
		synctest.Wait()         // Upkeep woke at the same instant.
		test(t, m, disk)
		require.Equal(t, "before", loadedNow(t, m))

		disk.free.Store(plenty)
		require.NoError(t, stageLoad(m, "after").Commit(t.Context()))
		time.Sleep(time.Minute)
		requireNoLeftovers(t, m, files)
		_, err := files.Stat("store/ballast")
		require.NoError(t, err)
		require.Equal(t, "after", loadedNow(t, start(t, crash(files, 0, 1))))
	})
}

func requireFull(t *testing.T, err error) { require.True(t, sqlerr.Is(err, sqlerr.DiskFull), err) }

func TestAFullDiskRefusesAllButDeletions(t *testing.T) {
	onSmallDisk(t, func(t *testing.T, m *Manager, disk *smallDisk) {
		require.NoError(t, set(m, "v", rowKey(3, 0), rowKey(3, 1)))
		disk.free.Store(0)
		time.Sleep(time.Second)
		requireFull(t, set(m, "refused", x))
		requireFull(t, set(m, "refused", rowKey(1, 0)))
		_, err := m.Reserve(y, 1)
		requireFull(t, err)

		require.NoError(t, m.Update(t.Context(), func(tx *Txn) error { tx.Delete(rowKey(3, 0)); return nil }))
		require.NoError(t, set(m, "dropped", bfs.NewKey(bfs.CatalogSpace, 1)))
		require.NoError(t, m.DropStem(treeStem(3)))
		require.Zero(t, versionsOf(t, m, rowKey(3, 1)))
	})
}

func TestADiskThatFillsInACommit(t *testing.T) {
	onSmallDisk(t, func(t *testing.T, m *Manager, disk *smallDisk) {
		disk.fillAt(".log")
		require.NoError(t, set(m, "saved by the ballast", rowKey(3, 0)))
		requireFull(t, set(m, "refused", x))

		disk.free.Store(plenty)
		disk.fillAt(".log")
		result := make(chan error, 1)
		go func() { result <- set(m, "waits", rowKey(3, 0)) }()
		time.Sleep(time.Minute)
		require.Empty(t, result)
		requireFull(t, set(m, "refused", x))
		require.Equal(t, "before", loadedNow(t, m))
		disk.free.Store(plenty)
		require.NoError(t, <-result)
	})
}

func TestADiskThatFillsInAFlush(t *testing.T) {
	onSmallDisk(t, func(t *testing.T, m *Manager, disk *smallDisk) {
		disk.fillAt(".sst")
		random, value := rand.NewChaCha8([32]byte{}), make([]byte, 20_000)
		var err error
		for row := 0; err == nil; row++ {
			_, _ = random.Read(value)
			err = set(m, string(value), rowKey(3, row))
			time.Sleep(time.Second)
		}
		requireFull(t, err)
		require.Nil(t, disk.trap.Load())
	})
}

func TestADiskThatFillsInASpillOrALoad(t *testing.T) {
	onSmallDisk(t, func(t *testing.T, m *Manager, disk *smallDisk) {
		tx := stageLoad(m, "refused")
		savepoint := tx.Savepoint()
		disk.fillAt("scratch")
		for row := range loadRows {
			tx.Delete(rowKey(1, row))
		}
		requireFull(t, tx.Err())
		tx.RollbackTo(savepoint)
		require.Equal(t, "refused", loaded(t, tx))

		disk.free.Store(plenty)
		disk.fillAt("scratch")
		requireFull(t, tx.Commit(t.Context()))
	})
}
