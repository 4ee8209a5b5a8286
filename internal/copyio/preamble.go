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
func openText(ctx context.Context, in *input, o *Options, to *target) (_ format, err error) {
	f := &textFormat{Options: *o, target: to}
	if in.reader, f.charset, err = asUTF8(in.reader, o.charset); err != nil {
		return nil, err
	}
	if err := in.fill(ctx, blockBytes); err != nil {
		return nil, err
	}
	data := in.text()
	if at := f.firstRowBreak(data); at >= 0 && !strings.HasPrefix(strings.TrimLeft(data[at:], "\r"), "\n") {
		f.newline = '\r'
	}
	header := newScanner(f.dialect, data, 1)
	if f.header == noHeader || header.atEndMarker(in.ended) {
		return f, nil
	}
	if !f.readsAsStated(header) {
		header = f.findHeader(header)
		f.dialect = header.dialect
	}
	if err := f.passHeader(&header); err != nil {
		return nil, err
	}
	if f.headerHint != "" {
		o.warning = sqlerr.New(sqlerr.Warning, "the fields were loaded by position, not by the names in the header").WithHint("%s", f.headerHint)
	}
	if header.pos == len(data) && !in.ended {
		return nil, to.place(sqlerr.New(sqlerr.ProgramLimitExceeded, "the header is longer than %d MiB", blockBytes>>20), 1, -1)
	}
	in.buffer, in.line = in.buffer[header.pos:], header.line
	return f, nil
}

// passHeader passes the header at s, and checks it if the options ask for that.
func (f *textFormat) passHeader(s *scanner) error {
	line, rest := s.line, s.data[s.pos:]
	names, count, err := s.row(len(f.columns))
	if err != nil {
		return f.rowError(rest, line, -1, err)
	}
	f.headerFields = count
	if !f.namesColumns(names, count) && count == len(f.columns) && f.namesColumnsInAnyOrder(names) {
		f.headerHint = "The header has the columns in another order than the table. List them after the table's name, in the file's order."
	}
	if f.header != matchingHeader {
		return nil
	}
	if count != len(f.columns) {
		err := sqlerr.New(sqlerr.BadCopyFileFormat, "the header has %s, but %s expected", fieldCount(count), f.expectedFields())
		return f.place(err.WithHint("%s", f.delimiterHint(rest)), line, -1)
	}
	for i, name := range names {
		if name != f.columns[i].Name {
			err := sqlerr.New(sqlerr.BadCopyFileFormat, "the header calls this column %s", chrono.Quote(name))
			return f.place(err.WithHint("%s", f.headerHint), line, i)
		}
	}
	return nil
}

// readsAsStated reports whether to take the first line as the header, with the stated or default
// delimiter: because it names the columns, or because PostgreSQL would accept the input so.
func (f *textFormat) readsAsStated(s scanner) bool {
	if f.atColumnNames(s) {
		return true
	}
	trial := *f
	trial.strict = true
	if trial.passHeader(&s) != nil {
		return false
	}
	sample := block{data: s.data[s.pos:], last: true}
	if len(sample.data) > sampleBytes {
		sample.data = sample.data[:f.cut(sample.data[:sampleBytes])]
	}
	err := new(output).fill(&trial, sample, f.target)
	return err == nil || errors.Is(err, errEndMarker)
}

