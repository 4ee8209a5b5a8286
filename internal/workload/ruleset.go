// Package workload decides how each request is run: its priority, whether it must wait, and what happens when it uses too much.
//
// The policies are pure. A [Ruleset] is the compiled definitions, a [classifier] picks a request's workload, a [gate] says
// who runs next, and a [course] says what a request's use has earned it. The [Manager] and the [Account] give them the time,
// and carry out what they decide. How a tier gets its share of a node is the executors' concern; package tier is the seam.
//
// A request may run many plans, as a macro does. Each is classified as it starts. The request stays under the throttles and
// exceptions of every workload that has claimed any of them, so wrapping a query in something else frees it of none.
//
// A request that needs no slot and passes no threshold takes no lock and allocates nothing. Only one that a throttle covers asks the leader.
package workload

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

// Ruleset is the workloads at one time. It is never changed.
type Ruleset struct {
	Workloads []*Workload // In the order of [Definitions].

	ordered []*Workload // Those with criteria, in the order that they are tried.
}

// Workload is a definition, made ready for use.
type Workload struct {
	catalog.Workload
	Class      tier.Class
	Exceptions []*Exception

	rank     int // Among the priorities, from the highest.
	criteria criteria
	calm     tier.Use // No exception needs a look until a request has used more than this of something.
	timed    bool     // An exception may come of time alone.
	stats    *stats
}

// Exception is what happens to a request that has passed all of some thresholds.
type Exception struct {
	catalog.Thresholds
	PerNode bool // The threshold, which is of CPU or of I/O, is each node's.
	Action  catalog.Action
	Target  *Workload
	Rule    string // The except rule that it comes from, if any.

	owner *Workload
}

// Compile fails if the rules contradict each other.
func Compile(stored *catalog.WorkloadRules) (*Ruleset, error) {
	r := &Ruleset{}
	for _, def := range Definitions(stored) {
		w := &Workload{Workload: def, rank: slices.Index(Priorities, def.Priority), criteria: criteriaOf(def)}
		if w.rank < 0 {
			return nil, sqlerr.New(sqlerr.DataCorrupted, "workload %q has the unknown priority %q", def.Name, def.Priority)
		}
		w.Class = tier.Class{Tier: tiers[w.rank], Workload: uint64(def.ID), MemoryShare: def.MemoryShare}
		if w.Class.Tier == tier.SLG {
			w.Class.CPUShare = cmp.Or(def.CPUShare, DefaultCPUShare)
		}
		if r.Workloads = append(r.Workloads, w); !w.criteria.empty() {
			r.ordered = append(r.ordered, w)
		}
	}
	slices.SortStableFunc(r.ordered, func(a, b *Workload) int { return cmp.Compare(a.Order, b.Order) })
	for _, w := range r.Workloads {
		if err := r.addExceptions(w, stored.ExceptRules); err != nil {
			return nil, err
		}
	}
	return r, r.check()
}

// Find returns a workload, or nil.
func (r *Ruleset) Find(id schema.ID) *Workload {
	if IsBuiltIn(id) {
		return r.Workloads[id-Tactical]
	}
	if at := slices.IndexFunc(r.Workloads, func(w *Workload) bool { return w.ID == id }); at >= 0 {
		return r.Workloads[at]
	}
	return nil
}

func (w *Workload) tactical() bool { return w.Class.Tier == tier.Tactical }

