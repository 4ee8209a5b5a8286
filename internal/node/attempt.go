package node

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/fetch"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

// maxRanges bounds the condition that picks listed objects out of a segment. Objects more scattered are read as Parquet.
const maxRanges = 128

// attempt is one run of a step, and holds the cache entries that it reads.
type attempt struct {
	node     *Node
	sources  []*source
	segments map[string]*cache.File // By segment id.
	fetched  []*fetch.File
	holding  sync.Mutex // Guards fetched while scans are resolved.
	emitted  bool
	joins    bool // The step reads more than one thing.
	// background is the priority of its task, which may differ from what the step asks.
	background bool
}

// resolve finds local files for some scans, all at once, since each may wait for a store.
// Unless it may use segments, it takes whole objects and nothing that was derived from them.
func (a *attempt) resolve(ctx context.Context, scans []step.Scan, useSegments bool) error {
	var pending []*source
	for i := range scans {
		s := &source{scan: &scans[i], number: i, objects: scans[i].Objects, deletes: scans[i].Deletes}
		if s.scan.Outside != nil {
			s.outside = a.planOutside(s.scan, i, useSegments)
		} else if useSegments {
			s.shares, s.objects = a.cover(s.scan)
			s.usePurges()
		}
		if a.sources = append(a.sources, s); s.outside != nil || len(s.objects) > 0 || len(s.deletes) > 0 {
			pending = append(pending, s)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range pending {
		group.Go(func() error {
			if s.outside != nil {
				return a.openOutside(ctx, s.outside)
			}
			err := a.localize(ctx, s, !useSegments)
			if err == nil && a.joins { // Statistics serve only to order joins.
				s.layout = a.node.sharedLayout(s.objects, s.objectFiles)
			}
			return err
		})
	}
	return group.Wait()
}

// cover takes hold of the segments that supply a scan, and returns the objects left over.
func (a *attempt) cover(scan *step.Scan) ([]cache.Share, []step.Object) {
	usable := slices.DeleteFunc(a.node.cache.Segments(scan.Table), func(s *cache.Segment) bool { return !s.Serves(scan.Columns) })
	for {
		shares, rest := cache.Cover(scan.Objects, usable)
		bad := slices.IndexFunc(shares, func(s cache.Share) bool { return len(s.Ranges()) > maxRanges || !a.hold(s.Segment) })
		if bad < 0 {
			return shares, rest
		}
		usable = slices.DeleteFunc(usable, func(s *cache.Segment) bool { return s == shares[bad].Segment })
	}
}

func (a *attempt) hold(s *cache.Segment) bool {
	if a.segments[s.ID] != nil {
		return true
	}
	file := a.node.cache.Segment(s)
	if file == nil {
		return false
	}
	if a.segments == nil {
		a.segments = map[string]*cache.File{}
	}
	a.segments[s.ID] = file
	return true
}

// engineName returns the name by which workers know a path in the node's folders.
func (n *Node) engineName(path string) string {
	name, _ := filepath.Rel(n.dirs.engine, path) // Both are absolute, so there is no error.
	return name
}

// task returns the task that runs a query, which reads the scans and inputs of s.
func (a *attempt) task(s *step.Step, query string) *pool.Task {
	t := &pool.Task{
		SQL: withScans(a.sources, query), Attach: map[string]string{}, Inputs: slices.Clone(s.Inputs),
		Result: s.Result, Ordered: s.Ordered, Env: s.Env, Callbacks: a.callbacks(s.Callbacks), Background: a.background, Usage: s.Usage,
		Urgent: s.Urgent, Reads: bytesRead(s), Operator: s.Operator, Sets: a.sets(),
	}
	for id, file := range a.segments {
		t.Attach[id] = a.node.engineName(file.Path)
	}
	t.OnlyAttached = len(t.Attach) > 0
	for _, source := range a.sources {
		t.Inputs = append(t.Inputs, source.inputs()...)
		t.OnlyAttached = t.OnlyAttached && source.outside == nil && len(source.objects)+len(source.deleteFiles) == 0
	}
	return t
}

// run runs a task. Parquet has no checksums of its own, so fetched objects are
// checked again before the first rows leave, and at the end.
func (a *attempt) run(ctx context.Context, t *pool.Task, emit func(arrow.RecordBatch) error) error {
	err := a.node.pool.Run(ctx, t, func(b arrow.RecordBatch) error {
		if emit == nil {
			return nil
		}
		if err := a.beforeEmitting(); err != nil {
			return err
		}
		return emit(b)
	})
	if err != nil {
		return err
	}
	return a.checkFetched()
}

// runFrames is run for a result that is bound for other nodes.
func (a *attempt) runFrames(ctx context.Context, t *pool.Task, out *pool.Frames) error {
	checked := pool.Frames{Exchange: out.Exchange, Emit: func(slot int, frame []byte) error {
		if err := a.beforeEmitting(); err != nil {
			return err
		}
		return out.Emit(slot, frame)
	}}
	if err := a.node.pool.RunFrames(ctx, t, &checked); err != nil {
		return err
	}
	out.Bounds = checked.Bounds
	return a.checkFetched()
}

func (a *attempt) beforeEmitting() (err error) {
	if !a.emitted {
		err = a.checkFetched()
		a.emitted = err == nil
	}
	return err
}

func (a *attempt) checkFetched() error {
	for _, file := range a.fetched {
		// A deleted file cannot have given wrong bytes.
		if err := file.Check(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			if errors.Is(err, remote.ErrChanged) { // A user's own file.
				return err
			}
			return sqlerr.New(sqlerr.DataCorrupted, "the cache changed while it was being read: %v", err).
				WithHint("Run the statement again.")
		}
	}
	return nil
}

// discardIfSuspect drops the entries that may have caused a failure, and reports whether there were any.
func (a *attempt) discardIfSuspect(failure error) (found bool) {
	unreadable := sqlerr.Is(failure, sqlerr.IOError) || sqlerr.Is(failure, sqlerr.DataCorrupted)
	a.eachFile(func(file fetch.Held) {
		if unreadable || file.Check() != nil {
			file.Discard()
			found = true
		}
	})
	return found
}

func (a *attempt) release() {
	a.closeOutside()
	a.eachFile(fetch.Held.Release)
}

func (a *attempt) eachFile(visit func(fetch.Held)) {
	for _, file := range a.segments {
		visit(file)
	}
	for _, file := range a.fetched {
		visit(file)
	}
}

// localError gives a failure of the node's own disk its SQLSTATE.
func localError(err error) error {
	if _, described := errors.AsType[*sqlerr.Error](err); described || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, syscall.ENOSPC) {
		return sqlerr.New(sqlerr.DiskFull, "the node's disk is full: %v", err)
	}
	return sqlerr.New(sqlerr.IOError, "cannot use a local file: %v", err)
}
