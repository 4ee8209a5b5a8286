package ddl

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// needOneCollation refuses a foreign key whose two sides would disagree on which rows have a key.
func needOneCollation(key schema.ForeignKey, child, parent schema.Column) error {
	if key.NotEnforced || child.Type.Collation == parent.Type.Collation {
		return nil
	}
	return sqlerr.New(sqlerr.CollationMismatch, "foreign key %q joins columns of different collations", key.Name).
		WithDetail("Column %q has collation %s, and column %q has %s.", child.Name, child.Type.Collation, parent.Name, parent.Type.Collation).
		WithHint("Give both the same COLLATE or CASESPECIFIC.")
}

// allowRecollation refuses another collation for a column on either side of a foreign key.
func (a *alteration) allowRecollation(column schema.Column, to types.Type) error {
	if column.Type.Collation == to.Collation {
		return nil
	}
	references, err := a.referencesTo(a.draft)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(a.draft.ForeignKeys, func(key schema.ForeignKey) bool { return !key.NotEnforced && slices.Contains(key.Columns, column.ID) }) ||
		slices.ContainsFunc(references, func(r reference) bool { return !r.key.NotEnforced && slices.Contains(r.key.ParentColumns, column.ID) }) {
		return sqlerr.New(sqlerr.CollationMismatch, "cannot change the collation of column %q, which a foreign key uses", column.Name).
			WithHint("Keep it with COLLATE %s, or drop the foreign key first.", parser.QuoteIdent(column.Type.Collation.String()))
	}
	return nil
}

// checkKeyCollation refuses a COLLATE after an index's key that is not the key's own.
func checkKeyCollation(key ast.IndexKey, t types.Type) error {
	if stated, _ := types.CollationNamed(key.Collation); key.Collation == "" || stated == t.Collation {
		return nil
	}
	return sqlerr.Unsupported("another collation after the key of an index").
		WithHint("Put it inside parentheses, as in ((name COLLATE %s)).", parser.QuoteIdent(key.Collation)).At(key.Position())
}
