package planner

import (
	"maps"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// windowSubqueries computes a correlated aggregate from the rows that the enclosing query has read already.
//
//	before: Filter(k = id and kind = 1 and x < (select avg(x2) from t t2 where k2 = id), Join(Scan(t), Scan(d)))
//	after:  Filter(x < a, Window(a: avg(x) per k, Filter(k = id and kind = 1, Join(Scan(t), Scan(d)))))
//
// The enclosing query must join the subquery's tables by just the subquery's conditions. A partition is then the
// subquery's rows, each repeated once for each matching row of the other tables. That changes no average, least
// or greatest value; a sum or a count needs a proof that one row matches.
func (r *reshaper) windowSubqueries() bool {
	return replace(r, func(n *plan.Filter) plan.Node {
		if plan.Subqueries(n) == nil || plan.Correlated(n) {
			return nil
		}
		outer := innerBlock(n)
		if outer == nil {
			return nil
		}
		above, below := split(outer.conditions, func(e plan.Expr) bool { return plan.Contains(e, plan.IsSubquery) })
		if !areMovable(below...) {
			return nil
		}
		for _, s := range plan.Subqueries(&plan.Values{Rows: [][]plan.Expr{above}}) {
			window, value := r.asWindow(s, outer.nodes(), below)
			if window == nil {
				continue
			}
			for i, e := range above {
				above[i] = plan.Replace(e, func(part plan.Expr) plan.Expr {
					if part == plan.Expr(s) {
						return value
					}
					return nil
				})
			}
			return outer.computing(n.Output(), Where(window, above...))
		}
		return nil
	})
}

// asWindow returns a window over the join of some relations, and the subquery's value in its columns; or nil.
func (r *reshaper) asWindow(s *plan.Subquery, relations []plan.Node, conditions []plan.Expr) (*plan.Window, plan.Expr) {
	top := &block{computed: map[*plan.Column]plan.Expr{}}
	if top.add(s.Input, false); s.Kind != plan.Scalar || top.impossible || len(top.relations) != 1 || top.conditions != nil {
		return nil, nil
	}
	group, ok := top.relations[0].node.(*plan.Aggregate)
	if !ok || !plan.AtMostOneRow(group) {
		return nil, nil
	}
	inner := innerBlock(group.Input)
	if inner == nil {
		return nil, nil
	}
	twins, others := twinsOf(inner.lakeScans(), relations)
	if others == nil {
		return nil, nil
	}
	keys, single := r.partitioning(inner.conditions, conditions, twins, others)
	if keys == nil {
		return nil, nil
	}
	window, values := &plan.Window{Input: joinOf(relations, conditions)}, map[*plan.Column]plan.Expr{}
	for _, m := range group.Measures {
		name := m.Call.Func.Name
		if !isSimple(m) || m.Filter != nil || !single && (name == "sum" || name == "count" || !isHarmless(m)) {
			return nil, nil
		}
		measure := &plan.Measure{Column: r.newColumn(m.Column.Name, m.Column.Of), Call: m.Call, Over: &plan.Over{PartitionBy: keys}}
		for _, arg := range m.Args {
			if arg = inner.resolve(arg); !areMovable(arg) || !readsOnly(arg, keysOf(twins)) {
				return nil, nil
			}
			measure.Args = append(measure.Args, substitute(arg, twins))
		}
		window.Measures, values[m.Column] = append(window.Measures, measure), measure.Column
	}
	return window, substitute(top.resolve(s.Columns[0]), values)
}

// twinsOf finds among some relations another scan of each table. It returns the columns of
// those that stand for the scans' own, and the relations that are left; nil if one has no twin.
func twinsOf(scans []*plan.Scan, relations []plan.Node) (twins map[*plan.Column]plan.Expr, others []plan.Node) {
	if !slices.ContainsFunc(scans, func(scan *plan.Scan) bool { return storedRows(scan) >= manyRows }) {
		return nil, nil
	}
	twins, others = map[*plan.Column]plan.Expr{}, slices.Clone(relations)
	for _, scan := range scans {
		at := slices.IndexFunc(others, func(n plan.Node) bool {
			twin, ok := n.(*plan.Scan)
			return ok && !twin.ReadsTree() && sameRows(scan, twin)
		})
		if at < 0 || len(others) == 1 {
			return nil, nil
		}
		twin := others[at].(*plan.Scan)
		for i, field := range scan.Fields {
			if place := slices.Index(twin.Fields, field); place >= 0 {
				twins[scan.Columns[i]] = twin.Columns[place]
			}
		}
		others = slices.Delete(others, at, at+1)
	}
	return twins, others
}

// partitioning returns the keys by which the rows that meet the outer conditions fall into those of the
// subquery's runs, and whether each comes once. It returns nil if they do not, or are too many.
func (r *reshaper) partitioning(inner, outer []plan.Expr, twins map[*plan.Column]plan.Expr, others []plan.Node) (keys []plan.Expr, single bool) {
	own, foreign := keysOf(twins), joinOf(others, nil).Output()
	var shared []plan.Expr
	for _, e := range inner {
		if shared = append(shared, substitute(e, twins)); readsOnly(e, own) {
			continue
		}
		key, value := equated(e)
		if twins[key] == nil {
			key, value = value, key
		}
		if twins[key] == nil || !slices.Contains(foreign, value) {
			return nil, false
		}
		keys, single = append(keys, twins[key]), single || len(others) == 1 && isUnique(others[0], value)
	}
	ofOthers, ofTwins := split(outer, func(e plan.Expr) bool { return readsOnly(e, foreign) })
	if !sameConditions(shared, ofTwins) {
		return nil, false
	}
	if r.narrowing(others, ofOthers) > fewShare {
		return nil, false
	}
	return keys, single
}

func sameConditions(a, b []plan.Expr) bool {
	return !slices.ContainsFunc(a, func(e plan.Expr) bool { return !hasCondition(b, e) }) &&
		!slices.ContainsFunc(b, func(e plan.Expr) bool { return !hasCondition(a, e) })
}

func keysOf(columns map[*plan.Column]plan.Expr) []*plan.Column {
	return slices.Collect(maps.Keys(columns))
}
