package ast

// PseudoTable qualifies the columns that a [Selection] or a [Hierarchy] computes. No name that is written can be so long.
const PseudoTable = "the pseudo-columns of a query block, such as ROWNUM and LEVEL, are here"

// ShapedFrom stands alone in FROM if some of WHERE's conditions shape the joins, or if the rows form a hierarchy.
type ShapedFrom struct {
	Pos
	From       []TableExpr
	Conditions []MarkedCondition
	Hierarchy  *Hierarchy
}

// MarkedCondition is a term of WHERE, and those of its columns that (+) followed.
type MarkedCondition struct {
	Condition Expr
	Optional  []*ColumnRef
}

// Hierarchy is CONNECT BY and the clauses that go with it.
type Hierarchy struct {
	Pos
	StartWith, ConnectBy Expr
	NoCycle              bool
	Siblings             []OrderItem
	Computed             []PseudoColumn
}

// PseudoColumn is a value that is computed for each row ahead of the expressions that read it, as Table.Name.
type PseudoColumn struct {
	Pos
	Table, Name string
	Args        []Expr
	Connects    bool // It is PRIOR within CONNECT BY.
}

// Selection stands for the WHERE of a statement that also counts the rows that meet Condition, which may be nil.
type Selection struct {
	Pos
	Condition Expr
	OrderBy   []OrderItem
	Limit     Expr
	Counts    []RowCount
	Numbered  bool           // The statement reads ROWNUM.
	Shared    []PseudoColumn // Each is its one argument, evaluated once for a row.
}

// RowCount is the condition ROWNUM Op Bound.
type RowCount struct {
	Op    string
	Bound Expr
}

// Joined stands alone among the other tables of an UPDATE or DELETE whose own table is one of Tables, or within their joins.
type Joined struct {
	Pos
	Tables []TableExpr
}

// JoinedIn returns that of a change's other tables, or nil.
func JoinedIn(others []TableExpr) (joined *Joined) {
	if len(others) == 1 {
		joined, _ = others[0].(*Joined)
	}
	return joined
}

func (*ShapedFrom) tableExpr() {}
func (*Joined) tableExpr()     {}
func (*Selection) expr()       {}

// Conjuncts returns the terms that AND joins in e, which may be nil.
func Conjuncts(e Expr) []Expr {
	if and, ok := e.(*Operator); ok && and.Op == "and" {
		return append(Conjuncts(and.Left), Conjuncts(and.Right)...)
	} else if e == nil {
		return nil
	}
	return []Expr{e}
}

// And joins those conditions that are not nil. It returns nil if there are none.
func And(conditions ...Expr) (all Expr) {
	for _, c := range conditions {
		if all == nil {
			all = c
		} else if c != nil {
			all = &Operator{Pos: Pos(c.Position()), Op: "and", Left: all, Right: c}
		}
	}
	return all
}
