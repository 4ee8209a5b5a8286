package textfile

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/copyio"
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Options state what would otherwise be detected. The zero value detects everything. Fill it with [Options.Set].
type Options struct {
	Format      string   `json:"format,omitempty"`
	Delimiter   string   `json:"delimiter,omitempty"`
	Quote       string   `json:"quote,omitempty"`
	Escape      string   `json:"escape,omitempty"`
	Null        string   `json:"null,omitempty"`
	Encoding    string   `json:"encoding,omitempty"`
	Header      *bool    `json:"header,omitempty"`
	HeaderRows  *int     `json:"headerRows,omitempty"`
	Skip        *int     `json:"skip,omitempty"`
	Footer      *int     `json:"footer,omitempty"`
	Trim        *bool    `json:"trim,omitempty"`
	FillMissing bool     `json:"fillMissing,omitempty"`
	EveryRow    *bool    `json:"everyRow,omitempty"`
	Spelling    Spelling `json:"spelling,omitzero"`
	// Names are those of the columns that the file is meant for, if they are known. They help to find its header.
	Names []string `json:"names,omitempty"`
}

// Spelling settles what a number or a date means. Either part may be empty.
type Spelling struct {
	Decimal   string `json:"decimal,omitempty"`   // "point" or "comma".
	DateOrder string `json:"dateOrder,omitempty"` // "dmy", "mdy" or "ymd".
}

// Known lists the options that [Options.Set] takes.
var Known = []struct{ Name, Help string }{
	{"format", "csv or json"},
	{"delimiter", "what separates fields: up to 10 bytes, tab, or none"},
	{"quote", "what encloses a field, or none"},
	{"escape", "what precedes a quote within quotes"},
	{"null", "how a missing value is written"},
	{"encoding", "such as win1252, latin1, utf16le or sjis"},
	{"header", "whether a line names the columns: true or false"},
	{"header_rows", "how many rows the header has; the first gives the names"},
	{"skip", "how many lines stand above the header"},
	{"footer", "how many lines stand below the rows"},
	{"trim", "whether to remove the spaces around text that is not in quotes: true or false"},
	{"fill_missing", "whether a short row ends in NULLs: true or false"},
	{"every_row", "whether each row counts, though it is empty or looks like a title, a header or totals: true or false"},
	{"decimal", "the decimal mark: point or comma"},
	{"date_order", "the order in a date such as 01/02/2024: dmy, mdy or ymd"},
}

const (
	none = "none"
	// maxExtraLines bounds the options that count lines.
	maxExtraLines = 1000
)

// Set checks and sets one of the [Known] options.
func (o *Options) Set(name, value string) error {
	var takes string
	word := strings.ToLower(value)
	oneOf := func(words ...string) string {
		if !slices.Contains(words, word) {
			takes = "one of " + strings.Join(words, ", ")
		}
		return word
	}
	flag := func() *bool {
		on, ok := ast.Option{Value: word}.Bool()
		if !ok {
			takes = "true or false"
		}
		return &on
	}
	count := func(least int) *int {
		n, err := strconv.Atoi(value)
		if err != nil || n < least || n > maxExtraLines {
			takes = "a number from " + strconv.Itoa(least) + " to " + strconv.Itoa(maxExtraLines)
		}
		return &n
	}
	character := func() string {
		if len(value) != 1 && (value != none || name == "escape") {
			takes = "one ASCII character"
		}
		return value
	}
	switch name {
	case "format":
		o.Format = oneOf("csv", "json")
	case "delimiter":
		if o.Delimiter = value; word == "tab" || value == `\t` {
			o.Delimiter = "\t"
		} else if value == "" || len(value) > copyio.MaxDelimiterBytes {
			takes = "1 to " + strconv.Itoa(copyio.MaxDelimiterBytes) + " bytes"
		}
	case "quote":
		o.Quote = character()
	case "escape":
		o.Escape = character()
	case "null":
		o.Null = value
	case "encoding":
		if _, err := copyio.CharsetNamed(value); err != nil {
			return err
		}
		o.Encoding = value
	case "header":
		o.Header = flag()
	case "header_rows":
		o.HeaderRows = count(1)
	case "skip":
		o.Skip = count(0)
	case "footer":
		o.Footer = count(0)
	case "trim":
		o.Trim = flag()
	case "fill_missing":
		o.FillMissing = *flag()
	case "every_row":
		o.EveryRow = flag()
	case "decimal":
		if spelled := map[string]string{".": "point", ",": "comma"}[value]; spelled != "" {
			word = spelled
		}
		o.Spelling.Decimal = oneOf("point", "comma")
	case "date_order":
		o.Spelling.DateOrder = oneOf("dmy", "mdy", "ymd")
	default:
		return sqlerr.Unsupported("the option %q of text files", name)
	}
	if takes != "" {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the option %s takes %s, not %q", name, takes, value)
	}
	return nil
}

// exportName is how WRITE_NOS names an object of CSV.
var exportName = regexp.MustCompile(`(^|/)object_\d+_\d+_\d+\.csv(\.\w+)?$`)

// forFile settles what depends on every_row. That is on for an export, whose rows are all a table's, whatever they look like.
func (o Options) forFile(name string) Options {
	if o.EveryRow = cmp.Or(o.EveryRow, new(exportName.MatchString(name))); *o.EveryRow {
		o.Skip, o.Footer, o.Trim = cmp.Or(o.Skip, new(0)), cmp.Or(o.Footer, new(0)), cmp.Or(o.Trim, new(false))
	}
	return o
}

var optionMention = regexp.MustCompile(`the option ([a-z_]+)`)

// Respell rewrites each "the option x" in a hint or a note as its reader would write that option.
func Respell(text string, spell func(option string) string) string {
	return optionMention.ReplaceAllStringFunc(text, func(mention string) string {
		return spell(strings.TrimPrefix(mention, "the option "))
	})
}

// ambiguous reports input that only an option can explain. No reject limit tolerates it.
func ambiguous(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func malformed(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}
