package layout

import (
	"cmp"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

const (
	voters = 3 // So a commit needs two members, however many there are.
	copies = 2

	// GiveUpAfter is the silence after which a member's locks are freed.
	GiveUpAfter = 3 * time.Second
)

// Facts are what the Cluster Manager knows beside the layout.
type Facts struct {
	Leader  member.ID
	Now     time.Time
	Silent  map[member.ID]bool // For [GiveUpAfter].
	Lost    map[member.ID]bool // For so long that their copies are to be made elsewhere.
	Lagging map[member.ID]bool // They have yet to fetch much of the log.
	Horizon bfs.Timestamp      // No member reads rows as they were before this.
}

// Plan returns the next layout, or nil if this one should stay, and the member to which the lead should pass, or 0.
// One step changes at most one member's vote, which is what Raft allows.
func Plan(l *Layout, f Facts) (next *Layout, successor member.ID) {
	p := planner{l.Next(), f}
	if p.giveUp() || p.changeVoters() || p.form() || l.Formed() && p.changeCopies() {
		return p.Layout, 0
	}
	return nil, p.successor()
}

// planner changes a layout. Each of its steps reports whether it has.
type planner struct {
	*Layout
	Facts
}

// fit reports whether a member may be given more.
func fit(m *Member) bool     { return m.Up() && !m.Draining }
func isVoter(m *Member) bool { return m.Voter }

// CanDrain reports whether enough of the members that stay are up to take all the copies.
func (l *Layout) CanDrain() bool { return l.count(fit) >= l.wantedCopies() }

func (l *Layout) wantedCopies() int {
	return max(min(copies, l.count(func(m *Member) bool { return !m.Draining })), 1)
}

// leaving is false for a draining member whose copies are needed until another is up.
func (p planner) leaving(m *Member) bool { return m.Draining && p.CanDrain() }

func (p planner) giveUp() (changed bool) {
	for i := range p.Members {
		if m := &p.Members[i]; m.Up() && p.Silent[m.ID] && m.ID != p.Leader {
			m.Link, m.Since, changed = 0, p.Now, true
		}
	}
	return changed
}

func (p planner) form() bool {
	if p.Formed() || p.count(fit) < p.Expected || p.count(isVoter) < min(p.Expected, voters) {
		return false
	}
	p.Expected = 0
	return true
}

// changeVoters adds a vote before it takes one away.
func (p planner) changeVoters() bool {
	if p.count(isVoter) > voters {
		for _, spare := range []func(*Member) bool{
			func(m *Member) bool { return !m.Up() }, func(m *Member) bool { return m.Draining },
			func(*Member) bool { return p.Member(p.Leader) == nil || !p.Member(p.Leader).Draining },
		} {
			if m := p.Find(func(m *Member) bool { return m.Voter && m.ID != p.Leader && spare(m) }); m != nil {
				m.Voter = false
				return true
			}
		}
		return false
	}
	m := p.Find(func(m *Member) bool { return fit(m) && !m.Voter && !p.Lagging[m.ID] })
	if m == nil || p.count(func(m *Member) bool { return m.Voter && fit(m) }) >= voters {
		return false
	}
	m.Voter = true
	return true
}

func (p planner) successor() member.ID {
	if leader := p.Member(p.Leader); leader == nil || !leader.Draining {
		return 0
	}
	return p.Successor(p.Facts)
}

// Successor returns the voter that is best placed to take the lead, or 0. The newest is the least likely to be retired next.
func (l *Layout) Successor(f Facts) member.ID {
	for _, m := range slices.Backward(l.Members) {
		if m.Voter && fit(&m) && m.ID != f.Leader && !f.Lagging[m.ID] {
			return m.ID
		}
	}
	return 0
}

func (p planner) changeCopies() (changed bool) {
	building := false
	for i := range p.AMPs {
		changed = p.settle(&p.AMPs[i]) || changed
	}
	for i := range p.AMPs {
		changed = p.replenish(&p.AMPs[i]) || changed
		building = building || len(p.AMPs[i].Builds) > 0
	}
	for !building && p.CanDrain() && p.balance() {
		changed = true
	}
	return p.chooseActives() || changed
}

// settle puts finished copies to use, and drops those that are not wanted. It never leaves an AMP with fewer copies that are up.
func (p planner) settle(a *AMP) (changed bool) {
	var replaced member.ID
	// A new copy cannot serve earlier snapshots, so it waits for them to end, unless nothing else serves.
	unserved := p.Find(func(m *Member) bool { return m.Up() && slices.Contains(a.Copies, m.ID) }) == nil
	for _, b := range slices.Clone(a.Builds) {
		switch m := p.Member(b.Member); {
		case p.leaving(m) || p.Lost[m.ID]:
			a.drop(m.ID)
			changed = true
		case b.Ready != 0 && m.Up() && (b.Ready <= p.Horizon || unserved):
			a.drop(m.ID)
			a.Copies, replaced, changed = append(a.Copies, m.ID), b.Replaces, true
		}
	}
	for _, id := range slices.Clone(a.Copies) {
		others := p.count(func(m *Member) bool { return m.ID != id && m.Up() && slices.Contains(a.Copies, m.ID) })
		fitOthers := p.count(func(m *Member) bool { return m.ID != id && fit(m) && slices.Contains(a.Copies, m.ID) })
		if p.Lost[id] && others > 0 || (p.Member(id).Draining || id == replaced) && fitOthers >= p.wantedCopies() {
			a.drop(id)
			changed = true
		}
	}
	if len(a.Copies) > copies && p.count(func(m *Member) bool { return fit(m) && slices.Contains(a.Copies, m.ID) }) == len(a.Copies) {
		a.drop(slices.MaxFunc(a.Copies, p.byLoad))
		changed = true
	}
	return changed
}

// load is how many copies a member will have when those under way are done.
func (p planner) load(id member.ID) (n int) {
	for i := range p.AMPs {
		if a := &p.AMPs[i]; a.keptBy(id) && !slices.ContainsFunc(a.Builds, func(b Build) bool { return b.Replaces == id }) {
			n++
		}
	}
	return n
}

func (p planner) byLoad(a, b member.ID) int { return cmp.Compare(p.load(a), p.load(b)) }

// takers returns the members that may be given copies, the least loaded first.
func (p planner) takers() (ids []member.ID) {
	for i := range p.Members {
		if m := &p.Members[i]; m.Up() && !p.leaving(m) && !p.Lagging[m.ID] {
			ids = append(ids, m.ID)
		}
	}
	slices.SortStableFunc(ids, p.byLoad)
	return ids
}

// replenish starts the copies that an AMP lacks. That of a member which is down still counts, until the member is lost.
func (p planner) replenish(a *AMP) (changed bool) {
	for _, id := range p.takers() {
		if !a.keptBy(id) && p.count(func(m *Member) bool { return !p.leaving(m) && a.keptBy(m.ID) }) < copies {
			a.Builds, changed = append(a.Builds, Build{Member: id}), true
		}
	}
	return changed
}

// balance starts to move one copy to a member that has at least two fewer than its holder.
func (p planner) balance() bool {
	takers := p.takers()
	for _, to := range takers {
		for _, from := range slices.Backward(takers) {
			for i := range p.AMPs {
				if a := &p.AMPs[i]; p.load(from)-p.load(to) > 1 && len(a.Builds) == 0 && a.keptBy(from) && !a.keptBy(to) {
					a.Builds = append(a.Builds, Build{Member: to, Replaces: from})
					return true
				}
			}
		}
	}
	return false
}

// chooseActives spreads the active copies over the members that are up.
func (p planner) chooseActives() (changed bool) {
	actives := map[member.ID]int{}
	rank := func(id member.ID) int {
		if !p.Member(id).Up() {
			return len(p.AMPs)
		}
		return actives[id]
	}
	for i := range p.AMPs {
		a := &p.AMPs[i]
		before := a.Copies[0]
		slices.SortFunc(a.Copies, func(x, y member.ID) int { return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(x, y)) })
		actives[a.Copies[0]]++
		changed = changed || a.Copies[0] != before
	}
	return changed
}
