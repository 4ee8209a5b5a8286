package copyio

import (
	"encoding/binary"
	"math"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Encoder writes rows in a COPY format. It is not safe for concurrent use.
type Encoder struct {
	*Options
	columns   []schema.Column
	env       *types.Env
	special   [256]bool // The bytes that need a backslash in text, or quotes in CSV.
	converter *encoding.Encoder
	scratch   []byte
	err       error
}

// NewEncoder returns an encoder for rows of these columns.
func NewEncoder(o *Options, columns []schema.Column, env *types.Env) *Encoder {
	e := &Encoder{Options: o, columns: columns, env: env}
	special := controls
	if o.CSV {
		special = "\r\n"
	}
	for _, c := range append([]byte(special), o.Delimiter, o.opener()) {
		e.special[c] = true
	}
	if o.charset != nil {
		e.converter = o.charset.NewEncoder()
	}
	return e
}

// Err reports the first row that the format or the encoding could not hold. The output must then be given up.
func (e *Encoder) Err() error { return e.err }

// AppendHeader appends what precedes the rows, which may be nothing.
func (e *Encoder) AppendHeader(dst []byte) []byte {
	if e.binary {
		return append(append(dst, binarySignature...), make([]byte, binaryHeaderBytes-len(binarySignature))...)
	}
	if e.header == noHeader {
		return dst
	}
	if e.fixed {
		return e.appendFixed(dst, func(i int) []byte { return []byte(e.columns[i].Name) })
	}
	start := len(dst)
	for i, c := range e.columns {
		if i > 0 {
			dst = append(append(dst, e.Delimiter), e.DelimiterRest...)
		}
		dst = e.protect(append(dst, c.Name...), len(dst), false)
	}
	return e.endLine(dst, start)
}

// AppendRow appends a row. Check [Encoder.Err] afterwards.
func (e *Encoder) AppendRow(dst []byte, row []types.Value) []byte {
	if e.binary {
		return e.appendBinaryRow(dst, row)
	}
	if e.fixed {
		return e.appendFixed(dst, func(i int) []byte {
			if e.scratch = e.scratch[:0]; !row[i].IsNull() {
				e.scratch = types.AppendText(e.scratch, e.columns[i].Type, row[i], e.env)
			}
			return e.scratch
		})
	}
	start := len(dst)
	for i := range row {
		if i > 0 {
			if dst = append(dst, e.Delimiter); e.DelimiterRest != "" {
				dst = append(dst, e.DelimiterRest...)
			}
		}
		if row[i].IsNull() {
			dst = append(dst, e.Null...)
		} else {
			dst = e.protect(types.AppendText(dst, e.columns[i].Type, row[i], e.env), len(dst), e.forceQuote[i])
		}
	}
	return e.endLine(dst, start)
}

// AppendTrailer appends what follows the rows, which may be nothing.
func (e *Encoder) AppendTrailer(dst []byte) []byte {
	if e.binary {
		return append(dst, binaryTrailer...)
	}
	return dst
}

func (e *Encoder) appendBinaryRow(dst []byte, row []types.Value) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(row)))
	for i := range row {
		dst = binary.BigEndian.AppendUint32(dst, math.MaxUint32) // The length of NULL.
		if start := len(dst); !row[i].IsNull() {
			dst = types.AppendBinary(dst, e.columns[i].Type, row[i])
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst
}

// protect quotes or escapes the field at dst[start:], if it needs that.
func (e *Encoder) protect(dst []byte, start int, forceQuote bool) []byte {
	field := dst[start:]
	if e.Literal {
		return e.checkLiteral(dst, string(field))
	}
	needed := e.CSV && (forceQuote || string(field) == e.Null || len(e.columns) == 1 && string(field) == endMarker)
	for i := 0; i < len(field) && !needed; i++ {
		needed = e.special[field[i]]
	}
	if !needed {
		return dst
	}
	e.scratch, dst = append(e.scratch[:0], field...), dst[:start]
	if e.CSV {
		return e.appendQuoted(dst, e.scratch)
	}
	for _, c := range e.scratch {
		if e.special[c] {
			dst = append(dst, '\\')
			if control := strings.IndexByte(controls, c); control >= 0 {
				c = controlLetters[control]
			}
		}
		dst = append(dst, c)
	}
	return dst
}

// checkLiteral fails if a field that cannot be escaped would be read back as something else.
func (e *Encoder) checkLiteral(dst []byte, field string) []byte {
	if separator := e.Separator(); field == e.Null || strings.ContainsAny(field, "\r\n") || strings.Index(field+separator, separator) < len(field) {
		return e.fail(dst, sqlerr.New(sqlerr.BadCopyFileFormat, "a value is spelled as NULL is, or holds the delimiter or a line break, so it needs escaping").
			WithHint("Leave out NOESCAPING."))
	}
	return dst
}

func (e *Encoder) fail(dst []byte, err error) []byte {
	if e.err == nil {
		e.err = err
	}
	return dst
}

func (e *Encoder) appendLineEnd(dst []byte) []byte {
	if e.lineEnd == "" {
		return append(dst, '\n')
	}
	return append(dst, e.lineEnd...)
}

func (e *Encoder) appendQuoted(dst, field []byte) []byte {
	dst = append(dst, e.Quote)
	for _, c := range field {
		if c == e.Quote || c == e.Escape {
			dst = append(dst, e.Escape)
		}
		dst = append(dst, c)
	}
	return append(dst, e.Quote)
}

// endLine ends the line at dst[start:], and converts it to the stated encoding.
func (e *Encoder) endLine(dst []byte, start int) []byte {
	if dst = e.appendLineEnd(dst); e.converter == nil {
		return dst
	}
	e.scratch = append(e.scratch[:0], dst[start:]...)
	dst, converted, err := transform.Append(e.converter, dst[:start], e.scratch)
	if err == nil {
		return dst
	}
	return e.fail(dst[:start], sqlerr.New(sqlerr.UntranslatableCharacter, "encoding %s has no character %.1q", e.charset.name, e.scratch[converted:]).
		WithHint("Leave out ENCODING to write UTF-8."))
}
