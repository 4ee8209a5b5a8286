package ast

// Comment sets the comment on an object. An empty Text removes it.
type Comment struct {
	ddl
	Pos
	// Kind is the words after ON, such as "materialized view", with "role" for a user too.
	// It is empty if they are left out, and Name is then a relation's or a column's.
	Kind ObjectKind
	Name Name
	Part Ident // The constraint or policy, of the table that Name names, or the profile of its compute group.
	Text string
}
