// Package ast is the syntax tree. It records what was written, with names folded
// to lower case unless quoted, and knows nothing of meaning.
package ast

// Pos is a character of the parsed text, counting from 1. Nodes embed it.
type Pos int

// Position returns the place to blame in an error.
func (p Pos) Position() int { return int(p) }

// Node is any part of the tree.
type Node interface{ Position() int }

// Ident is one name.
type Ident struct {
	Pos
	Name string
}

// Name is a dotted name, such as schema.table.
type Name struct {
	Pos
	Parts []string
	// Signature is set only where a statement names a function as its object.
	Signature *Signature
	// Spelled is Parts with the letter case of their quotes, if the dialect has folded any.
	Spelled []string
}

// Last returns the name without its qualifiers.
func (n Name) Last() string { return n.Parts[len(n.Parts)-1] }

// TypeName is a type as written. SQL's spellings become pg_type's names: INTEGER
// is int4, DOUBLE PRECISION is float8, and a bare CHAR is bpchar with modifier 1.
type TypeName struct {
	Pos
	Name      string
	Modifiers []int
	Array     bool
	OfColumn  bool // Name is table.column, as %TYPE follows.
	// FromField and ToField qualify an interval, as in DAY TO SECOND. A single field sets both.
	FromField, ToField string
	LeadingDigits      int // Of the first field, where the fields are part of the type; otherwise 0.
	// Collation is a name as after COLLATE, which CASESPECIFIC and its like also set. It is empty for the dialect's default.
	Collation string
	Uppercase bool
	Floating  bool // NUMBER: a numeric that drops trailing zeros, and whose quotients keep their places.
	// Bytes is the size of BYTE or VARBYTE, which only a cast applies. It is negative for BYTE, which also pads.
	Bytes int
}

// Expr is a value expression.
type Expr interface {
	Node
	expr()
}

// LiteralKind tells literals apart.
type LiteralKind uint8

// The kinds of literal.
const (
	NullLiteral   LiteralKind = iota
	BoolLiteral               // Text is "true" or "false".
	NumberLiteral             // Text is decimal, without underscores, with any minus sign folded in.
	StringLiteral             // Text has its escapes resolved.
)

// Quantifier says how a comparison applies to a set.
type Quantifier uint8

// The quantifiers.
const (
	Any Quantifier = iota
	All
)

