package dictionary

import (
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Stream gives the rows of a table that is too large to hold. Each scan reads it anew.
type Stream struct {
	// Read hands on exactly the rows that the request wants, as [types.Dictionary] does.
	Read func(d *Dictionary, request *types.SystemRead) error
	// These are the planner's estimates: of the table's rows, and of the values in each of its Keys.
	Rows, Distinct int64
}
