package evaluate

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const maxLabels = 1000

func init() {
	operator.Register(&operator.Function{
		Name: "TD_ClassificationEvaluator", Inputs: []operator.Input{operator.InputTable}, Outputs: []string{"OutputTable"},
		Arguments: []operator.Argument{
			observationColumn, predictionColumn,
			{Name: "NumLabels", Kind: operator.Integer, Range: operator.Between(1, maxLabels)},
			{Name: "Labels", List: true},
		},
		Expand: classification,
	})
}

// labelType returns the type as which the labels of two columns are compared.
func labelType(a, b operator.Column) types.Type {
	switch {
	case a.Type.IsInteger() && b.Type.IsInteger():
		return types.Of(types.Int8)
	case a.IsNumeric() && b.IsNumeric():
		return types.Of(types.Float8)
	case a.Type == b.Type && !a.Type.IsString():
		return a.Type
	}
	return types.Of(types.Text).Collated(max(a.Type.Collation, b.Type.Collation))
}

// label returns a constant for a label that an argument gives.
func label(c *operator.Call, argument, text string, of types.Type) string {
	if operator.Holds(of, text) != nil {
		c.Invalid(argument, "has %q, but the labels are of type %s", text, of)
	}
	return operator.Cast(operator.Literal(text), of)
}

// labelsOf returns a query of each label's number, from 1, and value; and how many there can be.
func labelsOf(c *operator.Call, pairs *operator.Table, of types.Type) (sql string, most int) {
	if c.Has("NumLabels") == c.Has("Labels") {
		c.Fail("Labels", sqlerr.SyntaxError, "it needs either NumLabels or Labels")
	} else if most = int(c.Int("NumLabels")); most > 0 {
		return fmt.Sprintf(`SELECT k, v FROM (SELECT row_number() OVER (ORDER BY v), v FROM (SELECT DISTINCT unnest(ARRAY[y, p]) FROM %s s(y, p)) s(v)) s(k, v) WHERE %s`,
			pairs, c.Require(fmt.Sprintf("k <= %d", most), "InputTable has more labels than the %d of NumLabels", most)), most
	} else if len(c.Strings("Labels")) > maxLabels {
		c.Invalid("Labels", "has more than %d values", maxLabels)
	}
	var tuples, seen []string
	for i, text := range c.Strings("Labels") {
		tuples = append(tuples, fmt.Sprintf("(%d, %s)", i+1, label(c, "Labels", text, of)))
		if seen = append(seen, of.Collation.Key(operator.Canonical(of, text))); slices.Index(seen, seen[i]) < i {
			c.Invalid("Labels", "has %q more than once", text)
		}
	}
	return "VALUES " + operator.List(tuples), len(tuples)
}

func classification(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	y, p := c.Column("ObservationColumn", in), c.Column("PredictionColumn", in)
	of := labelType(y, p)
	pairs := c.NonEmpty(c.Query("SELECT %s, %s, count(*) FROM %s WHERE %s IS NOT NULL AND %s IS NOT NULL GROUP BY %[4]s, %[5]s",
		operator.Cast(y.SQL, of), operator.Cast(p.SQL, of), in, y, p), in)
	sql, count := labelsOf(c, pairs, of)
	labels := c.Query("%s", sql)
	cells := c.Query("SELECT a.k, b.k, n FROM %s s(y, p, n) LEFT JOIN %s a(k, v) ON y = a.v LEFT JOIN %[2]s b(k, v) ON p = b.v WHERE %s",
		pairs, labels, c.Require("a.k IS NOT NULL AND b.k IS NOT NULL", "InputTable has a label that is not among those given"))
	var counts, classes []string
	for k := 1; k <= count; k++ {
		counts = append(counts, fmt.Sprintf("sum(CASE WHEN y = %d THEN n END) AS class_%[1]d", k))
		classes = append(classes, fmt.Sprintf("coalesce(class_%d, 0)::int8 AS class_%[1]d", k))
	}
	// As in scikit-learn, a ratio of nothing is 0.
	result := c.Query(`
		SELECT (k - 1)::int4 AS seqnum, %s AS prediction, %s AS mapping, %s, coalesce(hits / predicted, 0) AS precision, coalesce(hits / support, 0) AS recall,
			coalesce(2 * hits / (predicted + support), 0) AS f1, coalesce(support, 0)::int8 AS support
		FROM %s l(k, v)
		LEFT JOIN (SELECT p, sum(n)::float8 AS predicted, sum(CASE WHEN y = p THEN n END)::float8 AS hits, %s FROM %s s(y, p, n) GROUP BY p) a ON p = k
		LEFT JOIN (SELECT y, sum(n)::float8 AS support FROM %[6]s s(y, p, n) GROUP BY y) b ON y = k ORDER BY k`,
		c.Text("v"), c.Text("'CLASS_' || k"), operator.List(classes), labels, operator.List(counts), cells)
	if c.HasOut("OutputTable") {
		c.Out("OutputTable", overall(c, result))
	}
	return result
}

// overall returns the averages of a result's last four columns.
func overall(c *operator.Call, result *operator.Table) *operator.Table {
	last := result.Columns[len(result.Columns)-4:]
	weighted := func(score operator.Column) string {
		return fmt.Sprintf("sum(%s * %s) / sum(%[2]s)::float8", score, last[3])
	}
	names, values := []string{"'Accuracy'"}, []string{weighted(last[1])}
	for _, kind := range []string{"Micro", "Macro", "Weighted"} {
		for i, score := range []string{"Precision", "Recall", "F1"} {
			// With one label to a row, every micro average is the accuracy.
			value := map[string]string{"Micro": values[0], "Macro": "avg(" + last[i].SQL + ")", "Weighted": weighted(last[i])}[kind]
			names, values = append(names, operator.Literal(kind+"-"+score)), append(values, value)
		}
	}
	return c.Query("SELECT %s + 1 AS seqnum, %s AS metric, %s AS metricvalue FROM %s",
		operator.Unnest(operator.Places(len(names))), c.Text(operator.Unnest(names)), operator.Unnest(values), result)
}
