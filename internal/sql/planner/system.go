package planner

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// systemFeedCost is that of giving a worker one row of a system table, which the row executor must first read.
const systemFeedCost = 4

// catalogPatience favours the row executor for a query of the catalog. Such a query has
// many joins and few rows, so a worker spends longer on planning it than the rows take.
const catalogPatience = 10

// systemAccess returns the best lookup in a system table, the rows that it finds, and the conditions that are left.
// The access is nil if no key serves. A system table's keys are the columns whose distinct values are counted.
func systemAccess(n *plan.Scan, conditions []plan.Expr) (best *plan.Access, rows float64, residual []plan.Expr) {
	ch := newChooser(n, conditions, hopeful)
	rows, residual = float64(storedRows(n)), conditions
	for i, c := range n.Columns {
		distinct := n.Statistics.Columns[n.Fields[i]].Distinct
		if distinct == 0 || c.Of.Array || c.Of.Kind.IsReg() { // Two reg values may spell one object differently.
			continue
		}
		m, whole := ch.match(c, c.Of)
		if m == nil {
			continue
		}
		if found := countOf(*m) * float64(storedRows(n)) / float64(distinct); best == nil || found < rows {
			key := &schema.Index{Keys: []schema.IndexKey{{Column: n.Fields[i], Type: c.Of}}}
			best = &plan.Access{Index: &plan.Index{Index: key, Exprs: []plan.Expr{c}}, Matches: []plan.Match{*m}, Rows: max(int64(found), 1)}
			rows = found
			_, residual = split(conditions, func(e plan.Expr) bool { return e == whole })
		}
	}
	return best, rows, residual
}

// systemScan reads a system table, whose rows come in no order.
func (p *router) systemScan(n *plan.Scan, req request) *route {
	if len(req.order) > 0 {
		return nil
	}
	access, rows, residual := systemAccess(n, req.conditions)
	scan := *n
	scan.Access, scan.Conditions, scan.Predicates = access, nil, nil
	r := p.over(&scan)
	if r == nil {
		return nil
	}
	r.rows, r.cost, r.loose = rows, r.cost+rows+1, access == nil && rows > 0
	return p.filter(r, residual)
}

// ReadsOnlySystem reports whether root reads some system table, and no other.
func ReadsOnlySystem(root plan.Node) bool {
	some, only := false, true
	plan.EachScan(root, func(scan *plan.Scan) { some, only = true, only && scan.Table.System })
	return some && only
}
