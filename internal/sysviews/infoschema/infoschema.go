// Package infoschema defines the SQL standard's information_schema, with the columns that
// PostgreSQL 18 gives it and the base types of its domains.
//
// Its tables are computed from the dictionary, so they hold only what the current role sees.
// Where the standard asks for more, such as ownership, they ask for it too. As in PostgreSQL, they
// leave out materialized views, and also what the standard has no word for: macros and join indexes.
package infoschema

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

type (
	row  = dictionary.Row
	emit = func(row)
	// describer gives the rows that belong to one relation.
	describer = func(*dictionary.Dictionary, *schema.Relation, emit) error
)

// expand completes a list of columns. One without a type is an identifier, and table_* stands
// for table_catalog, table_schema and table_name.
func expand(columns string) string {
	var all []string
	for column := range strings.SplitSeq(columns, ",") {
		column = strings.TrimSpace(column)
		if stem, qualified := strings.CutSuffix(column, "*"); qualified {
			all = append(all, stem+"catalog name", stem+"schema name", stem+"name name")
		} else if strings.Contains(column, " ") {
			all = append(all, column)
		} else {
			all = append(all, column+" name")
		}
	}
	return strings.Join(all, ", ")
}

// statedIDs are for the tables whose names would give them the id of an older relation.
var statedIDs = map[string]schema.ID{"usage_privileges": 14160}

// add defines a table. With nil for rows it is empty.
func add(name, columns string, rows func(*dictionary.Dictionary, emit) error) {
	dictionary.AddTable(dictionary.Table{Schema: "information_schema", Name: name, ID: statedIDs[name], Columns: expand(columns), Rows: rows})
}

// addByRelation defines a table in which the column named own, if any, holds the name of the relation that gave the row.
func addByRelation(name, columns, own string, rows describer) {
	t := dictionary.Table{Schema: "information_schema", Name: name, ID: statedIDs[name], Columns: expand(columns), OfRelation: rows}
	for _, key := range []string{"table_name", "specific_name", "routine_name", "sequence_name", "view_name", "object_name"} {
		if slices.Contains(strings.Split(t.Columns, ", "), key+" name") {
			t.Keys = append(t.Keys, key)
		}
	}
	if own != "" {
		t.NameKeys = []string{own}
	}
	if slices.Contains(strings.Split(t.Columns, ", "), "constraint_name name") {
		t.NameKeys = append(t.NameKeys, "constraint_name")
	}
	dictionary.AddTable(t)
}

// qualified returns the catalog, schema and name of something that is in r's schema.
func qualified(d *dictionary.Dictionary, r *schema.Relation, name string) row {
	return row{catalogName(d), d.Schema(r.Schema).Name, name}
}

func nameOf(d *dictionary.Dictionary, r *schema.Relation) row { return qualified(d, r, r.Name) }

func catalogName(d *dictionary.Dictionary) string { return d.Database().Name }

func join(parts ...row) row { return slices.Concat(parts...) }

func nulls(n int) row { return make(row, n) }

func yesOrNo(yes bool) string {
	if yes {
		return "YES"
	}
	return "NO"
}

// listed reports whether r is what the standard calls a table: a base table or a view.
func listed(r *schema.Relation) bool {
	return r.System || r.View != nil || r.Foreign != nil || r.IsTable() && r.Materialized == nil
}

func owns(d *dictionary.Dictionary, r *schema.Relation) bool { return d.Rights().Owns(r.Guard) }
