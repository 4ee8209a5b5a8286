package copyio

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

type headerMode uint8

const (
	noHeader headerMode = iota
	anyHeader
	matchingHeader
)

// Options are the checked options of one COPY statement.
type Options struct {
	Punctuation
	binary          bool
	header          headerMode
	delimiterStated bool
	charset         *Charset // Nil for UTF-8.
	// Each has an entry for every column.
	forceQuote, forceNull, forceNotNull []bool

	// These are a foreign table's.
	foreign, fixed                           bool
	fillMissing, ignoreExtra, mendCharacters bool
	lineEnd                                  string
	positions                                []position

	warning *sqlerr.Error
}

// Warning returns what [Decode] found suspect in input that it accepted, or nil.
func (o *Options) Warning() *sqlerr.Error { return o.warning }

// Binary reports whether the format is binary.
func (o *Options) Binary() bool { return o.binary }

// optionRule says where an option applies.
type optionRule struct{ notBinary, notFixed, onlyCSV, onlyIn, onlyOut bool }

var optionRules = map[string]optionRule{
	"format":         {},
	"encoding":       {},
	"header":         {},
	"freeze":         {onlyIn: true},
	"delimiter":      {notBinary: true},
	"null":           {notBinary: true},
	"quote":          {onlyCSV: true},
	"escape":         {onlyCSV: true},
	"force_quote":    {onlyCSV: true, onlyOut: true},
	"force_null":     {onlyCSV: true, onlyIn: true},
	"force_not_null": {onlyCSV: true, onlyIn: true},
}

// ParseOptions checks the options of a COPY of these columns, which is COPY FROM if in is set.
func ParseOptions(options []ast.Option, in bool, columns []schema.Column) (*Options, error) {
	return parseOptions(options, in, false, columns)
}

func parseOptions(options []ast.Option, in, foreign bool, columns []schema.Column) (*Options, error) {
	o := &Options{
		foreign:      foreign,
		Punctuation:  Punctuation{Delimiter: '\t', Newline: '\n', Null: `\N`},
		forceQuote:   make([]bool, len(columns)),
		forceNull:    make([]bool, len(columns)),
		forceNotNull: make([]bool, len(columns)),
	}
	// The format goes first, since it sets the defaults and decides which other options apply.
	stated := map[string]bool{}
	for _, isFormat := range []bool{true, false} {
		for _, option := range options {
			if (option.Name == "format") != isFormat {
				continue
			}
			err := o.checkApplies(option.Name, in, stated[option.Name])
			if stated[option.Name] = true; err == nil {
				err = o.set(option, in, columns)
			}
			if err != nil {
				return nil, err.At(option.Position())
			}
		}
	}
	o.Escape = cmp.Or(o.Escape, o.Quote)
	if err := o.Check(); err != nil {
		return nil, err
	}
	return o, nil
}

func (o *Options) checkApplies(name string, in, repeated bool) *sqlerr.Error {
	if o.foreign {
		return o.checkForeign(name, in, repeated)
	}
	rule, known := optionRules[name]
	switch shown := strings.ToUpper(name); {
	case name == "on_error", name == "reject_limit", name == "log_into": // COPY FROM has taken them.
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY option %s applies only to COPY FROM", shown)
	case name == "default", name == "log_verbosity", name == "oids":
		return sqlerr.Unsupported("COPY option %s", shown)
	case !known:
		return sqlerr.New(sqlerr.SyntaxError, "COPY has no option %q", name).
			WithHint("The options are FORMAT, DELIMITER, NULL, HEADER, QUOTE, ESCAPE, FORCE_QUOTE, FORCE_NULL, FORCE_NOT_NULL, ENCODING, ON_ERROR, REJECT_LIMIT and FREEZE.")
	case repeated:
		return sqlerr.New(sqlerr.SyntaxError, "COPY option %s is stated more than once", shown)
	case rule.notBinary && o.binary:
		return sqlerr.New(sqlerr.SyntaxError, "COPY option %s does not apply to the binary format", shown)
	case rule.onlyCSV && !o.CSV:
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY option %s applies only to CSV", shown).WithHint("Add FORMAT csv.")
	case rule.onlyIn && !in:
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY option %s applies only to COPY FROM", shown)
	case rule.onlyOut && in:
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY option %s applies only to COPY TO", shown)
	}
	return nil
}

