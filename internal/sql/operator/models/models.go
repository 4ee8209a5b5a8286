// Package models declares the functions that train models, and those that predict with them.
//
// A trainer's body has the whole input, as double precision, with any response last. A predictor's has
// the columns that it carries and then the candidates for features, and the model as its one dimension.
package models

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The roles of the inputs.
const (
	inputTable = "InputTable"
	modelTable = "ModelTable"
)

var (
	modelInput = operator.Input{Role: modelTable, Shape: operator.Dimension}

	inputColumns   = operator.Argument{Name: "InputColumns", Kind: operator.Columns, List: true, Required: true}
	responseColumn = operator.Argument{Name: "ResponseColumn", Kind: operator.Columns, Required: true}
	seed           = operator.Argument{Name: "Seed", Kind: operator.Integer, Default: "1", Range: operator.AtLeast(0)}

	predictorArguments = []operator.Argument{
		{Name: "IDColumn", Kind: operator.Columns, Required: true},
		{Name: "OutputProb", Kind: operator.Bool},
		{Name: "Responses", Kind: operator.Integer, List: true},
		operator.Accumulate,
	}
)

func column(name string, kind types.Kind) operator.Column {
	return operator.Column{Name: name, Type: types.Of(kind)}
}

func namesOf(columns []operator.Column) []string {
	return operator.Each(columns, func(c operator.Column) string { return c.Name })
}

func floats(columns []operator.Column) []string { return operator.Each(columns, operator.Column.Float) }

// supervised returns a trainer's body, but for its name, spec and result, and the names of its input's columns.
func supervised(c *operator.Call) (operator.Body, []string) {
	in := c.Input(inputTable)
	features, response := c.Numbers("InputColumns", in), c.Column("ResponseColumn", in)
	if slices.Contains(features, response) {
		c.Invalid("InputColumns", "includes the ResponseColumn, %q", response.Name)
	}
	target := response.SQL + "::int4::float8"
	if !response.Type.Is(types.Bool) {
		target = c.Numeric("ResponseColumn", response).Float()
	}
	rows := c.Query("SELECT %s, %s FROM %s", operator.List(floats(features)), target, in)
	return operator.Body{Input: rows, Whole: true}, append(namesOf(features), response.Name)
}

// modelColumn returns a column that a trainer's result has, or fails.
func modelColumn(c *operator.Call, trainer, name string, is func(types.Type) bool) operator.Column {
	found, ok := c.Input(modelTable).Find(name)
	if !ok || !is(found.Type) {
		c.Fail(modelTable, sqlerr.DatatypeMismatch, "ModelTable is not a model of %s: its column %q is missing, or of another type", trainer, name)
	}
	return found
}

func isNumber(t types.Type) bool { return operator.Column{Type: t}.IsNumeric() }

// Scoring is what a predictor's body is told, if the model's rows name its features.
type Scoring struct {
	Carried  int
	Numeric  []string // The names of the input's columns after those.
	Others   []string // Those of the columns that are not numeric.
	Classify *bool    // What the call expects of the model; nil if it does not say.
	// Probability says that the prediction is followed by its probability, or by those of any Responses.
	Probability bool
	Responses   []int64
}

// predict runs a predictor's body, whose spec holds s. Its result has the prediction, and then probabilities or else the columns in bounds.
func predict(c *operator.Call, body operator.Body, s *Scoring, prediction types.Kind, bounds ...string) *operator.Table {
	in := c.Input(inputTable)
	var numeric []operator.Column
	for _, candidate := range in.Columns {
		if candidate.IsNumeric() {
			numeric = append(numeric, candidate)
		} else {
			s.Others = append(s.Others, candidate.Name)
		}
	}
	s.Numeric, s.Probability = namesOf(numeric), c.Bool("OutputProb")
	for _, text := range c.Strings("Responses") {
		class, _ := strconv.ParseInt(text, 10, 64) // It has been checked.
		s.Responses = append(s.Responses, class)
	}
	switch {
	case s.Responses != nil && !s.Probability:
		c.Invalid("Responses", "needs OutputProb('true')")
	case s.Responses != nil:
		bounds = operator.Each(s.Responses, func(class int64) string { return "prob_" + strconv.FormatInt(class, 10) })
	case s.Probability:
		bounds = []string{"prob"}
	}
	body.Result = []operator.Column{column("prediction", prediction)}
	for _, name := range bounds {
		body.Result = append(body.Result, column(name, types.Float8))
	}
	carried := carriedColumns(c, c.Column("IDColumn", in))
	s.Carried = len(carried)
	return score(c, body, carried, numeric)
}

func carriedColumns(c *operator.Call, id operator.Column) []operator.Column {
	return append([]operator.Column{id}, operator.Without(c.Columns("Accumulate", c.Input(inputTable)), id)...)
}

// score runs a body over the input, and returns the first carried column, the body's own result, and the other carried columns.
func score(c *operator.Call, body operator.Body, carried, features []operator.Column) *operator.Table {
	body.Input = c.Query("SELECT %s FROM %s", operator.List(operator.Items(carried), floats(features)), c.Input(inputTable))
	body.Result = slices.Concat(carried, body.Result)
	rows := c.Run(body)
	items := operator.Items(rows.Columns)
	return c.Query("SELECT %s FROM %s", operator.List(items[:1], items[len(carried):], items[1:len(carried)]), rows)
}

// expectation returns whether an argument, if it was given, has the value that means classification.
func expectation(c *operator.Call, argument, classifying string) *bool {
	if !c.Has(argument) {
		return nil
	}
	return new(strings.EqualFold(c.String(argument), classifying))
}
