package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Store is the memory and disk that spools share.
type Store struct {
	dir                  string
	memory               int64
	diskQuota            func() int64
	memoryUsed, diskUsed atomic.Int64
	inlineLimit          int64
	spares               spares
}

// HalfOfDisk is a quota that follows the disk: half of what spools and free space make together.
const HalfOfDisk = -1

// NewStore returns a store that overflows into dir, which it empties.
func NewStore(dir string, memory, diskQuota int64) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.RemoveAll(dir)
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("preparing the spool folder: %w", err)
	}
	s := &Store{dir: dir, memory: memory, inlineLimit: inlineLimit, diskQuota: func() int64 { return diskQuota }}
	if diskQuota == HalfOfDisk {
		s.diskQuota = s.halfOfRoom
	}
	return s, nil
}

func (s *Store) halfOfRoom() int64 {
	var disk unix.Statfs_t
	if unix.Statfs(s.dir, &disk) != nil {
		return math.MaxInt64 // The write will say what is wrong.
	}
	return (int64(disk.Bavail)*int64(disk.Bsize) + s.diskUsed.Load()) / 2 //nolint:unconvert // The fields' types vary by system.
}

// New returns an empty spool.
func (s *Store) New(ts []types.Type) *Spool { return &Spool{store: s, types: ts} }

// DiskQuota returns the bytes that all spools may hold on disk.
func (s *Store) DiskQuota() int64 { return s.diskQuota() }

// Usage returns the bytes that all spools now hold.
func (s *Store) Usage() (memory, disk int64) { return s.memoryUsed.Load(), s.diskUsed.Load() }

// reserveMemory admits size more bytes for a spool that has held. A spool may hold
// no more than it leaves free, so large spools never drive small ones to disk.
func (s *Store) reserveMemory(held, size int64) bool {
	if free := s.memory - s.memoryUsed.Add(size); held+size > free {
		s.memoryUsed.Add(-size)
		return false
	}
	return true
}

func (s *Store) reserveDisk(size int64) error {
	if quota := s.diskQuota(); s.diskUsed.Add(size) > quota {
		s.diskUsed.Add(-size)
		return sqlerr.New(sqlerr.DiskFull, "intermediate results exceed their disk quota of %s", humanize.IBytes(uint64(quota))).
			WithHint("Ask for fewer rows, or read results as they arrive.")
	}
	return nil
}

// DiskError words a failure of a spool's file, without its path.
func DiskError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return sqlerr.New(sqlerr.DiskFull, "the disk has no room for intermediate results")
	}
	return sqlerr.New(sqlerr.IOError, "a file of intermediate results failed: %v", err)
}
