// Package bfs is the block file system: multi-version rows, logs ordered by
// commit timestamp, and counters, in a Pebble store.
//
// A [Store] reads no clock, takes no locks and chooses no timestamps; package txn does. On a single server a
// write that returns without error is durable, garbage collection aside. After one fails its effect is unknown,
// and writes are refused, until the store is opened again. A transaction commits with [Store.Apply]. One with
// more rows than a batch should hold first hands them over as a [Load].
//
// A cluster member's store has only some of the AMPs (member.go), and is written by a [Replay] of the cluster's log (journal.go).
//
// A store shows a version as soon as it is written, perhaps before it is durable.
// The caller must read only at timestamps whose commits have all returned. The
// slices that a read hands out are the caller's to keep, except a [Cursor]'s.
//
// Three things in memory spare reads work, and a write corrects them all before it returns: the newest
// versions of rows (cache.go), open iterators (family.go), and ranges that hold only deleted rows (gaps.go).
// A [Watch] lets others keep copies of ranges in step likewise.
// Old versions in [SpreadSpace] are removed in the background (sweep.go), and elsewhere by [Store.Collect].
//
// A full disk refuses writes with 53100 and does no other harm (disk.go). layout.go draws the stored format.
package bfs

import (
	"context"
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
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	defaultMemory   = 64 << 20
	minMemory       = 8 << 20
	maxMemTableSize = 64 << 20
	maxMemTables    = 4
	rowCacheShare   = 4 // It gets this part of the memory.
	notesShare      = 32
)

// Options configure a store. The zero value is usable.
type Options struct {
	FS     vfs.FS // The operating system's if nil.
	Memory int64  // Bytes for the caches and memtables together, taken as they fill; 64 MiB if 0, and at least 8 MiB.
	Log    *slog.Logger
	// Member says that loads will pass through the write-ahead log, whose files are then not kept at their greatest size.
	Member bool
}

// Store is an open store. It is safe for concurrent use until Close.
type Store struct {
	db           *pebble.DB
	lock         *pebble.Lock
	tableOptions sstable.WriterOptions
	disk         *disk
	log          *slog.Logger
	ceiling      Latest // See [Store.Ceiling].
	collecting   sync.Mutex
	failure      atomic.Pointer[error] // The first write that failed.

	membership
	cache     rowCache
	families  [familySlots]family
	loads     loadSet
	unflushed atomic.Int64 // Versions written or removed since the last flush that was asked for.
	sweeping  sync.Mutex
	garbage   garbage

	ctx        context.Context // Ends at Close.
	cancel     context.CancelFunc
	background sync.WaitGroup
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
	memory := max(o.Memory, minMemory)
	options := pebbleOptions(o.Log, memory-memory/rowCacheShare*5/4) // The row cache's index takes a quarter more.
	s := &Store{lock: lock, log: o.Log, disk: newDisk(o.FS, dir, int64(options.MemTableSize))}
	s.share.Store(wholeShare)
	s.garbage.room = int(memory / notesShare)
	options.FS, options.Lock, options.EventListener.FlushEnd = patientFS{o.FS, s.disk, o.Member}, lock, s.flushed
	if o.Member {
		options.Cleaner = noRecycling{}
	}
	if err = s.disk.clearScratch(); err == nil {
		err = s.cache.open(memory / rowCacheShare)
	}
	if err != nil {
		return nil, errors.Join(storageError(err), lock.Close())
	}
	if s.db, err = pebble.Open(dir, options); err != nil {
		return nil, errors.Join(storageError(err), s.cache.close(), lock.Close())
	}
	options.EnsureDefaults()
	s.tableOptions = options.MakeWriterOptions(len(options.Levels)-1, s.db.TableFormat())
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if err := s.readState(dir); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.disk.running.Store(true)
	s.every(tidyInterval, s.tidy)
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

func pebbleOptions(log *slog.Logger, memory int64) *pebble.Options {
	options := &pebble.Options{
		Logger:             pebbleLogger{log},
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
		BlockPropertyCollectors: []func() pebble.BlockPropertyCollector{func() pebble.BlockPropertyCollector {
			return sstable.NewBlockIntervalCollector(timestampsProperty, timestampMapper{}, nil)
		}},
		EventListener: &pebble.EventListener{
			// By default Pebble stops the process. The read fails with XX001 instead.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				log.Error("the row store is damaged", "file", info.Path)
			},
		},
	}
	options.Experimental.IngestSplit = func() bool { return true } // So that a load reaches the bottom level.
	options.Experimental.SpanPolicyFunc = func(first []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, fileEnd(first), nil
	}
	for i := range options.Levels {
		options.Levels[i].BlockSize = 16 << 10
		options.Levels[i].IndexBlockSize = 256 << 10 // One block for a file, and so one step less in each seek.
		options.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
		options.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.FastestCompression }
	}
	return options
}

