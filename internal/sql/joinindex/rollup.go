package joinindex

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// rollup answers a grouping from the groups of an aggregate index.
type rollup struct {
	*match
	*builder
	rows    *plan.Project
	grouped *plan.Aggregate // Nil if each of the index's groups is one of the query's.
}

// rollUp returns a node with the columns of n, or nil if the index cannot give them.
//
//	before: Aggregate(by a: count(*), avg(x), Scan(t))
//	after:  Project(a, n, s / c, Aggregate(by a: n = sum(count), s = sum(sum x), c = sum(count x), Scan(index by a, b)))
func (m *match) rollUp(b *builder, n *plan.Aggregate) plan.Node {
	r := &rollup{match: m, builder: b, rows: m.project(n.Keys)}
	if r.rows == nil {
		return nil
	}
	result := &plan.Project{Input: r.rows}
	if !r.hasOwnGroups(n) {
		r.grouped = &plan.Aggregate{Input: r.rows, Keys: n.Keys, Sets: n.Sets, Groupings: n.Groupings}
		result.Input = r.grouped
	}
	for _, key := range n.Keys {
		define(result, key, key)
	}
	for _, g := range n.Groupings {
		define(result, g.Column, g.Column)
	}
	for _, measure := range n.Measures {
		value := r.fromStored(measure)
		if value == nil {
			value = r.fromKeys(measure)
		}
		if value == nil {
			return nil
		}
		define(result, measure.Column, cast(value, measure.Column.Of))
	}
	return result
}

func (r *rollup) hasOwnGroups(n *plan.Aggregate) bool {
	ungrouped := func(key *plan.Column) bool { return !slices.Contains(r.rows.Exprs, plan.Expr(key)) }
	computed := func(m *plan.Measure) bool { return m.Filter != nil || r.stored(m) == nil }
	return n.Sets == nil && n.Groupings == nil && len(r.others) == 0 &&
		!slices.ContainsFunc(r.scan.Columns[:len(r.Values)], ungrouped) && !slices.ContainsFunc(n.Measures, computed)
}

// stored returns the index's columns from which a measure follows: two for an average, and otherwise one.
func (r *rollup) stored(m *plan.Measure) (columns []*plan.Column) {
	names := []string{m.Call.Func.Name}
	if names[0] == "avg" {
		names = []string{"sum", "count"}
	}
	same := func(a, b plan.Expr) bool { return plan.Equal(r.comparable(a), r.comparable(b)) }
	for _, name := range names {
		at := slices.IndexFunc(r.Measures, func(kept *plan.Measure) bool {
			return kept.Call.Func.Name == name && slices.EqualFunc(kept.Args, r.significantArgs(m), same)
		})
		if at < 0 || m.Distinct {
			return nil
		}
		columns = append(columns, r.scan.Columns[len(r.Values)+at])
	}
	return columns
}

// significantArgs leaves out what count(1) counts.
func (r *rollup) significantArgs(m *plan.Measure) []plan.Expr {
	if m.Call.Func.Name == "count" && len(m.Args) == 1 {
		if constant, ok := r.block.expand(m.Args[0]).(*plan.Const); ok && !constant.Value.IsNull() {
			return nil
		}
	}
	return m.Args
}

func (r *rollup) fromStored(m *plan.Measure) plan.Expr {
	columns := r.stored(m)
	filter, ok := r.input(m.Filter)
	if columns == nil || !ok {
		return nil
	}
	combine := func(name string, column *plan.Column) plan.Expr {
		value := r.compute(r.rows, column.Name, column)
		if r.grouped == nil {
			return value
		}
		combined := r.measure(name, value)
		combined.Filter = filter
		r.grouped.Measures = append(r.grouped.Measures, combined)
		return combined.Column
	}
	switch name := m.Call.Func.Name; name {
	case "count":
		zero := &plan.Const{Of: bigintType, Value: types.NewInt(0)}
		return &plan.Form{Op: plan.Coalesce, Args: []plan.Expr{cast(combine("sum", columns[0]), bigintType), zero}, Of: bigintType}
	case "avg":
		// The average's type decides the digits. The sum is NULL where the count is 0.
		quotient := apply("/", asNumeric(combine("sum", columns[0])), asNumeric(combine("sum", columns[1])))
		quotient.Call = &function.Call{Func: quotient.Func, Args: quotient.Call.Args, Result: m.Column.Of}
		return quotient
	default:
		return combine(name, columns[0])
	}
}

func asNumeric(e plan.Expr) plan.Expr {
	if e.Type().IsInteger() {
		return cast(e, types.Decimal(types.MaxPrecision, 0, types.Derived))
	}
	return e
}

// fromKeys computes a measure to which repeated rows make no difference, if it reads only keys.
func (r *rollup) fromKeys(m *plan.Measure) plan.Expr {
	if name := m.Call.Func.Name; !m.Distinct && name != "min" && name != "max" {
		return nil
	}
	own := *m
	own.Column, own.Args, own.OrderBy = r.column(m.Column.Name, m.Column.Of), slices.Clone(m.Args), slices.Clone(m.OrderBy)
	whole := true
	own.EachExpr(func(e *plan.Expr) {
		if *e = r.translate(*e); *e == nil {
			whole = false
		}
	})
	if !whole {
		return nil
	}
	for _, c := range r.rows.Input.Output() {
		if !slices.Contains(r.rows.Columns, c) {
			define(r.rows, c, c)
		}
	}
	r.grouped.Measures = append(r.grouped.Measures, &own)
	return own.Column
}

// input gives the grouping a column for an expression of the block, which may be nil.
func (r *rollup) input(e plan.Expr) (_ plan.Expr, ok bool) {
	if e == nil {
		return nil, true
	}
	if e = r.translate(e); e == nil {
		return nil, false
	}
	return r.compute(r.rows, "value", e), true
}
