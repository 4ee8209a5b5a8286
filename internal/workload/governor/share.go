package governor

import (
	"cmp"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/workload/tier"
)

// Turns are weighted fair queueing. A request's progress is the time for which it has had
// the whole machine, divided by its weight, and those that have made the least go first.
const (
	// headStart is how far behind the others a request may be, and so where a new one begins. It lets a
	// short query pass long ones, for 50 ms in the lowest tier and eight times that in the top one.
	headStart = 50 * time.Millisecond
	// turn is how far a running request may get ahead before it gives way.
	turn = 10 * time.Millisecond
	// Timeshare keeps at least these parts, so that no tier above can starve it.
	leftBySLG, leftByTactical = 0.05, 0.05
	// busyEnough is the part of the cores beyond which no lesser request is let in to use the rest. It would take more than the rest.
	busyEnough = 0.8
)

var timeshare = map[tier.Tier]float64{tier.Top: 8, tier.High: 4, tier.Medium: 2, tier.Low: 1}

// claim is a request's want of processors.
type claim struct {
	class      tier.Class
	workers    float64 // The threads that its workers would keep busy.
	goroutines int

	weight   float64
	progress time.Duration

	// These are the last decision.
	workersRun    bool
	goroutinesRun int
}

func (c *claim) runs() bool { return c.workersRun || c.goroutinesRun > 0 }

// serve counts processor time that a claim has had on a machine.
func (c *claim) serve(cpu time.Duration, cores int) {
	c.progress += time.Duration(float64(cpu) / float64(cores) / c.weight)
}

// rank orders claims, and favours those that run so that turns are not too short.
func (c *claim) rank() time.Duration {
	if c.runs() {
		return c.progress - time.Duration(float64(turn)/c.weight)
	}
	return c.progress
}

// weigh sets the weights. Those of timeshare are fixed, and the others are what gives them their parts of the whole.
func weigh(claims []*claim) {
	var shared, promised, tactical float64
	peers := map[uint64]float64{} // The requests of each SLG workload.
	for _, c := range claims {
		switch c.weight = timeshare[c.class.Tier]; c.class.Tier {
		case tier.Tactical:
			tactical++
		case tier.SLG:
			if peers[c.class.Workload]++; peers[c.class.Workload] == 1 {
				promised += c.promised()
			}
		}
		shared += c.weight
	}
	scale := min(1, (1-leftBySLG)/promised)
	whole := max(shared, 1) / (1 - promised*scale)
	for _, c := range claims {
		switch c.class.Tier {
		case tier.Tactical:
			c.weight = whole * (1/leftByTactical - 1) / tactical
		case tier.SLG:
			c.weight = whole * c.promised() * scale / peers[c.class.Workload]
		}
	}
}

func (c *claim) promised() float64 { return float64(max(c.class.CPUShare, 1)) / 100 }

// queue is the memory of who has had what.
type queue struct {
	front time.Duration // The progress of the last request to be let in. It never falls.
	// vacated is the progress of requests that have ended. The next of the same class takes it over,
	// so that a client who sends one query after another has one head start, not one for each.
	vacated map[tier.Class][]time.Duration
}

// enter returns the claim of a new request.
func (q *queue) enter(class tier.Class) claim {
	c := claim{class: class, weight: 1, progress: q.front - headStart}
	if places := q.vacated[class]; len(places) > 0 {
		last := len(places) - 1
		c.progress, q.vacated[class] = max(c.progress, places[last]), places[:last]
	}
	return c
}

func (q *queue) leave(c *claim) {
	if q.vacated == nil {
		q.vacated = map[tier.Class][]time.Duration{}
	}
	q.vacated[c.class] = append(q.vacated[c.class], c.progress)
}

// decide says which claims run on some cores, and returns how many of those the workers may use.
// If the cores are strict no more threads may be busy than that, since the machine's others are reserved.
func (q *queue) decide(claims []*claim, cores int, strict bool) (forWorkers int) {
	weigh(claims)
	slices.SortStableFunc(claims, func(a, b *claim) int { return cmp.Compare(a.rank(), b.rank()) })
	var workers float64
	goroutines := 0
	for _, c := range claims {
		first, busy := claims[0], workers+float64(goroutines)
		equal := c.weight >= first.weight && c.progress-first.progress < headStart/2
		if busy >= float64(cores) || busy >= busyEnough*float64(cores) && !equal {
			c.workersRun, c.goroutinesRun = false, 0
			continue
		}
		q.front = max(q.front, c.progress)
		c.workersRun, c.goroutinesRun = true, c.goroutines
		if strict {
			free := cores - goroutines
			if workers > 0.25 { // Any less is a worker that waits for something.
				free -= max(int(workers), 1)
			}
			c.goroutinesRun = min(c.goroutines, free)
			c.workersRun = goroutines+c.goroutinesRun < cores
		}
		if goroutines += c.goroutinesRun; c.workersRun {
			workers += c.workers
		}
	}
	for _, c := range claims {
		c.progress = max(c.progress, q.front-headStart)
	}
	if strict {
		return cores - goroutines
	}
	return cores
}
