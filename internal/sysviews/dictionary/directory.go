package dictionary

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/txn"
)

// directory makes the editions of one database, for all roles, from the catalog's list of changes.
type directory struct {
	catalog  *catalog.Catalog
	database schema.ID
	latest   atomic.Pointer[edition] // Of a committed catalog.

	renewing sync.Mutex // So that many who want the next edition make it once.
	cloning  sync.Mutex // Cloning a tree writes to it, though not to what its readers read.
}

// mostRelations is the size of the largest edition that has been shared, for estimates.
var mostRelations atomic.Int64

// editionOf returns the one that tx sees, which has that epoch.
func (dir *directory) editionOf(ctx context.Context, tx *txn.Txn, epoch uint64) (_ *edition, err error) {
	if latest := dir.latest.Load(); latest.isOf(epoch) {
		return latest, nil
	}
	if epoch != 0 {
		return dir.renew(ctx, tx, epoch)
	}
	kept, _ := tx.Memo().Load(dir)
	base, _ := kept.(*edition)
	if base == nil || !base.version.Stands(tx) {
		// Were the shared edition not brought up to date, a run of such transactions would each have further to go.
		if base, err = dir.renewAlone(ctx, tx.Manager()); err != nil {
			return nil, err
		}
	}
	own, err := dir.derive(ctx, tx, base)
	if err == nil {
		tx.Memo().Store(dir, own)
	}
	return own, err
}

func (dir *directory) renewAlone(ctx context.Context, txns *txn.Manager) (*edition, error) {
	tx := txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.StartStatement()
	return dir.renew(ctx, tx, 0)
}

// renew returns the edition of a transaction that has not changed the catalog, and shares it unless it is outdated.
func (dir *directory) renew(ctx context.Context, tx *txn.Txn, epoch uint64) (*edition, error) {
	dir.renewing.Lock()
	defer dir.renewing.Unlock()
	latest := dir.latest.Load()
	if latest.isOf(epoch) {
		return latest, nil
	}
	next, err := dir.derive(ctx, tx, latest)
	if err != nil {
		return nil, err
	}
	if next.epoch = epoch; latest == nil || !next.version.Before(latest.version) {
		dir.latest.Store(next)
		mostRelations.Store(max(mostRelations.Load(), int64(next.relations.Len())))
	}
	return next, nil
}

// derive reads only the relations that have changed since base, which may be nil, if the catalog still knows them.
func (dir *directory) derive(ctx context.Context, tx *txn.Txn, base *edition) (*edition, error) {
	var since catalog.Version
	if base != nil {
		since = base.version
	}
	now, changed, known, err := dir.catalog.Changes(tx, since)
	if err != nil {
		return nil, err
	}
	if !known {
		return dir.readAll(ctx, tx, now)
	}
	dir.cloning.Lock()
	next := &edition{version: now, relations: base.relations.Clone(), names: index[string]{base.names.Clone()}, ids: index[schema.ID]{base.ids.Clone()}}
	dir.cloning.Unlock()
	for _, id := range changed {
		r, err := dir.read(tx, id)
		if err != nil {
			return nil, err
		}
		if r != next.find(id) {
			next.put(id, r)
		}
	}
	return next, nil
}

// read returns nil for a relation that is absent or in another database.
func (dir *directory) read(tx *txn.Txn, id schema.ID) (*schema.Relation, error) {
	r, err := dir.catalog.RelationByID(tx, id)
	if r == nil {
		return nil, err
	}
	home, err := dir.catalog.SchemaByID(tx, r.Schema)
	if home == nil || home.Database != dir.database {
		return nil, err
	}
	return r, nil
}

func (dir *directory) readAll(ctx context.Context, tx *txn.Txn, version catalog.Version) (*edition, error) {
	all := newEdition()
	all.version = version
	return all, dir.catalog.EachIn(tx, dir.database, func(*catalog.Schema) error { return nil }, func(r *schema.Relation) error {
		all.put(r.ID, r)
		return context.Cause(ctx)
	})
}

// Warm reads the definitions of the first databases, and follows them from then on, so that no query has to wait for that.
func (c *Cache) Warm(ctx context.Context, stored *catalog.Catalog, txns *txn.Manager) error {
	stored.Follow(func() error { return c.catchUp(txns) })
	tx := txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.StartStatement()
	databases, err := stored.Databases(tx)
	for i := 0; err == nil && i < min(len(databases), maxDirectories); i++ {
		_, err = c.directoryOf(stored, databases[i].ID).renew(ctx, tx, 0)
	}
	return err
}

func (c *Cache) catchUp(txns *txn.Manager) error {
	for _, dir := range c.directories.Values() {
		if dir.latest.Load() == nil {
			continue
		}
		if _, err := dir.renewAlone(context.Background(), txns); err != nil {
			return err
		}
	}
	return nil
}
