package spool

import (
	"os"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
)

// segmentSize is where a spool starts another file, and so the step in which a
// consuming reader gives disk back.
const segmentSize = 128 << 20

// segment is a file of frames, end to end.
type segment struct {
	file        *os.File
	size        int64
	frames      int   // Those not yet freed.
	spareLength int64 // That of the file when it was last kept as a spare.
}

var frameBuffers = sync.Pool{New: func() any { return new([]byte) }}

// overflow writes a batch to disk. The caller holds the lock.
func (s *Spool) overflow(b arrow.RecordBatch) (entry, error) {
	buffer := frameBuffers.Get().(*[]byte)
	defer frameBuffers.Put(buffer)
	*buffer = batch.AppendFrame((*buffer)[:0], s.types, b)
	return s.writeFrame(*buffer)
}

// writeFrame is overflow for a batch that is already a frame.
func (s *Spool) writeFrame(frame []byte) (entry, error) {
	size := int64(len(frame))
	if err := s.store.reserveDisk(size); err != nil {
		return entry{}, err
	}
	if err := s.write(frame); err != nil {
		s.store.diskUsed.Add(-size)
		return entry{}, DiskError(err)
	}
	return entry{segment: s.tail, offset: s.tail.size - size, size: size}, nil
}

func (s *Spool) write(frame []byte) error {
	if s.tail == nil || s.tail.size >= segmentSize {
		next, err := s.store.newSegment()
		if err != nil {
			return err
		}
		s.tail = next
	}
	if _, err := s.tail.file.WriteAt(frame, s.tail.size); err != nil {
		s.removeIfEmpty(s.tail)
		return err
	}
	s.tail.size += int64(len(frame))
	s.tail.frames++
	return nil
}

func (s *Spool) removeIfEmpty(g *segment) {
	if g.frames > 0 {
		return
	}
	s.store.remove(g)
	if s.tail == g {
		s.tail = nil
	}
}

func (s *Store) newSegment() (*segment, error) {
	if g := s.spares.take(); g != nil {
		return g, nil
	}
	file, err := os.CreateTemp(s.dir, "")
	return &segment{file: file}, err
}

func (s *Store) remove(g *segment) {
	if !s.spares.keep(g) {
		g.remove()
	}
	s.diskUsed.Add(-g.size)
}

func (g *segment) remove() {
	// Nothing in the file is wanted, and the next store removes it if this fails.
	_ = g.file.Close()
	_ = os.Remove(g.file.Name())
}
