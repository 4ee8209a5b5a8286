package plan

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Query is a plan and the columns of it that make the result.
type Query struct {
	Branch
	Names []string
	// Origins has one for each of Names, if a client may ask about them.
	Origins []Origin
	Parts   []*Part // Those of the whole statement, in the order that they run.
	// Budget is how many rows the row executor may examine before a worker takes over; 0 for any number.
	Budget int64
	// JoinIndexes are those that the planner may read in place of some of the tables.
	JoinIndexes []*JoinIndex
}

// Origin is the column of a table or view that a result's column shows unchanged; zero if there is none.
// Clients look it up in the catalog to learn of keys and nulls, and to edit the rows.
type Origin struct {
	Relation schema.ID
	Number   int // From 1.
}

// Part is a table of a WITH clause that changes data. It runs once, before the
// statement's own query and at the same snapshot, and a [PartScan] reads its rows.
type Part struct {
	ID     int
	Name   string
	Query  *Query
	Change *Modify             // Applies the rows of Query, which is its Source; nil if the part only reads.
	Out    *ast.AnalyticOutput // The table that is made of its rows; may be nil.
	Read   bool
	Digits []int // If set, what is proved of each column; see [function.Operand].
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
//	the new row      unless Action is Delete; the old one where a Merge deletes
//	the row id       unless Action is Insert
//	the row's Action if Action is Merge
//	old values       one for each of Old
//	the portion      if Portioned
//	Conflict.Given
//	RETURNING        the last Returning columns
type Modify struct {
	Action    Action
	Target    Target
	Source    *Query
	Returning int

	// Supplied lists the places of the columns that an insert into a foreign server gives.
	Supplied []int
	// Assigned lists the places of the columns that an update may change.
	Assigned []int
	// Old lists the places of the columns whose old values the indexes and keys need and the new row does not give.
	Old []int
	// Repeats says that Source may give one stored row several times.
	Repeats bool
	// DropsDuplicates says that an insert leaves out each row that a table without duplicates already has.
	DropsDuplicates bool
	// MatchesOnce makes that an error in an update, which otherwise takes the first.
	MatchesOnce bool
	// Followed and Follows say that a later, or an earlier, part of the statement changes rows too.
	// Foreign keys wait until the last has done so.
	Followed, Follows bool

	// Portioned says that each row is changed for only a period of its valid time, and stays as it was for the rest.
	// FromNow says that the period begins with the transaction.
	Portioned, FromNow bool
	// Versioned says that the change is recorded in the table's transaction time. Either needs all of a row in Old.
	Versioned bool

	Conflict *Conflict // Set for ON CONFLICT.
	Else     *Modify   // The insert that follows an update that found no row. Its Upsert is set.
	Upsert   *Upsert
}

// Overwrites reports whether m can change or remove a stored row.
func (m *Modify) Overwrites() bool { return m.Action != Insert || len(m.Assigned) > 0 }

// PlacesRead returns, in order, the places of those columns of a row that some expressions read. Any of them may be nil.
func PlacesRead(row []*Column, exprs ...Expr) (places []int) {
	for _, e := range exprs {
		Contains(e, func(part Expr) bool {
			if column, ok := part.(*Column); ok {
				for place, c := range row {
					if c == column {
						places = append(places, place)
					}
				}
			}
			return false
		})
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// Conflict says what an insert does with a row whose key is taken.
type Conflict struct {
	Arbiters []int // The places in Target.Paths.Indexes of the indexes whose keys count.
	// Replaces says that the rows in the way are deleted, and Revisits that DO UPDATE may meet a row again.
	Replaces, Revisits bool

	// The rest is for DO UPDATE. Its expressions read Existing, Given and Proposed, which is the start of Source.
	Proposed, Given, Existing []*Column
	Set                       []Expr // One for each of Modify.Assigned; nil for DO NOTHING.
	Where                     Expr   // May be nil.
	// Returning stands in for the last columns of Source. It also reads Stored. Existing is NULL for an inserted row.
	Returning []Expr
	Stored    []*Column
}

// Upsert ties an insert to the update that it follows.
type Upsert struct {
	Index  int   // The place in Target.Paths.Indexes of the index whose keys the update fixed, or -1 if they have none.
	Places []int // Those of the keys' columns.
	Agrees Expr  // Over Target.Row: whether a row has those keys.
}

// Target is a table, the conditions that its rows must meet, and all that changes with them.
type Target struct {
	Table  *schema.Relation
	Row    []*Column // The table's columns, as Checks read them.
	Checks []Expr    // One for each of Table.Checks.
	Paths  *Paths    // Over Row; nil if the table has no index or partition.

	Veiled bool // An error must not show its values.

	// Parents are the table's enforced foreign keys, and Children those that refer to it.
	// Each is left out where the statement cannot break it.
	Parents, Children []*Reference
	Upkeep            []*Upkeep
}

// Reference is an enforced foreign key. References may form cycles.
type Reference struct {
	*schema.ForeignKey
	ChildTable, ParentTable *schema.Relation
	Veiled                  bool // An error must not show a key.
	// ToParent and ToChild have an entry for each column of the key.
	ToParent, ToChild []Conversion
	// ParentPartition reads ParentKey, if that includes the columns that partition the parent. It is nil if none do.
	ParentKey       []*Column
	ParentPartition Expr

	// These are set among Children, if an action changes the child.
	Child    *Target
	Defaults []Expr       // For SET DEFAULT, one for each column of the key.
	Assign   []Conversion // For ON UPDATE CASCADE: a parent's value as the child would store it.
}

// Conversion computes a value of another type from From. It is the zero Conversion where both types hold
// their values alike. If it is for comparison, then it is NULL, or fails, where no value is equal to From.
type Conversion struct {
	From *Column
	To   Expr
}

// Load adds rows that a client supplies.
type Load struct {
	Target    Target
	Supplied  []int  // The places in the table of the client's columns.
	Defaults  []Expr // By place in the table; nil where the client supplies the column.
	Generated []Expr // The same, over Target.Row, for the columns that are then computed; nil if none is.
}

// Columns returns the columns that the client supplies, in its order.
func (l *Load) Columns() []schema.Column {
	columns := make([]schema.Column, len(l.Supplied))
	for i, at := range l.Supplied {
		columns[i] = l.Target.Table.Columns[at]
	}
	return columns
}
