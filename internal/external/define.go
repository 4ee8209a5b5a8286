package external

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Definer sets the Foreign of a new table, which has the columns that the statement lists, and adds any others.
type Definer func(*Statement, *ast.CreateForeignTable, *schema.Relation) error

// Define has the statement's kind complete a new foreign table.
func (s *Statement) Define(st *ast.CreateForeignTable, table *schema.Relation) error {
	for _, k := range s.Kinds {
		if k.Name == st.Kind && k.Define != nil {
			return k.Define(s, st, table)
		}
	}
	return sqlerr.Unsupported("a foreign table of the kind %q", st.Kind)
}
