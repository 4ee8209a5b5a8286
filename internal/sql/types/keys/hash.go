package keys

import (
	"math/bits"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// AMPs is how many AMPs share the hash buckets.
const AMPs = 8

// BucketBits is how many of a row hash's leading bits are its bucket.
const BucketBits = 20

// Hash is a row hash: the top half of the XXH64 of what [AppendHashed] made of its values.
type Hash uint32

// HashOf returns the hash of the values that [AppendHashed] put in data.
func HashOf(data []byte) Hash { return Hash(xxhash.Sum64(data) >> 32) }

// Bucket returns the hash's bucket.
func (h Hash) Bucket() int { return int(h >> (32 - BucketBits)) }

// Stored returns the part of the bucket that ends a stored key, and decides the AMP.
func (h Hash) Stored() uint16 { return uint16(h >> 16) }

// AMPOf returns the AMP that holds a bucket. Each has one run of them.
func AMPOf(bucket int) int { return bucket >> (BucketBits - 16) * AMPs >> 16 }

// fraction follows the digits of a numeric that is not whole, and precedes its scale. No value starts with it.
const fraction = 0x02

// AppendHashed appends the bytes by which v is hashed. They are those of an ascending key, except
// that values which some comparison may find equal are alike: an integer and a numeric of any
// scale, and strings that differ in trailing blanks or the case of ASCII letters, or of any if they are collated.
func AppendHashed(dst []byte, t types.Type, v types.Value) []byte {
	switch {
	case v.IsNull():
		return append(dst, NullLast)
	case t.Array:
		dst = append(dst, present)
		for _, element := range v.Elements() {
			dst = AppendHashed(dst, t.Element(), element)
		}
		return append(dst, terminator)
	case t.Kind == types.Numeric:
		return appendReduced(dst, v, t.Scale)
	case t.IsCollated():
		return appendString(dst, types.CaseBlind.Key(v.Str()))
	case t.IsString() || t.Kind == types.Unknown:
		start := len(dst)
		dst = appendString(dst, strings.TrimRight(v.Str(), " "))
		for i := start; i < len(dst); i++ {
			if dst[i]-'a' <= 'z'-'a' {
				dst[i] -= 'a' - 'A'
			}
		}
		return dst
	}
	return appendAscending(dst, t, v)
}

// appendReduced appends a numeric without the zeros that end its fraction.
func appendReduced(dst []byte, v types.Value, scale uint8) []byte {
	signed, low := v.Int128()
	high := uint64(signed)
	if signed < 0 {
		high, low = negate(high, low)
	}
	for ; scale > 0; scale-- {
		quotient, remainder := bits.Div64(high%10, low, 10)
		if remainder != 0 {
			break
		}
		high, low = high/10, quotient
	}
	if signed < 0 {
		high, low = negate(high, low)
	}
	if dst = appendInt128(dst, int64(high), low); scale > 0 {
		dst = append(dst, fraction, scale)
	}
	return dst
}

func negate(high, low uint64) (uint64, uint64) {
	low, borrow := bits.Sub64(0, low, 0)
	return -high - borrow, low
}
