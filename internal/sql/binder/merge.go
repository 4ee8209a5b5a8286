package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// merge joins the source to the target, picks each row's WHEN clause by number,
// and computes the action and the new row from that number.
func (b *Binder) merge(st *ast.Merge, parent *scope) change {
	c := b.writable(plan.Merge, st.Table)
	c.need(nil, schema.Select, st.Table) // Which rows match tells of the table.
	target := b.scanTarget(&c)
	var source plan.Node
	source, c.others = b.tableExpr(st.Source, parent, parent)
	c.others, c.repeats = c.others.sealed(), true
	marked := b.extend(source)
	noSource, noTarget := logic(plan.IsNull, marked.add("in source", boolean(true))), logic(plan.IsNull, c.keys[0])
	scopes := map[ast.MergeMatch]*scope{
		ast.Matched:            {names: c.others.beside(target, st.Table), parent: parent, clause: "MERGE"},
		ast.NotMatchedByTarget: {names: c.others, parent: parent, clause: "MERGE"},
		ast.NotMatchedBySource: {names: target, parent: parent, clause: "MERGE"},
	}
	matches := map[ast.MergeMatch]plan.Expr{
		ast.Matched:            logic(plan.Not, logic(plan.Or, noSource, noTarget)),
		ast.NotMatchedByTarget: noTarget,
		ast.NotMatchedBySource: noSource,
	}
	join := &plan.Join{Kind: mergeJoinKind(st.Whens), Left: marked.node(), Right: c.input,
		On: b.condition(st.On, scopes[ast.Matched], "ON")}
	inner := join.Kind == ast.InnerJoin
	if inner {
		matches[ast.Matched] = boolean(true)
	}

	var conditions, numbers []plan.Expr
	for i, when := range st.Whens {
		condition := matches[when.Match]
		if when.Condition != nil {
			condition = choose([]plan.Expr{condition}, []plan.Expr{b.condition(when.Condition, scopes[when.Match], "WHEN")}, boolean(false))
		}
		number := integer(int64(i))
		if when.Action == "nothing" {
			number = &plan.Const{Of: intType}
		}
		conditions, numbers = append(conditions, condition), append(numbers, number)
	}
	numbered := b.extend(join)
	clause := numbered.add("clause", choose(conditions, numbers, &plan.Const{Of: intType}))
	c.input = numbered.node()
	if first := st.Whens[0]; !inner || first.Condition != nil || first.Action == "nothing" {
		c.input = filter(c.input, logic(plan.Not, logic(plan.IsNull, clause)))
	}

	var chosen, actions []plan.Expr
	values := make([][]plan.Expr, len(c.row))
	for i, when := range st.Whens {
		action, row := b.mergeAction(&c, when, scopes[when.Match])
		chosen, actions = append(chosen, b.apply("=", when, clause, integer(int64(i)))), append(actions, integer(int64(action)))
		for at, value := range row {
			values[at] = append(values[at], value)
		}
	}
	for at, old := range c.row {
		c.row[at] = choose(chosen, values[at], old)
	}
	c.keys = append(c.keys, choose(chosen, actions, &plan.Const{Of: intType}))
	return c
}

func mergeJoinKind(whens []ast.MergeWhen) ast.JoinKind {
	has := func(match ast.MergeMatch) bool {
		return slices.ContainsFunc(whens, func(w ast.MergeWhen) bool { return w.Match == match })
	}
	switch allSource, allTarget := has(ast.NotMatchedByTarget), has(ast.NotMatchedBySource); {
	case allSource && allTarget:
		return ast.FullJoin
	case allSource:
		return ast.LeftJoin
	case allTarget:
		return ast.RightJoin
	}
	return ast.InnerJoin
}

func (b *Binder) mergeAction(c *change, when ast.MergeWhen, s *scope) (plan.Action, []plan.Expr) {
	switch when.Action {
	case "insert":
		given := b.insertedPlaces(c.table, when.Columns, len(when.Values), when)
		c.need(given, schema.Insert, when)
		return plan.Insert, b.withDefaults(c.table, given, b.columnValues(c.table, given, when.Values, "", s))
	case "update":
		return plan.Update, b.assignments(c, c.row, when.Set, s)
	case "delete":
		c.need(nil, schema.Delete, when)
	}
	return plan.Delete, c.row
}

// action binds merge_action().
func (s *scope) action(at ast.Node) plan.Expr {
	for level := s; level != nil; level = level.parent {
		if level.mergeAction != nil {
			return level.mergeAction
		}
	}
	panic(errorAt(at, sqlerr.SyntaxError, "merge_action() can stand only in the RETURNING clause of MERGE"))
}
