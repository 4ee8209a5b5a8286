package prepare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// The columns of a fit. Any others are those of its partitions. The text is exact, so it counts if there is one.
const (
	imputeIndex  = "td_index_simfit"
	imputeTarget = "td_targetcolumn_simfit"
	imputeNumber = "td_num_colval_simfit"
	imputeText   = "td_str_colval_simfit"
	imputeFit    = "TD_SimpleImputeFit"
)

func init() {
	operator.Register(&operator.Function{
		Name: imputeFit, Inputs: []operator.Input{operator.InputTable}, Outputs: outputTable,
		Arguments: []operator.Argument{
			{Name: "ColsForLiterals", Kind: operator.Columns, List: true},
			{Name: "Literals", List: true},
			{Name: "ColsForStats", Kind: operator.Columns, List: true},
			{Name: "Stats", List: true, Choices: "MIN MAX MEAN MEDIAN MODE"},
			{Name: "PartitionColumn", Kind: operator.Columns, List: true},
		},
		Expand: fitImpute,
	}, &operator.Function{
		Name:   "TD_SimpleImputeTransform",
		Inputs: []operator.Input{{Role: "InputTable", Shape: operator.Free}, {Role: "FitTable", Shape: operator.Free}},
		Expand: transform(impute).whole,
	})
}

var imputeStats = map[string]string{
	"MIN": "min(%s)", "MAX": "max(%s)", "MODE": "mode() WITHIN GROUP (ORDER BY %s)",
	"MEAN": "avg(%s::float8)", "MEDIAN": "percentile_cont(0.5) WITHIN GROUP (ORDER BY %s::float8)",
}

func fitImpute(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	for _, pair := range [][2]string{{"ColsForLiterals", "Literals"}, {"ColsForStats", "Stats"}} {
		if c.Has(pair[0]) || c.Has(pair[1]) {
			c.Need(pair[0])
			c.Need(pair[1])
		}
	}
	fixed, measured, groups := c.Columns("ColsForLiterals", in), c.Columns("ColsForStats", in), c.Columns("PartitionColumn", in)
	targets := slices.Concat(fixed, measured)
	if len(targets) == 0 {
		c.Fail("", sqlerr.SyntaxError, "it needs the argument ColsForLiterals or ColsForStats")
	}
	var numbers, texts []string
	add := func(target operator.Column, value string, exact bool) {
		number, text := "NULL", "NULL"
		if target.IsNumeric() {
			number = value
		}
		if exact {
			text = value
		}
		numbers, texts = append(numbers, "("+number+")::float8"), append(texts, "("+text+`)::text COLLATE "C"`)
	}
	for i, literal := range perTarget(c, "Literals", len(fixed)) {
		checkValue(c, "Literals", literal, fixed[i])
		add(fixed[i], operator.Literal(literal), true)
	}
	for i, stat := range perTarget(c, "Stats", len(measured)) {
		exact := stat != "MEAN" && stat != "MEDIAN"
		if slices.Contains(fixed, measured[i]) {
			c.Invalid("ColsForStats", "has column %q, and so has ColsForLiterals", measured[i].Name)
		} else if !exact {
			c.Numeric("ColsForStats", measured[i])
		}
		add(measured[i], fmt.Sprintf(imputeStats[stat], measured[i]), exact)
	}
	fit := c.Query("SELECT %s FROM %s %s HAVING count(*) > 0", operator.List([]string{
		operator.Unnest(operator.Places(len(targets))) + " AS " + imputeIndex, c.Text(operator.Unnest(namesOf(targets))) + " AS " + imputeTarget,
		operator.Unnest(numbers) + " AS " + imputeNumber, operator.Unnest(texts) + " AS " + imputeText,
	}, operator.Items(groups)), in, operator.GroupBy(groups))
	return c.Out("OutputTable", c.NonEmpty(fit, in))
}

func impute(c *operator.Call, in, fit *operator.Table) (ch change) {
	keys := slices.DeleteFunc(slices.Clone(fit.Columns), func(column operator.Column) bool { return strings.HasSuffix(strings.ToLower(column.Name), "_simfit") })
	if len(keys) > 0 {
		return imputeByPartition(c, in, fit, keys)
	}
	rows := readFit(c, fit, imputeFit, imputeTarget+"::text", imputeNumber+"::float8", imputeText+"::text")
	byTarget(c, in, fit, rows, func(target operator.Column, rows [][]types.Value) {
		switch number, text := rows[0][1], rows[0][2]; {
		case len(rows) > 1:
			failRepeated(c, fit, target.Name)
		case !text.IsNull():
			checkValue(c, fit.Role, text.Str(), target)
			ch.set(target, filled(target, operator.Literal(text.Str())))
		case !number.IsNull():
			ch.set(target, filled(c.Numeric(fit.Role, target), operator.Float(number.Float())))
		}
	})
	return ch
}

// filled returns a column with its NULLs replaced by the first of some values that is not NULL.
func filled(target operator.Column, values ...string) string {
	casts := operator.Each(values, func(value string) string { return operator.Cast(value, target.Type) })
	return fmt.Sprintf("coalesce(%s, %s)", target, operator.List(casts))
}

// imputeByPartition joins each row to the values of its partition, which may be too many to read now.
func imputeByPartition(c *operator.Call, in, fit *operator.Table, keys []operator.Column) (ch change) {
	name, number, text := fitColumn(c, fit, imputeFit, imputeTarget), fitColumn(c, fit, imputeFit, imputeNumber), fitColumn(c, fit, imputeFit, imputeText)
	names := c.Query(`SELECT DISTINCT %s::text COLLATE "C" FROM %s`, name, fit)
	names.Role = fit.Role
	items := operator.Each(keys, operator.Column.String)
	byTarget(c, in, fit, c.Read(names), func(target operator.Column, rows [][]types.Value) {
		own := fmt.Sprintf(`FILTER (WHERE %s::text COLLATE "C" = %s)`, name, operator.Literal(rows[0][0].Str()))
		values := []string{target.SQL + "_text"}
		items = append(items, fmt.Sprintf("max(%s) %s AS %s", text, own, values[0]))
		if target.IsNumeric() {
			values = append(values, target.SQL+"_number")
			items = append(items, fmt.Sprintf("max(%s) %s AS %s", number, own, values[1]))
		}
		ch.set(target, filled(target, values...))
	})
	equal := operator.Each(keys, func(key operator.Column) string {
		return fmt.Sprintf("%s IS NOT DISTINCT FROM %s", c.Named(fit.Role, key.Name, in), key)
	})
	ch.joins = fmt.Sprintf("LEFT JOIN (SELECT %s FROM %s %s HAVING %s) fit ON %s", operator.List(items), fit, operator.GroupBy(keys),
		c.Require(fmt.Sprintf("count(*) <= %d", len(ch.targets)), "%s holds more than one fit", fit.Role), strings.Join(equal, " AND "))
	return ch
}
