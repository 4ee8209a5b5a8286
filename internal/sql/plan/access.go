package plan

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Paths are a table's indexes and partitions, bound over one set of its columns.
type Paths struct {
	// Row has a column for each of the table's, whether or not a scan still reads it.
	Row []*Column
	// Indexes are in the order of [schema.Relation.AllIndexes].
	Indexes    []*Index
	Partitions Partitions // Nil unless the table has a [schema.Partitioning].
}

// Index is an index whose keys and condition are bound.
type Index struct {
	*schema.Index
	Exprs     []Expr // One for each of Keys.
	Condition Expr   // Nil unless the index is sparse.
}

// Partitions places a table's rows. Unless they say otherwise, its expressions run only in the row executor.
type Partitions interface {
	// ID returns the integer that names a row's partition. It fails with 23514 if none takes the row.
	ID() Expr
	// Numbers returns for each level what is NULL if no partition takes the row. A worker can compute these too.
	Numbers() []Expr
	// Surviving returns an ascending integer array, which reads no column, of the partitions that can hold
	// a row that meets every condition. The conditions may hold a [Param]. It is nil if they rule none out.
	Surviving(conditions []Expr) Expr
	// Count returns how many partitions there are.
	Count() int
}

// Access reads the entries of an index whose leading keys match, and whose next key is within
// bounds. Its expressions do not read the scan's columns, but may read those of a join's other side.
type Access struct {
	Index     *Index
	Matches   []Match
	Low, High *Bound // On the values, whatever the key's direction. Either may be nil.
	Ordered   bool   // What is above relies on the order of the rows.
	Reverse   bool   // Against the order of the entries.
	Fetch     bool   // The entries lack some column, so each row is then read by its id.
	Rows      int64  // An estimate, for one evaluation.
}

// Match is the values that a key may have. They need not be of its type.
type Match struct {
	Value Expr // Nil to match every value that the index holds.
	Any   bool // Value is an array of them.
	Null  bool // NULL matches NULL.
	// Pattern is "~~" or "~" if Value is a pattern for that operator. Only a system table has such an access, and a filter above it.
	Pattern string
}

// Bound is one end of a range.
type Bound struct {
	Value     Expr
	Inclusive bool
}

func (a *Access) eachExpr(visit func(*Expr)) {
	for i := range a.Matches {
		visit(&a.Matches[i].Value)
	}
	for _, bound := range [...]*Bound{a.Low, a.High} {
		if bound != nil {
			visit(&bound.Value)
		}
	}
}

func (a *Access) clone() *Access {
	c := *a
	c.Matches = slices.Clone(a.Matches)
	for _, bound := range [...]**Bound{&c.Low, &c.High} {
		if *bound != nil {
			*bound = new(**bound)
		}
	}
	return &c
}

// Unique reports whether the access names every key of a unique index, and so finds at most one row for each combination of values.
func (a *Access) Unique() bool {
	return a.Index.Unique && len(a.Matches) == len(a.Index.Keys) &&
		!slices.ContainsFunc(a.Matches, func(m Match) bool { return m.Null && !a.Index.NullsNotDistinct })
}

// Keyed reports whether the access narrows any key but the partition.
func (a *Access) Keyed() bool {
	partitioned := len(a.Matches) > 0 && a.Index.Keys[0].Partition
	return a.Low != nil || a.High != nil || len(a.Matches) > 1 || len(a.Matches) == 1 && !partitioned
}
