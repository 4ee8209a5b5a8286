package binder

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// from joins a FROM list to node, which may be nil, and whose names are visible.
func (b *Binder) from(items []ast.TableExpr, node plan.Node, visible names, parent *scope) (plan.Node, names) {
	for _, item := range items {
		left := &scope{names: visible, parent: parent}
		right, rightNames := b.tableExpr(item, parent, left)
		visible = visible.beside(rightNames, item)
		if node == nil {
			node = right
		} else {
			node = &plan.Join{Left: node, Right: right, Lateral: left.reached}
		}
	}
	if node == nil {
		node = plan.OneRow()
	}
	return node, visible
}

// tableExpr binds one entry of FROM. Only a lateral one sees the entries before it, which are in lateral.
func (b *Binder) tableExpr(item ast.TableExpr, parent, lateral *scope) (plan.Node, names) {
	switch item := item.(type) {
	case *ast.ShapedFrom:
		return b.source(item, parent)
	case *ast.TableRef:
		if item == b.joined.ref {
			return b.joined.node, b.joined.visible
		}
		node, fields := b.tableRef(item, parent)
		stored, relation := b.unguarded(node), schema.ID(0)
		if len(fields) > 0 {
			relation = originOf(fields[0].expr).Relation
		}
		node, fields = b.timedTable(node, fields, item, parent)
		visible := b.housed(aliased(item.Last(), item.Alias, fields), item, relation).partitioned(stored)
		if scan, ok := node.(*plan.Scan); ok && scan.Table.System {
			visible.tables[0].system = scan.Table.ID
		}
		return b.sampled(b.onePartition(node, visible.tables[0], item), item.Sample), visible
	case *ast.DerivedTable:
		if item.Lateral {
			parent = lateral
		}
		node, fields := b.derivedTable(item.Query, parent)
		node, fields = b.timedResult(node, fields, nil, parent)
		return node, aliased("", item.Alias, fields)
	case *ast.TableFunction:
		if rows := b.splitRows(item); rows != nil {
			return b.tableExpr(rows, parent, lateral)
		}
		node, fields := b.tableFunction(item, &scope{parent: lateral, clause: "a function in FROM"})
		visible := aliased(item.Call.Name.Last(), item.Alias, fields)
		visible.tables[0].scalar = len(fields) == 1 && item.Types == nil
		return node, visible
	case *ast.Pivot:
		return b.pivot(item, parent, lateral)
	case *ast.Unpivot:
		return b.unpivot(item, parent, lateral)
	case *ast.AnalyticCall:
		return b.analyticCall(item, parent)
	case *ast.TableOperator:
		return b.tableOperator(item, parent)
	default:
		return b.join(item.(*ast.Join), parent, lateral)
	}
}

// sampled keeps each of node's rows by chance, whichever the method. The screen keeps the draw below any join.
func (b *Binder) sampled(node plan.Node, sample *ast.Sample) plan.Node {
	if sample == nil {
		return node
	}
	if sample.Method != "bernoulli" && sample.Method != "system" {
		panic(errorAt(sample, sqlerr.UndefinedObject, "TABLESAMPLE has no method named %q", sample.Method).hint("Use BERNOULLI or SYSTEM."))
	}
	written, float := sample.Percent, types.Of(types.Float8)
	percent, ok := b.assignable(b.expr(written, &scope{clause: "TABLESAMPLE"}), float, "TABLESAMPLE", written).(*plan.Const)
	switch {
	case !ok && b.Describing:
		return node
	case !ok:
		panic(unsupported(written, "TABLESAMPLE with a percentage that is not constant"))
	case percent.Value.IsNull() || !(percent.Value.Float() >= 0 && percent.Value.Float() <= 100):
		panic(errorAt(written, sqlerr.InvalidTablesampleArgument, "the percentage of TABLESAMPLE must be from 0 to 100"))
	}
	chance := &plan.Const{Of: float, Value: types.NewFloat(percent.Value.Float() / 100)}
	return plan.Screen(&plan.Filter{Input: node, Condition: b.apply("<", sample, b.apply("random", sample), chance)})
}

