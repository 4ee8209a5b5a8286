package route

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/twmb/murmur3"

	"github.com/tarn-db/tarn/internal/exec/batch"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// hashKeys computes the non-negative hash that Iceberg's bucket transform gives each key.
func hashKeys(hashes []uint32, t types.Type, keys *batch.Vector) {
	var buffer [16]byte
	switch {
	case keys.Layout == batch.Bytes:
		for i := range hashes {
			hashes[i] = hashBytes(keys.Data[keys.Offsets[i]:keys.Offsets[i+1]])
		}
	case keys.Layout == batch.Int128:
		for i, key := range batch.Values[[2]uint64](keys.Data) {
			binary.BigEndian.PutUint64(buffer[:], key[1])
			binary.BigEndian.PutUint64(buffer[8:], key[0])
			if t.Kind == types.UUID {
				hashes[i] = hashBytes(buffer[:])
			} else {
				hashes[i] = hashBytes(shortest(buffer[:]))
			}
		}
	case t.Kind == types.Numeric:
		for i, key := range batch.Values[uint64](keys.Data) {
			binary.BigEndian.PutUint64(buffer[:], key)
			hashes[i] = hashBytes(shortest(buffer[:8]))
		}
	case keys.Layout == batch.Int16:
		hashIntegers(hashes, batch.Values[int16](keys.Data))
	case keys.Layout == batch.Int32:
		hashIntegers(hashes, batch.Values[int32](keys.Data))
	default:
		hashIntegers(hashes, batch.Values[int64](keys.Data))
	}
}

func hashBytes(key []byte) uint32 { return murmur3.Sum32(key) & math.MaxInt32 }

// shortest drops the leading bytes of a big-endian two's complement number that only repeat its sign.
func shortest(number []byte) []byte {
	for len(number) > 1 && number[0] == byte(int8(number[1])>>7) {
		number = number[1:]
	}
	return number
}

// hashIntegers is hashBytes of each key's eight little-endian bytes, unrolled because it is the usual case.
func hashIntegers[T int16 | int32 | int64](hashes []uint32, keys []T) {
	hashes = hashes[:len(keys)]
	for i, key := range keys {
		h := mix(mix(0, uint32(key)), uint32(int64(key)>>32)) ^ 8
		h = (h ^ h>>16) * 0x85ebca6b
		h = (h ^ h>>13) * 0xc2b2ae35
		hashes[i] = (h ^ h>>16) & math.MaxInt32
	}
}

func mix(h, word uint32) uint32 {
	return bits.RotateLeft32(h^bits.RotateLeft32(word*0xcc9e2d51, 15)*0x1b873593, 13)*5 + 0xe6546b64
}
