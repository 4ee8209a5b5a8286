package record

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const maxLineBytes = 64 << 20

// ErrMalformed marks a record that does not fit its fields. The next can still be read.
var ErrMalformed = errors.New("does not fit USING")

// Format says how a file is laid out.
type Format struct {
	Mode      Mode
	Delimiter string // Between the fields of text. Without one, each has the width of its type.
	Charset   *copyio.Charset
	Skip      int64
}

// Record is the values of one, in which nil is NULL.
type Record struct {
	Fields [][]byte
	Number int64
	Size   int
}

// Reader reads the records of a file.
type Reader struct {
	Format
	input  io.Reader
	units  *bufio.Scanner
	names  []string
	fields []field
	number int64
}

// NewReader reads nothing until it is asked for a record.
func NewReader(input io.Reader, f Format) *Reader { return &Reader{Format: f, input: input} }

// Expect says what the next records hold.
func (r *Reader) Expect(fields []parser.UsingField) (err error) {
	r.names, r.fields = nil, nil
	for _, f := range fields {
		t, err := types.Named(f.Type.Name, f.Type.Modifiers)
		if err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
		if r.Mode == Text && r.Delimiter == "" && t.Length == 0 {
			return fmt.Errorf("field %s: a file that is imported as a REPORT needs fields of CHAR(n)", f.Name)
		}
		r.names, r.fields = append(r.names, f.Name), append(r.fields, fieldOf(t))
	}
	if r.units != nil {
		return nil
	}
	input, split := r.input, bufio.SplitFunc(splitBinary)
	if r.Mode == Text {
		split = bufio.ScanLines
		input, _, err = copyio.AsUTF8(input, r.Charset)
	}
	r.units = bufio.NewScanner(input)
	r.units.Buffer(make([]byte, 1<<17), maxLineBytes)
	r.units.Split(split)
	return err
}

func splitBinary(data []byte, atEnd bool) (advance int, record []byte, _ error) {
	end := 2
	if len(data) >= end {
		end += int(binary.LittleEndian.Uint16(data))
	}
	switch {
	case len(data) > end && data[end] == '\n':
		return end + 1, data[2:end], nil
	case len(data) > end || atEnd && len(data) > 0:
		return 0, nil, errors.New("the file is cut short, or is not one of binary records; for text, use VARTEXT")
	}
	return 0, nil, nil
}

// Next returns a record, or an error that wraps [ErrMalformed], or io.EOF, or why the file cannot be read.
func (r *Reader) Next() (Record, error) {
	for r.units.Scan() {
		data := r.units.Bytes()
		if r.number++; r.number <= r.Skip || r.Mode == Text && len(data) == 0 {
			continue
		}
		record, cut := Record{Number: r.number, Size: len(data)}, r.cutBinary
		if r.Mode == Text {
			cut = r.cutText
		}
		var err error
		if record.Fields, err = cut(data); err != nil {
			err = fmt.Errorf("record %d %w: %w", r.number, ErrMalformed, err)
		}
		return record, err
	}
	if err := r.units.Err(); err != nil {
		return Record{}, fmt.Errorf("record %d: %w", r.number+1, err)
	}
	return Record{}, io.EOF
}

func (r *Reader) cutText(line []byte) ([][]byte, error) {
	if !utf8.Valid(line) {
		return nil, errors.New("it is not UTF-8; name its encoding with .SET SESSION CHARSET")
	}
	if r.Delimiter == "" {
		return r.cutFixed([]rune(string(line)))
	}
	values := bytes.Split(bytes.Clone(line), []byte(r.Delimiter))
	if last := len(values) - 1; last == len(r.fields) && len(values[last]) == 0 {
		values = values[:last] // A delimiter may end the line.
	}
	if len(values) != len(r.fields) {
		return nil, fmt.Errorf("it has %d fields between %q, not %d", len(values), r.Delimiter, len(r.fields))
	}
	for i, v := range values {
		if limit := int(r.fields[i].Length); len(v) == 0 {
			values[i] = nil
		} else if limit > 0 && len(v) > limit && utf8.RuneCount(bytes.TrimRight(v, " ")) > limit {
			return nil, fmt.Errorf("field %s has more than %d characters", r.names[i], limit)
		}
	}
	return values, nil
}

// cutFixed allows a short line, as an editor or a report will have trimmed its blanks.
func (r *Reader) cutFixed(line []rune) (values [][]byte, _ error) {
	for _, f := range r.fields {
		width := min(int(f.Length), len(line))
		values, line = append(values, []byte(string(line[:width]))), line[width:]
	}
	if strings.TrimRight(string(line), " ") != "" {
		return nil, errLong
	}
	return values, nil
}

var errLong = errors.New("it is longer than the fields of USING")

func (r *Reader) cutBinary(data []byte) (_ [][]byte, err error) {
	count := indicatorBytes(r.Mode, len(r.fields))
	if len(data) < count {
		return nil, errShort
	}
	indicators, data, values := data[:count], data[count:], make([][]byte, len(r.fields))
	for i, f := range r.fields {
		if values[i], data, err = f.decode(data); err == nil && r.Charset != nil {
			values[i], err = r.Charset.NewDecoder().Bytes(values[i])
		}
		if err != nil {
			return nil, err
		}
		if count > 0 && indicators[i/8]&(0x80>>(i%8)) != 0 {
			values[i] = nil
		}
	}
	if len(data) > 0 {
		return nil, errLong
	}
	return values, nil
}
