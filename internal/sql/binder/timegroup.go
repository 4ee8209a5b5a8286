package binder

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/operator"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxGap bounds the buckets that FILL makes up between two that have rows.
const maxGap = 10_000_000

// buckets is a SELECT's GROUP BY TIME. Its methods take nil for a SELECT that has none.
//
// Rows are grouped by the start of their bucket. Its number and its period are computed from that for each group.
type buckets struct {
	*Binder
	written               *ast.TimeGrouping
	filtered              bool // The SELECT has WHERE.
	timecode              plan.Expr
	start, number, period *plan.Column
	// known are what formulas can name. Times are of the type in which buckets are counted: a calendar's have no zone.
	known         []field
	clock         types.Type
	lower, higher plan.Expr // The bounds that WHERE sets; either may be nil.
}

// startBuckets adds the columns of the buckets to a scope.
func (b *Binder) startBuckets(sel *ast.Select, s *scope) *buckets {
	written := sel.GroupByTime
	if written == nil {
		return nil
	} else if b.Reuse != nil { // The cache would take the literals of its formulas for the statement's.
		panic(unsupported(written, "GROUP BY TIME in this place"))
	}
	g := &buckets{Binder: b, written: written, filtered: sel.Where != nil, timecode: b.unlabelled(b.expr(written.Timecode, s.in("USING TIMECODE", 0))), clock: types.Of(types.Timestamp)}
	shown := g.clock
	if t := g.timecode.Type(); t.Is(types.Timestamptz) {
		shown = types.Of(types.Timestamptz)
	} else if !isTimecodeType(t) {
		panic(errorAt(written.Timecode, sqlerr.DatatypeMismatch, "USING TIMECODE takes a date or a timestamp, not %s", t.Name()))
	}
	if written.Calendar == "" {
		g.clock = shown
	}
	period, _ := types.PeriodOf(shown)
	g.start, g.number, g.period = b.newColumn("bucket", g.clock), b.newColumn("group_by_time", bigintType), b.newColumn("timecode_range", period)
	b.hasHidden = true
	s.tables = append(slices.Clip(s.tables), table{hidden: []field{
		{name: ast.BucketStart, expr: g.start}, {name: ast.TimeBucket, expr: g.number}, {name: ast.TimecodeRange, expr: g.period},
	}})
	return g
}

// formula binds an expression of PostgreSQL's dialect, in which a, b and so on are some values.
func (g *buckets) formula(sql string, values ...plan.Expr) (bound plan.Expr) {
	fields := slices.Clone(g.known)
	for i, value := range values {
		fields = append(fields, field{name: string(rune('a' + i)), expr: value})
	}
	g.ownText(g.written, func() {
		e, err := parser.ParseExpr(sql)
		check(err, nil)
		bound = plan.Simplify(g.expr(e, &scope{names: single("", fields)}))
	})
	return bound
}

func (g *buckets) asClock(e plan.Expr) plan.Expr {
	return g.standardCast(e, g.clock, function.Explicit, g.written)
}

// over gives each row that has a time the start of its bucket. Buckets are counted from the earliest time that WHERE admits, or else from 1970.
func (g *buckets) over(input plan.Node) plan.Node {
	if g == nil {
		return input
	}
	if where, ok := input.(*plan.Filter); ok && g.filtered {
		g.lower, g.higher = g.bound(where.Condition, ">", "greatest", "least"), g.bound(where.Condition, "<", "least", "greatest")
	}
	zero := plan.Expr(&plan.Const{Of: g.clock, Value: types.NewInt(0)})
	if g.lower != nil {
		zero = g.lower
	}
	if unit := g.written.Calendar; unit != "" {
		zero = g.formula("date_trunc('"+unit+"', a)", zero)
	}
	width := &plan.Const{Of: types.Of(types.Interval), Value: types.NewInterval(types.Span{Months: int32(g.written.Months), Micros: g.written.Micros})}
	g.known = []field{{name: "zero", expr: zero}, {name: "width", expr: width}}
	t := g.asClock(g.timecode)
	var start plan.Expr
	if g.written.Months > 0 {
		start = g.startOf(g.numberOf(t))
	} else {
		start = g.formula("date_bin(width, a, zero)", t)
	}
	return g.defining(filter(input, g.formula("a IS NOT NULL", g.timecode)), []*plan.Column{g.start}, start)
}

