package types

import (
	"encoding/binary"
	"math"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

var wire = binary.BigEndian

const jsonbVersion = 1

func invalidBinary(t Type, format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidBinaryRepresentation, "the data is not a binary value of type %s", t.Name()).WithDetail(format, args...)
}

// ParseBinary reads PostgreSQL's binary form of a value and applies t's modifiers. It does not keep data.
func ParseBinary(t Type, data []byte) (Value, error) {
	if t.Array {
		return parseBinaryArray(t, data)
	}
	if t.Kind > JSONB {
		return parseBinarySystem(t, data)
	}
	if size := int(t.Size()); size > 0 && len(data) != size {
		return Null, invalidBinary(t, "It has %d bytes rather than %d.", len(data), size)
	}
	switch t.Kind {
	case Bool:
		return NewBool(data[0] != 0), nil
	case Int2:
		n := int64(int16(wire.Uint16(data)))
		return NewInt(n), t.CheckByte(n)
	case Int4:
		return NewInt(int64(int32At(data))), nil
	case Int8:
		return NewInt(int64(wire.Uint64(data))), nil
	case Float4:
		return NewFloat(float64(math.Float32frombits(wire.Uint32(data)))), nil
	case Float8:
		return NewFloat(math.Float64frombits(wire.Uint64(data))), nil
	case Numeric:
		text, err := BinaryNumberText(data)
		if err != nil {
			return Null, err
		}
		return ParseText(t, text, nil)
	case Bytea:
		return NewString(string(data)), nil
	case UUID:
		return uuidOf(data), nil
	case Date, Time, Timestamp, Timestamptz, Interval:
		v, err := parseBinaryTime(t.Kind, data)
		if err != nil {
			return Null, err
		}
		return RoundSeconds(t, v)
	case JSONB:
		if len(data) == 0 || data[0] != jsonbVersion {
			return Null, invalidBinary(t, "It does not start with version %d.", jsonbVersion)
		}
		data = data[1:]
	}
	return ParseText(t, string(data), nil)
}

func int32At(data []byte) int32 { return int32(wire.Uint32(data)) }

func parseBinaryTime(k Kind, data []byte) (Value, error) {
	if k == Date {
		days := int64(int32At(data))
		if days == math.MaxInt32 || days == math.MinInt32 {
			return NewInt(max(days, -InfiniteDate)), nil
		}
		days, err := chrono.CheckDate(days + chrono.PostgresEpoch)
		return NewInt(days), err
	}
	micros := int64(wire.Uint64(data))
	extreme := micros == math.MaxInt64 || micros == math.MinInt64
	switch {
	case k == Interval:
		span := Span{Micros: micros, Days: int32At(data[8:]), Months: int32At(data[12:])}
		if limit := int32(micros >> 32); extreme && span.Days == limit && span.Months == limit {
			return Null, chrono.ErrInfiniteInterval
		}
		return NewInterval(span), nil
	case k == Time && (micros < 0 || micros > chrono.Day):
		return Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "%d microseconds is not a time of day", micros)
	case k == Time:
		return NewInt(micros), nil
	case extreme:
		return NewInt(max(micros, -InfiniteTimestamp)), nil
	}
	micros, err := chrono.Join(chrono.PostgresEpoch, micros)
	return NewInt(micros), err
}

// AppendBinary appends PostgreSQL's binary form of a value that is not NULL.
func AppendBinary(dst []byte, t Type, v Value) []byte {
	if t.Array {
		return appendBinaryArray(dst, t, v.Elements())
	}
	if t.Kind > JSONB {
		return appendBinarySystem(dst, t.Kind, v)
	}
	switch t.Kind {
	case Bool:
		return append(dst, byte(v.low))
	case Int2:
		return wire.AppendUint16(dst, uint16(v.low))
	case Int4:
		return wire.AppendUint32(dst, uint32(v.low))
	case Int8, Float8, Time:
		return wire.AppendUint64(dst, uint64(v.low))
	case Float4:
		return wire.AppendUint32(dst, math.Float32bits(float32(v.Float())))
	case Numeric:
		return appendBinaryNumeric(dst, t, v)
	case Char:
		return appendPadded(dst, v.text, int(t.Length))
	case Date:
		return wire.AppendUint32(dst, uint32(sinceEpoch(v.low, chrono.PostgresEpoch, InfiniteDate)))
	case Timestamp, Timestamptz:
		return wire.AppendUint64(dst, uint64(sinceEpoch(v.low, chrono.PostgresEpoch*chrono.Day, InfiniteTimestamp)))
	case Interval:
		span := v.Interval()
		return wire.AppendUint32(wire.AppendUint32(wire.AppendUint64(dst, uint64(span.Micros)), uint32(span.Days)), uint32(span.Months))
	case UUID:
		return wire.AppendUint64(wire.AppendUint64(dst, uint64(v.high)), uint64(v.low))
	case JSONB:
		dst = append(dst, jsonbVersion)
	}
	return append(dst, v.text...)
}

// sinceEpoch rebases n. On the wire, the infinities are the greatest and the least number.
func sinceEpoch(n, epoch, infinity int64) int64 {
	switch n {
	case infinity:
		return n
	case -infinity:
		return n - 1
	}
	return n - epoch
}

// A binary numeric is a sequence of 16-bit numbers:
//
//	count | weight | sign | scale | count groups of four decimal digits
//
// The first group is worth 10000^weight.
const (
	numericHeaderSize = 8
	negativeSign      = 0x4000
	firstSpecialSign  = 0xC000
	maxBinaryScale    = 0x3FFF
)

