package archive

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/workload/governor"
)

// Writer stores the chunks of one backup, several at a time. It is safe for concurrent use.
type Writer struct {
	archive *Archive
	name    string
	ctx     context.Context
	storing *errgroup.Group
	stored  atomic.Int64

	// These are what the base holds. They do not change once writing has begun.
	known map[string]Chunk
	files map[string][]*Chunk
}

// NewWriter starts a backup. The context that it returns ends when a write fails, or at Wait.
func (a *Archive) NewWriter(ctx context.Context, name string) (*Writer, context.Context) {
	w := &Writer{archive: a, name: name, known: map[string]Chunk{}, files: map[string][]*Chunk{}}
	w.storing, w.ctx = errgroup.WithContext(ctx)
	w.storing.SetLimit(Parallel)
	return w, w.ctx
}

// BuildOn spares the writer what an earlier backup holds, except objects that are missing or of the wrong size.
func (w *Writer) BuildOn(base *Manifest) error {
	listed, sizes := map[string]bool{}, map[string]int64{}
	for c := range base.Chunks() {
		if !listed[c.In] {
			listed[c.In] = true
			for entry, err := range w.archive.objects.List(w.ctx, c.In+"/") {
				if err != nil {
					return err
				}
				sizes[entry.Key] = entry.Size
			}
		}
		if sizes[c.key()] == c.Stored {
			w.known[c.SHA256] = *c
		}
	}
	for key, pieces := range base.Files {
		w.files[key] = pieces
		for _, c := range pieces {
			if sizes[c.key()] != c.Stored {
				delete(w.files, key)
			}
		}
	}
	return nil
}

// File returns the pieces of a file if the base has them. Files never change.
func (w *Writer) File(key string) []*Chunk { return w.files[key] }

// Add takes over some content. It waits while too much is on its way. The chunk is described once Wait has succeeded.
func (w *Writer) Add(content []byte, compress bool) *Chunk {
	c := &Chunk{}
	w.storing.Go(func() (err error) {
		*c, err = w.store(w.ctx, content, compress)
		return err
	})
	return c
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (w *Writer) store(ctx context.Context, content []byte, compress bool) (Chunk, error) {
	var pace governor.Pace
	defer pace.Rest()
	if err := pace.Step(ctx); err != nil {
		return Chunk{}, err
	}
	c := Chunk{In: w.name, SHA256: hashOf(content), Size: int64(len(content))}
	if old, found := w.known[c.SHA256]; found {
		return old, nil
	}
	if err := pace.Step(ctx); err != nil {
		return Chunk{}, err
	}
	data := buffers.Get().(*[]byte)
	defer buffers.Put(data)
	if compress {
		*data = encoder().EncodeAll(content, append((*data)[:0], zstandard))
	} else {
		*data = append(append((*data)[:0], plain), content...)
	}
	c.Stored = int64(len(*data))
	w.stored.Add(c.Stored)
	pace.Moved(len(*data))
	pace.Rest()
	return c, w.archive.objects.Write(ctx, c.key(), *data)
}

// Wait returns when all that was added is stored, or the first failure.
func (w *Writer) Wait() error { return w.storing.Wait() }

// Finish follows Wait. It stores the manifest, and completes the summary from it.
func (w *Writer) Finish(ctx context.Context, m *Manifest, s *Summary) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if s.Manifest, err = w.store(ctx, data, true); err != nil {
		return err
	}
	s.Snapshot, s.StoredBytes = m.Timestamp.Time().UTC(), w.stored.Load()
	for c := range m.Chunks() {
		s.TotalBytes += c.Size
	}
	return nil
}
