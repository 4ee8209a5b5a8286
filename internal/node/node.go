// Package node runs steps on one machine: it finds local files for their scans,
// hands them to a pool of workers, and builds segments for the tables they read.
//
// A scan returns exactly the rows of the objects that it lists, whether they come
// from a segment or from Parquet, so no answer depends on the cache. A step that
// meets a damaged cache entry drops it and, if it has emitted nothing, runs again
// from the objects. Otherwise it fails; it never returns wrong rows.
//
// A node owns two folders under [Config.Dir]:
//
//	cache/          see package cache; may be deleted at any time
//	work/engine/    the workers' current directory, and their spill
//	work/links/     links to the objects of a local store, and to users' files
//	work/written/   files of [Node.Write]
//
// SQL names files relative to the workers' directory, so it holds only generated
// names: the engine would expand a * or ? in any other part of a path.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/cache"
	"github.com/tarn-db/tarn/internal/node/fetch"
	"github.com/tarn-db/tarn/internal/node/pool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/objstore"
)

// The defaults of [Config].
const (
	DefaultCacheSize = 20 << 30
	DefaultQuiet     = 2 * time.Second
)

// maxPreemptions is how often a background step makes way before it runs as any other.
const maxPreemptions = 3

// Role is what a node is for.
type Role uint8

// The roles.
const (
	// Primary is a coordinator's own node. It keeps workers ready.
	Primary Role = iota
	// Standard is a node of a compute cluster. Many start at once, so it opens without
	// waiting for its first worker, and starts another only for a step that needs one.
	Standard
	// Analytic is like Standard, but runs at most four steps at a time, each with at least a fourth of the memory.
	Analytic
)

// Config says how to run a node.
type Config struct {
	Role       Role
	Executable string // Serves as a worker when given the argument "worker".
	Dir        string
	Objects    *objstore.Store
	Shared     []string      // Folders of users' files that workers read in place. Those anywhere else are copied.
	Memory     int64         // Bytes, for all workers together.
	CacheSize  int64         // Bytes; 0 for the default.
	Quiet      time.Duration // How long writes must pause before segments are built; 0 for the default.
	Log        *slog.Logger
}

// Node is a [step.Runner]. It is safe for concurrent use.
type Node struct {
	config  Config
	dirs    dirs
	pool    *pool.Pool
	cache   *cache.Cache
	fetcher *fetch.Fetcher
	builder *builder
	hot     *hotFiles
	spools  *spool.Store                       // For the rows of outside files that workers cannot read.
	layouts *lru.Cache[string, []storedColumn] // By the object's key.
}

var _ step.Runner = (*Node)(nil)

type dirs struct{ cache, work, engine, links, written string }

// Open starts a node, keeping what is sound in its cache.
func Open(config Config) (*Node, error) {
	config.CacheSize = cmp.Or(config.CacheSize, DefaultCacheSize)
	config.Quiet = cmp.Or(config.Quiet, DefaultQuiet)
	config.Log = cmp.Or(config.Log, slog.Default())
	n := &Node{config: config}
	readable, err := n.makeDirs()
	if err != nil {
		return nil, localError(err)
	}
	if n.layouts, err = lru.New[string, []storedColumn](rememberedLayouts); err != nil {
		return nil, err
	}
	if n.spools, err = spool.NewStore(filepath.Join(n.dirs.work, "spool"), decodedMemory, spool.HalfOfDisk); err != nil {
		return nil, localError(err)
	}
	if err := n.openPool(readable); err != nil {
		return nil, err
	}
	if n.cache, err = cache.Open(n.dirs.cache, config.CacheSize, n.pool.Detach); err != nil {
		n.pool.Close()
		return nil, localError(err)
	}
	n.fetcher = fetch.New(n.cache, n.dirs.links, config.Shared)
	config.Objects.OnUpload(n.keep)
	n.builder = startBuilder(n.cache, config.Quiet, config.Log, n.buildSegment)
	n.hot = newHotFiles(n.builder)
	return n, nil
}

func (n *Node) openPool(readable []string) (err error) {
	config := pool.Config{Executable: n.config.Executable, Dir: n.dirs.engine, Readable: readable, Memory: n.config.Memory, Reserve: true, Log: n.config.Log}
	if n.config.Role != Primary {
		config.Lazy, config.NoSpare, config.Roomy = true, true, n.config.Role == Analytic
	}
	if n.pool, err = pool.New(config); err == nil {
		n.pool.Warm()
	}
	return err
}

// makeDirs prepares the node's folders and returns those that workers may use.
func (n *Node) makeDirs() ([]string, error) {
	root, err := filepath.Abs(n.config.Dir)
	if err != nil {
		return nil, err
	}
	work := filepath.Join(root, "work")
	n.dirs = dirs{
		cache: filepath.Join(root, "cache"), work: work,
		engine: filepath.Join(work, "engine"), links: filepath.Join(work, "links"), written: filepath.Join(work, "written"),
	}
	if err := os.RemoveAll(work); err != nil {
		return nil, err
	}
	for _, dir := range []string{n.dirs.cache, n.dirs.engine, n.dirs.links, n.dirs.written} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	readable := append([]string{n.dirs.cache, n.dirs.links, n.dirs.written}, n.config.Shared...)
	if local, ok := n.config.Objects.LocalPath(objstore.Local); ok {
		readable = append(readable, local)
		if err := os.Symlink(local, filepath.Join(n.dirs.links, objstore.Local)); err != nil {
			return nil, err
		}
	}
	if store, ok := n.config.Objects.LocalPath(""); ok {
		return append(readable, store), os.Symlink(store, filepath.Join(n.dirs.links, storeLink))
	}
	return readable, nil
}

