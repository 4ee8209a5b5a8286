package plan

import "github.com/tarn-db/tarn/internal/sql/schema"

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

// Partitions places a table's rows. Its expressions run only in the row executor.
type Partitions interface {
	// ID returns the integer that names a row's partition. It fails with 23514 if none takes the row.
	ID() Expr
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
	Reverse   bool   // Against the order of the entries.
	Fetch     bool   // The entries lack some column, so each row is then read by its id.
	Rows      int64  // An estimate, for one evaluation.
}

// Match is the values that a key may have. They need not be of its type.
type Match struct {
	Value Expr // Nil to match every value that the index holds.
	Any   bool // Value is an array of them.
	Null  bool // NULL matches NULL.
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
