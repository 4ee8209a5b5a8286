package ddl

import (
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
	} else if f := relation.Function; f != nil && f.Language == ast.SPL { // It lends its owner's rights unless it says otherwise.
		relation.Grants = slices.DeleteFunc(relation.Grants, func(g schema.Grant) bool { return g.Grantee == schema.Public })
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
