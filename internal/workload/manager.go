package workload

import (
	"context"
	"log/slog"
	"math"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tarn-db/tarn/internal/catalog"
	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

const (
	// cyclePace is how often delayed requests are checked for a wait that cannot end.
	cyclePace = 100 * time.Millisecond
	// A request is large from the first of these parts of the memory of the primary's workers, and never counts as more than the second.
	leastMemoryPart, mostMemoryPart = 64, 4
	// maxSmall bounds the other requests for those workers, and so the queue of steps.
	maxSmall = 256
	// A flood of events is logged at this rate, after a burst. The metrics count them all.
	eventsPerSecond, eventBurst = 20, 200
)

// Config is what a manager needs.
type Config struct {
	Rules  func() (*catalog.WorkloadRules, error) // Reads what has been committed.
	Memory int64                                  // That of the primary's workers.
	// Waits returns, for each of this member's sessions that waits for a lock, the sessions that are in its way.
	Waits   func() map[uint32][]uint32
	Members member.Cluster
	Log     *slog.Logger
}

// Manager holds the rules in force, and admits the requests of a member's sessions, wherever they will run. It is safe for concurrent use.
// The gates to the member's own workers are its own, and those of throttles are in the leader's [book].
type Manager struct {
	cfg    Config
	rules  atomic.Pointer[Ruleset]
	stored *catalog.WorkloadRules // What those were made from. It belongs to the mirror.
	mirror *member.Mirror
	office member.Office[book]
	resign func()
	events *rate.Limiter

	mu           sync.Mutex
	claims       map[uint64]*claim
	countedBy    uint64 // The latest tenure in which a leader has taken a census.
	large, small *gate
	checking     bool // A search for cycles is coming.
	accounts     map[*Account]struct{}
	sessions     map[*Session]struct{}
}

// lane is the requests that one limit counts.
type lane struct {
	workload schema.ID
	short    bool
}

// Open reads the rules.
func Open(cfg Config) (_ *Manager, err error) {
	m := &Manager{
		cfg: cfg, events: rate.NewLimiter(eventsPerSecond, eventBurst), claims: map[uint64]*claim{},
		large: newGate(cfg.Memory, true), small: newGate(maxSmall, true),
		accounts: map[*Account]struct{}{}, sessions: map[*Session]struct{}{},
	}
	m.office.Cluster = cfg.Members
	if m.mirror, err = member.NewMirror(cfg.Members, "workloads", cfg.Log, m.load); err != nil {
		return nil, err
	}
	member.Duty(&m.office, claimCall, (*book).answer)
	member.Duty(&m.office, leaveCall, (*book).leave)
	censusCall.Handle(cfg.Members, m.answerCensus)
	requestsCall.Handle(cfg.Members, func(context.Context, member.ID, member.None) ([]Request, error) { return m.ownRequests(), nil })
	statusCall.Handle(cfg.Members, func(context.Context, member.ID, member.None) ([]Status, error) { return m.OwnStatus(), nil })
	m.resign = cfg.Members.WhileLeading(m.keepBook)
	return m, nil
}

// Close ends the manager's background work.
func (m *Manager) Close() {
	m.mirror.Close()
	m.resign()
}

// Rules returns those in force.
func (m *Manager) Rules() *Ruleset { return m.rules.Load() }

// Changed follows a commit that changes the rules, and puts them in force on
// every member. Running requests keep their exceptions, and delayed ones meet the new limits.
func (m *Manager) Changed() { m.mirror.Changed() }

func (m *Manager) load() error {
	stored, err := m.cfg.Rules()
	if err != nil || reflect.DeepEqual(stored, m.stored) {
		return err
	}
	rules, err := Compile(stored)
	if err != nil {
		return err
	}
	old := m.Rules()
	for _, w := range rules.Workloads {
		if old != nil && old.Find(w.ID) != nil {
			w.stats = old.Find(w.ID).stats
		} else {
			w.stats = &stats{}
		}
	}
	m.stored = stored
	m.rules.Store(rules)
	if b := m.office.State(); b != nil {
		b.mu.Lock()
		b.resize()
		b.mu.Unlock()
	}
	m.declare()
	return nil
}

func (w *Workload) limit(short bool) *int {
	if short {
		return w.ShortConcurrency
	}
	return w.Concurrency
}

func (m *Manager) capacity(l lane) int64 {
	if w := m.Rules().Find(l.workload); w != nil && w.limit(l.short) != nil {
		return int64(*w.limit(l.short))
	}
	return math.MaxInt64
}

func wake(admitted []*ticket) {
	for _, t := range admitted {
		close(t.admitted)
	}
}

// ofMemory reports whether the lane is one of the two to the primary's workers, which are no one workload's.
func (l lane) ofMemory() bool { return l.workload == 0 }

func (l lane) limitedBy() string {
	if l.ofMemory() {
		return "MEMORY"
	}
	return "CONCURRENCY"
}

// memoryClaim keeps small requests from waiting for large ones.
func (m *Manager) memoryClaim(estimate int64) (_ lane, size int64) {
	if estimate < m.cfg.Memory/leastMemoryPart {
		return lane{short: true}, 1
	}
	return lane{}, min(estimate, m.cfg.Memory/mostMemoryPart)
}

// entry is how a ticket fares at its gate.
type entry uint8

const (
	admitted entry = iota
	queued
	overLimit
	queueFull
)

// enter leaves a ticket at its gate. Whatever the outcome, the caller has it leave.
func (m *Manager) enter(ctx context.Context, t *ticket, w *Workload) (entry, error) {
	if !t.lane.ofMemory() {
		return m.stake(ctx, t, w)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.large
	if t.admitted = make(chan struct{}); t.lane.short {
		g = m.small
	}
	switch {
	case g.enter(t):
		return admitted, nil
	case g.outside[w.ID] > w.Queue:
		return queueFull, nil
	case !m.checking:
		m.checking = true
		time.AfterFunc(cyclePace, m.checkCycles)
	}
	return queued, nil
}

// await returns when a queued ticket is admitted.
func (m *Manager) await(ctx context.Context, t *ticket) error {
	if t.claim != nil {
		_, err := m.press(ctx, t.claim)
		return err
	}
	select {
	case <-t.admitted:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *Manager) leave(tickets ...*ticket) {
	var told []uint64
	m.mu.Lock()
	for _, t := range tickets {
		if t.claim == nil {
			wake(t.gate.leave(t))
		} else if delete(m.claims, t.claim.ID); t.claim.told {
			told = append(told, t.claim.ID)
		}
	}
	m.mu.Unlock()
	m.withdraw(told)
}

func (m *Manager) detach(tickets []*ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range tickets {
		if t.detached = true; t.claim != nil {
			t.claim.Detached = true
		}
	}
}

// checkCycles leaves those that pass through a throttle to the leader.
func (m *Manager) checkCycles() {
	waits := m.cfg.Waits()
	m.mu.Lock()
	defer m.mu.Unlock()
	wake(breakCycles([]*gate{m.large, m.small}, func(session uint32) []uint32 { return waits[session] }))
	if m.checking = len(m.large.waiting)+len(m.small.waiting) > 0; m.checking {
		time.AfterFunc(cyclePace, m.checkCycles)
	}
}

func (m *Manager) follow(a *Account) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accounts[a] = struct{}{}
}

func (m *Manager) forget(a *Account) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.accounts, a)
}
