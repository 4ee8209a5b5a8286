package binder

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

func isSetReturning(e *ast.Call) bool {
	kind, _ := function.Lookup(functionName(e))
	return kind == function.SetReturning
}

// series binds a set-returning call outside FROM, and returns the columns of its rows.
func (b *Binder) series(e *ast.Call, s *scope) []*plan.Column {
	if s.allows&series == 0 {
		panic(unsupported(e, "a set-returning function in this part of %s", s.clause).hint("Move it into FROM."))
	}
	call := b.resolve(functionName(e), b.exprs(e.Args, s), e.ArgNames, e)
	for _, known := range s.block.series {
		if plan.Equal(known.Call, call) && !plan.Contains(call, plan.IsVolatile) {
			return known.Columns
		}
	}
	added := b.newSeries(call, functionName(e))
	s.block.series = append(s.block.series, added)
	return added.Columns
}

// newSeries gives a call its columns. A lone one that the function does not name is called name.
func (b *Binder) newSeries(call *plan.Call, name string) plan.Series {
	declared := call.Func.Columns
	if len(declared) <= 1 {
		if len(declared) == 1 {
			name = declared[0].Name
		}
		declared = []function.Column{{Name: name, Type: call.Result}}
	}
	series := plan.Series{Call: call}
	for _, c := range declared {
		series.Columns = append(series.Columns, b.newColumn(c.Name, cmp.Or(c.Type, call.Result)))
	}
	return series
}

// derivedTable binds a subquery in FROM. No type holds a row, so for an output that is the row of a
// set-returning function it selects each member, and the output itself stands for their text.
func (b *Binder) derivedTable(written *ast.Query, parent *scope) (plan.Node, []field) {
	spread, members := spreadRowOutputs(written)
	q := b.finish(b.query(spread, parent))
	fields := fieldsOf(q.Names, q.Columns)
	for _, names := range slices.Backward(members) {
		at := len(fields) - len(names)
		row := slices.Clone(fields[at:])
		fields = fields[:at]
		output := slices.IndexFunc(fields, func(f field) bool { return f.name == row[0].name && f.members == nil })
		for i, name := range names {
			row[i].name = name
		}
		fields[output].members, fields[output].expr = row, b.apply(function.RowText, written, fieldExprs(row)...)
	}
	return q.Input, fields
}

// spreadRowOutputs returns q with the members of each row-valued output added, under that output's name.
func spreadRowOutputs(q *ast.Query) (_ *ast.Query, members [][]string) {
	written, ok := q.Body.(*ast.Select)
	if !ok {
		return q, nil
	}
	sel := *written
	for i, item := range written.Items {
		call, ok := item.Expr.(*ast.Call)
		if !ok || function.RowColumns(functionName(call)) == nil {
			continue
		}
		var names []string
		sel.Items = slices.Clone(sel.Items)
		for _, c := range function.RowColumns(functionName(call)) {
			member := ast.SelectItem{Expr: &ast.Field{Pos: call.Pos, Operand: call, Name: c.Name}, Alias: item.Name()}
			names, sel.Items = append(names, c.Name), append(sel.Items, member)
		}
		sel.Items[i], members = sel.Items[len(sel.Items)-len(names)], append(members, names)
	}
	if members == nil {
		return q, nil
	}
	spread := *q
	spread.Body = &sel
	return &spread, members
}

// members returns those of the row that e names, if it is an output of [Binder.derivedTable].
func (s *scope) members(e ast.Expr) []field {
	ref, ok := e.(*ast.ColumnRef)
	if !ok {
		return nil
	}
	var level *scope
	var row field
	if last := len(ref.Parts) - 1; last == 0 {
		level, row, _ = s.lookup(ref.Last(), ref)
	} else {
		var t table
		level, t = s.table(ref.Parts[:last], ref)
		row, _ = findField(t.fields, ref.Last(), ref)
	}
	for _, member := range row.members {
		level.reach(member, ref)
	}
	return row.members
}

// readsSeries reports whether e reads a column of one of list.
func readsSeries(e plan.Expr, list ...plan.Series) bool {
	return plan.Contains(e, func(part plan.Expr) bool {
		column, ok := part.(*plan.Column)
		return ok && slices.ContainsFunc(list, func(s plan.Series) bool { return slices.Contains(s.Columns, column) })
	})
}

// takeSeries removes and returns the series that keys read, and those inside them.
func (blk *block) takeSeries(keys []plan.Expr) []plan.Series {
	var taken, left []plan.Series
	readers := slices.Clone(keys)
	for _, s := range slices.Backward(blk.series) {
		if slices.ContainsFunc(readers, func(e plan.Expr) bool { return readsSeries(e, s) }) {
			taken, readers = append(taken, s), append(readers, s.Call)
		} else {
			left = append(left, s)
		}
	}
	slices.Reverse(left)
	blk.series = left
	return taken
}

// unnest expands series side by side, and one that reads another after it.
func unnest(input plan.Node, pending []plan.Series) plan.Node {
	for len(pending) > 0 {
		var ready, later []plan.Series
		for _, s := range pending {
			if readsSeries(s.Call, pending...) {
				later = append(later, s)
			} else {
				ready = append(ready, s)
			}
		}
		input, pending = &plan.Unnest{Input: input, Series: ready}, later
	}
	return input
}
