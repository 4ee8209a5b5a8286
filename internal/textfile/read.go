package textfile

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// WholeRecord stands in [Target.Fields] for the whole of each JSON record.
const WholeRecord = "$"

// Target is what the records are for.
type Target struct {
	copyio.Target
	// Fields names the field of each column, as [Layout.Match] does, which is the default.
	// A column that has none is NULL, and a field that has no column is not converted.
	Fields []string
	// Inferred says that nobody chose the types, so that a value which one of them would alter is an error:
	// 007 as an integer, say, or 1.255 with two places.
	Inferred bool
	// Presumed says that they were inferred from the start of the file, so that any value which might have led to others is an error.
	Presumed bool
}

// reader is a layout that is bound to a target.
type reader struct {
	*Layout
	to      *Target
	charset *copyio.Charset
	names   []string // Of each column's field.
	places  []int    // Of each column's field, or -1.
	// The columns of JSON's keys: of those among the fields, and of others.
	byKey, byEssence map[string]int
}

func (l *Layout) bind(to *Target) (*reader, error) {
	if err := l.Check(); err != nil {
		return nil, err
	}
	r := &reader{Layout: l, to: to, names: to.Fields, byKey: map[string]int{}, byEssence: map[string]int{}}
	if r.charset, _ = l.charset(); r.names == nil {
		for _, c := range to.Columns {
			r.names = append(r.names, c.Name)
		}
		r.names = l.Match(r.names)
	}
	if len(r.names) != len(to.Columns) {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%d fields are named for %d columns", len(r.names), len(to.Columns))
	}
	places := map[string]int{}
	for i, f := range l.Fields {
		places[f.Name], r.byKey[f.Key] = i, -1
	}
	for column, name := range r.names {
		at, found := places[name]
		switch {
		case !found && name != WholeRecord:
			r.byEssence[essence(cmp.Or(name, to.Columns[column].Name))] = column
			fallthrough
		case !found:
			at = -1
		case slices.Contains(r.places, at):
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "field %s is named for two columns", name)
		default:
			r.byKey[l.Fields[at].Key], r.byEssence[essence(l.Fields[at].Key)] = column, column
		}
		r.places = append(r.places, at)
	}
	return r, nil
}

func (r *reader) format() copyio.Format {
	if r.Form == CSV {
		return csvFormat{r.Cutter(), r}
	}
	return jsonFormat{r.Cutter(), r}
}

// Read converts the records of a whole file, which may be compressed.
func (l *Layout) Read(ctx context.Context, file io.Reader, to *Target, emit copyio.Emit) error {
	in, err := l.Records(file, to.Source)
	if err == nil {
		err = l.Convert(ctx, in, to, emit)
	}
	return inFile(to.Source, err)
}

// Convert converts what [Layout.Records] has given, or any run of its blocks.
func (l *Layout) Convert(ctx context.Context, in *copyio.Input, to *Target, emit copyio.Emit) error {
	r, err := l.bind(to)
	if err != nil {
		return err
	}
	return copyio.Parse(ctx, in, r.format(), &to.Target, emit)
}

// Messages converts records that come one at a time, and so show no layout. It is not safe for concurrent use.
type Messages struct {
	reader *reader
	out    *copyio.Output
	json   *jsonParser
	csv    *csvParser
}

// NewMessages returns a converter of JSON objects, whose keys name the columns, or of rows of CSV, whose fields are
// in the order of the columns. Of the options, format must be set, and those that describe a whole file are refused.
func NewMessages(o Options, to *Target, emit copyio.Emit) (m *Messages, err error) {
	if o.Header != nil || o.HeaderRows != nil || o.Skip != nil || o.Footer != nil || o.Encoding != "" {
		return nil, sqlerr.Unsupported("a header, a footer or an encoding for messages")
	}
	l := &Layout{Form: JSONValues, Spelling: o.Spelling, ShortYears: o.Spelling.DateOrder != ""}
	if o.Format == "csv" {
		l.Form, l.Delimiter, l.Escape, l.Null, l.Trim = CSV, cmp.Or(o.Delimiter, ","), o.Escape, o.Null, o.Trim != nil && *o.Trim
		if o.Quote != none {
			l.Quote = cmp.Or(o.Quote, `"`)
		}
		if l.Fields = slices.Repeat([]Field{{Spelling: o.Spelling}}, len(to.Columns)); !o.FillMissing {
			l.Required = len(l.Fields)
		}
		nameFields(l.Fields)
	}
	m = &Messages{out: copyio.NewOutput(&to.Target, emit)}
	if m.reader, err = l.bind(to); err != nil {
		return nil, err
	}
	if l.Form == CSV {
		m.csv = m.reader.newCSVParser(true, m.out)
	} else {
		m.json = m.reader.newJSONParser(m.out)
	}
	return m, nil
}

// Add converts a message of one record, which errors and [copyio.Emit] know by number. A bad one goes to
// the target's Reject, or else is the error, after which m is of no more use. Add keeps no part of text.
func (m *Messages) Add(text string, number int64) error {
	var fault *sqlerr.Error
	switch {
	case len(text) > copyio.MaxRowBytes:
		fault = malformed("the message is longer than %d MiB", copyio.MaxRowBytes>>20)
	case m.json != nil:
		return m.json.add(record{text: text, line: number}, m.out)
	case !copyio.IsValidText(text):
		fault = sqlerr.New(sqlerr.CharacterNotInRepertoire, "the message is not UTF-8 text")
	default:
		p := m.csv
		p.Scanner = copyio.NewScanner(p.Punctuation, text, number)
		column, err := p.parseRow()
		if err != nil {
			return m.out.Reject(number, text, p.explain(0, err, m.reader.to.Source, number, column))
		}
		if strings.TrimSpace(text[p.Pos:]) == "" {
			p.endRow(number, m.out)
			return nil
		}
		fault = malformed("the message has more than one row")
	}
	return m.out.Reject(number, text, copyio.Place(fault, m.reader.to.Source, number, ""))
}

// Flush hands on the rows and rejects that are held.
func (m *Messages) Flush() error { return m.out.Flush() }

// ColumnOf returns the place of the column that a key of JSON, in its quotes, names, or -1.
func (m *Messages) ColumnOf(quoted string) int { return m.json.columnOf(quoted) }
