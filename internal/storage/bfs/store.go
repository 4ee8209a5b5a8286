// Package bfs is the block file system: multi-version rows, logs ordered by
// commit timestamp, and counters, in a Pebble store.
//
// A [Store] holds the hash buckets of one or more AMPs. It reads no clock, takes
// no locks and chooses no timestamps; package txn does, and reaches it through
// commands that are deterministic and safe to repeat. A command that returns
// without error is durable, garbage collection aside. After a command fails its
// effect is unknown, and writes are refused, until the store is opened again.
//
// A transaction that writes to one store commits with [Store.Apply]. One that writes
// to several uses [Store.Prepare], [Store.Decide] and [Store.Commit] or [Store.Abort].
//
// A store shows a version as soon as it is written, perhaps before it is durable.
// The caller must read only at timestamps whose commits have all returned. The
// slices that a read hands out are the caller's to keep.
//
// layout.go draws the stored format.
package bfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	defaultMemory   = 64 << 20
	minMemory       = 8 << 20
	maxMemTableSize = 64 << 20
	maxMemTables    = 4
)

// Options configure a store. The zero value is usable.
type Options struct {
	FS     vfs.FS // The operating system's if nil.
	Memory int64  // Bytes for the block cache and memtables together; 64 MiB if 0, and at least 8 MiB.
	Log    *slog.Logger
}

// Store is an open store. It is safe for concurrent use until Close.
type Store struct {
	db         *pebble.DB
	lock       *pebble.Lock
	disk       disk
	ceiling    atomic.Uint64 // See [Store.Ceiling].
	collecting sync.Mutex
	prepared   preparedSet
	deciding   [64]sync.Mutex        // By transaction, so that decisions share syncs.
	failure    atomic.Pointer[error] // The first write that failed.
}

// Open opens the store in dir, making it if need be. It fails with 55006 if the folder is in use.
func Open(dir string, o Options) (*Store, error) {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.Log == nil {
		o.Log = slog.Default()
	}
	if o.Memory == 0 {
		o.Memory = defaultMemory
	}
	if err := makeFolder(o.FS, dir); err != nil {
		return nil, storageError(err)
	}
	lock, err := pebble.LockDirectory(dir, o.FS)
	if _, unwritable := errors.AsType[*fs.PathError](err); unwritable {
		return nil, storageError(err)
	} else if err != nil {
		return nil, sqlerr.New(sqlerr.ObjectInUse, "the folder %q is in use by another server", dir).
			WithDetail("Locking it failed: %v.", err).WithHint("Stop that server, or choose another data folder.")
	}
	options := pebbleOptions(o, lock)
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, errors.Join(storageError(err), lock.Close())
	}
	s := &Store{db: db, lock: lock, disk: disk{o.FS, dir, maxMemTables * int64(options.MemTableSize)}}
	if err := s.load(dir); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// makeFolder makes dir and its parents so that they survive a crash.
func makeFolder(files vfs.FS, dir string) error {
	parent := files.PathDir(dir)
	if _, err := files.Stat(dir); err == nil || parent == dir {
		return nil
	}
	if err := makeFolder(files, parent); err != nil {
		return err
	}
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	folder, err := files.OpenDir(parent)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func pebbleOptions(o Options, lock *pebble.Lock) *pebble.Options {
	memory := max(o.Memory, minMemory)
	options := &pebble.Options{
		FS:                 o.FS,
		Lock:               lock,
		Logger:             pebbleLogger{o.Log},
		Comparer:           comparer,
		Merger:             greatestMerger,
		FormatMajorVersion: pebble.FormatValueSeparation,
		// Pebble charges memtables to the cache, and they may take half of it.
		CacheSize:                   memory,
		MemTableSize:                uint64(min(memory/2/maxMemTables, maxMemTableSize)),
		MemTableStopWritesThreshold: maxMemTables,
		L0CompactionThreshold:       2,
		L0StopWritesThreshold:       100,
		FlushDelayDeleteRange:       time.Minute,
		EventListener: &pebble.EventListener{
			// By default Pebble stops the process. The read fails with XX001 instead.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				o.Log.Error("the row store is damaged", "file", info.Path)
			},
		},
	}
	for i := range options.Levels {
		options.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
	}
	return options
}

