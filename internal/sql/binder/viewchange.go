package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// This file turns a change of a view into a change of the table under it. Each view is checked
// with the rights of whoever names it, so the table is checked with those of the innermost one's owner.

// layer is one of the views through which a change reaches its table.
type layer struct {
	passage
	around authority // Where the view is named.
	block  *ast.Select
	from   *ast.TableRef
	under  *schema.Relation
	places []int // For each column, the place of the one under it, or -1 if it is computed.
}

// throughView is [Binder.writable] for a view.
func (b *Binder) throughView(action plan.Action, view *schema.Relation, ref *ast.TableRef) (c change) {
	l := &layer{passage: passage{view, b.rights()}, around: b.authority}
	l.needOnSomeColumn(neededFor[action], ref)
	if refuseAsOf(ref); action == plan.Merge {
		panic(unsupported(ref, "MERGE into a view"))
	}
	refuse := func(obstacle string) {
		if obstacle != "" {
			panic(errorAt(ref, sqlerr.ObjectNotInPrerequisiteState, "view %q has %s, so its rows cannot be changed", view.Name, obstacle))
		}
	}
	b.asStored(view, *view.View, ref, func() {
		q, err := parser.ParseQuery(view.View.SQL)
		check(err, nil)
		var obstacle string
		l.block, l.from, obstacle = q.OneTable()
		refuse(obstacle)
		l.under = b.relation(l.from, b.recordedSource(l.from))
		if l.under.Periods != nil {
			panic(unsupported(ref, "a change through a view of a table with periods"))
		}
		row, blk := b.rowOf(l.under), &block{definitions: l.block.Windows, mentions: map[plan.Expr]ast.Node{}}
		s := b.scopeIn(l, tableFields(l.under, row))
		s.block, s.allows = blk, aggregates|windows|series
		for _, f := range b.selectItems(l.block.Items, s) {
			column, _ := f.expr.(*plan.Column)
			l.places = append(l.places, slices.Index(row, column))
		}
		if len(blk.aggregates)+len(blk.windows)+len(blk.series) > 0 {
			refuse("an aggregate, window or set-returning function")
		}
		c = b.writable(action, l.from)
	})
	c.ref, c.views = ref, append(c.views, l)
	return c
}

// scopeIn is where a view's clauses stand, given the fields of the relation under it.
func (b *Binder) scopeIn(l *layer, under []field) *scope {
	if source := b.recordedSource(l.from); source != nil {
		under = asRecorded(under, l.under, source)
	}
	return &scope{names: aliased(l.from.Last(), l.from.Alias, under), clause: "a view"}
}

// within binds some of a view's clauses. It reports whether they have other rights than the one who names the view.
func (b *Binder) within(l *layer, under []field, bind func(*scope)) (borrowed bool) {
	defer func(outer authority) { b.authority = outer }(b.authority)
	b.authority = l.around
	return b.asStored(l.relation, *l.relation.View, nil, func() { bind(b.scopeIn(l, under)) })
}

// columnsOf returns a view's fields, given those of the relation under it.
func (b *Binder) columnsOf(l *layer, under []field) (fields []field) {
	b.within(l, under, func(s *scope) {
		for i, f := range b.selectItems(l.block.Items, s) {
			fields = append(fields, field{name: l.relation.Columns[i].Name, expr: b.typed(f.expr, textType)})
		}
	})
	l.conceal(fields, l.relation.Columns)
	return fields
}

// asSeen turns the fields of a change's table into those of the view that it names, if it names one.
func (b *Binder) asSeen(c *change, fields []field) []field {
	if c.views == nil {
		return fields
	}
	for i := range fields {
		fields[i].used = nil // It is the statement's use of a view's column that reads the table.
	}
	for _, l := range c.views {
		fields = b.columnsOf(l, fields)
	}
	for i := range fields {
		fields[i].used = &c.sentry.read
	}
	return fields
}

// eachCondition visits the WHERE of each view that has one, innermost first, over a row of the table.
func (b *Binder) eachCondition(c *change, row []plan.Expr, visit func(at int, condition plan.Expr, borrowed bool)) {
	if c.views == nil {
		return
	}
	fields := make([]field, len(c.table.Columns))
	for i, column := range c.table.Columns {
		fields[i] = field{name: column.Name, expr: row[i]}
	}
	c.sentry.conceal(fields, c.table.Columns)
	for i, l := range c.views {
		if l.block.Where != nil {
			var condition plan.Expr
			borrowed := b.within(l, fields, func(s *scope) { condition = b.condition(l.block.Where, s, "WHERE") })
			visit(i, condition, borrowed)
		}
		fields = b.columnsOf(l, fields)
	}
}

// narrowToViews keeps a change from the stored rows that its views do not show.
func (b *Binder) narrowToViews(c *change) {
	b.eachCondition(c, c.old, func(_ int, condition plan.Expr, borrowed bool) {
		if c.input = filter(c.input, condition); borrowed {
			c.input = plan.Screen(c.input)
		}
	})
}

// checkOptions makes a change fail on a new row that a view WITH CHECK OPTION would not show. The outputs start with that row.
func (b *Binder) checkOptions(c *change, row, outputs []plan.Expr) {
	if c.action == plan.Delete || !slices.ContainsFunc(c.views, func(l *layer) bool { return l.relation.View.CheckOption != "" }) {
		return
	}
	cascades := func(l *layer) bool { return l.relation.View.CheckOption == "cascaded" }
	b.eachCondition(c, row, func(at int, condition plan.Expr, _ bool) {
		if view := c.views[at].relation; view.View.CheckOption != "" || slices.ContainsFunc(c.views[at:], cascades) {
			holds := b.resolve(function.ViewShows, []plan.Expr{condition, text(view.Name)}, nil, nil)
			outputs[0] = choose([]plan.Expr{holds}, []plan.Expr{outputs[0]}, &plan.Const{Of: outputs[0].Type()})
		}
	})
}

// named is the table or view that a change names.
func (c *change) named() *schema.Relation {
	if c.views == nil {
		return c.table
	}
	return c.views[len(c.views)-1].relation
}

// inTable turns the places of columns of what a change names into places in its table, if it may write them.
func (c *change) inTable(places []int, wanted schema.Privileges, at ast.Node) []int {
	for _, l := range slices.Backward(c.views) {
		l.needOnColumns(places, wanted, at)
		under := make([]int, 0, len(places))
		for _, place := range places {
			switch name := l.relation.Columns[place].Name; {
			case l.places[place] < 0:
				panic(errorAt(at, sqlerr.FeatureNotSupported, "column %q of view %q is computed, and cannot be given a value", name, l.relation.Name))
			case slices.Contains(under, l.places[place]):
				panic(errorAt(at, sqlerr.SyntaxError, "column %q of view %q repeats another that is given a value", name, l.relation.Name))
			}
			under = append(under, l.places[place])
		}
		places = under
	}
	return places
}

func (c *change) refuseViews(feature string, at ast.Node) {
	if c.views != nil {
		panic(unsupported(at, "%s through a view", feature))
	}
}
