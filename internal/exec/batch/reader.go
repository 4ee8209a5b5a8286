package batch

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Reader returns a function that reads a column's values. It allocates only for
// arrays; strings share the column's memory.
func Reader(t types.Type, column arrow.Array) func(row int) types.Value {
	v := view(t, column.Data(), 0, column.Len())
	return v.Reader()
}

// Reader returns a function that reads the values that the vector now has.
func (v *Vector) Reader() func(row int) types.Value {
	read := v.valueReader()
	if len(v.Valid) == 0 {
		return read
	}
	return func(row int) types.Value {
		if v.IsNull(row) {
			return types.Null
		}
		return read(row)
	}
}

func (v *Vector) valueReader() func(row int) types.Value {
	offsets := v.Offsets
	switch v.Layout {
	case Int8:
		return intReader[int8](v.Data)
	case Int16:
		return intReader[int16](v.Data)
	case Int32:
		return intReader[int32](v.Data)
	case Int64:
		return intReader[int64](v.Data)
	case Int128:
		values := Values[[2]uint64](v.Data)
		return func(row int) types.Value { return types.NewInt128(int64(values[row][1]), values[row][0]) }
	case Float32:
		return floatReader[float32](v.Data)
	case Float64:
		return floatReader[float64](v.Data)
	case Interval:
		values := Values[types.Span](v.Data)
		return func(row int) types.Value { return types.NewInterval(values[row]) }
	case Bytes:
		text := unsafe.String(unsafe.SliceData(v.Data), len(v.Data))
		return func(row int) types.Value { return types.NewString(text[offsets[row]:offsets[row+1]]) }
	}
	read := v.Elements.Reader()
	return func(row int) types.Value {
		first := int(offsets[row])
		elements := make([]types.Value, int(offsets[row+1])-first)
		for i := range elements {
			elements[i] = read(first + i)
		}
		return types.NewArray(elements)
	}
}

// The two below stay out of line because a closure in an inlined function has nothing inlined into it.

//go:noinline
func intReader[T int8 | int16 | int32 | int64](data []byte) func(row int) types.Value {
	values := Values[T](data)
	return func(row int) types.Value { return types.NewInt(int64(values[row])) }
}

//go:noinline
func floatReader[T float32 | float64](data []byte) func(row int) types.Value {
	values := Values[T](data)
	return func(row int) types.Value { return types.NewFloat(float64(values[row])) }
}
