package binder

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// This file has Teradata's rules for windows, set operations and the letter case of names.

// withDefaultFrame states the frame that Teradata gives a window that has none.
func (b *Binder) withDefaultFrame(w ast.Window, name string, kind function.Kind) ast.Window {
	if !b.Dialect.Teradata() || w.Frame != nil || w.OrderBy == nil {
		return w
	}
	if kind == function.Aggregate {
		w.Frame = &ast.Frame{Pos: w.Pos, Unit: "rows", End: ast.FrameBound{Kind: ast.UnboundedFollowing}}
	} else if name == "first_value" || name == "last_value" {
		w.Frame = &ast.Frame{Pos: w.Pos, Unit: "rows", End: ast.FrameBound{Kind: ast.CurrentRow}}
	}
	return w
}

// dropIdleOrder spares the sort of a window whose order cannot change its function's result.
func dropIdleOrder(m *plan.Measure, name string) {
	if f := m.Over.Frame; f != nil && f.Start == ast.UnboundedPreceding && f.End == ast.UnboundedFollowing && f.Exclude == "" &&
		slices.Contains([]string{"sum", "count", "avg", "min", "max"}, name) {
		m.Over.OrderBy, m.Over.Frame = nil, nil
	}
}

// resetWhen divides the partitions of over, with a new one at each row that meets a condition.
// Its key is a running count of such rows, which is a window of its own.
func (b *Binder) resetWhen(condition ast.Expr, over *plan.Over, s *scope) {
	if condition == nil {
		return
	}
	resets := b.condition(condition, s.in("RESET WHEN", s.allows&aggregates|windows), "RESET WHEN")
	call := b.resolve("count", []plan.Expr{choose([]plan.Expr{resets}, []plan.Expr{integer(1)}, &plan.Const{Of: intType})}, nil, condition)
	count := &plan.Measure{Column: b.newColumn("resets", call.Result), Call: call.Call, Args: call.Args, Over: &plan.Over{
		PartitionBy: slices.Clone(over.PartitionBy), OrderBy: slices.Clone(over.OrderBy),
		Frame: &plan.Frame{Unit: "rows", Start: ast.UnboundedPreceding, End: ast.CurrentRow},
	}}
	over.PartitionBy = append(over.PartitionBy, s.block.addWindow(count))
}

// addWindow returns the column of m, or of a window function that is the same.
func (blk *block) addWindow(m *plan.Measure) *plan.Column {
	for _, known := range blk.windows {
		if sameMeasure(known, m) {
			return known.Column
		}
	}
	blk.windows = append(blk.windows, m)
	return m.Column
}

// windowLayers computes measures. Each follows those that it reads, and goes in an operator above theirs.
func (b *Binder) windowLayers(input plan.Node, measures []*plan.Measure, r *reusedItems) plan.Node {
	for len(measures) > 0 {
		var ready, later []*plan.Measure
		var pending []*plan.Column
		for _, m := range measures {
			if slices.ContainsFunc(measureExprs([]*plan.Measure{m}), func(e plan.Expr) bool { return r.reads(e, pending) }) {
				later = append(later, m)
			} else {
				ready = append(ready, m)
			}
			pending = append(pending, m.Column)
		}
		computed := b.extend(b.supply(r, input, measureExprs(ready)...))
		computed.precompute(ready)
		input, measures = &plan.Window{Input: computed.node(), Measures: ready}, later
	}
	return input
}

// reads is [plan.Reads], but also looks into held items. r may be nil.
func (r *reusedItems) reads(e plan.Expr, columns []*plan.Column) bool {
	if r != nil {
		columns = slices.Clip(columns)
		for _, held := range r.held {
			if held.needs&windows != 0 && plan.Reads(held.value, columns) {
				columns = append(columns, held.column)
			}
		}
	}
	return plan.Reads(e, columns)
}

// likeFirstRow gives each string and number of rows the type that the first row has in its place, as Teradata's set operations do.
func (b *Binder) likeFirstRow(rows [][]plan.Expr, at ast.Node) {
	if !b.Dialect.Teradata() {
		return
	}
	for i, first := range rows[0] {
		t := b.leadingType(first)
		for _, row := range rows[1:] {
			row[i] = b.like(t, row[i], at)
		}
	}
}

// seedsAndSteps puts on the right of a UNION ALL each branch that reads the recursive table, as Teradata allows several.
func (b *Binder) seedsAndSteps(union *ast.SetOp, table string) (_ *ast.SetOp, steps int) {
	if !b.Dialect.Teradata() || !union.All {
		return union, 1
	}
	var sides [2]ast.QueryBody // By how often a branch reads the table.
	for _, branch := range operands(union) {
		reads := 0
		ast.Inspect(branch, func(n ast.Node) bool {
			if ref, ok := n.(*ast.TableRef); ok && len(ref.Parts) == 1 && ref.Last() == table {
				reads++
			}
			return true
		})
		if reads > 1 {
			return union, 1
		}
		if steps += reads; sides[reads] != nil {
			branch = &ast.SetOp{Pos: union.Pos, Op: union.Op, All: true, Left: sides[reads], Right: branch}
		}
		sides[reads] = branch
	}
	if sides[0] == nil || sides[1] == nil {
		return union, 1
	}
	return &ast.SetOp{Pos: union.Pos, Op: union.Op, All: true, Left: sides[0], Right: sides[1]}, steps
}

