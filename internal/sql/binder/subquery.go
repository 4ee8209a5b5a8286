package binder

import (
	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// opposites holds each comparison's negation.
var opposites = map[string]string{"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}

func (b *Binder) subquery(q *ast.Query, s *scope) relation {
	if s.noSubqueries {
		panic(unsupported(q, "a subquery in %s", s.clause))
	}
	return b.refuseSequenced(b.query(q, s), "subquery", q)
}

func (b *Binder) valueSubquery(kind plan.SubqueryKind, q *ast.Query, s *scope) plan.Expr {
	rows := b.settle(b.subquery(q, s))
	if len(rows.Columns) != 1 {
		panic(errorAt(q, sqlerr.SyntaxError, "this subquery must return one column, not %d", len(rows.Columns)))
	}
	t := rows.Columns[0].Of
	if kind == plan.Collect {
		if t.Array {
			panic(unsupported(q, "an array of more than one dimension"))
		}
		t = t.ArrayOf()
	}
	return &plan.Subquery{Kind: kind, Input: rows.Input, Columns: rows.Columns, Of: t}
}

func (b *Binder) exists(q *ast.Query, s *scope) plan.Expr {
	return &plan.Subquery{Kind: plan.Exists, Input: b.subquery(q, s).node, Of: boolType}
}

// quantified binds ANY, and ALL as "not ANY fails".
func (b *Binder) quantified(e *ast.Quantified, s *scope) plan.Expr {
	all := e.Quantifier == ast.All
	op, fails := e.Op, all
	if opposite, ok := opposites[op]; ok && all {
		op, fails = opposite, false
	}
	if e.Query != nil {
		return b.once(e, s, func() plan.Expr { return negateIf(all, b.anyRow(e.Left, op, fails, e.Query, s, e)) })
	}
	if e.List != nil {
		return negateIf(all, b.amongList(b.expr(e.Left, s), op, fails, b.exprs(e.List, s), e))
	}
	left, right := b.expr(e.Left, s), b.expr(e.Array, s)
	if b.Dialect.Teradata() && !isUntyped(right) && !right.Type().Array { // A list of one.
		return negateIf(all, b.amongList(left, op, fails, []plan.Expr{right}, e))
	}
	return negateIf(all, b.anyElement(left, op, fails, right, e))
}

// anyRow is whether op holds (or, with fails, does not hold) between left and some row of q.
func (b *Binder) anyRow(left ast.Expr, op string, fails bool, q *ast.Query, s *scope, at ast.Node) plan.Expr {
	values, lastOuter := b.row(left, s), b.lastID
	rows := b.settle(b.subquery(q, s))
	if len(values) != len(rows.Columns) {
		panic(errorAt(at, sqlerr.SyntaxError, "the subquery returns %d columns where %d are compared", len(rows.Columns), len(values)))
	}
	_, isComparison := opposites[op]
	if (len(values) > 1 || rows.Columns[0].Of.Is(types.Interval)) && (op != "=" || plan.Uses(rows.Input, outerColumns(lastOuter))) || !isComparison {
		// The engine quantifies only comparisons, and for rows and intervals only uncorrelated equality.
		// For the rest, each row of q gives its verdict.
		verdict := b.verdict(negateIf(fails, b.compare(op, values, asExprs(rows.Columns), at)), at)
		verdicts := b.project(rows.Input, []plan.Expr{verdict})
		return &plan.Subquery{Kind: plan.Any, Comparison: "=", Args: []plan.Expr{boolean(true)},
			Input: verdicts.Input, Columns: verdicts.Columns, Of: boolType}
	}
	candidates := asExprs(rows.Columns)
	for i := range values {
		call := b.resolve(op, []plan.Expr{values[i], candidates[i]}, nil, at)
		values[i], candidates[i] = call.Args[0], call.Args[1]
	}
	rows = b.project(rows.Input, candidates)
	return &plan.Subquery{Kind: plan.Any, Comparison: op, Args: values, Input: rows.Input, Columns: rows.Columns, Of: boolType}
}

// anyElement is as anyRow, for the elements of an array.
func (b *Binder) anyElement(value plan.Expr, op string, fails bool, array plan.Expr, at ast.Node) plan.Expr {
	if isUntyped(array) {
		array = b.typed(array, b.resolve(op, []plan.Expr{value, &plan.Const{}}, nil, at).Call.Args[1].ArrayOf())
	}
	if !array.Type().Array {
		panic(errorAt(at, sqlerr.WrongObjectType, "ANY and ALL need an array or a subquery, not %s", array.Type().Name()))
	}
	test := func(value, element plan.Expr) plan.Expr {
		return negateIf(fails, b.verdict(b.apply(op, at, value, element), at))
	}
	element := b.newColumn("element", array.Type().Element())
	general := b.let(value, func(value plan.Expr) plan.Expr {
		return &plan.Form{Op: plan.AnyElement, Var: element, Args: []plan.Expr{array, test(value, element)}, Of: boolType}
	})
	constant, ok := array.(*plan.Const)
	if !ok || constant.Value.IsNull() {
		return general
	}
	// A constant array becomes a list, by which the planner can prune.
	list := elementsOf(constant)
	if op == "=" && !value.Type().Is(types.Float4) { // IN would compare in single precision, which = does not.
		return b.among(value, list, readsColumn, at)
	}
	return b.anyOf(value, list, test)
}

func (b *Binder) verdict(e plan.Expr, at ast.Node) plan.Expr {
	if e.Type() != boolType {
		panic(errorAt(at, sqlerr.WrongObjectType, "ANY and ALL need an operator that returns boolean"))
	}
	return e
}

func asExprs(columns []*plan.Column) []plan.Expr {
	exprs := make([]plan.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = c
	}
	return exprs
}