// findHeader returns a scanner at the header of input that does not read as stated, with the
// delimiter that the input shows. If it shows none, the result is first, the scanner at line 1.
func (f *textFormat) findHeader(first scanner) scanner {
	delimiters := []byte(usualDelimiters)
	stated := f.delimiterStated || !f.csv // Read as the text format, CSV would keep its quotes.
	if stated || len(f.columns) < 2 {
		delimiters = []byte{f.delimiter}
	}
	if delimiter, ok := first.passSeparatorLine(stated); ok {
		delimiters = []byte{delimiter}
	}
	for s := first; s.line <= maxTitleLines+1 && s.pos < len(s.data); {
		for _, delimiter := range delimiters {
			if header, ok := s.splitAt(delimiter); ok && f.atColumnNames(header) && !f.hasDataAbove(header, first.pos) {
				return header
			}
		}
		if _, _, err := s.row(0); err != nil {
			break
		}
	}
	// A header with names of its own still shows its delimiter by the number of its fields.
	for first.pos < len(first.data) && first.rowEnd(first.pos) >= 0 && len(f.columns) > 1 {
		first.pos = first.rowEnd(first.pos)
		first.line++
	}
	if fitting := f.fittingDelimiters(first, delimiters); len(fitting) == 1 {
		first.delimiter = fitting[0]
	}
	return first
}

// hasDataAbove reports whether a line between the one at start and the header could be a row of
// the table. Such a line is not dropped as a title.
func (f *textFormat) hasDataAbove(header scanner, start int) bool {
	s := newScanner(header.dialect, header.data[start:header.pos], 0)
	for isFirst := true; s.pos < len(s.data); isFirst = false {
		fields, count, err := s.row(len(f.columns))
		if err != nil {
			return true
		}
		// A spreadsheet pads a title, which fills only its first cell, with delimiters.
		isData := !isFirst && count == len(f.columns) && (count == 1 || strings.Join(fields[1:], "") != "")
		for i := 0; isData && i < count; i++ {
			_, err := types.ParseText(f.columns[i].Type, fields[i], f.env)
			isData = err == nil || fields[i] == f.null
		}
		if isData && strings.Join(fields, "") != "" {
			return true
		}
	}
	return false
}

// passSeparatorLine passes a line such as "sep=;", by which Excel states the delimiter, and adopts that.
func (s *scanner) passSeparatorLine(delimiterStated bool) (delimiter byte, ok bool) {
	const prefix = "sep="
	if len(s.data) <= len(prefix) || !strings.EqualFold(s.data[:len(prefix)], prefix) {
		return 0, false
	}
	delimiter, end := s.data[len(prefix)], s.rowEnd(len(prefix)+1)
	after, ok := s.splitAt(delimiter)
	if !ok || end < 0 || delimiterStated && delimiter != s.delimiter {
		return 0, false
	}
	*s = after
	s.pos, s.line = end, s.line+1
	return delimiter, true
}

// splitAt returns a copy with another delimiter, and whether the other options allow that one.
func (s *scanner) splitAt(delimiter byte) (scanner, bool) {
	other := *s
	other.delimiter = delimiter
	return other, delimiter <= unicode.MaxASCII && other.check() == nil
}

// fittingDelimiters returns those delimiters that give the row at s a field for each column.
func (f *textFormat) fittingDelimiters(s scanner, delimiters []byte) (fitting []byte) {
	for _, delimiter := range delimiters {
		if candidate, ok := s.splitAt(delimiter); ok {
			if _, count, err := candidate.row(0); err == nil && count == len(f.columns) {
				fitting = append(fitting, delimiter)
			}
		}
	}
	return fitting
}

func (f *textFormat) atColumnNames(s scanner) bool {
	names, count, err := s.row(len(f.columns))
	return err == nil && f.namesColumns(names, count)
}

// namesColumns reports whether a row of count fields names the columns, in order.
func (t *target) namesColumns(names []string, count int) bool {
	return count == len(t.columns) && slices.EqualFunc(names, t.columns, func(name string, c schema.Column) bool {
		return essence(name) == essence(c.Name)
	})
}

func (t *target) namesColumnsInAnyOrder(names []string) bool {
	named := map[string]bool{}
	for _, name := range names {
		named[essence(name)] = true
	}
	return !slices.ContainsFunc(t.columns, func(c schema.Column) bool { return !named[essence(c.Name)] })
}

// essence makes "Unit Price" and unit_price the same name.
func essence(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
