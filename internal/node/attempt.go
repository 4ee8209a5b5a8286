package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/objstore"
)

const (
	storeLink       = "store" // In the folder of links: the root of a local store.
	parallelFetches = 8
	// maxRanges bounds the condition that picks listed objects out of a segment. Objects more scattered are read as Parquet.
	maxRanges = 128
)

// plainKey matches the keys that the engine takes literally.
var plainKey = regexp.MustCompile(`^[\w./=-]+$`)

// attempt is one run of a step, and holds the cache entries that it reads.
type attempt struct {
	node     *Node
	sources  []*source
	segments map[string]*cache.File // By segment id.
	fetched  []*cache.File
	emitted  bool
	joins    bool // The step reads more than one thing.
	// background is the priority of its task, which may differ from what the step asks.
	background bool
}

func (a *attempt) resolve(ctx context.Context, scans []step.Scan, useSegments bool) error {
	for i := range scans {
		s := &source{scan: &scans[i], number: i, objects: scans[i].Objects}
		if useSegments {
			s.shares, s.objects = a.cover(s.scan)
		}
		var wanted []stored
		for _, o := range s.objects {
			wanted = append(wanted, stored{o.Key, o.Size})
		}
		if len(s.scan.Objects) > 0 {
			for _, d := range s.scan.Deletes {
				wanted = append(wanted, stored{d.Key, d.Size})
			}
		}
		names, err := a.localize(ctx, wanted)
		if err != nil {
			return err
		}
		s.objectFiles, s.deleteFiles = names[:len(s.objects)], names[len(s.objects):]
		if a.joins { // Statistics serve only to order joins.
			s.layout = a.node.sharedLayout(s.objects, s.objectFiles)
		}
		a.sources = append(a.sources, s)
	}
	return nil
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

type stored struct {
	key  string
	size int64
}

// localize returns the names by which workers read some objects.
func (a *attempt) localize(ctx context.Context, objects []stored) (names []string, err error) {
	n := a.node
	names = make([]string, len(objects))
	if !slices.ContainsFunc(objects, n.isRemote) {
		for i, o := range objects {
			if names[i], err = n.link(o.key); err != nil {
				return nil, err
			}
		}
		return names, nil
	}
	files := make([]*cache.File, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, o := range objects {
		group.Go(func() (err error) {
			files[i], err = n.fetch(ctx, o)
			if errors.Is(err, syscall.ENOENT) { // The cache's folder was deleted under the fetch.
				files[i], err = n.fetch(ctx, o)
			}
			return localError(err)
		})
	}
	err = group.Wait()
	for i, file := range files {
		if file != nil {
			a.fetched = append(a.fetched, file)
			names[i] = n.engineName(file.Path)
		}
	}
	return names, err
}

func (n *Node) isRemote(o stored) bool {
	_, local := n.config.Objects.LocalPath("")
	return !local && !strings.HasPrefix(o.key, objstore.Local)
}

// link returns a generated name for an object of a local store.
func (n *Node) link(key string) (string, error) {
	path, ok := n.config.Objects.LocalPath(key)
	if !ok {
		return "", sqlerr.New(sqlerr.DataCorrupted, "%q is not the key of an object", key)
	}
	if plainKey.MatchString(key) {
		if strings.HasPrefix(key, objstore.Local) {
			return n.engineName(filepath.Join(n.dirs.links, key)), nil
		}
		return n.engineName(filepath.Join(n.dirs.links, storeLink, key)), nil
	}
	link := filepath.Join(n.dirs.links, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	if err := os.Symlink(path, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", localError(err)
	}
	return n.engineName(link), nil
}

func (n *Node) fetch(ctx context.Context, o stored) (*cache.File, error) {
	return n.cache.Object(ctx, o.key, o.size, func(w io.Writer) error {
		r, err := n.config.Objects.Open(ctx, o.key)
		if err != nil {
			return err
		}
		defer r.Close()
		size, err := io.Copy(w, r)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil && size != o.size:
			return sqlerr.New(sqlerr.DataCorrupted, "object %q has %d bytes, but its table records %d", o.key, size, o.size)
		}
		return err
	})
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
		Result: s.Result, Ordered: s.Ordered, Env: s.Env, Callbacks: s.Callbacks, Background: a.background, Usage: s.Usage,
		Urgent: s.Urgent, Reads: bytesRead(s),
	}
	for id, file := range a.segments {
		t.Attach[id] = a.node.engineName(file.Path)
	}
	for _, source := range a.sources {
		t.Inputs = append(t.Inputs, source.inputs()...)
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
			return sqlerr.New(sqlerr.DataCorrupted, "the cache changed while it was being read: %v", err).
				WithHint("Run the statement again.")
		}
	}
	return nil
}

// discardIfSuspect drops the entries that may have caused a failure, and reports whether there were any.
func (a *attempt) discardIfSuspect(failure error) (found bool) {
	unreadable := sqlerr.Is(failure, sqlerr.IOError) || sqlerr.Is(failure, sqlerr.DataCorrupted)
	a.eachFile(func(file *cache.File) {
		if unreadable || file.Check() != nil {
			file.Discard()
			found = true
		}
	})
	return found
}

func (a *attempt) release() { a.eachFile((*cache.File).Release) }

func (a *attempt) eachFile(visit func(*cache.File)) {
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
