package prepare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// A fit has a row for each category of each target. One whose category is NULL stands for all other values.
const (
	oneHotFit  = "TD_OneHotEncodingFit"
	ordinalFit = "TD_OrdinalEncodingFit"
	// maxIndicators is about as many columns as a table can have.
	maxIndicators = 1500
)

var (
	encoderInputs = []operator.Input{operator.InputTable, {Role: "CategoryTable", Shape: operator.Dimension, Optional: true}}
	isInputDense  = operator.Argument{Name: "IsInputDense", Kind: operator.Bool, Default: "true"}
	encoderNames  = []operator.Argument{
		{Name: "TargetColumn", Formerly: "TargetColumns", Kind: operator.Columns, List: true, Required: true},
		{Name: "TargetColumnNames", Kind: operator.Columns},
		{Name: "CategoriesColumn", Kind: operator.Columns},
	}
	wholeNumber = operator.Between(-1e9, 1e9)
)

func init() {
	operator.Register(&operator.Function{
		Name: oneHotFit, Inputs: encoderInputs, Outputs: outputTable,
		Arguments: append([]operator.Argument{
			isInputDense,
			{Name: "Approach", Choices: "LIST AUTO", Default: "LIST"},
			{Name: "CategoricalValues", List: true},
			{Name: "CategoryCounts", Kind: operator.Integer, List: true, Range: operator.Between(1, maxIndicators)},
			{Name: "OtherColumnName", List: true, Default: "other"},
		}, encoderNames...),
		Lacks:  "AttributeColumn ValueColumn TargetAttributes OtherAttributeNames OtherAttributesNames",
		Expand: fitOneHot,
	}, &operator.Function{
		Name: "TD_OneHotEncodingTransform", Inputs: []operator.Input{operator.InputTable, fitTable}, Arguments: []operator.Argument{isInputDense},
		Expand: func(c *operator.Call) *operator.Table {
			needDense(c)
			return transform(oneHot).whole(c)
		},
	}, &operator.Function{
		Name: ordinalFit, Inputs: encoderInputs, Outputs: outputTable,
		Arguments: append([]operator.Argument{
			{Name: "Approach", Choices: "LIST AUTO", Default: "AUTO"},
			{Name: "Categories", List: true},
			{Name: "OrdinalValues", Kind: operator.Integer, List: true, Range: wholeNumber},
			{Name: "OrdinalValuesColumn", Kind: operator.Columns},
			{Name: "StartValue", Kind: operator.Integer, List: true, Range: wholeNumber, Default: "0"},
			{Name: "DefaultValue", Kind: operator.Integer, List: true, Range: wholeNumber},
		}, encoderNames...),
		Expand: fitOrdinal,
	}, transform(ordinal).declare("TD_OrdinalEncodingTransform", ""))
}

func needDense(c *operator.Call) {
	if !c.Bool("IsInputDense") {
		c.Refuse("IsInputDense", "sparse input")
	}
}

