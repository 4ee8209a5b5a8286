package sqlgen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// longestInTrino bounds an expression for Trino, whose forms repeat their operands.
const longestInTrino = 64 << 10

// trino is the state of a generator that writes Trino's SQL. The operators are
// written as for the engine, but for scans and limits. Package offload knows which may be sent.
type trino struct {
	table   func(*plan.Scan) string // Nil while expressions are only tried.
	refusal string                  // The first part that has no form in Trino.
}

func newTrinoGenerator(env *types.Env, fieldName func(schema.FieldID) string, table func(*plan.Scan) string) *generator {
	return &generator{env: env, fieldName: fieldName, operands: map[*plan.Column]function.Operand{}, trino: &trino{table: table}}
}

// ForTrino writes q, of whose operators [NotInTrino] has refused none. The table of a scan
// and its columns are called by table and fieldName. The result is empty if an expression proves too long.
func ForTrino(q *plan.Query, env *types.Env, fieldName func(schema.FieldID) string, table func(*plan.Scan) string) string {
	g := newTrinoGenerator(env, fieldName, table)
	src := g.node(q.Input)
	items := g.columnsSQL(q.Columns)
	for i, c := range q.Columns {
		items[i] = "CAST(" + items[i] + " AS " + function.TrinoType(c.Of) + ")"
	}
	if g.trino.refusal != "" {
		return ""
	}
	return src.query(items)
}

// NotInTrino names a part of n's own expressions that is not known to mean the same in Trino, or else
// returns nothing. It does not look at n's inputs, or into its subqueries.
func NotInTrino(n plan.Node, env *types.Env) string {
	g := newTrinoGenerator(env, nil, nil)
	switch n := n.(type) {
	case *plan.Aggregate:
		g.measures(n.Measures)
	case *plan.Window:
		g.measures(n.Measures)
	default:
		g.exprs(plan.Exprs(n))
	}
	return g.trino.refusal
}

// emit writes a call for the generator's engine.
func (g *generator) emit(site *function.Site) function.Operand {
	if g.trino == nil {
		return function.Emit(site)
	}
	sql := function.EmitTrino(site)
	if sql == "" {
		sql = g.trino.refuse(describeCall(site))
	}
	return function.Operand{SQL: sql, Type: site.Call.Result}
}

// refuse returns SQL to go on with.
func (t *trino) refuse(what string) string {
	t.refusal = cmp.Or(t.refusal, what)
	return "NULL"
}

func describeCall(site *function.Site) string {
	names := make([]string, len(site.Args))
	for i, o := range site.Args {
		names[i] = DescribeType(o.Type)
	}
	if site.Call.Func.Name == function.CastName {
		return "the cast from " + names[0] + " to " + DescribeType(site.Call.Result)
	}
	return "this call of " + site.Call.Func.Name + "(" + list(names) + ")"
}

// DescribeType names a type with what keeps Trino from comparing its values.
func DescribeType(t types.Type) string {
	if t.IsCollated() {
		return t.Name() + " with a collation"
	}
	return t.Name()
}

func (g *generator) trinoExpr(e plan.Expr) function.Operand {
	o := function.Operand{Type: e.Type()}
	switch e := e.(type) {
	case *plan.Column:
		if o.SQL = g.operands[e].SQL; o.SQL == "" { // Its producer is not being tried.
			o.SQL = columnName(e)
		}
	case *plan.Const:
		o.SQL, o.Constant = function.TrinoLiteral(e.Of, e.Value), &e.Value
		if o.SQL == "" && !e.Of.Is(types.Interval) { // A call may take an interval apart. Nothing else gets one: see trinoValues.
			o.SQL = g.trino.refuse("this constant of type " + e.Of.Name())
		}
	case *plan.Call:
		o = g.emit(&function.Site{Call: e.Call, Args: g.exprs(e.Args), Env: g.env})
	case *plan.Form:
		o.SQL = g.trinoForm(e)
	case *plan.Subquery:
		if g.trino.table != nil {
			return g.subquery(e)
		}
		o.SQL = "(" + list(g.trinoValues(e.Args)) + ")"
	}
	if len(o.SQL) > longestInTrino {
		o.SQL = g.trino.refuse("so long an expression")
	}
	return o
}

// trinoValues writes expressions that must have a type in Trino.
func (g *generator) trinoValues(exprs []plan.Expr) []string {
	for _, e := range exprs {
		if function.TrinoType(e.Type()) == "" {
			g.trino.refuse("a value of type " + e.Type().Name())
		}
	}
	return sqlOf(g.exprs(exprs))
}

// trinoForm needs none of the guards that the engine's forms have, as a query that fails in Trino is run again.
func (g *generator) trinoForm(e *plan.Form) string {
	switch e.Op {
	case plan.Array, plan.AnyElement:
		return g.trino.refuse("an array")
	case plan.Let:
		if plan.Contains(e.Args[0], plan.IsSubquery) {
			return g.trino.refuse("a subquery whose value is used more than once")
		}
		g.operands[e.Var] = function.Operand{SQL: g.trinoValues(e.Args[:1])[0]}
		return g.trinoValues(e.Args[1:])[0]
	}
	sql := g.trinoValues(e.Args)
	switch e.Op {
	case plan.Not:
		return "(NOT " + sql[0] + ")"
	case plan.IsNull:
		return "(" + sql[0] + " IS NULL)"
	case plan.In:
		if t := e.Args[0].Type(); !function.TrinoCompares(t) {
			return g.trino.refuse("IN of type " + DescribeType(t))
		}
		return "(" + sql[0] + " IN (" + list(sql[1:]) + "))"
	case plan.Coalesce:
		return "coalesce(" + list(sql) + strings.Repeat(", NULL", max(2-len(sql), 0)) + ")"
	case plan.Case:
		var whens strings.Builder
		for pair := range slices.Chunk(sql[:len(sql)-1], 2) {
			fmt.Fprintf(&whens, "WHEN %s THEN %s ", pair[0], pair[1])
		}
		return "CASE " + cmp.Or(whens.String(), "WHEN false THEN NULL ") + "ELSE " + sql[len(sql)-1] + " END"
	}
	return "(" + strings.Join(sql, connectives[e.Op]) + ")"
}

func (g *generator) trinoScan(n *plan.Scan) source {
	alias := g.alias()
	values := make([]function.Operand, len(n.Columns))
	for i, c := range n.Columns {
		g.define(c, alias+"."+g.fieldName(n.Fields[i]), function.Operand{})
		if values[i] = g.operands[c]; c.Of.Is(types.Int2) { // Iceberg has no such type.
			values[i].SQL = "CAST(" + values[i].SQL + " AS SMALLINT)"
		}
	}
	src := source{from: g.trino.table(n) + " AS " + alias}
	if slices.ContainsFunc(n.Columns, func(c *plan.Column) bool { return c.Of.Is(types.Int2) }) {
		return g.derive(src, n.Columns, values)
	}
	return src
}

// trinoLimits writes a limit and an offset that are constants, of which NULL is as none.
func trinoLimits(n *plan.Sort) string {
	number := func(e plan.Expr) string {
		if c, ok := e.(*plan.Const); ok && !c.Value.IsNull() {
			return strconv.FormatInt(c.Value.Int(), 10)
		}
		return ""
	}
	return prefixed(" OFFSET ", number(n.Offset)) + prefixed(" LIMIT ", number(n.Limit))
}
