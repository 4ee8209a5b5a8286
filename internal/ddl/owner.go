package ddl

import (
	"reflect"
	"slices"

	"github.com/tarn-db/tarn/internal/access"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

func (r *run) access() *access.Statement {
	return &access.Statement{
		Scope: r.scope, Ctx: r.ctx, Session: r.session, Notify: r.notify,
		Lookup: func(name ast.Name) (*schema.Relation, error) { return r.findAny(name, "relation", false) },
	}
}

// needOwner fails unless the role may alter or drop a relation. An index is its table's owner's.
func (r *run) needOwner(relation *schema.Relation) (err error) {
	if relation.System {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "%q is part of the system, and cannot be changed", relation.Name)
	}
	owned := relation
	if relation.IndexOn != 0 {
		if owned, err = r.Catalog.RelationByID(r.tx, relation.IndexOn); err != nil {
			return err
		}
	}
	if owned == nil || !r.scope.Rights.Owns(owned.Guard) {
		return schema.NotOwner(relation.Kind(), relation.Name)
	}
	return nil
}

func (r *run) needOnDatabase(privilege schema.Privileges) (*catalog.Database, error) {
	d, err := r.access().CurrentDatabase()
	if err == nil && !r.scope.Rights.Has(d.Guard, privilege) {
		err = schema.Denied("database", d.Name, privilege)
	}
	return d, err
}

// needCreate fails unless the role may put a relation in a schema.
func (r *run) needCreate(home *catalog.Schema) (err error) {
	if home.Temporary {
		_, err = r.needOnDatabase(schema.Temporary)
	} else if !r.scope.Rights.Has(home.Guard, schema.Create) {
		err = schema.Denied("schema", home.Name, schema.Create)
	}
	return err
}

func (r *run) needCreateBeside(relation *schema.Relation) error {
	home, err := r.Catalog.SchemaByID(r.tx, relation.Schema)
	if home == nil {
		return err
	}
	return r.needCreate(home)
}

// create stores a new relation as the current role's, with that role's default privileges.
// A column's sequence belongs to the table's owner.
func (r *run) create(relation *schema.Relation) error {
	d, err := r.access().CurrentDatabase()
	if err != nil {
		return err
	}
	owner := r.scope.Rights.Role
	if isPart(relation) {
		if table, err := r.Catalog.RelationByID(r.tx, relation.Sequence.Owner); err != nil {
			return err
		} else if table != nil {
			owner = table.Owner
		}
	}
	relation.Guard = access.NewGuard(d, relation.Schema, owner, access.KindOf(relation))
	if relation.Temporary {
		relation.Grants = nil
	}
	if err := r.Catalog.LockRole(r.ctx, r.tx, owner, txn.Shared); err != nil {
		return err
	}
	return r.Catalog.CreateRelation(r.ctx, r.tx, relation)
}

// succeed makes fresh the next definition of old, which the role must own.
func (r *run) succeed(old, fresh *schema.Relation) error {
	fresh.ID, fresh.Guard, fresh.Comment, fresh.Created = old.ID, old.Guard, old.Comment, old.Created
	return r.needOwner(old)
}

func (a *alteration) giveTo(name ast.RoleName) error {
	owner, err := a.access().NewOwner(name)
	if err != nil || owner.ID == a.draft.Owner {
		return err
	}
	if isPart(a.draft) {
		return sqlerr.Unsupported("giving a sequence another owner than its table's").At(name.Position())
	}
	if !a.scope.Rights.Superuser && !a.draft.Temporary {
		home, err := a.Catalog.SchemaByID(a.tx, a.draft.Schema)
		if err != nil {
			return err
		}
		if rights, err := a.Catalog.Rights(a.tx, owner.ID); err != nil {
			return err
		} else if !rights.Has(home.Guard, schema.Create) {
			return schema.Denied("schema", home.Name, schema.Create).WithDetail("The new owner needs CREATE.")
		}
	}
	a.draft.Guard = access.Transfer(a.draft.Guard, owner.ID)
	sequences, err := a.Sequences.Owned(a.tx, a.draft.ID, a.draft.Columns)
	for i := 0; err == nil && i < len(sequences); i++ {
		moved := *sequences[i]
		moved.Guard = access.Transfer(moved.Guard, owner.ID)
		err = a.Catalog.UpdateRelation(a.ctx, a.tx, &moved)
	}
	return err
}

// withoutColumnGrants returns the grants that are not on a column for which lost is true.
func withoutColumnGrants(grants []schema.Grant, lost func(schema.FieldID) bool) []schema.Grant {
	return slices.DeleteFunc(slices.Clone(grants), func(g schema.Grant) bool { return g.Column != 0 && lost(g.Column) })
}

// retype changes a column's type, which may give it a new id that its grants then follow.
func (a *alteration) retype(action *ast.SetColumnType) error {
	i, missing := findColumn(a.draft, action.Column)
	if missing != nil {
		return missing
	}
	old := a.draft.Columns[i].ID
	if names := policiesOn(a.draft, func(id schema.FieldID) bool { return id == old }); names != nil {
		return sqlerr.Unsupported("changing the type of a column that a policy uses").WithDetail("%s", lines(names, "%s uses it")).At(action.Column.Position())
	}
	if err := a.setColumnType(action); err != nil {
		return err
	}
	a.draft.Grants = slices.Clone(a.draft.Grants)
	for i, g := range a.draft.Grants {
		if g.Column == old {
			a.draft.Grants[i].Column = a.draft.Columns[a.draft.IndexOf(action.Column.Name)].ID
		}
	}
	return nil
}

