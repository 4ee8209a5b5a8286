package binder

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// common is a common table as a name can reach it.
type common struct {
	table *plan.CommonTable
	names []string   // Nil until the columns are known.
	part  *plan.Part // Set if the table runs ahead of its readers.
	stage *stage     // Set if a table operator made it.
}

// with returns the scope in which w's tables are visible, and a function that defines them above their reader.
func (b *Binder) with(w *ast.With, parent *scope) (*scope, func(plan.Node) plan.Node) {
	unchanged := func(n plan.Node) plan.Node { return n }
	if w == nil {
		return parent, unchanged
	}
	s, inParts := &scope{parent: parent}, b.changesData(w)
	var tables []*plan.CommonTable
	for _, def := range w.Tables {
		if slices.ContainsFunc(s.commons, func(c *common) bool { return c.table.Name == def.Name.Name }) {
			panic(errorAt(def.Name, sqlerr.DuplicateAlias, "WITH defines %q more than once", def.Name.Name))
		}
		b.lastID++
		c := &common{table: &plan.CommonTable{ID: b.lastID, Name: def.Name.Name, Materialized: def.Materialized}}
		switch {
		case def.Change != nil:
			b.changePart(c, def, s)
		case w.Recursive:
			b.recursive(c, def, &scope{parent: s, commons: []*common{c}})
		default:
			c.define(def, b.finish(b.query(def.Query, s)))
		}
		if inParts && c.part == nil {
			b.queryPart(c)
		}
		s.commons, tables = append(s.commons, c), append(tables, c.table)
	}
	if inParts {
		return s, unchanged
	}
	return s, func(n plan.Node) plan.Node { return &plan.With{Tables: tables, Input: n} }
}

func (c *common) define(def ast.CommonTable, q *plan.Query) {
	c.table.Body = q.Branch
	c.names = renamed(q.Names, ast.Alias{Name: def.Name.Name, Columns: def.Columns})
}

// recursive binds a table of WITH RECURSIVE, which need not read itself.
func (b *Binder) recursive(c *common, def ast.CommonTable, s *scope) {
	q := def.Query
	if q.Enclosure != nil {
		defer b.speak(q.Enclosure.Dialect)()
	}
	union, ok := q.Body.(*ast.SetOp)
	if !ok || union.Op != "union" {
		c.define(def, b.finish(b.query(q, s)))
		return
	}
	inner, _ := b.with(q.With, s)
	union, steps := b.seedsAndSteps(union, def.Name.Name)
	if steps > 1 {
		inner = &scope{parent: inner, steps: union.Right.(*ast.SetOp)}
	}
	seed := b.body(union.Left, inner)
	first := b.finish(seed)
	ts := first.Types()
	for i, t := range ts {
		ts[i] = roomToGrow(b.roomForNumbers(t))
	}
	var node *plan.SetOp
	var again relation
	for settled := false; !settled; {
		node = b.newSetOp(union, first.Names, ts)
		c.table.Readers = 0
		c.define(def, &plan.Query{Branch: plan.Branch{Input: node, Columns: node.Columns}, Names: first.Names})
		again = b.body(union.Right, inner)
		checkSameWidth(union, len(ts), again, union.Right)
		b.likeFirstRow([][]plan.Expr{seed.outputs, again.outputs}, union)
		settled = !widenScales(ts, again.outputs)
	}
	switch {
	case c.table.Readers == 0:
		c.define(def, b.finish(b.query(q, s)))
		return
	case c.table.Readers > steps:
		panic(errorAt(union.Right, sqlerr.InvalidRecursion, "recursive table %q can read itself only once", def.Name.Name))
	case q.Temporal != nil:
		panic(unsupported(q, "a temporal qualifier inside a recursive query").hint("Put it before WITH."))
	case q.With != nil || q.OrderBy != nil || q.Limit != nil || q.Offset != nil:
		panic(unsupported(q, "WITH, ORDER BY, LIMIT or OFFSET in a recursive query"))
	}
	refuseRecursiveAggregate(c.table, again.node, union.Right)
	start := asExprs(first.Columns)
	for i, t := range ts {
		if shared := b.commonType([]plan.Expr{node.Columns[i], again.outputs[i]}, "UNION", union); shared.Kind != t.Kind {
			panic(errorAt(union.Left, sqlerr.DatatypeMismatch, "column %d of recursive table %q starts as %s but goes on as %s",
				i+1, def.Name.Name, t.Name(), shared.Name()).hint("Cast it in the first branch."))
		}
		start[i], again.outputs[i] = b.convert(start[i], t, union), b.convert(again.outputs[i], t, union)
	}
	node.Branches = []plan.Branch{b.project(first.Input, start), b.settle(again)}
	b.refuseSequenced(seed, "recursive query", q)
	b.refuseSequenced(again, "recursive query", q)
	c.table.Recursive = true
}

