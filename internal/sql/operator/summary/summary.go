// Package summary declares the functions that describe a table's columns.
package summary

import (
	"fmt"

	"github.com/tarn-db/tarn/internal/sql/operator"
)

var targetColumns = operator.Argument{Name: "TargetColumns", Kind: operator.Columns, List: true, Required: true}

func init() {
	operator.Register(&operator.Function{
		Name: "TD_ColumnSummary", Inputs: []operator.Input{operator.InputTable}, Arguments: []operator.Argument{targetColumns},
		Expand: columnSummary,
	})
}

func columnSummary(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	targets := c.Columns("TargetColumns", in)
	each := func(sql func(operator.Column) string) string { return operator.Unnest(operator.Each(targets, sql)) }
	counted := func(applies func(operator.Column) bool, condition string) string {
		return each(func(t operator.Column) string {
			if !applies(t) {
				return "NULL::int8"
			}
			return "count(*) FILTER (" + fmt.Sprintf(condition, t) + ")"
		})
	}
	isText, isNumber := func(t operator.Column) bool { return t.Type.IsString() }, operator.Column.IsNumeric
	return c.Query(`
		SELECT %s AS columnname, %s AS datatype, known AS nonnullcount, total - known AS nullcount, blank AS blankcount, zero AS zerocount,
			positive AS positivecount, negative AS negativecount,
			100 * (total - known)::float8 / total AS nullpercentage, 100 * known::float8 / total AS nonnullpercentage
		FROM (SELECT count(*), %s, %s, %s, %s, %s, %s, %s FROM %s HAVING %s) s(total, name, type, known, blank, zero, positive, negative)`,
		c.Text("name"), c.Text("type"),
		each(func(t operator.Column) string { return operator.Literal(t.Name) }),
		each(func(t operator.Column) string { return operator.Literal(t.Type.String()) }),
		each(func(t operator.Column) string { return "count(" + t.SQL + ")" }),
		counted(isText, "WHERE rtrim(%s) = ''"), counted(isNumber, "WHERE %s = 0"), counted(isNumber, "WHERE %s > 0"), counted(isNumber, "WHERE %s < 0"),
		in, c.RequireRows("count(*)", in))
}
