package ddl

import (
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// restore gives a table the rows, columns and constraints of an earlier time, as a new version.
func (r *run) restore(s *ast.Restore) error {
	table, err := r.lockTable(s.Table)
	if err != nil {
		return err
	}
	when, err := r.session.ResolveAsOf(r.ctx, table, &s.AsOf)
	if err != nil {
		return err
	}
	then, err := r.Catalog.RelationByID(r.tx.At(when), table.ID)
	if err != nil {
		return at(s.AsOf, err)
	} else if then == nil {
		return at(s.AsOf, sqlerr.New(sqlerr.InvalidParameterValue, "table %q did not exist at that time", table.Name))
	}
	restored := editable(then)
	restored.Schema, restored.Name = table.Schema, table.Name
	restored.Retention, restored.LastFieldID = table.Retention, table.LastFieldID

	broken, err := r.viewsUsing(table.ID, func(id schema.FieldID) bool {
		i, j := table.IndexOfField(id), restored.IndexOfField(id)
		return i < 0 || j < 0 || table.Columns[i].Type != restored.Columns[j].Type
	})
	if err != nil {
		return err
	} else if len(broken) > 0 {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "restoring table %q would break a view", table.Name).
			WithDetail("%s", r.list(broken, "%s uses a column that was missing or of another type then")).
			WithHint("Drop the view first.")
	}
	if err := r.Catalog.UpdateRelation(r.ctx, r.tx, restored); err != nil {
		return err
	}
	return r.Tables.Restore(r.ctx, r.tx, restored, when)
}

// undrop brings back the table last dropped under a name, from the first schema on the path that had one.
func (r *run) undrop(s *ast.Undrop) error {
	homes, err := r.schemasFor(s.Table)
	if err != nil {
		return err
	}
	for _, home := range homes {
		dropped, err := r.Catalog.LastDropped(r.tx, home, s.Table.Last())
		if err != nil {
			return err
		}
		// Judged by the clock, so that the answer does not depend on when purging ran.
		if dropped == nil || time.Since(dropped.At) >= dropped.Relation.Retention {
			continue
		}
		table, err := r.Catalog.Undrop(r.ctx, r.tx, dropped.Relation.ID, home.ID)
		if sqlerr.Is(err, sqlerr.DuplicateTable) {
			return relationExists(s.Table.Last(), s.Table).WithHint("Rename it, then undrop the table.")
		} else if err != nil {
			return err
		}
		return r.Tables.Alter(r.ctx, r.tx, table)
	}
	return sqlerr.New(sqlerr.UndefinedTable, "no dropped table named %q is kept", dotted(s.Table)).
		WithDetail("A dropped table is kept for as long as its retention.").At(s.Table.Position())
}

// schemasFor returns the schemas in which a name is sought.
func (r *run) schemasFor(name ast.Name) ([]*catalog.Schema, error) {
	qualifier, _, err := r.scope.Split(name.Parts)
	if err != nil {
		return nil, at(name, err)
	}
	if qualifier == "" {
		return r.scope.Path()
	}
	home, err := r.findSchema(qualifier, name, false)
	return []*catalog.Schema{home}, err
}
