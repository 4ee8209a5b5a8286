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
	r.node(&b.Input, nil)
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

// node rewrites what is at a place. order is nil unless only the first rows by it are wanted.
func (r *rewriter) node(place *plan.Node, order plan.Expr) {
	if better := r.replacement(*place, order); better != nil {
		*place = better
	}
	for _, e := range plan.Exprs(*place) {
		r.expr(e)
	}
	switch n := (*place).(type) {
	case *plan.Project:
		if at := slices.IndexFunc(n.Columns, func(c *plan.Column) bool { return plan.Expr(c) == order }); at >= 0 {
			order = n.Exprs[at]
		}
		r.node(&n.Input, order)
	case *plan.Filter:
		r.node(&n.Input, order)
	case *plan.Join:
		r.node(&n.Right, order) // A lateral input reads the one before it.
		r.node(&n.Left, order)
	case *plan.Aggregate:
		r.node(&n.Input, nil)
	case *plan.Window:
		r.node(&n.Input, nil)
	case *plan.Lock:
		r.node(&n.Input, nil)
	case *plan.Unnest:
		r.node(&n.Input, nil)
	case *plan.Sort:
		if order = nil; n.Limit != nil && len(n.Keys) > 0 {
			order = n.Keys[0].Expr
		}
		r.node(&n.Input, order)
	case *plan.SetOp:
		for i := range n.Branches {
			r.branch(&n.Branches[i])
		}
	case *plan.With:
		r.node(&n.Input, nil)
		for _, t := range slices.Backward(n.Tables) {
			r.branch(&t.Body)
		}
	}
}

// replacement returns a node that reads an index and has the needed columns of n, or nil.
func (r *rewriter) replacement(n plan.Node, order plan.Expr) plan.Node {
	switch n := n.(type) {
	case *plan.Aggregate:
		return r.grouping(n)
	case *plan.Project, *plan.Filter, *plan.Join:
		b := flatten(n)
		if order != nil {
			order = b.expand(order)
		}
		needed := slices.DeleteFunc(slices.Clone(n.Output()), func(c *plan.Column) bool { return !r.needed[c] })
		for _, m := range r.matches(b, order) {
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

func (r *rewriter) grouping(n *plan.Aggregate) plan.Node {
	varies := func(e plan.Expr) bool { return plan.Contains(e, plan.IsVolatile) }
	if slices.ContainsFunc(plan.Exprs(n), varies) {
		return nil
	}
	for _, m := range r.matches(flatten(n.Input), nil) {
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
func (r *rewriter) matches(b *block, order plan.Expr) (found []*match) {
	for _, index := range r.candidates {
		if m := r.match(b, index, order); m != nil {
			found = append(found, m)
		}
	}
	slices.SortStableFunc(found, func(x, y *match) int {
		return cmp.Or(cmp.Compare(y.keyed, x.keyed), cmp.Compare(len(y.Tables), len(x.Tables)), cmp.Compare(x.Rows, y.Rows))
	})
	return found
}