// categories returns an entry of FROM whose columns are k, the place of a target; place, that of a category among the target's; the
// category; and given, its value in CategoryTable. With Approach AUTO it keeps only the most frequent, if it is told how many.
func categories(c *operator.Call, in *operator.Table, targets []operator.Column, list string, most []string) string {
	const columns = "s(k, place, category, given)"
	var parts []string
	table := c.Input("CategoryTable")
	switch {
	case c.String("Approach") == "AUTO":
		forbid(c, "Approach('AUTO')", list, "CategoryTable", "TargetColumnNames", "CategoriesColumn", "OrdinalValues", "OrdinalValuesColumn")
		for k, t := range targets {
			limit := ""
			if most != nil {
				limit = "ORDER BY count(*) DESC, 1 LIMIT " + most[k]
			}
			parts = append(parts, fmt.Sprintf(`SELECT %d, row_number() OVER (ORDER BY v) - 1, v::text COLLATE "C", NULL::int4
				FROM (SELECT %s AS v FROM %s WHERE %[2]s IS NOT NULL GROUP BY 1 %[4]s) s`, k, t, in, limit))
		}
	case table != nil:
		forbid(c, "CategoryTable", list, "OrdinalValues")
		name, category, given := c.Textual("TargetColumnNames", c.Column("TargetColumnNames", table)), c.Column("CategoriesColumn", table), "NULL"
		if c.Has("OrdinalValuesColumn") {
			given = c.Numeric("OrdinalValuesColumn", c.Column("OrdinalValuesColumn", table)).SQL
		}
		for k, t := range targets {
			parts = append(parts, fmt.Sprintf(`SELECT %d, row_number() OVER (ORDER BY %s) - 1, %[2]s::text COLLATE "C", %s::int4
				FROM %s WHERE lower(%s) = lower(%s) AND %[2]s IS NOT NULL`, k, category, given, table, name, operator.Literal(t.Name)))
		}
		in = table
	default:
		c.Need(list)
		forbid(c, list, "TargetColumnNames", "CategoriesColumn", "OrdinalValuesColumn")
		if len(targets) > 1 {
			c.Invalid(list, "serves one column; give the categories of several in a CategoryTable")
		}
		values, seen := c.Strings("OrdinalValues"), map[string]bool{}
		if c.Has("OrdinalValues") && len(values) != len(c.Strings(list)) {
			c.Invalid("OrdinalValues", "has %d values for %d categories", len(values), len(c.Strings(list)))
		}
		for place, category := range c.Strings(list) {
			given, key := "NULL", categoryKey(c, list, category, targets[0])
			if seen[key] {
				c.Invalid(list, "has %q more than once", category)
			} else if seen[key] = true; len(values) > 0 {
				given = values[place]
			}
			parts = append(parts, fmt.Sprintf("(0, %d, %s, (%s)::int4)", place, operator.Literal(category), given))
		}
		return "(VALUES " + operator.List(parts) + ") " + columns
	}
	return c.NonEmpty(c.Query("%s", strings.Join(parts, " UNION ALL ")), in).SQL + " " + columns
}

// categoryKey returns what is the same for the categories that a column takes as equal.
func categoryKey(c *operator.Call, by, category string, target operator.Column) string {
	if target.Type.Is(types.Char) {
		return target.Type.Collation.Key(strings.TrimRight(category, " "))
	} else if target.Type.IsString() {
		return target.Type.Collation.Key(category)
	}
	checkValue(c, by, category, target)
	return operator.Canonical(target.Type, category)
}

// known returns the rows of a fit that have a category, which is their third column, and the row for all others if there is one.
func known(c *operator.Call, fit *operator.Table, target operator.Column, rows [][]types.Value) (listed [][]types.Value, other []types.Value) {
	seen := map[string]bool{}
	for _, row := range rows {
		if row[2].IsNull() {
			if other != nil {
				failRepeated(c, fit, target.Name)
			}
			other = row
			continue
		}
		key := categoryKey(c, fit.Role, row[2].Str(), target)
		if seen[key] {
			failRepeated(c, fit, row[2].Str())
		}
		seen[key], listed = true, append(listed, row)
	}
	return listed, other
}

func fitOneHot(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	targets := c.Columns("TargetColumn", in)
	if needDense(c); c.String("Approach") == "AUTO" {
		c.Need("CategoryCounts")
	} else {
		forbid(c, "Approach('LIST')", "CategoryCounts")
	}
	name := operator.Pick("k", namesOf(targets))
	return c.Out("OutputTable", c.Query(`
		SELECT %s AS td_targetcolumn_ohefit, place::int4 AS td_index_ohefit, category AS td_category_ohefit, %s AS td_columnname_ohefit
		FROM (SELECT k, place, category, place::text FROM %s UNION ALL SELECT %s, NULL, NULL, %s) s(k, place, category, suffix) ORDER BY k, place`,
		c.Text(name), c.Text(name+" || '_' || suffix"), categories(c, in, targets, "CategoricalValues", perTarget(c, "CategoryCounts", len(targets))),
		operator.Unnest(operator.Places(len(targets))), operator.Unnest(operator.Each(perTarget(c, "OtherColumnName", len(targets)), operator.Literal))))
}

