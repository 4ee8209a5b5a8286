package tree

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// An entry's value is a record, in which any slot is found without reading the others:
//
//	version<<2 | w (1 byte) | count (uvarint) | where each slot ends (1<<w bytes each) | the slots
//
// A row has each column in slot (field id - 1), so that adding and dropping columns moves nothing.
// A secondary entry has the row's id, then a slot for each key, then the included columns. What
// the entry's key gives back is left out. A slot that is empty, or past the count, is NULL.
//
//	integers, numeric, boolean, date, time[stamp], uuid   two's complement, without the bytes that only repeat the sign
//	floats     the bits of a double, likewise
//	interval   microseconds (8), days (4), months (4)
//	strings    the bytes, after a 00 if there are none or the first is 00
//	arrays     a record of the elements
//
// Numbers are little-endian.
const formatVersion = 1

const intervalSize = 16

// form is how a type's values lie in a slot.
type form uint8

const (
	integerForm form = iota
	wideForm
	floatForm
	intervalForm
	stringForm
	arrayForm
)

func formOf(t types.Type) form {
	if t.Array {
		return arrayForm
	}
	switch t.Kind.Held() {
	case types.Bool, types.Int2, types.Int4, types.Int8, types.Date, types.Time, types.Timestamp, types.Timestamptz:
		return integerForm
	case types.Numeric, types.UUID:
		return wideForm
	case types.Float4, types.Float8:
		return floatForm
	case types.Interval:
		return intervalForm
	}
	return stringForm
}

// recordWriter builds one record at a time, and reuses its memory.
type recordWriter struct {
	ends   []uint32
	slots  []byte
	record []byte
}

// set fills a slot that is later than any filled so far.
func (w *recordWriter) set(slot int, t types.Type, v types.Value) {
	if v.IsNull() {
		return
	}
	w.pad(slot)
	w.slots = appendSlot(w.slots, t, v)
	w.ends = append(w.ends, uint32(len(w.slots)))
}

func (w *recordWriter) pad(count int) {
	for len(w.ends) < count {
		w.ends = append(w.ends, uint32(len(w.slots)))
	}
}

// finish returns the record, which is good until the next.
func (w *recordWriter) finish() []byte {
	shift := 0
	for len(w.slots)>>(8<<shift) != 0 {
		shift++
	}
	w.record = binary.AppendUvarint(append(w.record[:0], byte(formatVersion<<2|shift)), uint64(len(w.ends)))
	for _, end := range w.ends {
		w.record = binary.LittleEndian.AppendUint32(w.record, end)[:len(w.record)+1<<shift]
	}
	w.record = append(w.record, w.slots...)
	w.ends, w.slots = w.ends[:0], w.slots[:0]
	return w.record
}

func appendSlot(dst []byte, t types.Type, v types.Value) []byte {
	le := binary.LittleEndian
	switch formOf(t) {
	case integerForm:
		return appendSigned(dst, v.Int())
	case wideForm:
		high, low := v.Int128()
		if high == int64(low)>>63 {
			return appendSigned(dst, int64(low))
		}
		return appendSigned(le.AppendUint64(dst, low), high)
	case floatForm:
		return appendSigned(dst, int64(math.Float64bits(v.Float())))
	case intervalForm:
		span := v.Interval()
		return le.AppendUint32(le.AppendUint32(le.AppendUint64(dst, uint64(span.Micros)), uint32(span.Days)), uint32(span.Months))
	case stringForm:
		s := v.Str()
		if s == "" || s[0] == 0 {
			dst = append(dst, 0)
		}
		return append(dst, s...)
	}
	var elements recordWriter
	for i, element := range v.Elements() {
		elements.set(i, t.Element(), element)
	}
	elements.pad(len(v.Elements()))
	return append(dst, elements.finish()...)
}

func appendSigned(dst []byte, n int64) []byte {
	size := bits.Len64(uint64(n^n>>63))/8 + 1
	return binary.LittleEndian.AppendUint64(dst, uint64(n))[:len(dst)+size]
}

// record is a record whose header has been read.
type record struct {
	ends, slots []byte
	count       int
	shift       uint8
}

func (r *record) open(data []byte) (ok bool) {
	if len(data) < 2 || data[0]>>2 != formatVersion || data[0]&3 == 3 {
		return false
	}
	count, size := uint64(data[1]), 1
	if count >= 0x80 {
		if count, size = binary.Uvarint(data[1:]); size <= 0 {
			return false
		}
	}
	r.shift, data = data[0]&3, data[1+size:]
	if count > uint64(len(data)>>r.shift) {
		return false
	}
	r.count, r.ends, r.slots = int(count), data[:count<<r.shift], data[count<<r.shift:]
	return true
}

// extent returns where a slot starts and ends. Damage may put them anywhere.
func (r *record) extent(slot int) (start, end int) {
	switch {
	case slot >= r.count:
		return 0, 0
	case slot == 0:
		return 0, r.end(0)
	case r.shift == 0:
		return int(r.ends[slot-1]), int(r.ends[slot])
	}
	return r.end(slot - 1), r.end(slot)
}

func (r *record) end(slot int) int {
	switch r.shift {
	case 0:
		return int(r.ends[slot])
	case 1:
		return int(binary.LittleEndian.Uint16(r.ends[2*slot:]))
	}
	return int(binary.LittleEndian.Uint32(r.ends[4*slot:]))
}

// slot returns a slot's bytes, which are none for NULL.
func (r *record) slot(slot int) (data []byte, ok bool) {
	start, end := r.extent(slot)
	if start > end || end > len(r.slots) {
		return nil, false
	}
	return r.slots[start:end], true
}

// readSlot returns the value in a slot. Its strings share their memory with data.
func readSlot(data []byte, f form, t types.Type) (v types.Value, ok bool) {
	if len(data) == 0 {
		return types.Null, true
	}
	le := binary.LittleEndian
	switch f {
	case integerForm:
		return types.NewInt(readSigned(data)), len(data) <= 8
	case wideForm:
		if len(data) <= 8 {
			return types.NewInt(readSigned(data)), true
		}
		return types.NewInt128(readSigned(data[8:]), le.Uint64(data)), len(data) <= 16
	case floatForm:
		return types.NewFloat(math.Float64frombits(uint64(readSigned(data)))), len(data) <= 8
	case intervalForm:
		if len(data) != intervalSize {
			return types.Null, false
		}
		return types.NewInterval(types.Span{Micros: int64(le.Uint64(data)), Days: int32(le.Uint32(data[8:])), Months: int32(le.Uint32(data[12:]))}), true
	case stringForm:
		return sharedString(readString(data)), true
	}
	return readArray(data, t.Element())
}

func readSigned(data []byte) int64 {
	last := len(data) - 1
	n := int64(int8(data[last]))
	for _, b := range slices.Backward(data[:last]) {
		n = n<<8 | int64(b)
	}
	return n
}

func readString(data []byte) []byte {
	if data[0] == 0 {
		return data[1:]
	}
	return data
}

func readArray(data []byte, element types.Type) (v types.Value, ok bool) {
	var r record
	if !r.open(data) {
		return types.Null, false
	}
	elements, f := make([]types.Value, r.count), formOf(element)
	for i := range elements {
		if data, ok = r.slot(i); ok {
			elements[i], ok = readSlot(data, f, element)
		}
		if !ok {
			return types.Null, false
		}
	}
	return types.NewArray(elements), true
}

func sharedString(data []byte) types.Value {
	return types.NewString(unsafe.String(unsafe.SliceData(data), len(data)))
}

func sharedBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
