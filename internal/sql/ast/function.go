package ast

import "slices"

// Signature follows the name of a function in a statement about it. Without Listed, the name alone was given.
type Signature struct {
	Listed bool
	Types  []TypeName // Of the inputs.
}

// FunctionParam defines a parameter of a function, or a column of RETURNS TABLE. Its Name may be empty.
type FunctionParam struct {
	Pos
	Name     string
	In, Out  bool
	Variadic bool
	Type     TypeName
	Default  *StoredExpr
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
	// CreateFunction makes a function or a procedure.
	CreateFunction struct {
		ddl
		Pos
		Name         Name
		OrReplace    bool
		Params       []FunctionParam // Those of RETURNS TABLE come last.
		Returns      *TypeName       // A type, or the name of a relation; nil if the outputs say.
		ReturnsSet   bool
		ReturnsTable bool
		Procedure    bool
		Options      FunctionOptions
		Language     string // Empty for SQL.
		Body         string // Statements, or RETURN and an expression.
		BodyPos      Pos
		Quoted       bool // Body is kept as a string, whose names are resolved at each call.
	}
	// CallProcedure is CALL.
	CallProcedure struct {
		Pos
		Call *Call
	}
	// AlterFunction changes the options of a function.
	AlterFunction struct {
		action
		Options FunctionOptions
	}
)

func (*CallProcedure) statement() {}

// Changes reports whether a statement is anything but a query that only reads.
func Changes(statement Statement) bool {
	q, isQuery := statement.(*Query)
	return !isQuery || q.With != nil && slices.ContainsFunc(q.With.Tables, func(t CommonTable) bool { return t.Change != nil })
}

// ClausesOf returns the WITH and RETURNING of INSERT, UPDATE, DELETE or MERGE, and nil for any other statement.
func ClausesOf(statement Statement) (*With, []SelectItem) {
	switch st := statement.(type) {
	case *Insert:
		return st.With, st.Returning
	case *Update:
		return st.With, st.Returning
	case *Delete:
		return st.With, st.Returning
	case *Merge:
		return st.With, st.Returning
	}
	return nil, nil
}

// IsRoutine reports whether objects of the kind are named with their parameters.
func (k ObjectKind) IsRoutine() bool {
	return k == FunctionObject || k == ProcedureObject || k == RoutineObject
}

// Includes reports whether a statement about the kind k may name an object of another.
func (k ObjectKind) Includes(other ObjectKind) bool {
	return k == other || k == RoutineObject && other.IsRoutine() || k == TableObject && other == ForeignTableObject
}
