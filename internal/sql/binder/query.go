package binder

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

func (b *Binder) query(q *ast.Query, parent *scope) relation {
	if q.Enclosure != nil {
		defer b.speak(q.Enclosure.Dialect)()
	}
	lastOuter, orderBy := b.lastID, spreadRows(q.OrderBy)
	done := b.qualify(q.Temporal)
	s, wrap := b.with(q.With, parent)
	var r relation
	var keys []plan.SortKey
	if sel, ok := q.Body.(*ast.Select); ok {
		r, keys = b.selectQuery(sel, orderBy, s)
	} else if r = b.body(q.Body, s); q.OrderBy != nil {
		r, keys = b.orderOutputs(r, orderBy, s)
	}
	r = b.withStatedTime(r, q.Temporal)
	done()
	var limit plan.Expr
	if q.Percent {
		r.node = b.firstPercent(r.node, keys, q, s)
	} else {
		limit = b.rowCount(q.Limit, "LIMIT", sqlerr.InvalidRowCountInLimit, s)
	}
	offset := b.rowCount(q.Offset, "OFFSET", sqlerr.InvalidRowCountInOffset, s)
	locked := b.lockedRows(q, r.node)
	if locked != nil {
		r.node, keys = lockInOrder(r.node, keys, locked, q), nil
	}
	if q.WithTies && limit != nil {
		if len(keys) == 0 {
			panic(errorAt(q.Limit, sqlerr.SyntaxError, "WITH TIES needs ORDER BY"))
		}
		if offset != nil {
			limit = b.apply("+", q.Limit, limit, offset)
		}
		ranked, rank := b.numberRows(r.node, "rank", &plan.Over{OrderBy: slices.Clone(keys)})
		r.node, limit = filter(ranked, b.apply("<=", q.Limit, rank, limit)), nil
	}
	varies := func(count plan.Expr) bool { return count != nil && plan.Contains(count, outerColumns(lastOuter)) }
	if locked == nil && (varies(limit) || varies(offset)) {
		r.node, limit, offset = b.numberedRange(r.node, keys, limit, offset, q), nil, nil
	}
	if len(keys) > 0 || limit != nil || offset != nil {
		r.node = &plan.Sort{Input: r.node, Keys: keys, Limit: limit, Offset: offset}
	}
	r.node = wrap(r.node)
	return r
}

// outerColumns matches the columns that were made before a subquery was bound.
func outerColumns(lastOuter int) func(plan.Expr) bool {
	return func(e plan.Expr) bool {
		column, ok := e.(*plan.Column)
		return ok && column.ID <= lastOuter
	}
}

// numberedRange applies a LIMIT and OFFSET that depend on an enclosing query, which the engine's own cannot.
func (b *Binder) numberedRange(input plan.Node, keys []plan.SortKey, limit, offset plan.Expr, at ast.Node) plan.Node {
	count := func(e plan.Expr, otherwise int64) plan.Expr {
		fallback := &plan.Const{Of: bigintType, Value: types.NewInt(otherwise)}
		if e == nil {
			return fallback
		}
		return &plan.Form{Op: plan.Coalesce, Args: []plan.Expr{e, fallback}, Of: bigintType}
	}
	numbered, number := b.numberRows(input, "row_number", &plan.Over{OrderBy: slices.Clone(keys)})
	place := b.apply("-", at, number, count(offset, 0))
	return filter(numbered, logic(plan.And, b.apply(">", at, place, integer(0)), b.apply("<=", at, place, count(limit, math.MaxInt64))))
}

func (b *Binder) body(body ast.QueryBody, s *scope) relation {
	switch body := body.(type) {
	case *ast.Select:
		r, _ := b.selectQuery(body, nil, s)
		return r
	case *ast.Values:
		return b.values(body, s)
	case *ast.SetOp:
		return b.setOp(body, s)
	default:
		return b.query(body.(*ast.Query), s)
	}
}

// orderOutputs binds the ORDER BY of a query that is not a plain SELECT.
func (b *Binder) orderOutputs(r relation, orderBy []ast.OrderItem, parent *scope) (relation, []plan.SortKey) {
	rows := b.settle(r)
	fields := fieldsOf(r.names, rows.Columns)
	list := &selectList{fields: slices.Clone(fields), visible: len(fields)}
	s := &scope{names: single("", fields), parent: parent, clause: "ORDER BY"}
	places := make([]int, len(orderBy))
	for i, item := range orderBy {
		places[i] = b.sortPlace(item.Expr, list, s)
	}
	node, outputs := b.compute(rows.Input, list)
	for i, f := range fields {
		b.passLabels(outputs[i], f)
	}
	if b.isSequenced(r) {
		b.noteTimeline(outputs[:list.visible])
	}
	return relation{node, r.names, outputs[:list.visible]}, b.byChoices(keysAt(orderBy, places, outputs))
}

func fieldsOf(names []string, columns []*plan.Column) []field {
	fields := make([]field, len(columns))
	for i, c := range columns {
		fields[i] = field{name: names[i], expr: c}
	}
	return fields
}

func (b *Binder) rowCount(e ast.Expr, clause string, negative sqlerr.Code, parent *scope) plan.Expr {
	if e == nil {
		return nil
	}
	count := b.assignable(b.expr(e, &scope{parent: parent, clause: clause}), bigintType, clause, e)
	if constant, ok := count.(*plan.Const); ok {
		if constant.Value.IsNull() {
			return nil
		}
		if constant.Value.Int() < 0 {
			panic(errorAt(e, negative, "%s cannot be negative", clause))
		}
	}
	if plan.Contains(count, plan.IsSubquery) || plan.Contains(count, outerColumns(b.lastID)) {
		return b.apply(function.RowCount(clause), e, count)
	}
	return count
}

