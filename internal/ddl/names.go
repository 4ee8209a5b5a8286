package ddl

import (
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

func isSystemSchema(name string) bool { return name == "pg_catalog" || name == "information_schema" }

func kindOf(relation *schema.Relation) ast.ObjectKind {
	switch {
	case relation.View != nil:
		return ast.ViewObject
	case relation.Sequence != nil:
		return ast.SequenceObject
	case relation.Macro != nil:
		return ast.MacroObject
	case relation.JoinIndex != nil:
		return ast.JoinIndexObject
	case relation.IndexOn != 0:
		return ast.IndexObject
	}
	return ast.TableObject
}

func dotted(name ast.Name) string { return strings.Join(name.Parts, ".") }

func wrongKind(name ast.Name, want ast.ObjectKind) *sqlerr.Error {
	article := "a"
	if want == ast.IndexObject {
		article = "an"
	}
	return sqlerr.New(sqlerr.WrongObjectType, "%q is not %s %s", name.Last(), article, want).At(name.Position())
}

func noSchema(name string, place ast.Node) *sqlerr.Error {
	if isSystemSchema(name) {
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
	return nil, r.skipIf(ifExists && !isSystemSchema(name), noSchema(name, place))
}

// find does the same for a relation. The noun is what a message calls it.
func (r *run) find(name ast.Name, noun string, ifExists bool) (*schema.Relation, error) {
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
	return nil, r.skipIf(ifExists, sqlerr.New(code, "%s %q does not exist", noun, dotted(name)).At(name.Position()))
}

// lockTable finds a table and locks it exclusively.
func (r *run) lockTable(name ast.Name) (*schema.Relation, error) {
	table, err := r.find(name, "relation", false)
	if err != nil {
		return nil, err
	}
	if !table.IsTable() {
		return nil, wrongKind(name, ast.TableObject)
	}
	return table, r.lock(table, txn.Exclusive)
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

// homeFor returns the schema in which a new relation of that name belongs.
func (r *run) homeFor(name ast.Name, temporary bool) (*catalog.Schema, error) {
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
	if r.scope == nil {
		return string(kindOf(relation)) + " " + name
	}
	if found, _ := r.scope.Find([]string{relation.Name}); found == nil || found.ID != relation.ID {
		if home, _ := r.Catalog.SchemaByID(r.tx, relation.Schema); home != nil {
			name = parser.QuoteIdent(home.Name) + "." + name
		}
	}
	return string(kindOf(relation)) + " " + name
}
