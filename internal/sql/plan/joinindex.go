package plan

import (
	"slices"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// JoinIndex is a join index's definition, bound over columns of its own. It is never changed.
type JoinIndex struct {
	// Relation stores it: a column for each of Values, and then for each of Measures.
	Relation   *schema.Relation
	Tables     []*Scan // Each has only the columns that the index uses.
	Conditions []Expr
	Values     []Expr     // The select list or, if there are Measures, the keys of GROUP BY.
	Measures   []*Measure // Counts, sums, minimums and maximums. The first is count(*).

	// Compiled is for the upkeep of the index, to keep programs in for as long as a cached plan holds this definition.
	Compiled sync.Pool
}

// IsAggregate reports whether the index has a row for each group.
func (j *JoinIndex) IsAggregate() bool { return len(j.Measures) > 0 }

// Exprs returns every expression that the index evaluates.
func (j *JoinIndex) Exprs() []Expr {
	exprs := slices.Concat(j.Conditions, j.Values)
	for _, m := range j.Measures {
		exprs = append(exprs, m.Args...)
	}
	return exprs
}

// Upkeep says that changes to a table must reach a join index.
type Upkeep struct {
	Index  *JoinIndex
	Table  int   // The table's place in Index.Tables.
	Places []int // Where the columns of that scan are in the table's rows.
}
