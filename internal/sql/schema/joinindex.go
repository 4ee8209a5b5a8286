package schema

// JoinIndex defines a multi-table or aggregate join index, whose relation is stored as a BFS table is.
// Package sql/joinindex draws how the relation's columns follow from the query.
type JoinIndex struct {
	Query  View `json:"query"`
	Layout int  `json:"layout"` // The version of that drawing.
}

// Sources returns the mentions of other relations in a view or a join index.
func (r *Relation) Sources() []ViewSource {
	switch {
	case r.View != nil:
		return r.View.Sources
	case r.JoinIndex != nil:
		return r.JoinIndex.Query.Sources
	}
	return nil
}