// withoutLostAccess prepares a dropped table to return. It has no grants, since a REVOKE
// could not reach them meanwhile, and it is the current role's if its owner is gone.
func (r *run) withoutLostAccess(dropped *schema.Relation) (*schema.Relation, error) {
	table := *dropped
	if len(table.Grants) > 0 {
		r.notify(sqlerr.New(sqlerr.Warning, "table %q comes back without its grants", table.Name).WithHint("Grant them again."))
	}
	table.Guard, table.Policies = schema.Guard{Owner: r.scope.Rights.Role}, nil
	if owner, err := r.Catalog.RoleByID(r.tx, dropped.Owner); err != nil {
		return nil, err
	} else if owner != nil {
		table.Owner = owner.ID
	}
	whole := true
	for _, source := range (&schema.Relation{Policies: dropped.Policies}).Sources() {
		found, err := r.Catalog.RelationByID(r.tx, source.Relation)
		if err != nil {
			return nil, err
		}
		whole = whole && found != nil && !slices.ContainsFunc(source.Columns, func(c schema.SourceColumn) bool { return c.Used && found.IndexOfField(c.ID) < 0 })
	}
	if whole {
		table.Policies = dropped.Policies
	} else {
		r.notify(sqlerr.New(sqlerr.Warning, "table %q comes back without its policies, since what they read is gone", table.Name))
	}
	return &table, r.Catalog.LockRole(r.ctx, r.tx, table.Owner, txn.Shared)
}

// reassignOwned runs REASSIGN OWNED or DROP OWNED. Each reaches what is in the current database, and the databases and compute groups themselves.
func (r *run) reassignOwned(s *ast.ReassignOwned) error {
	var roles []schema.ID
	for _, name := range s.Roles {
		role, err := r.access().Role(name)
		if err == nil {
			err = r.access().NeedMember(role, name)
		}
		if err != nil {
			return err
		} else if role.ID == schema.FirstUser {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "the first user's objects cannot be taken all at once").At(name.Position())
		}
		roles = append(roles, role.ID)
	}
	leaves := func(id schema.ID) bool { return slices.Contains(roles, id) }
	if s.To == nil {
		if err := r.dropOwnedBy(leaves, s.Cascade); err != nil {
			return err
		}
		return r.editGuards(func(g schema.Guard) schema.Guard { return access.Without(g, leaves) }, leaves)
	}
	heir, err := r.access().NewOwner(*s.To)
	if err != nil {
		return err
	}
	return r.editGuards(func(g schema.Guard) schema.Guard {
		if leaves(g.Owner) {
			return access.Transfer(g, heir.ID)
		}
		return g
	}, func(schema.ID) bool { return false })
}

func (r *run) dropOwnedBy(owns func(schema.ID) bool, cascade bool) error {
	var schemas []*catalog.Schema
	var relations []*schema.Relation
	err := r.Catalog.EachIn(r.tx, r.scope.Database.ID, func(home *catalog.Schema) error {
		if owns(home.Owner) {
			schemas = append(schemas, home)
		}
		return nil
	}, func(relation *schema.Relation) error {
		if owns(relation.Owner) && !isPart(relation) {
			relations = append(relations, relation)
		}
		return nil
	})
	if err != nil {
		return err
	}
	members, err := r.lockSchemas(schemas)
	if err != nil {
		return err
	}
	all, _, err := r.lockWithDependants(append(slices.Clone(relations), members...))
	if err != nil {
		return err
	}
	if err := r.allowDrop(cascade, "what the role owns", all, len(relations)); err != nil {
		return err
	}
	return r.removeSchemas(schemas, all)
}

// editGuards edits the guard of every object in reach, and takes the roles that are gone out of policies and default privileges.
func (r *run) editGuards(edit func(schema.Guard) schema.Guard, gone func(schema.ID) bool) error {
	if err := r.access().EditComputeGuards(edit); err != nil {
		return err
	}
	databases, err := r.Catalog.Databases(r.tx)
	for i := 0; err == nil && i < len(databases); i++ {
		d := *databases[i]
		if d.Guard = edit(d.Guard); d.ID == r.scope.Database.ID {
			d.DefaultGrants = slices.DeleteFunc(slices.Clone(d.DefaultGrants), func(g catalog.DefaultGrant) bool { return gone(g.Grantor) || gone(g.Grantee) })
		}
		if access.Differ(d.Guard, databases[i].Guard) || len(d.DefaultGrants) < len(databases[i].DefaultGrants) {
			err = r.Catalog.UpdateDatabase(r.ctx, r.tx, &d)
		}
	}
	if err != nil {
		return err
	}
	return r.Catalog.EachIn(r.tx, r.scope.Database.ID, func(home *catalog.Schema) error {
		changed := *home
		if changed.Guard = edit(home.Guard); access.Differ(changed.Guard, home.Guard) {
			return r.Catalog.UpdateSchema(r.ctx, r.tx, &changed)
		}
		return nil
	}, func(relation *schema.Relation) error {
		changed := *relation
		changed.Guard = edit(relation.Guard)
		// Otherwise a member of a role could free it from a restrictive policy.
		if r.scope.Rights.Owns(relation.Guard) {
			changed.Policies = policiesWithout(relation.Policies, gone)
		}
		if access.Differ(changed.Guard, relation.Guard) || !reflect.DeepEqual(changed.Policies, relation.Policies) {
			return r.Catalog.UpdateRelation(r.ctx, r.tx, &changed)
		}
		return nil
	})
}
