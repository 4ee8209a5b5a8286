package batch

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// A frame is a batch as bytes, from which it is read again without a copy. Frames
// pass between processes of one release and do not outlive them, so they carry
// neither types nor a version.
//
//	frame   = rows vector...
//	vector  = buffer(Valid) buffer(Offsets) (buffer(Data) | vector of the elements)
//	buffer  = length, the bytes, zeros up to a multiple of 8
//
// Rows and lengths are 64-bit and little-endian. Data that is shorter than its rows call for holds
// signed integers of a smaller width, and is the one thing that a reader copies; see [AppendPacked].
const word = 8

// ErrBadFrame says that bytes are not a frame of the expected types.
var ErrBadFrame = errors.New("a batch of rows is malformed")

// AppendFrame appends the frame of a batch.
func AppendFrame(dst []byte, ts []types.Type, b arrow.RecordBatch) []byte {
	return AppendVectors(dst, int(b.NumRows()), Vectors(ts, b))
}

// FrameRows returns the number of rows that a frame claims to hold.
func FrameRows(frame []byte) int64 {
	r := frameReader{rest: frame}
	return int64(r.number(MaxColumnBytes))
}

// AppendVectors appends the frame of a batch with these columns.
func AppendVectors(dst []byte, rows int, vectors []Vector) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(rows))
	for i := range vectors {
		dst = vectors[i].appendTo(dst)
	}
	return dst
}

func (v *Vector) appendTo(dst []byte) []byte {
	dst = appendBuffer(appendBuffer(dst, v.Valid), arrow.GetBytes(v.Offsets))
	if v.Layout == List {
		return v.Elements.appendTo(dst)
	}
	return appendBuffer(dst, v.Data)
}

func appendBuffer(dst, buffer []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(len(buffer)))
	return append(append(dst, buffer...), make([]byte, padding(len(buffer)))...)
}

func padding(size int) int { return -size & (word - 1) }

// Decoder reads the frames of batches of some types. It is safe for concurrent use.
type Decoder struct {
	types  []types.Type
	schema *arrow.Schema
}

// NewDecoder returns a decoder.
func NewDecoder(ts []types.Type) *Decoder { return &Decoder{types: ts, schema: Schema(ts)} }

// Batch returns the batch in a frame, which it keeps.
func (d *Decoder) Batch(frame []byte) (arrow.RecordBatch, error) {
	rows, vectors, err := d.Vectors(frame)
	if err != nil {
		return nil, err
	}
	return assemble(d.schema, rows, vectors), nil
}

// Vectors returns the columns in a frame, which they share.
func (d *Decoder) Vectors(frame []byte) (rows int, vectors []Vector, err error) {
	return d.read(&frameReader{rest: frame})
}

// Borrow is [Decoder.Vectors] for a caller that is done with the columns before it passes scratch again.
func (d *Decoder) Borrow(frame []byte, scratch *[]byte) (rows int, vectors []Vector, err error) {
	r := &frameReader{rest: frame, scratch: (*scratch)[:0], growth: 1}
	rows, vectors, err = d.read(r)
	*scratch = r.scratch
	return rows, vectors, err
}

func (d *Decoder) read(r *frameReader) (rows int, vectors []Vector, err error) {
	rows = r.number(MaxColumnBytes)
	vectors = make([]Vector, len(d.types))
	for i, t := range d.types {
		vectors[i] = r.vector(t, rows)
	}
	if r.failed || len(r.rest) > 0 {
		return 0, nil, ErrBadFrame
	}
	return rows, vectors, nil
}

type frameReader struct {
	rest    []byte
	failed  bool
	scratch []byte // Holds what is unpacked.
	growth  int    // 1 if scratch is used again, and so should come to hold a whole frame.
}

func (r *frameReader) require(ok bool) bool {
	r.failed = r.failed || !ok
	return !r.failed
}

func (r *frameReader) number(limit int) int {
	if !r.require(len(r.rest) >= word) {
		return 0
	}
	n := binary.LittleEndian.Uint64(r.rest)
	r.rest = r.rest[word:]
	if !r.require(n <= uint64(limit)) {
		return 0
	}
	return int(n)
}

func (r *frameReader) buffer() []byte {
	size := r.number(len(r.rest))
	if !r.require(size+padding(size) <= len(r.rest)) || size == 0 {
		return nil
	}
	buffer := r.rest[:size:size]
	r.rest = r.rest[size+padding(size):]
	return buffer
}

func (r *frameReader) vector(t types.Type, rows int) Vector {
	v := Vector{Layout: LayoutOf(t), Rows: rows, Valid: r.buffer()}
	offsets := Values[int32](r.buffer())
	size := rows * v.Layout.Width()
	if v.Layout.Width() == 0 {
		if !r.require(len(offsets) == rows+1 && offsets[0] == 0 && ascending(offsets)) {
			return v
		}
		v.Offsets, size = offsets, int(offsets[rows])
	}
	if t.Array {
		v.Elements = new(r.vector(t.Element(), size))
		return v
	}
	if v.Data = r.buffer(); len(v.Data) != size {
		r.unpack(&v)
	}
	return v
}

func ascending(offsets []int32) bool {
	var previous int32
	for _, offset := range offsets {
		if offset < previous {
			return false
		}
		previous = offset
	}
	return true
}
