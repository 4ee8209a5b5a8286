package planner

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// maxSubstituted bounds an expression that views have been merged into, since each may double it.
const maxSubstituted = 10_000

// block is a tree of joins, filters and projections, taken apart so that its relations can be joined in any order.
// Its projections are computed last, for just the rows that are left, and conditions read through them.
type block struct {
	relations  []relation
	conditions []plan.Expr
	computed   map[*plan.Column]plan.Expr
	impossible bool
}

// relation is an input of a block.
type relation struct {
	node   plan.Node
	padded bool        // It is the optional side of an outer join,
	on     []plan.Expr // which has these conditions.
}

// isTransparent reports whether n's expressions may be evaluated anywhere, any number of times.
func isTransparent(n *plan.Project) bool {
	return !slices.ContainsFunc(n.Exprs, func(e plan.Expr) bool {
		return plan.Contains(e, func(part plan.Expr) bool {
			s, ok := part.(*plan.Subquery)
			return plan.IsVolatile(part) || ok && locks(s.Input)
		})
	})
}

// add takes n apart. A condition that varies cannot be moved past a join, which joined says is above n.
func (b *block) add(n plan.Node, joined bool) {
	switch n := n.(type) {
	case *plan.Project:
		if isTransparent(n) {
			b.add(n.Input, joined)
			for i, c := range n.Columns {
				if n.Exprs[i] != plan.Expr(c) {
					b.computed[c] = b.resolve(n.Exprs[i])
				}
			}
			return
		}
	case *plan.Filter:
		if !joined || !varies(n.Condition) {
			b.add(n.Input, joined)
			b.conditions = append(b.conditions, b.conjuncts(n.Condition)...)
			return
		}
	case *plan.Join:
		if !joined || n.On == nil || !varies(n.On) {
			b.addJoin(n)
			return
		}
	}
	b.relations = append(b.relations, relation{node: b.resolveIn(n)})
}

func (b *block) addJoin(n *plan.Join) {
	kept, optional := n.Left, n.Right
	switch n.Kind {
	case ast.InnerJoin:
		b.add(n.Left, true)
		b.add(n.Right, true)
		b.conditions = append(b.conditions, b.conjuncts(n.On)...)
		return
	case ast.RightJoin:
		kept, optional = optional, kept
	}
	b.add(kept, true)
	r := relation{node: b.resolveIn(optional), padded: true, on: b.conjuncts(n.On)}
	b.relations = append(b.relations, r)
	b.impossible = b.impossible || n.Kind == ast.FullJoin || slices.ContainsFunc(r.on, varies)
}

func (b *block) conjuncts(condition plan.Expr) (resolved []plan.Expr) {
	for _, e := range plan.Conjuncts(condition) {
		resolved = append(resolved, plan.Conjuncts(b.resolve(e))...)
	}
	return resolved
}

// resolve returns e over the columns of the relations.
func (b *block) resolve(e plan.Expr) plan.Expr {
	if b.impossible {
		return e
	}
	resolved := substitute(e, b.computed)
	if resolved != e {
		limit := maxSubstituted
		plan.Contains(e, func(plan.Expr) bool { limit++; return false })
		b.impossible = plan.Contains(resolved, func(plan.Expr) bool { limit--; return limit < 0 })
	}
	if b.impossible {
		return e
	}
	return resolved
}

// resolveIn is resolve for a lateral relation.
func (b *block) resolveIn(n plan.Node) plan.Node {
	if len(b.computed) == 0 || !plan.Uses(n, isAmong(b.computed)) {
		return n
	}
	return plan.Rewriter{Columns: b.computed}.Node(n)
}

// dropPadding makes an inner join of each outer one whose padded rows a condition rejects.
func (b *block) dropPadding() {
	for i, r := range slices.Backward(b.relations) {
		if !r.padded {
			continue
		}
		columns := plan.AsExprs(r.node.Output())
		isOwn := func(e plan.Expr) bool { return slices.Contains(columns, e) }
		if slices.ContainsFunc(b.conditions, func(e plan.Expr) bool { return rejectsNull(e, isOwn) }) {
			b.conditions, b.relations[i] = slices.Concat(r.on, b.conditions), relation{node: r.node}
		}
	}
}

func (p *router) block(n plan.Node, req request) *route {
	b := &block{computed: map[*plan.Column]plan.Expr{}}
	b.add(n, false)
	for _, condition := range req.conditions {
		b.conditions = append(b.conditions, b.conjuncts(condition)...)
	}
	if b.impossible {
		return nil
	}
	req = request{order: req.order, limit: req.limit}.through(b.computed)
	b.dropPadding()
	varying, steady := split(b.conditions, varies)
	req.conditions = steady
	joined := p.filter(p.semijoins(b.relations, req), varying)

	result := &plan.Project{Columns: n.Output()}
	result.Exprs = plan.AsExprs(result.Columns)
	computes := false
	for i, c := range result.Columns {
		if e := b.computed[c]; e != nil {
			result.Exprs[i], computes = e, true
		}
	}
	if !computes {
		return joined
	}
	return p.over(result, joined)
}
