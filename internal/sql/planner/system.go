package planner

import (
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// systemFeedCost is that of giving a worker one row of a system table, which the row executor must first read.
const systemFeedCost = 4

// catalogPatience favours the row executor for a query of the catalog. Such a query has
// many joins and few rows, so a worker spends longer on planning it than the rows take.
const catalogPatience = 10

// A pattern is sought only in a key that is nearly unique, and is taken to match a few names.
const mostRowsPerName, namesPerPattern = 3, 2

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
		found := float64(storedRows(n)) / float64(distinct)
		if m == nil && found <= mostRowsPerName {
			m = patternOn(c, n, conditions)
			found = min(found*namesPerPattern, float64(storedRows(n)))
		}
		if m == nil {
			continue
		}
		if found *= countOf(*m); best == nil || found < rows {
			key := &schema.Index{Keys: []schema.IndexKey{{Column: n.Fields[i], Type: c.Of}}}
			best = &plan.Access{Index: &plan.Index{Index: key, Exprs: []plan.Expr{c}}, Matches: []plan.Match{*m}, Rows: max(int64(found), 1)}
			rows = found
			_, residual = split(conditions, func(e plan.Expr) bool { return e == whole })
		}
	}
	return best, rows, residual
}

// patternOn finds a condition that holds a name to a pattern, unless that is known to start with a wildcard.
func patternOn(c *plan.Column, n *plan.Scan, conditions []plan.Expr) *plan.Match {
	for _, condition := range conditions {
		call, ok := condition.(*plan.Call)
		if !ok || call.Func.Name != "~~" && call.Func.Name != "~" || len(call.Args) != 2 || !c.Of.Is(types.Name) {
			continue
		}
		pattern := call.Args[1]
		if withoutHarmlessCasts(call.Args[0]) != plan.Expr(c) || !(restrictor{n.Columns}).known(pattern) {
			continue
		}
		if constant, ok := pattern.(*plan.Const); ok {
			if start, _ := plan.LiteralStart(call.Func.Name, constant.Value.Str()); start == "" {
				continue
			}
		}
		return &plan.Match{Value: pattern, Pattern: call.Func.Name}
	}
	return nil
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
