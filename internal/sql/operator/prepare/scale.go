package prepare

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

const (
	scaleStat = "td_stattype_sclfit"
	scaleFit  = "TD_ScaleFit"
)

func init() {
	operator.Register(&operator.Function{
		Name: scaleFit, Inputs: []operator.Input{operator.InputTable}, Outputs: outputTable,
		Arguments: []operator.Argument{
			{Name: "TargetColumns", Kind: operator.Columns, List: true, Required: true},
			{Name: "ScaleMethod", List: true, Required: true},
			{Name: "MissValue", Choices: "KEEP ZERO LOCATION", Default: "KEEP"},
			{Name: "GlobalScale", Kind: operator.Bool, Default: "false"},
			{Name: "Multiplier", Kind: operator.Number, List: true, Default: "1"},
			{Name: "Intercept", List: true, Default: "0"},
			{Name: "IgnoreInvalidLocationScale", Kind: operator.Bool, Default: "true"},
		},
		Lacks:  "AttributeNameColumn AttributeValueColumn TargetAttributes PartitionColumns UnusedAttributes ParameterTable AttributeTable",
		Expand: fitScale,
	}, transform(scale).declare("TD_ScaleTransform", "AttributeNameColumn AttributeValueColumn"))
}

// method is a location and a scale, as SQL over a column's statistics.
type method struct{ location, scale string }

var (
	methodNames = strings.Fields("MEAN SUM USTD STD RANGE MIDRANGE MAXABS RESCALE")
	methods     = map[string]method{
		"MEAN":     {"mean", "1"},
		"SUM":      {"0", "total"},
		"USTD":     {"mean", "sqrt(squares / nullif(n - 1, 0))"},
		"STD":      {"mean", "sqrt(squares / nullif(n, 0))"},
		"RANGE":    {"low", "high - low"},
		"MIDRANGE": {"(high + low) / 2", "(high - low) / 2"},
		"MAXABS":   {"0", "greatest(abs(low), abs(high))"},
	}
	rescale = regexp.MustCompile(`(?i)^RESCALE\(\{?(?:lb=([^,)}]+),?)?(?:ub=([^,)}]+))?\}?\)$`)
)

func methodOf(c *operator.Call, text string) method {
	bounds := rescale.FindStringSubmatch(strings.ReplaceAll(text, " ", ""))
	if bounds == nil || bounds[1]+bounds[2] == "" {
		name, _, _ := strings.Cut(text, "(")
		if c.Choice("ScaleMethod", name, methodNames) == "RESCALE" {
			c.Invalid("ScaleMethod", "must give RESCALE a bound or two, as in RESCALE(lb=-1, ub=1)")
		}
		return methods[c.Choice("ScaleMethod", text, methodNames)]
	} else if bounds[1] == "" {
		return method{"high - " + operator.Float(number(c, "ScaleMethod", bounds[2])), "1"}
	}
	lower := number(c, "ScaleMethod", bounds[1])
	if bounds[2] == "" {
		return method{"low - " + operator.Float(lower), "1"}
	}
	width := number(c, "ScaleMethod", bounds[2]) - lower
	if width <= 0 {
		c.Invalid("ScaleMethod", "must have lb less than ub")
	}
	spread := "coalesce(nullif(high - low, 0), 1) / " + operator.Float(width)
	return method{"low - " + operator.Float(lower) + " * " + spread, spread}
}

func number(c *operator.Call, argument, text string) float64 {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		c.Invalid(argument, "has %q where a number should be", text)
	}
	return x
}

// interceptOf returns a number, or the scaled value of a statistic, perhaps negated.
func interceptOf(c *operator.Call, text string) string {
	name, negated := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "-")
	stat, named := map[string]string{"min": "low", "mean": "mean", "max": "high"}[name]
	if !named {
		return operator.Float(number(c, "Intercept", text))
	} else if negated {
		return "(location - " + stat + ") / scale"
	}
	return "(" + stat + " - location) / scale"
}

