package delta

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func appendSized[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

func appendValue(dst []byte, t types.Type, v types.Value) []byte {
	if v.IsNull() {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	if t.Array {
		dst = binary.AppendUvarint(dst, uint64(len(v.Elements())))
		for _, element := range v.Elements() {
			dst = appendValue(dst, t.Element(), element)
		}
		return dst
	}
	switch t.Kind.Held() {
	case types.Float4, types.Float8: // Reversed, because round numbers end in zeros.
		return binary.AppendUvarint(dst, bits.ReverseBytes64(math.Float64bits(v.Float())))
	case types.Numeric, types.UUID:
		high, low := v.Int128()
		return binary.AppendVarint(binary.AppendVarint(dst, high), int64(low))
	case types.Interval:
		s := v.Interval()
		return binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, int64(s.Months)), int64(s.Days)), s.Micros)
	case types.Char, types.Varchar, types.Text, types.Bytea, types.JSON, types.JSONB:
		return appendSized(dst, v.Str())
	}
	return binary.AppendVarint(dst, v.Int())
}

// decoder reads from a string, so that values share it. After a failure it has nothing left to read.
type decoder struct {
	rest string
	err  error
}

func (d *decoder) fail() {
	d.rest, d.err = "", sqlerr.New(sqlerr.DataCorrupted, "an entry of a table's delta is malformed")
}

func (d *decoder) byte() byte {
	if d.rest == "" {
		d.fail()
		return 0
	}
	b := d.rest[0]
	d.rest = d.rest[1:]
	return b
}

func (d *decoder) uvarint() uint64 {
	n, size := binary.Uvarint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) varint() int64 {
	n := d.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// count reads the number of some things that follow, each of at least a byte.
func (d *decoder) count() int {
	n := d.uvarint()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) sized() string {
	n := d.count()
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) value(t types.Type) types.Value {
	if d.byte() == 0 {
		return types.Null
	}
	if t.Array {
		elements := make([]types.Value, d.count())
		for i := range elements {
			elements[i] = d.value(t.Element())
		}
		return types.NewArray(elements)
	}
	switch t.Kind.Held() {
	case types.Float4, types.Float8:
		return types.NewFloat(math.Float64frombits(bits.ReverseBytes64(d.uvarint())))
	case types.Numeric, types.UUID:
		return types.NewInt128(d.varint(), uint64(d.varint()))
	case types.Interval:
		return types.NewInterval(types.Span{Months: int32(d.varint()), Days: int32(d.varint()), Micros: d.varint()})
	case types.Char, types.Varchar, types.Text, types.Bytea, types.JSON, types.JSONB:
		return types.NewString(d.sized())
	}
	return types.NewInt(d.varint())
}