var (
	formatKey  = plainKey(metaClass, []byte("format"))
	ceilingKey = plainKey(metaClass, []byte("ceiling"))
	sweptKey   = plainKey(metaClass, []byte("swept"))
)

func (s *Store) readState(dir string) error {
	version, err := s.numberOrSet(formatKey, formatVersion)
	if err != nil {
		return err
	}
	if version > formatVersion {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
			"the row store in %q has format %d, and this server reads formats up to %d", dir, version, formatVersion).
			WithHint("Run the newer release of Tarn that wrote it.")
	}
	if version < formatVersion {
		if err := s.setNumber(formatKey, formatVersion); err != nil {
			return err
		}
	}
	ceiling, _, err := s.number(ceilingKey)
	if err != nil {
		return err
	}
	swept, _, err := s.number(sweptKey)
	if err != nil {
		return err
	}
	s.ceiling.Store(Timestamp(ceiling))
	s.garbage.horizon.Store(ceiling)
	s.garbage.refused.Store(Timestamp(ceiling))
	// The clock starts at the ceiling, which the record may have passed.
	s.garbage.swept, s.garbage.stored, s.garbage.unnoted = Timestamp(min(swept, ceiling)), Timestamp(min(swept, ceiling)), Timestamp(ceiling)
	return s.findLoads()
}

// Close releases the folder. No other call may be under way, or follow.
func (s *Store) Close() error {
	s.cancel()
	s.disk.running.Store(false)
	s.background.Wait()
	s.closeIdle()
	return errors.Join(s.db.Close(), s.cache.close(), s.lock.Close())
}

func (s *Store) record(stored []byte) ([]byte, error) {
	value, closer, err := s.db.Get(stored)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, storageError(err)
	}
	defer closer.Close()
	return cloneValue(value), nil
}

func (s *Store) setRecord(stored, value []byte) error {
	b := s.db.NewBatch()
	addRecord(b, stored, value)
	return s.applyDurably(b)
}

func addRecord(b *pebble.Batch, stored, value []byte) {
	if value == nil {
		_ = b.Delete(stored, nil) // Only an indexed batch can fail.
	} else {
		_ = b.Set(stored, value, nil)
	}
}

func (s *Store) number(stored []byte) (n uint64, found bool, err error) {
	value, err := s.record(stored)
	if value == nil {
		return 0, false, err
	}
	if len(value) != 8 {
		return 0, false, errMalformed
	}
	return binary.BigEndian.Uint64(value), true, nil
}

func (s *Store) setNumber(stored []byte, n uint64) error { return s.setRecord(stored, encodeNumber(n)) }

// numberOrSet returns the number stored under a key, storing n first if there is none.
func (s *Store) numberOrSet(stored []byte, n uint64) (uint64, error) {
	if old, found, err := s.number(stored); found || err != nil {
		return old, err
	}
	return n, s.setNumber(stored, n)
}

// applyDurably consumes b. Concurrent callers share one sync of Pebble's write-ahead log.
func (s *Store) applyDurably(b *pebble.Batch) error { return s.applyDurablyWhile(b, func() {}) }

// applyDurablyWhile also runs a function, once Pebble shows the batch and while it syncs.
func (s *Store) applyDurablyWhile(b *pebble.Batch, meanwhile func()) error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	// Waiting apart from applying makes a failed sync an error rather than the end of the process.
	err := s.db.ApplyNoSyncWait(b, pebble.Sync)
	if err == nil {
		meanwhile()
		err = b.SyncWait()
	}
	if err != nil {
		failure := storageError(err)
		s.failure.CompareAndSwap(nil, &failure) // Pebble panics if it is written to after that.
		return failure
	}
	return b.Close()
}

// writable fails unless a small write that frees space may be made.
func (s *Store) writable() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return s.CheckRoom(0, true)
}

// applyLazily writes a batch that removes garbage, and that a crash may undo.
func (s *Store) applyLazily(fill func(*pebble.Batch)) error {
	if err := s.writable(); err != nil {
		return err
	}
	b := s.db.NewBatch()
	defer b.Close()
	fill(b)
	return storageError(b.Commit(pebble.NoSync))
}

var errMalformed = sqlerr.New(sqlerr.DataCorrupted, "the row store holds a malformed record")

func storageError(err error) error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*sqlerr.Error](err); ok {
		return known
	}
	switch {
	case isFull(err):
		return errDiskFull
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
