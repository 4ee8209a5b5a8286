// Package ofs stores tables as Iceberg objects, with a delta for small writes.
//
// A table is two things in BFS. Its pointer is a versioned row that names an
// Iceberg metadata file and the time up to which the delta is merged into it.
// Its delta is a log with an entry for each statement that changed rows. The rows
// of any time are the objects of that time's pointer, less those that the later
// entries supersede, plus the rows that those entries hold. README.md gives the
// locks, the part that compute nodes play, and the argument for each race.
//
// Files are written before the commit that names them, and never change. A crash
// or a failure therefore leaves at worst orphans, which maintenance removes. A
// transaction that aborts removes its own files; one whose outcome is unknown
// removes nothing.
//
// A Store is safe for concurrent use. Callers check constraints and hold the
// table's schema lock: shared to write rows, exclusive to create, alter, truncate
// or restore.
package ofs

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/exec/spool"
	"github.com/tarn-db/tarn/internal/node/step"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/objstore"
	"github.com/tarn-db/tarn/internal/storage/ofs/delta"
	"github.com/tarn-db/tarn/internal/storage/ofs/meta"
	"github.com/tarn-db/tarn/internal/storage/ofs/tuning"
	"github.com/tarn-db/tarn/internal/txn"
)

// maxCacheSize is as much as the caches have use for.
const maxCacheSize = 256 << 20

// Node does a store's column work, and caches its objects.
type Node interface {
	step.Runner
	// Warm says that these are now all of a table's objects.
	Warm(scan step.Scan)
	// Arrange says how a table's cached rows should now be arranged.
	Arrange(table schema.ID, a step.Arrangement)
	// Forget says that a table is gone.
	Forget(table schema.ID)
}

// Objects is the object store, with the meaning of [objstore.Store].
type Objects interface {
	meta.Objects
	Write(ctx context.Context, key string, data []byte) error
	Upload(ctx context.Context, key, localPath string) error
	Delete(ctx context.Context, key string) error
	List(ctx context.Context, prefix string) iter.Seq2[objstore.Entry, error]
}

// Config is what a store is built on.
type Config struct {
	Txns    *txn.Manager
	Catalog *catalog.Catalog
	Objects Objects
	Node    Node
	Spools  *spool.Store
	Log     *slog.Logger
	Policy  Policy
	// CacheSize is the memory for parsed metadata and decoded deltas, half each. Zero means the most.
	CacheSize int64
}

