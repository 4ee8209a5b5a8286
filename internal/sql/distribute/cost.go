package distribute

import (
	"math"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// Costs are nanoseconds of one core, for each row unless they say otherwise.
const (
	stepCost   = 2e6 // For each step, whatever it reads.
	scanCost   = 2
	byteCost   = 0.15 // For each byte that is scanned or copied inside a step.
	testCost   = 1.5
	textCost   = 0.6 // For each byte of a string that an expression reads.
	probeCost  = 4
	buildCost  = 20 // Of a row in a hash table, or a group.
	sortCost   = 60
	sendCost   = 8
	wireCost   = 0.8 // For each byte, at each end.
	primaryTax = 2   // The primary's time is dearer, as all groups share it.
)

// fewRows are done with before a second step could start.
const fewRows = 200_000

// costAt is the time that work takes in a place.
func (p *global) costAt(at place, work float64) float64 {
	switch at {
	case spreadOut:
		return work / float64(p.Nodes)
	case onPrimary:
		return work * primaryTax
	}
	return work
}

// costOfMove is the time from when a way has a relation's rows until another place has.
func (p *global) costOfMove(r *relation, from *way, to place) float64 {
	work := r.rows * (sendCost + wireCost*r.width)
	cost := p.costAt(from.place, work) + p.costAt(to, work)
	if p.Mode == ByCost || p.Mode == Alone {
		cost += stepCost
	}
	return cost
}

// input is rows as one node sees them.
type input struct{ rows, width float64 }

func (p *global) inputOf(r *relation, w *way) input { return input{p.costAt(w.place, r.rows), r.width} }

// costOfJoin leaves it to the engine to build on the smaller side.
func costOfJoin(a, b input) float64 {
	if a.rows > b.rows {
		a, b = b, a
	}
	return a.rows*(buildCost+byteCost*a.width) + b.rows*probeCost
}

// costOfExprs is for the expressions that an operator computes on one row.
func costOfExprs(n plan.Node) (cost float64) {
	var add func(e plan.Expr)
	add = func(e plan.Expr) {
		for _, arg := range plan.Args(e) {
			if column, ok := arg.(*plan.Column); ok && column.Of.Size() < 0 && !column.Of.Is(types.Numeric) {
				cost += textCost * widthOf([]*plan.Column{column}, nil)
			}
			add(arg)
		}
	}
	for _, e := range plan.Exprs(n) {
		add(e)
	}
	return cost + testCost
}

// widthOf estimates the bytes of the columns that match, or of all if that is nil.
func widthOf(columns []*plan.Column, match func(*plan.Column) bool) (width float64) {
	const varying = 24
	for _, c := range columns {
		switch t := c.Of; {
		case match != nil && !match(c):
		case t.Is(types.Numeric) && t.Precision <= 18:
			width += 8
		case t.IsString() && t.Length > 0:
			width += 4 + min(float64(t.Length)/2, 4*varying)
		case t.Array || t.Size() < 0:
			width += varying
		default:
			width += float64(t.Size())
		}
	}
	return width
}

// readAbove matches the columns that n's parent, or one above it, reads.
func (p *global) readAbove(n plan.Node) func(*plan.Column) bool {
	return func(c *plan.Column) bool {
		depth, read := p.readAt[c]
		return read && depth < p.depths[n]
	}
}

// newRelation returns n's rows, with no way to have them yet.
func (p *global) newRelation(n plan.Node, rows float64) *relation {
	const most = 1e15
	columns := n.Output()
	return &relation{columns: columns, rows: min(max(rows, 1), most), width: widthOf(columns, p.readAbove(n))}
}

// distinct estimates the values of e in its table, or else takes every one of some rows to differ.
func (p *global) distinct(e plan.Expr, rows float64) float64 {
	if known := p.sizes.Distinct(e); known > 0 {
		return known
	}
	return rows
}

// valuesIn estimates the values that a key has in the rows of r.
func (p *global) valuesIn(r *relation, key plan.Expr) float64 {
	count := min(p.distinct(key, r.rows), r.rows)
	for _, v := range r.few {
		if plan.Equal(v.of, key) {
			count = min(count, v.count)
		}
	}
	return count
}

// fewAfter returns what is known of the rows of near, once only those are left that match some of far's.
func (p *global) fewAfter(near, far *relation, pairs []pair) []values {
	few := slices.Clip(near.few)
	for _, key := range pairs {
		few = append(few, values{key.near, min(p.valuesIn(near, key.near), p.valuesIn(far, key.far))})
	}
	return few
}

// partialGroups estimates the groups that all nodes make together, each from its own share of some rows.
func (p *global) partialGroups(rows, groups float64) float64 {
	nodes := float64(p.Nodes)
	return min(nodes*groups*-math.Expm1(-rows/nodes/groups), rows)
}
