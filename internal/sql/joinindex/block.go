package joinindex

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// maxExpansion bounds the parts of an expression once the columns in it are written out,
// which projections that each use the one before twice would otherwise make exponential.
const maxExpansion = 2000

// block is a tree of inner joins, filters and projections, laid flat.
type block struct {
	leaves     []plan.Node
	conditions []plan.Expr                // Over the leaves.
	computed   map[*plan.Column]plan.Expr // What the projections' columns are, over the leaves.
}

func flatten(root plan.Node) *block {
	b := &block{computed: map[*plan.Column]plan.Expr{}}
	b.add(root)
	return b
}

func (b *block) add(n plan.Node) {
	switch n := n.(type) {
	case *plan.Filter:
		if !plan.Contains(n.Condition, plan.IsVolatile) {
			b.add(n.Input)
			b.require(n.Condition)
			return
		}
	case *plan.Join:
		if isPlainJoin(n) && (n.On == nil || !plan.Contains(n.On, plan.IsVolatile)) {
			b.add(n.Left)
			b.add(n.Right)
			b.require(n.On)
			return
		}
	case *plan.Project:
		if b.addProjection(n) {
			return
		}
	}
	b.leaves = append(b.leaves, n)
}

func isPlainJoin(n *plan.Join) bool { return n.Kind == ast.InnerJoin && !n.Lateral }

// addProjection reports false, and adds nothing, if the expressions cannot be copied to where they are used.
func (b *block) addProjection(n *plan.Project) bool {
	if slices.ContainsFunc(n.Exprs, func(e plan.Expr) bool {
		return plan.Contains(e, plan.IsVolatile) || plan.Contains(e, plan.IsSubquery)
	}) {
		return false
	}
	leaves, conditions := len(b.leaves), len(b.conditions)
	b.add(n.Input)
	exprs := make([]plan.Expr, len(n.Exprs))
	for i, e := range n.Exprs {
		if exprs[i] = b.expand(e); oversized(exprs[i]) {
			b.leaves, b.conditions = b.leaves[:leaves], b.conditions[:conditions]
			plan.Walk(n.Input, func(under plan.Node) {
				if p, ok := under.(*plan.Project); ok {
					for _, c := range p.Columns {
						delete(b.computed, c)
					}
				}
			})
			return false
		}
	}
	for i, c := range n.Columns {
		if exprs[i] != plan.Expr(c) {
			b.computed[c] = exprs[i]
		}
	}
	return true
}

func oversized(e plan.Expr) bool {
	parts := 0
	return plan.Contains(e, func(plan.Expr) bool {
		parts++
		return parts > maxExpansion
	})
}

func (b *block) require(condition plan.Expr) {
	if condition != nil {
		b.conditions = append(b.conditions, plan.Conjuncts(b.expand(condition))...)
	}
}

// expand writes e over the leaves, but for the insides of its subqueries.
func (b *block) expand(e plan.Expr) plan.Expr { return substitute(e, b.computed) }

// strays reports whether e reads a column that no leaf has.
func (b *block) strays(e plan.Expr) bool {
	return plan.Contains(e, func(part plan.Expr) bool {
		column, ok := part.(*plan.Column)
		return ok && !slices.ContainsFunc(b.leaves, func(leaf plan.Node) bool { return slices.Contains(leaf.Output(), column) })
	})
}

func substitute[E plan.Expr](e plan.Expr, with map[*plan.Column]E) plan.Expr {
	return plan.Replace(e, func(part plan.Expr) plan.Expr {
		if column, ok := part.(*plan.Column); ok {
			if replacement, ok := with[column]; ok {
				return replacement
			}
		}
		return nil
	})
}

// reads reports whether e uses any of the columns.
func reads(e plan.Expr, columns []*plan.Column) bool {
	return plan.Contains(e, func(part plan.Expr) bool {
		column, ok := part.(*plan.Column)
		return ok && slices.Contains(columns, column)
	})
}

// unwidened looks through casts of an integer to a type that is no narrower.
func unwidened(e plan.Expr) plan.Expr {
	call, ok := e.(*plan.Call)
	if !ok || call.Func.Name != function.CastName || !call.Result.IsInteger() {
		return e
	}
	if from := call.Args[0].Type(); from.IsInteger() && (from.Is(types.Int2) || call.Result.Is(types.Int8)) {
		return unwidened(call.Args[0])
	}
	return e
}

// equality returns the two sides of a = b.
func equality(e plan.Expr) (a, b plan.Expr, ok bool) {
	call, ok := e.(*plan.Call)
	if !ok || call.Func.Name != "=" {
		return nil, nil, false
	}
	return call.Args[0], call.Args[1], true
}
