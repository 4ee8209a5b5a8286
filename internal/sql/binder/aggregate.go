package binder

import (
	"slices"
	"sync"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

const (
	maxGroupingSets = 4096
	maxGroupingArgs = 31
)

// groupingUse is a call of GROUPING, whose arguments are matched to keys once those are known.
type groupingUse struct {
	column *plan.Column
	args   []plan.Expr
	at     ast.Node
}

func (b *Binder) aggregateCall(e *ast.Call, kind function.Kind, s *scope) plan.Expr {
	if kind == function.Window && e.WithinGroup == nil {
		panic(errorAt(e, sqlerr.WrongObjectType, "window function %s needs an OVER clause", functionName(e)))
	}
	if e.IgnoreNulls {
		panic(unsupported(e, "IGNORE NULLS in an aggregate"))
	}
	inner := s.in("the arguments of an aggregate", 0)
	inner.aliases = nil
	m := b.measure(e, inner)
	owner := owningScope(m, s)
	if owner.allows&aggregates == 0 {
		panic(errorAt(e, sqlerr.GroupingError, "an aggregate is not allowed in %s", owner.clause))
	}
	for _, known := range owner.block.aggregates {
		if sameMeasure(known, m) {
			return known.Column
		}
	}
	owner.block.aggregates = append(owner.block.aggregates, m)
	return m.Column
}

// owningScope returns the innermost query whose columns m reads: the one that it aggregates.
func owningScope(m *plan.Measure, s *scope) *scope {
	for level := s; level != nil && level.clause != amongParameters; level = level.parent {
		reads := false
		m.EachExpr(func(e *plan.Expr) {
			reads = reads || plan.Contains(*e, func(part plan.Expr) bool {
				column, ok := part.(*plan.Column)
				return ok && level.provides(column)
			})
		})
		if reads {
			return level
		}
	}
	return s
}

func (n names) provides(column *plan.Column) bool {
	return slices.ContainsFunc(n.tables, func(t table) bool {
		return slices.ContainsFunc(t.fields, func(f field) bool { return f.expr == plan.Expr(column) })
	})
}

func sameMeasure(a, b *plan.Measure) bool {
	return a.Call.Func == b.Call.Func && a.Distinct == b.Distinct && a.IgnoreNulls == b.IgnoreNulls &&
		slices.EqualFunc(a.Args, b.Args, plan.Equal) && plan.Equal(a.Filter, b.Filter) &&
		slices.EqualFunc(a.OrderBy, b.OrderBy, sameSortKey) && sameOver(a.Over, b.Over)
}

func sameSortKey(a, b plan.SortKey) bool {
	return a.Descending == b.Descending && a.NullsFirst == b.NullsFirst && plan.Equal(a.Expr, b.Expr)
}

func (b *Binder) groupingCall(e *ast.Call, s *scope) plan.Expr {
	if s.allows&aggregates == 0 {
		panic(errorAt(e, sqlerr.GroupingError, "GROUPING is not allowed in %s", s.clause))
	}
	if len(e.Args) == 0 || len(e.Args) > maxGroupingArgs {
		panic(errorAt(e, sqlerr.SyntaxError, "GROUPING takes from 1 to %d arguments", maxGroupingArgs))
	}
	args := b.exprs(e.Args, s.in("GROUPING", 0))
	for _, known := range s.block.groupings {
		if slices.EqualFunc(known.args, args, plan.Equal) {
			return known.column
		}
	}
	use := groupingUse{b.newColumn("grouping", intType), args, e}
	s.block.groupings = append(s.block.groupings, use)
	return use.column
}

// groupBy is a GROUP BY clause as distinct keys and sets of their places.
type groupBy struct {
	keys []plan.Expr
	sets [][]int
}

func (b *Binder) groupBy(sel *ast.Select, outputs []field, s *scope) *groupBy {
	g := &groupBy{sets: [][]int{nil}}
	key := func(e ast.Expr) int {
		bound := b.unlabelled(b.groupKey(e, outputs, s))
		at := slices.IndexFunc(g.keys, func(k plan.Expr) bool { return plan.Equal(k, bound) })
		if at < 0 {
			at, g.keys = len(g.keys), append(g.keys, bound)
		}
		return at
	}
	for _, item := range sel.GroupBy {
		g.sets = product(g.sets, expandSets(item, key), item)
	}
	for i, set := range g.sets {
		slices.Sort(set)
		g.sets[i] = slices.Compact(set)
	}
	if sel.GroupByDistinct {
		slices.SortFunc(g.sets, slices.Compare)
		g.sets = slices.CompactFunc(g.sets, slices.Equal)
	}
	return g
}

// groupKey prefers an input column to an output of the same name, unlike ORDER BY.
func (b *Binder) groupKey(e ast.Expr, outputs []field, s *scope) plan.Expr {
	at := -1
	if ref, ok := e.(*ast.ColumnRef); !ok || !slices.Contains(fieldNames(s.fields), ref.Last()) {
		at = outputPlace(e, outputs, "GROUP BY")
	}
	if at < 0 {
		return b.sortable(b.expr(e, s), e)
	}
	outputs[at].expr = b.sortable(outputs[at].expr, e)
	feedsKey := func(series plan.Series) bool {
		return readsSeries(outputs[at].expr, series) && plan.Contains(series.Call, s.block.isMeasure)
	}
	if plan.Contains(outputs[at].expr, s.block.isMeasure) || slices.ContainsFunc(s.block.series, feedsKey) {
		panic(errorAt(e, sqlerr.GroupingError, "an aggregate or window function is not allowed in GROUP BY"))
	}
	return outputs[at].expr
}

func expandSets(item ast.GroupItem, key func(ast.Expr) int) [][]int {
	var sets [][]int
	switch item.Kind {
	case ast.GroupExprs:
		var set []int
		for _, e := range item.Exprs {
			set = append(set, key(e))
		}
		sets = append(sets, set)
	case ast.GroupRollup:
		sets = [][]int{nil}
		for _, part := range item.Items {
			sets = slices.Insert(sets, 0, slices.Concat(sets[0], expandSets(part, key)[0]))
		}
	case ast.GroupCube:
		sets = [][]int{nil}
		for _, part := range item.Items {
			sets = product(sets, append(expandSets(part, key), nil), item)
		}
	case ast.GroupSets:
		for _, part := range item.Items {
			sets = append(sets, expandSets(part, key)...)
			checkSetCount(len(sets), item)
		}
	}
	return sets
}

func product(left, right [][]int, at ast.Node) [][]int {
	checkSetCount(len(left)*len(right), at)
	var sets [][]int
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, slices.Concat(l, r))
		}
	}
	return sets
}

