package plan

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Lock locks the stored rows behind each row that passes. It stands above a query's ORDER BY and
// below its LIMIT, so that it locks no row that is not returned. It runs only in the row executor.
type Lock struct {
	Input Node
	Rows  []LockedRow
}

// LockedRow is one table's part of a row. Its ID is NULL where an outer join found none.
type LockedRow struct {
	Table    *schema.Relation
	ID       *Column
	Strength ast.LockStrength
	Wait     ast.LockWait
}

// Output implements [Node].
func (n *Lock) Output() []*Column { return n.Input.Output() }
