package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// isUnique reports whether it is proved that no two rows of n have the same value of a column, other
// than NULL. The proof is a declared key, exact statistics of the scan's own snapshot, or a grouping.
func isUnique(n plan.Node, column *plan.Column) bool {
	at := slices.Index(n.Output(), column)
	if at < 0 || !hasOneSpelling(column.Of) {
		return false
	}
	switch n := n.(type) {
	case *plan.Scan:
		return n.Statistics != nil && n.Statistics.Columns[n.Fields[at]].Unique || n.AsOf == 0 && isDeclaredKey(n.Table, n.Fields[at])
	case *plan.Aggregate:
		return n.Sets == nil && (len(n.Keys) == 0 || len(n.Keys) == 1 && at == 0)
	case *plan.Project:
		source, ok := n.Exprs[at].(*plan.Column)
		return ok && isUnique(n.Input, source)
	case *plan.Filter, *plan.Sort, *plan.Window:
		return isUnique(plan.Inputs(n)[0], column)
	}
	return false
}

func isDeclaredKey(t *schema.Relation, field schema.FieldID) bool {
	return field != 0 && slices.ContainsFunc(t.AllIndexes(), func(index *schema.Index) bool {
		return index.Unique && index.Where == nil && len(index.Keys) == 1 && index.Keys[0].Column == field
	})
}

// equated returns the columns of a = b. A cast that changes no value may stand on either.
func equated(condition plan.Expr) (a, b *plan.Column) {
	call, ok := condition.(*plan.Call)
	if !ok || call.Func.Name != "=" {
		return nil, nil
	}
	a, _ = withoutWidening(call.Args[0]).(*plan.Column)
	b, _ = withoutWidening(call.Args[1]).(*plan.Column)
	if a == nil || b == nil || !hasOneSpelling(a.Of) || !hasOneSpelling(b.Of) || a.Of.IsString() && a.Of.Kind != b.Of.Kind {
		return nil, nil
	}
	return a, b
}