func checkSetCount(n int, at ast.Node) {
	if n > maxGroupingSets {
		panic(errorAt(at, sqlerr.StatementTooComplex, "a query can have at most %d grouping sets", maxGroupingSets))
	}
}

// aggregate groups input. It also returns a function that rewrites an expression
// over input as one over the groups, and refuses one that varies within a group.
func (b *Binder) aggregate(input plan.Node, g *groupBy, blk *block) (plan.Node, func(*plan.Expr)) {
	ungrouped := map[plan.Expr]bool{}
	for _, c := range input.Output() {
		ungrouped[c] = true
	}
	computed := b.extend(input)
	node := &plan.Aggregate{Measures: blk.aggregates}
	for _, key := range g.keys {
		column := computed.column(key)
		node.Keys = append(node.Keys, column)
		delete(ungrouped, column)
	}
	computed.precompute(blk.aggregates)
	computed.localize(blk.aggregates)
	node.Input = computed.node()
	if len(g.sets) > 1 {
		for _, places := range g.sets {
			set := make([]*plan.Column, len(places))
			for i, at := range places {
				set[i] = node.Keys[at]
			}
			node.Sets = append(node.Sets, set)
		}
	}
	keyFor := func(e plan.Expr) plan.Expr {
		if at := slices.IndexFunc(g.keys, func(key plan.Expr) bool { return plan.Equal(key, e) }); at >= 0 {
			return node.Keys[at]
		}
		return nil
	}
	for _, use := range blk.groupings {
		grouping := plan.Grouping{Column: use.column}
		for _, arg := range use.args {
			key, ok := keyFor(arg).(*plan.Column)
			if !ok {
				panic(errorAt(use.at, sqlerr.GroupingError, "the arguments of GROUPING must be expressions of GROUP BY"))
			}
			grouping.Keys = append(grouping.Keys, key)
		}
		node.Groupings = append(node.Groupings, grouping)
	}
	isUngrouped := func(e plan.Expr) bool { return ungrouped[e] }
	// The left side of ANY, and a stored function's arguments, can have been moved into a subquery.
	inSubqueries := plan.Rewriter{After: func(n plan.Node) plan.Node {
		return plan.Rebuild(n, plan.Inputs(n), func(e plan.Expr) plan.Expr {
			return plan.Replace(e, func(part plan.Expr) plan.Expr {
				if !plan.Contains(part, isUngrouped) {
					return part
				}
				return keyFor(part)
			})
		})
	}}
	dependent := sync.OnceValue(func() []*plan.Column { return g.dependentColumns(input) })
	return node, func(e *plan.Expr) {
		if *e = plan.Replace(*e, keyFor); plan.Contains(*e, isUngrouped) {
			*e = inSubqueries.Expr(*e)
		}
		plan.Contains(*e, func(part plan.Expr) bool {
			if column, _ := part.(*plan.Column); ungrouped[part] && slices.Contains(dependent(), column) {
				b.noteKeyed(input, column)
				delete(ungrouped, part)
				node.Keys = append(node.Keys, column)
				for i := range node.Sets {
					node.Sets[i] = append(node.Sets[i], column)
				}
			}
			if ungrouped[part] {
				panic(errorAt(blk.mentions[part], sqlerr.GroupingError, "column %q must be in GROUP BY or inside an aggregate",
					part.(*plan.Column).Name).hint("If it has one value in each group, wrap it in any_value()."))
			}
			return false
		})
	}
}

