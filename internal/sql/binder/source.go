package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/parser/pseudo"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// source binds a FROM together with the WHERE that shapes it. Conditions that join tables come before a hierarchy, and the others after it.
func (b *Binder) source(src *ast.ShapedFrom, parent *scope) (node plan.Node, visible names) {
	var before, after []ast.Expr
	if slices.ContainsFunc(src.Conditions, func(c ast.MarkedCondition) bool { return c.Optional != nil }) {
		node, visible, before = b.markedJoins(src, parent)
	} else {
		node, visible = b.from(src.From, nil, names{}, parent)
	}
	s := &scope{names: visible, parent: parent, clause: "WHERE"}
	for _, c := range src.Conditions {
		switch {
		case c.Optional != nil:
		case src.Hierarchy == nil, len(visible.tables) > 1 && !pseudo.ReadsColumnOrQuery(c.Condition) && len(visible.tablesRead(b.condition(c.Condition, s, "WHERE"))) > 1:
			before = append(before, c.Condition)
		default:
			after = append(after, c.Condition)
		}
	}
	if node = b.where(node, ast.And(before...), s); src.Hierarchy == nil {
		return node, visible
	}
	return b.hierarchy(src, node, visible.sealed(), ast.And(after...), parent)
}

// tablesRead returns the places of the tables whose columns e reads.
func (n names) tablesRead(e plan.Expr) (places []int) {
	for i := range n.tables {
		own := names{tables: n.tables[i : i+1]}
		if plan.Contains(e, func(part plan.Expr) bool { column, ok := part.(*plan.Column); return ok && own.provides(column) }) {
			places = append(places, i)
		}
	}
	return places
}

// markedJoins joins the tables that have no (+), and then each other one on the left, after those that its conditions read.
// It also returns the conditions whose marks mean nothing, because their table is joined to no other.
func (b *Binder) markedJoins(src *ast.ShapedFrom, parent *scope) (node plan.Node, visible names, idle []ast.Expr) {
	type side struct {
		node    plan.Node
		written []ast.Expr
		on      []plan.Expr
		after   []int
		joined  bool
	}
	sides := make([]side, len(src.From))
	for i, item := range src.From {
		var own names
		sides[i].node, own = b.tableExpr(item, parent, parent)
		visible = visible.beside(own, item)
	}
	s := &scope{names: visible, parent: parent, clause: "WHERE"}
	for _, c := range src.Conditions {
		if c.Optional == nil {
			continue
		}
		var marked []int
		for _, ref := range c.Optional {
			marked = append(marked, visible.tablesRead(b.expr(ref, s))...)
		}
		if marked = slices.Compact(marked); len(marked) != 1 {
			panic(errorAt(c.Optional[0], sqlerr.SyntaxError, "the (+) of a condition must follow columns of one table of its own FROM"))
		}
		own, on := &sides[marked[0]], b.condition(c.Condition, s, "WHERE")
		own.written, own.on = append(own.written, c.Condition), append(own.on, on)
		own.after = append(own.after, slices.DeleteFunc(visible.tablesRead(on), func(i int) bool { return i == marked[0] })...)
	}
	for i := range sides {
		if own := &sides[i]; len(own.after) == 0 {
			if own.joined, idle = true, append(idle, own.written...); node == nil {
				node = own.node
			} else {
				node = &plan.Join{Left: node, Right: own.node}
			}
		}
	}
	waits := func(i int) bool { return !sides[i].joined }
	for slices.ContainsFunc(sides, func(own side) bool { return !own.joined }) {
		i := slices.IndexFunc(sides, func(own side) bool { return !own.joined && !slices.ContainsFunc(own.after, waits) })
		if i < 0 {
			panic(errorAt(src, sqlerr.SyntaxError, "two tables cannot be outer-joined to each other").hint("Use FULL JOIN."))
		}
		join := &plan.Join{Kind: ast.LeftJoin, Left: node, Right: sides[i].node, On: plan.SimplifyCondition(logic(plan.And, sides[i].on...))}
		b.pad(&join.Right, visible.tables[i:i+1])
		node, sides[i].joined = join, true
	}
	return node, visible, idle
}