var (
	formatKey  = plainKey(metaClass, []byte("format"))
	placeKey   = plainKey(metaClass, []byte("place"))
	ceilingKey = plainKey(metaClass, []byte("ceiling"))
)

func (s *Store) load(dir string) error {
	version, err := s.numberOrSet(formatKey, formatVersion)
	if err != nil {
		return err
	}
	if version > formatVersion {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
			"the row store in %q has format %d, and this server reads formats up to %d", dir, version, formatVersion).
			WithHint("Run the newer release of Tarn that wrote it.")
	}
	ceiling, _, err := s.number(ceilingKey)
	if err != nil {
		return err
	}
	s.ceiling.Store(ceiling)
	return s.loadIntents()
}

// MaxStores is how many stores a system can have: one for each hash bucket.
const MaxStores = 1 << 16

// Claim fixes, the first time, the store's place among those of a system, which decides
// the buckets that it holds. Any other place is refused afterwards.
func (s *Store) Claim(place, count int) error {
	want := uint64(count)<<32 | uint64(place)
	have, err := s.numberOrSet(placeKey, want)
	if err == nil && have != want {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "store %d of %d was made as store %d of %d",
			place+1, count, uint32(have)+1, have>>32)
	}
	return err
}

// Close releases the folder. No other call may be under way, or follow.
func (s *Store) Close() error { return errors.Join(s.db.Close(), s.lock.Close()) }

func (s *Store) number(stored []byte) (n uint64, found bool, err error) {
	value, closer, err := s.db.Get(stored)
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, storageError(err)
	}
	defer closer.Close()
	if len(value) != 8 {
		return 0, false, errMalformed
	}
	return binary.BigEndian.Uint64(value), true, nil
}

func (s *Store) setNumber(stored []byte, n uint64) error {
	b := s.db.NewBatch()
	_ = b.Set(stored, binary.BigEndian.AppendUint64(nil, n), nil) // Only an indexed batch can fail.
	return s.applyDurably(b)
}

// numberOrSet returns the number stored under a key, storing n first if there is none.
func (s *Store) numberOrSet(stored []byte, n uint64) (uint64, error) {
	if old, found, err := s.number(stored); found || err != nil {
		return old, err
	}
	return n, s.setNumber(stored, n)
}

// applyDurably consumes b. Concurrent callers share one sync of Pebble's write-ahead log.
func (s *Store) applyDurably(b *pebble.Batch) error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	// Waiting apart from applying makes a failed sync an error rather than the end of the process.
	err := s.db.ApplyNoSyncWait(b, pebble.Sync)
	if err == nil {
		err = b.SyncWait()
	}
	if err != nil {
		failure := storageError(err)
		s.failure.CompareAndSwap(nil, &failure) // Pebble panics if it is written to after that.
		return failure
	}
	return b.Close()
}

// applyLazily writes a batch that a crash may undo.
func (s *Store) applyLazily(fill func(*pebble.Batch)) error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	if err := s.CheckRoom(0); err != nil {
		return err
	}
	b := s.db.NewBatch()
	defer b.Close()
	fill(b)
	return storageError(b.Commit(pebble.NoSync))
}

var errMalformed = sqlerr.New(sqlerr.DataCorrupted, "the row store holds a malformed record")

func storageError(err error) error {
	switch {
	case err == nil:
		return nil
	case pebble.IsCorruptionError(err):
		return sqlerr.New(sqlerr.DataCorrupted, "the row store is damaged: %v", err)
	}
	return sqlerr.New(sqlerr.IOError, "the row store failed: %v", err)
}

type pebbleLogger struct{ log *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.log.Debug("row store", "event", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Error("row store", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble would report a lost write as a success.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	os.Exit(1)
}
