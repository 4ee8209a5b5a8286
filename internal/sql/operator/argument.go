package operator

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Argument declares a name of the USING clause.
type Argument struct {
	Name     string
	Formerly string // Another name for it; may be empty.
	Kind     Kind
	List     bool // It takes several values.
	Required bool
	Default  string // The values, separated by blanks.
	Choices  string // The only values that Text can have, separated by blanks. Letter case does not count.
	Range    *Range // Of a number; nil for any that is finite.
	Inert    string // If it has no effect, the reason, which a notice gives.
}

// Kind is what the values of an argument are.
type Kind uint8

// The kinds.
const (
	Text Kind = iota
	Bool
	Integer
	Number
	Columns // Names; in a list, also ranges.
	Syntax  // It has a grammar of its own.
)

// Range bounds a number.
type Range struct {
	Min, Max float64
	Open     bool // The bounds themselves are left out.
}

// Between returns a range that includes its bounds.
func Between(least, most float64) *Range { return &Range{Min: least, Max: most} }

// AtLeast returns a range that has no end.
func AtLeast(least float64) *Range { return Between(least, math.Inf(1)) }

// Above returns the range of the numbers that are greater than one.
func Above(bound float64) *Range { return &Range{Min: bound, Max: math.Inf(1), Open: true} }

// Accumulate is the argument that copies columns of the input to the result.
var Accumulate = Argument{Name: "Accumulate", Kind: Columns, List: true}

func (r *Range) holds(x float64) bool {
	return r == nil || x > r.Min && x < r.Max || !r.Open && (x == r.Min || x == r.Max)
}

func (r *Range) String() string {
	least, most := strconv.FormatFloat(r.Min, 'f', -1, 64), strconv.FormatFloat(r.Max, 'f', -1, 64)
	switch endless := math.IsInf(r.Max, 1); {
	case endless && r.Open:
		return "greater than " + least
	case endless:
		return "at least " + least
	case r.Open:
		return "greater than " + least + " and less than " + most
	}
	return "from " + least + " to " + most
}

// example returns a whole number if the range has one.
func (r *Range) example() float64 {
	if r.holds(1) {
		return 1
	} else if r.Open {
		return min(r.Min+1, (r.Min+r.Max)/2)
	}
	return r.Min
}

func (c *Call) matchArguments() {
	var names []string
	for _, a := range c.function.Arguments {
		names = append(names, a.Name)
	}
	for i := range c.Written.Arguments {
		written := &c.Written.Arguments[i]
		at := slices.IndexFunc(c.function.Arguments, func(a Argument) bool { return strings.EqualFold(a.Formerly, written.Name) })
		if at < 0 {
			at = c.placeOf("argument", written.Name, names, written)
		}
		if c.given[names[at]] != nil {
			panic(failure{c.errorAt(written, sqlerr.SyntaxError, "argument %s is given more than once", names[at])})
		}
		c.given[names[at]] = written
	}
	for _, a := range c.function.Arguments {
		switch written := c.given[a.Name]; {
		case written == nil && a.Required:
			c.Need(a.Name)
		case written == nil:
			c.values[a.Name] = strings.Fields(a.Default)
		case !a.List && len(written.Values) > 1:
			c.Invalid(a.Name, "takes one value, and has %d", len(written.Values))
		case a.Kind != Syntax && len(written.Values) == 0:
			c.Invalid(a.Name, "has no value")
		default:
			for _, e := range written.Values {
				c.values[a.Name] = append(c.values[a.Name], c.checked(a, c.textOf(a, e)))
			}
		}
	}
}

// textOf returns a value. A parameter can be only a number, which seldom decides a result's columns, so any can stand in for it.
func (c *Call) textOf(a Argument, e ast.Expr) string {
	if literal, ok := e.(*ast.Literal); ok {
		return literal.Text
	}
	of, numeric := map[Kind]types.Kind{Integer: types.Int8, Number: types.Float8}[a.Kind]
	if !numeric {
		c.Refuse(a.Name, "a parameter in the argument %s", a.Name)
	}
	if c.binder != nil {
		if text, known := c.binder.Parameter(e, types.Of(of)); known {
			return text
		}
	}
	if defaults := strings.Fields(a.Default); len(defaults) > 0 {
		return defaults[0]
	}
	return strconv.FormatFloat(a.Range.example(), 'f', -1, 64)
}

var truths = map[string]bool{"true": true, "t": true, "yes": true, "y": true, "1": true, "false": false, "f": false, "no": false, "n": false, "0": false}

// checked returns a value in the form that is kept.
func (c *Call) checked(a Argument, text string) string {
	trimmed := strings.TrimSpace(text)
	switch a.Kind {
	case Bool:
		truth, ok := truths[strings.ToLower(trimmed)]
		if !ok {
			c.Invalid(a.Name, "must be 'true' or 'false', not %q", text)
		}
		return strconv.FormatBool(truth)
	case Integer, Number:
		x, err := strconv.ParseFloat(trimmed, 64)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			c.Invalid(a.Name, "must be a number, not %q", text)
		} else if _, err := strconv.ParseInt(trimmed, 10, 64); err != nil && a.Kind == Integer {
			c.Invalid(a.Name, "must be a whole number, not %s", trimmed)
		} else if !a.Range.holds(x) {
			c.Invalid(a.Name, "must be %s, not %s", a.Range, trimmed)
		}
		return trimmed
	}
	if a.Choices == "" {
		return text
	}
	return c.Choice(a.Name, text, strings.Fields(a.Choices))
}

// Choice returns the choice that some text of an argument spells, whatever its letter case.
func (c *Call) Choice(argument, text string, choices []string) string {
	at := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, strings.TrimSpace(text)) })
	if at < 0 {
		c.Invalid(argument, "cannot be %q; it is one of %s", text, strings.Join(choices, ", "))
	}
	return choices[at]
}

// Has reports whether an argument was written.
func (c *Call) Has(name string) bool { return c.given[name] != nil }

// Need fails unless an argument was written.
func (c *Call) Need(name string) {
	if !c.Has(name) {
		c.Fail("", sqlerr.SyntaxError, "it needs the argument %s", name)
	}
}

// Syntax returns what the parser made of an argument of that kind, or nil.
func (c *Call) Syntax(name string) ast.Node {
	if !c.Has(name) {
		return nil
	}
	return c.given[name].Syntax
}

// Strings returns the values of an argument, or its default. A choice is spelled as it was declared.
func (c *Call) Strings(name string) []string { return c.values[name] }

// String returns the value of an argument, or its default, or "".
func (c *Call) String(name string) string {
	if values := c.values[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Bool is [Call.String] for a truth value.
func (c *Call) Bool(name string) bool { return c.String(name) == "true" }

// Int is [Call.String] for a whole number.
func (c *Call) Int(name string) int64 {
	n, _ := strconv.ParseInt(c.String(name), 10, 64) // It has been checked.
	return n
}

// Float is [Call.String] for a number.
func (c *Call) Float(name string) float64 {
	x, _ := strconv.ParseFloat(c.String(name), 64) // It has been checked.
	return x
}

// Floats is [Call.Strings] for numbers.
func (c *Call) Floats(name string) (all []float64) {
	for _, text := range c.values[name] {
		x, _ := strconv.ParseFloat(text, 64) // It has been checked.
		all = append(all, x)
	}
	return all
}
