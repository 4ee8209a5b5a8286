// Package batch holds rows as Arrow record batches.
//
// Batches match by position and type; column names carry no meaning. Their
// memory is Go's, so nobody needs to release them, and they never change once
// made. The layouts follow the column engine's, so that most values cross to and
// from a worker by a plain copy:
//
//	boolean            uint8, 0 or 1
//	integers, floats   the Arrow type of that width
//	numeric            decimal64 up to 18 digits, else decimal128
//	date, time[stamp]  date32, time64 and timestamp in microseconds; infinities as in [types.Value]
//	interval           16 bytes: months int32, days int32, microseconds int64
//	uuid               16 bytes: its number, little-endian
//	strings, json      utf8
//	bytea              binary
//	arrays             list
//
// The strings of one column of one batch total at most [MaxColumnBytes].
package batch

import (
	"iter"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// MaxColumnBytes is what a column's 32-bit offsets can address.
const MaxColumnBytes = math.MaxInt32

// Schema returns the Arrow schema of batches with these column types.
func Schema(ts []types.Type) *arrow.Schema {
	fields := make([]arrow.Field, len(ts))
	for i, t := range ts {
		fields[i] = field(i, dataType(t))
	}
	return arrow.NewSchema(fields, nil)
}

func field(position int, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: "c" + strconv.Itoa(position), Type: t, Nullable: true}
}

func fromColumns(columns []arrow.Array, rows int64) arrow.RecordBatch {
	fields := make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = field(i, column.DataType())
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, rows)
}

// Rows yields each row of b, in a slice that it reuses.
func Rows(ts []types.Type, b arrow.RecordBatch) iter.Seq[[]types.Value] {
	return func(yield func([]types.Value) bool) {
		readers := make([]func(int) types.Value, len(ts))
		for i, t := range ts {
			readers[i] = Reader(t, b.Column(i))
		}
		values := make([]types.Value, len(ts))
		for row := range int(b.NumRows()) {
			for i, read := range readers {
				values[i] = read(row)
			}
			if !yield(values) {
				return
			}
		}
	}
}

// Vectors returns the columns of b, which share its memory.
func Vectors(ts []types.Type, b arrow.RecordBatch) []Vector {
	vectors := make([]Vector, len(ts))
	for i, t := range ts {
		vectors[i] = view(t, b.Column(i).Data(), 0, int(b.NumRows()))
	}
	return vectors
}

// Assemble returns a batch that takes over the memory of its columns.
func Assemble(ts []types.Type, rows int, vectors []Vector) arrow.RecordBatch {
	return assemble(Schema(ts), rows, vectors)
}

// Select returns those columns of b, without copying them.
func Select(b arrow.RecordBatch, columns []int) arrow.RecordBatch {
	selected := make([]arrow.Array, len(columns))
	for i, position := range columns {
		selected[i] = b.Column(position)
	}
	return fromColumns(selected, b.NumRows())
}

// Join puts one or more batches of equal length side by side, without copying them.
func Join(parts ...arrow.RecordBatch) arrow.RecordBatch {
	var columns []arrow.Array
	for _, part := range parts {
		columns = append(columns, part.Columns()...)
	}
	return fromColumns(columns, parts[0].NumRows())
}

// Filter returns the rows of b that keep accepts. It asks once for each row, in order.
func Filter(ts []types.Type, b arrow.RecordBatch, keep func(row int) bool) arrow.RecordBatch {
	var kept []int32
	for row := range int(b.NumRows()) {
		if keep(row) {
			kept = append(kept, int32(row))
		}
	}
	if len(kept) == int(b.NumRows()) {
		return b
	}
	builder := NewBuilder(ts)
	for i, column := range Vectors(ts, b) {
		builder.Column(i).Gather(&column, kept)
	}
	return assemble(builder.schema, len(kept), builder.columns)
}

// Size estimates the bytes of memory that b keeps alive.
func Size(b arrow.RecordBatch) int64 {
	var size int64
	for _, column := range b.Columns() {
		size += dataSize(column.Data())
	}
	return size
}

func dataSize(data arrow.ArrayData) int64 {
	const headers = 400 // The array, its data and its buffer structs: they outweigh a few rows.
	size := int64(headers)
	for _, buffer := range data.Buffers() {
		if buffer != nil {
			size += int64(cap(buffer.Buf()))
		}
	}
	for _, child := range data.Children() {
		size += dataSize(child)
	}
	return size
}
