package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// TableColumns returns the columns of a table that is to be made from a query.
func (b *Binder) TableColumns(st *ast.Query) ([]schema.Column, error) {
	q, err := b.Query(st)
	if err != nil {
		return nil, err
	}
	columns := ColumnsOf(q)
	for i, c := range columns {
		if columns[i].Type = roomyType(c.Type); b.Dialect.Teradata() && c.Type.Is(types.Numeric) && c.Type.Form == types.Derived {
			columns[i].Type = types.Decimal(types.MaxPrecision, int(c.Type.Scale), types.Declared) // Its places decide those of a quotient.
		}
	}
	return columns, nil
}

// MaterializedView is [Binder.View] for one that stores its rows.
func (b *Binder) MaterializedView(text string) ([]schema.Column, []schema.ViewSource, error) {
	columns, sources, err := b.View(text)
	for i, c := range columns {
		columns[i].Type = roomyType(c.Type)
	}
	return columns, sources, err
}

// roomyType is the type of a column made from an expression of type t. The digits of a
// computed numeric describe the rows that fill the table, and must not limit later ones.
func roomyType(t types.Type) types.Type {
	if t.Kind != types.Numeric || t.Form == types.Declared {
		return t
	}
	printsAsBare := t.Form == types.Trimmed || t.Scale == 0
	if whole := t.Precision - t.Scale; printsAsBare && t.Scale < types.BareScale && whole <= types.MaxPrecision-types.BareScale {
		t.Scale, t.Form = types.BareScale, types.Trimmed
	}
	t.Precision = types.MaxPrecision
	return t
}