type (
	// Literal is a constant. DATE '...' and its like are a [Cast] of one.
	Literal struct {
		Pos
		Kind LiteralKind
		Text string
	}
	// Param is $Number.
	Param struct {
		Pos
		Number int
	}
	// ColumnRef names a column.
	ColumnRef struct {
		Name
		Keys []string // The parts after "payload", as they were written, if it has that part.
		// Variable is set, after parsing, in a routine that has a variable of this name.
		Variable *Variable
	}
	// Star is * or qualifier.*.
	Star struct {
		Pos
		Qualifier []string
	}
	// Default is the word DEFAULT in place of a value.
	Default struct{ Pos }

	// Operator applies Op, with no Left if it is a prefix. Op is a symbol, with != spelled
	// <>, or "and", "or", "not" or "is distinct from". LIKE is ~~, ILIKE is ~~*, and their
	// negations are !~~ and !~~*; ESCAPE wraps the pattern in like_escape(pattern, escape).
	// SIMILAR TO is ~ (or !~) on similar_to_escape(pattern[, escape]).
	Operator struct {
		Pos
		Op          string
		Left, Right Expr
	}
	// Is is Operand IS [NOT] Test, where Test is "null", "true", "false" or "unknown".
	Is struct {
		Pos
		Operand Expr
		Test    string
		Not     bool
	}
	// Between is Operand [NOT] BETWEEN [SYMMETRIC] Low AND High.
	Between struct {
		Pos
		Operand, Low, High Expr
		Not, Symmetric     bool
	}
	// In is Operand [NOT] IN (List), or IN (Query).
	In struct {
		Pos
		Operand Expr
		List    []Expr
		Query   *Query
		Not     bool
	}
	// Quantified is Left Op ANY|ALL (Query), or of an Array or a List.
	Quantified struct {
		Pos
		Op         string
		Quantifier Quantifier
		Left       Expr
		Query      *Query
		Array      Expr
		List       []Expr
	}
	// Case is a CASE expression; Operand and Else may be nil.
	Case struct {
		Pos
		Operand Expr
		Whens   []When
		Else    Expr
	}
	// When is one arm of a [Case].
	When struct{ Condition, Result Expr }
	// Cast is CAST(Operand AS Type), Operand::Type or Type 'literal'.
	Cast struct {
		Pos
		Operand Expr
		Type    TypeName // It has no name if only attributes are stated.
		Style   CastStyle
		Attributes
	}
	// Collate is Operand COLLATE Collation.
	Collate struct {
		Pos
		Operand   Expr
		Collation string
	}
	// Call is a function call. SQL's special forms become ordinary calls, as in PostgreSQL:
	// extract('year', x), substring(s, from, for), position(haystack, needle), btrim, ltrim,
	// rtrim, overlay, timezone(zone, x), overlaps(a, b, c, d), coalesce, nullif, greatest,
	// least, grouping, and current_date and its like with no arguments (or one precision).
	Call struct {
		Pos
		Name        Name
		Args        []Expr
		ArgNames    []string // Nil, or one for each argument, empty where it is positional.
		Star        bool
		Distinct    bool
		OrderBy     []OrderItem
		WithinGroup []OrderItem
		Filter      Expr
		IgnoreNulls bool
		Over        *Window
	}
	// Variadic is VARIADIC Array, as the last argument of a call.
	Variadic struct {
		Pos
		Array Expr
	}
	// Subquery is (Query) used as a value.
	Subquery struct {
		Pos
		Query *Query
	}
	// Exists is EXISTS (Query).
	Exists struct {
		Pos
		Query *Query
	}
	// Array is ARRAY[Elements] or ARRAY(Query).
	Array struct {
		Pos
		Elements []Expr
		Query    *Query
	}
	// Subscript is Operand[Low], or the slice Operand[Low:High], whose bounds may be nil.
	Subscript struct {
		Pos
		Operand, Low, High Expr
		Slice              bool
	}
	// Field is (Operand).Name, or (Operand).* if Name is empty.
	Field struct {
		Pos
		Operand Expr
		Name    string
	}

	// Row is ROW(Fields), or two or more Fields in parentheses.
	Row struct {
		Pos
		Fields []Expr
		Names  []string // Those of the fields, if it stands for a record of a routine.
	}
)

// Window is a window definition. OVER w sets Base alone, and Bare.
type Window struct {
	Pos
	Base        string
	Bare        bool
	PartitionBy []Expr
	OrderBy     []OrderItem
	Reset       Expr // The condition of RESET WHEN.
	Frame       *Frame
}

// Frame is a window's frame. An omitted end is CURRENT ROW.
type Frame struct {
	Pos
	Unit       string // "rows", "range" or "groups".
	Start, End FrameBound
	Exclude    string // "", "current row", "group" or "ties".
}

// BoundKind is the kind of a frame's bound, in frame order.
type BoundKind uint8

// The kinds of bound.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// FrameBound is one end of a frame.
type FrameBound struct {
	Kind   BoundKind
	Offset Expr
}

// OrderItem is one sort key. NullsFirst has the dialect's default applied.
type OrderItem struct {
	Expr       Expr
	Descending bool
	NullsFirst bool
}

func (*Literal) expr()    {}
func (*Param) expr()      {}
func (*ColumnRef) expr()  {}
func (*Star) expr()       {}
func (*Default) expr()    {}
func (*Operator) expr()   {}
func (*Is) expr()         {}
func (*Between) expr()    {}
func (*In) expr()         {}
func (*Quantified) expr() {}
func (*Case) expr()       {}
func (*Cast) expr()       {}
func (*Collate) expr()    {}
func (*Call) expr()       {}
func (*Variadic) expr()   {}
func (*Subquery) expr()   {}
func (*Exists) expr()     {}
func (*Array) expr()      {}
func (*Subscript) expr()  {}
func (*Row) expr()        {}
func (*Field) expr()      {}
