// Package operator is what analytic functions are declared with, and what checks their calls.
//
// A function turns a [Call] into a [Table] by two means, which it may mix: SQL over the tables that it has so far,
// and a [Body] in Go, which a worker runs. Its SQL is in PostgreSQL's dialect and reads tables and columns by
// generated names, so a user's text can enter it only through [Literal] and [Name].
//
// A mistake in a call travels as a panic, which [Expand] and [Check] turn back into an error.
package operator

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// Function declares a table operator. Names have the letter case in which messages show them.
type Function struct {
	Name      string
	Inputs    []Input
	Outputs   []string // The roles of OUT TABLE.
	Returns   bool     // It takes a RETURNS clause.
	Arguments []Argument
	// Lacks are Teradata's arguments and roles that are refused by name, separated by blanks.
	Lacks  string
	Expand func(*Call) *Table
}

// Input declares an ON clause. One that is written without a role takes the first that is left.
type Input struct {
	Role     string
	Shape    Shape
	Optional bool
}

// Shape is how an ON clause must end.
type Shape uint8

// The shapes.
const (
	Rows        Shape = iota // With nothing, or PARTITION BY ANY or a constant.
	Dimension                // With DIMENSION.
	Partitioned              // With PARTITION BY columns and ORDER BY.
	Free                     // In any way.
)

// InputTable is the usual first input.
var InputTable = Input{Role: "InputTable"}

var functions = map[string]*Function{}

// Register adds functions. Packages call it as they initialise.
func Register(all ...*Function) {
	for _, f := range all {
		functions[strings.ToLower(f.Name)] = f
	}
}

type failure struct{ err *sqlerr.Error }

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.err
	default:
		panic(r)
	}
}

// Check finds the mistakes of a call that need no table to be found.
func Check(written *ast.AnalyticCall) (err error) {
	defer catch(&err)
	newCall(written, nil)
	return nil
}

// Expand returns the rows of a call.
func Expand(written *ast.AnalyticCall, b Binder) (result *Table, err error) {
	defer catch(&err)
	c := newCall(written, b)
	for _, declared := range c.function.Inputs {
		if in := c.clauses[declared.Role]; in != nil {
			c.inputs[declared.Role] = b.Input(in)
			c.inputs[declared.Role].Role = declared.Role
		}
	}
	result = c.function.Expand(c)
	for _, a := range c.function.Arguments {
		if a.Inert != "" && c.Has(a.Name) {
			b.Notify(sqlerr.New(sqlerr.SuccessfulCompletion, "argument %s of %s has no effect", a.Name, c.function.Name).WithDetail("%s", a.Inert))
		}
	}
	seen := map[string]bool{}
	for _, column := range result.Columns {
		if seen[column.Name] {
			c.Fail("", sqlerr.DuplicateColumn, "its result would have two columns named %q", column.Name)
		}
		seen[column.Name] = true
	}
	return result, nil
}

func newCall(written *ast.AnalyticCall, b Binder) *Call {
	f := functions[written.Name]
	if f == nil {
		panic(failure{sqlerr.Unsupported("the table operator %s", strings.ToUpper(written.Name)).At(written.Position())})
	}
	c := &Call{
		Written: written, function: f, binder: b, clauses: map[string]*ast.AnalyticInput{}, inputs: map[string]*Table{},
		given: map[string]*ast.AnalyticArgument{}, values: map[string][]string{},
	}
	if written.Returns != nil && !f.Returns {
		c.Fail("", sqlerr.SyntaxError, "it takes no RETURNS clause")
	}
	c.matchInputs()
	c.matchOutputs()
	c.matchArguments()
	return c
}

// placeOf finds a written name among some declared ones, or fails.
func (c *Call) placeOf(what, name string, declared []string, at ast.Node) int {
	same := func(other string) bool { return strings.EqualFold(other, name) }
	if place := slices.IndexFunc(declared, same); place >= 0 {
		return place
	}
	lacking := strings.Fields(c.function.Lacks)
	if place := slices.IndexFunc(lacking, same); place >= 0 {
		panic(failure{sqlerr.Unsupported("the %s %s of %s", what, lacking[place], c.function.Name).At(at.Position())})
	}
	e := c.errorAt(at, sqlerr.SyntaxError, "it has no %s named %q", what, name)
	if declared != nil {
		e = e.WithHint("It has %s.", strings.Join(declared, ", "))
	}
	panic(failure{e})
}

func (c *Call) matchInputs() {
	var roles []string
	for _, in := range c.function.Inputs {
		roles = append(roles, in.Role)
	}
	var unnamed []*ast.AnalyticInput
	for i := range c.Written.Inputs {
		// The only input of a function needs no role, so a name after it is just an alias.
		if in := &c.Written.Inputs[i]; in.Role == "" || len(roles) == 1 && len(c.Written.Inputs) == 1 {
			unnamed = append(unnamed, in)
		} else if role := roles[c.placeOf("input", in.Role, roles, in)]; c.clauses[role] == nil {
			c.clauses[role] = in
		} else {
			panic(failure{c.errorAt(in, sqlerr.SyntaxError, "input %s is given more than once", role)})
		}
	}
	for _, declared := range c.function.Inputs {
		if c.clauses[declared.Role] == nil && len(unnamed) > 0 {
			c.clauses[declared.Role], unnamed = unnamed[0], unnamed[1:]
		}
		if in := c.clauses[declared.Role]; in != nil {
			c.checkShape(declared, in)
		} else if !declared.Optional {
			c.Fail("", sqlerr.SyntaxError, "it needs the input %s", declared.Role)
		}
	}
	if len(unnamed) > 0 {
		panic(failure{c.errorAt(unnamed[0], sqlerr.SyntaxError, "it has too many ON clauses").WithHint("It has %s.", strings.Join(roles, ", "))})
	}
}

func (c *Call) checkShape(declared Input, in *ast.AnalyticInput) {
	keyed := slices.ContainsFunc(in.PartitionBy, func(e ast.Expr) bool {
		_, constant := e.(*ast.Literal)
		return !constant
	})
	switch role := declared.Role; {
	case declared.Shape == Free:
	case declared.Shape == Dimension && !in.Dimension:
		c.Fail(role, sqlerr.SyntaxError, "input %s needs DIMENSION", role)
	case declared.Shape != Dimension && in.Dimension:
		c.Fail(role, sqlerr.SyntaxError, "input %s cannot be a DIMENSION", role)
	case declared.Shape == Partitioned && (in.PartitionBy == nil || in.OrderBy == nil):
		c.Fail(role, sqlerr.SyntaxError, "input %s needs PARTITION BY columns and ORDER BY", role)
	case declared.Shape == Rows && keyed:
		c.Refuse(role, "PARTITION BY columns on the input %s", role)
	}
}

func (c *Call) matchOutputs() {
	for i, out := range c.Written.Outputs {
		role := c.function.Outputs[c.placeOf("output table", out.Role, c.function.Outputs, out)]
		if slices.ContainsFunc(c.Written.Outputs[:i], func(other ast.AnalyticOutput) bool { return other.Role == out.Role }) {
			panic(failure{c.errorAt(out, sqlerr.SyntaxError, "output table %s is given more than once", role)})
		}
	}
}
