package ast

// CheckpointLoad returns the position of a load into a table and, unless At is empty, moves it.
type CheckpointLoad struct {
	Pos
	Table    *TableRef
	Name, At string
	Reset    bool // Forget all the table's loads instead.
}

func (*CheckpointLoad) statement() {}
