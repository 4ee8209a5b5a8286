package textfile

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// splitter gives the rows of CSV.
type splitter struct {
	copyio.Scanner
	layout *Layout
	cells  []string
	// plainly says that no number or date could hold the delimiter or a quote, or be NULL.
	plainly bool
}

func (l *Layout) newSplitter(data string, line int64) *splitter {
	return &splitter{Scanner: copyio.NewScanner(l.punctuation(), data, line), layout: l, plainly: len(l.Delimiter) == 1 && !strings.ContainsAny(l.Delimiter+l.Quote+l.Null, "-.0123456789")}
}

// passEmptyRows passes rows that have no values and repeats of the header, and reports whether there were any.
func (s *splitter) passEmptyRows() (passed bool) {
	const byteOrderMark = "\ufeff"
	if s.layout.EveryRow {
		return s.passBlankLines()
	}
	for header := s.layout.Header; s.Pos < len(s.Data); passed = true {
		rest := s.Data[s.Pos:]
		if c := rest[0]; c > ' ' && c != s.Delimiter && c != s.Quote && c != byteOrderMark[0] && (header == "" || c != header[0]) {
			break
		}
		// In a file of one column, a value may well be the same as its name.
		after, repeats := strings.CutPrefix(strings.TrimPrefix(rest, byteOrderMark), header)
		if !repeats || header == "" || len(s.layout.Fields) < 2 {
			after = s.afterEmptyFields(rest)
		}
		end := s.RowEnd(len(s.Data) - len(after))
		if end < 0 {
			break
		}
		s.Pos, s.Line = end, s.Line+int64(s.Lines(s.Data[s.Pos:end]))
	}
	return passed
}

// passBlankLines passes them unless the file has one column, where each is a NULL.
func (s *splitter) passBlankLines() (passed bool) {
	for ; len(s.layout.Fields) != 1 && s.Pos < len(s.Data); passed = true {
		end := s.RowEnd(s.Pos)
		if end < 0 {
			break
		}
		s.Pos, s.Line = end, s.Line+int64(s.Lines(s.Data[s.Pos:end]))
	}
	return passed
}

func (s *splitter) afterEmptyFields(row string) string {
	for more := true; more; {
		if row = strings.TrimLeft(row, " "); s.CSV && len(row) > 1 && row[0] == s.Quote && row[1] == s.Quote {
			row = row[2:]
		}
		row, more = strings.CutPrefix(row, s.layout.Delimiter)
	}
	return row
}

// field passes a field and what ends it. Its text is valid until the next call.
func (s *splitter) field() (text string, isNull, more bool, err error) {
	start := s.Pos
	if text, isNull, err = s.Field(); err != nil {
		return "", false, false, err
	}
	if quoted := len(text) != s.Pos-start; quoted {
		isNull = s.layout.AllQuoted && text == s.Null
	} else if s.layout.Trim {
		text = strings.TrimSpace(text)
		isNull = text == s.Null
	}
	more, err = s.EndField()
	return text, isNull, more, err
}

// row passes a row, even a bad one. Its cells are empty for NULL, and are valid until the next call.
func (s *splitter) row() ([]string, error) {
	s.cells = s.cells[:0]
	for start, line := s.Pos, s.Line; ; {
		text, isNull, more, err := s.field()
		switch {
		case err != nil:
			s.Pos, s.Line = start, line
			if _, unclosed := s.SkipRow(); unclosed != nil {
				s.Pos = len(s.Data)
			}
			return nil, err
		case isNull:
			text = ""
		case s.IsCopy(text):
			text = strings.Clone(text)
		}
		if len(s.cells) <= MaxFields {
			s.cells = append(s.cells, text)
		}
		if !more {
			return s.cells, nil
		}
	}
}

// checkShape refuses a row that lacks fields, or has values after the last.
func (l *Layout) checkShape(cells []string) *sqlerr.Error {
	switch {
	case len(cells) < l.Required:
		return malformed("the row ends after %d of %d fields", len(cells), l.Required).
			WithHint("If it is a note below the rows, set the option footer. To end short rows with NULLs, set the option fill_missing to true.")
	case len(cells) > len(l.Fields) && slices.ContainsFunc(cells[len(l.Fields):], func(cell string) bool { return trim(cell) != "" }):
		return malformed("the row has %d fields, but %d are expected", len(cells), len(l.Fields)).
			WithHint("A value that holds %q must be in quotes. If that is not the delimiter, set the option delimiter.", l.Delimiter)
	}
	return nil
}

// surveyCSV profiles the rows of a block. Moulds change nothing that it finds, but spare it splitting the rows that fit them.
func (l *Layout) surveyCSV(b copyio.Block, turn *copyio.Turn, moulded bool) findings {
	s, profiles, rules := l.newSplitter(b.Data, b.Line), make([]profile, len(l.Fields)), l.dateRules()
	moulds := make([]mould, len(l.Fields))
	moulded = moulded && s.plainly && len(moulds) > 0
	for s.passEmptyRows(); s.Pos < len(b.Data); s.passEmptyRows() {
		line := s.Line
		if line%copyio.PacedRows == 0 {
			turn.Step()
		}
		if moulded && s.passMouldedRow(moulds) || s.passFittingRow(profiles) {
			continue
		}
		if cells, err := s.row(); err == nil && l.checkShape(cells) == nil {
			for i, cell := range cells[:min(len(cells), len(profiles))] {
				profiles[i].add(anyhow, cell, line, rules)
				moulds[i] = profiles[i].mould()
			}
		}
	}
	return findings{profiles: profiles}
}

