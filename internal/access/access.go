// Package access runs the statements that say who may do what: roles, profiles, GRANT and REVOKE.
//
// Privileges are kept in the definition of the object that they are on, so they commit with their
// transaction and outdate cached plans as any change of a definition does. They are enforced elsewhere:
// by the binder for queries and changes, and by package ddl for definitions.
//
// Whoever gives a role an object, a privilege or a member shares that role's lock, so DROP ROLE,
// which takes it alone, sees all that refers to the role.
package access

import (
	"context"
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// Session is the session that runs a statement.
type Session interface {
	Env() *types.Env
	SessionRole() schema.ID
	// StoredSetting checks a value that later connections are to start with, and spells it as SHOW does.
	StoredSetting(name string, values []string) (string, error)
}

// Statement is one statement under way.
type Statement struct {
	*catalog.Scope
	Ctx     context.Context
	Session Session
	Notify  func(*sqlerr.Error)
	// Lookup returns the relation of a name, whoever owns it, or an error.
	Lookup func(ast.Name) (*schema.Relation, error)
}

// Run runs a statement and returns its command tag.
func (a *Statement) Run(statement ast.AccessControl) (tag string, err error) {
	switch s := statement.(type) {
	case *ast.DefineRole:
		verb := choose(s.Create, "CREATE", "ALTER")
		if s.Profile {
			return verb + " PROFILE", a.defineProfile(s)
		}
		return verb + " ROLE", a.defineRole(s)
	case *ast.DropRole:
		drop := choose(s.Profile, a.dropProfile, a.dropRole)
		for i := 0; err == nil && i < len(s.Names); i++ {
			err = drop(s.Names[i], s.IfExists)
		}
		return choose(s.Profile, "DROP PROFILE", "DROP ROLE"), err
	case *ast.Grant:
		return choose(s.Revoke, "REVOKE", "GRANT"), a.grant(s)
	case *ast.GrantRole:
		return choose(s.Revoke, "REVOKE ROLE", "GRANT ROLE"), a.grantRole(s)
	case *ast.DefaultPrivileges:
		return "ALTER DEFAULT PRIVILEGES", a.defaultPrivileges(s)
	}
	return "", sqlerr.Unsupported("the statement %T", statement)
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func denied(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to "+format, args...)
}

func noRole(name ast.RoleName) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name.Name).At(name.Position())
}

// lookupRole returns nil if there is no such role.
func (a *Statement) lookupRole(name ast.RoleName) (*catalog.Role, error) {
	switch name.Special {
	case "current_user":
		return a.Catalog.RoleByID(a.Txn, a.Rights.Role)
	case "session_user":
		return a.Catalog.RoleByID(a.Txn, a.Session.SessionRole())
	}
	return a.Catalog.Role(a.Txn, name.Name)
}

// Role returns a role, which then cannot be dropped until the transaction ends.
func (a *Statement) Role(name ast.RoleName) (*catalog.Role, error) {
	role, err := a.lookupRole(name)
	if err != nil {
		return nil, err
	} else if role == nil {
		return nil, noRole(name)
	}
	return role, a.Catalog.LockRole(a.Ctx, a.Txn, role.ID, txn.Shared)
}

// Grantees is [Statement.Role] for a list in which PUBLIC may stand.
func (a *Statement) Grantees(names []ast.RoleName) (ids []schema.ID, _ error) {
	for _, name := range names {
		id := schema.Public
		if name.Special != "public" {
			role, err := a.Role(name)
			if err != nil {
				return nil, err
			}
			id = role.ID
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// NewOwner is [Statement.Role] for one that is to own something, which the current role must be able to become.
func (a *Statement) NewOwner(name ast.RoleName) (*catalog.Role, error) {
	role, err := a.Role(name)
	if err != nil || a.Rights.Superuser {
		return role, err
	}
	settable, err := a.Catalog.Settable(a.Txn, a.Rights.Role)
	if err == nil && !slices.Contains(settable, role.ID) {
		err = sqlerr.New(sqlerr.InsufficientPrivilege, "must be able to SET ROLE %q", role.Name).At(name.Position())
	}
	return role, err
}

// self returns the current role, with no attributes if it has lost its rights.
func (a *Statement) self() (*catalog.Role, error) {
	role, err := a.Catalog.RoleByID(a.Txn, a.Rights.Role)
	if role == nil || a.Rights.Inherited == nil {
		role = &catalog.Role{}
	}
	return role, err
}

// NeedCreateDB fails unless the current role may make databases.
func (a *Statement) NeedCreateDB() error {
	self, err := a.self()
	if err == nil && !self.CreateDB && !a.Rights.Superuser {
		return denied("create or take over a database").WithDetail("It needs the CREATEDB attribute.")
	}
	return err
}

// CurrentDatabase returns the session's database as the statement sees it.
func (a *Statement) CurrentDatabase() (*catalog.Database, error) {
	d, err := a.Catalog.DatabaseByID(a.Txn, a.Database.ID)
	if d == nil && err == nil {
		err = sqlerr.New(sqlerr.InvalidCatalogName, "the database has been dropped")
	}
	return d, err
}
