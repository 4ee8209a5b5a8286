package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// paths binds t's indexes and partitions over row, which starts with a column for each of t's. It is nil if there are none.
func (b *Binder) paths(t *schema.Relation, row []*plan.Column) *plan.Paths {
	indexes := t.AllIndexes()
	if len(indexes) == 0 && t.Partitioning == nil {
		return nil
	}
	paths := &plan.Paths{Row: slices.Clone(row[:len(t.Columns)]), Partitions: b.partitions(t, row)}
	for _, index := range indexes {
		bound := &plan.Index{Index: index, Exprs: make([]plan.Expr, len(index.Keys))}
		for i, key := range index.Keys {
			switch {
			case key.Partition:
				bound.Exprs[i] = paths.Partitions.ID()
			case key.Expression != nil:
				bound.Exprs[i] = b.convert(b.storedExpression(*key.Expression, t, row), key.Type, nil)
			default:
				bound.Exprs[i] = row[t.IndexOfField(key.Column)]
			}
		}
		if index.Where != nil {
			bound.Condition = b.typed(b.storedExpression(*index.Where, t, row), boolType)
		}
		paths.Indexes = append(paths.Indexes, bound)
	}
	return paths
}

// storedExpression binds an expression that the catalog keeps for t, over row. A bare literal is left untyped.
func (b *Binder) storedExpression(e schema.Expression, t *schema.Relation, row []*plan.Column) (bound plan.Expr) {
	fields := make([]field, 0, len(e.Columns))
	for name, id := range e.Columns {
		fields = append(fields, field{name: name, expr: row[t.IndexOfField(id)]})
	}
	s := &scope{names: single(t.Name, fields), clause: "the definition of a table", noSubqueries: true, anyQualifier: true}
	elsewhere(nil, func() { bound = b.expr(storedExpr(e.SQL), s) })
	return bound
}

// rowID returns the column in which a scan gives the id of each row, adding it if it is new.
func (b *Binder) rowID(scan *plan.Scan) *plan.Column {
	if at := slices.Index(scan.Fields, schema.RowIDField); at >= 0 {
		return scan.Columns[at]
	}
	id := b.newColumn("row id", scan.Table.RowIDType())
	scan.Columns, scan.Fields = append(scan.Columns, id), append(scan.Fields, schema.RowIDField)
	return id
}
