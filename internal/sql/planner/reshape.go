package planner

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// manyRows is the size of the least table for which a plan is reshaped. Any plan reads a smaller one in a millisecond or two.
const manyRows = 50_000

// fewShare is the greatest share of a table's rows that cost less to keep or to sort than the table does to read.
const fewShare = 0.02

// reshaper holds a copy of a query for the rules that change its operators. They take apart only
// joins, filters and projections, so a [plan.Screen] is to them a table whose inside they never reach.
type reshaper struct {
	query  *plan.Query
	tally  Tallier
	sizes  *Estimator
	lastID int
}

// newReshaper returns nil if q is small, or has anything whose place or number of runs matters.
func newReshaper(q *plan.Query, tally Tallier) *reshaper {
	large, fixed := false, false
	plan.Walk(q.Input, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			large, fixed = large || storedRows(n) >= manyRows, fixed || n.Table.Foreign != nil
		case *plan.Operate:
			fixed = true
		case *plan.With:
			fixed = fixed || slices.ContainsFunc(n.Tables, func(t *plan.CommonTable) bool { return t.Recursive })
		}
	})
	if !large || fixed || hasEffects(q.Input) {
		return nil
	}
	q = workingCopy(q)
	return &reshaper{query: q, tally: tally, sizes: NewEstimator(q.Input), lastID: LastID(q.Input)}
}

// replace puts in the place of each node of one type what with returns for it, unless that is nil. Inputs come before their readers.
func replace[N plan.Node](r *reshaper, with func(N) plan.Node) (fired bool) {
	replaced := plan.Rewriter{After: func(n plan.Node) plan.Node {
		if candidate, ok := n.(N); ok {
			if replacement := with(candidate); replacement != nil {
				n, fired = replacement, true
			}
		}
		return n
	}}.Node(r.query.Input)
	if fired {
		r.query.Input, r.sizes = replaced, NewEstimator(replaced)
	}
	return fired
}

func (r *reshaper) newID() int {
	r.lastID++
	return r.lastID
}

func (r *reshaper) newColumn(name string, t types.Type) *plan.Column {
	return &plan.Column{ID: r.newID(), Name: name, Of: t}
}

// newTable returns a common table, as yet without a body, that is computed once.
func (r *reshaper) newTable(name string, readers int) *plan.CommonTable {
	materialized := true
	return &plan.CommonTable{ID: r.newID(), Name: name, Materialized: &materialized, Readers: readers}
}

// knownShare is the fraction of rows that meet some conditions, as far as statistics tell. It takes no guess for a fact.
func (r *reshaper) knownShare(conditions []plan.Expr) float64 {
	known, _ := split(conditions, func(e plan.Expr) bool { return r.sizes.Share(e).Confidence > NoConfidence })
	return r.sizes.shareOfAll(known).Rows
}

// narrowing is the known share of a join's rows that are left by those of some conditions that read one relation.
func (r *reshaper) narrowing(relations []plan.Node, conditions []plan.Expr) float64 {
	own, _ := split(conditions, func(e plan.Expr) bool {
		return slices.ContainsFunc(relations, func(n plan.Node) bool { return readsOnly(e, n.Output()) })
	})
	return r.knownShare(own)
}

// innerBlock takes n apart, unless it has an outer or a lateral join.
func innerBlock(n plan.Node) *block {
	b := &block{computed: map[*plan.Column]plan.Expr{}}
	b.add(n, false)
	if b.impossible || slices.ContainsFunc(b.relations, func(r relation) bool { return r.padded || plan.Correlated(r.node) }) {
		return nil
	}
	return b
}

// nodes returns the block's relations.
func (b *block) nodes() (nodes []plan.Node) {
	for _, r := range b.relations {
		nodes = append(nodes, r.node)
	}
	return nodes
}

// lakeScans returns the block's relations if all are scans of column tables, and otherwise nil.
func (b *block) lakeScans() (scans []*plan.Scan) {
	for _, r := range b.relations {
		scan, ok := r.node.(*plan.Scan)
		if !ok || scan.ReadsTree() {
			return nil
		}
		scans = append(scans, scan)
	}
	return scans
}

// computing returns a projection of input, which has the block's relations, to some columns of what was taken apart.
func (b *block) computing(columns []*plan.Column, input plan.Node) *plan.Project {
	p := &plan.Project{Input: input, Columns: slices.Clone(columns), Exprs: plan.AsExprs(columns)}
	for i, c := range columns {
		if e := b.computed[c]; e != nil {
			p.Exprs[i] = e
		}
	}
	return p
}

// joinOf returns the combinations of some relations' rows that meet the conditions. The engine chooses the order.
func joinOf[N plan.Node](relations []N, conditions []plan.Expr) plan.Node {
	joined := plan.Node(relations[0])
	for _, n := range relations[1:] {
		joined = &plan.Join{Left: joined, Right: n}
	}
	return Where(joined, conditions...)
}

func largestOf(scans []*plan.Scan) *plan.Scan {
	return slices.MaxFunc(scans, func(a, b *plan.Scan) int { return cmp.Compare(storedRows(a), storedRows(b)) })
}

func sameRows(a, b *plan.Scan) bool { return a.Table.ID == b.Table.ID && a.AsOf == b.AsOf }

// areMovable reports whether some expressions may be evaluated for any row, in any place that has their columns.
func areMovable(exprs ...plan.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e plan.Expr) bool { return tells(e) || plan.Contains(e, plan.IsSubquery) })
}

// readsOnly reports whether e reads no column but these.
func readsOnly(e plan.Expr, columns []*plan.Column) bool {
	return !plan.Correlated(&plan.Filter{Input: &plan.Values{Columns: columns}, Condition: e})
}

// hasCondition is [plan.Among], but finds a comparison either way round.
func hasCondition(conditions []plan.Expr, e plan.Expr) bool {
	if call, ok := e.(*plan.Call); ok && plan.Mirrored(call.Func.Name) != "" {
		if mirror := plan.Apply(plan.Mirrored(call.Func.Name), call.Args[1], call.Args[0]); mirror != nil && plan.Among(conditions, mirror) {
			return true
		}
	}
	return plan.Among(conditions, e)
}

// hasOneSpelling reports whether nothing can tell equal values of a type apart, as it can 0 and -0.
func hasOneSpelling(t types.Type) bool {
	return !t.Array && (isExact(t) || t.Is(types.Bool) || t.IsString() && !t.IsCollated())
}

// isExact reports whether a type is a number or a time that is held as an integer.
func isExact(t types.Type) bool {
	return t.IsInteger() || t.Is(types.Numeric) || t.Is(types.Date) || t.Is(types.Timestamp) || t.Is(types.Timestamptz)
}

// summableDigits leaves room in a sum for ten thousand million of the greatest values.
const summableDigits = types.MaxPrecision - 10

// isSimple reports whether a measure is one of the five simple ones, of all its rows in any order.
func isSimple(m *plan.Measure) bool {
	return !m.Distinct && len(m.OrderBy) == 0 && m.Call.Func.Kind == function.Aggregate &&
		slices.Contains([]string{"count", "sum", "avg", "min", "max"}, m.Call.Func.Name)
}

// isHarmless reports whether a simple measure is exact, and cannot overflow on rows that it would not have seen.
func isHarmless(m *plan.Measure) bool {
	if !m.Call.CanFail() {
		return true
	}
	t := m.Args[0].Type()
	return t.IsInteger() || t.Is(types.Numeric) && t.Precision <= summableDigits
}
