package governor

import (
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tarn-db/tarn/internal/workload/tier"
)

const (
	// A look at a worker's threads costs a tenth of a millisecond. It is taken this often while the cores have slack, and while they are full.
	sampleSlack, sampleFull = 2 * tick, 20 * tick
	// A worker that uses this part of the cores wants them all.
	nearlyAll = 0.9
)

// Process is a worker.
type Process struct {
	os *os.Process

	// The governor's lock guards the rest.
	task       *Task
	background bool // It has a task that takes no turns, as it has the system's lowest priority.
	stopped    bool
	cpus       []int // Those that it was last given.
}

// Adopt governs a child until [Process.Forget]. It should have been started with [ChildAttributes].
func Adopt(child *os.Process) *Process {
	g, p := machine, &Process{os: child}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.processes = append(g.processes, p)
	if p.apply(g, false, 0); g.reserving.Load() {
		sliceThreads(child.Pid, 0) // It has inherited a short one.
	}
	return p
}

// Forget follows the end of the process.
func (p *Process) Forget() {
	machine.mu.Lock()
	defer machine.mu.Unlock()
	machine.processes = without(machine.processes, p)
}

func (p *Process) mustStop(forWorkers int) bool {
	switch t := p.task; {
	case t == nil || t.hurried:
		return false
	case p.background:
		return forWorkers == 0
	default:
		return !t.request.workersRun
	}
}

// apply stops or resumes a worker, and confines it to some of the open processors, or to all of them if cores is 0.
func (p *Process) apply(g *governor, stop bool, cores int) {
	cpus := g.cpus
	if g.open != nil {
		if cpus = g.open; cores > 0 && p.task != nil {
			cpus = cpus[:cores]
		}
	}
	if !stop && !slices.Equal(cpus, p.cpus) {
		p.cpus = cpus
		confine(p.os.Pid, cpus)
	}
	if stop == p.stopped {
		return
	}
	signal := syscall.SIGCONT
	if p.stopped = stop; stop {
		signal = syscall.SIGSTOP
	}
	_ = p.os.Signal(signal) // If it has died, its pool finds out.
	if t := p.task; t != nil {
		if t.resumed.Store(0); !stop {
			t.resumed.Store(time.Now().UnixNano())
		}
	}
}

// Task is a worker's time on one step.
type Task struct {
	process *Process
	account tier.Account
	resumed atomic.Int64 // Since when it has been let run, in Unix nanoseconds; 0 while it is stopped.

	// The governor's lock guards these.
	request *request // Nil in the background, and once it has ended.
	demand  float64  // The threads that it would keep busy.
	hurried bool

	metering        sync.Mutex
	meter           func(cpu time.Duration) tier.Use // Nil once it has ended.
	clock           time.Duration                    // The worker's, when last read.
	readAt, sampled time.Time
}

// Begin makes the worker take turns for ctx's request. The worker's processor clock stands at
// clock. At each tick meter is given the clock, and returns what is to be charged since its last call.
func (p *Process) Begin(ctx context.Context, background bool, clock time.Duration, meter func(clock time.Duration) tier.Use) *Task {
	now := time.Now()
	t := &Task{process: p, account: tier.AccountOf(ctx), demand: 1, meter: meter, clock: clock, readAt: now}
	t.resumed.Store(now.UnixNano())
	g, class := machine, classOf(t.account)
	g.mu.Lock()
	defer g.mu.Unlock()
	if background {
		g.begin()
	} else {
		t.request = g.requestOf(t.account, class)
		t.request.tasks = append(t.request.tasks, t)
	}
	p.task, p.background = t, background
	g.rebalance()
	return t
}

// Hurry lets the worker run from now on, whatever its turn, as it must to hear of a cancel.
func (t *Task) Hurry() {
	machine.mu.Lock()
	defer machine.mu.Unlock()
	t.hurried = true
	machine.rebalance()
}

// End charges the rest, given the worker's clock. The worker is left running.
func (t *Task) End(clock time.Duration) {
	t.metering.Lock()
	cpu := t.charge(clock)
	t.meter = nil
	t.metering.Unlock()

	g := machine
	g.mu.Lock()
	defer g.mu.Unlock()
	if r := t.request; r != nil {
		r.serve(cpu, g.cores())
		r.tasks = without(r.tasks, t)
		g.dropIfIdle(r)
	}
	t.request, t.process.task, t.process.background = nil, nil, false
	g.rebalance()
}

func (t *Task) charge(clock time.Duration) (cpu time.Duration) {
	cpu, t.clock = max(clock-t.clock, 0), max(clock, t.clock)
	if use := t.meter(t.clock); t.account != nil && use != (tier.Use{}) {
		t.account.Charge(tier.Primary, use)
	}
	return cpu
}

// reading is what a tick has learned of a task.
type reading struct {
	live     bool
	class    tier.Class
	cpu      time.Duration
	used     float64 // In cores, while it was let run; -1 if that was too short to tell.
	runnable int     // Its threads that are running or would like to; -1 if they were not counted.
}

// read charges tasks and measures them. It calls accounts, so the governor must not be locked.
func read(tasks []*Task, contended bool, cores int) []reading {
	readings, now, used := make([]reading, len(tasks)), time.Now(), 0.0
	for i, t := range tasks {
		readings[i] = t.read(now)
		used += max(readings[i].used, 0)
	}
	// Use says what a worker got. What it wanted differs if others were in its way, or another program was.
	full := nearlyAll * float64(cores)
	sampleEvery := sampleSlack
	if used >= full {
		sampleEvery = sampleFull
	}
	for i, t := range tasks {
		if r := &readings[i]; contended && r.used >= 0 && r.used < full && now.Sub(t.sampled) >= sampleEvery {
			r.runnable, t.sampled = runnableThreads(t.process.os.Pid), now
		}
	}
	return readings
}

func (t *Task) read(now time.Time) reading {
	t.metering.Lock()
	defer t.metering.Unlock()
	r := reading{live: t.meter != nil, used: -1, runnable: -1}
	if !r.live {
		return r
	}
	r.cpu, r.class = t.charge(CPUOf(t.process.os.Pid)), classOf(t.account)
	if resumed := t.resumed.Load(); resumed != 0 {
		if ran := min(now.Sub(t.readAt), now.Sub(time.Unix(0, resumed))); ran >= tick/4 {
			r.used = float64(r.cpu) / float64(ran)
		}
	}
	t.readAt = now
	return r
}

func (t *Task) note(g *governor, r reading, cores int) {
	if !r.live || t.request == nil {
		return
	}
	t.request.class = r.class
	t.request.serve(r.cpu, g.cores())
	if r.runnable >= 0 {
		t.demand = (t.demand + float64(r.runnable)) / 2
	}
	if r.used >= nearlyAll*float64(cores) {
		r.used = float64(cores)
	}
	t.demand = max(t.demand, r.used)
}

// OwnCPU returns the processor time that this process has used, on all its threads.
func OwnCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
