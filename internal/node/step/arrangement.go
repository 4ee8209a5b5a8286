package step

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// ZoneRows is how many rows of an ordered segment a scan reads or skips together.
const ZoneRows = 30 * 2048

// Arrangement is how a table's rows are best kept for the queries that read it. No result depends on it.
type Arrangement struct {
	// Version rises with each change. At 0, rows are kept as they were loaded.
	Version int64 `json:"version"`
	// Order sorts rows. Those that tie keep the order in which they were loaded.
	Order []OrderKey `json:"order,omitempty"`
	// Coded are string columns of few values. A segment holds each a second time, as [schema.FieldID.Codes].
	Coded []Column `json:"coded,omitempty"`
}

// OrderKey sorts rows by the range that a column falls in. Few ranges keep most of the order that the rows had.
type OrderKey struct {
	Column
	// Starts are the least values of the ranges after the first, in the protocol's binary format. With none, each value is a range.
	Starts [][]byte `json:"starts,omitempty"`
}

// Within returns the part of an arrangement that is about these columns. Others have been dropped, or have changed type.
func (a Arrangement) Within(columns []Column) Arrangement {
	a.Order = slices.DeleteFunc(slices.Clone(a.Order), func(k OrderKey) bool { return !slices.Contains(columns, k.Column) })
	a.Coded = slices.DeleteFunc(slices.Clone(a.Coded), func(c Column) bool { return !slices.Contains(columns, c) })
	return a
}

// Values decodes Starts.
func (k OrderKey) Values() (starts []types.Value, err error) {
	starts = make([]types.Value, len(k.Starts))
	for i := 0; err == nil && i < len(starts); i++ {
		starts[i], err = types.ParseBinary(k.Type, k.Starts[i])
	}
	return starts, err
}

// OrderBy returns the terms of an ORDER BY that puts a scan's rows in the order. The scan must have [AddressField].
func (a Arrangement) OrderBy() (terms []string, _ error) {
	for _, key := range a.Order {
		starts, err := key.Values()
		if err != nil {
			return nil, err
		}
		if len(starts) == 0 {
			terms = append(terms, ColumnName(key.Field))
		} else {
			terms = append(terms, "CAST("+key.rangeSQL(starts, 0)+" AS SMALLINT)")
		}
	}
	if terms != nil {
		terms = append(terms, ColumnName(AddressField))
	}
	return terms, nil
}

// rangeSQL finds the number of a row's range by halving. NULL falls in the last.
func (k OrderKey) rangeSQL(starts []types.Value, first int) string {
	if len(starts) == 0 {
		return strconv.Itoa(first)
	}
	half := len(starts) / 2
	return fmt.Sprintf("CASE WHEN %s < %s THEN %s ELSE %s END", ColumnName(k.Field), types.Literal(k.Type, starts[half]),
		k.rangeSQL(starts[:half], first), k.rangeSQL(starts[half+1:], first+half+1))
}

// Codes returns the column that holds a column's codes.
func (c Column) Codes() Column { return Column{Field: c.Field.Codes(), Type: c.Type} }

// Codes reports whether the arrangement has codes for a field.
func (a Arrangement) Codes(field schema.FieldID) bool {
	return slices.ContainsFunc(a.Coded, func(c Column) bool { return c.Field == field })
}
