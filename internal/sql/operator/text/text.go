// Package text declares the functions that split text into tokens and weigh them.
package text

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The Go bodies. The input of each is the columns that it carries, and then the text.
const (
	ParserBody = "text parser"
	GramsBody  = "n-grams"
)

// Separator is a regular expression, or if that is empty any of some characters.
type Separator struct{ Pattern, Characters string }

// Parser is what TD_TextParser's body is told. Its dimension, if it has one, is the stop words.
type Parser struct {
	Delimiter                Separator
	Punctuation              string
	Lower, Stem, Stop        bool
	ByWord, Count, Positions bool
}

// Grams is what NGramSplitter's body is told.
type Grams struct {
	Reset, Punctuation, Delimiter Separator
	Sizes                         []int
	Overlap, Lower, Total         bool
}

const (
	blanks  = " \t\n\f\r"
	maxGram = 100
)

var (
	textColumn = operator.Argument{Name: "TextColumn", Kind: operator.Columns, Required: true}
	lowerCase  = operator.Argument{Name: "ConvertToLowerCase", Formerly: "ToLowerCase", Kind: operator.Bool, Default: "true"}
	escapes    = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\f`, "\f", `\r`, "\r")
)

func init() {
	operator.Register(&operator.Function{
		Name: "TD_TextParser", Inputs: []operator.Input{operator.InputTable, {Role: "StopWordsTable", Shape: operator.Dimension, Optional: true}},
		Arguments: []operator.Argument{
			textColumn, lowerCase, operator.Accumulate,
			{Name: "DocIDColumn", Kind: operator.Columns},
			{Name: "StemTokens", Kind: operator.Bool},
			{Name: "RemoveStopWords", Kind: operator.Bool},
			{Name: "Delimiter"},
			{Name: "DelimiterRegex"},
			{Name: "Punctuation", Default: "!#$%&()*+,-./:;?@\\^_`{|}~"},
			{Name: "TokenColName"},
			{Name: "OutputByWord", Kind: operator.Bool, Default: "true"},
			{Name: "TokenFrequency", Kind: operator.Bool},
			{Name: "ListPositions", Kind: operator.Bool},
		},
		Expand: parse,
	})
	for _, name := range []string{"NGramSplitter", "TD_NGramSplitter"} {
		operator.Register(&operator.Function{
			Name: name, Inputs: []operator.Input{operator.InputTable},
			Arguments: []operator.Argument{
				textColumn, lowerCase, operator.Accumulate,
				{Name: "Grams", List: true, Required: true},
				{Name: "OverLapping", Kind: operator.Bool, Default: "true"},
				{Name: "Delimiter"},
				{Name: "Punctuation", Default: "`~#^&*()-"},
				{Name: "Reset", Default: ".,?!"},
				{Name: "OutputTotalGramCount", Formerly: "TotalGramCount", Kind: operator.Bool},
				{Name: "NGramColName"},
				{Name: "GramLengthColName", Formerly: "NColName"},
				{Name: "FrequencyColName"},
				{Name: "TotalCountColName", Formerly: "TotalGramCountColName"},
			},
			Expand: grams,
		})
	}
}

// newBody returns one that carries the columns of Accumulate, or else all, and adds some.
func newBody(c *operator.Call, name string, spec any, added []operator.Column) operator.Body {
	in := c.Input("InputTable")
	text, carried := c.Textual("TextColumn", c.Column("TextColumn", in)), in.Columns
	if c.Has("Accumulate") {
		carried = c.Columns("Accumulate", in)
	}
	if c.Has("DocIDColumn") {
		id := c.Column("DocIDColumn", in)
		carried = append([]operator.Column{id}, operator.Without(carried, id)...)
	}
	return operator.Body{
		Name: name, Spec: spec, Carried: len(carried), Result: slices.Concat(carried, added),
		Input: c.Query("SELECT %s, %s::text FROM %s WHERE %[2]s IS NOT NULL", operator.List(operator.Items(carried)), text, in),
	}
}

// named returns a column whose name an argument may change. That is in lower case, as if it had no quotes.
func named(c *operator.Call, argument, name string, t types.Type) operator.Column {
	if c.Has(argument) {
		if name = strings.ToLower(c.String(argument)); name == "" || len(name) > types.MaxNameBytes {
			c.Invalid(argument, "must have from 1 to %d bytes", types.MaxNameBytes)
		}
	}
	return operator.Column{Name: name, Type: t}
}

