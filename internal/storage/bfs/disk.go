package bfs

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

type disk struct {
	files   vfs.FS
	dir     string
	reserve int64 // Room to flush every memtable.
}

// CheckRoom fails with 53100 unless the disk can take a write of that many bytes. Pebble cannot
// carry on from a write that finds the disk full, so a caller asks first and gives up cleanly.
func (s *Store) CheckRoom(bytes int64) error {
	const copies = 2 // In the write-ahead log, and then in a table.
	need := uint64(s.disk.reserve + copies*bytes)
	// Where the free space cannot be measured, the write is tried.
	if usage, err := s.disk.files.GetDiskUsage(s.disk.dir); err == nil && usage.AvailBytes < need {
		return sqlerr.New(sqlerr.DiskFull, "the data folder's disk is full: %s is free, and this write needs %s",
			humanize.IBytes(usage.AvailBytes), humanize.IBytes(need)).
			WithHint("Free some space, and try again. The folder \"cache\" may be emptied at any time.")
	}
	return nil
}
