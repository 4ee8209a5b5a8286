package schema

// JoinIndex defines a multi-table or aggregate join index, whose relation is stored as a BFS table is.
type JoinIndex struct {
	Query View `json:"query"`
}
