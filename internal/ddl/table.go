package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// MaxColumns is how many columns a table or view may have.
const MaxColumns = 1600

var errNoColumns = sqlerr.Unsupported("a table without columns")

func (r *run) createTable(s *ast.CreateTable) (tag string, err error) {
	if s.Volatile && len(s.Name.Parts) == 2 && s.Name.Parts[0] == r.scope.Rights.Name {
		s = new(*s)
		s.Name.Parts = s.Name.Parts[1:]
	}
	tag = "CREATE TABLE"
	if s.Materialized {
		tag = "CREATE MATERIALIZED VIEW"
	} else if s.Query != nil {
		tag = "CREATE TABLE AS"
	}
	home, err := r.homeFor(s.Name, s.Temporary)
	if err != nil {
		return "", err
	}
	if s.OnCommit != "" && !home.Temporary && (!s.PerSession || s.OnCommit == dropTable) {
		return "", sqlerr.New(sqlerr.InvalidTableDefinition, "ON COMMIT is only for temporary tables").At(s.Name.Position())
	}
	if old, err := r.Catalog.Relation(r.tx, home.ID, s.Name.Last()); err != nil {
		return "", err
	} else if old != nil {
		return tag, r.skipIf(s.IfNotExists, relationExists(old.Name, s.Name))
	}
	table := &schema.Relation{Schema: home.ID, Name: s.Name.Last(), Temporary: home.Temporary, EmptiedOnCommit: s.OnCommit == deleteRows}
	table.PerSession, table.Volatile, table.ImpliesPrimaryIndex = s.PerSession && !home.Temporary, s.Volatile, s.ImpliesPrimaryIndex
	if table.PerSession && s.Query != nil && !s.NoData {
		return "", sqlerr.Unsupported("a global temporary table WITH DATA").WithHint("Make it WITH NO DATA, and insert the rows.").At(s.Name.Position())
	}
	if s.Materialized {
		table.Materialized = &schema.Materialized{Populated: !s.NoData}
	}
	shadowed, err := r.scope.Find([]string{table.Name})
	if err != nil {
		return "", err
	}
	if err := r.defineTable(table, s); err != nil {
		return "", err
	}
	if s.Query != nil && !s.NoData {
		rows, err := r.fill(table, s.Query, shadowed != nil)
		if err != nil {
			return "", err
		}
		tag = fmt.Sprintf("SELECT %d", rows)
	}
	if table.Temporary && (s.OnCommit == deleteRows || s.OnCommit == dropTable) {
		r.session.OnCommit(table.ID, s.OnCommit)
	}
	return tag, nil
}

// fill gives a new table a query's rows. If the table's name already meant something on the
// search path, it is filled under another, so that CREATE TEMP TABLE t AS TABLE t reads the old t.
func (r *run) fill(table *schema.Relation, query *ast.Query, shadows bool) (rows int64, err error) {
	if table.Materialized != nil {
		return r.session.Refresh(table)
	} else if !shadows {
		return r.session.Fill(r.ctx, table, query)
	}
	aside := editable(table)
	aside.Name = fmt.Sprintf("%s (new in transaction %d)", table.Name, r.tx.ID())
	if err := r.save(aside); err != nil {
		return 0, err
	}
	if rows, err = r.session.Fill(r.ctx, aside, query); err != nil {
		return 0, err
	}
	return rows, r.save(table)
}

// defineTable completes and stores a new table. It enters the catalog as soon as the names
// of what it copies are resolved, since its foreign keys and sequences need its id.
func (r *run) defineTable(table *schema.Relation, s *ast.CreateTable) (err error) {
	if err := r.defineStorage(table, s); err != nil {
		return err
	}
	source, err := r.defineColumns(table, s)
	if err != nil {
		return err
	}
	if err := r.definePeriods(table, source, s); err != nil {
		return err
	}
	if err := defineLayout(table, s); err != nil {
		return err
	}
	if err := r.definePartitioning(table, s.Partitioning); err != nil {
		return err
	}
	if source != nil {
		copyLayout(table, source, s)
	}
	entry := bare(table)
	if err := r.create(entry); err != nil {
		return err
	}
	table.ID, table.Guard, table.Created = entry.ID, entry.Guard, entry.Created
	if source != nil && s.Like.Identity {
		err = r.copyIdentities(table, source)
	}
	for i := 0; err == nil && i < len(s.Columns); i++ {
		err = r.ownSequence(table, s.Columns[i])
	}
	if err != nil {
		return err
	}
	if err := r.defineKeys(table, source, s); err != nil {
		return err
	}
	// To ask for history is to ask for OFS.
	keepsHistory := table.Retention > 0 && slices.ContainsFunc(s.Options, func(o ast.Option) bool { return o.Name == "retention" })
	if !table.StorageStated && !keepsHistory && wantsBFS(table) {
		placeIn(table, true)
	}
	table.NoDuplicates = table.NoDuplicates || refusesDuplicates(s, source)
	arrange(table)
	arrangeDigests(table, nil)
	listSelf(table)
	if err := cmp.Or(r.checkPerSession(table), at(s.Name, checkPeriods(table, nil))); err != nil {
		return err
	}
	return r.furnish(table)
}

