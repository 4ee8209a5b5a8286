package workload

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/querylog"
	"github.com/tarn-db/tarn/internal/sql/schema"
	"github.com/tarn-db/tarn/internal/workload/tier"
)

const (
	requestsCall member.Call[member.None, []Request] = "workloads.requests"
	statusCall   member.Call[member.None, []Status]  = "workloads.status"
)

// Request is one that is running or delayed.
type Request struct {
	Session  uint32
	User     schema.ID
	UserName string
	Member   member.ID
	Text     string
	Began    time.Time
	// DelayedBy is "CONCURRENCY" or "MEMORY" while it waits.
	DelayedBy      string
	First, Present querylog.Workload
	Elapsed, Delay time.Duration
	Use            *tier.Use // Nil for a keyed request, which is not measured.
}

// Requests returns those of all members, in the order in which they began, and the members that are up and did not answer.
func (m *Manager) Requests(ctx context.Context) (all []Request, _ member.Absent) {
	replies, absent := requestsCall.Survey(ctx, m.cfg.Members, member.None{})
	for _, r := range replies {
		all = append(all, r.Answer...)
	}
	slices.SortFunc(all, func(a, b Request) int { return cmp.Or(a.Began.Compare(b.Began), cmp.Compare(a.Session, b.Session)) })
	return all, absent.Up()
}

func (m *Manager) ownRequests() (all []Request) {
	m.mu.Lock()
	accounts, sessions := slices.Collect(maps.Keys(m.accounts)), slices.Collect(maps.Keys(m.sessions))
	m.mu.Unlock()
	now := time.Now()
	for _, a := range accounts {
		if r, placed := a.request(now); placed {
			all = append(all, r)
		}
	}
	for _, g := range sessions {
		if w := g.plain.Load(); w != nil {
			s := g.backend.Status()
			all = append(all, g.request(s.Statement, s.StatementStart, Outcome{First: w, Final: w, Elapsed: max(now.Sub(s.StatementStart), 0)}))
		}
	}
	return all
}

func (s *Session) request(text string, began time.Time, o Outcome) Request {
	return Request{
		Session: s.backend.PID, User: s.backend.User, UserName: s.backend.UserName, Member: s.manager.cfg.Members.Self(),
		Text: text, Began: began, First: o.First.logged(), Present: o.Final.logged(), Elapsed: o.Elapsed, Delay: o.Delay,
	}
}

func (a *Account) request(now time.Time) (r Request, placed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.outcome(now)
	if o.First == nil {
		return r, false
	}
	r = a.session.request(a.text, a.began, o)
	if r.Use = &o.Use; !a.waiting.IsZero() {
		r.DelayedBy = a.awaited.limitedBy()
	}
	return r, true
}

// Status is a workload now, and its totals since it was created or the server started.
type Status struct {
	querylog.Workload
	Running, Delayed int
	Totals
}

// OwnStatus returns that of each workload on this member. A request that runs counts in its present workload, and one that has ended in its first.
func (m *Manager) OwnStatus() []Status {
	workloads := m.Rules().Workloads
	all, places := make([]Status, len(workloads)), map[int64]*Status{}
	for i, w := range workloads {
		all[i], places[int64(w.ID)] = Status{Workload: w.logged(), Totals: w.stats.totals()}, &all[i]
	}
	for _, r := range m.ownRequests() {
		switch s := places[r.Present.ID]; {
		case s == nil:
		case r.DelayedBy != "":
			s.Delayed++
		default:
			s.Running++
		}
	}
	return all
}

// Status returns the sums of [Manager.OwnStatus] over the members, and those that are up and did not answer.
func (m *Manager) Status(ctx context.Context) (all []Status, _ member.Absent) {
	replies, absent := statusCall.Survey(ctx, m.cfg.Members, member.None{})
	for _, w := range m.Rules().Workloads {
		sum := Status{Workload: w.logged()}
		for _, r := range replies {
			if at := slices.IndexFunc(r.Answer, func(s Status) bool { return s.ID == sum.ID }); at >= 0 {
				sum.Running += r.Answer[at].Running
				sum.Delayed += r.Answer[at].Delayed
				sum.add(r.Answer[at].Totals)
			}
		}
		all = append(all, sum)
	}
	return all, absent.Up()
}
