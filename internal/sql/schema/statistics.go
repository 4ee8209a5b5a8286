package schema

import "github.com/tarn-db/tarn/internal/sql/types"

// Statistics describe the rows that one snapshot of a table shows.
type Statistics struct {
	Rows    int64 // An estimate.
	Columns map[FieldID]ColumnStatistics
}

// ColumnStatistics describe one column.
type ColumnStatistics struct {
	// Min and Max are NULL if unknown. Otherwise they bound every stored value but NaN,
	// deleted rows included, and plans may rely on it.
	Min, Max types.Value
	NoNulls  bool           // Plans may rely on it too.
	Spelling types.Spelling // Of a collated string. Plans may rely on this too.
	Distinct int64          // An estimate; 0 if unknown.
	Unique   bool           // No two rows have the same value, other than NULL. Plans may rely on this too.
	Coded    bool           // A scan can give its [FieldID.Codes].
}

// Comparison is the test that a [Predicate] makes.
type Comparison uint8

// The comparisons.
const (
	In Comparison = iota // Equal to one of the values.
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	IsNull
	IsNotNull
)

// Predicate is a condition that every wanted row meets. A store may use it to
// skip data; the query still applies it.
type Predicate struct {
	Column     FieldID
	Comparison Comparison
	Values     []types.Value // Of the column's type, and not NULL. Strings compare by their bytes.
}

// keyFields lies above the id of any column or part of one. Manifests store the sums.
const keyFields FieldID = 3 << 29

// codeFields lies between the ids of columns' parts and keyFields.
const codeFields FieldID = 5 << 28

// Codes returns the id under which a scan gives a string column in the form that is quickest to group and match. No table has such a column.
func (id FieldID) Codes() FieldID { return id + codeFields }

// Keys returns the id under which the keys of a collated column are bounded and tested. No table has such a column.
func (id FieldID) Keys() FieldID { return id + keyFields }

// KeysOf is the inverse of [FieldID.Keys].
func (id FieldID) KeysOf() (column FieldID, ok bool) {
	return id - keyFields, id > keyFields && id < RowIDField
}
