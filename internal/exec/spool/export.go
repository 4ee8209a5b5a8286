package spool

import (
	"io"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// inlineLimit is the most that an export carries with it. More goes by way of a
// file, so that its receiver need not hold it in memory.
const inlineLimit = 1 << 20

// Export is plain data from which another process on this machine reads a
// finished spool, for as long as that stays open.
type Export struct {
	Types  []types.Type
	Rows   int64
	Files  []string
	Frames []Frame // The batches, in order, for a [batch.Decoder].
}

// Frame is a batch's bytes, or where they are.
type Frame struct {
	Inline  []byte
	File    int // An index of [Export.Files], if Inline is empty.
	Extents []Extent
}

// Extent is some bytes of a file.
type Extent struct{ Offset, Size int64 }

// ReadExtents joins the extents of a file, in buffer if that has room.
func ReadExtents(file io.ReaderAt, extents []Extent, buffer []byte) ([]byte, error) {
	var size int64
	for _, e := range extents {
		size += e.Size
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	rest := buffer
	for _, e := range extents {
		if _, err := file.ReadAt(rest[:e.Size], e.Offset); err != nil {
			return nil, err
		}
		rest = rest[e.Size:]
	}
	return buffer, nil
}

// extents returns the bytes of an entry on disk.
func (e entry) extents() []Extent {
	if e.scattered != nil {
		return e.scattered
	}
	return []Extent{{e.offset, e.size}}
}

// Export describes a finished spool. Unless little is in memory it first moves that
// to disk, where it stays for later exports.
func (s *Spool) Export() (Export, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return Export{}, ErrClosed
	case !s.finished:
		return Export{}, errUnfinished
	case s.err != nil:
		return Export{}, s.err
	case s.consumed > 0:
		return Export{}, errConsumed
	}
	if s.inMemory > s.store.inlineLimit {
		if err := s.evict(); err != nil {
			return Export{}, err
		}
	}
	export := Export{Types: s.types, Rows: s.rows, Frames: make([]Frame, len(s.entries))}
	files := map[*segment]int{}
	for i, e := range s.entries {
		if e.segment == nil {
			if export.Frames[i].Inline = e.frame; e.batch != nil {
				export.Frames[i].Inline = batch.AppendFrame(nil, s.types, e.batch)
			}
			continue
		}
		if _, ok := files[e.segment]; !ok {
			files[e.segment] = len(export.Files)
			export.Files = append(export.Files, e.segment.file.Name())
		}
		export.Frames[i] = Frame{File: files[e.segment], Extents: e.extents()}
	}
	return export, nil
}

func (s *Spool) evict() error {
	for i, e := range s.entries {
		if e.batch == nil {
			continue
		}
		written, err := s.overflow(e.batch)
		if err != nil {
			return err
		}
		s.free(e)
		s.entries[i] = written
	}
	return nil
}
