package pool

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/node/workproto"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/governor"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

var epoch = time.Now()

// request is what an attempt asks for. A repeated attempt keeps its ticket, and so its place in the queue.
type request struct {
	claim
	fresh bool // It wants a new worker, having found an idle one dead.
}

// lease is an attempt's hold on memory and a worker.
type lease struct {
	request
	number    int64 // No other lease has it.
	cancel    context.CancelCauseFunc
	ready     chan struct{} // Closed when the fields below are set.
	grantedAt time.Time
	worker    *process
	err       error             // Why no worker could be started.
	after     []<-chan struct{} // Closed when the worker, and the memory of its grant, are really free.
	account   tier.Account      // May be nil.
	briefed   bool              // Its worker has been told its grant.
	outlook   atomic.Int32
}

// The outlooks of a lease. It leaves the first at most once.
const (
	repeatable = iota
	emitted    // Its rows have been seen, so it must run to its end.
	evicted
)

// acquire waits for a grant and a worker. The caller releases the lease even if it fails.
func (p *Pool) acquire(ctx context.Context, l *lease) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p.enqueue(l)
	wait := func(event <-chan struct{}) {
		select {
		case <-event:
		case <-ctx.Done():
		}
	}
	if wait(l.ready); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, event := range l.after {
		wait(event)
	}
	return cmp.Or(context.Cause(ctx), l.err)
}

func (p *Pool) enqueue(l *lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		l.cancel(ErrClosed)
		return
	}
	if p.tickets++; l.ticket == 0 {
		l.ticket = ticketAt(time.Since(epoch), l.claim)
	}
	l.number = p.tickets
	place, _ := slices.BinarySearchFunc(p.waiting, l.ticket, func(l *lease, ticket int64) int { return cmp.Compare(l.ticket, ticket) })
	p.waiting = slices.Insert(p.waiting, place, l)
	p.schedule()
}

// release ends a lease, whether it was granted or not.
func (p *Pool) release(l *lease, healthy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting, p.running = without(p.waiting, l), without(p.running, l)
	if w := l.worker; w != nil && healthy && !p.closed {
		resident, ok := w.measure()
		if !ok {
			resident = l.grant
		}
		w.resident, w.shrunk, w.since = resident, false, time.Now()
		p.idle = append(p.idle, w)
	} else if w != nil {
		w.kill()
	}
	p.schedule()
}

// schedule carries out what the policy decides. The caller holds the lock.
func (p *Pool) schedule() {
	if p.closed || len(p.waiting) == 0 {
		return
	}
	for _, l := range p.running {
		if l.age = time.Since(l.grantedAt); l.account != nil {
			l.class = l.account.Class(tier.Primary)
		}
	}
	p.trim()
	grants, preempt := p.policy.admit(claims(p.running), claims(p.waiting))
	reserved, evict := p.policy.admitToReserve(claims(p.running), claims(p.waiting), grants)
	if evict >= 0 && p.running[evict].outlook.CompareAndSwap(repeatable, evicted) {
		p.running[evict].cancel(errEvicted)
	}
	for _, l := range p.running {
		if preempt && l.background {
			l.cancel(ErrPreempted)
		}
	}
	var admitted, waiting []*lease
	for i, l := range p.waiting {
		if l.reserved = reserved[i]; l.reserved {
			grants[i] = p.policy.seatSize
		}
		if grants[i] == 0 {
			waiting = append(waiting, l)
			continue
		}
		l.grant, l.grantedAt = grants[i], time.Now()
		p.assignWorker(l)
		admitted = append(admitted, l)
	}
	if len(admitted) == 0 {
		return
	}
	p.waiting, p.running = waiting, append(p.running, admitted...)
	freed := p.carryOut(p.policy.reclaim(claims(p.running), p.idleWorkers()))
	for _, l := range admitted {
		l.after = append(l.after, freed...)
		close(l.ready)
	}
	if !p.watching {
		p.watching = true
		p.wakeSupervisor()
	}
}

// trim takes back from running tasks the memory that they show no sign of needing, if others wait for it.
func (p *Pool) trim() {
	if !p.policy.lacksRoom(claims(p.running), claims(p.waiting)) {
		return
	}
	for _, l := range p.running {
		if l.briefed && l.grant > p.policy.least() {
			l.resident, _ = l.worker.measure()
		}
	}
	for i, grant := range p.policy.trim(claims(p.running), claims(p.waiting), governor.Cores) {
		if l := p.running[i]; grant < l.grant {
			l.grant = grant
			conn, trim := l.worker.conn, &workproto.Trim{Task: l.number, MemoryLimit: engineLimit(grant)}
			p.work.Go(func() { _ = conn.Send(workproto.Request{Trim: trim}, nil) }) // Its task hears of a dead worker.
		}
	}
}

// assignWorker gives a lease the newest idle worker of its kind, or a new one.
func (p *Pool) assignWorker(l *lease) {
	p.idle = slices.DeleteFunc(p.idle, (*process).hasExited)
	for i, w := range slices.Backward(p.idle) {
		if w.background == l.background && !l.fresh {
			l.worker, p.idle = w, slices.Delete(p.idle, i, i+1)
			if w.tidied != nil {
				l.after = append(l.after, w.tidied)
			}
			return
		}
	}
	l.worker, l.err = p.start(l.background)
}

func (p *Pool) start(background bool) (*process, error) {
	w, err := startProcess(&p.config, background)
	if err != nil {
		p.config.Log.Error("a worker cannot be started", "error", err)
		return nil, sqlerr.New(sqlerr.InsufficientResources, "a worker process cannot be started").WithHint("The server's log says why.")
	}
	p.track(w)
	return w, nil
}

// workers lists the idle and then the busy. The caller holds the lock.
func (p *Pool) workers() []*process {
	workers := slices.Clone(p.idle)
	for _, l := range p.running {
		if l.worker != nil {
			workers = append(workers, l.worker)
		}
	}
	return workers
}

func (p *Pool) idleWorkers() []idleWorker {
	idle := make([]idleWorker, len(p.idle))
	for i, w := range p.idle {
		idle[i] = w.idleWorker
	}
	return idle
}

func claims(leases []*lease) []claim {
	all := make([]claim, len(leases))
	for i, l := range leases {
		all[i] = l.claim
		all[i].emitted = l.outlook.Load() == emitted
	}
	return all
}

func without(leases []*lease, l *lease) []*lease {
	return slices.DeleteFunc(leases, func(other *lease) bool { return other == l })
}
