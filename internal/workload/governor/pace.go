package governor

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tarn-db/tarn/internal/workload/tier"
)

const (
	// stride is how often a pace reads its thread's clock. Between times, a step reads only the time of day.
	stride = time.Millisecond
	// A goroutine that has not stepped for the first of these is taken to be waiting, unless the process is busy. After the second it is anyway.
	blockedAfter, surelyBlockedAfter = 3 * time.Millisecond, 250 * time.Millisecond
	// tacticalGrace is how long a tactical request runs before it takes turns.
	tacticalGrace = 10 * time.Millisecond
)

var epoch = time.Now()

// Pace marks a goroutine's work as bulk: it is charged to its request, takes turns with other requests, and keeps out of the
// way of tactical ones.
//
//	var pace governor.Pace
//	defer pace.Rest()
//	for each row or batch {
//		if err := pace.Step(ctx); err != nil { ... }
//	}
//
// The zero value is ready. A pace serves one goroutine at a time, and a goroutine steps one pace at a time.
type Pace struct{ runner *runner }

// runner is a pace between its first step and its rest.
type runner struct {
	account tier.Account
	began   time.Duration // Since the epoch, as are the other times.

	measured, charged, listened time.Duration
	clock                       time.Duration // Its thread's, when it was measured.
	owed                        tier.Use
	unserved                    time.Duration // Processor time that the queue has not been told of.

	stepped atomic.Int64
	allowed atomic.Bool
	blocked atomic.Bool  // It has been found waiting since it was measured.
	thread  atomic.Int32 // The one that is confined for it, or 0.
	wake    chan struct{}

	// The governor's lock guards these.
	request *request // Nil unless it has a turn or wants one.
	waiting bool
}

// Step should be called about every millisecond of work, and costs about 40 ns, or a system call while cores are reserved. It may wait for
// tenths of a second, so the caller must hold no mutex that others need. The error is the cause of ctx.
func (p *Pace) Step(ctx context.Context) error {
	now := time.Since(epoch)
	r := p.runner
	if r == nil {
		r = &runner{account: tier.AccountOf(ctx), began: now, measured: now, charged: now, clock: threadCPU(), wake: make(chan struct{}, 1)}
		p.runner = r
	}
	if now-r.measured < stride && r.allowed.Load() && r.inPlace() {
		return nil
	}
	if now-r.listened >= stride || r.thread.Load() != 0 {
		r.listened = now
		KeepListening()
	}
	r.stepped.Store(int64(now))
	if r.measure(now); now-r.charged >= tick {
		r.charge(now)
	} else if r.allowed.Load() && r.inPlace() {
		return nil
	}
	if class := classOf(r.account); class.Tier != tier.Tactical || now-r.began >= tacticalGrace {
		r.takeTurn(ctx, class)
	}
	return context.Cause(ctx)
}

// Moved adds to the bytes that the work has read or written. Those before the first step are not counted.
func (p *Pace) Moved(bytes int) {
	if p.runner != nil {
		p.runner.owed.IO += int64(bytes)
	}
}

// Rest charges what is left and gives up the turn. It should precede any long wait, and costs nothing if there has been no step.
func (p *Pace) Rest() {
	if p.runner != nil {
		p.runner.rest()
		p.runner = nil
	}
}

func threadCPU() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // Every thread has this clock.
	return time.Duration(now.Nano())
}

// measure counts the time since the last call. Go keeps no clock for a goroutine, so it is
// that of the thread, unless the goroutine has plainly moved to another. Then it is a guess.
func (r *runner) measure(now time.Duration) {
	clock, elapsed := threadCPU(), now-r.measured
	cpu := clock - r.clock
	switch blocked := r.blocked.Swap(false); {
	case cpu >= 0 && cpu <= elapsed+stride && !blocked:
	case elapsed >= tick+blockedAfter && !blocked && r.allowed.Load():
		cpu = elapsed
	default:
		cpu = min(elapsed, stride)
	}
	r.measured, r.clock, r.owed.CPU, r.unserved = now, clock, r.owed.CPU+cpu, r.unserved+cpu
}

func (r *runner) charge(now time.Duration) {
	if r.account != nil {
		r.account.Charge(tier.Primary, r.owed)
	}
	r.owed, r.charged = tier.Use{}, now
}

// report tells the queue of the time that the goroutine has had. The caller holds the lock.
func (r *runner) report(g *governor) {
	if r.request != nil {
		r.request.serve(r.unserved, g.cores())
	}
	g.pacedCPU, r.unserved = g.pacedCPU+r.unserved, 0
}

func (r *runner) takeTurn(ctx context.Context, class tier.Class) {
	g := machine
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.request == nil {
		r.request = g.requestOf(r.account, class)
		r.request.paced = append(r.request.paced, r)
		// A goroutine that reads what its own worker makes would stop that at every batch, so it leaves the decision to the tick.
		if g.open == nil || len(r.request.tasks) == 0 || !r.request.workersRun {
			g.rebalance()
		}
	}
	r.request.class = class
	defer r.settle(g)
	if r.report(g); r.allowed.Load() {
		return
	}
	r.unsettle(g)
	for r.waiting = true; !r.allowed.Load() && ctx.Err() == nil; {
		g.mu.Unlock()
		select {
		case <-r.wake:
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
	r.waiting, r.measured, r.clock = false, time.Since(epoch), threadCPU()
	r.stepped.Store(int64(r.measured))
}

func (r *runner) allow(run bool) {
	if !r.allowed.Swap(run) && run {
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
}

func (r *runner) rest() {
	now := time.Since(epoch)
	r.measure(now)
	r.charge(now)
	g := machine
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.report(g); r.request != nil {
		r.leave(g)
		g.rebalance()
	}
}

func (r *runner) leave(g *governor) {
	r.allowed.Store(false)
	r.unsettle(g)
	r.request.paced = without(r.request.paced, r)
	g.dropIfIdle(r.request)
	r.request = nil
}

// dropBlocked takes back the turns of goroutines that have stopped stepping, so that one which waits for a lock or a client holds up
// nobody. Some are only in a long computation, which shows in the cores that the process has kept busy.
func (g *governor) dropBlocked(now time.Time, busy float64) {
	var silent []*runner
	silence := func(r *runner) time.Duration { return now.Sub(epoch) - time.Duration(r.stepped.Load()) }
	for _, request := range g.requests {
		for _, r := range request.paced {
			switch {
			case r.waiting:
			case silence(r) > blockedAfter:
				silent = append(silent, r)
			default:
				busy--
			}
		}
	}
	slices.SortFunc(silent, func(a, b *runner) int { return cmp.Compare(silence(a), silence(b)) })
	for _, r := range silent {
		if busy--; busy < -0.5 || silence(r) > surelyBlockedAfter {
			r.blocked.Store(true)
			r.leave(g)
		}
	}
}

// Upkeep is the context of work that belongs to no request, but that writers would soon wait for if it fell behind.
var Upkeep = context.WithValue(context.Background(), tier.Key{}, upkeep{})

type upkeep struct{}

func (upkeep) Class(string) tier.Class { return tier.Class{Tier: tier.Top} }
func (upkeep) Charge(string, tier.Use) {}
