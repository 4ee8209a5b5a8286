package ddl

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/deparse"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

// ForeignSession is what a [Session] must also be to create foreign tables.
type ForeignSession interface {
	// DefineForeign sets the Foreign of a table, which has the columns that the statement lists, and adds any others.
	DefineForeign(*ast.CreateForeignTable, *schema.Relation) error
}

func (r *run) createForeignTable(s *ast.CreateForeignTable) error {
	home, err := r.homeFor(s.Name, false)
	if err != nil {
		return err
	}
	if old, err := r.Catalog.Relation(r.tx, home.ID, s.Name.Last()); err != nil {
		return err
	} else if old != nil {
		return r.skipIf(s.IfNotExists, relationExists(old.Name, s.Name))
	}
	table := &schema.Relation{Schema: home.ID, Name: s.Name.Last(), Temporary: home.Temporary}
	if err := r.listForeignColumns(table, s); err != nil {
		return err
	}
	if err := r.session.(ForeignSession).DefineForeign(s, table); err != nil {
		return err
	}
	if len(table.Columns) > MaxColumns {
		return sqlerr.New(sqlerr.TooManyColumns, "a table can have at most %d columns", MaxColumns).WithHint("List those that you want.")
	}
	for _, id := range table.Foreign.Needs {
		if err := r.Catalog.LockRelation(r.ctx, r.tx, id, txn.Shared); err != nil {
			return err
		}
	}
	recordForeignOptions(table, s)
	return r.create(table)
}

func (r *run) listForeignColumns(table *schema.Relation, s *ast.CreateForeignTable) error {
	if s.Like != nil {
		model, err := r.findUsing(*s.Like, schema.Select)
		switch {
		case err != nil:
			return err
		case !model.IsTable() && model.View == nil && model.Foreign == nil:
			return wrongKind(*s.Like, ast.TableObject)
		case !model.System && !r.scope.Rights.Has(model.Guard, schema.Select):
			return at(s.Like, model.Denied(schema.Select))
		}
		for _, c := range model.Columns {
			table.AddColumn(schema.Column{Name: c.Name, Type: c.Type})
		}
	}
	for _, c := range s.Columns {
		t, err := r.session.Type(c.Type)
		if err != nil {
			return err
		} else if table.IndexOf(c.Name.Name) >= 0 {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q is named more than once", c.Name.Name).At(c.Name.Position())
		}
		table.AddColumn(schema.Column{Name: c.Name.Name, Type: t})
	}
	if slices.ContainsFunc(s.Columns, func(c ast.ColumnDef) bool { return c.NotNull }) {
		r.notify(sqlerr.New(sqlerr.Warning, "NOT NULL is not kept on foreign table %q, which gives any NULL that its objects hold", table.Name))
	}
	return nil
}

// recordForeignOptions keeps the statement's options for the catalog's views. Its kind has refused any that is a secret.
func recordForeignOptions(table *schema.Relation, s *ast.CreateForeignTable) {
	foreign := table.Foreign
	for _, option := range s.Options {
		foreign.Options = append(foreign.Options, option.Name+"="+option.Value)
	}
	var columns []string
	for _, c := range s.PathColumns {
		columns = append(columns, deparse.Ident(c.Name.Name)+" "+deparse.Type(table.Columns[table.IndexOf(c.Name.Name)].Type))
	}
	if list := strings.Join(columns, ", "); list != "" {
		foreign.Options = append(foreign.Options, ast.PathColumnsOption+"="+list)
		foreign.Clauses += "\nPARTITION BY (COLUMN, " + list + ")"
	}
}
