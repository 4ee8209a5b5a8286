package distribute

import (
	"math/bits"
	"slices"

	"github.com/tarn-db/tarn/internal/sql/ast"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/planner"
)

// Every order is tried for up to maxSearched items, if the tables are large enough to repay it.
const (
	maxSearched = 8
	leastTried  = 64      // This many joins are always worth costing,
	rowsPerTry  = 200_000 // and one more for each so many rows.
)

func (b *block) order() *relation {
	worth := float64(leastTried)
	for _, rows := range b.stored {
		worth += rows / rowsPerTry
	}
	count := len(b.tables) + len(b.tests)
	if count > maxSearched {
		return b.greedy()
	}
	unions := b.unions(count)
	if float64(len(unions)) > worth || len(unions) == 0 || unions[len(unions)-1].of() != 1<<count-1 {
		return b.greedy()
	}
	best := make([]*relation, 1<<count)
	for i, t := range b.tables {
		best[1<<i] = t
	}
	for _, u := range unions {
		if s := u.of(); u.test != nil {
			best[s] = b.addTested(best[s], s, best[u.x], *u.test)
		} else {
			best[s] = b.addJoined(best[s], u.x, u.y, best[u.x], best[u.y])
		}
	}
	return best[len(best)-1]
}

// union makes a set of items from two smaller ones, of which the second may be one test.
type union struct {
	x, y items
	test *test
}

func (u union) of() items { return u.x | u.y }

// unions lists every way to make a set without a product, each after those that make its parts.
func (b *block) unions(count int) (all []union) {
	made := make([]bool, 1<<count)
	for i := range b.tables {
		made[1<<i] = true
	}
	for s := items(1); s < 1<<count; s++ {
		for k, t := range b.tests {
			if bit := b.bitOf(k); s.covers(bit|t.tables) && made[s&^bit] {
				all, made[s] = append(all, union{s &^ bit, bit, &b.tests[k]}), true
			}
		}
		for x := (s - 1) & s; x > s&^x; x = (x - 1) & s {
			if y := s &^ x; made[x] && made[y] && b.linked(x, y) {
				all, made[s] = append(all, union{x, y, nil}), true
			}
		}
	}
	return all
}

// greedy always makes the smallest result that it can next, and a product only when it must.
func (b *block) greedy() *relation {
	sets, made := make([]items, len(b.tables)), slices.Clone(b.tables)
	for i := range sets {
		sets[i] = 1 << i
	}
	var tested items
	for len(sets) > 1 || bits.OnesCount64(uint64(tested)) < len(b.tests) {
		var next func()
		var least float64
		consider := func(rows float64, do func()) {
			if next == nil || rows < least {
				next, least = do, rows
			}
		}
		for i, x := range sets {
			for k, t := range b.tests {
				if bit := b.bitOf(k); !tested.covers(bit) && x.covers(t.tables) {
					consider(made[i].rows, func() {
						sets[i], tested = x|bit, tested|bit
						made[i] = b.addTested(nil, sets[i], made[i], t)
					})
				}
			}
			for j, y := range sets[:i] {
				rows := b.rowsOf(x, y, made[i], made[j])
				if !b.linked(x, y) {
					rows *= 1e30
				}
				consider(rows, func() {
					sets[j], made[j] = x|y, b.addJoined(nil, x, y, made[i], made[j])
					sets, made = slices.Delete(sets, i, i+1), slices.Delete(made, i, i+1)
				})
			}
		}
		next()
	}
	return made[0]
}

func (b *block) bitOf(test int) items { return 1 << (len(b.tables) + test) }

// between reports whether a link is first tested when two sets meet.
func (l link) between(x, y items) bool {
	return (x | y).covers(l.tables) && !x.covers(l.tables) && !y.covers(l.tables)
}

func (b *block) linked(x, y items) bool {
	return slices.ContainsFunc(b.links, func(l link) bool { return l.between(x, y) }) ||
		slices.ContainsFunc(b.equal, func(set []key) bool { return b.keyIn(set, x).Expr != nil && b.keyIn(set, y).Expr != nil })
}

