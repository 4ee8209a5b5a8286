package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func isGenerated(c schema.Column) bool { return c.Generated != nil }

// Generation binds a new generated column's expression, and returns the columns that it names and its type.
func (b *Binder) Generation(e ast.Expr, t *schema.Relation) (_ map[string]schema.FieldID, _ types.Type, err error) {
	defer catch(&err)
	columns, of := b.immutable(e, t, false, "a generated column")
	return columns, of, nil
}

// generated returns, by place, the values of t's generated columns for a row. If some
// places are given as assigned, it leaves out the columns that those cannot change.
func (b *Binder) generated(t *schema.Relation, row []*plan.Column, assigned []int) []plan.Expr {
	values := make([]plan.Expr, len(t.Columns))
	for i, c := range t.Columns {
		if !isGenerated(c) {
			continue
		}
		value := b.stored(b.storedExpression(*c.Generated, t, row), c, nil)
		if assigned == nil || (effect{assigned: assigned}).assigns(append(plan.PlacesRead(row, value), i)) {
			values[i] = value
		}
	}
	return values
}

// generate completes a change's new row.
func (b *Binder) generate(c *change) {
	if c.action == plan.Delete || !slices.ContainsFunc(c.table.Columns, isGenerated) {
		return
	}
	// Each value gets a column of its own, so that one which is volatile is computed once.
	given := b.extend(c.input)
	row := make([]*plan.Column, len(c.row))
	for i, value := range c.row {
		row[i] = given.add(c.table.Columns[i].Name, value)
	}
	var assigned []int
	if c.action == plan.Update {
		assigned = c.assigned
	}
	c.input, c.row = given.node(), asExprs(row)
	for i, value := range b.generated(c.table, row, assigned) {
		if value != nil {
			if c.row[i] = value; c.assigned != nil && !slices.Contains(c.assigned, i) {
				c.assigned = append(c.assigned, i)
			}
		}
	}
}

// regenerate completes, in place, the row that DO UPDATE makes of an existing one.
func (b *Binder) regenerate(c *change, existing []*plan.Column, row []plan.Expr, at ast.Node) {
	updated := func(e plan.Expr) plan.Expr {
		column, _ := e.(*plan.Column)
		place := slices.Index(existing, column)
		if place < 0 {
			return nil
		} else if plan.Contains(row[place], plan.IsVolatile) || plan.Contains(row[place], plan.IsSubquery) {
			panic(unsupported(at, "a volatile value or a subquery in DO UPDATE, for a column that a generated one reads,").hint("Give it through excluded."))
		}
		return row[place]
	}
	for i, value := range b.generated(c.table, existing, c.assigned) {
		if value != nil {
			if row[i] = plan.Replace(value, updated); !slices.Contains(c.assigned, i) {
				c.assigned = append(c.assigned, i)
			}
		}
	}
}

// copiedPlaces is [Binder.places] for COPY FROM, which gives no value to a generated column.
func (b *Binder) copiedPlaces(t *schema.Relation, columns []ast.Ident) []int {
	for _, name := range columns {
		if isGenerated(t.Columns[b.placeOf(t, name)]) {
			panic(errorAt(name, sqlerr.InvalidColumnReference, "column %q is generated, so COPY cannot give it a value", name.Name))
		}
	}
	return slices.DeleteFunc(b.places(t, columns), func(place int) bool { return isGenerated(t.Columns[place]) })
}