func fitScale(c *operator.Call) *operator.Table {
	in := c.Input("InputTable")
	targets := c.Numbers("TargetColumns", in)
	pick := func(argument string, sql func(string) string) string {
		return operator.Pick("k", operator.Each(perTarget(c, argument, len(targets)), sql)) + "::float8"
	}
	location := pick("ScaleMethod", func(text string) string { return methodOf(c, text).location })
	spread := pick("ScaleMethod", func(text string) string { return methodOf(c, text).scale })
	names := strings.Fields("min max sum count null avg")
	values := strings.Fields("low high total n missing mean")
	squares := "NULL::float8"
	if strings.Contains(spread, "squares") {
		squares = "CASE WHEN min($) = max($) THEN 0 ELSE var_pop($) * count($) END"
		names, values = append(names, "variance", "ustd", "std"), append(values, "squares / nullif(n - 1, 0)", methods["USTD"].scale, methods["STD"].scale)
	}
	names = append(names, "multiplier", "intercept", "location", "scale", "globalscale_"+c.String("GlobalScale"), "missvalue_"+c.String("MissValue"))
	values = append(values, pick("Multiplier", func(text string) string { return operator.Float(number(c, "Multiplier", text)) }),
		pick("Intercept", func(text string) string { return interceptOf(c, text) }), "location", "scale", "NULL", "NULL")

	// Each of these has a row for each target.
	rows := fmt.Sprintf("(SELECT %s, %s FROM %s HAVING %s) s(k, low, high, total, n, missing, mean, squares)", operator.Unnest(operator.Places(len(targets))),
		operator.List(operator.Each([]string{"min($)", "max($)", "sum($)", "count($)", "count(*) - count($)", "avg($)", squares}, func(stat string) string {
			return operator.Unnest(operator.Each(targets, func(t operator.Column) string { return "(" + strings.ReplaceAll(stat, "$", t.Float()) + ")::float8" }))
		})), in, c.RequireRows("count(*)", in))
	if c.Bool("GlobalScale") {
		rows = `(SELECT k, min(low) OVER (), max(high) OVER (), sum(total) OVER (), sum(n) OVER (), sum(missing) OVER (), overall,
				CASE WHEN min(low) OVER () = max(high) OVER () THEN 0 ELSE sum(squares + n * (mean - overall) * (mean - overall)) OVER () END
			FROM (SELECT *, sum(total) OVER () / nullif(sum(n) OVER (), 0) AS overall FROM ` + rows + ") s) s(k, low, high, total, n, missing, mean, squares)"
	}
	valid := "true"
	if !c.Bool("IgnoreInvalidLocationScale") {
		valid = c.Require(fmt.Sprintf("coalesce(%s <> 0, false)", spread), "one of TargetColumns has a scale of 0, or no values")
	}
	rows = fmt.Sprintf("(SELECT *, coalesce(%s, 0) AS location, coalesce(nullif(%s, 0), 1) AS scale FROM %s WHERE %s) s", location, spread, rows, valid)

	items := []string{c.Text("name") + " AS " + scaleStat}
	for k, t := range targets {
		items = append(items, t.As(fmt.Sprintf("max(CASE WHEN k = %d THEN value END)", k)))
	}
	return c.Out("OutputTable", c.Query("SELECT %s FROM (SELECT k, %s, %s, %s FROM %s) s(k, place, name, value) GROUP BY place, name ORDER BY place",
		operator.List(items), operator.Unnest(operator.Places(len(names))), operator.Unnest(operator.Each(names, operator.Literal)), operator.Unnest(values), rows))
}

func scale(c *operator.Call, in, fit *operator.Table) (ch change) {
	targets := operator.Without(fit.Columns, fitColumn(c, fit, scaleFit, scaleStat))
	columns := []string{scaleStat + "::text"}
	for _, t := range targets {
		columns = append(columns, c.Numeric(fit.Role, t).Name+"::float8")
	}
	stats := map[string][]types.Value{}
	for _, row := range readFit(c, fit, scaleFit, columns...) {
		name := strings.ToLower(row[0].Str())
		if stats[name] != nil {
			failRepeated(c, fit, name)
		}
		stats[name] = row[1:]
	}
	for i, t := range targets {
		stat := func(name string) string {
			if stats[name] == nil || stats[name][i].IsNull() || name == "scale" && stats[name][i].Float() == 0 {
				c.Fail(fit.Role, sqlerr.DataException, "%s has no %s for column %q", fit.Role, name, t.Name)
			}
			return operator.Float(stats[name][i].Float())
		}
		target := c.Numeric(fit.Role, c.Named(fit.Role, t.Name, in))
		x := target.Float()
		if stats["missvalue_zero"] != nil {
			x = "coalesce(" + x + ", 0)"
		} else if stats["missvalue_location"] != nil {
			x = "coalesce(" + x + ", " + stat("location") + ")"
		}
		x = fmt.Sprintf("((%s - %s) / %s)", x, stat("location"), stat("scale"))
		if stat("multiplier") != operator.Float(1) || stat("intercept") != operator.Float(0) {
			x = fmt.Sprintf("%s + %s * %s", stat("intercept"), stat("multiplier"), x)
		}
		ch.set(target, x)
	}
	return ch
}
