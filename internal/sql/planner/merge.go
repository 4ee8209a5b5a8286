package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
)

// mergeAggregates computes in one pass the aggregates that differ only in their conditions on one table.
//
//	before: Join(Aggregate(count(*), Filter(c and hour = 8, rows)), Aggregate(sum(x), Filter(c and hour = 9, rows)))
//	after:  With(t: Aggregate(count(*) filter hour = 8, sum(x) filter hour = 9, Filter(c and (hour = 8 or hour = 9), rows)),
//	             Join(CommonScan(t), CommonScan(t)))
//
// Each measure takes just the rows that it took before, and an aggregate without keys gives one row whatever its
// input. Conditions and arguments meet each other's rows, so none may be one that can fail.
func (r *reshaper) mergeAggregates() bool {
	var families [][]*total
	plan.Walk(r.query.Input, func(n plan.Node) {
		t := asTotal(n)
		if t == nil {
			return
		}
		at := slices.IndexFunc(families, func(f []*total) bool { return slices.EqualFunc(f[0].scans, t.scans, sameRows) })
		if at < 0 {
			at, families = len(families), append(families, nil)
		}
		families[at] = append(families[at], t)
	})
	with, readers := &plan.With{}, map[plan.Node]plan.Node{}
	for _, family := range families {
		if table := r.merged(family, readers); table != nil {
			with.Tables = append(with.Tables, table)
		}
	}
	if with.Tables == nil {
		return false
	}
	with.Input = plan.Rewriter{Before: func(n plan.Node) plan.Node { return readers[n] }}.Node(r.query.Input)
	r.query.Input, r.sizes = with, NewEstimator(with)
	return true
}

// total is an aggregate without keys over a join of column tables.
type total struct {
	node       *plan.Aggregate
	scans      []*plan.Scan
	conditions []plan.Expr
	measures   []*plan.Measure // Over the columns of the scans.
}

func asTotal(n plan.Node) *total {
	group, ok := n.(*plan.Aggregate)
	if !ok || !plan.AtMostOneRow(n) || len(group.Measures) == 0 || plan.Correlated(n) {
		return nil
	}
	b := innerBlock(group.Input)
	if b == nil || b.lakeScans() == nil {
		return nil
	}
	resolved := plan.Rebuild(group, []plan.Node{nil}, b.resolve).(*plan.Aggregate)
	if b.impossible || !areMovable(slices.Concat(plan.Exprs(resolved), b.conditions)...) ||
		slices.ContainsFunc(group.Measures, func(m *plan.Measure) bool { return !isSimple(m) }) {
		return nil
	}
	return &total{node: group, scans: b.lakeScans(), conditions: b.conditions, measures: resolved.Measures}
}

// merged returns the table that has all the measures of a family, and notes what reads it in the place of each. It returns nil if that would not pay.
func (r *reshaper) merged(family []*total, readers map[plan.Node]plan.Node) *plan.CommonTable {
	if len(family) < 2 {
		return nil
	}
	scans, renamed := r.sharedScans(family)
	conditions := make([][]plan.Expr, len(family))
	for i, t := range family {
		for _, e := range t.conditions {
			conditions[i] = append(conditions[i], substitute(e, renamed))
		}
	}
	common, _ := split(conditions[0], func(e plan.Expr) bool {
		return !slices.ContainsFunc(conditions, func(own []plan.Expr) bool { return !hasCondition(own, e) })
	})
	all, table := &plan.Aggregate{}, r.newTable("totals", len(family))
	var tests []plan.Expr
	reads := make([]*plan.CommonScan, len(family))
	for i, t := range family {
		_, own := split(conditions[i], func(e plan.Expr) bool { return hasCondition(common, e) })
		if test := allOf(own); !plan.Among(tests, test) {
			tests = append(tests, test)
		}
		reads[i] = &plan.CommonScan{Table: table, Columns: t.node.Output()}
		for _, m := range t.measures {
			m.EachExpr(func(e *plan.Expr) { *e = substitute(*e, renamed) })
			if m.Column = r.newColumn(m.Column.Name, m.Column.Of); own != nil {
				m.Filter = allOf(slices.Concat(own, plan.Conjuncts(m.Filter)))
			}
			all.Measures, reads[i].Sources = append(all.Measures, m), append(reads[i].Sources, m.Column)
		}
	}
	if !r.paysToMerge(scans, tests, len(family), len(all.Measures)) {
		return nil
	}
	if !plan.Among(tests, allOf(nil)) {
		common = append(common, plan.Logic(plan.Or, tests...))
	}
	all.Input, table.Body = joinOf(scans, common), plan.Branch{Input: all, Columns: all.Output()}
	for i, t := range family {
		readers[t.node] = reads[i]
	}
	return table
}

// sharedScans returns scans that have all the fields of a family's, and the columns of theirs that stand for the family's own.
func (r *reshaper) sharedScans(family []*total) (scans []*plan.Scan, renamed map[*plan.Column]plan.Expr) {
	renamed = map[*plan.Column]plan.Expr{}
	for place, first := range family[0].scans {
		shared := &plan.Scan{Table: first.Table, Alias: first.Alias, AsOf: first.AsOf, Statistics: first.Statistics, Paths: first.Paths}
		for _, t := range family {
			for i, c := range t.scans[place].Columns {
				field := t.scans[place].Fields[i]
				if !slices.Contains(shared.Fields, field) {
					shared.Fields, shared.Columns = append(shared.Fields, field), append(shared.Columns, r.newColumn(c.Name, c.Of))
				}
				renamed[c] = shared.Columns[slices.Index(shared.Fields, field)]
			}
		}
		scans = append(scans, shared)
	}
	return scans, renamed
}

// leastMerged is the number of passes from which one is better even if each could have skipped most of its table.
const leastMerged = 4

// paysToMerge takes a measure with a filter to cost, for each row that it tests, as much as a pass does for each that it reads.
func (r *reshaper) paysToMerge(scans []*plan.Scan, tests []plan.Expr, passes, measures int) bool {
	largest := largestOf(scans)
	if storedRows(largest) < manyRows || len(tests) == 1 {
		return storedRows(largest) >= manyRows
	}
	either := plan.Logic(plan.Or, tests...)
	at := slices.IndexFunc(scans, func(scan *plan.Scan) bool { return readsOnly(either, scan.Columns) })
	if at < 0 {
		return false
	}
	tested, share := &reshaper{sizes: NewEstimator(scans[at])}, 0.0
	for _, test := range tests {
		share = min(share+tested.knownShare(plan.Conjuncts(test)), 1)
	}
	if scans[at] != largest {
		return passes >= leastMerged && share*float64(measures) <= float64(passes)/2
	}
	// Apart, each pass may skip the objects that its conditions rule out. Together they are worth it only if they read most, and can be grouped first.
	return share >= 0.5 && measures >= leastTested && tested.areFewGroups(columnsRead(largest.Columns, either), float64(storedRows(largest)))
}

func allOf(conditions []plan.Expr) plan.Expr {
	if len(conditions) == 0 {
		return plan.Boolean(true)
	}
	return plan.Logic(plan.And, conditions...)
}
