package batch

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

type integer interface{ int8 | int16 | int32 | int64 }

// AppendPacked is [AppendVectors] for a frame that will be copied many times. Each
// column of integers takes 1, 2, 4 or 8 bytes a row, whichever is the least that holds it.
func AppendPacked(dst []byte, rows int, vectors []Vector) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(rows))
	for i := range vectors {
		v := &vectors[i]
		width := v.packedWidth()
		if width == v.Layout.Width() {
			dst = v.appendTo(dst)
			continue
		}
		size := rows * width
		dst = appendBuffer(appendBuffer(dst, v.Valid), nil) // Integers have no offsets.
		dst = slices.Grow(binary.LittleEndian.AppendUint64(dst, uint64(size)), size+word)
		resize(dst[len(dst):][:size], width, v.Data, v.Layout.Width())
		dst = append(dst[:len(dst)+size], make([]byte, padding(size))...)
	}
	return dst
}

func (l Layout) isInteger() bool { return l <= Int128 }

// packedWidth is the bytes that each of the vector's values needs.
func (v *Vector) packedWidth() int {
	var magnitude int64
	switch v.Layout {
	case Int16:
		magnitude = magnitudeOf(Values[int16](v.Data))
	case Int32:
		magnitude = magnitudeOf(Values[int32](v.Data))
	case Int64:
		magnitude = magnitudeOf(Values[int64](v.Data))
	case Int128:
		for _, value := range Values[[2]int64](v.Data) {
			if value[1] != value[0]>>63 {
				return v.Layout.Width()
			}
			magnitude |= value[0] ^ value[1]
		}
	default:
		return v.Layout.Width()
	}
	return 1 << bits.Len(uint(bits.Len64(uint64(magnitude))/8))
}

// magnitudeOf has a bit set wherever some value differs from its own sign.
func magnitudeOf[T integer](values []T) int64 {
	var all int64
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d := int64(values[0]), int64(values[1]), int64(values[2]), int64(values[3])
		all |= (a ^ a>>63) | (b ^ b>>63) | (c ^ c>>63) | (d ^ d>>63)
	}
	for _, value := range values {
		all |= int64(value) ^ int64(value)>>63
	}
	return all
}

// resize copies signed integers to another width. At most one of the widths is 16.
func resize(dst []byte, dstWidth int, src []byte, srcWidth int) {
	switch srcWidth {
	case 1:
		resizeFrom(dst, dstWidth, Values[int8](src), 1)
	case 2:
		resizeFrom(dst, dstWidth, Values[int16](src), 1)
	case 4:
		resizeFrom(dst, dstWidth, Values[int32](src), 1)
	default:
		resizeFrom(dst, dstWidth, Values[int64](src), srcWidth/8)
	}
}

// resizeFrom reads the first of every stride values.
func resizeFrom[T integer](dst []byte, width int, src []T, stride int) {
	switch width {
	case 1:
		convert(Values[int8](dst), src, stride)
	case 2:
		convert(Values[int16](dst), src, stride)
	case 4:
		convert(Values[int32](dst), src, stride)
	case 8:
		convert(Values[int64](dst), src, stride)
	default:
		wide := Values[[2]int64](dst)
		for i, value := range src {
			wide[i] = [2]int64{int64(value), int64(value) >> 63}
		}
	}
}

func convert[To, From integer](dst []To, src []From, stride int) {
	for ; stride == 1 && len(dst) >= 4 && len(src) >= 4; dst, src = dst[4:], src[4:] {
		dst[0], dst[1], dst[2], dst[3] = To(src[0]), To(src[1]), To(src[2]), To(src[3])
	}
	for i := range dst {
		dst[i] = To(src[i*stride])
	}
}

// unpack gives a vector's integers their full width, at the end of scratch.
func (r *frameReader) unpack(v *Vector) {
	width := len(v.Data) / max(v.Rows, 1)
	if !r.require(v.Layout.isInteger() && bits.OnesCount(uint(width)) == 1 && width < v.Layout.Width() && len(v.Data) == width*v.Rows) {
		return
	}
	size := v.Rows * v.Layout.Width()
	room := size + padding(size)
	if cap(r.scratch)-len(r.scratch) < room { // Earlier vectors keep the old memory.
		r.scratch = make([]byte, 0, room+r.growth*cap(r.scratch))
	}
	packed := v.Data
	v.Data, r.scratch = r.scratch[len(r.scratch):][:size:size], r.scratch[:len(r.scratch)+room]
	resize(v.Data, v.Layout.Width(), packed, width)
}
