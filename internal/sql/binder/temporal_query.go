package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/dialect"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file binds sequenced queries, whose answer at each instant is that of the plain query over the rows valid then.

// validTimeName is that of the column that a sequenced query adds to its result.
const validTimeName = "validtime"

// sharedValidTime takes the periods that have been noted since there were so many, and keeps the rows of input
// in which they overlap. It returns the overlap, within the period of applicability, or nil if there are no periods.
func (b *Binder) sharedValidTime(input plan.Node, since int, at ast.Node) (plan.Node, *plan.Column) {
	periods := slices.Clone(b.validTimes[since:])
	if b.validTimes = b.validTimes[:since]; len(periods) == 0 {
		return input, nil
	}
	defer b.speak(dialect.Postgres)()
	for _, period := range periods {
		if !plan.Reads(period, input.Output()) {
			panic(unsupported(at, "PIVOT or UNPIVOT in a sequenced statement"))
		}
		refusePadded(input, period, at)
	}
	if q := (*b.inForce())[ast.ValidTime]; q.Form == ast.Sequenced && q.at != nil {
		periods = append(periods, b.applicability(q, periods[0].Type()))
	}
	if slices.ContainsFunc(periods, func(p plan.Expr) bool { return p.Type().Kind != periods[0].Type().Kind }) {
		b.unify(periods, "a sequenced join", at)
	}
	b.alignPeriods(periods, at)
	shared := periods[0]
	for _, period := range periods[1:] {
		x := b.extend(input) // The function mentions each argument several times.
		shared = x.add(validTimeName, b.apply("p_intersect", at, shared, period))
		input = x.node()
	}
	x := b.extend(input)
	column := x.add(validTimeName, shared)
	return filter(x.node(), notNull(column)), column
}

func notNull(e plan.Expr) plan.Expr { return logic(plan.Not, logic(plan.IsNull, e)) }

// refusePadded fails if an outer join could make up the row that has a period.
func refusePadded(from plan.Node, period plan.Expr, at ast.Node) {
	plan.Walk(from, func(n plan.Node) {
		if j, ok := n.(*plan.Join); ok && ((j.Kind == ast.LeftJoin || j.Kind == ast.FullJoin) && plan.Reads(period, j.Right.Output()) ||
			(j.Kind == ast.RightJoin || j.Kind == ast.FullJoin) && plan.Reads(period, j.Left.Output())) {
			panic(unsupported(at, "a sequenced outer join to a table with valid time"))
		}
	})
}

// withHidden returns the names with one more, which * leaves out, if there is a column for it.
func (b *Binder) withHidden(visible names, column *plan.Column) names {
	if column != nil {
		b.hasHidden = true
		visible.tables = append(slices.Clip(visible.tables), table{hidden: []field{{name: column.Name, expr: column}}})
	}
	return visible
}

// withValidTime ends a select list with the column, if there is one.
func withValidTime(fields []field, validTime *plan.Column) []field {
	if validTime == nil {
		return fields
	}
	return append(fields, field{name: validTimeName, expr: validTime})
}

// endSequenced notes which output of a SELECT is its valid time, if it has one.
func (b *Binder) endSequenced(sel *ast.Select, blk *block, validTime *plan.Column, outputs []plan.Expr) {
	switch {
	case validTime == nil:
		return
	case sel.Distinct || sel.DistinctOn != nil:
		panic(unsupported(sel, "DISTINCT in a sequenced query").hint("Use NORMALIZE, or GROUP BY."))
	case len(blk.windows) > 0:
		panic(unsupported(sel, "a window function in a sequenced query"))
	}
	b.noteTimeline(outputs)
}

func (b *Binder) noteTimeline(outputs []plan.Expr) {
	if b.timelines == nil {
		b.timelines = map[plan.Expr]bool{}
	}
	b.timelines[outputs[len(outputs)-1]] = true
}

// isSequenced reports whether a result ends with its valid time.
func (b *Binder) isSequenced(r relation) bool {
	return b.timelines != nil && len(r.outputs) > 0 && b.timelines[r.outputs[len(r.outputs)-1]]
}

// refuseSequenced fails if a result has valid time where nothing would heed it.
func (b *Binder) refuseSequenced(r relation, what string, at ast.Node) relation {
	if b.isSequenced(r) {
		panic(unsupported(at, "a sequenced %s", what).hint("Give it a qualifier of its own, such as NONSEQUENCED VALIDTIME."))
	}
	return r
}

// uniteSequenced gives a set operation the valid time of its parts, if they have one.
func (b *Binder) uniteSequenced(op *ast.SetOp, parts []relation, columns []*plan.Column) {
	if !slices.ContainsFunc(parts, b.isSequenced) {
		return
	}
	if op.Op != "union" || !op.All || slices.ContainsFunc(parts, func(r relation) bool { return !b.isSequenced(r) }) {
		panic(unsupported(op, "a sequenced set operation other than UNION ALL of tables with valid time"))
	}
	b.noteTimeline(asExprs(columns))
}

