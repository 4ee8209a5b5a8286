package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// comparisons gives an operator's test with the column on its left.
var comparisons = map[string]schema.Comparison{
	"=": schema.In, "<": schema.Less, "<=": schema.LessOrEqual, ">": schema.Greater, ">=": schema.GreaterOrEqual,
}

// predicates returns the scan's conditions that compare a column with constants.
func predicates(scan *plan.Scan) []schema.Predicate {
	if columns := scan.Table.Columns; len(columns) > 0 && rejectsAll(scan.Conditions) {
		return []schema.Predicate{{Column: columns[0].ID, Comparison: schema.In}} // No value is in an empty list.
	}
	var found []schema.Predicate
	for _, condition := range scan.Conditions {
		if predicate, ok := AsPredicate(scan, condition); ok {
			found = append(found, predicate)
		}
		found = append(found, collatedPredicates(scan, condition)...)
	}
	return found
}

// AsPredicate returns the predicate that is true, false and NULL just when a condition on a scan's columns is.
func AsPredicate(scan *plan.Scan, condition plan.Expr) (_ schema.Predicate, ok bool) {
	subject, comparison, constants := dissect(condition)
	column, ok := withoutWidening(subject).(*plan.Column)
	if !ok || column.Of.IsCollated() && len(constants) > 0 {
		return schema.Predicate{}, false
	}
	values, ok := valuesAs(column.Of, constants)
	return schema.Predicate{Column: scan.Fields[slices.Index(scan.Columns, column)], Comparison: comparison, Values: values}, ok
}

// dissect returns a nil subject if the condition has no form that a store understands.
func dissect(condition plan.Expr) (subject plan.Expr, _ schema.Comparison, operands []plan.Expr) {
	args := plan.Args(condition)
	switch e := condition.(type) {
	case *plan.Call:
		if test, ok := comparisons[e.Func.Name]; ok {
			if _, constantFirst := args[0].(*plan.Const); constantFirst {
				return args[1], comparisons[plan.Mirrored(e.Func.Name)], args[:1]
			}
			return args[0], test, args[1:]
		}
	case *plan.Form:
		switch e.Op {
		case plan.In:
			return args[0], schema.In, args[1:]
		case plan.IsNull:
			return args[0], schema.IsNull, nil
		case plan.Not:
			if subject, comparison, _ := dissect(args[0]); comparison == schema.IsNull {
				return subject, schema.IsNotNull, nil
			}
		}
	}
	return nil, 0, nil
}

// withoutWidening looks through a cast that changes no number.
func withoutWidening(e plan.Expr) plan.Expr {
	if inner := plan.CastFrom(e); inner != nil && widens(inner.Type(), e.Type()) {
		return inner
	}
	return e
}

// valuesAs returns the operands as values of type t, if each is a constant that equals one.
func valuesAs(t types.Type, operands []plan.Expr) (values []types.Value, ok bool) {
	for _, operand := range operands {
		constant, ok := operand.(*plan.Const)
		if !ok || constant.Value.IsNull() || t.Array {
			return nil, false
		}
		value, ok := function.Equivalent(constant.Value, constant.Of, t)
		if !ok {
			return nil, false
		}
		values = append(values, value)
	}
	return values, true
}
