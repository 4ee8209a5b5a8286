package planner

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Tallier returns a simple measure of the rows of a scan of the lake that meet some predicates, if the table's
// metadata gives it exactly. The measure is "count", "min" or "max" of a field, or "count" of field 0 for the rows.
type Tallier func(scan *plan.Scan, where []schema.Predicate, measure string, field schema.FieldID) (_ types.Value, ok bool)

// answerFromMetadata reads no row for a count, a least or a greatest value that the store already knows.
//
//	before: Aggregate(count(*), max(a), Filter(day >= '2026-01-01', Scan))
//	after:  Values(1200000, 97)
//
// Each condition must be just what its predicate says, and the store answers only from the scan's
// own snapshot. A policy or a secured view puts a screen over its scan, and is never answered.
func (r *reshaper) answerFromMetadata() bool {
	return replace(r, func(n *plan.Aggregate) plan.Node {
		if !plan.AtMostOneRow(n) || len(n.Measures) == 0 {
			return nil
		}
		b := innerBlock(n.Input)
		if b == nil || len(b.lakeScans()) != 1 {
			return nil
		}
		scan := b.lakeScans()[0]
		var where []schema.Predicate
		for _, condition := range b.conditions {
			if !readsOnly(condition, scan.Columns) {
				return nil
			}
			predicate, ok := AsPredicate(scan, condition)
			if !ok {
				return nil
			}
			where = append(where, predicate)
		}
		var row []plan.Expr
		for _, m := range n.Measures {
			field, ok := talliedField(scan, b, m)
			if !ok {
				return nil
			}
			value, ok := r.tally(scan, where, m.Call.Func.Name, field)
			if !ok {
				return nil
			}
			row = append(row, &plan.Const{Of: m.Column.Of, Value: value})
		}
		return &plan.Values{Columns: n.Output(), Rows: [][]plan.Expr{row}}
	})
}

// talliedField refuses the extremes of floats, whose bounds leave out NaN, and of strings, whose bounds may be cut short.
func talliedField(scan *plan.Scan, b *block, m *plan.Measure) (_ schema.FieldID, ok bool) {
	name := m.Call.Func.Name
	if !isSimple(m) || m.Filter != nil || name == "sum" || name == "avg" {
		return 0, false
	}
	if len(m.Args) == 0 {
		return 0, true
	}
	arg := b.resolve(m.Args[0])
	if constant, ok := arg.(*plan.Const); ok {
		return 0, name == "count" && !constant.Value.IsNull()
	}
	for i, c := range scan.Columns {
		if arg == plan.Expr(c) {
			return scan.Fields[i], name == "count" || isExact(c.Of) && c.Of.Scale == m.Column.Of.Scale
		}
	}
	return 0, false
}
