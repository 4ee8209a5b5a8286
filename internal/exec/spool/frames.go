package spool

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Concat returns the batches of finished spools, one after another. It copies
// nothing and needs no closing, and is valid for as long as they all stay open.
func (s *Store) Concat(ts []types.Type, spools []*Spool) *Spool {
	joined := s.borrow(ts)
	for _, part := range spools {
		part.mu.Lock()
		joined.entries = append(joined.entries, part.entries...)
		joined.rows += part.rows
		joined.size += part.size
		part.mu.Unlock()
	}
	return joined
}

// borrow returns a finished spool for entries that are another's to free.
func (s *Store) borrow(ts []types.Type) *Spool {
	return &Spool{store: s, types: ts, finished: true, borrowed: true}
}

// Frames yields the batches of a finished spool as frames, without decoding any.
// Each is put in memory from allocate, which is given about the size that is needed.
func (s *Spool) Frames(allocate func(size int) []byte, yield func(frame []byte) error) error {
	for position := 0; ; position++ {
		e, waiting, err := s.entry(position)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case waiting != nil:
			return errUnfinished
		}
		frame, err := e.readFrame(s.types, allocate(int(e.size)))
		if err == nil {
			err = yield(frame)
		}
		if err != nil {
			return err
		}
	}
}

// readFrame returns a copy of the entry as a frame, in buffer if that has room.
func (e entry) readFrame(ts []types.Type, buffer []byte) ([]byte, error) {
	switch {
	case e.batch != nil:
		return batch.AppendFrame(buffer[:0], ts, e.batch), nil
	case e.frame != nil:
		return append(slices.Grow(buffer[:0], len(e.frame)), e.frame...), nil
	}
	frame, err := ReadExtents(e.segment.file, e.extents(), buffer)
	if errors.Is(err, os.ErrClosed) {
		return nil, ErrClosed
	} else if err != nil {
		return nil, DiskError(err)
	}
	return frame, nil
}
