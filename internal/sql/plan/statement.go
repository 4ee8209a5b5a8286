package plan

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Query is a plan and the columns of it that make the result.
type Query struct {
	Branch
	Names []string
}

// Types returns the types of the result.
func (q *Query) Types() []types.Type { return TypesOf(q.Columns) }

// TypesOf returns the type of each expression.
func TypesOf[E Expr](exprs []E) []types.Type {
	result := make([]types.Type, len(exprs))
	for i, e := range exprs {
		result[i] = e.Type()
	}
	return result
}

// Action is what happens to a row of a table.
type Action uint8

// The actions. A [Merge] gives each row one of the others.
const (
	Insert Action = iota
	Update
	Delete
	Merge
)

func (a Action) String() string { return [...]string{"INSERT", "UPDATE", "DELETE", "MERGE"}[a] }

// Modify changes a table according to the rows of Source, whose columns are, in order:
//
//	the new row      unless Action is Delete
//	the row id       unless Action is Insert
//	the row's Action if Action is Merge
//	RETURNING        the last Returning columns
type Modify struct {
	Action    Action
	Target    Target
	Source    *Query
	Returning int
}

// Target is a table and the conditions that its rows must meet.
type Target struct {
	Table  *schema.Relation
	Row    []*Column // The table's columns, as Checks read them.
	Checks []Expr    // One for each of Table.Checks.
}

// Load adds rows that a client supplies.
type Load struct {
	Target   Target
	Supplied []int  // The places in the table of the client's columns.
	Defaults []Expr // By place in the table; nil where the client supplies the column.
}

// Columns returns the columns that the client supplies, in its order.
func (l *Load) Columns() []schema.Column {
	columns := make([]schema.Column, len(l.Supplied))
	for i, at := range l.Supplied {
		columns[i] = l.Target.Table.Columns[at]
	}
	return columns
}
