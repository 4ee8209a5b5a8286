package binder

import (
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
)

// pivot binds PIVOT as one aggregation, in which each new column filters its aggregate by its case.
func (b *Binder) pivot(t *ast.Pivot, parent, lateral *scope) (plan.Node, names) {
	node, visible := b.tableExpr(t.Input, parent, lateral)
	blk := &block{mentions: map[plan.Expr]ast.Node{}}
	s := &scope{names: visible, parent: parent, block: blk, clause: "PIVOT", allows: aggregates}
	var made []field
	for _, spread := range t.Spreads {
		for _, c := range spread.Cases {
			for _, item := range spread.Aggregates {
				name := c.Name
				if item.Alias != "" {
					name += "_" + item.Alias
				} else if len(spread.Aggregates) > 1 {
					name += "_" + describeCall(item.Expr)
				}
				if made = append(made, field{name: name, expr: b.pivoted(item.Expr, spread.For, c.Values, s)}); len(made) > maxOutputs {
					panic(errorAt(t, sqlerr.TooManyColumns, "PIVOT can make at most %d columns", maxOutputs))
				}
			}
		}
	}
	kept := unmentioned(visible.fields, t.Spreads)
	groups := &groupBy{}
	for i, f := range kept {
		kept[i] = field{name: f.name, expr: b.sortable(s.reach(f, t), t)}
		groups.keys = append(groups.keys, kept[i].expr)
	}
	node, regroup := b.aggregate(node, groups, blk)
	fields := slices.Concat(kept, made)
	for i := range fields {
		regroup(&fields[i].expr)
	}
	node, fields = b.asColumns(node, fields)
	made = fields[len(kept):]
	for _, total := range t.Totals {
		fields = append(fields, field{name: total.Name(), expr: b.acrossColumns(total.Expr, made)})
	}
	node, fields = b.asColumns(node, fields)
	return node, aliased("", t.Alias, fields)
}

// pivoted binds an aggregate over the rows in which columns have values.
func (b *Binder) pivoted(written ast.Expr, columns, values []ast.Expr, s *scope) plan.Expr {
	call, ok := written.(*ast.Call)
	if !ok || call.Over != nil {
		panic(errorAt(written, sqlerr.GroupingError, "PIVOT takes calls of aggregates"))
	}
	filtered := *call
	for i, value := range values {
		pos := ast.Pos(value.Position())
		var test ast.Expr = &ast.Operator{Pos: pos, Op: "=", Left: columns[i], Right: value}
		if literal, ok := value.(*ast.Literal); ok && literal.Kind == ast.NullLiteral {
			test = &ast.Is{Pos: pos, Operand: columns[i], Test: "null"}
		}
		if filtered.Filter != nil {
			test = &ast.Operator{Pos: pos, Op: "and", Left: filtered.Filter, Right: test}
		}
		filtered.Filter = test
		b.pin(b.expr(value, &scope{clause: "PIVOT", noSubqueries: true})) // It may be the column's name.
	}
	return b.expr(&filtered, s)
}

// describeCall names sum(x) as sum_x.
func describeCall(e ast.Expr) string {
	var words []string
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Call:
			words = append(words, n.Name.Last())
		case *ast.ColumnRef:
			words = append(words, n.Last())
		}
		return true
	})
	return strings.Join(words, "_")
}

func unmentioned(fields []field, clauses any) []field {
	mentioned := map[string]bool{}
	ast.Inspect(clauses, func(n ast.Node) bool {
		if ref, ok := n.(*ast.ColumnRef); ok {
			mentioned[ref.Last()] = true
		}
		return true
	})
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return mentioned[f.name] })
}

// asColumns computes fields over input.
func (b *Binder) asColumns(input plan.Node, fields []field) (plan.Node, []field) {
	rows := b.project(input, fieldExprs(fields))
	return rows.Input, fieldsOf(fieldNames(fields), rows.Columns)
}

// acrossColumns binds an aggregate over the values that some of a row's columns have, or all of them for *.
func (b *Binder) acrossColumns(written ast.Expr, columns []field) plan.Expr {
	call, ok := written.(*ast.Call)
	if !ok {
		panic(errorAt(written, sqlerr.GroupingError, "the WITH clause of PIVOT takes calls of aggregates"))
	}
	name := func(name string) ast.Expr {
		return &ast.ColumnRef{Name: ast.Name{Pos: call.Pos, Parts: []string{name}}}
	}
	values := &ast.Values{Pos: call.Pos}
	for _, arg := range call.Args {
		values.Rows = append(values.Rows, []ast.Expr{arg})
	}
	if len(call.Args) == 0 {
		for _, f := range columns {
			values.Rows = append(values.Rows, []ast.Expr{name(f.name)})
		}
	}
	down := *call
	down.Args, down.Star = []ast.Expr{name("column1")}, false
	return b.valueSubquery(plan.Scalar, &ast.Query{Pos: call.Pos, Body: &ast.Select{
		Pos: call.Pos, Items: []ast.SelectItem{{Expr: &down}},
		From: []ast.TableExpr{&ast.DerivedTable{Pos: call.Pos, Query: &ast.Query{Pos: call.Pos, Body: values}}},
	}}, &scope{names: single("", columns), clause: "PIVOT"})
}

// unpivot joins each row to the numbers of the cases, by which it picks the labels and the values.
func (b *Binder) unpivot(t *ast.Unpivot, parent, lateral *scope) (plan.Node, names) {
	node, visible := b.tableExpr(t.Input, parent, lateral)
	s := &scope{names: visible, clause: "UNPIVOT"}
	numbers := &plan.Values{Columns: []*plan.Column{b.newColumn("case", intType)}}
	var isCase []plan.Expr
	var rows [][]plan.Expr
	var mentions []ast.Expr
	for i, c := range t.Cases {
		number, first := integer(int64(i)), len(mentions)
		numbers.Rows, isCase = append(numbers.Rows, []plan.Expr{number}), append(isCase, b.apply("=", t, numbers.Columns[0], number))
		for _, column := range c.Columns {
			mentions = append(mentions, &ast.ColumnRef{Name: ast.Name{Pos: column.Pos, Parts: []string{column.Name}}})
		}
		rows = append(rows, append(b.exprs(c.Labels, &scope{clause: "UNPIVOT", noSubqueries: true}), b.exprs(mentions[first:], s)...))
	}
	fields := unmentioned(visible.fields, mentions)
	for i, f := range fields {
		fields[i].expr = s.reach(f, t)
	}
	newNames := slices.Concat(t.For, t.Values)
	for i, of := range b.unifyColumns(rows, "UNPIVOT", t) {
		values := make([]plan.Expr, len(rows))
		for r, row := range rows {
			values[r] = row[i]
		}
		fields = append(fields, field{name: newNames[i].Name, expr: choose(isCase, values, &plan.Const{Of: of})})
	}
	node, fields = b.asColumns(&plan.Join{Left: node, Right: numbers}, fields)
	if !t.IncludeNulls {
		var present []plan.Expr
		for _, f := range fields[len(fields)-len(t.Values):] {
			present = append(present, logic(plan.Not, logic(plan.IsNull, f.expr)))
		}
		node = filter(node, logic(plan.Or, present...))
	}
	return node, aliased("", t.Alias, fields)
}
