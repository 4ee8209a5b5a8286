package ddl

import (
	"context"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/external/authorization"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// ServerSession defines what reaches other servers.
type ServerSession interface {
	// ConfigureServer applies options to a server, and checks that the role may reach what they name.
	ConfigureServer(server *schema.Relation, options []ast.UsingOption) error
	// DefineStream applies a statement to a stream. It calls store once the definition is complete, which gives a new one its id.
	DefineStream(ctx context.Context, stream *schema.Relation, s *ast.DefineStream, store func() error) error
}

// draftOf returns a relation to fill in: a new one, or a locked copy of one that the role owns. It is nil if the statement is skipped.
func (r *run) draftOf(name ast.Name, kind ast.ObjectKind, create, conditional bool) (*schema.Relation, error) {
	if !create {
		old, err := r.find(name, string(kind), conditional)
		switch {
		case old == nil:
			return nil, err
		case kindOf(old) != kind:
			return nil, wrongKind(name, kind)
		}
		return editable(old), r.lock(old, txn.Exclusive)
	}
	home, err := r.homeFor(name, false)
	if err != nil {
		return nil, err
	}
	if home.Temporary {
		return nil, sqlerr.Unsupported("a temporary %s", kind).At(name.Position())
	}
	if old, err := r.Catalog.Relation(r.tx, home.ID, name.Last()); err != nil {
		return nil, err
	} else if old != nil {
		return nil, r.skipIf(conditional, relationExists(name.Last(), name))
	}
	return &schema.Relation{Schema: home.ID, Name: name.Last()}, nil
}

func (r *run) storeDraft(draft *schema.Relation) error {
	if draft.ID == 0 {
		return r.create(draft)
	}
	return r.Catalog.UpdateRelation(r.ctx, r.tx, draft)
}

func verbOf(create bool) string {
	if create {
		return "CREATE "
	}
	return "ALTER "
}

func (r *run) defineStream(s *ast.DefineStream) error {
	draft, err := r.draftOf(s.Name, ast.StreamObject, s.Create, s.Conditional)
	if draft == nil || err != nil {
		return err
	}
	if s.Create {
		draft.Owner = r.scope.Rights.Role
	}
	return r.session.DefineStream(r.ctx, draft, s, func() error { return r.storeDraft(draft) })
}

func (r *run) defineServer(s *ast.DefineServer) error {
	if s.Create {
		if _, err := r.serverSchema(); err != nil {
			return err
		}
	}
	draft, err := r.draftOf(s.Name, ast.ServerObject, s.Create, s.Conditional)
	if draft == nil || err != nil {
		return err
	}
	var server schema.Server
	if s.Create {
		draft.Owner = r.scope.Rights.Role
	} else {
		server = *draft.Server
	}
	if draft.Server = &server; s.Import || s.Export {
		server.NoImport, server.NoExport = !s.Import, !s.Export
	}
	if s.Security != "" {
		if err := r.secure(&server, s); err != nil {
			return at(s.Authorization, err)
		}
	}
	if err := r.session.ConfigureServer(draft, s.Options); err != nil {
		return err
	}
	return r.storeDraft(draft)
}

// secure gives a server its authorization. An invoker's is sought at each use: in the user's own schema, and then where the maker's is.
func (r *run) secure(server *schema.Server, s *ast.DefineServer) error {
	if server.Definer, server.Invoker, server.InvokerPath = 0, "", nil; s.Security == "none" {
		return nil
	}
	found, err := authorization.Find(r.scope, s.Authorization.Parts)
	switch {
	case err == nil && found.Temporary:
		return sqlerr.Unsupported("a temporary authorization for a foreign server")
	case err == nil && s.Security == "definer":
		server.Definer = found.ID
		return r.lock(found, txn.Shared)
	case err != nil && (s.Security == "definer" || !sqlerr.Is(err, sqlerr.UndefinedObject)):
		return err
	}
	home, name, err := r.scope.Split(s.Authorization.Parts)
	if server.Invoker, server.InvokerPath = name, []string{home}; home != "" || err != nil {
		return err
	}
	if server.InvokerPath = []string{"$user"}; found == nil {
		return nil
	}
	beside, err := r.Catalog.SchemaByID(r.tx, found.Schema)
	if err == nil {
		server.InvokerPath = append(server.InvokerPath, beside.Name)
	}
	return err
}

// serverSchema returns the schema of servers and data lakes, which is made on first use. It is the database's owner's, and everyone may use it.
func (r *run) serverSchema() (*catalog.Schema, error) {
	if found, err := r.scope.Schema(schema.ServerSchema); found != nil || err != nil {
		return found, err
	}
	d, err := r.needOnDatabase(schema.Create)
	if err != nil {
		return nil, err
	}
	home := &catalog.Schema{Database: d.ID, Name: schema.ServerSchema, Guard: schema.Guard{
		Owner: d.Owner, Grants: []schema.Grant{{Grantee: schema.Public, Grantor: d.Owner, Privileges: schema.Usage}},
	}}
	return home, r.Catalog.CreateSchema(r.ctx, r.tx, home)
}
