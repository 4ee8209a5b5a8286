package access

import (
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// The kinds of object that default privileges are for.
const (
	Tables    = "tables"
	Sequences = "sequences"
	Functions = "functions"
	Macros    = "macros"
	Schemas   = "schemas"
)

var offeredBy = map[string]schema.Privileges{
	Tables: schema.TablePrivileges, Sequences: schema.SequencePrivileges, Functions: schema.RoutinePrivileges,
	Macros: schema.RoutinePrivileges, Schemas: schema.SchemaPrivileges,
}

// KindOf returns the kind that a relation counts as, or "" if it has no privileges.
func KindOf(r *schema.Relation) string {
	switch {
	case r.Datalake != nil: // It is granted only by name.
		return ""
	case r.Sequence != nil:
		return Sequences
	case r.Function != nil:
		return Functions
	case r.Macro != nil:
		return Macros
	case r.Privileges() == 0, r.Server != nil, r.Authorization != nil: // Credentials are granted only by name.
		return ""
	}
	return Tables
}

// defaults names the default privileges for one owner's objects of one kind, in one schema or, with 0, in any.
type defaults struct {
	owner, home schema.ID
	kind        string
	anyOwner    bool // They are for whoever makes something in the schema.
}

func (k defaults) covers(g catalog.DefaultGrant) bool {
	return g.Grantor == k.owner && g.Schema == k.home && g.Kind == k.kind && g.AnyOwner == k.anyOwner
}

// builtIn is the one default that needs no statement: everyone may call a function.
func (k defaults) builtIn() (schema.Grant, bool) {
	return schema.Grant{Grantee: schema.Public, Grantor: k.owner, Privileges: schema.Execute}, k.kind == Functions && k.home == 0 && !k.anyOwner
}

func (k defaults) in(d *catalog.Database) (grants []schema.Grant) {
	builtIn, made := k.builtIn()
	for _, g := range d.DefaultGrants {
		if k.covers(g) && g.Withheld {
			made = false
		} else if k.covers(g) {
			grants = append(grants, g.Grant)
		}
	}
	if made {
		grants = append(grants, builtIn)
	}
	return grants
}

func (k defaults) set(d *catalog.Database, grants []schema.Grant) {
	d.DefaultGrants = slices.DeleteFunc(slices.Clone(d.DefaultGrants), k.covers)
	builtIn, has := k.builtIn()
	if has && !slices.Contains(grants, builtIn) {
		d.DefaultGrants = append(d.DefaultGrants, catalog.DefaultGrant{Grant: builtIn, Kind: k.kind, Withheld: true})
	}
	for _, g := range grants {
		if !has || g != builtIn {
			d.DefaultGrants = append(d.DefaultGrants, catalog.DefaultGrant{Grant: g, Schema: k.home, Kind: k.kind, AnyOwner: k.anyOwner})
		}
	}
}

// NewGuard returns the owner and the privileges that a new object starts with. A schema's home is 0.
func NewGuard(d *catalog.Database, home, owner schema.ID, kind string) schema.Guard {
	guard := schema.Guard{Owner: owner}
	for _, k := range []defaults{{owner, 0, kind, false}, {owner, home, kind, false}, {schema.FirstUser, home, kind, true}} {
		for _, grant := range k.in(d) {
			if grant.Grantor = owner; grant.Grantee != owner {
				guard.Grants = given(guard.Grants, grant)
			}
		}
	}
	return guard
}

// NeedMember fails unless the current role has another's privileges.
func (a *Statement) NeedMember(role *catalog.Role, at ast.Node) error {
	if a.Rights.Owns(schema.Guard{Owner: role.ID}) {
		return nil
	}
	return denied("act for role %q", role.Name).At(at.Position())
}

func (a *Statement) defaultPrivileges(s *ast.DefaultPrivileges) error {
	grantees, err := a.checkGrantees(&s.Privileges)
	if err != nil {
		return err
	}
	var grant schema.Grant
	for _, name := range s.Privileges.Privileges {
		p, err := privilegesNamed(name, offeredBy[s.Kind], s.Kind[:len(s.Kind)-1])
		if err != nil {
			return err
		} else if name.Columns != nil {
			return sqlerr.New(sqlerr.InvalidGrantOperation, "default privileges cannot be on columns").At(name.Position())
		}
		grant.Privileges |= p
	}
	lists, err := a.defaultsNamed(s)
	if err != nil {
		return err
	}
	return a.editDefaults(lists, grant, grantees, &s.Privileges)
}

func (a *Statement) editDefaults(lists []defaults, grant schema.Grant, grantees []schema.ID, s *ast.Privileges) error {
	d, err := a.CurrentDatabase()
	if err != nil {
		return err
	}
	changed := *d
	for _, k := range lists {
		grants := k.in(&changed)
		for _, grant.Grantee = range grantees {
			if grant.Grantor = k.owner; grant.Grantee != k.owner {
				grants = edited(grants, grant, s)
			}
		}
		k.set(&changed, grants)
	}
	return a.Catalog.UpdateDatabase(a.Ctx, a.Txn, &changed)
}

func (a *Statement) defaultsNamed(s *ast.DefaultPrivileges) (lists []defaults, _ error) {
	homes, owners := []schema.ID{0}, s.Owners
	if s.Schemas != nil {
		homes = nil
	}
	for _, name := range s.Schemas {
		home, err := a.schemaNamed(name.Name)
		if err != nil {
			return nil, sqlerr.Placed(err, name.Position())
		} else if s.Kind == Schemas {
			return nil, sqlerr.New(sqlerr.InvalidGrantOperation, "privileges ON SCHEMAS cannot be IN SCHEMA").At(name.Position())
		}
		homes = append(homes, home.ID)
	}
	if owners == nil {
		owners = []ast.RoleName{{Special: "current_user"}}
	}
	for _, name := range owners {
		owner, err := a.Role(name)
		if err == nil {
			err = a.NeedMember(owner, name)
		}
		if err != nil {
			return nil, err
		}
		for _, home := range homes {
			lists = append(lists, defaults{owner: owner.ID, home: home, kind: s.Kind})
		}
	}
	return lists, nil
}
