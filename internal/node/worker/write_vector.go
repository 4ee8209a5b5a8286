package worker

import (
	"encoding/binary"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// writeVector fills a fresh engine vector with some rows of v.
func writeVector(vector duckdb.Vector, t types.Type, v *batch.Vector, first, rows int) {
	if rows == 0 {
		return
	}
	writeNulls(vector, v, first, rows)
	data := duckdb.VectorGetData(vector)
	switch v.Layout {
	case batch.Bytes:
		writeStrings(vector, data, v.Data, v.Offsets[first:first+rows+1])
	case batch.List:
		offsets := v.Offsets[first : first+rows+1]
		lists := span[listEntry](data, 0, rows)
		for i := range lists {
			lists[i] = listEntry{offset: uint64(offsets[i] - offsets[0]), length: uint64(offsets[i+1] - offsets[i])}
		}
		count := duckdb.IdxT(offsets[rows] - offsets[0])
		if duckdb.ListVectorReserve(vector, count) != duckdb.StateSuccess || duckdb.ListVectorSetSize(vector, count) != duckdb.StateSuccess {
			panic(workproto.ErrOutOfMemory) // The guard around every call from the engine reports it.
		}
		writeVector(duckdb.ListVectorGetChild(vector), t.Element(), v.Elements, int(offsets[0]), int(count))
	default:
		width := v.Layout.Width()
		writeFixed(data, t, v.Data[first*width:][:rows*width], rows)
	}
}

func writeNulls(vector duckdb.Vector, v *batch.Vector, first, rows int) {
	var mask []byte
	for i := range min(rows, 8*len(v.Valid)-first) {
		if !v.IsNull(first + i) {
			continue
		}
		if mask == nil {
			mask = writableValidity(vector, rows)
		}
		mask[i>>3] &^= 1 << (i & 7)
	}
}

func writableValidity(vector duckdb.Vector, rows int) []byte {
	duckdb.VectorEnsureValidityWritable(vector)
	return span[byte](duckdb.VectorGetValidity(vector), 0, (rows+7)/8)
}

func writeFixed(data unsafe.Pointer, t types.Type, values []byte, rows int) {
	switch engineWidth(t) {
	case len(values) / rows:
		written := span[byte](data, 0, len(values))
		copy(written, values)
		if t.Kind == types.UUID {
			flipUUIDs(written)
		}
	case 2:
		convert(span[int16](data, 0, rows), batch.Values[int64](values))
	case 4:
		convert(span[int32](data, 0, rows), batch.Values[int64](values))
	}
}

// writeStrings makes at most one call into C. The engine must own the bytes of long
// strings, so it is given all of them as one string, into which the rows then point.
func writeStrings(vector duckdb.Vector, data unsafe.Pointer, text []byte, offsets []int32) {
	le := binary.LittleEndian
	slots := span[[2]uint64](data, 0, len(offsets)-1) // An engineString as numbers, which the collector ignores.
	var owned uint64                                  // Where text[0] would be in the engine's copy.
	for i := range slots {
		start, length := int(offsets[i]), uint64(offsets[i+1]-offsets[i])
		if length > inlineLength {
			if owned == 0 {
				duckdb.UnsafeVectorAssignStringElementLen(vector, duckdb.IdxT(i), text[start:offsets[len(slots)]])
				owned = slots[i][1] - uint64(start)
			}
			slots[i] = [2]uint64{length | uint64(le.Uint32(text[start:]))<<32, owned + uint64(start)}
			continue
		}
		var padded [inlineLength]byte
		inline := text[start:]
		if len(inline) < inlineLength {
			copy(padded[:], inline)
			inline = padded[:]
		}
		mask := &inlineMasks[length]
		slots[i] = [2]uint64{length | uint64(le.Uint32(inline))<<32&mask[0], le.Uint64(inline[4:]) & mask[1]}
	}
}

// inlineMasks keep, for each length, the bytes of an inline engineString that hold text.
var inlineMasks = func() (masks [inlineLength + 1][2]uint64) {
	for length := range masks {
		for i := 4; i < 4+length; i++ {
			masks[length][i/8] |= 0xFF << (i % 8 * 8)
		}
	}
	return masks
}()
