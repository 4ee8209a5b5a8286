// Package apply declares APPLY, which streams each partition through a user's script.
package apply

import (
	"fmt"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Body names the Go body. If it has a dimension, that holds the name and the content of each file.
const Body = "apply"

// Spec is what the body is told.
type Spec struct {
	Command          string
	Delimiter, Quote string
	Columns          []string // Of the result.
	Seconds          float64
	MemoryMiB        int64 // If it is 0, the script has all that the body may use.
}

// Gate is the part of the binder that APPLY needs.
type Gate interface {
	// NeedScripts fails unless whoever wrote the call may run scripts.
	NeedScripts()
	// Environment returns the rows of a table whose name is in a string.
	Environment(name string) *operator.Table
}

func init() {
	operator.Register(&operator.Function{
		Name:    "APPLY",
		Inputs:  []operator.Input{{Role: "InputTable", Shape: operator.Free}},
		Returns: true,
		Arguments: []operator.Argument{
			{Name: "APPLY_COMMAND", Required: true},
			{Name: "ENVIRONMENT"},
			{Name: "STYLE", Choices: "csv"},
			{Name: "DELIMITER", Default: ","},
			{Name: "QUOTECHAR", Default: `"`},
			{Name: "TimeLimit", Kind: operator.Number, Default: "600", Range: operator.Between(0.001, 86400)},
			{Name: "MemoryLimit", Kind: operator.Integer, Range: operator.Between(1, 1<<30)},
		},
		Expand: expand,
	})
}

func expand(c *operator.Call) *operator.Table {
	c.Binder().(Gate).NeedScripts()
	in := c.Input("InputTable")
	spec := Spec{
		Command: c.String("APPLY_COMMAND"), Delimiter: character(c, "DELIMITER"), Quote: character(c, "QUOTECHAR"),
		Seconds: c.Float("TimeLimit"), MemoryMiB: c.Int("MemoryLimit"),
	}
	switch {
	case strings.TrimSpace(spec.Command) == "":
		c.Invalid("APPLY_COMMAND", "is empty")
	case spec.Delimiter == spec.Quote:
		c.Invalid("DELIMITER", "must differ from QUOTECHAR")
	case c.Clause("InputTable").Dimension:
		c.Fail("InputTable", sqlerr.SyntaxError, "its input cannot be a DIMENSION")
	case c.Written.Returns == nil:
		c.Fail("", sqlerr.SyntaxError, "it needs a RETURNS clause")
	}
	body := c.Partitioned(in, operator.Items(in.Columns), "true")
	for _, column := range c.Written.Returns {
		spec.Columns, body.Result = append(spec.Columns, column.Name.Name), append(body.Result, operator.Column{Name: column.Name.Name, Type: c.Type(column.Type)})
	}
	if c.Has("ENVIRONMENT") {
		body.Dimensions = []*operator.Table{files(c)}
	}
	body.Name, body.Spec, body.Analytic, body.Whole = Body, spec, true, in.PartitionBy == nil && !c.Clause("InputTable").Any
	return c.Run(body)
}

func character(c *operator.Call, argument string) string {
	text := strings.ReplaceAll(c.String(argument), `\t`, "\t")
	if len(text) != 1 || strings.ContainsAny(text, "\r\n") {
		c.Invalid(argument, "must be one ASCII character that is not a line break")
	}
	return text
}

func files(c *operator.Call) *operator.Table {
	t := c.Binder().(Gate).Environment(c.String("ENVIRONMENT"))
	t.Role = fmt.Sprintf("the ENVIRONMENT %q", c.String("ENVIRONMENT"))
	name, content := c.Textual("ENVIRONMENT", c.Named("APPLY", "name", t)), c.Named("APPLY", "content", t)
	if !content.Type.Is(types.Bytea) && !content.Type.IsString() {
		c.Mismatch("ENVIRONMENT", content, "text or bytea")
	}
	return c.Query("SELECT %s::text, %s FROM %s", name, content, t)
}
