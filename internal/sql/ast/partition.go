package ast

// Partitioning is PARTITION BY RANGE_N, CASE_N or RANGE.
type Partitioning struct {
	Pos
	Levels []Expr // Each a [RangeN] or a [CaseN].
}

// Leftovers says which partitions take the rows that no range or case does.
type Leftovers struct {
	Other   bool // NO RANGE or NO CASE.
	Unknown bool
	Shared  bool // OR joins the two in one partition.
}

// RangeDef is one range of RANGE_N, or one PARTITION clause, which has a Name and excludes its High.
// A bound is nil if it is left out, and a [Star] for *, MINVALUE and MAXVALUE.
type RangeDef struct {
	Pos
	Name            string
	Low, High, Each Expr
}

type (
	// RangeN numbers the range that holds Operand. PARTITION BY RANGE is one whose ranges have names.
	RangeN struct {
		Pos
		Operand StoredExpr
		Ranges  []RangeDef
		Leftovers
	}
	// CaseN numbers the first condition that holds.
	CaseN struct {
		Pos
		Conditions []StoredExpr
		Leftovers
	}
)

func (*RangeN) expr() {}
func (*CaseN) expr()  {}

// PartitionRef is PARTITION Name, or PARTITION FOR (Value).
type PartitionRef struct {
	Pos
	Name  string
	Value Expr
}

// RangeChange is DROP RANGE or ADD RANGE.
type RangeChange struct {
	Pos
	Drop   bool
	Level  int // Counts from 1.
	Ranges []RangeDef
	Leftovers
	Where Expr // A condition on PARTITION, in place of Ranges.
}

// AlterPartitions changes a table's partitions.
type AlterPartitions struct {
	action
	Pos
	Verb string // "add", "drop", "truncate", "rename", "split" or "merge" of a named partition, or "modify".

	Add       RangeDef
	Partition PartitionRef
	IfExists  bool
	To        Ident
	Others    []PartitionRef // Those that follow Partition in a merge.
	Into      []RangeDef     // What a split or a merge makes. The last may leave its end unsaid.

	PrimaryIndex []Ident // The columns that MODIFY restates, if any.
	Changes      []RangeChange
	WithDelete   bool
}