// noteKeyed makes a new definition depend on the primary key of the table that gives a column.
func (b *Binder) noteKeyed(input plan.Node, column *plan.Column) {
	if b.view == nil || !b.view.defining {
		return
	}
	plan.EachScan(input, func(scan *plan.Scan) {
		for i, source := range b.view.sources {
			if source.Relation == scan.Table.ID && slices.Contains(scan.Columns, column) {
				b.view.sources[i].ByKey = true
			}
		}
	})
}

// dependentColumns returns those of the tables whose primary keys are in every grouping set.
// Each has one value in a group, so grouping by it too changes nothing.
func (g *groupBy) dependentColumns(input plan.Node) (columns []*plan.Column) {
	alwaysGrouped := func(c *plan.Column) bool {
		at := slices.Index(g.keys, plan.Expr(c))
		return !slices.ContainsFunc(g.sets, func(set []int) bool { return !slices.Contains(set, at) })
	}
	plan.EachScan(input, func(scan *plan.Scan) {
		ungrouped := func(key schema.IndexKey) bool {
			at := slices.Index(scan.Fields, key.Column)
			return !key.Partition && (at < 0 || !alwaysGrouped(scan.Columns[at]))
		}
		for _, index := range scan.Table.AllIndexes() {
			if index.Kind == schema.PrimaryKey && scan.AsOf == 0 && !slices.ContainsFunc(index.Keys, ungrouped) {
				columns = append(columns, scan.Columns...)
			}
		}
	})
	return columns
}