// withStatedTime gives the result of NONSEQUENCED VALIDTIME and a period that period as its valid time.
func (b *Binder) withStatedTime(r relation, written *ast.Temporal) relation {
	if written == nil || written[ast.ValidTime].Form != ast.Nonsequenced || written[ast.ValidTime].At == nil {
		return r
	}
	x := b.extend(r.node)
	column := x.add(validTimeName, b.typed((*b.inForce())[ast.ValidTime].at, types.Of(types.PeriodDate)))
	r = relation{x.node(), append(slices.Clip(r.names), validTimeName), append(slices.Clip(r.outputs), column)}
	b.noteTimeline(r.outputs)
	return r
}

func (b *Binder) newMeasure(name string, over *plan.Over, args ...plan.Expr) *plan.Measure {
	call := b.resolve(name, args, nil, nil)
	return &plan.Measure{Column: b.newColumn(name, call.Result), Call: call.Call, Args: call.Args, Over: over}
}

func withWindow(input plan.Node, m *plan.Measure) plan.Node {
	return &plan.Window{Input: input, Measures: []*plan.Measure{m}}
}

// byStretch makes a sequenced aggregate group by each stretch between neighbouring bounds of a group's rows,
// unless it groups by VALIDTIME itself. It changes the groups, the block, HAVING and QUALIFY to suit.
//
// The input is read once. Each row is doubled, for its beginning and its end, and a group's bounds are ranked:
// stretch n runs from bound n to bound n+1. A copy goes to the stretch on either side of its bound, so that those
// learn where they lie, and the first copy also goes to, and counts in, each stretch that the row covers.
func (b *Binder) byStretch(input plan.Node, validTime *plan.Column, g *groupBy, blk *block, list *selectList, having, qualify *plan.Expr, at ast.Node) plan.Node {
	if validTime == nil {
		return input
	}
	if len(g.sets) > 1 {
		panic(unsupported(at, "ROLLUP, CUBE or GROUPING SETS in a sequenced query"))
	} else if slices.Contains(g.keys, plan.Expr(validTime)) {
		return input
	}
	defer b.speak(dialect.Postgres)()
	keyed := b.extend(input)
	var group []plan.Expr
	for _, key := range g.keys {
		if plan.Contains(key, plan.IsVolatile) || plan.Contains(key, plan.IsSubquery) || plan.Reads(key, []*plan.Column{validTime}) || readsSeries(key, blk.series...) {
			panic(unsupported(at, "a key of a sequenced GROUP BY that is volatile, has a subquery, expands rows or is computed from VALIDTIME"))
		}
		group = append(group, keyed.column(key))
	}
	node, row := b.numberRows(keyed.node(), "row_number", &plan.Over{})
	first := b.newColumn("first copy", boolType)
	copies := b.extend(&plan.Join{Left: node, Right: &plan.Values{Columns: []*plan.Column{first}, Rows: [][]plan.Expr{{boolean(true)}, {boolean(false)}}}})
	begin, end := b.periodBounds(validTime)
	bound := copies.add("bound", choose([]plan.Expr{first}, []plan.Expr{begin}, end))
	rank := b.newMeasure("dense_rank", &plan.Over{PartitionBy: group, OrderBy: []plan.SortKey{{Expr: bound}}})
	endRank := b.newMeasure("max", &plan.Over{PartitionBy: []plan.Expr{row}}, rank.Column)
	before := func(n plan.Expr) plan.Expr { return b.apply("-", at, n, integer(1)) }
	reach := []plan.Expr{before(rank.Column), choose([]plan.Expr{first}, []plan.Expr{before(endRank.Column)}, rank.Column)}
	stretches := b.newSeries(b.resolve("generate_series", reach, nil, at), "stretch")
	stretch := stretches.Columns[0]

	for _, m := range blk.aggregates {
		counts := logic(plan.And, first, b.apply(">=", at, stretch, rank.Column))
		if m.Filter != nil {
			counts = logic(plan.And, counts, m.Filter)
		}
		m.Filter = counts
	}
	from, to := b.newMeasure("max", nil, bound), b.newMeasure("max", nil, bound)
	from.Filter, to.Filter = b.apply("=", at, stretch, rank.Column), b.apply("<", at, stretch, rank.Column)
	blk.aggregates = append(blk.aggregates, from, to)
	g.sets[0], g.keys = append(g.sets[0], len(g.keys)), append(g.keys, stretch)
	blk.eachLaterExpr(list, []*plan.Expr{having, qualify}, func(e *plan.Expr) {
		*e = plan.Replace(*e, func(part plan.Expr) plan.Expr {
			if part != plan.Expr(validTime) {
				return nil
			}
			return b.convert(b.apply("period", at, from.Column, to.Column), validTime.Of, at)
		})
	})
	if bounded := logic(plan.And, notNull(from.Column), notNull(to.Column)); *having == nil {
		*having = bounded
	} else {
		*having = choose([]plan.Expr{bounded}, []plan.Expr{*having}, boolean(false))
	}
	return unnest(withWindow(withWindow(copies.node(), rank), endRank), []plan.Series{stretches})
}
