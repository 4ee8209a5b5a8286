package workload

import (
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tarn-db/tarn/internal/catalog"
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
	// Blockers returns the sessions whose locks a session is waiting for.
	Blockers func(session uint32) []uint32
	Log      *slog.Logger
}

// Manager holds the rules in force, and admits the requests of all sessions, wherever they will run. It is safe for concurrent use.
type Manager struct {
	cfg     Config
	rules   atomic.Pointer[Ruleset]
	loading sync.Mutex // Held from reading the rules until they are in force.
	events  *rate.Limiter

	mu           sync.Mutex
	throttles    map[lane]*gate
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
func Open(cfg Config) (*Manager, error) {
	m := &Manager{
		cfg: cfg, events: rate.NewLimiter(eventsPerSecond, eventBurst), throttles: map[lane]*gate{},
		large: newGate(cfg.Memory, true), small: newGate(maxSmall, true),
		accounts: map[*Account]struct{}{}, sessions: map[*Session]struct{}{},
	}
	return m, m.load()
}

// Rules returns those in force.
func (m *Manager) Rules() *Ruleset { return m.rules.Load() }

// Changed follows a commit that changes the rules. Running requests keep their exceptions, and delayed ones meet the new limits.
func (m *Manager) Changed() {
	if err := m.load(); err != nil {
		m.cfg.Log.Error("the old workload rules stay in force", "error", err)
	}
}

func (m *Manager) load() error {
	m.loading.Lock()
	defer m.loading.Unlock()
	stored, err := m.cfg.Rules()
	if err != nil {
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
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rules.Store(rules)
	for l, g := range m.throttles {
		g.capacity = m.capacity(l)
		if wake(g.advance()); len(g.running)+len(g.waiting) == 0 {
			delete(m.throttles, l)
		}
	}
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

func (m *Manager) gateOf(l lane) *gate {
	switch {
	case l.ofMemory() && l.short:
		return m.small
	case l.ofMemory():
		return m.large
	case m.throttles[l] == nil:
		m.throttles[l] = newGate(m.capacity(l), false)
	}
	return m.throttles[l]
}

// entry is how a ticket fares at its gate.
type entry uint8

const (
	admitted entry = iota
	queued
	overLimit
	queueFull
)

// enter leaves a ticket at a gate, unless it is refused.
func (m *Manager) enter(t *ticket, w *Workload) entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.gateOf(t.lane)
	switch {
	case g.enter(t):
		return admitted
	case w.Reject && !t.lane.ofMemory():
		wake(g.leave(t))
		return overLimit
	case g.outside[w.ID] > w.Queue:
		wake(g.leave(t))
		return queueFull
	}
	if t.admitted = make(chan struct{}); !m.checking {
		m.checking = true
		time.AfterFunc(cyclePace, m.checkCycles)
	}
	return queued
}

func (m *Manager) leave(tickets ...*ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range tickets {
		wake(t.gate.leave(t))
	}
}

func (m *Manager) detach(tickets []*ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range tickets {
		t.detached = true
	}
}

func (m *Manager) checkCycles() {
	m.mu.Lock()
	defer m.mu.Unlock()
	gates := append(slices.Collect(maps.Values(m.throttles)), m.large, m.small)
	wake(breakCycles(gates, m.cfg.Blockers))
	if m.checking = slices.ContainsFunc(gates, func(g *gate) bool { return len(g.waiting) > 0 }); m.checking {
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
