package bfs

import (
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/cockroachdb/pebble/v2"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// fullPause is how long a write that found the disk full waits before it, or Pebble, tries again.
const fullPause = 200 * time.Millisecond

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// patientFS is the file system that Pebble sees. It hides a full disk from the writes that must not fail.
type patientFS struct {
	vfs.FS
	disk *disk
	lean bool // Logs take no space ahead of their need.
}

// noRecycling deletes files. Pebble takes it for a cleaner that wants their contents, and so reuses no log.
type noRecycling struct {
	pebble.DeleteCleaner
	wantsContents
}

type wantsContents struct{ pebble.ArchiveCleaner }

// urgency says what a write does on finding the disk full.
type urgency uint8

const (
	compacting urgency = iota // It fails, so that Pebble removes its output and starts again later.
	flushing                  // The same, after it has tried with the ballast's space.
	essential                 // It takes the ballast's space, and then waits for more.
)

func urgencyOf(name string, category vfs.DiskWriteCategory) urgency {
	switch {
	case !strings.HasSuffix(name, ".sst"):
		return essential
	case category == "pebble-memtable-flush":
		return flushing
	}
	return compacting
}

func (d *disk) persevere(u urgency, write func() error) error {
	for {
		err := write()
		if !isFull(err) {
			return err
		}
		d.free.Store(0)
		if u != compacting && d.dropBallast() {
			continue
		}
		if time.Sleep(fullPause); u != essential || !d.running.Load() {
			return err
		}
	}
}

func (fs patientFS) open(name string, u urgency, open func() (vfs.File, error)) (vfs.File, error) {
	file := &patientFile{disk: fs.disk, urgency: u}
	if err := fs.disk.persevere(u, func() (err error) { file.File, err = open(); return err }); err != nil {
		return nil, err
	}
	if u != essential {
		return &tableFile{File: file}, nil
	}
	if !strings.HasSuffix(name, ".log") {
		return file, nil
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &logFile{File: file, size: info.Size(), lean: fs.lean}, nil
}

func (fs patientFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.open(name, urgencyOf(name, category), func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

func (fs patientFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.open(name, essential, func() (vfs.File, error) { return fs.FS.ReuseForWrite(old, name, category) })
}

func (fs patientFS) Rename(old, name string) error {
	return fs.disk.persevere(essential, func() error { return fs.FS.Rename(old, name) })
}

func (fs patientFS) Unwrap() vfs.FS { return fs.FS }

type patientFile struct {
	vfs.File
	disk    *disk
	urgency urgency
}

func (f *patientFile) Write(p []byte) (written int, err error) {
	err = f.disk.persevere(f.urgency, func() error {
		n, err := f.File.Write(p[written:])
		written += max(n, 0)
		return err
	})
	return written, err
}

// tableFile is the output of a flush or a compaction, which is paced by its writes.
type tableFile struct {
	vfs.File
	pace governor.Pace
}

func (f *tableFile) Write(p []byte) (int, error) {
	_ = f.pace.Step(governor.Upkeep) // That context does not end.
	return f.File.Write(p)
}

func (f *tableFile) Close() error {
	f.pace.Rest()
	return f.File.Close()
}

// logFile is a write-ahead log that is kept filled with zeros ahead of its end, which Pebble reads as the end.
// A sync that neither grows the file nor gives it new blocks spares the file system's journal, and takes half as long.
type logFile struct {
	vfs.File
	end, size int64
	lean      bool
}

func (f *logFile) Preallocate(offset, length int64) error {
	if f.lean {
		return nil
	}
	return f.File.Preallocate(offset, length)
}

var zeros [256 << 10]byte

func (f *logFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if f.end += int64(n); err == nil && f.end > f.size {
		filled, _ := f.WriteAt(zeros[:], f.end) // If this fails, syncs are only slower.
		f.size = f.end + int64(filled)
	}
	return n, err
}
