package spool

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/batch"
)

var (
	errConsumed   = errors.New("the spool's rows were consumed by another reader")
	errUnfinished = errors.New("a step's input is not finished")
)

// Reader reads a spool from its start. It holds nothing that needs closing.
type Reader struct {
	spool     *Spool
	next      int
	consuming bool
	decoder   *batch.Decoder
}

// Read returns a new reader.
func (s *Spool) Read() *Reader { return &Reader{spool: s} }

// Consume returns a reader that frees each batch as it returns it. It must be the
// spool's only reader from then on.
func (s *Spool) Consume() *Reader { return &Reader{spool: s, consuming: true} }

// Each hands every batch to visit, waiting for the writer if need be.
func (s *Spool) Each(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	return s.Read().Each(ctx, visit)
}

// Each hands every remaining batch to visit.
func (r *Reader) Each(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	for {
		b, err := r.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(b)
		}
		if err != nil {
			return err
		}
	}
}

// Next returns the next batch, which has rows, waiting for the writer if need be.
// After the last one it returns the writer's error, or else [io.EOF].
func (r *Reader) Next(ctx context.Context) (arrow.RecordBatch, error) {
	for ctx.Err() == nil {
		e, changed, err := r.spool.entry(r.next)
		switch {
		case err != nil:
			return nil, err
		case changed == nil:
			return r.take(e)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// take loads the next entry without the spool's lock, so that the writer goes on meanwhile.
func (r *Reader) take(e entry) (arrow.RecordBatch, error) {
	b := e.batch
	if b == nil {
		frame, err := e.readFrame(r.spool.types, nil)
		if err != nil {
			return nil, err
		}
		if r.decoder == nil {
			r.decoder = batch.NewDecoder(r.spool.types)
		}
		if b, err = r.decoder.Batch(frame); err != nil {
			return nil, DiskError(err)
		}
	}
	r.next++
	if r.consuming {
		r.spool.freeFirst()
	}
	return b, nil
}

// entry returns the batch at a position or, if it is still to come, a channel to wait on.
func (s *Spool) entry(position int) (entry, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch i := position - s.consumed; {
	case s.closed:
		return entry{}, nil, ErrClosed
	case i < 0:
		return entry{}, nil, errConsumed
	case i < len(s.entries):
		return s.entries[i], nil, nil
	case s.finished:
		return entry{}, nil, cmp.Or(s.err, io.EOF)
	}
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return entry{}, s.changed, nil
}

func (s *Spool) freeFirst() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.entries) > 0 {
		s.free(s.entries[0])
		s.entries[0] = entry{}
		s.entries = s.entries[1:]
		s.consumed++
	}
}

// MoveTo makes the batch with that number, from 0, the next. The reader must not be a consuming one.
func (r *Reader) MoveTo(batch int) { r.next = batch }
