package dbc

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

func init() {
	relationView{
		name: "foreigntablesv", covers: func(r *schema.Relation) bool { return r.Foreign != nil }, rows: foreignTableRow,
		columns: "servername text, location text, authorizationname text, authorizationtype text, options text",
	}.add()
}

func foreignTableRow(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	var location string
	if at := slices.IndexFunc(r.Foreign.Options, func(o string) bool { return strings.HasPrefix(o, "location=") }); at >= 0 {
		_, location, _ = strings.Cut(r.Foreign.Options[at], "=")
	}
	emit(row{pgcatalog.ServerOf(r), location, dictionary.OrNull(pgcatalog.AuthorizationOf(d, r)), dictionary.OrNull(strings.ToUpper(r.Foreign.Trust)), r.Foreign.Clauses})
	return nil
}

// foreignTableText returns "" if the table has an authorization that the role does not see.
func foreignTableText(d *dictionary.Dictionary, name string, r *schema.Relation) string {
	if r.Foreign.Kind == "datalake" {
		return "CREATE ALIAS TABLE " + name + r.Foreign.Clauses + ";"
	}
	text := "CREATE FOREIGN TABLE " + name
	if holder := pgcatalog.AuthorizationOf(d, r); holder != "" {
		if text += ", EXTERNAL SECURITY "; r.Foreign.Trust != "" {
			text += strings.ToUpper(r.Foreign.Trust) + " TRUSTED "
		}
		text += holder
	} else if slices.ContainsFunc(r.Foreign.Needs, func(id schema.ID) bool { return d.Relation(id) == nil }) {
		return ""
	}
	columns := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		columns[i] = deparse.Ident(c.Name) + " " + deparse.ColumnType(r, c)
	}
	return text + " (\n  " + strings.Join(columns, ",\n  ") + "\n)\n" + r.Foreign.Clauses + ";"
}
