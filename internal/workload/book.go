package workload

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
)

// book is the central admission coordinator: the gates of all throttles, which the leader keeps for the whole cluster.
//
// The members' claims are the truth. A new leader admits nobody until each member that is up has given it theirs, and a
// census then strikes out whatever a member no longer claims, so a message that is lost or late holds a place only briefly.
type book struct {
	manager *Manager
	tenure  uint64
	counted map[member.ID]uint64 // The life in which each member's claims were taken whole. It belongs to the census.

	mu     sync.Mutex
	gates  map[lane]*gate
	places map[uint64]*place // By the id of the claim.
}

// place is a claim as the leader knows it.
type place struct {
	ticket
	member member.ID
}

func newBook(m *Manager) *book {
	return &book{manager: m, tenure: m.cfg.Members.Tenure(), counted: map[member.ID]uint64{}, gates: map[lane]*gate{}, places: map[uint64]*place{}}
}

func (m *Manager) keepBook(ctx context.Context) {
	b := newBook(m)
	for !b.takeCensus(ctx) {
		if !member.Pause(ctx, cyclePace) {
			return
		}
		b = newBook(m) // Those who wait must not be admitted before all who run are known.
	}
	m.office.Hold(ctx, b.tenure, b)
	for member.Pause(ctx, cyclePace) {
		b.takeCensus(ctx)
	}
}

// takeCensus brings the book into line with the members, and reports whether it has the claims of all that are up.
func (b *book) takeCensus(ctx context.Context) (complete bool) {
	cluster := b.manager.cfg.Members
	whole := slices.ContainsFunc(cluster.Status().Members, func(m member.Info) bool { return m.Up && !b.hasCounted(m) })
	b.mu.Lock()
	before := maps.Clone(b.places) // A claim that comes later may be missing from its member's answer.
	queues := slices.ContainsFunc(slices.Collect(maps.Values(b.gates)), func(g *gate) bool { return len(g.waiting) > 0 })
	b.mu.Unlock()
	if len(before) == 0 && !whole {
		return true
	}
	replies, absent := censusCall.Survey(ctx, cluster, census{b.tenure, whole, queues})

	b.mu.Lock()
	defer b.mu.Unlock()
	claimed, waits := map[uint64]bool{}, map[uint32][]uint32{}
	for _, r := range replies {
		maps.Copy(waits, r.Answer.Waits)
		for _, c := range r.Answer.Claims {
			if claimed[c.ID] = true; b.places[c.ID] != nil {
				b.places[c.ID].detached = c.Detached
			}
		}
	}
	silent := absent.Up()
	for id, p := range before {
		if !claimed[id] && !slices.ContainsFunc(silent, func(m member.Info) bool { return m.ID == p.member }) {
			b.strike(id)
		}
	}
	for _, m := range absent {
		if !m.Up {
			delete(b.counted, m.ID)
		}
	}
	if whole {
		b.enrol(replies)
	}
	b.resize()
	b.breakCycles(waits, before)
	return !slices.ContainsFunc(silent, func(m member.Info) bool { return !b.hasCounted(m) })
}

func (b *book) hasCounted(m member.Info) bool {
	life, counted := b.counted[m.ID]
	return counted && life == m.Life
}

// enrol enters the claims of members that have not been counted: those that run, and then those that wait, in turn.
func (b *book) enrol(replies []member.Reply[censusAnswer]) {
	type arrival struct {
		claim
		from member.ID
	}
	var waiting []arrival
	for _, r := range replies {
		if b.hasCounted(r.From) {
			continue
		}
		b.counted[r.From.ID] = r.From.Life
		for _, c := range r.Answer.Claims {
			if c.Running {
				b.enter(r.From.ID, c)
			} else if c.Queued {
				waiting = append(waiting, arrival{c, r.From.ID})
			}
		}
	}
	slices.SortFunc(waiting, func(x, y arrival) int { return cmp.Compare(x.Due, y.Due) })
	for _, a := range waiting {
		b.enter(a.from, a.claim)
	}
}

// breakCycles looks only for those who were queued before the census: a later one may since have released its locks, or left its last request.
func (b *book) breakCycles(waits map[uint32][]uint32, before map[uint64]*place) {
	late := map[uint32]bool{}
	for id, p := range b.places {
		if p.late = before[id] != p; p.late {
			late[p.session] = true
		}
	}
	wake(breakCycles(slices.Collect(maps.Values(b.gates)), func(session uint32) []uint32 {
		return slices.DeleteFunc(slices.Clone(waits[session]), func(other uint32) bool { return late[other] })
	}))
}

// resize gives the gates the limits that are now in force. It needs the mutex.
func (b *book) resize() {
	for l, g := range b.gates {
		g.capacity = b.manager.capacity(l)
		if wake(g.advance()); len(g.running)+len(g.waiting) == 0 {
			delete(b.gates, l)
		}
	}
}

// enter gives a claim a place, unless it has one or is refused. It needs the mutex.
func (b *book) enter(from member.ID, c claim) entry {
	p := b.places[c.ID]
	if p == nil {
		g := b.gates[c.lane()]
		if g == nil {
			g = newGate(b.manager.capacity(c.lane()), false)
			b.gates[c.lane()] = g
		}
		p = &place{member: from, ticket: ticket{
			session: c.Session, workload: c.Workload, size: 1, turn: time.Now().Add(c.Due), detached: c.Detached, gate: g, admitted: make(chan struct{}),
		}}
		b.places[c.ID] = p
		switch {
		case c.Running:
			g.admit(&p.ticket)
		case g.enter(&p.ticket), c.Queued:
		case c.Reject:
			b.strike(c.ID)
			return overLimit
		case g.outside[c.Workload] > c.Queue:
			b.strike(c.ID)
			return queueFull
		}
	}
	if p.runs() {
		return admitted
	}
	return queued
}

// strike removes a claim, if it has a place. It needs the mutex.
func (b *book) strike(id uint64) {
	if p := b.places[id]; p != nil {
		if delete(b.places, id); !p.runs() {
			close(p.admitted) // Whoever waits for it finds that it has gone.
		}
		wake(p.gate.leave(&p.ticket))
	}
}

func (b *book) answer(ctx context.Context, from member.ID, c claim) (ruling, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.enter(from, c)
	if p := b.places[c.ID]; e == queued && c.Queued {
		b.mu.Unlock()
		select {
		case <-p.admitted:
		case <-ctx.Done():
		}
		if b.mu.Lock(); p.runs() {
			e = admitted
		}
	}
	return ruling{e, b.tenure}, nil
}

func (b *book) leave(_ context.Context, _ member.ID, ids []uint64) (member.None, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range ids {
		b.strike(id)
	}
	return member.None{}, nil
}
