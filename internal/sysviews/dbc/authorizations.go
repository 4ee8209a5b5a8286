package dbc

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	add(dictionary.Table{
		Name: "authorizationsv", NameKeys: []string{"authorizationname"},
		Columns: `databasename text, authorizationname text, authorizationid int8, authorizationtype text, authservicetype text, endpoint text,
			region text, locations text, byadministrator text, creatorname text, commentstring text, createtimestamp timestamptz, lastaltertimestamp timestamptz`,
		OfRelation: authorizationRow,
	})
	addInquiry("show authorization", shownColumns, "authorization", show)
}

func authorizationRow(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	if a := r.Authorization; a != nil {
		service := "KEYS"
		if a.AssumesRole {
			service = "ASSUME_ROLE"
		}
		emit(row{
			d.Schema(r.Schema).Name, r.Name, int64(r.ID), dictionary.OrNull(strings.ToUpper(a.Security)), service, dictionary.OrNull(a.Endpoint), dictionary.OrNull(a.Region),
			dictionary.OrNull(strings.Join(a.Locations, " ")), flag(a.ByAdmin), d.OwnerName(r.Guard), dictionary.OrNull(r.Comment), r.Created, r.Altered,
		})
	}
	return nil
}

// authorizationText leaves the secrets out, so that running it cannot replace them with a mask.
func authorizationText(name string, a *schema.Authorization) string {
	text := "CREATE AUTHORIZATION " + name
	option := func(name, value string) {
		if value != "" {
			text += "\n  " + name + " " + deparse.String(value)
		}
	}
	if a.Security != "" {
		text += " AS " + strings.ToUpper(a.Security) + " TRUSTED"
	}
	if a.AssumesRole {
		option("USING AUTHSERVICETYPE", "ASSUME_ROLE")
	}
	text += "\n  /* The credentials are never shown. */"
	option("ENDPOINT", a.Endpoint)
	option("REGION", a.Region)
	for _, l := range a.Locations {
		option("LOCATION", l)
	}
	return text + ";"
}