// furnish stores the definition of a table that has just entered the catalog, and gives it room for rows.
func (r *run) furnish(table *schema.Relation) error {
	if _, err := r.plant(table); err != nil {
		return err
	}
	if err := r.record(table); err != nil || table.InBFS() {
		return err
	}
	return r.Tables.Create(r.ctx, r.tx, table)
}

func (r *run) defineStorage(table *schema.Relation, s *ast.CreateTable) error {
	table.Retention, table.Distribution.Kind = defaultRetention(table), "roundrobin"
	if s.Storage == "" {
		return r.applyOptions(table, s.Options, false)
	}
	if err := stateStorage(table, s.Storage, s.Name); err != nil {
		return err
	}
	stated := table.InBFS()
	if err := r.applyOptions(table, s.Options, false); err != nil || table.InBFS() == stated {
		return err
	}
	return sqlerr.New(sqlerr.InvalidTableDefinition, "STORAGE and orientation name different stores").At(s.Name.Position())
}

// defineColumns gives a table its columns and checks, and returns the relation that it is LIKE, if any.
func (r *run) defineColumns(table *schema.Relation, s *ast.CreateTable) (source *schema.Relation, err error) {
	switch {
	case s.Like != nil:
		if source, err = r.copyColumns(table, s.Like); err != nil {
			return nil, err
		}
	case s.Materialized:
		if err := r.defineMaterialized(table, s); err != nil {
			return nil, err
		}
	case s.Query != nil:
		columns, err := r.session.Describe(r.ctx, s.Query)
		if err != nil {
			return nil, err
		}
		if err := addQueryColumns(table, columns, s.QueryColumns, s.Name); err != nil {
			return nil, err
		}
		if err := r.describeQueryColumns(table, s.QueryAttributes); err != nil {
			return nil, err
		}
	}
	for _, def := range s.Columns {
		if err := r.defineColumn(table, def); err != nil {
			return nil, err
		}
	}
	if len(table.Columns) == 0 {
		return nil, errNoColumns.At(s.Name.Position())
	}
	if err := r.defineGenerated(table, s.Columns); err != nil {
		return nil, err
	}
	return source, r.defineChecks(table, s, false)
}

// defineChecks gives a new table the checks that have a temporal qualifier, or the others.
func (r *run) defineChecks(table *schema.Relation, s *ast.CreateTable, qualified bool) error {
	for _, def := range s.Checks {
		if qualified != (def.ValidTime != ast.Unqualified) {
			continue
		}
		def.NotValid = false // The table has no rows.
		if err := r.defineCheck(table, def); err != nil {
			return err
		}
	}
	return nil
}

// defineKeys gives a new table its indexes, keys and distribution.
func (r *run) defineKeys(table, source *schema.Relation, s *ast.CreateTable) (err error) {
	for _, def := range distinctKeys(s.Keys) {
		for _, i := range neededNotNull(table, &def) {
			table.Columns[i].NotNull = true
		}
		// Only Teradata puts an index in a table's definition.
		if err := r.defineKey(table, &def, def.Kind != ""); err != nil {
			return err
		}
	}
	if source != nil && s.Like.Indexes {
		err = at(s.Like.Name, r.copyIndexes(table, source))
	}
	if err == nil && s.Distribution != nil {
		err = r.setDistribution(table, s.Distribution)
	}
	for i := 0; err == nil && i < len(s.ForeignKeys); i++ {
		err = r.defineForeignKey(table, &s.ForeignKeys[i])
	}
	return err
}

// distinctKeys puts the primary key first, and leaves out each UNIQUE that repeats a key, as PostgreSQL does.
func distinctKeys(defs []ast.KeyDef) (kept []ast.KeyDef) {
	if i := slices.IndexFunc(defs, func(def ast.KeyDef) bool { return schema.IndexKind(def.Kind) == schema.PrimaryKey }); i > 0 {
		defs = slices.Concat(defs[i:i+1], defs[:i], defs[i+1:])
	}
	for _, def := range defs {
		i := slices.IndexFunc(kept, func(k ast.KeyDef) bool {
			return schema.IndexKind(def.Kind) == schema.UniqueConstraint && k.Kind != "" && len(k.Include)+len(def.Include) == 0 &&
				k.NullsNotDistinct == def.NullsNotDistinct && k.NotEnforced == def.NotEnforced && k.ValidTime == def.ValidTime && k.WithoutOverlaps == def.WithoutOverlaps &&
				slices.EqualFunc(k.Keys, def.Keys, func(a, b ast.IndexKey) bool { return a.Column.Name == b.Column.Name })
		})
		if i < 0 {
			kept = append(kept, def)
		} else if kept[i].Name == "" {
			kept[i].Name = def.Name
		}
	}
	return kept
}

