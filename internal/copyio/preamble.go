package copyio

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

const (
	// maxTitleLines bounds the search for a header below the first line.
	maxTitleLines = 20
	// sampleBytes is how much input decides whether PostgreSQL would accept it.
	sampleBytes = 256 << 10
	// usualDelimiters are those that spreadsheets and other programs write.
	usualDelimiters = ",;\t|"
)

// openText settles the encoding, line ending and delimiter of text or CSV, and passes its header.
func openText(ctx context.Context, in *Input, o *Options, to *Target) (_ Format, err error) {
	f := &textFormat{Options: *o, Target: to}
	if in.reader, f.charset, err = AsUTF8(in.reader, o.charset); err != nil {
		return nil, err
	}
	if err := in.fill(ctx, BlockBytes); err != nil {
		return nil, err
	}
	data := in.text()
	if !o.StatesLineEnd() {
		f.FindNewline(data)
	}
	if o.foreign {
		return f, o.passPlainHeader(in, f.Punctuation)
	}
	header := NewScanner(f.Punctuation, data, 1)
	if f.header == noHeader || header.atEndMarker(in.ended) {
		return f, nil
	}
	if !f.readsAsStated(header) {
		header = f.findHeader(header)
		f.Punctuation = header.Punctuation
	}
	if err := f.passHeader(&header); err != nil {
		return nil, err
	}
	if f.headerHint != "" {
		o.warning = sqlerr.New(sqlerr.Warning, "the fields were loaded by position, not by the names in the header").WithHint("%s", f.headerHint)
	}
	if header.Pos == len(data) && !in.ended {
		return nil, to.place(sqlerr.New(sqlerr.ProgramLimitExceeded, "the header is longer than %d MiB", BlockBytes>>20), 1, -1)
	}
	in.buffer, in.line = in.buffer[header.Pos:], header.Line
	return f, nil
}

// passHeader passes the header at s, and checks it if the options ask for that.
func (f *textFormat) passHeader(s *Scanner) error {
	line, rest := s.Line, s.Data[s.Pos:]
	names, count, err := s.Row(len(f.Columns))
	if err != nil {
		return f.rowError(rest, line, -1, err)
	}
	f.headerFields = count
	if !f.namesColumns(names, count) && count == len(f.Columns) && f.namesColumnsInAnyOrder(names) {
		f.headerHint = "The header has the columns in another order than the table. List them after the table's name, in the file's order."
	}
	if f.header != matchingHeader {
		return nil
	}
	if count != len(f.Columns) {
		err := sqlerr.New(sqlerr.BadCopyFileFormat, "the header has %s, but %s expected", fieldCount(count), f.expectedFields())
		return f.place(err.WithHint("%s", f.delimiterHint(rest)), line, -1)
	}
	for i, name := range names {
		if name != f.Columns[i].Name {
			err := sqlerr.New(sqlerr.BadCopyFileFormat, "the header calls this column %s", chrono.Quote(name))
			return f.place(err.WithHint("%s", f.headerHint), line, i)
		}
	}
	return nil
}

// readsAsStated reports whether to take the first line as the header, with the stated or default
// delimiter: because it names the columns, or because PostgreSQL would accept the input so.
func (f *textFormat) readsAsStated(s Scanner) bool {
	if f.atColumnNames(s) {
		return true
	}
	trial := *f
	trial.strict = true
	if trial.passHeader(&s) != nil {
		return false
	}
	sample := Block{Data: s.Data[s.Pos:], Last: true}
	if len(sample.Data) > sampleBytes {
		sample.Data = sample.Data[:f.Cut(sample.Data[:sampleBytes])]
	}
	err := (&Output{to: &Target{Columns: f.Columns}}).fill(&trial, sample)
	return err == nil || errors.Is(err, errEndMarker)
}

