// Package datalake is the SQL of open table formats: three-part names, alias tables, and the statements that change what is in a lake.
//
// A datalake is a relation, whose privileges are on all of its tables. Nothing of those tables is kept in Tarn's catalog:
// each statement asks the lake's. A commit there cannot be rolled back, so a change must be a transaction of its own.
package datalake

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/external/iceberg/rest"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/reach"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	folderType = "folder"
	singleType = "metadata"
	restType   = "rest"
	glueType   = "glue"

	maxOptionBytes = 4096
)

// catalogOptions holds, for each type of catalog, the options that it takes besides those of storage.
var catalogOptions = map[string][]string{
	folderType: nil,
	singleType: {lake.CatalogLocation},
	restType:   {lake.CatalogLocation, lake.CatalogName, lake.IDPLocation, lake.IDPTokenScope},
	glueType:   {lake.CatalogLocation, lake.CatalogName},
}

type service struct {
	formats []lake.Format
	rest    *rest.Connector
}

// Kind returns the kind of source that reads tables of some formats.
func Kind(formats ...lake.Format) external.Kind {
	s := &service{formats, rest.NewConnector()}
	operators := map[string]external.Opener{ast.HelpDatalake: s.help, ast.HelpDatalakeDatabase: s.help}
	for _, aspect := range []string{"snapshots", "history", "manifests", "partitions"} {
		operators["td_"+aspect] = func(r *external.Request) (*external.Table, error) { return inspect(r, aspect) }
	}
	return external.Kind{Name: string(ast.DatalakeObject), Named: s.named, Define: s.defineAlias, Stored: s.alias, Operators: operators, Run: s.run}
}

// find returns the datalake of a name, or nil.
func find(s *external.Statement, name string) (*schema.Relation, error) {
	scope := s.Scope()
	home, err := scope.Schema(schema.ServerSchema)
	if home == nil {
		return nil, err
	}
	found, err := scope.Catalog.Relation(scope.Txn, home.ID, name)
	if found == nil || found.Datalake == nil {
		return nil, err
	}
	return found, nil
}

// need returns a datalake on which a role holds one of some privileges.
func need(s *external.Statement, name string, rights *schema.Rights, wanted schema.Privileges) (*schema.Relation, error) {
	found, err := find(s, name)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, sqlerr.New(sqlerr.UndefinedObject, "datalake %q does not exist", name)
	case !rights.Has(found.Guard, wanted):
		return nil, found.Denied(wanted)
	}
	return found, nil
}

// open checks a datalake's definition and asks the gate, but sends no request.
func (v *service) open(s *external.Statement, stored *schema.Relation, invoker *schema.Rights) (_ *lake.Lake, err error) {
	d := stored.Datalake
	at := slices.IndexFunc(v.formats, func(f lake.Format) bool { return f.Name() == d.Format })
	if at < 0 {
		return nil, sqlerr.Unsupported("the table format %s", strings.ToUpper(d.Format))
	}
	connect, err := v.connector(d)
	if err != nil {
		return nil, err
	}
	storage := &lake.Storage{Gate: s.Gate, Region: d.Options[lake.StorageRegion]}
	c := &lake.Connection{Storage: storage, Format: v.formats[at], Options: d.Options, ByAdmin: d.ByAdmin}
	if c.Credentials, err = credentials(s, stored, d.Catalog, invoker); err != nil {
		return nil, err
	}
	if storage.Credentials, err = credentials(s, stored, d.Storage, invoker); err != nil {
		return nil, err
	}
	if location := d.Options[lake.StorageLocation]; location != "" {
		root, err := storage.Resolve(s.Ctx, location)
		if err != nil {
			return nil, err
		}
		storage.Root = new(root.Folder())
	}
	catalog, err := connect(s.Ctx, c)
	return &lake.Lake{Storage: storage, Catalog: catalog, Format: c.Format, Statement: s}, err
}

