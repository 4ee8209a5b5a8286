package copyio

import (
	"context"
	"encoding/binary"
	"strings"
	"unsafe"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The binary format, in which numbers are big-endian:
//
//	file   signature, flags (4 bytes), length of extension (4), extension, rows, -1 (2)
//	row    number of fields (2), fields
//	field  length (4) or -1 for NULL, value
const (
	binarySignature   = "PGCOPY\n\xff\r\n\x00"
	binaryHeaderBytes = len(binarySignature) + 8
	binaryTrailer     = "\xff\xff"
	nullLength        = -1
)

type binaryFormat struct{ *Target }

func int32At(data string, pos int) int {
	return int(int32(binary.BigEndian.Uint32([]byte(data[pos : pos+4]))))
}

func openBinary(ctx context.Context, in *Input, _ *Options, to *Target) (Format, error) {
	if err := in.fill(ctx, BlockBytes); err != nil {
		return nil, err
	}
	data := in.text()
	if !strings.HasPrefix(data, binarySignature) || len(data) < binaryHeaderBytes {
		return nil, sqlerr.New(sqlerr.BadCopyFileFormat, "the data does not start with the header of COPY's binary format").
			WithHint("For a text file, use FORMAT csv or FORMAT text.")
	}
	// The upper half of the flags announces changes that a reader must understand.
	if flags := int32At(data, len(binarySignature)); flags>>16 != 0 {
		return nil, sqlerr.New(sqlerr.BadCopyFileFormat, "the binary header has unknown flags 0x%08x", uint32(flags))
	}
	extension := int32At(data, len(binarySignature)+4)
	if extension < 0 || extension > len(data)-binaryHeaderBytes {
		return nil, sqlerr.New(sqlerr.BadCopyFileFormat, "the binary header's extension has a wrong length, %d", extension)
	}
	in.buffer = in.buffer[binaryHeaderBytes+extension:]
	return binaryFormat{to}, nil
}

func fieldsAt(data string, pos int) int {
	return int(int16(binary.BigEndian.Uint16([]byte(data[pos : pos+2]))))
}

// walk passes whole rows. At anything that is no row it takes all the data, for parse to judge.
func (f binaryFormat) walk(data string) (end, rows int) {
	for pos := 0; pos+2 <= len(data); end, rows = pos, rows+1 {
		if fieldsAt(data, pos) != len(f.Columns) {
			return len(data), rows
		}
		pos += 2
		for range f.Columns {
			if pos+4 > len(data) {
				return end, rows
			}
			length := int32At(data, pos)
			if length < nullLength || length > MaxRowBytes {
				return len(data), rows
			}
			if pos += 4 + max(length, 0); pos > len(data) {
				return end, rows
			}
		}
	}
	return end, rows
}

func (f binaryFormat) Cut(data string) int {
	end, _ := f.walk(data)
	return end
}

func (f binaryFormat) Lines(data string) int {
	_, rows := f.walk(data)
	return rows
}

var errTruncated = sqlerr.New(sqlerr.BadCopyFileFormat, "the data ends in the middle of a row")

func (f binaryFormat) Parse(b Block, out *Output) error {
	for rest, line := b.Data, b.Line; rest != ""; line++ {
		switch {
		case rest == binaryTrailer && b.Last:
			return nil
		case strings.HasPrefix(rest, binaryTrailer):
			return f.place(sqlerr.New(sqlerr.BadCopyFileFormat, "data follows the mark that ends the rows"), line, -1)
		case len(rest) < 2:
			return f.place(errTruncated, line, -1)
		case fieldsAt(rest, 0) != len(f.Columns):
			return f.shapeError(fieldsAt(rest, 0), line)
		}
		rest = rest[2:]
		for i := range f.Columns {
			value, size, err := binaryField(f.Columns[i].Type, rest)
			if err != nil {
				return f.place(err, line, i)
			}
			out.Vector(i).Append(value)
			rest = rest[size:]
		}
		out.EndRow(line)
	}
	return nil
}

// binaryField reads the field at the start of data, and returns its size.
func binaryField(t types.Type, data string) (_ types.Value, size int, _ error) {
	if len(data) < 4 {
		return types.Null, 0, errTruncated
	}
	switch length := int32At(data, 0); {
	case length == nullLength:
		return types.Null, 4, nil
	case length < 0:
		return types.Null, 0, sqlerr.New(sqlerr.BadCopyFileFormat, "the field has a negative length, %d", length)
	case length > MaxRowBytes:
		return types.Null, 0, rowTooLong()
	case length > len(data)-4:
		return types.Null, 0, errTruncated
	case t.IsString() && !t.Is(types.InternalChar): // Its binary form is its text, which this reads without a copy.
		value, err := types.ParseText(t, data[4:4+length], nil)
		return value, 4 + length, err
	default:
		value, err := types.ParseBinary(t, unsafe.Slice(unsafe.StringData(data), 4+length)[4:])
		return value, 4 + length, err
	}
}
