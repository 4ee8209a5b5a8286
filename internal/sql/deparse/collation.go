package deparse

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var caseSpecificity = map[types.Collation]string{types.PadSpace: " CASESPECIFIC", types.CaseBlind: " NOT CASESPECIFIC"}

// CaseAttributes prints what follows a string's type to say how it compares, with a blank before it.
func CaseAttributes(t types.Type) string {
	return when(t.Uppercase, " UPPERCASE") + caseSpecificity[t.Collation]
}

// ColumnType prints the type of one of r's columns, with its collation. A bytewise one says so
// if another is collated, since the text is then likely to be run where that is not the default.
func ColumnType(r *schema.Relation, c schema.Column) string {
	exception := c.Type.Collatable() && !c.Type.IsCollated() && slices.ContainsFunc(r.Types(), types.Type.IsCollated)
	if exception || c.Type.Collation == types.PadSpace { // In PostgreSQL's dialect CASESPECIFIC leaves a column bytewise.
		return Type(c.Type) + when(c.Type.Uppercase, " UPPERCASE") + " COLLATE " + Ident(c.Type.Collation.String())
	}
	return Type(c.Type) + CaseAttributes(c.Type)
}
