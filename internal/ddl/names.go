package ddl

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

func kindOf(relation *schema.Relation) ast.ObjectKind { return ast.ObjectKind(relation.Kind()) }

func dotted(name ast.Name) string { return strings.Join(name.Parts, ".") }

func wrongKind(name ast.Name, want ast.ObjectKind) *sqlerr.Error {
	article := "a"
	if want == ast.IndexObject || want == ast.AuthorizationObject {
		article = "an"
	}
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not %s %s", name.Last(), article, want).At(name.Position())
}

func noSchema(name string, place ast.Node) *sqlerr.Error {
	if catalog.IsSystemSchema(name) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "the system schema %q cannot be changed", name).At(place.Position())
	}
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name).At(place.Position())
}

func relationExists(name string, place ast.Node) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name).At(place.Position())
}

// findSchema returns a schema. If it is missing and that is allowed, it returns nil and gives notice.
func (r *run) findSchema(name string, place ast.Node, ifExists bool) (*catalog.Schema, error) {
	found, err := r.scope.Schema(name)
	if found != nil || err != nil {
		return found, at(place, err)
	}
	return nil, r.skipIf(ifExists && !catalog.IsSystemSchema(name), noSchema(name, place))
}

// find does the same for a relation, which the role must own. The noun is what a message calls it.
func (r *run) find(name ast.Name, noun string, ifExists bool) (*schema.Relation, error) {
	found, err := r.findAny(name, noun, ifExists)
	if found == nil {
		return nil, err
	}
	if err := r.needOwner(found); err != nil {
		return nil, at(name, err)
	}
	return found, nil
}

// findUsing returns a relation on some column of which the role holds a privilege.
func (r *run) findUsing(name ast.Name, privilege schema.Privileges) (*schema.Relation, error) {
	found, err := r.findAny(name, "relation", false)
	if err == nil && !found.System && !r.scope.Rights.HasOnAnyColumn(found.Guard, privilege) {
		return nil, at(name, found.Denied(privilege))
	}
	return found, err
}

// findAny asks for no right to the relation.
func (r *run) findAny(name ast.Name, noun string, ifExists bool) (*schema.Relation, error) {
	if name.Signature != nil {
		return r.findFunction(name, ifExists)
	}
	found, err := r.scope.Find(name.Parts)
	if found != nil || err != nil {
		return found, at(name, err)
	}
	if qualifier, _, _ := r.scope.Split(name.Parts); qualifier != "" && qualifier != catalog.TempSchemaAlias {
		if home, err := r.findSchema(qualifier, name, ifExists); home == nil {
			return nil, err
		}
	}
	code := sqlerr.UndefinedTable
	if noun == string(ast.IndexObject) {
		code = sqlerr.UndefinedObject
	}
	missing := sqlerr.New(code, "%s %q does not exist", noun, dotted(name)).At(name.Position())
	if noun == string(ast.MacroObject) {
		missing.Cause = sqlerr.NoMacro
	}
	return nil, r.skipIf(ifExists, missing)
}

// lockTable finds a table that the role owns, and locks it exclusively.
func (r *run) lockTable(name ast.Name) (*schema.Relation, error) {
	table, err := r.find(name, "relation", false)
	if err != nil {
		return nil, err
	}
	return table, r.lockAsTable(table, name)
}

// lockTableUsing is content with a privilege.
func (r *run) lockTableUsing(name ast.Name, privilege schema.Privileges) (*schema.Relation, error) {
	table, err := r.findUsing(name, privilege)
	if err != nil {
		return nil, err
	}
	return table, r.lockAsTable(table, name)
}

func (r *run) lockAsTable(table *schema.Relation, name ast.Name) error {
	if !table.IsTable() {
		return wrongKind(name, ast.TableObject)
	}
	return r.lock(table, txn.Exclusive)
}

// lockByID locks a relation exclusively, and returns it, or nil if this transaction has dropped it.
func (r *run) lockByID(id schema.ID) (*schema.Relation, error) {
	if err := r.Catalog.LockRelation(r.ctx, r.tx, id, txn.Exclusive); err != nil {
		return nil, err
	}
	return r.Catalog.RelationByID(r.tx, id)
}

func (r *run) lock(relation *schema.Relation, mode txn.LockMode) error {
	return r.Catalog.LockRelation(r.ctx, r.tx, relation.ID, mode)
}

// homeFor returns the schema in which a new relation of that name belongs, if the role may put one there.
func (r *run) homeFor(name ast.Name, temporary bool) (*catalog.Schema, error) {
	home, err := r.schemaFor(name, temporary)
	if err != nil {
		return nil, err
	}
	return home, at(name, r.needCreate(home))
}

func (r *run) schemaFor(name ast.Name, temporary bool) (*catalog.Schema, error) {
	qualifier, _, err := r.scope.Split(name.Parts)
	if err != nil {
		return nil, at(name, err)
	}
	if path := r.scope.SearchPath; qualifier == "" && (temporary || len(path) > 0 && path[0] == catalog.TempSchemaAlias) {
		qualifier = catalog.TempSchemaAlias
	}
	switch {
	case r.isTemporarySchema(qualifier):
		return r.temporarySchema()
	case qualifier == "":
		home, err := r.scope.CurrentSchema()
		if home == nil && err == nil {
			err = sqlerr.New(sqlerr.InvalidSchemaName, "no schema has been selected to create in").
				WithHint("Qualify the name, or put a schema that exists on search_path.").At(name.Position())
		}
		return home, err
	}
	home, err := r.findSchema(qualifier, name, false)
	if err == nil && temporary {
		err = sqlerr.New(sqlerr.InvalidTableDefinition, "a temporary relation cannot be made in the permanent schema %q", qualifier).
			At(name.Position())
	}
	return home, err
}

// describe names a relation for a message, with its schema if the search path does not lead to it.
func (r *run) describe(relation *schema.Relation) string {
	name := parser.QuoteIdent(relation.Name)
	if f := relation.Function; f != nil {
		name = parser.QuoteIdent(f.Name) + strings.TrimPrefix(relation.Name, f.Name)
	}
	if r.scope != nil && !r.scope.Rights.Sees(relation) && relation.IndexOn == 0 {
		return "another role's " + relation.Kind()
	}
	if r.scope != nil && !r.onPath(relation) {
		if home, _ := r.Catalog.SchemaByID(r.tx, relation.Schema); home != nil {
			name = parser.QuoteIdent(home.Name) + "." + name
		}
	}
	return string(kindOf(relation)) + " " + name
}

func (r *run) onPath(relation *schema.Relation) bool {
	if relation.Function != nil {
		found, _ := r.scope.Functions([]string{relation.Function.Name})
		return slices.ContainsFunc(found, func(f *schema.Relation) bool { return f.ID == relation.ID })
	}
	found, _ := r.scope.Find([]string{relation.Name})
	return found != nil && found.ID == relation.ID
}
