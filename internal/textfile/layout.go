package textfile

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
	"github.com/tarn-db/tarn/internal/sql/types/chrono"
)

// MaxFields is the most fields that a row of CSV, and the most keys that a file of JSON, may have.
const MaxFields = 10_000

// Form is how a file marks its records.
type Form string

// The forms.
const (
	CSV        Form = "csv"
	JSONLines  Form = "json lines"
	JSONValues Form = "json values" // Each may take several lines.
	JSONArray  Form = "json array"
)

// Layout is all that reading a file needs. It survives a trip through JSON.
type Layout struct {
	Form     Form   `json:"form"`
	Encoding string `json:"encoding,omitempty"`
	CR       bool   `json:"cr,omitempty"` // Lines end in a carriage return alone.
	// The records start after Start bytes of UTF-8, on Line.
	Start  int     `json:"start,omitempty"`
	Line   int64   `json:"line"`
	Footer *int    `json:"footer,omitempty"`
	Fields []Field `json:"fields,omitempty"`
	// Spelling is for a key that is not among Fields. ShortYears says that the order of dates was stated.
	Spelling   Spelling `json:"spelling,omitzero"`
	ShortYears bool     `json:"shortYears,omitempty"`

	Delimiter string `json:"delimiter,omitempty"`
	Quote     string `json:"quote,omitempty"` // Empty if there is none.
	Escape    string `json:"escape,omitempty"`
	Null      string `json:"null,omitempty"`
	Header    string `json:"header,omitempty"`   // Its line, which is passed over wherever it comes again.
	Required  int    `json:"required,omitempty"` // How many fields a row must have.
	Trim      bool   `json:"trim,omitempty"`
	AllQuoted bool   `json:"allQuoted,omitempty"` // So that "" is the only way to write a missing value.
	EveryRow  bool   `json:"everyRow,omitempty"`  // Empty rows and repeats of the header are rows too.
}

// Field is a column of CSV, or a key of JSON.
type Field struct {
	Name     string   `json:"name"`          // Fit for a column, and like no other of the file.
	Key      string   `json:"key,omitempty"` // As the file has it.
	Spelling Spelling `json:"spelling,omitzero"`
	// Spare marks one at the end that has shown neither a name nor a value, as a trailing delimiter makes.
	Spare bool `json:"spare,omitempty"`
}

// Named reports whether the file gives its fields names.
func (l *Layout) Named() bool { return l.Form != CSV || l.Header != "" }

func (l *Layout) punctuation() copyio.Punctuation {
	d := copyio.Punctuation{Newline: '\n', Null: l.Null, CSV: l.Quote != "", Enclosing: l.Quote != "", Literal: l.Quote == ""}
	if d.SetDelimiter(cmp.Or(l.Delimiter, ",")); l.CR {
		d.Newline = '\r'
	}
	if d.CSV {
		d.Quote, d.Escape = l.Quote[0], cmp.Or(l.Escape, l.Quote)[0]
	}
	return d
}

// Check refuses a layout that [Inspect] could not have given.
func (l *Layout) Check() error {
	if !slices.Contains([]Form{CSV, JSONLines, JSONValues, JSONArray}, l.Form) || len(l.Fields) > MaxFields ||
		l.Form == CSV && l.Delimiter == "" || len(l.Quote) > 1 || len(l.Escape) > 1 || l.Start < 0 || l.Required < 0 || l.Required > len(l.Fields) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the layout of the file is not valid")
	}
	if _, err := l.charset(); err != nil {
		return err
	}
	if d := l.punctuation(); d.Check() != nil {
		return d.Check()
	}
	return nil
}

func (l *Layout) charset() (*copyio.Charset, *sqlerr.Error) {
	return copyio.CharsetNamed(cmp.Or(l.Encoding, "utf8"))
}

// Cutter returns what finds the ends of the records.
func (l *Layout) Cutter() copyio.Cutter {
	if l.Form == JSONValues || l.Form == JSONArray {
		return &valueCutter{l.punctuation()}
	}
	return new(l.punctuation())
}

// asText decompresses a file and converts it to UTF-8.
func asText(r io.Reader, encoding string) (io.Reader, *copyio.Charset, error) {
	from, unknown := copyio.CharsetNamed(cmp.Or(encoding, "utf8"))
	if unknown != nil {
		return nil, nil, unknown
	}
	r, err := Decompress(r)
	if err != nil {
		return nil, nil, err
	}
	return copyio.AsUTF8(r, from)
}

// Records returns the records of a whole file, as UTF-8, without what stands above or below them.
func (l *Layout) Records(file io.Reader, name string) (*copyio.Input, error) {
	text, _, err := asText(file, l.Encoding)
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, text, int64(l.Start)); err != nil {
		return nil, fmt.Errorf("reading the header of %s: %w", name, err)
	}
	return l.input(text, name), nil
}

// tailBytes is where a footer is looked for.
const tailBytes = 256 << 10

