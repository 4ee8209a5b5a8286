package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Body names the Go body that computes the statistics of sorted values. Each partition of its input is one column's
// values, which are the last of its columns. It emits the others, and then a statistic's name and value.
const Body = "sorted statistics"

// Spec is what the body is told.
type Spec struct {
	Stats    []string // By their short names.
	Names    []string // As the result shows them.
	Centiles []float64
	Trim     float64 // The percentage that a trimmed mean leaves out at each end.
}

// statistics have an aggregate of a column, or else are the body's.
var statistics = []struct{ name, short, sql string }{
	{"SUM", "SUM", "sum($)"},
	{"COUNT", "CNT", "count($)"},
	{"MAXIMUM", "MAX", "max($)"},
	{"MINIMUM", "MIN", "min($)"},
	{"MEAN", "MEAN", "avg($)"},
	{"UNCORRECTED SUM OF SQUARES", "USS", "sum($ * $)"},
	{"NULL COUNT", "NLC", "count(*) - count($)"},
	{"POSITIVE VALUES COUNT", "PVC", "count(*) FILTER (WHERE $ > 0)"},
	{"NEGATIVE VALUES COUNT", "NVC", "count(*) FILTER (WHERE $ < 0)"},
	{"ZERO VALUES COUNT", "ZVC", "count(*) FILTER (WHERE $ = 0)"},
	{"RANGE", "RNG", "max($) - min($)"},
	{"GEOMETRIC MEAN", "GM", "CASE WHEN min($) > 0 THEN exp(avg(CASE WHEN $ > 0 THEN ln($) END)) END"},
	{"HARMONIC MEAN", "HM", "CASE WHEN min($) > 0 THEN 1 / nullif(avg(1 / nullif($, 0)), 0) END"},
	{"VARIANCE", "VAR", "var_samp($)"},
	{"STANDARD DEVIATION", "STD", "sqrt(var_samp($))"},
	{"STANDARD ERROR", "SE", "sqrt(var_samp($) / nullif(count($), 0))"},
	{"COEFFICIENT OF VARIATION", "CV", "sqrt(var_samp($)) / nullif(avg($), 0)"},
	{"CORRECTED SUM OF SQUARES", "CSS", "var_pop($) * count($)"},
	{"SKEWNESS", "SKW", ""},
	{"KURTOSIS", "KUR", ""},
	{"MODE", "MODE", ""},
	{"MEDIAN", "MED", ""},
	{"UNIQUE ENTITY COUNT", "UEC", ""},
	{"INTERQUARTILE RANGE", "IQR", ""},
	{"TRIMMED MEAN", "TM", ""},
	{"PERCENTILES", "PRC", ""},
	{"TOP5", "TOP", ""},
	{"BOTTOM5", "BTM", ""},
}

func init() {
	operator.Register(&operator.Function{
		Name: "TD_UnivariateStatistics", Inputs: []operator.Input{operator.InputTable},
		Arguments: []operator.Argument{
			targetColumns,
			{Name: "PartitionColumns", Kind: operator.Columns, List: true},
			{Name: "Stats", List: true, Default: "ALL"},
			{Name: "Centiles", Kind: operator.Number, List: true, Default: "1 5 10 25 50 75 90 95 99", Range: operator.Between(0, 100)},
			{Name: "TrimPercentile", Kind: operator.Number, Default: "20", Range: operator.Between(0, 50)},
		},
		Expand: univariate,
	})
}

func univariate(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	targets, groups := c.Numbers("TargetColumns", in), c.Columns("PartitionColumns", in)
	choices := []string{"ALL"}
	for _, s := range statistics {
		choices = append(choices, s.name, s.short)
	}
	choices = slices.Compact(choices)
	asked := operator.Each(c.Strings("Stats"), func(text string) string { return c.Choice("Stats", text, choices) })
	spec := Spec{Centiles: c.Floats("Centiles"), Trim: c.Float("TrimPercentile")}
	var attributes, names, values []string
	for _, s := range statistics {
		if !slices.Contains(asked, "ALL") && !slices.Contains(asked, s.name) && !slices.Contains(asked, s.short) {
			continue
		} else if s.sql == "" {
			spec.Stats, spec.Names = append(spec.Stats, s.short), append(spec.Names, s.name)
			continue
		}
		for _, t := range targets {
			attributes, names = append(attributes, operator.Literal(t.Name)), append(names, operator.Literal(s.name))
			values = append(values, "("+strings.ReplaceAll(s.sql, "$", t.Float())+")::float8")
		}
	}
	var parts []string
	if values != nil {
		parts = append(parts, fmt.Sprintf("SELECT %s FROM %s %s HAVING count(*) > 0",
			operator.List(operator.Items(groups), []string{operator.Unnest(attributes), operator.Unnest(names), operator.Unnest(values)}), in, operator.GroupBy(groups)))
	}
	if spec.Stats != nil {
		sorted, at := sortedStatistics(c, in, targets, groups, spec), len(groups)
		attribute := operator.Pick(sorted.Columns[at].SQL, operator.Each(targets, func(t operator.Column) string { return operator.Literal(t.Name) }))
		parts = append(parts, fmt.Sprintf("SELECT %s FROM %s", operator.List(operator.Items(sorted.Columns[:at]), []string{attribute}, operator.Items(sorted.Columns[at+1:])), sorted))
	}
	all := c.NonEmpty(c.Query("%s", strings.Join(parts, " UNION ALL ")), in)
	own := all.Columns[len(groups):]
	return c.Query("SELECT %s FROM %s", operator.List(operator.Items(all.Columns[:len(groups)]),
		[]string{c.Text(own[0].SQL) + " AS attribute", c.Text(own[1].SQL) + " AS statname", own[2].SQL + " AS statvalue"}), all)
}

// sortedStatistics returns the groups, the place of a target, and a statistic's name and value.
func sortedStatistics(c *operator.Call, in *operator.Table, targets, groups []operator.Column, spec Spec) *operator.Table {
	long := c.Query("SELECT %s FROM %s", operator.List(operator.Items(groups), []string{
		operator.Unnest(operator.Places(len(targets))) + "::int2 AS target", operator.Unnest(operator.Each(targets, operator.Column.Float)) + " AS value",
	}), in)
	keys := long.Columns[:len(groups)+1]
	return c.Run(operator.Body{
		Name: Body, Spec: spec, Input: long, PartitionBy: keys, OrderBy: []operator.Order{{Column: long.Columns[len(keys)]}},
		Result: append(slices.Clone(keys), operator.Column{Name: "name", Type: types.Of(types.Text)}, operator.Column{Name: "value", Type: types.Of(types.Float8)}),
	})
}
