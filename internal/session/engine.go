// Package session is the life of a statement: its connection's settings, its
// transaction, and its route to the package that carries it out.
//
// An [Engine] is safe for concurrent use; a [Session] belongs to one goroutine.
// The caller reports each error that it sends to the client with [Session.Fail],
// and ends each request with [Session.Sync].
package session

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarn-db/tarn/internal/backup"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/replica"
	"github.com/tarn-db/tarn/internal/compute"
	"github.com/tarn-db/tarn/internal/compute/provision"
	"github.com/tarn-db/tarn/internal/ddl"
	"github.com/tarn-db/tarn/internal/exec/dispatch"
	"github.com/tarn-db/tarn/internal/exec/dml"
	"github.com/tarn-db/tarn/internal/exec/feed"
	"github.com/tarn-db/tarn/internal/exec/resultcache"
	"github.com/tarn-db/tarn/internal/exec/sequence"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/external/kinds"
	"github.com/tarn-db/tarn/internal/node"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/session/plancache"
	"github.com/tarn-db/tarn/internal/session/settings"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs"
	"github.com/tarn-db/tarn/internal/storage/tree"
	"github.com/tarn-db/tarn/internal/stream"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload"
)

// Config says where an engine keeps its data and what it may use.
type Config struct {
	DataDir     string
	ObjectStore string // A URL; empty for a folder in DataDir.
	Executable  string // Serves as a worker when started with the argument "worker".
	Memory      int64  // Bytes for this process and its workers together.
	CacheSize   int64
	Log         *slog.Logger
	RowFiles    vfs.FS // The file system under BFS; the operating system's if nil.
	// Compute says where compute groups get their nodes. The engine fills in what it shares with them.
	Compute provision.Config
	Outside Outside
	Cluster replica.Config // With no address to listen at, the server is alone.
	// NoResultCache makes sessions start with result_cache off.
	NoResultCache bool
	NoSelfTuning  bool
	// NoAutovacuum leaves the upkeep of column tables to VACUUM and ANALYZE.
	NoAutovacuum bool
}

// CoordinatorMemory is the part of the budget that is this process's own.
func (c Config) CoordinatorMemory() int64 { return c.Memory / 5 }

// rowCacheMemory is a further part for BFS, from what a small budget's workers could not spare. Workers have the rest.
func (c Config) rowCacheMemory() int64 { return max(c.Memory-2<<30, 0) / 6 }

// Engine is the stores and executors that all sessions share.
type Engine struct {
	life       context.Context
	txns       *txn.Manager
	catalog    *catalog.Catalog
	tables     *ofs.Store
	trees      *tree.Store
	node       *node.Node
	spools     *spool.Store
	compute    *compute.Manager
	dispatcher *dispatch.Dispatcher
	external   *external.Registry
	dml        *dml.Executor
	ddl        *ddl.Executor
	temporary  *ddl.TempSchemas
	sequences  *sequence.Store
	plans      *plancache.Cache
	results    *resultcache.Cache
	systemRows *dictionary.Cache
	clients    *clients
	workloads  *workload.Manager
	log        *slog.Logger
	closers    []func() error

	objects        *objstore.Store
	gate           *reach.Gate
	authorizations *authorization.Store
	streams        *stream.Manager
	backups        *backup.Manager

	gateways gateways
	defaults catalog.Defaults // The settings with which every session starts.

	lastPrepared atomic.Uint64
}

// Open recovers the data folder, or makes it. It fails if another process has it open.
func Open(ctx context.Context, cfg Config) (*Engine, error) {
	e := &Engine{log: cfg.Log}
	if cfg.NoResultCache {
		e.defaults.Settings = map[string]string{settings.ResultCache: "off"}
	}
	if err := e.open(ctx, cfg); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Engine) open(ctx context.Context, cfg Config) (err error) {
	if cfg.DataDir, err = filepath.Abs(cfg.DataDir); err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return err
	}
	// The row store comes first: its lock guards the folders that the others empty.
	if err := e.openRows(ctx, cfg); err != nil {
		return err
	}
	e.closers = append(e.closers, e.txns.Close)
	e.txns.LimitWrites(cfg.CoordinatorMemory() / 6)
	e.catalog = catalog.New(e.txns)
	if err := e.catalog.Bootstrap(ctx); err != nil {
		return err
	}
	if err := e.openClients(cfg); err != nil {
		return err
	}
	if err := e.openWorkloads(cfg); err != nil {
		return err
	}
	if e.trees, err = tree.Open(tree.Config{Txns: e.txns, Log: cfg.Log}); err != nil {
		return err
	}
	e.closers = append(e.closers, e.trees.Close)
	if err := e.openLake(ctx, cfg); err != nil {
		return err
	}
	feeder := feed.New(e.txns, e.trees, e.spools, cfg.CoordinatorMemory()/8)
	e.onClose(feeder.Close)
	e.dispatcher = &dispatch.Dispatcher{Tables: e.tables, Trees: e.trees, Feeder: feeder, Node: e.node, Spools: e.spools, Compute: e.compute, SystemStatistics: dictionary.Statistics}
	e.external = &external.Registry{Services: external.Services{Gate: e.gate, Authorizations: e.authorizations, Node: e.node, Spools: e.spools, Log: cfg.Log}, Kinds: kinds.All()}
	e.systemRows = dictionary.NewCache(cfg.CoordinatorMemory() / 6)
	e.dml = &dml.Executor{Tables: e.tables, Trees: e.trees, Dispatcher: e.dispatcher, Catalog: e.catalog}
	e.plans = plancache.New(e.dispatcher, e.dml, cfg.CoordinatorMemory()/16)
	e.openResults(cfg)
	e.sequences = sequence.NewStore(e.txns, e.catalog)
	e.closers = append(e.closers, e.sequences.Close)
	e.ddl = &ddl.Executor{
		Catalog: e.catalog, Tables: e.tables, Trees: e.trees, Sequences: e.sequences, ComputeChanged: e.compute.Changed,
		Authorizations: e.authorizations, WorkloadsChanged: e.workloads.Changed,
		DatabaseInUse: e.clients.InUse,
	}
	e.temporary = &ddl.TempSchemas{Executor: e.ddl, Txns: e.txns, Log: cfg.Log}
	stop, err := e.temporary.Start(ctx)
	if e.onClose(stop); err != nil {
		return err
	}
	if err := e.openBackups(cfg); err != nil {
		return err
	}
	e.warmDictionary()
	e.serveOperations(cfg)
	e.openStreams()
	return nil
}

