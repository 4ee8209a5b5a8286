package workload

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/workload/demand"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

// Account is a [tier.Account], and the context that carries it.
//
// It starts plain: one workload and three counters. It is followed, under its mutex and by the manager, from the moment
// that it needs a slot, a timer or a second workload, works on another node, or nears a threshold.
type Account struct {
	context.Context
	session    *Session
	classifier *classifier
	began      time.Time
	cancel     context.CancelCauseFunc // Nil if no rule can abort it.

	// These belong to the session's goroutine.
	kinds    demand.Kinds
	amps     int // As planned.
	scans    bool
	estimate float64
	objects  []Object
	noted    bool
	took     time.Duration // If it ended plain.

	start          atomic.Pointer[Workload] // That of its first plan.
	cpu, io, spool atomic.Int64             // On the primary.
	followed       atomic.Bool
	ended          atomic.Bool // While it was plain.

	mu           sync.Mutex
	startClaimed bool
	*record      // Nil until it is followed.
}

// record is what is known of a request that is followed.
type record struct {
	course
	text     string
	exempt   bool // No plan so far is one that rules may hold up or abort.
	tickets  []*ticket
	jobs     int // Those that have yet to end.
	left     bool
	finished time.Time
	delay    time.Duration
	waiting  time.Time // Since when it is delayed.
	awaited  lane
	timer    *time.Timer
	aborted  error
}

// Value implements [context.Context].
func (a *Account) Value(key any) any {
	if key == (tier.Key{}) {
		return a
	}
	return a.Context.Value(key)
}

// Class implements [tier.Account]. A request that is still being planned has that of WD_TOP.
func (a *Account) Class(node string) tier.Class {
	w := a.start.Load()
	switch {
	case w == nil:
		return a.classifier.rules.Find(Top).Class
	case node == tier.Primary && !a.followed.Load():
		return w.Class
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.follow()
	return a.workloadOn(node).Class
}

// Charge implements [tier.Account].
func (a *Account) Charge(node string, more tier.Use) {
	if node == tier.Primary {
		use := tier.Use{CPU: time.Duration(add(&a.cpu, int64(more.CPU))), IO: add(&a.io, more.IO), Spool: add(&a.spool, more.Spool)}
		if w := a.start.Load(); w == nil || !a.followed.Load() && use.CPU <= w.calm.CPU && use.IO <= w.calm.IO && use.Spool <= w.calm.Spool {
			return
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.follow(); node != tier.Primary {
		n := a.node(node)
		n.use = sum(n.use, more)
	}
	a.enforce()
}

// Touched gives the bytes of rows that the statement has read and written, before it ends. Nothing has charged those of a few wide rows.
func (a *Account) Touched(bytes int64) {
	if w := a.start.Load(); w != nil && (bytes > w.calm.IO || a.followed.Load()) {
		a.Charge(tier.Primary, tier.Use{IO: max(bytes-a.io.Load(), 0)})
	}
}

func add(counter *atomic.Int64, n int64) int64 {
	if n == 0 {
		return counter.Load()
	}
	return counter.Add(n)
}

func (a *Account) primaryUse() tier.Use {
	return tier.Use{CPU: time.Duration(a.cpu.Load()), IO: a.io.Load(), Spool: a.spool.Load()}
}

// follow needs the mutex.
func (a *Account) follow() {
	if a.record != nil {
		return
	}
	a.record = &record{text: a.session.backend.Status().Statement}
	if w := a.start.Load(); w != nil {
		a.join(verdict{workload: w, claimed: a.startClaimed})
	}
	a.followed.Store(true)
	if a.ended.Load() { // A charge has come late.
		a.left, a.finished = true, time.Now()
		return
	}
	a.session.plain.Store(nil)
	a.session.manager.follow(a)
}

// clocks returns how long the request has run, and how long it has been delayed.
func (a *Account) clocks(now time.Time) (elapsed, delay time.Duration) {
	if !a.finished.IsZero() {
		now = a.finished
	}
	if delay = a.delay; !a.waiting.IsZero() {
		delay += now.Sub(a.waiting)
	}
	return now.Sub(a.began) - delay, delay
}

// enforce needs the mutex.
func (a *Account) enforce() {
	if !a.finished.IsZero() || a.aborted != nil {
		return
	}
	a.node(tier.Primary).use = a.primaryUse()
	elapsed, delay := a.clocks(time.Now())
	for _, e := range a.review(elapsed, delay) {
		if e.Action == catalog.Abort {
			if a.exempt || a.aborted != nil {
				continue
			}
			a.aborted = sqlerr.New(sqlerr.QueryCanceled, "the statement was aborted by workload %q, since it passed %s", e.owner.Name, e.Describe())
			a.cancel(a.aborted)
		}
		a.session.reportException(e)
	}
	switch wait := a.nextReview(elapsed, delay, !a.waiting.IsZero()); {
	case wait == 0:
	case a.timer != nil:
		a.timer.Reset(wait)
	default:
		a.timer = time.AfterFunc(wait, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.enforce()
		})
	}
}

// OnAbort cancels work that has left the account's context, if a rule aborts the request.
func (a *Account) OnAbort(cancel context.CancelCauseFunc) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if own := a.cancel; own != nil {
		a.cancel = func(cause error) {
			if own(cause); cause != nil {
				cancel(cause)
			}
		}
	}
}

// Hold keeps the request's slots, and its exceptions in force, past [Account.End] and until release is called.
func (a *Account) Hold() (release func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.follow()
	a.jobs++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.jobs--; a.jobs == 0 && a.left {
			a.finish()
		} else if a.jobs == 0 {
			a.freeMemory()
		}
	}
}

// End says that the session has left the statement. It returns the error with which a rule has aborted that, if one has.
func (a *Account) End() error {
	if !a.followed.Load() {
		if w := a.start.Load(); w != nil {
			a.ended.Store(true)
			a.session.plain.Store(nil)
			a.took = time.Since(a.began)
			w.stats.shard(a.session.backend.PID).add(a.took, a.primaryUse())
		}
		if !a.followed.Load() {
			if a.cancel != nil {
				a.cancel(nil)
			}
			return nil
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch a.left = true; {
	case a.jobs > 0:
		a.session.manager.detach(a.tickets)
	case a.finished.IsZero():
		a.finish()
	}
	return a.aborted
}

// finish needs the mutex.
func (a *Account) finish() {
	a.finished = time.Now()
	if a.timer != nil {
		a.timer.Stop()
	}
	if a.cancel != nil {
		a.cancel(nil)
	}
	a.session.manager.leave(a.tickets...)
	a.session.manager.forget(a)
	if a.tickets = nil; a.first != nil && a.took == 0 {
		a.first.stats.shard(a.session.backend.PID).add(a.finished.Sub(a.began), a.use())
	}
}

// use needs the mutex.
func (a *Account) use() tier.Use {
	a.node(tier.Primary).use = a.primaryUse()
	m, _ := a.measure()
	return tier.Use{CPU: m.CPU, IO: m.IO, Spool: m.Spool}
}

// Followed reports whether the outcome may change after [Account.End].
func (a *Account) Followed() bool { return a.followed.Load() }

// NeedsObjects reports whether any rule could ask what the request mentions.
func (a *Account) NeedsObjects() bool { return a.classifier.needsObjects }

// Mention adds to the objects of the request.
func (a *Account) Mention(o Object) {
	if !slices.Contains(a.objects, o) {
		a.objects = append(a.objects, o)
	}
}

// Is adds to the types of the request one that its plans do not show.
func (a *Account) Is(kinds demand.Kinds) { a.kinds |= kinds }
