package backup

import (
	"context"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarn-db/tarn/internal/backup/archive"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// Table is a table of a backup. Its catalog, its delta and the counters are read into a store in memory.
type Table struct {
	Backup   string
	Relation *schema.Relation
	Schema   *catalog.Schema

	manager *Manager
	files   archive.Files
	store   *bfs.Store
	catalog *catalog.Catalog
	tx      *txn.Txn
}

// OpenTable finds a table in a backup, or without a name in the latest, by its database and the schemas that it may be in.
func (m *Manager) OpenTable(ctx context.Context, location, backup, database string, schemas []string, name string) (_ *Table, err error) {
	if location == "" && backup != "" {
		if location, err = m.locationOf(backup); err != nil {
			return nil, err
		}
	}
	if location, err = m.Locations.resolve(location); err != nil {
		return nil, err
	}
	t := &Table{manager: m, files: archive.Files{Scratch: m.Scratch}}
	if t.files.Archive, err = archive.Open(ctx, location); err != nil {
		return nil, err
	}
	summary, err := t.files.Archive.Find(ctx, backup)
	if err != nil {
		return nil, err
	}
	t.Backup = summary.Name
	if t.files.Manifest, err = t.files.Archive.Manifest(ctx, summary); err != nil {
		return nil, err
	}
	if err = t.load(ctx); err == nil {
		err = t.find(database, schemas, name)
	}
	if err == nil && t.Relation.InOFS() {
		err = t.load(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// locationOf returns where this system put a backup, or nothing.
func (m *Manager) locationOf(name string) (string, error) {
	tx := m.Txns.Begin(txn.ReadCommitted)
	defer tx.Rollback()
	tx.StartStatement()
	all, err := Entries(tx)
	for _, e := range all {
		if e.Name == name {
			return e.Location, nil
		}
	}
	return "", err
}

// load reads all but what OFS keeps of other tables, and the logs of the system.
func (t *Table) load(ctx context.Context) (err error) {
	if err := t.Close(); err != nil {
		return err
	}
	if t.store, err = bfs.Open("/backup", bfs.Options{FS: vfs.NewMem(), Log: t.manager.Log}); err != nil {
		return err
	}
	err = undump(ctx, t.files.Archive, t.files.Manifest, t.store, func(stored []byte) bool {
		key := bfs.DumpedKey(stored)
		if key.Space() == bfs.TableSpace {
			return t.Relation != nil && key.ID() == uint64(t.Relation.ID)
		}
		return key.Space() == bfs.CatalogSpace || bfs.IsRecord(stored)
	})
	if err != nil {
		return err
	}
	txns := txn.NewManager(t.store)
	t.catalog, t.tx = catalog.New(txns), txns.Begin(txn.RepeatableRead)
	t.tx.StartStatement()
	return nil
}

func (t *Table) find(database string, schemas []string, name string) error {
	d, err := t.catalog.Database(t.tx, database)
	if err != nil {
		return err
	} else if d == nil {
		return sqlerr.New(sqlerr.InvalidCatalogName, "backup %s has no database %q", t.Backup, database)
	}
	for _, schemaName := range schemas {
		if t.Schema, err = t.catalog.Schema(t.tx, d.ID, schemaName); t.Schema != nil && !t.Schema.Temporary {
			t.Relation, err = t.catalog.Relation(t.tx, t.Schema.ID, name)
		}
		switch r := t.Relation; {
		case err != nil:
			return err
		case r == nil:
		case !r.IsTable() || r.Materialized != nil:
			return sqlerr.New(sqlerr.WrongObjectType, "%q in backup %s is not a table", name, t.Backup)
		default:
			return nil
		}
	}
	return sqlerr.New(sqlerr.UndefinedTable, "backup %s has no table %q", t.Backup, name).
		WithDetail("It was sought in database %q, in: %s.", database, strings.Join(schemas, ", "))
}

// Close frees the store.
func (t *Table) Close() (err error) {
	if t.tx != nil {
		t.tx.Rollback()
		err = t.tx.Manager().Close()
	}
	if t.store != nil {
		err = errors.Join(err, t.store.Close())
	}
	t.tx, t.store = nil, nil
	return err
}

// Catalog returns the backup's, and a transaction that reads it.
func (t *Table) Catalog() (*catalog.Catalog, *txn.Txn) { return t.catalog, t.tx }

// CopyRows gives the table's rows to a new one with the same layout, and to its trees the entries of those that they replace.
func (t *Table) CopyRows(ctx context.Context, tx *txn.Txn, to *schema.Relation, replaced map[schema.ID]schema.ID) error {
	m := t.manager
	if to.InOFS() {
		if err := m.Tables.Import(ctx, tx, to, t.tx, t.Relation.ID, t.files); err != nil {
			return err
		}
	} else if err := m.Trees.AdmitEntriesOf(t.tx.Manager()); err != nil {
		return err
	}
	var pace governor.Pace
	defer pace.Rest()
	for _, index := range to.Trees() {
		var entries int64
		for _, c := range t.files.Manifest.Trees[replaced[index.Tree]] {
			err := eachEntry(ctx, t.files.Archive, treeChunk{index.Tree, c}, func(key bfs.Key, value []byte) error {
				entries++
				if tx.Put(key, value); tx.Err() != nil {
					return tx.Err()
				}
				return pace.Step(ctx)
			})
			if err != nil {
				return err
			}
		}
		if index == to.Primary {
			m.Trees.Count(tx, index.Tree, entries)
		}
	}
	return nil
}