func addColumn(relation *schema.Relation, column schema.Column, place ast.Node) error {
	if relation.IndexOf(column.Name) >= 0 {
		return sqlerr.New(sqlerr.DuplicateColumn, "column %q is given more than once", column.Name).At(place.Position())
	}
	if len(relation.Columns) >= MaxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "a %s can have at most %d columns", kindOf(relation), MaxColumns).At(place.Position())
	}
	if relation.View == nil {
		if err := needStorable(column.Type, place); err != nil {
			return err
		}
	}
	relation.AddColumn(column)
	return nil
}

func needStorable(t types.Type, place ast.Node) error {
	if t.Storable() {
		return nil
	}
	return sqlerr.Unsupported("a stored column of type %s", t.Name()).WithHint("Use text.").At(place.Position())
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

func (r *run) columnType(name ast.TypeName) (types.Type, error) {
	t, err := r.session.Type(name)
	if err == nil && t.Kind == types.Unknown {
		err = sqlerr.New(sqlerr.InvalidTableDefinition, "a column cannot have type unknown")
	}
	return t, at(name, err)
}

func (r *run) defineColumn(table *schema.Relation, def ast.ColumnDef) (err error) {
	column := schema.Column{Name: def.Name.Name, NotNull: def.NotNull, NotNullName: def.NotNullName}
	if def.NotNullName != "" && hasConstraint(table, def.NotNullName) {
		return constraintExists(table, def.NotNullName, def.Name)
	}
	if t, serial := serialType(def.Type); serial {
		column.Type = t
	} else if column.Type, err = r.columnType(def.Type); err != nil {
		return err
	}
	if err := r.setDefault(&column, def.Default); err != nil {
		return err
	}
	if err := setAttributes(&column, def.Attributes); err != nil {
		return at(def.Name, err)
	}
	return addColumn(table, column, def.Name)
}

// setDefault sets a column's default. Nil and NULL both leave it with none.
func (r *run) setDefault(column *schema.Column, value *ast.StoredExpr) error {
	if column.Generated != nil {
		return sqlerr.New(sqlerr.SyntaxError, "column %q is generated, and has no default", column.Name)
	}
	column.Default = ""
	if value == nil {
		return r.pinDefault(column)
	}
	if literal, ok := value.Expr.(*ast.Literal); !ok || literal.Kind != ast.NullLiteral {
		column.Default = r.session.FixMoments(value.Text, nil, column.Type)
	}
	err, unpinned := r.session.BindDefault(value.Expr, column.Type), r.pinDefault(column)
	if unpinned == nil && (sqlerr.Is(err, sqlerr.UndefinedTable) || sqlerr.Is(err, sqlerr.UndefinedFunction)) {
		return nil // What is missing is in the body of a function, and a dump may define it later.
	}
	return cmp.Or(err, unpinned)
}

// defineGenerated gives new columns their expressions, which may read any column that is not itself generated.
func (r *run) defineGenerated(table *schema.Relation, defs []ast.ColumnDef) error {
	defs = slices.DeleteFunc(slices.Clone(defs), func(def ast.ColumnDef) bool { return def.Generated == nil })
	for _, def := range defs {
		column := &table.Columns[table.IndexOf(def.Name.Name)]
		columns, t, err := r.session.BindGenerated(def.Generated.Expr, table)
		if err != nil {
			return err
		}
		if _, err := function.Cast(t, column.Type, function.Assignment); err != nil {
			return sqlerr.New(sqlerr.DatatypeMismatch, "column %q has type %s, but its expression has type %s", column.Name, column.Type, t).
				At(def.Generated.Expr.Position())
		}
		column.Generated = &schema.Expression{SQL: def.Generated.Text, Columns: columns}
	}
	for _, def := range defs {
		for name := range table.Columns[table.IndexOf(def.Name.Name)].Generated.Columns {
			if table.Columns[table.IndexOf(name)].Generated != nil {
				return sqlerr.New(sqlerr.InvalidObjectDefinition, "generated column %q cannot read generated column %q", def.Name.Name, name).At(def.Name.Position())
			}
		}
	}
	return refuseActionsOnGenerated(table)
}

// generatedFrom returns the name of a generated column that reads a field, if there is one.
func generatedFrom(table *schema.Relation, field schema.FieldID) string {
	for _, c := range table.Columns {
		if c.Generated != nil && expressionUses(c.Generated, field) {
			return c.Name
		}
	}
	return ""
}

// refuseActionsOnGenerated refuses a foreign key that would change a row without computing its generated columns again.
func refuseActionsOnGenerated(table *schema.Relation) error {
	for _, key := range table.ForeignKeys {
		sets := key.OnUpdate != "" && key.OnUpdate != "restrict" || strings.HasPrefix(key.OnDelete, "set ")
		if sets && slices.ContainsFunc(key.Columns, func(id schema.FieldID) bool {
			return generatedFrom(table, id) != "" || table.Columns[table.IndexOfField(id)].Generated != nil
		}) {
			return sqlerr.Unsupported("a foreign key whose action sets a generated column, or a column that one reads,")
		}
	}
	return nil
}
