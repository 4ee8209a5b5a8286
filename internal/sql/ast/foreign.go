package ast

// UsingOption is name(value) in a USING clause.
type UsingOption struct {
	Pos
	Name  string // In lower case.
	Value string // A string or a number; empty if the value is Object.
	// Object is a value that was written as a name.
	Object *Name
}

// TableOperator is an entry of FROM such as READ_NOS (ON ... USING ...).
type TableOperator struct {
	Pos
	Name string // In lower case.
	// On is the operator's input, if it has one. If that was written as a table, OnTable is that table and On selects all of it.
	On      *Query
	OnTable *TableRef
	// PartitionBy, HashBy and OrderBy name columns of On.
	PartitionBy, HashBy []Ident
	OrderBy             []OperatorOrder
	LocalOrder          bool
	Options             []UsingOption
	Alias               Alias
}

// OperatorOrder is an entry of a table operator's ORDER BY.
type OperatorOrder struct {
	Ident
	Descending bool
}

func (*TableOperator) tableExpr() {}
