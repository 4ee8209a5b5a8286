package workload

import (
	"slices"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/workload/demand"
)

// classifier is what is left of a ruleset once the source is known.
type classifier struct {
	rules         *Ruleset
	filters       []*Workload
	pool          *Workload
	candidates    []*Workload
	administrator bool
	needsObjects  bool
	mayAbort      bool
}

func (r *Ruleset) classifierFor(s *Source) *classifier {
	c := &classifier{rules: r, administrator: s.Administrator}
	if s.Pool != 0 {
		c.pool = r.Find(s.Pool)
	}
	for _, w := range r.ordered {
		switch {
		case !w.criteria.admitsSource(s):
			continue
		case w.Filter != "":
			c.filters = append(c.filters, w)
		case c.pool == nil:
			c.candidates = append(c.candidates, w)
		}
		c.needsObjects = c.needsObjects || w.criteria.objects != nil || w.criteria.notObjects != nil
	}
	seen := map[*Workload]bool{}
	c.mayAbort = c.pool != nil && c.pool.mayAbort(seen) ||
		slices.ContainsFunc(slices.Concat(r.Workloads[:Low], c.candidates), func(w *Workload) bool { return w.mayAbort(seen) })
	return c
}

// verdict is what the rules say of one plan.
type verdict struct {
	workload *Workload
	claimed  bool      // A rule chose it, and not the defaults.
	rejected *Workload // The filter that does.
	noted    *Workload // The first that only logs.
}

// classify tries every filter, then the user's pool, then the workloads in order, and then the defaults.
func (c *classifier) classify(d *demand.Demand, objects []Object) (v verdict) {
	for _, filter := range c.filters {
		switch {
		case !filter.criteria.admitsRequest(d, objects):
		case filter.Filter == catalog.Reject:
			return verdict{rejected: filter}
		case v.noted == nil:
			v.noted = filter
		}
	}
	v.workload = c.pool
	for i := 0; v.workload == nil && i < len(c.candidates); i++ {
		if w := c.candidates[i]; w.criteria.admitsRequest(d, objects) {
			v.workload = w
		}
	}
	if v.claimed = v.workload != nil; !v.claimed {
		v.workload = c.rules.Find(defaultFor(d))
	}
	return v
}

// exempts reports whether the plan is an administrator's means of seeing or stopping what runs, which no rule may hold up.
func (c *classifier) exempts(d *demand.Demand) bool {
	return c.administrator && d.AMPs == 0 && (d.Catalog || d.Signals)
}