// refuseRecursiveAggregate refuses a branch that would give a row even for an empty step, and so never end.
func refuseRecursiveAggregate(table *plan.CommonTable, branch plan.Node, at ast.Node) {
	var reads func(plan.Node) bool
	reads = func(n plan.Node) bool {
		switch n := n.(type) {
		case *plan.CommonScan:
			return n.Table == table
		case *plan.Join, *plan.Filter:
			return slices.ContainsFunc(plan.Inputs(n), reads)
		}
		return false
	}
	plan.Walk(branch, func(n plan.Node) {
		if a, ok := n.(*plan.Aggregate); ok && len(a.Measures) > 0 && reads(a.Input) {
			panic(errorAt(at, sqlerr.InvalidRecursion, "recursive table %q cannot aggregate its own rows", table.Name))
		}
	})
}

// roomToGrow drops the limits that a first branch would put on later rows.
func roomToGrow(t types.Type) types.Type {
	if t.Kind != types.Numeric {
		return unmodified(t)
	}
	t.Precision = types.MaxPrecision
	t.Form = max(t.Form, types.Derived)
	return t
}

// widenScales makes bare each numeric of ts that later rows give more places, and reports whether there was one.
func widenScales(ts []types.Type, later []plan.Expr) (changed bool) {
	for i, t := range ts {
		if t.Kind == types.Numeric && later[i].Type().Scale > t.Scale && t.Scale < types.BareScale {
			ts[i], changed = unmodified(t), true
		}
	}
	return changed
}

// common finds a common table; nil if there is none of that name.
func (s *scope) common(name ast.Name) *common {
	for level := s; level != nil && len(name.Parts) == 1; level = level.parent {
		for _, c := range level.commons {
			if c.table.Name == name.Last() {
				return c
			}
		}
	}
	return nil
}

func (b *Binder) readCommon(c *common, ref *ast.TableRef) (plan.Node, []field) {
	if c.stage != nil {
		node := c.stage.read(b)
		return node, fieldsOf(c.names, node.Columns)
	}
	if c.part != nil {
		return b.readPart(c, ref)
	}
	if c.names == nil && c.table.Body.Input == nil {
		panic(errorAt(ref, sqlerr.InvalidRecursion, "%q can read itself only in the last branch of a UNION", c.table.Name))
	}
	node := b.commonScan(c)
	return node, fieldsOf(c.names, node.Columns)
}

func (b *Binder) commonScan(c *common) *plan.CommonScan {
	c.table.Readers++
	node := &plan.CommonScan{Table: c.table, Sources: slices.Clone(c.table.Body.Columns)}
	for i, source := range node.Sources {
		node.Columns = append(node.Columns, b.newColumn(c.names[i], source.Of))
		node.Columns[i].Origin, node.Columns[i].Format, node.Columns[i].Title = source.Origin, source.Format, source.Title
		node.Columns[i].Choices = source.Choices
	}
	return node
}