func refuseSample(ref *ast.TableRef) {
	if ref.Sample != nil {
		panic(unsupported(ref.Sample, "TABLESAMPLE on anything but a stored table"))
	}
}

// systemColumn returns a column that a system table has besides those of *, or nil.
func (t table) systemColumn(name string, at ast.Node) plan.Expr {
	const frozenTransaction = 2
	var value plan.Expr
	switch {
	case t.system != 0 && name == "tableoid":
		value = &plan.Const{Of: types.Of(types.OID), Value: types.NewInt(int64(t.system))}
	case t.system != 0 && name == "xmin":
		value = &plan.Const{Of: types.Of(types.XID), Value: types.NewInt(frozenTransaction)}
	default:
		return nil
	}
	return t.unlessPadding(value, at)
}

func aliased(name string, alias ast.Alias, fields []field) names {
	shown := slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.hidden })
	for i, name := range renamed(fieldNames(shown), alias) {
		shown[i].name = name
	}
	visible := single(cmp.Or(alias.Name, name), shown)
	visible.tables[0].hidden = fields[len(shown):]
	return visible
}

func renamed(names []string, alias ast.Alias) []string {
	if len(alias.Columns) > len(names) {
		panic(errorAt(alias.Columns[len(names)], sqlerr.InvalidColumnReference, "%q has %d columns, but %d are named",
			alias.Name, len(names), len(alias.Columns)))
	}
	names = slices.Clone(names)
	for i, column := range alias.Columns {
		names[i] = column.Name
	}
	return names
}

func (b *Binder) join(j *ast.Join, parent, lateral *scope) (plan.Node, names) {
	left, leftNames := b.tableExpr(j.Left, parent, lateral)
	leftScope := &scope{names: leftNames, parent: lateral}
	right, rightNames := b.tableExpr(j.Right, parent, leftScope)
	if leftScope.reached && (j.Kind == ast.RightJoin || j.Kind == ast.FullJoin) {
		panic(errorAt(j.Right, sqlerr.InvalidColumnReference, "a LATERAL table cannot read the other side of a RIGHT or FULL join"))
	}
	node := &plan.Join{Kind: j.Kind, Left: left, Right: right, Lateral: leftScope.reached}
	visible := leftNames.beside(rightNames, j.Right)
	if j.On != nil {
		node.On = plan.SimplifyCondition(b.condition(j.On, b.joinScope(visible, parent), "ON"))
	} else {
		node.On, visible.fields = b.using(j, leftNames.fields, rightNames.fields)
	}
	if j.Kind == ast.RightJoin || j.Kind == ast.FullJoin {
		b.pad(&node.Left, visible.tables[:len(leftNames.tables)])
	}
	if j.Kind == ast.LeftJoin || j.Kind == ast.FullJoin {
		b.pad(&node.Right, visible.tables[len(leftNames.tables):])
	}
	if j.Alias.Name != "" {
		visible = aliased("", j.Alias, visible.fields)
	}
	return node, visible
}

// using returns the condition of a USING or NATURAL join, and its columns with the shared ones first.
func (b *Binder) using(j *ast.Join, left, right []field) (plan.Expr, []field) {
	shared := j.Using
	for _, f := range left {
		if j.Natural && slices.Contains(fieldNames(right), f.name) {
			shared = append(shared, ast.Ident{Pos: j.Pos, Name: f.name})
		}
	}
	var conditions []plan.Expr
	var merged []field
	for _, name := range shared {
		l, inLeft := findField(left, name.Name, name)
		r, inRight := findField(right, name.Name, name)
		if !inLeft || !inRight {
			panic(errorAt(name, sqlerr.UndefinedColumn, "column %q of USING must be on both sides of the join", name.Name))
		}
		if slices.Contains(fieldNames(merged), name.Name) {
			panic(errorAt(name, sqlerr.DuplicateColumn, "USING names column %q more than once", name.Name))
		}
		pair := []plan.Expr{l.use(), r.use()}
		t := b.unify(pair, "USING", name)
		conditions = append(conditions, b.apply("=", name, l.expr, r.expr))
		value := pair[0]
		switch j.Kind {
		case ast.RightJoin:
			value = pair[1]
		case ast.FullJoin:
			value = &plan.Form{Op: plan.Coalesce, Args: pair, Of: t}
		}
		merged = append(merged, field{name: name.Name, expr: value})
	}
	sharedNames := fieldNames(merged)
	others := slices.DeleteFunc(slices.Concat(left, right), func(f field) bool { return slices.Contains(sharedNames, f.name) })
	if len(conditions) == 0 {
		return nil, others
	}
	return logic(plan.And, conditions...), append(merged, others...)
}

