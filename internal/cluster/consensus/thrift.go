package consensus

import (
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/tarn-db/tarn/internal/cluster/member"
)

// A commit needs only one voter beside the leader, and only a member with readers needs to hear of it at once.
// What the others are sent may wait a little, so that they sync and apply many entries at a time.

// attention is how long a member counts as having readers after it last showed so.
const attention = 2 * tick

// Attend tells a leader that somebody on a member waits for the log. It reports whether that is news.
func (n *Node) Attend(id member.ID) bool {
	until, known := n.attended.Load(id)
	if !known {
		until, _ = n.attended.LoadOrStore(id, new(atomic.Int64))
	}
	now := time.Since(n.started)
	return until.(*atomic.Int64).Swap(int64(now+attention)) < int64(now)
}

func (n *Node) attends(id member.ID) bool {
	until, known := n.attended.Load(id)
	return known && until.(*atomic.Int64).Load() > int64(time.Since(n.started))
}

// Partner returns the voter to which a leader sends entries at once.
func (n *Node) Partner() member.ID { return member.ID(n.partner.Load()) }

// choosePartner prefers one that is sent everything at once anyway, and leaves one that has fallen behind.
func (n *Node) choosePartner() {
	var best member.ID
	bestRank := -1
	n.raft.WithProgress(func(number uint64, kind raft.ProgressType, p tracker.Progress) {
		id, rank := member.ID(number), 0
		for _, merit := range []bool{p.State == tracker.StateReplicate && p.Match >= n.tickCommit, n.attends(id), id == n.Partner()} {
			if rank *= 2; merit {
				rank++
			}
		}
		if kind == raft.ProgressTypePeer && id != n.ID && rank > bestRank {
			best, bestRank = id, rank
		}
	})
	n.partner.Store(uint64(best))
	n.tickCommit = n.vote.Commit
}

func (n *Node) urgent(m *pb.Message) bool {
	to := member.ID(m.GetTo())
	return m.GetType() != pb.MsgApp || len(m.Entries) > 0 && to == n.Partner() || n.attends(to)
}
