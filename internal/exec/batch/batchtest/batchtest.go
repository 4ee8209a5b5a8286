// Package batchtest makes batches for tests, and reads them back.
package batchtest

import (
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"pgregory.net/rapid"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Build returns a batch of these rows.
func Build(ts []types.Type, rows ...[]types.Value) arrow.RecordBatch {
	builder := batch.NewBuilder(ts)
	for _, row := range rows {
		builder.AppendRow(row)
	}
	return builder.Finish()
}

// Rows returns the rows of some batches.
func Rows(ts []types.Type, batches ...arrow.RecordBatch) [][]types.Value {
	rows := [][]types.Value{}
	for _, b := range batches {
		for row := range batch.Rows(ts, b) {
			rows = append(rows, canonical(ts, row))
		}
	}
	return rows
}

var sharedTexts sync.Map

// Array returns an array that is == to any other of equal elements from this package, as they share their strings.
func Array(elements ...types.Value) types.Value {
	elements = slices.Clone(elements)
	for i, v := range elements {
		if v == types.NewString(v.Str()) {
			shared, _ := sharedTexts.LoadOrStore(v.Str(), v.Str())
			elements[i] = types.NewString(shared.(string))
		}
	}
	return types.NewArray(elements)
}

func canonical(ts []types.Type, row []types.Value) []types.Value {
	row = slices.Clone(row)
	for i, t := range ts {
		if t.Array && !row[i].IsNull() {
			row[i] = Array(row[i].Elements()...)
		}
	}
	return row
}

// Types returns a type of each kind that users store, a numeric of each width, and an array of each of those.
func Types() []types.Type {
	var ts []types.Type
	for kind := types.Bool; kind <= types.JSONB; kind++ {
		ts = append(ts, types.Of(kind))
	}
	ts = append(ts, types.Of(types.OID), types.Of(types.Name), types.Of(types.InternalChar))
	for _, precision := range []int{4, 9, 18, 19} {
		ts = append(ts, types.Decimal(precision, 2, types.Declared))
	}
	for _, t := range ts {
		ts = append(ts, t.ArrayOf())
	}
	return ts
}

// DrawRows draws up to limit rows.
func DrawRows(r *rapid.T, ts []types.Type, limit int) [][]types.Value {
	rows := make([][]types.Value, rapid.IntRange(0, limit).Draw(r, "rows"))
	for i := range rows {
		rows[i] = make([]types.Value, len(ts))
		for j, t := range ts {
			rows[i][j] = DrawValue(r, t)
		}
		rows[i] = canonical(ts, rows[i])
	}
	return rows
}

// DrawValue draws a value, or NULL.
func DrawValue(r *rapid.T, t types.Type) types.Value {
	within := func(limit int64) int64 { return rapid.Int64Range(-limit, limit).Draw(r, "number") }
	if rapid.IntRange(0, 7).Draw(r, "null") == 7 {
		return types.Null
	}
	if t.Array {
		elements := make([]types.Value, rapid.IntRange(0, 3).Draw(r, "length"))
		for i := range elements {
			elements[i] = DrawValue(r, t.Element())
		}
		return types.NewArray(elements)
	}
	switch t.Kind {
	case types.Bool:
		return types.NewBool(rapid.Bool().Draw(r, "bool"))
	case types.Int2:
		return types.NewInt(within(math.MaxInt16))
	case types.Int4, types.Date:
		return types.NewInt(within(math.MaxInt32))
	case types.Int8, types.Timestamp, types.Timestamptz:
		return types.NewInt(within(math.MaxInt64))
	case types.OID:
		return types.NewInt(int64(rapid.Uint32().Draw(r, "oid")))
	case types.Name:
		return types.NewString(rapid.StringMatching(`[a-zé" ]{0,30}`).Draw(r, "name"))
	case types.InternalChar:
		return types.NewString(rapid.StringMatching(`[\x01-\x7f]?`).Draw(r, "character"))
	case types.Time:
		return types.NewInt(rapid.Int64Range(0, 86_400_000_000).Draw(r, "time"))
	case types.Numeric:
		if t.Precision == types.MaxPrecision {
			return types.NewInt128(within(1<<60), rapid.Uint64().Draw(r, "low"))
		}
		return types.NewInt(within(int64(math.Pow10(min(int(t.Precision), 18))) - 1))
	case types.UUID:
		return types.NewInt128(within(math.MaxInt64), rapid.Uint64().Draw(r, "low"))
	case types.Float4:
		return types.NewFloat(float64(rapid.Float32().Draw(r, "real")))
	case types.Float8:
		return types.NewFloat(rapid.Float64().Draw(r, "double"))
	case types.Interval:
		months, days := int32(within(math.MaxInt32)), int32(within(math.MaxInt32))
		return types.NewInterval(types.Span{Months: months, Days: days, Micros: within(math.MaxInt64)})
	case types.Bytea:
		return types.NewString(string(rapid.SliceOf(rapid.Byte()).Draw(r, "bytes")))
	}
	return types.NewString(rapid.String().Draw(r, "text"))
}
