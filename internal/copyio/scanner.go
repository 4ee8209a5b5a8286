package copyio

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// endMarker ends the data, on a line of its own.
const endMarker = `\.`

// The text format writes each of controls as a backslash and the letter in the same place.
const controls, controlLetters = "\b\f\n\r\t\v", "bfnrtv"

// Every byte of a word set to 0x01, and to 0x80.
const lowBits, highBits = 0x0101010101010101, 0x8080808080808080

// scanner splits text or CSV into fields.
type scanner struct {
	dialect
	data   string
	pos    int
	line   int64 // The line that pos is on.
	opener byte  // The byte that makes a field more than plain text: the quote, or a backslash.
	// scratch holds the last field whose text differs from its spelling.
	scratch []byte
}

func newScanner(d dialect, data string, line int64) scanner {
	return scanner{dialect: d, data: data, line: line, opener: d.opener()}
}

func (d *dialect) opener() byte {
	if d.csv {
		return d.quote
	}
	return '\\'
}

// plainEnd returns the position of the first delimiter, opener or line break at or after pos.
func (s *scanner) plainEnd(pos int) int {
	data := s.data
	delimiters, openers := uint64(s.delimiter)*lowBits, uint64(s.opener)*lowBits
	for pos+8 <= len(data) {
		// (x - n) &^ x sets the high bit of the first byte of x that is below n.
		word := binary.LittleEndian.Uint64([]byte(data[pos : pos+8]))
		d, o := word^delimiters, word^openers
		found := ((d-lowBits)&^d | (o-lowBits)&^o | (word-('\r'+1)*lowBits)&^word) & highBits
		if found == 0 {
			pos += 8
			continue
		}
		if pos += bits.TrailingZeros64(found) / 8; s.endsPlain(data[pos]) {
			return pos
		}
		pos++
	}
	for pos < len(data) && !s.endsPlain(data[pos]) {
		pos++
	}
	return pos
}

func (s *scanner) endsPlain(c byte) bool {
	return c == s.delimiter || c == s.opener || isLineBreak(c)
}

func (s *scanner) at(pos int, c byte) bool { return pos < len(s.data) && s.data[pos] == c }

// field passes one field, but not what ends it. It returns the field's text, which is valid
// until the next call, and whether the field is spelled as NULL is.
func (s *scanner) field() (text string, isNull bool, err error) {
	start := s.pos
	s.pos = s.plainEnd(start)
	switch {
	case !s.at(s.pos, s.opener):
		text = s.data[start:s.pos]
		return text, text == s.null, nil
	case s.csv:
		err = s.unquote(start)
	default:
		err = s.unescape(start)
	}
	return unsafe.String(unsafe.SliceData(s.scratch), len(s.scratch)), s.data[start:s.pos] == s.null, err
}

// appendPlain adds the plain text at pos to scratch.
func (s *scanner) appendPlain() {
	start := s.pos
	s.pos = s.plainEnd(start)
	s.scratch = append(s.scratch, s.data[start:s.pos]...)
}

// unquote reads a CSV field into scratch. As in PostgreSQL, quotes may enclose any parts of it.
func (s *scanner) unquote(start int) error {
	s.scratch = append(s.scratch[:0], s.data[start:s.pos]...)
	for s.at(s.pos, s.quote) {
		s.pos++
		for closed := false; !closed; {
			rest := s.data[s.pos:]
			n := s.nextInQuotes(rest)
			if n < 0 {
				return sqlerr.New(sqlerr.BadCopyFileFormat, "a quote is never closed").
					WithHint("A value that holds a quote must be in quotes, with that quote written as %c%c.", s.escape, s.quote)
			}
			s.scratch = append(s.scratch, rest[:n]...)
			s.pos += n + 1
			switch {
			case rest[n] == s.escape && (s.at(s.pos, s.quote) || s.at(s.pos, s.escape)):
				s.scratch = append(s.scratch, s.data[s.pos])
				s.pos++
			case rest[n] == s.quote:
				closed = true
			default:
				s.scratch = append(s.scratch, s.escape)
			}
		}
		s.appendPlain()
	}
	s.line += int64(s.countLines(s.data[start:s.pos]))
	return nil
}

// nextInQuotes returns the position of the first quote or escape in text, or -1.
func (d *dialect) nextInQuotes(text string) int {
	if d.escape == d.quote {
		return strings.IndexByte(text, d.quote)
	}
	for i := range len(text) {
		if text[i] == d.quote || text[i] == d.escape {
			return i
		}
	}
	return -1
}

func (d *dialect) countLines(text string) int {
	if d.newline == '\r' {
		return strings.Count(text, "\r")
	}
	return strings.Count(text, "\n")
}