func (r *Ruleset) addExceptions(w *Workload, rules []catalog.ExceptRule) error {
	own := Exception{Action: w.OnException, Target: r.Find(cmp.Or(w.Target, Low))}
	switch {
	case own.Target == nil:
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "workload %q moves requests to it on an exception", w.Name)
	case own.Action == "" && w.tactical():
		own.Action = catalog.Move
	case own.Action == "":
		own.Action = catalog.Abort
	}
	add := func(e Exception, thresholds catalog.Thresholds) {
		if e.Thresholds, e.owner = thresholds, w; e.Action != catalog.Move {
			e.Target = nil
		}
		if thresholds != (catalog.Thresholds{}) {
			w.Exceptions = append(w.Exceptions, &e)
		}
	}
	l, perNode := w.Limits, own
	perNode.PerNode = w.tactical()
	add(perNode, catalog.Thresholds{CPU: l.CPU})
	add(perNode, catalog.Thresholds{IO: l.IO})
	for _, one := range []catalog.Thresholds{{Spool: l.Spool}, {Elapsed: l.Elapsed}, {Delay: l.Delay}, {Skew: l.Skew}} {
		add(own, one)
	}
	compulsory := Exception{PerNode: true, Action: catalog.Move, Target: own.Target}
	if w.tactical() && (l.CPU == 0 || own.Action == catalog.Log) {
		add(compulsory, catalog.Thresholds{CPU: tacticalLimits.CPU})
	}
	if w.tactical() && (l.IO == 0 || own.Action == catalog.Log) {
		add(compulsory, catalog.Thresholds{IO: tacticalLimits.IO})
	}
	for _, id := range w.ExceptRules {
		at := slices.IndexFunc(rules, func(rule catalog.ExceptRule) bool { return rule.ID == id })
		if at < 0 {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "workload %q uses it", w.Name)
		}
		shared := Exception{Action: catalog.Abort, Target: r.Find(Low), Rule: rules[at].Name}
		if rules[at].Penalty {
			shared.Action = catalog.Move
		}
		add(shared, rules[at].Thresholds)
	}
	w.findCalm()
	return nil
}

func (w *Workload) findCalm() {
	w.calm = tier.Use{CPU: math.MaxInt64, IO: math.MaxInt64, Spool: math.MaxInt64}
	for _, e := range w.Exceptions {
		w.calm.CPU = min(w.calm.CPU, cmp.Or(e.CPU, w.calm.CPU))
		w.calm.IO = min(w.calm.IO, cmp.Or(e.IO, w.calm.IO))
		w.calm.Spool = min(w.calm.Spool, cmp.Or(e.Spool, w.calm.Spool))
		w.timed = w.timed || e.Elapsed > 0 || e.Delay > 0
	}
}

func (r *Ruleset) check() error {
	shares, cleared := 0, map[*Workload]bool{}
	for _, w := range r.Workloads {
		if shares += w.CPUShare; shares > 100 {
			return sqlerr.New(sqlerr.InvalidParameterValue, "the SLG shares of all workloads would come to more than 100 percent")
		}
		if err := checkMoves([]*Workload{w}, cleared); err != nil {
			return err
		}
	}
	return nil
}

// checkMoves follows the exceptions of the last workload on a path.
func checkMoves(path []*Workload, cleared map[*Workload]bool) error {
	w := path[len(path)-1]
	if cleared[w] {
		return nil
	}
	for _, e := range w.Exceptions {
		switch to := e.Target; {
		case to == nil:
		case slices.Contains(path, to):
			var names []string
			for _, passed := range path[slices.Index(path, to):] {
				names = append(names, passed.Name)
			}
			return sqlerr.New(sqlerr.InvalidObjectDefinition, "exceptions would move a request in a circle: %s to %s", strings.Join(names, " to "), to.Name)
		case to.Filter != "":
			return sqlerr.New(sqlerr.InvalidObjectDefinition, "workload %q cannot move requests to %q, which is a filter", w.Name, to.Name)
		case to.tactical():
			return sqlerr.New(sqlerr.InvalidObjectDefinition, "workload %q cannot move requests to %q, which is tactical", w.Name, to.Name)
		default:
			if err := checkMoves(append(path, to), cleared); err != nil {
				return err
			}
		}
	}
	cleared[w] = true
	return nil
}

// mayAbort reports whether a request that starts in w can be aborted, there or after moves.
func (w *Workload) mayAbort(seen map[*Workload]bool) bool {
	if seen[w] {
		return false
	}
	seen[w] = true
	return slices.ContainsFunc(w.Exceptions, func(e *Exception) bool {
		return e.Action == catalog.Abort || e.Target != nil && e.Target.mayAbort(seen)
	})
}
