package copyio

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// MaxDelimiterBytes is the length of the longest delimiter.
const MaxDelimiterBytes = 10

// Dialect is how text or CSV marks its fields and rows.
type Dialect struct {
	CSV                      bool
	Delimiter, Quote, Escape byte
	DelimiterRest            string // What follows the first byte of a longer delimiter.
	// Newline is CR for input whose lines end in that alone. Otherwise it is LF, which a CR may precede.
	Newline byte
	Null    string
	// Literal makes quotes and backslashes ordinary characters.
	Literal bool
	// Enclosing is RFC 4180's rule, in place of PostgreSQL's: quotes enclose a whole field, and elsewhere are data.
	Enclosing bool
}

// SetDelimiter sets a delimiter of 1 to [MaxDelimiterBytes] bytes.
func (d *Dialect) SetDelimiter(text string) { d.Delimiter, d.DelimiterRest = text[0], text[1:] }

// Separator returns the whole delimiter.
func (d *Dialect) Separator() string { return string([]byte{d.Delimiter}) + d.DelimiterRest }

// Check refuses a dialect that could not be read back.
func (d *Dialect) Check() *sqlerr.Error {
	var fault string
	switch separator := d.Separator(); {
	case len(separator) > MaxDelimiterBytes:
		fault = "DELIMITER is too long"
	case !isLineBreak(d.Newline):
		fault = "rows must end in a line break"
	case strings.ContainsAny(separator+d.Null, "\r\n"), isLineBreak(d.Quote), isLineBreak(d.Escape):
		fault = "DELIMITER, QUOTE, ESCAPE and NULL cannot hold a line break"
	case !d.CSV && !d.Literal && strings.ContainsAny(separator, `\.abcdefghijklmnopqrstuvwxyz0123456789`):
		fault = "DELIMITER cannot be a backslash, a point, a digit or a small letter in the text format"
	case d.CSV && strings.IndexByte(separator, d.Quote) >= 0:
		fault = "DELIMITER and QUOTE must differ"
	case strings.Contains(d.Null, separator), d.CSV && strings.IndexByte(d.Null, d.Quote) >= 0:
		fault = "NULL cannot hold the delimiter or the quote"
	default:
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "%s", fault)
}

func isLineBreak(c byte) bool { return c == '\n' || c == '\r' }

// opener is the byte that makes a field more than plain text.
func (d *Dialect) opener() byte {
	switch {
	case d.Literal:
		return '\n' // It ends plain text anyway.
	case d.CSV:
		return d.Quote
	}
	return '\\'
}

// FindNewline sets the line end to the one that follows the first row of data.
func (d *Dialect) FindNewline(data string) {
	d.Newline = '\n'
	s := NewScanner(*d, data, 0)
	for more := true; more; more = s.passDelimiter() {
		if _, _, err := s.Field(); err != nil {
			return
		}
	}
	if s.at(s.Pos, '\r') && !strings.HasPrefix(strings.TrimLeft(data[s.Pos:], "\r"), "\n") {
		d.Newline = '\r'
	}
}

// Lines counts line ends.
func (d *Dialect) Lines(text string) int {
	if d.Newline == '\r' {
		return strings.Count(text, "\r")
	}
	return strings.Count(text, "\n")
}

// Cut returns the length of the whole rows at the start of data. It runs before the parallel
// parse, and so avoids splitting fields.
func (d *Dialect) Cut(data string) int {
	switch {
	case d.Literal:
		return strings.LastIndexByte(data, d.Newline) + 1
	case d.Enclosing:
		return d.cutEnclosed(data)
	case d.CSV && d.Escape != d.Quote:
		return d.cutWithEscapes(data)
	}
	opener := string(d.opener())
	quotes := 0
	if d.CSV {
		quotes = strings.Count(data, opener)
	}
	for {
		at := strings.LastIndexByte(data, d.Newline)
		if at < 0 {
			return 0
		}
		// A line break is data after an odd number of quotes, or an odd run of backslashes.
		openers := at - len(strings.TrimRight(data[:at], opener))
		if d.CSV {
			quotes -= strings.Count(data[at:], opener)
			openers = quotes
		}
		if data = data[:at]; openers%2 == 0 {
			return at + 1
		}
	}
}

func (d *Dialect) cutWithEscapes(data string) (end int) {
	quoted := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == d.Quote:
			quoted = !quoted
		case c == d.Escape && quoted:
			i++
		case c == d.Newline && !quoted:
			end = i + 1
		}
	}
	return end
}

// cutEnclosed goes from quote to quote, and looks for line ends only between fields in quotes.
func (d *Dialect) cutEnclosed(data string) int {
	separator := d.Separator()
	end := 0 // Of the last stretch outside quotes that has a line end.
	for pos := 0; pos >= 0; {
		plain := data[pos:]
		n := strings.IndexByte(plain, d.Quote)
		if n >= 0 {
			plain = plain[:n]
		}
		if strings.IndexByte(plain, d.Newline) >= 0 {
			end = pos + len(plain)
		}
		if pos += n + 1; n < 0 {
			break
		}
		before := data[:pos-1]
		for !strings.HasSuffix(before, separator) && strings.HasSuffix(before, " ") {
			before = before[:len(before)-1]
		}
		if before == "" || isLineBreak(before[len(before)-1]) || strings.HasSuffix(before, separator) {
			pos = d.closingEnd(data, pos)
		}
	}
	return strings.LastIndexByte(data[:end], d.Newline) + 1
}

// closingEnd returns the position after the quote that closes those open at pos, or -1.
func (d *Dialect) closingEnd(data string, pos int) int {
	for {
		n := d.nextInQuotes(data[pos:])
		if n < 0 {
			return -1
		}
		switch pos += n + 1; {
		case data[pos-1] == d.Escape && pos < len(data) && (data[pos] == d.Quote || data[pos] == d.Escape):
			pos++
		case data[pos-1] == d.Quote:
			return pos
		}
	}
}

// nextInQuotes returns the position of the first quote or escape in text, or -1.
func (d *Dialect) nextInQuotes(text string) int {
	if d.Escape == d.Quote {
		return strings.IndexByte(text, d.Quote)
	}
	for i := range len(text) {
		if text[i] == d.Quote || text[i] == d.Escape {
			return i
		}
	}
	return -1
}