func (b *Binder) tableFunction(f *ast.TableFunction, s *scope) (plan.Node, []field) {
	if call := b.withoutVoids(f.Call); call != f.Call {
		shorter := *f
		shorter.Call, f = call, &shorter
	}
	if node, fields := b.routineRows(f, s); node != nil {
		return node, fields
	}
	if f.Types != nil {
		return b.records(f, s)
	}
	calls := append([]*ast.Call{f.Call}, f.Beside...)
	columnName := func(call *ast.Call) string {
		if len(calls) > 1 || f.Alias.Name == "" || len(call.Args) > 1 && functionName(call) == "unnest" {
			return call.Name.Last()
		}
		return f.Alias.Name
	}
	if len(calls) == 1 && !isSetReturning(f.Call) {
		exprs, columnNames := []plan.Expr{b.expr(f.Call, s)}, []string{columnName(f.Call)}
		input := plan.Node(plan.OneRow())
		if call, ok := exprs[0].(*plan.Call); ok && call.Result.Is(types.Void) && !call.Func.OnCoordinator {
			// It is called for its effect, and the engine computes no value that nobody reads. It must compute a list to count its rows.
			only := &plan.Form{Op: plan.Array, Args: []plan.Expr{call}, Of: call.Result.ArrayOf()}
			series := b.newSeries(b.resolve("unnest", []plan.Expr{only}, nil, f), columnNames[0])
			input, exprs[0] = &plan.Unnest{Input: input, Series: []plan.Series{series}}, series.Columns[0]
		}
		if f.Ordinality {
			exprs, columnNames = append(exprs, b.convert(integer(1), bigintType, f)), append(columnNames, "ordinality")
		}
		row := b.project(input, exprs)
		return row.Input, fieldsOf(columnNames, row.Columns)
	}
	node := &plan.Unnest{Input: plan.OneRow()}
	for _, call := range calls {
		for _, rows := range b.rowsOf(call, s) {
			node.Series = append(node.Series, b.newSeries(rows, columnName(call)))
		}
	}
	if f.Ordinality {
		node.Ordinality = b.newColumn("ordinality", bigintType)
	}
	var fields []field
	for _, c := range node.Output() {
		fields = append(fields, field{name: c.Name, expr: c})
	}
	return node, fields
}

// rowsOf returns the set-returning calls whose rows, side by side, are those of a call in FROM.
func (b *Binder) rowsOf(call *ast.Call, s *scope) []*plan.Call {
	if !isSetReturning(call) {
		only := b.array(&ast.Array{Pos: call.Pos, Elements: []ast.Expr{call}}, s, nil)
		return []*plan.Call{b.resolve("unnest", []plan.Expr{only}, nil, call)}
	}
	refuseAggregateSyntax(call)
	name, args := functionName(call), b.exprs(call.Args, s)
	if name != "unnest" || len(args) < 2 {
		return []*plan.Call{b.resolve(name, args, call.ArgNames, call)}
	}
	calls := make([]*plan.Call, len(args))
	for i := range args {
		calls[i] = b.resolve(name, args[i:i+1], nil, call)
	}
	return calls
}
