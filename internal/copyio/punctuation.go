package copyio

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// MaxDelimiterBytes is the length of the longest delimiter.
const MaxDelimiterBytes = 10

// Punctuation is how text or CSV marks its fields and rows.
type Punctuation struct {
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
func (p *Punctuation) SetDelimiter(text string) { p.Delimiter, p.DelimiterRest = text[0], text[1:] }

// Separator returns the whole delimiter.
func (p *Punctuation) Separator() string { return string([]byte{p.Delimiter}) + p.DelimiterRest }

// Check refuses punctuation that could not be read back.
func (p *Punctuation) Check() *sqlerr.Error {
	var fault string
	switch separator := p.Separator(); {
	case len(separator) > MaxDelimiterBytes:
		fault = "DELIMITER is too long"
	case !isLineBreak(p.Newline):
		fault = "rows must end in a line break"
	case strings.ContainsAny(separator+p.Null, "\r\n"), isLineBreak(p.Quote), isLineBreak(p.Escape):
		fault = "DELIMITER, QUOTE, ESCAPE and NULL cannot hold a line break"
	case !p.CSV && !p.Literal && strings.ContainsAny(separator, `\.abcdefghijklmnopqrstuvwxyz0123456789`):
		fault = "DELIMITER cannot be a backslash, a point, a digit or a small letter in the text format"
	case p.CSV && strings.IndexByte(separator, p.Quote) >= 0:
		fault = "DELIMITER and QUOTE must differ"
	case strings.Contains(p.Null, separator), p.CSV && strings.IndexByte(p.Null, p.Quote) >= 0:
		fault = "NULL cannot hold the delimiter or the quote"
	default:
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "%s", fault)
}

func isLineBreak(c byte) bool { return c == '\n' || c == '\r' }

// opener is the byte that makes a field more than plain text.
func (p *Punctuation) opener() byte {
	switch {
	case p.Literal:
		return '\n' // It ends plain text anyway.
	case p.CSV:
		return p.Quote
	}
	return '\\'
}

// FindNewline sets the line end to the one that follows the first row of data.
func (p *Punctuation) FindNewline(data string) {
	p.Newline = '\n'
	s := NewScanner(*p, data, 0)
	for more := true; more; more = s.passDelimiter() {
		if _, _, err := s.Field(); err != nil {
			return
		}
	}
	if s.at(s.Pos, '\r') && !strings.HasPrefix(strings.TrimLeft(data[s.Pos:], "\r"), "\n") {
		p.Newline = '\r'
	}
}

// Lines counts line ends.
func (p *Punctuation) Lines(text string) int {
	if p.Newline == '\r' {
		return strings.Count(text, "\r")
	}
	return strings.Count(text, "\n")
}

// Cut returns the length of the whole rows at the start of data. It runs before the parallel
// parse, and so avoids splitting fields.
func (p *Punctuation) Cut(data string) int {
	switch {
	case p.Literal:
		return strings.LastIndexByte(data, p.Newline) + 1
	case p.Enclosing:
		return p.cutEnclosed(data)
	case p.CSV && p.Escape != p.Quote:
		return p.cutWithEscapes(data)
	}
	opener := string(p.opener())
	quotes := 0
	if p.CSV {
		quotes = strings.Count(data, opener)
	}
	for {
		at := strings.LastIndexByte(data, p.Newline)
		if at < 0 {
			return 0
		}
		// A line break is data after an odd number of quotes, or an odd run of backslashes.
		openers := at - len(strings.TrimRight(data[:at], opener))
		if p.CSV {
			quotes -= strings.Count(data[at:], opener)
			openers = quotes
		}
		if data = data[:at]; openers%2 == 0 {
			return at + 1
		}
	}
}

func (p *Punctuation) cutWithEscapes(data string) (end int) {
	quoted := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == p.Quote:
			quoted = !quoted
		case c == p.Escape && quoted:
			i++
		case c == p.Newline && !quoted:
			end = i + 1
		}
	}
	return end
}

// cutEnclosed goes from quote to quote, and looks for line ends only between fields in quotes.
func (p *Punctuation) cutEnclosed(data string) int {
	separator := p.Separator()
	end := 0 // Of the last stretch outside quotes that has a line end.
	for pos := 0; pos >= 0; {
		plain := data[pos:]
		n := strings.IndexByte(plain, p.Quote)
		if n >= 0 {
			plain = plain[:n]
		}
		if strings.IndexByte(plain, p.Newline) >= 0 {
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
			pos = p.closingEnd(data, pos)
		}
	}
	return strings.LastIndexByte(data[:end], p.Newline) + 1
}

// closingEnd returns the position after the quote that closes those open at pos, or -1.
func (p *Punctuation) closingEnd(data string, pos int) int {
	for {
		n := p.nextInQuotes(data[pos:])
		if n < 0 {
			return -1
		}
		switch pos += n + 1; {
		case data[pos-1] == p.Escape && pos < len(data) && (data[pos] == p.Quote || data[pos] == p.Escape):
			pos++
		case data[pos-1] == p.Quote:
			return pos
		}
	}
}

// nextInQuotes returns the position of the first quote or escape in text, or -1.
func (p *Punctuation) nextInQuotes(text string) int {
	if p.Escape == p.Quote {
		return strings.IndexByte(text, p.Quote)
	}
	for i := range len(text) {
		if text[i] == p.Quote || text[i] == p.Escape {
			return i
		}
	}
	return -1
}
