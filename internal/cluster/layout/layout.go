// Package layout says who belongs to a cluster and who keeps each AMP, and decides what should change. It does no I/O.
package layout

import (
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/sql/types/keys"
	"github.com/tarn-db/tarn/internal/storage/bfs"
)

// MaxMembers is twice the largest cluster that can be swapped for another.
const MaxMembers = 32

// Layout is stored, and sent, as JSON. One that is in use never changes: the log replaces it with a changed [Layout.Next].
type Layout struct {
	Version  uint64 // Rises by one with each change.
	Cluster  string
	LastID   member.ID
	Expected int // Copies are not spread until so many members have joined.
	Members  []Member
	AMPs     [keys.AMPs]AMP
}

// Member is one data folder.
type Member struct {
	ID    member.ID
	Token string // Random, and kept in the folder, so that a repeated request to join is known for one.
	member.Addresses
	Release string
	Life    uint64
	// Link names its present connection to the leader. A command that came by another has no effect. It is 0 while the member is down.
	Link     uint64
	Since    time.Time
	Voter    bool
	Draining bool
}

// Up reports whether the member's locks stand.
func (m *Member) Up() bool { return m.Link != 0 }

// AMP is who keeps one.
type AMP struct {
	Copies []member.ID // The active one first.
	Builds []Build
}

// Build is a copy that is being made.
type Build struct {
	Member   member.ID
	From     bfs.Timestamp // The member keeps the commits after this. The log fills it in.
	Ready    bfs.Timestamp // It has the rows as of this time too, or else this is 0.
	Replaces member.ID     // The copy to give up for it, if any.
}

// Found returns the layout of a cluster whose first member has all the data.
func Found(cluster string, first Member, expected int) *Layout {
	first.ID, first.Voter = 1, true
	l := &Layout{Version: 1, Cluster: cluster, LastID: first.ID, Expected: expected, Members: []Member{first}}
	for i := range l.AMPs {
		l.AMPs[i].Copies = []member.ID{first.ID}
	}
	return l
}

// Next returns a copy to change.
func (l *Layout) Next() *Layout {
	next := *l
	next.Version++
	next.Members = slices.Clone(l.Members)
	for i, a := range l.AMPs {
		next.AMPs[i] = AMP{slices.Clone(a.Copies), slices.Clone(a.Builds)}
	}
	return &next
}

// Find returns the first member that matches, or nil.
func (l *Layout) Find(matches func(*Member) bool) *Member {
	for i := range l.Members {
		if matches(&l.Members[i]) {
			return &l.Members[i]
		}
	}
	return nil
}

// Member returns the member with an id, or nil.
func (l *Layout) Member(id member.ID) *Member {
	return l.Find(func(m *Member) bool { return m.ID == id })
}

func (l *Layout) count(matches func(*Member) bool) (n int) {
	for i := range l.Members {
		if matches(&l.Members[i]) {
			n++
		}
	}
	return n
}

// Build returns the copy of an AMP that a member is making, or nil.
func (a *AMP) Build(id member.ID) *Build {
	if i := slices.IndexFunc(a.Builds, func(b Build) bool { return b.Member == id }); i >= 0 {
		return &a.Builds[i]
	}
	return nil
}

func (a *AMP) keptBy(id member.ID) bool { return slices.Contains(a.Copies, id) || a.Build(id) != nil }

func (a *AMP) drop(id member.ID) {
	a.Copies = slices.DeleteFunc(a.Copies, func(other member.ID) bool { return other == id })
	a.Builds = slices.DeleteFunc(a.Builds, func(b Build) bool { return b.Member == id })
}

// Share returns the AMPs of a member.
func (l *Layout) Share(id member.ID) (share bfs.Share) {
	for i := range l.AMPs {
		if l.AMPs[i].keptBy(id) {
			share.Kept |= 1 << i
		}
		if slices.Contains(l.AMPs[i].Copies, id) {
			share.Served |= 1 << i
		}
	}
	return share
}

// Admit adds a member, which has no vote and no copies yet.
func (l *Layout) Admit(m Member) error {
	if len(l.Members) >= MaxMembers {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a cluster has at most %d members", MaxMembers)
	}
	l.LastID++
	m.ID = l.LastID
	l.Members = append(l.Members, m)
	return nil
}

// Remove takes out a member, unless it has the only copy of an AMP.
func (l *Layout) Remove(id member.ID) error {
	for i := range l.AMPs {
		if l.AMPs[i].drop(id); len(l.AMPs[i].Copies) == 0 {
			return sqlerr.New(sqlerr.ObjectInUse, "%s has the only copy of AMP %d", id, i).
				WithHint("Start it with its data folder, and let the cluster make another copy. If that folder is lost, restore a backup.")
		}
	}
	l.Members = slices.DeleteFunc(l.Members, func(m Member) bool { return m.ID == id })
	return nil
}

// Status describes the layout.
func (l *Layout) Status(leader member.ID) member.Status {
	s := member.Status{Cluster: l.Cluster, Leader: leader, AMPs: make([]member.AMP, len(l.AMPs))}
	p := planner{l.Next(), Facts{Leader: leader}}
	s.Settled = leader != 0 && l.Formed() && !p.changeVoters() && !p.changeCopies() && p.successor() == 0
	for _, m := range l.Members {
		kept := l.Share(m.ID).Kept
		needed := m.Voter && l.count(isVoter) > voters || m.Voter && l.Find(func(m *Member) bool { return fit(m) && !m.Voter }) != nil
		s.Members = append(s.Members, member.Info{
			ID: m.ID, Addresses: m.Addresses, Release: m.Release, Life: m.Life, Up: m.Up(), Since: m.Since, Voter: m.Voter,
			Draining: m.Draining, Drained: m.Draining && kept == 0 && m.ID != leader && !needed,
		})
		s.Settled = s.Settled && (kept == 0 || m.Up() && !m.Draining)
		for i := range l.AMPs {
			if l.AMPs[i].Build(m.ID) != nil {
				s.AMPs[i].Building, s.Settled = append(s.AMPs[i].Building, m.ID), false
			} else if m.Voter && !kept.Has(i) {
				s.AMPs[i].Secondary = append(s.AMPs[i].Secondary, m.ID)
			}
		}
	}
	for i, a := range l.AMPs {
		s.AMPs[i].Copies = a.Copies
	}
	return s
}

// HasQuorum reports whether most voters are up.
func (l *Layout) HasQuorum() bool {
	return 2*l.count(func(m *Member) bool { return m.Voter && m.Up() }) > l.count(isVoter)
}

// Formed reports whether the first members have all joined, so that no commit rests on one of them.
func (l *Layout) Formed() bool { return l.Expected == 0 }
