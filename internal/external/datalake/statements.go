package datalake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/external"
	"github.com/tarn-db/tarn/internal/external/lake"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const maxColumns = 1600

// run is an [external.Runner].
func (v *service) run(s *external.Statement, filler external.Filler, statement ast.Definition) (tag string, err error) {
	switch st := statement.(type) {
	case *ast.DefineDatalake:
		stored, err := find(s, st.Name.Last())
		if err == nil {
			_, err = v.open(s, stored, s.Scope().Rights)
		}
		if st.Alter {
			return "ALTER DATALAKE", err
		}
		return "CREATE DATALAKE", err
	case *ast.DatalakeDatabase:
		c, err := v.begin(s, st.Name)
		if err != nil {
			return "", err
		} else if st.Drop {
			return "DROP DATABASE", c.dropDatabase(st)
		}
		return "CREATE DATABASE", c.createDatabase(st)
	case *ast.CreateTable:
		c, err := v.beginIfInLake(s, st.Name)
		if c != nil {
			return c.createTable(st, filler)
		} else if err == nil && st.DatalakeOnly != 0 {
			err = sqlerr.Unsupported("PARTITIONED BY, SORTED BY or TBLPROPERTIES outside a datalake").
				WithHint("Tarn's own tables take PARTITION BY, ORDER BY and WITH.").At(int(st.DatalakeOnly))
		}
		return "", err
	case *ast.Alter:
		c, err := v.beginIfInLake(s, st.Name)
		if c == nil || st.Kind != ast.TableObject {
			return "", err
		}
		return "ALTER TABLE", c.alterTable(st)
	case *ast.Drop:
		if st.Kind == ast.TableObject {
			return v.drop(s, st)
		}
	}
	return "", nil
}

// change is one statement's change to what a datalake holds.
type change struct {
	*lake.Lake
	ctx    context.Context
	stored *schema.Relation
	name   lake.Name
}

// beginIfInLake returns nil for a name that is not that of a datalake's table.
func (v *service) beginIfInLake(s *external.Statement, name ast.Name) (*change, error) {
	if len(name.Parts) != 3 || name.Parts[0] == s.Scope().Database.Name {
		return nil, nil
	}
	if stored, err := find(s, name.Parts[0]); stored == nil {
		return nil, err
	}
	return v.begin(s, name)
}

func (v *service) begin(s *external.Statement, name ast.Name) (_ *change, err error) {
	c, rights := &change{ctx: s.Ctx, name: lake.Name{Namespace: name.Parts[1], Table: name.Last()}}, s.Scope().Rights
	if c.stored, err = need(s, name.Parts[0], rights, schema.Create); err == nil {
		err = needAlone(s)
	}
	if err == nil {
		c.Lake, err = v.open(s, c.stored, rights)
	}
	if err != nil {
		return nil, sqlerr.Placed(err, name.Position())
	} else if _, single := c.Catalog.(*lake.Single); single {
		return nil, lake.ErrSingle
	}
	return c, nil
}

// skipIf turns an error of one code into a notice, for IF EXISTS and IF NOT EXISTS.
func (c *change) skipIf(skip bool, code sqlerr.Code, err error) error {
	if !skip || !sqlerr.Is(err, code) {
		return err
	}
	c.Statement.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "%v, skipping", err))
	return nil
}

func (c *change) unsupported(statement string) error {
	return sqlerr.Unsupported("%s in a datalake of the format %s", statement, strings.ToUpper(c.Format.Name()))
}

func propertiesOf(list []ast.Property) map[string]string {
	properties := map[string]string{}
	for _, p := range list {
		properties[p.Key] = p.Value
	}
	return properties
}

func (c *change) createDatabase(st *ast.DatalakeDatabase) error {
	name, err := namespace(c.ctx, c.Lake, c.name.Namespace)
	if err == nil {
		err = c.Catalog.CreateNamespace(c.ctx, name, propertiesOf(st.Properties))
	}
	return c.skipIf(st.Conditional, sqlerr.DuplicateDatabase, err)
}

func (c *change) dropDatabase(st *ast.DatalakeDatabase) error {
	name, err := namespace(c.ctx, c.Lake, c.name.Namespace)
	if err == nil {
		err = c.Catalog.DropNamespace(c.ctx, name)
	}
	return c.skipIf(st.Conditional, sqlerr.InvalidSchemaName, err)
}