func oneHot(c *operator.Call, in, fit *operator.Table) (ch change) {
	rows := readFit(c, fit, oneHotFit, "td_targetcolumn_ohefit::text", "td_index_ohefit::int4", "td_category_ohefit::text", "td_columnname_ohefit::text")
	if len(rows) > maxIndicators+1 {
		c.Fail(fit.Role, sqlerr.TooManyColumns, "%s has more than %d categories", fit.Role, maxIndicators)
	}
	add := func(row []types.Value, condition string, then, otherwise int) {
		name := row[3].Str()
		if name == "" || len(name) > types.MaxNameBytes {
			c.Fail(fit.Role, sqlerr.InvalidName, "%s names a column %q, but a name has from 1 to %d bytes", fit.Role, name, types.MaxNameBytes)
		}
		ch.added = append(ch.added, fmt.Sprintf("CASE WHEN %s THEN %d ELSE %d END AS %s", condition, then, otherwise, operator.Name(name)))
	}
	byTarget(c, in, fit, rows, func(target operator.Column, rows [][]types.Value) {
		listed, other := known(c, fit, target, rows)
		all := []string{"NULL"}
		for _, row := range listed {
			all = append(all, operator.Literal(row[2].Str()))
			add(row, target.SQL+" = "+all[len(all)-1], 1, 0)
		}
		if other != nil {
			add(other, fmt.Sprintf("%s IN (%s)", target, operator.List(all[min(1, len(listed)):])), 0, 1)
		}
	})
	return ch
}

func fitOrdinal(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	targets := c.Columns("TargetColumn", in)
	if c.Has("OrdinalValues") || c.Has("OrdinalValuesColumn") {
		forbid(c, "values for the categories", "StartValue")
	}
	rows := fmt.Sprintf("SELECT k, category, coalesce(given, %s + place) FROM %s",
		operator.Pick("k", perTarget(c, "StartValue", len(targets))), categories(c, in, targets, "Categories", nil))
	if c.Has("DefaultValue") {
		rows += fmt.Sprintf(" UNION ALL SELECT %s, NULL, %s", operator.Unnest(operator.Places(len(targets))), operator.Unnest(perTarget(c, "DefaultValue", len(targets))))
	}
	return c.Out("OutputTable", c.Query(`SELECT %s AS td_columnname_ordfit, category AS td_category_ordfit, value::int4 AS td_value_ordfit, k AS td_index_ordfit
		FROM (%s) s(k, category, value) ORDER BY k, category IS NULL, value`, c.Text(operator.Pick("k", namesOf(targets))), rows))
}

func ordinal(c *operator.Call, in, fit *operator.Table) (ch change) {
	rows := readFit(c, fit, ordinalFit, "td_columnname_ordfit::text", "td_value_ordfit::int4", "td_category_ordfit::text")
	if slices.ContainsFunc(rows, func(row []types.Value) bool { return row[1].IsNull() }) {
		c.Fail(fit.Role, sqlerr.DataException, "%s has a category without a value", fit.Role)
	}
	byTarget(c, in, fit, rows, func(target operator.Column, rows [][]types.Value) {
		listed, other := known(c, fit, target, rows)
		tuples := []string{"(NULL::text, NULL::int4)"}
		for _, row := range listed {
			tuples = append(tuples, fmt.Sprintf("(%s, %d)", operator.Literal(row[2].Str()), row[1].Int()))
		}
		alias, of := target.SQL+"_codes", target.Type
		of.Length, of.Uppercase = 0, false // A category is not cut to fit.
		if of.Is(types.Char) {
			of = types.Of(types.Text).Collated(max(of.Collation, types.PadSpace))
		}
		ch.joins += fmt.Sprintf(" LEFT JOIN (VALUES %s) %s(category, code) ON %s = %s", operator.List(tuples), alias, target, operator.Cast(alias+".category", of))
		if code := alias + ".code"; other != nil {
			ch.set(target, fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN coalesce(%s, %d) END", target, code, other[1].Int()))
		} else {
			ch.set(target, fmt.Sprintf("CASE WHEN %s THEN %s END", c.Require(fmt.Sprintf("%s IS NULL OR %s IS NOT NULL", target, code),
				"column %q has a value that is not in %s, which has no DefaultValue", target.Name, fit.Role), code))
		}
	})
	return ch
}
