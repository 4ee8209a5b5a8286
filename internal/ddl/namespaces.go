package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/access"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

var bytewiseLocales = []string{"c", "posix", "c.utf-8", "c.utf8", "default"}

// databaseOptions lists, for each option of CREATE DATABASE, the values that describe what every database is.
var databaseOptions = map[string][]string{
	"encoding":          {"utf8", "utf-8", "unicode", "default"},
	"template":          {"template0", "template1", "default"},
	"locale_provider":   {"libc", "builtin"},
	"builtin_locale":    {"c", "c.utf-8", "c.utf8"},
	"tablespace":        {"pg_default", "default"},
	"is_template":       {"false", "off"},
	"allow_connections": {"true", "on"},
	"strategy":          {"wal_log", "file_copy"},
	"locale":            bytewiseLocales,
	"lc_collate":        bytewiseLocales,
	"lc_ctype":          bytewiseLocales,
}

func (r *run) createDatabase(s *ast.CreateDatabase) error {
	if err := r.refuseInBlock("CREATE DATABASE"); err != nil {
		return err
	}
	if err := refuseRepeats(s.Options, sqlerr.SyntaxError); err != nil {
		return err
	}
	owner, settings := &ast.RoleName{Special: "current_user"}, &ast.SetDefaults{}
	var spoken dialect.Dialect
	for _, o := range s.Options {
		switch o.Name {
		case "owner":
			owner = &ast.RoleName{Ident: ast.Ident{Pos: o.Pos, Name: o.Value}}
			continue
		case "connection_limit":
			settings.Limit = &o
			continue
		case "dbcompatibility":
			var known bool
			if spoken, known = dialect.Named(o.Value); known {
				continue
			}
		}
		if !slices.Contains(databaseOptions[o.Name], strings.ToLower(o.Value)) {
			return sqlerr.Unsupported("a database with %s %q", strings.ToUpper(o.Name), o.Value).At(o.Position())
		}
	}
	if err := r.access().NeedCreateDB(); err != nil {
		return err
	}
	role, err := r.access().NewOwner(*owner)
	if err != nil {
		return err
	}
	d, err := r.Catalog.CreateDatabase(r.ctx, r.tx, s.Name.Name, role.ID)
	if sqlerr.Is(err, sqlerr.DuplicateDatabase) {
		return r.skipIf(s.IfNotExists, sqlerr.From(err).At(s.Name.Position()))
	} else if err != nil {
		return err
	}
	if spoken != dialect.Postgres {
		d.Settings = map[string]string{"dialect": spoken.String()}
	}
	if settings.Limit != nil {
		if err := r.access().ChangeDefaults(&d.Defaults, settings); err != nil {
			return err
		}
	}
	return r.Catalog.UpdateDatabase(r.ctx, r.tx, d)
}

// findDatabase returns a database that the role owns. It returns nil if that may be missing and is.
func (r *run) findDatabase(name ast.Name, ifExists bool) (*catalog.Database, error) {
	d, err := r.Catalog.Database(r.tx, name.Last())
	switch {
	case err != nil:
		return nil, err
	case d == nil:
		return nil, r.skipIf(ifExists, sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", name.Last()).At(name.Position()))
	case !r.scope.Rights.Owns(d.Guard):
		return nil, at(name, schema.NotOwner("database", d.Name))
	}
	return d, nil
}

// lockIdleDatabase locks a database to which nobody is connected. It returns nil if that may be missing and is.
func (r *run) lockIdleDatabase(name ast.Name, ifExists bool) (*catalog.Database, error) {
	d, err := r.findDatabase(name, ifExists)
	if d == nil {
		return nil, err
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
	if s.Force && name.Last() != r.scope.Database.Name {
		d, err := r.findDatabase(name, s.IfExists)
		if d == nil {
			return err
		}
		if err := r.session.EndSessions(r.ctx, d.ID); err != nil {
			return err
		}
	}
	d, err := r.lockIdleDatabase(name, s.IfExists)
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
	case catalog.IsSystemSchema(name.Name):
		return schemaExists(name)
	}
	return nil
}

func schemaExists(name ast.Ident) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name.Name).At(name.Position())
}