// keyIn returns the key of a set, among some items, that has the fewest values.
func (b *block) keyIn(set []key, s items) (found key) {
	for _, k := range set {
		if s.has(k.table) && (found.Expr == nil || b.distinct(k.Expr, b.stored[k.table]) < b.distinct(found.Expr, b.stored[found.table])) {
			found = k
		}
	}
	return found
}

func (b *block) rowsOf(x, y items, left, right *relation) float64 {
	rows := left.rows * right.rows
	for _, l := range b.links {
		if l.between(x, y) {
			rows *= l.share
		}
	}
	type tables [2]int
	var order []tables
	pairs := map[tables][]pair{}
	for _, set := range b.equal {
		if near, far := b.keyIn(set, x), b.keyIn(set, y); near.Expr != nil && far.Expr != nil {
			of := tables{near.table, far.table}
			if pairs[of] = append(pairs[of], pair{near.Expr, far.Expr}); len(pairs[of]) == 1 {
				order = append(order, of)
			}
		}
	}
	for _, of := range order {
		rows *= b.shareOfPairs(pairs[of], b.stored[of[0]], b.stored[of[1]])
	}
	return min(max(rows, 1), 1e15)
}

// addJoined adds the join of two sets to r, which is nil if it is the first plan for their union.
func (b *block) addJoined(r *relation, x, y items, left, right *relation) *relation {
	var pairs []pair
	for _, set := range b.equal {
		for _, near := range set {
			for _, far := range set {
				if x.has(near.table) && y.has(far.table) {
					pairs = append(pairs, pair{near.Expr, far.Expr})
				}
			}
		}
	}
	if r == nil {
		r = &relation{columns: slices.Concat(left.columns, right.columns), rows: b.rowsOf(x, y, left, right), width: b.widthOf(x | y)}
		r.few = slices.Concat(b.fewAfter(left, right, pairs), b.fewAfter(right, left, turned(pairs)))
	}
	b.addJoins(r, left, right, ast.InnerJoin, pairs, func(left, right plan.Node) plan.Node { return b.join(x, y, left, right) })
	return r
}

// join returns the join of two sets. Tests of the same step go above it, where the engine is free to place them.
func (b *block) join(x, y items, left, right plan.Node) plan.Node {
	var on, tests []plan.Expr
	for _, l := range b.links {
		if l.between(x, y) {
			on = append(on, l.condition)
		}
	}
	for _, set := range b.equal { // Two keys may be equal only by way of a table that has yet to be joined.
		near, far := b.keyIn(set, x), b.keyIn(set, y)
		stated := slices.ContainsFunc(pairsIn(on, left.Output(), right.Output()), func(p pair) bool {
			return slices.ContainsFunc(set, func(k key) bool { return plan.Equal(k.Expr, p.near) })
		})
		if near.Expr != nil && far.Expr != nil && !stated {
			if implied := plan.Apply("=", near.Expr, far.Expr); implied != nil {
				on = append(on, implied)
			}
		}
	}
	lift := func(n plan.Node) plan.Node {
		for b.testing[n] {
			filter := n.(*plan.Filter)
			tests, n = append(plan.Conjuncts(filter.Condition), tests...), filter.Input
		}
		return n
	}
	joined := &plan.Join{Left: lift(left), Right: lift(right)}
	if on != nil {
		joined.On = plan.Logic(plan.And, on...)
	}
	top := planner.Where(joined, tests...)
	b.testing[top] = tests != nil
	return top
}

// addTested adds to r, which may be nil, a test of another relation that makes the set s.
func (b *block) addTested(r *relation, s items, in *relation, t test) *relation {
	if r == nil {
		r = &relation{columns: in.columns, rows: max(in.rows*b.shareOf(t.filter.Condition, in, t.needs), 1), width: b.widthOf(s), few: in.few}
		if plan.IsSubquery(t.filter.Condition) && len(t.needs) == 1 {
			r.few = b.fewAfter(in, t.needs[0].relation, t.needs[0].pairs)
		}
	}
	tested := &relation{}
	b.apply(tested, t.filter, in, t.needs, nil)
	for _, w := range tested.ways {
		r.add(w.under(0, func(filter plan.Node) plan.Node {
			b.testing[filter] = true
			return filter
		}))
	}
	return r
}
