// Package record reads and writes the files of .IMPORT and .EXPORT, whose fields cross to and from the server as text.
//
// A binary record is Teradata's, as on a little-endian client:
//
//	length of the rest, less the line feed   2 bytes
//	with indicators, a bit for each field    set for NULL, from the top of the first byte
//	fields                                   see [field]
//	line feed
package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/sql/types"
)

// Mode is the kind of a file.
type Mode uint8

// The modes.
const (
	Text      Mode = iota
	Data           // NULL is written as zero or blanks.
	IndicData      // NULL is marked.
)

// field is the binary form of a type. An exact number is its digits in two's complement, a date is an integer such as
// 1250609, a fixed string or a time is padded with blanks, and any other value is text after a length of 2 bytes.
type field struct {
	types.Type
	size int // 0 if it varies.
}

func fieldOf(t types.Type) field {
	f := field{Type: t}
	switch {
	case t.Array:
	case t.OneByte:
		f.size = 1
	case t.IsInteger(), t.Is(types.Date):
		f.size = int(t.Size())
	case t.IsFloat():
		f.size = 8
	case t.Is(types.Numeric):
		limit, _ := slices.BinarySearch([]uint8{2, 4, 9, 18}, t.Precision)
		f.size = 1 << limit
	case t.Is(types.Char):
		f.size = int(t.Length)
	case t.Is(types.Time), t.Is(types.Timestamp):
		if f.size = len(time.TimeOnly); t.Is(types.Timestamp) {
			f.size = len(time.DateTime)
		}
		if t.SecondDigits != 1 {
			f.size += int(cmp.Or(t.SecondDigits, 7))
		}
	}
	return f
}

func (f field) isExact() bool { return f.IsInteger() || f.Is(types.Numeric) }

// encode appends a value, or zeros or blanks for nil.
func (f field) encode(dst, text []byte) ([]byte, error) {
	switch {
	case text == nil && (f.isExact() || f.IsFloat() || f.Is(types.Date)):
		return append(dst, make([]byte, f.size)...), nil
	case f.isExact():
		whole, places, _ := strings.Cut(string(text), ".")
		digits, ok := new(big.Int).SetString(whole+places+strings.Repeat("0", max(int(f.Scale)-len(places), 0)), 10)
		if !ok {
			return nil, fmt.Errorf("%s is not a number", text)
		}
		return appendInteger(dst, digits, f.size), nil
	case f.IsFloat():
		value, err := strconv.ParseFloat(string(text), 64)
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value)), err
	case f.Is(types.Date):
		day, err := time.Parse(time.DateOnly, string(text))
		return binary.LittleEndian.AppendUint32(dst, uint32((day.Year()-1900)*10000+int(day.Month())*100+day.Day())), err
	case f.Is(types.Bytea):
		var err error
		if text, err = hex.AppendDecode(nil, text[min(len(text), len(`\x`)):]); err != nil {
			return nil, err
		}
	}
	if f.size == 0 {
		return append(binary.LittleEndian.AppendUint16(dst, uint16(len(text))), text...), nil // The record's length is tested.
	}
	if text = bytes.TrimRight(text, " "); len(text) > f.size {
		return nil, fmt.Errorf("a value of %d bytes does not fit the %d of %s; cast it to VARCHAR", len(text), f.size, f.Type)
	}
	return append(append(dst, text...), strings.Repeat(" ", f.size-len(text))...), nil
}

func appendInteger(dst []byte, n *big.Int, size int) []byte {
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	data := n.FillBytes(make([]byte, size))
	slices.Reverse(data)
	return append(dst, data...)
}

var errShort = errors.New("it is shorter than the fields of USING")

// decode takes a value from the start of data.
func (f field) decode(data []byte) (text, rest []byte, _ error) {
	size := f.size
	if size == 0 && len(data) >= 2 {
		size, data = int(binary.LittleEndian.Uint16(data)), data[2:]
	} else if size == 0 {
		return nil, nil, errShort
	}
	if size > len(data) {
		return nil, nil, errShort
	}
	switch text, rest = bytes.Clone(data[:size]), data[size:]; {
	case f.isExact():
		slices.Reverse(text)
		digits := new(big.Int).SetBytes(text)
		if text[0] >= 0x80 {
			digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
		}
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(f.Scale)), nil)
		text = []byte(new(big.Rat).SetFrac(digits, unit).FloatString(int(f.Scale)))
	case f.IsFloat():
		text = strconv.AppendFloat(nil, math.Float64frombits(binary.LittleEndian.Uint64(text)), 'g', -1, 64)
	case f.Is(types.Date):
		n := int(int32(binary.LittleEndian.Uint32(text))) + 1900_00_00
		text = fmt.Appendf(nil, "%04d-%02d-%02d", n/10000, n/100%100, n%100)
	case f.Is(types.Bytea):
		text = hex.AppendEncode([]byte(`\x`), text)
	}
	return text, rest, nil
}