func (e *Engine) openLake(ctx context.Context, cfg Config) (err error) {
	if cfg.ObjectStore == "" {
		if cfg.ObjectStore, err = objstore.FolderURL(filepath.Join(cfg.DataDir, "objects")); err != nil {
			return err
		}
	}
	objects, err := objstore.Open(ctx, cfg.ObjectStore)
	if err != nil {
		return err
	}
	e.closers = append(e.closers, objects.Close)
	e.objects = objects
	if err := e.openGate(ctx, cfg); err != nil {
		return err
	}
	if err := e.placeLocalObjects(ctx, filepath.Join(cfg.DataDir, "local")); err != nil {
		return err
	}

	if e.spools, err = spool.NewStore(filepath.Join(cfg.DataDir, "spool"), cfg.CoordinatorMemory()/8, spool.HalfOfDisk); err != nil {
		return err
	}
	e.node, err = node.Open(node.Config{
		Executable: cfg.Executable, Dir: cfg.DataDir, Objects: objects, Shared: e.gate.Folders(),
		Memory: cfg.Memory - cfg.CoordinatorMemory() - cfg.rowCacheMemory(), CacheSize: cfg.CacheSize, Log: cfg.Log,
	})
	if err != nil {
		return err
	}
	e.closers = append(e.closers, e.node.Close)
	if err := e.openCompute(ctx, cfg, objects); err != nil {
		return err
	}
	e.tables, err = ofs.Open(ofs.Config{
		Txns: e.txns, Catalog: e.catalog, Objects: objects, Node: allCaches{e.node, e.compute}, Spools: e.spools, Log: cfg.Log,
		CacheSize: cfg.CoordinatorMemory() / 4, Policy: ofs.Policy{Untuned: cfg.NoSelfTuning, NoAutovacuum: cfg.NoAutovacuum},
	})
	if err != nil {
		return err
	}
	e.closers = append(e.closers, e.tables.Close)
	return nil
}

func (e *Engine) openCompute(ctx context.Context, cfg Config, objects *objstore.Store) error {
	nodes := cfg.Compute
	nodes.Executable, nodes.Dir, nodes.Log = cfg.Executable, filepath.Join(cfg.DataDir, "compute"), cfg.Log
	nodes.ObjectStore, nodes.Credentials.Objects, nodes.Members = cfg.ObjectStore, objects, e.txns.Members()
	if self, _ := e.txns.Members().Status().Member(e.txns.Members().Self()); self.Peer != "" {
		nodes.Host, _, _ = net.SplitHostPort(self.Peer) // It has been listened on.
	}
	if nodes.Pool != "" { // A node joins all members at once, and they must not each make a mark.
		if err := e.inTurn(ctx, "mark of the object store", func() error { return nodes.Credentials.MarkStore(ctx) }); err != nil {
			return err
		}
	}
	provisioner, err := provision.Open(nodes)
	if err != nil {
		return err
	}
	e.closers = append(e.closers, provisioner.Close)
	e.compute, err = compute.Open(compute.Config{
		Members: e.txns.Members(), Records: e.txns, Provisioner: provisioner, Credentials: nodes.Credentials, Log: cfg.Log,
		Groups: func() ([]*catalog.ComputeGroup, error) {
			tx := e.latest()
			defer tx.Rollback()
			return e.catalog.ComputeGroups(tx)
		},
	})
	if err != nil {
		return err
	}
	e.closers = append(e.closers, e.compute.Close)
	return nil
}

// allCaches is the primary's node, which passes on to the compute nodes what it hears of tables.
type allCaches struct {
	*node.Node
	compute *compute.Manager
}

func (c allCaches) Warm(scan step.Scan) {
	c.Node.Warm(scan)
	c.compute.Retain(scan)
}

func (c allCaches) Forget(table schema.ID) {
	c.Node.Forget(table)
	c.compute.Forget(table)
}

// Close stops background work and releases the data folder. Every session must be closed first.
func (e *Engine) Close() error {
	var errs []error
	for _, closePart := range slices.Backward(e.closers) {
		errs = append(errs, closePart())
	}
	e.closers = nil
	return errors.Join(errs...)
}

// placeLocalObjects keeps the objects of tables with colversion 2.0 in a folder, unless other members must read them too.
func (e *Engine) placeLocalObjects(ctx context.Context, dir string) error {
	if e.txns.Members().Shared() {
		return e.objects.ShareLocal(ctx, dir)
	}
	return e.objects.KeepLocal(dir)
}

// Log returns the server's log.
func (e *Engine) Log() *slog.Logger { return e.log }
