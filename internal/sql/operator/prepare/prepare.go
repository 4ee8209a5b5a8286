// Package prepare declares the functions that make features: fits, their transforms, and the split into training and test rows.
//
// A transform reads its fit table as the statement is bound, and becomes a projection with the fit's values as constants.
package prepare

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

var (
	outputTable = []string{"OutputTable"}
	fitTable    = operator.Input{Role: "FitTable", Shape: operator.Dimension}
)

// change is what a transform does to a table.
type change struct {
	joins   string // What follows the table in FROM.
	targets []operator.Column
	values  []string // The new value of each of targets.
	added   []string // Items of a select list.
}

type transform func(c *operator.Call, in, fit *operator.Table) change

func (ch *change) set(target operator.Column, value string) {
	ch.targets, ch.values = append(ch.targets, target), append(ch.values, value)
}

// applied returns all of a table's columns, with the new values in the places of the old.
func (ch change) applied(c *operator.Call, in *operator.Table) *operator.Table {
	items := operator.Items(in.Columns)
	for i, target := range ch.targets {
		items[slices.Index(in.Columns, target)] = target.As(ch.values[i])
	}
	out := c.Query("SELECT %s FROM %s %s", operator.List(items, ch.added), in, ch.joins)
	out.Role = in.Role
	return out
}

// whole expands a function whose result is its input, changed.
func (t transform) whole(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	return t(c, in, c.Input("FitTable")).applied(c, in)
}

// declare returns a function whose result is the columns of Accumulate and then those that it changes.
func (t transform) declare(name, lacks string) *operator.Function {
	return &operator.Function{
		Name: name, Inputs: []operator.Input{operator.InputTable, fitTable}, Arguments: []operator.Argument{operator.Accumulate}, Lacks: lacks,
		Expand: func(c *operator.Call) *operator.Table {
			in := c.Input("InputTable")
			ch, items := t(c, in, c.Input("FitTable")), operator.Items(c.Columns("Accumulate", in))
			for i, target := range ch.targets {
				items = append(items, target.As(ch.values[i]))
			}
			return c.Query("SELECT %s FROM %s %s", operator.List(items), in, ch.joins)
		},
	}
}

// stages are what TD_ColumnTransformer does, in order.
var stages = []struct {
	role string
	transform
}{
	{"SimpleImputeFitTable", impute},
	{"BincodeFitTable", bin},
	{"OneHotEncodingFitTable", oneHot},
	{"OrdinalEncodingFitTable", ordinal},
	{"ScaleFitTable", scale},
}

func init() {
	f := &operator.Function{
		Name: "TD_ColumnTransformer", Inputs: []operator.Input{operator.InputTable}, Expand: transformAll,
		Lacks: "FillRowIDColumnName FunctionFitTable NonLinearCombineFitTable OutlierFilterFitTable PolynomialFeaturesFitTable RowNormalizeFitTable",
	}
	for _, s := range stages {
		f.Inputs = append(f.Inputs, operator.Input{Role: s.role, Shape: operator.Dimension, Optional: true})
	}
	operator.Register(f)
}

func transformAll(c *operator.Call) *operator.Table {
	rows := c.Input("InputTable")
	for _, s := range stages {
		if fit := c.Input(s.role); fit != nil {
			rows = s.transform(c, rows, fit).applied(c, rows)
		}
	}
	if rows == c.Input("InputTable") {
		c.Fail("", sqlerr.SyntaxError, "it needs a fit table, such as ScaleFitTable")
	}
	return rows
}

// readFit returns some columns of a fit table, each given as name::type.
func readFit(c *operator.Call, fit *operator.Table, maker string, columns ...string) [][]types.Value {
	items := operator.Each(columns, func(column string) string {
		cast := strings.LastIndex(column, "::")
		return fitColumn(c, fit, maker, column[:cast]).SQL + column[cast:]
	})
	rows := c.Query("SELECT %s FROM %s ORDER BY %[1]s", operator.List(items), fit)
	rows.Role = fit.Role
	return c.Read(rows)
}

func fitColumn(c *operator.Call, fit *operator.Table, maker, name string) operator.Column {
	column, found := fit.Find(name)
	if !found {
		c.Fail(fit.Role, sqlerr.UndefinedColumn, "%s has no column %q, so it is not a result of %s", fit.Role, name, maker)
	}
	return column
}

// byTarget groups the sorted rows of a fit by the name in their first column, in the order of the input's columns.
func byTarget(c *operator.Call, in, fit *operator.Table, rows [][]types.Value, visit func(operator.Column, [][]types.Value)) {
	groups := map[operator.Column][][]types.Value{}
	for _, row := range rows {
		target := c.Named(fit.Role, row[0].Str(), in)
		groups[target] = append(groups[target], row)
	}
	for _, column := range in.Columns {
		if groups[column] != nil {
			visit(column, groups[column])
		}
	}
}

func failRepeated(c *operator.Call, fit *operator.Table, what string) {
	c.Fail(fit.Role, sqlerr.CardinalityViolation, "%s has %q more than once, so it holds more than one fit", fit.Role, what)
}

// perTarget returns the values of an argument that has one for all the targets, or one for each. It is nil if there are none.
func perTarget(c *operator.Call, argument string, targets int) []string {
	values := c.Strings(argument)
	if len(values) == 1 {
		return slices.Repeat(values, targets)
	} else if len(values) != targets && len(values) > 0 {
		c.Invalid(argument, "has %d values, and takes one or else one for each column", len(values))
	}
	return values
}

// forbid fails if a call has any of some arguments, which have no meaning with what else it says.
func forbid(c *operator.Call, with string, arguments ...string) {
	for _, name := range arguments {
		if c.Has(name) || c.Input(name) != nil {
			c.Invalid(name, "cannot be used with %s", with)
		}
	}
}

func namesOf(columns []operator.Column) []string {
	return operator.Each(columns, func(c operator.Column) string { return operator.Literal(c.Name) })
}

// checkValue fails unless a column can hold a value that an argument or a fit table gives.
func checkValue(c *operator.Call, by, text string, column operator.Column) {
	if err := operator.Holds(column.Type, text); err != nil {
		c.Fail(by, sqlerr.InvalidParameterValue, "%s has %q, which column %q of type %s cannot hold", by, text, column.Name, column.Type)
	}
}
