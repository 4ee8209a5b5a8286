package copyio

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// foreignRules are those of a foreign table's options.
var foreignRules = map[string]optionRule{
	"format": {}, "encoding": {}, "header": {}, "eol": {}, "positions": {},
	"delimiter": {notFixed: true}, "null": {notFixed: true}, "noescaping": {notFixed: true},
	"quote": {onlyCSV: true}, "escape": {onlyCSV: true},
	"fill_missing_fields": {onlyIn: true}, "ignore_extra_data": {onlyIn: true}, "compatible_illegal_chars": {onlyIn: true},
}

// ParseForeignOptions is [ParseOptions] for a gsfs foreign table. Its files are read just as the options
// say, with no search for a header, so that any run of their rows can be read by itself.
func ParseForeignOptions(options []ast.Option, in bool, columns []schema.Column) (*Options, error) {
	o, err := parseOptions(options, in, true, columns)
	switch {
	case err != nil:
		return nil, err
	case o.fixed != (o.positions != nil):
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the fixed format, and no other, needs a POSITION for each column")
	case o.CSV && o.Literal:
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "option NOESCAPING applies only to the text format")
	case o.fixed && o.charset.isWide():
		return nil, sqlerr.Unsupported("the fixed format in UTF-16")
	}
	return o, nil
}

func (o *Options) checkForeign(name string, in, repeated bool) *sqlerr.Error {
	rule, known := foreignRules[name]
	var fault string
	switch {
	case !known:
		return sqlerr.Unsupported("the option %s of a foreign table", strings.ToUpper(name))
	case repeated:
		fault = "is stated more than once"
	case rule.notFixed && o.fixed:
		fault = "does not apply to the fixed format"
	case rule.onlyCSV && !o.CSV:
		fault = "applies only to CSV"
	case rule.onlyIn && !in:
		fault = "does not apply to a WRITE ONLY table"
	default:
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "option %s %s", strings.ToUpper(name), fault)
}

var lineEnds = map[string]string{"\n": "\n", "\r": "\r", "\r\n": "\r\n", `\n`: "\n", `\r`: "\r", `\r\n`: "\r\n", "0x0a": "\n", "0x0d": "\r", "0x0d0a": "\r\n"}

// setForeign sets an option that COPY lacks or takes differently, and reports whether it was one.
func (o *Options) setForeign(option ast.Option, columns int) (done bool, err *sqlerr.Error) {
	value := option.Value
	flag := map[string]*bool{
		"noescaping": &o.Literal, "fill_missing_fields": &o.fillMissing, "ignore_extra_data": &o.ignoreExtra, "compatible_illegal_chars": &o.mendCharacters,
	}[option.Name]
	switch word := strings.ToLower(value); {
	case flag != nil:
		if *flag, done = option.Bool(); !done {
			err = sqlerr.New(sqlerr.InvalidParameterValue, "option %s takes true or false", strings.ToUpper(option.Name))
		}
	case option.Name == "format" && word == "fixed":
		o.fixed, o.Literal = true, true
	case option.Name == "format" && word != "text" && word != "csv":
		err = sqlerr.Unsupported("the format %q of a foreign table", value).WithHint("The formats are text, csv and fixed.")
	case option.Name == "header" && word == "match":
		err = sqlerr.Unsupported("HEADER MATCH for a foreign table")
	case option.Name == "delimiter" && (value == "" || len(value) > MaxDelimiterBytes):
		err = sqlerr.New(sqlerr.InvalidParameterValue, "option DELIMITER takes 1 to %d bytes", MaxDelimiterBytes)
	case option.Name == "delimiter" && value != `\t`:
		o.SetDelimiter(value)
	case option.Name == "delimiter":
		o.SetDelimiter("\t")
	case option.Name == "eol":
		if o.lineEnd = lineEnds[word]; o.lineEnd == "" {
			return true, sqlerr.Unsupported(`an EOL other than \n, \r or \r\n`)
		}
		o.Newline = o.lineEnd[len(o.lineEnd)-1]
	case option.Name == "positions":
		o.positions, err = parsePositions(value, columns)
	default:
		return false, nil
	}
	return true, err
}

// position is the bytes of a line that a column takes, in the fixed format.
type position struct{ start, end int }

// parsePositions reads an offset:length for each column, separated by commas.
func parsePositions(text string, columns int) (positions []position, _ *sqlerr.Error) {
	end := 0
	for pair := range strings.SplitSeq(text, ",") {
		first, second, _ := strings.Cut(pair, ":")
		offset, offsetErr := strconv.Atoi(first)
		length, lengthErr := strconv.Atoi(second)
		if offsetErr != nil || lengthErr != nil || offset < end || length < 1 || offset > MaxRowBytes || length > MaxRowBytes-offset {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "column %d has no valid POSITION", len(positions)+1).
				WithHint("Each takes an offset from 0 and a length, and follows the one before, within %d MiB.", MaxRowBytes>>20)
		}
		end = offset + length
		positions = append(positions, position{offset, end})
	}
	if len(positions) != columns {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the table has %d columns, but %d have a POSITION", columns, len(positions))
	}
	return positions, nil
}

// Splittable reports whether the ends of rows can be found in the bytes of the stated encoding.
func (o *Options) Splittable() bool {
	if o.charset == nil {
		return true
	}
	_, oneByte := o.charset.Encoding.(*charmap.Charmap)
	return oneByte
}

// StatesLineEnd reports whether Newline was stated, and so is not to be found in the input.
func (o *Options) StatesLineEnd() bool { return o.lineEnd != "" }

// WithoutHeader returns the options of a part of a file that is not its first.
func (o *Options) WithoutHeader() *Options {
	part := *o
	part.header = noHeader
	return &part
}

// passPlainHeader passes the first row, whatever it holds.
func (o *Options) passPlainHeader(in *Input, d Punctuation) error {
	if o.header == noHeader || len(in.buffer) == 0 {
		return nil
	}
	s := NewScanner(d, in.text(), in.line)
	if _, err := s.SkipRow(); err != nil || s.Pos == len(s.Data) && !in.ended {
		return Place(sqlerr.New(sqlerr.BadCopyFileFormat, "the header does not end within %d MiB", BlockBytes>>20), in.source, in.line, "")
	}
	in.buffer, in.line = in.buffer[s.Pos:], s.Line
	return nil
}

// mended puts a space for each zero byte, and a question mark for whatever is no character.
func (o *Options) mended(text string) string {
	if !o.mendCharacters || IsValidText(text) && o.charset.Check(text) == nil {
		return text
	}
	if text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", " "), "?"); o.charset != nil {
		text = strings.ReplaceAll(text, "\ufffd", "?")
	}
	return text
}

func (p position) String() string { return fmt.Sprintf("POSITION(%d, %d)", p.start, p.end-p.start) }
