package catalog

import (
	"context"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/bfs"
	"github.com/tarn-db/tarn/internal/txn"
)

// Database holds schemas.
type Database struct {
	ID   schema.ID `json:"id"`
	Name string    `json:"name"`
	schema.Guard
	Defaults                     // Its connection limit is for all users together.
	DefaultGrants []DefaultGrant `json:"defaultGrants,omitempty"`
	Comment       string         `json:"comment,omitempty"`
}

// DefaultGrant is made on each new object of one kind whose owner is Grantor.
type DefaultGrant struct {
	schema.Grant
	Schema schema.ID `json:"schema,omitempty"` // 0 for any.
	Kind   string    `json:"kind"`             // "tables", "sequences", "functions", "macros" or "schemas".
	// Withheld says that the grant is one that is built in, and is not to be made.
	Withheld bool `json:"withheld,omitempty"`
	// AnyOwner says that it is for whoever makes something in the schema, and not only for its grantor.
	AnyOwner bool `json:"anyOwner,omitempty"`
}

// Schema holds tables and views.
type Schema struct {
	ID        schema.ID `json:"id"`
	Database  schema.ID `json:"database"`
	Name      string    `json:"name"`
	Temporary bool      `json:"temporary,omitempty"` // It belongs to one session.
	// Abandoned says that what it held was dropped while that session was cut off from the cluster.
	Abandoned bool `json:"abandoned,omitempty"`
	schema.Guard
	Created time.Time `json:"created,omitzero"`
	Comment string    `json:"comment,omitempty"`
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

// CreateDatabase makes a database with the default schema, which everyone may use and only its
// owner may create in. It fails with 42P04 if the name is taken.
func (c *Catalog) CreateDatabase(ctx context.Context, tx *txn.Txn, name string, owner schema.ID) (*Database, error) {
	open := func(p schema.Privileges) schema.Guard {
		return schema.Guard{Owner: owner, Grants: []schema.Grant{{Grantee: schema.Public, Grantor: owner, Privileges: p}}}
	}
	d := &Database{Name: name, Guard: open(schema.Connect | schema.Temporary)}
	if err := c.putNamed(ctx, tx, databases, &d.ID, "", name, d); err != nil {
		return nil, err
	}
	return d, c.CreateSchema(ctx, tx, &Schema{Database: d.ID, Name: DefaultSchema, Guard: open(schema.Usage)})
}

var databases = named{databaseRows, 0, "database", sqlerr.DuplicateDatabase}

// UpdateDatabase replaces the database that has d's id, perhaps under a name that is free.
// It does not wait for those who share the database's lock.
func (c *Catalog) UpdateDatabase(ctx context.Context, tx *txn.Txn, d *Database) error {
	if err := c.LockDatabase(ctx, tx, d.ID, txn.Shared); err != nil {
		return err
	}
	old, err := c.DatabaseByID(tx, d.ID)
	if err != nil {
		return err
	}
	return c.putNamed(ctx, tx, databases, &d.ID, old.Name, d.Name, d)
}

// DropDatabase removes a database that the caller has locked and emptied.
func (c *Catalog) DropDatabase(ctx context.Context, tx *txn.Txn, d *Database) error {
	tx.Delete(idKey(databaseRows, d.ID))
	c.forgetDecoded(tx, d.ID)
	return releaseName(ctx, tx, 0, d.Name)
}

// CreateSchema stores s and sets its id. It fails with 42P06 if the name is taken.
func (c *Catalog) CreateSchema(ctx context.Context, tx *txn.Txn, s *Schema) error {
	s.Created = now()
	return c.putSchema(ctx, tx, "", s)
}

func (c *Catalog) putSchema(ctx context.Context, tx *txn.Txn, oldName string, s *Schema) error {
	if err := c.LockDatabase(ctx, tx, s.Database, txn.Shared); err != nil {
		return err
	}
	return c.putNamed(ctx, tx, named{schemaRows, s.Database, "schema", sqlerr.DuplicateSchema}, &s.ID, oldName, s.Name, s)
}

// UpdateSchema is [Catalog.UpdateDatabase] for a schema.
func (c *Catalog) UpdateSchema(ctx context.Context, tx *txn.Txn, s *Schema) error {
	if err := c.LockSchema(ctx, tx, s.ID, txn.Shared); err != nil {
		return err
	}
	old, err := c.SchemaByID(tx, s.ID)
	if err != nil {
		return err
	}
	return c.putSchema(ctx, tx, old.Name, s)
}

// DropSchema removes a schema that the caller has locked and emptied.
func (c *Catalog) DropSchema(ctx context.Context, tx *txn.Txn, s *Schema) error {
	tx.Delete(idKey(schemaRows, s.ID))
	c.forgetDecoded(tx, s.ID)
	return releaseName(ctx, tx, s.Database, s.Name)
}
