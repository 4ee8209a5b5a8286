package binder

import (
	"fmt"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Check binds a new CHECK constraint, and returns the columns that it names.
func (b *Binder) Check(condition ast.Expr, t *schema.Relation) (_ map[string]schema.FieldID, err error) {
	defer catch(&err)
	b.view = &viewContext{defining: true}
	fields, named := b.watchedFields(t)
	needGoBodies(b.checkCondition(condition, t.Name, fields), "a CHECK constraint", condition)
	return named(), nil
}

// needGoBodies refuses an expression that only a worker can compute, where the coordinator must.
func needGoBodies(e plan.Expr, clause string, at ast.Node) {
	plan.Contains(e, func(part plan.Expr) bool {
		if call, ok := part.(*plan.Call); ok && call.Body() == nil {
			panic(unsupported(at, "function %s in %s", call.Func.Name, clause))
		}
		return false
	})
}

func (b *Binder) checkCondition(condition ast.Expr, tableName string, fields []field) plan.Expr {
	s := &scope{names: single(tableName, fields), clause: "a CHECK constraint", noSubqueries: true, anyQualifier: true}
	return b.condition(condition, s, "CHECK")
}

// Stored returns t's constraints and a query for its rows, so that one can be tested against the other.
func (b *Binder) Stored(t *schema.Relation) (_ plan.Target, _ *plan.Query, err error) {
	defer catch(&err)
	scan := b.scan(t)
	return b.linkedTarget(t, effect{inserts: true}), &plan.Query{Branch: plan.Branch{Input: scan, Columns: slices.Clone(scan.Columns)}}, nil
}

// Indexed returns t's indexes and a query for what one of them needs: each row, with NULL
// for the columns that it does not read, and then its id. They come in the order of its keys.
func (b *Binder) Indexed(t *schema.Relation, tree schema.ID) (_ plan.Target, _ *plan.Query, err error) {
	defer catch(&err)
	target, scan := b.target(t), b.scan(t)
	scan.Paths = nil // Some of them are still empty.
	index := target.Paths.Indexes[slices.IndexFunc(target.Paths.Indexes, func(x *plan.Index) bool { return x.Tree == tree })]
	needed := append(plan.PlacesRead(target.Row, append(slices.Clone(index.Exprs), index.Condition)...), t.PlacesOf(index.Include)...)
	row := asExprs(scan.Columns)
	for place, c := range t.Columns {
		if !slices.Contains(needed, place) {
			row[place] = &plan.Const{Of: c.Type}
		}
	}
	row = append(row, b.rowID(scan))
	return target, &plan.Query{Branch: b.project(b.inKeyOrder(scan, index.Index), row)}, nil
}

// Moved returns the constraints and indexes of one definition of a table, and a query for its rows under another.
func (b *Binder) Moved(from, to *schema.Relation) (_ plan.Target, _ *plan.Query, err error) {
	defer catch(&err)
	scan := b.scan(from)
	scan.Paths = nil
	row := make([]plan.Expr, len(to.Columns))
	for i, c := range to.Columns {
		if row[i] = (&plan.Const{Of: c.Type}); from.IndexOfField(c.ID) >= 0 {
			row[i] = b.convert(scan.Columns[from.IndexOfField(c.ID)], c.Type, nil)
		}
	}
	return b.target(to), &plan.Query{Branch: b.project(b.inKeyOrder(scan, to.Primary), row)}, nil
}

// inKeyOrder sorts a table's rows by those leading keys of an index, which may be nil, that are its columns.
func (b *Binder) inKeyOrder(scan *plan.Scan, index *schema.Index) plan.Node {
	sort := &plan.Sort{Input: scan}
	for i := 0; index != nil && i < len(index.Keys); i++ {
		key := index.Keys[i]
		if key.Partition { // Each partition then gets its rows in order.
			continue
		}
		at := scan.Table.IndexOfField(key.Column)
		if at < 0 || key.Type.Kind == types.JSONB {
			break
		}
		sort.Keys = append(sort.Keys, plan.SortKey{Expr: scan.Columns[at], Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	if sort.Keys == nil {
		return scan
	}
	return sort
}

// target binds what concerns t alone.
func (b *Binder) target(t *schema.Relation) plan.Target {
	target := plan.Target{Table: t, Row: b.rowOf(t), Veiled: b.veiled(t)}
	target.Paths = b.paths(t, target.Row)
	for _, c := range t.Checks {
		var fields []field
		for name, id := range c.Columns {
			fields = append(fields, field{name: name, expr: target.Row[t.IndexOfField(id)]})
		}
		// It is the table's owner who calls its functions, or even a DELETE would need EXECUTE on them.
		b.asStored(t, schema.View{Sources: c.Sources, Invoker: c.Sources == nil}, nil, func() { target.Checks = append(target.Checks, b.checkCondition(storedExpr(c.SQL), t.Name, fields)) })
	}
	return withRowDigests(target)
}

func (b *Binder) defaultOf(c schema.Column) (value plan.Expr) {
	if next := b.nextValue(c); next != nil {
		return next
	}
	if c.Default == "" {
		return &plan.Const{Of: c.Type}
	}
	elsewhere(nil, func() {
		value = b.stored(b.expr(storedExpr(c.Default), &scope{clause: "DEFAULT", noSubqueries: true}), c, nil)
	})
	return value
}

// stored casts a value for a column.
func (b *Binder) stored(e plan.Expr, c schema.Column, at ast.Node) plan.Expr {
	if e = b.mysqlStored(b.readByColumn(e, c, at), c, at); e.Type() == c.Type {
		return e
	}
	what := fmt.Sprintf("column %q", c.Name)
	if c.Type.RefusesRounding() {
		if e = b.typed(e, c.Type); e.Type().Element().IsFloat() {
			e = b.assignable(e, unmodified(c.Type), what, at)
		}
		if t := e.Type(); t.Kind == types.Numeric && t.Scale > c.Type.Scale {
			e = b.apply(function.WithinPlaces, at, e, integer(int64(c.Type.Scale)), text(c.Name))
		}
	}
	return b.assignable(e, c.Type, what, at)
}

// columnValue binds a value, or DEFAULT, for a column.
func (b *Binder) columnValue(e ast.Expr, c schema.Column, s *scope) plan.Expr {
	if isDefault(e) {
		return b.defaultOf(c)
	}
	return b.stored(b.expr(e, s), c, e)
}