// BinaryNumberText returns a binary numeric as text, keeping its scale.
func BinaryNumberText(data []byte) (string, error) {
	t := Of(Numeric)
	if len(data) < numericHeaderSize || len(data) != numericHeaderSize+2*int(wire.Uint16(data)) {
		return "", invalidBinary(t, "Its length does not match its count of digits.")
	}
	weight, sign, scale := int(int16(wire.Uint16(data[2:]))), wire.Uint16(data[4:]), int(wire.Uint16(data[6:]))
	switch {
	case sign == firstSpecialSign:
		return "", notFinite("NaN")
	case sign > firstSpecialSign:
		return "", notFinite("Infinity")
	case sign&^negativeSign != 0 || scale > maxBinaryScale:
		return "", invalidBinary(t, "Its sign or scale is impossible.")
	}
	groups := data[numericHeaderSize:]
	text := make([]byte, 0, 64)
	for power := max(weight, 0); power >= -(scale+3)/4; power-- {
		var group uint16
		if at := 2 * (weight - power); at >= 0 && at < len(groups) {
			group = wire.Uint16(groups[at:])
		}
		if group > 9999 {
			return "", invalidBinary(t, "A group of digits is above 9999.")
		}
		if power == -1 {
			text = append(text, '.')
		}
		text = append(text, '0'+byte(group/1000), '0'+byte(group/100%10), '0'+byte(group/10%10), '0'+byte(group%10))
	}
	text = text[:len(text)-(4-scale%4)%4]
	for len(text) > 1 && text[0] == '0' && text[1] != '.' {
		text = text[1:]
	}
	if sign == negativeSign {
		return "-" + string(text), nil
	}
	return string(text), nil
}

func appendBinaryNumeric(dst []byte, t Type, v Value) []byte {
	var buffer digitBuffer
	whole, fraction := buffer.split(v.high, uint64(v.low), int(t.Scale), t.Form)
	var space [len(buffer)/4 + 2]uint16
	lead := (4 - len(whole)%4) % 4 // Zeros that bring the point to the end of a group.
	for i, digit := range buffer[len(buffer)-int(t.Scale)-len(whole):][:len(whole)+len(fraction)] {
		space[(lead+i)/4] += uint16(digit-'0') * uint16(powersOfTen[3-(lead+i)%4])
	}
	groups, weight := space[:], (lead+len(whole))/4-1
	for len(groups) > 0 && groups[len(groups)-1] == 0 {
		groups = groups[:len(groups)-1]
	}
	for len(groups) > 0 && groups[0] == 0 {
		groups, weight = groups[1:], weight-1
	}
	for _, field := range [...]int{len(groups), weight, int(v.high>>63) & negativeSign, len(fraction)} {
		dst = wire.AppendUint16(dst, uint16(field))
	}
	for _, group := range groups {
		dst = wire.AppendUint16(dst, group)
	}
	return dst
}

// A binary array is a sequence of 32-bit numbers and elements. An empty one ends after the OID.
//
//	dimensions | has NULLs | element OID | count | first index | count times: length or -1, bytes
const (
	emptyArraySize  = 12
	arrayHeaderSize = 20
)

func parseBinaryArray(t Type, data []byte) (Value, error) {
	if len(data) < emptyArraySize {
		return Null, invalidBinary(t, "Its header is cut short.")
	}
	element := t.Element()
	sent, _ := FromOID(wire.Uint32(data[8:]))
	switch dimensions := int32At(data); {
	case dimensions > 1:
		return Null, errDimensions
	case !sent.Is(t.Kind) && (!sent.IsString() || !element.IsString()):
		return Null, sqlerr.New(sqlerr.DatatypeMismatch, "the binary array has elements of type %s rather than %s", sent, element.Name())
	case dimensions == 0 && len(data) == emptyArraySize:
		return NewArray(nil), nil
	case dimensions != 1 || len(data) < arrayHeaderSize:
		return Null, invalidBinary(t, "Its header does not match its length.")
	}
	count, rest := int(int32At(data[12:])), data[arrayHeaderSize:]
	if count < 0 || count > len(rest)/4 {
		return Null, invalidBinary(t, "It is too short for %d elements.", count)
	}
	if count > 0 && int(int32At(data[16:])) != t.FirstIndex() {
		return Null, errLowerBound
	}
	elements := make([]Value, count)
	for i := range elements {
		if len(rest) < 4 || int32At(rest) < -1 || int(int32At(rest)) > len(rest)-4 {
			return Null, invalidBinary(t, "Element %d is cut short.", i+1)
		}
		size := int(int32At(rest))
		if rest = rest[4:]; size >= 0 {
			var err error
			if elements[i], err = ParseBinary(element, rest[:size]); err != nil {
				return Null, err
			}
			rest = rest[size:]
		} else if t.ArrayForm == Vector {
			return Null, invalidBinary(t, "Element %d is NULL.", i+1)
		}
	}
	if len(rest) > 0 {
		return Null, invalidBinary(t, "Data follows its last element.")
	}
	return NewArray(elements), nil
}

func appendBinaryArray(dst []byte, t Type, elements []Value) []byte {
	element, header := t.Element(), len(dst)
	count := uint32(len(elements))
	dimensions := min(count, 1)
	if t.ArrayForm == Vector {
		dimensions = 1
	}
	dst = wire.AppendUint32(wire.AppendUint32(wire.AppendUint32(dst, dimensions), 0), element.OID())
	if dimensions > 0 {
		dst = wire.AppendUint32(wire.AppendUint32(dst, count), uint32(t.FirstIndex()))
	}
	for _, v := range elements {
		dst = wire.AppendUint32(dst, math.MaxUint32)
		if v.IsNull() {
			wire.PutUint32(dst[header+4:], 1)
			continue
		}
		start := len(dst)
		dst = AppendBinary(dst, element, v)
		wire.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}
