package demand

import (
	"cmp"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
)

// The CPU that one row takes. These lean low: a request that starts too high soon sinks, and one that starts too low never rises.
const (
	byRowSeconds     = 250e-9 // In any operator of the row executor.
	feedSeconds      = 30e-9
	scanSeconds      = 3e-9
	pairSeconds      = 3e-9 // Of a join that has no key.
	hashSeconds      = 10e-9
	sortSeconds      = 40e-9
	rowWriteSeconds  = 2e-6
	lakeWriteSeconds = 300e-9
)

// The memory that a row of a hash table or a sort takes.
const (
	rowBytes    = 16
	columnBytes = 8
)

type cost struct {
	sizes                *planner.Estimator
	byRow                bool
	rows, seconds, bytes float64
}

func costOf(root plan.Node, byRow bool) cost {
	c := cost{sizes: planner.NewEstimator(root), byRow: byRow}
	c.rows = c.add(root).Rows
	return c
}

func (c *cost) spend(rows, secondsEach float64) {
	if c.byRow {
		secondsEach = byRowSeconds
	}
	c.seconds += rows * secondsEach
}

func (c *cost) keep(rows float64, of plan.Node) {
	c.bytes += rows * float64(rowBytes+columnBytes*len(of.Output()))
}

func (c *cost) addSubqueries(n plan.Node) {
	for _, s := range plan.Subqueries(n) {
		c.add(s.Input)
	}
}

// add counts n and all that is under it.
func (c *cost) add(n plan.Node) planner.Estimate {
	if join, ok := n.(*plan.Join); ok {
		return c.addJoins(join)
	}
	c.addSubqueries(n)
	var inputs []planner.Estimate
	for _, input := range plan.Inputs(n) {
		inputs = append(inputs, c.add(input))
	}
	out := c.sizes.Over(n, inputs...)
	switch n := n.(type) {
	case *plan.Scan:
		if n.ReadsTree() {
			c.spend(out.Rows, feedSeconds)
		} else {
			c.spend(out.Rows, scanSeconds)
		}
	case *plan.Unnest:
		c.spend(out.Rows, scanSeconds)
	case *plan.Aggregate:
		if len(n.Keys) > 0 {
			c.spend(inputs[0].Rows, hashSeconds)
			c.keep(out.Rows, n)
		}
	case *plan.Window:
		c.spend(out.Rows, sortSeconds)
		c.keep(out.Rows, n)
	case *plan.Sort:
		if len(n.Keys) > 0 {
			c.spend(out.Rows, sortSeconds)
			c.keep(out.Rows, n)
		}
	}
	return out
}

// side is an input of some joins.
type side struct {
	node plan.Node
	rows float64
}

// addJoins counts a run of inner joins by its inputs and its result alone, since a worker chooses their order.
func (c *cost) addJoins(top *plan.Join) planner.Estimate {
	var sides []side
	var join func(*plan.Join) (out planner.Estimate, pairs float64)
	input := func(n plan.Node) (out planner.Estimate) {
		if inner, ok := n.(*plan.Join); ok && inner.Kind == ast.InnerJoin {
			out, _ = join(inner)
			return out
		}
		out = c.add(n)
		sides = append(sides, side{n, out.Rows})
		return out
	}
	join = func(n *plan.Join) (planner.Estimate, float64) {
		c.addSubqueries(n)
		left, right := input(n.Left), input(n.Right)
		return c.sizes.Over(n, left, right), left.Rows * right.Rows
	}
	out, pairs := join(top)
	if c.spend(out.Rows, hashSeconds); c.byRow {
		return out
	}
	if !slices.ContainsFunc(plan.Conjuncts(top.On), isKey) {
		c.spend(pairs, pairSeconds)
	}
	largest := slices.MaxFunc(sides, func(a, b side) int { return cmp.Compare(a.rows, b.rows) })
	for _, s := range sides {
		if c.spend(s.rows, hashSeconds); s != largest {
			c.keep(s.rows, s.node)
		}
	}
	return out
}

// isKey reports whether a condition equates two things that vary.
func isKey(condition plan.Expr) bool {
	call, ok := condition.(*plan.Call)
	return ok && call.Func.Name == "=" && !slices.ContainsFunc(call.Args, func(e plan.Expr) bool {
		_, constant := e.(*plan.Const)
		return constant
	})
}
