package plan

import "slices"

// Recollated returns the string that e is but for its collation, or nil.
func Recollated(e Expr) Expr {
	inner := CastFrom(e)
	if inner == nil {
		return nil
	}
	if from, to := inner.Type(), e.Type(); from.Collation != to.Collation && from.Collated(to.Collation) == to {
		return inner
	}
	return nil
}

// SeesSpelling reports whether e may tell apart values of a column that its collation finds equal.
// Such a condition can split a group, so it cannot be tested before the grouping.
func SeesSpelling(e Expr) bool {
	isCollated := func(e Expr) bool {
		column, ok := e.(*Column)
		return ok && column.Of.IsCollated()
	}
	compares := false
	switch e := e.(type) {
	case *Column, *Subquery:
		return Contains(e, isCollated)
	case *Call:
		compares = Mirrored(e.Func.Name) != ""
	case *Form:
		compares = e.Op == In || e.Op == IsNull
	}
	return slices.ContainsFunc(Args(e), func(arg Expr) bool { return (!compares || !isCollated(arg)) && SeesSpelling(arg) })
}
