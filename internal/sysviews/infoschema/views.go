package infoschema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
	"github.com/tarn-db/tarn/internal/sysviews/pgcatalog"
)

func init() {
	addByRelation("views", `table_*, view_definition varchar, check_option varchar, is_updatable varchar, is_insertable_into varchar,
		is_trigger_updatable varchar, is_trigger_deletable varchar, is_trigger_insertable_into varchar`, "table_name", views)
	addByRelation("view_table_usage", "view_*, table_*", "view_name", usage(viewName, tableUses))
	addByRelation("view_column_usage", "view_*, table_*, column_name", "view_name", usage(viewName, columnUses))
	addByRelation("view_routine_usage", "table_*, specific_*", "table_name", usage(viewName, routineUses))
}

func views(d *dictionary.Dictionary, r *schema.Relation, emit emit) error {
	if r.View == nil {
		return nil
	}
	var definition dictionary.Late = func(d *dictionary.Dictionary) (any, error) {
		if !owns(d, r) {
			return nil, nil
		}
		return dictionary.OrNull(pgcatalog.Definition(d, r, deparse.Full)), nil
	}
	updatable := yesOrNo(slices.Contains(pgcatalog.Assignable(d, r), true))
	emit(join(nameOf(d, r), row{definition, strings.ToUpper(cmp.Or(r.View.CheckOption, "none")), updatable, updatable, "NO", "NO", "NO"}))
	return nil
}
