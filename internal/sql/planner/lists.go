package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// joinLongLists turns a filter's long list of constants into rows, which reach a worker as data.
//
//	before: Filter(a in (1, 2, ...) and ((b = 1 and c = 2) or (b = 3 and c = 4) or ...))
//	after:  Filter(any(a, Values(1, 2, ...)) and any((b, c), Values((1, 2), (3, 4), ...)))
//
// The engine plans the first slowly, and the second in quadratic time.
func joinLongLists(q *plan.Query) (fired bool) {
	plan.Walk(q.Input, func(n plan.Node) {
		filter, ok := n.(*plan.Filter)
		if !ok {
			return
		}
		conditions, changed := plan.Conjuncts(filter.Condition), false
		for i, condition := range conditions {
			if rewritten := asMembership(condition); rewritten != nil {
				conditions[i], changed = rewritten, true
			}
		}
		if changed {
			filter.Condition = &plan.Form{Op: plan.And, Args: conditions, Of: filter.Condition.Type()}
			fired = true
		}
	})
	return fired
}

// asMembership returns nil unless e tests whether values are in a long list of constants.
func asMembership(e plan.Expr) plan.Expr {
	form, ok := e.(*plan.Form)
	switch {
	case !ok:
	case form.Op == plan.Not:
		if inner := asMembership(form.Args[0]); inner != nil {
			return &plan.Form{Op: plan.Not, Args: []plan.Expr{inner}, Of: form.Of}
		}
	case len(form.Args) <= plan.LongList+1:
	case form.Op == plan.In:
		return membership(form.Args[:1], slices.Collect(slices.Chunk(form.Args[1:], 1)))
	case form.Op == plan.Or:
		sought, _ := equalities(form.Args[0])
		rows := make([][]plan.Expr, len(form.Args))
		for i, term := range form.Args {
			var left []plan.Expr
			if left, rows[i] = equalities(term); left == nil || !slices.EqualFunc(left, sought, plan.Equal) {
				return nil
			}
		}
		return membership(sought, rows)
	}
	return nil
}

// equalities returns the two sides of a = x AND b = y, or nil for any other condition.
func equalities(e plan.Expr) (left, right []plan.Expr) {
	for _, condition := range plan.Conjuncts(e) {
		call, ok := condition.(*plan.Call)
		if !ok || call.Func.Name != "=" || plan.Contains(call, plan.IsVolatile) {
			return nil, nil
		}
		left, right = append(left, call.Args[0]), append(right, call.Args[1])
	}
	return left, right
}

func membership(sought []plan.Expr, rows [][]plan.Expr) plan.Expr {
	list := &plan.Values{Rows: rows}
	for i, first := range rows[0] {
		if slices.ContainsFunc(rows, func(row []plan.Expr) bool {
			_, constant := row[i].(*plan.Const)
			return !constant || row[i].Type() != first.Type()
		}) {
			return nil
		}
		list.Columns = append(list.Columns, &plan.Column{Name: "item", Of: first.Type()})
	}
	return &plan.Subquery{Kind: plan.Any, Comparison: "=", Args: sought, Input: list, Columns: list.Columns, Of: types.Of(types.Bool)}
}
