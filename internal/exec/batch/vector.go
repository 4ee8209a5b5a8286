package batch

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Vector is a column's Arrow buffers as plain slices, for code that moves values in bulk.
type Vector struct {
	Layout Layout
	Rows   int
	// Valid has a bit for each row, clear if it is NULL. Rows past its end are not NULL.
	Valid []byte
	// Offsets has Rows+1 positions, from 0: in Data for [Bytes], in Elements for [List].
	Offsets  []int32
	Data     []byte
	Elements *Vector
}

// NewVector returns an empty vector for values of type t.
func NewVector(t types.Type) Vector {
	v := Vector{Layout: LayoutOf(t)}
	if v.Layout.Width() == 0 {
		v.Offsets = []int32{0}
	}
	if t.Array {
		v.Elements = new(NewVector(t.Element()))
	}
	return v
}

// IsNull reports whether the row is NULL.
func (v *Vector) IsNull(row int) bool {
	i := uint(row) / 8
	return i < uint(len(v.Valid)) && v.Valid[i]&(1<<(uint(row)%8)) == 0
}

// SetNull marks a row as NULL.
func (v *Vector) SetNull(row int) {
	v.extendValid(row + 1)
	bitutil.ClearBit(v.Valid, row)
}

func (v *Vector) extendValid(rows int) {
	for len(v.Valid)*8 < rows {
		v.Valid = append(v.Valid, 0xFF)
	}
}

// Size is the bytes that the values take.
func (v *Vector) Size() int {
	size := len(v.Valid) + arrow.Int32SizeBytes*len(v.Offsets) + len(v.Data)
	if v.Elements != nil {
		size += v.Elements.Size()
	}
	return size
}

// Reset empties the vector, and reuses its memory for the next values.
func (v *Vector) Reset() {
	v.Rows, v.Valid, v.Data = 0, v.Valid[:0], v.Data[:0]
	if v.Offsets != nil {
		v.Offsets = v.Offsets[:1]
	}
	if v.Elements != nil {
		v.Elements.Reset()
	}
}

// Renew empties the vector, and leaves its memory to those who still read the old
// values. It expects as many again, so that appending them does not have to grow.
func (v *Vector) Renew() {
	room := len(v.Data)
	if v.Offsets != nil {
		v.Offsets = make([]int32, 1, len(v.Offsets))
		room += room / 16
	}
	v.Rows, v.Valid, v.Data = 0, nil, make([]byte, 0, room)
	if v.Elements != nil {
		v.Elements.Renew()
	}
}

// arrayData wraps the vector's memory as an Arrow array of type t.
func (v *Vector) arrayData(t arrow.DataType) arrow.ArrayData {
	buffers := make([]*memory.Buffer, 1, 3)
	nulls := 0
	if len(v.Valid) > 0 {
		v.extendValid(v.Rows)
		buffers[0] = memory.NewBufferBytes(v.Valid)
		nulls = v.Rows - bitutil.CountSetBits(v.Valid, 0, v.Rows)
	}
	if v.Offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(v.Offsets)))
	}
	if v.Layout == List {
		elements := v.Elements.arrayData(t.(*arrow.ListType).Elem())
		return array.NewData(t, v.Rows, buffers, []arrow.ArrayData{elements}, nulls, 0)
	}
	return array.NewData(t, v.Rows, append(buffers, memory.NewBufferBytes(v.Data)), nil, nulls, 0)
}

// view returns some rows of an Arrow array as a vector. It copies only what a slice has displaced.
func view(t types.Type, data arrow.ArrayData, first, rows int) Vector {
	if rows == 0 {
		return NewVector(t)
	}
	v := Vector{Layout: LayoutOf(t), Rows: rows}
	buffers := data.Buffers()
	first += data.Offset()
	if buffers[0] != nil && data.NullN() != 0 {
		size := int(bitutil.BytesForBits(int64(rows)))
		if first%8 == 0 {
			v.Valid = buffers[0].Bytes()[first/8:][:size]
		} else {
			v.Valid = make([]byte, size)
			bitutil.CopyBitmap(buffers[0].Bytes(), first, rows, v.Valid, 0)
		}
	}
	if width := v.Layout.Width(); width > 0 {
		v.Data = buffers[1].Bytes()[first*width:][:rows*width]
		return v
	}
	v.Offsets = Values[int32](buffers[1].Bytes())[first:][:rows+1]
	start, end := v.Offsets[0], v.Offsets[rows]
	if start != 0 {
		rebased := make([]int32, rows+1)
		for i, offset := range v.Offsets {
			rebased[i] = offset - start
		}
		v.Offsets = rebased
	}
	if t.Array {
		v.Elements = new(view(t.Element(), data.Children()[0], int(start), int(end-start)))
	} else if end > start {
		v.Data = buffers[2].Bytes()[start:end]
	}
	return v
}

// Values reads a vector's Data as values of a fixed width, without copying it.
func Values[T any](data []byte) []T {
	var value T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(value)))
}