// findHeader returns a scanner at the header of input that does not read as stated, with the
// delimiter that the input shows. If it shows none, the result is first, the scanner at line 1.
func (f *textFormat) findHeader(first Scanner) Scanner {
	delimiters := []byte(usualDelimiters)
	stated := f.delimiterStated || !f.CSV // Read as the text format, CSV would keep its quotes.
	if stated || len(f.Columns) < 2 {
		delimiters = []byte{f.Delimiter}
	}
	if delimiter, ok := first.passSeparatorLine(stated); ok {
		delimiters = []byte{delimiter}
	}
	for s := first; s.Line <= maxTitleLines+1 && s.Pos < len(s.Data); {
		for _, delimiter := range delimiters {
			if header, ok := s.splitAt(delimiter); ok && f.atColumnNames(header) && !f.hasDataAbove(header, first.Pos) {
				return header
			}
		}
		if _, _, err := s.Row(0); err != nil {
			break
		}
	}
	// A header with names of its own still shows its delimiter by the number of its fields.
	for first.Pos < len(first.Data) && first.RowEnd(first.Pos) >= 0 && len(f.Columns) > 1 {
		first.Pos = first.RowEnd(first.Pos)
		first.Line++
	}
	if fitting := f.fittingDelimiters(first, delimiters); len(fitting) == 1 {
		first.Delimiter = fitting[0]
	}
	return first
}

// hasDataAbove reports whether a line between the one at start and the header could be a row of
// the table. Such a line is not dropped as a title.
func (f *textFormat) hasDataAbove(header Scanner, start int) bool {
	s := NewScanner(header.Punctuation, header.Data[start:header.Pos], 0)
	for isFirst := true; s.Pos < len(s.Data); isFirst = false {
		fields, count, err := s.Row(len(f.Columns))
		if err != nil {
			return true
		}
		// A spreadsheet pads a title, which fills only its first cell, with delimiters.
		isData := !isFirst && count == len(f.Columns) && (count == 1 || strings.Join(fields[1:], "") != "")
		for i := 0; isData && i < count; i++ {
			_, err := types.ParseText(f.Columns[i].Type, fields[i], f.Env)
			isData = err == nil || fields[i] == f.Null
		}
		if isData && strings.Join(fields, "") != "" {
			return true
		}
	}
	return false
}

// passSeparatorLine passes a line such as "sep=;", by which Excel states the delimiter, and adopts that.
func (s *Scanner) passSeparatorLine(delimiterStated bool) (delimiter byte, ok bool) {
	const prefix = "sep="
	if len(s.Data) <= len(prefix) || !strings.EqualFold(s.Data[:len(prefix)], prefix) {
		return 0, false
	}
	delimiter, end := s.Data[len(prefix)], s.RowEnd(len(prefix)+1)
	after, ok := s.splitAt(delimiter)
	if !ok || end < 0 || delimiterStated && delimiter != s.Delimiter {
		return 0, false
	}
	*s = after
	s.Pos, s.Line = end, s.Line+1
	return delimiter, true
}

// splitAt returns a copy with another delimiter, and whether the other options allow that one.
func (s *Scanner) splitAt(delimiter byte) (Scanner, bool) {
	other := *s
	other.Delimiter = delimiter
	return other, delimiter <= unicode.MaxASCII && other.Check() == nil
}

// fittingDelimiters returns those delimiters that give the row at s a field for each column.
func (f *textFormat) fittingDelimiters(s Scanner, delimiters []byte) (fitting []byte) {
	for _, delimiter := range delimiters {
		if candidate, ok := s.splitAt(delimiter); ok {
			if _, count, err := candidate.Row(0); err == nil && count == len(f.Columns) {
				fitting = append(fitting, delimiter)
			}
		}
	}
	return fitting
}

func (f *textFormat) atColumnNames(s Scanner) bool {
	names, count, err := s.Row(len(f.Columns))
	return err == nil && f.namesColumns(names, count)
}

// namesColumns reports whether a row of count fields names the columns, in order.
func (t *Target) namesColumns(names []string, count int) bool {
	return count == len(t.Columns) && slices.EqualFunc(names, t.Columns, func(name string, c schema.Column) bool {
		return Essence(name) == Essence(c.Name)
	})
}

func (t *Target) namesColumnsInAnyOrder(names []string) bool {
	named := map[string]bool{}
	for _, name := range names {
		named[Essence(name)] = true
	}
	return !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return !named[Essence(c.Name)] })
}

// Essence makes "Unit Price" and unit_price the same name.
func Essence(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
