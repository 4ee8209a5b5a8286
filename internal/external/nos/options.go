package nos

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/textfile"
)

// options reads a USING clause. It keeps the first mistake, and refuses in the end each option that nothing asked for.
type options struct {
	statement string
	given     []ast.UsingOption
	known     []string
	err       error
}

// take returns an option, or nil if it is not given.
func (o *options) take(name string) *ast.UsingOption {
	o.known = append(o.known, name)
	return o.find(name)
}

func (o *options) find(name string) *ast.UsingOption {
	if at := slices.IndexFunc(o.given, func(given ast.UsingOption) bool { return given.Name == name }); at >= 0 {
		return &o.given[at]
	}
	return nil
}

// fail blames an option, which may not have been given, for err unless that is nil.
func (o *options) fail(name string, err error) {
	if given := o.find(name); given != nil {
		err = sqlerr.Placed(err, given.Position())
	}
	if o.err == nil {
		o.err = err
	}
}

func (o *options) invalid(name, format string, args ...any) {
	o.fail(name, sqlerr.New(sqlerr.InvalidParameterValue, "%s %s", strings.ToUpper(name), fmt.Sprintf(format, args...)))
}

func (o *options) text(name string) string {
	if given := o.take(name); given != nil {
		return given.Value
	}
	return ""
}

// choice returns one of some words, or "" if the option is not given.
func (o *options) choice(name string, words ...string) string {
	given := o.take(name)
	if given == nil {
		return ""
	}
	word := strings.ToUpper(given.Value)
	if !slices.Contains(words, word) {
		o.invalid(name, "takes one of %s", strings.Join(words, ", "))
	}
	return word
}

func (o *options) flag(name string, otherwise bool) bool {
	word := o.choice(name, "TRUE", "FALSE")
	return word == "TRUE" || word == "" && otherwise
}

// fraction returns a number from 0 to whole as a part of that, or 1 if the option is not given.
func (o *options) fraction(name string, whole float64) float64 {
	given := o.take(name)
	if given == nil {
		return 1
	}
	n, err := strconv.ParseFloat(given.Value, 64)
	if err != nil || !(n >= 0 && n <= whole) {
		o.invalid(name, "takes a number from 0 to %v", whole)
	}
	return n / whole
}

func (o *options) location() string {
	if o.find("location") == nil {
		o.fail("location", sqlerr.New(sqlerr.SyntaxError, "%s needs a LOCATION", o.statement))
	}
	return o.text("location")
}

// refusals are the hints for options that Teradata has and Tarn does not.
var refusals = map[string]string{
	"buffersize":        "Leave it out: reads are sized to each object.",
	"table_format":      "Read a Delta Lake table through CREATE DATALAKE.",
	"snapshot_location": "List the objects in a manifest, and give MANIFEST('TRUE').",
}

func (o *options) finish() error {
	for _, given := range o.given {
		if !slices.Contains(o.known, given.Name) {
			hint := refusals[given.Name]
			if hint == "" {
				hint = "It takes " + strings.ToUpper(strings.Join(slices.Compact(slices.Sorted(slices.Values(o.known))), ", ")) + "."
			}
			return sqlerr.Unsupported("option %s of %s", strings.ToUpper(given.Name), o.statement).WithHint("%s", hint).At(given.Position())
		}
	}
	return o.err
}

// String spells the options, which must hold no secret.
func (o *options) String() string {
	spelled := make([]string, len(o.given))
	for i, given := range o.given {
		spelled[i] = strings.ToUpper(given.Name) + "('" + strings.ReplaceAll(given.Value, "'", "''") + "')"
	}
	return strings.Join(spelled, " ")
}

// scanShare returns the share of the objects whose columns are looked at.
func (o *options) scanShare() float64 {
	if share := o.fraction("scanpct", 100); !o.flag("fullscan", false) {
		return share
	}
	return 1
}

// The formats.
const (
	parquetFormat = "parquet"
	textFormat    = "text"
)

// definition reads the options that say where objects are and how they are laid out.
func (o *options) definition() definition {
	def := definition{Version: definitionVersion, Location: o.location(), Manifest: o.flag("manifest", false)}
	var err error
	def.Pattern, err = parsePattern(o.text("pathpattern"))
	o.fail("pathpattern", err)
	set := func(option, name, value string) {
		if value != "" {
			def.Format = textFormat
			o.fail(option, respelled(def.Text.Set(name, value)))
		}
	}
	layout := o.rowFormat()
	for _, name := range slices.Sorted(maps.Keys(layout)) {
		if name != lineEnd {
			def.Format = textFormat
			o.fail("rowformat", respelled(def.Text.Set(name, layout[name])))
		}
	}
	set("header", "header", strings.ToLower(o.choice("header", "TRUE", "FALSE")))
	set("strip_exterior_spaces", "trim", strings.ToLower(o.choice("strip_exterior_spaces", "TRUE", "FALSE")))
	set("strip_enclosing_char", "quote", strings.Replace(o.text("strip_enclosing_char"), "NONE", "none", 1))
	switch stated := o.choice("storedas", "PARQUET", "TEXTFILE", "CSV", "JSON"); {
	case stated == "PARQUET" && def.Format != "":
		o.invalid("storedas", "is PARQUET, but other options describe text")
	case stated == "PARQUET":
		def.Format = parquetFormat
	case stated == "TEXTFILE":
		def.Format = textFormat
	default:
		set("storedas", "format", strings.ToLower(stated))
	}
	return def
}

const lineEnd = "record_delimiter"

// rowFormatKeys are Teradata's names for options of package textfile.
var rowFormatKeys = map[string]string{"field_delimiter": "delimiter", "character_set": "encoding"}

// rowFormat returns the settings of ROWFORMAT, by the names that package textfile gives them.
func (o *options) rowFormat() map[string]string {
	given := o.take("rowformat")
	if given == nil {
		return nil
	}
	var written map[string]any
	if err := json.Unmarshal([]byte(given.Value), &written); err != nil {
		o.invalid("rowformat", `takes a JSON object, such as {"field_delimiter":";"}: %v`, err)
	}
	settings := map[string]string{}
	for key, value := range written {
		if key = strings.ToLower(key); rowFormatKeys[key] != "" {
			key = rowFormatKeys[key]
		}
		settings[key] = fmt.Sprint(value)
	}
	if strings.EqualFold(settings["encoding"], "latin") {
		settings["encoding"] = "latin1"
	}
	if end, stated := settings[lineEnd]; stated && end != "\n" && end != "\r\n" && end != "\r" {
		o.fail("rowformat", sqlerr.Unsupported("a record_delimiter that is not the end of a line"))
	}
	return settings
}

// respelled makes an error of package textfile name options as NOS takes them.
func respelled(err error) error {
	failure, ok := errors.AsType[*sqlerr.Error](err)
	if !ok {
		return err
	}
	e := *failure
	e.Message, e.Hint = respell(e.Message), respell(e.Hint)
	return &e
}

func respell(text string) string { return textfile.Respell(text, textfile.InRowFormat) }
