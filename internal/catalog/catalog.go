// Package catalog keeps databases, schemas, relations, roles and compute groups as versioned
// rows, so that they change with their transaction and can be read as of any time.
//
// A lookup takes a reader and no lock, and returns nil if there is no such object.
// The values it returns are shared: copy one before changing it.
//
// Changes keep the catalog consistent through two kinds of lock, held until the
// transaction ends. A name is locked by whoever takes it. An object is locked
// exclusively by whoever changes or drops it, and shared by whoever puts something
// in it or builds on it. Taking either fails with [txn.ErrConflict] if the thing
// changed after the snapshot, so what was read before the lock still holds after it.
// An exclusive lock also fails so if anyone who shared it committed after the snapshot.
// Its holder therefore sees every row of a table, view on it, or member of a schema.
//
// The rules of SQL, such as RESTRICT and CASCADE, are package ddl's.
package catalog

import (
	"context"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// The names that a new system starts with.
const (
	DefaultDatabase = "tarn"
	DefaultSchema   = "public"
)

// Catalog reads and changes the catalog's rows. It is safe for concurrent use.
type Catalog struct {
	txns    *txn.Manager
	decoded *lru.Cache[schema.ID, decodedRow]
	catchUp atomic.Pointer[func() error] // See [Catalog.Follow].
}

// New returns the catalog that is stored under txns.
func New(txns *txn.Manager) *Catalog {
	decoded, _ := lru.New[schema.ID, decodedRow](decodedRows) // It fails only for a size below 1.
	return &Catalog{txns: txns, decoded: decoded}
}

// Bootstrap makes the default database, once in the life of a system.
func (c *Catalog) Bootstrap(ctx context.Context) error {
	return c.txns.Update(ctx, func(tx *txn.Txn) error {
		if err := lockUnchanged(ctx, tx, bootstrapKey, txn.Exclusive); err != nil {
			return err
		}
		if _, done, err := tx.Get(bootstrapKey); err != nil {
			return err
		} else if done { // A catalog of another format is refused before anything is written.
			_, err := c.Databases(tx)
			return err
		}
		tx.Put(bootstrapKey, nil)
		for id, name := range builtInRoles {
			if err := c.PutRole(ctx, tx, &Role{ID: id, Name: name}); err != nil {
				return err
			}
		}
		_, err := c.CreateDatabase(ctx, tx, DefaultDatabase, schema.FirstUser)
		return err
	})
}

// firstID keeps ids clear of the numbers that PostgreSQL's clients know as built-in objects.
const firstID = 16384

// NewID returns an id that nothing else has had, for an object or a tree. A rollback does not give it back.
func (c *Catalog) NewID() (schema.ID, error) { return c.reserveIDs(1) }

// newTwinnedID also reserves the id's [schema.ID.Twin].
func (c *Catalog) newTwinnedID() (schema.ID, error) { return c.reserveIDs(2) }

func (c *Catalog) reserveIDs(count int64) (schema.ID, error) {
	n, err := c.txns.Reserve(idCounter, count)
	return schema.ID(firstID - 1 + n), err
}

// CollectRelation drops the versions of a table's definition that no read at or after horizon needs.
func (c *Catalog) CollectRelation(id schema.ID, horizon txn.Timestamp) error {
	return c.txns.Collect(idKey(tableRows, id), horizon)
}

// Collect does the same for all that time travel does not read: everything but the
// definitions of column tables that are live or can be undropped.
func (c *Catalog) Collect(horizon txn.Timestamp) error {
	horizon = min(horizon, c.txns.OldestActive())
	err := c.txns.Update(context.Background(), func(tx *txn.Txn) error {
		tables, err := c.Tables(tx)
		for i := 0; err == nil && i < len(tables); i++ {
			if tables[i].InBFS() {
				err = c.CollectRelation(tables[i].ID, horizon)
			}
		}
		if err != nil {
			return err
		}
		return tx.Scan(purgedRows, func(key bfs.Key, _ []byte) error {
			if purged, err := lastCommit(tx, key); err != nil || purged > horizon {
				return err
			}
			tx.Delete(key)
			return c.CollectRelation(schema.ID(key.LastUint64()), horizon)
		})
	})
	if err == nil {
		err = c.forgetChanges(horizon)
	}
	for i := 0; err == nil && i < len(collectedRows); i++ {
		err = c.txns.Collect(collectedRows[i], horizon)
	}
	return err
}