func (c *change) createTable(st *ast.CreateTable, filler external.Filler) (tag string, err error) {
	maker, ok := c.Format.(lake.Maker)
	if !ok {
		return "", c.unsupported("CREATE TABLE")
	}
	d, err := c.definition(st, filler)
	if err != nil {
		return "", err
	}
	fills, rights := st.Query != nil && !st.NoData, c.Statement.Scope().Rights
	if fills && !rights.Has(c.stored.Guard, schema.Insert) {
		return "", c.stored.Denied(schema.Insert)
	}
	old, name, err := lookUp(c.ctx, c.Lake, c.name)
	if old != nil {
		err = lake.TableExists(name)
	} else if err == nil {
		err = maker.Create(c.ctx, c.Lake, name, d)
	}
	if err != nil || !fills {
		return "CREATE TABLE", c.skipIf(st.IfNotExists, sqlerr.DuplicateTable, err)
	}
	rows, err := filler.Insert(&ast.Insert{Pos: st.Pos, Table: &ast.TableRef{Name: st.Name}, Source: st.Query})
	if err != nil && !lake.IsUnknown(err) {
		undoing, cancel := lake.Settling(c.ctx)
		defer cancel()
		if c.ctx = undoing; c.dropTable(true) != nil {
			c.Statement.Notice(sqlerr.New(sqlerr.Warning, "the empty table %q could not be removed", name.String()))
		}
	}
	return fmt.Sprintf("SELECT %d", rows), err
}

// refuseClauses names the first thing that a statement asks of a table and a datalake cannot give.
func refuseClauses(st *ast.CreateTable) error {
	for _, clause := range []struct {
		name   string
		stated bool
	}{
		{"a temporary table", st.Temporary || st.OnCommit != ""}, {"a materialized view", st.Materialized}, {"LIKE", st.Like != nil && st.Query == nil},
		{"a constraint or an index", len(st.Checks)+len(st.Keys)+len(st.ForeignKeys) > 0}, {"STORAGE or WITH", st.Storage != "" || st.Options != nil},
		{"a distribution of rows", st.Distribution != nil && st.Distribution.Kind != "roundrobin"}, {"RANGE_N, CASE_N or RANGE", st.Partitioning != nil},
		{"a temporal table", len(st.Periods) > 0},
	} {
		if clause.stated {
			return sqlerr.Unsupported("%s in a datalake", clause.name).At(st.Position())
		}
	}
	return nil
}

func (c *change) column(def ast.ColumnDef) (schema.Column, error) {
	if def.Default != nil || def.Identity != nil || def.Generated != nil {
		return schema.Column{}, sqlerr.Unsupported("a default or a generated column in a datalake").At(def.Name.Position())
	}
	if def.Type.Uppercase {
		return schema.Column{}, sqlerr.Unsupported("UPPERCASE in a datalake").At(def.Name.Position())
	} else if def.Type.Collation != "" {
		c.Statement.Notice(sqlerr.New(sqlerr.Warning, "a datalake keeps no collation, so column %q has that of each reader's dialect", def.Name.Name))
	}
	t, err := c.Statement.Type(def.Type)
	return schema.Column{Name: def.Name.Name, Type: t, NotNull: def.NotNull}, err
}

// placeOf finds a column without regard to letter case, as other engines do.
func placeOf(columns []schema.Column, name string) int {
	exact := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == name })
	if exact >= 0 {
		return exact
	}
	return slices.IndexFunc(columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
}

func noColumn(name ast.Ident) error {
	return sqlerr.New(sqlerr.UndefinedColumn, "the table has no column %q", name.Name).At(name.Position())
}

func columnExists(name string) error {
	return sqlerr.New(sqlerr.DuplicateColumn, "the table has more than one column named %q", name)
}

func (c *change) definition(st *ast.CreateTable, filler external.Filler) (_ *lake.Definition, err error) {
	if err := refuseClauses(st); err != nil {
		return nil, err
	}
	if st.Duplicates == ast.DuplicatesRefused { // It may only be the default of Teradata mode.
		c.Statement.Notice(sqlerr.New(sqlerr.Warning, "a table in a datalake is MULTISET, and so may hold duplicate rows"))
	}
	d := &lake.Definition{Properties: propertiesOf(st.Properties)}
	if st.Query != nil {
		if d.Columns, err = filler.Describe(c.ctx, st.Query); err != nil {
			return nil, err
		} else if len(st.QueryColumns) > len(d.Columns) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "the statement names more columns than its query has")
		}
		for i, name := range st.QueryColumns {
			d.Columns[i].Name = name.Name
		}
	}
	for _, def := range st.Columns {
		column, err := c.column(def)
		if err != nil {
			return nil, err
		}
		d.Columns = append(d.Columns, column)
	}
	if len(d.Columns) == 0 || len(d.Columns) > maxColumns {
		return nil, sqlerr.New(sqlerr.TooManyColumns, "a table must have from 1 to %d columns", maxColumns)
	}
	for i, column := range d.Columns {
		if d.Columns[i].ID = schema.FieldID(i + 1); placeOf(d.Columns[:i], column.Name) >= 0 {
			return nil, columnExists(column.Name)
		}
	}
	field := func(name ast.Ident) schema.FieldID {
		at := placeOf(d.Columns, name.Name)
		if at < 0 {
			err = cmp.Or(err, noColumn(name))
		}
		return schema.FieldID(at + 1)
	}
	for _, key := range st.PartitionBy {
		d.PartitionBy = append(d.PartitionBy, schema.PartitionKey{Column: field(key.Column), Transform: key.Transform, Width: key.Width})
	}
	for _, key := range st.OrderBy {
		d.OrderBy = append(d.OrderBy, schema.SortKey{Column: field(key.Column), Descending: key.Descending})
	}
	return d, err
}

