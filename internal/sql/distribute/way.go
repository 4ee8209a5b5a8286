package distribute

import (
	"slices"

	"github.com/tarn-db/tarn/internal/sql/function"
	"github.com/tarn-db/tarn/internal/sql/plan"
	"github.com/tarn-db/tarn/internal/sql/types"
)

// relation is the rows of a subtree, and the cheapest way to have them in each kind of place.
type relation struct {
	columns     []*plan.Column
	rows, width float64
	ways        []*way
	few         []values // Keys that joins and tests have left with fewer values than their tables have.
}

type values struct {
	of    plan.Expr
	count float64
}

// place is what a node gets by running a way's plan.
type place uint8

const (
	onPrimary place = iota
	onOne           // All the rows, but another node might get others.
	onEach          // All the rows, and any other node would get the same.
	spreadOut       // Its slot's share.
)

// way is one plan for a relation. Most are never built.
type way struct {
	place  place
	spread spread  // If they are spread out.
	cost   float64 // The time until the last node has its rows, in nanoseconds.
	// build returns the part of the plan that lies in the step under way, and ends the steps before it. It is called once.
	build func() plan.Node
}

// spread says which rows share a slot: those that agree in every key. With no keys, nothing is known.
type spread struct {
	buckets int           // See [Route].
	keys    [][]plan.Expr // For each key, expressions that are equal in every row.
}

func spreadBy(buckets int, keys ...plan.Expr) spread {
	s := spread{buckets: buckets}
	for _, key := range keys {
		s.keys = append(s.keys, []plan.Expr{bare(key)})
	}
	return s
}

// exactly returns the spread that routing rows by s gives. It takes the first expression of each key, whatever the others are.
func (s spread) exactly() spread {
	return s.keeping(func(equal []plan.Expr) []plan.Expr { return equal[:1] })
}

func (s spread) keeping(some func(equal []plan.Expr) []plan.Expr) spread {
	kept := spread{buckets: s.buckets}
	for _, equal := range s.keys {
		kept.keys = append(kept.keys, some(equal))
	}
	return kept
}

// within reports whether rows that agree in all of exprs share a slot.
func (s spread) within(exprs []plan.Expr) bool {
	return len(s.keys) > 0 && !slices.ContainsFunc(s.keys, func(equal []plan.Expr) bool {
		return !slices.ContainsFunc(exprs, func(e plan.Expr) bool { return plan.Among(equal, bare(e)) })
	})
}

// serves reports whether s puts each row where other would, or other asks for nothing.
func (s spread) serves(other spread) bool {
	return len(other.keys) == 0 || s.buckets == other.buckets && slices.EqualFunc(s.keys, other.keys, func(a, b []plan.Expr) bool {
		return slices.ContainsFunc(b, func(e plan.Expr) bool { return plan.Among(a, e) })
	})
}

// pair is two bare expressions that must be equal, of types that hash alike.
type pair struct{ near, far plan.Expr }

func pairOf(near, far plan.Expr) (_ pair, ok bool) {
	near, far = bare(near), bare(far)
	return pair{near, far}, function.HashedAs(near.Type()) == function.HashedAs(far.Type())
}

func turned(pairs []pair) (others []pair) {
	for _, p := range pairs {
		others = append(others, pair{p.far, p.near})
	}
	return others
}

// across returns the spread that the far side of some pairs needs to meet s, if every key has a partner there.
func (s spread) across(pairs []pair) (far spread, ok bool) {
	far.buckets = s.buckets
	for _, equal := range s.keys {
		partners := partnersOf(equal, pairs)
		if partners == nil {
			return spread{}, false
		}
		far.keys = append(far.keys, partners)
	}
	return far, len(s.keys) > 0
}

// knowing returns s for rows in which the two sides of each pair are equal.
func (s spread) knowing(pairs []pair) spread {
	return s.keeping(func(equal []plan.Expr) []plan.Expr { return slices.Concat(equal, partnersOf(equal, pairs)) })
}

func partnersOf(equal []plan.Expr, pairs []pair) (partners []plan.Expr) {
	for _, p := range pairs {
		if plan.Among(equal, p.near) && !plan.Among(partners, p.far) {
			partners = append(partners, p.far)
		}
	}
	return partners
}

// bare looks through the casts that change neither a value nor its hash.
func bare(e plan.Expr) plan.Expr {
	inner := plan.CastFrom(e)
	if inner == nil {
		return e
	}
	from, to := inner.Type(), e.Type()
	if from.IsInteger() && to.IsInteger() && from.Size() <= to.Size() || from.IsString() && (to == types.Of(types.Text).Collated(from.Collation) || to == types.Of(types.Varchar).Collated(from.Collation)) {
		return bare(inner)
	}
	return e
}

// add keeps a way unless one that is no dearer does all that it does, and drops those that it makes needless.
func (r *relation) add(w *way) {
	if w == nil || slices.ContainsFunc(r.ways, func(other *way) bool { return other.beats(w) }) {
		return
	}
	r.ways = append(slices.DeleteFunc(r.ways, w.beats), w)
}

func (w *way) beats(other *way) bool { return w.cost <= other.cost && w.is(other.place, other.spread) }

func (w *way) is(at place, s spread) bool {
	return w.place == at && w.spread.serves(s) || w.place == onEach && at == onOne
}

func (w *way) costing(more float64) *way {
	dearer := *w
	dearer.cost += more
	return &dearer
}

// under returns w with an operator on top.
func (w *way) under(cost float64, operator func(input plan.Node) plan.Node) *way {
	top := w.costing(cost)
	top.build = func() plan.Node { return operator(w.build()) }
	return top
}

// once returns w, which is new, as a way that no second node may repeat.
func (w *way) once() *way {
	if w.place == onEach {
		w.place = onOne
	}
	return w
}

// cheaper takes nil for no way.
func cheaper(a, b *way) *way {
	if a == nil || b != nil && b.cost < a.cost {
		return b
	}
	return a
}

// only returns r with just the ways that match.
func (r *relation) only(match func(*way) bool) *relation {
	some := *r
	some.ways = slices.DeleteFunc(slices.Clone(r.ways), func(w *way) bool { return !match(w) })
	return &some
}

func (r *relation) spreadWays() *relation {
	return r.only(func(w *way) bool { return w.place == spreadOut })
}

func (r *relation) cheapestOnNodes() (best *way) {
	for _, w := range r.ways {
		if w.place != onPrimary {
			best = cheaper(best, w)
		}
	}
	return best
}
