package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (g *generator) expr(e plan.Expr) function.Operand {
	if g.trino != nil {
		return g.trinoExpr(e)
	}
	switch e := e.(type) {
	case *plan.Column:
		o, ok := g.operands[e]
		if !ok {
			panic(fmt.Sprintf("column %q is read before it is produced", e.Name))
		}
		return o
	case *plan.Const:
		return constant(e)
	case *plan.Call:
		o := function.Emit(g.site(e.Call, e.Args))
		if guard := g.guards[e]; guard != "" {
			o.SQL = "(CASE WHEN " + guard + " THEN " + o.SQL + " END)"
		}
		return o
	case *plan.Form:
		o := g.form(e)
		o.Type, o.Constant, o.Volatile = e.Of, nil, plan.Contains(e, plan.IsVolatile)
		return o
	default:
		return g.subquery(e.(*plan.Subquery))
	}
}

func (g *generator) exprs(exprs []plan.Expr) []function.Operand {
	values := make([]function.Operand, len(exprs))
	for i, e := range exprs {
		values[i] = g.expr(e)
	}
	return values
}

func (g *generator) site(call *function.Call, args []plan.Expr) *function.Site {
	operands := g.exprs
	if plan.Mirrored(call.Func.Name) != "" {
		operands = g.compared
	}
	values := operands(args)
	if call.Func.Name == "=" || call.Func.Name == "<>" {
		values = g.matched(values)
	}
	return &function.Site{Call: call, Args: values, Env: g.env, Callbacks: &g.callbacks}
}

var connectives = map[plan.Op]string{plan.And: " AND ", plan.Or: " OR "}

// condition writes an expression that selects rows. There the engine itself
// skips the terms of AND and OR that cannot change the outcome.
func (g *generator) condition(e plan.Expr) string {
	form, ok := e.(*plan.Form)
	if !ok || connectives[form.Op] == "" {
		return g.expr(e).SQL
	}
	terms := make([]string, len(form.Args))
	for i, arg := range form.Args {
		terms[i] = g.condition(arg)
	}
	return "(" + strings.Join(terms, connectives[form.Op]) + ")"
}

// coalesce puts each later value that can fail in a branch of CASE. The engine computes
// ahead of the rows whatever a query repeats, unless it stands in such a branch.
func coalesce(exprs []plan.Expr, args []function.Operand) string {
	const longestGuard = 200
	values, volatile := sqlOf(args), false
	for i := 1; i < len(values); i++ {
		if volatile = volatile || args[i-1].Volatile; !plan.Contains(exprs[i], plan.CanFail) {
			continue
		}
		guard := "coalesce(" + list(values[:i]) + ") IS NULL"
		if volatile || len(guard) > longestGuard {
			guard = "random() >= 0" // It is true, but cannot be folded away.
		}
		values[i] = "CASE WHEN " + guard + " THEN " + values[i] + " END"
	}
	return "coalesce(" + list(values) + ")"
}

func (g *generator) form(e *plan.Form) function.Operand {
	if e.Op == plan.Case || e.Op == plan.Coalesce {
		defer func(was bool) { g.conditional = was }(g.conditional)
		g.conditional = true
	}
	switch e.Op {
	case plan.Case:
		return g.choice(e.Args)
	case plan.Let:
		return g.let(e)
	case plan.AnyElement:
		return g.anyElement(e)
	case plan.In:
		keys := function.EqualityKeys(g.matched(g.compared(e.Args)), &g.callbacks)
		return function.Operand{SQL: "(" + keys[0] + " IN (" + list(keys[1:]) + "))"}
	}
	args := g.exprs(e.Args)
	sql := sqlOf(args)
	var o function.Operand
	switch e.Op {
	case plan.And, plan.Or:
		o.SQL = g.connect(e.Op, e.Args, args)
	case plan.Not:
		o.SQL = "(NOT " + sql[0] + ")"
	case plan.IsNull:
		o.SQL = "(" + sql[0] + " IS NULL)"
	case plan.Coalesce:
		for i := range args {
			args[i] = function.Narrowed(args[i])
		}
		o = oneOf(args)
		o.SQL = coalesce(e.Args, args)
	case plan.Array:
		o.SQL = cast("["+list(sql)+"]", e.Of)
	}
	return o
}

