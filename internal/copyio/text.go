package copyio

import (
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// textFormat reads the text format and CSV.
type textFormat struct {
	Options
	*Target
	// strict turns off the skipping of blank rows, to learn what PostgreSQL would do.
	strict bool
	// headerHint says what is odd about the header, in case a row fails.
	headerHint string
	// headerFields is the number of the header's fields, or 0.
	headerFields int
}

// textParser parses one block.
type textParser struct {
	Scanner
	format  *textFormat
	columns []*Column
}

func (f *textFormat) Parse(b Block, out *Output) error {
	b.Data = f.mended(b.Data)
	p := f.newParser(b, out)
	for p.Pos < len(b.Data) {
		start, line := p.Pos, p.Line
		if c := b.Data[start]; c <= ' ' || c == p.Delimiter || c == '\\' {
			if !f.foreign && p.atEndMarker(b.Last) {
				return errEndMarker
			}
			if p.skipBlankRow() {
				continue
			}
		}
		var fault *sqlerr.Error
		if column, err := p.parseRow(); err != nil {
			fault = f.rowError(b.Data[start:], line, column, err)
		} else if err := f.charset.Check(b.Data[start:p.Pos]); err != nil {
			fault = f.place(err, line, -1)
		}
		if fault == nil {
			out.EndRow(line)
		} else if err := p.RejectRow(start, line, fault, out); err != nil {
			return err
		}
	}
	return nil
}

// RejectRow passes the bad row at start, and rejects it. A row whose quote is never closed fails the whole
// input, since it may have swallowed any number of good ones.
func (s *Scanner) RejectRow(start int, line int64, fault *sqlerr.Error, out *Output) error {
	s.Pos, s.Line = start, line
	raw, err := s.SkipRow()
	if err != nil {
		return fault
	}
	return out.Reject(line, raw, fault)
}

func (f *textFormat) newParser(b Block, out *Output) *textParser {
	p := &textParser{Scanner: NewScanner(f.Punctuation, b.Data, b.Line), format: f, columns: make([]*Column, len(f.Columns))}
	valid := IsValidText(b.Data)
	for i, c := range f.Columns {
		p.columns[i] = new(NewColumn(out.Vector(i), c.Type, f.Env))
		p.columns[i].forceNull, p.columns[i].forceNotNull = f.forceNull[i], f.forceNotNull[i]
		if valid {
			p.columns[i].AllowShortcut(&f.Punctuation, i == len(f.Columns)-1)
		}
	}
	return p
}

// skipBlankRow passes a row of only delimiters and spaces, unless that is a valid row of the table.
func (p *textParser) skipBlankRow() bool {
	pos, fields := p.Pos, 1
	for ; p.at(pos, p.Delimiter) || p.at(pos, ' ') && p.opener != ' '; pos++ {
		if p.Data[pos] == p.Delimiter {
			fields++
		}
	}
	end := p.RowEnd(pos)
	if end < 0 || len(p.columns) < 2 || p.DelimiterRest != "" && fields > 1 || p.format.strict || fields == len(p.columns) && p.isValidRow(p.Data[p.Pos:pos]) {
		return false
	}
	p.Pos = end
	p.Line++
	return true
}

// isValidRow reports whether a row with the right number of plain fields could be stored.
func (p *textParser) isValidRow(row string) bool {
	for i, c := range p.format.Columns {
		var text string
		text, row, _ = strings.Cut(row, string(p.Delimiter))
		if p.columns[i].isNull(text, text == p.Null, p.Null) {
			if c.NotNull {
				return false
			}
		} else if _, err := types.ParseText(c.Type, text, p.format.Env); err != nil {
			return false
		}
	}
	return true
}

var errShape = sqlerr.New(sqlerr.BadCopyFileFormat, "the row has the wrong number of fields")

// parseRow appends the row at pos to the columns. On failure it returns the column it had reached.
func (p *textParser) parseRow() (column int, err error) {
	for i := 0; i < len(p.columns); i++ {
		if i += p.Shortcuts(p.columns[i:]); i == len(p.columns) {
			break
		}
		if err := p.parseField(p.columns[i]); err != nil {
			return i, err
		}
		if more, err := p.EndField(); err != nil {
			return i, err
		} else if more == (i == len(p.columns)-1) {
			return i, p.endMisshapen(i)
		}
	}
	if len(p.columns) == 0 {
		if p.RowEnd(p.Pos) < 0 {
			return -1, errShape
		}
		_, err = p.EndField()
	}
	return -1, err
}

// endMisshapen ends a row that has no field after a column, or has one after the last, if the options allow that.
func (p *textParser) endMisshapen(column int) (err error) {
	switch missing := p.columns[column+1:]; {
	case len(missing) > 0 && p.format.fillMissing:
		for i := range missing {
			missing[i].AppendNull()
		}
	case len(missing) == 0 && p.format.ignoreExtra:
		_, _, err = p.Row(0)
	default:
		err = errShape
	}
	return err
}

// parseField appends a field of any spelling.
func (p *textParser) parseField(c *Column) error {
	text, spelledNull, err := p.Field()
	switch {
	case err != nil:
		return err
	case c.isNull(text, spelledNull, p.Null):
		c.AppendNull()
		return nil
	case !p.CSV: // Its escapes can spell bytes that the block was not checked for.
		return c.Append(text)
	}
	return c.AppendPart(text)
}
