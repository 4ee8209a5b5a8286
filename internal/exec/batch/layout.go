package batch

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Layout is how a type's values lie in a [Vector].
type Layout uint8

// The layouts.
const (
	Int8 Layout = iota
	Int16
	Int32
	Int64
	Int128
	Float32
	Float64
	Interval
	Bytes
	List
)

const decimal64Digits = 18

// LayoutOf returns the layout of a type.
func LayoutOf(t types.Type) Layout {
	if t.Array {
		return List
	}
	if t.Kind == types.Numeric && t.Precision > decimal64Digits {
		return Int128
	}
	return kinds[t.Kind.Held()].layout
}

// Width is the bytes of one value, or 0 if they vary.
func (l Layout) Width() int { return widths[l] }

var widths = [...]int{Int8: 1, Int16: 2, Int32: 4, Int64: 8, Int128: 16, Float32: 4, Float64: 8, Interval: 16, Bytes: 0, List: 0}

var sixteenBytes = &arrow.FixedSizeBinaryType{ByteWidth: 16}

var kinds = [...]struct {
	layout Layout
	arrow  arrow.DataType
}{
	types.Unknown:     {Bytes, arrow.BinaryTypes.String},
	types.Bool:        {Int8, arrow.PrimitiveTypes.Uint8},
	types.Int2:        {Int16, arrow.PrimitiveTypes.Int16},
	types.Int4:        {Int32, arrow.PrimitiveTypes.Int32},
	types.Int8:        {Int64, arrow.PrimitiveTypes.Int64},
	types.Numeric:     {layout: Int64},
	types.Float4:      {Float32, arrow.PrimitiveTypes.Float32},
	types.Float8:      {Float64, arrow.PrimitiveTypes.Float64},
	types.Char:        {Bytes, arrow.BinaryTypes.String},
	types.Varchar:     {Bytes, arrow.BinaryTypes.String},
	types.Text:        {Bytes, arrow.BinaryTypes.String},
	types.Bytea:       {Bytes, arrow.BinaryTypes.Binary},
	types.Date:        {Int32, arrow.FixedWidthTypes.Date32},
	types.Time:        {Int64, arrow.FixedWidthTypes.Time64us},
	types.Timestamp:   {Int64, &arrow.TimestampType{Unit: arrow.Microsecond}},
	types.Timestamptz: {Int64, arrow.FixedWidthTypes.Timestamp_us},
	types.Interval:    {Interval, sixteenBytes}, // Arrow's own interval counts nanoseconds, and so holds too little.
	types.UUID:        {Int128, sixteenBytes},
	types.JSON:        {Bytes, arrow.BinaryTypes.String},
	types.JSONB:       {Bytes, arrow.BinaryTypes.String},
}

func dataType(t types.Type) arrow.DataType {
	switch {
	case t.Array:
		return arrow.ListOf(dataType(t.Element()))
	case t.Kind != types.Numeric:
		return kinds[t.Kind.Held()].arrow
	case t.Precision <= decimal64Digits:
		return &arrow.Decimal64Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	}
	return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
}
