package workload

import (
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// headStart is what each rank of priority is worth in a queue. A request is never passed by one that came more than 25 s after it.
const headStart = 5 * time.Second

// gate admits tickets while their sizes fit its capacity. It reads no clock and does no I/O.
type gate struct {
	capacity int64
	// shared says that several workloads use it. One with nothing inside need not wait for the others' long requests.
	shared bool

	used            int64
	running         map[*ticket]struct{}
	waiting         []*ticket // By turn.
	inside, outside map[schema.ID]int
}

// ticket is a request's place at a gate.
type ticket struct {
	session  uint32
	workload schema.ID
	size     int64
	turn     time.Time // Its arrival, or later for a lower priority.
	// detached says that the session has gone on to other things, so what that waits for does not hold up the request.
	detached bool
	// late says that it is newer than what is known of its session's other tickets and locks, which may since have ended.
	late     bool
	borrower *ticket // Runs in its place.
	lender   *ticket

	lane     lane
	gate     *gate
	admitted chan struct{}
	claim    *claim // On a member, a ticket for a throttle has this and no gate.
}

func (t *ticket) runs() bool {
	_, runs := t.gate.running[t]
	return runs
}

func newGate(capacity int64, shared bool) *gate {
	return &gate{capacity: capacity, shared: shared, running: map[*ticket]struct{}{}, inside: map[schema.ID]int{}, outside: map[schema.ID]int{}}
}

func turnOf(arrival time.Time, w *Workload) time.Time {
	return arrival.Add(time.Duration(w.rank) * headStart)
}

// enter admits a ticket or queues it.
func (g *gate) enter(t *ticket) (admitted bool) {
	t.gate = g
	at, _ := slices.BinarySearchFunc(g.waiting, t, func(other, t *ticket) int {
		if other.turn.After(t.turn) {
			return 1
		}
		return -1
	})
	if g.passes(t, at == 0) {
		g.admit(t)
		return true
	}
	g.waiting = slices.Insert(g.waiting, at, t)
	g.outside[t.workload]++
	return false
}

// passes lets a ticket use free room only if it is first, so that small ones cannot starve a large one.
func (g *gate) passes(t *ticket, first bool) bool {
	return first && t.size <= g.capacity-g.used || g.shared && g.inside[t.workload] == 0
}

func (g *gate) admit(t *ticket) {
	g.running[t] = struct{}{}
	g.used += t.size
	g.inside[t.workload]++
}

func (g *gate) unqueue(t *ticket) {
	at := slices.Index(g.waiting, t)
	g.waiting = slices.Delete(g.waiting, at, at+1)
	decrease(g.outside, t.workload)
}

func decrease(counts map[schema.ID]int, id schema.ID) {
	if counts[id]--; counts[id] == 0 {
		delete(counts, id)
	}
}

// leave removes a ticket, whether it runs or waits, and returns those that are admitted for it.
func (g *gate) leave(t *ticket) (admitted []*ticket) {
	if !t.runs() {
		g.unqueue(t)
		return g.advance()
	}
	delete(g.running, t)
	g.used -= t.size
	if decrease(g.inside, t.workload); t.lender != nil {
		t.lender.borrower = nil
	}
	return g.advance()
}

// advance admits whatever now passes.
func (g *gate) advance() (admitted []*ticket) {
	for at := 0; at < len(g.waiting) && (at == 0 || g.shared); {
		if t := g.waiting[at]; g.passes(t, at == 0) {
			g.unqueue(t)
			g.admit(t)
			admitted = append(admitted, t)
		} else {
			at++
		}
	}
	return admitted
}

// holders returns the sessions that those in the queue wait for.
func (g *gate) holders() (sessions []uint32) {
	for holder := range g.running {
		if !holder.detached {
			sessions = append(sessions, holder.session)
		}
	}
	return sessions
}

// breakCycles finds requests that hold a place while they wait, through locks or other gates, for one who is queued behind
// them. Each lends its place to that one, so no more run at once than before. blockers returns whose locks a session waits for.
func breakCycles(gates []*gate, blockers func(session uint32) []uint32) (admitted []*ticket) {
	queued := map[uint32]*ticket{}
	for _, g := range gates {
		for _, t := range g.waiting {
			if !t.late {
				queued[t.session] = t
			}
		}
	}
	awaited := func(session uint32) []uint32 {
		if t := queued[session]; t != nil {
			return t.gate.holders()
		}
		return blockers(session)
	}
	for _, g := range gates {
		for holder := range g.running {
			if len(g.waiting) == 0 || holder.detached || holder.borrower != nil {
				continue
			}
			if t := firstReached(holder.session, awaited, func(s uint32) bool { return queued[s] != nil && queued[s].gate == g }); t != 0 {
				holder.borrower, queued[t].lender = queued[t], holder
				g.unqueue(holder.borrower)
				g.admit(holder.borrower)
				admitted = append(admitted, holder.borrower)
				delete(queued, t)
			}
		}
	}
	return admitted
}

// firstReached returns the nearest wanted session that another waits for, or 0.
func firstReached(from uint32, awaited func(uint32) []uint32, wanted func(uint32) bool) uint32 {
	seen := map[uint32]bool{from: true}
	for pending := []uint32{from}; len(pending) > 0; pending = pending[1:] {
		for _, next := range awaited(pending[0]) {
			if wanted(next) {
				return next
			}
			if !seen[next] {
				seen[next], pending = true, append(pending, next)
			}
		}
	}
	return 0
}
