// Package textfile reads CSV and JSON as people save them.
//
// [Inspect] finds a file's [Layout] and looks at its values; [Columns] gives types that hold all the values
// of some files without loss; [Layout.Read] converts the records, in parallel, with the scanner and the
// conversions of package copyio. [NewMessages] does the same for records that come one at a time.
//
// Nothing is guessed where a wrong guess would change a value. A date such as 01/02/2024 or a number such as
// 1,234 is read as the options say, else as the other values of its column show, else as the other columns of
// its file show; failing that, the error names the value and the option.
package textfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// The start of a file shows its layout. It is longer only if its rows are long.
const (
	headBytes    = 1 << 20
	maxHeadBytes = copyio.MaxRowBytes
)

// Depth is how much of a file [Inspect] looks at.
type Depth bool

const (
	// Whole is what inference needs.
	Whole Depth = true
	// Enough is the start of the file, and the rest only if the meaning of a value there is in doubt.
	// It suits columns whose types are known.
	Enough Depth = false
)

// File is what [Inspect] has learned. It is not changed afterwards.
type File struct {
	Layout
	Name    string
	Notes   []string // What its owner should know about how it is read.
	Partial bool     // Only its start was looked at.

	profiles []profile      // By field.
	places   map[string]int // Of the keys of JSON.
	guess    headerGuess
}

// Inspect reads a file, which may be compressed. It passes over malformed records, which [Layout.Read] will report.
func Inspect(ctx context.Context, file io.Reader, name string, o Options, depth Depth) (*File, error) {
	f := &File{Name: name}
	return f, inFile(name, f.inspect(ctx, file, o.forFile(name), depth))
}

// inFile names the file in an error that has no place yet.
func inFile(name string, err error) error {
	var known *sqlerr.Error
	if !errors.As(err, &known) || known.Where != "" {
		return err
	}
	placed := *known
	placed.Where = name
	return &placed
}

func (f *File) inspect(ctx context.Context, file io.Reader, o Options, depth Depth) error {
	text, from, err := asText(file, o.Encoding)
	if err != nil {
		return err
	}
	f.Encoding, f.Spelling, f.ShortYears = from.Name(), o.Spelling, o.Spelling.DateOrder != ""
	d := detector{File: f, o: o, more: true}
	var head bytes.Buffer
	for size := headBytes; d.more && size <= maxHeadBytes && !showsLayout(d.head); size *= 2 {
		if _, err := head.ReadFrom(io.LimitReader(text, int64(size-head.Len()))); err != nil {
			return err
		}
		d.head, d.more = head.String(), head.Len() == size
	}
	if err := d.detect(); err != nil {
		return err
	}
	records := d.head[f.Start:]
	if d.more && depth == Enough {
		if err := f.survey(ctx, copyio.NewInput(strings.NewReader(records[:f.Cutter().Cut(records)]), f.Name, f.Line)); err != nil {
			return err
		}
		if f.Partial = !f.settle(o.Spelling); f.Partial {
			return nil
		}
	}
	if err := f.survey(ctx, f.input(io.MultiReader(strings.NewReader(records), text), f.Name)); err != nil {
		return err
	}
	f.settle(o.Spelling)
	return nil
}

// showsLayout reports whether the start of a file has a few lines, or needs none.
func showsLayout(head string) bool {
	return strings.Count(head, "\n")+strings.Count(head, "\r") >= 4 || strings.HasPrefix(strings.TrimSpace(head), "[")
}

// findings are the profiles of one block.
type findings struct {
	keys     []string // For JSON.
	profiles []profile
}

func (f *File) survey(ctx context.Context, in *copyio.Input) error {
	if f.places = map[string]int{}; f.Form != CSV {
		f.Fields = nil
	}
	f.profiles = make([]profile, len(f.Fields))
	layout := f.Layout
	return copyio.Each(ctx, in, f.Cutter(), func(_ *struct{}, b copyio.Block, turn *copyio.Turn) error {
		var found findings
		if layout.Form == CSV {
			found = layout.surveyCSV(b, turn, true)
		} else {
			found = layout.surveyJSON(b, turn)
		}
		if err := turn.Wait(); err != nil {
			return err
		}
		for i := range found.profiles {
			at := i
			if found.keys != nil {
				if at = f.placeOf(found.keys[i]); at >= MaxFields {
					return sqlerr.New(sqlerr.TooManyColumns, "the records have more than %d different keys", MaxFields)
				}
			}
			f.profiles[at].merge(&found.profiles[i])
		}
		return nil
	})
}

