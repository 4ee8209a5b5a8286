package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// mostKept is the greatest share of a table's rows for which a semi-join saves more than it costs.
const mostKept = 0.1

// reduceJoins thins out a large table by a small one before a join on several keys. The engine
// does so itself, inside the scan, but only for a join on one key; so it would look up every row.
//
//	before: Filter(a = id and c and a = a2 and b = b2, Join(Scan(a, b), Scan(id), Scan(a2, b2)))
//	after:  With(t: Filter(c, Scan(id)),
//	             Filter(a = id and a = a2 and b = b2, Join(Fence(Filter(a in t, Scan(a, b))), CommonScan(t), Scan(a2, b2))))
//
// A row whose key is not in t matches nothing in the join with t. The fence keeps the engine from joining
// first. It also shuts out the engine's own filters, so no other table may have conditions that would give one.
func (r *reshaper) reduceJoins() bool {
	return replace(r, func(n *plan.Filter) plan.Node {
		if _, ok := n.Input.(*plan.Join); !ok || plan.Correlated(n) {
			return nil
		}
		b := innerBlock(n)
		if b == nil || len(b.lakeScans()) < 3 || !areMovable(b.conditions...) {
			return nil
		}
		scans, joining := b.lakeScans(), b.conditions
		large, own := largestOf(scans), map[*plan.Scan][]plan.Expr{}
		for _, scan := range scans {
			own[scan], joining = split(joining, func(e plan.Expr) bool { return readsOnly(e, scan.Columns) })
		}
		filtered, _ := split(scans, func(scan *plan.Scan) bool { return scan != large && own[scan] != nil })
		if len(filtered) != 1 {
			return nil
		}
		small := filtered[0]
		keys, values := pairsOf(joining, large, small)
		if len(keys) != 1 || storedRows(large) < max(manyRows, storedRows(small)*fewRows) || r.sizes.Share(allOf(own[small])).Rows > mostKept ||
			!slices.ContainsFunc(scans, func(third *plan.Scan) bool {
				composite, _ := pairsOf(joining, large, third)
				return third != large && len(composite) > 1 && slices.Contains(composite, keys[0])
			}) {
			return nil
		}
		table, rows := r.share(small.Table.Name, Where(small, own[small]...))
		relations := b.nodes()
		relations[slices.Index(scans, small)] = rows
		relations[slices.Index(scans, large)] = &plan.Sort{
			Input: Where(large, append(own[large], r.isIn(keys[0], table, values[0]))...), Offset: plan.Bigint(0),
		}
		return &plan.With{Tables: []*plan.CommonTable{table}, Input: b.computing(n.Output(), joinOf(relations, joining))}
	})
}

// reduceSubqueries thins out the large table of a NOT EXISTS to the keys of the few rows that ask.
// The engine does so itself only if every comparison with the enclosing query is an equality.
//
//	before: Filter(c and not exists (Filter(k2 = k and v2 <> v, Scan(k2, v2))), rows)
//	after:  With(t: Filter(c, rows), Filter(not exists (Filter(k2 = k and v2 <> v and k2 in t, Scan(k2, v2))), CommonScan(t)))
//
// Each row that asks is in t, so the new condition follows from k2 = k.
func (r *reshaper) reduceSubqueries() bool {
	return replace(r, func(n *plan.Filter) plan.Node {
		if plan.Subqueries(n) == nil || plan.Correlated(n) {
			return nil
		}
		b := innerBlock(n)
		if b == nil || b.lakeScans() == nil {
			return nil
		}
		above, below := split(b.conditions, func(e plan.Expr) bool { return plan.Contains(e, plan.IsSubquery) })
		asking := joinOf(b.lakeScans(), below)
		for i, condition := range above {
			inner, key, value := unequalAbsence(condition, asking.Output())
			if inner == nil || !areMovable(below...) ||
				float64(storedRows(largestOf(b.lakeScans())))*r.narrowing(b.nodes(), below) > float64(storedRows(inner.lakeScans()[0]))*fewShare {
				continue
			}
			table, rows := r.share("asking", asking)
			reduced := joinOf(inner.lakeScans(), append(inner.conditions, r.isIn(key, table, value)))
			above[i] = plan.Logic(plan.Not, &plan.Subquery{Kind: plan.Exists, Input: reduced, Of: condition.Type()})
			return &plan.With{Tables: []*plan.CommonTable{table}, Input: b.computing(n.Output(), Where(rows, above...))}
		}
		return nil
	})
}

// unequalAbsence takes apart a NOT EXISTS of one large table that equates a key with one of some outer columns, and compares others otherwise.
func unequalAbsence(condition plan.Expr, outer []*plan.Column) (inner *block, key, value *plan.Column) {
	negated, _ := plan.ArgsOf(condition, plan.Not)
	if negated == nil {
		return nil, nil, nil
	}
	s, ok := negated[0].(*plan.Subquery)
	if !ok || s.Kind != plan.Exists {
		return nil, nil, nil
	}
	if inner = innerBlock(s.Input); inner == nil || len(inner.lakeScans()) != 1 || !areMovable(inner.conditions...) {
		return nil, nil, nil
	}
	scan := inner.lakeScans()[0]
	_, correlating := split(inner.conditions, func(e plan.Expr) bool { return readsOnly(e, scan.Columns) })
	keys, values := pairsOf(correlating, scan, &plan.Values{Columns: outer})
	if len(keys) != 1 || len(correlating) == 1 || storedRows(scan) < manyRows {
		return nil, nil, nil
	}
	return inner, keys[0], values[0]
}

// pairsOf returns the columns of two relations that some conditions equate.
func pairsOf(conditions []plan.Expr, left, right plan.Node) (ofLeft, ofRight []*plan.Column) {
	for _, e := range conditions {
		a, b := equated(e)
		if slices.Contains(right.Output(), a) {
			a, b = b, a
		}
		if slices.Contains(left.Output(), a) && slices.Contains(right.Output(), b) && (a.Of == b.Of || a.Of.IsInteger() && b.Of.IsInteger()) {
			ofLeft, ofRight = append(ofLeft, a), append(ofRight, b)
		}
	}
	return ofLeft, ofRight
}

// share returns a table of n's rows that is computed once, and what reads it in n's place.
func (r *reshaper) share(name string, n plan.Node) (*plan.CommonTable, plan.Node) {
	table := r.newTable(name, 1)
	table.Body = plan.Branch{Input: n, Columns: slices.Clone(n.Output())}
	return table, &plan.CommonScan{Table: table, Columns: slices.Clone(n.Output()), Sources: slices.Clone(n.Output())}
}

// isIn returns the condition that key is among the values of a column of a common table.
func (r *reshaper) isIn(key *plan.Column, table *plan.CommonTable, source *plan.Column) plan.Expr {
	table.Readers++
	values := &plan.CommonScan{Table: table, Columns: []*plan.Column{r.newColumn(source.Name, source.Of)}, Sources: []*plan.Column{source}}
	return &plan.Subquery{Kind: plan.Any, Comparison: "=", Args: []plan.Expr{key}, Input: values, Columns: slices.Clone(values.Columns), Of: types.Of(types.Bool)}
}
