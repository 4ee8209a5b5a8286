package ddl

import (
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// followsNames reports whether a view reads whatever has its tables' names when it is read. In PostgreSQL alone
// it is tied to the tables themselves; elsewhere jobs drop, remake and swap tables under their views.
func followsNames(text string) bool {
	d, _ := parser.Disclose(text)
	return d != dialect.Postgres
}

// settleSources completes what a new view has recorded of the tables and views that it reads.
func (r *run) settleSources(sources []schema.ViewSource, byName bool) error {
	for i := range sources {
		source := &sources[i]
		if source.Function || source.Outside {
			continue
		}
		relation, err := r.Catalog.RelationByID(r.tx, source.Relation)
		if relation != nil && relation.InstanceOf != 0 {
			relation, err = r.Catalog.RelationByID(r.tx, relation.InstanceOf)
		}
		if err != nil {
			return err
		} else if relation == nil || relation.Temporary || !relation.IsTable() && relation.View == nil {
			continue
		}
		if source.Relation = relation.ID; byName {
			home, err := r.Catalog.SchemaByID(r.tx, relation.Schema)
			if home == nil {
				return err
			}
			source.Name = []string{home.Name, relation.Name}
		}
	}
	return nil
}

// sourcesNow returns the ids of all that a relation's text reads today.
func (r *run) sourcesNow(relation *schema.Relation) (ids []schema.ID, _ error) {
	for _, source := range relation.Sources() {
		ids = append(ids, source.Relation)
	}
	for i := 0; relation.View != nil && i < len(relation.View.Sources); i++ {
		name := relation.View.Sources[i].Name
		if name == nil {
			continue
		}
		home, err := r.scope.Schema(name[0])
		var found *schema.Relation
		if home != nil {
			found, err = r.Catalog.Relation(r.tx, home.ID, name[1])
		}
		if err != nil {
			return nil, err
		} else if found != nil {
			ids = append(ids, found.ID)
		}
	}
	return ids, nil
}

// isFreeToChange reports whether a view's replacement may have any columns: it follows names, and so does all that reads it.
func (r *run) isFreeToChange(view *schema.Relation) (bool, error) {
	dependants, err := r.Catalog.Dependants(r.tx, view.ID)
	return followsNames(view.View.SQL) && len(dependants) == 0, err
}

// inheritByName gives a view's columns the comments and the grants of the old ones with their names.
func inheritByName(view, old *schema.Relation) {
	now := map[schema.FieldID]schema.FieldID{}
	for _, was := range old.Columns {
		if at := view.IndexOf(was.Name); at >= 0 {
			now[was.ID], view.Columns[at].Comment = view.Columns[at].ID, was.Comment
		}
	}
	view.Grants = withoutColumnGrants(view.Grants, func(id schema.FieldID) bool { return now[id] == 0 })
	for i, grant := range view.Grants {
		view.Grants[i].Column = now[grant.Column]
	}
}