func (c *change) find() (*lake.Entry, error) {
	e, _, err := lookUp(c.ctx, c.Lake, c.name)
	if e == nil && err == nil {
		err = noTable(c.stored, c.name)
	}
	return e, err
}

func (c *change) alterTable(st *ast.Alter) error {
	e, err := c.find()
	if err != nil {
		return c.skipIf(st.IfExists, sqlerr.UndefinedTable, err)
	}
	o, err := openTable(c.ctx, c.Lake, e, nil)
	if err != nil {
		return err
	}
	alterer, ok := o.table.(lake.Alterer)
	if !ok {
		return c.unsupported("ALTER TABLE")
	}
	old := o.Definition().Columns
	columns := slices.Clone(old)
	for _, action := range st.Actions {
		if columns, err = c.altered(columns, action); err != nil {
			return sqlerr.Placed(err, st.Position())
		}
	}
	if len(columns) == 0 {
		return sqlerr.Unsupported("a table without columns")
	} else if slices.EqualFunc(old, columns, func(a, b schema.Column) bool { return a.ID == b.ID && a.Name == b.Name }) {
		return nil
	}
	return alterer.Alter(c.ctx, columns)
}

func (c *change) altered(columns []schema.Column, action ast.AlterAction) ([]schema.Column, error) {
	switch a := action.(type) {
	case *ast.AddColumn:
		column, err := c.column(a.Column)
		switch {
		case err != nil:
			return nil, err
		case column.NotNull || len(a.Checks)+len(a.Keys)+len(a.ForeignKeys) > 0:
			return nil, sqlerr.Unsupported("adding a column with NOT NULL or a constraint in a datalake")
		case placeOf(columns, column.Name) >= 0:
			return columns, c.skipIf(a.IfNotExists, sqlerr.DuplicateColumn, columnExists(column.Name))
		}
		return append(columns, column), nil
	case *ast.DropColumn:
		at := placeOf(columns, a.Column.Name)
		if at < 0 {
			return columns, c.skipIf(a.IfExists, sqlerr.UndefinedColumn, noColumn(a.Column))
		}
		return slices.Delete(columns, at, at+1), nil
	case *ast.RenameColumn:
		at, other := placeOf(columns, a.Column.Name), placeOf(columns, a.To.Name)
		if at < 0 {
			return nil, noColumn(a.Column)
		} else if other >= 0 && other != at {
			return nil, columnExists(a.To.Name)
		}
		columns[at].Name = a.To.Name
		return columns, nil
	}
	return nil, sqlerr.Unsupported("an ALTER TABLE in a datalake that does not add, drop or rename a column")
}

func (v *service) drop(s *external.Statement, st *ast.Drop) (tag string, _ error) {
	for _, name := range st.Names {
		c, err := v.beginIfInLake(s, name)
		switch {
		case err != nil:
			return "", err
		case c == nil:
			continue
		case len(st.Names) > 1 || st.Cascade:
			return "", sqlerr.Unsupported("dropping a datalake's table with others, or with CASCADE,").At(name.Position())
		case st.Purge == "":
			return "", sqlerr.New(sqlerr.SyntaxError, "DROP TABLE in a datalake needs PURGE ALL, which deletes its files, or NO PURGE").At(name.Position())
		}
		return "DROP TABLE", c.skipIf(st.IfExists, sqlerr.UndefinedTable, c.dropTable(st.Purge == "purge"))
	}
	if st.Purge != "" {
		return "", sqlerr.Unsupported("PURGE ALL or NO PURGE outside a datalake").At(st.Position())
	}
	return "", nil
}

func (c *change) dropTable(purge bool) error {
	e, err := c.find()
	if err != nil {
		return err
	}
	forget := func() error { return c.Catalog.Forget(c.ctx, e) }
	if !purge {
		return forget()
	}
	table, err := c.Format.Open(c.ctx, c.Lake, e)
	if err != nil {
		return err
	}
	purger, ok := table.(lake.Purger)
	if !ok {
		return c.unsupported("PURGE ALL")
	}
	left, err := purger.Purge(c.ctx, forget)
	if left > 0 {
		c.Statement.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "%d files are outside the table's folder, and were not deleted", left))
	}
	return err
}
