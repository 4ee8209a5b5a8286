package ddl

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/txn"
)

func (r *run) createView(s *ast.CreateView) error {
	text := r.session.FixMoments(s.Text, nil, types.Type{})
	columns, sources, err := r.session.BindView(text)
	if err != nil {
		return placeInStatement(err, s)
	}
	if err := r.settleSources(sources, followsNames(text)); err != nil {
		return err
	}
	temporary, err := r.anyTemporary(sources)
	if err != nil {
		return err
	} else if temporary && !s.Temporary {
		r.notify(sqlerr.New(sqlerr.SuccessfulCompletion, "view %q will be a temporary view", s.Name.Last()))
	}
	home, err := r.homeFor(s.Name, temporary || s.Temporary)
	if err != nil {
		return err
	}
	view := &schema.Relation{
		Schema: home.ID, Name: s.Name.Last(), Temporary: home.Temporary, View: &schema.View{SQL: text, Sources: sources, Renames: s.Columns != nil},
	}
	if err := applyViewOptions(view.View, s.Options, false); err != nil {
		return err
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
	free, err := r.isFreeToChange(view)
	if free {
		inheritByName(view, old)
	} else if err == nil {
		err = keepColumns(old, view)
	}
	if err == nil {
		err = r.refuseCycle(view)
	}
	if err != nil {
		return err
	}
	return r.save(view)
}

func keepColumns(old, view *schema.Relation) error {
	if len(view.Columns) < len(old.Columns) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "replacing view %q cannot drop columns from it", old.Name)
	}
	for i, was := range old.Columns {
		view.Columns[i].Comment = was.Comment
		switch now := view.Columns[i]; {
		case now.Name != was.Name:
			return sqlerr.New(sqlerr.InvalidTableDefinition, "replacing view %q cannot rename column %q to %q", old.Name, was.Name, now.Name).
				WithHint("Rename it with ALTER TABLE ... RENAME COLUMN, and put new columns last.")
		case now.Type.String() != was.Type.String(): // The digits of a computed numeric are no part of its type.
			return sqlerr.New(sqlerr.InvalidTableDefinition, "replacing view %q cannot change column %q from type %s to %s",
				old.Name, was.Name, was.Type, now.Type).WithHint("Cast the column to %s, or drop the view first.", was.Type)
		}
	}
	return nil
}

// refuseCycle fails if a view's sources lead back to it. It locks all that it
// passes, so that a concurrent replacement cannot close a cycle unseen.
func (r *run) refuseCycle(view *schema.Relation) error {
	seen := map[schema.ID]bool{}
	for pending := []*schema.Relation{view}; len(pending) > 0; pending = pending[1:] {
		sources, err := r.sourcesNow(pending[0])
		if err != nil {
			return err
		}
		for _, source := range sources {
			if source == view.ID {
				return sqlerr.New(sqlerr.InvalidObjectDefinition, "view %q would be defined in terms of itself", view.Name)
			}
			if seen[source] {
				continue
			}
			seen[source] = true
			next, err := r.Catalog.RelationByID(r.tx, source)
			if next != nil && (next.View != nil || next.Function != nil || next.Materialized != nil) {
				pending, err = append(pending, next), r.lock(next, txn.Shared)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// viewOptions sets each option of a view. Every view is a security barrier, whatever it asks.
var viewOptions = map[string]func(*schema.View, ast.Option) error{
	"security_barrier": func(_ *schema.View, o ast.Option) error { return checkSwitch(o) },
	"security_invoker": func(v *schema.View, o ast.Option) error {
		v.Invoker, _ = o.Bool()
		return checkSwitch(o)
	},
	"check_option": func(v *schema.View, o ast.Option) error {
		if v.CheckOption = strings.ToLower(o.Value); v.CheckOption != "local" && v.CheckOption != "cascaded" {
			return badOption(o, "Use local or cascaded.")
		}
		return needUpdatable(v, o)
	},
}

func applyViewOptions(view *schema.View, options []ast.Option, reset bool) error {
	err := checkNames(options, viewOptions, ast.ViewObject, reset)
	for i := 0; err == nil && i < len(options); i++ {
		switch o := options[i]; {
		case !reset:
			err = viewOptions[o.Name](view, o)
		case o.Name == "security_invoker":
			view.Invoker = false
		case o.Name == "check_option":
			view.CheckOption = ""
		}
	}
	return err
}

func needUpdatable(view *schema.View, place ast.Node) error {
	q, err := parser.ParseQuery(view.SQL)
	if err != nil {
		return err
	}
	if _, _, obstacle := q.OneTable(); obstacle != "" {
		return sqlerr.Unsupported("CHECK OPTION on a view with %s", obstacle).At(place.Position())
	}
	return nil
}

// defineMaterialized gives a new table the columns and the query of a materialized view.
func (r *run) defineMaterialized(table *schema.Relation, s *ast.CreateTable) error {
	text := r.session.FixMoments(s.ViewText, nil, types.Type{})
	columns, sources, err := r.session.BindMaterialized(text)
	if err != nil {
		return at(s.Query, err)
	}
	temporary, err := r.anyTemporary(sources)
	if err != nil {
		return err
	} else if temporary || table.Temporary {
		return sqlerr.Unsupported("a materialized view that is temporary, or reads a temporary relation").At(s.Name.Position())
	}
	table.Materialized.Query = schema.View{SQL: text, Sources: sources}
	return addQueryColumns(table, columns, s.QueryColumns, s.Name)
}

func (r *run) anyTemporary(sources []schema.ViewSource) (bool, error) {
	for _, source := range sources {
		if relation, err := r.Catalog.RelationByID(r.tx, source.Relation); err != nil || relation != nil && relation.Temporary {
			return err == nil, err
		}
	}
	return false, nil
}

// refresh gives a materialized view new trees or objects, so readers keep the old rows until it commits.
func (r *run) refresh(s *ast.Refresh) error {
	view, err := r.lockTableUsing(s.Name, schema.Maintain)
	if err != nil {
		return err
	} else if view.Materialized == nil {
		return sqlerr.New(sqlerr.FeatureNotSupported, "%q is not a materialized view", view.Name).At(s.Name.Position())
	}
	view = editable(view)
	view.Materialized = &schema.Materialized{Query: view.Materialized.Query, Populated: !s.NoData}
	if err := r.empty(view); err != nil {
		return err
	}
	if err := r.rebuildJoinIndexes(view.ID, nil); err != nil || s.NoData {
		return err
	}
	if view, err = r.Catalog.RelationByID(r.tx, view.ID); err == nil {
		_, err = r.session.Refresh(view)
	}
	return err
}

// applyMore applies the actions that differ for a function, a view or a materialized view, and reports whether this is one.
func (a *alteration) applyMore(action ast.AlterAction) (handled bool, err error) {
	if a.draft.Function != nil {
		return a.alterFunction(action)
	}
	switch action := action.(type) {
	case *ast.SetOptions:
		if a.draft.View != nil {
			a.draft.View = new(*a.draft.View)
			return true, applyViewOptions(a.draft.View, action.Options, action.Reset)
		}
	case *ast.Rename, *ast.RenameColumn, *ast.SetSchema, *ast.SetOwner, *ast.SetStorage, *ast.SetDistribution, *ast.Reorganize, *ast.Tune:
	default:
		if a.draft.Materialized != nil {
			return true, sqlerr.New(sqlerr.WrongObjectType, "the query of materialized view %q decides its columns and rows", a.draft.Name).
				WithHint("ALTER can rename it or its columns, move it, and change its owner or its storage.")
		}
	}
	return false, nil
}
