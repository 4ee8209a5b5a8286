package evaluate

import (
	"fmt"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Area names the Go body that gives each model the area under its curve. Its input is a model, a probability, and 1 for a positive row or else 0.
const Area = "area under the curve"

func init() {
	operator.Register(&operator.Function{
		Name: "TD_ROC", Inputs: []operator.Input{operator.InputTable}, Outputs: []string{"OutputTable"},
		Arguments: []operator.Argument{
			{Name: "ProbabilityColumn", Kind: operator.Columns, Required: true},
			observationColumn,
			{Name: "ModelIDColumn", Kind: operator.Columns},
			{Name: "PositiveLabel", Formerly: "PositiveClass", Default: "1"},
			{Name: "NumThresholds", Kind: operator.Integer, Range: operator.Between(2, 10_000), Default: "50"},
			{Name: "AUC", Kind: operator.Bool},
			{Name: "Gini", Kind: operator.Bool},
		},
		Expand: roc,
	})
}

func roc(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	p, y := c.Numeric("ProbabilityColumn", c.Column("ProbabilityColumn", in)), c.Column("ObservationColumn", in)
	model, items := "0", []string(nil)
	if c.Has("ModelIDColumn") {
		model, items = c.Column("ModelIDColumn", in).SQL, []string{"m.model AS model_id"}
	}
	of := labelType(y, y)
	rows := c.Query("SELECT %s, %s, (%s = %s)::int4 FROM %s WHERE %[2]s IS NOT NULL AND %[3]s IS NOT NULL",
		model, p.Float(), operator.Cast(y.SQL, of), label(c, "PositiveLabel", c.String("PositiveLabel"), of), in)
	last := c.Int("NumThresholds") - 1
	// Dividing gives the float that is nearest to 0.3, which 3 * 0.1 is not.
	threshold := func(step string) string { return step + " / " + operator.Float(float64(last)) }
	nearest := fmt.Sprintf("floor(p * %d + 0.5::float8)", last)
	// A row counts for the thresholds up to its step.
	steps := c.NonEmpty(c.Query(`SELECT model, CASE WHEN %s THEN %s::int4 - (p < %s)::int4 END, sum(hit)::float8, sum(1 - hit)::float8
		FROM %s s(model, p, hit) GROUP BY 1, 2`,
		c.Require("p BETWEEN 0 AND 1", "ProbabilityColumn has a value that is not from 0 to 1"), nearest, threshold(nearest), rows), in)
	rate := func(count string) string {
		return fmt.Sprintf("coalesce(sum(%s) OVER (PARTITION BY m.model ORDER BY g DESC), 0) / nullif(all_%[1]s, 0)", count)
	}
	items = append(items, threshold("g")+" AS threshold", rate("hits")+" AS tpr", rate("misses")+" AS fpr")
	area := ""
	if c.Bool("AUC") || c.Bool("Gini") {
		body := operator.Body{Name: Area, Input: rows, OrderBy: []operator.Order{{Column: rows.Columns[1]}}, Whole: true}
		if body.Result = []operator.Column{rows.Columns[0], {Name: "auc", Type: types.Of(types.Float8)}}; c.Has("ModelIDColumn") {
			body.PartitionBy, body.Whole = rows.Columns[:1], false
		}
		area = fmt.Sprintf("LEFT JOIN %s a(model, auc) ON a.model IS NOT DISTINCT FROM m.model", c.Run(body))
	}
	if c.Bool("AUC") {
		items = append(items, "auc")
	}
	if c.Bool("Gini") {
		items = append(items, "2 * auc - 1 AS gini")
	}
	return c.Out("OutputTable", c.Query(`
		SELECT %s FROM (SELECT model, sum(hits) AS all_hits, sum(misses) AS all_misses FROM %s s(model, step, hits, misses) GROUP BY 1) m
		CROSS JOIN generate_series(0, %d) g LEFT JOIN %[2]s s(model, step, hits, misses) ON s.model IS NOT DISTINCT FROM m.model AND step = g %[4]s
		ORDER BY m.model, g`, operator.List(items), steps, last, area))
}
