package offload

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
)

// block is inner joins and filters, taken apart.
type block struct {
	inputs     []plan.Node
	conditions []plan.Expr
}

// blockOf returns nil unless n is a filter or an inner join.
func blockOf(n plan.Node) *block {
	b := &block{}
	if b.add(n); b.inputs[0] == n {
		return nil
	}
	return b
}

func (b *block) add(n plan.Node) {
	switch n := n.(type) {
	case *plan.Filter:
		b.add(n.Input)
		b.conditions = append(b.conditions, plan.Conjuncts(n.Condition)...)
		return
	case *plan.Join:
		if n.Kind == ast.InnerJoin && !n.Lateral {
			b.add(n.Left)
			b.add(n.Right)
			b.conditions = append(b.conditions, plan.Conjuncts(n.On)...)
			return
		}
	}
	b.inputs = append(b.inputs, n)
}

func joined(inputs []plan.Node) plan.Node {
	n := inputs[0]
	for _, input := range inputs[1:] {
		n = &plan.Join{Kind: ast.InnerJoin, Left: n, Right: input}
	}
	return n
}

func filtered(n plan.Node, conditions []plan.Expr) plan.Node {
	if len(conditions) == 0 {
		return n
	}
	return &plan.Filter{Input: n, Condition: plan.Logic(plan.And, conditions...)}
}

// cutBlock sends each set of a block's inputs that equalities join, with the conditions that read no other.
//
//	before: Filter(a.x = c.x and c.y = b.y and f(a.z), Join(Join(a, b), c)), where b is a row table
//	after:  Filter(c.y = b.y and f(a.z), Join(the rows of Filter(a.x = c.x, Join(a, c)), b))
//
// So Trino never sends back a product that a condition here would have thinned.
func (c *cutter) cutBlock(b *block) plan.Node {
	sets := make([][]plan.Node, len(b.inputs)) // Each at the place of its first input; nil for an input that stays or has moved.
	stays := make([]bool, len(b.inputs))
	for i, input := range b.inputs {
		if stays[i] = !c.standsAlone(input) || c.isSorted(input); !stays[i] {
			sets[i] = []plan.Node{input}
		}
	}
	// within reports whether Trino can test a condition on some inputs alone.
	within := func(e plan.Expr, inputs []plan.Node) bool {
		test := &plan.Filter{Input: joined(inputs), Condition: e}
		return plan.Reads(e, test.Output()) && c.conditionObstacle(e) == "" && !plan.Correlated(test) && plan.OuterCommons(test) == nil
	}
	for _, e := range b.conditions {
		var read []int
		for i, set := range sets {
			if set != nil && plan.Reads(e, joined(set).Output()) {
				read = append(read, i)
			}
		}
		if call, ok := e.(*plan.Call); ok && call.Func.Name == "=" && len(read) == 2 {
			if both := slices.Concat(sets[read[0]], sets[read[1]]); within(e, both) {
				sets[read[0]], sets[read[1]] = both, nil
			}
		}
	}

	var inputs []plan.Node
	left := slices.Clone(b.conditions)
	for i, set := range sets {
		if stays[i] {
			inputs = append(inputs, c.rest(b.inputs[i]))
		} else if set != nil {
			var own []plan.Expr
			left = slices.DeleteFunc(left, func(e plan.Expr) bool {
				sent := within(e, set)
				if sent {
					own = append(own, e)
				}
				return sent
			})
			inputs = append(inputs, c.send(filtered(joined(set), own)))
		}
	}
	for i, e := range left {
		c.keep(c.conditionObstacle(e))
		left[i] = plan.Rewriter{Before: c.cut}.Expr(e)
	}
	return filtered(joined(inputs), left)
}
