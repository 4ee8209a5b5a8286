package workload

import (
	"time"

	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

// briefTime is the longest that the row executor works without charging for it.
const briefTime = 10 * time.Millisecond

// Outcome is how a request has fared.
type Outcome struct {
	First, Final *Workload // Nil if it ran no plan.
	tier.Use
	Elapsed, Delay time.Duration
	// CPUNodes and IONodes count those on which it passed a tactical limit.
	CPUNodes, IONodes int
}

// outcome needs the mutex.
func (a *Account) outcome(now time.Time) Outcome {
	o := Outcome{First: a.first, Final: a.present, Use: a.use(), CPUNodes: a.cpuNodes, IONodes: a.ioNodes}
	o.Elapsed, o.Delay = a.clocks(now)
	return o
}

// Report completes an entry of the query log, which has what the transaction has counted: AMPs, I/O and the wait for locks.
// It is for the session's goroutine, after [Account.End].
func (a *Account) Report(u *querylog.Use) {
	w := a.start.Load()
	o := Outcome{First: w, Final: w, Use: a.primaryUse(), Elapsed: a.took}
	if a.followed.Load() {
		a.mu.Lock()
		o = a.outcome(time.Now())
		a.mu.Unlock()
	}
	if o.First == nil {
		*u = querylog.Use{}
		return
	}
	if u.Workload = o.First.logged(); o.Final != o.First {
		u.Moved = o.Final.logged()
	}
	if u.AMPs = max(u.AMPs, int64(min(a.amps, 1))); a.scans {
		u.AMPs = keys.AMPs
	}
	// Reading a thread's clock is a system call, which a keyed request is spared.
	if u.CPU = o.CPU.Microseconds(); o.CPU == 0 {
		if u.CPU = max(o.Elapsed.Microseconds()-u.LockDelay, 0); u.CPU > briefTime.Microseconds() {
			u.CPU = querylog.Unmeasured
		}
	}
	u.IO, u.Spool, u.Delay, u.Estimate = max(u.IO, o.IO), o.Spool, o.Delay.Microseconds(), int64(min(a.estimate*1e6, 1<<60))
	u.CPUExceptions, u.IOExceptions = int64(o.CPUNodes), int64(o.IONodes)
}

func (w *Workload) logged() querylog.Workload {
	return querylog.Workload{ID: int64(w.ID), Name: w.Name}
}
