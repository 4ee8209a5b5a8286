// Package evaluate declares the functions that score predictions. Each leaves out the rows in which a value is NULL.
package evaluate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// FTest names the Go body whose input is one row that ends with an F statistic. It adds a critical value, a p-value and a conclusion.
const FTest = "f test"

// Freedom is what that body is told.
type Freedom struct{ Model, Residual float64 }

var (
	observationColumn = operator.Argument{Name: "ObservationColumn", Kind: operator.Columns, Required: true}
	predictionColumn  = operator.Argument{Name: "PredictionColumn", Kind: operator.Columns, Required: true}
)

// explained is the share of the observations' variance that something leaves.
func explained(left string) string {
	return fmt.Sprintf("CASE WHEN min(y) < max(y) THEN 1 - %s / nullif(var_pop(y), 0) WHEN %[1]s = 0 THEN 1 ELSE 0 END", left)
}

// meanWhere is the mean of a value that only rows which meet a condition have. It is NULL unless all do.
func meanWhere(condition, value string) string {
	return fmt.Sprintf("CASE WHEN bool_and(%s) THEN avg(CASE WHEN %[1]s THEN %s END) END", condition, value)
}

const (
	metricNames = "MAE MSE MSLE MAPE MPE RMSE RMSLE R2 AR2 EV ME MPD MGD FSTAT"
	mse         = "avg((y - p) * (y - p))"
)

var (
	msle = meanWhere("y > -1 AND p > -1", "ln((1 + y) / (1 + p)) ^ 2")
	// metrics are aggregates of y, the observation, and p, the prediction.
	metrics = map[string]string{
		"MAE": "avg(abs(y - p))", "MSE": mse, "RMSE": "sqrt(" + mse + ")", "ME": "max(abs(y - p))",
		"MSLE": msle, "RMSLE": "sqrt(" + msle + ")",
		"MAPE": meanWhere("y <> 0", "abs((y - p) / y)"), "MPE": meanWhere("y <> 0", "(y - p) / y"),
		"R2": explained(mse), "EV": explained("var_pop(y - p)"),
		"MPD": meanWhere("y >= 0 AND p > 0", "2 * (CASE WHEN y > 0 THEN y * ln(y / p) ELSE 0 END + p - y)"),
		"MGD": meanWhere("y > 0 AND p > 0", "2 * (ln(p / y) + y / p - 1)"),
	}
)

func init() {
	operator.Register(&operator.Function{
		Name: "TD_RegressionEvaluator", Inputs: []operator.Input{operator.InputTable},
		Arguments: []operator.Argument{
			observationColumn, predictionColumn,
			{Name: "Metrics", List: true, Choices: metricNames, Default: metricNames},
			{Name: "NumOfIndependentVariables", Kind: operator.Integer, Range: operator.AtLeast(0)},
			{Name: "DegreesOfFreedom", Kind: operator.Integer, List: true, Range: operator.AtLeast(1)},
		},
		Expand: regression,
	})
}

func regression(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	y, p := c.Numeric("ObservationColumn", c.Column("ObservationColumn", in)), c.Numeric("PredictionColumn", c.Column("PredictionColumn", in))
	freedom := c.Floats("DegreesOfFreedom")
	if freedom != nil && len(freedom) != 2 {
		c.Invalid("DegreesOfFreedom", "takes two values, the model's and the residual's")
	}
	var items, test []string
	for i, name := range c.Strings("Metrics") {
		needs := map[string]string{"AR2": "NumOfIndependentVariables", "FSTAT": "DegreesOfFreedom"}[name]
		switch {
		case slices.Contains(c.Strings("Metrics")[:i], name):
			c.Invalid("Metrics", "has %s more than once", name)
		case needs == "":
			items = append(items, metrics[name]+" AS "+strings.ToLower(name))
		case !c.Has(needs) && c.Has("Metrics"):
			c.Need(needs)
		case !c.Has(needs):
		case name == "AR2":
			items = append(items, fmt.Sprintf("CASE WHEN count(*) - 1 > %d THEN 1 - (1 - %s) * (count(*) - 1) / (count(*) - 1 - %[1]d) END AS ar2", c.Int(needs), metrics["R2"]))
		default:
			test = []string{fmt.Sprintf("CASE WHEN %s = 0 THEN 'Infinity' ELSE (var_pop(y) / %[1]s - 1) * %s END AS f_score", mse, operator.Float(freedom[1]/freedom[0]))}
		}
	}
	result := c.Query("SELECT %s FROM (SELECT %s, %s FROM %s) s(y, p) WHERE y IS NOT NULL AND p IS NOT NULL HAVING %s",
		operator.List(items, test), y.Float(), p.Float(), in, c.RequireRows("count(*)", in))
	if test == nil {
		return result
	}
	double := types.Of(types.Float8)
	return c.Run(operator.Body{Name: FTest, Spec: Freedom{freedom[0], freedom[1]}, Input: result, Whole: true, Result: append(slices.Clone(result.Columns),
		operator.Column{Name: "f_criticalvalue", Type: double}, operator.Column{Name: "p_value", Type: double}, operator.Column{Name: "f_conclusion", Type: c.TextType()})})
}
