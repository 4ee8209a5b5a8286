package workload

import (
	"context"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/demand"
	"github.com/tarn-db/tarn/internal/workload/governor"
)

// Admit classifies a plan that the request is about to run, and returns when it may. It fails if the plan is refused, or ctx ends first.
func (a *Account) Admit(ctx context.Context, d demand.Demand) error {
	a.amps, a.scans, a.estimate = max(a.amps, d.AMPs), a.scans || d.Scans, a.estimate+d.Seconds
	d.Kinds |= a.kinds
	if a.classifier.exempts(&d) {
		a.place(verdict{workload: a.classifier.rules.Find(Tactical)}, true)
		return nil
	}
	v := a.classifier.classify(&d, a.objects)
	if v.rejected != nil {
		a.session.reportRefusal(v.rejected, "filter")
		return sqlerr.New(sqlerr.InsufficientPrivilege, "the statement was rejected by filter %q", v.rejected.Name)
	}
	if v.noted != nil && !a.noted {
		a.noted = true
		a.session.reportMatch(v.noted)
	}
	w := v.workload
	if w.tactical() && !d.Worker {
		governor.Arrived()
	}
	own := lane{w.ID, w.ShortLane && d.Short()}
	if d.Short() && !d.Worker && w.limit(own.short) == nil && !w.timed && !a.followed.Load() {
		if first := a.start.Load(); first == w {
			return nil
		} else if first == nil {
			a.startClaimed = v.claimed
			a.start.Store(w)
			a.session.plain.Store(w)
			return nil
		}
	}
	a.place(v, false)
	if err := a.pass(ctx, own, w, 1); err != nil {
		return err
	}
	// A load goes at its client's pace, and bounds its own memory.
	if !d.Worker || d.Remote || d.Short() || d.Kinds&demand.Load != 0 || w.tactical() {
		return nil
	}
	memory, size := a.session.manager.memoryClaim(d.Memory)
	return a.pass(ctx, memory, w, size)
}

func (a *Account) place(v verdict, exempt bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.follow()
	a.exempt = exempt && (a.exempt || a.present == nil)
	a.join(v)
	a.start.CompareAndSwap(nil, v.workload)
	a.enforce()
}

// pass takes a place in a lane, unless the request has one.
func (a *Account) pass(ctx context.Context, l lane, w *Workload, size int64) error {
	if a.holds(l) {
		return nil
	}
	m, now := a.session.manager, time.Now()
	t := &ticket{session: a.session.backend.PID, workload: w.ID, size: size, turn: turnOf(now, w), lane: l}
	outcome, err := m.enter(ctx, t, w)
	if outcome == queued {
		err = a.await(ctx, t, w)
	}
	if err != nil || outcome == overLimit || outcome == queueFull {
		m.leave(t)
	}
	switch outcome {
	case overLimit:
		a.session.reportRefusal(w, "concurrency")
		return sqlerr.New(sqlerr.InsufficientResources, "the statement was rejected, since workload %q is at its limit of concurrent requests", w.Name).
			WithHint("Try again later.")
	case queueFull:
		a.session.reportRefusal(w, "queue")
		return sqlerr.New(sqlerr.InsufficientResources, "the statement was rejected, since workload %q already has %d requests delayed", w.Name, w.Queue).
			WithHint("Try again later. MAX_QUEUE sets the limit.")
	}
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tickets = append(a.tickets, t)
	return nil
}

func (a *Account) holds(l lane) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.tickets, func(t *ticket) bool { return t.lane == l })
}

// freeMemory follows the request's queries, so that it holds none while it waits for a lock or its client. It needs the mutex.
func (a *Account) freeMemory() {
	a.tickets = slices.DeleteFunc(a.tickets, func(t *ticket) bool {
		if t.lane.ofMemory() {
			a.session.manager.leave(t)
		}
		return t.lane.ofMemory()
	})
}

func (a *Account) await(ctx context.Context, t *ticket, w *Workload) error {
	a.session.backend.Delay(t.lane.limitedBy())
	defer a.session.backend.Delay("")
	a.mu.Lock()
	a.waiting, a.awaited = time.Now(), t.lane
	a.enforce()
	a.mu.Unlock()
	err := a.session.manager.await(ctx, t)
	a.mu.Lock()
	defer a.mu.Unlock()
	waited := time.Since(a.waiting)
	a.delay, a.waiting = a.delay+waited, time.Time{}
	w.stats.delays.Add(1)
	w.stats.delay.Add(int64(waited))
	a.enforce()
	return err
}