// bound returns the constant from which a condition says that the timecode lies on one side, or nil.
func (g *buckets) bound(condition plan.Expr, side, tighter, looser string) (found plan.Expr) {
	combine := func(by string, e plan.Expr) {
		if found != nil {
			e = g.formula(by+"(a, b)", found, e)
		}
		found = e
	}
	if arms := plan.Disjuncts(condition); len(arms) > 1 {
		for _, arm := range arms {
			own := g.bound(arm, side, tighter, looser)
			if own == nil {
				return nil
			}
			combine(looser, own)
		}
		return found
	}
	if terms := plan.Conjuncts(condition); len(terms) > 1 {
		for _, term := range terms {
			if own := g.bound(term, side, tighter, looser); own != nil {
				combine(tighter, own)
			}
		}
		return found
	}
	call, ok := condition.(*plan.Call)
	if !ok || len(call.Args) != 2 {
		return nil
	}
	for i, sign := range []string{side, map[string]string{"<": ">", ">": "<"}[side]} {
		other := call.Args[1-i]
		constant := !readsColumn(other) && !plan.Contains(other, plan.IsVolatile) && !plan.Contains(other, plan.IsSubquery)
		if slices.Contains([]string{sign, sign + "=", "="}, call.Func.Name) && constant && g.isTimecode(call.Args[i]) {
			// A date stands for the whole of its day.
			if strict := call.Func.Name == sign; other.Type().Is(types.Date) && call.Args[i].Type().Is(types.Date) && strict == (side == ">") {
				other = g.formula("a + 1", other)
			}
			return g.asClock(other)
		}
	}
	return nil
}

// isTimecode looks through the casts that a comparison adds.
func (g *buckets) isTimecode(e plan.Expr) bool {
	if inner := plan.CastFrom(e); inner != nil && isTimecodeType(e.Type()) && g.isTimecode(inner) {
		return true
	}
	return plan.Equal(e, g.timecode)
}

func isTimecodeType(t types.Type) bool {
	return t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.Timestamptz)
}

// numberOf returns that of the bucket in which a time lies.
func (g *buckets) numberOf(t plan.Expr) plan.Expr {
	if months := g.written.Months; months > 0 {
		return g.formula(fmt.Sprintf(`floor(((date_part('year', a) - date_part('year', zero)) * 12 + date_part('month', a) - date_part('month', zero)) / %d)::int8 + 1`, months), t)
	}
	return g.formula(fmt.Sprintf("(extract(epoch FROM date_bin(width, a, zero) - zero) * 1000000)::int8 / %d + 1", g.written.Micros), t)
}

func (g *buckets) startOf(number plan.Expr) plan.Expr {
	return g.formula("zero + width * (a - 1)", number)
}

// defining adds columns that were made beforehand to those of a node.
func (g *buckets) defining(input plan.Node, columns []*plan.Column, values ...plan.Expr) plan.Node {
	return &plan.Project{Input: input, Columns: slices.Concat(input.Output(), columns), Exprs: append(asExprs(input.Output()), values...)}
}

