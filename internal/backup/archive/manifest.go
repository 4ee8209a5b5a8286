package archive

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// Manifest lists all that a backup restores.
type Manifest struct {
	Timestamp bfs.Timestamp `json:"timestamp"`
	RowFormat int           `json:"rowFormat"` // See [bfs.Format].
	// Root starts the keys of the files.
	Root string `json:"root"`
	// Authorization is any one that the server could open, still sealed. It tells their key from any other.
	Authorization *schema.Relation `json:"authorization,omitempty"`

	// System holds the entries of BFS's dumps.
	System []*Chunk `json:"system"`
	// Trees hold the entries of row tables and indexes, in order, with keys that lack their stem.
	Trees map[schema.ID][]*Chunk `json:"trees"`
	// Files are those of OFS, in pieces, by key.
	Files map[string][]*Chunk `json:"files"`
}

// Chunks yields each mention of a chunk.
func (m *Manifest) Chunks() iter.Seq[*Chunk] {
	return func(yield func(*Chunk) bool) {
		lists := [][]*Chunk{m.System}
		for _, list := range m.Trees {
			lists = append(lists, list)
		}
		for _, list := range m.Files {
			lists = append(lists, list)
		}
		for _, list := range lists {
			for _, c := range list {
				if !yield(c) {
					return
				}
			}
		}
	}
}

// Manifest reads a backup's manifest.
func (a *Archive) Manifest(ctx context.Context, s Summary) (*Manifest, error) {
	data, err := a.Read(ctx, &s.Manifest)
	if err != nil {
		return nil, err
	}
	m := &Manifest{}
	if json.Unmarshal(data, m) != nil {
		return nil, a.damaged(s.Manifest.key(), "not a manifest")
	}
	if m.RowFormat > bfs.Format {
		return nil, newer(s.Name+"'s row store", m.RowFormat, bfs.Format)
	}
	return m, nil
}

// maxReported is how many damaged objects a check names before it stops.
const maxReported = 20

// Verify reads every object that a manifest names, and returns their number.
func (a *Archive) Verify(ctx context.Context, m *Manifest) (objects int, _ error) {
	var (
		group    errgroup.Group
		mu       sync.Mutex
		failures []error
		seen     = map[Chunk]bool{}
	)
	group.SetLimit(Parallel)
	for c := range m.Chunks() {
		mu.Lock()
		enough := len(failures) >= maxReported
		mu.Unlock()
		if enough || ctx.Err() != nil {
			break
		} else if seen[*c] {
			continue
		}
		seen[*c] = true
		group.Go(func() error {
			if _, err := a.Read(ctx, c); err != nil && ctx.Err() == nil {
				mu.Lock()
				defer mu.Unlock()
				failures = append(failures, err)
			}
			return nil
		})
	}
	err := group.Wait()
	return len(seen), errors.Join(append(failures, err, context.Cause(ctx))...)
}
