package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/parser/pseudo"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// tree binds CONNECT BY as two common tables.
//
//	rows   those of FROM, each with a number in the order of siblings, and a ring
//	walk   a recursion with a step for each way to a row, which is joined to rows again and sorted by its trail
//
// Rows have one ring if PRIOR reads the same values of them. A way loops if it meets a ring twice.
type tree struct {
	*Binder
	*ast.Hierarchy
	parent       *scope
	rows         *common
	visible      names // Over the body of rows.
	number, ring int   // Their places in rows. There is no ring, and so -1, if no loop can be told.
	oneRow       bool
}

// The places in a step. After them come two for each pseudo-column: what the step hands to its children, and its own value.
const (
	stepNumber = iota
	stepLevel
	stepTrail // The numbers of the rows from the root.
	stepRings
	stepComputed
)

var (
	startedTrail = formula("ARRAY[a]")
	longerTrail  = formula("array_append(a, b)")
	onTrail      = formula("a @> ARRAY[b]")
	nextLevel    = formula("a + 1")
	longerPath   = formula("coalesce(a, '') || coalesce(c, '') || coalesce(b, '')")
	asFlag       = formula("a::int4")
)

func (b *Binder) hierarchy(src *ast.ShapedFrom, input plan.Node, visible names, where ast.Expr, parent *scope) (plan.Node, names) {
	t := &tree{Binder: b, Hierarchy: src.Hierarchy, parent: parent, visible: visible, ring: -1, oneRow: isOneRow(input)}
	t.numberSiblings(input)
	walk := t.walk()
	steps, row := b.commonScan(walk), t.read(nil)
	step := asExprs(steps.Columns)
	var node plan.Node = &plan.Join{Left: steps, Right: row.scan, On: b.apply("=", t, step[stepNumber], row.scan.Columns[t.number])}
	order := []plan.SortKey{{Expr: step[stepTrail]}}
	if t.oneRow {
		order[0].Expr = step[stepLevel]
	}
	s := row.scope
	s.tables = append(s.tables, pseudoTable(pseudo.LevelTable, "level", step[stepLevel]))
	for i, c := range t.Computed {
		value := step[stepComputed+2*i+1]
		switch c.Name {
		case pseudo.IsLeaf:
			node, value = t.leaves(node, step[stepLevel], order)
		case pseudo.IsCycle:
			value = t.hasLoopingChild(step)
		}
		computed := b.extend(node)
		s.tables = append(s.tables, pseudoTable(c.Table, c.Name, computed.column(value)))
		node = computed.node()
	}
	node = &plan.Sort{Input: b.where(node, where, s), Keys: order}
	return &plan.With{Tables: []*plan.CommonTable{t.rows.table, walk.table}, Input: node}, s.names
}

func isOneRow(n plan.Node) bool {
	if p, ok := n.(*plan.Project); ok {
		return isOneRow(p.Input)
	}
	return plan.IsOneRow(n)
}

func (b *Binder) newCommon(name string, body plan.Branch) *common {
	b.lastID++
	c := &common{table: &plan.CommonTable{ID: b.lastID, Name: name, Body: body}}
	for _, column := range body.Columns {
		c.names = append(c.names, column.Name)
	}
	return c
}

func (t *tree) numberSiblings(input plan.Node) {
	s := &scope{names: t.visible, parent: t.parent, clause: "CONNECT BY"}
	s.tables = append(slices.Clip(s.tables), pseudoTable(pseudo.LevelTable, "level", plan.Bigint(0)))
	siblings := slices.Concat(t.sortKeys(t.Siblings, s), orderOf(input))
	var priors []plan.SortKey
	for _, c := range t.Computed {
		if c.Connects {
			priors = append(priors, plan.SortKey{Expr: t.sortable(t.expr(c.Args[0], s), c)})
		}
	}
	keyed := t.extend(input)
	if slices.ContainsFunc(priors, func(key plan.SortKey) bool { return plan.Contains(key.Expr, plan.IsVolatile) }) {
		priors = nil
	}
	for _, keys := range [][]plan.SortKey{siblings, priors} {
		for i, key := range keys {
			keys[i].Expr = keyed.column(key.Expr)
		}
	}
	node, _ := t.numberRows(keyed.node(), "row_number", &plan.Over{OrderBy: siblings})
	if t.number = len(node.Output()) - 1; priors != nil {
		node, _ = t.numberRows(node, "dense_rank", &plan.Over{OrderBy: priors})
		t.ring = t.number + 1
	}
	t.rows = t.newCommon("rows", plan.Branch{Input: node, Columns: node.Output()})
	t.rows.table.Materialized = new(true)
}

// treeRow is one reading of a tree's rows.
type treeRow struct {
	scan  *plan.CommonScan
	scope *scope
}

// read scans the rows again, for a level if one is given.
func (t *tree) read(level plan.Expr) treeRow {
	scan := t.commonScan(t.rows)
	now := make(map[plan.Expr]plan.Expr, len(scan.Columns))
	for i, source := range scan.Sources {
		now[source] = scan.Columns[i]
	}
	var moved func([]field) []field
	moved = func(fields []field) []field {
		fields = slices.Clone(fields)
		for i, f := range fields {
			fields[i].expr, fields[i].members = plan.Replace(f.expr, func(e plan.Expr) plan.Expr { return now[e] }), moved(f.members)
		}
		return fields
	}
	s := &scope{names: names{fields: moved(t.visible.fields)}, parent: t.parent, clause: "CONNECT BY"}
	for _, own := range t.visible.tables {
		s.tables = append(s.tables, table{name: own.name, home: own.home, fields: moved(own.fields), hidden: moved(own.hidden), scalar: own.scalar})
	}
	if level != nil {
		s.tables = append(s.tables, table{name: pseudo.LevelTable, fields: []field{{name: "level", expr: level}, {name: "rownum", expr: level}}})
	}
	return treeRow{scan, s}
}

