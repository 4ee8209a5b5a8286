package prepare

import (
	"fmt"
	"math"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/operator"
)

func init() {
	share := &operator.Range{Min: 0, Max: 1, Open: true}
	operator.Register(&operator.Function{
		Name: "TD_TrainTestSplit", Inputs: []operator.Input{operator.InputTable},
		Arguments: []operator.Argument{
			{Name: "IDColumn", Kind: operator.Columns},
			{Name: "TrainSize", Kind: operator.Number, Range: share, Default: "0.75"},
			{Name: "TestSize", Kind: operator.Number, Range: share, Default: "0.25"},
			{Name: "Seed", Kind: operator.Integer, Range: operator.AtLeast(0)},
			{Name: "StratifyColumn", Kind: operator.Columns},
		},
		Expand: split,
	})
}

// split gives each row a lot, and those with the lowest of each stratum to the test. With a seed, the lot depends on
// nothing but the row's id, so it is the same on any node.
func split(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	test := c.Float("TestSize")
	if c.Has("TrainSize") && !c.Has("TestSize") {
		test = 1 - c.Float("TrainSize")
	} else if c.Has("TrainSize") && math.Abs(c.Float("TrainSize")+test-1) > 1e-9 {
		c.Invalid("TrainSize", "and TestSize must add up to 1")
	}
	lot, stratum := "random()", "0"
	if c.Has("Seed") || c.Has("IDColumn") {
		if id := c.Column("IDColumn", in); c.Has("Seed") {
			lot = fmt.Sprintf(`%s('%d ' || coalesce(%s::text COLLATE "C", ''))`, operator.Name(function.Lot), c.Int("Seed"), id)
		}
	}
	if c.Has("StratifyColumn") {
		stratum = c.Column("StratifyColumn", in).SQL
	}
	rows := c.Query("SELECT %s AS lot, %s AS stratum, %s FROM %s", lot, stratum, operator.List(operator.Items(in.Columns)), in)
	lot, stratum = rows.Columns[0].SQL, rows.Columns[1].SQL
	// The test has its share of all rows, rounded up. What rounding down leaves goes to the strata that lost most by it.
	quotas := c.NonEmpty(c.Query(`
		SELECT stratum, floor(due) + (row_number() OVER (ORDER BY floor(due) - due, stratum) <= wanted - sum(floor(due)) OVER ())::int4
		FROM (SELECT *, n * wanted / total AS due
			FROM (SELECT *, ceil(total * %s - 1e-7) AS wanted
				FROM (SELECT %s, count(*)::float8, sum(count(*)) OVER ()::float8 FROM %s GROUP BY 1) s(stratum, n, total)) s) s`,
		operator.Float(test), stratum, rows), in)
	return c.Query(`
		SELECT CASE WHEN %[1]s <= bar THEN 0 ELSE 1 END::int2 AS td_istrainrow, %[2]s
		FROM %[3]s LEFT JOIN (
			SELECT q.stratum, lot AS bar FROM %[4]s q(stratum, quota)
			JOIN (SELECT %[5]s, %[1]s, row_number() OVER (PARTITION BY %[5]s ORDER BY %[1]s) FROM %[3]s) r(stratum, lot, place)
			ON q.stratum IS NOT DISTINCT FROM r.stratum AND place = quota::int8) bars ON stratum IS NOT DISTINCT FROM %[5]s`,
		lot, operator.List(operator.Items(rows.Columns[2:])), rows, quotas, stratum)
}
