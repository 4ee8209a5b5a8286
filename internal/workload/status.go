package workload

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/activity"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// Request is one that is running or delayed.
type Request struct {
	Backend *activity.Backend
	Text    string
	Began   time.Time
	// DelayedBy is "CONCURRENCY" or "MEMORY" while it waits.
	DelayedBy string
	Measured  bool // Otherwise it is keyed, and the outcome has only its workloads and its time.
	Outcome
}

// Requests returns them in the order in which they began.
func (m *Manager) Requests() (all []Request) {
	m.mu.Lock()
	accounts, sessions := slices.Collect(maps.Keys(m.accounts)), slices.Collect(maps.Keys(m.sessions))
	m.mu.Unlock()
	now := time.Now()
	for _, a := range accounts {
		if r := a.request(now); r.First != nil {
			all = append(all, r)
		}
	}
	for _, g := range sessions {
		if w := g.plain.Load(); w != nil {
			s := g.backend.Status()
			outcome := Outcome{First: w, Final: w, Elapsed: max(now.Sub(s.StatementStart), 0)}
			all = append(all, Request{Backend: g.backend, Text: s.Statement, Began: s.StatementStart, Outcome: outcome})
		}
	}
	slices.SortFunc(all, func(a, b Request) int {
		return cmp.Or(a.Began.Compare(b.Began), cmp.Compare(a.Backend.PID, b.Backend.PID))
	})
	return all
}

func (a *Account) request(now time.Time) Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := Request{Backend: a.session.backend, Text: a.text, Began: a.began, Measured: true, Outcome: a.outcome(now)}
	if !a.waiting.IsZero() {
		r.DelayedBy = a.awaited.limitedBy()
	}
	return r
}

// Status is a workload now, and its totals since it was created or the server started.
type Status struct {
	*Workload
	Running, Delayed int
	Totals
}

// Status returns that of each workload. A request that runs counts in its present workload, and one that has ended in its first.
func (m *Manager) Status() []Status {
	workloads := m.Rules().Workloads
	all, places := make([]Status, len(workloads)), map[schema.ID]*Status{}
	for i, w := range workloads {
		all[i], places[w.ID] = Status{Workload: w, Totals: w.stats.totals()}, &all[i]
	}
	for _, r := range m.Requests() {
		switch s := places[r.Final.ID]; {
		case s == nil:
		case r.DelayedBy != "":
			s.Delayed++
		default:
			s.Running++
		}
	}
	return all
}