func (t *tree) walk() *common {
	if mention := pseudo.Find(pseudo.CountsRows, &t.ConnectBy); mention != nil && !t.oneRow {
		panic(unsupported(mention, "ROWNUM in the CONNECT BY of a table").hint("Use LEVEL."))
	}
	root := t.read(plan.Bigint(1))
	first := t.project(t.where(root.scan, t.StartWith, root.scope), t.step(root, nil))
	union := &plan.SetOp{Op: "union", All: true}
	for _, c := range first.Columns {
		union.Columns = append(union.Columns, t.newColumn(c.Name, c.Of))
	}
	walk := t.newCommon("walk", plan.Branch{Input: union, Columns: union.Columns})
	parents := t.commonScan(walk)
	above := asExprs(parents.Columns)
	child, connects, loops := t.children(above)
	var node plan.Node = &plan.Join{Left: parents, Right: child.scan, On: plan.SimplifyCondition(connects)}
	if loops != nil && t.NoCycle {
		node = filter(node, logic(plan.Not, loops))
	} else if loops != nil { // The engine may test this ahead of the join's own condition.
		node = filter(node, choose([]plan.Expr{connects}, []plan.Expr{t.apply(function.NoLoop, t, loops)}, boolean(false)))
	}
	next := t.step(child, above)
	for i, e := range next {
		next[i] = t.convert(e, union.Columns[i].Of, t)
	}
	union.Branches, walk.table.Recursive = []plan.Branch{first, t.project(node, next)}, true
	return walk
}

// children reads the rows that may follow a step, and returns the conditions that one does, and that it then loops.
func (t *tree) children(above []plan.Expr) (child treeRow, connects, loops plan.Expr) {
	child = t.read(nextLevel(t.Binder, above[stepLevel:stepLevel+1], t))
	for i, c := range t.Computed {
		if c.Connects {
			child.scope.tables = append(child.scope.tables, pseudoTable(c.Table, c.Name, above[stepComputed+2*i]))
		}
	}
	if t.ring >= 0 {
		loops = onTrail(t.Binder, []plan.Expr{above[stepRings], child.scan.Columns[t.ring]}, t)
	}
	return child, t.condition(t.ConnectBy, child.scope, "CONNECT BY"), loops
}

// step returns the values of one for a row. A root has no step above it.
func (t *tree) step(row treeRow, above []plan.Expr) []plan.Expr {
	unused, level := boolean(false), plan.Expr(plan.Bigint(1))
	if above != nil {
		level = nextLevel(t.Binder, above[stepLevel:stepLevel+1], t)
	}
	trail := func(place, of int, wanted bool) plan.Expr {
		if !wanted {
			return unused
		} else if above == nil {
			return startedTrail(t.Binder, []plan.Expr{row.scan.Columns[of]}, t)
		}
		return longerTrail(t.Binder, []plan.Expr{above[place], row.scan.Columns[of]}, t)
	}
	values := []plan.Expr{row.scan.Columns[t.number], level, trail(stepTrail, t.number, !t.oneRow), trail(stepRings, t.ring, t.ring >= 0)}
	for _, c := range t.Computed {
		args := t.exprs(c.Args, row.scope)
		if len(args) == 0 {
			values = append(values, unused, unused)
			continue
		}
		own := t.typed(args[0], textType)
		inherited := plan.Expr(&plan.Const{Of: own.Type()})
		if above != nil {
			inherited = above[len(values)]
		}
		switch {
		case c.Name == pseudo.Prior:
			values = append(values, own, inherited)
			continue
		case c.Name == pseudo.Path:
			if above == nil {
				inherited = text("")
			}
			own = t.convert(longerPath(t.Binder, []plan.Expr{inherited, t.oracleText(own, c), t.oracleText(args[1], c)}, c), textType, c)
		case above != nil:
			own = inherited
		}
		values = append(values, own, own)
	}
	return values
}

// leaves adds whether each row is one: in depth-first order, the row after it is no deeper.
func (t *tree) leaves(input plan.Node, level plan.Expr, order []plan.SortKey) (plan.Node, plan.Expr) {
	call := t.resolve("lead", []plan.Expr{level, integer(1), plan.Bigint(0)}, nil, t)
	next := &plan.Measure{Column: t.newColumn("next", call.Result), Call: call.Call, Args: call.Args, Over: &plan.Over{OrderBy: slices.Clone(order)}}
	return &plan.Window{Input: input, Measures: []*plan.Measure{next}}, asFlag(t.Binder, []plan.Expr{t.apply("<=", t, next.Column, level)}, t)
}

func (t *tree) hasLoopingChild(step []plan.Expr) plan.Expr {
	if t.ring < 0 {
		return integer(0)
	}
	child, connects, loops := t.children(step)
	return asFlag(t.Binder, []plan.Expr{&plan.Subquery{Kind: plan.Exists, Input: filter(child.scan, logic(plan.And, connects, loops)), Of: boolType}}, t)
}