func checkRowLengths(v *ast.Values) {
	for _, row := range v.Rows {
		if len(row) != len(v.Rows[0]) {
			panic(errorAt(row[0], sqlerr.SyntaxError, "this row of VALUES has %d values, but the first has %d", len(row), len(v.Rows[0])))
		}
	}
}

func (b *Binder) values(v *ast.Values, parent *scope) relation {
	checkRowLengths(v)
	s := &scope{parent: parent, clause: "VALUES"}
	node := &plan.Values{Rows: make([][]plan.Expr, len(v.Rows))}
	for i, row := range v.Rows {
		node.Rows[i] = b.exprs(row, s)
	}
	r := relation{node: node}
	for i, t := range b.unifyColumns(node.Rows, "VALUES", v) {
		r.names = append(r.names, "column"+strconv.Itoa(i+1))
		node.Columns = append(node.Columns, b.newColumn(r.names[i], t))
	}
	r.outputs = asExprs(node.Columns)
	return r
}

// unifyColumns casts each column of rows, in place, to one type.
func (b *Binder) unifyColumns(rows [][]plan.Expr, what string, at ast.Node) []types.Type {
	result := make([]types.Type, len(rows[0]))
	column := make([]plan.Expr, len(rows))
	for c := range result {
		for r, row := range rows {
			column[r] = row[c]
		}
		result[c] = b.unify(column, what, at)
		for r, row := range rows {
			row[c] = column[r]
		}
	}
	return result
}

// operands returns the queries that op combines. A chain of one operation is
// flat, so that a long one does not nest.
func operands(op *ast.SetOp) []ast.QueryBody {
	if left, ok := op.Left.(*ast.SetOp); ok && left.Op == op.Op && left.All == op.All {
		return append(operands(left), op.Right)
	}
	return []ast.QueryBody{op.Left, op.Right}
}

func (b *Binder) setOp(op *ast.SetOp, s *scope) relation {
	var parts []relation
	var rows [][]plan.Expr
	for _, operand := range operands(op) {
		part := b.body(operand, s)
		parts, rows = append(parts, part), append(rows, part.outputs)
		checkSameWidth(op, len(rows[0]), part, operand)
	}
	if s == nil || op != s.steps {
		b.likeFirstRow(rows, op)
	}
	node := b.newSetOp(op, parts[0].names, b.unifyColumns(rows, strings.ToUpper(op.Op), op))
	for i, first := range parts[0].outputs {
		node.Columns[i].Format, node.Columns[i].Title = b.formatOf(first), b.titleOf(first)
	}
	b.uniteSequenced(op, parts, node.Columns)
	for _, part := range parts {
		node.Branches = append(node.Branches, b.settle(part))
	}
	if (op.Op != "union" || !op.All) && slices.ContainsFunc(node.Columns, func(c *plan.Column) bool { return c.Of.Kind == types.JSONB || c.Of.IsCollated() }) {
		if op.Op == "union" {
			node.All = true
			return relation{&plan.Aggregate{Input: node, Keys: slices.Clone(node.Columns)}, parts[0].names, asExprs(node.Columns)}
		}
		result := node.Branches[0]
		for _, next := range node.Branches[1:] {
			result = b.groupedSetOp(op, result, next)
		}
		return relation{result.Input, parts[0].names, asExprs(result.Columns)}
	}
	return relation{node, parts[0].names, asExprs(node.Columns)}
}

// groupedSetOp combines two branches by grouping their rows, for values that can be equal
// without being stored alike. With ALL, the nth copy of a row meets the other side's nth.
func (b *Binder) groupedSetOp(op *ast.SetOp, left, right plan.Branch) plan.Branch {
	both := &plan.SetOp{Op: "union", All: true}
	for side, branch := range []plan.Branch{left, right} {
		input, row := branch.Input, asExprs(branch.Columns)
		if op.All {
			numbered, nth := b.numberRows(input, "row_number", &plan.Over{PartitionBy: slices.Clone(row)})
			input, row = numbered, append(row, nth)
		}
		both.Branches = append(both.Branches, b.project(input, append(row, integer(1<<side))))
	}
	for _, c := range both.Branches[0].Columns {
		both.Columns = append(both.Columns, b.newColumn(c.Name, c.Of))
	}
	last := len(both.Columns) - 1
	call := b.resolve("bit_or", asExprs(both.Columns[last:]), nil, op)
	sides := &plan.Measure{Column: b.newColumn("sides", intType), Call: call.Call, Args: call.Args}
	var node plan.Node = &plan.Aggregate{Input: both, Keys: slices.Clone(both.Columns[:last]), Measures: []*plan.Measure{sides}}
	if wanted, ok := map[string]int64{"except": 0b01, "intersect": 0b11}[op.Op]; ok {
		node = filter(node, b.apply("=", op, sides.Column, integer(wanted)))
	}
	return plan.Branch{Input: node, Columns: slices.Clone(both.Columns[:len(left.Columns)])}
}

func checkSameWidth(op *ast.SetOp, width int, part relation, at ast.Node) {
	if len(part.outputs) != width {
		panic(errorAt(at, sqlerr.SyntaxError, "this side of %s has %d columns, but the first has %d",
			strings.ToUpper(op.Op), len(part.outputs), width))
	}
}

func (b *Binder) newSetOp(op *ast.SetOp, names []string, ts []types.Type) *plan.SetOp {
	node := &plan.SetOp{Op: op.Op, All: op.All}
	for i, t := range ts {
		node.Columns = append(node.Columns, b.newColumn(names[i], t))
		if op.Op != "union" || !op.All {
			b.sortable(node.Columns[i], op)
		}
	}
	return node
}
