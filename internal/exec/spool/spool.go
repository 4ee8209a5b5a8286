// Package spool holds the rows that pass between steps, and from the last step to the client.
//
// A spool is a sequence of batches with one writer and any number of readers, who
// may follow the writer as it goes. Batches stay in memory while the [Store] has
// room and otherwise go to files, so a writer never waits for a reader; past the
// disk quota it fails with 53100. Nothing here outlives the process, so files are
// not synced, and a new store removes those that a crash left.
package spool

import (
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// ErrClosed is what writing or reading a closed spool gives.
var ErrClosed = errors.New("the spool is closed")

// Spool is a sequence of batches. It is safe for concurrent use.
type Spool struct {
	store *Store
	types []types.Type

	mu       sync.Mutex
	entries  []entry
	consumed int      // The batches that were freed from before entries[0].
	tail     *segment // The file that takes the next overflow, if there is one.
	rows     int64
	size     int64
	inMemory int64
	finished bool
	closed   bool
	borrowed bool // The entries are another spool's to free.
	err      error
	changed  chan struct{} // Made by a reader who has to wait, and closed to wake it.
}

// entry is a batch: itself, or a frame in memory, or a frame in a segment.
type entry struct {
	batch        arrow.RecordBatch
	frame        []byte
	segment      *segment
	offset, size int64
	scattered    []Extent // If set, the frame is these bytes of the segment, joined.
}

// Types returns the types of the columns.
func (s *Spool) Types() []types.Type { return s.types }

// Rows counts the rows appended so far.
func (s *Spool) Rows() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows
}

// Size estimates the bytes appended so far.
func (s *Spool) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// Append adds a batch, which it may keep. A batch without rows is dropped.
func (s *Spool) Append(b arrow.RecordBatch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return ErrClosed
	case s.finished:
		return errors.New("rows were appended to a finished spool")
	case b.NumRows() == 0:
		return nil
	}
	e := entry{batch: b, size: batch.Size(b)}
	if s.store.reserveMemory(s.inMemory, e.size) {
		s.inMemory += e.size
	} else {
		var err error
		if e, err = s.overflow(b); err != nil {
			return err
		}
	}
	s.add(e, b.NumRows())
	return nil
}

func (s *Spool) add(e entry, rows int64) {
	s.entries = append(s.entries, e)
	s.rows += rows
	s.size += e.size
	s.wake()
}

// Finish ends the spool. Readers get err, if it is not nil, after the last batch.
// Only the first call counts.
func (s *Spool) Finish(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.finished {
		s.finished, s.err = true, err
		s.wake()
	}
}

// Close frees the spool's memory and disk. Batches that were read stay valid.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		s.free(e)
	}
	if s.tail != nil { // It may be a file that was never written over.
		s.removeIfEmpty(s.tail)
	}
	s.entries, s.tail, s.closed = nil, nil, true
	s.wake()
}

// Reopen closes the spool, which nobody may be reading, and returns an empty one that writes over its last file.
// That is several times as fast as making a file, while the system still has the pages in memory.
func (s *Spool) Reopen() *Spool {
	next := s.store.New(s.types)
	s.mu.Lock()
	if next.tail = s.tail; next.tail != nil {
		next.tail.frames++ // So that it outlasts its rows.
	}
	s.mu.Unlock()
	s.Close()
	if g := next.tail; g != nil {
		s.store.diskUsed.Add(-g.size)
		g.size, g.frames = 0, 0
	}
	return next
}

func (s *Spool) free(e entry) {
	if s.borrowed {
		return
	}
	if e.segment == nil {
		s.inMemory -= e.size
		s.store.memoryUsed.Add(-e.size)
		return
	}
	e.segment.frames--
	s.removeIfEmpty(e.segment)
}

func (s *Spool) wake() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
