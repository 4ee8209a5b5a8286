package binder

import (
	"slices"
	"strconv"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// maxOutputs is PostgreSQL's limit, which its clients rely on.
const maxOutputs = 1664

// block collects the calls of one SELECT that become operators of their own.
// Each call is bound to the column that its operator will produce.
type block struct {
	definitions []ast.NamedWindow
	aggregates  []*plan.Measure
	groupings   []groupingUse
	windows     []*plan.Measure
	series      []plan.Series
	expanded    *plan.Column // The pieces of EXPAND ON.
	subqueries  []writtenSubquery
	mentions    map[plan.Expr]ast.Node // Where each input column is first used outside an aggregate.
}

func (blk *block) isMeasure(e plan.Expr) bool {
	produces := func(m *plan.Measure) bool { return e == plan.Expr(m.Column) }
	return slices.ContainsFunc(blk.aggregates, produces) || slices.ContainsFunc(blk.windows, produces) ||
		slices.ContainsFunc(blk.groupings, func(g groupingUse) bool { return e == plan.Expr(g.column) })
}

// selectList is a query's outputs, followed by the expressions that only sort it.
type selectList struct {
	fields  []field
	visible int
}

// selectQuery binds a SELECT with its ORDER BY, and returns the keys that are left to sort by.
func (b *Binder) selectQuery(sel *ast.Select, orderBy []ast.OrderItem, parent *scope) (relation, []plan.SortKey) {
	earlierTimes := len(b.validTimes)
	node, visible := b.selectedFrom(sel, orderBy, parent)
	node, validTime := b.sharedValidTime(node, earlierTimes, sel)
	blk := &block{definitions: sel.Windows, mentions: map[plan.Expr]ast.Node{}}
	checkWindowNames(sel.Windows)
	s := &scope{names: b.withHidden(visible, validTime), parent: parent, block: blk}
	buckets := b.startBuckets(sel, s)
	sample := b.startSample(sel, s)
	b.reuseItems(sel, s, "the select list", aggregates|windows|series)
	s.reused.alsoIn(orderBy)
	node = buckets.over(b.where(node, sel.Where, s))
	b.expand(sel.Expand, s)

	list := &selectList{fields: withValidTime(b.selectItems(sel.Items, s.in("the select list", aggregates|windows|series)), validTime)}
	list.visible = len(list.fields)
	ungrouped := slices.Clone(list.fields)
	b.dropLabels(list.fields)
	groups := b.groupBy(sel, list.fields, s.in("GROUP BY", series))
	var having, qualify plan.Expr
	if sel.Having != nil {
		having = b.condition(sel.Having, s.in("HAVING", aggregates), "HAVING")
	}
	s.aliases = withOutputs(s.aliases, list.fields)
	if sel.Qualify != nil {
		qualify = b.condition(sel.Qualify, s.in("QUALIFY", aggregates|windows), "QUALIFY")
		if readsSeries(qualify, blk.series...) {
			panic(unsupported(sel.Qualify, "a set-returning function in QUALIFY"))
		}
	}
	stratum := b.bindStrata(sample, s.in("SAMPLE", aggregates|windows))
	order, distinctOn := b.sortPlaces(sel, orderBy, list, s.in("ORDER BY", aggregates|windows|series))
	blk.refuseEarlyPieces(sel, groups.keys, having, qualify)

	grouped := sel.GroupBy != nil || len(blk.aggregates)+len(blk.groupings) > 0
	if having != nil && !grouped && b.Dialect.Teradata() { // With nothing to group, it is one more WHERE.
		node = filter(b.supply(s.reused, node, having), having)
	} else if grouped || having != nil {
		var regroup func(*plan.Expr)
		node = b.supplyGroups(s.reused, node, groups.keys, blk.aggregates)
		node = b.byStretch(node, validTime, groups, blk, list, &having, &qualify, sel)
		node, regroup = b.aggregate(unnest(node, blk.takeSeries(groups.keys)), groups, blk)
		blk.eachLaterExpr(list, []*plan.Expr{&having, &qualify, stratum}, b.regrouping(s.reused, groups.keys, regroup))
		node = filter(b.supply(s.reused, buckets.finish(node), having), having)
	}
	node = b.windowLayers(node, blk.windows, s.reused)
	node = filter(b.supply(s.reused, node, qualify), qualify)
	if sample != nil && !sel.Distinct {
		node = b.draw(b.supply(s.reused, node, *stratum), sample)
	}
	for _, series := range blk.series {
		node = b.supply(s.reused, node, series.Call)
	}
	node = unnest(node, blk.series)

	node, outputs := b.compute(b.supplyFields(s.reused, node, list.fields), list)
	node, outputs = b.normalize(sel.Normalize, node, list, outputs)
	b.endSequenced(sel, blk, validTime, outputs[:list.visible])
	for i, f := range ungrouped {
		setOrigin(outputs[i], originOf(f.expr))
		b.passLabels(outputs[i], f)
	}
	keys := b.byChoices(keysAt(orderBy, order, outputs))
	switch {
	case sel.DistinctOn != nil:
		node = b.firstOfEach(node, pick(outputs, distinctOn), keys)
	case sel.Distinct:
		node = &plan.Aggregate{Input: node, Keys: node.Output()}
	}
	if sample != nil && sel.Distinct {
		node = b.draw(node, sample)
	}
	return relation{node, fieldNames(list.fields[:list.visible]), outputs[:list.visible]}, keys
}

func checkWindowNames(definitions []ast.NamedWindow) {
	for i, d := range definitions {
		if slices.ContainsFunc(definitions[:i], func(other ast.NamedWindow) bool { return other.Name.Name == d.Name.Name }) {
			panic(errorAt(d.Name, sqlerr.WindowingError, "window %q is defined twice", d.Name.Name))
		}
	}
}

func (b *Binder) where(input plan.Node, condition ast.Expr, s *scope) plan.Node {
	if condition == nil {
		return input
	}
	if counted, ok := condition.(*ast.Selection); ok {
		return b.countedRows(input, counted, s)
	}
	bound := b.condition(condition, s.in("WHERE", 0), "WHERE")
	return filter(b.supply(s.reused, input, bound), bound)
}

// eachLaterExpr visits the expressions that are evaluated after grouping.
func (blk *block) eachLaterExpr(list *selectList, conditions []*plan.Expr, visit func(*plan.Expr)) {
	for i := range list.fields {
		visit(&list.fields[i].expr)
	}
	for _, condition := range conditions {
		if *condition != nil {
			visit(condition)
		}
	}
	for _, m := range blk.windows {
		m.EachExpr(visit)
	}
	for _, s := range blk.series {
		for i := range s.Call.Args {
			visit(&s.Call.Args[i])
		}
	}
}

func (b *Binder) selectItems(items []ast.SelectItem, s *scope) []field {
	var fields []field
	for i, item := range items {
		if star, ok := item.Expr.(*ast.Star); ok {
			fields = append(fields, s.star(star)...)
		} else if all, ok := item.Expr.(*ast.Field); ok && all.Name == "" {
			fields = append(fields, b.selectedFields(all, s)...)
		} else {
			fields = append(fields, field{name: item.Name(), expr: b.itemValue(i, item, s), written: item.Expr})
		}
		if len(fields) > maxOutputs {
			panic(errorAt(item.Expr, sqlerr.TooManyColumns, "a select list can have at most %d columns", maxOutputs))
		}
	}
	return fields
}

// outputPlace returns the output that e names by ordinal, by name or by repeating it, or -1.
func outputPlace(e ast.Expr, outputs []field, clause string) int {
	found := -1
	switch e := e.(type) {
	case *ast.Literal:
		n, err := strconv.Atoi(e.Text)
		if e.Kind != ast.NumberLiteral || err != nil {
			panic(errorAt(e, sqlerr.SyntaxError, "a constant in %s must be the position of an output column", clause))
		}
		if n < 1 || n > len(outputs) {
			panic(errorAt(e, sqlerr.InvalidColumnReference, "%s position %d is not in the select list", clause, n))
		}
		return n - 1
	case *ast.ColumnRef:
		for i, f := range outputs {
			switch {
			case len(e.Parts) > 1 || f.name != e.Last():
			case found < 0:
				found = i
			case !plan.Equal(outputs[found].expr, f.expr):
				panic(errorAt(e, sqlerr.AmbiguousColumn, "%s %q is ambiguous", clause, f.name))
			}
		}
	default:
		return writtenAgain(e, outputs)
	}
	return found
}

// sortPlace returns the place in list of what e sorts by, adding it if it is new.
func (b *Binder) sortPlace(e ast.Expr, list *selectList, s *scope) int {
	at := outputPlace(e, list.fields[:list.visible], s.clause)
	if at < 0 {
		bound := b.expr(e, s)
		at = slices.IndexFunc(list.fields, func(f field) bool { return plan.Equal(f.expr, bound) })
		if at < 0 {
			at, list.fields = len(list.fields), append(list.fields, field{name: nameOf(bound), expr: b.placeOfChoice(bound)})
		}
	}
	list.fields[at].expr = b.sortable(list.fields[at].expr, e)
	return at
}

// sortPlaces binds ORDER BY and DISTINCT [ON] together, since each limits the other.
func (b *Binder) sortPlaces(sel *ast.Select, orderBy []ast.OrderItem, list *selectList, s *scope) (order, distinctOn []int) {
	plainDistinct := sel.Distinct && sel.DistinctOn == nil
	for _, item := range orderBy {
		at := b.sortPlace(item.Expr, list, s)
		if plainDistinct && at >= list.visible {
			panic(errorAt(item.Expr, sqlerr.InvalidColumnReference, "with SELECT DISTINCT, ORDER BY can use only the select list"))
		}
		order = append(order, at)
	}
	if plainDistinct {
		for i, f := range list.fields {
			list.fields[i].expr = b.sortable(f.expr, sel)
		}
	}
	for _, e := range sel.DistinctOn {
		distinctOn = append(distinctOn, b.sortPlace(e, list, s.in("DISTINCT ON", s.allows)))
	}
	if other := slices.IndexFunc(order, func(at int) bool { return !slices.Contains(distinctOn, at) }); other >= 0 {
		for i, at := range distinctOn {
			if !slices.Contains(order[:other], at) {
				panic(errorAt(sel.DistinctOn[i], sqlerr.InvalidColumnReference, "ORDER BY must start with the expressions of DISTINCT ON"))
			}
		}
	}
	return order, distinctOn
}

// compute gives each typed entry of list a new column. Even an input column gets
// one, since it may belong to an enclosing query.
func (b *Binder) compute(input plan.Node, list *selectList) (plan.Node, []plan.Expr) {
	node := &plan.Project{Input: input}
	outputs := make([]plan.Expr, len(list.fields))
	for i, f := range list.fields {
		outputs[i] = f.expr
		if !isUntyped(f.expr) {
			column := b.newColumn(f.name, f.expr.Type())
			node.Columns, node.Exprs = append(node.Columns, column), append(node.Exprs, plan.Simplify(f.expr))
			outputs[i] = column
		}
	}
	return node, outputs
}

func (b *Binder) firstOfEach(input plan.Node, groups []plan.Expr, order []plan.SortKey) plan.Node {
	numbered, number := b.numberRows(input, "row_number", &plan.Over{PartitionBy: groups, OrderBy: slices.Clone(order)})
	return filter(numbered, b.apply("=", nil, number, integer(1)))
}

func keysAt(items []ast.OrderItem, places []int, outputs []plan.Expr) []plan.SortKey {
	keys := make([]plan.SortKey, len(items))
	for i, item := range items {
		keys[i] = sortKey(item, outputs[places[i]])
	}
	return keys
}

func pick(exprs []plan.Expr, places []int) []plan.Expr {
	picked := make([]plan.Expr, len(places))
	for i, at := range places {
		picked[i] = exprs[at]
	}
	return picked
}
