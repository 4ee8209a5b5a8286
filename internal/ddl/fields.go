package ddl

import (
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// editable returns a copy whose lists and indexes may be changed. The catalog shares the
// original, and the copy shares the lists inside those, which must be replaced whole.
func editable(relation *schema.Relation) *schema.Relation {
	c := *relation
	c.Columns, c.Checks, c.OrderBy = slices.Clone(c.Columns), slices.Clone(c.Checks), slices.Clone(c.OrderBy)
	c.Distribution.Columns = slices.Clone(c.Distribution.Columns)
	c.Indexes, c.DeclaredKeys, c.ForeignKeys = slices.Clone(c.Indexes), slices.Clone(c.DeclaredKeys), slices.Clone(c.ForeignKeys)
	c.ReferencedBy, c.JoinIndexes = slices.Clone(c.ReferencedBy), slices.Clone(c.JoinIndexes)
	if c.Primary != nil {
		c.Primary = new(*c.Primary)
	}
	if c.RowDigests != nil {
		c.RowDigests = new(*c.RowDigests)
	}
	return &c
}

// findColumn returns the place of a column.
func findColumn(relation *schema.Relation, name ast.Ident) (int, *sqlerr.Error) {
	i := relation.IndexOf(name.Name)
	if i < 0 {
		return 0, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name.Name, relation.Name).
			At(name.Position())
	}
	return i, nil
}

func columnName(table *schema.Relation, field schema.FieldID) string {
	return table.Columns[table.IndexOfField(field)].Name
}

func columnNames(table *schema.Relation, fields []schema.FieldID) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = columnName(table, field)
	}
	return names
}

func subset(some, all []schema.FieldID) bool {
	return !slices.ContainsFunc(some, func(field schema.FieldID) bool { return !slices.Contains(all, field) })
}

func sameSet(a, b []schema.FieldID) bool { return subset(a, b) && subset(b, a) }

func parseStored(e *schema.Expression) (ast.Expr, error) { return parser.ParseExpr(e.SQL) }

func expressionUses(e *schema.Expression, field schema.FieldID) bool {
	return slices.Contains(slices.Collect(maps.Values(e.Columns)), field)
}

// renumbering gives some fields other ids. Its methods return copies.
type renumbering map[schema.FieldID]schema.FieldID

func (n renumbering) field(id schema.FieldID) schema.FieldID {
	if to, ok := n[id]; ok {
		return to
	}
	return id
}

func (n renumbering) fields(ids []schema.FieldID) (result []schema.FieldID) {
	for _, id := range ids {
		result = append(result, n.field(id))
	}
	return result
}

func (n renumbering) expression(e *schema.Expression) *schema.Expression {
	if e == nil {
		return nil
	}
	columns := make(map[string]schema.FieldID, len(e.Columns))
	for name, id := range e.Columns {
		columns[name] = n.field(id)
	}
	return &schema.Expression{SQL: e.SQL, Columns: columns}
}

func (n renumbering) index(index schema.Index) schema.Index {
	index.Keys, index.Include, index.Where = slices.Clone(index.Keys), n.fields(index.Include), n.expression(index.Where)
	for i, key := range index.Keys {
		index.Keys[i].Column, index.Keys[i].Expression = n.field(key.Column), n.expression(key.Expression)
	}
	return index
}
