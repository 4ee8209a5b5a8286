package binder

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// namedRelation finds what now has the name that a view recorded, for the role whose rights the view has.
func (b *Binder) namedRelation(source *schema.ViewSource, at ast.Node) *schema.Relation {
	relation, err := b.Catalog.NamesFor(b.rights().Role).Relation(source.Name)
	if check(err, at); relation == nil {
		panic(errorAt(at, sqlerr.UndefinedTable, "a view reads %q, which no longer exists", strings.Join(source.Name, ".")).
			hint("The view works again once a table or view has that name."))
	}
	return relation
}

// recordedPlace returns where a column that a view first saw now is, or -1 if it is gone and the view does without it.
func recordedPlace(relation *schema.Relation, source *schema.ViewSource, c schema.SourceColumn) int {
	if source.Name == nil {
		return relation.IndexOfField(c.ID)
	}
	at := relation.IndexOf(c.Name)
	if at < 0 && c.Used {
		check(sqlerr.New(sqlerr.UndefinedColumn, "a view reads column %q of %q, which no longer has one", c.Name, relation.Name), nil)
	}
	return at
}
