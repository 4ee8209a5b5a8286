package consensus

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/tarn-db/tarn/internal/cluster/member"
)

// leaseLength is well short of the time for which a voter that has heard from the leader votes for no other.
// It rests on the rates of the members' monotonic clocks, and not on their wall clocks.
const leaseLength = (electionTicks - 4) * tick

// lease is a time before which no other member can have come to lead.
type lease struct {
	term  uint64
	until time.Duration // Since the node started.
}

// doubt is a call of Confirm that waits for a poll that began after it.
type doubt struct {
	since time.Duration
	done  func(commit uint64, leads bool)
}

// Leased returns at once what Confirm would, if the member has a lease.
func (n *Node) Leased(term uint64) (commit uint64, leads bool) {
	commit = n.commit.Load()
	l := n.lease.Load()
	return commit, l != nil && l.term == term && time.Since(n.started) < l.until
}

// Confirm finds whether the member led in a term at some moment after the call. If so, no member had
// then applied an entry after commit. An entry of the term must have been applied. It calls done once.
func (n *Node) Confirm(term uint64, done func(commit uint64, leads bool)) {
	if commit, leads := n.Leased(term); leads {
		done(commit, true)
		return
	}
	n.with(func() {
		if !n.leads(term) {
			n.due = append(n.due, func() { done(0, false) })
			return
		}
		n.doubts = append(n.doubts, doubt{time.Since(n.started), done})
		n.poll()
	})
}

// poll has Raft ask the voters whether they still follow.
func (n *Node) poll() {
	if n.Leadership().Leader == n.ID {
		n.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, uint64(time.Since(n.started))))
	}
}

func (n *Node) confirmed(poll []byte) {
	began, l := time.Duration(binary.BigEndian.Uint64(poll)), n.Leadership()
	if l.Leader != n.ID {
		return
	}
	if n.yielded != l.Term {
		n.lease.Store(&lease{l.Term, began + leaseLength})
	}
	commit := n.vote.Commit
	n.doubts = slices.DeleteFunc(n.doubts, func(d doubt) bool {
		if d.since <= began {
			n.due = append(n.due, func() { d.done(commit, true) })
		}
		return d.since <= began
	})
}

func (n *Node) deposed() {
	n.lease.Store(nil)
	for _, d := range n.doubts {
		n.due = append(n.due, func() { d.done(0, false) })
	}
	n.doubts = nil
}

// Yield offers the lead to another voter. That one need not wait for a lease to end, so there is none for the rest of the term.
func (n *Node) Yield(to member.ID) {
	n.with(func() {
		if l := n.Leadership(); l.Leader == n.ID {
			n.yielded = l.Term
			n.lease.Store(nil)
			n.raft.TransferLeader(uint64(to))
		}
	})
}
