package ast

// Comment sets or removes the comment on an object.
type Comment struct {
	ddl
	Pos
}
