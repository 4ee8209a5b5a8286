package ddl

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// databaseOptions lists, for each option of CREATE DATABASE, the values that describe what every database is.
var databaseOptions = map[string][]string{
	"dbcompatibility": {"pg"},
	"encoding":        {"utf8", "utf-8", "unicode", "default"},
	"template":        {"template0", "template1", "default"},
	"locale":          {"c", "posix", "default"},
	"lc_collate":      {"c", "posix", "default"},
	"lc_ctype":        {"c", "posix", "default"},
}

func (r *run) createDatabase(s *ast.CreateDatabase) error {
	if err := r.refuseInBlock("CREATE DATABASE"); err != nil {
		return err
	}
	if err := refuseRepeats(s.Options, sqlerr.SyntaxError); err != nil {
		return err
	}
	for _, o := range s.Options {
		if !slices.Contains(databaseOptions[o.Name], strings.ToLower(o.Value)) {
			return sqlerr.Unsupported("a database with %s %q", strings.ToUpper(o.Name), o.Value).At(o.Position())
		}
	}
	_, err := r.Catalog.CreateDatabase(r.ctx, r.tx, s.Name.Name, r.scope.Rights.Role)
	if sqlerr.Is(err, sqlerr.DuplicateDatabase) {
		return r.skipIf(s.IfNotExists, sqlerr.From(err).At(s.Name.Position()))
	}
	return err
}

// lockIdleDatabase locks a database to which nobody is connected. It returns nil if that may be missing and is.
func (r *run) lockIdleDatabase(name ast.Name, ifExists bool) (*catalog.Database, error) {
	d, err := r.Catalog.Database(r.tx, name.Last())
	if err != nil {
		return nil, err
	} else if d == nil {
		return nil, r.skipIf(ifExists, sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", name.Last()).At(name.Position()))
	}
	inUse := sqlerr.New(sqlerr.ObjectInUse, "database %q is in use", d.Name).At(name.Position())
	if d.ID == r.scope.Database.ID {
		return nil, inUse.WithDetail("This session is connected to it.")
	}
	// Asked before the lock so as not to wait for a session's transaction, and after it to catch one that has just connected.
	if !r.DatabaseInUse(d.ID) {
		if err := r.Catalog.LockDatabase(r.ctx, r.tx, d.ID, txn.Exclusive); err != nil || !r.DatabaseInUse(d.ID) {
			return d, err
		}
	}
	return nil, inUse.WithDetail("Other sessions are connected to it.")
}

func (r *run) dropDatabase(s *ast.Drop, name ast.Name) error {
	if err := r.refuseInBlock("DROP DATABASE"); err != nil {
		return err
	}
	d, err := r.lockIdleDatabase(name, s.IfExists)
	if s.Force && sqlerr.Is(err, sqlerr.ObjectInUse) && name.Last() != r.scope.Database.Name {
		return sqlerr.Unsupported("ending other sessions with FORCE").WithHint("Close the sessions that use database %q.", name.Last())
	}
	if d == nil || err != nil {
		return err
	}
	schemas, err := r.Catalog.Schemas(r.tx, d.ID)
	if err != nil {
		return err
	}
	if err := r.discardSchemas(schemas); err != nil {
		return err
	}
	return r.Catalog.DropDatabase(r.ctx, r.tx, d)
}

func checkSchemaName(name ast.Ident) *sqlerr.Error {
	switch {
	case strings.HasPrefix(name.Name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "the schema name %q is reserved", name.Name).
			WithDetail(`Names that start with "pg_" belong to the system.`).At(name.Position())
	case isSystemSchema(name.Name):
		return schemaExists(name)
	}
	return nil
}

func schemaExists(name ast.Ident) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name.Name).At(name.Position())
}

func (r *run) createSchema(s *ast.CreateSchema) error {
	if err := checkSchemaName(s.Name); err != nil {
		return r.skipIf(s.IfNotExists && err.Code == sqlerr.DuplicateSchema, err)
	}
	// Looking first keeps IF NOT EXISTS from locking a name that is taken.
	if found, err := r.scope.Schema(s.Name.Name); err != nil {
		return err
	} else if found != nil {
		return r.skipIf(s.IfNotExists, schemaExists(s.Name))
	}
	return r.Catalog.CreateSchema(r.ctx, r.tx, &catalog.Schema{Database: r.scope.Database.ID, Name: s.Name.Name, Guard: schema.Guard{Owner: r.scope.Rights.Role}})
}

// findPermanentSchema returns the schema that DROP or ALTER names, or nil if that may be missing and is.
func (r *run) findPermanentSchema(name ast.Name, ifExists bool) (*catalog.Schema, error) {
	if r.isTemporarySchema(name.Last()) {
		return nil, sqlerr.Unsupported("changing a temporary schema").WithHint("DISCARD TEMP empties it.").At(name.Position())
	}
	return r.findSchema(name.Last(), name, ifExists)
}

// onlyRename returns a statement's one action, if that is RENAME TO.
func onlyRename(s *ast.Alter) (rename *ast.Rename) {
	if len(s.Actions) == 1 {
		rename, _ = s.Actions[0].(*ast.Rename)
	}
	return rename
}

// renameNamespace runs ALTER DATABASE or ALTER SCHEMA.
func (r *run) renameNamespace(s *ast.Alter) error {
	rename := onlyRename(s)
	if rename == nil {
		return sqlerr.Unsupported("any change to a %s but RENAME TO", s.Kind).At(s.Position())
	}
	if s.Kind == ast.DatabaseObject {
		d, err := r.lockIdleDatabase(s.Name, s.IfExists)
		if d == nil || err != nil {
			return err
		}
		renamed := *d
		renamed.Name = rename.To.Name
		return at(rename.To, r.Catalog.UpdateDatabase(r.ctx, r.tx, &renamed))
	}
	found, err := r.findPermanentSchema(s.Name, s.IfExists)
	if found == nil {
		return err
	}
	if err := checkSchemaName(rename.To); err != nil {
		return err
	}
	renamed := *found
	renamed.Name = rename.To.Name
	return at(rename.To, r.Catalog.UpdateSchema(r.ctx, r.tx, &renamed))
}
