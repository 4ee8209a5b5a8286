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