// unescape reads a field of the text format into scratch.
func (s *scanner) unescape(start int) error {
	s.scratch = append(s.scratch[:0], s.data[start:s.pos]...)
	for s.at(s.pos, '\\') {
		if s.pos++; s.pos == len(s.data) {
			break
		}
		c, width := s.data[s.pos], 1
		if control := strings.IndexByte(controlLetters, c); control >= 0 {
			c = controls[control]
		} else if value, digits := escapedByte(s.data[s.pos:], 8, 3); digits > 0 {
			c, width = value, digits
		} else if value, digits := escapedByte(s.data[s.pos+1:], 16, 2); digits > 0 && c == 'x' {
			c, width = value, digits+1
		} else if c == '.' {
			return sqlerr.New(sqlerr.BadCopyFileFormat, `the end marker \. is not on a line of its own`).
				WithHint(`In the text format, write a backslash as \\.`)
		} else if c == s.newline {
			s.line++
		}
		s.scratch = append(s.scratch, c)
		s.pos += width
		s.appendPlain()
	}
	return nil
}

// escapedByte reads up to limit octal or hexadecimal digits from the start of text.
func escapedByte(text string, base, limit int) (value byte, digits int) {
	valid := "01234567"
	if base == 16 {
		valid = "0123456789abcdefABCDEF"
	}
	for digits < min(limit, len(text)) && strings.IndexByte(valid, text[digits]) >= 0 {
		digits++
	}
	if digits == 0 {
		return 0, 0
	}
	n, _ := strconv.ParseUint(text[:digits], base, 16)
	return byte(n), digits
}

// rowEnd returns the position after the end of a row that is at pos, or -1 if none is.
func (s *scanner) rowEnd(pos int) int {
	// A program that writes CR LF to a text file on Windows produces CR CR LF.
	for s.newline == '\n' && s.at(pos, '\r') {
		pos++
	}
	switch {
	case pos == len(s.data):
		return pos
	case s.data[pos] == s.newline:
		return pos + 1
	}
	return -1
}

// atEndMarker reports whether the row at pos ends the data. In CSV it does so only on the last line,
// where clients before PostgreSQL 18 send it; elsewhere it is data, as it is to PostgreSQL 18.
func (s *scanner) atEndMarker(lastBlock bool) bool {
	if !strings.HasPrefix(s.data[s.pos:], endMarker) {
		return false
	}
	end := s.rowEnd(s.pos + len(endMarker))
	return end >= 0 && (!s.csv || lastBlock && end == len(s.data))
}

// endField passes what follows a field, and reports whether the row has another.
func (s *scanner) endField() (more bool, err error) {
	if s.at(s.pos, s.delimiter) {
		s.pos++
		return true, nil
	}
	end := s.rowEnd(s.pos)
	if end < 0 {
		hint := `Write a carriage return in a value as \r and a line feed as \n.`
		if s.csv {
			hint = "Put a value that holds a line break in quotes."
		}
		return false, sqlerr.New(sqlerr.BadCopyFileFormat, "a line break here is of another kind than those that end the rows").WithHint("%s", hint)
	}
	s.pos = end
	s.line++
	return false, nil
}

// row passes a row, and returns its first limit fields and the number of all.
func (s *scanner) row(limit int) (fields []string, count int, err error) {
	for more := true; more && err == nil; count++ {
		var text string
		if text, _, err = s.field(); err == nil {
			more, err = s.endField()
		}
		if count < limit {
			fields = append(fields, strings.Clone(text))
		}
	}
	return fields, count, err
}

// firstRowBreak returns the position of the first line break that is not data, or -1.
func (d *dialect) firstRowBreak(data string) int {
	s := newScanner(*d, data, 0)
	for {
		if _, _, err := s.field(); err != nil || s.pos == len(data) {
			return -1
		}
		if data[s.pos] != d.delimiter {
			return s.pos
		}
		s.pos++
	}
}

// cut returns the length of the whole rows at the start of data. It runs before the parallel
// parse, and so avoids splitting fields.
func (d *dialect) cut(data string) int {
	if d.csv && d.escape != d.quote {
		return d.cutWithEscapes(data)
	}
	opener := string(d.opener())
	quotes := 0
	if d.csv {
		quotes = strings.Count(data, opener)
	}
	for {
		at := strings.LastIndexByte(data, d.newline)
		if at < 0 {
			return 0
		}
		// A line break is data after an odd number of quotes, or an odd run of backslashes.
		openers := at - len(strings.TrimRight(data[:at], opener))
		if d.csv {
			quotes -= strings.Count(data[at:], opener)
			openers = quotes
		}
		if data = data[:at]; openers%2 == 0 {
			return at + 1
		}
	}
}

func (d *dialect) cutWithEscapes(data string) (end int) {
	quoted := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == d.quote:
			quoted = !quoted
		case c == d.escape && quoted:
			i++
		case c == d.newline && !quoted:
			end = i + 1
		}
	}
	return end
}