// leadingType is the type of e, in which a string literal has its own length.
func (b *Binder) leadingType(e plan.Expr) types.Type {
	if !isUntyped(e) {
		return e.Type()
	}
	b.pin(e)
	var t types.Type
	if c, ok := e.(*plan.Const); ok && !c.Value.IsNull() && c.Value.Str() != "" {
		t, _ = types.Named("varchar", []int{utf8.RuneCountInString(c.Value.Str())}) // Too long a literal has no limit.
		t = t.Collated(b.DefaultCollation())
	}
	return t
}

// like cuts a string to the length of t, and a number to its scale. It leaves any other value to the usual rules.
func (b *Binder) like(t types.Type, e plan.Expr, at ast.Node) plan.Expr {
	isNumber := func(t types.Type) bool { return t.IsInteger() || t.IsFloat() || t.Is(types.Numeric) }
	switch own := e.Type(); {
	case t.IsString() && t.Length > 0 && (own.IsString() || isUntyped(e)):
	case t.IsInteger() && isNumber(own) && !own.IsInteger():
		t = bigintType
	case t.Is(types.Numeric) && t.Scale < types.BareScale && (own.IsFloat() || own.Is(types.Numeric) && own.Scale > t.Scale):
		t = types.Decimal(types.MaxPrecision, int(t.Scale), types.Declared)
	default:
		return e
	}
	return b.cast(e, t, function.Explicit, at)
}

// caseBlindColumn finds for Teradata a column that has capitals, which only another dialect can have made. It may return nil.
func (b *Binder) caseBlindColumn(ref *ast.ColumnRef, s *scope) plan.Expr {
	name := ref.Last()
	for level := s; level != nil; level = level.parent {
		fields := level.fields
		if n := len(ref.Parts); n > 1 {
			at := slices.IndexFunc(level.tables, func(t table) bool { return t.answers(ref.Parts[:n-1]) })
			if at < 0 {
				continue
			}
			fields = level.tables[at].fields
		}
		spelled := name
		for _, f := range fields {
			if f.name == name {
				return nil
			} else if len(f.name) == len(name) && strings.EqualFold(f.name, name) {
				spelled = f.name
			}
		}
		if f, ok := findField(fields, spelled, ref); ok {
			return level.reach(f, ref)
		} else if len(ref.Parts) > 1 {
			break
		}
	}
	return nil
}

// columnPlace is [schema.Relation.IndexOf], blind to letter case if the dialect is.
func (b *Binder) columnPlace(t *schema.Relation, name string) int {
	if at := t.IndexOf(name); at >= 0 || !b.Dialect.Teradata() {
		return at
	}
	return slices.IndexFunc(t.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
}

// spelledRelation finds a relation by its folded name, or else by the capitals that another dialect gave it. It may return nil.
func (b *Binder) spelledRelation(name ast.Name) (*schema.Relation, error) {
	relation, err := b.Catalog.Relation(name.Parts)
	if relation == nil && name.Spelled != nil {
		return b.Catalog.Relation(name.Spelled)
	}
	return relation, err
}

// teradataColumn returns what ref means by Teradata's own rules, or nil.
func (b *Binder) teradataColumn(ref *ast.ColumnRef, s *scope) plan.Expr {
	if !b.Dialect.Teradata() {
		return nil
	}
	if e := b.aliasValue(ref, s); e != nil {
		return e
	}
	return b.caseBlindColumn(ref, s)
}

// asSpelled gives the columns of a statement's result the letter case of their quoted aliases.
func asSpelled(result *plan.Query, q *ast.Query) {
	for body := q.Body; ; {
		switch first := body.(type) {
		case *ast.Query:
			body = first.Body
			continue
		case *ast.SetOp:
			body = first.Left
			continue
		case *ast.Select:
			from := 0
			for _, item := range first.Items {
				if item.Spelled == "" {
					continue
				}
				if at := slices.Index(result.Names[from:], item.Alias); at >= 0 {
					result.Names[from+at], from = item.Spelled, from+at+1
				}
			}
		}
		return
	}
}

// amongList is value op ANY (list) or, with fails, whether op is false for any.
func (b *Binder) amongList(value plan.Expr, op string, fails bool, list []plan.Expr, at ast.Node) plan.Expr {
	return b.anyOf(value, list, func(value, item plan.Expr) plan.Expr {
		return negateIf(fails, b.verdict(b.compare(op, []plan.Expr{value}, []plan.Expr{item}, at), at))
	})
}
