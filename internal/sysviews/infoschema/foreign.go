package infoschema

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

func init() {
	addByRelation("foreign_tables", "foreign_table_*, "+serverColumns, "foreign_table_name", func(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
		if r.Foreign != nil {
			emit(join(nameOf(d, r), row{catalogName(d), pgcatalog.ServerOf(r)}))
		}
		return nil
	})
	addByRelation("foreign_table_options", "foreign_table_*, "+optionColumns, "foreign_table_name", foreignOptions)
}

func foreignOptions(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	if r.Foreign != nil {
		for _, option := range pgcatalog.ForeignOptions(d, r) {
			name, value, _ := strings.Cut(option, "=")
			emit(join(nameOf(d, r), row{name, value}))
		}
	}
	return nil
}
