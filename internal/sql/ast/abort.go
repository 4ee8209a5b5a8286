package ast

// Abort fails, and ends the transaction, if When is nil or gives a row.
type Abort struct {
	Pos
	Message string
	When    *Query
}

func (*Abort) statement() {}
