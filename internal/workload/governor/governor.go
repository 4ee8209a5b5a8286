package governor

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/workload/tier"
)

const tick = 10 * time.Millisecond

// Cores is how many this process was given when it started. Under a quota they are fewer than it may run on.
var Cores = runtime.GOMAXPROCS(0)

// arrived is set by tactical requests and cleared at each tick. It has a cache line to itself, which they mostly only read.
var arrived struct {
	_ [64]byte
	atomic.Bool
	_ [64]byte
}

// Arrived says that a short tactical request is being served. It costs one load from memory.
func Arrived() {
	if !arrived.Load() {
		arrived.Store(true)
	}
}

// governor carries out what [queue] and [reservation] decide.
type governor struct {
	cpus      []int       // Those that this process may run on; none if the system does not say.
	reserving atomic.Bool // This process has reserved cores for requests of its own.
	gcPercent int         // The collector's setting from before that.

	mu          sync.Mutex
	queue       queue
	reservation reservation
	requests    []*request
	processes   []*Process
	followers   []*follower
	forWorkers  int   // The cores that they may use.
	elsewhere   int   // Tasks under way on compute nodes.
	open        []int // The processors that are left to bulk work; nil if none is reserved.

	timer    *time.Timer // Nil while there is nothing to watch.
	lastTick time.Time
	ownCPU   time.Duration // This process's clock at the last tick,
	pacedCPU time.Duration // and what paced goroutines have used since.
}

var machine = newGovernor()

func newGovernor() *governor {
	cpus := allowedCPUs()
	if Cores < len(cpus) { // Containers with quotas share the host's processors, and must not all choose the same.
		first := rand.IntN(len(cpus))
		cpus = slices.Concat(cpus[first:], cpus[:first])
	}
	return &governor{cpus: cpus}
}

func (g *governor) cores() int { return min(Cores, cmp.Or(len(g.cpus), Cores)) }

// request is the work that one account has under way here. Work without an account is a request by itself.
type request struct {
	claim
	account tier.Account
	tasks   []*Task
	paced   []*runner // In the order in which they get turns.
}

func classOf(account tier.Account) tier.Class {
	if account == nil {
		return tier.Class{}
	}
	return account.Class(tier.Primary)
}

func (g *governor) requestOf(account tier.Account, class tier.Class) *request {
	g.begin()
	for _, r := range g.requests {
		if account != nil && r.account == account {
			r.class = class
			return r
		}
	}
	r := &request{claim: g.queue.enter(class), account: account}
	g.requests = append(g.requests, r)
	return r
}

func (g *governor) dropIfIdle(r *request) {
	if len(r.tasks)+len(r.paced) == 0 {
		g.requests = without(g.requests, r)
		g.queue.leave(&r.claim)
	}
}

func (g *governor) busy() bool {
	return len(g.requests)+g.elsewhere > 0 || slices.ContainsFunc(g.processes, func(p *Process) bool { return p.background })
}

// begin precedes new bulk work. Only requests that arrive beside some count, so a lone client never reserves a core against itself.
func (g *governor) begin() {
	if g.open == nil && !g.busy() {
		arrived.Store(false)
	}
	if g.timer == nil {
		g.lastTick, g.ownCPU, g.pacedCPU = time.Now(), OwnCPU(), 0
		g.timer = time.AfterFunc(tick, g.tick)
	}
}

// tick charges the tasks, which may change their classes, and then decides afresh.
func (g *governor) tick() {
	g.mu.Lock()
	var tasks []*Task
	for _, r := range g.requests {
		tasks = append(tasks, r.tasks...)
	}
	contended, cores := len(g.requests) > 1, max(g.forWorkers, 1)
	g.mu.Unlock()
	readings := read(tasks, contended, cores)

	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	for i, t := range tasks {
		t.note(g, readings[i], cores)
	}
	own, elapsed := OwnCPU(), now.Sub(g.lastTick)
	g.dropBlocked(now, float64(own-g.ownCPU)/float64(elapsed))
	g.reserve(elapsed, own-g.ownCPU-g.pacedCPU)
	g.lastTick, g.ownCPU, g.pacedCPU = now, own, 0
	g.rebalance()
	if g.busy() || g.reservation.earned > 0 {
		g.timer.Reset(tick)
	} else {
		g.timer, g.queue = nil, queue{}
	}
}

func (g *governor) reserve(elapsed, unpaced time.Duration) {
	before := g.reservation.cores
	// Once the bulk work has ended a reservation runs out, or a client that then mixed lookups with queries would keep it for ever.
	g.reservation.observe(elapsed, arrived.Swap(false) && g.busy(), unpaced, g.cores())
	if g.reservation.cores == before || g.cpus == nil {
		return
	}
	if g.open = nil; g.reservation.cores > 0 {
		g.open = g.cpus[:g.cores()-g.reservation.cores]
	}
	g.adaptRuntime()
	for _, f := range g.followers {
		f.tell(g.open)
	}
}

// rebalance lets run whom the queue chooses. It stops before it resumes, so that the cores are never overfull.
func (g *governor) rebalance() {
	claims := make([]*claim, len(g.requests))
	for i, r := range g.requests {
		r.workers, r.goroutines, claims[i] = 0, len(r.paced), &r.claim
		for _, t := range r.tasks {
			r.workers += t.demand
		}
	}
	cores := cmp.Or(len(g.open), g.cores())
	if g.cpus == nil { // Without measurements there is no telling whose turn it is.
		cores = 1 << 20
	}
	g.forWorkers = g.queue.decide(claims, cores, g.open != nil)
	for _, stopping := range []bool{true, false} {
		for _, p := range g.processes {
			if stop := p.mustStop(g.forWorkers); stop == stopping {
				p.apply(g, stop, g.forWorkers)
			}
		}
	}
	for _, r := range g.requests {
		for i, runner := range r.paced {
			runner.allow(i < r.goroutinesRun)
		}
	}
}

// Reserved returns how many cores are being kept for tactical requests.
func Reserved() int {
	machine.mu.Lock()
	defer machine.mu.Unlock()
	return machine.reservation.cores
}

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(other T) bool { return other == one })
}
