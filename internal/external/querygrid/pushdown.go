package querygrid

import (
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/external/source"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxArguments is within what both protocols can number.
const maxArguments = 30_000

var operators = map[schema.Comparison]string{
	schema.In: "=", schema.Less: "<", schema.LessOrEqual: "<=", schema.Greater: ">", schema.GreaterOrEqual: ">=",
}

// pushdown writes the remote query of one scan.
//
// A condition is sent whole and with exactly its meaning, or else stays behind, with at most a
// narrowing in its place. So NOT and OR are as safe as AND, and a limit is right whenever none has stayed.
type pushdown struct {
	statement
	product product
	table   *description
	scan    *source.Scan
}

func remoteQuery(d product, t *description, scan *source.Scan, columns []*column) *statement {
	p := &pushdown{product: d, table: t, scan: scan}
	var tests []string
	send := func(write func(plan.Expr) string, condition plan.Expr) bool {
		before := len(p.args)
		if test := write(condition); test != "" && len(p.args) <= maxArguments {
			tests = append(tests, test)
			return true
		}
		p.args = p.args[:before]
		return false
	}
	whole := true
	for _, condition := range scan.Conditions {
		if !send(p.condition, condition) {
			whole = false
			send(p.narrowing, condition)
		}
	}
	if p.sql = "SELECT 1 FROM " + t.name; len(columns) > 0 {
		p.sql = "SELECT " + listOf(columns) + " FROM " + t.name
	}
	if tests != nil {
		p.sql += " WHERE " + strings.Join(tests, " AND ")
	}
	if scan.Limit >= 0 && whole {
		p.sql += " LIMIT " + strconv.FormatInt(scan.Limit, 10)
	}
	return &p.statement
}

// condition returns SQL that binds at least as tightly as AND, or "".
func (p *pushdown) condition(e plan.Expr) string {
	args := plan.Args(e)
	switch e := e.(type) {
	case *plan.Column:
		return p.test(&plan.Form{Op: plan.In, Args: []plan.Expr{e, &plan.Const{Of: e.Of, Value: types.NewBool(true)}}}, "")
	case *plan.Call:
		switch e.Func.Name {
		case "<>":
			return negated(p.test(asEquality(args), ""))
		case "~~":
			return p.like(args)
		case "!~~":
			return negated(p.like(args))
		}
	case *plan.Form:
		switch e.Op {
		case plan.Not:
			return negated(p.condition(args[0]))
		case plan.And:
			return p.joined(args, " AND ")
		case plan.Or:
			return p.joined(args, " OR ")
		}
	}
	return p.test(e, "")
}

func asEquality(args []plan.Expr) plan.Expr {
	if _, constantFirst := args[0].(*plan.Const); constantFirst {
		args = []plan.Expr{args[1], args[0]}
	}
	return &plan.Form{Op: plan.In, Args: args}
}

// like leaves char behind, whose padding a pattern sees, and a pattern with an escape, which may be malformed.
func (p *pushdown) like(args []plan.Expr) string {
	pattern, constant := args[1].(*plan.Const)
	if len(args) != 2 || !constant || strings.Contains(pattern.Value.Str(), `\`) || !args[0].Type().Is(types.Text) && !args[0].Type().Is(types.Varchar) {
		return ""
	}
	return p.test(asEquality(args), "LIKE")
}

func negated(test string) string {
	if test == "" {
		return ""
	}
	return "NOT (" + test + ")"
}

func (p *pushdown) joined(conditions []plan.Expr, word string) string {
	tests := make([]string, len(conditions))
	for i, e := range conditions {
		if tests[i] = p.condition(e); tests[i] == "" {
			return ""
		}
	}
	return "(" + strings.Join(tests, word) + ")"
}

// test translates the comparison of a column with constants. An operator that is given replaces the comparison's own.
func (p *pushdown) test(e plan.Expr, operator string) string {
	predicate, ok := planner.AsPredicate(p.scan.Scan, plan.Replace(e, withoutTextCast))
	if !ok {
		return ""
	}
	c := p.table.columns[predicate.Column-1]
	switch {
	case c.refused:
		return ""
	case predicate.Comparison == schema.IsNull:
		return c.quoted + " IS NULL"
	case predicate.Comparison == schema.IsNotNull:
		return c.quoted + " IS NOT NULL"
	case c.opaque || len(predicate.Values) == 0:
		return ""
	case operator == "":
		operator = operators[predicate.Comparison]
	}
	return p.product.compare(&p.statement, c, operator, predicate.Values)
}

// withoutTextCast looks through the cast of a varchar to text, which changes no value.
func withoutTextCast(e plan.Expr) plan.Expr {
	unlimited := e.Type() == types.Of(types.Text) || e.Type() == types.Of(types.Varchar)
	if inner := plan.CastFrom(e); inner != nil && unlimited && inner.Type().Is(types.Varchar) {
		return inner
	}
	return nil
}

// comparison spells a test, and is empty if some value cannot be bound.
func comparison(subject, operator string, values []types.Value, bind func(types.Value) (string, error)) string {
	markers := make([]string, len(values))
	for i, v := range values {
		var err error
		if markers[i], err = bind(v); err != nil {
			return ""
		}
	}
	if len(markers) > 1 {
		return subject + " IN (" + strings.Join(markers, ", ") + ")"
	}
	return subject + " " + operator + " " + markers[0]
}

func quoteAll(d product, name []string) string {
	parts := make([]string, len(name))
	for i, part := range name {
		parts[i] = d.quote(part)
	}
	return strings.Join(parts, ".")
}

func listOf(columns []*column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.quoted
	}
	return strings.Join(names, ", ")
}
