package batch

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Builder collects rows, whole or column by column. Its user finishes a batch
// before [Builder.Size] passes [MaxColumnBytes].
type Builder struct {
	schema  *arrow.Schema
	columns []ColumnBuilder
	rows    int // Counts only where there is no column to do it.
}

// NewBuilder returns an empty builder.
func NewBuilder(ts []types.Type) *Builder {
	b := &Builder{schema: Schema(ts), columns: make([]ColumnBuilder, len(ts))}
	for i, t := range ts {
		b.columns[i] = NewVector(t)
	}
	return b
}

// AppendRow adds a value to each column.
func (b *Builder) AppendRow(row []types.Value) {
	for i := range b.columns {
		b.columns[i].Append(row[i])
	}
	b.rows++
}

// Column returns one column. All must be of one length when the batch is finished.
func (b *Builder) Column(i int) *ColumnBuilder { return &b.columns[i] }

// Len is the number of rows so far.
func (b *Builder) Len() int {
	if len(b.columns) == 0 {
		return b.rows
	}
	return b.columns[0].Rows
}

// Size is the bytes so far.
func (b *Builder) Size() int {
	size := 0
	for i := range b.columns {
		size += b.columns[i].Size()
	}
	return size
}

// Finish returns the rows so far, and starts again with none.
func (b *Builder) Finish() arrow.RecordBatch {
	finished := assemble(b.schema, b.Len(), b.columns)
	for i := range b.columns {
		b.columns[i].Renew()
	}
	b.rows = 0
	return finished
}

func assemble(schema *arrow.Schema, rows int, vectors []Vector) arrow.RecordBatch {
	columns := make([]arrow.Array, len(vectors))
	for i := range vectors {
		columns[i] = array.MakeFromData(vectors[i].arrayData(schema.Field(i).Type))
	}
	return array.NewRecordBatch(schema, columns, int64(rows))
}

// ColumnBuilder is a column that is being built.
type ColumnBuilder = Vector

// Append adds a value, and copies its string or elements.
func (v *Vector) Append(value types.Value) {
	if value.IsNull() {
		v.SetNull(v.Rows) // Its parts all read as zero, which fills its place below.
	}
	v.Rows++
	le := binary.LittleEndian
	switch v.Layout {
	case Int8:
		v.Data = append(v.Data, byte(value.Int()))
	case Int16:
		v.Data = le.AppendUint16(v.Data, uint16(value.Int()))
	case Int32:
		v.Data = le.AppendUint32(v.Data, uint32(value.Int()))
	case Int64:
		v.Data = le.AppendUint64(v.Data, uint64(value.Int()))
	case Int128:
		high, low := value.Int128()
		v.Data = le.AppendUint64(le.AppendUint64(v.Data, low), uint64(high))
	case Float32:
		v.Data = le.AppendUint32(v.Data, math.Float32bits(float32(value.Float())))
	case Float64:
		v.Data = le.AppendUint64(v.Data, math.Float64bits(value.Float()))
	case Interval:
		span := value.Interval()
		v.Data = le.AppendUint32(le.AppendUint32(v.Data, uint32(span.Months)), uint32(span.Days))
		v.Data = le.AppendUint64(v.Data, uint64(span.Micros))
	case Bytes:
		v.Data = append(v.Data, value.Str()...)
		v.Offsets = append(v.Offsets, int32(len(v.Data)))
	case List:
		if !value.IsNull() {
			for _, element := range value.Elements() {
				v.Elements.Append(element)
			}
		}
		v.Offsets = append(v.Offsets, int32(v.Elements.Rows))
	}
}
