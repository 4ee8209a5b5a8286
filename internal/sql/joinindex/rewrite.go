package joinindex

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
)

// Candidate is an index that agrees with its tables as the query will see them.
type Candidate struct {
	*plan.JoinIndex
	Rows int64 // An estimate.
}

// Rewrite returns a copy of q that reads join indexes in the place of tables, wherever they give the same rows.
// Of several it takes one that is read by key, and then the smallest.
func Rewrite(q *plan.Query, candidates []Candidate) *plan.Query {
	q = plan.Rewriter{}.Query(q)
	planner.Prune(q)
	r := &rewriter{candidates: candidates, needed: map[*plan.Column]bool{}}
	r.branch(&q.Branch)
	return q
}

// rewriter visits each reader before what it reads, so it knows which of a node's columns are needed.
type rewriter struct {
	builder
	candidates []Candidate
	needed     map[*plan.Column]bool
}

func (r *rewriter) branch(b *plan.Branch) {
	for _, c := range b.Columns {
		r.needed[c] = true
	}
	r.node(&b.Input, outlook{})
}

func (r *rewriter) expr(e plan.Expr) {
	switch e := e.(type) {
	case *plan.Column:
		r.needed[e] = true
	case *plan.Subquery:
		inner := plan.Branch{Input: e.Input, Columns: e.Columns}
		r.branch(&inner)
		e.Input = inner.Input
	}
	for _, arg := range plan.Args(e) {
		r.expr(arg)
	}
}

// outlook is what the operators above a node will do with its rows. It
// decides which reads are keyed, and has no bearing on which rows are right.
type outlook struct {
	conditions []plan.Expr
	order      plan.Expr // Nil unless only the first rows by it are wanted.
}

// under returns the outlook of a block's leaves.
func (o outlook) under(b *block) outlook {
	inner := outlook{conditions: slices.Clone(b.conditions)}
	for _, e := range o.conditions {
		if e = b.expand(e); !oversized(e) {
			inner.conditions = append(inner.conditions, e)
		}
	}
	if o.order != nil && !oversized(o.order) {
		inner.order = b.expand(o.order)
	}
	return inner
}

func (r *rewriter) node(place *plan.Node, above outlook) {
	if better := r.replacement(*place, above); better != nil {
		*place = better
	}
	for _, e := range plan.Exprs(*place) {
		r.expr(e)
	}
	switch n := (*place).(type) {
	case *plan.Project:
		r.node(&n.Input, above.under(&block{computed: flatten(n).computed}))
	case *plan.Filter:
		r.node(&n.Input, above.under(&block{conditions: plan.Conjuncts(n.Condition)}))
	case *plan.Join:
		above = above.under(&block{conditions: plan.Conjuncts(n.On)})
		r.node(&n.Right, above) // A lateral input reads the one before it.
		r.node(&n.Left, above)
	case *plan.Aggregate:
		r.node(&n.Input, outlook{conditions: above.conditions})
	case *plan.Window:
		r.node(&n.Input, outlook{})
	case *plan.Lock:
		r.node(&n.Input, outlook{})
	case *plan.Unnest:
		r.node(&n.Input, above)
	case *plan.Sort:
		if n.Limit != nil && len(n.Keys) > 0 {
			above = outlook{order: n.Keys[0].Expr}
		}
		r.node(&n.Input, above)
	case *plan.SetOp:
		for i := range n.Branches {
			r.branch(&n.Branches[i])
		}
	case *plan.With:
		r.node(&n.Input, outlook{})
		for _, t := range slices.Backward(n.Tables) {
			r.branch(&t.Body)
		}
	}
}

// replacement returns a node that reads an index and has the needed columns of n, or nil.
func (r *rewriter) replacement(n plan.Node, above outlook) plan.Node {
	switch n := n.(type) {
	case *plan.Aggregate:
		return r.grouping(n, outlook{conditions: above.conditions})
	case *plan.Project, *plan.Filter, *plan.Join:
		needed := slices.DeleteFunc(slices.Clone(n.Output()), func(c *plan.Column) bool { return !r.needed[c] })
		for _, m := range r.matches(flatten(n), above) {
			if m.IsAggregate() {
				continue
			}
			if rows := m.project(needed); rows != nil {
				return rows
			}
		}
	}
	return nil
}

func (r *rewriter) grouping(n *plan.Aggregate, above outlook) plan.Node {
	varies := func(e plan.Expr) bool { return plan.Contains(e, plan.IsVolatile) }
	if slices.ContainsFunc(plan.Exprs(n), varies) {
		return nil
	}
	for _, m := range r.matches(flatten(n.Input), above) {
		if m.IsAggregate() {
			if rows := m.rollUp(&r.builder, n); rows != nil {
				return rows
			}
		} else if m.keyed > unkeyed && !slices.ContainsFunc(plan.Exprs(n), func(e plan.Expr) bool { return m.translate(e) == nil }) {
			return nil // The input does better to read this one.
		}
	}
	return nil
}

// matches returns the best first.
func (r *rewriter) matches(b *block, above outlook) (found []*match) {
	above = above.under(b)
	above.conditions = slices.DeleteFunc(above.conditions, func(e plan.Expr) bool { return !slices.Contains(b.conditions, e) && b.strays(e) })
	for _, index := range r.candidates {
		if m := r.match(b, index, above); m != nil {
			found = append(found, m)
		}
	}
	slices.SortStableFunc(found, func(x, y *match) int {
		return cmp.Or(cmp.Compare(y.keyed, x.keyed), cmp.Compare(len(y.Tables), len(x.Tables)), cmp.Compare(x.Rows, y.Rows))
	})
	return found
}
