package keys

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Readable reports whether [Read] gives values of type t back. The bytes of the others forget
// how the value was spelled (-0, 1 mon or 30 days, 1.0 or 1.00 in jsonb, oak or OAK), or are an array's.
func Readable(t types.Type) bool {
	return !t.Array && !t.IsFloat() && t.Kind != types.Interval && t.Kind != types.JSONB && !t.IsCollated()
}

// IsNull reports whether data starts with a NULL.
func IsNull(data []byte) bool { return len(data) > 0 && (data[0] == NullFirst || data[0] == NullLast) }

func (o Order) mask() byte {
	if o.Descending {
		return 0xff
	}
	return 0
}

// Size returns how many bytes the value at the start of data takes, or 0 if they are damaged.
func Size(data []byte, t types.Type, o Order) int {
	if len(data) == 0 {
		return 0
	}
	size := 0
	switch {
	case IsNull(data):
		return 1
	case t.Array:
		return arraySize(data, t.Element(), o)
	}
	switch t.Kind.Held() {
	case types.Bool, types.Int2, types.Int4, types.Int8, types.Date, types.Time, types.Timestamp, types.Timestamptz, types.Numeric:
		size = integerSize(data[0])
	case types.UUID:
		size = 1 + 16
	case types.Float4, types.Float8:
		size = 1 + 8
	case types.Interval:
		if size = integerSize(data[0]); size >= len(data) {
			return 0
		}
		size += integerSize(data[size])
	default:
		size = bytes.IndexByte(data, terminator^o.mask()) + 1
	}
	if size > len(data) {
		return 0
	}
	return size
}

// integerSize is the same in either direction, as inverting an integer's bytes only changes its sign.
func integerSize(first byte) int { return 1 + int((first^byte(^int8(first)>>7))-present) }

func arraySize(data []byte, element types.Type, o Order) int {
	for at := 1; at < len(data); {
		if data[at] == terminator^o.mask() {
			return at + 1
		}
		size := Size(data[at:], element, o)
		if size == 0 {
			break
		}
		at += size
	}
	return 0
}

// Read returns the value of a [Readable] type whose bytes, as [Size] measured them, are data.
// A string may share its memory with data.
func Read(data []byte, t types.Type, o Order) (v types.Value, ok bool) {
	if IsNull(data) {
		return types.Null, true
	}
	mask := o.mask()
	switch t.Kind.Held() {
	case types.Bool, types.Int2, types.Int4, types.Int8, types.Date, types.Time, types.Timestamp, types.Timestamptz:
		_, low := readInt128(data, mask)
		return types.NewInt(int64(low)), len(data) <= 1+8
	case types.Numeric:
		return types.NewInt128(readInt128(data, mask)), len(data) <= 1+16
	case types.UUID:
		wide := uint64(int8(mask))
		return types.NewInt128(int64(binary.BigEndian.Uint64(data[1:])^wide), binary.BigEndian.Uint64(data[9:])^wide), true
	}
	return readString(data[1:len(data)-1], mask)
}

func readInt128(data []byte, mask byte) (high int64, low uint64) {
	high = int64(^int8(data[0]^mask) >> 7)
	low = uint64(high)
	for _, b := range data[1:] {
		high, low = high<<8|int64(low>>56), low<<8|uint64(b^mask)
	}
	return high, low
}

func readString(data []byte, mask byte) (v types.Value, ok bool) {
	if mask != 0 || bytes.IndexByte(data, escape) >= 0 {
		plain := make([]byte, 0, len(data))
		for i := 0; i < len(data); i++ {
			b := data[i] ^ mask
			if b == escape {
				if i++; i == len(data) {
					return types.Null, false
				}
				b = (data[i] ^ mask) - 1
			}
			plain = append(plain, b)
		}
		data = plain
	}
	return types.NewString(unsafe.String(unsafe.SliceData(data), len(data))), true
}
