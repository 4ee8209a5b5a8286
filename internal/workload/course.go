package workload

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

// skewAfter is the CPU that the busiest node must have used before skew means anything.
const skewAfter = time.Second

// course is one request's way through the workloads. It reads no clock and does no I/O.
type course struct {
	first, present *Workload
	claimed, moved bool
	bound          []*Workload  // Those whose exceptions apply.
	pending        []*Exception // Those of them that have not happened.
	nodes          map[string]*nodeCourse
	// cpuNodes and ioNodes count those on which a tactical limit was passed.
	cpuNodes, ioNodes int
}

type nodeCourse struct {
	use     tier.Use
	passed  []*Exception
	lowered *Workload // What it has there while it is tactical elsewhere.
}

// event is an exception that has happened, on one node or on all.
type event struct {
	*Exception
	node       string
	everywhere bool
}

// join takes the verdict on another plan of the request. That may lower it, but raises it only from the defaults to a workload that claims it.
func (c *course) join(v verdict) {
	w := v.workload
	takes := c.present == nil || v.claimed && !c.claimed && !c.moved || w.rank > c.present.rank
	if takes {
		if c.enter(w); !c.moved {
			c.first = w
		}
	}
	if c.claimed = c.claimed || v.claimed; takes || v.claimed {
		c.bind(w)
	}
}

// enter leaves behind the present workload's moves, but not what it aborts or logs.
func (c *course) enter(w *Workload) {
	if w != c.present {
		c.pending = slices.DeleteFunc(c.pending, func(e *Exception) bool { return e.owner == c.present && e.Action == catalog.Move })
		c.present = w
	}
}

func (c *course) bind(w *Workload) {
	if !slices.Contains(c.bound, w) {
		c.bound, c.pending = append(c.bound, w), append(c.pending, w.Exceptions...)
	}
}

func (c *course) node(name string) *nodeCourse {
	if c.nodes == nil {
		c.nodes = map[string]*nodeCourse{}
	}
	if c.nodes[name] == nil {
		c.nodes[name] = &nodeCourse{}
	}
	return c.nodes[name]
}

func (c *course) workloadOn(node string) *Workload {
	if n := c.node(node); n.lowered != nil && c.present.tactical() {
		return n.lowered
	}
	return c.present
}

func sum(a, b tier.Use) tier.Use {
	return tier.Use{CPU: a.CPU + b.CPU, IO: a.IO + b.IO, Spool: a.Spool + b.Spool}
}

// measure returns what has been used on all nodes, and how many share the work: those of a cluster, or else the primary alone.
func (c *course) measure() (m catalog.Thresholds, nodes int) {
	var total tier.Use
	var remote, most time.Duration
	for name, n := range c.nodes {
		if total = sum(total, n.use); name != tier.Primary {
			nodes, remote, most = nodes+1, remote+n.use.CPU, max(most, n.use.CPU)
		}
	}
	if m = amounts(total); most >= skewAfter {
		m.Skew = 100 * (1 - float64(remote)/float64(nodes)/float64(most))
	}
	return m, max(nodes, 1)
}

func amounts(u tier.Use) catalog.Thresholds {
	return catalog.Thresholds{CPU: u.CPU, IO: u.IO, Spool: u.Spool}
}

func over[T time.Duration | int64 | float64](amount, threshold T) bool {
	return threshold == 0 || amount > threshold
}

func passes(m, t catalog.Thresholds) bool {
	return over(m.CPU, t.CPU) && over(m.IO, t.IO) && over(m.Spool, t.Spool) && over(m.Elapsed, t.Elapsed) && over(m.Delay, t.Delay) && over(m.Skew, t.Skew)
}

// review returns the exceptions that have happened since the last review, and makes their moves.
func (c *course) review(elapsed, delay time.Duration) (events []event) {
	m, nodes := c.measure()
	m.Elapsed, m.Delay = elapsed, delay
	for {
		for _, e := range c.pending {
			if e.PerNode {
				events = c.reviewNodes(e, events)
			}
		}
		at := slices.IndexFunc(c.pending, func(e *Exception) bool {
			if e.PerNode {
				return passes(m, catalog.Thresholds{CPU: e.CPU * time.Duration(nodes), IO: e.IO * int64(nodes)})
			}
			return passes(m, e.Thresholds)
		})
		if at < 0 {
			return events
		}
		e := c.pending[at]
		c.pending = slices.Delete(c.pending, at, at+1)
		if e.Action == catalog.Move {
			if e.owner != c.present && e.Target.rank <= c.present.rank {
				continue
			}
			c.moved = true
			c.enter(e.Target)
			c.bind(e.Target)
		}
		// What has just happened on one node, and so on all, is one event.
		events = append(slices.DeleteFunc(events, func(other event) bool { return other.Exception == e }), event{Exception: e, everywhere: true})
	}
}

func (c *course) reviewNodes(e *Exception, events []event) []event {
	for name, n := range c.nodes {
		if !passes(amounts(n.use), e.Thresholds) || slices.Contains(n.passed, e) {
			continue
		}
		switch counted := slices.ContainsFunc(n.passed, func(earlier *Exception) bool { return earlier.CPU > 0 == (e.CPU > 0) }); {
		case counted:
		case e.CPU > 0:
			c.cpuNodes++
		default:
			c.ioNodes++
		}
		if n.passed = append(n.passed, e); e.Action == catalog.Move {
			n.lowered = e.Target
		}
		events = append(events, event{Exception: e, node: name})
	}
	return events
}

// nextReview returns how long it is until time alone may bring an exception, or 0 if it cannot. Only one of the two clocks runs.
func (c *course) nextReview(elapsed, delay time.Duration, delayed bool) (wait time.Duration) {
	for _, e := range c.pending {
		threshold, now := e.Elapsed, elapsed
		if delayed {
			threshold, now = e.Delay, delay
		}
		if left := threshold - now + 1; threshold > 0 && left > 0 && (wait == 0 || left < wait) {
			wait = left
		}
	}
	return wait
}

// Describe spells the thresholds, as in "2 CPU seconds".
func (e *Exception) Describe() string {
	var parts []string
	add := func(amount float64, unit string) {
		if amount > 0 {
			parts = append(parts, strconv.FormatFloat(amount, 'g', 10, 64)+" "+unit)
		}
	}
	add(e.CPU.Seconds(), "CPU seconds")
	add(float64(e.IO)/Megabyte, "MB of I/O")
	add(float64(e.Spool)/Megabyte, "MB of spool")
	add(e.Elapsed.Seconds(), "seconds of elapsed time")
	add(e.Delay.Seconds(), "seconds of delay")
	add(e.Skew, "percent of CPU skew")
	return strings.Join(parts, " and ")
}
