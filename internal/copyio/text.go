package copyio

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// textFormat reads the text format and CSV.
type textFormat struct {
	Options
	*target
	// strict turns off the skipping of blank rows, to learn what PostgreSQL would do.
	strict bool
	// headerHint says what is odd about the header, in case a row fails.
	headerHint string
	// headerFields is the number of the header's fields, or 0.
	headerFields int
}

func (f *textFormat) lines(data string) int { return f.countLines(data) }

// textParser parses one block.
type textParser struct {
	scanner
	format  *textFormat
	columns []columnParser
	setting chrono.Setting
}

func (f *textFormat) parse(b block, out *output) error {
	// The decoders of x/text put U+FFFD in place of bytes that they cannot convert.
	unconverted := len(b.data)
	if f.charset != nil {
		if at := strings.IndexRune(b.data, utf8.RuneError); at >= 0 {
			unconverted = at
		}
	}
	p := f.newParser(b, out)
	for p.pos < len(b.data) {
		start, line := p.pos, p.line
		if c := b.data[start]; c <= ' ' || c == p.delimiter || c == '\\' {
			if p.atEndMarker(b.last) {
				return errEndMarker
			}
			if p.skipBlankRow() {
				continue
			}
		}
		if column, err := p.parseRow(); err != nil {
			return f.rowError(b.data[start:], line, column, err)
		}
		if p.pos > unconverted {
			err := sqlerr.New(sqlerr.UntranslatableCharacter, "the row has bytes that are no character in encoding %s", f.charset.name)
			return f.place(err.WithHint("Check the file's encoding, or save it as UTF-8."), line, -1)
		}
		out.endRow(line, len(p.columns))
	}
	return nil
}

func (f *textFormat) newParser(b block, out *output) *textParser {
	p := &textParser{scanner: newScanner(f.dialect, b.data, b.line), format: f, columns: make([]columnParser, len(f.columns))}
	p.setting = chrono.Setting{Zone: cmp.Or(f.env.Zone, time.UTC), Now: f.env.Now}
	// Without shortcuts, the input functions find the field that has the bad bytes.
	validText := utf8.ValidString(b.data) && strings.IndexByte(b.data, 0) < 0
	for i, c := range f.columns {
		p.columns[i] = columnParser{vector: out.builder.Column(i), typ: c.Type, follower: f.delimiter,
			forceNull: f.forceNull[i], forceNotNull: f.forceNotNull[i]}
		if i == len(f.columns)-1 {
			p.columns[i].follower = f.newline
		}
		if validText {
			p.columns[i].chooseShortcut(&f.dialect)
		}
	}
	return p
}

// skipBlankRow passes a row of only delimiters and spaces, unless that is a valid row of the table.
func (p *textParser) skipBlankRow() bool {
	pos, fields := p.pos, 1
	for ; p.at(pos, p.delimiter) || p.at(pos, ' ') && p.opener != ' '; pos++ {
		if p.data[pos] == p.delimiter {
			fields++
		}
	}
	end := p.rowEnd(pos)
	if end < 0 || len(p.columns) < 2 || p.format.strict || fields == len(p.columns) && p.isValidRow(p.data[p.pos:pos]) {
		return false
	}
	p.pos = end
	p.line++
	return true
}

// isValidRow reports whether a row with the right number of plain fields could be stored.
func (p *textParser) isValidRow(row string) bool {
	for i, c := range p.format.columns {
		var text string
		text, row, _ = strings.Cut(row, string(p.delimiter))
		if p.columns[i].isNull(text, text == p.null, p.null) {
			if c.NotNull {
				return false
			}
		} else if _, err := types.ParseText(c.Type, text, p.format.env); err != nil {
			return false
		}
	}
	return true
}

var errShape = sqlerr.New(sqlerr.BadCopyFileFormat, "the row has the wrong number of fields")

// parseRow appends the row at pos to the columns. On failure it returns the column it had reached.
func (p *textParser) parseRow() (column int, err error) {
	for i := range p.columns {
		c := &p.columns[i]
		if end := p.shortcut(c); end > 0 {
			if p.pos = end; i == len(p.columns)-1 {
				p.line++
			}
			continue
		}
		if err := p.parseField(c); err != nil {
			return i, err
		}
		if more, err := p.endField(); err != nil {
			return i, err
		} else if more == (i == len(p.columns)-1) {
			return i, errShape
		}
	}
	if len(p.columns) == 0 {
		if p.rowEnd(p.pos) < 0 {
			return -1, errShape
		}
		_, err = p.endField()
	}
	return -1, err
}

// parseField appends a field of any spelling.
func (p *textParser) parseField(c *columnParser) error {
	text, spelledNull, err := p.field()
	if err != nil {
		return err
	}
	value := types.Null
	if !c.isNull(text, spelledNull, p.null) {
		// Only the text format's escapes can spell bytes that the block was not checked for.
		if p.csv && c.shortcut == stringShortcut && c.appendString(text) {
			return nil
		}
		if value, err = types.ParseText(c.typ, text, p.format.env); err != nil {
			return err
		}
	}
	c.vector.Append(value)
	return nil
}
