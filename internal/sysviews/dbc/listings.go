package dbc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// This file answers MySQL's SHOW and DESCRIBE.

func init() {
	addInquiry("show columns", "field text, type text, null text, key text, default text, extra text", tableOrView, showColumns)
	addInquiry("show keys", "table text, non_unique int4, key_name text, seq_in_index int4, column_name text", tableOrView, showKeys)
	dictionary.AddSetFunction("show databases()", "database text", showSchemas, dictionary.Hidden)
	dictionary.AddSetFunction("show tables(text)", "tables text", showTables(1), dictionary.Hidden)
	dictionary.AddSetFunction("show full tables(text)", "tables text, table_type text", showTables(2), dictionary.Hidden)
}

func showSchemas(d *dictionary.Dictionary, _ []types.Value, emit emit) error {
	var names []string
	for _, home := range d.Schemas() {
		if !strings.HasPrefix(home.Name, "pg_") && d.Rights().Enters(home.Guard) {
			names = append(names, home.Name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		emit(row{name})
	}
	return nil
}

func showTables(width int) func(*dictionary.Dictionary, []types.Value, emit) error {
	return func(d *dictionary.Dictionary, args []types.Value, emit emit) error {
		home, err := findSchema(d, args[0].Str())
		if err != nil {
			return err
		}
		for _, r := range relationsWhere(d, func(r *schema.Relation) bool { return r.Schema == home.ID }) {
			if r.View != nil {
				emit(row{r.Name, "VIEW"}[:width])
			} else if r.IsTable() || r.Foreign != nil {
				emit(row{r.Name, "BASE TABLE"}[:width])
			}
		}
		return nil
	}
}

var shortTypeNames = strings.NewReplacer("character varying", "varchar", "character", "char", "integer", "int", "numeric", "decimal",
	"double precision", "double", "real", "float", "timestamp", "datetime", "(0)", "", " without time zone", "", "bytea", "longblob", "jsonb", "json")

func showColumns(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	indexes := indexesOf(d, r)
	for _, f := range fieldsOf(d, r) {
		nullable, extra := "YES", ""
		if f.NotNull {
			nullable = "NO"
		}
		switch {
		case f.Identity != "":
			extra = "auto_increment"
		case f.Touched:
			extra = "on update CURRENT_TIMESTAMP"
		case f.Generated != nil:
			extra = "STORED GENERATED"
		}
		if text, ok := f.value.(string); ok && strings.Count(text, "'") == 2 && text[0] == '\'' && strings.HasSuffix(text, "'") {
			f.value = strings.Trim(text, "'")
		}
		name := cmp.Or(f.Declared, shortTypeNames.Replace(deparse.Type(f.Type.Collated(types.Bytewise))))
		emit(row{f.Name, name, nullable, keyMark(indexes, f.Name), f.value, extra})
	}
	return nil
}

// keyMark says whether a column is in the primary key, is unique, or starts any other index.
func keyMark(indexes []numberedIndex, column string) (mark string) {
	for _, x := range indexes {
		switch {
		case x.Kind == schema.PrimaryKey && slices.Contains(x.names, column):
			return "PRI"
		case x.names[0] != column:
		case x.Unique && len(x.names) == 1:
			mark = "UNI"
		default:
			mark = cmp.Or(mark, "MUL")
		}
	}
	return mark
}

func showKeys(d *dictionary.Dictionary, t *schema.Relation, emit emit) error {
	for _, x := range indexesOf(d, t) {
		name, repeats := strings.TrimPrefix(x.Name, t.Name+"_"), 1
		if x.Kind == schema.PrimaryKey {
			name = "PRIMARY"
		}
		if x.Unique {
			repeats = 0
		}
		for i, column := range x.names {
			emit(row{t.Name, repeats, name, i + 1, column})
		}
	}
	return nil
}
