// Package dbc defines Teradata's dictionary: the views of schema dbc, and the functions into
// which the parser turns HELP and SHOW. What Teradata calls a database is a schema here.
//
// Everything is read through the dictionary, so it holds only what the current role sees, and
// each view is the same as its X spelling. A figure that is not kept, or not for this role, is NULL.
// HELP and SHOW fail alike for an object that is missing and for one that is hidden.
package dbc

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

type (
	row  = dictionary.Row
	emit = func(row)
)

// olderViews are those that scripts also know without the V, and the ids of those spellings.
var olderViews = map[string]schema.ID{
	"tablesv": 7102, "columnsv": 7104, "indicesv": 7106, "databasesv": 7108, "usersv": 7110,
	"allrightsv": 7112, "rolemembersv": 7114, "dbcinfov": 7116, "tablesizev": 7118,
}

// add registers a view and its X spelling. If the view states an id, that spelling has the next.
func add(t dictionary.Table) {
	t.Schema = "dbc"
	dictionary.AddTable(t)
	if id := olderViews[t.Name]; id != 0 {
		older := t
		older.Name, older.ID = strings.TrimSuffix(t.Name, "v"), id
		add(older)
	}
	if t.Name += "x"; t.ID != 0 {
		t.ID++
	}
	dictionary.AddTable(t)
}

// relationView has rows for each stored relation that it covers, which start with the relation's schema and name.
type relationView struct {
	name, columns string
	covers        func(*schema.Relation) bool
	rows          func(*dictionary.Dictionary, *schema.Relation, emit) error
	live          bool
}

func (v relationView) add() {
	add(dictionary.Table{
		Name: v.name, Columns: "databasename text, tablename text, " + v.columns, NameKeys: []string{"tablename"}, Live: v.live,
		OfRelation: func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
			if r.System || r.Volatile || r.InstanceOf != 0 || !v.covers(r) {
				return nil
			}
			head := row{d.Schema(r.Schema).Name, objectName(r)}
			return v.rows(d, r, func(tail row) { emit(slices.Concat(head, tail)) })
		},
	})
}

// objectName leaves out the parameters of a routine.
func objectName(r *schema.Relation) string {
	if r.Function != nil {
		return r.Function.Name
	}
	return r.Name
}

func flag(on bool) string {
	if on {
		return "Y"
	}
	return "N"
}

// actsAs reports whether the current role has another's privileges.
func actsAs(d *dictionary.Dictionary, role schema.ID) bool {
	return d.Rights().Owns(schema.Guard{Owner: role})
}

func seesColumns(d *dictionary.Dictionary, t *schema.Relation, fields []schema.FieldID) bool {
	return !slices.ContainsFunc(fields, func(field schema.FieldID) bool { return !d.Rights().SeesColumn(t, field) })
}

// holdsRows reports whether r is a table, or a join index that is stored as one.
func holdsRows(r *schema.Relation) bool { return r.IsTable() || r.JoinIndex != nil }

func columnName(t *schema.Relation, field schema.FieldID) string {
	return t.Columns[t.IndexOfField(field)].Name
}
