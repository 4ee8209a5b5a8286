package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// What makes grouping twice pay.
const (
	leastTested   = 4   // Measures that test each row. The engine itself takes the others below a join.
	leastPerGroup = 50  // Rows.
	leastJoined   = 0.3 // The share of rows that the joins keep. The engine does not read most of the others.
)

// aggregateEarly groups the rows of one relation before they are joined and tested, as a pivot or a histogram tests them.
//
//	before: Aggregate(by week, sum(case when day = 'Mon' then x end), ..., Filter(k = id, Join(Scan(k, x), Scan(id, week, day))))
//	after:  Aggregate(by week, merge(s) filter day = 'Mon', ..., Filter(k = id, Join(Aggregate(by k, s: sum(x), Scan(k, x)), Scan(id, week, day))))
//
// The first grouping is by every column of the relation that anything but a measure's argument reads. So the rows of a
// group join alike and are tested alike, and a group that matches twice counts twice, as each of its rows would. No key
// is needed. The first sums take rows that the joins would have dropped, so they must be exact and unable to fail.
func (r *reshaper) aggregateEarly() bool {
	return replace(r, func(n *plan.Aggregate) plan.Node {
		if len(n.Measures) < leastTested {
			return nil
		}
		b := innerBlock(n.Input)
		if b == nil {
			return nil
		}
		measures, steering, values := testedMeasures(n, b)
		keys := b.computing(n.Keys, nil)
		if measures == nil || !areMovable(slices.Concat(steering, values, keys.Exprs, b.conditions)...) || plan.Correlated(n) {
			return nil
		}
		relations := b.nodes()
		at := r.measured(relations, values)
		if at < 0 {
			return nil
		}
		own := relations[at].Output()
		below, above := split(b.conditions, func(e plan.Expr) bool { return readsOnly(e, own) })
		first := &plan.Aggregate{Input: Where(relations[at], below...), Keys: columnsRead(own, slices.Concat(steering, keys.Exprs, above)...)}
		rows := r.sizes.Of(first.Input).Rows
		if r.sizes.Of(relations[at]).Rows < manyRows || !r.areFewGroups(first.Keys, rows) || r.sizes.Of(joinOf(relations, b.conditions)).Rows < leastJoined*rows {
			return nil
		}
		second := &plan.Aggregate{Keys: n.Keys, Sets: n.Sets, Groupings: n.Groupings}
		for _, m := range measures {
			second.Measures = append(second.Measures, r.secondHalf(m, first))
		}
		relations[at] = first
		joined := joinOf(relations, above)
		computed, _ := split(n.Keys, func(key *plan.Column) bool { return b.computed[key] != nil })
		second.Input = b.computing(slices.Concat(joined.Output(), computed), joined)
		return second
	})
}

// tested is a measure whose argument may have been CASE WHEN test THEN value ELSE 0 END, and is now that value.
type tested struct {
	*plan.Measure
	phases     function.Phases
	zeroUnless plan.Expr
}

// testedMeasures parts what chooses the rows of each measure from what it measures. It returns nil if too few choose, or one has no halves.
func testedMeasures(n *plan.Aggregate, b *block) (measures []tested, steering, values []plan.Expr) {
	for _, m := range plan.Rebuild(n, []plan.Node{nil}, b.resolve).(*plan.Aggregate).Measures {
		phases, ok := function.Split(m.Call)
		if !ok || !isSimple(m) || !isHarmless(m) || b.impossible {
			return nil, nil, nil
		}
		t := tested{Measure: m, phases: phases}
		if len(m.Args) == 1 {
			t.takeOutCase()
		}
		if test := slices.Concat(plan.Conjuncts(m.Filter), plan.Conjuncts(t.zeroUnless)); len(test) > 0 {
			steering = append(steering, allOf(test))
		}
		measures, values = append(measures, t), append(values, m.Args...)
	}
	if len(steering) < leastTested {
		return nil, nil, nil
	}
	return measures, steering, values
}

func (t *tested) takeOutCase() {
	choice, _ := plan.ArgsOf(t.Args[0], plan.Case)
	if len(choice) != 3 || choice[1].Type() != t.Args[0].Type() {
		return
	}
	switch otherwise, ok := choice[2].(*plan.Const); {
	case !ok:
	case otherwise.Value.IsNull():
		t.Args[0], t.Filter = choice[1], allOf(append(plan.Conjuncts(t.Filter), choice[0]))
	case t.Call.Func.Name == "sum" && otherwise.Value == types.NewInt(0):
		t.Args[0], t.zeroUnless = choice[1], choice[0]
	}
}

// measured returns the place of the largest relation that has all that some values read, or -1.
func (r *reshaper) measured(relations []plan.Node, values []plan.Expr) int {
	best, most := -1, 0.0
	for at, n := range relations {
		has := !slices.ContainsFunc(values, func(e plan.Expr) bool { return !readsOnly(e, n.Output()) })
		if rows := r.sizes.Of(n).Rows; has && rows > most {
			best, most = at, rows
		}
	}
	return best
}

// areFewGroups reports whether some keys are known to gather rows into far fewer groups, within which nothing tells their values apart.
func (r *reshaper) areFewGroups(keys []*plan.Column, rows float64) bool {
	groups := r.sizes.Groups(keys, Estimate{rows, HighConfidence})
	return len(keys) > 0 && groups.Confidence > NoConfidence && groups.Rows*leastPerGroup <= rows &&
		!slices.ContainsFunc(keys, func(key *plan.Column) bool { return !hasOneSpelling(key.Of) })
}

// secondHalf returns the measure that merges partial results, and has first compute those that it does not yet.
func (r *reshaper) secondHalf(m tested, first *plan.Aggregate) *plan.Measure {
	merge := &plan.Measure{Column: m.Column, Call: m.phases.Merge, Filter: m.Filter}
	for _, call := range m.phases.Partial {
		at := slices.IndexFunc(first.Measures, func(other *plan.Measure) bool {
			return other.Call.Func.Name == call.Func.Name && other.Call.Result == call.Result && slices.EqualFunc(other.Args, m.Args, plan.Equal)
		})
		if at < 0 {
			at = len(first.Measures)
			first.Measures = append(first.Measures, &plan.Measure{Column: r.newColumn("partial_"+call.Func.Name, call.Result), Call: call, Args: m.Args})
		}
		partial := plan.Expr(first.Measures[at].Column)
		if m.zeroUnless != nil {
			partial = &plan.Form{Op: plan.Case, Of: call.Result, Args: []plan.Expr{m.zeroUnless, partial, &plan.Const{Of: call.Result, Value: types.NewInt(0)}}}
		}
		merge.Args = append(merge.Args, partial)
	}
	return merge
}

// columnsRead returns those of some columns that exprs read.
func columnsRead(columns []*plan.Column, exprs ...plan.Expr) (read []*plan.Column) {
	for _, at := range plan.PlacesRead(columns, exprs...) {
		if !slices.Contains(read, columns[at]) {
			read = append(read, columns[at])
		}
	}
	return read
}
