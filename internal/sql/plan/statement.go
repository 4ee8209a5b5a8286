package plan

import (
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Query is a plan and the columns of it that make the result.
type Query struct {
	Branch
	Names []string
	Parts []*Part // Those of the whole statement, in the order that they run.
	// Budget is how many rows the row executor may examine before a worker takes over; 0 for any number.
	Budget int64
}

// Part is a table of a WITH clause that changes data. It runs once, before the
// statement's own query and at the same snapshot, and a [PartScan] reads its rows.
type Part struct {
	ID     int
	Name   string
	Query  *Query
	Change *Modify // Applies the rows of Query, which is its Source; nil if the part only reads.
	Read   bool
}

// Types returns the types of the rows that the part returns.
func (p *Part) Types() []types.Type {
	ts := p.Query.Types()
	if p.Change != nil {
		return ts[len(ts)-p.Change.Returning:]
	}
	return ts
}

// PartScan reads every column of a part.
type PartScan struct {
	Part    *Part
	Columns []*Column
}

// Output implements [Node].
func (n *PartScan) Output() []*Column { return n.Columns }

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
	Paths  *Paths    // Over Row; nil if the table has no index or partition.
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
