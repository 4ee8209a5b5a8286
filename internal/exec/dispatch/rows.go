package dispatch

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/exec/resultcache"
	"github.com/tarn-db/tarn/internal/exec/spool"
)

// Rows is a result that may still be being produced. It has one reader, who must close it.
type Rows struct {
	spool  *spool.Spool
	reader *spool.Reader
	stop   func()
	early  error
	draft  *resultcache.Draft // Takes what Next returns; may be nil.
}

// RowsOf reads a spool, and closes it when done.
func RowsOf(s *spool.Spool) *Rows { return &Rows{spool: s, reader: s.Consume(), stop: func() {}} }

// Start runs the job until it ends, ctx ends or the rows are closed. By the time
// that it returns, the job has read all that it needs of BFS and the catalog, and has taken all its locks.
func (j *Job) Start(ctx context.Context) *Rows {
	out, rest, err := j.begin(ctx, j.root)
	rows := RowsOf(out)
	rows.draft = j.reuse.draft
	if err == nil && rest != nil && rest.callsBack() {
		rest, err = nil, j.runStep(ctx, rest, out)
	}
	if rest == nil || err != nil {
		j.Close()
		out.Finish(err)
		rows.early = err
		return rows
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := j.runStep(ctx, rest, out)
		j.Close()
		out.Finish(err)
	}()
	rows.stop = func() {
		cancel()
		<-done
	}
	return rows
}

// Failure returns the error in which the rows will end, if that was known when they were started.
func (r *Rows) Failure() error { return r.early }

// Next returns the next batch, which has rows, or io.EOF.
func (r *Rows) Next(ctx context.Context) (arrow.RecordBatch, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	b, err := r.reader.Next(ctx)
	switch {
	case err == nil:
		r.draft.Add(b)
	case errors.Is(err, io.EOF):
		r.draft.Keep()
	default:
		r.draft.Drop()
	}
	return b, err
}

// Each hands every remaining batch to visit, and closes the rows. The result cache does not keep them.
func (r *Rows) Each(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	defer r.Close()
	return r.reader.Each(ctx, visit)
}

// Close stops the work and waits for it. It may be called again.
func (r *Rows) Close() {
	r.stop()
	r.draft.Drop()
	r.spool.Close()
}
