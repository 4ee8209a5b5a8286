package ddl

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

// MaxColumns is how many columns a table or view may have.
const MaxColumns = 1600

var errNoColumns = sqlerr.Unsupported("a table without columns")

func (r *run) createTable(s *ast.CreateTable) (tag string, err error) {
	tag = "CREATE TABLE"
	if s.Query != nil {
		tag = "CREATE TABLE AS"
	}
	home, err := r.homeFor(s.Name, s.Temporary)
	if err != nil {
		return "", err
	}
	if s.OnCommit != "" && !home.Temporary {
		return "", sqlerr.New(sqlerr.InvalidTableDefinition, "ON COMMIT is only for temporary tables").At(s.Name.Position())
	}
	if old, err := r.Catalog.Relation(r.tx, home.ID, s.Name.Last()); err != nil {
		return "", err
	} else if old != nil {
		return tag, r.skipIf(s.IfNotExists, relationExists(old.Name, s.Name))
	}
	table := &schema.Relation{Schema: home.ID, Name: s.Name.Last(), Temporary: home.Temporary}
	if err := r.defineTable(table, s); err != nil {
		return "", err
	}
	if s.Query == nil || s.NoData {
		err = r.storeTable(table)
	} else {
		var rows int64
		table, rows, err = r.storeFilledTable(table, s.Query)
		tag = fmt.Sprintf("SELECT %d", rows)
	}
	if err == nil && (s.OnCommit == deleteRows || s.OnCommit == dropTable) {
		r.session.OnCommit(table.ID, s.OnCommit)
	}
	return tag, err
}

func (r *run) storeTable(table *schema.Relation) error {
	if err := r.Catalog.CreateRelation(r.ctx, r.tx, table); err != nil {
		return err
	}
	return r.Tables.Create(r.ctx, r.tx, table)
}

// storeFilledTable makes a table from a query. If the table's name already means something on the
// search path, it is filled under another, so that CREATE TEMP TABLE t AS TABLE t reads the old t.
func (r *run) storeFilledTable(table *schema.Relation, query *ast.Query) (_ *schema.Relation, rows int64, err error) {
	name := table.Name
	shadowed, err := r.scope.Find([]string{name})
	if err != nil {
		return nil, 0, err
	}
	if shadowed != nil {
		table.Name = fmt.Sprintf("%s (new in transaction %d)", name, r.tx.ID())
	}
	if err := r.storeTable(table); err != nil {
		return nil, 0, err
	}
	if rows, err = r.session.Fill(r.ctx, table, query); err != nil || shadowed == nil {
		return table, rows, err
	}
	table = editable(table)
	table.Name = name
	return table, rows, r.save(table)
}

func (r *run) defineTable(table *schema.Relation, s *ast.CreateTable) error {
	if err := checkStorage(s); err != nil {
		return err
	}
	table.Retention = defaultRetention(table)
	if err := applyOptions(table, s.Options, false); err != nil {
		return err
	}
	if s.Like != nil {
		if err := r.copyDefinition(table, s.Like); err != nil {
			return err
		}
	}
	if s.Query != nil {
		columns, err := r.session.Describe(r.ctx, s.Query)
		if err != nil {
			return err
		}
		if err := addQueryColumns(table, columns, s.QueryColumns, s.Name); err != nil {
			return err
		}
	}
	for _, def := range s.Columns {
		if err := r.defineColumn(table, def); err != nil {
			return err
		}
	}
	if len(table.Columns) == 0 {
		return errNoColumns.At(s.Name.Position())
	}
	for _, def := range s.Checks {
		if err := r.defineCheck(table, def); err != nil {
			return err
		}
	}
	return defineLayout(table, s)
}

func addColumn(relation *schema.Relation, column schema.Column, place ast.Node) error {
	if relation.IndexOf(column.Name) >= 0 {
		return sqlerr.New(sqlerr.DuplicateColumn, "column %q is given more than once", column.Name).At(place.Position())
	}
	if len(relation.Columns) >= MaxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "a %s can have at most %d columns", kindOf(relation), MaxColumns).At(place.Position())
	}
	relation.AddColumn(column)
	return nil
}

// addQueryColumns gives a relation a query's columns, of which the first are renamed.
func addQueryColumns(relation *schema.Relation, columns []schema.Column, names []ast.Ident, place ast.Node) error {
	if len(names) > len(columns) {
		return sqlerr.New(sqlerr.SyntaxError, "more column names are given than the %d that the query has", len(columns)).
			At(names[len(columns)].Position())
	}
	for i, c := range columns {
		column, place := schema.Column{Name: c.Name, Type: c.Type}, place
		if i < len(names) {
			column.Name, place = names[i].Name, names[i]
		}
		if column.Type.Kind == types.Unknown {
			column.Type.Kind = types.Text
		}
		if err := addColumn(relation, column, place); err != nil {
			return err
		}
	}
	return nil
}

var serialTypes = []string{"smallserial", "serial", "bigserial", "serial2", "serial4", "serial8"}

func (r *run) columnType(name ast.TypeName) (types.Type, error) {
	if slices.Contains(serialTypes, name.Name) {
		return types.Type{}, sqlerr.Unsupported("a column of type %s", name.Name).At(name.Position())
	}
	t, err := r.session.Type(name)
	if err == nil && t.Kind == types.Unknown {
		err = sqlerr.New(sqlerr.InvalidTableDefinition, "a column cannot have type unknown")
	}
	return t, at(name, err)
}

func (r *run) defineColumn(table *schema.Relation, def ast.ColumnDef) (err error) {
	column := schema.Column{Name: def.Name.Name, NotNull: def.NotNull}
	if column.Type, err = r.columnType(def.Type); err != nil {
		return err
	}
	if err := r.setDefault(&column, def.Default); err != nil {
		return err
	}
	return addColumn(table, column, def.Name)
}

// setDefault sets a column's default. Nil and NULL both leave it with none.
func (r *run) setDefault(column *schema.Column, value *ast.StoredExpr) error {
	column.Default = ""
	if value == nil {
		return nil
	}
	if literal, ok := value.Expr.(*ast.Literal); ok && literal.Kind == ast.NullLiteral {
		return nil
	}
	column.Default = value.Text
	return r.session.BindDefault(value.Expr, column.Type)
}

// copyDefinition gives an empty table the columns of another relation.
func (r *run) copyDefinition(table *schema.Relation, like *ast.LikeTable) error {
	source, err := r.find(like.Name, "relation", false)
	if err != nil {
		return err
	}
	if err := r.lock(source, txn.Shared); err != nil {
		return err
	}
	for _, column := range source.Columns {
		if !like.Defaults {
			column.Default = ""
		}
		table.AddColumn(column)
	}
	if !like.Constraints {
		return nil
	}
	for _, check := range source.Checks {
		check.Columns = maps.Clone(check.Columns)
		for name, id := range check.Columns {
			check.Columns[name] = table.Columns[source.IndexOfField(id)].ID
		}
		table.Checks = append(table.Checks, check)
	}
	return nil
}