func (v *service) connector(d *schema.Datalake) (lake.Connector, error) {
	kind := strings.ToLower(cmp.Or(d.Options[lake.CatalogType], folderType))
	connect := map[string]lake.Connector{
		folderType: lake.ConnectFolders, singleType: lake.ConnectSingle, restType: v.rest.Connect, glueType: lake.Linked(glueType),
	}[kind]
	if connect == nil {
		return nil, sqlerr.Unsupported("the catalog type %q", kind).WithHint("The types are rest, glue, folder and metadata.")
	} else if kind == restType && d.Format != "iceberg" {
		return nil, sqlerr.Unsupported("a REST catalog of the table format %s", strings.ToUpper(d.Format))
	}
	taken := append([]string{lake.CatalogType, lake.StorageLocation, lake.StorageRegion}, catalogOptions[kind]...)
	for _, name := range slices.Sorted(maps.Keys(d.Options)) {
		if !slices.Contains(taken, name) {
			return nil, sqlerr.Unsupported("the option %s, for a catalog of the type %s,", name, kind).WithHint("It takes %s.", strings.Join(taken, ", "))
		} else if value := d.Options[name]; value == "" || len(value) > maxOptionBytes {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "option %s must have from 1 to %d bytes", name, maxOptionBytes)
		}
	}
	return connect, reach.CheckRegion(d.Options[lake.StorageRegion])
}

// credentials opens an authorization, to which the datalake's owner or else the invoker must still have the right.
func credentials(s *external.Statement, stored *schema.Relation, security *schema.Security, invoker *schema.Rights) (*reach.Credentials, error) {
	if security == nil {
		return nil, nil
	}
	scope := *s.Scope()
	named, err := scope.Catalog.RelationByID(scope.Txn, security.Authorization)
	if err != nil {
		return nil, err
	} else if named == nil {
		return nil, sqlerr.New(sqlerr.UndefinedObject, "the authorization of datalake %q has been dropped", stored.Name)
	}
	if scope.Rights = invoker; security.Invoker {
		if own, err := authorization.Find(&scope, []string{invoker.Name, named.Name}); err == nil {
			named = own
		}
	} else if scope.Rights, err = scope.Catalog.Rights(scope.Txn, stored.Owner); err != nil {
		return nil, err
	}
	if err := authorization.Usable(named, scope.Rights); err != nil {
		return nil, err
	}
	return s.Authorizations.Credentials(named)
}

// spelt returns the one of some names that a user's means: itself, or else the only one that differs in letter case alone.
func spelt(name string, list func() ([]string, error)) (string, error) {
	names, err := list()
	if err != nil || slices.Contains(names, name) {
		return name, err
	}
	names = slices.DeleteFunc(names, func(other string) bool { return !strings.EqualFold(other, name) })
	if len(names) != 1 {
		return name, nil
	}
	return names[0], nil
}

// namespace returns the catalog's spelling. One that lets a client open tables and not list them has only exact names.
func namespace(ctx context.Context, l *lake.Lake, name string) (string, error) {
	name, err := spelt(name, func() ([]string, error) { return l.Catalog.Namespaces(ctx) })
	if sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		err = nil
	}
	return name, err
}

// lookUp returns the entry of a table, or nil, and the name with its namespace as the catalog spells that.
func lookUp(ctx context.Context, l *lake.Lake, name lake.Name) (*lake.Entry, lake.Name, error) {
	e, err := l.Catalog.Find(ctx, name)
	if e != nil || err != nil {
		return e, name, err
	}
	exact := name
	if exact.Namespace, err = namespace(ctx, l, name.Namespace); err != nil {
		return nil, name, err
	}
	exact.Table, err = spelt(name.Table, func() ([]string, error) { return l.Catalog.Tables(ctx, exact.Namespace) })
	if sqlerr.Is(err, sqlerr.InvalidSchemaName) || sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		err = nil
	}
	if exact != name && err == nil {
		e, err = l.Catalog.Find(ctx, exact)
	}
	return e, exact, err
}
