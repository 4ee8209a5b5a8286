package ddl

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/txn"
)

func (r *run) createView(s *ast.CreateView) error {
	columns, sources, err := r.session.BindView(s.Text)
	if err != nil {
		return placeInStatement(err, s)
	}
	temporary := s.Temporary
	for _, source := range sources {
		relation, err := r.Catalog.RelationByID(r.tx, source.Relation)
		if err != nil {
			return err
		}
		if relation != nil && relation.Temporary && !temporary {
			temporary = true
			r.notices = append(r.notices, sqlerr.New(sqlerr.SuccessfulCompletion, "view %q will be a temporary view", s.Name.Last()))
		}
	}
	home, err := r.homeFor(s.Name, temporary)
	if err != nil {
		return err
	}
	view := &schema.Relation{
		Schema: home.ID, Name: s.Name.Last(), Temporary: home.Temporary, View: &schema.View{SQL: s.Text, Sources: sources},
	}
	if err := addQueryColumns(view, columns, s.Columns, s.Name); err != nil {
		return err
	}
	old, err := r.Catalog.Relation(r.tx, home.ID, view.Name)
	switch {
	case err != nil:
		return err
	case old == nil:
		return r.create(view)
	case !s.OrReplace:
		return relationExists(view.Name, s.Name)
	case old.View == nil:
		return wrongKind(s.Name, ast.ViewObject)
	}
	return at(s.Name, r.replaceView(old, view))
}

// placeInStatement moves an error from its place in a view's text to the same place in the statement.
func placeInStatement(err error, s *ast.CreateView) error {
	return reposition(err, func(position int) int {
		query, err := parser.ParseQuery(s.Text)
		if err != nil {
			return 0
		}
		return position + s.Query.Position() - query.Position()
	})
}

// replaceView lets a view change its query and gain columns at the end. The columns
// that it had get the same ids again, so the views that are built on it stay good.
func (r *run) replaceView(old, view *schema.Relation) error {
	if err := r.succeed(old, view); err != nil {
		return err
	}
	if err := r.lock(old, txn.Exclusive); err != nil {
		return err
	}
	if len(view.Columns) < len(old.Columns) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "replacing view %q cannot drop columns from it", old.Name)
	}
	for i, was := range old.Columns {
		switch now := view.Columns[i]; {
		case now.Name != was.Name:
			return sqlerr.New(sqlerr.InvalidTableDefinition, "replacing view %q cannot rename column %q to %q", old.Name, was.Name, now.Name).
				WithHint("Rename it with ALTER TABLE ... RENAME COLUMN, and put new columns last.")
		case now.Type != was.Type:
			return sqlerr.New(sqlerr.InvalidTableDefinition, "replacing view %q cannot change column %q from type %s to %s",
				old.Name, was.Name, was.Type, now.Type).WithHint("Cast the column to %s, or drop the view first.", was.Type)
		}
	}
	if err := r.refuseCycle(view); err != nil {
		return err
	}
	return r.save(view)
}

// refuseCycle fails if a view's sources lead back to it. It locks all that it
// passes, so that a concurrent replacement cannot close a cycle unseen.
func (r *run) refuseCycle(view *schema.Relation) error {
	seen := map[schema.ID]bool{}
	for pending := []*schema.Relation{view}; len(pending) > 0; pending = pending[1:] {
		for _, source := range pending[0].View.Sources {
			if source.Relation == view.ID {
				return sqlerr.New(sqlerr.InvalidObjectDefinition, "view %q would be defined in terms of itself", view.Name)
			}
			if seen[source.Relation] {
				continue
			}
			seen[source.Relation] = true
			next, err := r.Catalog.RelationByID(r.tx, source.Relation)
			if next != nil && next.View != nil {
				pending, err = append(pending, next), r.lock(next, txn.Shared)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
