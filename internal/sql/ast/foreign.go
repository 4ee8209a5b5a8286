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

// ForeignTableObject is the kind of a stored relation whose rows are outside.
const ForeignTableObject ObjectKind = "foreign table"

// CreateForeignTable is CREATE FOREIGN TABLE.
type CreateForeignTable struct {
	ddl
	Pos
	Name        Name
	IfNotExists bool
	Columns     []ColumnDef // Nil if they are to be discovered, or are those of Like.
	Like        *Name
	// Kind names the kind of source that the clauses belong to.
	Kind    string
	Options []UsingOption
	// Authorization is that of EXTERNAL SECURITY, and Trust is "definer", "invoker" or empty.
	Authorization *Name
	Trust         string
	PathColumns   []ColumnDef // Those of PARTITION BY.
	WriteOnly     bool
	Rejects       []Option // LOG INTO and REJECT LIMIT.
}

// HoldsSecret reports whether the option gives credentials itself, and not the name of some.
func (o UsingOption) HoldsSecret() bool {
	return o.Name == "access_key" || o.Name == "session_token" || o.Name == "authorization" && o.Object == nil
}

// The names that a foreign table gives its objects' keys and its JSON records.
const (
	PathColumn    = "$path"
	PayloadColumn = "payload"
)

// PathColumnsOption holds the columns of PARTITION BY, in the form of a foreign table that names a server.
const PathColumnsOption = "path_columns"
