package operator

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Table is some rows that a function's SQL can read any number of times. They are computed once.
type Table struct {
	SQL     string // Its generated name.
	Columns []Column

	// The rest is set for an input. A key that is not a plain column is one more, which SQL can read but Columns lacks.
	Role        string
	PartitionBy []Column
	OrderBy     []Order
}

// Column is a column of a table.
type Column struct {
	Name string
	Type types.Type
	SQL  string // Its generated name, which no other column of the call has.
}

// Order is a key of ORDER BY.
type Order struct {
	Column
	Descending, NullsFirst bool
}

func (t *Table) String() string { return t.SQL }

func (c Column) String() string { return c.SQL }

// Find returns the column of a name. Letter case counts only where it tells columns apart.
func (t *Table) Find(name string) (_ Column, found bool) {
	at := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if at < 0 {
		at = slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	}
	if at < 0 {
		return Column{}, false
	}
	return t.Columns[at], true
}

// Ref returns t as an entry of FROM in which its columns have their own names, for [Call.Bind].
func (t *Table) Ref(at ast.Pos, alias string) *ast.TableRef {
	ref := &ast.TableRef{Name: ast.Name{Pos: at, Parts: []string{t.SQL}}, Alias: ast.Alias{Name: alias}}
	for _, c := range t.Columns {
		ref.Alias.Columns = append(ref.Alias.Columns, ast.Ident{Pos: at, Name: c.Name})
	}
	return ref
}

// IsNumeric reports whether the column holds numbers.
func (c Column) IsNumeric() bool {
	return c.Type.IsInteger() || c.Type.IsFloat() || c.Type.Is(types.Numeric)
}

// Float returns SQL for the column as double precision.
func (c Column) Float() string { return c.SQL + "::float8" }

// As returns an item of a select list that computes a column of this one's name.
func (c Column) As(sql string) string { return sql + " AS " + Name(c.Name) }

// Item returns an item of a select list that passes the column on.
func (c Column) Item() string { return c.As(c.SQL) }

// Each returns the SQL that is made of each of some things.
func Each[T any](things []T, sql func(T) string) []string {
	items := make([]string, len(things))
	for i, thing := range things {
		items[i] = sql(thing)
	}
	return items
}

// Items returns the items of a select list that pass columns on.
func Items(columns []Column) []string { return Each(columns, Column.Item) }

// List joins lists of SQL with commas.
func List(lists ...[]string) string { return strings.Join(slices.Concat(lists...), ", ") }

// Name returns a name in quotes.
func Name(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal returns a string in quotes.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Float returns a constant of double precision.
func Float(x float64) string { return "'" + strconv.FormatFloat(x, 'g', -1, 64) + "'::float8" }

// Cast returns SQL that converts a value, and gives it the type's collation.
func Cast(sql string, t types.Type) string {
	if t.IsCollated() {
		return "(CAST(" + sql + " AS " + t.Collated(types.Bytewise).String() + ") COLLATE " + Name(t.Collation.String()) + ")"
	}
	return "CAST(" + sql + " AS " + t.String() + ")"
}
