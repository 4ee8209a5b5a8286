package catalog

import (
	"context"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Database holds schemas.
type Database struct {
	ID   schema.ID `json:"id"`
	Name string    `json:"name"`
}

// Schema holds tables and views.
type Schema struct {
	ID        schema.ID `json:"id"`
	Database  schema.ID `json:"database"`
	Name      string    `json:"name"`
	Temporary bool      `json:"temporary,omitempty"` // It belongs to one session.
}

// Database returns the database of that name.
func (c *Catalog) Database(r txn.Reader, name string) (*Database, error) {
	return child(r, 0, name, c.DatabaseByID)
}

// DatabaseByID returns the database with that id.
func (c *Catalog) DatabaseByID(r txn.Reader, id schema.ID) (*Database, error) {
	return readObject[Database](c, r, databaseRows, id)
}

// Databases returns every database, by name.
func (c *Catalog) Databases(r txn.Reader) ([]*Database, error) { return children(r, 0, c.DatabaseByID) }

// Schema returns the schema of that name.
func (c *Catalog) Schema(r txn.Reader, database schema.ID, name string) (*Schema, error) {
	return child(r, database, name, c.SchemaByID)
}

// SchemaByID returns the schema with that id.
func (c *Catalog) SchemaByID(r txn.Reader, id schema.ID) (*Schema, error) {
	return readObject[Schema](c, r, schemaRows, id)
}

// Schemas returns a database's schemas, by name.
func (c *Catalog) Schemas(r txn.Reader, database schema.ID) ([]*Schema, error) {
	return children(r, database, c.SchemaByID)
}

// LockDatabase locks a database. Making a schema in it shares the lock.
func (c *Catalog) LockDatabase(ctx context.Context, tx *txn.Txn, id schema.ID, mode txn.LockMode) error {
	return lockExisting(ctx, tx, databaseRows, id, mode, "database", sqlerr.InvalidCatalogName)
}

// LockSchema locks a schema. Putting a relation in it shares the lock.
func (c *Catalog) LockSchema(ctx context.Context, tx *txn.Txn, id schema.ID, mode txn.LockMode) error {
	return lockExisting(ctx, tx, schemaRows, id, mode, "schema", sqlerr.InvalidSchemaName)
}

func lockExisting(ctx context.Context, tx *txn.Txn, rows bfs.Key, id schema.ID, mode txn.LockMode, kind string, missing sqlerr.Code) error {
	if err := lockObject(ctx, tx, id, mode, rows); err != nil {
		return err
	}
	if _, found, err := tx.Get(idKey(rows, id)); found || err != nil {
		return err
	}
	return sqlerr.New(missing, "the %s has been dropped", kind)
}

// CreateDatabase makes a database with the default schema. It fails with 42P04 if the name is taken.
func (c *Catalog) CreateDatabase(ctx context.Context, tx *txn.Txn, name string) (*Database, error) {
	id, err := c.NewID()
	if err != nil {
		return nil, err
	}
	d := &Database{ID: id, Name: name}
	if err := putDatabase(ctx, tx, d); err != nil {
		return nil, err
	}
	return d, c.CreateSchema(ctx, tx, &Schema{Database: id, Name: DefaultSchema})
}

func putDatabase(ctx context.Context, tx *txn.Txn, d *Database) error {
	if err := claimName(ctx, tx, 0, d.Name, d.ID, "database", sqlerr.DuplicateDatabase); err != nil {
		return err
	}
	return write(tx, idKey(databaseRows, d.ID), d)
}

// RenameDatabase gives a database a name that is free.
func (c *Catalog) RenameDatabase(ctx context.Context, tx *txn.Txn, d *Database, name string) error {
	if err := c.LockDatabase(ctx, tx, d.ID, txn.Exclusive); err != nil {
		return err
	}
	if err := putDatabase(ctx, tx, &Database{ID: d.ID, Name: name}); err != nil {
		return err
	}
	return releaseName(ctx, tx, 0, d.Name)
}

// DropDatabase removes a database that the caller has locked and emptied.
func (c *Catalog) DropDatabase(ctx context.Context, tx *txn.Txn, d *Database) error {
	tx.Delete(idKey(databaseRows, d.ID))
	return releaseName(ctx, tx, 0, d.Name)
}

// CreateSchema stores s and sets its id. It fails with 42P06 if the name is taken.
func (c *Catalog) CreateSchema(ctx context.Context, tx *txn.Txn, s *Schema) (err error) {
	if s.ID, err = c.NewID(); err != nil {
		return err
	}
	return c.putSchema(ctx, tx, s)
}

func (c *Catalog) putSchema(ctx context.Context, tx *txn.Txn, s *Schema) error {
	if err := c.LockDatabase(ctx, tx, s.Database, txn.Shared); err != nil {
		return err
	}
	if err := claimName(ctx, tx, s.Database, s.Name, s.ID, "schema", sqlerr.DuplicateSchema); err != nil {
		return err
	}
	return write(tx, idKey(schemaRows, s.ID), s)
}

// RenameSchema gives a schema a name that is free.
func (c *Catalog) RenameSchema(ctx context.Context, tx *txn.Txn, s *Schema, name string) error {
	if err := c.LockSchema(ctx, tx, s.ID, txn.Exclusive); err != nil {
		return err
	}
	renamed := *s
	renamed.Name = name
	if err := c.putSchema(ctx, tx, &renamed); err != nil {
		return err
	}
	return releaseName(ctx, tx, s.Database, s.Name)
}

// DropSchema removes a schema that the caller has locked and emptied.
func (c *Catalog) DropSchema(ctx context.Context, tx *txn.Txn, s *Schema) error {
	tx.Delete(idKey(schemaRows, s.ID))
	return releaseName(ctx, tx, s.Database, s.Name)
}