// tokenType compares as the text does.
func tokenType(c *operator.Call) types.Type {
	return types.Of(types.Varchar).Collated(c.Column("TextColumn", c.Input("InputTable")).Type.Collation)
}

func pattern(c *operator.Call, argument string) Separator {
	if _, err := regexp.Compile(c.String(argument)); err != nil {
		c.Fail(argument, sqlerr.InvalidRegularExpression, "%s is not a regular expression: %v", argument, err)
	}
	return Separator{Pattern: c.String(argument)}
}

func parse(c *operator.Call) *operator.Table {
	spec := Parser{
		Delimiter: Separator{Characters: blanks}, Punctuation: c.String("Punctuation"), Lower: c.Bool("ConvertToLowerCase") || c.Bool("StemTokens"),
		Stem: c.Bool("StemTokens"), Stop: c.Bool("RemoveStopWords"), ByWord: c.Bool("OutputByWord"), Count: c.Bool("TokenFrequency"), Positions: c.Bool("ListPositions"),
	}
	switch {
	case c.Has("Delimiter") && c.Has("DelimiterRegex"):
		c.Invalid("DelimiterRegex", "cannot be used with Delimiter")
	case c.Has("Delimiter"):
		spec.Delimiter.Characters = escapes.Replace(c.String("Delimiter"))
	case c.Has("DelimiterRegex"):
		spec.Delimiter = pattern(c, "DelimiterRegex")
	}
	added := []operator.Column{named(c, "TokenColName", "tokens", tokenType(c))}
	if spec.ByWord {
		added[0] = named(c, "TokenColName", "token", tokenType(c))
		if spec.Count {
			added = append(added, operator.Column{Name: "frequency", Type: types.Of(types.Int8)})
		}
		if added = append(added, operator.Column{Name: "locations", Type: types.Of(types.Int8)}); spec.Positions {
			added[len(added)-1].Type = c.TextType()
		}
	}
	body := newBody(c, ParserBody, spec, added)
	if stop := c.Input("StopWordsTable"); stop != nil {
		if !spec.Stop {
			c.Invalid("StopWordsTable", "needs RemoveStopWords('true')")
		}
		words, found := stop.Find("words")
		if !found {
			c.Fail(stop.Role, sqlerr.UndefinedColumn, `StopWordsTable needs a column named "words"`)
		}
		body.Dimensions = []*operator.Table{c.Query("SELECT %s::text FROM %s", c.Textual(stop.Role, words), stop)}
	}
	return c.Run(body)
}

// characters returns an argument that lists them, or that is a regular expression in brackets.
func characters(c *operator.Call, argument string) Separator {
	if text := c.String(argument); len(text) > 2 && text[0] == '[' && strings.HasSuffix(strings.TrimSuffix(text, "+"), "]") {
		return pattern(c, argument)
	}
	return Separator{Characters: c.String(argument)}
}

func grams(c *operator.Call) *operator.Table {
	spec := Grams{
		Reset: characters(c, "Reset"), Punctuation: characters(c, "Punctuation"), Delimiter: Separator{Characters: blanks},
		Overlap: c.Bool("OverLapping"), Lower: c.Bool("ConvertToLowerCase"), Total: c.Bool("OutputTotalGramCount"),
	}
	if text := c.String("Delimiter"); len(text) == 1 {
		spec.Delimiter.Characters = text
	} else if c.Has("Delimiter") {
		spec.Delimiter = pattern(c, "Delimiter")
	}
	for entry := range strings.SplitSeq(strings.Join(c.Strings("Grams"), ","), ",") {
		from, to, isRange := strings.Cut(entry, "-")
		if !isRange {
			to = from
		}
		least, _ := strconv.Atoi(strings.TrimSpace(from)) // Any other text gives 0.
		most, _ := strconv.Atoi(strings.TrimSpace(to))
		if least < 1 || most < least || most > maxGram {
			c.Invalid("Grams", "has %q, but takes sizes from 1 to %d, or ranges such as '1-3'", entry, maxGram)
		}
		for n := least; n <= most; n++ {
			if !slices.Contains(spec.Sizes, n) {
				spec.Sizes = append(spec.Sizes, n)
			}
		}
	}
	integer := types.Of(types.Int4)
	added := []operator.Column{named(c, "NGramColName", "ngram", tokenType(c)), named(c, "GramLengthColName", "n", integer), named(c, "FrequencyColName", "frequency", integer)}
	if spec.Total {
		added = append(added, named(c, "TotalCountColName", "totalcnt", integer))
	}
	return c.Run(newBody(c, GramsBody, spec, added))
}
