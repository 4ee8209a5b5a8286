package copyio

import (
	"strconv"
	"strings"
	"unsafe"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// endMarker ends the data, on a line of its own.
const endMarker = `\.`

// The text format writes each of controls as a backslash and the letter in the same place.
const controls, controlLetters = "\b\f\n\r\t\v", "bfnrtv"

// Scanner splits text or CSV into fields.
type Scanner struct {
	Punctuation
	Data string
	Pos  int
	Line int64 // The line that Pos is on.

	opener   byte
	unclosed bool // The data ended within quotes.
	// scratch holds the last field whose text differs from its spelling.
	scratch []byte
}

// NewScanner returns a scanner at the start of data, which is the start of a line.
func NewScanner(d Punctuation, data string, line int64) Scanner {
	return Scanner{Punctuation: d, Data: data, Line: line, opener: d.opener()}
}

// plainEnd returns the position of the first delimiter, opener or line break at or after pos.
func (s *Scanner) plainEnd(pos int) int {
	data := s.Data
	for pos+WordBytes <= len(data) {
		n := BeforeMark(WordAt(data, pos), s.Delimiter, s.opener)
		if pos += n; n == WordBytes {
			continue
		} else if s.endsPlain(data[pos]) {
			return pos
		}
		pos++
	}
	for pos < len(data) && !s.endsPlain(data[pos]) {
		pos++
	}
	return pos
}

func (s *Scanner) endsPlain(c byte) bool {
	return c == s.Delimiter || c == s.opener || isLineBreak(c)
}

func (s *Scanner) at(pos int, c byte) bool { return pos < len(s.Data) && s.Data[pos] == c }

// atDelimiter reports whether the whole delimiter is at pos.
func (s *Scanner) atDelimiter(pos int) bool {
	return s.at(pos, s.Delimiter) && (s.DelimiterRest == "" || strings.HasPrefix(s.Data[pos+1:], s.DelimiterRest))
}

func (s *Scanner) passDelimiter() bool {
	if !s.atDelimiter(s.Pos) {
		return false
	}
	s.Pos += 1 + len(s.DelimiterRest)
	return true
}

// textEnd is plainEnd for a delimiter of any length.
func (s *Scanner) textEnd(pos int) int {
	pos = s.plainEnd(pos)
	for s.DelimiterRest != "" && s.at(pos, s.Delimiter) && !s.atDelimiter(pos) {
		pos = s.plainEnd(pos + 1)
	}
	return pos
}

// Field passes one field, but not what ends it. It returns the field's text, which is valid
// until the next call, and whether the field is spelled as NULL is.
func (s *Scanner) Field() (text string, isNull bool, err error) {
	start := s.Pos
	s.Pos = s.textEnd(start)
	switch {
	case !s.at(s.Pos, s.opener) || s.Literal:
		text = s.Data[start:s.Pos]
		return text, text == s.Null, nil
	case s.Enclosing:
		text, err = s.enclosed(start)
		return text, false, err
	case s.CSV:
		err = s.unquote(start)
	default:
		err = s.unescape(start)
	}
	return s.scratchText(), s.Data[start:s.Pos] == s.Null, err
}

func (s *Scanner) scratchText() string {
	return unsafe.String(unsafe.SliceData(s.scratch), len(s.scratch))
}

// appendPlain adds the plain text at Pos to scratch.
func (s *Scanner) appendPlain() {
	start := s.Pos
	s.Pos = s.textEnd(start)
	s.scratch = append(s.scratch, s.Data[start:s.Pos]...)
}

// unquote reads a CSV field into scratch. As in PostgreSQL, quotes may enclose any parts of it.
func (s *Scanner) unquote(start int) error {
	s.scratch = append(s.scratch[:0], s.Data[start:s.Pos]...)
	for s.at(s.Pos, s.Quote) {
		inside, err := s.passQuotes()
		if err != nil {
			return err
		}
		s.appendUnescaped(inside)
		s.appendPlain()
	}
	return nil
}

// passQuotes passes the quotes that open at Pos, and returns what they hold, as it is spelled.
func (s *Scanner) passQuotes() (string, error) {
	end := s.closingEnd(s.Data, s.Pos+1)
	if s.unclosed = end < 0; s.unclosed {
		return "", sqlerr.New(sqlerr.BadCopyFileFormat, "a quote is never closed").
			WithHint("A value that holds a quote must be in quotes, with that quote written as %c%c.", s.Escape, s.Quote)
	}
	inside := s.Data[s.Pos+1 : end-1]
	s.Pos, s.Line = end, s.Line+int64(s.Lines(inside))
	return inside, nil
}

func (s *Scanner) appendUnescaped(inside string) {
	for at := strings.IndexByte(inside, s.Escape); at >= 0 && at+1 < len(inside); at = strings.IndexByte(inside, s.Escape) {
		s.scratch = append(s.scratch, inside[:at]...)
		if next := inside[at+1]; next == s.Quote || next == s.Escape {
			at++
		}
		s.scratch, inside = append(s.scratch, inside[at]), inside[at+1:]
	}
	s.scratch = append(s.scratch, inside...)
}

// enclosed reads a field, whose first quote is at Pos, by [Punctuation.Enclosing]. Spaces may surround the quotes.
func (s *Scanner) enclosed(start int) (text string, err error) {
	opens := s.Pos == start || strings.TrimLeft(s.Data[start:s.Pos], " ") == ""
	if opens {
		if text, err = s.passQuotes(); err != nil {
			return "", err
		}
		start = s.Pos
	}
	if s.DelimiterRest != "" || !s.at(s.Pos, s.Delimiter) {
		for s.Pos = s.textEnd(s.Pos); s.at(s.Pos, s.Quote); {
			s.Pos = s.textEnd(s.Pos + 1)
		}
	}
	switch plain := s.Data[start:s.Pos]; {
	case !opens:
		return plain, nil
	case plain != "" && strings.TrimLeft(plain, " ") != "":
		return "", sqlerr.New(sqlerr.BadCopyFileFormat, "the field goes on after its closing quote").
			WithHint(`Within quotes, a quote is written as %c%c. If the file has \%[2]c instead, set the option escape to \. If its quotes are all data, set the option quote to none.`, s.Escape, s.Quote)
	case strings.IndexByte(text, s.Escape) < 0:
		return text, nil
	}
	s.scratch = s.scratch[:0]
	s.appendUnescaped(text)
	return s.scratchText(), nil
}

// unescape reads a field of the text format into scratch.
func (s *Scanner) unescape(start int) error {
	s.scratch = append(s.scratch[:0], s.Data[start:s.Pos]...)
	for s.at(s.Pos, '\\') {
		if s.Pos++; s.Pos == len(s.Data) {
			break
		}
		c, width := s.Data[s.Pos], 1
		if control := strings.IndexByte(controlLetters, c); control >= 0 {
			c = controls[control]
		} else if value, digits := escapedByte(s.Data[s.Pos:], 8, 3); digits > 0 {
			c, width = value, digits
		} else if value, digits := escapedByte(s.Data[s.Pos+1:], 16, 2); digits > 0 && c == 'x' {
			c, width = value, digits+1
		} else if c == '.' {
			return sqlerr.New(sqlerr.BadCopyFileFormat, `the end marker \. is not on a line of its own`).
				WithHint(`In the text format, write a backslash as \\.`)
		} else if c == s.Newline {
			s.Line++
		}
		s.scratch = append(s.scratch, c)
		s.Pos += width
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

// RowEnd returns the position after the end of a row that is at pos, or -1 if none is.
func (s *Scanner) RowEnd(pos int) int {
	// A program that writes CR LF to a text file on Windows produces CR CR LF.
	for s.Newline == '\n' && s.at(pos, '\r') {
		pos++
	}
	switch {
	case pos == len(s.Data):
		return pos
	case s.Data[pos] == s.Newline:
		return pos + 1
	}
	return -1
}

// atEndMarker reports whether the row at pos ends the data. In CSV it does so only on the last line,
// where clients before PostgreSQL 18 send it; elsewhere it is data, as it is to PostgreSQL 18.
func (s *Scanner) atEndMarker(lastBlock bool) bool {
	if s.Literal || !strings.HasPrefix(s.Data[s.Pos:], endMarker) {
		return false
	}
	end := s.RowEnd(s.Pos + len(endMarker))
	return end >= 0 && (!s.CSV || lastBlock && end == len(s.Data))
}

// EndField passes what follows a field, and reports whether the row has another.
func (s *Scanner) EndField() (more bool, err error) {
	if s.passDelimiter() {
		return true, nil
	}
	end := s.RowEnd(s.Pos)
	if end < 0 {
		hint := `Write a carriage return in a value as \r and a line feed as \n.`
		if s.CSV {
			hint = "Put a value that holds a line break in quotes."
		}
		return false, sqlerr.New(sqlerr.BadCopyFileFormat, "a line break here is of another kind than those that end the rows").WithHint("%s", hint)
	}
	s.Pos = end
	s.Line++
	return false, nil
}

// Row passes a row, and returns its first limit fields and the number of all.
func (s *Scanner) Row(limit int) (fields []string, count int, err error) {
	for more := true; more && err == nil; count++ {
		var text string
		if text, _, err = s.Field(); err == nil {
			more, err = s.EndField()
		}
		if count < limit {
			fields = append(fields, strings.Clone(text))
		}
	}
	return fields, count, err
}

// SkipRow passes a row, however bad, and returns its spelling. It fails only if the row has no end.
func (s *Scanner) SkipRow() (raw string, err error) {
	s.unclosed = false
	for start, line := s.Pos, s.Line; ; {
		if _, _, err := s.Field(); s.unclosed {
			return "", err
		}
		if end := s.RowEnd(s.Pos); end >= 0 {
			s.Pos, s.Line = end, line+int64(s.Lines(s.Data[start:s.Pos]))+1
			return s.Data[start:end], nil
		}
		if !s.passDelimiter() {
			s.Pos++
		}
	}
}

// IsCopy reports whether text from [Scanner.Field] is not a part of the data, and so is valid only until the next call.
func (s *Scanner) IsCopy(text string) bool {
	return unsafe.StringData(text) == unsafe.SliceData(s.scratch)
}

// PassPlain passes a field and the delimiter after it, if both are of the simplest kind.
func (s *Scanner) PassPlain() bool {
	end := s.plainEnd(s.Pos)
	if !s.at(end, s.Delimiter) || s.DelimiterRest != "" {
		return false
	}
	s.Pos = end + 1
	return true
}
