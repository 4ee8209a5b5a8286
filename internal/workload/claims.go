package workload

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/schema"
)

// leavingTime is how long a request that has ended waits to tell the leader, who otherwise finds out at a census.
const leavingTime = time.Second

// claim is a request's place in a throttle's lane, as its own member knows it. The leader's [book] can be made again from these.
type claim struct {
	ID       uint64        // Random.
	Session  uint32        `json:",omitempty"`
	Workload schema.ID     `json:",omitempty"`
	Short    bool          `json:",omitempty"`
	Due      time.Duration `json:",omitempty"` // Its turn, from when it was sent, since members' clocks differ.
	Reject   bool          `json:",omitempty"`
	Queue    int           `json:",omitempty"`
	// One that has been queued or runs is never refused.
	Queued, Running bool `json:",omitempty"`
	Detached        bool `json:",omitempty"`

	turn time.Time
	told bool // The leader may know of it. It is not told of those that no limit covers.
}

func (c *claim) lane() lane { return lane{c.Workload, c.Short} }

// message needs the manager's mutex.
func (c *claim) message() claim {
	sent := *c
	sent.Due = time.Until(c.turn)
	return sent
}

// ruling is the leader's answer to a claim.
type ruling struct {
	Entry  entry
	Tenure uint64
}

// census asks a member for its claims: for all of each if Whole, and otherwise for ID and Detached.
type census struct {
	Tenure uint64
	Whole  bool
	Waits  bool // Some request is queued, so the leader looks for cycles.
}

type censusAnswer struct {
	Claims []claim
	Waits  map[uint32][]uint32 // Whom sessions wait for, at locks and at the member's own gates.
}

const (
	// claimCall does not answer a claim that has been queued until it is admitted, or the leader has forgotten it.
	claimCall  member.Call[claim, ruling]         = "workloads.claim"
	leaveCall  member.Call[[]uint64, member.None] = "workloads.leave"
	censusCall member.Call[census, censusAnswer]  = "workloads.census"
)

// stake makes a ticket's claim, which is admitted without a word to the leader if its lane has no limit.
func (m *Manager) stake(ctx context.Context, t *ticket, w *Workload) (entry, error) {
	c := &claim{ID: rand.Uint64(), Session: t.session, Workload: w.ID, Short: t.lane.short, Reject: w.Reject, Queue: w.Queue, turn: t.turn}
	m.mu.Lock()
	limited := m.limits(t.lane)
	t.claim, m.claims[c.ID], c.told, c.Running = c, c, limited, !limited
	m.mu.Unlock()
	if !limited {
		return admitted, nil
	}
	return m.press(ctx, c)
}

func (m *Manager) limits(l lane) bool { return m.capacity(l) != math.MaxInt64 }

// press puts a claim to the leader.
func (m *Manager) press(ctx context.Context, c *claim) (entry, error) {
	for {
		m.mu.Lock()
		sent := c.message()
		m.mu.Unlock()
		answer, err := claimCall.AskOffice(ctx, m.cfg.Members, sent)
		if err != nil {
			return 0, err
		}
		if m.accept(c, answer) {
			return answer.Entry, nil
		}
		if !member.Pause(ctx, cyclePace) {
			return 0, context.Cause(ctx)
		}
	}
}

// accept ignores an old leader's answer once a later one has counted the claim as waiting.
func (m *Manager) accept(c *claim, answer ruling) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if answer.Tenure < m.countedBy || c.Queued && answer.Entry == queued {
		return false
	}
	c.Queued, c.Running = answer.Entry == queued, c.Running || answer.Entry == admitted
	return true
}

// declare tells the leader of the running requests that a new limit covers.
func (m *Manager) declare() {
	var covered []*claim
	m.mu.Lock()
	for _, c := range m.claims {
		if !c.told && m.limits(c.lane()) {
			c.told, covered = true, append(covered, c)
		}
	}
	m.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), member.Patience)
	defer cancel()
	for _, c := range covered {
		_, _ = m.press(ctx, c) // It fails for want of a leader, and the next one counts them.
	}
}

// withdraw tells the leader that claims have ended.
func (m *Manager) withdraw(ids []uint64) {
	if len(ids) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), leavingTime)
		defer cancel()
		_, _ = leaveCall.AskLeader(ctx, m.cfg.Members, ids) // A census makes up for a failure.
	}
}

func (m *Manager) answerCensus(_ context.Context, _ member.ID, asked census) (answer censusAnswer, _ error) {
	if answer.Waits = map[uint32][]uint32{}; asked.Waits {
		maps.Copy(answer.Waits, m.cfg.Waits())
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.countedBy = max(m.countedBy, asked.Tenure)
	for _, c := range m.claims {
		switch {
		case !c.told:
		case asked.Whole:
			answer.Claims = append(answer.Claims, c.message())
		default:
			answer.Claims = append(answer.Claims, claim{ID: c.ID, Detached: c.Detached})
		}
	}
	for _, g := range []*gate{m.large, m.small} {
		for _, t := range g.waiting {
			answer.Waits[t.session] = g.holders()
		}
	}
	return answer, nil
}
