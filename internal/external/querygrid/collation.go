package querygrid

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// narrowing returns a test that each row passes which meets an equality under a collation, or "". Servers
// differ in the letters that they fold, so other rows may pass too, and only strings in ASCII are sought.
func (p *pushdown) narrowing(condition plan.Expr) string {
	test, ok := planner.AsKeyTest(p.scan.Scan, condition)
	if !ok || test.Comparison != schema.In || !isASCII(test.Values) {
		return ""
	}
	c := p.table.columns[test.Column-1]
	if c.refused || c.opaque {
		return ""
	}
	key := "RTRIM(" + p.product.plainText(c) + ")"
	if test.Collation == types.CaseBlind {
		key = "UPPER(" + key + ")"
	}
	unpadded := *c
	unpadded.Type = types.Of(types.Text)
	return comparison(key, "=", test.Values, func(v types.Value) (string, error) { return p.product.bind(&p.statement, &unpadded, v) })
}

func (postgres) plainText(c *column) string { return c.quoted + ` COLLATE pg_catalog."C"` }

func (mysql) plainText(c *column) string { return "CONVERT(" + c.quoted + " USING utf8mb4)" }
