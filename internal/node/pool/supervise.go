package pool

import (
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/node/workproto"
)

const (
	// The supervisor looks at the workers this often, while tasks run and while none does. It then slows down to the last pace.
	busyPace  = 50 * time.Millisecond
	idlePace  = time.Second
	sleepPace = 30 * time.Second
	// tidyTimeout is how long an idle worker has to drop its buffers or files.
	tidyTimeout = 5 * time.Second
	// settleTime is how long a warm worker has to come down to a smaller grant than its last.
	settleTime = 2 * time.Second
	// shrunkLimit is the engine's memory limit in a worker that has been shrunk.
	shrunkLimit = 16 << 20
)

// supervise does what no task should wait for: it polices memory, ages idle workers and starts the spare.
func (p *Pool) supervise() {
	for pace := busyPace; ; {
		busy, open := p.inspect()
		if !open {
			return
		}
		if pace = min(max(2*pace, idlePace), sleepPace); busy {
			pace = busyPace
		}
		select {
		case <-time.After(pace):
		case <-p.wake:
			pace = busyPace
		}
	}
}

func (p *Pool) wakeSupervisor() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *Pool) inspect() (busy, open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false, false
	}
	p.idle = slices.DeleteFunc(p.idle, (*process).hasExited)
	p.stopRunaway()
	p.schedule() // Time alone may have made a task fit to trim or evict.
	p.carryOut(p.policy.expire(time.Now(), p.idleWorkers()))
	p.carryOut(p.policy.reclaim(claims(p.running), p.idleWorkers()))
	for _, w := range p.idle {
		if len(w.detach) > 0 {
			p.tidy(w, 0)
		}
	}
	// Only work calls for a spare, so an executable that cannot start is not tried for ever.
	if len(p.running) > 0 && !p.config.NoSpare && p.policy.wantsSpare(claims(p.running), p.idleWorkers()) {
		if spare, err := p.start(false); err == nil {
			p.idle = slices.Insert(p.idle, 0, spare)
		}
	}
	p.watching, p.ticketsSeen = len(p.running) > 0 || p.tickets != p.ticketsSeen, p.tickets
	return p.watching, true
}

// stopRunaway guards the budget against memory that the engine does not count. A task may
// pass its grant while there is room; once there is none, the one that is furthest over fails.
func (p *Pool) stopRunaway() {
	var total, worst int64
	var runaway *lease
	for _, w := range p.idle {
		// It must be tidy before it is measured, or a size from before it shrank would have it retired.
		if w.isTidy() {
			if resident, ok := w.measure(); ok {
				w.resident = resident
			}
		}
		total += w.resident
	}
	for _, l := range p.running {
		if l.worker == nil {
			continue
		}
		resident, _ := l.worker.measure()
		if time.Since(l.grantedAt) < settleTime && resident <= l.worker.resident+bareWorker {
			resident = min(resident, l.grant)
		}
		total += resident
		if over := resident - l.grant; over > worst {
			worst, runaway = over, l
		}
	}
	switch {
	case total <= p.policy.total() || runaway == nil:
	case len(p.idle) > 0:
		p.carryOut(slices.Repeat([]fate{retire}, len(p.idle)))
	default:
		runaway.cancel(workproto.ErrOutOfMemory)
	}
}

// carryOut applies a fate to each idle worker, and returns events that say when their memory is free.
func (p *Pool) carryOut(fates []fate) (freed []<-chan struct{}) {
	var remaining []*process
	for i, w := range p.idle {
		switch fates[i] {
		case retire:
			w.kill()
			freed = append(freed, w.exited)
			continue
		case shrink:
			w.resident, w.shrunk = bareWorker, true
			p.tidy(w, shrunkLimit)
			freed = append(freed, w.tidied)
		}
		remaining = append(remaining, w)
	}
	p.idle = remaining
	return freed
}

// tidy has an idle worker drop its detached files, and its buffers beyond a limit that is not 0.
// The worker keeps its place among the idle: a task that takes it waits for this to end.
func (p *Pool) tidy(w *process, memoryLimit int64) {
	task := &workproto.Task{MemoryLimit: memoryLimit, Detach: w.detach}
	earlier, tidied := w.tidied, make(chan struct{})
	w.detach, w.tidied = nil, tidied
	p.work.Go(func() {
		defer close(tidied)
		if earlier != nil {
			<-earlier
		}
		ctx, cancel := context.WithTimeout(context.Background(), tidyTimeout)
		defer cancel()
		w.exchange(ctx, task, frameHandler{}) // A worker that fails at this is killed, which frees as much.
	})
}