// finish gives the groups their numbers and periods, and fills the gaps between them.
func (g *buckets) finish(node plan.Node) plan.Node {
	if g == nil {
		return node
	}
	if plan.Uses(node, func(e plan.Expr) bool { return e == plan.Expr(g.number) || e == plan.Expr(g.period) }) {
		panic(errorAt(g.written, sqlerr.GroupingError, "$TD_GROUP_BY_TIME and $TD_TIMECODE_RANGE cannot be used in WHERE, GROUP BY or an aggregate"))
	}
	start := plan.Expr(g.start)
	if g.written.Fill == "" {
		node = g.defining(node, []*plan.Column{g.number}, g.numberOf(start))
	} else {
		node, start = g.fill(node.(*plan.Aggregate)), g.startOf(g.number)
	}
	period := g.formula(fmt.Sprintf("period(a::%s, (a + width)::%[1]s)", g.period.Of.Bound().Name()), start)
	return g.defining(node, []*plan.Column{g.period}, g.standardCast(period, g.period.Of, function.Assignment, g.written))
}

// fill repeats each group for the empty buckets after it, and the first of a series also for those before it.
// A series runs between the bounds of WHERE, or else between its own first and last rows.
func (g *buckets) fill(groups *plan.Aggregate) plan.Node {
	var results []*plan.Column
	groups.Measures = slices.Clone(groups.Measures)
	for i, m := range groups.Measures {
		own := *m
		own.Column = g.newColumn(m.Column.Name, m.Column.Of)
		groups.Measures[i], results = &own, append(results, m.Column)
	}
	own := g.newColumn("bucket_number", bigintType)
	series := asExprs(slices.DeleteFunc(slices.Clone(groups.Keys), func(key *plan.Column) bool { return key == g.start }))
	window := &plan.Window{Input: g.defining(groups, []*plan.Column{own}, g.numberOf(g.start))}
	shifted := func(by string, c *plan.Column) *plan.Column {
		call := g.resolve(by, []plan.Expr{c}, nil, g.written)
		over := &plan.Over{PartitionBy: slices.Clone(series), OrderBy: []plan.SortKey{{Expr: own}}}
		m := &plan.Measure{Column: g.newColumn(by, call.Result), Call: call.Call, Args: call.Args, Over: over}
		window.Measures = append(window.Measures, m)
		return m.Column
	}
	first, last := plan.Expr(own), plan.Expr(own)
	if g.lower != nil {
		first = g.formula("CASE WHEN b IS NULL THEN least(a, 1) ELSE a END", own, shifted("lag", own))
	}
	if g.higher != nil { // A bucket that begins just at the bound is not made up.
		last = g.formula("greatest(a, b)", own, g.numberOf(g.formula("a - interval '1 microsecond'", g.higher)))
	}
	last = g.formula("coalesce(a - 1, b)", shifted("lead", own), last)
	last = g.formula(fmt.Sprintf("CASE WHEN %s(b - a <= %d, 'FILL would make up more than %[2]d buckets in one gap') THEN b END", operator.Name(function.Require), maxGap), first, last)

	var values []plan.Expr
	for _, m := range groups.Measures {
		sql, other := "CASE WHEN a = b THEN c END", plan.Expr(m.Column)
		switch g.written.Fill {
		case "previous":
			sql = "CASE WHEN a >= b THEN c END"
		case "next":
			sql, other = "CASE WHEN a <= b THEN c ELSE d END", shifted("lead", m.Column)
		case "constant":
			sql, other = "CASE WHEN a = b THEN c ELSE d END", g.constantFor(m.Column.Of)
		}
		values = append(values, g.standardCast(g.formula(sql, g.number, own, m.Column, other), m.Column.Of, function.Assignment, g.written))
	}
	numbers := plan.Series{Call: g.resolve("generate_series", []plan.Expr{first, last}, nil, g.written), Columns: []*plan.Column{g.number}}
	return g.defining(&plan.Unnest{Input: window, Series: []plan.Series{numbers}}, results, values...)
}

// constantFor returns that of FILL as the result of an aggregate.
func (g *buckets) constantFor(t types.Type) plan.Expr {
	written := g.written.Constant
	return g.assignable(g.expr(written, &scope{clause: "FILL", noSubqueries: true}), t, "FILL", written)
}
