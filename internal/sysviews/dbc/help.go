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
	addInquiry("help statistics", "Unique Values int8, Column Names text", "table", helpStatistics)
	define := func(signature, columns string, rows func(*dictionary.Dictionary, []types.Value, emit) error) {
		dictionary.AddSetFunction(signature, columns, rows, dictionary.Hidden)
	}
	define("help column(text, text)", "Column Name"+fieldColumns+", Indexed? text, Unique? text, Primary? text", helpColumn)
	define("help constraint(text, text)", "Name text, Type text, Constraint text, Comment text", helpConstraint)
	define("help database(text)", "Table/View/Macro name text, Kind text, Comment text, Creator Name text", helpSchema)
	define("help volatile table()", "Table Name text, Commit Option text", helpVolatile)
	define("help session(text)", `User Name text, Account Name text, Current DataBase text, Collation text, Character Set text,
		Session Time Zone text, Current Role text, Logon Profile text`, helpSession)
}

func (f field) help() row {
	return row{f.Name, f.code, orNull(f.Comment), flag(!f.NotNull), nil, nil, f.length, f.digits, f.places, f.value, f.charType, f.identity, deparse.Type(f.Type)}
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

// helpColumn describes one column, or all if its name is empty.
func helpColumn(d *dictionary.Dictionary, args []types.Value, emit emit) error {
	r, err := find(d, args[0].Str(), tableOrView)
	if err != nil {
		return err
	}
	name, fields, indexes := args[1].Str(), fieldsOf(d, r), indexesOf(d, r)
	if name != "" {
		if fields = slices.DeleteFunc(fields, func(f field) bool { return f.Name != name }); len(fields) == 0 {
			return sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, r.Name)
		}
	}
	for _, f := range fields {
		var role any
		var unique bool
		for _, index := range indexes {
			if slices.Contains(index.Columns(), f.ID) {
				role, unique = cmp.Or[any](role, primaryOrSecondary(index)), unique || index.IsKey() && len(index.names) == 1
			}
		}
		emit(append(f.help(), flag(role != nil), flag(unique), role))
	}
	return nil
}

func helpIndex(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	for _, index := range indexesOf(d, t) {
		emit(row{flag(index.Unique), primaryOrSecondary(index), strings.Join(index.names, ","), index.number, orNull(index.Name)})
	}
	return nil
}

// helpStatistics gives the planner's estimates: of the rows under the name *, and then of each column.
func helpStatistics(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	if !readsAll(d, t) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "the statistics of table %q tell of rows that this role may not read", t.Name)
	}
	var statistics *schema.Statistics
	if tables, trees := d.Stores(); t.InBFS() {
		statistics = trees.Statistics(t)
	} else if snapshot, err := tables.Snapshot(d.Context(), d.Scope().Txn, t); err != nil {
		return err
	} else {
		defer snapshot.Close()
		statistics = snapshot.Statistics()
	}
	emit(row{statistics.Rows, "*"})
	for _, c := range t.Columns {
		emit(row{orNull(statistics.Columns[c.ID].Distinct), c.Name})
	}
	return nil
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
			emit(row{c.Name, constraintTypes[c.Kind], orNull(pgcatalog.Printer(d, deparse.Plain).Constraint(t, c)), orNull(c.Comment)})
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

func helpSchema(d *dictionary.Dictionary, args []types.Value, emit emit) error {
	schemas := d.Schemas()
	at := slices.IndexFunc(schemas, func(s *catalog.Schema) bool { return s.Name == args[0].Str() })
	if at < 0 {
		return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", args[0].Str()).
			WithHint("HELP DATABASE takes a schema, and dbc.DatabasesV lists them.")
	}
	for _, r := range relationsWhere(d, func(r *schema.Relation) bool { return r.Schema == schemas[at].ID && tableKind(r) != "" }) {
		emit(row{r.Name, tableKind(r), orNull(r.Comment), d.OwnerName(r.Guard)})
	}
	return nil
}

func helpVolatile(d *dictionary.Dictionary, _ []types.Value, emit emit) error {
	home, err := d.Scope().Schema(catalog.TempSchemaAlias)
	if home == nil {
		return err
	}
	for _, t := range relationsWhere(d, func(r *schema.Relation) bool { return r.Schema == home.ID && r.IsTable() }) {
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
	emit(row{name, orNull(account), orNull(current), "C", "UTF8", d.Env().Zone.String(), orNull(role), orNull(profile)})
	return err
}