func (l *Layout) input(records io.Reader, name string) *copyio.Input {
	in := copyio.NewInput(records, name, l.Line)
	in.Tail = tailBytes
	in.Finish = func(last copyio.Block) (copyio.Block, error) {
		d := l.punctuation()
		rows, err := l.withoutFooter(last.Data)
		if err != nil {
			return last, copyio.Place(err, name, last.Line+int64(d.Lines(rows)), "")
		}
		last.Data, last.Lines = rows, d.Lines(rows)
		return last, nil
	}
	return in
}

var (
	// A code fence, the count that a SQL client prints, and the end mark of DOS.
	noiseLine = regexp.MustCompile("^(```|\\(\\d+ rows?( affected)?\\)|\x1a)$")
	totalWord = regexp.MustCompile(`(?i)^((grand |sub)?(totals?|totaal|totale)|sum|summe|gesamt|gesamtergebnis|合计|合計|总计|итого):?$`)
)

// withoutFooter returns the records of the end of a file. With an error, it returns those before the cause.
func (l *Layout) withoutFooter(data string) (string, error) {
	d := l.punctuation()
	lastLine := func() (above, line string) {
		filled := strings.TrimRight(data, " \t\r\n"+l.Delimiter)
		at := strings.LastIndexByte(filled, d.Newline) + 1
		return data[:at], filled[at:]
	}
	if l.Footer != nil {
		for range *l.Footer {
			data, _ = lastLine()
		}
	} else if above, line := lastLine(); noiseLine.MatchString(line) {
		data = above
	}
	above, line := lastLine()
	switch {
	case l.Form == JSONArray && !strings.HasSuffix(line, "]"):
		return above, malformed("the array is never closed").WithHint("The file may have been cut short.")
	case l.Form == JSONArray:
		return data[:len(above)+len(line)-1], nil
	case l.Form != CSV || l.Footer != nil || strings.Count(above, string(d.Newline)) < 2:
		return data, nil
	}
	cells, _ := l.newSplitter(line, 0).row()
	if cells = filled(cells); len(cells) > 1 && totalWord.MatchString(cells[0]) && slices.ContainsFunc(cells[1:], isTyped) {
		return above, ambiguous("the last row starts with %s, and seems to hold totals", chrono.Quote(cells[0])).
			WithHint("Set the option footer to 1 to leave it out, or to 0 to read it as a row.")
	}
	return data, nil
}

// ColumnName makes a name that needs no quotes, where it can: "Unit Price (€)" becomes unit_price.
func ColumnName(key string) string {
	words := strings.FieldsFunc(strings.ToLower(key), func(r rune) bool {
		return r != '_' && !unicode.In(r, unicode.L, unicode.N, unicode.M)
	})
	name := strings.Join(words, "_")
	return strings.ToValidUTF8(name[:min(len(name), types.MaxNameBytes)], "")
}

// nameFields gives each field a name of its own.
func nameFields(fields []Field) {
	taken := map[string]int{}
	for i := range fields {
		base := cmp.Or(ColumnName(fields[i].Key), fmt.Sprintf("col%d", i+1))
		name := base
		for taken[name] > 0 {
			taken[base]++
			suffix := fmt.Sprintf("_%d", taken[base])
			name = strings.ToValidUTF8(base[:min(len(base), types.MaxNameBytes-len(suffix))], "") + suffix
		}
		fields[i].Name, taken[name] = name, 1
	}
}

// essence is what two spellings of one name share.
func essence(name string) string { return copyio.Essence(cmp.Or(ColumnName(name), name)) }

// Match returns for each of these columns the name of its field, or "" if it has none. Letter case, spaces
// and punctuation do not count. The fields of a file that names none are matched by position.
func (l *Layout) Match(columns []string) []string {
	if !l.Named() {
		return l.ByPosition(len(columns))
	}
	matched, taken := make([]string, len(columns)), map[string]bool{}
	for _, same := range []func(string) string{strings.TrimSpace, essence} {
		free := map[string]string{}
		for _, f := range slices.Backward(l.Fields) {
			if !taken[f.Name] {
				free[same(f.Name)], free[same(f.Key)] = f.Name, f.Name
			}
		}
		for i, column := range columns {
			if name := free[same(column)]; matched[i] == "" && name != "" && !taken[name] {
				matched[i], taken[name] = name, true
			}
		}
	}
	return matched
}

// ByPosition is [Layout.Match] for columns that are in the order of the fields, whatever their names.
func (l *Layout) ByPosition(columns int) []string {
	matched := make([]string, columns)
	for i := range min(columns, len(l.Fields)) {
		matched[i] = l.Fields[i].Name
	}
	return matched
}

// Keyed returns a layout that only names fields, so that those of other formats are named and matched in the same way.
func Keyed(keys []string) *Layout {
	l := &Layout{Form: JSONLines, Line: 1}
	for _, key := range keys {
		l.Fields = append(l.Fields, Field{Key: key})
	}
	nameFields(l.Fields)
	return l
}
