package worker

import "unsafe"

// engineString is the engine's string_t. A string of up to inlineLength bytes lies,
// padded with zeros, over prefix and data.
type engineString struct {
	length uint32
	prefix [4]byte
	data   *byte
}

const inlineLength = 12

func (s *engineString) bytes() []byte {
	if s.length <= inlineLength {
		return unsafe.Slice(&s.prefix[0], s.length)
	}
	return unsafe.Slice(s.data, s.length)
}

// listEntry is the engine's list_entry_t: a range of the list's child vector.
type listEntry struct{ offset, length uint64 }

// span views some values of an engine vector.
func span[T any](data unsafe.Pointer, first, count int) []T {
	return unsafe.Slice((*T)(data), first+count)[first:]
}

// flipUUIDs converts between our uuids and the engine's, which have the top bit
// inverted so that they sort as signed numbers.
func flipUUIDs(data []byte) {
	for i := 15; i < len(data); i += 16 {
		data[i] ^= 0x80
	}
}

func convert[To, From int16 | int32 | int64](to []To, from []From) {
	for i, n := range from {
		to[i] = To(n)
	}
}
