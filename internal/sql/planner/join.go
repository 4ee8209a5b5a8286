package planner

import (
	"math/bits"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// maxRelations is the most that one block may join in the row executor.
const maxRelations = 32

// set holds relations, by their places in a block.
type set uint32

func (s set) has(i int) bool { return s&(1<<i) != 0 }

// joiner orders the relations of a block. It tries each as the first, and then adds the cheapest next.
type joiner struct {
	*router
	relations []relation
	req       request
	owners    map[*plan.Column]int
	touched   []set  // The relations that each condition reads.
	after     []set  // Those that each relation must follow.
	related   []set  // Those that share a condition with each.
	once      []bool // It has effects, so it must not be run for each row of others.
	inner     map[innerKey]*route
}

// innerKey is a relation and those before it that matter to it.
type innerKey struct {
	relation int
	before   set
}

func (p *router) join(relations []relation, req request) (best *route) {
	if len(relations) == 1 {
		return p.route(relations[0].node, req)
	}
	if len(relations) > maxRelations {
		return nil
	}
	j := newJoiner(p, relations, req)
	for first, r := range relations {
		if r.padded || j.after[first] != 0 || slices.ContainsFunc(req.order, func(key plan.SortKey) bool { return j.read(key.Expr)&^(1<<first) != 0 }) {
			continue
		}
		own := request{conditions: j.ready(0, first), order: req.order, limit: req.limit}
		best = cheaper(best, j.finish(p.route(r.node, own), 1<<first), req.limit)
		for second := range relations {
			if len(req.order) == 0 && second != first && j.related[first].has(second) {
				best = cheaper(best, j.finish(j.merge(first, second), 1<<first|1<<second), req.limit)
			}
		}
	}
	return best
}

func newJoiner(p *router, relations []relation, req request) *joiner {
	n := len(relations)
	j := &joiner{
		router: p, relations: relations, req: req, owners: map[*plan.Column]int{}, inner: map[innerKey]*route{},
		after: make([]set, n), related: make([]set, n), once: make([]bool, n),
	}
	for i, r := range relations {
		for _, c := range r.node.Output() {
			j.owners[c] = i
		}
	}
	for i, r := range relations {
		var lateral set
		plan.Uses(r.node, j.note(&lateral))
		lateral &^= 1 << i
		j.once[i] = lateral == 0 && hasEffects(r.node)
		j.after[i] = (lateral | j.read(r.on...)) &^ (1 << i)
		j.relate(j.after[i] | 1<<i)
	}
	for _, condition := range req.conditions {
		j.touched = append(j.touched, j.read(condition))
		j.relate(j.read(condition))
	}
	return j
}

func (j *joiner) relate(s set) {
	for i := range j.relations {
		if s.has(i) {
			j.related[i] |= s
		}
	}
}

// note returns a visitor that adds to s the relations whose columns it meets.
func (j *joiner) note(s *set) func(plan.Expr) bool {
	return func(e plan.Expr) bool {
		if column, ok := e.(*plan.Column); ok {
			if i, owned := j.owners[column]; owned {
				*s |= 1 << i
			}
		}
		return false
	}
}

func (j *joiner) read(exprs ...plan.Expr) (s set) {
	for _, e := range exprs {
		plan.Contains(e, j.note(&s))
	}
	return s
}

// ready returns the conditions that can first be tested when next joins placed.
// Those on next alone come first, as they may be what keeps the others from failing.
func (j *joiner) ready(placed set, next int) []plan.Expr {
	var own, shared []plan.Expr
	for i, touched := range j.touched {
		switch {
		case touched == 1<<next, touched == 0 && placed == 0:
			own = append(own, j.req.conditions[i])
		case touched.has(next) && touched&^placed == 1<<next:
			shared = append(shared, j.req.conditions[i])
		}
	}
	return append(own, shared...)
}

// finish joins the other relations to a route over those that are placed.
func (j *joiner) finish(joined *route, placed set) *route {
	for joined != nil && bits.OnesCount32(uint32(placed)) < len(j.relations) {
		var best *route
		chosen := 0
		for next := range j.relations {
			if placed.has(next) || j.after[next]&^placed != 0 || j.once[next] && !plan.AtMostOneRow(joined.node) {
				continue
			}
			// Rows count too, since each will cost a seek in the joins that follow.
			if r := j.nest(joined, placed, next); r != nil && (best == nil || r.cost+r.rows*seekCost < best.cost+best.rows*seekCost) {
				best, chosen = r, next
			}
		}
		joined, placed = best, placed|1<<chosen
	}
	return joined
}

// nest runs a relation for each row of left.
func (j *joiner) nest(left *route, placed set, next int) *route {
	r, ready := j.relations[next], j.ready(placed, next)
	key := innerKey{next, placed & j.related[next]}
	right, known := j.inner[key]
	if !known {
		conditions := ready
		if r.padded {
			own, shared := split(r.on, func(e plan.Expr) bool { return j.read(e)&^(1<<next) == 0 })
			conditions = slices.Concat(own, shared)
		}
		right = j.route(r.node, request{conditions: conditions})
		j.inner[key] = right
	}
	if r.padded {
		return j.filter(nested(ast.LeftJoin, left, right), ready)
	}
	return nested(ast.InnerJoin, left, right)
}

func nested(kind ast.JoinKind, left, right *route) *route {
	if left == nil || right == nil {
		return nil
	}
	node := &plan.Join{Kind: kind, Left: left.node, Right: right.node, Lateral: true}
	r := &route{node: node, rows: left.rows * right.rows, cost: left.cost + max(left.rows, 1)*right.cost, setup: left.setup, loose: left.loose || right.loose}
	if kind == ast.LeftJoin {
		r.rows = max(r.rows, left.rows)
	}
	return r
}

// merge joins two tables by reading each in the order of an equality between them. The second is
// held in memory, so it must be a range that does not grow with its table.
func (j *joiner) merge(first, second int) *route {
	left, leftIsTable := j.relations[first].node.(*plan.Scan)
	right, rightIsTable := j.relations[second].node.(*plan.Scan)
	if !leftIsTable || !rightIsTable || j.after[second]&^(1<<first) != 0 {
		return nil
	}
	join, conditions, above := &plan.Join{}, j.ready(1<<first, second), []plan.Expr(nil)
	if j.relations[second].padded {
		join.Kind, conditions, above = ast.LeftJoin, j.relations[second].on, conditions
	}
	own, shared := split(conditions, func(e plan.Expr) bool { return !j.read(e).has(first) })
	if own == nil {
		return nil
	}
	for _, condition := range shared {
		r, l, op := restrictor{right.Columns}.sides(condition)
		if op != "=" || canFail(condition) {
			continue
		}
		rightRows := j.route(right, request{conditions: own, order: []plan.SortKey{{Expr: r}}})
		if rightRows == nil || rightRows.loose {
			continue
		}
		join.On, join.Merge = plan.Logic(plan.And, shared...), &plan.MergeKey{Left: l, Right: r}
		leftRows := j.route(left, request{conditions: j.ready(0, first), order: []plan.SortKey{{Expr: l}}})
		if merged := j.over(join, leftRows, rightRows); merged != nil {
			merged.setup += rightRows.cost - rightRows.setup
			return j.filter(merged, above)
		}
	}
	return nil
}