// Store holds the OFS tables of one system: a server, or a cluster, whose members each have a Store.
type Store struct {
	txns    *txn.Manager
	catalog *catalog.Catalog
	objects Objects
	node    Node
	spools  *spool.Store
	log     *slog.Logger
	policy  Policy

	// root starts the key of every file of this system. Another may share the object store.
	root   string
	trees  *meta.Store
	deltas *delta.Cache

	tables  sync.Map    // From schema.ID to *table.
	unswept sync.Map    // The ids of the tables whose folders may hold orphans.
	strays  sync.Map    // From schema.ID to the time until which a lost node may add to those.
	listed  atomic.Bool // unswept has been given every folder since a member last started or was lost.

	moved sync.Map      // From schema.ID to *table: those that other members' commits call for a look at.
	heard atomic.Uint64 // The timestamp of the last such commit.

	active     sync.Map    // From schema.ID to *table: those for which maintenance is or will be due.
	analyzing  atomic.Bool // One table is analysed in the background at a time.
	tuner      tuner
	wake       chan struct{}
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open returns a store, and starts its maintenance.
func Open(c Config) (*Store, error) {
	cacheSize := min(cmp.Or(c.CacheSize, maxCacheSize), maxCacheSize)
	s := &Store{
		txns: c.Txns, catalog: c.Catalog, objects: c.Objects, node: c.Node, spools: c.Spools,
		log: cmp.Or(c.Log, slog.Default()), policy: c.Policy.withDefaults(),
		trees: meta.NewStore(c.Objects, cacheSize/2), deltas: delta.NewCache(cacheSize / 2),
		wake: make(chan struct{}, 1), tuner: tuner{workloads: map[schema.ID]*tuning.Workload{}},
	}
	s.serveTuning()
	err := s.txns.Update(context.Background(), s.identify)
	if err == nil {
		err = s.checkObjectStore(context.Background())
	}
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	if !strings.HasPrefix(s.objects.URL(""), "file:") {
		s.preload(ctx)
	}
	if s.policy.Manual {
		return s, nil
	}
	s.txns.Observe(s.observe)
	s.background.Go(func() { s.follow(ctx) })
	s.background.Go(func() { s.keepReporting(ctx) })
	resign := s.txns.Members().WhileLeading(s.lead)
	s.background.Go(func() {
		<-ctx.Done()
		resign()
	})
	return s, nil
}

// identify reads the system's prefix, which the first member to start chooses.
func (s *Store) identify(tx *txn.Txn) error {
	if err := tx.Lock(context.Background(), identityKey(), txn.Exclusive); err != nil {
		return err
	}
	id, found, err := tx.Latest().Get(identityKey())
	if err == nil && !found {
		id = []byte(uuid.NewString())
		tx.Put(identityKey(), id)
	}
	s.root = string(id) + "/"
	return err
}

// checkObjectStore refuses a store that holds nothing of a data folder whose tables have files.
// It is the wrong one, or is not mounted, and to write to it would split the tables between two.
func (s *Store) checkObjectStore(ctx context.Context) error {
	for _, err := range s.objects.List(ctx, s.root) {
		return err
	}
	if keys, err := s.metadataKeys(); err != nil || len(keys) == 0 {
		return err
	}
	for _, err := range s.objects.List(ctx, s.root) { // Another member may just have written the first.
		return err
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this data folder's tables are not in the object store at %s", s.objects.URL("")).
		WithHint("Give the --object-store that the folder was used with.")
}

// metadataKeys lists the current metadata files that are in the object store.
func (s *Store) metadataKeys() (keys []string, err error) {
	err = s.read(func(tx *txn.Txn) error {
		tables, err := s.storedTables(tx)
		if err != nil {
			return err
		}
		for _, t := range tables {
			p, err := s.table(t.ID).pointer(tx)
			if err != nil {
				return err
			}
			if strings.HasPrefix(p.Metadata, s.root) {
				keys = append(keys, p.Metadata)
			}
		}
		return nil
	})
	return keys, err
}

// preloadWait is how long a start waits for metadata. The rest is read in the background.
const preloadWait = time.Second

// preload spares the first queries the round trips to a distant store.
func (s *Store) preload(ctx context.Context) {
	keys, err := s.metadataKeys()
	if err != nil {
		s.log.Warn("cannot list the tables' metadata", "error", err)
	}
	slices.Reverse(keys) // The newest tables first.
	loading, done := context.WithTimeout(ctx, preloadWait)
	s.background.Go(func() {
		defer done()
		s.trees.Preload(ctx, keys)
	})
	<-loading.Done()
}

// Close stops maintenance and waits for it.
func (s *Store) Close() error {
	s.stop()
	s.background.Wait()
	return nil
}

// folder starts the keys of a table's new files.
func (s *Store) folder(t *schema.Relation) string {
	if t.LocalDisk {
		return fmt.Sprintf("%s%s%d/", objstore.Local, s.root, t.ID)
	}
	return fmt.Sprintf("%s%d/", s.root, t.ID)
}

// list yields this system's files under a prefix, in the object store and on the local disk.
func (s *Store) list(ctx context.Context, prefix string) iter.Seq2[objstore.Entry, error] {
	return func(yield func(objstore.Entry, error) bool) {
		for _, place := range []string{"", objstore.Local} {
			for entry, err := range s.objects.List(ctx, place+s.root+prefix) {
				if !yield(entry, err) {
					return
				}
			}
		}
	}
}
