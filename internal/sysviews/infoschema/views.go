package infoschema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/parser"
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
		return orNull(pgcatalog.Definition(d, r, deparse.Full)), nil
	}
	updatable := yesOrNo(slices.Contains(assignable(d, r), true))
	emit(join(nameOf(d, r), row{definition, strings.ToUpper(cmp.Or(r.View.CheckOption, "none")), updatable, updatable, "NO", "NO", "NO"}))
	return nil
}

// assignable says for each column whether it can be written: it is a table's, or a plain selection of one.
func assignable(d *dictionary.Dictionary, r *schema.Relation) []bool {
	result := slices.Repeat([]bool{r.IsTable() && r.Materialized == nil}, len(r.Columns))
	if r.View == nil || r.System {
		return result
	}
	q, err := parser.ParseQuery(r.View.SQL)
	if err != nil {
		return result
	}
	block, ref, obstacle := q.OneTable()
	at := slices.IndexFunc(r.View.Sources, func(s schema.ViewSource) bool { return obstacle == "" && s.Position == ref.Position() })
	if at < 0 {
		return result
	}
	source := r.View.Sources[at]
	base := behind(d, source.Relation)
	if base == nil {
		return result
	}
	inBase, byName := assignable(d, base), map[string]bool{}
	var all, columns []bool
	for _, c := range source.Columns {
		place := base.IndexOfField(c.ID)
		byName[c.Name] = place >= 0 && inBase[place]
		all = append(all, byName[c.Name])
	}
	for _, item := range block.Items {
		switch e := item.Expr.(type) {
		case *ast.Star:
			columns = append(columns, all...)
		case *ast.ColumnRef:
			columns = append(columns, byName[e.Last()])
		default:
			if call, isCall := e.(*ast.Call); isCall && call.Over != nil {
				return result
			}
			columns = append(columns, false)
		}
	}
	copy(result, columns)
	return result
}

// behind returns a relation that shapes one that the role sees, even if it is hidden itself. Its name must not be told.
func behind(d *dictionary.Dictionary, id schema.ID) *schema.Relation {
	found := d.Relation(id)
	if found == nil {
		found, _ = d.Scope().Catalog.RelationByID(d.Scope().Txn, id)
	}
	return found
}
