package history

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
)

// dependency is a reason why one transaction comes before another. Each allows more cycles than the last.
type dependency int

const (
	inside    dependency = iota // A snapshot precedes its own commit, and a moment the next.
	overwrote                   // The second wrote the next version: ww.
	saw                         // The second read the first's version: wr.
	missed                      // The second wrote the version after the one that the first read: rw.
	followed                    // The second began after the first had ended.
)

var relations = map[dependency]string{overwrote: "was overwritten by", saw: "was seen by", missed: "did not see", followed: "ended before"}

// graph orders events. Transaction i has two: its snapshot, 2i, and its commit, 2i+1. Moments of real time follow.
//
// To miss a write puts one's snapshot before its commit. Every other dependency puts a commit before a snapshot.
// So the events have an order, as snapshot isolation demands, exactly if there is no cycle; and write skew, which
// has two misses in a row, makes none.
type graph struct {
	txns  int
	edges [][]edge
}

type edge struct {
	from, to int
	why      dependency
}

func snapshotOf(txn int) int { return 2 * txn }
func commitOf(txn int) int   { return 2*txn + 1 }

func newGraph(txns int) *graph {
	g := &graph{txns: txns, edges: make([][]edge, 3*txns)}
	for i := range txns {
		g.link(snapshotOf(i), commitOf(i), inside)
	}
	return g
}

func (g *graph) link(from, to int, why dependency) {
	g.edges[from] = append(g.edges[from], edge{from, to, why})
}

func (g *graph) depend(first, second int, why dependency) {
	switch {
	case first == second:
	case why == missed:
		g.link(snapshotOf(first), commitOf(second), why)
	default:
		g.link(commitOf(first), snapshotOf(second), why)
	}
}

// orderInTime goes through a chain of the moments at which calls ended, which takes three edges for each rather than one for each pair.
func (g *graph) orderInTime(call func(txn int) (_ Call, ended bool)) {
	calls, ends := make([]Call, g.txns), []int{}
	for i := range calls {
		var ended bool
		if calls[i], ended = call(i); ended {
			ends = append(ends, i)
		}
	}
	slices.SortFunc(ends, func(a, b int) int { return cmp.Compare(calls[a].End, calls[b].End) })
	first := 2 * g.txns
	for moment, txn := range ends {
		if g.link(commitOf(txn), first+moment, followed); moment > 0 {
			g.link(first+moment-1, first+moment, inside)
		}
	}
	for txn, c := range calls {
		if earlier := sort.Search(len(ends), func(i int) bool { return calls[ends[i]].End >= c.Start }); earlier > 0 {
			g.link(first+earlier-1, snapshotOf(txn), inside)
		}
	}
}

// forbiddenCycle returns the kind and the story of a cycle that needs the fewest kinds of dependency, or "" if there is none.
func (g *graph) forbiddenCycle(describe func(txn int) string) (Kind, string) {
	for _, level := range []struct {
		upTo dependency
		kind Kind
	}{{overwrote, WriteCycle}, {saw, CircularFlow}, {missed, ReadSkew}, {followed, RealTime}} {
		event, found := g.eventOnCycle(level.upTo)
		if !found {
			continue
		}
		var story strings.Builder
		misses := 0
		for _, e := range g.shortestCycle(event, level.upTo) {
			if e.why != inside {
				fmt.Fprintf(&story, "\n\t%s, which %s", describe(e.from/2), relations[e.why])
			}
			if e.why == missed {
				misses++
			}
		}
		if level.kind == ReadSkew && misses > 1 {
			level.kind = LongFork
		}
		return level.kind, story.String() + " the first"
	}
	return "", ""
}

func (g *graph) eventOnCycle(upTo dependency) (event int, found bool) {
	entered, left := make([]bool, len(g.edges)), make([]bool, len(g.edges))
	var search func(from int) bool
	search = func(from int) bool {
		if entered[from] {
			event = from
			return !left[from]
		}
		entered[from] = true
		if slices.ContainsFunc(g.edges[from], func(e edge) bool { return e.why <= upTo && search(e.to) }) {
			return true
		}
		left[from] = true
		return false
	}
	for from := range g.edges {
		if search(from) {
			return event, true
		}
	}
	return 0, false
}

// shortestCycle needs an event that is on one.
func (g *graph) shortestCycle(event int, upTo dependency) []edge {
	reachedBy := map[int]edge{}
	for queue := []int{event}; len(queue) > 0; queue = queue[1:] {
		for _, e := range g.edges[queue[0]] {
			if _, reached := reachedBy[e.to]; !reached && e.why <= upTo {
				reachedBy[e.to], queue = e, append(queue, e.to)
			}
		}
	}
	cycle := []edge{reachedBy[event]}
	for cycle[0].from != event {
		cycle = slices.Insert(cycle, 0, reachedBy[cycle[0].from])
	}
	return cycle
}
