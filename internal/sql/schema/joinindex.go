package schema

// JoinIndex defines a multi-table or aggregate join index, whose relation is stored as a BFS table is.
// Package sql/joinindex draws how the relation's columns follow from the query.
type JoinIndex struct {
	Query  View `json:"query"`
	Layout int  `json:"layout"` // The version of that drawing.
}
