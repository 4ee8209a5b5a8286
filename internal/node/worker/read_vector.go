package worker

import (
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// source is a flat engine vector, read without further calls into C. What lies
// under a NULL is arbitrary, so a string or list there must not be followed.
type source struct {
	typ      types.Type
	data     unsafe.Pointer
	validity unsafe.Pointer // Nil if no row is NULL.
	elements *source
}

func chunkSources(chunk duckdb.DataChunk, ts []types.Type) []source {
	columns := make([]source, len(ts))
	for i, t := range ts {
		columns[i] = newSource(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)), t)
	}
	return columns
}

func newSource(vector duckdb.Vector, t types.Type) source {
	s := source{typ: t, data: duckdb.VectorGetData(vector), validity: duckdb.VectorGetValidity(vector)}
	if t.Array {
		s.elements = new(newSource(duckdb.ListVectorGetChild(vector), t.Element()))
	}
	return s
}

func (s *source) isNull(row int) bool {
	return s.validity != nil && *(*byte)(unsafe.Add(s.validity, row>>3))&(1<<(row&7)) == 0
}

// varyingBytes is about what the strings and arrays of some rows take in a batch.
func varyingBytes(columns []source, first, rows int) (size int) {
	for i := range columns {
		size += columns[i].varyingBytes(first, rows)
	}
	return size
}

func (s *source) varyingBytes(first, rows int) (size int) {
	switch batch.LayoutOf(s.typ) {
	case batch.Bytes:
		texts := span[engineString](s.data, first, rows)
		for i := range texts {
			if !s.isNull(first + i) {
				size += int(texts[i].length)
			}
		}
	case batch.List:
		width := max(batch.LayoutOf(s.elements.typ).Width(), 4)
		for i, list := range span[listEntry](s.data, first, rows) {
			if !s.isNull(first + i) {
				size += int(list.length)*width + s.elements.varyingBytes(int(list.offset), int(list.length))
			}
		}
	}
	return size
}

// appendTo copies some rows to the end of v.
func (s *source) appendTo(v *batch.Vector, first, rows int) {
	if s.validity != nil {
		for i := range rows {
			if s.isNull(first + i) {
				v.SetNull(v.Rows + i)
			}
		}
	}
	v.Rows += rows
	switch v.Layout {
	case batch.Bytes:
		s.appendStrings(v, first, rows)
	case batch.List:
		for i, list := range span[listEntry](s.data, first, rows) {
			if !s.isNull(first + i) {
				s.elements.appendTo(v.Elements, int(list.offset), int(list.length))
			}
			v.Offsets = append(v.Offsets, int32(v.Elements.Rows))
		}
	default:
		s.appendFixed(v, first, rows)
	}
}

func (s *source) appendFixed(v *batch.Vector, first, rows int) {
	size := rows * v.Layout.Width()
	v.Data = slices.Grow(v.Data, size)[:len(v.Data)+size]
	added := v.Data[len(v.Data)-size:]
	switch width := engineWidth(s.typ); width {
	case v.Layout.Width():
		copy(added, span[byte](s.data, first*width, size))
	case 2:
		convert(batch.Values[int64](added), span[int16](s.data, first, rows))
	case 4:
		convert(batch.Values[int64](added), span[int32](s.data, first, rows))
	}
	if s.typ.Kind == types.UUID {
		flipUUIDs(added)
	}
}

func (s *source) appendStrings(v *batch.Vector, first, rows int) {
	data, offsets := v.Data, v.Offsets
	texts := span[engineString](s.data, first, rows)
	for i := range texts {
		switch text, end := &texts[i], len(data); {
		case s.isNull(first + i):
		case text.length <= inlineLength && end+inlineLength <= cap(data):
			// A copy of fixed size needs no call.
			*(*[inlineLength]byte)(data[end : end+inlineLength]) = *(*[inlineLength]byte)(unsafe.Pointer(&text.prefix))
			data = data[:end+int(text.length)]
		default:
			data = append(data, text.bytes()...)
		}
		offsets = append(offsets, int32(len(data)))
	}
	v.Data, v.Offsets = data, offsets
}