// settledValues is after how many values a column's count no longer matters.
const settledValues = 4 * settledTexts

// passFittingRow passes a row if it can see at little cost that the row would change no profile, as few do.
func (s *splitter) passFittingRow(profiles []profile) bool {
	start, line := s.Pos, s.Line
	for i := range profiles {
		p, more := &profiles[i], false
		if p.texts > settledTexts && s.PassPlain() {
			more = true
		} else if n := p.fitting(s.Data[s.Pos:]); n > 0 && s.Pos+n < len(s.Data) && s.Data[s.Pos+n] == s.Delimiter && s.plainly {
			s.Pos, more = s.Pos+n+1, true
		} else {
			text, isNull, follows, err := s.field()
			if more = follows; err != nil || p.texts <= settledTexts && !isNull && p.fitting(text) != len(text) {
				break
			}
		}
		if last := i == len(profiles)-1; more == last {
			break
		} else if last {
			return true
		}
	}
	s.Pos, s.Line = start, line
	return false
}

// csvFormat converts CSV for a target.
type csvFormat struct {
	copyio.Cutter
	*reader
}

// csvParser parses one block.
type csvParser struct {
	*splitter
	converters []*converter     // By field; nil for one that is not wanted.
	columns    []*copyio.Column // Those of the converters.
	absent     []int            // The columns that have no field.
}

// newCSVParser returns a parser for data that passes [copyio.IsValidText] if valid.
func (r *reader) newCSVParser(valid bool, out *copyio.Output) *csvParser {
	p := &csvParser{splitter: r.newSplitter("", 0), converters: make([]*converter, len(r.Fields)), columns: make([]*copyio.Column, len(r.Fields))}
	for column, at := range r.places {
		if at < 0 {
			p.absent = append(p.absent, column)
			continue
		}
		c := r.newConverter(r.to, column, r.Fields[at].Spelling, out)
		if p.converters[at], p.columns[at] = &c, &c.Column; valid && (!c.typ.IsString() || !r.Trim) && (!c.typ.Is(types.Numeric) || c.readsPoint()) {
			c.AllowShortcut(&p.Punctuation, at == len(r.Fields)-1)
		}
	}
	return p
}

func (f csvFormat) Parse(b copyio.Block, out *copyio.Output) error {
	p := f.newCSVParser(copyio.IsValidText(b.Data), out)
	p.Data, p.Line = b.Data, b.Line
	for p.passEmptyRows(); p.Pos < len(b.Data); p.passEmptyRows() {
		start, line := p.Pos, p.Line
		column, err := p.parseRow()
		if unconverted := f.charset.Check(b.Data[start:p.Pos]); err == nil && unconverted != nil {
			err = unconverted
		}
		if err == nil {
			p.endRow(line, out)
		} else if err := p.RejectRow(start, line, p.explain(start, err, f.to.Source, line, column), out); err != nil {
			return err
		}
	}
	return nil
}

func (p *csvParser) endRow(line int64, out *copyio.Output) {
	for _, column := range p.absent {
		out.Vector(column).Append(types.Null)
	}
	out.EndRow(line)
}

var errShape = malformed("the row has a value after its last field").
	WithHint("The first rows have none there. Give that field a name in the header, or a column in the table.")

// parseRow appends a row to the columns. On failure it returns the name of the column that it had reached.
func (p *csvParser) parseRow() (column string, err error) {
	more, fields := true, p.layout.Fields
	for i := 0; i < len(fields); i++ {
		if more {
			if i += p.Shortcuts(p.columns[i:]); i == len(fields) {
				return "", nil
			}
		}
		c := p.converters[i]
		if more && c == nil && i < len(fields)-1 && !fields[i].Spare && p.PassPlain() {
			continue
		}
		text, isNull := "", true
		if more {
			text, isNull, more, err = p.field()
		} else if i < p.layout.Required {
			err = errShape
		}
		switch {
		case err != nil:
		case c == nil && fields[i].Spare && trim(text) != "":
			err = errShape
		case c == nil:
		case isNull:
			c.AppendNull()
		default:
			err = c.append(text, true)
		}
		if err != nil && c != nil {
			return c.name, err
		} else if err != nil {
			return fields[i].Name, err
		}
	}
	for more && err == nil {
		var text string
		if text, _, more, err = p.field(); trim(text) != "" {
			err = errShape
		}
	}
	return "", err
}

// explain reports a row of the wrong shape as that, since its values are then in the wrong columns.
func (p *csvParser) explain(start int, cause error, source string, line int64, column string) *sqlerr.Error {
	if cells, err := p.layout.newSplitter(p.Data[start:], 0).row(); err != nil {
		if err.Error() != cause.Error() {
			cause, column = err, ""
		}
	} else if err := p.layout.checkShape(cells); err != nil {
		cause, column = err, ""
	}
	return copyio.Place(cause, source, line, column)
}