func (f *File) placeOf(key string) int {
	at, known := f.places[key]
	if !known {
		at, f.places[key] = len(f.Fields), len(f.Fields)
		f.Fields, f.profiles = append(f.Fields, Field{Key: key}), append(f.profiles, profile{})
	}
	return at
}

// mergeTwins makes one field of keys such as "Name" and "name", unless some record has both.
func (f *File) mergeTwins() {
	apart, places := map[string]bool{}, map[string]int{}
	for i, p := range f.profiles {
		if p.traits&besideTwin != 0 {
			apart[essence(f.Fields[i].Key)] = true
		}
	}
	fields, profiles := f.Fields, f.profiles
	f.Fields, f.profiles = nil, nil
	for i, field := range fields {
		if at, known := places[essence(field.Key)]; known && !apart[essence(field.Key)] {
			f.profiles[at].merge(&profiles[i])
			continue
		}
		places[essence(field.Key)] = len(f.Fields)
		f.Fields, f.profiles = append(f.Fields, field), append(f.profiles, profiles[i])
	}
}

// pointPresumed reports whether 1.234 is taken to have decimals. Only a semicolon suggests otherwise.
func (l *Layout) pointPresumed() bool { return l.Delimiter != ";" }

// settle gives each field its name and spelling, and reports whether a value's meaning was not shown by its own column.
func (f *File) settle(stated Spelling) (inDoubt bool) {
	if f.Form != CSV {
		f.mergeTwins()
	}
	var shown readings
	for _, p := range f.profiles {
		if p.typed > p.texts {
			shown |= p.shown &^ p.barred
		}
	}
	nameFields(f.Fields)
	spare := f.Form == CSV
	for i, p := range slices.Backward(f.profiles) {
		field, own := &f.Fields[i], stated.or(p.shown.spelling())
		field.Spelling = own.or(shown.spelling())
		spare = spare && field.Key == "" && !p.filled
		field.Spare = spare
		if _, isDate := readMoment(p.doubt.text, false); isDate {
			inDoubt = inDoubt || own.DateOrder == ""
		} else if p.doubt.line > 0 {
			inDoubt = inDoubt || own.Decimal == ""
		}
	}
	return inDoubt
}

// Columns returns the fields of all the files, with types that hold all their values, and notes on those types.
func Columns(files ...*File) (columns []schema.Column, notes []string, err error) {
	var merged []profile
	var names []string
	for _, f := range files {
		matched := f.Match(names)
		if err := f.checkHeader(matched); err != nil {
			return nil, nil, err
		}
		for i, field := range f.Fields {
			if field.Spare {
				continue
			}
			p, doubt := f.profiles[i].under(field.Spelling, f.pointPresumed())
			if doubt != nil {
				return nil, nil, copyio.Place(doubt, f.Name, p.doubt.line, field.Name)
			}
			at := slices.Index(matched, field.Name)
			if at < 0 {
				at, names, merged = len(names), append(names, field.Name), append(merged, profile{})
			}
			merged[at].merge(&p)
		}
	}
	for i, p := range merged {
		t := p.narrowest()
		if columns = append(columns, schema.Column{Name: names[i], Type: t}); t.Is(types.Text) && p.whyText() != "" {
			notes = append(notes, fmt.Sprintf("column %s is text: %s", names[i], p.whyText()))
		}
		if t.Is(types.Text) && p.padded.line > 0 {
			notes = append(notes, fmt.Sprintf("column %s keeps the spaces around %s, on line %d; to remove them, set the option trim",
				names[i], chrono.Quote(p.padded.text), p.padded.line))
		}
	}
	return columns, notes, nil
}

// Describe says in a few words how the file is read.
func (l *Layout) Describe() string {
	parts := []string{strings.Replace(string(l.Form), "json", "JSON", 1)}
	if l.Form == CSV {
		parts = []string{fmt.Sprintf("CSV separated by %q", l.Delimiter)}
		if l.Delimiter == noDelimiter {
			parts[0] = "one column"
		}
		if !l.Named() {
			parts = append(parts, "no header")
		}
	}
	for _, f := range l.Fields {
		for _, habit := range []string{f.Spelling.Decimal, f.Spelling.DateOrder} {
			if said := map[string]string{"comma": "decimal comma", "dmy": "day first", "mdy": "month first"}[habit]; said != "" && !slices.Contains(parts, said) {
				parts = append(parts, said)
			}
		}
	}
	if l.Encoding != "" {
		parts = append(parts, l.Encoding)
	}
	return strings.Join(parts, ", ")
}
