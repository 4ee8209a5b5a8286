package joinindex

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// keyUse says how well a query narrows the first key of some index.
type keyUse uint8

const (
	unkeyed keyUse = iota
	byRange        // Also the first rows in the key's order.
	byValue
)

// keyUse returns the best way into any of scans, which are joined to others.
func (o outlook) keyUse(scans []*plan.Scan, others []plan.Node) keyUse {
	f := factsOf(o.conditions)
	var all []*plan.Column
	for _, scan := range scans {
		all = append(all, scan.Columns...)
	}
	for _, other := range others {
		all = append(all, other.Output()...)
	}
	best := unkeyed
	for _, key := range f.firstKeys(scans...) {
		best = max(best, f.narrowing(key, all))
		if o.order != nil && f.same(o.order, key) {
			best = max(best, byRange)
		}
		if slices.ContainsFunc(others, func(other plan.Node) bool { return f.few(other, all) && f.joins(key, other) }) {
			return byValue
		}
	}
	return best
}

// firstKeys returns the first key of each index that has all the rows that are wanted.
func (f facts) firstKeys(scans ...*plan.Scan) (keys []plan.Expr) {
	for _, scan := range scans {
		if scan.Paths == nil {
			continue
		}
		for _, index := range scan.Paths.Indexes {
			first := 0
			if len(index.Keys) > 0 && index.Keys[0].Partition {
				first++
			}
			unmet := func(e plan.Expr) bool { return !f.imply(e) }
			if first < len(index.Keys) && serves(index, scan) && !slices.ContainsFunc(plan.Conjuncts(index.Condition), unmet) {
				keys = append(keys, index.Exprs[first])
			}
		}
	}
	return keys
}

// serves reports whether a scan can go through an index, which is never followed to a row in OFS.
func serves(index *plan.Index, scan *plan.Scan) bool {
	for i, field := range scan.Fields {
		tested := index.Condition != nil && reads(index.Condition, scan.Columns[i:i+1])
		if scan.Table.InOFS() && !index.Holds(field) && !tested {
			return false
		}
	}
	return true
}

// few reports whether a leaf gives few enough rows to look others up by.
func (f facts) few(leaf plan.Node, varying []*plan.Column) bool {
	switch leaf := leaf.(type) {
	case *plan.Values:
		return true
	case *plan.Scan:
		return slices.ContainsFunc(f.firstKeys(leaf), func(key plan.Expr) bool { return f.narrowing(key, varying) == byValue })
	}
	return plan.AtMostOneRow(leaf)
}

// joins reports whether key equals a column of leaf.
func (f facts) joins(key plan.Expr, leaf plan.Node) bool {
	return slices.ContainsFunc(leaf.Output(), func(c *plan.Column) bool { return f.same(key, c) })
}

func (f facts) same(a, b plan.Expr) bool {
	return plan.Equal(substitute(unwidened(a), f.equal), substitute(unwidened(b), f.equal))
}

// narrowing says how the conditions compare key with values that read none of varying.
func (f facts) narrowing(key plan.Expr, varying []*plan.Column) (best keyUse) {
	compares := func(operand plan.Expr, values ...plan.Expr) bool {
		return f.same(operand, key) && !slices.ContainsFunc(values, func(v plan.Expr) bool { return reads(v, varying) })
	}
	for _, e := range f.conditions {
		if form, ok := e.(*plan.Form); ok && form.Op == plan.AnyElement && !reads(form.Args[0], varying) {
			e = form.Args[1]
		}
		switch e := e.(type) {
		case *plan.Form:
			if (e.Op == plan.In || e.Op == plan.IsNull) && compares(e.Args[0], e.Args[1:]...) {
				return byValue
			}
		case *plan.Call:
			if use := comparisons[e.Func.Name]; use > best && (compares(e.Args[0], e.Args[1]) || compares(e.Args[1], e.Args[0])) {
				best = use
			}
		}
	}
	return best
}

var comparisons = map[string]keyUse{"=": byValue, "<": byRange, "<=": byRange, ">": byRange, ">=": byRange}
