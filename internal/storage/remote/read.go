package remote

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// CopyRange writes length bytes of an object, from offset, to w. It fails with [ErrChanged] if o has been replaced.
func (b *Bucket) CopyRange(ctx context.Context, w io.Writer, o Object, offset, length int64) error {
	if offset < 0 || length < 0 || length > o.Size-offset {
		return sqlerr.New(sqlerr.DataCorrupted, "object %q has no bytes %d to %d", o.Key, offset, offset+length)
	}
	out := &watched{Writer: w}
	for out.written < length {
		before := out.written
		err := b.retry(ctx, func() error {
			err := b.copyOnce(ctx, out, &o, offset+before, length-before)
			if out.err != nil || out.written > before { // Progress earns a fresh set of tries.
				return nil
			}
			return err
		})
		if out.err != nil {
			return out.err
		}
		if err != nil {
			return b.describe(ctx, err, "read object", o.Key)
		}
	}
	return nil
}

// copyOnce also gives o the version that it finds, so that a resumed read is of the same one.
func (b *Bucket) copyOnce(ctx context.Context, w io.Writer, o *Object, offset, length int64) error {
	r, err := b.blobs.NewRangeReader(ctx, o.Key, offset, length, nil)
	if status, _ := b.driver.Refusal(err); status == http.StatusRequestedRangeNotSatisfiable {
		return Changed(o.Key)
	} else if err != nil {
		return err
	}
	defer r.Close()
	version := b.driver.Version(r.As)
	if r.Size() != o.Size || o.ETag != "" && version != o.ETag {
		return Changed(o.Key)
	}
	o.ETag = version
	_, err = io.CopyN(w, r, length)
	return err
}

// watched tells a writer's own failure from its source's.
type watched struct {
	io.Writer
	written int64
	err     error
}

func (w *watched) Write(p []byte) (n int, _ error) {
	n, w.err = w.Writer.Write(p)
	w.written += int64(n)
	return n, w.err
}

// ReadAll returns the current content of an object, in one request. It fails with 54000 past limit bytes.
func (b *Bucket) ReadAll(ctx context.Context, key string, limit int64) ([]byte, error) {
	var data []byte
	err := b.retry(ctx, func() error {
		r, err := b.blobs.NewReader(ctx, key, nil)
		if err != nil {
			return err
		}
		defer r.Close()
		if r.Size() > limit || r.Size() < 0 {
			return TooLarge(key, limit)
		}
		data = make([]byte, r.Size())
		_, err = io.ReadFull(r, data)
		return err
	})
	if err != nil {
		return nil, b.describe(ctx, err, "read object", key)
	}
	return data, nil
}

// TooLarge is the error for an object that is too large to hold in memory.
func TooLarge(key string, limit int64) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "object %q is larger than the limit of %d bytes", key, limit)
}

const (
	firstBlock = 256 << 10
	maxBlock   = 4 << 20
	maxAhead   = 8
)

// Reader reads one version of an object. Read fetches further ahead, in parallel, the longer it
// goes on without a Seek. ReadAt makes one request, and alone is safe for concurrent use.
type Reader struct {
	ctx    context.Context
	bucket *Bucket
	object Object

	offset  int64
	current []byte       // The bytes at offset.
	ahead   []chan block // Those after them.
	asked   int64        // The end of the last of ahead.
	run     int          // Blocks read since the last seek.
	abandon func()       // Cancels ahead.
	fetches context.Context
}

type block struct {
	data []byte
	err  error
}

// NewReader returns a reader that is valid while ctx is.
func (b *Bucket) NewReader(ctx context.Context, o Object) *Reader {
	r := &Reader{ctx: ctx, bucket: b, object: o}
	r.restart(0)
	return r
}

func (r *Reader) restart(offset int64) {
	r.offset, r.asked, r.current, r.ahead, r.run = offset, offset, nil, nil, 0
	r.fetches, r.abandon = context.WithCancel(r.ctx)
}

func (r *Reader) Read(p []byte) (int, error) {
	if len(r.current) == 0 {
		if r.offset >= r.object.Size {
			return 0, io.EOF
		}
		for len(r.ahead) < min(1<<r.run, maxAhead) && r.asked < r.object.Size {
			r.ask(min(firstBlock<<(2*r.run), maxBlock, r.object.Size-r.asked))
		}
		next := <-r.ahead[0]
		if next.err != nil {
			r.abandon()
			r.restart(r.offset)
			return 0, next.err
		}
		r.current, r.ahead, r.run = next.data, r.ahead[1:], min(r.run+1, maxAhead)
	}
	n := copy(p, r.current)
	r.current, r.offset = r.current[n:], r.offset+int64(n)
	return n, nil
}

func (r *Reader) ask(length int64) {
	ctx, offset, done := r.fetches, r.asked, make(chan block, 1)
	r.ahead, r.asked = append(r.ahead, done), offset+length
	go func() {
		data := make([]byte, length)
		done <- block{data, r.bucket.CopyRange(ctx, bytes.NewBuffer(data[:0]), r.object, offset, length)}
	}()
}

// ReadAt implements [io.ReaderAt].
func (r *Reader) ReadAt(p []byte, offset int64) (int, error) {
	n := min(int64(len(p)), max(r.object.Size-offset, 0))
	if n > 0 {
		if err := r.bucket.CopyRange(r.ctx, bytes.NewBuffer(p[:0]), r.object, offset, n); err != nil {
			return 0, err
		}
	}
	if n < int64(len(p)) {
		return int(n), io.EOF
	}
	return len(p), nil
}

// Seek implements [io.Seeker].
func (r *Reader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.offset
	case io.SeekEnd:
		offset += r.object.Size
	}
	if offset < 0 {
		return 0, sqlerr.New(sqlerr.DataCorrupted, "object %q has no byte %d", r.object.Key, offset)
	}
	if offset != r.offset {
		r.abandon()
		r.restart(offset)
	}
	return offset, nil
}

// Close abandons what was being fetched ahead.
func (r *Reader) Close() error {
	r.abandon()
	return nil
}
