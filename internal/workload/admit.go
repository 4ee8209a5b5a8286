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
	if d.Worker && !d.Remote && !d.Short() && !w.tactical() {
		return a.pass(ctx, memoryLane, w, a.session.manager.memoryClaim(d.Memory))
	}
	return nil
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
	if slices.Contains(a.lanes, l) {
		return nil
	}
	m, now := a.session.manager, time.Now()
	t := &ticket{session: a.session.backend.PID, workload: w.ID, size: size, turn: turnOf(now, w)}
	switch m.enter(l, t, w) {
	case overLimit:
		a.session.reportRefusal(w, "concurrency")
		return sqlerr.New(sqlerr.InsufficientResources, "the statement was rejected, since workload %q is at its limit of concurrent requests", w.Name).
			WithHint("Try again later.")
	case queueFull:
		a.session.reportRefusal(w, "queue")
		return sqlerr.New(sqlerr.InsufficientResources, "the statement was rejected, since workload %q already has %d requests delayed", w.Name, w.Queue).
			WithHint("Try again later. MAX_QUEUE sets the limit.")
	case queued:
		if err := a.await(ctx, t, l, w); err != nil {
			m.leave(t)
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lanes, a.tickets = append(a.lanes, l), append(a.tickets, t)
	return nil
}

func (a *Account) await(ctx context.Context, t *ticket, l lane, w *Workload) (err error) {
	a.mu.Lock()
	a.waiting, a.awaited = time.Now(), l
	a.enforce()
	a.mu.Unlock()
	select {
	case <-t.admitted:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	waited := time.Since(a.waiting)
	a.delay, a.waiting = a.delay+waited, time.Time{}
	w.stats.delays.Add(1)
	w.stats.delay.Add(int64(waited))
	a.enforce()
	return err
}
