package dbc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

// fieldColumns follow the name of a column or parameter.
const fieldColumns = ` text, Type text, Comment text, Nullable text, Format text, Title text, Max Length int4, Decimal Total Digits int4,
	Decimal Fractional Digits int4, Default value text, Char Type int4, IdCol Type text, SQL Type text`

func init() {
	addInquiry("help table", "Column Name"+fieldColumns, tableOrView, helpFields)
	addInquiry("help view", "Column Name"+fieldColumns, "view", helpFields)
	addInquiry("help join index", "Column Name"+fieldColumns, "join index", helpJoinIndex)
	addInquiry("help macro", "Parameter Name"+fieldColumns, "macro", helpFields)
	addInquiry("help index", "Unique? text, Primary or Secondary? text, Column Names text, Index Id int4, Index Name text", tableOrView, helpIndex)
	relationView{name: "statsv", covers: (*schema.Relation).IsTable, rows: statisticsRows, live: true, columns: "columnname text, rowcount int8, uniquevaluecount int8"}.add()
	addInquiry("show statistics", shownColumns, "table", showStatistics)
	addInquiry("help statistics", "Unique Values int8, Column Names text", "table", helpStatistics)
	define := func(signature, columns string, rows func(*dictionary.Dictionary, []types.Value, emit) error) {
		dictionary.AddSetFunction(signature, columns, rows, dictionary.Hidden)
	}
	define("help column(text, text)", "Column Name"+fieldColumns+", Indexed? text, Unique? text, Primary? text", helpColumn)
	define("help comment(text, text)", "Comment text", helpComment)
	define("help constraint(text, text)", "Name text, Type text, Constraint text, Comment text", helpConstraint)
	define("help database(text)", "Table/View/Macro name text, Kind text, Comment text, Creator Name text", helpSchema)
	define("help volatile table()", "Table Name text, Commit Option text", helpVolatile)
	define("help session(text)", `User Name text, Account Name text, Current DataBase text, Collation text, Character Set text,
		Session Time Zone text, Current Role text, Logon Profile text`, helpSession)
}

func (f field) help() row {
	return row{f.Name, f.code, dictionary.OrNull(f.Comment), flag(!f.NotNull), dictionary.OrNull(f.Format), dictionary.OrNull(f.Title), f.length, f.digits, f.places, f.value, f.charType, f.identity, deparse.Type(f.Type)}
}

func helpFields(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	for _, f := range fieldsOf(d, r) {
		emit(f.help())
	}
	return nil
}

// helpJoinIndex lists the columns that are stored.
func helpJoinIndex(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	t, index := singleTableJoinIndex(d, r)
	if index == nil {
		return helpFields(d, r, emit)
	}
	for _, f := range fieldsOf(d, t) {
		if index.Holds(f.ID) {
			emit(f.help())
		}
	}
	return nil
}

func primaryOrSecondary(index numberedIndex) string {
	if index.number == primaryNumber {
		return "P"
	}
	return "S"
}

// fieldsNamed returns one column, or all if its name is empty.
func fieldsNamed(d *dictionary.Dictionary, r *schema.Relation, name string) ([]field, error) {
	fields := slices.DeleteFunc(fieldsOf(d, r), func(f field) bool { return name != "" && f.Name != name })
	if name != "" && len(fields) == 0 {
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, r.Name)
	}
	return fields, nil
}

// helpColumn describes one column, or all if its name is empty.
func helpColumn(d *dictionary.Dictionary, args []types.Value, emit emit) error {
	r, err := find(d, args[0].Str(), tableOrView)
	if err != nil {
		return err
	}
	fields, err := fieldsNamed(d, r, args[1].Str())
	if err != nil {
		return err
	}
	indexes := indexesOf(d, r)
	for _, f := range fields {
		var role any
		var unique bool
		for _, index := range indexes {
			if slices.Contains(index.Columns(), f.ID) {
				role, unique = cmp.Or[any](role, primaryOrSecondary(index)), unique || (index.IsKey() || index.Over != nil) && len(index.names) == 1
			}
		}
		emit(append(f.help(), flag(role != nil), flag(unique), role))
	}
	return nil
}

func helpIndex(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	for _, index := range indexesOf(d, t) {
		emit(row{flag(index.StatedUnique()), primaryOrSecondary(index), strings.Join(index.names, ","), index.number, dictionary.OrNull(index.Name)})
	}
	return nil
}

// showStatistics gives the statement that gathers them all, as any COLLECT STATISTICS does.
func showStatistics(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	var columns []string
	for _, f := range fieldsOf(d, t) {
		columns = append(columns, "COLUMN ("+deparse.Ident(f.Name)+")")
	}
	emit(row{"COLLECT STATISTICS " + strings.Join(columns, ", ") + " ON " + pgcatalog.Printer(d, deparse.Plain).Name(t) + ";"})
	return nil
}