// connect writes AND or OR as a value. The engine would compute every term for
// every row, so a term that can fail is guarded by those before it.
func (g *generator) connect(op plan.Op, exprs []plan.Expr, terms []function.Operand) string {
	holds := func(exprs []plan.Expr, match func(plan.Expr) bool) bool {
		return slices.ContainsFunc(exprs, func(e plan.Expr) bool { return plan.Contains(e, match) })
	}
	sql := sqlOf(terms)
	whole := "(" + strings.Join(sql, connectives[op]) + ")"
	if !holds(exprs[1:], plan.CanFail) {
		return whole
	}
	decides := "WHEN %s THEN true "
	if op == plan.And {
		decides = "WHEN NOT %s THEN false "
	}
	guards := terms[:len(terms)-1]
	if !slices.ContainsFunc(terms, func(o function.Operand) bool { return len(o.SQL) > maxGuardedTerm }) &&
		!slices.ContainsFunc(guards, func(o function.Operand) bool { return o.Volatile }) {
		var whens strings.Builder
		for _, guard := range guards {
			fmt.Fprintf(&whens, decides, guard.SQL)
		}
		return "(CASE " + whens.String() + "ELSE " + whole + " END)"
	}
	// The first half is named instead of repeated. Halving keeps a long chain shallow.
	half := len(terms) / 2
	first, rest := g.connect(op, exprs[:half], terms[:half]), g.connect(op, exprs[half:], terms[half:])
	guarded := func(guard string) string {
		return "(CASE " + fmt.Sprintf(decides, guard) + "ELSE " + guard + connectives[op] + rest + " END)"
	}
	switch {
	case !holds(exprs[half:], plan.IsSubquery): // A lambda cannot hold one.
		name := g.alias() + "_guard"
		return fmt.Sprintf("invoke(lambda %s: %s, %s)", name, guarded(name), first)
	case len(first) <= maxGuardedTerm && !holds(exprs[:half], plan.IsVolatile):
		return guarded(first)
	}
	return "(" + first + connectives[op] + rest + ")"
}

// maxGuardedTerm is the longest term to repeat. It keeps nested guards from growing exponentially.
const maxGuardedTerm = 4096

func (g *generator) choice(args []plan.Expr) function.Operand {
	var sql strings.Builder
	var results []function.Operand
	defer func(was []string) { g.branch = was }(g.branch)
	for pair := range slices.Chunk(args, 2) {
		test, before := "", len(g.branch)
		if len(pair) == 2 {
			test = g.condition(pair[0])
			sql.WriteString(" WHEN " + test + " THEN ")
		} else {
			sql.WriteString(" ELSE ")
		}
		repeatable := test != "" && len(test) <= maxGuardedTerm && !plan.Contains(pair[0], plan.IsVolatile) && !plan.Contains(pair[0], plan.IsSubquery)
		if repeatable {
			g.branch = append(g.branch, test)
		}
		results = append(results, function.Narrowed(g.expr(pair[len(pair)-1])))
		if repeatable {
			g.branch[before] = "(" + test + " IS NOT TRUE)"
		}
		sql.WriteString(results[len(results)-1].SQL)
	}
	o := oneOf(results)
	o.SQL = "(CASE" + sql.String() + " END)"
	return o
}

func (g *generator) let(e *plan.Form) function.Operand {
	// A lambda cannot hold a subquery, so beside one the value is repeated.
	if plan.Contains(e.Args[1], plan.IsSubquery) {
		return g.expr(plan.Replace(e.Args[1], func(part plan.Expr) plan.Expr {
			if part == plan.Expr(e.Var) {
				return e.Args[0]
			}
			return nil
		}))
	}
	value, name := g.expr(e.Args[0]), columnName(e.Var)
	g.define(e.Var, name, value)
	body := g.expr(e.Args[1])
	body.SQL = fmt.Sprintf("invoke(lambda %s: %s, %s)", name, body.SQL, value.SQL)
	return body
}

