package ast

// Signature follows the name of a function in a statement about it. Without Listed, the name alone was given.
type Signature struct {
	Listed bool
	Types  []TypeName // Of the inputs.
}

// FunctionParam defines a parameter of a function, or a column of RETURNS TABLE. Its Name may be empty.
type FunctionParam struct {
	Pos
	Name    string
	In, Out bool
	Type    TypeName
	Default *StoredExpr
}

// FunctionOptions are those that a statement states. The others are empty or nil.
type FunctionOptions struct {
	Volatility, Parallel string
	Strict, Definer      *bool
	SearchPath           *SearchPath
}

// SearchPath is a function's SET search_path. Schemas is nil for RESET.
type SearchPath struct {
	Schemas     []string
	FromCurrent bool
}

type (
	// CreateFunction makes a function written in SQL.
	CreateFunction struct {
		ddl
		Pos
		Name         Name
		OrReplace    bool
		Params       []FunctionParam // Those of RETURNS TABLE come last.
		Returns      *TypeName       // A type, or the name of a relation; nil if the outputs say.
		ReturnsSet   bool
		ReturnsTable bool
		Options      FunctionOptions
		Body         string // A query, or RETURN and an expression.
		BodyPos      Pos
		Quoted       bool // Body was a string, and has not been parsed.
	}
	// AlterFunction changes the options of a function.
	AlterFunction struct {
		action
		Options FunctionOptions
	}
)
