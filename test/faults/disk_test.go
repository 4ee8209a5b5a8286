//go:build interop

package faults

import (
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// space says how full a disk is.
type space int

const (
	roomy      space = iota
	nearlyFull       // It reports no free space, and writes still succeed.
	full             // They fail with ENOSPC.
)

// disk is the file system under a member's row store and log. It can fill up, and it holds what is written to
// a write-ahead log in the process until a sync, so that kill -9 loses what a power cut would.
type disk struct {
	vfs.FS
	machine func() *machine
}

func (d *disk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := d.FS.GetDiskUsage(path)
	if d.machine().Disk != roomy {
		usage.AvailBytes, usage.UsedBytes = 0, usage.TotalBytes
	}
	return usage, err
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.open(name, func() (vfs.File, error) { return d.FS.Create(name, category) })
}

func (d *disk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return d.open(name, func() (vfs.File, error) { return d.FS.ReuseForWrite(old, name, category) })
}

func (d *disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return d.open(name, func() (vfs.File, error) { return d.FS.OpenReadWrite(name, category, options...) })
}

func (d *disk) open(name string, open func() (vfs.File, error)) (vfs.File, error) {
	if d.machine().Disk == full {
		return nil, syscall.ENOSPC
	}
	opened, err := open()
	if err != nil {
		return nil, err
	}
	return &file{File: opened, machine: d.machine, isLog: strings.HasSuffix(name, ".log")}, nil
}

type file struct {
	vfs.File
	machine func() *machine
	isLog   bool

	mu       sync.Mutex
	unsynced []byte
}

func (f *file) Write(p []byte) (int, error) {
	if f.machine().Disk == full {
		return 0, syscall.ENOSPC
	}
	if !f.isLog {
		return f.File.Write(p)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unsynced = append(f.unsynced, p...)
	return len(p), nil
}

func (f *file) Sync() error     { return f.sync(f.File.Sync) }
func (f *file) SyncData() error { return f.sync(f.File.SyncData) }
func (f *file) Close() error    { return f.flushThen(f.File.Close) }

func (f *file) sync(sync func() error) error {
	if f.machine().SkipsSyncs {
		return nil
	}
	return f.flushThen(sync)
}

func (f *file) flushThen(next func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.unsynced) > 0 {
		if _, err := f.File.Write(f.unsynced); err != nil {
			return err
		}
		f.unsynced = f.unsynced[:0]
	}
	return next()
}