func (g *generator) anyElement(e *plan.Form) function.Operand {
	array, name := g.expr(e.Args[0]), columnName(e.Var)
	g.define(e.Var, name, storedOperand(e.Var.Of, nil, 0))
	// A lambda cannot hold a subquery, and would run a volatile call for each element. Those are passed in, beside the array.
	var variables, values []string
	pass := func(value function.Operand) string {
		variables, values = append(variables, g.alias()+"_value"), append(values, value.SQL)
		return variables[len(variables)-1]
	}
	test := plan.Replace(e.Args[1], func(part plan.Expr) plan.Expr {
		if plan.Contains(part, func(x plan.Expr) bool { return x == plan.Expr(e.Var) }) ||
			!plan.Contains(part, plan.IsSubquery) && !plan.Contains(part, plan.IsVolatile) {
			return nil
		}
		value, variable := g.expr(part), &plan.Column{Of: part.Type()}
		g.define(variable, pass(value), value)
		return variable
	})
	if variables != nil {
		array.SQL = pass(array)
	}
	// Each verdict becomes 1 for false, 2 for unknown or 3 for true, and the greatest wins.
	verdicts := fmt.Sprintf("list_transform(%s, lambda %s: coalesce(CAST(%s AS INTEGER) * 2 + 1, 2))", array.SQL, name, g.expr(test).SQL)
	verdict := function.Once([]function.Operand{{SQL: verdicts, Volatile: array.Volatile}}, func(sql []string) string {
		return fmt.Sprintf("(CASE WHEN len(%[1]s) = 0 THEN false ELSE [false, NULL, true][list_max(%[1]s)] END)", sql[0])
	})
	if variables != nil {
		verdict = fmt.Sprintf("invoke(lambda %s: %s, %s)", list(variables), verdict, list(values))
	}
	return function.Operand{SQL: verdict}
}

func (g *generator) measures(measures []*plan.Measure) []function.Operand {
	values := make([]function.Operand, len(measures))
	for i, m := range measures {
		site := g.site(m.Call, m.Args)
		site.Distinct, site.IgnoreNulls = m.Distinct, m.IgnoreNulls
		if m.Call.Func.Kind == function.OrderedSet {
			site.Descending, site.NullsFirst = m.OrderBy[0].Descending, m.OrderBy[0].NullsFirst
		} else {
			site.OrderBy = g.sortKeys(m.OrderBy)
		}
		if m.Filter != nil {
			site.Filter = g.expr(m.Filter).SQL
		}
		if m.Over != nil {
			site.Over = g.over(m.Over)
		}
		values[i] = g.emit(site)
	}
	return values
}

func (g *generator) over(w *plan.Over) string {
	sql := prefixed("PARTITION BY ", list(g.groupKeys(g.exprs(w.PartitionBy)))) + prefixed(" ORDER BY ", g.sortKeys(w.OrderBy))
	if f := w.Frame; f != nil {
		end := g.bound(f.End, f.EndOffset)
		if f.Unit == "range" && f.End == ast.Preceding && isZero(f.EndOffset) {
			end = boundWords[ast.CurrentRow] // The same frame, which the engine otherwise cuts short if the key is constant.
		}
		sql += fmt.Sprintf(" %s BETWEEN %s AND %s%s", f.Unit, g.bound(f.Start, f.StartOffset), end, prefixed(" EXCLUDE ", f.Exclude))
	}
	return "(" + sql + ")"
}

func isZero(offset plan.Expr) bool {
	c, ok := offset.(*plan.Const)
	if ok && c.Of.Is(types.Interval) {
		return c.Value.Interval() == types.Span{} // '1 month -30 days' compares as zero, but moves a date.
	}
	return ok && types.Compare(c.Of, c.Value, types.NewInt(0)) == 0
}

var boundWords = [...]string{
	ast.UnboundedPreceding: "UNBOUNDED PRECEDING", ast.Preceding: " PRECEDING", ast.CurrentRow: "CURRENT ROW",
	ast.Following: " FOLLOWING", ast.UnboundedFollowing: "UNBOUNDED FOLLOWING",
}

func (g *generator) bound(kind ast.BoundKind, offset plan.Expr) string {
	if offset == nil {
		return boundWords[kind]
	}
	return g.expr(offset).SQL + boundWords[kind]
}
