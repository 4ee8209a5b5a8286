package access

import (
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// granting is one GRANT or REVOKE.
type granting struct {
	*Statement
	*ast.Grant
	grantees []schema.ID
}

// object is something that privileges are on.
type object struct {
	kind, name string
	guard      schema.Guard
	offers     schema.Privileges
	columns    []schema.Column
}

func (a *Statement) checkGrantees(p *ast.Privileges) ([]schema.ID, error) {
	grantees, err := a.Grantees(p.Grantees)
	if err != nil {
		return nil, err
	}
	if p.GrantOption && !p.Revoke && slices.Contains(grantees, schema.Public) {
		return nil, sqlerr.New(sqlerr.InvalidGrantOperation, "a grant option can be given only to a role")
	}
	if p.GrantedBy != nil {
		if grantor, err := a.Role(*p.GrantedBy); err != nil {
			return nil, err
		} else if grantor.ID != a.Rights.Role {
			return nil, sqlerr.Unsupported("GRANTED BY another than the current role").At(p.GrantedBy.Position())
		}
	}
	return grantees, nil
}

func (a *Statement) grant(s *ast.Grant) (err error) {
	g := &granting{Statement: a, Grant: s}
	if g.grantees, err = a.checkGrantees(&s.Privileges); err != nil {
		return err
	}
	on := g.onRelation
	switch {
	case s.Kind == ast.SystemObject:
		return sqlerr.Placed(g.onSystem(), s.Position())
	case s.Kind == ast.ComputeGroupObject:
		on = g.onComputeGroup
	case s.Every:
		on = g.onEvery
	case s.Kind == ast.DatabaseObject:
		on = g.onDatabase
	case s.Kind == ast.SchemaObject:
		on = g.onSchema
	case s.SchemasFirst:
		on = g.inTeradata
	}
	for _, name := range s.Objects {
		if err := on(name); err != nil {
			return sqlerr.Placed(err, name.Position())
		}
	}
	return nil
}

func (g *granting) onDatabase(name ast.Name) error {
	d, err := g.Catalog.Database(g.Txn, name.Last())
	if err != nil {
		return err
	} else if d == nil {
		return sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", name.Last())
	}
	changed := *d
	if changed.Grants, err = g.apply(object{kind: "database", name: d.Name, guard: d.Guard, offers: schema.DatabasePrivileges}); err != nil || slices.Equal(changed.Grants, d.Grants) {
		return err
	}
	return g.Catalog.UpdateDatabase(g.Ctx, g.Txn, &changed)
}

func (a *Statement) schemaNamed(name string) (*catalog.Schema, error) {
	home, err := a.Schema(name)
	switch {
	case home != nil || err != nil:
		return home, err
	case catalog.IsSystemSchema(name):
		return nil, sqlerr.Unsupported("a privilege in the system schema %q", name).WithHint("Every role may read it, and sees only what it has privileges on.")
	}
	return nil, sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
}

func (g *granting) onSchema(name ast.Name) error {
	home, err := g.schemaNamed(name.Last())
	if err != nil {
		return err
	}
	changed := *home
	if changed.Grants, err = g.apply(object{kind: "schema", name: home.Name, guard: home.Guard, offers: schema.SchemaPrivileges}); err != nil || slices.Equal(changed.Grants, home.Grants) {
		return err
	}
	return g.Catalog.UpdateSchema(g.Ctx, g.Txn, &changed)
}

func (g *granting) onEvery(name ast.Name) error {
	home, err := g.schemaNamed(name.Last())
	if err == nil {
		_, err = g.Enter(name.Last())
	}
	if err != nil {
		return err
	}
	members, err := g.Catalog.Relations(g.Txn, home.ID)
	for i := 0; err == nil && i < len(members); i++ {
		switch r := members[i]; {
		case KindOf(r) != string(g.Kind), r.Function != nil && !g.Routines.Includes(ast.ObjectKind(r.Kind())):
		case !g.Rights.Sees(r):
			err = denied("change the privileges of all %s in schema %s", g.Kind, home.Name)
		default:
			err = g.change(r)
		}
	}
	return err
}

func (g *granting) onRelation(name ast.Name) error {
	r, err := g.Lookup(name)
	if sqlerr.Is(err, sqlerr.UndefinedTable) && g.Kind == "" && len(name.Parts) == 1 {
		if home, _ := g.Schema(name.Last()); home != nil {
			return sqlerr.Unsupported("a privilege on all that a schema holds, by its name alone,").
				WithHint("Write ON ALL TABLES IN SCHEMA, and use ALTER DEFAULT PRIVILEGES for later ones.")
		}
	}
	switch {
	case err != nil:
		return err
	case r.System:
		_, err = g.schemaNamed(catalog.SystemSchema)
		return err
	case r.Privileges() == 0:
		return sqlerr.New(sqlerr.WrongObjectType, "%s %q has no privileges of its own", r.Kind(), r.Name)
	case g.Kind != "" && g.Kind != ast.TableObject && !g.Kind.Includes(ast.ObjectKind(r.Kind())):
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a %s", r.Name, g.Kind)
	}
	return g.change(r)
}

func (g *granting) change(r *schema.Relation) (err error) {
	o := object{kind: r.Kind(), name: r.Name, guard: r.Guard, offers: r.Privileges()}
	if o.offers == schema.TablePrivileges {
		o.columns = r.Columns
	}
	changed := *r
	if changed.Grants, err = g.apply(o); err != nil || slices.Equal(changed.Grants, r.Grants) {
		return err
	}
	return g.Catalog.UpdateRelation(g.Ctx, g.Txn, &changed)
}

// privilegesNamed returns those that a name means, of the ones that an object or a column offers.
func privilegesNamed(name ast.Privilege, offers schema.Privileges, kind string) (schema.Privileges, error) {
	p := schema.PrivilegeNamed(name.Name)
	switch {
	case name.Name == "ALL":
		return offers, nil
	case p == 0:
		return 0, sqlerr.New(sqlerr.SyntaxError, "there is no privilege named %s", name.Name).At(name.Position())
	case p&offers == 0:
		return 0, sqlerr.New(sqlerr.InvalidGrantOperation, "a %s has no privilege %s", kind, name.Name).At(name.Position())
	}
	return p, nil
}

// wanted returns a grant, with no roles yet, for the whole object or each column that each privilege names.
func (g *granting) wanted(o object) (all []schema.Grant, _ error) {
	for _, name := range g.Privileges.Privileges {
		if name.Columns == nil {
			p, err := privilegesNamed(name, o.offers, o.kind)
			if err != nil {
				return nil, err
			}
			all = given(all, schema.Grant{Privileges: p})
		} else if o.columns == nil {
			return nil, sqlerr.New(sqlerr.InvalidGrantOperation, "a %s has no columns", o.kind).At(name.Position())
		}
		for _, column := range name.Columns {
			p, err := privilegesNamed(name, schema.ColumnPrivileges, "column")
			if err != nil {
				return nil, err
			}
			at := slices.IndexFunc(o.columns, func(c schema.Column) bool { return c.Name == column.Name })
			if at < 0 {
				return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", column.Name, o.name).At(column.Position())
			}
			all = given(all, schema.Grant{Column: o.columns[at].ID, Privileges: p})
		}
	}
	return all, nil
}

// apply returns an object's grants as the statement leaves them.
func (g *granting) apply(o object) ([]schema.Grant, error) {
	if !g.Rights.HasOnAnyColumn(o.guard, o.offers) {
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s %s", o.kind, o.name)
	}
	wanted, err := g.wanted(o)
	if err != nil {
		return nil, err
	}
	result, short, some := o.guard, false, false
	for _, grant := range wanted {
		asked := grant.Privileges
		grant.Grantor, grant.Privileges = grantorFor(g.Rights, o.guard, grant.Column, asked)
		short, some = short || grant.Privileges != asked, some || grant.Privileges != 0
		for _, grant.Grantee = range g.grantees {
			if grant.Grantee != o.guard.Owner {
				result.Grants = edited(result.Grants, grant, &g.Privileges)
			}
		}
	}
	code, done := choose(g.Revoke, sqlerr.WarningPrivilegeNotRevoked, sqlerr.WarningPrivilegeNotGranted), choose(g.Revoke, "revoked", "granted")
	switch {
	case !some, short && g.Privileges.Privileges[0].Name != "ALL":
		g.Notify(sqlerr.New(code, "%s privileges were %s for %q", choose(some, "not all", "no"), done, o.name).WithDetail("The role lacks the grant option."))
	case g.Revoke && slices.Contains(g.grantees, o.guard.Owner):
		g.Notify(sqlerr.New(code, "the owner of %q keeps every privilege", o.name))
	}
	kept := founded(result)
	if !g.Cascade && !slices.Equal(kept, result.Grants) {
		return nil, sqlerr.New(sqlerr.DependentObjectsStillExist, "privileges on %q were passed on to others", o.name).WithHint("Add CASCADE to revoke them too.")
	}
	return kept, nil
}

// edited applies one grant of a statement to a list.
func edited(grants []schema.Grant, grant schema.Grant, s *ast.Privileges) []schema.Grant {
	if s.GrantOption {
		grant.Grantable = grant.Privileges
	}
	if !s.Revoke {
		return given(grants, grant)
	}
	if s.GrantOption {
		grant.Privileges = 0
	}
	return taken(grants, grant)
}