func (o *Options) set(option ast.Option, in bool, columns []schema.Column) (err *sqlerr.Error) {
	if o.foreign {
		if done, err := o.setForeign(option, len(columns)); done {
			return err
		}
	}
	switch option.Name {
	case "force_quote":
		return markColumns(o.forceQuote, option, columns)
	case "force_null":
		return markColumns(o.forceNull, option, columns)
	case "force_not_null":
		return markColumns(o.forceNotNull, option, columns)
	case "header":
		return o.setHeader(option, in)
	case "freeze": // Stored rows never need freezing.
		if _, ok := option.Bool(); !ok {
			return needs(option, "TRUE or FALSE")
		}
		return nil
	}
	if option.Bare || option.List != nil {
		return needs(option, "one value")
	}
	switch option.Name {
	case "format":
		err = o.setFormat(option.Value)
	case "delimiter":
		o.Delimiter, err = oneByte(option)
		o.delimiterStated = true
	case "quote":
		o.Quote, err = oneByte(option)
	case "escape":
		o.Escape, err = oneByte(option)
	case "null":
		o.Null = option.Value
	case "encoding":
		if o.charset, err = CharsetNamed(option.Value); !in && o.charset.isWide() {
			err = sqlerr.Unsupported("writing UTF-16")
		}
	}
	return err
}

func needs(option ast.Option, what string) *sqlerr.Error {
	return sqlerr.New(sqlerr.SyntaxError, "COPY option %s takes %s", strings.ToUpper(option.Name), what)
}

func (o *Options) setFormat(name string) *sqlerr.Error {
	switch strings.ToLower(name) {
	case "text":
	case "csv":
		o.CSV, o.Delimiter, o.Quote, o.Null = true, ',', '"', ""
	case "binary":
		o.binary = true
	default:
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY has no format %q", name).WithHint("The formats are text, csv and binary.")
	}
	return nil
}

func (o *Options) setHeader(option ast.Option, in bool) *sqlerr.Error {
	switch on, ok := option.Bool(); {
	case on:
		o.header = anyHeader
	case ok:
		return nil
	case !strings.EqualFold(option.Value, "match"):
		return needs(option, "TRUE, FALSE or MATCH")
	case !in:
		return sqlerr.New(sqlerr.FeatureNotSupported, "HEADER MATCH applies only to COPY FROM")
	default:
		o.header = matchingHeader
	}
	if o.binary {
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY option HEADER does not apply to the binary format")
	}
	return nil
}

func oneByte(option ast.Option) (byte, *sqlerr.Error) {
	if len(option.Value) == 1 {
		return option.Value[0], nil
	}
	err := sqlerr.New(sqlerr.FeatureNotSupported, "COPY option %s must be one ASCII character", strings.ToUpper(option.Name))
	if option.Value == `\t` {
		return 0, err.WithHint(`Write a tab as E'\t'.`)
	}
	return 0, err
}

func markColumns(marks []bool, option ast.Option, columns []schema.Column) *sqlerr.Error {
	if option.Value != "*" && option.List == nil {
		return needs(option, "column names in parentheses, or *")
	}
	for i := range marks {
		marks[i] = option.Value == "*"
	}
	for _, name := range option.List {
		i := slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == name })
		if i < 0 {
			return sqlerr.New(sqlerr.InvalidColumnReference, "%s names column %q, which is not among those copied", strings.ToUpper(option.Name), name)
		}
		marks[i] = true
	}
	return nil
}