func (r *run) createSchema(s *ast.CreateSchema) error {
	d, err := r.needOnDatabase(schema.Create)
	if err != nil {
		return err
	}
	owner, err := r.access().NewOwner(*cmp.Or(s.Owner, &ast.RoleName{Special: "current_user"}))
	if err != nil {
		return err
	}
	if s.Name.Name == "" {
		s = &ast.CreateSchema{Name: ast.Ident{Pos: s.Owner.Pos, Name: owner.Name}, IfNotExists: s.IfNotExists}
	}
	if err := checkSchemaName(s.Name); err != nil {
		return r.skipIf(s.IfNotExists && err.Code == sqlerr.DuplicateSchema, err)
	}
	// Looking first keeps IF NOT EXISTS from locking a name that is taken.
	if found, err := r.scope.Schema(s.Name.Name); err != nil {
		return err
	} else if found != nil {
		// That of servers is made on first use, which may come before a dump names it.
		return r.skipIf(s.IfNotExists || found.Name == schema.ServerSchema, schemaExists(s.Name))
	}
	guard := access.NewGuard(d, 0, owner.ID, access.Schemas)
	if s.Open {
		guard = access.Opened(guard)
	}
	return r.Catalog.CreateSchema(r.ctx, r.tx, &catalog.Schema{Database: r.scope.Database.ID, Name: s.Name.Name, Guard: guard})
}

// findPermanentSchema returns the schema that DROP or ALTER names, which the role must own, or nil if that may be missing and is.
func (r *run) findPermanentSchema(name ast.Name, ifExists bool) (*catalog.Schema, error) {
	if r.isTemporarySchema(name.Last()) {
		return nil, sqlerr.Unsupported("changing a temporary schema").WithHint("DISCARD TEMP empties it.").At(name.Position())
	}
	found, err := r.findSchema(name.Last(), name, ifExists)
	if found != nil && !r.scope.Rights.Owns(found.Guard) {
		return nil, at(name, schema.NotOwner("schema", found.Name))
	}
	return found, err
}

// onlyRename returns a statement's one action, if that is RENAME TO.
func onlyRename(s *ast.Alter) (rename *ast.Rename) {
	if len(s.Actions) == 1 {
		rename, _ = s.Actions[0].(*ast.Rename)
	}
	return rename
}

// newName is the place to blame if the name that a statement leaves an object with is taken.
func newName(s *ast.Alter) ast.Node {
	if rename := onlyRename(s); rename != nil {
		return rename.To
	}
	return s.Name
}

// alterNamespace runs ALTER DATABASE or ALTER SCHEMA, which have one action.
func (r *run) alterNamespace(s *ast.Alter) error {
	if s.Kind == ast.DatabaseObject {
		return r.alterDatabase(s)
	}
	found, err := r.findPermanentSchema(s.Name, s.IfExists)
	if found == nil {
		return err
	}
	changed := *found
	if _, err := r.needOnDatabase(schema.Create); err != nil {
		return err
	}
	switch action := s.Actions[0].(type) {
	case *ast.Rename:
		if err := checkSchemaName(action.To); err != nil {
			return err
		}
		changed.Name = action.To.Name
	case *ast.SetOwner:
		owner, err := r.access().NewOwner(action.Owner)
		if err != nil {
			return err
		}
		changed.Guard = access.Transfer(changed.Guard, owner.ID)
	}
	return at(newName(s), r.Catalog.UpdateSchema(r.ctx, r.tx, &changed))
}

func (r *run) alterDatabase(s *ast.Alter) error {
	find := r.findDatabase
	if onlyRename(s) != nil {
		find = r.lockIdleDatabase
	}
	d, err := find(s.Name, s.IfExists)
	if d == nil || err != nil {
		return err
	}
	changed := *d
	switch action := s.Actions[0].(type) {
	case *ast.Rename:
		changed.Name, err = action.To.Name, r.access().NeedCreateDB()
	case *ast.SetDefaults:
		err = r.access().ChangeDefaults(&changed.Defaults, action)
	case *ast.SetOwner:
		var owner *catalog.Role
		if owner, err = r.access().NewOwner(action.Owner); err == nil {
			changed.Guard, err = access.Transfer(changed.Guard, owner.ID), r.access().NeedCreateDB()
		}
	}
	if err != nil {
		return err
	}
	return at(newName(s), r.Catalog.UpdateDatabase(r.ctx, r.tx, &changed))
}