// Close stops building and ends the workers.
func (n *Node) Close() error {
	n.builder.stop()
	n.cache.Close()
	n.pool.Close()
	return nil
}

// Run implements [step.Runner].
func (n *Node) Run(ctx context.Context, s *step.Step, emit func(arrow.RecordBatch) error) error {
	s = refusingZeros(s)
	return n.withSources(ctx, s, func(a *attempt) error {
		n.builder.scanned(a.sources)
		return a.run(ctx, a.task(s, s.SQL), emit)
	})
}

// RunFrames is [Node.Run] for a result that is bound for other nodes.
func (n *Node) RunFrames(ctx context.Context, s *step.Step, out *pool.Frames) error {
	s = refusingZeros(s)
	return n.withSources(ctx, s, func(a *attempt) error {
		n.builder.scanned(a.sources)
		return a.runFrames(ctx, a.task(s, s.SQL), out)
	})
}

// withSources calls try with local files for the step's scans. While nothing has been
// emitted it calls try again: once, with none of the entries that it used, if the
// cache may be why it failed, and whenever background work had to make way.
func (n *Node) withSources(ctx context.Context, s *step.Step, try func(*attempt) error) error {
	if err := n.admitOperator(s.Operator); err != nil {
		return err
	}
	useSegments, preemptions := true, 0
	once := func() (again bool, err error) {
		a := &attempt{node: n, background: s.Background && preemptions < maxPreemptions, joins: len(s.Scans)+len(s.Inputs) > 1}
		defer a.release()
		// Background tasks run one at a time, and a small merge should not wait out a long build.
		if a.background && n.builder.busy() && measure(s).bytes < loadBytes {
			a.background = false
		}
		if err = a.resolve(ctx, s.Scans, useSegments); err == nil {
			if err = try(a); err != nil && !errors.Is(err, pool.ErrPreempted) {
				err = a.blame(ctx, s, err)
			}
		}
		switch {
		case err == nil || ctx.Err() != nil:
		case errors.Is(err, pool.ErrPreempted):
			preemptions++
			again = true
		case a.discardIfSuspect(err):
			n.config.Log.Warn("dropped cache entries after a failed read", "error", err)
			again, useSegments = useSegments, false
		}
		return again && !a.emitted, err
	}
	for {
		if again, err := once(); !again {
			return err
		}
	}
}

// ScanSource says where a scan's rows come from.
type ScanSource struct {
	Segments int
	Objects  int // Read as Parquet.
}

// Explain returns the source of each of the step's scans, were it to run now.
func (n *Node) Explain(_ context.Context, s *step.Step) ([]ScanSource, error) {
	a := &attempt{node: n}
	defer a.release()
	result := make([]ScanSource, len(s.Scans))
	for i := range s.Scans {
		if scan := &s.Scans[i]; scan.Outside != nil {
			shares, rest := a.coverOutside(scan.Outside, storedMappings(scan.Outside), scan.Share)
			result[i] = ScanSource{Segments: len(shares), Objects: len(rest)}
			continue
		}
		shares, rest := a.cover(&s.Scans[i])
		result[i] = ScanSource{Segments: len(shares), Objects: len(rest)}
	}
	return result, nil
}

// Warm says that scan.Objects and scan.Stored are now all the objects and columns
// of scan.Table. Its segments are brought up to date once writes go quiet, but take in
// a remote object only if it is in the cache, or scans have shown it to be worth fetching.
func (n *Node) Warm(scan step.Scan) {
	if len(scan.Objects) > 0 && n.isRemote(scan.Objects[0].Key) {
		n.builder.warmNear(&scan, func(o step.Object) bool { return n.cache.Has(o.Key) })
	} else {
		n.builder.warm(&scan)
	}
}

// Retain says what Warm does, of a node that caches only what it scans. It drops and never adds.
func (n *Node) Retain(table schema.ID, live []step.Object, stored []step.Column) {
	n.builder.retain(table, live, stored)
}

// Arrange says how a table's segments should now be arranged. Other nodes hear of it from their next scans.
func (n *Node) Arrange(table schema.ID, a step.Arrangement) { n.builder.arrange(table, a) }

// Load is what a node's workers are doing.
type Load struct {
	Running, Waiting int
	CPU              time.Duration // All that they have used.
}

// Load reports on the workers.
func (n *Node) Load() Load {
	status := n.pool.Status()
	return Load{Running: status.Running, Waiting: status.Waiting, CPU: n.pool.CPU()}
}

// Forget drops the segments of a table.
func (n *Node) Forget(table schema.ID) { n.builder.forget(table) }

// CacheStatus describes the cache.
type CacheStatus struct {
	Segments      int
	PendingBuilds int // Tables whose segments are waiting to be brought up to date.
	Bytes, Limit  int64
}

// CacheStatus returns the state of the cache.
func (n *Node) CacheStatus() CacheStatus {
	status := CacheStatus{PendingBuilds: n.builder.pending(), Limit: n.config.CacheSize}
	status.Segments, status.Bytes = n.cache.Usage()
	return status
}