// helpStatistics gives the planner's estimates: of the rows under the name *, and then of each column.
func helpStatistics(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	if !readsAll(d, t) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "the statistics of table %q tell of rows that this role may not read", t.Name)
	}
	statistics, err := d.Statistics(t)
	if err != nil {
		return err
	}
	emit(row{statistics.Rows, "*"})
	for _, c := range t.Columns {
		emit(row{dictionary.OrNull(statistics.Columns[c.ID].Distinct), c.Name})
	}
	return nil
}

// statisticsRows gives a row without a column for the whole table, and one for each column that has a figure.
func statisticsRows(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	if !readsAll(d, t) {
		return nil
	}
	statistics, err := d.Statistics(t)
	if err != nil {
		return err
	}
	emit(row{nil, statistics.Rows, nil})
	for _, c := range t.Columns {
		if distinct := statistics.Columns[c.ID].Distinct; distinct > 0 {
			emit(row{c.Name, statistics.Rows, distinct})
		}
	}
	return nil
}

// helpComment takes the name of a relation and of its column. If the first is empty, the second is that of a schema.
func helpComment(d *dictionary.Dictionary, args []types.Value, emit emit) error {
	name := args[1].Str()
	if args[0].Str() == "" {
		home, err := findSchema(d, name)
		if err == nil {
			emit(row{dictionary.OrNull(home.Comment)})
		}
		return err
	}
	r, err := find(d, args[0].Str(), anyKind)
	if err != nil {
		return err
	} else if name == "" {
		emit(row{dictionary.OrNull(r.Comment)})
		return nil
	}
	fields, err := fieldsNamed(d, r, name)
	if err == nil {
		emit(row{dictionary.OrNull(fields[0].Comment)})
	}
	return err
}

var constraintTypes = map[deparse.ConstraintKind]string{
	deparse.Check: "CHECK", deparse.NotNull: "CHECK", deparse.ForeignKey: "REFERENCE", deparse.PrimaryKey: "PRIMARY KEY", deparse.Unique: "UNIQUE",
}

func helpConstraint(d *dictionary.Dictionary, args []types.Value, emit emit) error {
	t, err := find(d, args[0].Str(), "table")
	if err != nil {
		return err
	}
	for _, c := range pgcatalog.Constraints(d, t) {
		if c.Name == args[1].Str() {
			emit(row{c.Name, constraintTypes[c.Kind], dictionary.OrNull(pgcatalog.Printer(d, deparse.Plain).Constraint(t, c)), dictionary.OrNull(c.Comment)})
			return nil
		}
	}
	return sqlerr.New(sqlerr.UndefinedObject, "table %q has no constraint %q", t.Name, args[1].Str())
}

// relationsWhere returns those that the role sees and that pass a test, by name.
func relationsWhere(d *dictionary.Dictionary, wanted func(*schema.Relation) bool) []*schema.Relation {
	found := slices.DeleteFunc(slices.Clone(d.Relations()), func(r *schema.Relation) bool { return !wanted(r) })
	slices.SortFunc(found, func(a, b *schema.Relation) int { return strings.Compare(a.Name, b.Name) })
	return found
}

func findSchema(d *dictionary.Dictionary, name string) (*catalog.Schema, error) {
	for _, home := range d.Schemas() {
		if home.Name == name {
			return home, nil
		}
	}
	return nil, sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name).
		WithHint("HELP DATABASE takes a schema, and dbc.DatabasesV lists them.")
}

func helpSchema(d *dictionary.Dictionary, args []types.Value, emit emit) error {
	home, err := findSchema(d, args[0].Str())
	if err != nil {
		return err
	}
	for _, r := range relationsWhere(d, func(r *schema.Relation) bool { return r.Schema == home.ID && tableKind(r) != "" }) {
		emit(row{objectName(r), tableKind(r), dictionary.OrNull(r.Comment), d.OwnerName(r.Guard)})
	}
	return nil
}

func helpVolatile(d *dictionary.Dictionary, _ []types.Value, emit emit) error {
	home, err := d.Scope().Schema(catalog.TempSchemaAlias)
	if home == nil {
		return err
	}
	for _, t := range relationsWhere(d, func(r *schema.Relation) bool { return r.Schema == home.ID && r.IsTable() && r.InstanceOf == 0 }) {
		emit(row{t.Name, commitOption(t)})
	}
	return nil
}

// helpSession takes the name of the session's user.
func helpSession(d *dictionary.Dictionary, args []types.Value, emit emit) error {
	scope, name := d.Scope(), args[0].Str()
	var account, profile, current, role string
	user, err := scope.Catalog.Role(scope.Txn, name)
	if err != nil {
		return err
	} else if user != nil && actsAs(d, user.ID) {
		own := profileOf(d, user)
		account, profile = cmp.Or(user.Account, own.Account), own.Name
	}
	home, err := scope.CurrentSchema()
	if home != nil {
		current = home.Name
	}
	if d.Rights().Name != name {
		role = d.Rights().Name
	}
	emit(row{name, dictionary.OrNull(account), dictionary.OrNull(current), "C", "UTF8", d.Env().Zone.String(), dictionary.OrNull(role), dictionary.OrNull(profile)})
	return err
}
