package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// groupSelfJoins finds the keys that have two different values by grouping, where a join would make every pair of their rows.
//
//	before: x in (Project(k, Filter(k = k2 and v <> v2, Join(Scan(k, v), Scan(k2, v2)))))
//	after:  x in (Project(k, Filter(k is not null and least <> greatest, Aggregate(by k, min(v), max(v), Scan(k, v)))))
//
// Two values differ just if the least and the greatest do. Each key now comes once, so nothing above may count rows.
func (r *reshaper) groupSelfJoins() (fired bool) {
	Prune(r.query)
	survey := &repeats{counted: map[int]bool{}}
	survey.visit(r.query.Input, false)
	for _, n := range survey.ignored {
		if grouped := r.groupedSelfJoin(n); grouped != nil {
			*n, fired = *grouped, true
		}
	}
	return fired
}

func (r *reshaper) groupedSelfJoin(n *plan.Project) *plan.Project {
	b := innerBlock(n)
	if b == nil || len(b.lakeScans()) != 2 {
		return nil
	}
	one, other := b.lakeScans()[0], b.lakeScans()[1]
	if !sameRows(one, other) || storedRows(one) < manyRows {
		return nil
	}
	group, twins := &plan.Aggregate{Input: one}, map[*plan.Column]plan.Expr{}
	var conditions []plan.Expr
	for _, e := range b.conditions {
		switch column, twin, operator := sameField(e, one, other); {
		case operator == "=" && twins[twin] == nil:
			group.Keys, twins[twin] = append(group.Keys, column), column
			conditions = append(conditions, plan.Logic(plan.Not, plan.Logic(plan.IsNull, column)))
		case operator == "<>" && group.Measures == nil:
			for _, name := range []string{"min", "max"} {
				call, err := function.Resolve(name, []function.Arg{{Type: column.Of}})
				if err != nil {
					return nil
				}
				group.Measures = append(group.Measures, &plan.Measure{Column: r.newColumn(name, call.Result), Call: call, Args: []plan.Expr{column}})
			}
			conditions = append(conditions, plan.Apply("<>", group.Measures[0].Column, group.Measures[1].Column))
		default:
			return nil
		}
	}
	if group.Keys == nil || group.Measures == nil || slices.Contains(conditions, nil) {
		return nil
	}
	grouped := b.computing(n.Columns, Where(group, conditions...))
	for i, e := range grouped.Exprs {
		if grouped.Exprs[i] = substitute(e, twins); !readsOnly(grouped.Exprs[i], group.Keys) {
			return nil
		}
	}
	return grouped
}

// sameField takes apart a comparison of an exact field of one scan with that of another. For any other condition the operator is "".
func sameField(condition plan.Expr, one, other *plan.Scan) (column, twin *plan.Column, operator string) {
	call, ok := condition.(*plan.Call)
	if !ok || len(call.Args) != 2 {
		return nil, nil, ""
	}
	for i, c := range one.Columns {
		at := slices.Index(other.Fields, one.Fields[i])
		if at >= 0 && isExact(c.Of) && slices.Contains(call.Args, plan.Expr(c)) && slices.Contains(call.Args, plan.Expr(other.Columns[at])) {
			return c, other.Columns[at], call.Func.Name
		}
	}
	return nil, nil, ""
}

// repeats finds the projections of which it matters only whether they give a row, and not how often.
type repeats struct {
	ignored []*plan.Project
	counted map[int]bool // The common tables that some reader counts.
}

func (s *repeats) visit(n plan.Node, ignored bool) {
	for _, sub := range plan.Subqueries(n) {
		s.visit(sub.Input, sub.Kind == plan.Any || sub.Kind == plan.Exists)
	}
	switch n := n.(type) {
	case *plan.Filter, *plan.Join:
	case *plan.Project:
		if ignored {
			s.ignored = append(s.ignored, n)
		}
	case *plan.Aggregate:
		ignored = len(n.Measures) == 0
	case *plan.CommonScan:
		s.counted[n.Table.ID] = s.counted[n.Table.ID] || !ignored
	case *plan.With:
		s.visit(n.Input, ignored)
		for _, t := range slices.Backward(n.Tables) {
			s.visit(t.Body.Input, !s.counted[t.ID])
		}
		return
	default:
		ignored = false
	}
	for _, input := range plan.Inputs(n) {
		s.visit(input, ignored)
	}
}
