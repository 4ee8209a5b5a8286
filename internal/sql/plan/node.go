package plan

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Node is a relational operator.
type Node interface {
	// Output returns the columns that the node's parent can use.
	Output() []*Column
}

// Scan reads a stored table.
type Scan struct {
	Table   *schema.Relation
	Alias   string // For people only; may be empty.
	AsOf    uint64 // A commit timestamp; 0 for the statement's snapshot.
	Columns []*Column
	Fields  []schema.FieldID // One for each column.

	// Conditions are implied by the operators above, use only Columns, and cannot fail.
	// Predicates are those of them that a store can prune by. The planner sets both.
	Conditions []Expr
	Predicates []schema.Predicate
	// Statistics are those of the snapshot that the scan will read; nil if unknown.
	Statistics *schema.Statistics
	// Listing is what the executor has found of a foreign relation's files for this scan.
	Listing any

	// Paths are the table's indexes and partitions; nil if it has none, and in the past.
	Paths *Paths
	// Access is the way through one of them that the planner chose; nil to read the whole table.
	Access *Access
}

// ReadsTree reports whether the scan's rows come from BFS: from a row table, or an index of a column table.
// Those of a system table are fed to a worker in the same way, and so are some foreign relations'.
func (n *Scan) ReadsTree() bool { return n.Table.IsFed() || n.Access != nil }

// Values is a list of rows.
type Values struct {
	Columns []*Column
	Rows    [][]Expr
}

// LongList is the number of constant rows past which a worker gets them as data, not as SQL.
// The engine takes kilobytes of memory to plan each row of SQL.
const LongList = 100

// OneRow returns the input of a query that has no FROM.
func OneRow() *Values { return &Values{Rows: [][]Expr{nil}} }

// IsOneRow reports whether n is a single row with no columns.
func IsOneRow(n Node) bool {
	v, ok := n.(*Values)
	return ok && len(v.Rows) == 1 && len(v.Columns) == 0
}

// Project computes Columns from Exprs. A column that is its own expression passes through.
type Project struct {
	Input   Node
	Columns []*Column
	Exprs   []Expr
}

// Filter keeps the rows for which Condition is true.
type Filter struct {
	Input     Node
	Condition Expr
}

// Join joins two inputs. Right may use Left's columns if it is Lateral. A nil On is true.
type Join struct {
	Kind        ast.JoinKind
	Left, Right Node
	On          Expr
	Lateral     bool
	Merge       *MergeKey // Set by the planner to make the row executor read each side once.
}

// MergeKey says that each side of a join comes in ascending order of a value, but for NULLs, and that
// the join's On holds only where the two are equal. Their types are held and ordered alike.
type MergeKey struct{ Left, Right Expr }

// SortKey orders rows by one expression.
type SortKey struct {
	Expr                   Expr
	Descending, NullsFirst bool
}

// Measure is a call of an aggregate or window function.
type Measure struct {
	Column      *Column
	Call        *function.Call
	Args        []Expr
	Distinct    bool
	OrderBy     []SortKey // For an ordered-set aggregate, WITHIN GROUP; its expressions also end Args.
	Filter      Expr
	IgnoreNulls bool
	Over        *Over
}

// Over is a window.
type Over struct {
	PartitionBy []Expr
	OrderBy     []SortKey
	Frame       *Frame // Nil for the default.
}

// Frame is the part of a partition that a window function sees.
type Frame struct {
	Unit, Exclude          string // As in [ast.Frame].
	Start, End             ast.BoundKind
	StartOffset, EndOffset Expr
}

// Grouping is GROUPING(Keys).
type Grouping struct {
	Column *Column
	Keys   []*Column
}

// Aggregate groups by Keys, which pass through, or by each of Sets if there are any.
type Aggregate struct {
	Input     Node
	Keys      []*Column
	Sets      [][]*Column
	Measures  []*Measure
	Groupings []Grouping
}

// Window adds a column for each measure.
type Window struct {
	Input    Node
	Measures []*Measure
}

// Series is a set-returning call and the columns of its rows.
type Series struct {
	Call    *Call
	Columns []*Column
}

// Unnest repeats each row for the rows of its series, side by side, padding the shorter with NULL.
type Unnest struct {
	Input      Node
	Series     []Series
	Ordinality *Column // May be nil.
}

// Sort orders rows, if it has Keys, and keeps some, if it has a Limit or an Offset.
type Sort struct {
	Input         Node
	Keys          []SortKey
	Limit, Offset Expr
}

// Branch is an input whose columns are matched by position.
type Branch struct {
	Input   Node
	Columns []*Column
}

// SetOp is "union", "intersect" or "except" of its branches, from left to right.
type SetOp struct {
	Op       string
	All      bool
	Branches []Branch
	Columns  []*Column
	// Recurs is set by the planner, for the row executor, in the body of a recursive table. It is that table's ID.
	Recurs int
}

// CommonTable is a query that may be read more than once.
type CommonTable struct {
	ID           int
	Name         string
	Body         Branch
	Materialized *bool
	// Recursive says that Body is a union whose second branch reads the table itself.
	Recursive bool
	Readers   int
}

// Streams reports whether the row executor runs t for its one reader, who may stop it, and keeps no rows.
func (t *CommonTable) Streams() bool { return t.Recursive && t.Readers == 2 } // It is its own other reader.

// With makes Tables readable by Input, and each by those after it.
type With struct {
	Tables []*CommonTable
	Input  Node
}

// CommonScan reads Sources, which are columns of a common table's body, as Columns.
type CommonScan struct {
	Table            *CommonTable
	Columns, Sources []*Column
}

// Output implements [Node].
func (n *Scan) Output() []*Column { return n.Columns }

// Output implements [Node].
func (n *Values) Output() []*Column { return n.Columns }

// Output implements [Node].
func (n *Project) Output() []*Column { return n.Columns }

// Output implements [Node].
func (n *Filter) Output() []*Column { return n.Input.Output() }

// Output implements [Node].
func (n *Join) Output() []*Column { return slices.Concat(n.Left.Output(), n.Right.Output()) }

// Output implements [Node].
func (n *Aggregate) Output() []*Column {
	columns := withMeasures(n.Keys, n.Measures)
	for _, g := range n.Groupings {
		columns = append(columns, g.Column)
	}
	return columns
}

// Output implements [Node].
func (n *Window) Output() []*Column { return withMeasures(n.Input.Output(), n.Measures) }

// Output implements [Node].
func (n *Unnest) Output() []*Column {
	columns := slices.Clone(n.Input.Output())
	for _, s := range n.Series {
		columns = append(columns, s.Columns...)
	}
	if n.Ordinality != nil {
		columns = append(columns, n.Ordinality)
	}
	return columns
}

// Output implements [Node].
func (n *Sort) Output() []*Column { return n.Input.Output() }

// Output implements [Node].
func (n *SetOp) Output() []*Column { return n.Columns }

// Output implements [Node].
func (n *With) Output() []*Column { return n.Input.Output() }

// Output implements [Node].
func (n *CommonScan) Output() []*Column { return n.Columns }

func withMeasures(columns []*Column, measures []*Measure) []*Column {
	columns = slices.Clone(columns)
	for _, m := range measures {
		columns = append(columns, m.Column)
	}
	return columns
}
