// Package keys is the frozen normalisation of values: the bytes that order them in a key, and
// the hash that places them on an AMP. Both are stored, so neither may ever change.
//
// The bytes of two values of one type compare as [types.Compare] does, and none is the start of
// another, so the bytes of several values may be joined. Ascending, they are:
//
//	NULL                     00 if it comes first, else FF; no other value starts with either
//	integers, numeric,       80+n and the n low bytes, big-endian, that are not all sign; 7F-n if negative.
//	boolean, date, time[stamp]  A numeric is its digits at the scale of its type.
//	uuid                     80 and 16 bytes
//	floats                   80 and a double's 8 bytes, flipped to sort; one zero and one NaN
//	interval                 its length in days, and the microseconds that remain, as two integers
//	strings, bytea           80, the bytes with 00 and 01 written 01 01 and 01 02, and 00
//	collated strings         the collation's key, as a string
//	jsonb                    its sort key, as a string
//	arrays                   80, the elements with NULL last, and 00
//
// Descending, every byte of a value that is not NULL is inverted. Reading damaged bytes reports
// failure and never panics.
package keys

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/jsontext"
)

// Order is the direction of a key. The zero value is ascending with NULL last.
type Order struct {
	Descending bool
	NullsFirst bool // In the order of the bytes, whatever the direction.
}

// The bytes that stand for NULL. Every other value starts with a byte between them.
const (
	NullFirst = 0x00
	NullLast  = 0xff
)

const (
	present    = 0x80
	terminator = 0x00
	escape     = 0x01
	signBit    = 1 << 63
	quietNaN   = 0x7ff8 << 48
)

// Append appends the bytes of v, which has type t.
func Append(dst []byte, t types.Type, v types.Value, o Order) []byte {
	if v.IsNull() {
		if o.NullsFirst {
			return append(dst, NullFirst)
		}
		return append(dst, NullLast)
	}
	start := len(dst)
	dst = appendAscending(dst, t, v)
	if o.Descending {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

func appendAscending(dst []byte, t types.Type, v types.Value) []byte {
	if t.Array {
		dst = append(dst, present)
		for _, element := range v.Elements() {
			dst = Append(dst, t.Element(), element, Order{})
		}
		return append(dst, terminator)
	}
	switch t.Kind.Held() {
	case types.Bool, types.Int2, types.Int4, types.Int8, types.Date, types.Time, types.Timestamp, types.Timestamptz:
		return AppendInt(dst, v.Int())
	case types.Numeric:
		high, low := v.Int128()
		return appendInt128(dst, high, low)
	case types.UUID:
		high, low := v.Int128()
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(dst, present), uint64(high)), low)
	case types.Float4, types.Float8:
		return binary.BigEndian.AppendUint64(append(dst, present), orderedBits(v.Float()))
	case types.Interval:
		days, rest := v.Interval().Length()
		return AppendInt(AppendInt(dst, days), rest)
	case types.JSONB:
		return appendString(dst, jsontext.AppendSortKey(nil, v.Str()))
	}
	return appendString(dst, t.Collation.Key(v.Str()))
}

// AppendInt appends the ascending bytes of an integer.
func AppendInt(dst []byte, n int64) []byte {
	sign := n >> 63
	size := (bits.Len64(uint64(n^sign)) + 7) / 8
	return appendLowBytes(append(dst, byte(present+size)^byte(sign)), uint64(n), size)
}

func appendInt128(dst []byte, high int64, low uint64) []byte {
	sign := high >> 63
	if high == sign {
		size := (bits.Len64(low^uint64(sign)) + 7) / 8
		return appendLowBytes(append(dst, byte(present+size)^byte(sign)), low, size)
	}
	size := (bits.Len64(uint64(high^sign)) + 7) / 8
	dst = appendLowBytes(append(dst, byte(present+8+size)^byte(sign)), uint64(high), size)
	return binary.BigEndian.AppendUint64(dst, low)
}

func appendLowBytes(dst []byte, n uint64, size int) []byte {
	return binary.BigEndian.AppendUint64(dst, n<<(64-8*size))[:len(dst)+size]
}

func orderedBits(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return signBit | quietNaN
	case f == 0:
		return signBit
	case f < 0:
		return ^math.Float64bits(f)
	}
	return signBit | math.Float64bits(f)
}

func appendString[S string | []byte](dst []byte, s S) []byte {
	dst = append(dst, present)
	plain := 0
	for i := range len(s) {
		if s[i] <= escape {
			dst = append(append(dst, s[plain:i]...), escape, s[i]+1)
			plain = i + 1
		}
	}
	return append(append(dst, s[plain:]...), terminator)
}
