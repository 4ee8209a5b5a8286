package dbc

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

// OutsideHost is what HELP and SHOW of a datalake's table need of the session that runs a statement.
type OutsideHost interface {
	// OutsideRelation returns nil if the name's first part is no datalake's.
	OutsideRelation(*dictionary.Dictionary, []string) (*schema.Relation, error)
}

func init() {
	add(dictionary.Table{
		Name: "datalakeinfov", NameKeys: []string{"datalakename"}, OfRelation: datalakeRow,
		Columns: `datalakename text, otftableformat text, catalogtype text, cataloglocation text, catalogname text, storagelocation text,
			storageregion text, catalogauthorization text, storageauthorization text, creatorname text, commentstring text,
			createtimestamp timestamptz, lastaltertimestamp timestamptz`,
	})
	addInquiry("show datalake", shownColumns, "datalake", show)
}

// findOutside returns the table of a datalake that a name means, or nil.
func findOutside(d *dictionary.Dictionary, parts []string) (*schema.Relation, error) {
	if len(parts) != 3 || parts[0] == d.Scope().Database.Name {
		return nil, nil
	}
	return d.Host().(OutsideHost).OutsideRelation(d, parts)
}

// securityName is empty if there is no authorization, or the role does not see it.
func securityName(d *dictionary.Dictionary, s *schema.Security) string {
	if s == nil || d.Relation(s.Authorization) == nil {
		return ""
	}
	r := d.Relation(s.Authorization)
	return deparse.Ident(d.Schema(r.Schema).Name) + "." + deparse.Ident(r.Name)
}

func datalakeRow(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	if l := r.Datalake; l != nil {
		o := l.Options
		emit(row{
			r.Name, strings.ToUpper(l.Format), strings.ToLower(cmp.Or(o["catalog_type"], "folder")), dictionary.OrNull(o["catalog_location"]), dictionary.OrNull(o["catalog_name"]),
			dictionary.OrNull(o["storage_location"]), dictionary.OrNull(o["storage_region"]), dictionary.OrNull(securityName(d, l.Catalog)), dictionary.OrNull(securityName(d, l.Storage)),
			d.OwnerName(r.Guard), dictionary.OrNull(r.Comment), r.Created, r.Altered,
		})
	}
	return nil
}

// datalakeText returns "" if the datalake has an authorization that the role does not see.
func datalakeText(d *dictionary.Dictionary, r *schema.Relation) string {
	l, text, separator := r.Datalake, "CREATE DATALAKE "+deparse.Ident(r.Name), ""
	for i, s := range []*schema.Security{l.Catalog, l.Storage} {
		if s == nil {
			continue
		}
		name, trust := securityName(d, s), "DEFINER"
		if name == "" {
			return ""
		} else if s.Invoker {
			trust = "INVOKER"
		}
		text += separator + "\n  EXTERNAL SECURITY " + trust + " TRUSTED " + []string{"CATALOG ", "STORAGE "}[i] + name
		separator = ","
	}
	text += "\n  USING"
	for _, name := range slices.Sorted(maps.Keys(l.Options)) {
		text += "\n    " + name + "(" + deparse.String(l.Options[name]) + ")"
	}
	return text + "\n  TABLE FORMAT " + l.Format + ";"
}
