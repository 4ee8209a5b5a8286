package ddl

import (
	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
)

// emptySchema drops all that a schema holds, unless something outside is tied to any of it.
func (r *run) emptySchema(s *ast.EmptySchema) error {
	home, err := r.findPermanentSchema(s.Name, false)
	if err != nil {
		return err
	}
	all, err := r.lockSchemas([]*catalog.Schema{home})
	if err != nil {
		return err
	}
	members := 0 // They come first.
	for members < len(all) && all[members].Schema == home.ID {
		members++
	}
	if err := r.allowDrop(false, "what schema "+parser.QuoteIdent(home.Name)+" holds", all, members); err != nil {
		return err
	}
	return r.dropRelations(all)
}

// controlAccess runs a statement about roles or privileges. In Teradata a user is a namespace too.
func (r *run) controlAccess(statement ast.AccessControl) (tag string, err error) {
	if s, ok := statement.(*ast.DropRole); ok && s.WithSchema {
		for _, name := range s.Names {
			if err := r.dropOwnSchema(name); err != nil {
				return "", err
			}
		}
	}
	tag, err = r.access().Run(statement)
	if s, ok := statement.(*ast.DefineRole); ok && s.WithSchema && err == nil {
		err = r.createSchema(&ast.CreateSchema{Pos: s.Pos, Name: s.Name.Ident, Owner: &s.Name, Open: true})
	}
	return tag, err
}

// dropOwnSchema drops the schema that has a user's name and that the user owns, if there is one. It must be empty.
func (r *run) dropOwnSchema(name ast.RoleName) error {
	user, err := r.Catalog.Role(r.tx, name.Name)
	if user == nil {
		return err
	}
	home, err := r.scope.Schema(name.Name)
	if home == nil || home.Owner != user.ID {
		return err
	}
	return r.drop(&ast.Drop{Pos: name.Pos, Kind: ast.SchemaObject, Names: []ast.Name{{Pos: name.Pos, Parts: []string{name.Name}}}})
}
