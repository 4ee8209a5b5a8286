package ddl

import (
	"reflect"
	"slices"

	"github.com/tarn-db/tarn/internal/access"
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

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
