package prepare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// A fit has a row for each bin, with its label, or else one for each target, with the prefix of its labels.
const (
	binFit    = "TD_BinCodeFit"
	binPrefix = "td_labelprefix_binfit"
	maxBins   = 10_000
	// maxListedBins bounds those of a column that are tested one by one.
	maxListedBins = 1000
)

func init() {
	operator.Register(&operator.Function{
		Name: binFit, Inputs: []operator.Input{operator.InputTable, {Role: "FitInput", Shape: operator.Dimension, Optional: true}}, Outputs: outputTable,
		Arguments: []operator.Argument{
			{Name: "TargetColumns", Kind: operator.Columns, List: true, Required: true},
			{Name: "MethodType", Choices: "Equal-Width Variable-Width", Required: true},
			{Name: "NBins", Kind: operator.Integer, List: true, Range: operator.Between(1, maxBins)},
			{Name: "LabelPrefix", List: true},
			{Name: "TargetColNames", Kind: operator.Columns, Default: "ColumnName"},
			{Name: "MinValueColumn", Kind: operator.Columns, Default: "MinValue"},
			{Name: "MaxValueColumn", Kind: operator.Columns, Default: "MaxValue"},
			{Name: "LabelColumn", Kind: operator.Columns, Default: "Label"},
		},
		Expand: fitBins,
	}, transform(bin).declare("TD_BinCodeTransform", ""))
}

func fitBins(c *operator.Call) *operator.Table {
	in, given := c.Input("InputTable"), c.Input("FitInput")
	targets := c.Numbers("TargetColumns", in)
	places := operator.Unnest(operator.Places(len(targets)))
	result := func(label, rows string) *operator.Table {
		return c.Query(`SELECT %s AS td_columnname_binfit, low AS td_minvalue_binfit, high AS td_maxvalue_binfit, %s AS %s, bins::int4 AS td_bins_binfit,
			k AS td_indexvalue_binfit FROM (%s) s(k, low, high, label, bins) ORDER BY k, low`, c.Text(operator.Pick("k", namesOf(targets))), c.Text("label"), label, rows)
	}
	if c.String("MethodType") == "Equal-Width" {
		c.Need("NBins")
		forbid(c, "Equal-Width", "FitInput", "TargetColNames", "MinValueColumn", "MaxValueColumn", "LabelColumn")
		prefixes := namesOf(targets)
		if c.Has("LabelPrefix") {
			prefixes = operator.Each(perTarget(c, "LabelPrefix", len(targets)), operator.Literal)
		}
		end := func(name string) string {
			return operator.Unnest(operator.Each(targets, func(t operator.Column) string { return name + "(" + t.Float() + ")" }))
		}
		return c.Out("OutputTable", result(binPrefix, fmt.Sprintf("SELECT %s, %s, %s, %s, %s FROM %s HAVING %s",
			places, end("min"), end("max"), operator.Unnest(prefixes), operator.Unnest(perTarget(c, "NBins", len(targets))), in, c.RequireRows("count(*)", in))))
	}
	if forbid(c, "Variable-Width", "NBins", "LabelPrefix"); given == nil {
		c.Fail("MethodType", sqlerr.SyntaxError, "Variable-Width needs the input FitInput")
	}
	column := func(argument string) operator.Column { return c.Named(argument, c.String(argument), given) }
	low, high := c.Numeric("MinValueColumn", column("MinValueColumn")), c.Numeric("MaxValueColumn", column("MaxValueColumn"))
	return c.Out("OutputTable", result("td_label_binfit", fmt.Sprintf(
		"SELECT k, %s, %s, %s, count(*) OVER (PARTITION BY k) FROM (SELECT %s, %s) t(k, name) LEFT JOIN %s ON lower(%s) = lower(name) WHERE %s",
		low.Float(), high.Float(), column("LabelColumn"), places, operator.Unnest(namesOf(targets)), given, c.Textual("TargetColNames", column("TargetColNames")),
		c.Require(fmt.Sprintf("coalesce(%s <= %s, false)", low, high), "FitInput must have bins for each of TargetColumns, none of which ends before it begins"))))
}

func bin(c *operator.Call, in, fit *operator.Table) (ch change) {
	label := binPrefix
	_, equal := fit.Find(binPrefix)
	if !equal {
		label = "td_label_binfit"
	}
	rows := readFit(c, fit, binFit, "td_columnname_binfit::text", "td_minvalue_binfit::float8", "td_maxvalue_binfit::float8", label+"::text", "td_bins_binfit::int4")
	byTarget(c, in, fit, rows, func(target operator.Column, rows [][]types.Value) {
		x := c.Numeric(fit.Role, target).Float()
		switch first := rows[0]; {
		case slices.ContainsFunc(rows, func(row []types.Value) bool { return slices.Contains(row, types.Null) }):
			c.Fail(fit.Role, sqlerr.DataException, "%s has a bin of column %q without bounds or a label", fit.Role, target.Name)
		case equal && len(rows) > 1:
			failRepeated(c, fit, target.Name)
		case len(rows) > maxListedBins:
			c.Fail(fit.Role, sqlerr.ProgramLimitExceeded, "%s has more than %d bins for column %q", fit.Role, maxListedBins, target.Name)
		case equal:
			low, high, bins := first[1].Float(), first[2].Float(), first[4].Int()
			inner := "1"
			if high > low {
				inner = operator.Step(x, low, (high-low)/float64(bins)) + " + 1"
			}
			ch.set(target, c.Text(fmt.Sprintf("%s || CASE WHEN %s < %s THEN 0 WHEN %[2]s > %[4]s THEN %[5]d + 1 WHEN %[2]s IS NOT NULL THEN least(%[6]s, %[5]d) END",
				operator.Literal(first[3].Str()+"_"), x, operator.Float(low), operator.Float(high), bins, inner)))
		default:
			slices.Reverse(rows) // Where two bins meet, the higher has the value.
			ch.set(target, c.Text("CASE "+strings.Join(operator.Each(rows, func(row []types.Value) string {
				return fmt.Sprintf("WHEN %s BETWEEN %s AND %s THEN %s", x, operator.Float(row[1].Float()), operator.Float(row[2].Float()), operator.Literal(row[3].Str()))
			}), " ")+" END"))
		}
	})
	return ch
}
