package ofs

import (
	"context"
	"errors"
	"os"

	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
)

// Site is where files are made: the primary's own node, or one of a cluster's. It is safe for concurrent use.
type Site interface {
	step.Runner
	// Store copies to the object store a file that Write has returned.
	Store(ctx context.Context, f step.File, key string) error
	// StoreDeletes makes a delete file in the object store, and returns its size.
	StoreDeletes(ctx context.Context, d meta.Deletes, key string) (int64, error)
}

// ErrNoNodes is what a [Cluster] gives when work must be done on the primary after all.
var ErrNoNodes = errors.New("the compute group has no nodes to give")

// Cluster is the nodes that may make a statement's files.
type Cluster interface {
	// Slots returns their number, or 0 if the statement has none. It is called as a writer's own methods are.
	Slots() (int, error)
	// At does some work at a slot's site, and again at another if that is lost. It is safe for concurrent use.
	// The work waits for no lock, since it keeps other requests out of the cluster.
	At(ctx context.Context, slot int, work func(Site) error) error
}

// use makes the task's files on a cluster, if there is one and its nodes can reach the table's.
func (k *task) use(c Cluster) error {
	if c == nil || k.layout.Table.LocalDisk {
		return nil
	}
	slots, err := c.Slots()
	if slots > 0 {
		k.cluster, k.slots = c, slots
	}
	return err
}

// at does some work at a slot's site, or else on the primary. The work must bear being repeated.
func (k *task) at(ctx context.Context, slot int, work func(Site) error) error {
	if k.cluster != nil {
		if err := k.cluster.At(ctx, slot, k.upload.watching(work)); !errors.Is(err, ErrNoNodes) {
			return err
		}
	}
	site := &primarySite{Runner: k.store.node, objects: k.store.objects}
	defer func() {
		for _, f := range site.written {
			os.Remove(f.Path) // The node empties its scratch folder at start.
		}
	}()
	return work(site)
}

// primarySite serves one piece of work, which calls Write at most once.
type primarySite struct {
	step.Runner
	objects Objects
	written []step.File
}

func (p *primarySite) Write(ctx context.Context, s *step.Step, w *step.Write) (_ []step.File, err error) {
	p.written, err = p.Runner.Write(ctx, s, w)
	return p.written, err
}

func (p *primarySite) Store(ctx context.Context, f step.File, key string) error {
	return p.objects.Upload(ctx, key, f.Path)
}

func (p *primarySite) StoreDeletes(ctx context.Context, d meta.Deletes, key string) (int64, error) {
	return d.Store(ctx, p.objects, key)
}
