package access

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// This file has Teradata's grants, in which a privilege on a database is on all that it holds, now and later.

// Opened returns the guard of a schema that everyone may enter.
func Opened(g schema.Guard) schema.Guard {
	g.Grants = given(g.Grants, schema.Grant{Grantee: schema.Public, Grantor: g.Owner, Privileges: schema.Usage})
	return g
}

// meaning is one of our privileges, and the kind of object in a schema that it is on.
type meaning struct{ name, kind string }

var (
	creation = []meaning{{"CREATE", Schemas}}

	teradataPrivileges = map[string][]meaning{
		"SELECT": {{"SELECT", Tables}}, "INSERT": {{"INSERT", Tables}}, "UPDATE": {{"UPDATE", Tables}}, "DELETE": {{"DELETE", Tables}},
		"REFERENCES": {{"REFERENCES", Tables}}, "EXECUTE": {{"EXECUTE", Macros}},
		"EXECUTE PROCEDURE": {{"EXECUTE", Functions}}, "EXECUTE FUNCTION": {{"EXECUTE", Functions}},
		"CREATE TABLE": creation, "CREATE VIEW": creation, "CREATE MACRO": creation, "CREATE PROCEDURE": creation, "CREATE FUNCTION": creation,
		"TABLE": creation, "VIEW": creation, "MACRO": creation, "PROCEDURE": creation, "FUNCTION": creation,
		"ALL": {{"ALL", Schemas}, {"ALL", Tables}, {"ALL", Macros}, {"ALL", Functions}},
	}
	// ownersOnly start the names of the privileges that cannot be given to anyone but by ownership.
	ownersOnly = []string{"CREATE ", "DROP ", "ALTER ", "INDEX", "STATISTICS", "SHOW", "DUMP", "RESTORE", "CHECKPOINT", "TRIGGER"}
)

// OnlyOwnersHave reports whether a privilege of Teradata's is one that cannot be granted.
func OnlyOwnersHave(privilege string) bool {
	return teradataPrivileges[privilege] == nil && slices.ContainsFunc(ownersOnly, func(start string) bool { return strings.HasPrefix(privilege, start) })
}

// inTeradata runs a statement whose objects may be schemas.
func (g *granting) inTeradata(name ast.Name) error {
	var home *catalog.Schema
	if len(name.Parts) == 1 && g.Kind == "" {
		var err error
		if home, err = g.Schema(name.Last()); err != nil {
			return err
		}
	}
	for _, privilege := range g.Privileges.Privileges {
		meanings := teradataPrivileges[privilege.Name]
		switch {
		case OnlyOwnersHave(privilege.Name):
			code := choose(g.Revoke, sqlerr.WarningPrivilegeNotRevoked, sqlerr.WarningPrivilegeNotGranted)
			g.Notify(sqlerr.New(code, "only an object's owner has the privilege %s", privilege.Name).WithHint("Let a role own the object, and grant that role."))
		case home == nil:
			kind, name := g.Kind, name
			if meanings != nil {
				if privilege.Name = meanings[0].name; kind == "" && meanings[0].kind == Functions {
					kind, name.Signature = ast.RoutineObject, &ast.Signature{}
				}
			}
			if err := g.narrowed(privilege, kind).onRelation(name); err != nil {
				return err
			}
		case meanings == nil || privilege.Columns != nil:
			return sqlerr.New(sqlerr.InvalidGrantOperation, "a database has no such privilege %s", privilege.Name).At(privilege.Position())
		default:
			if err := g.throughout(home, name, privilege, meanings); err != nil {
				return err
			}
		}
	}
	return nil
}

// narrowed returns the statement with one privilege, on one kind of object.
func (g *granting) narrowed(privilege ast.Privilege, kind ast.ObjectKind) *granting {
	s := *g.Grant
	s.Privileges.Privileges, s.Kind, s.Routines = []ast.Privilege{privilege}, kind, ast.RoutineObject
	return &granting{Statement: g.Statement, Grant: &s, grantees: g.grantees}
}

func (g *granting) throughout(home *catalog.Schema, name ast.Name, privilege ast.Privilege, meanings []meaning) (err error) {
	if !g.Revoke && !slices.ContainsFunc(home.Grants, func(x schema.Grant) bool { return x.Grantee == schema.Public && x.Privileges&schema.Usage != 0 }) {
		err = g.narrowed(ast.Privilege{Ident: ast.Ident{Pos: privilege.Pos, Name: "USAGE"}}, ast.SchemaObject).onSchema(name)
	}
	for i := 0; err == nil && i < len(meanings); i++ {
		privilege.Name = meanings[i].name
		one := g.narrowed(privilege, ast.ObjectKind(meanings[i].kind))
		if meanings[i].kind == Schemas {
			err = one.onSchema(name)
		} else if err = one.onEvery(name); err == nil {
			err = one.onLater(home)
		}
	}
	return err
}

// onLater covers what the current role will make in a schema. A superuser speaks for whoever will make something.
func (g *granting) onLater(home *catalog.Schema) error {
	k := defaults{owner: g.Rights.Role, home: home.ID, kind: string(g.Kind), anyOwner: g.Rights.Superuser}
	if k.anyOwner {
		k.owner = schema.FirstUser
	}
	privileges, err := privilegesNamed(g.Privileges.Privileges[0], offeredBy[k.kind], k.kind)
	if err != nil {
		return err
	}
	lists := []defaults{k}
	if k.anyOwner && g.Revoke { // It takes away what the schema's owner has promised too.
		lists = append(lists, defaults{owner: home.Owner, home: home.ID, kind: k.kind})
	}
	return g.editDefaults(lists, schema.Grant{Privileges: privileges}, g.grantees, &g.Privileges)
}
