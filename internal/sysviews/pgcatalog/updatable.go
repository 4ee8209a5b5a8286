package pgcatalog

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sysviews/dictionary"
)

func init() {
	addOfClass("pg_relation_is_updatable(regclass, bool) int4", func(d *dict, c class) types.Value {
		const updateInsertDelete = 1<<2 | 1<<3 | 1<<4
		return types.NewInt(choose[int64](slices.Contains(Assignable(d, c.named()), true), updateInsertDelete, 0))
	})
	dictionary.AddFunction("pg_column_is_updatable(regclass, int2, bool) bool", func(d *dict, args []types.Value) (types.Value, error) {
		r, n := d.Relation(idOf(args[0])), int(args[1].Int())
		return types.NewBool(r != nil && n >= 1 && n <= len(r.Columns) && seesColumns(d, r, r.Columns[n-1].ID) && Assignable(d, r)[n-1]), nil
	})
}

// Assignable says for each column whether it can be written: it is a table's, or a plain selection of one.
func Assignable(d *dictionary.Dictionary, r *schema.Relation) []bool {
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
	base := Behind(d, source.Relation)
	if base == nil {
		return result
	}
	inBase, byName := Assignable(d, base), map[string]bool{}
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

// Behind returns a relation that shapes one that the role sees, even if it is hidden itself. Its name must not be told.
func Behind(d *dictionary.Dictionary, id schema.ID) *schema.Relation {
	found := d.Relation(id)
	if found == nil {
		found, _ = d.Scope().Catalog.RelationByID(d.Scope().Txn, id)
	}
	return found
}
