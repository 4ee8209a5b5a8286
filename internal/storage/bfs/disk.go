package bfs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	ballastName = "ballast"
	scratchName = "scratch"

	// measureInterval is how long a measurement of the free space is trusted.
	measureInterval = 10 * time.Millisecond
	// lastReserve is what even a write that frees space leaves alone.
	lastReserve = 128 << 10
)

// disk keeps the store alive when space runs out. Pebble cannot carry on from a failed write to its
// log or manifest, so there are three defences:
//
//   - Writes are refused while less than a reserve is free.
//   - If something else takes the reserve, a ballast file is removed so that the writes under way can end.
//   - If that is not enough, they wait for space (files.go).
type disk struct {
	files       vfs.FS
	dir         string
	reserve     int64 // Room to flush every memtable.
	ballastSize int64
	running     atomic.Bool // The store is neither opening nor closing, so a write may wait.

	opened   time.Time
	measured atomic.Int64 // When, as a time.Duration since opened.
	free     atomic.Int64 // What was free then, less what was written since.

	ballast   sync.Mutex
	scratches atomic.Uint64
}

func newDisk(files vfs.FS, dir string, memTableSize int64) *disk {
	d := &disk{files: files, dir: dir, reserve: maxMemTables * memTableSize, opened: time.Now()}
	if usage, err := files.GetDiskUsage(dir); err == nil && usage.TotalBytes > 0 {
		d.reserve = min(d.reserve, int64(usage.TotalBytes/8))
	}
	d.ballastSize = d.reserve / 8
	return d
}

func (d *disk) measure() int64 {
	free := int64(1) << 62 // Where it cannot be measured, writes are tried.
	if usage, err := d.files.GetDiskUsage(d.dir); err == nil {
		free = int64(min(usage.AvailBytes, uint64(free)))
	}
	d.free.Store(free)
	d.measured.Store(int64(time.Since(d.opened)))
	return free
}

// CheckRoom fails with 53100 unless the disk can take a write of that many bytes.
// A write that frees space, such as a deletion, may use the reserve and the ballast.
func (s *Store) CheckRoom(bytes int64, frees bool) error {
	const copies = 2 // In the write-ahead log, and then in a table.
	return s.disk.claim(copies*bytes, frees)
}

func (d *disk) claim(bytes int64, frees bool) error {
	need := bytes + d.reserve
	if frees {
		need = bytes + lastReserve
	}
	free := d.free.Load()
	if free < need || time.Since(d.opened)-time.Duration(d.measured.Load()) > measureInterval {
		free = d.measure()
	}
	if free < need && frees && bytes > 0 && d.dropBallast() {
		free = d.measure()
	}
	if free < need {
		return errDiskFull.WithDetail("%s is free, and this write needs %s.", humanize.IBytes(uint64(max(free, 0))), humanize.IBytes(uint64(need)))
	}
	d.free.Add(-bytes)
	return nil
}

var errDiskFull = sqlerr.New(sqlerr.DiskFull, "the data folder's disk is full").
	WithHint("Free some space, or drop a table, and try again. The folder \"cache\" may be emptied at any time.")

// dropBallast reports whether there was any.
func (d *disk) dropBallast() bool {
	d.ballast.Lock()
	defer d.ballast.Unlock()
	return d.files.Remove(d.files.PathJoin(d.dir, ballastName)) == nil
}

func (d *disk) restoreBallast() error {
	d.ballast.Lock()
	defer d.ballast.Unlock()
	path := d.files.PathJoin(d.dir, ballastName)
	if info, err := d.files.Stat(path); err == nil && info.Size() >= d.ballastSize || d.measure() < d.reserve+2*d.ballastSize {
		return nil
	}
	file, err := d.files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return storageError(err)
	}
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), d.ballastSize) // Noise, which no file system can compress.
	return storageError(cmp.Or(err, file.Close()))
}

// clearScratch removes what a crash left of transactions that had not committed.
func (d *disk) clearScratch() error {
	folder := d.files.PathJoin(d.dir, scratchName)
	names, _ := d.files.List(folder) // It may not exist.
	var err error
	for _, name := range names {
		err = errors.Join(err, d.files.Remove(d.files.PathJoin(folder, name)))
	}
	return err
}

// Scratch is a file that does not outlast the store's opening. A write that finds too little room fails with 53100.
type Scratch struct {
	vfs.File
	Frees atomic.Bool // What it holds will free space: see [Store.CheckRoom]. Pebble writes tables in a goroutine of its own.
	disk  *disk
	path  string
}

// NewScratch makes an empty scratch file.
func (s *Store) NewScratch() (*Scratch, error) {
	d := s.disk
	folder := d.files.PathJoin(d.dir, scratchName)
	if err := d.files.MkdirAll(folder, 0o700); err != nil {
		return nil, storageError(err)
	}
	path := d.files.PathJoin(folder, fmt.Sprint(d.scratches.Add(1)))
	file, err := d.files.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, storageError(err)
	}
	return &Scratch{File: file, disk: d, path: path}, nil
}

func (f *Scratch) Write(p []byte) (int, error) {
	if err := f.disk.claim(int64(len(p)), f.Frees.Load()); err != nil {
		return 0, err
	}
	n, err := f.File.Write(p)
	return n, storageError(err)
}

// ReadAt fills p.
func (f *Scratch) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if n == len(p) {
		return n, nil
	}
	return n, storageError(err)
}

// Close keeps the file, and may be repeated.
func (f *Scratch) Close() error {
	file := f.File
	if file == nil {
		return nil
	}
	f.File = nil
	return file.Close()
}

// Remove closes and deletes the file. If that fails, the next opening deletes it.
func (f *Scratch) Remove() {
	_ = f.Close()
	_ = f.disk.files.Remove(f.path)
}
